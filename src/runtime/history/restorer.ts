// Tells the engine of the past that it has not seen: usage for fair share, and run times for predictions.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { QueueConfig, QueueSettings } from '../../config/model.js';
import type { Perform } from '../../history/operations.js';
import { Refusal } from '../callers.js';
import { servedPartition } from '../queue-names.js';
import type { Runtime } from '../runtime.js';
import { forEachInSlices } from '../slices.js';

/** The longest that scheduling waits for the past. If that comes later, it counts from then on. */
const HEAD_START_MS = 2000;
const RETRY_MS = 5000;

export interface PastSource {
  readonly readAsStored: Perform;
  readonly write: Perform;
  readonly isRecounted: boolean;
  readonly isClosed: boolean;
  caughtUp(): Promise<void>;
}

/** One kind of past. The engine counts nothing twice, so it may be restored again. */
interface Past {
  readonly name: string;
  readonly restore: (isRecounted: boolean) => Promise<void>;
  /** One restoration at a time. */
  last: Promise<unknown>;
}

export class Restorer {
  readonly #source: PastSource;
  readonly #runtime: Runtime;
  readonly #logger: Logger;
  readonly #shares: Past;
  readonly #runTimes: Past;
  #halfLives = '';
  /** The engine itself learns from the tasks that it starts after this. */
  #learnsSince: number | undefined;

  constructor(source: PastSource, runtime: Runtime, logger: Logger) {
    this.#source = source;
    this.#runtime = runtime;
    this.#logger = logger;
    this.#shares = {
      name: 'Fair share',
      restore: (isRecounted) => this.#addUsage(isRecounted),
      last: Promise.resolve(),
    };
    this.#runTimes = { name: 'The record of run times', restore: () => this.#addRunTimes(), last: Promise.resolve() };
  }

  /** From the history as the last server left it. Run times can follow later, unless the order of jobs rests on them. */
  async beforeScheduling(): Promise<void> {
    this.#learnsSince ??= this.#runtime.date();
    const isSmart = this.#whereSet(({ backfill }) => backfill === 'smart') !== '';
    const needed = isSmart ? [this.#shares, this.#runTimes] : [this.#shares];
    const restored = Promise.all(needed.map((past) => this.#inTurn(past, () => this.#restore(past))));
    const timeUp = new AbortController();
    await Promise.race([restored, sleep(HEAD_START_MS, undefined, timeUp).catch(() => undefined)]);
    timeUp.abort();
  }

  /** Once the history is up to date, and for fair share again whenever a reload changes where it is on. */
  follow(): void {
    this.#learnsSince ??= this.#runtime.date();
    const restoreInFull = (past: Past): void => void this.#inTurn(past, () => this.#restoreInFull(past));
    const review = (): void => {
      const halfLives = this.#whereSet(({ fairShareHalfLifeMs }) => fairShareHalfLifeMs);
      if (halfLives !== this.#halfLives && halfLives !== '') restoreInFull(this.#shares);
      this.#halfLives = halfLives;
    };
    restoreInFull(this.#runTimes);
    review();
    this.#runtime.onEvents((events) => {
      if (events.some(({ kind }) => kind === 'configuration-loaded')) review();
    });
  }

  #inTurn(past: Past, action: () => Promise<unknown>): Promise<unknown> {
    const report = (error: unknown): void => this.#logger.error({ err: error }, `${past.name} could not be restored`);
    return (past.last = past.last.then(action).catch(report));
  }

  async #restoreInFull(past: Past): Promise<void> {
    const source = this.#source;
    for (let hasSome = false; !source.isClosed;) {
      await source.caughtUp();
      const { isRecounted } = source;
      if (!hasSome || isRecounted) hasSome = await this.#restore(past);
      if (hasSome && isRecounted) return;
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  /** False if the history is out of reach, which it reports itself. */
  async #restore(past: Past): Promise<boolean> {
    try {
      await past.restore(this.#source.isRecounted);
      return true;
    } catch (error) {
      if (error instanceof Refusal) return false;
      throw error;
    }
  }

  async #addUsage(isRecounted: boolean): Promise<void> {
    const runtime = this.#runtime;
    const restoration = runtime.read((engine) => engine.restoreShares(servedPartition(engine.configuration)));
    if (restoration === undefined) return;
    const until = runtime.date();
    for (const halfLifeMs of restoration.halfLivesMs) {
      const past = await this.#source.readAsStored('findDecayedUsage', { until, isRecounted, halfLifeMs });
      await forEachInSlices(past, (usage) => runtime.use(() => restoration.add(usage)));
    }
    if (isRecounted) this.#logger.info('Fair share is restored from the history');
  }

  /** Every server does this, so it uses the thread that writes, which runs anyway. The one that reads may never start. */
  async #addRunTimes(): Promise<void> {
    const past = await this.#source.write('findPastRuns', { until: this.#learnsSince ?? 0 });
    if (this.#source.isClosed) return;
    this.#runtime.use((engine) => engine.restoreRunTimes(past, servedPartition(engine.configuration)));
  }

  /** Lists the queues and templates where a setting is on, with its values. Empty while it is off everywhere. */
  #whereSet(valueIn: (settings: QueueSettings) => number | boolean): string {
    const describe = (queue: QueueConfig, path: string): string => {
      const values = [queue, queue.template].map(({ settings }) => valueIn(settings));
      const own = values.some(Boolean) ? `${path} ${values.join()};` : '';
      return own + queue.children.map((child) => describe(child, `${path}.${child.name}`)).join('');
    };
    const { partitions } = this.#runtime.read(({ configuration }) => configuration);
    return partitions.map(({ name, root }) => describe(root, name)).join('');
  }
}
