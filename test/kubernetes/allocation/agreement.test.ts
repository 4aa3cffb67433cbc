// The real kube-scheduler and then the real server are given the same pods, claims and devices, and bind what they can.
// CLAIM_SEEDS=1000-1999 picks other cases.
import { beforeAll, expect, test } from 'vitest';
import { follow } from '../../../src/backends/kubernetes/client/index.js';
import { eventually, hasControlPlane, startAllot, useCluster, type Program } from '../support/index.js';
import { COMMON, expressionCases, podOf, randomCase, type Case } from './cases.js';
import { EXPRESSIONS } from './expressions.js';
import { faultsIn } from './faults.js';
import { apiVersion } from './manifests.js';

const [FIRST, LAST] = (process.env.CLAIM_SEEDS ?? '1-210').split('-').map(Number);
const FEATURES = [
  'ConsumableCapacity',
  'DeviceTaints',
  'PartitionableDevices',
  'DeviceBindingConditions',
  'ExtendedResource',
];
const GATES = `--feature-gates=${FEATURES.map((name) => `DRA${name}=true`).join()}`;
const seeded = Array.from({ length: LAST - FIRST + 1 }, (_, at) => randomCase(FIRST + at));
const selecting = expressionCases();
const cases = [...selecting, ...seeded];
const cluster = useCluster({ flags: [GATES, '--runtime-config=resource.k8s.io/v1alpha3=true'] });

interface Verdict {
  readonly isBound: boolean;
  readonly reason?: string;
  readonly message?: string;
  /** Those that are reserved for the pod. */
  readonly claims: readonly object[];
}

let theirs: Map<string, Verdict>;
let ours: Map<string, Verdict>;

async function inBatches<T>(items: readonly T[], act: (item: T) => Promise<unknown>): Promise<void> {
  for (let at = 0; at < items.length; at += 200) await Promise.all(items.slice(at, at + 200).map(act));
}

/** Leaves the cluster as it found it, but for the claims that the scheduler made, which it leaves unallocated. */
async function verdictsOf(
  schedulerName: string,
  start: () => Program | Promise<Program>,
): Promise<Map<string, Verdict>> {
  await inBatches(cases, (one) => cluster.create(podOf(one, schedulerName)));
  const conditions = new Map();
  const keep = ({ metadata, status }) => {
    const condition = status.conditions?.find(({ type }) => type === 'PodScheduled');
    if (condition !== undefined) conditions.set(metadata.name, condition);
  };
  const pods = follow(cluster.admin, { path: '/api/v1/pods', keep });
  const scheduler = await start();
  try {
    await eventually(
      () => scheduler.isRunning && expect(conditions.size).toBe(cases.length),
      60_000 + 200 * cases.length,
    );
    expect(scheduler.isRunning, scheduler.output().slice(-4000)).toBe(true);
  } finally {
    pods.close();
    await scheduler.kill();
  }
  const claims = (await cluster.list(apiVersion, 'ResourceClaim')).filter(({ status }) => status.reservedFor);
  claims.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return new Map(
    [...conditions].map(([name, { status, reason, message }]) => {
      const own = claims.filter((claim) => claim.status.reservedFor[0].name === name);
      return [name, { isBound: status === 'True', reason, message, claims: own }];
    }),
  );
}

function startKubeScheduler(): Program {
  const configuration = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: cluster.kubeconfig, qps: 5000, burst: 5000 },
    leaderElection: { leaderElect: false },
    // It tries each pod once.
    podInitialBackoffSeconds: 600,
    podMaxBackoffSeconds: 600,
    profiles: [{ plugins: { postFilter: { disabled: [{ name: '*' }] } } }],
  };
  const file = cluster.write('scheduler.json', JSON.stringify(configuration));
  const flags = [`--config=${file}`, '--secure-port=0', `${GATES},SchedulerPopFromBackoffQ=false`];
  return cluster.run('kube-scheduler', flags, { GOGC: '300' });
}

beforeAll(
  async () => {
    if (!hasControlPlane) return;
    await cluster.namespace('default', { labels: { 'resource.kubernetes.io/admin-access': 'true' } });
    await inBatches([...COMMON, ...cases.flatMap(({ setting, claims }) => [...setting, ...claims])], async (one) => {
      await cluster.create(one);
      if (one.status?.allocation) await cluster.patch(one, { status: one.status }, 'status');
    });
    theirs = await verdictsOf('default-scheduler', startKubeScheduler);
    await inBatches(cases, (one) => cluster.remove(podOf(one, '')));
    await inBatches(
      [...theirs.values()].flatMap(({ claims }) => claims),
      (claim) => cluster.patch(claim, { status: null }, 'status'),
    );
    ours = await verdictsOf('allot', () => startAllot(cluster));
  },
  240_000 + 500 * cases.length,
);

/** Where kube-scheduler 1.34.3 is known to depart from the API's rules, or to give up on claims that can be met. */
function isKnownFault(one: Case): boolean {
  const { isBound, message, claims } = theirs.get(one.name);
  if (isBound) return faultsIn(one, claims).some((fault) => /not distinct|over-full/.test(fault));
  // When `All` breaks a constraint, it does not go on to the next alternative.
  if (message.includes('because a claim constraint would not be satisfied')) return true;
  // When it backs out of a choice, it keeps the device's value for `distinctAttribute`, and may keep its counters.
  const text = JSON.stringify(one);
  return /distinctAttribute/.test(text) || (/sharedCounters/.test(text) && /"taints?"|"constraints"/.test(text));
}

test('they bind the same pods', () => {
  const differing = cases.filter(({ name }) => ours.get(name).isBound !== theirs.get(name).isBound);
  const account = (verdicts: Map<string, Verdict>, name: string) => verdicts.get(name).message ?? 'bound';
  const unexplained = differing
    .filter((one) => !isKnownFault(one))
    .map(({ name }) => `${name}: Allot says "${account(ours, name)}", kube-scheduler "${account(theirs, name)}"`);
  const bound = seeded.filter(({ name }) => theirs.get(name).isBound);
  if (process.env.CLAIM_SEEDS)
    console.log(`${seeded.length} cases, ${bound.length} fit, and these differ: ${differing.map(({ name }) => name)}`);
  expect(unexplained).toEqual([]);
  expect(differing.length).toBeLessThan(0.04 * seeded.length);
  expect(Math.min(bound.length, seeded.length - bound.length)).toBeGreaterThan(0.3 * seeded.length);
});

test("Allot's allocations keep the API's rules", () => {
  const faults = seeded.flatMap((one) => {
    const { isBound, claims } = ours.get(one.name);
    expect(claims, one.name).toHaveLength(isBound ? one.claims.length + Math.sign(one.gpus ?? 0) : 0);
    return faultsIn(one, claims).map((fault) => `${one.name}: ${fault}`);
  });
  expect(faults).toEqual([]);
});

test('where they choose the same devices, they write the same allocation', () => {
  const shapesOf = ({ claims }: Verdict) =>
    claims.map(({ metadata, status: { allocation } }) => ({
      finalizers: metadata.finalizers,
      nodeSelector: allocation.nodeSelector,
      // kube-scheduler 1.34.3 repeats a configuration for each request that it names, and leaves out the tolerations.
      config: [...new Set(allocation.devices.config?.map((one) => JSON.stringify(one)))],
      results: allocation.devices.results.map((one) => ({ ...one, shareID: one.shareID?.length, tolerations: null })),
    }));
  const choicesOf = (verdict: Verdict) =>
    shapesOf(verdict).flatMap(({ results }) => results.map(({ request, device }) => `${request} ${device}`));
  const pairs = seeded.map(({ name }) => [ours.get(name), theirs.get(name), name] as const);
  const alike = pairs.filter(([a, b]) => a.isBound && choicesOf(a).join() === choicesOf(b).join());
  for (const [a, b, name] of alike) expect(shapesOf(a), name).toEqual(shapesOf(b));
  expect(alike.length).toBeGreaterThan(0.2 * seeded.length);
});

test('kube-scheduler reads the selectors as the allocator is expected to', () => {
  const kindOf = ({ isBound, reason }: Verdict) =>
    isBound ? 'allocated' : reason === 'SchedulerError' ? 'error' : 'refused';
  expect(selecting.map(({ name }, at) => [EXPRESSIONS[at][0], kindOf(theirs.get(name))])).toEqual(EXPRESSIONS);
});
