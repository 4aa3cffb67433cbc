import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Kysely } from 'kysely';
import { expect, test } from 'vitest';
import { MIGRATIONS } from '../../src/jobs/store/migrations.js';
import { migrate } from '../../src/sql/migrations.js';
import { sqliteDialect } from '../../src/sql/sqlite.js';
import { newSite } from '../local/support/site.js';

test("a released job table's options come through, and its jobs gain their waiting and running times", async () => {
  const site = newSite();
  mkdirSync(site.dataDir, { mode: 0o700 });
  const db = new Kysely<Record<string, object>>({ dialect: sqliteDialect(join(site.dataDir, 'allot.db')) });
  await migrate(db, 'sqlite', Object.fromEntries(Object.entries(MIGRATIONS).slice(0, 2)));
  const at = Date.now() - 1000;
  const job = {
    ...{
      name: 'a "name"',
      user: 'ann',
      account: '{}',
      requested_queue: 'default',
      queue: 'root.default',
      priority: -2,
    },
    ...{ resources: '{"vcore":500}', task_count: 3, after_jobs: '[7,8]', retries: 2, requeue: 0, time_limit_ms: 900 },
    ...{ granted_time_limit_ms: 800, halted_as: 'cancelled', message: 'requested by root', state: 'cancelled' },
    ...{ task_states: '{"succeeded":2,"cancelled":1}', submitted_at: at, started_at: at + 10, ended_at: at + 100 },
  };
  await db.insertInto('jobs').values(job).execute();
  await db.insertInto('commands').values({ job_id: 1, command: '["true"]', cwd: '/', env: '{}' }).execute();
  for (const [task, number, from, until] of [
    [0, 1, 10, 40],
    [1, 1, 15, 20],
    [1, 2, 30, 50],
    [2, 1, 70, 80],
  ]) {
    const end = { outcome: task === 2 || number + task === 2 ? 'failed' : 'succeeded', is_final: 0 };
    const times = { started_at: at + from, ended_at: at + until };
    const ids = { job_id: 1, task, number, run_id: `${task}.${number}`, boot_id: '', gpus: '[]' };
    await db
      .insertInto('attempts')
      .values({ ...ids, ...times, ...end })
      .execute();
  }
  await db.destroy();

  const server = await site.serve();
  expect(await server.get('1')).toMatchObject({
    ...{ name: 'a "name"', priority: -2, resources: { vcore: 500 }, indexes: '0-2', gang: null, after: ['7', '8'] },
    ...{ retries: 2, requeue: false, requestedTimeLimitMs: 900, timeLimitMs: 800, message: 'requested by root' },
    ...{ state: 'cancelled', tasks: { succeeded: 2, cancelled: 1 }, exitCode: null, waitedMs: 50, ranMs: 50 },
  });
  expect((await server.tasks('1'))[2]?.state).toBe('cancelled');
});
