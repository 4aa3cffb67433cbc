// Allot's own runs, as YARN's readers ask for them.
import { sql } from 'kysely';
import type { Resources } from '../../resources/quantity.js';
import type { Run, RunOutcome } from '../model.js';
import { allOf } from '../queries/filters.js';
import { viewsOfRuns } from '../queries/views.js';
import { storable } from '../store/bulk.js';
import { inSnapshot, type Store } from '../store/open.js';
import { DAY_MS } from '../usage-sum.js';
import type { Page } from './published.js';

const MOST_RUNS_OF_A_FLOW = 1000;

/** Names match whole, and bounds are inclusive. */
export interface RunQuery {
  readonly id?: number | undefined;
  readonly application?: string | undefined;
  readonly user?: string | undefined;
  readonly queue?: string | undefined;
  /** That of a run without one is its application's id. */
  readonly name?: string | undefined;
  /** Null stands for those that have not ended. */
  readonly outcomes?: readonly (RunOutcome | null)[] | undefined;
  readonly since?: number | undefined;
  readonly until?: number | undefined;
  readonly endedSince?: number | undefined;
  readonly endedUntil?: number | undefined;
  /** The first of the page. */
  readonly from?: Pick<Run, 'submittedAt' | 'id'> | undefined;
  readonly limit: number;
}

export interface HoldingRun extends Run {
  /** Its running allocations, by size. */
  readonly holds: readonly { readonly resources: Resources; readonly count: number }[];
}

/** The last submitted first. */
export function pageRuns(store: Store, query: RunQuery): Promise<Page<HoldingRun, RunQuery['from']>> {
  const { id, application, user, queue, name, outcomes, since, until, endedSince, endedUntil, from, limit } = query;
  const wanted = allOf([
    id !== undefined && sql`id = ${id}`,
    application !== undefined && sql`application = ${storable(application)}`,
    user !== undefined && sql`user_name = ${storable(user)}`,
    queue !== undefined && sql`queue = ${storable(queue)}`,
    name !== undefined && sql`coalesce(name, application) = ${storable(name)}`,
    outcomes !== undefined &&
      sql`coalesce(outcome, '') in (${sql.join(['none', ...outcomes.map((each) => each ?? '')])})`,
    since !== undefined && sql`submitted_at >= ${since}`,
    until !== undefined && sql`submitted_at <= ${until}`,
    endedSince !== undefined && sql`coalesce(ended_at, 0) >= ${endedSince}`,
    endedUntil !== undefined && sql`coalesce(ended_at, 0) <= ${endedUntil}`,
    from !== undefined && sql`(submitted_at, id) <= (${from.submittedAt}, ${from.id})`,
  ]);
  return inSnapshot(store, async (within) => {
    const inOrder = within.db.selectFrom('runs').orderBy('submitted_at', 'desc').orderBy('id', 'desc');
    const ids = inOrder
      .select('id')
      .where(wanted)
      .limit(limit + 1);
    const rows = await inOrder.selectAll().where('id', 'in', ids).execute();
    const runs = await viewsOfRuns(within, rows.slice(0, limit));
    const next = rows[limit];
    return { items: await withHolds(within, runs), next: next && { id: next.id, submittedAt: next.submitted_at } };
  });
}

async function withHolds({ db }: Store, runs: readonly Run[]): Promise<HoldingRun[]> {
  const live = runs.filter(({ endedAt }) => endedAt === null).map(({ id }) => sql.lit(id));
  const running = db
    .selectFrom('allocations')
    .select(['run_id', 'resources', sql<number>`count(*)`.as('count')])
    .where(sql<boolean>`ended_at is null and run_id in (${sql.join(live)})`)
    .groupBy(['run_id', 'resources']);
  const sizes = live.length > 0 ? await running.execute() : [];
  return runs.map((run) => ({
    ...run,
    holds: sizes
      .filter(({ run_id }) => run_id === run.id)
      .map(({ resources, count }) => ({ resources: JSON.parse(resources) as Resources, count })),
  }));
}

/** One user's runs of one name, on one UTC day. */
export interface Flow {
  /** Its first millisecond. */
  readonly day: number;
  readonly user: string;
  readonly name: string;
  /** When they were submitted, the latest first. */
  readonly runs: number[];
}

export interface FlowQuery {
  readonly since: number;
  readonly until: number;
  /** The first of the page. */
  readonly from?: Omit<Flow, 'runs'> | undefined;
  readonly limit: number;
}

/** The latest day first, and then by user and name. A page holds some of one day. */
export async function pageFlows({ db }: Store, query: FlowQuery): Promise<Page<Flow, FlowQuery['from']>> {
  const { since, from, limit } = query;
  const until = Math.min(query.until, (from?.day ?? Infinity) + DAY_MS - 1);
  const inPeriod = db.selectFrom('runs').where('submitted_at', '>=', since).where('submitted_at', '<=', until);
  const last = await inPeriod.select('submitted_at').orderBy('submitted_at', 'desc').limit(1).executeTakeFirst();
  if (last === undefined) return { items: [], next: undefined };
  const day = Math.floor(last.submitted_at / DAY_MS) * DAY_MS;
  const wanted = allOf([
    sql`submitted_at between ${day} and ${last.submitted_at}`,
    from?.day === day &&
      sql`(user_name, coalesce(name, application)) >= (${storable(from.user)}, ${storable(from.name)})`,
  ]);
  const { rows } = await sql<{ user_name: string; flow: string; submitted_at: number; place: number }>`
    select * from (
      select *, dense_rank() over (order by user_name, flow) as place,
        row_number() over (partition by user_name, flow order by submitted_at desc) as age
      from (select distinct user_name, coalesce(name, application) as flow, submitted_at from runs where ${wanted}) as given
    ) as ranked where place <= ${limit + 1} and age <= ${MOST_RUNS_OF_A_FLOW} order by place, age`.execute(db);
  const flows: Flow[] = [];
  for (const { user_name, flow, submitted_at, place } of rows) {
    (flows[place - 1] ??= { day, user: user_name, name: flow, runs: [] }).runs.push(submitted_at);
  }
  return { items: flows.slice(0, limit), next: flows[limit] ?? { day: day - DAY_MS, user: '', name: '' } };
}

/** Every type that a node has had, also those that this server has not met. */
export async function listResourceTypes({ db }: Store): Promise<string[]> {
  const rows = await db.selectFrom('nodes').select('capacity').distinct().execute();
  return [...new Set(rows.flatMap(({ capacity }) => Object.keys(JSON.parse(capacity) as Resources)))];
}
