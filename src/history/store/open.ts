// Opens a store of either kind, and brings its schema up to date.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Kysely, PostgresDialect, sql, type Dialect } from 'kysely';
import { compareWith, migrate, type Engine } from '../../sql/migrations.js';
import { describeLocation, isPostgresUrl } from '../location.js';
import { HistoryError } from '../model.js';
import { MIGRATIONS } from './migrations.js';
import type { Tables } from './schema.js';

export interface Store {
  readonly db: Kysely<Tables>;
  readonly engine: Engine;
  /** The time by the server's clock at which the operation was asked for. Default: the system's. */
  readonly now?: number | undefined;
}

const CONNECT_MS = 5000;
/** After this, a connection that has gone silent is given up. */
const QUERY_MS = 120_000;
const SQLITE_CACHE_KIB = 32 * 1024;
/** A long read lets the log grow. This much of it is kept on disk afterwards. */
const SQLITE_LOG_BYTES = 64 * 2 ** 20;

/** A location is a `postgres://` URL or the path of a SQLite file. */
export async function openStore(location: string): Promise<Store> {
  const engine = isPostgresUrl(location) ? 'postgres' : 'sqlite';
  const db = new Kysely<Tables>({ dialect: await (engine === 'postgres' ? postgres(location) : sqlite(location)) });
  const pragmas = async (...settings: string[]): Promise<void> => {
    for (const setting of engine === 'sqlite' ? settings : []) await sql.raw(`pragma ${setting}`).execute(db);
  };
  try {
    await pragmas(`busy_timeout = ${CONNECT_MS}`, `cache_size = -${SQLITE_CACHE_KIB}`, 'temp_store = memory');
    const age = await compareWith(db, engine, MIGRATIONS);
    if (age === 'newer') {
      const advice = 'Upgrade, or name another with --history';
      throw new HistoryError(
        'newer',
        `${describeLocation(location)} was written by a newer release of Allot. ${advice}`,
      );
    }
    await pragmas('journal_mode = wal', 'synchronous = full', `journal_size_limit = ${SQLITE_LOG_BYTES}`);
    if (age === 'older') await migrate(db, engine, MIGRATIONS);
    return { db, engine };
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

export function inTransaction<Result>(store: Store, action: (store: Store) => Promise<Result>): Promise<Result> {
  return store.db.transaction().execute((db) => whileAttended({ ...store, db }, action));
}

/** For a read of several statements, which must agree with each other. */
export function inSnapshot<Result>(store: Store, action: (store: Store) => Promise<Result>): Promise<Result> {
  const transaction = store.db.transaction();
  const isolated = store.engine === 'postgres' ? transaction.setIsolationLevel('repeatable read') : transaction;
  return isolated.execute((db) => whileAttended({ ...store, db }, action));
}

/**
 * A server that has vanished in a transaction must not keep its successor waiting. This is no setting of the
 * connection, since PgBouncer would refuse that.
 */
async function whileAttended<Result>(store: Store, action: (store: Store) => Promise<Result>): Promise<Result> {
  if (store.engine === 'postgres') {
    await sql`set local idle_in_transaction_session_timeout = ${sql.lit(QUERY_MS)}`.execute(store.db);
  }
  return action(store);
}

async function sqlite(path: string): Promise<Dialect> {
  const { sqliteDialect } = await import('../../sql/sqlite.js');
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    // SQLite gives its side files this one's mode. A file that exists is not opened: closing it would drop its locks.
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
  return sqliteDialect(path);
}

async function postgres(connectionString: string): Promise<Dialect> {
  const { connectToPostgres } = await import('./postgres.js');
  const pool = await connectToPostgres(connectionString, {
    max: 1,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: QUERY_MS,
    fallback_application_name: 'allot',
  });
  return new PostgresDialect({ pool });
}
