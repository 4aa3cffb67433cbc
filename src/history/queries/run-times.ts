// How long each user's latest jobs ran: the past that predictions of run times go by.
import { sql } from 'kysely';
import { RUNS_PER_USER, type PastRun } from '../../engine/index.js';
import { withoutModels } from '../../resources/models.js';
import type { Resources } from '../../resources/quantity.js';
import type { TaskRequest } from '../model.js';
import type { Store } from '../store/open.js';
import type { AllocationRow } from '../store/schema.js';

/** These bound the work, whatever the history holds. docs/limits.md states the first. */
const LATEST_JOBS_READ = 100_000;
const MOST_RUNS = 20_000;
/** Of an array, the tasks that started first are a fair sample. */
const TASKS_READ = 20;

interface Row extends Pick<AllocationRow, 'resources' | 'time_limit_ms' | 'request'> {
  readonly user_name: string;
  readonly ran_ms: number;
}

/**
 * Of the jobs that had ended before `until`, the oldest first. As in the engine, a task that was cut short by a
 * preemption or a lost node does not count, and nor does a later attempt, which may have resumed from a checkpoint.
 */
export async function findPastRuns({ db }: Store, { until }: { until: number }): Promise<PastRun[]> {
  const { rows } = await sql<Row>`
    select user_name, resources, time_limit_ms, request,
      cast(avg(coalesce(held_ms, allocations.ended_at - coalesce(first_started_at, started_at))) as double precision) as ran_ms
    from (
      select id, user_name, ended_at, row_number() over (partition by user_name order by ended_at desc, id desc) as nth
      from (
        select id, user_name, ended_at from runs where ended_at < ${sql.lit(until)} and started_at is not null
        order by ended_at desc limit ${sql.lit(LATEST_JOBS_READ)}
      ) as latest
    ) as jobs cross join allocations
    where nth <= ${sql.lit(RUNS_PER_USER)} and run_id = jobs.id and number <= ${sql.lit(TASKS_READ)}
      and is_placeholder = 0 and attempt = 1 and outcome in ('succeeded', 'failed', 'cancelled', 'timed-out')
    group by jobs.ended_at, jobs.id, user_name, resources, time_limit_ms, request
    order by jobs.ended_at desc, jobs.id desc, min(number) desc limit ${sql.lit(MOST_RUNS)}`.execute(db);
  return rows.reverse().flatMap((row) => {
    const { gang, endless, requiredNode } = JSON.parse(row.request ?? '{}') as TaskRequest;
    if (endless === true || requiredNode !== undefined) return [];
    return {
      user: row.user_name,
      timeLimitMs: row.time_limit_ms ?? 0,
      // A waiting job is compared by what it asks for, and has no model yet.
      resources: withoutModels(JSON.parse(row.resources) as Resources),
      gangSize: gang?.size ?? 1,
      ranMs: Math.max(0, row.ran_ms),
    };
  });
}
