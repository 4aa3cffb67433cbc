import { expect, test } from 'vitest';
import { cancel, setHeld } from '../../../src/backends/kubernetes/submission/index.js';
import { podIn } from '../scheduling/manifests.js';
import { eventually, node, startAllot } from '../support/index.js';
import type { Stage } from './stage.js';

export function testHistory(stage: Stage) {
  const { cluster } = stage;

  test("tells of deleted pods after a restart, and only of those in the caller's namespaces", async () => {
    const args = ['--history', `${cluster.dir}/history.db`];
    await stage.allot.stop();
    stage.allot = await startAllot(cluster, { args });
    await cluster.create(node('a'));
    const pods = [
      ['red', 'past-1'],
      ['blue', 'secret-1'],
      ['blue', 'past-2'],
    ];
    for (const [namespace, name] of pods)
      await stage.bound(await cluster.create(podIn('root.large', name, { namespace })));
    await cluster.clear();
    await eventually(async () => {
      const { items } = await stage.get('admin', 'history/jobs/blue%2Fpast/allocations');
      expect(items.map(({ task, outcome }) => `${task} ${outcome}`)).toEqual(['blue/past-2 cancelled']);
    });
    await stage.allot.stop();
    stage.allot = await startAllot(cluster, { args });

    const seenBy = async (user: string) => [
      (await stage.get(user, 'history/jobs')).items.map(({ id }) => id).sort(),
      (await stage.get(user, 'usage?by=application')).rows.map(({ name }) => name),
    ];
    await eventually(async () => expect(await seenBy('alice')).toEqual([['red/past'], ['past']]));
    expect(await seenBy('bob')).toEqual([
      ['blue/past', 'blue/secret'],
      ['past', 'secret'],
    ]);
    expect(await seenBy('admin')).toEqual([
      ['blue/past', 'blue/secret', 'red/past'],
      ['blue/past', 'red/past', 'secret'],
    ]);
    expect((await stage.get('alice', 'jobs/red%2Fpast')).error.code).toBe('not-found');

    const [shown, why] = await Promise.all([
      stage.cli('alice', ['show', 'past']),
      stage.cli('alice', ['why', 'red/past-1']),
    ]);
    expect(shown.stdout).toMatch(/^red\/past-1 +1 +cancelled /m);
    expect(shown.stdout).not.toContain('past-2');
    expect(why.stdout).toMatch(/^Job red\/past-1 .*its state is cancelled\.\n\nIt waited /);
    for (const path of [
      'history/jobs/secret',
      'history/jobs/blue%2Fsecret-1',
      'history/jobs/blue%2Fpast-2',
      'jobs/secret/why',
    ]) {
      expect((await stage.get('alice', path)).error.code, path).toBe('not-found');
    }
  }, 120_000);

  test("a Job's times still count a deleted pod after a restart, and go on from there", async () => {
    const args = ['--history', `${cluster.dir}/history.db`];
    await stage.allot.stop();
    stage.allot = await startAllot(cluster, { args });
    await cluster.create(node('a'));
    const id = await stage.submit({ array: '0-1%1' });
    const [job, recordOf] = [
      { namespace: 'red', name: id.slice('red/'.length) },
      () => stage.get('alice', `history/jobs/${encodeURIComponent(id)}`),
    ];
    await stage.running(id, 1);
    stage.kubelet.runsCommands = true;
    await setHeld(stage.alice, job, 'hold');
    await cancel(stage.alice, { ...job, name: `${job.name}.0` });
    await eventually(async () => expect(await cluster.pods('red')).toMatchObject([{ status: { phase: 'Pending' } }]));
    const { startedAt, ranMs } = await stage.expectJob(id, { state: 'waiting', tasks: { cancelled: 1 } });
    await eventually(async () => expect(await recordOf()).toMatchObject({ state: 'waiting', startedAt, ranMs }));

    await stage.allot.stop();
    stage.allot = await startAllot(cluster, { args });
    await stage.expectJob(id, { state: 'waiting', startedAt, ranMs });
    await setHeld(stage.alice, job, 'release');
    await stage.kubelet.finish((await stage.running(id, 1))[0]);
    const ended = await stage.expectJob(id, { startedAt, tasks: { succeeded: 1 }, endedAt: expect.any(Number) });
    await eventually(async () =>
      expect(await recordOf()).toMatchObject({ state: ended.state, startedAt, ranMs: ended.ranMs }),
    );
  }, 120_000);
}
