// Real servers that run real jobs.
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { openStore } from '../../src/history/store/open.js';
import { eventually, queuesYaml, startServer, TestServer } from '../cli/harness.js';
import { connectTo, newSqliteLocation, onBothDatabases } from './support/databases.js';
import { GPU } from './support/records.js';
import { findRun, listAllocations } from './support/reading.js';

async function ended(location: string, application: string) {
  const perform = connectTo(location);
  const run = await eventually(async () => {
    const found = await findRun(perform, { application });
    return found?.outcome ? found : expect.unreachable(`job ${application} has not ended`);
  });
  return { ...run, all: await listAllocations(perform, { run: run.id, limit: 100 }) };
}

onBothDatabases((database) => {
  test('after kill -9, each attempt is there once, with the times at which it really ran', async () => {
    const location = await database.newLocation();
    const server = await startServer({ flags: ['--capacity', `vcore=4,${GPU}=3`, '--history', location] });
    const post = (gpus: number, script: string, more = {}) =>
      server.post({ command: ['sh', '-c', script], cwd: server.dir, resources: { vcore: 1000, [GPU]: gpus }, ...more });
    const survivor = await post(2, server.gate('release'), { timeLimitMs: 600_000 });
    const ender = await post(1, `${server.gate('end')}; touch ended; exit 7`);
    await server.reaches(ender, 'running');
    // It is acknowledged too late for the history to have heard of it.
    const waiter = await post(3, 'exit 1', { retries: 1, after: [survivor] });
    await server.kill('SIGKILL');
    server.open('end');
    await eventually(() => expect(existsSync(join(server.dir, 'ended'))).toBe(true));
    await server.start();
    server.open('release');

    for (const [id, gpus, outcome] of [
      [survivor, 2, 'succeeded'],
      [ender, 1, 'failed'],
      [waiter, 3, 'failed'],
    ] as const) {
      const run = await ended(location, id);
      const [{ attempts }] = (await server.get(`/jobs/${id}/tasks`)).items;
      const times = attempts.map(({ startedAt, endedAt, exitCode }) => ({ startedAt, endedAt, exitCode }));
      expect(run).toMatchObject({ outcome, queue: 'root.default', all: times });
      expect(run.used[GPU]).toBe(BigInt(times.reduce((sum, each) => sum + gpus * (each.endedAt - each.startedAt), 0)));
    }
    const { all, waits } = await ended(location, waiter);
    expect(all[1]).toMatchObject({ attempt: 2, askedAt: all[0]?.endedAt });
    expect(Object.keys(waits)).toContain('server-down');
    expect((await ended(location, survivor)).all[0]?.timeLimitMs).toBe(600_000);
  });
});

test('waits, preemptions, nodes and configurations are recorded', async () => {
  const owed = '{ name: owed, resources: { guaranteed: { vcore: 4 } }, properties: { preemption.delay: 200ms } }';
  const config = queuesYaml(`{ name: default }, { name: small, resources: { max: { vcore: 1 } } }, ${owed}`);
  const server = await startServer({ config, flags: ['--capacity', 'vcore=1'] });
  const location = join(server.dataDir, 'history.db');
  const victim = await server.post({ command: ['sh', '-c', server.gate('never')], queue: 'small', requeue: false });
  await server.reaches(victim, 'running');
  const limited = await server.post({ queue: 'small' });
  await eventually(async () => expect((await server.get(`/jobs/${limited}`)).reason).toContain('small'));
  const urgent = await server.post({ queue: 'owed' });

  const preempted = await ended(location, victim);
  expect(preempted).toMatchObject({ outcome: 'preempted', all: [{ preemptedFor: { application: urgent, key: '0' } }] });
  expect(preempted.lostToPreemption).toEqual(preempted.used);
  expect((await ended(location, urgent)).waits.node).toBeGreaterThanOrEqual(100);
  const { waits, states } = await ended(location, limited);
  expect(waits['queue-limit']).toBeGreaterThanOrEqual(100);
  expect(states.slice(0, 2).map(({ state }) => state)).toEqual(['Accepted', 'Running']);

  await server.ok('drain');
  writeFileSync(server.configFile, `${config}# later\n`);
  const { db } = await openStore(location);
  await eventually(async () => {
    const configurations = await db.selectFrom('configurations').select('content').orderBy('started_at').execute();
    expect(configurations).toEqual([{ content: config }, { content: `${config}# later\n` }]);
    const nodes = await db.selectFrom('nodes').selectAll().orderBy('started_at').execute();
    expect(nodes).toMatchObject([
      { is_drained: 0, ended_at: nodes[1]?.started_at },
      { is_drained: 1, ended_at: null },
    ]);
  }).finally(() => db.destroy());
});

test('jobs run while the history is out of reach, and no password is shown', async () => {
  const server = TestServer.create();
  await server.start({ env: { ALLOT_HISTORY: `postgres://me:secret@localhost/none?host=${server.dir}` } });
  await server.reaches(await server.post({}), 'succeeded');
  await eventually(() => expect(server.stderr).toContain('History cannot be written; scheduling goes on'));
  const metrics = await (await server.read('/metrics')).text();
  expect(metrics).toContain('allot_history_up 0');
  expect(server.stdout + server.stderr).toMatch(/History +postgres:\S+ \(cannot be opened yet: /);
  expect(server.stdout + server.stderr).not.toContain('secret');
});

test('a server refuses the history of a newer release, and a location that is none', async () => {
  const location = newSqliteLocation();
  const { db } = await openStore(location);
  await sql`insert into kysely_migration values ('999-future', '2030-01-01')`.execute(db).finally(() => db.destroy());
  const serve = (history: string) => TestServer.create().allot(['serve', '--port', '0', '--history', history]);
  expect(await serve(location)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('newer release') });
  const mistakes = ['mysql://me:secret@db/allot', 'postgres:/me:secret@db/allot', dirname(location)];
  expect((await Promise.all(mistakes.map(serve))).map(({ stderr }) => stderr)).toEqual([
    'error: --history takes a postgres:// URL or the path of a file',
    'error: --history takes a postgres:// URL or the path of a file',
    'error: --history names a directory; give the path of a file in it, such as history.db',
  ]);
});
