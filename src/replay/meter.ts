// Adds up over time what the nodes have, what is used and how many jobs wait.
import { stepsIn } from '../resources/gpus.js';
import type { Resources } from '../resources/quantity.js';
import type { Stretch } from './report.js';

/** The length of a replay is not known before its end, so the stretches double whenever there would be more. */
const MOST_STRETCHES = 240;
const SHORTEST_MS = 1000 / 8;

export type Sums = Map<string, number>;

export function addTo(sums: Sums, amounts: Resources, factor: number): void {
  for (const type in amounts) sums.set(type, (sums.get(type) ?? 0) + (amounts[type] ?? 0) * factor);
}

/** GPUs are added in thousandths, so that shares which come and go leave exactly nothing. */
export function addResources(sums: Sums, resources: Resources, factor: number): void {
  for (const type in resources)
    sums.set(type, (sums.get(type) ?? 0) + Math.round((resources[type] ?? 0) * stepsIn(type)) * factor);
}

export function addSums(sums: Sums, more: ReadonlyMap<string, number>, factor = 1): void {
  for (const [type, amount] of more) sums.set(type, (sums.get(type) ?? 0) + amount * factor);
}

/** For each type that the nodes have. */
export function sharesOf(used: Sums, capacity: Sums): Record<string, number> {
  const offered = [...capacity].filter(([, amount]) => amount > 0);
  return Object.fromEntries(
    offered.map(([type, amount]) => [type, Number((Math.max(0, used.get(type) ?? 0) / amount).toFixed(6))]),
  );
}

class Levels {
  weight = 0;
  waitingJobs = 0;
  readonly used: Sums = new Map();
  readonly capacity: Sums = new Map();

  add(other: Levels, factor: number): this {
    this.weight += other.weight * factor;
    this.waitingJobs += other.waitingJobs * factor;
    addSums(this.used, other.used, factor);
    addSums(this.capacity, other.capacity, factor);
    return this;
  }
}

export class Meter {
  readonly since: number;
  /** The last change. */
  until: number;
  readonly #present = Object.assign(new Levels(), { weight: 1 });
  /** Each holds levels times milliseconds. */
  #stretches: Levels[] = [];
  #stretchMs = SHORTEST_MS;
  #isStopped = false;

  constructor(since: number) {
    this.since = this.until = since;
  }

  countWaiting(at: number, change: 1 | -1): void {
    this.#advance(at);
    this.#present.waitingJobs += change;
  }

  count(what: 'used' | 'capacity', at: number, amounts: Resources, sign: 1 | -1): void {
    this.#advance(at);
    addResources(this.#present[what], amounts, sign);
  }

  /** The clock may have run on for days to learn that a job never starts, and that is not idle time. */
  stop(): void {
    this.#isStopped = true;
  }

  /** Amounts, as `addResources` counts them, times milliseconds. */
  capacityOverTime(): Sums {
    return this.#stretches.reduce((sum, stretch) => sum.add(stretch, 1), new Levels()).capacity;
  }

  timeline(): Stretch[] {
    return this.#stretches.map(({ weight, waitingJobs, used, capacity }, index) => ({
      at: Math.floor(this.since + index * this.#stretchMs),
      waitingJobs: Number((waitingJobs / weight).toFixed(2)),
      utilization: sharesOf(used, capacity),
    }));
  }

  #advance(to: number): void {
    if (to <= this.until || this.#isStopped) return;
    while (to - this.since > MOST_STRETCHES * this.#stretchMs) this.#coarsen();
    const end = to - this.since;
    let from = this.until - this.since;
    for (let index = Math.floor(from / this.#stretchMs); from < end; index++) {
      const edge = Math.min(end, (index + 1) * this.#stretchMs);
      (this.#stretches[index] ??= new Levels()).add(this.#present, edge - from);
      from = edge;
    }
    this.until = to;
  }

  #coarsen(): void {
    const merged: Levels[] = [];
    this.#stretches.forEach((stretch, index) => (merged[index >> 1] ??= new Levels()).add(stretch, 1));
    this.#stretches = merged;
    this.#stretchMs *= 2;
  }
}
