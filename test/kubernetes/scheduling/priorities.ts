// `allot.preemption: priority`.
import { expect, test } from 'vitest';
import { eventually, node } from '../support/index.js';
import { podIn } from './manifests.js';
import type { Site } from './site.js';

export function testPriorities(site: Site) {
  const { cluster, expectRunning } = site;

  test('of two pods that would do as the victim, the one of lower priority goes, though it is older (volcano#2622)', async () => {
    await cluster.create(node('a', { cpu: '2' }));
    for (const value of [10, 100, 1000]) {
      const name = `rank${value}`;
      await cluster.apply({ apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name }, value });
      await site.bound(
        await eventually(() => cluster.create(podIn('ranked', name, { spec: { priorityClassName: name } }))),
      );
    }
    await expectRunning('rank100', 'rank1000');
  });

  test('a guarantee of 4 GPUs is met from a job that holds 5 only under the setting, which `why` names', async () => {
    const gpus = (count: number) => ({ requests: { cpu: '1', 'nvidia.com/gpu': String(count) } });
    await cluster.create(node('a', { cpu: '8', 'nvidia.com/gpu': '8' }));
    await site.bound(await cluster.create(podIn('ranked', 'hog', gpus(5))));
    const modest = await cluster.create(podIn('entitled', 'modest', gpus(4)));
    await eventually(async () =>
      expect(JSON.stringify(await site.api('jobs/default%2Fmodest/why'))).toContain('allot.preemption: priority'),
    );
    await expectRunning('hog');
    await cluster.remove(modest);
    await cluster.create(podIn('insistent', 'firm', gpus(4)));
    await expectRunning('firm');
  });
}
