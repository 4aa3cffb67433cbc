// Reads of the job table.
import { sql } from 'kysely';
import { Refusal } from '../../runtime/callers.js';
import { fullQueuePath } from '../../runtime/queue-names.js';
import { prerequisitesOf } from '../model/dependencies.js';
import type { Launch } from '../model/spec.js';
import { JOB_STATES, type JobState } from '../model/states.js';
import type { JobRecord, TaskAttempt } from '../records.js';
import type { JobFilter } from '../service.js';
import { attemptOf, recordOf } from './rows.js';
import type { Db, JobRow } from './schema.js';

export interface ListedJob extends JobRecord {
  readonly command: readonly string[];
}

export interface UnfinishedJob {
  readonly record: JobRecord;
  readonly attempts: TaskAttempt[];
  readonly endedPrerequisites: { readonly id: string; readonly state: JobState }[];
}

function parseId(id: string): number | undefined {
  return /^[1-9]\d{0,14}$/.test(id) ? Number(id) : undefined;
}

function jobsWithCommands(db: Db) {
  return db.selectFrom('jobs').innerJoin('commands', 'job_id', 'id').selectAll('jobs').select('command');
}

function listedJobOf(row: JobRow & { command: string }): ListedJob {
  return { ...recordOf(row), command: JSON.parse(row.command) as string[] };
}

/** Undefined also for a job that has passed its retention. */
export async function lookUpJob(db: Db, id: string): Promise<ListedJob | undefined> {
  const row = await jobsWithCommands(db)
    .where('id', '=', parseId(id) ?? 0)
    .executeTakeFirst();
  return row && listedJobOf(row);
}

export async function findJob(db: Db, id: string): Promise<ListedJob> {
  const job = await lookUpJob(db, id);
  if (!job) throw new Refusal('not-found', `There is no job ${parseId(id) ?? JSON.stringify(id)}`);
  return job;
}

/** The jobs that the user's request with this key made, in order, and the digest of that request. */
export async function jobsWithKey(db: Db, user: string, key: string): Promise<{ digest?: string; jobs: ListedJob[] }> {
  // The plus keeps SQLite from reading all the user's jobs through that index.
  const ofUser = sql<boolean>`+user = ${user}`;
  const rows = await jobsWithCommands(db).where('idempotency_key', '=', key).where(ofUser).orderBy('id').execute();
  return { digest: rows[0]?.request_digest ?? undefined, jobs: rows.map(listedJobOf) };
}

/**
 * Each filter has an index, and every column of it is given a list of values. SQLite then reads only the newest jobs
 * of each combination. With a range, a column left out or a join, it would sort every job that matches.
 */
export async function listJobs(db: Db, { states, user, queue, before, limit }: JobFilter): Promise<ListedJob[]> {
  let ids = db.selectFrom('jobs').select('id').orderBy('id', 'desc').limit(limit);
  ids = ids.where('state', 'in', states?.length ? states : JOB_STATES);
  if (user !== undefined) ids = ids.where('user', '=', user);
  if (queue !== undefined) ids = ids.where('queue', 'in', queuesAtOrBelow(queue));
  if (before !== undefined) {
    const id = parseId(before);
    if (id === undefined) throw new Refusal('invalid', `${JSON.stringify(before)} is not the id of a job`);
    ids = ids.where('id', '<', id);
  }
  return (await jobsWithCommands(db).where('id', 'in', ids).orderBy('id', 'desc').execute()).map(listedJobOf);
}

/** Finds the names by hopping through the index from one to the next. */
function queuesAtOrBelow(given: string) {
  const path = fullQueuePath(given);
  // "/" is the character after ".".
  return sql<string>`(
    with recursive below (name) as (
      select ${`${path}.`}
      union all
      select (select min(queue) from jobs where queue > below.name and queue < ${`${path}/`}) from below where name is not null
    )
    select name from below union all select ${path}
  )`;
}

/** In order of submission. */
export async function unfinishedJobs(db: Db): Promise<UnfinishedJob[]> {
  const jobs: UnfinishedJob[] = [];
  for (const row of await db.selectFrom('jobs').selectAll().where('ended_at', 'is', null).orderBy('id').execute()) {
    const record = recordOf(row);
    const attempts = record.status.startedAt === null ? [] : await attemptsOf(db, record.id);
    const ids = prerequisitesOf(record.options).map(Number);
    const others = db.selectFrom('jobs').select(['id', 'state', 'ended_at']).where('id', 'in', ids);
    const ended = ids.length === 0 ? [] : (await others.execute()).filter(({ ended_at }) => ended_at !== null);
    jobs.push({ record, attempts, endedPrerequisites: ended.map(({ id, state }) => ({ id: String(id), state })) });
  }
  return jobs;
}

export async function launchOf(db: Db, jobId: string): Promise<Launch> {
  const row = await db.selectFrom('commands').selectAll().where('job_id', '=', Number(jobId)).executeTakeFirstOrThrow();
  const [command, env] = [JSON.parse(row.command) as string[], JSON.parse(row.env) as Launch['env']];
  return { ...(JSON.parse(row.other_fields) as object), command, cwd: row.cwd, env };
}

export async function inputOf(db: Db, jobId: string): Promise<{ kind: Launch['input']; hasHadAny: boolean }> {
  const kind = sql<Launch['input'] | null>`other_fields ->> 'input'`.as('kind');
  const ofJob = db.selectFrom('commands').where('job_id', '=', Number(jobId));
  const row = await ofJob.select(['has_had_input', kind]).executeTakeFirstOrThrow();
  return { kind: row.kind ?? undefined, hasHadAny: row.has_had_input === 1 };
}

/** Of the tasks from `first` to `last`, in order. */
export async function attemptsOf(db: Db, jobId: string, first = 0, last = 2 ** 31): Promise<TaskAttempt[]> {
  const ofJob = db.selectFrom('attempts').selectAll().where('job_id', '=', Number(jobId));
  const rows = await ofJob
    .where('task', '>=', first)
    .where('task', '<=', last)
    .orderBy('task')
    .orderBy('number')
    .execute();
  return rows.map(attemptOf);
}
