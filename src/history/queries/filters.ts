// Conditions on the columns that runs and daily totals share.
import { sql, type RawBuilder } from 'kysely';
import type { SeenNamespace } from '../model.js';
import { storable } from '../store/bulk.js';

export type Condition = RawBuilder<boolean>;

export interface OwnerFilter {
  readonly user?: string | undefined;
  /** The full path of a queue, which stands for those below it too. */
  readonly queue?: string | undefined;
  /** Those that the reader may see, if not all. */
  readonly namespaces?: readonly SeenNamespace[] | undefined;
}

export function allOf(conditions: readonly (Condition | false)[]): Condition {
  return sql<boolean>`${sql.join([sql`true`, ...conditions.filter((each) => each !== false)], sql` and `)}`;
}

/** `time` is when a row began. By default the rows are runs. */
export function ownedAs({ user, queue, namespaces }: OwnerFilter, time?: RawBuilder<unknown>): Condition {
  const path = queue === undefined ? undefined : storable(queue).toLowerCase();
  return allOf([
    user !== undefined && sql`user_name = ${storable(user)}`,
    path !== undefined && sql`(queue = ${path} or queue like ${`${literally(path)}.%`} escape '!')`,
    // This lets the partial index be used.
    namespaces !== undefined && sql`namespace <> ''`,
    namespaces !== undefined && inNamespaces(namespaces, time),
  ]);
}

/** What is older than a namespace belonged to an earlier one with the same name. */
export function inNamespaces(
  namespaces: readonly SeenNamespace[],
  time: RawBuilder<unknown> = sql`submitted_at`,
): Condition {
  if (namespaces.length === 0) return sql`false`;
  const names = namespaces.map(({ name }) => name);
  const creations = namespaces.map(({ name, createdAt }) => sql`when ${name} then ${sql.lit(createdAt)}`);
  return sql`namespace in (${sql.join(names)}) and ${time} >= case namespace ${sql.join(creations, sql` `)} end`;
}

/** Letters from A to Z match in either case. */
export function contains(within: RawBuilder<unknown>, text: string, engine: 'sqlite' | 'postgres'): Condition {
  const like = engine === 'postgres' ? sql`ilike` : sql`like`;
  return sql`${within} ${like} ${`%${literally(storable(text))}%`} escape '!'`;
}

function literally(text: string): string {
  return text.replace(/[!%_]/g, '!$&');
}
