import type { Stopwatch, TimedWork } from '../engine/index.js';

/** Adds up the time of each kind of work, since a turn has too many laps to hand on one by one. */
export class WorkTimer implements Stopwatch {
  readonly #totals = new Map<TimedWork, { ms: number; count: number }>();
  #since = 0;

  start(): void {
    this.#since = performance.now();
  }

  lap(work: TimedWork): void {
    const now = performance.now();
    let total = this.#totals.get(work);
    if (total === undefined) this.#totals.set(work, (total = { ms: 0, count: 0 }));
    total.ms += now - this.#since;
    total.count++;
    this.#since = now;
  }

  /** Of the work that has been done since it was last asked. */
  takeMeans(): Map<TimedWork, number> {
    const means = new Map(Array.from(this.#totals, ([work, { ms, count }]) => [work, ms / count / 1000]));
    this.#totals.clear();
    return means;
  }
}
