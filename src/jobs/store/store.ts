import { statSync } from 'node:fs';
import { join } from 'node:path';
import { Kysely, sql } from 'kysely';
import type { Logger } from 'pino';
import { messageOf } from '../../runtime/errors.js';
import { Refusal } from '../../runtime/callers.js';
import { causeOfFailure, isDamage, isSqliteError, storageProblemOf } from '../../runtime/storage-failures.js';
import { FileReplacedError } from '../../sql/file-identity.js';
import { compareWith, migrate } from '../../sql/migrations.js';
import { sqliteDialect } from '../../sql/sqlite.js';
import { MIGRATIONS } from './migrations.js';
import type { Db, Tables } from './schema.js';

type Action<Result = unknown> = (db: Db) => Promise<Result>;

interface Fact {
  readonly write: Action;
  readonly onStored: (() => void) | undefined;
}

interface Request {
  readonly write: Action;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: Error) => void;
}

export interface StoreOptions {
  /** Throws if the directory is no longer this server's, and nothing is then written. */
  readonly requireOwnership?: () => void;
  /** False does not wait for the disk, for a store that ends with its process. */
  readonly isDurable?: boolean;
}

export const DATABASE_FILE = 'allot.db';
const RETRY_DELAY_MS = 1000;

/** The database. All that is written in one turn of the event loop shares one transaction, and so one sync to disk. */
export class Store {
  onFailureChange: (() => void) | undefined;
  readonly #db: Db;
  readonly #path: string;
  readonly #requireOwnership: () => void;
  readonly #logger: Logger;
  #facts = new Map<object, Fact>();
  #requests: Request[] = [];
  #nextFlush: NodeJS.Immediate | undefined;
  #retry: NodeJS.Timeout | undefined;
  #writeFailure: unknown;
  /** Unlike other failures, this is not over when the next write succeeds. */
  #damage: unknown;
  /** Of the file, as this server's last transaction left it. */
  #modifiedAt: number | undefined;
  #hasFailedToRead = false;
  #closed = false;

  private constructor(db: Db, path: string, logger: Logger, requireOwnership: () => void) {
    this.#db = db;
    this.#path = path;
    this.#requireOwnership = requireOwnership;
    this.#modifiedAt = modificationTimeOf(path);
    this.#logger = logger;
  }

  static async open(dataDir: string, logger: Logger, options: StoreOptions = {}): Promise<Store> {
    const { requireOwnership = () => undefined, isDurable = true } = options;
    const path = join(dataDir, DATABASE_FILE);
    const db = new Kysely<Tables>({ dialect: sqliteDialect(path) });
    try {
      if ((await compareWith(db, 'sqlite', MIGRATIONS)) === 'newer') {
        throw new Refusal(
          'conflict',
          `${path} was written by a newer release of Allot. Upgrade, or use another --data-dir.`,
        );
      }
      for (const pragma of ['journal_mode = wal', `synchronous = ${isDurable ? 'full' : 'off'}`, 'foreign_keys = on']) {
        await sql.raw(`pragma ${pragma}`).execute(db);
      }
      await migrate(db, 'sqlite', MIGRATIONS);
      return new Store(db, path, logger, requireOwnership);
    } catch (error) {
      await db.destroy();
      if (error instanceof Refusal) throw error;
      throw new Refusal('unavailable', `Cannot open ${path} (${messageOf(error)}): ${causeOfFailure(error)}`);
    }
  }

  /** The error that keeps the database from being written, if any does. */
  get failure(): unknown {
    return this.#writeFailure ?? this.#damage;
  }

  /**
   * Stores something that has already happened, trying for as long as it takes. Of the facts that wait with the same
   * `key`, only the last is written.
   */
  record(write: Action, { key = {}, onStored }: { key?: object; onStored?: () => void } = {}): void {
    if (this.#closed) return;
    this.#facts.set(key, { write, onStored });
    this.#scheduleFlush();
  }

  /** Resolves when this, and all recorded before it, is on disk. If it is refused, it is not tried again. */
  async commit<Result>(write: Action<Result>): Promise<Result> {
    this.#requireOpen();
    this.#scheduleFlush();
    return (await new Promise<unknown>((resolve, reject) => this.#requests.push({ write, resolve, reject }))) as Result;
  }

  async flushed(): Promise<void> {
    await this.commit(() => Promise.resolve());
  }

  /** Whether something has been recorded that is not stored yet. */
  get isBehind(): boolean {
    return this.#facts.size > 0;
  }

  /** Sees all that has been recorded, unless the disk refuses it. */
  async read<Result>(query: Action<Result>): Promise<Result> {
    if (this.isBehind) await this.flushed().catch(() => undefined);
    this.#requireOpen();
    return query(this.#db).catch((error: unknown) => {
      if (!isSqliteError(error)) throw error;
      if (!this.#hasFailedToRead) this.#logger.error({ cause: messageOf(error) }, 'The database cannot be read');
      this.#hasFailedToRead = true;
      if (isDamage(error)) this.#damage = error;
      throw new Refusal(
        'unavailable',
        `The server cannot read its database, ${DATABASE_FILE}: ${causeOfFailure(error)}`,
      );
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#flush();
    // libsql keeps the file open until its statements are collected, so the log is folded in here and not on closing.
    // It must not be folded into a file that someone has overwritten with a backup.
    if (!(this.#writeFailure instanceof FileReplacedError))
      await sql`pragma wal_checkpoint(truncate)`.execute(this.#db).catch(() => undefined);
    await this.#db.destroy();
  }

  #requireOpen(): void {
    if (this.#closed) throw new Refusal('unavailable', 'The server is stopping');
  }

  #scheduleFlush(): void {
    this.#nextFlush ??= setImmediate(() => void this.#flush());
  }

  async #flush(): Promise<void> {
    clearImmediate(this.#nextFlush);
    clearTimeout(this.#retry);
    const [facts, requests] = [this.#facts, this.#requests];
    [this.#facts, this.#requests, this.#nextFlush] = [new Map<object, Fact>(), [], undefined];
    const results: unknown[] = [];
    try {
      await this.#transact(async (db) => {
        // Only a real write shows that a failure is over, and this one changes nothing.
        if (this.#writeFailure !== undefined) await sql`pragma user_version = 0`.execute(db);
        for (const fact of facts.values()) await fact.write(db);
        for (const request of requests) results.push(await request.write(db));
      });
    } catch (error) {
      this.#failed(facts, requests, error);
      return;
    }
    if (this.#writeFailure !== undefined) this.#setWriteFailure(undefined);
    for (const fact of facts.values()) fact.onStored?.();
    requests.forEach((request, index) => request.resolve(results[index]));
  }

  async #transact(write: Action): Promise<void> {
    this.#requireOwnership();
    // A copy over the file keeps its inode. Nothing but this server's own checkpoints may change it.
    if (modificationTimeOf(this.#path) !== this.#modifiedAt) throw new FileReplacedError(this.#path);
    const changes = this.#db.transaction().execute(write);
    await changes.finally(() => (this.#modifiedAt = modificationTimeOf(this.#path) ?? this.#modifiedAt));
  }

  #setWriteFailure(error: unknown): void {
    this.#writeFailure = error;
    if (isDamage(error)) this.#damage = error;
    this.onFailureChange?.();
  }

  #failed(facts: Map<object, Fact>, requests: readonly Request[], error: unknown): void {
    if (this.#writeFailure === undefined)
      this.#logger.error({ cause: messageOf(error) }, 'The database cannot be written');
    this.#setWriteFailure(error);
    this.#facts = new Map([...facts, ...this.#facts]);
    if (this.#facts.size > 0 && !this.#closed) this.#retry = setTimeout(() => this.#scheduleFlush(), RETRY_DELAY_MS);
    const refusal = new Refusal('unavailable', storageProblemOf(error).message);
    for (const request of requests) request.reject(refusal);
  }
}

function modificationTimeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs;
}
