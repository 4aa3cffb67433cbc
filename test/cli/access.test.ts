import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { changeCredentialFiles } from '../../src/backends/local/credential-changes.js';
import { readCredentials, SHARED_FILES } from '../../src/backends/local/credentials.js';
import { needsRoot, temporaryUser } from '../support/users.js';
import { allot, eventually, queuesYaml, startServer, temporaryDirectory, watchOutput } from './harness.js';

test('--server and ALLOT_TOKEN reach another server, which never gets the local token', async () => {
  const [local, other] = [await startServer(), await startServer()];
  const id = await other.post({ name: 'elsewhere' });
  const { url, token } = other.credentials;
  for (const args of [
    ['show', id, '--server', url],
    ['--server', `${url}/`, 'show', id],
  ]) {
    expect((await local.allot(args, { ALLOT_TOKEN: token })).stdout).toContain('elsewhere');
  }
  // Had the local token been sent, the complaint would be that it was refused.
  expect((await local.allot(['jobs', '--server', url])).stderr).toContain('is for the local server alone');
  expect((await local.allot(['jobs'], { ALLOT_TOKEN: token })).stderr).toContain('refused the token');
  await local.ok('jobs', '--server', local.credentials.url);
  expect((await allot(['jobs', '--data-dir', other.dataDir])).stdout).toContain('elsewhere');
});

/** Takes the port of a server that is down, and counts who calls. */
async function takePort(url: string) {
  const calls = { count: 0 };
  const stranger = createServer((socket) => {
    calls.count++;
    socket.destroy();
  });
  onTestFinished(() => void stranger.close());
  await once(stranger.listen(Number(new URL(url).port), '127.0.0.1'), 'listening');
  return calls;
}

test("no command calls a stranger who has taken a killed server's port, however deep its directory", async () => {
  const dataDir = join(temporaryDirectory(), 'deep'.repeat(40));
  const run = (...args) => allot(args, { env: { ALLOT_HOME: dataDir } });
  const server = run('serve', '--port', '0');
  onTestFinished(() => void server.kill('SIGKILL'));
  await once(server.stdout, 'data');
  expect(await run('jobs', '--json')).toMatchObject({ exitCode: 0, stdout: '[]' });
  const url = readCredentials(dataDir).url!;

  rmSync(join(dataDir, 'run/api.sock'));
  expect((await run('stop')).stderr).toContain(`kill ${server.pid}`);
  server.kill('SIGKILL');
  await server;
  const calls = await takePort(url);
  for (const answer of await Promise.all([run('jobs'), run('ui'), run('jobs', '--server', url)])) {
    expect(answer).toMatchObject({ exitCode: 1, stdout: '', stderr: expect.stringContaining('No server is running') });
  }
  expect(calls.count).toBe(0);
});

test('a user is told that the shared server is down, and calls nobody on its port', async (context) => {
  needsRoot(context);
  const [shared, home] = [await startServer(), temporaryDirectory()];
  const { url } = shared.credentials;
  changeCredentialFiles(home, SHARED_FILES, shared.credentials);
  const run = (...args) => allot(args, { env: { ALLOT_HOME: home } });
  expect((await run('jobs', '--server', url)).exitCode).toBe(0);

  await shared.kill('SIGKILL');
  const calls = await takePort(url);
  for (const { exitCode, stderr } of await Promise.all([run('jobs'), run('jobs', '--server', url)])) {
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining('shared server is down')]);
    expect(stderr).not.toContain('allot serve');
  }
  expect(calls.count).toBe(0);
  await shared.start();
});

test("a user's own server does not take the shared server's port by default", async () => {
  const HOME = temporaryDirectory();
  mkdirSync(join(HOME, '.allot'));
  changeCredentialFiles(join(HOME, '.allot'), SHARED_FILES, { url: 'http://127.0.0.1:9080', token: 'allot_x' });
  // The missing file ends a server that was not refused.
  const { stderr } = await allot(['serve', '--config', join(HOME, 'none')], { env: { HOME, ALLOT_HOME: '' } });
  expect(stderr).toContain("Port 9080 is that of this machine's shared server");
});

test("a killed server's address hides no shared server, and a follower keeps to the server that it began with", async (context) => {
  needsRoot(context);
  const [own, shared] = [await startServer(), await startServer()];
  changeCredentialFiles(own.dataDir, SHARED_FILES, shared.credentials);
  await shared.post({ name: 'shared' });
  await own.post({ command: ['sh', '-c', `echo up; ${own.gate('go')}; exit 5`] });
  const follower = own.allot(['logs', '-f', '1']);
  const seen = watchOutput(follower);
  await eventually(() => expect(seen.stdout).toBe('up\n'));

  await own.kill('SIGKILL');
  expect(await own.json('jobs')).toMatchObject([{ name: 'shared' }]);
  await own.start();
  expect(follower.exitCode, 'job 1 of the shared server has ended, but not its own').toBeNull();
  own.open('go');
  expect(await follower).toMatchObject({ exitCode: 0, stdout: 'up' });
});

test("users run jobs as themselves, and only owners and administrators touch another's job", async (context) => {
  needsRoot(context);
  const [alice, bob] = [temporaryUser(), temporaryUser()];
  onTestFinished(() => [alice, bob].forEach((user) => user.remove()));
  const server = await startServer({ config: queuesYaml(`{name: default}, {name: managed, adminacl: ${bob.name}}`) });
  await server.ok('user', 'add', alice.name);
  await server.ok('user', 'add', bob.name);
  expect((await server.json('user', 'list')).map(({ user }) => user).sort()).toEqual(
    [alice.name, bob.name, 'root'].sort(),
  );

  // These users may have no right to read the checkout, so the command runs as root with what is in their homes.
  const as = (user, ...args) => allot(args, { env: { ALLOT_HOME: join(user.home, '.allot') }, cwd: user.home });
  expect((await as(alice, 'run', '--', 'id', '-un')).stdout).toBe(alice.name);
  const submit = async (queue) => {
    const { stdout: id } = await as(
      alice,
      'submit',
      '--queue',
      queue,
      '--env',
      'KEY=secret',
      'sh',
      '-c',
      'echo secret; sleep 60',
    );
    await server.reaches(id, 'running');
    return id;
  };
  const [own, managed] = [await submit('default'), await submit('managed')];

  expect(JSON.parse((await as(bob, 'show', own, '--json')).stdout)).toMatchObject({
    user: alice.name,
    command: null,
    env: null,
    cwd: null,
  });
  expect((await as(bob, 'jobs', '--queue', 'root.default')).stdout).not.toContain('secret');
  expect(await as(bob, 'logs', own)).toMatchObject({ exitCode: 1, stdout: '' });
  expect((await as(bob, 'cancel', own)).exitCode).toBe(1);
  expect((await as(bob, 'logs', managed)).stdout).toBe('secret');
  expect((await as(bob, 'cancel', managed)).exitCode).toBe(0);
  await server.reaches(managed, 'cancelled');
  expect(await server.json('show', own)).toMatchObject({ state: 'running', cwd: alice.home, env: null });
  expect(JSON.parse((await as(bob, 'show', managed, '--json')).stdout)).toMatchObject({ cwd: alice.home, env: null });
  expect((await as(alice, 'cancel', own)).exitCode).toBe(0);

  const [node] = await server.json('nodes');
  const headers = { authorization: `Bearer ${readCredentials(join(bob.home, '.allot')).token}` };
  for (const [method, path] of [
    ['POST', '/server/stop'],
    ['POST', `/nodes/${node.id}/drain`],
    ['POST', `/nodes/${node.id}/undrain`],
    ['GET', '/users'],
    ['PUT', `/users/${alice.name}`],
    ['DELETE', `/users/${alice.name}`],
  ]) {
    expect((await server.fetch(path, { method, headers })).status, path).toBe(403);
  }
  const endless = await server.post({ command: ['sh', '-c', server.gate('never')] });
  const readers = [as(bob, 'events', '-f'), as(bob, 'wait', '--json', managed, endless)];
  const outputs = readers.map(watchOutput);
  await eventually(() => expect(outputs.map(({ stdout }) => stdout)).not.toContain(''));
  await server.ok('user', 'remove', bob.name);
  for (const reader of readers) {
    expect(await reader).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/removed you|refused the token/) });
  }
  expect((await server.fetch('/jobs', { headers })).status).toBe(401);
});
