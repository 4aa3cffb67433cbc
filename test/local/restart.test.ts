import { spawn } from 'node:child_process';
import { appendFileSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { currentBootId, findProcess } from '../../src/backends/local/supervisor/processes.js';
import { eventually, GPU, isAlive, newSite, queuesOf, until } from './support/site.js';

type Site = ReturnType<typeof newSite>;

const oneGpu = { vcore: 1000, [GPU]: 1 };
const tellPids = 'echo $PPID > supervisor; echo $$ > pid';

const recordsOf = (site: Site) =>
  readdirSync(join(site.dataDir, 'run'))
    .filter((name) => name.endsWith('.attempt'))
    .map((name) => join(site.dataDir, 'run', name));

async function killAndWait(...pids: number[]) {
  for (const pid of pids) process.kill(pid, 'SIGKILL');
  await eventually(() => expect(pids.filter(isAlive)).toEqual([]));
}

function editDatabase(site: Site, statement: string) {
  const database = new Database(join(site.dataDir, 'allot.db'));
  database.exec(statement);
  database.close();
}

describe('after kill -9 of the server', () => {
  test('a running job is adopted with its GPU, and the next one waits for it', async () => {
    const site = newSite({ capacity: { [GPU]: 1 } });
    const kill = await site.serveApart([
      { script: `echo A >> order; ${tellPids}; ${until('go')}; echo A ends >> order`, resources: oneGpu },
      {
        script: 'echo B on $CUDA_VISIBLE_DEVICES >> order',
        resources: oneGpu,
        name: 'b',
        timeLimitMs: 60_000,
        retries: 2,
      },
    ]);
    await site.numberIn('pid');
    await kill();

    const server = await site.serve();
    await server.run('true');
    expect(await server.tasks('1')).toMatchObject([{ state: 'running', attempts: [{ gpus: ['0'] }] }]);
    expect(await server.get('2')).toMatchObject({ state: 'waiting', name: 'b', timeLimitMs: 60_000, retries: 2 });
    site.open('go');
    await server.wait('2');
    expect(site.lines('order')).toEqual(['A', 'A ends', 'B on 0']);
  });

  test('a new task does not get the GPU of an adopted one', async () => {
    const site = newSite({ capacity: { [GPU]: 2 } });
    const kill = await site.serveApart([{ script: `${tellPids}; ${until('never')}`, resources: oneGpu }]);
    await site.numberIn('pid');
    await kill();
    const server = await site.serve();
    expect((await server.run({ script: 'echo $CUDA_VISIBLE_DEVICES', resources: oneGpu })).log).toBe('1\n');
  });

  test('a job that ended meanwhile has its exit code and whole log, and then the next starts', async () => {
    const site = newSite({ capacity: { [GPU]: 1 } });
    const kill = await site.serveApart([
      { script: `echo before; ${tellPids}; ${until('go')}; seq 50000; exit 7`, resources: oneGpu },
      { resources: oneGpu },
    ]);
    await site.numberIn('pid');
    await kill();
    site.open('go');
    const supervisor = await site.numberIn('supervisor');
    await eventually(() => expect(isAlive(supervisor), 'an idle supervisor leaves').toBe(false));

    const server = await site.serve();
    expect(await server.get('1')).toMatchObject({ state: 'failed', exitCode: 7 });
    const lines = (await server.log('1')).trimEnd().split('\n');
    expect([lines.length, lines[0], lines.at(-1)]).toEqual([50_001, 'before', '50000']);
    expect((await server.wait('2')).state).toBe('succeeded');
    await eventually(() => expect(recordsOf(site)).toEqual([]));
  });

  test('time limits are still enforced', async () => {
    const site = newSite({ graceMs: 100 });
    const kill = await site.serveApart([{ script: `trap '' TERM; ${tellPids}; ${until('never')}`, timeLimitMs: 1500 }]);
    const pid = await site.numberIn('pid');
    await kill();
    await eventually(() => expect(isAlive(pid)).toBe(false));
    expect(await (await site.serve()).wait('1')).toMatchObject({ state: 'timed-out', exitCode: 137 });
  });

  test('waiting jobs keep their order and their dependencies', async () => {
    const site = newSite({ capacity: { vcore: 1000 } });
    const script = 'echo $ALLOT_JOB_ID.$ALLOT_TASK_INDEX >> order';
    const kill = await site.serveApart([
      { script: `${tellPids}; ${until('go')}` },
      { script, after: ['1'] },
      { script, array: 3 },
      { script, priority: 1 },
      { script, priority: 2, after: ['3'] },
      { script },
    ]);
    await site.numberIn('pid');
    await kill();
    const server = await site.serve();
    const last = await server.submit(script);
    site.open('go');
    await server.wait(last);
    expect(site.lines('order')).toEqual(['4.0', '2.0', '3.0', '3.1', '3.2', '5.0', '6.0', '7.0']);
  });

  test('again and again in the middle of an array, every task runs exactly once', async () => {
    const site = newSite();
    let kill = await site.serveApart([{ script: 'echo $ALLOT_TASK_INDEX >> ran', array: 400 }]);
    for (const progress of [0, 40, 120, 200]) {
      await eventually(() => expect(site.lines('ran').length).toBeGreaterThanOrEqual(progress));
      await kill();
      kill = await site.serveApart([]);
    }
    await kill();
    expect((await (await site.serve()).wait('1')).tasks).toEqual({ succeeded: 400 });
    expect(
      site
        .lines('ran')
        .map(Number)
        .sort((a, b) => a - b),
    ).toEqual([...Array(400).keys()]);
  });
});

describe('after a restart', () => {
  test('finished jobs stay finished, a drained node stays drained, and the token still works', async () => {
    const site = newSite();
    const first = await site.serve();
    await first.run('echo ran >> ran');
    await first.run('echo ran >> ran; false');
    await first.jobs.setDrained(
      first.owner,
      first.runtime.use((engine) => engine.nodes()[0]!.id),
      true,
    );
    const token = site.read('../data/token').trim();
    await first.close();

    const server = await site.serve();
    expect(await server.jobs.list(server.owner, { limit: 9 })).toMatchObject([
      { state: 'failed' },
      { state: 'succeeded' },
    ]);
    expect(server.runtime.use((engine) => [engine.nodes()[0]!.drained, engine.applications()])).toEqual([true, []]);
    expect(server.users.authenticate(token)).toEqual(server.owner);
    expect(site.lines('ran')).toHaveLength(2);
  });

  test('a start that was stored but never reached the supervisor is carried out, once', async () => {
    const site = newSite();
    const first = await site.serve({ scheduling: false });
    await first.submit('echo ran >> ran');
    await first.close();
    editDatabase(
      site,
      `update jobs set status = json_set(status, '$.startedAt', 1);
      insert into attempts (job_id, task, number, run_id, boot_id, gpus, started_at, is_final)
      values (1, 0, 1, 'never-sent', '${currentBootId()}', '[]', 1, 0)`,
    );
    const server = await site.serve();
    await server.wait('1');
    const { submittedAt, startedAt } = await server.get('1');
    expect(startedAt).toBeGreaterThan(submittedAt);
    expect(await server.tasks('1')).toMatchObject([{ state: 'succeeded', attempts: [{ startedAt }] }]);
    expect(site.lines('ran')).toEqual(['ran']);
  });

  test('without their queue, a running job goes on and a waiting one ends with a message', async () => {
    const site = newSite({ capacity: { vcore: 1000 } });
    const first = await site.serve({ queues: queuesOf({ name: 'old' }) });
    await first.submit({ queue: 'old', script: `${tellPids}; ${until('go')}` });
    await first.submit({ queue: 'old' });
    await first.submit({ queue: 'old', after: ['1'] });
    await site.numberIn('pid');
    await first.close();

    const server = await site.serve({ queues: queuesOf({ name: 'new' }) });
    const unplaceable = { state: 'failed', exitCode: null, message: expect.stringContaining('no longer be placed') };
    expect(await server.get('2')).toMatchObject(unplaceable);
    expect(server.runtime.use((engine) => engine.nodes()[0]!.allocated)).toEqual({ vcore: 1000n });
    site.open('go');
    expect((await server.wait('1')).state).toBe('succeeded');
    expect(await server.wait('3')).toMatchObject(unplaceable);
  });

  test('an adopted job stays in root.default, under its limits', async () => {
    const site = newSite({ queues: queuesOf({ name: 'default', resources: { max: { vcore: 1 } } }) });
    const first = await site.serve();
    await first.submit({ array: 3, script: `${tellPids}; ${until('go')}` });
    await site.numberIn('pid');
    await first.close();

    const server = await site.serve({ scheduling: false });
    server.runtime.use((engine) => engine.schedule());
    expect(server.runtime.use((engine) => engine.takeDecisions())).toEqual([]);
    expect(await server.get('1')).toMatchObject({ queue: 'root.default', tasks: { running: 1, waiting: 2 } });
  });

  test('a job whose queue is gone starts no further task or retry, there or in root.default', async () => {
    const site = newSite({ capacity: { vcore: 2000 } });
    const first = await site.serve({ queues: queuesOf({ name: 'old' }) });
    const script = `echo $ALLOT_JOB_ID >> ran; ${until('go')}`;
    await first.submit({ queue: 'old', script: `${script}; false`, retries: 1 });
    await first.submit({ queue: 'old', script, array: 3 });
    await first.submit({ queue: 'old', script });
    await eventually(() => expect(site.lines('ran')).toHaveLength(2));
    await first.close();

    const server = await site.serve({ queues: queuesOf({ name: 'default' }), capacity: { vcore: 8000 } });
    expect(await server.get('2')).toMatchObject({ state: 'running', queue: 'root.@recovery@' });
    site.open('go');
    const failed = { state: 'failed', message: expect.stringContaining('root.old is gone') };
    expect([await server.wait('1'), await server.wait('2'), await server.wait('3')]).toMatchObject([
      failed,
      { ...failed, tasks: { succeeded: 1, failed: 2 } },
      { ...failed, queue: 'root.old' },
    ]);
    expect(site.lines('ran').sort()).toEqual(['1', '2']);
  });

  test('a job that left its queue to the rules follows the new ones, and an event says so', async () => {
    const site = newSite();
    const first = await site.serve({ scheduling: false });
    await first.submit({ queue: 'new' });
    await first.close();
    const server = await site.serve({ queues: queuesOf({ name: 'new' }) });
    expect(await server.wait('1')).toMatchObject({ state: 'succeeded', queue: 'root.new' });
    const events = server.runtime.recorder.find({ application: '1', level: 'warn', limit: 9 });
    expect(JSON.stringify(events)).toContain('moved from root.default to root.new');
  });

  test('a job waits, rather than fails, for a GPU that was not found this time', async () => {
    const site = newSite();
    const first = await site.serve({ capacity: { [GPU]: 1 }, scheduling: false });
    await first.submit({ resources: oneGpu });
    await first.close();
    const server = await site.serve();
    await server.run('true');
    expect((await server.get('1')).state).toBe('waiting');
  });
});

describe('when the supervisor is killed', () => {
  test('its tasks are stopped before they are reported lost, and a retry runs under a new supervisor', async () => {
    const site = newSite({ graceMs: 100 });
    const server = await site.serve();
    const first = `trap '' TERM; ${tellPids}; ${until('never')}`;
    const second = 'ps -o stat= -p $(cat pid) | grep -v Z || echo gone';
    const retried = await server.submit({
      script: `if [ $ALLOT_ATTEMPT = 1 ]; then ${first}; else ${second}; fi`,
      retries: 1,
    });
    await site.numberIn('pid');
    const other = await server.submit(`echo up; ${until('never')}`);
    await server.logShows(other, 'up');
    await killAndWait(await site.numberIn('supervisor'));

    expect(await server.wait(other)).toMatchObject({ state: 'lost', exitCode: null });
    await server.wait(retried);
    expect((await server.tasks(retried))[0]!.attempts).toMatchObject([{ outcome: 'lost' }, { outcome: 'succeeded' }]);
    expect(await server.log(retried)).toBe('gone\n');
  });

  /** Leaves job 1 recorded as running, with neither a server, a supervisor nor its first process. */
  async function abandonJob(site: Site, script = '') {
    const kill = await site.serveApart([
      { script: `echo ran >> ran; ${script} sleep 0.1; ${tellPids}; ${until('never')}` },
    ]);
    const pid = await site.numberIn('pid');
    await kill();
    await killAndWait(await site.numberIn('supervisor'));
    await killAndWait(pid);
  }

  /** The system cannot be made to reuse a pid, so the record is given the stranger's. */
  async function expectStrangerSpared(script: string, leaderOf: (pid: number) => object) {
    const site = newSite({ graceMs: 0 });
    await abandonJob(site);
    const stranger = spawn('sh', ['-c', script], { cwd: site.work, detached: true, stdio: 'ignore' });
    const survivor = await site.numberIn('survivor');
    if (survivor !== stranger.pid) await eventually(() => expect(stranger.exitCode).toBe(0));
    appendFileSync(recordsOf(site)[0]!, `\n${JSON.stringify({ leader: leaderOf(stranger.pid!) })}`);
    expect((await (await site.serve()).wait('1')).state).toBe('lost');
    expect([isAlive(survivor), site.lines('ran')]).toEqual([true, ['ran']]);
  }

  test('a stranger with the same pid is not taken for the job', async () => {
    await expectStrangerSpared(`echo $$ > survivor; ${until('never')}`, (pid) => ({
      pid,
      birth: findProcess(1)!.birth,
    }));
  });

  test("nor is a stranger's group whose leader is gone", async () => {
    await expectStrangerSpared(`(${until('never')}) & echo $! > survivor`, (pid) => ({ pid, birth: '1' }));
  });

  test("but the job's own group is stopped although its leader is gone", async () => {
    const site = newSite();
    await abandonJob(site, `(${until('never')}) & echo $! > child;`);
    expect((await (await site.serve()).wait('1')).state).toBe('lost');
    expect(isAlive(await site.numberIn('child'))).toBe(false);
  });

  test('after a reboot that lost the record, the job is lost and does not run again', async () => {
    const site = newSite();
    await abandonJob(site);
    rmSync(recordsOf(site)[0]!);
    editDatabase(site, "update attempts set boot_id = 'an earlier boot'");
    const rebootedAt = Date.now();
    const { state, endedAt } = await (await site.serve()).get('1');
    expect([state, endedAt! < rebootedAt]).toEqual(['lost', true]);
    expect(site.lines('ran')).toEqual(['ran']);
  });
});
