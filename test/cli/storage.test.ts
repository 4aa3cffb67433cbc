// A real server whose files are taken from under it, or are reached from another host.
import { copyFileSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { needsPrograms } from '../support/programs.js';
import { eventually, MAIN, startServer, temporaryDirectory, TestServer } from './harness.js';
import { newAccount } from './shared-machine.js';

const GPU = 'nvidia.com/gpu';
const ONE_GPU = ['--capacity', `vcore=4,memory=8Gi,${GPU}=1`];

/** It keeps the server's address and token, which may be removed with the directory. */
function apiOf(server: TestServer) {
  const { url, token } = server.credentials;
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const get = async (path: string) => (await fetch(url + path, { headers })).json();
  const body = JSON.stringify({ command: ['true'], cwd: '/' });
  return { get, submit: () => fetch(`${url}/api/v1/jobs`, { method: 'POST', headers, body }) };
}

async function expectRefusal(api: ReturnType<typeof apiOf>, cause: RegExp) {
  const message = expect.stringMatching(cause);
  const response = await api.submit();
  expect([response.status, await response.json()]).toMatchObject([503, { error: { message } }]);
  expect(await api.get('/healthz')).toMatchObject({ status: 'failing', storage: message });
  expect(await api.get('/readyz')).toMatchObject({ error: { message } });
  expect((await api.get('/api/v1/overview')).health).toContainEqual(
    expect.objectContaining({ name: 'Storage', status: 'failing', message }),
  );
  const { Healthy, HealthChecks } = await api.get('/ws/v1/scheduler/healthcheck');
  expect([Healthy, HealthChecks.at(-1)]).toMatchObject([false, { Name: 'Storage', DiagnosisMessage: message }]);
}

async function startHeldJob(server: TestServer, resources: object = { vcore: 1000 }) {
  const id = await server.post({
    command: ['sh', '-c', `echo $PPID > ${server.dir}/supervisor; echo ran >> ${server.dir}/ran; ${server.gate('go')}`],
    resources,
  });
  await eventually(() => expect(existsSync(join(server.dir, 'ran'))).toBe(true));
  return id;
}

test('while a file of the database is gone, nothing is acknowledged, and every command says why', async () => {
  const server = await startServer();
  const api = apiOf(server);
  const held = await startHeldJob(server, { vcore: 4000 });
  const waiting = await server.post({});
  const away = join(server.dir, 'away');
  for (const name of ['allot.db-wal', 'lock']) {
    renameSync(join(server.dataDir, name), away);
    await expectRefusal(api, new RegExp(`${name} has been removed or replaced`));
    renameSync(away, join(server.dataDir, name));
    await eventually(async () => expect((await api.get('/healthz')).status).toBe('ok'));
  }

  renameSync(join(server.dataDir, 'allot.db'), away);
  const cause = /allot\.db has been removed or replaced/;
  // An idle server notices too.
  await eventually(() => expect(server.stderr).toMatch(cause));
  await expectRefusal(api, cause);
  const said = expect.stringMatching(cause);
  expect(await server.allot(['submit', '--', 'true'])).toMatchObject({ exitCode: 1, stdout: '', stderr: said });
  // The commands below show that the owner's token still works.
  expect(await server.allot(['user', 'add', userInfo().username])).toMatchObject({ exitCode: 1, stderr: said });
  expect(await server.allot(['cancel', waiting])).toMatchObject({ exitCode: 1, stderr: said });
  expect(await server.allot(['cancel', held])).toMatchObject({ exitCode: 0, stderr: said });
  await server.reaches(held, 'cancelled');
  expect(await server.allot(['why', waiting])).toMatchObject({ exitCode: 0, stdout: said });
  expect(await server.allot(['jobs'])).toMatchObject({
    stdout: expect.stringMatching(/waiting.*cannot write to its data directory.*\n.*cancelled/),
    stderr: said,
  });

  renameSync(away, join(server.dataDir, 'allot.db'));
  await server.reaches(waiting, 'succeeded');
  expect((await server.get('/jobs')).items).toHaveLength(2);
});

test('a task whose log cannot be made waits and says why, while other jobs go on', async () => {
  const server = await startServer();
  writeFileSync(join(server.dataDir, 'logs/1'), 'in the way');
  const id = await server.post({});
  await eventually(async () => expect((await apiOf(server).get('/healthz')).status).toBe('failing'));
  expect(await server.ok('why', id)).toMatch(/cannot start yet.*logs\/1/);
  await server.reaches(await server.post({}), 'succeeded');
  rmSync(join(server.dataDir, 'logs/1'));
  await server.reaches(id, 'succeeded');
});

test('a cancellation that could not be stored outlives the server', async () => {
  const server = await startServer();
  const id = await server.post({
    command: ['sh', '-c', `echo ran >> ran; ${server.gate('go')}`],
    cwd: server.dir,
    resources: { vcore: 4000 },
    array: 2,
  });
  await eventually(() => expect(existsSync(join(server.dir, 'ran'))).toBe(true));
  renameSync(join(server.dataDir, 'allot.db'), join(server.dir, 'away'));
  await server.ok('cancel', id);
  await server.reaches(id, 'cancelled');
  await server.kill();
  renameSync(join(server.dir, 'away'), join(server.dataDir, 'allot.db'));
  await server.start();
  expect(await server.get(`/jobs/${id}`)).toMatchObject({ state: 'cancelled', tasks: { cancelled: 2 } });
  expect(readFileSync(join(server.dir, 'ran'), 'utf8')).toBe('ran\n');
});

test('a backup that is copied over the database of a running server is noticed, and left as it is', async () => {
  const server = await startServer();
  await server.ok('stop');
  const [path, backup] = [join(server.dataDir, 'allot.db'), join(server.dir, 'backup')];
  copyFileSync(path, backup);
  await server.start();
  await server.reaches(await server.post({}), 'succeeded');
  copyFileSync(backup, path);
  await expectRefusal(apiOf(server), /allot\.db has been removed or replaced/);
  await server.kill('SIGTERM');
  expect(readFileSync(path).equals(readFileSync(backup))).toBe(true);
});

test('a history that is removed fails its health check, while jobs go on', async () => {
  const server = await startServer();
  await server.ok('history');
  for (const suffix of ['', '-wal', '-shm']) rmSync(join(server.dataDir, `history.db${suffix}`));
  await server.reaches(await server.post({}), 'succeeded');
  await eventually(async () => expect((await apiOf(server).get('/healthz')).history).toBe('failing'));
  expect((await server.allot(['history'])).stderr).toMatch(/removed or replaced/);
  await server.kill('SIGTERM');
  await server.start();
  await eventually(async () => expect(await server.get('/history/jobs/1')).toMatchObject({ state: 'succeeded' }));
});

describe.runIf(process.platform === 'linux')('a task that its data directory has forgotten keeps its GPU', () => {
  test.for([['.'], ['run'], ['allot.db', 'allot.db-wal', 'allot.db-shm', 'logs']])('without %s', async (names) => {
    const server = await startServer({ flags: ONE_GPU });
    await startHeldJob(server, { vcore: 1000, [GPU]: 1 });
    await server.kill();
    // The supervisor would put the task's record and log back at its next heartbeat, which may come before the start.
    process.kill(Number(readFileSync(join(server.dir, 'supervisor'), 'utf8')), 'SIGKILL');
    for (const name of names) rmSync(join(server.dataDir, name), { recursive: true });
    await expect(server.start()).rejects.toThrow(/still hold GPUs.*processes \d+/);
    server.open('go');
    await eventually(() => server.start());
    await server.reaches(await server.post({ resources: { [GPU]: 1 } }), 'succeeded');
  });
});

test('a server whose directory is removed refuses work, and leaves alone the server that replaces it', async () => {
  const server = await startServer();
  const [old, api] = [server.process!, apiOf(server)];
  onTestFinished(() => void old.kill('SIGKILL'));
  await server.ok('history');
  rmSync(server.dataDir, { recursive: true });
  await expectRefusal(api, /has been removed or replaced/);
  if (process.platform === 'linux')
    expect((await server.allot(['submit', '--', 'true'])).stderr).toMatch(
      new RegExp(`was removed.*kill ${old.pid}`, 's'),
    );
  await server.start();
  await expectRefusal(api, /has been removed or replaced/);
  old.kill('SIGTERM');
  await old;
  expect(await server.ok('run', '--', 'echo', 'new')).toBe('new');
});

describe('a data directory that two hosts share', () => {
  /** Rewrites the server's record of its host, as if it had run elsewhere. */
  function recordAs(server: TestServer, other: { name?: string; machine?: string; boot?: string }) {
    const path = join(server.dataDir, 'host');
    const [name, machine, boot] = readFileSync(path, 'utf8').split('\n');
    writeFileSync(path, `${Object.values({ name, machine, boot, ...other }).join('\n')}\n`);
  }

  test('is refused on the second, while the first may have jobs, unless it is taken over', async () => {
    const server = await startServer();
    const id = await startHeldJob(server);
    await server.kill('SIGTERM');
    for (const other of [
      { machine: 'another', boot: 'another' },
      { name: 'gpu-2', boot: 'another' },
    ]) {
      const own = readFileSync(join(server.dataDir, 'host'));
      recordAs(server, other);
      await expect(server.start()).rejects.toThrow(/belongs to another host.*--data-dir.*--take-over/);
      writeFileSync(join(server.dataDir, 'host'), own);
    }
    recordAs(server, { name: 'gpu-2', machine: 'another', boot: 'another' });
    await server.start({ flags: ['--take-over'] });
    server.open('go');
    await server.reaches(id, 'succeeded');
    expect(readFileSync(join(server.dir, 'ran'), 'utf8')).toBe('ran\n');
  });

  test('opens after a reboot, under a new name or in a new container, and anywhere after a stop with no jobs', async () => {
    const server = await startServer();
    for (const change of [{ boot: 'earlier' }, { name: 'old-container', machine: 'old-image' }]) {
      await server.kill();
      recordAs(server, change);
      await server.start();
    }
    await server.kill('SIGTERM');
    expect(existsSync(join(server.dataDir, 'host'))).toBe(false);
    expect(server.stderr).not.toContain('cannot be written');
  });
});

describe.runIf(process.platform === 'linux' && process.arch === 'x64')('on a processor without SSE4.1', () => {
  beforeEach(needsPrograms(['qemu-x86_64'], 'install it, as with "apt-get install qemu-user"'));

  test('opening a database fails with the cause, and not with an illegal instruction', async () => {
    const path = join(temporaryDirectory(), 'history.db');
    writeFileSync(path, '');
    const backup = [MAIN, 'history', 'backup', `${path}.copy`, '--history', path];
    expect(
      await execa('qemu-x86_64', ['-cpu', 'qemu64', process.execPath, ...backup], { reject: false }),
    ).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/processor lacks SSE4\.1/),
    });
  });
});

test('a user who makes their whole data directory read-only is told so by their server', async (context) => {
  const user = newAccount(context);
  await user.serve();
  await user.sh('chmod -R a-w .allot');
  await eventually(async () =>
    expect((await user.allot('jobs')).stderr).toContain('cannot write to its data directory'),
  );
  await user.sh('chmod -R u+w .allot');
});
