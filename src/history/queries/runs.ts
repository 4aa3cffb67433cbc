// Lists runs.
import { sql } from 'kysely';
import type { Run, RunState } from '../model.js';
import type { Store } from '../store/open.js';
import { allOf, contains, ownedAs, type OwnerFilter } from './filters.js';
import { viewsOfRuns } from './views.js';

export interface RunFilter extends OwnerFilter {
  readonly states?: readonly RunState[] | undefined;
  /** Any part of the name. */
  readonly name?: string | undefined;
  /** Those that waited or ran at any time from `since` up to but not including `until`. */
  readonly since?: number | undefined;
  readonly until?: number | undefined;
  /** The last run of the page before. */
  readonly after?: Pick<Run, 'submittedAt' | 'id'> | undefined;
  readonly limit: number;
}

const STATE = sql`coalesce(outcome, case when running_since is null then 'waiting' else 'running' end)`;

/** Newest first. */
export async function listRuns(store: Store, filter: RunFilter): Promise<Run[]> {
  const { states, name, since, until, after, limit } = filter;
  const wanted = allOf([
    ownedAs(filter),
    states !== undefined && sql`${STATE} in (${sql.join(['', ...states])})`,
    name !== undefined && contains(sql`name`, name, store.engine),
    since !== undefined && sql`coalesce(ended_at, ${since}) >= ${since}`,
    until !== undefined && sql`submitted_at < ${until}`,
    after !== undefined && sql`(submitted_at, id) < (${after.submittedAt}, ${after.id})`,
  ]);
  const inOrder = store.db.selectFrom('runs').orderBy('submitted_at', 'desc').orderBy('id', 'desc');
  const ids = inOrder.select('id').where(wanted).limit(limit);
  return viewsOfRuns(store, await inOrder.selectAll().where('id', 'in', ids).execute());
}
