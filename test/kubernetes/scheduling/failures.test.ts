// Failures that other schedulers have had, each at the level of the cluster.
import { beforeAll, expect, test } from 'vitest';
import { eventually, expectExactAccounting, hasControlPlane, node, pod } from '../support/index.js';
import { gang, group, memberOf, podIn, queuesFile } from './manifests.js';
import { isPlaceholder, namesOf, useSite } from './site.js';
import { bind, startBindWebhook } from './webhook.js';

const impatient = { 'preemption.delay': '1s' };
const site = useSite(
  queuesFile([
    { name: 'batch' },
    { name: 'capped', resources: { max: { vcore: 4 } } },
    { name: 'parent', resources: { max: { vcore: 10 } }, queues: [{ name: 'left' }, { name: 'right' }] },
    { name: 'three', resources: { guaranteed: { vcore: 3 } } },
    { name: 'five', resources: { guaranteed: { vcore: 5 } }, properties: impatient },
  ]),
);
const { cluster, expectRunning } = site;
let webhook: Awaited<ReturnType<typeof startBindWebhook>>;
beforeAll(async () => {
  if (hasControlPlane) webhook = await startBindWebhook(cluster);
});

const cores = (cpu: number) => ({ requests: { cpu: String(cpu) } });
const nodeIds = async () => (await site.read('nodes')).map(({ nodeID }) => nodeID);
const expectFailedPreemption = (job: string) =>
  eventually(async () => {
    const headers = { authorization: `Bearer ${cluster.tokenOf('admin')}` };
    const answer = await fetch(`${site.allot.url}/api/v1/events?job=${job}`, { headers });
    expect(await answer.text()).toContain('Preemption does not help');
  });

/** Holds the pod's first bind, and resolves to what lets it go once it has arrived. */
function holdBindOf(name: string, binds: string[] = []) {
  return new Promise<(verdict: true | string) => void>((arrived) => {
    webhook.judge = (pod, node) => (pod === name && binds.push(node) === 1 ? new Promise(arrived) : true);
  });
}

test('leaked quota: pods that succeed and stay give all of it back', async () => {
  await cluster.create(node('a', { cpu: '8' }));
  for (let round = 0; round < 20; round++) {
    const pods = ['driver', '1', '2', '3'].map((role) => podIn('capped', `round${round}-${role}`));
    await cluster.createAll(pods);
    await Promise.all(pods.map(site.bound));
    await Promise.all(pods.map((one) => site.kubelet.finish(one)));
  }
  await cluster.remove(await cluster.create(podIn('capped', 'brief')));
  await cluster.remove(await cluster.create(podIn('capped', 'briefgang', { annotations: gang([group('all', 2)]) })));
  await site.bound(await cluster.create(podIn('capped', 'last', cores(4))));
  await eventually(async () => expect(await site.read('applications/active?status=new')).toEqual([]));
});

test('phantom allocation: a node goes and comes back while a bind to it is held, and then the bind fails', async () => {
  const binds: string[] = [];
  const held = holdBindOf('phantom', binds);
  const phantom = await cluster.create(podIn('batch', 'phantom'), node('a', { cpu: '1' }));
  const letGo = await held;
  await cluster.remove(node('a'));
  await eventually(async () => expect(await nodeIds()).toEqual([]));
  await cluster.create(node('a', { cpu: '1' }, { spec: { unschedulable: true } }));
  // The bind may yet succeed, so the room is nobody else's.
  await eventually(async () => expect((await site.read('node/a')).allocated).toEqual({ vcore: 1000, pods: 1 }));
  letGo('not now');
  await expectExactAccounting(cluster, site.allot);
  await eventually(async () =>
    expect((await site.read('queue/root.batch')).pendingResource).toEqual({ vcore: 1000, pods: 1 }),
  );

  await cluster.create(node('b'));
  expect([await site.bound(phantom), binds]).toEqual(['b', ['a', 'b']]);
});

test('a pod is deleted, and another is bound elsewhere, while their binds are held', async () => {
  await cluster.create(node('a', { cpu: '1' }), node('b', {}, { spec: { unschedulable: true } }));
  for (const name of ['deleted', 'stolen']) {
    const held = holdBindOf(name);
    const raced = await cluster.create(podIn('batch', name));
    const letGo = await held;
    await (name === 'deleted' ? cluster.remove(raced) : bind(cluster, name, 'b'));
    letGo(true);
    await expectExactAccounting(cluster, site.allot);
  }
  expect(await site.bound(await cluster.create(podIn('batch', 'next')))).toBe('a');
});

test('a bind that ends in a server error is settled by reading the pod, and sent again', async () => {
  const binds: string[] = [];
  webhook.judge = (_, node) => (binds.push(node) === 1 ? 'error' : true);
  const unlucky = await cluster.create(podIn('batch', 'unlucky'), node('a'));
  expect([await site.bound(unlucky), binds]).toEqual(['a', ['a', 'a']]);
  await site.event(unlucky, 'Scheduled');
  expect(await site.notes(unlucky, 'PodBindFailure')).toEqual([]);
});

test('starvation by failing bind: the refused pod backs off, and the one behind it runs', async () => {
  webhook.judge = (name) => name !== 'refused' || 'no image signature';
  const requests = { cpu: '1', 'nvidia.com/gpu': '1' };
  const refused = await cluster.create(podIn('batch', 'refused', { requests }), podIn('batch', 'valid', { requests }));
  await cluster.create(node('a', { 'nvidia.com/gpu': '1' }));
  await expectRunning('valid');
  expect(await site.event(refused, 'PodBindFailure')).toContain('no image signature');
  expect(await site.notes(refused, 'Scheduled')).toEqual([]);
});

test('head-of-line block: a pod that no node can hold delays nobody', async () => {
  await cluster.create(
    node('a', { memory: '64Gi' }),
    pod('system', { requests: { memory: '6Gi' }, spec: { schedulerName: 'default-scheduler', nodeName: 'a' } }),
  );
  const large = await cluster.create(podIn('batch', 'large', { requests: { memory: '61Gi' } }));
  expect(await site.event(large, 'PodUnschedulable')).toContain('this needs 61 GiB; work outside Allot uses 6 GiB');
  await cluster.create(podIn('batch', 'little', { requests: { memory: '512Mi' } }));
  await expectRunning('little', 'system');
});

test('needless scale-up: no more pods ask for nodes than their shared quota would let run', async () => {
  await cluster.create(node('a', { cpu: '500m' }));
  const tenIn = (leaf: string) => Array.from({ length: 10 }, (_, at) => podIn(`root.parent.${leaf}`, `${leaf}-${at}`));
  await cluster.createAll([...tenIn('left'), ...tenIn('right')]);
  await eventually(async () => {
    const conditions = (await cluster.pods()).map(({ status }) => status?.conditions?.[0]);
    const others = conditions.filter((condition) => condition?.reason !== 'Unschedulable');
    const quota = expect.objectContaining({ message: expect.stringContaining('queue limit on root.parent') });
    expect(others).toEqual(Array(10).fill(quota));
  });
});

test('overflow, negative request: such gangs and pods are refused with a reason', async () => {
  await cluster.create(node('a'));
  const refusals = {
    'the limit is 10000': group('g', 2_000_000_000, { memory: '1Ei' }),
    'which is negative': group('g', 2, { memory: '-1Gi' }),
    'above 2^53 - 1': group('g', 2, { memory: '4503599627370497' }),
  };
  for (const [index, [cause, refused]] of Object.entries(refusals).entries()) {
    const annotations = gang([refused], 'gangSchedulingStyle=Hard');
    const one = await cluster.create(podIn('batch', `huge${index}`, { annotations }));
    await eventually(async () => expect((await cluster.get(one)).status?.message).toContain(cause));
  }
  const vast = await cluster.create(podIn('batch', 'vast', { requests: { memory: '1Ei' } }), podIn('batch', 'modest'));
  expect(await site.event(vast, 'TaskRejected')).toContain('2^53');
  await expectRunning('modest');
  expect(await site.placeholders()).toEqual([]);
});

test('pod larger than its placeholder: it runs at once, and an event gives both sizes', async () => {
  await cluster.create(node('a'));
  const annotations = { ...gang([group('all', 1)]), ...memberOf('all') };
  const grown = await cluster.create(podIn('batch', 'grown', { annotations, requests: { cpu: '1500m' } }));
  await expectRunning('grown');
  expect(await site.event(grown, 'PlaceholderTooSmall')).toMatch(/vcore=1500m.*vcore=1,/);
});

test('reservations block preemption: those of a queue over its guarantee give way', async () => {
  const metadata = { name: 'high' };
  await cluster.apply({ apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata, value: 100 });
  await cluster.create(node('a', { cpu: '3' }), node('b', { cpu: '3' }));
  for (const index of [0, 1, 2, 3]) await cluster.create(podIn('batch', `endless-${index}`, cores(2)));
  await eventually(async () => expect((await site.read('nodes')).map((n) => n.isReserved)).toEqual([true, true]));
  await site.bound(await cluster.create(podIn('five', 'owed', { ...cores(2), spec: { priorityClassName: 'high' } })));
});

test('preemption races gang swap: the placeholder that is going is no victim', async () => {
  await cluster.create(node('a', { cpu: '1' }, { spec: { unschedulable: true } }));
  const annotations = { ...gang([group('all', 1)]), ...memberOf('all') };
  const real = await cluster.create(podIn('batch', 'swapper', { annotations }));
  const placeholder = await eventually(async () => (await site.placeholders())[0] ?? expect.unreachable());
  await cluster.patch(placeholder, { metadata: { finalizers: ['example.com/slow'] } });
  await cluster.patch(node('a'), { spec: { unschedulable: false } });
  await eventually(async () => expect((await cluster.get(placeholder)).metadata?.deletionTimestamp).toBeDefined());

  const rival = await cluster.create(podIn('five', 'rival'));
  await expectFailedPreemption('rival');
  expect((await cluster.get(placeholder)).status?.conditions?.map(({ type }) => type)).toEqual(['PodScheduled']);
  await cluster.patch(placeholder, { metadata: { finalizers: null } });
  await site.bound(real);
  expect((await cluster.get(rival)).spec?.nodeName).toBeUndefined();
});

test('preemption loop: a guarantee is not broken, and a recreated victim does not take its room back', async () => {
  await cluster.create(node('a', { cpu: '8' }));
  const safe = await cluster.create(podIn('three', 'safe', cores(4)), podIn('five', 'wants-0'));
  await expectRunning('safe', 'wants-0');
  const first = await cluster.create(podIn('five', 'wants-1', cores(4)));
  await expectFailedPreemption('wants');
  await expectRunning('safe', 'wants-0');

  await cluster.remove(first);
  await cluster.remove(safe);
  await site.bound(await cluster.create(podIn('batch', 'prey-0', cores(4))));
  site.kubelet.holdDeletions = true;
  await cluster.create(podIn('five', 'wants-2', cores(4)));
  await expectRunning('wants-0');
  await cluster.create(podIn('batch', 'prey-1', cores(4)));
  site.kubelet.holdDeletions = false;
  await expectRunning('wants-0', 'wants-2');
});

test('a restart counts what runs, revives no finished work, and adopts the placeholders of a gang', async () => {
  await cluster.create(node('a'));
  const [done, broken] = [
    await cluster.create(podIn('capped', 'done')),
    await cluster.create(podIn('capped', 'broken')),
  ];
  await cluster.create(podIn('capped', 'goes', cores(2)));
  await expectRunning('broken', 'done', 'goes');
  await Promise.all([site.kubelet.finish(done), site.kubelet.finish(broken, 'Failed')]);
  const annotations = { ...gang([group('all', 4)], 'gangSchedulingStyle=Hard'), ...memberOf('all') };
  const members = [0, 1, 2, 3].map((index) => podIn('batch', `half-${index}`, { annotations }));
  await cluster.createAll(members);
  await eventually(async () => expect((await site.running()).filter(isPlaceholder)).toHaveLength(2));
  const uids = async () => (await site.placeholders()).map(({ metadata }) => metadata?.uid);
  const before = await eventually(async () => ((await uids()).length === 4 ? uids() : expect.unreachable()));

  // No placement rule takes a user of this name.
  const stray = { annotations: { 'yunikorn.apache.org/user.info': '{"user":"1 2","groups":["x"]}' } };
  await site.restart(() =>
    cluster.create(podIn('spaces', 'stray', { ...stray, requests: {}, spec: { nodeName: 'a' } })),
  );
  await expectExactAccounting(cluster, site.allot);
  expect(await uids()).toEqual(before);
  await eventually(async () =>
    expect((await site.read('queue/root.capped/applications')).map((one) => one.applicationID)).toEqual(['goes']),
  );
  await cluster.create(node('b', { cpu: '2' }));
  await expectRunning('goes', ...namesOf(members), 'stray');
});
