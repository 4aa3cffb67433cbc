import { mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually, queuesYaml, startServer, TestServer } from './harness.js';

const withCores = (cores) => queuesYaml(`{name: default, resources: {max: {vcore: ${cores}}}}`);

const maxCores = async (server) => (await server.get('/queues?queue=root.default')).items[0].max.vcore / 1000;
const takesEffect = (server, cores) => eventually(async () => expect(await maxCores(server)).toBe(cores));

test('raising a limit in the file starts the job that waited for it', async () => {
  const server = await startServer({ config: withCores(1) });
  await server.reaches(await server.post({ command: ['sh', '-c', server.gate('never')] }), 'running');
  const blocked = await server.post({});
  expect((await server.json('show', blocked)).state).toBe('waiting');
  writeFileSync(server.configFile, withCores(2));
  await server.ok('wait', blocked);
});

test('a bad, empty or missing file changes nothing, and the log says why', async () => {
  const server = await startServer({ config: withCores(1) });
  const logs = (pattern) => eventually(() => expect(server.stderr).toMatch(pattern));
  writeFileSync(server.configFile, queuesYaml('{name: default, resorces: {}}, {name: "b c"}'));
  await logs(/queues\.yaml:6:\d+: error: .*resorces.*\n.*queues\.yaml:6:\d+: error: .*b c.*\n.*reload refused/);
  writeFileSync(server.configFile, '');
  await logs(/the file is empty/);
  rmSync(server.configFile);
  await logs(/the file is missing/);
  expect(await maxCores(server)).toBe(1);

  writeFileSync(server.configFile, withCores(2));
  await takesEffect(server, 2);
});

test('after a typo or an emptied file, a restart keeps the last good queues and settings, and health fails', async () => {
  const server = await startServer({ config: withCores(1) });
  const settingsFile = join(server.dataDir, 'settings.yaml');
  const health = async () => (await server.get('/overview')).health.find(({ name }) => name === 'Configuration').status;
  const becomes = (status) => eventually(async () => expect(await health()).toBe(status));
  const saved = (kind, text) =>
    eventually(() => expect(readFileSync(join(server.dataDir, `last-good-${kind}.json`), 'utf8')).toContain(text));
  writeFileSync(server.configFile, withCores(2));
  writeFileSync(settingsFile, 'health.checkInterval: 0');
  await saved('queues', 'vcore: 2');
  await saved('settings', 'checkInterval');

  writeFileSync(settingsFile, 'health.checkInterval: [');
  await becomes('failing');
  for (const text of [withCores(3).replace('max:', 'maxx:'), '']) {
    writeFileSync(server.configFile, text);
    await server.kill();
    await server.start();
    await becomes('failing');
    expect(await maxCores(server)).toBe(2);
    expect(server.stdout).toContain('refused; its last good content is in force');
  }
  expect((await server.get('/overview')).health).toContainEqual(
    expect.objectContaining({ name: 'Accounting', status: 'warning', message: expect.stringMatching(/^Nothing is/) }),
  );
  writeFileSync(server.configFile, withCores(3));
  await takesEffect(server, 3);
  expect(await health()).toBe('failing');
  writeFileSync(settingsFile, '');
  await becomes('ok');
});

test('a file that an editor replaces by renaming is reloaded each time', async () => {
  const server = await startServer({ config: withCores(1) });
  for (const cores of [2, 3]) {
    writeFileSync(`${server.configFile}.new`, withCores(cores));
    renameSync(`${server.configFile}.new`, server.configFile);
    await takesEffect(server, cores);
  }
});

test('links are followed when they are swapped, as in a mounted ConfigMap', async () => {
  const server = TestServer.create();
  const at = (...names) => join(server.dir, ...names);
  function publish(cores) {
    mkdirSync(at(`v${cores}`));
    writeFileSync(at(`v${cores}`, 'queues.yaml'), withCores(cores));
    symlinkSync(`v${cores}`, at('..next'));
    renameSync(at('..next'), at('..data'));
  }
  publish(1);
  symlinkSync('..data/queues.yaml', server.configFile);
  await server.start({ flags: ['--config', server.configFile] });

  publish(2);
  await takesEffect(server, 2);
  writeFileSync(at('v2', 'queues.yaml'), withCores(3));
  await takesEffect(server, 3);
  rmSync(at('v2'), { recursive: true });
  await eventually(() => expect(server.stderr).toContain('the file is missing'));
  mkdirSync(at('v2'));
  writeFileSync(at('v2', 'queues.yaml'), withCores(4));
  await takesEffect(server, 4);
});
