import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { cautiousNow, EXPIRE_EVERY_MS } from '../../runtime/clocks.js';
import type { Runtime } from '../../runtime/runtime.js';
import { FileReplacedError } from '../../sql/file-identity.js';
import type { Store } from '../../jobs/store/store.js';
import { logDirectoryOf } from './output-files.js';

const JOBS_PER_STEP = 100;

/** Every hour until it is closed, removes the jobs that ended more than `allot.jobs.retentionDays` ago, and their logs. */
export class Retention {
  readonly #dataDir: string;
  readonly #store: Store;
  readonly #runtime: Runtime;
  readonly #timer: NodeJS.Timeout;
  #sweeps = Promise.resolve();
  #closed = false;

  constructor(dataDir: string, store: Store, runtime: Runtime, logger: Logger) {
    this.#dataDir = dataDir;
    this.#store = store;
    this.#runtime = runtime;
    const sweepInTurn = (): void => {
      this.#sweeps = this.#sweeps
        .then(() => this.#sweep())
        .catch((error: unknown) => logger.warn({ err: error }, 'Old jobs could not be removed'));
    };
    this.#timer = setInterval(sweepInTurn, EXPIRE_EVERY_MS).unref();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    await this.#sweeps;
  }

  async #sweep(): Promise<void> {
    const cutoff = cautiousNow() - this.#runtime.settings.jobRetentionMs;
    while (!this.#closed) {
      // A directory that has been replaced holds another server's logs under the same ids. A full one needs the room.
      if (this.#store.failure instanceof FileReplacedError) return;
      const old = await this.#store.read((db) =>
        db.selectFrom('jobs').select('id').where('ended_at', '<', cutoff).limit(JOBS_PER_STEP).execute(),
      );
      const ids = old.map(({ id }) => id);
      if (ids.length === 0) return;
      // Logs go first, since the row is all that leads to them.
      for (const id of ids) await rm(join(this.#dataDir, logDirectoryOf(id)), { recursive: true, force: true });
      await this.#store.commit((db) => db.deleteFrom('jobs').where('id', 'in', ids).execute());
    }
  }
}
