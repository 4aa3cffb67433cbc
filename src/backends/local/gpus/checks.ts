// Decides when the cards are checked. One check runs at a time, and serves all who have asked for one.
import { setTimeout as sleep } from 'node:timers/promises';
import { LONGEST_TIMER_MS } from '../../../runtime/clocks.js';

/** For this long after a check, a request does not cause another. */
const FRESH_MS = 1000;
/** A request waits for a check only until this long after its start, so a slow driver holds up few of them. */
const REQUEST_WAITS_MS = 2000;

export class Checks {
  readonly #check: () => Promise<void>;
  readonly #intervalMs: () => number;
  #running: Promise<void> | undefined;
  #next: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #startedAt = -Infinity;
  #endedAt = -Infinity;
  #isClosed = false;

  constructor(check: () => Promise<void>, intervalMs: () => number) {
    this.#check = check;
    this.#intervalMs = intervalMs;
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** Resolves when a check that began after this call has ended, or after `waitMs`. */
  next(waitMs: number): Promise<void> {
    if (this.#running === undefined) return within(waitMs, this.#start());
    this.#next ??= this.#running.then(() => ((this.#next = undefined), this.#running ?? this.#start()));
    return within(waitMs, this.#next);
  }

  /** Resolves when the last check is recent, or when that takes too long. */
  async refresh(): Promise<void> {
    if (this.#running === undefined && performance.now() - this.#endedAt < FRESH_MS) return;
    const running = this.#running ?? this.#start();
    await within(this.#startedAt + REQUEST_WAITS_MS - performance.now(), running);
  }

  /** For when the interval may have changed. */
  reschedule(): void {
    clearTimeout(this.#timer);
    if (this.#isClosed || this.#running !== undefined) return;
    const dueInMs = Math.min(this.#endedAt + this.#intervalMs() - performance.now(), LONGEST_TIMER_MS);
    this.#timer = setTimeout(() => void this.#start(), dueInMs).unref();
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  #start(): Promise<void> {
    if (this.#isClosed) return Promise.resolve();
    clearTimeout(this.#timer);
    this.#startedAt = performance.now();
    return (this.#running = this.#check().finally(() => {
      this.#running = undefined;
      this.#endedAt = performance.now();
      this.reschedule();
    }));
  }
}

async function within(waitMs: number, work: Promise<void>): Promise<void> {
  if (waitMs > 0) await Promise.race([work, sleep(waitMs, undefined, { ref: false })]);
}
