// A server that root runs for several users.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { changeCredentialFiles } from '../../src/backends/local/credential-changes.js';
import { OWN_FILES, readCredentials } from '../../src/backends/local/credentials.js';
import { ProcessScanner } from '../../src/backends/local/supervisor/process-scanner.js';
import { stopOrphans } from '../../src/backends/local/supervisor/process-tree.js';
import { findProcess } from '../../src/backends/local/supervisor/processes.js';
import type { RunOrder } from '../../src/backends/local/supervisor/protocol.js';
import { canAddUsers, needsRoot, temporaryGroup, temporaryUser, type TemporaryUser } from '../support/users.js';
import { DIST, eventually, isAlive, never, newSite, queuesOf, SERVER_MAIN, until } from './support/site.js';

let alice: TemporaryUser, bob: TemporaryUser, team: ReturnType<typeof temporaryGroup>;

beforeAll(() => {
  if (!canAddUsers) return;
  team = temporaryGroup();
  [alice, bob] = [temporaryUser({ groups: [team.name] }), temporaryUser()];
});
afterAll(() => {
  if (canAddUsers) for (const made of [alice, bob, team]) made.remove();
});
beforeEach((context) => {
  needsRoot(context);
  for (const { home } of [alice, bob])
    fs.rmSync(join(home, '.allot'), { recursive: true, force: true, maxRetries: 10 });
});

const credentialsOf = (user: TemporaryUser) => readCredentials(join(user.home, '.allot'));

async function sharedServer(settings: Parameters<typeof newSite>[0] = {}) {
  const site = newSite(settings);
  const server = await site.serve();
  await server.publishAddress('http://127.0.0.1:1');
  const callerOf = async (user: TemporaryUser) => {
    await server.users.add(server.owner, user.name);
    return server.users.authenticate(credentialsOf(user).token!)!;
  };
  return { site, server, callerOf };
}

describe("a user's job", () => {
  test('runs with their uid and groups, none of root, and no way back', async () => {
    const { server, callerOf } = await sharedServer();
    const script =
      'grep -hE "^(Uid|Gid|Groups|CapPrm)" /proc/$$/status /proc/$PPID/status; ls /proc/$$/fd > /dev/stderr';
    const { log, user } = await server.run(script, await callerOf(alice));
    const status = [
      `Uid:${` ${alice.uid}`.repeat(4)}`,
      `Gid:${` ${alice.gid}`.repeat(4)}`,
      `Groups: ${[alice.gid, team.gid].sort((a, b) => a - b).join(' ')}`,
      'CapPrm: 0000000000000000',
    ];
    const lines = log
      .trim()
      .split('\n')
      .map((line) => line.trim().replaceAll('\t', ' '));
    expect([user, ...lines.slice(0, 8)]).toEqual([alice.name, ...status, ...status]);
    // A shell keeps its own copies at 10 and up.
    expect(lines.slice(8).filter((fd) => Number(fd) < 10)).toEqual(['0', '1', '2']);
  });

  test("gets no descriptor that root's shell left open, and nor does root's own", async () => {
    const site = newSite();
    const descriptor200 = join(site.root, 'roots-file');
    const command = ['bash', '-c', 'echo x >&200; echo $? >> status-$UID'];
    const kill = await site.serveApart([{ command, as: alice.name }, { command }], {
      users: [alice.name],
      descriptor200,
    });
    expect([await site.numberIn(`status-${alice.uid}`), await site.numberIn('status-0')]).toEqual([1, 1]);
    expect(fs.readFileSync(descriptor200, 'utf8')).toBe('');
    await kill();
  });

  test('enters its directory as the user, not as root', async () => {
    const { site, server, callerOf } = await sharedServer();
    const inner = join(site.root, 'private', 'inner');
    fs.mkdirSync(inner, { recursive: true });
    const id = await server.submit({ cwd: inner, script: 'echo inside', hold: true }, await callerOf(alice));
    fs.chmodSync(join(site.root, 'private'), 0o700);
    await server.jobs.release(server.owner, id);
    expect((await server.wait(id)).exitCode).toBe(126);
    expect(await server.log(id)).toMatch(/cannot enter .* permission denied/);
  });

  test('is judged at submission with their rights, so a refusal tells nothing of what they cannot see', async () => {
    const { server, callerOf } = await sharedServer();
    const caller = await callerOf(alice);
    fs.mkdirSync(join(bob.home, 'there'), { recursive: true });
    for (const path of ['there', 'not-there'].map((name) => join(bob.home, name))) {
      for (const job of [
        { cwd: path },
        { command: [path] },
        { output: `${path}/out` },
        { errorOutput: `${path}/%j` },
      ]) {
        await expect(server.submit(job, caller)).rejects.toThrow(/: permission denied$/);
      }
    }
  });

  test('writes and shows no output file that the user, or the one who asks, could not', async () => {
    const { site, server, callerOf } = await sharedServer({
      queues: queuesOf({ name: 'default', adminacl: bob.name }),
    });
    const [user, administrator] = [await callerOf(alice), await callerOf(bob)];
    const logAs = async (caller: typeof user, id: string) => text(await server.jobs.log(caller, id, {}, never));
    const [rootsFile, herFile, hisFile] = [site.root, alice.home, bob.home].map((home) => join(home, 'secret'));
    for (const [path, uid] of [
      [rootsFile, 0],
      [herFile, alice.uid],
      [hisFile, bob.uid],
    ] as [string, number][]) {
      fs.writeFileSync(path, 'secret', { mode: 0o600 });
      fs.chownSync(path, uid, 0);
    }
    const shared = join(site.root, 'shared');
    fs.mkdirSync(shared);
    fs.chmodSync(shared, 0o777);
    const output = join(shared, 'out');
    const linkTo = (target: string) => (fs.rmSync(output), fs.symlinkSync(target, output));

    const batchScript = '#!/bin/sh\nstat -c "%U %a" "$0" "$(dirname "$0")"';
    const { id, log } = await server.run({ output, batchScript }, user);
    expect([log, await logAs(administrator, id)]).toEqual(Array(2).fill(`${alice.name} 700\n`.repeat(2)));
    expect(fs.statSync(output).uid).toBe(alice.uid);
    const held = await server.submit({ output, script: 'echo overwritten', hold: true }, user);

    linkTo(herFile!);
    await expect(logAs(administrator, id)).rejects.toThrow(`${bob.name} cannot read`);
    linkTo(hisFile!);
    await expect(logAs(administrator, id)).rejects.toThrow(`${alice.name} cannot read`);
    linkTo(rootsFile!);
    for (const caller of [user, server.owner]) await expect(logAs(caller, id)).rejects.toThrow('permission denied');
    await server.jobs.release(user, held);
    expect([(await server.wait(held)).exitCode, fs.readFileSync(rootsFile!, 'utf8')]).toEqual([126, 'secret']);
    expect(await server.log(held)).toMatch(/cannot write to .* permission denied/);
  });

  test('takes input from its own user alone, and a terminal passes all its output on', async () => {
    const { server, callerOf } = await sharedServer();
    const user = await callerOf(alice);
    const script = 'stat -c %U "$(tty)"; read line; echo "got $line"; seq 100000';
    const id = await server.submit({ script, input: 'terminal' }, user);
    await expect(server.jobs.attach(server.owner, id, {}, never)).rejects.toThrow(`only ${alice.name} may attach`);
    await expect(server.jobs.sendInput(server.owner, id, { end: true })).rejects.toThrow('may attach');
    const screen = text(await server.jobs.attach(user, id, {}, never));
    await eventually(async () => {
      expect((await server.jobs.sendInput(user, id, { offset: 0, data: btoa('hello\n') })).offset).toBe(6);
    });
    const lines = (await screen).trimEnd().split('\r\n');
    expect(lines.slice(0, 3).sort()).toEqual([alice.name, 'got hello', 'hello']);
    expect([lines.length, lines.at(-1)]).toEqual([100_003, '100000']);
  });

  test('alone sees its NODE_OPTIONS and LD_PRELOAD', async () => {
    const { site, server, callerOf } = await sharedServer();
    const hook = join(site.work, 'hook.cjs');
    fs.writeFileSync(hook, `require('fs').appendFileSync('${site.work}/hooked', 'x')`);
    const env = { PATH: '/usr/bin:/bin', NODE_OPTIONS: `--require ${hook}`, LD_PRELOAD: '/no/such/library.so' };
    const script = `echo $$ > pid; echo "$NODE_OPTIONS"; ${until('go')}`;
    const id = await server.submit({ script, env }, await callerOf(alice));

    const ancestors = [];
    for (let pid = await site.numberIn('pid'); pid !== process.pid;) {
      const environment = fs.readFileSync(`/proc/${pid}/environ`, 'utf8');
      const [uid, parent] = execFileSync('ps', ['-o', 'uid=,ppid=', '-p', String(pid)])
        .toString()
        .trim()
        .split(/ +/);
      ancestors.push({ uid: Number(uid), seesThem: /NODE_OPTIONS|LD_PRELOAD/.test(environment) });
      pid = Number(parent);
    }
    expect(ancestors).toEqual([
      { uid: alice.uid, seesThem: true },
      { uid: alice.uid, seesThem: false },
      { uid: 0, seesThem: false },
    ]);
    await server.logShows(id, hook);
    expect(site.read('hooked')).toBe('');
    expect(fs.readFileSync(join(site.dataDir, 'supervisor.log'), 'utf8')).toBe('');
  });

  test('can reach nothing in the data directory, and its long log is whole', async () => {
    const { site, server, callerOf } = await sharedServer();
    fs.chmodSync(site.dataDir, 0o755);
    const script = `for f in ${site.dataDir}/*; do [ -r $f -o -w $f ] && echo $f; done; seq 200000`;
    const lines = (await server.run(script, await callerOf(alice))).log.trimEnd().split('\n');
    expect([lines.length, lines[0], lines.at(-1)]).toEqual([200_000, '1', '200000']);
  });

  test('runs although Allot is installed where the user cannot read, and outlives the server', async () => {
    const site = newSite();
    const hidden = join(site.root, 'hidden');
    fs.mkdirSync(hidden, { mode: 0o700 });
    fs.cpSync(DIST, join(hidden, 'dist'), { recursive: true });
    fs.copyFileSync(join(DIST, '../package.json'), join(hidden, 'package.json'));
    fs.symlinkSync(join(DIST, '../node_modules'), join(hidden, 'node_modules'));
    const job = { as: alice.name, script: `echo $$ > pid; ${until('go')}; id -un; exit 7` };
    const kill = await site.serveApart([job], { dist: join(hidden, 'dist'), users: [alice.name] });
    await site.numberIn('pid');
    await kill();
    site.open('go');
    const server = await site.serve();
    expect([(await server.wait('1')).exitCode, await server.log('1')]).toEqual([7, `${alice.name}\n`]);
  });

  test("is lost if its user kills its parent, and other users' jobs go on", async () => {
    const { site, server, callerOf } = await sharedServer();
    const asAlice = await callerOf(alice);
    const bobs = await server.submit(until('go'), await callerOf(bob));
    const script = `echo $$ > pid; sleep 0.3; kill -KILL $PPID; ${until('never')}`;
    expect((await server.run(script, asAlice)).state).toBe('lost');
    expect(isAlive(await site.numberIn('pid'))).toBe(false);
    expect((await server.run('true', asAlice)).state).toBe('succeeded');
    site.open('go');
    expect((await server.wait(bobs)).state).toBe('succeeded');
  });

  test('is stopped at its time limit although its parent is suspended', async () => {
    const { server, callerOf } = await sharedServer();
    const job = await server.run(
      { script: `kill -STOP $PPID; ${until('never')}`, timeLimitMs: 1000 },
      await callerOf(alice),
    );
    expect(job.state).toBe('timed-out');
  });
});

test('a server that an ordinary user runs serves that user alone', async ({ skip }) => {
  const site = newSite();
  const asAlice = { uid: alice.uid, gid: alice.gid, cwd: '/', env: {}, encoding: 'utf8' } as const;
  const probe = spawnSync(process.execPath, ['--check', join(DIST, 'backends/local/index.js')], asAlice);
  if (probe.status !== 0) skip('This test needs Node and the checkout in directories that other users can read.');
  const jobs = [site.request({ script: 'id -un > whoami' })];
  const settings = { dist: DIST, dataDir: join(alice.home, '.allot'), queues: queuesOf({ name: 'default' }), jobs };
  const serve = (users: string[]) => {
    const child = spawn(process.execPath, [SERVER_MAIN], asAlice);
    site.atEnd(() => child.kill('SIGKILL'));
    child.stdin.end(JSON.stringify({ ...settings, users }));
    return child;
  };
  expect(await text(serve([bob.name]).stderr)).toContain('for its owner alone');
  serve([]);
  await eventually(() => expect(site.read('whoami')).toBe(`${alice.name}\n`));
});

describe('rights', () => {
  test('another user sees that a job exists, but not its command, environment or log, and cannot cancel it', async () => {
    const { server, callerOf } = await sharedServer();
    const [asAlice, asBob] = [await callerOf(alice), await callerOf(bob)];
    const id = await server.submit(until('never'), asAlice);
    const { jobs } = server;

    expect(await jobs.list(asBob, { limit: 9 })).toMatchObject([{ id, user: alice.name, command: null }]);
    expect(await jobs.get(asBob, id)).toMatchObject({ command: null, cwd: null, env: null });
    await expect(jobs.log(asBob, id, {}, never)).rejects.toMatchObject({ code: 'forbidden' });
    await expect(jobs.cancel(asBob, id)).rejects.toMatchObject({ code: 'forbidden' });
    expect((await jobs.get(asAlice, id)).env).toEqual({ PATH: '/usr/bin:/bin' });
    await jobs.cancel(asAlice, id);
    expect(await jobs.wait(asBob, id, never)).toMatchObject({ state: 'cancelled', command: null });
  });

  test("a queue's adminacl, by a group of the system's, gives rights over that queue alone", async () => {
    const queues = queuesOf({ name: 'default' }, { name: 'lab', adminacl: ` ${team.name}` });
    const { server, callerOf } = await sharedServer({ queues });
    const [asAlice, asBob] = [await callerOf(alice), await callerOf(bob)];
    const inLab = await server.submit({ queue: 'lab', script: `echo up; ${until('never')}` }, asBob);
    const elsewhere = await server.submit(until('never'), asBob);
    await server.logShows(inLab, 'up');
    expect(await text(await server.jobs.log(asAlice, inLab, {}, never))).toBe('up\n');
    expect((await server.jobs.cancel(asAlice, inLab)).message).toBe(`requested by ${alice.name}`);
    await expect(server.jobs.cancel(asAlice, elsewhere)).rejects.toMatchObject({ code: 'forbidden' });
  });

  test("a priority above the queue's allot.priority.max takes an administrator or the owner", async () => {
    const queues = queuesOf(
      { name: 'default' },
      { name: 'lab', adminacl: alice.name, properties: { 'allot.priority.max': '5' }, queues: [{ name: 'a' }] },
    );
    const { site, server, callerOf } = await sharedServer({ queues });
    const [asAlice, asBob] = [await callerOf(alice), await callerOf(bob)];
    const first = await server.submit({ priority: 2 ** 31 - 1 });
    await server.submit({ queue: 'root.lab.a', priority: 99 }, asAlice);
    await server.submit({ queue: 'root.lab.a', priority: 5 }, asBob);
    await server.submit({ priority: -1 }, asBob);
    for (const [caller, job, words] of [
      [asBob, { queue: 'root.lab.a', priority: 6 }, 'above 5, the allot.priority.max of root.lab.a'],
      [asBob, { priority: 1, after: [first] }, 'above 0, the allot.priority.max of root.default'],
      [asAlice, { priority: 1 }, 'above 0'],
    ] as const) {
      const refusal = { code: 'forbidden', message: expect.stringContaining(words) };
      await expect(server.jobs.submit(caller, site.request(job))).rejects.toMatchObject(refusal);
      await expect(server.jobs.dryRun(caller, site.request(job))).rejects.toMatchObject(refusal);
    }
  });

  test('a job that is placed after allot.priority.max was lowered gets no further ahead than that', async () => {
    const queues = queuesOf({ name: 'default', properties: { 'allot.priority.max': '9' } });
    const site = newSite({ capacity: { vcore: 1000 } });
    const before = await site.serve({ queues, scheduling: false });
    await before.publishAddress('http://127.0.0.1:1');
    await before.users.add(before.owner, bob.name);
    const asBob = before.users.authenticate(credentialsOf(bob).token!)!;
    const first = await before.submit({ priority: 1 });
    await before.submit({ script: 'echo root >> order', priority: 1 });
    const late = await before.submit({ script: 'cat order', priority: 9, after: [first] }, asBob);
    await before.close();

    const after = await site.serve();
    await after.wait(late);
    expect(await after.log(late)).toBe('root\n');
  });

  test("draining and managing users are the owner's", async () => {
    const { server, callerOf } = await sharedServer();
    const asAlice = await callerOf(alice);
    const { jobs, users, owner } = server;
    const node = server.runtime.use((engine) => engine.nodes()[0]!.id);
    const refusals = [
      [() => jobs.setDrained(asAlice, node, true), 'forbidden'],
      [() => users.list(asAlice), 'forbidden'],
      [() => users.add(asAlice, bob.name), 'forbidden'],
      [() => users.remove(asAlice, alice.name), 'forbidden'],
      [() => users.remove(owner, 'root'), 'conflict'],
      [() => users.remove(owner, bob.name), 'not-found'],
      [() => users.add(owner, 'no-such-user'), 'not-found'],
      [() => users.add(owner, '--help'), 'invalid'],
    ] as const;
    for (const [action, code] of refusals) await expect(action()).rejects.toMatchObject({ code });
    expect(await users.list(owner)).toMatchObject([
      { user: alice.name, isOwner: false },
      { user: 'root', isOwner: true },
    ]);
  });
});

describe('credentials', () => {
  test("are in the user's own home, private to them, and follow the server to a new address", async () => {
    const { site, server, callerOf } = await sharedServer();
    expect(await callerOf(alice)).toEqual({ user: alice.name, isOwner: false });
    const { token, url } = credentialsOf(alice);
    expect(url).toBe('http://127.0.0.1:1');
    const directory = join(alice.home, '.allot');
    for (const name of ['.', ...fs.readdirSync(directory)]) {
      const { uid, mode } = fs.statSync(join(directory, name));
      expect([uid, mode & 0o777]).toEqual([alice.uid, name === '.' ? 0o700 : 0o600]);
    }
    await server.close();

    const next = await site.serve();
    await next.publishAddress('http://127.0.0.1:2');
    expect(credentialsOf(alice)).toEqual({ token, url: 'http://127.0.0.1:2' });
    expect(next.users.authenticate(token!)?.user).toBe(alice.name);
  });

  test('stop working when they are replaced or removed', async () => {
    const { server, callerOf } = await sharedServer();
    await callerOf(alice);
    const first = credentialsOf(alice).token!;
    await callerOf(alice);
    const second = credentialsOf(alice).token!;
    expect([server.users.authenticate(first), server.users.authenticate(second)?.user]).toEqual([
      undefined,
      alice.name,
    ]);
    await server.users.remove(server.owner, alice.name);
    expect([server.users.authenticate(second), credentialsOf(alice)]).toEqual([undefined, {}]);
  });

  test("leave those of the user's own server alone, which come first while it runs", async () => {
    const { callerOf } = await sharedServer();
    await callerOf(alice);
    const own = { token: 'own', url: 'http://127.0.0.1:3' };
    changeCredentialFiles(join(alice.home, '.allot'), OWN_FILES, own);
    await callerOf(alice);
    expect(credentialsOf(alice)).toEqual(own);
    changeCredentialFiles(join(alice.home, '.allot'), OWN_FILES, { url: null });
    expect(credentialsOf(alice).url).toBe('http://127.0.0.1:1');
  });
});

describe('root opens no path that a user can write', () => {
  test('a link in a home does not lead root to write elsewhere', async () => {
    const { site, server } = await sharedServer();
    const target = join(site.root, 'roots-own');
    fs.mkdirSync(target, { mode: 0o755 });
    fs.symlinkSync(target, join(alice.home, '.allot'));
    await expect(server.users.add(server.owner, alice.name)).rejects.toThrow(/home of .*permission denied/);
    expect([fs.readdirSync(target), (await server.users.list(server.owner)).length]).toEqual([[], 1]);
  });

  test('a data directory that a user owns, can replace or can redirect is refused', async () => {
    const site = newSite();
    const directory = (name: string, mode: number, uid = 0) => {
      const path = join(site.root, name);
      fs.mkdirSync(path);
      fs.chmodSync(path, mode);
      fs.chownSync(path, uid, alice.gid);
      return path;
    };
    const link = (name: string, target: string, uid: number) => {
      fs.symlinkSync(target, join(site.root, name));
      fs.lchownSync(join(site.root, name), uid, 0);
      return join(site.root, name);
    };
    const [hers, groups, safe] = [
      directory('hers', 0o700, alice.uid),
      directory('groups', 0o770),
      directory('safe', 0o700),
    ];
    const refused = [
      hers,
      join(hers, 'data'),
      groups,
      join(groups, 'data'),
      link('her-link', safe, alice.uid),
      link('to-hers', link('hers/back', safe, 0), 0),
    ];
    for (const dataDir of refused) await expect(site.serve({ dataDir })).rejects.toThrow(/another user|other users/);
    expect([fs.readdirSync(hers), fs.readdirSync(groups), fs.readdirSync(safe)]).toEqual([['back'], [], []]);
    expect((await site.serve({ dataDir: link('roots-link', safe, 0) })).owner.user).toBe('root');
  });

  test("a pid that is recorded for one user's task never stops another's process", async () => {
    const { site, server, callerOf } = await sharedServer({ graceMs: 0 });
    const bobs = await server.submit(`echo $$ > bob; ${until('go')}`, await callerOf(bob));
    const pid = await site.numberIn('bob');
    const order = { id: 'x', user: { uid: alice.uid }, marks: [], launch: { graceMs: 0 } } as unknown as RunOrder;
    await stopOrphans(order, findProcess(pid), new ProcessScanner());
    site.open('go');
    expect((await server.wait(bobs)).state).toBe('succeeded');
  });
});
