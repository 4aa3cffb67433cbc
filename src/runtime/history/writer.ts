// Carries records from the buffer to the spool and on to the store, and recounts whenever some may be missing.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { HistoryError } from '../../history/model.js';
import type { Perform } from '../../history/operations.js';
import type { Receipt, SpoolDelivery } from '../../history/recording/spooled.js';
import type { Progress } from '../../history/recording/writer.js';
import { messageOf } from '../errors.js';
import { causeOfFailure } from '../storage-failures.js';
import { RecordBuffer } from './buffer.js';
import { RECORDS_PER_SEGMENT, Spool, type Segment } from './spool.js';

/**
 * Tells the journal again of all that is live, and of all that has ended since the given time. Between pieces it must
 * await `pace`, which holds it back while the buffer fills faster than it empties.
 */
export type Recount = (since: number, pace: () => Promise<void>) => Promise<void>;

export interface HistoryStatus {
  /** Why records cannot be written now. */
  readonly problem: string | null;
  /** False while the spool cannot be written, so that new records wait only in memory. */
  readonly isSpooling: boolean;
  readonly waiting: number;
  /** Dropped by this server. */
  readonly lost: number;
}

/** Both are asked at each heartbeat. */
interface Activity {
  readonly isIdle: () => boolean;
  readonly hasWaiting: () => boolean;
}

/** News is on disk after this long. It is all that a server that is killed can take with it. */
const SPOOL_MS = 50;
/** Records gather for this long, unless a segment fills or someone reads, so that a trickle costs few transactions. */
const GATHER_MS = 1000;
const RETRY_MS = 1000;
/** While nothing else is written, this tells a successor until when the open allocations were known to run. */
const HEARTBEAT_MS = 30_000;
/** While jobs wait it comes more often, as a successor counts the time since the last one as time without a server. */
const QUICK_HEARTBEAT_MS = 5000;
/** An idle server's heartbeats stay in the spool for an hour, so that the thread that writes can end. */
const IDLE_WRITE_MS = 3_600_000;
/** A back end's times may be a little behind the server's own. */
const CLOCK_MARGIN_MS = 60_000;

export class HistoryWriter {
  readonly buffer: RecordBuffer;
  readonly #perform: Perform;
  readonly #logger: Logger;
  readonly #id = randomUUID();
  readonly #spool: Spool;
  readonly #listeners = new Set<() => void>();
  #recount: Recount | undefined;
  /** What the store had lost before this server. Undefined until it has taken the store over. */
  #lostBefore: number | undefined;
  /** The buffer's losses when the last recount began. */
  #lostAtRecount: number | undefined;
  /** The last time up to which the store has confirmed that it is complete. */
  #confirmedUntil = 0;
  #recounting: 'no' | 'reading' | 'read' = 'no';
  #problem: string | null = null;
  #isStopped = false;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = 0;
  #heartbeat: NodeJS.Timeout | undefined;
  #spoolTimer: NodeJS.Timeout | undefined;
  #isWorking = false;

  constructor(
    perform: Perform,
    spoolDirectory: string,
    capacity: number,
    logger: Logger,
    now = (): number => Date.now(),
  ) {
    this.#perform = perform;
    this.#logger = logger;
    this.#spool = new Spool(spoolDirectory, this.#id, logger);
    this.buffer = new RecordBuffer(capacity, now, () => {
      this.#spoolSoon();
      this.#workIn(this.#waiting < RECORDS_PER_SEGMENT ? GATHER_MS : 0);
    });
  }

  get status(): HistoryStatus {
    const isSpooling = this.#spool.problem === null;
    return { problem: this.#problem, isSpooling, waiting: this.#waiting, lost: this.buffer.lost };
  }

  /** By this server and those before it. */
  get lostEver(): number {
    return (this.#lostBefore ?? 0) + this.buffer.lost;
  }

  /** Whether the store has been compared with the back end, so that what is open in it really runs. */
  get isRecounted(): boolean {
    return this.#isComplete;
  }

  /** Makes this server the one that writes. */
  start(recount: Recount, { isIdle = () => false, hasWaiting = () => false }: Partial<Activity> = {}): void {
    this.#recount = recount;
    this.buffer.isRestoring = false;
    this.buffer.resume();
    this.#spool.inherit();
    this.#spoolSoon();
    let elapsedMs = 0;
    const beat = async (): Promise<void> => {
      const ms = (elapsedMs += QUICK_HEARTBEAT_MS);
      if (!hasWaiting() && ms % HEARTBEAT_MS !== 0) return;
      await this.#spoolAll();
      if (ms % IDLE_WRITE_MS === 0 || !isIdle()) this.#workIn(0);
    };
    this.#heartbeat = setInterval(() => void beat(), QUICK_HEARTBEAT_MS).unref();
    this.#workIn(0);
  }

  /** Resolves once nothing waits, the store has failed, or the time is up. */
  async flushed(mostMs: number): Promise<void> {
    const isDone = (): boolean => this.#problem !== null || (this.#waiting === 0 && this.#isComplete);
    if (this.#recount === undefined || isDone()) return;
    this.#workNow();
    const timeUp = AbortSignal.timeout(mostMs);
    timeUp.onabort = () => this.#tellListeners();
    await this.#until(() => timeUp.aborted || isDone());
  }

  /** Gives what waits one last chance to be stored. The rest stays in the spool for the next server. */
  async close(mostMs: number): Promise<void> {
    if (this.#recount !== undefined && !this.#isStopped) {
      const timeUp = sleep(mostMs, undefined, { ref: false });
      await Promise.race([this.#spoolAll(), timeUp]);
      await Promise.race([this.#until(() => !this.#isWorking), timeUp]);
      this.#workNow();
      await Promise.race([this.#until(() => !this.#isWorking), timeUp]);
      const { waiting, isSpooling } = this.status;
      const outlook = isSpooling ? 'stores it from the spool' : 'recounts what it can';
      if (waiting > 0) this.#logger.error({ waiting }, `Stopping with history unwritten; the next start ${outlook}`);
    }
    this.#stop();
  }

  get #waiting(): number {
    return this.buffer.size + this.#spool.size;
  }

  get #isComplete(): boolean {
    return this.#recounting === 'no' && this.#lostAtRecount === this.buffer.lost;
  }

  #spoolSoon(): void {
    if (this.#recount === undefined || this.#isStopped) return;
    // The timer is set again only once the append is done. On a busy server appends would otherwise pile up, and the
    // store's reads of the spool, which wait behind them, would fall minutes behind.
    const spool = async (): Promise<void> => {
      const isSaved = this.buffer.size === 0 || (await this.#spoolAll());
      this.#spoolTimer = undefined;
      if (isSaved && this.buffer.size > 0) this.#spoolSoon();
    };
    // It runs after the engine's next turn, whose events complete what a back end has just said.
    this.#spoolTimer ??= setTimeout(() => setImmediate(() => void spool()), SPOOL_MS).unref();
  }

  /** Resolves to false if the disk takes no more, so that some records are still in the buffer. */
  async #spoolAll(): Promise<boolean> {
    while ((await this.#spool.save()) && !this.#isStopped) {
      const before = this.buffer.size;
      const batch = this.buffer.take(RECORDS_PER_SEGMENT);
      const isAll = this.buffer.size === 0;
      const progress = {
        at: this.buffer.now(),
        isComplete: isAll && this.#isComplete,
        confirmedUntil: this.#confirmedUntil,
      };
      this.#spool.add({ ...progress, ...batch }, before - this.buffer.size);
      if (isAll) return this.#spool.save().then(() => true);
    }
    return false;
  }

  #workIn(delayMs: number): void {
    if (this.#recount === undefined || this.#isStopped || this.#isWorking) return;
    const dueAt = performance.now() + delayMs;
    if (this.#timer !== undefined && (this.#problem !== null || dueAt >= this.#dueAt)) return;
    clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    this.#timer = setTimeout(() => this.#workNow(), delayMs).unref();
  }

  #workNow(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#isWorking || this.#isStopped) return;
    this.#isWorking = true;
    void this.#work().then((nextInMs) => {
      this.#isWorking = false;
      if (nextInMs !== undefined) this.#workIn(nextInMs);
      this.#tellListeners();
    });
  }

  /** Returns when to go on, if there is more to do. */
  async #work(): Promise<number | undefined> {
    try {
      if (this.#recounting === 'no' && this.#lostAtRecount === undefined) await this.#beginRecount();
      await this.#writeAll();
      if (this.#recounting === 'no' && !this.#isComplete) await this.#beginRecount();
      if (this.#recounting === 'read') await this.#finishRecount();
      this.#noteRecovery();
      if (this.#waiting > 0) return this.#listeners.size > 0 || this.#waiting >= RECORDS_PER_SEGMENT ? 0 : GATHER_MS;
      if (this.#recounting === 'read') return 0;
      return this.#recounting === 'no' && !this.#isComplete ? RETRY_MS : undefined;
    } catch (error) {
      if (this.#problem === null && !this.#isStopped) {
        this.#logger.error({ cause: messageOf(error) }, 'History cannot be written; scheduling goes on');
      }
      const isSuperseded = error instanceof HistoryError && error.code === 'superseded';
      this.#problem = isSuperseded ? error.message : causeOfFailure(error);
      if (isSuperseded) this.#stop();
      return RETRY_MS;
    }
  }

  #noteRecovery(): void {
    if (this.#problem !== null) this.#logger.info({ lost: this.buffer.lost }, 'History is being written again');
    this.#problem = null;
  }

  /** Stores all that has been said so far. */
  async #writeAll(): Promise<void> {
    // What is sealed already goes first, or each retry during an outage would seal one more small file.
    await this.#writeSealed();
    for (let isAll = false; !isAll && !this.#isStopped;) {
      isAll = await this.#spoolAll();
      this.#spool.seal();
      await this.#writeSealed();
    }
  }

  async #writeSealed(): Promise<void> {
    for (const segment of this.#spool.sealed) {
      const origin = { kind: 'own', confirmedUntil: this.#confirmedUntil, isComplete: this.#isComplete } as const;
      const receipt = await this.#write(segment, origin);
      if (receipt.hasGoneBack) this.#recountAgain();
      else this.#confirmedUntil = receipt.completeUntil ?? this.#confirmedUntil;
    }
  }

  /** Each earlier server's records get a generation of their own, so that its successor's can take up their runs. */
  async #writeInherited(): Promise<void> {
    let [lastWriter, completeUntil] = [this.#id as string, 0];
    for (const segment of this.#spool.sealed.filter(({ writer }) => writer !== this.#id)) {
      if (segment.writer !== lastWriter) ({ completeUntil } = await this.#nextGeneration());
      lastWriter = segment.writer;
      await this.#write(segment, { kind: 'inherited', completeUntil });
    }
  }

  async #write(segment: Segment, origin: SpoolDelivery['origin']): Promise<Receipt> {
    if (this.#isStopped) throw new Error('the server is stopping');
    const lines = await this.#spool.read(segment);
    const delivery = { writer: this.#id, lines: lines ?? '', lost: this.lostEver, origin };
    const receipt = await this.#perform('recordSpooled', delivery);
    if (lines === undefined) this.buffer.lost += segment.records;
    if (segment.records > 0) this.#noteRecovery();
    await this.#spool.remove(segment);
    for (const cause of receipt.dropped) {
      this.buffer.lost++;
      // A recount would only meet it again.
      if (this.#lostAtRecount !== undefined) this.#lostAtRecount++;
      this.#logger.error({ cause }, 'A record of history cannot be stored, and is dropped');
    }
    this.#tellListeners();
    return receipt;
  }

  #recountAgain(): void {
    this.#logger.warn('The history has forgotten records that it had confirmed; it is compared with the back end');
    [this.#confirmedUntil, this.#lostAtRecount] = [0, undefined];
  }

  async #finishRecount(): Promise<void> {
    // All that the recount has said must be in before the rest is closed.
    await this.#writeAll();
    // After a new loss, something that is live may not have been written.
    let isDone = this.#lostAtRecount !== this.buffer.lost;
    while (!isDone) isDone = await this.#perform('closeAbandoned', { writer: this.#id });
    this.#recounting = 'no';
    await this.#writeAll();
  }

  /** The first call also takes the store over. */
  async #nextGeneration(): Promise<Progress> {
    const takesOver = this.#lostBefore === undefined;
    const progress = await this.#perform('beginRecount', { writer: this.#id, takesOver });
    this.#lostBefore ??= progress.lost;
    return progress;
  }

  async #beginRecount(): Promise<void> {
    await this.#writeInherited();
    const { completeUntil } = await this.#nextGeneration();
    this.#confirmedUntil = completeUntil;
    this.#lostAtRecount = this.buffer.lost;
    this.#recounting = 'reading';
    const pace = (): Promise<void> =>
      this.#until(() => this.#waiting <= Math.min(RECORDS_PER_SEGMENT, this.buffer.capacity / 2));
    // A time in the future was noted by a clock that has been set back since, and says nothing of what is missing.
    const since = completeUntil - CLOCK_MARGIN_MS > this.buffer.now() ? 0 : completeUntil - CLOCK_MARGIN_MS;
    void pace()
      .then(() => this.#recount?.(since, pace))
      .then(
        () => (this.#recounting = 'read'),
        (error: unknown) => {
          if (!this.#isStopped)
            this.#logger.error({ err: error }, 'History could not be recounted; this is tried again');
          [this.#recounting, this.#lostAtRecount] = ['no', undefined];
        },
      )
      .then(() => this.#workIn(this.#recounting === 'read' ? 0 : RETRY_MS));
  }

  #until(isTime: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const look = (): void => {
        if (!this.#isStopped && !isTime()) return;
        this.#listeners.delete(look);
        resolve();
      };
      this.#listeners.add(look);
      look();
    });
  }

  #tellListeners(): void {
    for (const look of this.#listeners) look();
  }

  #stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    clearTimeout(this.#spoolTimer);
    clearInterval(this.#heartbeat);
    this.#tellListeners();
  }
}
