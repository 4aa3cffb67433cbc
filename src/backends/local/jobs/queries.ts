import { sql } from 'kysely';
import { JOB_STATES } from '../../../jobs/model/states.js';
import type { JobFilter } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import { fullQueuePath } from '../../../runtime/queue-names.js';
import type { Db, JobRow } from '../store/schema.js';

export type ListedJob = JobRow & { command: string };

function parseId(id: string): number | undefined {
  return /^[1-9]\d{0,14}$/.test(id) ? Number(id) : undefined;
}

function jobsWithCommands(db: Db) {
  return db.selectFrom('jobs').innerJoin('commands', 'job_id', 'id').selectAll('jobs').select('command');
}

export async function findJob(db: Db, id: string): Promise<ListedJob> {
  const row = await jobsWithCommands(db)
    .where('id', '=', parseId(id) ?? 0)
    .executeTakeFirst();
  if (!row) throw new Refusal('not-found', `There is no job ${parseId(id) ?? JSON.stringify(id)}`);
  return row;
}

/**
 * Each filter has an index, and every column of it is given a list of values. SQLite then reads only the newest jobs
 * of each combination. With a range, a column left out or a join, it would sort every job that matches.
 */
export function listJobs(db: Db, { states, user, queue, before, limit }: JobFilter): Promise<ListedJob[]> {
  let ids = db.selectFrom('jobs').select('id').orderBy('id', 'desc').limit(limit);
  ids = ids.where('state', 'in', states?.length ? states : JOB_STATES);
  if (user !== undefined) ids = ids.where('user', '=', user);
  if (queue !== undefined) ids = ids.where('queue', 'in', queuesAtOrBelow(queue));
  if (before !== undefined) {
    const id = parseId(before);
    if (id === undefined) throw new Refusal('invalid', `${JSON.stringify(before)} is not the id of a job`);
    ids = ids.where('id', '<', id);
  }
  return jobsWithCommands(db).where('id', 'in', ids).orderBy('id', 'desc').execute();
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
