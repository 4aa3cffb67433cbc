import type { V1Pod } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { eventually, node } from '../support/index.js';
import { podIn, queuesFile } from './manifests.js';
import type { Site } from './site.js';

const limited = (limit: string) => ({ annotations: { 'allot/time-limit': limit } });
const ADMISSION = 'admissionregistration.k8s.io/v1';

export function testTimeLimits(site: Site) {
  const { cluster } = site;
  const deadlineOf = async (one: V1Pod) => (await cluster.get(one)).spec?.activeDeadlineSeconds;
  const expectTimedOut = (job: string, timeLimitMs: number) =>
    eventually(async () => {
      expect(await site.api(`jobs/default%2F${job}`)).toMatchObject({ state: 'timed-out', timeLimitMs });
      expect((await site.api(`history/jobs/${job}/allocations`)).items).toMatchObject([
        { outcome: 'timed-out', timeLimitMs },
      ]);
    });

  test("a pod whose limit is up is left to the kubelet to end, whether the limit is its own or its queue's", async () => {
    const own = await cluster.create(podIn('batch', 'own', limited('300ms')), node('a', { cpu: '8' }));
    const unsaid = await cluster.create(podIn('brief', 'unsaid'));
    const greedy = await cluster.create(podIn('brief', 'greedy', { spec: { activeDeadlineSeconds: 3600 } }));
    const patient = await cluster.create(podIn('batch', 'patient', limited('1d')));
    const wrong = await cluster.create(podIn('batch', 'wrong', limited('3600')));
    expect(await site.event(own, 'TimeLimitExceeded')).toContain('300ms that it asked for');
    expect(await site.event(unsaid, 'TimeLimitExceeded')).toContain('200ms that queue root.brief sets');
    expect(await site.event(greedy, 'TimeLimitExceeded')).toContain(
      '1s that queue root.brief allows (it asked for 1h)',
    );
    await eventually(async () =>
      expect(await Promise.all([own, unsaid, greedy, patient].map(deadlineOf))).toEqual([1, 1, 1, undefined]),
    );
    await site.expectTold(wrong, 'Waiting', /allot\/time-limit is "3600". Use a time with a unit/);

    await cluster.patch(unsaid, { status: { phase: 'Failed', reason: 'DeadlineExceeded' } }, 'status');
    await expectTimedOut('unsaid', 200);
  });

  test('a long grace period does not keep a pod past its limit, even if its owner deletes it first', async () => {
    const spec = { terminationGracePeriodSeconds: 864_000 };
    site.kubelet.holdDeletions = true;
    const stubborn = await cluster.create(podIn('strict', 'stubborn', { ...limited('300ms'), spec }), node('a'));
    const deleted = await cluster.create(podIn('strict', 'deleted', limited('5s')));
    await site.bound(deleted);
    await cluster.remove(deleted, 864_000);
    for (const one of [deleted, stubborn]) {
      await eventually(async () => expect((await cluster.get(one)).metadata?.deletionGracePeriodSeconds).toBe(1));
    }
    site.kubelet.holdDeletions = false;
  });

  test('after a restart a pod has the limit that it started with, and is deleted if it takes no deadline', async () => {
    const metadata = { name: 'no-deadlines' };
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods'] }];
    const validations = [{ expression: '!has(object.spec.activeDeadlineSeconds)' }];
    const policy = { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata };
    const binding = { ...policy, kind: 'ValidatingAdmissionPolicyBinding' };
    await cluster.createAll([
      { ...policy, spec: { matchConstraints: { resourceRules }, validations } },
      { ...binding, spec: { policyName: metadata.name, validationActions: ['Deny'] } },
    ] as object[]);
    const slow = { spec: { terminationGracePeriodSeconds: 600 } };
    const old = await cluster.create(podIn('hourly', 'old', slow), node('a'));
    const free = await cluster.create(podIn('batch', 'free', slow));
    await site.expectRunning('free', 'old');
    const [path, query] = ['/api/v1/namespaces/default/pods/old', { dryRun: 'All' }];
    const body = { spec: { activeDeadlineSeconds: 1 } };
    await eventually(() =>
      expect(cluster.admin.send({ method: 'PATCH', path, query, body })).rejects.toThrow('denied'),
    );

    await site.restart(async () => {
      const status = { startTime: new Date(Date.now() - 2 * 3_600_000) };
      for (const one of [old, free]) await cluster.patch(one, { status }, 'status');
      const queues = [{ name: 'hourly' }, { name: 'batch', properties: { 'allot.time.max': '1m' } }];
      await site.configure({ 'queues.yaml': queuesFile(queues) });
    });
    await eventually(async () => expect(await cluster.find(old)).toBeUndefined());
    await expectTimedOut('old', 3_600_000);
    await site.expectRunning('free');
  });
}
