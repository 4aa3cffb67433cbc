import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, queuesYaml, startServer, watchOutput } from './harness.js';

const CONFIG = queuesYaml('{name: default}, {name: ml, resources: {max: {vcore: 1}}}');

test('events tell why a job waited and when it started, and each filter narrows them', async () => {
  const server = await startServer({ config: CONFIG });
  const first = await server.post({ queue: 'root.ml', command: ['sh', '-c', server.gate('go')] });
  const second = await server.post({ queue: 'root.ml' });
  await server.get(`/jobs/${await server.post({})}/wait`);
  server.open('go');
  await server.get(`/jobs/${second}/wait`);
  expect(await server.ok('events', '--job', second)).toMatch(
    /Joined root\.ml[^]*Waits: queue root\.ml[^]*Got 1 core on/,
  );

  const all = await server.json('events');
  const { node, user } = all.find(({ kind }) => kind === 'allocated');
  expect(all.map(({ id }) => id)).toEqual(all.map(({ id }) => id).sort());
  expect(await server.json('events', '--queue', 'ML')).toEqual(all.filter(({ queue }) => queue === 'root.ml'));
  expect(await server.json('events', '--node', node, '--user', user, '--job', first)).toEqual(
    all.filter((record) => record.node === node && record.job === first),
  );
  expect(await server.json('events', '--limit', '2')).toEqual(all.slice(-2));
  expect(await server.ok('events', '--user', 'nobody')).toBe('No events.');

  writeFileSync(server.configFile, 'partitions: 7');
  await eventually(async () =>
    expect(await server.json('events', '--level', 'warn')).toMatchObject([{ level: 'error' }]),
  );
  expect((await server.allot(['events', '--level', 'loud'])).exitCode).toBe(2);
});

test('events tell of a job that is refused, and of one that waits for another', async () => {
  const server = await startServer({ config: CONFIG });
  const first = await server.post({ queue: 'root.ml', command: ['sh', '-c', server.gate('go')] });
  const second = await server.post({ after: [first] });
  const [waits] = await server.json('events', '--job', second);
  expect(waits.message).toBe(`Waits: it runs only after job ${first}`);

  for (const flags of [[], [], ['--dry-run']])
    await server.allot(['submit', ...flags, '--queue=ml', '--cpus=2', 'true']);
  expect(await server.json('events', '--level', 'error', '--user', waits.user)).toMatchObject([
    { count: 2, message: expect.stringMatching(/^A job of .* was refused: it can never run/) },
  ]);
});

test('events -f goes on across a restart, and repeats nothing', async () => {
  const server = await startServer({ config: CONFIG });
  const before = await server.post({});
  const follower = server.allot(['events', '-f', '--json', '--queue', 'default']);
  onTestFinished(() => void follower.kill());
  const seen = watchOutput(follower);
  const records = () =>
    seen.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const sees = (job) =>
    eventually(() => expect(records()).toContainEqual(expect.objectContaining({ job, task: '0', kind: 'released' })));
  await sees(before);
  await server.kill('SIGTERM');
  await server.start();
  await sees(await server.post({}));
  const ids = records().map(({ id }) => id);
  expect(ids).toEqual([...new Set(ids)].sort());
});

test('settings come from a ConfigMap and from settings.yaml, and both are followed live', async () => {
  const configMap = (level, queues = CONFIG) =>
    JSON.stringify({ kind: 'ConfigMap', data: { 'log.level': level, 'queues.yaml': queues } });
  const server = await startServer({ config: configMap('WARN') });
  const logs = (pattern) => eventually(() => expect(server.stderr).toMatch(pattern));
  await server.get('/nodes');
  expect(server.stderr).toBe('');

  writeFileSync(server.configFile, configMap('DEBUG', 'partitions: 7'));
  await logs(/settings reloaded[^]*reload refused/);
  await server.get('/queues');
  await logs(/"level":"debug".*"logger":"core.rest".*api\/v1\/queues/);

  const file = join(server.dataDir, 'settings.yaml');
  writeFileSync(file, 'log.core.rest.level: info\nlog.levl: x\n');
  await logs(/settings\.yaml:2:1: warning: .*did you mean/);
  writeFileSync(file, 'log: [');
  await logs(/the settings in use stay/);
  await server.get('/users');
  writeFileSync(server.configFile, configMap('DEBUG'));
  await logs(/configuration reloaded/);
  expect(server.stderr).not.toContain('/users');
  expect(server.stderr.match(/settings reloaded/g)).toHaveLength(2);
});
