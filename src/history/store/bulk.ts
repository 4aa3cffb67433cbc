// Many rows in one statement. They travel as one JSON text, which costs a fraction of binding each value.
import { sql, type RawBuilder } from 'kysely';
import type { Store } from './open.js';
import type { Tables } from './schema.js';

type Column<Table extends keyof Tables> = keyof Tables[Table] & string;

/** PostgreSQL refuses a NUL or half of a surrogate pair. The first branch steps over an escaped backslash. */
const UNSTORABLE = /\\\\|\\u0000|\\ud[89a-f][\da-f]{2}/g;

/** The text as it is once stored. */
export function storable(text: string): string {
  return text.replace(/[\0\p{Surrogate}]/gu, '\ufffd');
}

function asTable(
  { engine }: Store,
  table: string,
  columns: readonly string[],
  rows: readonly object[],
): RawBuilder<unknown> {
  const encode = (value: unknown): string =>
    JSON.stringify(value).replace(UNSTORABLE, (found) => (found === '\\\\' ? found : '\ufffd'));
  if (engine === 'postgres') return sql`json_populate_recordset(null::${sql.id(table)}, ${encode(rows)})`;
  const lists = (rows as readonly Record<string, unknown>[]).map((row) => columns.map((column) => row[column]));
  const values = columns.map((column, index) => sql`value ->> ${sql.lit(index)} as ${sql.id(column)}`);
  // The limit keeps SQLite from merging the two, after which it would build each row's text again for every column.
  return sql`(select ${sql.join(values)} from (select jsonb(value) as value from json_each(${encode(lists)}) limit -1))`;
}

/** The rows that match any of the keys, which all have the same columns. */
export async function fetchAll<Table extends keyof Tables, Selected extends Column<Table> = Column<Table>>(
  store: Store,
  table: Table,
  keys: readonly Partial<Tables[Table]>[],
  condition: RawBuilder<unknown> = sql`true`,
  selected?: readonly Selected[],
): Promise<Pick<Tables[Table], Selected>[]> {
  if (keys[0] === undefined) return [];
  const columns = Object.keys(keys[0]);
  const matches = columns.map((column) => sql`${sql.id(table, column)} = ${sql.id('wanted', column)}`);
  const list = selected ? sql.join(selected.map((column) => sql.id(table, column))) : sql`${sql.id(table)}.*`;
  // To SQLite, a cross join also says which side to begin with.
  const query = sql<Pick<Tables[Table], Selected>>`
    select ${list} from ${asTable(store, table, columns, keys)} as wanted cross join ${sql.id(table)}
    where ${sql.join([...matches, condition], sql` and `)}`;
  return (await query.execute(store.db)).rows;
}

/** Inserts the rows, or replaces those with the same key. No two may have the same key. */
export async function putAll<Table extends keyof Tables>(
  store: Store,
  table: Table,
  key: readonly Column<Table>[],
  rows: readonly Tables[Table][],
  changeable?: readonly Column<Table>[],
): Promise<void> {
  if (rows[0] === undefined) return;
  const columns = Object.keys(rows[0]) as Column<Table>[];
  const list = (names: readonly string[]): RawBuilder<unknown> => sql.join(names.map((name) => sql.id(name)));
  const changes = (changeable ?? columns.filter((column) => !key.includes(column))).map(
    (column) => sql`${sql.id(column)} = ${sql.id('excluded', column)}`,
  );
  await sql`
    insert into ${sql.id(table)} (${list(columns)})
    select ${list(columns)} from ${asTable(store, table, columns, rows)} as given where true
    on conflict (${list(key)}) do update set ${sql.join(changes)}`.execute(store.db);
}
