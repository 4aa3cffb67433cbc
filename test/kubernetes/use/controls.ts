// Holding, updating and cancelling from the command line. The contract covers what all back ends share.
import { expect, test } from 'vitest';
import { CHANGES_ANNOTATION, lineOf } from '../../../src/backends/kubernetes/conventions/index.js';
import { cancel, setHeld } from '../../../src/backends/kubernetes/submission/index.js';
import { podIn } from '../scheduling/manifests.js';
import { eventually, node, startAllot } from '../support/index.js';
import type { Stage } from './stage.js';

const MINUTE = 60_000;

export function testControls(stage: Stage) {
  const { cluster } = stage;
  const alice = (...args: string[]) => stage.cli('alice', args);
  const pathOf = (id: string) => `jobs/${encodeURIComponent(id)}`;

  test('a hold and an extension outlast the server, and a held job asks for no room', async () => {
    await cluster.create(node('a', { cpu: '1' }));
    const long = await stage.submit({ queue: 'root.timed', timeLimitMs: 10 * MINUTE });
    await stage.running(long, 1);
    const held = await stage.submit({ array: '0-2%2' });
    await stage.expectJob(held, { tasks: { waiting: 3 }, throttle: 2 });
    const [hold, update, ...refused] = await Promise.all([
      alice('hold', held),
      alice('update', long, '--time', '+20m'),
      stage.cli('bob', ['hold', long]),
      stage.cli('bob', ['update', held, '--time', '1m']),
    ]);
    expect([hold.stdout, update.stdout]).toEqual([`Job ${held} is held.`, `Job ${long} is updated: time limit 30m.`]);
    for (const { stderr } of refused) expect(stderr).toContain('User "bob" cannot');
    expect((await alice('update', held, '--time', '5h')).stdout).toContain(
      "5h, or its queue's maximum if that is less",
    );
    await stage.allot.kill('SIGKILL');
    // The next server need not wait for the Lease to run out.
    await cluster.remove({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'allot', namespace: 'allot' },
    });
    await cluster.create(node('b'));
    stage.allot = await startAllot(cluster);

    await stage.bound(await cluster.create(podIn('root.large', 'later', { namespace: 'red' })));
    await stage.expectJob(long, { timeLimitMs: 30 * MINUTE, changes: [{ kind: 'update', by: 'alice' }] });
    await stage.expectJob(held, { heldBy: 'alice', reason: 'held by alice', startedAt: null });
    await eventually(async () => {
      const overview = await stage.get('alice', 'overview');
      expect(overview).toMatchObject({ runningJobs: 2, waitingJobs: 1, waiting: [{ reason: 'on-hold', tasks: 3 }] });
    });
    const why = await stage.get('alice', `${pathOf(held)}/why`);
    expect(why.waiting.map(({ tasks, obstacles }) => `${tasks} ${obstacles[0].kind}`)).toEqual(['3 on-hold']);
    await eventually(async () => {
      const pods = (await cluster.pods('red')).filter(({ spec }) => !spec?.nodeName);
      expect(pods.map(({ status }) => status?.conditions?.[0]?.reason)).toEqual(['Waiting', 'Waiting']);
    });

    expect((await alice('release', held)).stdout).toBe(`Job ${held} is released.`);
    await stage.running(held, 2);
    await eventually(async () => {
      const { changes } = await stage.get('alice', `history/${pathOf(held)}`);
      expect(changes.map(({ kind, by }) => `${by} ${kind}`)).toEqual(['alice hold', 'alice update', 'alice release']);
    });
  }, 120_000);

  test("an extension is refused above the queue's maximum, and where it would break a planned start", async () => {
    await cluster.create(node('a', { cpu: '2' }));
    const id = await stage.submit({ queue: 'root.timed', timeLimitMs: 10 * MINUTE });
    await stage.running(id, 1);
    const large = await stage.submit({ queue: 'root.timed', resources: { vcore: 2000 } });
    await eventually(async () =>
      expect(JSON.stringify(await stage.get('alice', `${pathOf(large)}/why`))).toMatch(/no-node|cluster-full/),
    );
    expect((await alice('update', id, '--time', '2h')).stderr).toContain('above 1h, the allot.time.max of root.timed');
    const { stderr } = await alice('update', id, '--time', '30m');
    expect(stderr).toContain('it would delay another job');
    expect(stderr).not.toContain(large);
    await stage.expectJob(id, { timeLimitMs: 10 * MINUTE, changes: [] });

    await alice('update', large, '--time', '5h');
    await stage.expectJob(large, { requestedTimeLimitMs: 300 * MINUTE, timeLimitMs: 60 * MINUTE });
    await alice('update', large, '--time', '5m');
    await stage.expectJob(large, { requestedTimeLimitMs: 5 * MINUTE });
    await stage.kubelet.finish((await stage.running(id, 1))[0]);
    await stage.running(large, 1);
    await stage.expectJob(large, { timeLimitMs: 5 * MINUTE });
    await eventually(async () =>
      expect(await stage.get('alice', `history/${pathOf(id)}`)).toMatchObject({ state: 'succeeded', changes: [] }),
    );
  });

  test('cancel takes a task that has no pod yet, and chooses jobs by queue and state', async () => {
    stage.kubelet.runsCommands = true;
    await cluster.create(node('a'));
    const array = await stage.submit({ array: '0-2%1', retries: 3 });
    const [runs, waits] = [
      await stage.submit({ queue: 'root.small' }),
      await stage.submit({ queue: 'root.small', hold: true }),
    ];
    const [first] = await stage.running(array, 1);
    await stage.running(runs, 1);
    await stage.expectJob(waits, { queue: 'root.small' });
    const [task, chosen] = await Promise.all([
      alice('cancel', `${array}.1`, `${array}.7`),
      alice('cancel', '--queue', 'root.small', '--state', 'waiting'),
    ]);
    expect(task.stdout).toBe(`Task 1 of job ${array} is cancelled, unless it had ended.`);
    expect(task.stderr).toContain('has no task 7; it has tasks 0 to 2');
    expect(chosen.stdout).toBe(`Job ${waits} is stopping.`);
    await stage.expectJob(array, { tasks: { running: 1, cancelled: 1, waiting: 1 } });
    await stage.kubelet.finish(first);
    await stage.expectJob(array, { tasks: { succeeded: 1, cancelled: 1, running: 1 } });
    await stage.expectJob(waits, { state: 'cancelled' });
    await stage.expectJob(runs, { state: 'running' });
  });

  test('the overview and the queues count the jobs and tasks that the list shows', async () => {
    stage.kubelet.runsCommands = true;
    await cluster.create(node('a'));
    const sweep = await stage.submit({ queue: 'root.small', array: '0-99%3' });
    await stage.submit({ array: '0-9%2', hold: true });
    // It has not been placed, so it is in no queue but the root.
    await cluster.create(podIn('small', 'gated', { namespace: 'red', spec: { schedulingGates: [{ name: 'x' }] } }));
    await stage.running(sweep, 2);
    await cancel(stage.alice, { namespace: 'red', name: `${sweep.slice('red/'.length)}.90-99` });
    await stage.expectJob(sweep, { tasks: { running: 2, waiting: 88, cancelled: 10 } });
    await eventually(async () => {
      const { waiting, ...overview } = await stage.get('alice', 'overview');
      expect(overview).toMatchObject({ runningJobs: 1, waitingJobs: 2 });
      expect(waiting.map(({ tasks, reason }) => `${tasks} ${reason}`)).toEqual([
        '87 throttle',
        '10 on-hold',
        '1 resource-limit',
      ]);
    });
    const { items } = await stage.get('alice', 'queues');
    const busy = items.filter(({ runningJobs, waitingJobs }) => runningJobs + waitingJobs > 0);
    expect(busy.map(({ path, runningJobs, waitingJobs }) => `${path} ${runningJobs} ${waitingJobs}`)).toEqual([
      'root 1 2',
      'root.large 0 1',
      'root.small 1 0',
    ]);
  });

  test('a hold or a release takes effect or is refused, whatever the annotations held before', async () => {
    const id = await stage.submit({});
    await stage.expectJob(id, { queue: 'root.large', tasks: { waiting: 1 } });
    const pod = await eventually(async () => (await cluster.pods('red'))[0] ?? expect.unreachable('it has no pod'));
    const [ofJob, ofPod] = [id.slice('red/'.length), pod.metadata?.name].map((name) => ({ namespace: 'red', name }));
    await setHeld(stage.alice, ofPod, 'hold');
    await stage.expectJob(id, { heldBy: 'alice' });
    await setHeld(stage.alice, ofJob, 'release');
    await stage.expectJob(id, { heldBy: null });

    const write = (text: string) =>
      cluster.patch(pod, { metadata: { annotations: { [CHANGES_ANNOTATION]: text, 'allot/granted-seconds': '9' } } });
    await write(lineOf('alice', Number.MAX_SAFE_INTEGER, { kind: 'release' }) + lineOf('alice', 1, { kind: 'cancel' }));
    await setHeld(stage.alice, ofPod, 'hold');
    await stage.expectJob(id, { heldBy: 'alice', timeLimitMs: null, changes: [{ kind: 'release' }, { kind: 'hold' }] });
    for (const text of ['alice\t\n'.repeat(1000), lineOf('alice', Date.UTC(9999, 0), { kind: 'release' })]) {
      await write(text);
      await expect(setHeld(stage.alice, ofPod, 'hold')).rejects.toThrow('cannot be changed');
    }
  });

  test('what has no meaning on Kubernetes is refused with the reason', async () => {
    const script = cluster.write('train.sh', '#!/bin/sh\n#SBATCH --time=5\n');
    const submit = ['submit', '--image', 'example.invalid/work'];
    const cases = [
      [[...submit, '--signal', 'USR1@1m', '--', 'true'], 'only TERM'],
      [[...submit, '--array', '3,7', '--', 'true'], 'without gaps'],
      [[...submit, '--', script], '#SBATCH'],
      [['update', 'red/any', '--queue', 'root.large'], 'never changes'],
      [['retry', 'red/any'], 'cannot run again'],
    ] as const;
    for (const [args, reason] of cases) {
      expect(await alice(...args)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(reason) });
    }
    expect(await cluster.list('batch/v1', 'Job')).toEqual([]);
  });
}
