// Real servers on a real control plane.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Pod } from '@kubernetes/client-node';
import { afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { podIn, queuesFile, YK } from '../kubernetes/scheduling/manifests.js';
import * as kubernetes from '../kubernetes/support/index.js';
import { connectTo, onBothDatabases, usePostgres } from './support/databases.js';
import { GPU } from './support/records.js';
import { findAllocation, findRun } from './support/reading.js';

const { eventually, hasControlPlane, installRbac, node, pod, startAllot, startKubelet } = kubernetes;
const cluster = kubernetes.useCluster();
let kubeconfig: string;
let kubelet: kubernetes.Kubelet;

beforeAll(async () => {
  if (hasControlPlane) [kubeconfig, kubelet] = [await installRbac(cluster), await startKubelet(cluster)];
});
afterEach(async () => hasControlPlane && cluster.clear());

onBothDatabases((database) => {
  test('after kill -9, each pod is there once, whether it ran on, ended or vanished meanwhile', async () => {
    const location = await database.newLocation();
    const options = { kubeconfig, args: ['--history', location] };
    const perform = connectTo(location);
    const member = (name: string, application: string, gpus: number, more = {}) =>
      pod(name, { requests: { [GPU]: `${gpus}` }, labels: { applicationId: application }, ...more });
    const stored = ({ metadata }: V1Pod, hasEnded: boolean) =>
      eventually(async () => {
        const found = await findAllocation(perform, { name: `default/${metadata?.name}` });
        return found && (found.endedAt !== null) === hasEnded ? found : expect.unreachable(JSON.stringify(found));
      });
    const driver = member('driver', 'spark', 1);
    const survivor = member('survivor', 'spark', 2, { spec: { activeDeadlineSeconds: 600 } });
    const [ender, vanisher] = [member('ender', 'ends', 1), member('vanisher', 'vanishes', 1)];

    const first = await startAllot(cluster, options);
    await cluster.create(node('a', { [GPU]: '8' }), driver);
    await stored(driver, false);
    await cluster.create(
      survivor,
      ender,
      vanisher,
      member('refused', 'refused', 1, {
        annotations: {
          'yunikorn.apache.org/task-groups': '[',
          'yunikorn.apache.org/schedulingPolicyParameters': 'gangSchedulingStyle=Hard',
        },
      }),
    );
    const before = await Promise.all([survivor, ender, vanisher].map((each) => stored(each, false)));
    await eventually(async () => expect((await cluster.get(ender)).status?.phase).toBe('Running'));
    await kubelet.finish(driver, 'Failed', 1);
    await stored(driver, true);

    await first.kill('SIGKILL');
    const killedAt = Date.now();
    await kubelet.finish(ender, 'Failed', 3);
    await cluster.remove(vanisher);
    // Its successor need not wait for the Lease to run out.
    await cluster.remove({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'allot', namespace: 'allot' },
    });
    const second = await startAllot(cluster, options);

    const lost = await stored(vanisher, true);
    expect(lost.outcome).toBe('lost');
    expect(lost.endedAt).toBeLessThanOrEqual(killedAt);
    const finishedAt = (await cluster.get(ender)).status?.containerStatuses?.[0]?.state?.terminated?.finishedAt;
    const endedAt = Math.max(Date.parse(String(finishedAt)), before[1]?.startedAt ?? 0);
    expect(await stored(ender, true)).toMatchObject({ outcome: 'failed', exitCode: 3, endedAt });
    expect(await stored(survivor, false)).toEqual({ ...before[0], timeLimitMs: 600_000 });
    // A pod's end is known to the second, and YARN's totals leave out what rounds to zero.
    await eventually(async () => expect(Date.now()).toBeGreaterThan((before[0]?.startedAt ?? 0) + 2000));
    await kubelet.finish(survivor);
    const spark = [await stored(driver, true), await stored(survivor, true)];
    const yarn = async (path: string) => (await fetch(`${second.url}/ws/${path}`)).json();
    const [generic, v1, v2] = [
      await yarn('v1/applicationhistory/apps/spark'),
      await yarn('v1/timeline/YARN_APPLICATION/spark'),
      await yarn('v2/timeline/apps/spark?metricstoretrieve=yarn.io/gpu'),
    ];
    await second.stop();

    const runs = await perform('listRuns', { limit: 10 });
    const summary = Object.fromEntries(runs.map((run) => [run.application, [run.allocations, run.outcome]]));
    expect(runs).toHaveLength(4);
    expect(summary).toEqual({ spark: [2, null], ends: [1, 'failed'], vanishes: [1, 'lost'], refused: [0, 'rejected'] });
    const gpuMs = spark.reduce(
      (sum, each) => sum + (each.resources[GPU] ?? 0) * ((each.endedAt ?? 0) - each.startedAt),
      0,
    );
    expect(await findRun(perform, { application: 'spark' })).toMatchObject({
      tags: { namespace: 'default' },
      used: { [GPU]: BigInt(gpuMs) },
    });
    const seconds = Math.round(gpuMs / 1000);
    expect(generic.aggregateResourceAllocation).toContain(`, ${seconds} yarn.io/gpu-seconds`);
    expect(v1.otherinfo.ALLOT_RESOURCE_SECONDS['yarn.io/gpu']).toBe(seconds);
    expect(v2.metrics.map(({ values }) => Object.values(values))).toEqual([[seconds]]);
  });
});

describe('with PostgreSQL', () => {
  const postgres = usePostgres();

  test('pods that come and go while it is down are stored, although their server is killed', async () => {
    const database = await postgres();
    const location = await database.newDatabase();
    const home = join(cluster.dir, 'volume');
    const options = { kubeconfig, args: ['--history', location], env: { ALLOT_HOME: home } };
    const spooled = () =>
      readdirSync(join(home, 'spool'), { recursive: true, encoding: 'utf8' })
        .filter((name) => name.endsWith('.jsonl'))
        .map((name) => readFileSync(join(home, 'spool', name), 'utf8'))
        .join();
    const [brief, vanisher] = ['brief', 'vanisher'].map((name) => pod(name, { requests: { [GPU]: '1' } }));
    const first = await startAllot(cluster, options);
    await cluster.create(node('a', { [GPU]: '8' }));
    await eventually(async () =>
      expect((await connectTo(location)('readState', undefined)).complete_until).not.toBe(0),
    );

    await database.stop();
    await cluster.create(brief, vanisher);
    await eventually(() => expect(spooled()).toMatch(/(?=.*default\/brief)(?=.*default\/vanisher)/s));
    await eventually(async () => expect((await cluster.get(brief)).status?.phase).toBe('Running'));
    const bothRanAt = Date.now();
    await kubelet.finish(brief, 'Failed', 3);
    await eventually(() => expect(spooled()).toContain('"exitCode":3'));
    await first.kill('SIGKILL');
    const lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'allot', namespace: 'allot' },
    };
    for (const each of [brief, vanisher, lease]) await cluster.remove(each);

    const second = await startAllot(cluster, options);
    await database.start();
    const perform = connectTo(location);
    const stored = (name: string) => findAllocation(perform, { name: `default/${name}` });
    await eventually(async () => expect((await stored('vanisher'))?.outcome).toBe('lost'));
    expect((await stored('vanisher'))?.endedAt).toBeGreaterThanOrEqual(bothRanAt);
    expect(await stored('brief')).toMatchObject({ outcome: 'failed', exitCode: 3, resources: { [GPU]: 1 } });
    await second.stop();
  });

  test('a new leader goes by the usage that the old one recorded', { timeout: 180_000 }, async () => {
    const data = { 'queues.yaml': queuesFile([{ name: 'fair', properties: { 'allot.fairshare.halflife': '1h' } }]) };
    const config = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'allot', name: 'yunikorn-configs' } };
    await cluster.create({ ...config, data });
    onTestFinished(async () => void (await cluster.remove(config)));
    const location = await (await postgres()).newDatabase();
    const options = { kubeconfig, args: ['--history', location] };
    const podOf = (user: string, name: string) => {
      const annotations = { [`${YK}user.info`]: JSON.stringify({ user, groups: [user] }) };
      return podIn('root.fair', name, { annotations, requests: { [GPU]: '1' } });
    };
    const nodeOf = async (each: V1Pod) => (await cluster.get(each)).spec?.nodeName;
    const perform = connectTo(location);
    const recorded = (name: string) => findAllocation(perform, { name: `default/${name}` });

    const leader = await startAllot(cluster, options);
    const past = podOf('ann', 'past-0');
    await cluster.create(node('a', { [GPU]: '1' }), past);
    const standby = await startAllot(cluster, options);
    // A pod's end is known to the second.
    await eventually(async () => expect((await recorded('past-0'))?.startedAt).toBeLessThan(Date.now() - 2000));
    await kubelet.finish(past);
    await eventually(async () => expect((await recorded('past-0'))?.outcome).toBe('succeeded'));
    await leader.kill('SIGKILL');

    const [anns, bos] = [podOf('ann', 'anns'), podOf('bo', 'bos')];
    await cluster.create(anns);
    await cluster.create(bos);
    await cluster.remove({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'allot', namespace: 'allot' },
    });
    await eventually(async () => expect([await nodeOf(anns), await nodeOf(bos)]).toEqual([undefined, 'a']), 60_000);
    await standby.stop();
  });
});
