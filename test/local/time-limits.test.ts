import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Kysely } from 'kysely';
import { expect, test } from 'vitest';
import { MIGRATIONS } from '../../src/jobs/store/migrations.js';
import { migrate } from '../../src/sql/migrations.js';
import { sqliteDialect } from '../../src/sql/sqlite.js';
import { configurationOf, eventually, isAlive, newSite, queuesOf, until } from './support/site.js';

const HOUR = 3_600_000;
const queueWith = (properties: Record<string, string>) => queuesOf({ name: 'default', properties });

test.for([
  { asked: undefined, granted: HOUR },
  { asked: 2 * HOUR, granted: 2 * HOUR },
  { asked: 48 * HOUR, granted: 24 * HOUR },
])('a job that asks for $asked ms is told of $granted, before it starts and after', async ({ asked, granted }) => {
  const site = newSite({ queues: queueWith({ 'allot.time.default': '1h', 'allot.time.max': '1d' }) });
  const server = await site.serve();
  const request = site.request({ timeLimitMs: asked });
  expect((await server.jobs.dryRun(server.owner, request)).timeLimitMs).toBe(granted);
  const { id, timeLimitMs } = await server.jobs.submit(server.owner, request);
  expect(timeLimitMs).toBe(granted);
  await server.wait(id);
  expect(await server.get(id)).toMatchObject({ timeLimitMs: granted, requestedTimeLimitMs: asked ?? null });
});

test("a task that reaches the queue's limit has timed out, and is not requeued", async () => {
  const server = await newSite({ queues: queueWith({ 'allot.time.max': '100ms' }) }).serve();
  const job = await server.run({ script: until('never'), timeLimitMs: HOUR });
  expect(job).toMatchObject({ state: 'timed-out', message: 'it reached its time limit of 100ms' });
  expect((await server.tasks(job.id))[0]?.attempts).toHaveLength(1);
});

test("the queue's limit is enforced while the server is down", async () => {
  const site = newSite({ queues: queueWith({ 'allot.time.default': '1500ms' }) });
  const kill = await site.serveApart([{ script: `echo $$ > pid; ${until('never')}` }]);
  const pid = await site.numberIn('pid');
  await kill();
  await eventually(() => expect(isAlive(pid)).toBe(false));
  expect((await (await site.serve()).wait('1')).state).toBe('timed-out');
});

test('a running task keeps its limit through a reload and a restart; a waiting one gets the new', async () => {
  const site = newSite({ capacity: { vcore: 2000 } });
  const first = await site.serve();
  const script = `echo >> started; ${until('go')}`;
  const [unlimited, limited] = [await first.submit(script), await first.submit({ script, timeLimitMs: HOUR })];
  const waiting = await first.submit(until('never'));
  await eventually(() => expect(site.lines('started')).toHaveLength(2));

  const queues = queueWith({ 'allot.time.max': '1ms' });
  const limitsIn = (server: typeof first) =>
    Promise.all(
      [unlimited, limited, waiting].map(async (id) => [
        (await server.get(id)).timeLimitMs,
        server.runtime.read((engine) => engine.askOf(id, '0')?.timeLimitMs),
      ]),
    );
  const expected = [
    [null, undefined],
    [HOUR, HOUR],
    [1, 1],
  ];
  first.runtime.use((engine) => engine.reload(configurationOf(queues)));
  expect(await limitsIn(first)).toEqual(expected);
  await first.close();

  const second = await site.serve({ queues });
  expect(await limitsIn(second)).toEqual(expected);
  site.open('go');
  const ends = await Promise.all([unlimited, limited, waiting].map(second.wait));
  expect(ends.map(({ state }) => state)).toEqual(['succeeded', 'succeeded', 'timed-out']);
});

test("after a restart, a plan still counts from a running task's true start", async () => {
  const site = newSite({ queues: queueWith({ 'allot.backfill': 'in-order' }) });
  const first = await site.serve();
  const running = await first.submit({ script: `echo 1 > started; ${until('never')}`, timeLimitMs: HOUR });
  await site.numberIn('started');
  await first.close();

  const server = await site.serve();
  await server.submit({ resources: { vcore: 4000 } });
  const long = await server.submit({ timeLimitMs: HOUR });
  await server.run({ timeLimitMs: HOUR / 2 });
  const { waiting } = await server.jobs.why(server.owner, long);
  const { startedAt } = await server.get(running);
  expect(waiting[0]?.obstacles[0]).toMatchObject({ kind: 'held-for', until: startedAt! + HOUR });
});

test('a database from before gangs opens, and its jobs keep their limits', async () => {
  const site = newSite();
  mkdirSync(site.dataDir, { mode: 0o700 });
  const db = new Kysely<Record<string, object>>({ dialect: sqliteDialect(join(site.dataDir, 'allot.db')) });
  await migrate(db, 'sqlite', { '0001-jobs-and-users': MIGRATIONS['0001-jobs-and-users']! });
  const now = Date.now();
  const job = { user: 'ann', account: '{}', priority: 0, resources: '{"vcore":1000}', task_count: 1, after_jobs: '[]' };
  const times = { submitted_at: now, started_at: now, ended_at: now, time_limit_ms: HOUR };
  const end = { state: 'succeeded', task_states: '{"succeeded":1}', exit_code: 0 };
  await db
    .insertInto('jobs')
    .values({ ...job, ...times, ...end, retries: 0, requeue: 1, queue: 'root.default' })
    .execute();
  await db.insertInto('commands').values({ job_id: 1, command: '["true"]', cwd: '/', env: '{}' }).execute();
  await db.destroy();

  const server = await site.serve();
  expect(await server.get('1')).toMatchObject({ state: 'succeeded', timeLimitMs: HOUR, gang: null });
  expect(await server.run({ gang: 2 })).toMatchObject({ id: '2', state: 'succeeded' });
});
