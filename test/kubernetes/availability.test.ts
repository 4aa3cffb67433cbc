// Each test breaks something in the middle of a burst. They run in order: the survivor of one leads in the next.
import { text } from 'node:stream/consumers';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { claim, GPU, gpus, nvidiaClass, slice } from './allocation/manifests.js';
import { byClaim, claimsIn, devicesOf, expectSoundClaims, oneGpu } from './devices/claims.js';
import {
  eventually,
  expectExactAccounting,
  hasControlPlane,
  installRbac,
  node,
  pod,
  readApi,
  startAllot,
  useCluster,
  watchBinds,
} from './support/index.js';
import type { Allot } from './support/index.js';

const [NODES, PODS_PER_NODE] = [10, 15];
const ROOM = NODES * PODS_PER_NODE;
const MOST_SENT_AT_ONCE = 3;
const TIMEOUT_MS = 180_000;

const cluster = useCluster();
let kubeconfig: string;
let leader: Allot;
let bursts = 0;

beforeAll(async () => {
  if (!hasControlPlane) return;
  kubeconfig = await installRbac(cluster);
  // The rate limit draws a burst out, so that a test can act in the middle of it.
  const data = { 'health.checkInterval': '100ms', 'kubernetes.qps': '100', 'kubernetes.burst': `${MOST_SENT_AT_ONCE}` };
  const metadata = { namespace: 'allot', name: 'yunikorn-configs' };
  await cluster.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
  leader = await startAllot(cluster, { kubeconfig });
}, TIMEOUT_MS);

const readiness = async ({ url }: Allot) => (await fetch(`${url}/readyz`)).status;

/** As the API server has counted them since it started. */
async function refusedBinds(): Promise<number> {
  const lines = (await text(await cluster.admin.stream({ path: '/metrics' }))).split('\n');
  const ofBinds = lines.filter((line) => /^apiserver_request_total.*subresource="binding"/.test(line));
  expect(ofBinds.join()).toContain('code="201"');
  return Number(ofBinds.find((line) => line.includes('code="409"'))?.split(' ')[1] ?? 0);
}

/** There are more pods than room, so a replica that overlooked another's bind would over-commit a node. */
async function beginBurst({ withClaims = false } = {}) {
  const name = `burst-${++bursts}`;
  const [standby, binds] = [await startAllot(cluster, { kubeconfig }), await watchBinds(cluster)];
  onTestFinished(() => binds.close());
  const before = binds.times.length;
  const nodeOf = (i: number) => node(`${name}-${i}`, { cpu: `${PODS_PER_NODE}` });
  const labelsOf = (i: number) => ({ applicationId: `${name}-${i % 7}` });
  const hasClaim = (i: number) => withClaims && i % 3 === 0;
  const pods = Array.from({ length: ROOM + PODS_PER_NODE }, (_, i) =>
    pod(`${name}-${i}`, { labels: labelsOf(i), ...(hasClaim(i) && byClaim(`${name}-${i}`)) }),
  );
  if (withClaims) {
    const slices = Array.from({ length: NODES + 1 }, (_, i) => slice(`${name}-${i}`, gpus(PODS_PER_NODE)));
    const claims = pods.flatMap((_, i) => (hasClaim(i) ? claim(`${name}-${i}`, oneGpu()) : []));
    await cluster.createAll([nvidiaClass(GPU, 'gpu'), ...slices, ...claims]);
  }
  // The nodes come last, so that the burst begins at a known time.
  await cluster.createAll(pods);
  await cluster.createAll(Array.from({ length: NODES }, (_, i) => nodeOf(i)));
  const bound = () => binds.times.length - before;
  await eventually(() => expect(bound()).toBeGreaterThan(0));

  return {
    standby,
    bound,
    async expectSoundEnd(survivor: Allot) {
      await eventually(() => expect(bound()).toBeGreaterThanOrEqual(ROOM), 90_000);
      await expectExactAccounting(cluster, survivor);
      expect(bound()).toBe(ROOM);
      await cluster.create(nodeOf(NODES));
      await eventually(() => expect(bound()).toBe(pods.length));
      await expectExactAccounting(cluster, survivor);
      expect(new Set(binds.byNode.values())).toEqual(new Set([PODS_PER_NODE]));
      leader = survivor;
    },
  };
}

test('a leader that is killed is replaced, and no device is given twice or lost', { timeout: TIMEOUT_MS }, async () => {
  const { standby, bound, expectSoundEnd } = await beginBurst({ withClaims: true });
  // Some claims are then allocated for pods that are not bound.
  await eventually(async () => expect((await claimsIn(cluster)).flatMap(devicesOf)).not.toEqual([]));
  await leader.kill('SIGKILL');
  const orphaned = await fetch(`${standby.url}/ws/v1/partitions`);
  expect([orphaned.status, orphaned.headers.get('retry-after'), await readiness(standby)]).toEqual([503, '1', 200]);
  expect(bound()).toBeLessThan(ROOM);
  await expectSoundEnd(standby);
  await expectSoundClaims(cluster);
  expect(await refusedBinds()).toBe(0);
});

test('a leader that is told to stop hands over', { timeout: TIMEOUT_MS }, async () => {
  const { standby, expectSoundEnd } = await beginBurst();
  expect(await leader.stop()).toBe(0);
  const { spec } = await cluster.admin.request<{ spec: { holderIdentity: string } }>({
    path: '/apis/coordination.k8s.io/v1/namespaces/allot/leases/allot',
  });
  expect(leader.output()).not.toContain(`"identity":"${spec.holderIdentity}"`);
  await expectSoundEnd(standby);
  expect(await refusedBinds()).toBe(0);
});

test('a frozen leader that wakes drops the binds that it had decided', { timeout: TIMEOUT_MS }, async () => {
  const { standby, bound, expectSoundEnd } = await beginBurst();
  const frozen = leader;
  frozen.signal('SIGSTOP');
  expect(bound()).toBeLessThan(ROOM);
  await expectSoundEnd(standby);
  frozen.signal('SIGCONT');
  expect(await frozen.exited).toBe(1);
  expect(frozen.output()).toContain('This replica is no longer the leader');
  // It may have frozen between passing the gate and writing to the socket.
  expect(await refusedBinds()).toBeLessThanOrEqual(MOST_SENT_AT_ONCE);
});

test('the API server is killed, and stays down for longer than the lease', { timeout: TIMEOUT_MS }, async () => {
  const { standby, bound, expectSoundEnd } = await beginBurst();
  await cluster.stopApiServer();
  expect(bound()).toBeLessThan(ROOM);
  await eventually(async () => expect(await readiness(leader)).toBe(503));
  // The standby has scheduled nothing, so only the leader can know these nodes.
  expect(await readApi(standby, 'partition/default/nodes')).not.toHaveLength(0);
  await cluster.startApiServer();
  await expectSoundEnd(standby);
});
