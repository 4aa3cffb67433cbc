// All that a replay needs of a period, in pages. A page is JSON text, so the scheduling thread only passes it on.
import { sql } from 'kysely';
import type { PastRun } from '../../engine/index.js';
import { HistoryError } from '../model.js';
import type { Store } from '../store/open.js';
import type { AllocationRow, ConfigurationRow, NodeRow, RunRow } from '../store/schema.js';
import { findPastRuns } from './run-times.js';

const RUNS_PER_PAGE = 2000;
const ALLOCATIONS_PER_PAGE = 20_000;
/** A run with more has only one more than this read. */
export const MOST_ALLOCATIONS_OF_RUN = 200_000;
const MOST_NODE_CHANGES = 200_000;
export const MOST_CONFIGURATIONS = 200;
/** A store that has been silent for longer has no server, or is a copy. */
const QUIET_MS = 60_000;

const RUN_COLUMNS = [
  ...(['id', 'application', 'user_name', 'group_names', 'partition_name', 'queue', 'namespace', 'request'] as const),
  ...(['submitted_at', 'admitted_at', 'started_at', 'outcome', 'allocations'] as const),
];
const ALLOCATION_COLUMNS = [
  ...(['run_id', 'ask_key', 'node', 'resources', 'is_placeholder', 'priority', 'time_limit_ms', 'request'] as const),
  ...(['asked_at', 'ended_at', 'held_ms', 'outcome'] as const),
];

export type PeriodRun = Pick<RunRow, (typeof RUN_COLUMNS)[number]>;
export type PeriodAllocation = Pick<AllocationRow, (typeof ALLOCATION_COLUMNS)[number] | 'started_at'>;

export interface PeriodQuery {
  /** The runs that waited or ran at any time from `since` up to but not including `until`. */
  readonly since: number;
  readonly until: number;
  /** The `next` of the page before. */
  readonly after?: string | undefined;
}

/** What holds for the whole period. */
export interface PeriodSetting {
  /** Up to when the open allocations are known to have run. */
  readonly now: number;
  readonly runs: number;
  /** Of the runs that were submitted within the period. */
  readonly allocations: number;
  /** Up to the present, since the jobs may outlast the period. Both are in order of time. */
  readonly nodes: readonly NodeRow[];
  readonly configurations: readonly ConfigurationRow[];
  /** Of the jobs that had ended before the period. */
  readonly pastRuns: readonly PastRun[];
}

export interface PeriodPage {
  /** On the first page. */
  readonly setting?: PeriodSetting | undefined;
  /** In order of submission. */
  readonly runs: readonly PeriodRun[];
  /** Theirs, by run and in the order of recording, without those that ended before the period. */
  readonly allocations: readonly PeriodAllocation[];
}

export async function readPeriod(store: Store, query: PeriodQuery): Promise<{ page: string; next: string | null }> {
  const [at = -1, id = 0] = query.after?.split('-').map(Number) ?? [];
  const found = await runsOf(store, query)
    .select(RUN_COLUMNS)
    .where(sql<boolean>`(submitted_at, id) > (${at}, ${id})`)
    .orderBy('submitted_at')
    .orderBy('id')
    .limit(RUNS_PER_PAGE + 1)
    .execute();
  let total = 0;
  const fits = ({ allocations }: PeriodRun, index: number): boolean =>
    (total += allocations) <= ALLOCATIONS_PER_PAGE || index === 0;
  const runs = found.slice(0, RUNS_PER_PAGE).filter(fits);
  const allocations = await store.db
    .selectFrom('allocations')
    .select(ALLOCATION_COLUMNS)
    // A replay cannot resize, so it runs a task that was resized at its last size.
    .select(sql<number>`coalesce(first_started_at, started_at)`.as('started_at'))
    .where(sql<boolean>`coalesce(outcome, '') <> 'resized'`)
    .where(sql<boolean>`run_id in (${sql.join([0, ...runs.map((run) => run.id)].map((each) => sql.lit(each)))})`)
    .where(sql<boolean>`coalesce(ended_at, ${query.since}) >= ${query.since}`)
    .orderBy('run_id')
    .orderBy('number')
    .limit(MOST_ALLOCATIONS_OF_RUN + 1)
    .execute();
  const setting = query.after === undefined ? await settingOf(store, query) : undefined;
  const last = runs.length < found.length ? runs.at(-1) : undefined;
  const page: PeriodPage = { setting, runs, allocations };
  return { page: JSON.stringify(page), next: last === undefined ? null : `${last.submitted_at}-${last.id}` };
}

function runsOf({ db }: Store, { since, until }: PeriodQuery) {
  return db
    .selectFrom('runs')
    .where(sql<boolean>`submitted_at < ${until} and coalesce(ended_at, ${since}) >= ${since}`);
}

async function settingOf(store: Store, query: PeriodQuery): Promise<PeriodSetting> {
  const { db } = store;
  const { since, until } = query;
  const size = await runsOf(store, query)
    .select(sql<number>`count(*)`.as('runs'))
    .select(sql<number>`coalesce(sum(allocations) filter (where submitted_at >= ${since}), 0)`.as('allocations'))
    .executeTakeFirstOrThrow();
  const nodes = await db
    .selectFrom('nodes')
    .selectAll()
    .where((where) => where.or([where('ended_at', 'is', null), where('ended_at', '>', since)]))
    .orderBy('started_at')
    .orderBy('name')
    .limit(MOST_NODE_CHANGES + 1)
    .execute();
  if (nodes.length > MOST_NODE_CHANGES) {
    const most = MOST_NODE_CHANGES.toLocaleString('en');
    throw new HistoryError('invalid', `Nodes have changed over ${most} times since then; choose a later start`);
  }
  const inForce = sql<number>`coalesce((select max(started_at) from configurations where started_at <= ${since}), 0)`;
  const configurations = await db
    .selectFrom('configurations')
    .selectAll()
    .where('started_at', '>=', inForce)
    .where('started_at', '<', until)
    .orderBy('started_at')
    .limit(MOST_CONFIGURATIONS + 1)
    .execute();
  const state = await db.selectFrom('history_state').select('complete_until').executeTakeFirstOrThrow();
  const now = Math.min(Date.now(), (state.complete_until || Infinity) + QUIET_MS);
  return { ...size, now, nodes, configurations, pastRuns: await findPastRuns(store, { until: since }) };
}
