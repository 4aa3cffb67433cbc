// Rows as callers see them.
import { sql } from 'kysely';
import type { JobChange } from '../../jobs/model/changes.js';
import { timesOf } from '../../jobs/model/times.js';
import type { Resources } from '../../resources/quantity.js';
import { ResourceSum } from '../../resources/sum.js';
import type { Allocation, Preemption, Run, RunRequest, StateChange } from '../model.js';
import type { Store } from '../store/open.js';
import type { AllocationRow, RunRow } from '../store/schema.js';
import { cappedAt, partsOf, totalOf, type WaitAccount, type Waits } from '../waits.js';

/** What still waits or runs is counted up to now. */
export async function viewsOfRuns({ db, now = Date.now() }: Store, rows: readonly RunRow[]): Promise<Run[]> {
  const used = new Map(rows.map((row) => [row.id, ResourceSum.parse(row.used)]));
  const live = rows.filter(({ ended_at }) => ended_at === null).map(({ id }) => sql.lit(id));
  const running = db
    .selectFrom('allocations')
    .select(['run_id', 'resources', sql<number>`sum(${sql.lit(now)} - started_at)`.as('heldMs')])
    .where(sql<boolean>`ended_at is null and run_id in (${sql.join(live)})`)
    .groupBy(['run_id', 'resources']);
  for (const { run_id, resources, heldMs } of live.length > 0 ? await running.execute() : []) {
    used.get(run_id)?.add(JSON.parse(resources) as Resources, heldMs);
  }
  return rows.map((row) => viewOfRun(row, used.get(row.id) ?? new ResourceSum(), now));
}

function viewOfRun(row: RunRow, used: ResourceSum, now: number): Run {
  const { submitted_at: submittedAt, ended_at: endedAt, ran_ms: ranMs, running_since: runningSince } = row;
  const times = timesOf({ submittedAt, endedAt, ranMs, runningSince }, now);
  const ofLongest = JSON.parse(row.waits) as Waits;
  const account = JSON.parse(row.wait_account ?? 'null') as WaitAccount | null;
  const known = account ? totalOf(account, runningSince ?? endedAt ?? now) : cappedAt(ofLongest, times.waitedMs);
  const waits = partsOf(times.waitedMs, known);
  const hasStarted = row.started_at !== null;
  const latestEnd = endedAt === null && runningSince === null ? row.latest_end : null;
  return {
    id: row.id,
    application: row.application,
    name: row.name,
    user: row.user_name,
    group: row.group_name,
    groups: JSON.parse(row.group_names) as string[],
    partition: row.partition_name,
    queue: row.queue,
    tags: JSON.parse(row.tags) as Record<string, string>,
    priority: row.priority,
    submittedAt,
    startedAt: row.started_at,
    endedAt,
    state: row.outcome ?? (runningSince === null ? 'waiting' : 'running'),
    returnedAt: latestEnd === null ? null : (JSON.parse(latestEnd) as { at: number }).at,
    outcome: row.outcome,
    exitCode: row.exit_code,
    message: row.message,
    states: JSON.parse(row.states) as StateChange[],
    allocations: row.allocations,
    request: JSON.parse(row.request ?? '{}') as RunRequest,
    changes: JSON.parse(row.changes ?? '[]') as JobChange[],
    ...times,
    waits,
    longestWaitMs: hasStarted ? row.waited_ms : times.waitedMs,
    longestWaits: hasStarted ? partsOf(row.waited_ms, ofLongest) : waits,
    used: used.toWhole(),
    lostToPreemption: ResourceSum.parse(row.lost_to_preemption).toWhole(),
  };
}

export function viewOfAllocation(row: AllocationRow): Allocation {
  const firstStartedAt = row.first_started_at ?? row.started_at;
  return {
    run: row.run_id,
    number: row.number,
    key: row.ask_key,
    attempt: row.attempt,
    name: row.name,
    node: row.node,
    resources: JSON.parse(row.resources) as Resources,
    isPlaceholder: row.is_placeholder === 1,
    priority: row.priority,
    timeLimitMs: row.time_limit_ms,
    askedAt: row.asked_at,
    startedAt: row.started_at,
    firstStartedAt,
    endedAt: row.ended_at,
    outcome: row.outcome,
    exitCode: row.exit_code,
    waits: partsOf(firstStartedAt - row.asked_at, JSON.parse(row.waits ?? '{}') as Waits),
    preemptedFor: JSON.parse(row.preempted_for ?? 'null') as Preemption | null,
  };
}
