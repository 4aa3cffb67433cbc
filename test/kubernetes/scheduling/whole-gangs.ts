import type { V1Pod } from '@kubernetes/client-node';
import { expect, onTestFinished, test } from 'vitest';
import { PREEMPTED } from '../../../src/backends/kubernetes/conventions/index.js';
import { eventually, node, pod, type PodOptions } from '../support/index.js';
import { podIn } from './manifests.js';
import { namesOf, type Site } from './site.js';
import type { Judge } from './webhook.js';

const GROUP = 'scheduling.x-k8s.io';
export const POD_GROUP_DEFINITION = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `podgroups.${GROUP}` },
  spec: {
    group: GROUP,
    scope: 'Namespaced',
    names: { kind: 'PodGroup', plural: 'podgroups' },
    versions: [
      {
        name: 'v1alpha1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

/** Of the gang that is named by what comes before the dash. It states no application id. */
export function member(name: string, size: number | string, { annotations, ...options }: PodOptions = {}) {
  const gang = { 'allot/gang': name.split('-')[0] ?? '', 'allot/gang-size': String(size) };
  return pod(name, { labels: { queue: 'batch' }, annotations: { ...gang, ...annotations }, ...options });
}
export const members = (name: string, size: number, options?: PodOptions) =>
  Array.from({ length: size }, (_, rank) => member(`${name}-${rank}`, size, options));

export function testWholeGangs(site: Site, setJudge: (judge: Judge) => void) {
  const { cluster, expectRunning, expectTold } = site;
  const boundPods = async () => namesOf((await cluster.pods()).filter(({ spec }) => spec?.nodeName));
  const expectPods = (...names: string[]) =>
    eventually(async () => expect(namesOf(await cluster.pods())).toEqual(names));
  function judgeBy(judge: Judge) {
    setJudge(judge);
    onTestFinished(() => setJudge(() => true));
  }

  test('a gang holds nothing until it is all there and all fits, and only then asks for nodes', async () => {
    const [first, second, third] = members('train', 3) as [V1Pod, V1Pod, V1Pod];
    await cluster.create(node('a', { cpu: '2' }), first, second);
    await expectTold(second, 'Waiting', /3 members together, and only 2 are ready/);
    await cluster.create(third);
    for (const one of [first, second, third]) await expectTold(one, 'Unschedulable', /starts 3 tasks together/);
    await site.expectObstacle('train-1', 'gang-no-room');
    expect(await boundPods()).toEqual([]);

    await cluster.create(node('b', { cpu: '1' }));
    await expectRunning('train-0', 'train-1', 'train-2');
    expect(await site.api('jobs/default%2Ftrain.default')).toMatchObject({ tasks: { running: 3 }, gang: 3 });
  });

  test('pods may come before their PodGroup, and that before its definition', async () => {
    const labels = { [`${GROUP}/pod-group`]: 'ring', queue: 'batch' };
    const first = await cluster.create(pod('ring-0', { labels }), pod('ring-1', { labels }), node('a'));
    const stray = await cluster.create(pod('ring-x', { labels: { ...labels, applicationId: 'other' } }));
    await expectTold(first, 'Waiting', /no CustomResourceDefinition for PodGroup/);
    await expectTold(stray, 'Waiting', /other pods of PodGroup ring are in "ring.default"/);
    await cluster.remove(stray);

    const approval = { 'api-approved.kubernetes.io': 'unapproved, for a test' };
    await cluster.create({
      ...POD_GROUP_DEFINITION,
      metadata: { ...POD_GROUP_DEFINITION.metadata, annotations: approval },
    });
    const metadata = { name: 'ring', namespace: 'default' };
    const group = { apiVersion: `${GROUP}/v1alpha1`, kind: 'PodGroup', metadata, spec: { minMember: 3 } };
    await eventually(() => cluster.create(group));
    await site.expectObstacle('ring-0', 'gang-incomplete');
    await cluster.patch(group, { spec: { minMember: 2 } });
    await expectRunning('ring-0', 'ring-1');
  });

  test('a gang stays within one value of a node label, as the labels are now', async () => {
    const inRack = (name: string, rack: string) => node(name, { cpu: '1' }, { labels: { rack } });
    await cluster.create(inRack('a', 'left'), inRack('b', 'right'), node('c', { cpu: '8' }));
    const pair = members('near', 2, { annotations: { 'allot/gang-topology': 'rack' } });
    await cluster.createAll(pair);
    await site.expectObstacle('near-0', 'gang-no-room');
    await cluster.patch(node('b'), { metadata: { labels: { rack: 'left' } } });
    expect((await Promise.all(pair.map(site.bound))).sort()).toEqual(['a', 'b']);
  });

  test('a master that selects one node is placed there, though its larger worker would take that first', async () => {
    await cluster.create(node('a', { cpu: '4' }, { labels: { pool: 'first' } }), node('b', { cpu: '4' }));
    const master = member('mixed-master', 2, { requests: { cpu: '2' }, spec: { nodeSelector: { pool: 'first' } } });
    const pair = [master, member('mixed-worker', 2, { requests: { cpu: '3' } })];
    await cluster.createAll(pair);
    expect(await Promise.all(pair.map(site.bound))).toEqual(['a', 'b']);
  });

  test('a member with an affinity for another draws that to a node that holds both', async () => {
    await cluster.create(
      node('a', { cpu: '3' }, { labels: { host: 'a' } }),
      node('b', { cpu: '4' }, { labels: { host: 'b' } }),
    );
    const term = { topologyKey: 'host', labelSelector: { matchLabels: { role: 'server' } } };
    const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    const pair = [
      member('drawn-server', 2, { requests: { cpu: '1' }, labels: { queue: 'batch', role: 'server' } }),
      member('drawn-worker', 2, { requests: { cpu: '3' }, spec: { affinity } }),
    ];
    await cluster.createAll(pair);
    expect(await Promise.all(pair.map(site.bound))).toEqual(['b', 'b']);
  });

  test('a gang takes the tightest level of its preferred topology that holds it', async () => {
    const inRack = (name: string, rack: string) => node(name, { cpu: '1' }, { labels: { host: name, rack } });
    await cluster.create(inRack('a', 'left'), inRack('b', 'right'), inRack('c', 'right'));
    const pair = members('close', 2, { annotations: { 'allot/gang-preferred-topology': 'host, rack' } });
    await cluster.createAll(pair);
    expect((await Promise.all(pair.map(site.bound))).sort()).toEqual(['b', 'c']);
  });

  test('members that have succeeded are not waited for, unless they were of an earlier run', async () => {
    const of = (uid: string) => ({
      metadata: { ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name: uid, uid }] },
    });
    const [done, broken] = members('night', 2, of('monday')) as [V1Pod, V1Pod];
    await cluster.create(done, broken, node('a'));
    await expectRunning('night-0', 'night-1');
    await site.kubelet.finish(done);
    await site.kubelet.finish(broken, 'Failed');
    const retry = await cluster.create(member('night-retry', 2, of('monday')));
    await expectRunning('night-retry');
    await site.kubelet.finish(retry);

    await cluster.create(member('night-next', 2, of('tuesday')));
    await site.expectObstacle('night-next', 'gang-incomplete');
  });

  test('a wrong or conflicting annotation holds its pod, says why, and can be put right in place', async () => {
    const typo = await cluster.create(member('pair-0', 'two'), member('pair-1', 2), node('a'));
    const odd = await cluster.create(member('pair-2', 3));
    await expectTold(typo, 'Waiting', /allot\/gang-size is "two". Use a whole number/);
    await expectTold(odd, 'Waiting', /allot\/gang-size is 3, but pod pair-1 gives the gang 2/);
    expect(await site.event(typo, 'FailedScheduling')).toContain('"two"');
    expect(await boundPods()).toEqual([]);
    for (const one of [typo, odd]) await cluster.patch(one, { metadata: { annotations: { 'allot/gang-size': '2' } } });
    await expectRunning('pair-0', 'pair-1', 'pair-2');
  });

  test('a bind that would be refused is found out before any is made, and costs no pod', async () => {
    const made: string[] = [];
    judgeBy((name, _, isDryRun) => (isDryRun ? name !== 'signed-1' || 'no signature' : made.push(name) > 0 || ''));
    const gang = members('signed', 3);
    await cluster.create(node('a', { cpu: '3' }), ...gang);
    expect(await site.event(await cluster.get(gang[0] ?? {}), 'GangUndone')).toMatch(
      /signed-1 to node a .*no signature/,
    );
    expect([made, namesOf(await cluster.pods())]).toEqual([[], namesOf(gang)]);
    setJudge(() => true);
    await expectRunning(...namesOf(gang));
  });

  test('a bind that fails undoes the gang: what is bound is deleted, and the rest waits for it to go', async () => {
    let binds = 0;
    judgeBy((_name, _node, isDryRun) => isDryRun || ++binds !== 3 || 'not now');
    site.kubelet.holdDeletions = true;
    await cluster.create(node('a', { cpu: '8' }), ...members('half', 3));
    const deleted = await eventually(async () => {
      const going = (await cluster.pods()).filter(({ metadata }) => metadata?.deletionTimestamp);
      expect(going).toHaveLength(2);
      return going;
    });
    expect(deleted[0]?.status?.conditions).toContainEqual(expect.objectContaining({ type: 'DisruptionTarget' }));
    const successors = await cluster.create(member('half-3', 3), member('half-4', 3));
    await expectTold(successors, 'Waiting', /undone|earlier pods/);
    expect(await boundPods()).toEqual(namesOf(deleted));
    site.kubelet.holdDeletions = false;
    await eventually(async () => expect(await site.running()).toHaveLength(3));
  });

  test('a new leader completes or undoes a half-bound gang, ends a half-preempted one, and leaves one that lost a pod', async () => {
    const only = (name: string) => ({ spec: { nodeSelector: { 'kubernetes.io/hostname': name } } });
    await cluster.create(node('a', { cpu: '2' }), node('b', { cpu: '2' }), node('c', { cpu: '2' }));
    await cluster.createAll([node('d'), ...members('whole', 2, only('c')), ...members('doomed', 2, only('d'))]);
    await expectRunning('doomed-0', 'doomed-1', 'whole-0', 'whole-1');
    await cluster.create(member('whole-spare', 2, only('nowhere')));
    await cluster.remove(pod('whole-1'));

    const [seen, held] = [new Set<string>(), [] as ((verdict: string) => void)[]];
    judgeBy((_, on, isDryRun) => {
      if (isDryRun || seen.size < seen.add(on).size) return true;
      return new Promise((answer) => held.push(answer));
    });
    await cluster.create(...(members('lucky', 2, only('a')) as [V1Pod]), ...members('cut', 2, only('b')));
    await eventually(() => expect(held).toHaveLength(2));
    expect(await boundPods()).toEqual(['cut-0', 'doomed-0', 'doomed-1', 'lucky-0', 'whole-0']);

    await site.allot.kill('SIGKILL');
    setJudge(() => true);
    for (const answer of held) answer('too late');
    await cluster.patch(node('b'), { spec: { unschedulable: true } });
    const mark = { type: 'DisruptionTarget', status: 'True', message: PREEMPTED, lastTransitionTime: new Date() };
    await cluster.patch(pod('doomed-0'), { status: { conditions: [mark] } }, 'status');
    // Or the next leader would wait for it to lapse.
    await cluster.remove({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'allot', namespace: 'allot' },
    });
    await site.start();
    await expectPods('cut-1', 'lucky-0', 'lucky-1', 'whole-0', 'whole-spare');
    expect(await boundPods()).toEqual(['lucky-0', 'lucky-1', 'whole-0']);
  });

  test('a gang preempts only if it then fits whole, and a gang that is its victim goes whole', async () => {
    // Of the preemptor's own queue, and so no victim.
    await cluster.create(node('b', { cpu: '2' }), podIn('owed', 'kin', { requests: { cpu: '2' } }));
    await expectRunning('kin');
    await cluster.create(node('a', { cpu: '3' }), ...members('prey', 3));
    await expectRunning('kin', 'prey-0', 'prey-1', 'prey-2');
    const tooWide = members('wide', 2, { labels: { queue: 'owed' }, requests: { cpu: '2' } });
    await cluster.createAll(tooWide);
    await site.expectObstacle('wide-0', 'gang-no-room');
    await eventually(async () =>
      expect((await site.api('jobs/default%2Fwide-0/why')).waiting[0].preemption.kind).toBe('fails'),
    );
    for (const one of tooWide) await cluster.remove(one);
    await expectRunning('kin', 'prey-0', 'prey-1', 'prey-2');

    await cluster.createAll(members('owed', 2, { labels: { queue: 'owed' } }));
    await expectRunning('kin', 'owed-0', 'owed-1');
    await expectPods('kin', 'owed-0', 'owed-1');
  });

  test('room is kept for a blocked gang, and only a pod that will end before it starts may use that', async () => {
    const lasting = (limit: string) => ({ labels: { queue: 'planned' }, annotations: { 'allot/time-limit': limit } });
    const first = podIn('planned', 'first', { ...lasting('1h'), requests: { cpu: '2' } });
    await cluster.create(node('a', { cpu: '3' }), first);
    await expectRunning('first');
    await cluster.createAll(members('next', 3, lasting('2h')));
    await site.expectObstacle('next-0', 'gang-no-room');
    await cluster.create(podIn('planned', 'long', lasting('90m')));
    await site.expectObstacle('long', 'held-for');
    const brief = await cluster.create(podIn('planned', 'brief', lasting('30m')));
    await expectRunning('brief', 'first');

    const hoursUntil = async (name: string) =>
      Math.round(((await site.api(`jobs/default%2F${name}/why`)).start.at - Date.now()) / 3_600_000);
    await eventually(async () => expect(await Promise.all(['next-0', 'long'].map(hoursUntil))).toEqual([1, 3]));
    for (const one of [brief, first]) await site.kubelet.finish(one);
    await expectRunning('next-0', 'next-1', 'next-2');
  });
}
