// Adds up allocations in the database, clipped to a period, for what the daily totals do not cover.
import { sql, type RawBuilder } from 'kysely';
import type { Resources } from '../../resources/quantity.js';
import type { Store } from '../store/open.js';
import { OPEN, SPAN_LIMITS_MS } from '../store/spans.js';
import { DAY_MS, type Alike } from '../usage-sum.js';
import type { Condition } from './filters.js';

export interface HeldQuery {
  readonly which: 'open' | 'closed';
  /** From `since` up to but not including `until`, which is not in the future. */
  readonly since: number;
  readonly until: number;
  /** What to group by, from the columns of `runs`. */
  readonly heading: RawBuilder<string>;
  readonly ofRuns: Condition;
  readonly limit: number;
}

interface Row {
  heading: string;
  resources: string;
  first_day: number;
  last_day: number;
  is_preempted: number;
  count: number;
  starts_ms: number;
  ends_ms: number;
  preemptions: number;
  waits: string | null;
}

export async function findHeld({ db }: Store, query: HeldQuery): Promise<(Alike & { heading: string })[]> {
  // As literals they are integers to both databases, and so is a quotient of them.
  const [since, until, day] = [sql.lit(query.since), sql.lit(query.until), sql.lit(DAY_MS)];
  const overlapping = (condition: RawBuilder<unknown>): RawBuilder<unknown> => sql`
    select run_id, resources,
      case when started_at > ${since} then started_at else ${since} end as held_from,
      case when ended_at < ${until} then ended_at else ${until} end as held_to,
      case when outcome = 'preempted' then 1 else 0 end as is_preempted,
      case when started_at >= ${since} and is_placeholder = 0 and first_started_at is null
        then started_at - asked_at end as waited
    from allocations where ${condition} and started_at < ${until}`;
  const closed = SPAN_LIMITS_MS.map(
    (limit, span) => sql`span = ${sql.lit(span)} and ended_at between ${since} and ${sql.lit(query.until + limit)}`,
  );
  const parts = (query.which === 'open' ? [sql`span = ${sql.lit(OPEN)}`] : closed).map(overlapping);
  // First by run, so that a run is looked up once and not for each of its allocations.
  const { rows } = await sql<Row>`
    select ${query.heading} as heading, resources, is_preempted, first_day, last_day,
      sum(count) as count, sum(starts_ms) as starts_ms, sum(ends_ms) as ends_ms, sum(preemptions) as preemptions,
      string_agg(by_run.waits, ',') as waits
    from (
      select run_id, resources, is_preempted, held_from / ${day} as first_day, held_to / ${day} as last_day,
        count(*) as count, sum(held_from % ${day}) as starts_ms, sum(held_to % ${day}) as ends_ms,
        sum(case when held_to < ${until} then is_preempted else 0 end) as preemptions,
        string_agg(cast(waited as text), ',') as waits
      from (${sql.join(parts, sql` union all `)}) as held group by 1, 2, 3, 4, 5
    ) as by_run cross join runs
    where runs.id = by_run.run_id and ${query.ofRuns}
    group by 1, 2, 3, 4, 5 limit ${query.limit}`.execute(db);
  return rows.map((row) => ({
    heading: row.heading,
    resources: JSON.parse(row.resources) as Resources,
    count: row.count,
    firstDay: row.first_day,
    lastDay: row.last_day,
    startsMs: row.starts_ms,
    endsMs: row.ends_ms,
    arePreempted: row.is_preempted === 1,
    preemptions: row.preemptions,
    waitsMs: JSON.parse(`[${row.waits ?? ''}]`) as number[],
  }));
}
