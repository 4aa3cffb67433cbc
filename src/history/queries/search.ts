// Finds live and finished runs by words and by state, in any order.
import { sql, type RawBuilder } from 'kysely';
import { withoutModels } from '../../resources/models.js';
import type { Resources } from '../../resources/quantity.js';
import type { Run, RUN_SORTS, RunState } from '../model.js';
import { inSnapshot, type Store } from '../store/open.js';
import { allOf, contains, ownedAs, type Condition, type OwnerFilter } from './filters.js';
import { viewsOfRuns } from './views.js';

type Sort = (typeof RUN_SORTS)[number];
/** A run's value of what is sorted by, and its id. */
export type Place = readonly [value: number | string, id: number];

export interface RunSearch extends OwnerFilter {
  /** Each must be part of the job's id, name, user or queue. */
  readonly words: readonly string[];
  readonly states?: readonly RunState[] | undefined;
  readonly since?: number | undefined;
  readonly until?: number | undefined;
  readonly sort: Sort;
  readonly order: 'asc' | 'desc';
  /** What has not ended is measured up to this. The same for all pages, or runs would move between them. */
  readonly now: number;
  readonly after?: Place | undefined;
  readonly limit: number;
}

export interface FoundRun extends Run {
  readonly place: Place;
  /** Of its first allocation. */
  readonly resources: Resources | null;
  readonly tasksStarted: number;
}

const SEARCHED = sql`(namespace || '/' || application || ' ' || coalesce(name, '') || ' ' || user_name || ' ' || queue)`;

export function sortsByText(sort: Sort): boolean {
  return sort === 'name' || sort === 'user' || sort === 'queue';
}

export function searchRuns(store: Store, search: RunSearch): Promise<FoundRun[]> {
  const { words, states, since, until, sort, order, now, after, limit } = search;
  const value = valueOf(sort, sql.lit(now));
  const wanted = allOf([
    ownedAs(search),
    states !== undefined && isInAny(states),
    ...words.map((word) => contains(SEARCHED, word, store.engine)),
    since !== undefined && sql`coalesce(ended_at, ${since}) >= ${since}`,
    until !== undefined && sql`submitted_at < ${until}`,
    after !== undefined && sql`(${value}, id) ${sql.raw(order === 'asc' ? '>' : '<')} (${after[0]}, ${after[1]})`,
  ]);
  return inSnapshot(store, async (within) => {
    const inOrder = within.db.selectFrom('runs').orderBy(value, order).orderBy('id', order);
    const rows = await inOrder
      .selectAll()
      .select([
        value.as('sorted_by'),
        sql<string | null>`(select resources from allocations where run_id = runs.id and number = 1)`.as('resources'),
        sql<number>`(select count(distinct ask_key) from allocations where run_id = runs.id and is_placeholder = 0)`.as(
          'tasks',
        ),
      ])
      .where('id', 'in', inOrder.select('id').where(wanted).limit(limit))
      .execute();
    const runs = await viewsOfRuns(within, rows);
    return rows.map((row, at) => ({
      ...(runs[at] as Run),
      place: [row.sorted_by, row.id],
      resources: row.resources === null ? null : withoutModels(JSON.parse(row.resources) as Resources),
      tasksStarted: row.tasks,
    }));
  });
}

function valueOf(sort: Sort, now: RawBuilder<number>): RawBuilder<number | string> {
  const until = sql`coalesce(ended_at, ${now})`;
  // The same as `timesOf`.
  const ran = sql<number>`(ran_ms + case when running_since < ${until} then ${until} - running_since else 0 end)`;
  const values: Record<Sort, RawBuilder<number | string>> = {
    submitted: sql`submitted_at`,
    ended: sql`coalesce(ended_at, ${now})`,
    waited: sql`(${until} - submitted_at - ${ran})`,
    ran: ran,
    // A cursor holds it, so it must be short.
    name: sql`lower(substr(coalesce(name, application), 1, 256))`,
    user: sql`substr(user_name, 1, 256)`,
    queue: sql`substr(queue, 1, 1024)`,
    priority: sql`priority`,
  };
  return values[sort];
}

function isInAny(states: readonly RunState[]): Condition {
  const each = states.map((state) => {
    if (state === 'running') return sql`(ended_at is null and running_since is not null)`;
    return state === 'waiting' ? sql`(ended_at is null and running_since is null)` : sql`outcome = ${state}`;
  });
  return sql`(${sql.join(each, sql` or `)})`;
}
