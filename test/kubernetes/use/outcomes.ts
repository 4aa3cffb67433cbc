// How jobs end. Each case holds `jobs`, `why`, `wait` and the history to the same answer.
import type { V1Pod } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { asCaller, submitJob } from '../../../src/backends/kubernetes/submission/index.js';
import { podIn } from '../scheduling/manifests.js';
import { eventually, node, startRelay } from '../support/index.js';
import type { Stage } from './stage.js';

export function testOutcomes(stage: Stage) {
  const { cluster } = stage;
  const red = (name: string, options = {}) => podIn('root.large', name, { namespace: 'red', ...options });
  const recordOf = (id: string) => stage.get('alice', `history/jobs/${encodeURIComponent(id)}`);

  async function expectEnd(id: string, wanted: { state: string; [field: string]: unknown }) {
    const job = await stage.expectJob(id, wanted);
    const { state, exitCode, message, endedAt, waitedMs, ranMs } = job;
    for (const view of ['why', 'wait']) {
      expect(await stage.get('alice', `jobs/${encodeURIComponent(id)}/${view}`)).toMatchObject({ state, ranMs });
    }
    await eventually(async () =>
      expect(await recordOf(id)).toMatchObject({ state, exitCode, message, endedAt, waitedMs, ranMs }),
    );
    return job;
  }

  /** A job of bare pods is recorded as ended once no more can join it, as when its id is used again. */
  async function expectEndOfPods(id: string, wanted: { state: string; [field: string]: unknown }, again: V1Pod) {
    const { state, endedAt, waitedMs, ranMs } = await stage.expectJob(id, wanted);
    await cluster.remove(again);
    await cluster.create(again);
    await eventually(async () => {
      const { items } = await stage.get('alice', 'history/jobs?limit=1000');
      expect(items).toContainEqual(expect.objectContaining({ id, state, endedAt, waitedMs, ranMs }));
    });
  }

  const terminate = (pod: V1Pod, terminated: object) => {
    const main = { name: 'main', image: '', imageID: '', ready: false, restartCount: 0, state: { terminated } };
    return cluster.patch(pod, { status: { phase: 'Failed', containerStatuses: [main] } }, 'status');
  };

  test('an array fails if task 0 does, though task 1 succeeds later', async () => {
    await cluster.create(node('a'));
    const id = await stage.submit({ array: 2 });
    const [first, second] = await stage.running(id, 2);
    await stage.kubelet.finish(first, 'Failed', 3);
    await stage.expectJob(id, { state: 'running', tasks: { failed: 1, running: 1 } });
    await stage.kubelet.finish(second);
    await expectEnd(id, { state: 'failed', exitCode: 3, message: '1 of 2 tasks failed; first: task 0 (exit code 3)' });
  });

  test('a preempted task that exits with 0 waits again; with --no-requeue, or if its Job took it for done, it is preempted', async () => {
    await cluster.create(node('a', { cpu: '3' }));
    const ids = await Promise.all([{}, { requeue: false, retries: 2 }, {}].map((options) => stage.submit(options)));
    const [again = '', once = '', mistaken = ''] = ids;
    const pods = (await Promise.all(ids.map((id) => stage.running(id, 1)))).flat();
    stage.kubelet.holdDeletions = true;
    const owed = await cluster.create(podIn('root.owed', 'owed', { namespace: 'blue', requests: { cpu: '3' } }));
    for (const [index, pod] of pods.entries()) {
      await eventually(async () => expect((await cluster.get(pod)).metadata?.deletionTimestamp).toBeDefined());
      // Past its deadline, a kubelet reports it as failed whatever its exit code.
      expect((await cluster.get(pod)).spec?.activeDeadlineSeconds).toBe(1);
      await stage.kubelet.finish(pod, ids[index] === mistaken ? 'Succeeded' : 'Failed', 0);
    }
    stage.kubelet.holdDeletions = false;
    await expectEnd(once, { state: 'preempted', requeue: false, exitCode: null });
    await expectEnd(mistaken, { state: 'preempted', requeue: true, exitCode: null });

    const { ranMs, waitedMs } = await stage.expectJob(again, { state: 'waiting', tasks: { waiting: 1 } });
    await eventually(async () => expect(await recordOf(again)).toMatchObject({ state: 'waiting', ranMs }));
    expect((await stage.expectJob(again, { state: 'waiting', ranMs })).waitedMs).toBeGreaterThan(waitedMs);
    await cluster.remove(owed);
    await stage.kubelet.finish((await stage.running(again, 1))[0]);
    await expectEnd(again, { state: 'succeeded' });
  });

  test('an id that is used again reports its latest job', async () => {
    const first = await cluster.create(red('nightly-1'), node('a'));
    await stage.bound(first);
    await terminate(first, { exitCode: 1, finishedAt: new Date(Date.now() - 40_000) });
    await cluster.remove(first);
    await stage.expectJob('red/nightly', { state: 'failed' });
    const second = await cluster.create(red('nightly-2'));
    await stage.bound(second);
    await stage.kubelet.finish(second);
    await expectEndOfPods('red/nightly', { state: 'succeeded', name: 'nightly-2', indexes: '0' }, red('nightly-2'));
  });

  test('client-mode Spark, which deletes its executors, succeeds', async () => {
    await cluster.create(node('a'));
    const executors = [1, 2, 3].map((number) => red(`spark-${number}`, { labels: { 'spark-role': 'executor' } }));
    await cluster.createAll(executors);
    await stage.expectJob('red/spark', { tasks: { running: 3 } });
    await terminate(executors[0], { exitCode: 137, reason: 'OOMKilled' });
    const unplaced = await cluster.create(
      red('spark-4', { labels: { 'spark-role': 'executor' }, requests: { cpu: '9' } }),
    );
    await stage.expectJob('red/spark', { tasks: { waiting: 1 } });
    for (const executor of [...executors.slice(1), unplaced]) await cluster.remove(executor, 30);
    const tasks = { failed: 1, succeeded: 2, cancelled: 1 };
    await expectEndOfPods('red/spark', { state: 'succeeded', tasks }, executors[0]);
  });

  test("a failure is told with the pod's reason", async () => {
    await cluster.create(node('a'));
    const cases = [
      [{ exitCode: 137, reason: 'OOMKilled' }, 'it ran out of memory (OOMKilled)'],
      [{ exitCode: 128, reason: 'StartError', message: 'exec: "x": not found' }, 'StartError: exec: "x": not found'],
      [{ exitCode: 127, reason: 'Error' }, 'a command was not found'],
    ] as const;
    const run = async ([terminated, message]: (typeof cases)[number]) => {
      const id = await stage.submit({});
      await terminate((await stage.running(id, 1))[0], terminated);
      await expectEnd(id, { state: 'failed', exitCode: terminated.exitCode, message });
    };
    await Promise.all(cases.map(run));
  });

  test('a pod that is deleted while it waits has waited until then, and no longer', async () => {
    const pod = await cluster.create(red('unplaced'));
    await stage.expectJob('red/unplaced', { state: 'waiting' });
    await cluster.remove(pod);
    await expectEndOfPods('red/unplaced', { state: 'cancelled', ranMs: 0 }, red('unplaced'));
  });

  test('a resized pod is billed at each size for its time', async () => {
    await cluster.create(node('a'));
    const id = await stage.submit({});
    const [pod] = await stage.running(id, 1);
    const sizes = async () => {
      const { items } = await stage.get('alice', `history/jobs/${encodeURIComponent(id)}/allocations`);
      return items.sort((a, b) => a.startedAt - b.startedAt);
    };
    await eventually(async () => expect(await sizes()).toHaveLength(1));
    const body = [{ op: 'replace', path: '/spec/containers/0/resources/requests/cpu', value: '3' }];
    const path = `/api/v1/namespaces/red/pods/${pod.metadata?.name}/resize`;
    await cluster.admin.send({ method: 'PATCH', path, body, contentType: 'application/json-patch+json' });
    await eventually(async () => expect(await sizes()).toHaveLength(2));
    await stage.kubelet.finish(pod);
    const { startedAt, endedAt } = await expectEnd(id, { state: 'succeeded' });
    const [small, large] = await sizes();
    expect(small).toMatchObject({ resources: { vcore: 1000 }, startedAt, endedAt: large.startedAt });
    expect(large).toMatchObject({ resources: { vcore: 3000 }, endedAt });
  });

  test('a submission whose answer is lost makes one Job', async () => {
    const relay = await startRelay(cluster);
    const kubeconfig = cluster.writeKubeconfig({ token: cluster.tokenOf('alice') }, 'red', relay.url);
    // Only the request that makes the Job is this large.
    relay.loseAnswersAfter(8000);
    const request = { image: 'example.invalid/work', cwd: undefined, command: ['echo', 'x'.repeat(8000)] };
    const submitted = asCaller(kubeconfig, (client) => submitJob(client, request, {}));
    await eventually(async () => expect(await cluster.list('batch/v1', 'Job')).toHaveLength(1));
    relay.cut();
    relay.mend();
    const { summary } = await submitted;
    expect(await cluster.list('batch/v1', 'Job')).toMatchObject([{ metadata: { name: summary.name } }]);
  });
}
