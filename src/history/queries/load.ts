// How much was allocated, how much there was, and how many jobs waited, step by step through a period.
import { sql, type RawBuilder } from 'kysely';
import { stepsIn, toSteps } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { storable } from '../store/bulk.js';
import { inSnapshot, type Store } from '../store/open.js';
import { OPEN, SPAN_LIMITS_MS } from '../store/spans.js';
import { allOf, ownedAs, type OwnerFilter } from './filters.js';

export interface LoadQuery extends OwnerFilter {
  readonly partition?: string | undefined;
  readonly since: number;
  /** Not in the future. The last step ends here, and may be shorter than the others. */
  readonly until: number;
  readonly stepMs: number;
}

type Means = Record<string, number>;

export interface LoadPoint {
  readonly at: number;
  readonly allocated: Means;
  readonly capacity: Means;
  readonly waitingJobs: number;
}

/** Alike intervals that begin in one step and end in one step. */
interface Stretches {
  amounts: string;
  first: number;
  last: number;
  count: number;
  /** The sums of how far into those steps they begin and end. */
  starts_ms: number;
  ends_ms: number;
}

export function findLoad(store: Store, query: LoadQuery): Promise<LoadPoint[]> {
  const { partition, user, queue, namespaces } = query;
  const since = sql.lit(query.since);
  const inPartition = partition !== undefined && sql<boolean>`partition_name = ${storable(partition)}`;
  const ofRuns = allOf([ownedAs(query), inPartition]);
  const isNarrowed = [partition, user, queue, namespaces].some((filter) => filter !== undefined);
  const spans = SPAN_LIMITS_MS.map(
    (limit, span) => sql`span = ${sql.lit(span)} and ended_at between ${since} and ${sql.lit(query.until + limit)}`,
  );
  const allocations = [sql`span = ${sql.lit(OPEN)}`, ...spans].map(
    (span) => sql`
      select resources as amounts, started_at as began, ended_at as ended from allocations
      where ${span} and ${isNarrowed ? sql`exists (select 1 from runs where id = run_id and ${ofRuns})` : sql`true`}`,
  );
  const live = [sql`ended_at is null`, sql`ended_at >= ${since}`];
  const nodes = live.map(
    (when) => sql`
      select capacity as amounts, started_at as began, ended_at as ended from nodes
      where ${when} and ${allOf([inPartition])}`,
  );
  const waits = live.map(
    (when) => sql`
      select '{"jobs":1}' as amounts, submitted_at as began, coalesce(started_at, ended_at) as ended from runs
      where ${when} and ${ofRuns}`,
  );
  return inSnapshot(store, async (within) => {
    const allocated = await meansOf(within, allocations, query);
    const capacity = await meansOf(within, nodes, query);
    const waiting = await meansOf(within, waits, query);
    return allocated.map((means, step) => ({
      at: query.since + step * query.stepMs,
      allocated: means,
      capacity: capacity[step] ?? {},
      waitingJobs: waiting[step]?.jobs ?? 0,
    }));
  });
}

/** Each part selects `amounts`, which were held from `began` until `ended`, or still are. */
async function meansOf({ db }: Store, parts: readonly RawBuilder<unknown>[], query: LoadQuery): Promise<Means[]> {
  // As literals they are integers to both databases, and so is a quotient of them.
  const [since, until, step] = [sql.lit(query.since), sql.lit(query.until), sql.lit(query.stepMs)];
  const { rows } = await sql<Stretches>`
    select amounts, held_from / ${step} as first, held_to / ${step} as last, count(*) as count,
      sum(held_from % ${step}) as starts_ms, sum(held_to % ${step}) as ends_ms
    from (
      select amounts, case when began > ${since} then began else ${since} end - ${since} as held_from,
        case when ended < ${until} then ended else ${until} end - ${since} as held_to
      from (${sql.join(parts, sql` union all `)}) as whole
      where began < ${until} and coalesce(ended, ${until}) > ${since}
    ) as clipped group by 1, 2, 3`.execute(db);
  return spread(rows, query);
}

/** In exact integers, so that a step in which nothing was held comes to zero. */
function spread(rows: readonly Stretches[], { since, until, stepMs }: LoadQuery): Means[] {
  const steps = Math.ceil((until - since) / stepMs);
  const zeros = (): bigint[] => new Array<bigint>(steps + 1).fill(0n);
  // By type: how the level changes as each step begins, and what its edges add to that level's share.
  const series = new Map<string, { changes: bigint[]; edges: bigint[] }>();
  const add = (values: bigint[], at: number, amount: bigint): void => void (values[at] = (values[at] ?? 0n) + amount);
  for (const { amounts, first, last, count, starts_ms, ends_ms } of rows) {
    for (const [type, amount] of Object.entries(JSON.parse(amounts) as Resources)) {
      const own = series.get(type) ?? { changes: zeros(), edges: zeros() };
      series.set(type, own);
      const each = toSteps(type, amount);
      add(own.changes, first, each * BigInt(count));
      add(own.changes, last, -each * BigInt(count));
      add(own.edges, first, -each * BigInt(starts_ms));
      add(own.edges, last, each * BigInt(ends_ms));
    }
  }
  const levels = new Map<string, bigint>();
  return Array.from({ length: steps }, (_, step) => {
    const lengthMs = Math.min(stepMs, until - since - step * stepMs);
    const means = Array.from(series, ([type, { changes, edges }]) => {
      const level = (levels.get(type) ?? 0n) + (changes[step] ?? 0n);
      levels.set(type, level);
      const held = level * BigInt(stepMs) + (edges[step] ?? 0n);
      return [type, Number((Number(held) / stepsIn(type) / lengthMs).toFixed(3))] as const;
    });
    return Object.fromEntries(means);
  });
}
