// Gangs that lose members, and gangs that have more than they need.
import type { V1Pod } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { eventually, node, pod } from '../support/index.js';
import { podIn, YK } from './manifests.js';
import { namesOf, type Site } from './site.js';
import { member, members } from './whole-gangs.js';

const NOTE = 'allot/gang-broken-since';

export function testBrokenGangs(site: Site) {
  const { cluster, expectRunning } = site;
  const noteOn = async (name: string) => (await cluster.get(pod(name))).metadata?.annotations?.[NOTE];

  test("a lost member's successor gets the new node before a newer pod of another queue (volcano#5805)", async () => {
    const spared = { annotations: { [`${YK}allow-preemption`]: 'false' } };
    const pair = members('train', 2, spared);
    await cluster.createAll([node('a', { cpu: '1' }), node('b', { cpu: '1' }), ...pair]);
    await cluster.remove(node(await site.bound(pair[1] as V1Pod)));
    await cluster.remove(pod('train-1'));
    // The other queue is below its guarantee, and so comes first in the usual order.
    const successor = await cluster.create(member('train-2', 2, spared));
    const newer = await cluster.create(podIn('owed', 'newer', { spec: { nodeSelector: { fresh: 'yes' } } }));
    for (const one of [successor, newer]) await site.expectTold(one, 'Unschedulable', /./);
    await cluster.create(node('c', { cpu: '1' }, { labels: { fresh: 'yes' } }));
    expect(await site.bound(successor)).toBe('c');
  });

  test("a successor, and a member beyond the size, stay within their gang's topology domain", async () => {
    const inRack = (name: string, rack: string, cpu: string) => node(name, { cpu }, { labels: { rack } });
    const options = { annotations: { 'allot/gang-topology': 'rack' } };
    const extra = member('near-2', 2, options);
    await cluster.create(inRack('b', 'right', '1'), ...members('near', 2, options), extra);
    await site.expectObstacle('near-2', 'gang-no-room');
    await cluster.create(inRack('a', 'left', '2'));
    await expectRunning('near-0', 'near-1');
    await site.expectTold(extra, 'Unschedulable', /not in its gang's rack/);
    await cluster.remove(pod('near-1'));
    expect(await site.bound(extra)).toBe('a');

    const next = await cluster.create(member('near-3', 2, options), member('near-4', 2, options));
    await cluster.patch(node('a'), { spec: { unschedulable: true } });
    await cluster.create(inRack('c', 'right', '1'));
    await site.expectTold(next, 'Unschedulable', /not in its gang's rack/);
    for (const name of ['near-0', 'near-2']) await cluster.remove(pod(name));
    await expectRunning('near-3', 'near-4');
  });

  test('a gang that runs more pods than its size gives up only one of those (volcano#3979)', async () => {
    await cluster.createAll([node('a', { cpu: '4' }), ...[0, 1, 2, 3].map((rank) => member(`spare-${rank}`, 2))]);
    await expectRunning('spare-0', 'spare-1', 'spare-2', 'spare-3');
    await site.bound(await cluster.create(podIn('owed', 'urgent')));
    await eventually(async () => expect(await site.running()).toHaveLength(4));
    expect(await cluster.pods()).toHaveLength(4);
  });

  test('a gang that stays short is released and queues again whole, unlike one that is finishing or has its size', async () => {
    const fragile = { labels: { queue: 'fragile' } };
    const elastic = [0, 1, 2].map((rank) => member(`elastic-${rank}`, 2, fragile));
    await cluster.createAll([
      node('a', { cpu: '8' }),
      ...members('broken', 2, fragile),
      ...members('ending', 2, fragile),
      ...elastic,
    ]);
    await eventually(async () => expect(await site.running()).toHaveLength(7));
    await site.kubelet.finish(pod('ending-1'));
    for (const name of ['ending-1', 'elastic-2']) await cluster.remove(pod(name));
    const survivor = await cluster.get(pod('broken-0'));
    await site.kubelet.finish(pod('broken-1'), 'Failed');

    expect(await site.event(survivor, 'GangReleased')).toMatch(/only 1 of the 2 members .* 1s, .*allot.gang.timeout/);
    await eventually(async () => expect(namesOf(await cluster.pods())).not.toContain('broken-0'));
    await cluster.create(member('broken-2', 2, fragile));
    await site.expectObstacle('broken-2', 'gang-incomplete');
    await cluster.create(member('broken-3', 2, fragile));
    await expectRunning('broken-2', 'broken-3', 'elastic-0', 'elastic-1', 'ending-0');
  });

  test('a new leader counts from when a gang broke, and a gang that is mended loses its note', async () => {
    await cluster.createAll([
      node('a', { cpu: '8' }),
      ...['mended', 'old', 'recent'].flatMap((name) => members(name, 2)),
    ]);
    await eventually(async () => expect(await site.running()).toHaveLength(6));
    for (const name of ['mended', 'old', 'recent']) await cluster.remove(pod(`${name}-1`));
    for (const name of ['mended', 'old', 'recent'])
      await eventually(async () => expect(await noteOn(`${name}-0`)).toBeDefined());
    const since = await noteOn('recent-0');
    const longAgo = new Date(Date.now() - 601_000).toISOString();
    await site.restart(async () => {
      for (const name of ['mended-0', 'old-0'])
        await cluster.patch(pod(name), { metadata: { annotations: { [NOTE]: longAgo } } });
      await cluster.create(member('mended-2', 2));
    });
    await expectRunning('mended-0', 'mended-2', 'recent-0');
    await eventually(async () =>
      expect([await noteOn('mended-0'), await noteOn('recent-0')]).toEqual([undefined, since]),
    );
  });
}
