// A seeded storm of everything that can happen to a cluster. The order in which Allot hears of it differs in each run.
import type { V1Pod } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { Random } from '../../simulation/generator/random.js';
import { eventually, expectExactAccounting, node, pod, unless } from '../support/index.js';
import { gang, group, memberOf, podIn, queuesFile, YK } from './manifests.js';
import { isPlaceholder, namesOf, useSite } from './site.js';

/** For a longer run: CHURN_SEEDS='1 2 3' npx vitest run churn */
const SEEDS = (process.env.CHURN_SEEDS ?? '5').split(' ');
const STEPS = 200;
const NODES = ['a', 'b', 'c', 'd'];
const CORES = 6;

const queues = (max: number) =>
  queuesFile([
    { name: 'batch' },
    { name: 'capped', resources: { max: { vcore: max } } },
    { name: 'owed', resources: { guaranteed: { vcore: 12 } }, properties: { 'preemption.delay': '100ms' } },
  ]);
const site = useSite(queues(6));
const { cluster } = site;

const isLive = ({ status }: V1Pod) => status?.phase === 'Pending' || status?.phase === 'Running';
const coresOf = ({ spec }: V1Pod) => Number(spec?.containers[0]?.resources?.requests?.cpu);

function storm(random: Random, prefix: string): (() => Promise<unknown>)[] {
  let count = 0;
  const name = (kind: string) => `${prefix}${kind}${random.between(0, 4)}-${count++}`;
  const queue = () => random.pick(['batch', 'capped', 'owed']);
  const user = () => ({ [`${YK}user.info`]: JSON.stringify({ user: random.pick(['ann', 'bob']), groups: ['dev'] }) });
  const withPod = (test: (one: V1Pod) => boolean, act: (one: V1Pod) => Promise<unknown>) => async () => {
    const [pods, at] = [(await cluster.pods()).filter(test), random.fraction()];
    const one = pods[Math.floor(at * pods.length)];
    if (one !== undefined) await act(one).catch(unless(404));
  };
  const submit = () => {
    const requests = { cpu: String(random.between(1, 3)) };
    return cluster.create(podIn(queue(), name('job'), { requests, annotations: user() }));
  };
  const submitGang = () => {
    const [members, id, leaf] = [random.between(1, 4), name('gang'), queue()];
    const parameters = `placeholderTimeoutInSeconds=1 gangSchedulingStyle=${random.pick(['Hard', 'Soft'])}`;
    const annotations = { ...gang([group('all', members)], parameters), ...memberOf('all'), ...user() };
    const pods = Array.from({ length: random.between(1, members + 1) }, (_, at) => `${id}-${at}`);
    return cluster.createAll(pods.map((one) => podIn(leaf, one, { annotations })));
  };
  const isRunning = (one: V1Pod) => one.status?.phase === 'Running';
  const finish = withPod(isRunning, (one) => site.kubelet.finish(one, random.pick(['Succeeded', 'Failed'])));
  const remove = withPod(isLive, (one) => cluster.remove(one, random.pick([0, 30])));
  const addForeign = () => {
    const spec = { schedulerName: 'default-scheduler', nodeName: random.pick(NODES) };
    return cluster.create(pod(name('foreign'), { requests: { cpu: '0' }, spec }));
  };
  const addNode = () => cluster.create(node(random.pick(NODES), { cpu: String(CORES) })).catch(unless(409));
  return [
    ...[submit, submit, submit, submitGang, submitGang, finish, finish, finish, finish, finish, finish, remove, remove],
    ...[addForeign, addNode, addNode, addNode],
    () => cluster.remove(node(random.pick(NODES))),
    () => cluster.patch(node(random.pick(NODES)), { spec: { unschedulable: random.chance(0.3) } }).catch(unless(404)),
    () => site.configure({ 'queues.yaml': queues(random.between(4, 12)) }),
    async () => (site.kubelet.holdDeletions = random.chance(0.3)),
  ];
}

test.each(SEEDS)('no node is overfilled, the totals stay exact, and nothing is stranded (seed %s)', async (seed) => {
  const random = new Random(seed);
  const acts = storm(random, `s${seed}`);
  await cluster.createAll(NODES.map((name) => node(name, { cpu: String(CORES) })));
  const placed = new Set<string>();
  const restartAt = random.between(STEPS / 5, STEPS - 1);
  for (let step = 0; step < STEPS; step++) {
    await random.pick(acts)();
    if (step === restartAt) await site.restart(() => random.pick(acts)());
    const live = (await cluster.pods()).filter(isLive);
    for (const name of NODES) {
      const there = live.filter(({ spec }) => spec?.nodeName === name);
      for (const one of namesOf(there.filter(coresOf))) placed.add(one);
      expect(
        there.reduce((sum, one) => sum + coresOf(one), 0),
        namesOf(there).join(),
      ).toBeLessThanOrEqual(CORES);
    }
  }
  expect(placed.size).toBeGreaterThan(STEPS / 10);
  site.kubelet.holdDeletions = false;
  await expectExactAccounting(cluster, site.allot);

  await site.configure({ 'queues.yaml': queues(1000) });
  await cluster.create(node('vast', { cpu: '1000', pods: '1000' }));
  await eventually(async () => {
    const left = (await cluster.pods()).filter((one) => isPlaceholder(one) || (isLive(one) && !one.spec?.nodeName));
    expect(namesOf(left)).toEqual([]);
  });
});
