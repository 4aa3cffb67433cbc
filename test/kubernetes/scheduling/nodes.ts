// Nodes that are cordoned, not ready or nominated.
import type { V1Pod } from '@kubernetes/client-node';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { claim, DRIVER, storageClass, user } from '../filters/manifests.js';
import { eventually, MAIN, node, pod } from '../support/index.js';
import { podIn } from './manifests.js';
import type { Site } from './site.js';

export function testNodes(site: Site) {
  const { cluster } = site;
  const whole = { requests: { cpu: '4' } };
  const expectNominated = (one: V1Pod, name: string | undefined) =>
    eventually(async () => expect((await cluster.get(one)).status?.nominatedNodeName).toBe(name));

  test('only a pod that tolerates the cordon goes to a cordoned node, which stays drained', async () => {
    await cluster.create(node('a', {}, { spec: { unschedulable: true } }));
    const nodeSelector = { 'kubernetes.io/hostname': 'a' };
    const spec = { nodeSelector, tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }] };
    const plain = await cluster.create(podIn('batch', 'plain', { spec: { nodeSelector } }));
    await cluster.create(podIn('batch', 'large', { requests: { cpu: '8' }, spec }));
    expect(await site.bound(await cluster.create(podIn('batch', 'repair', { spec })))).toBe('a');
    expect((await site.api('nodes')).items).toMatchObject([{ drained: true, allocations: 1 }]);

    const tolerations = [...(plain.spec?.tolerations ?? []), ...spec.tolerations];
    await cluster.remove(podIn('batch', 'large'));
    await cluster.patch(plain, { spec: { tolerations } });
    expect(await site.bound(plain)).toBe('a');
  });

  test('a node that is not ready is shown so', async () => {
    await cluster.create(node('a'), node('b'));
    const report = (status: string) =>
      cluster.patch(node('a'), { status: { conditions: [{ type: 'Ready', status }] } }, 'status');
    const metrics = async () => (await fetch(`${site.allot.url}/ws/v1/metrics`)).text();
    await report('Unknown');
    await eventually(async () => expect(await metrics()).toContain('scheduler_node{state="unhealthy"} 1\n'));
    expect(await metrics()).toContain('scheduler_node{state="active"} 1\n');
    const env = { ALLOT_SERVER: site.allot.url, ALLOT_TOKEN: cluster.tokenOf('admin') };
    expect((await execa(MAIN, ['nodes'], { env })).stdout).toMatch(/^a +not ready .*^b +ready /ms);
    await report('True');
    await eventually(async () => expect(await metrics()).toContain('scheduler_node{state="active"} 2\n'));
  });

  test('room that another scheduler has nominated is left free for as long as that lasts', async () => {
    const foreign = await cluster.create(pod('foreign', { ...whole, spec: { schedulerName: 'default-scheduler' } }));
    const nominate = (name: string | null) => cluster.patch(foreign, { status: { nominatedNodeName: name } }, 'status');
    await nominate('a');
    const first = await cluster.create(podIn('batch', 'first', whole), node('a'), node('b'));
    expect(await site.bound(first)).toBe('b');
    await cluster.remove(first);
    await nominate('b');
    expect(await site.bound(await cluster.create(podIn('batch', 'second', whole)))).toBe('a');
    const third = await cluster.create(podIn('batch', 'third', whole));
    await nominate(null);
    expect(await site.bound(third)).toBe('b');
  });

  test('a pod is nominated while it waits for its victim, and no longer once that node has gone', async () => {
    await site.bound(await cluster.create(podIn('batch', 'victim', whole), node('a')));
    site.kubelet.holdDeletions = true;
    const urgent = await cluster.create(podIn('owed', 'urgent', whole));
    await expectNominated(urgent, 'a');
    await cluster.remove(node('a'));
    await expectNominated(urgent, undefined);
  });

  test('a pod is nominated while it waits for its volume', async () => {
    const waiting = await cluster.create(user('slow'), storageClass('slow', DRIVER), claim('slow', 'slow'), node('a'));
    await expectNominated(waiting, 'a');
    await cluster.remove(waiting);
  });
}
