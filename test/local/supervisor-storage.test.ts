// The supervisor cannot write, or dies, and the tasks' outcomes, times and logs stay true.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startServer } from '../cli/harness.js';
import { eventually, isAlive, newSite, until } from './support/site.js';

/** A limit on the size of files refuses writes as a full disk does, and needs no root. Returns what lifts the limit. */
function limit(pid: number, resource: 'fsize' | 'nofile', value: number) {
  const prlimit = (...args: string[]) => execFileSync('prlimit', ['--pid', String(pid), ...args], { encoding: 'utf8' });
  const before = prlimit(`--${resource}`, '--output=SOFT', '--noheadings').trim();
  prlimit(`--${resource}=${value}:`);
  return () => void prlimit(`--${resource}=${before}:`);
}

function moveAway(path: string, { leaveFile = false } = {}) {
  renameSync(path, `${path}.away`);
  if (leaveFile) writeFileSync(path, '');
  return () => {
    rmSync(path, { force: true });
    renameSync(`${path}.away`, path);
  };
}

const obstacles: Record<string, (supervisor: number, dataDir: string) => () => void> = {
  'nothing can be written': (supervisor) => limit(supervisor, 'fsize', 0),
  'too many files are open': (supervisor) => limit(supervisor, 'nofile', 3),
  'the logs are not a directory': (_, dataDir) => moveAway(join(dataDir, 'logs'), { leaveFile: true }),
  'the log cannot be opened': (_, dataDir) => {
    mkdirSync(join(dataDir, 'logs/2/0.1.log'), { recursive: true });
    return () => rmSync(join(dataDir, 'logs/2/0.1.log'), { recursive: true });
  },
};

test.each(Object.keys(obstacles))('while %s, a task waits unbilled, and then runs once', async (name) => {
  const site = newSite();
  const server = await site.serve();
  const lift = obstacles[name]!(Number((await server.run('echo $PPID')).log), site.dataDir);
  const id = await server.submit({ script: 'echo ran >> ran; echo hello', timeLimitMs: 60_000 });
  await eventually(() => expect(server.runtime.storageProblem).not.toBeNull());
  const liftedAt = Date.now();
  lift();

  expect(await server.wait(id)).toMatchObject({ state: 'succeeded' });
  expect((await server.get(id)).startedAt).toBeGreaterThanOrEqual(liftedAt);
  expect([(await server.tasks(id))[0]!.attempts.length, await server.log(id)]).toEqual([1, 'hello\n']);
  expect(site.lines('ran')).toEqual(['ran']);
  await eventually(() => expect(server.runtime.storageProblem).toBeNull());
});

test('a task that waits for the disk can be cancelled, and one that runs can be stopped with no descriptor free', async () => {
  const site = newSite();
  const server = await site.serve();
  const running = await server.submit(`echo $PPID > supervisor; echo $$ > pid; ${until('never')}`);
  const pid = await site.numberIn('pid');
  const lift = limit(await site.numberIn('supervisor'), 'nofile', 3);
  await server.cancel(running);
  await eventually(() => expect(isAlive(pid)).toBe(false));
  lift();
  expect((await server.wait(running)).state).toBe('cancelled');

  limit(await site.numberIn('supervisor'), 'fsize', 0);
  const waiting = await server.submit('echo ran > ran');
  await eventually(() => expect(server.runtime.storageProblem).not.toBeNull());
  await server.cancel(waiting);
  const { state, startedAt, endedAt } = await server.wait(waiting);
  expect([state, endedAt! - startedAt!, site.read('ran')]).toEqual(['cancelled', 0, '']);
});

test('a log says where it lost output, while its task still runs, and also if it was removed', async () => {
  const site = newSite();
  const server = await site.serve();
  const id = await server.submit(
    `echo $PPID > supervisor; echo one; ${until('full')}; echo 123456789; ${until('go')}; echo two; ${until('end')}`,
  );
  await server.logShows(id, 'one');
  const supervisor = await site.numberIn('supervisor');
  const lift = limit(supervisor, 'fsize', 8);
  site.open('full');
  await server.logShows(id, '1234');
  await sleep(100);
  lift();
  await server.logShows(id, 'could not be written');
  site.open('go');
  await server.logShows(id, 'two');
  const log = await server.log(id);
  expect(log).toBe('one\n1234\nallot: 6 bytes could not be written to the disk\ntwo\n');

  rmSync(join(site.dataDir, 'logs'), { recursive: true });
  site.open('end');
  await server.wait(id);
  expect(await server.log(id)).toBe(`\nallot: ${log.length} bytes could not be written to the disk\n`);
});

test('with no server and a full disk, the supervisor stays until it has written the result and the notice', async () => {
  const site = newSite();
  const kill = await site.serveApart([
    { script: `echo $PPID > supervisor; echo $$ > pid; ${until('go')}; echo lost; exit 7` },
  ]);
  const [pid, supervisor] = [await site.numberIn('pid'), await site.numberIn('supervisor')];
  await kill();
  const lift = limit(supervisor, 'fsize', 0);
  site.open('go');
  await eventually(() => expect(isAlive(pid)).toBe(false));
  await sleep(1000);
  const liftedAt = Date.now();
  lift();
  await eventually(() => expect(isAlive(supervisor)).toBe(false));

  const server = await site.serve();
  const job = await server.wait('1');
  expect([job.exitCode, await server.log('1')]).toEqual([7, '\nallot: 5 bytes could not be written to the disk\n']);
  expect(job.endedAt).toBeLessThan(liftedAt);
});

test('a lost task is billed until it was last alive, and a late one from its true start, also in the history', async () => {
  const server = await startServer();
  const numbersIn = (name: string) => readFileSync(join(server.dir, name), 'utf8').split(' ').map(Number);
  const lift = obstacles['the log cannot be opened']!(0, server.dataDir);
  const first = await server.get(`/jobs/${await server.post({ resources: { vcore: 1000 } })}/wait`);
  const command = ['sh', '-c', 'echo $PPID $$ > part; mv part pids; exec sleep 600'];
  const id = await server.post({ command, cwd: server.dir, resources: { vcore: 1000 } });
  await eventually(async () => expect((await (await server.read('/healthz')).json()).status).toBe('failing'));
  const liftedAt = Date.now();
  lift();
  const pids = await eventually(() => numbersIn('pids'));
  await sleep(3000);
  await server.kill();
  for (const pid of pids) process.kill(pid, 'SIGKILL');
  const killedAt = Date.now();
  await sleep(500);
  await server.start();

  const { state, startedAt, endedAt } = await server.get(`/jobs/${id}/wait`);
  expect(state).toBe('lost');
  expect(startedAt).toBeGreaterThanOrEqual(liftedAt);
  expect(endedAt).toBeGreaterThan(startedAt + 1500);
  expect(endedAt).toBeLessThanOrEqual(killedAt);
  await eventually(async () =>
    expect(await server.get(`/history/jobs/${id}`)).toMatchObject({ state, startedAt, endedAt }),
  );
  const billedMs = first.endedAt - first.startedAt + (endedAt - startedAt);
  expect((await server.get('/usage')).rows).toMatchObject([{ used: { vcore: 1000 * billedMs } }]);
});
