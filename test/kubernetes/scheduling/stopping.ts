// Pods that never go, and pods that never end.
import { expect, test } from 'vitest';
import { eventually, node, pod } from '../support/index.js';
import { podIn } from './manifests.js';
import { namesOf, type Site } from './site.js';

export function testStopping(site: Site) {
  const { cluster } = site;
  const terminating = async () => namesOf((await cluster.pods()).filter(({ metadata }) => metadata?.deletionTimestamp));

  test("a gang that DaemonSets' pods keep off every node holds no room", async () => {
    const names = ['a', 'b', 'c', 'd'];
    await cluster.createAll(names.map((name) => node(name, { cpu: '64' })));
    const labels = { app: 'agent' };
    const spec = { ...pod('', { requests: { cpu: '100m' } }).spec, restartPolicy: 'Always' };
    const daemonSet = await cluster.create({
      apiVersion: 'apps/v1',
      kind: 'DaemonSet',
      metadata: { name: 'agent', namespace: 'default' },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    await eventually(async () => expect(await site.running()).toHaveLength(4));
    const annotations = { 'allot/gang': 'train', 'allot/gang-size': '4' };
    const members = names.map((name) => podIn('batch', `train-${name}`, { requests: { cpu: '64' }, annotations }));
    await cluster.createAll(members);
    await site.expectObstacle('train-a', 'gang-no-room');

    await site.bound(await cluster.create(podIn('batch', 'small')));
    await cluster.remove(daemonSet);
  });

  test('a preemptor tries elsewhere when its victim never goes', async () => {
    const options = { requests: { cpu: '4' }, spec: { terminationGracePeriodSeconds: 1 } };
    const stuck = await cluster.create(podIn('batch', 'stuck', options), node('a'));
    await site.bound(stuck);
    await site.bound(await cluster.create(podIn('batch', 'other', options), node('b')));
    site.kubelet.holdDeletions = true;
    const urgent = await cluster.create(podIn('owed', 'urgent', options));
    await eventually(async () => expect(await terminating()).toEqual(['stuck']));
    const taints = [{ key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' }];
    await cluster.patch(node('a'), { spec: { taints } });

    await eventually(async () => expect(await terminating()).toEqual(['other', 'stuck']));
    await cluster.remove(podIn('batch', 'other'));
    expect(await site.bound(urgent)).toBe('b');
  });

  test("a victim's grace period is cut to its queue's allot.grace.max", async () => {
    const options = { requests: { cpu: '4' }, spec: { terminationGracePeriodSeconds: 864_000 } };
    const victim = await cluster.create(podIn('batch', 'victim', options), node('a'));
    await site.bound(victim);
    site.kubelet.holdDeletions = true;
    await cluster.create(podIn('owed', 'urgent', options));
    await eventually(async () => expect((await cluster.get(victim)).metadata?.deletionGracePeriodSeconds).toBe(600));
  });

  test('no pod is preempted while one that its owner has deleted is still terminating', async () => {
    const options = { requests: { cpu: '4' } };
    await site.bound(await cluster.create(podIn('batch', 'spared', options), node('a')));
    const deleted = await cluster.create(podIn('batch', 'deleted', options), node('b'));
    await site.bound(deleted);
    site.kubelet.holdDeletions = true;
    await cluster.remove(deleted, 600);
    const urgent = await cluster.create(podIn('owed', 'urgent', options));
    await eventually(async () =>
      expect((await site.api('jobs/default%2Furgent/why')).waiting[0].preemption.message).toBe(
        'preemption has claimed room for it on b',
      ),
    );
    expect(await terminating()).toEqual(['deleted']);
    await cluster.remove(deleted);
    expect(await site.bound(urgent)).toBe('b');
  });
}
