// A server's history: one thread writes it and another reads it, so that a long report delays no record.
import type { Logger } from 'pino';
import { Counter, Gauge } from 'prom-client';
import { describeLocation } from '../../history/location.js';
import { HistoryError } from '../../history/model.js';
import type { Perform } from '../../history/operations.js';
import { DAY_MS } from '../../history/usage-sum.js';
import { cautiousNow, EXPIRE_EVERY_MS } from '../clocks.js';
import { messageOf } from '../errors.js';
import { Refusal } from '../callers.js';
import type { Runtime } from '../runtime.js';
import { causeOfFailure } from '../storage-failures.js';
import { TaskThread } from '../task-thread.js';
import { Journal } from './journal.js';
import { Restorer } from './restorer.js';
import { HistoryWriter, type HistoryStatus, type Recount } from './writer.js';
import type * as Tasks from './worker-main.js';

export type { HistoryStatus, Journal, Recount };
export type { RunEntry } from './run-entry.js';

const WORKER_FILE = 'runtime/history/worker-main.js';
/** How long a read waits for what has happened before it to be written. */
const FRESHNESS_MS = 1000;
const CATCH_UP_MS = 60_000;
const CLOSE_MS = 5000;
/** How many waiting runs are checked for a change of cause at each heartbeat. */
const WAITS_PER_REVIEW = 2000;
const MOST_IN_LINE = 100;

export interface HistoryPlaces {
  /** A `postgres://` URL, or the path of a SQLite file. */
  readonly location: string;
  /** The directory in which records wait for the store. */
  readonly spool: string;
  /** Ends each thread once it has had no work for this long. By default they stay. */
  readonly threadIdleMs?: number | undefined;
}

export class History {
  /** With no password. */
  readonly location: string;
  readonly journal: Journal;
  readonly #runtime: Runtime;
  readonly #logger: Logger;
  readonly #threadIdleMs: number;
  readonly #threads: TaskThread<typeof Tasks>[] = [];
  readonly #write: Perform;
  readonly #read: Perform;
  readonly #writer: HistoryWriter;
  readonly #restorer: Restorer;
  readonly #waiting = { reads: 0, writes: 0 };
  #pruning: NodeJS.Timeout | undefined;
  /** Why the check could not open it. */
  #unopened: string | undefined;
  #lastLogged: string | undefined;
  #isClosed = false;

  /** Make it before the runtime starts. */
  constructor({ location, spool, threadIdleMs = Infinity }: HistoryPlaces, runtime: Runtime, logger: Logger) {
    this.location = describeLocation(location);
    this.#runtime = runtime;
    this.#logger = logger;
    this.#threadIdleMs = threadIdleMs;
    this.#write = this.#onThread(location);
    this.#read = this.#onThread(location);
    this.#writer = new HistoryWriter(this.#write, spool, runtime.settings.history.bufferSize, logger, () =>
      runtime.date(),
    );
    this.journal = new Journal(runtime, this.#writer.buffer);
    this.#restorer = new Restorer(this, runtime, logger);
    runtime.onSettings(({ history }) => (this.#writer.buffer.capacity = history.bufferSize));
    this.#keepMetrics();
  }

  /** For whoever starts the server, and may never see its log. */
  get description(): string {
    return this.#unopened === undefined ? this.location : `${this.location} (cannot be opened yet: ${this.#unopened})`;
  }

  get status(): HistoryStatus {
    return this.#writer.status;
  }

  get lostEver(): number {
    return this.#writer.lostEver;
  }

  get isRecounted(): boolean {
    return this.#writer.isRecounted;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** What ended before this is removed. It is the start of a day, as whole days go. */
  get keptSince(): number {
    return Math.max(0, Math.floor((cautiousNow() - this.#runtime.settings.history.retentionMs) / DAY_MS) * DAY_MS);
  }

  /** Refuses the store of a newer release. One that is only out of reach is no reason not to schedule. */
  async check(): Promise<void> {
    try {
      await this.#write('readState', undefined);
    } catch (error) {
      if (error instanceof HistoryError) throw new Refusal('conflict', error.message);
      this.#unopened = messageOf(error);
      this.#logger.warn({ location: this.location, cause: this.#unopened }, 'The history cannot be opened yet');
    }
  }

  /** Await it just before the runtime starts, so that the first decisions know the past. It never takes long. */
  restorePast(): Promise<void> {
    return this.#restorer.beforeScheduling();
  }

  /** Call it once this server leads, and its back end has restored all that it knows. */
  start(recount: Recount): void {
    if (this.#isClosed) return;
    const isIdle = (): boolean =>
      this.#threadIdleMs < Infinity &&
      this.#runtime.read((engine) => engine.partitions().every(({ allocations }) => allocations === 0));
    const recountAll: Recount = async (since, pace) => {
      await recount(since, pace);
      await pace();
      await this.journal.recountCluster();
    };
    this.#writer.start(recountAll, { isIdle, hasWaiting: () => this.journal.reviewWaits(WAITS_PER_REVIEW) });
    this.#restorer.follow();
    this.#pruneIn(EXPIRE_EVERY_MS);
  }

  /** Resolves once all that has happened is written, or writing has failed. */
  caughtUp(): Promise<void> {
    return this.#writer.flushed(CATCH_UP_MS);
  }

  /** It sees what has happened so far, unless writing is more than a second behind. Throws only a `Refusal`. */
  readonly read: Perform = (name, input) =>
    this.#inLine('reads', () => this.#writer.flushed(FRESHNESS_MS).then(() => this.#read(name, input)));

  /** It waits for no record, as suits the later pages of a list. */
  readonly readAsStored: Perform = (name, input) => this.#inLine('reads', () => this.#read(name, input));

  #inLine<Result>(line: 'reads' | 'writes', perform: () => Promise<Result>): Promise<Result> {
    if (this.#waiting[line] >= MOST_IN_LINE) {
      return Promise.reject(
        new Refusal('too-many-requests', `${MOST_IN_LINE} ${line} of the history are waiting already`),
      );
    }
    this.#waiting[line]++;
    return perform()
      .catch((error: unknown) => this.#refuse(error))
      .finally(() => this.#waiting[line]--);
  }

  /** For what is not buffered: it is stored when this resolves. Throws only a `Refusal`. */
  readonly write: Perform = (name, input) => this.#inLine('writes', () => this.#write(name, input));

  async close(): Promise<void> {
    if (this.#isClosed) return;
    clearTimeout(this.#pruning);
    this.journal.reviewWaits(Infinity);
    await this.#writer.close(CLOSE_MS);
    this.#isClosed = true;
    for (const thread of this.#threads) thread.close();
  }

  #onThread(location: string): Perform {
    const thread = new TaskThread<typeof Tasks>(WORKER_FILE, { data: location, idleMs: this.#threadIdleMs });
    this.#threads.push(thread);
    return async (name, input) => {
      try {
        if (this.#isClosed) throw new Error('the server is stopping');
        return (await thread.run('perform', { name, input, now: this.#runtime.date() })) as never;
      } catch (error) {
        const { message, cause } = error as Error;
        const { name: kind, code } = (cause ?? error) as { name: string; code: HistoryError['code'] };
        throw kind === 'HistoryError' ? new HistoryError(code, message) : Object.assign(error as Error, { code });
      }
    };
  }

  /** Batches of records take their turns between its steps. */
  async #prune(): Promise<void> {
    // The writer reports a store that fails.
    const isDone = await this.#write('prune', { before: this.keptSince }).catch(() => true);
    this.#pruneIn(isDone ? EXPIRE_EVERY_MS : 0);
  }

  #pruneIn(delayMs: number): void {
    if (!this.#isClosed) this.#pruning = setTimeout(() => void this.#prune(), delayMs).unref();
  }

  #refuse(error: unknown): never {
    if (error instanceof HistoryError && error.code === 'invalid') throw new Refusal('invalid', error.message);
    const cause = messageOf(error);
    if (cause !== this.#lastLogged && !this.#isClosed) this.#logger.warn({ cause }, 'A request to the history failed');
    this.#lastLogged = cause;
    if (error instanceof HistoryError && error.code === 'unstorable') {
      throw new Refusal('invalid', 'The history cannot take a value in this request: it is too large, or out of range');
    }
    throw new Refusal('unavailable', `The history is not available: ${this.#isClosed ? cause : causeOfFailure(error)}`);
  }

  #keepMetrics(): void {
    const registers = [this.#runtime.registry];
    const status = (): HistoryStatus => this.status;
    new Gauge({
      name: 'allot_history_up',
      help: 'Whether the last attempt to write the history succeeded',
      registers,
      collect() {
        this.set(Number(status().problem === null));
      },
    });
    new Gauge({
      name: 'allot_history_waiting_records',
      help: 'Records that wait to be written to the history',
      registers,
      collect() {
        this.set(status().waiting);
      },
    });
    new Counter({
      name: 'allot_history_lost_records_total',
      help: 'Records that were dropped before they reached the history',
      registers,
      collect() {
        this.reset();
        this.inc(status().lost);
      },
    });
  }
}
