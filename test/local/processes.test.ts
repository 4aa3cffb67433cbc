// What becomes of the processes that a task starts, and how the end of its first one is judged.
import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { findProcess, tagOf } from '../../src/backends/local/supervisor/processes.js';
import { needsRoot, temporaryUser } from '../support/users.js';
import { eventually, isAlive, newSite, until, type Server } from './support/site.js';

type Site = ReturnType<typeof newSite>;

/** It ignores TERM, and ends by itself when the test is over. */
const STUBBORN = `sh -c 'trap "" TERM; echo $$ >> pids; while [ -d "$PWD" ]; do sleep 0.3; done'`;
const ESCAPES = [
  `timeout 1h ${STUBBORN} &`,
  `bash -c 'set -m; "$@" & wait' bash ${STUBBORN} &`,
  `setsid ${STUBBORN} &`,
  `(env -i setsid --fork ${STUBBORN} </dev/null >/dev/null 2>&1 &);`,
  `(prlimit --locks=unlimited env -i timeout 1h ${STUBBORN} &);`,
];
const SURVIVORS = 'for pid in $(cat pids); do ps -o stat= -p $pid; done | grep -vc Z';

/** The next job needs the task's core, and counts what is left of the task. */
async function startEscapes(site: Site, server: Server, job: object = {}, caller = server.owner) {
  const script = `${ESCAPES.join(' ')} echo $PPID > parent; ${until('go')}`;
  const id = await server.submit({ script, ...job }, caller);
  await eventually(() => expect(site.lines('pids')).toHaveLength(ESCAPES.length));
  return { id, parent: await site.numberIn('parent'), next: await server.submit(SURVIVORS) };
}

async function addUser(site: Site, server: Server) {
  const user = temporaryUser();
  site.atEnd(() => user.remove());
  await server.users.add(server.owner, user.name);
  return { ...user, caller: { user: user.name, isOwner: false } };
}

describe.for(['owner', 'another user'])('every process of a task of %s is gone before the next starts', (who) => {
  test.for([
    ['it is cancelled', 'cancelled'],
    ['its time is up', 'timed-out'],
    ['its command exits', 'succeeded'],
    ['its parent is killed', 'lost'],
  ])('when %s', async ([, state], context) => {
    if (who !== 'owner') needsRoot(context);
    const site = newSite({ capacity: { vcore: 1000 }, graceMs: 100 });
    const server = await site.serve();
    const caller = who === 'owner' ? server.owner : (await addUser(site, server)).caller;
    const limit = state === 'timed-out' ? { timeLimitMs: 3000 } : {};
    const { id, parent, next } = await startEscapes(site, server, limit, caller);
    if (state === 'cancelled') await server.cancel(id);
    if (state === 'succeeded') site.open('go');
    if (state === 'lost') process.kill(parent, 'SIGKILL');
    await server.wait(next);
    expect([(await server.get(id)).state, await server.log(next)]).toEqual([state, '0\n']);
  });
});

describe('stopping a task', () => {
  test('gives a process in another session TERM and its grace period, and spares the daemon of another task', async () => {
    const site = newSite();
    const server = await site.serve();
    const daemon = `trap "${until('saved')}; echo saved; exit" TERM; echo $$ > daemon$ALLOT_JOB_ID; ${until('never')}`;
    const script = `setsid --fork sh -c '${daemon}'; ${until('never')}`;
    const [first] = [await server.submit(script), await server.submit(script)];
    const [, spared] = [await site.numberIn('daemon1'), await site.numberIn('daemon2')];
    await server.cancel(first);
    await sleep(300);
    expect((await server.get(first)).state).toBe('stopping');
    site.open('saved');
    await server.wait(first);
    expect([await server.log(first), isAlive(spared)]).toEqual([expect.stringMatching(/saved\n$/), true]);
  });

  test("spares another user's process that has copied its tag, and does not wait for it", async (context) => {
    needsRoot(context);
    const site = newSite();
    const server = await site.serve();
    const { uid, gid } = await addUser(site, server);
    const id = await server.submit(`echo $$ > pid; ${until('never')}`);
    const args = [`--locks=${tagOf(await site.numberIn('pid'))}:`, 'sh', '-c', `echo $$ > copy; ${until('never')}`];
    const stranger = spawn('prlimit', args, { uid, gid, cwd: site.work, detached: true, stdio: 'ignore' });
    site.atEnd(() => stranger.kill('SIGKILL'));
    expect(tagOf(await site.numberIn('copy'))).toBe(tagOf(await site.numberIn('pid')));
    await server.cancel(id);
    expect([(await server.wait(id)).state, isAlive(stranger.pid!)]).toEqual(['cancelled', true]);
  });

  test('reads no more of /proc for each task when many stop at once', async () => {
    const count = 60;
    const site = newSite({ capacity: { vcore: count * 1000 }, graceMs: 1000 });
    const server = await site.serve();
    const id = await server.submit({ script: `(trap '' TERM; echo $PPID >> up; exec sleep 60) & wait`, array: count });
    await eventually(() => expect(site.lines('up')).toHaveLength(count));
    const reads = () => Number(/syscr: (\d+)/.exec(readFileSync(`/proc/${site.lines('up')[0]}/io`, 'utf8'))![1]);
    const processes = execFileSync('ps', ['-A'], { encoding: 'utf8' }).split('\n').length;
    const before = reads();
    await server.cancel(id);
    expect((await server.wait(id)).tasks).toEqual({ cancelled: count });
    // Reading a file takes two calls, so this is what a single scan for each task would cost.
    expect(reads() - before).toBeLessThan(count * processes * 2);
  });
});

test('tasks that die of a real-time signal at the same moment all fail', async () => {
  const server = await newSite({ capacity: { vcore: 16_000 } }).serve();
  const { id, tasks } = await server.run({ script: 'exec >&- 2>&-; kill -35 $$', array: 64 });
  expect(tasks).toEqual({ failed: 64 });
  expect((await server.run({ after: [id] })).state).toBe('cancelled');
});

describe('as the machine shuts down', () => {
  const TELL = 'echo $PPID > supervisor; echo $$ > pid';

  test.each(['supervisor pid', 'pid supervisor'])(
    'a task that exits with 0 is lost, if TERM goes to: %s',
    async (order) => {
      const site = newSite();
      const server = await site.serve();
      const id = await server.submit(`trap 'exit 0' TERM; sleep 1; ${TELL}; ${until('never')}`);
      const follower = await server.submit({ script: 'echo ran > ran', after: [id] });
      await site.numberIn('pid');
      for (const name of order.split(' ')) {
        process.kill(await site.numberIn(name), 'SIGTERM');
        await sleep(150);
      }
      expect(await server.wait(id)).toMatchObject({ state: 'lost', message: expect.stringContaining('shut down') });
      expect([(await server.wait(follower)).state, site.read('ran')]).toEqual(['cancelled', '']);
    },
  );

  test('a task is lost if it saves its work for long and drops its handler, with the server gone first', async () => {
    const site = newSite();
    const kill = await site.serveApart([
      { script: `trap 'sleep 1.2; trap - TERM; exit 0' TERM; ${TELL}; ${until('never')}` },
    ]);
    const [pid, supervisor] = [await site.numberIn('pid'), await site.numberIn('supervisor')];
    await kill();
    for (const target of [pid, supervisor]) process.kill(target, 'SIGTERM');
    await eventually(() => expect(isAlive(supervisor)).toBe(false));
    expect((await (await site.serve()).get('1')).state).toBe('lost');
  });

  test('TERM to the supervisor alone does not spoil a task that TERM would have killed', async () => {
    const site = newSite();
    const server = await site.serve();
    const id = await server.submit(`${TELL}; exec sleep 3`);
    const pid = await site.numberIn('pid');
    await eventually(() => expect(findProcess(pid)?.survivesTerm).toBe(false));
    process.kill(await site.numberIn('supervisor'), 'SIGTERM');
    expect((await server.wait(id)).state).toBe('succeeded');
  });
});
