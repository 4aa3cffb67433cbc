// A run's running time, kept up to date as its allocations come and go, in any order and without reading them all.
import { RunningSpans, type RunningTime } from '../../jobs/model/times.js';
import type { AllocationRow, RunRow } from '../store/schema.js';

export type Interval = Pick<AllocationRow, 'started_at' | 'ended_at'>;

/** An array that runs one task at a time has a span for each, so only the latest are kept. News is rarely older. */
const SPANS_KEPT = 16;

/** The spans before `horizon` have been dropped, and came to `earlierMs`. The start and end of each later one follow. */
type Stored = [horizon: number, earlierMs: number, ...edges: number[]];

export class RunningTimeDraft {
  #spans = new RunningSpans();
  #horizon: number;
  #earlierMs: number;
  #time: RunningTime;
  /** The earliest start among the allocations that have been added or closed. */
  #changedSince = Infinity;

  constructor({ spans, ran_ms, running_since }: RunRow) {
    const [horizon, earlierMs, ...edges] = spans === null ? [Infinity, ran_ms] : (JSON.parse(spans) as Stored);
    [this.#horizon, this.#earlierMs] = [horizon, earlierMs];
    for (let at = 0; at < edges.length; at += 2) this.#spans.add(edges[at] as number, edges[at + 1] as number);
    this.#time = { ranMs: ran_ms, runningSince: running_since };
  }

  /** Call it for an allocation that is new, or that has ended. */
  note({ started_at, ended_at }: Interval): void {
    this.#changedSince = Math.min(this.#changedSince, started_at);
    if (ended_at !== null) this.#spans.add(started_at, ended_at);
  }

  /** Whether the news reaches back past the spans that are kept. */
  get needsAll(): boolean {
    return this.#changedSince < this.#horizon;
  }

  /** `isWhole` is false if some allocations are past the retention. The time that they ran still counts. */
  recount(all: readonly Interval[], isWhole: boolean): void {
    const knownMs = this.#earlierMs + this.#spans.with(null).ranMs;
    this.#spans = new RunningSpans();
    for (const each of all.toSorted((a, b) => a.started_at - b.started_at)) this.note(each);
    this.#horizon = 0;
    this.#earlierMs = isWhole ? 0 : Math.max(0, knownMs - this.#spans.with(null).ranMs);
  }

  /** `runningSince` is the earliest start among the allocations that are open now. */
  settle(runningSince: number | null): RunningTime {
    // What has happened since an allocation started that is older than the horizon, and still runs, adds no time.
    if (this.#changedSince < Infinity && (runningSince ?? Infinity) >= this.#horizon) {
      this.#time = { ranMs: this.#earlierMs + this.#spans.with(runningSince).ranMs, runningSince };
    }
    return this.#time;
  }

  /** For how much of that period some allocation ran. Undefined if it is too long ago to say. */
  ranBetween(from: number, until: number): number | undefined {
    const runningSince = this.#time.runningSince ?? Infinity;
    if (from >= runningSince) return until - from;
    const ranBefore = (time: number): number =>
      this.#spans.with(Math.min(time, runningSince)).ranMs + Math.max(0, time - runningSince);
    return from < this.#horizon ? undefined : ranBefore(until) - ranBefore(from);
  }

  toStored(): string | null {
    const { spans } = this.#spans;
    const dropped = spans.slice(0, -SPANS_KEPT);
    const horizon = Math.max(this.#horizon, dropped.at(-1)?.until ?? 0);
    const earlierMs = dropped.reduce((sum, { from, until }) => sum + until - from, this.#earlierMs);
    const edges = spans.slice(-SPANS_KEPT).flatMap(({ from, until }) => [from, until]);
    return horizon === Infinity ? null : JSON.stringify([horizon, earlierMs, ...edges] satisfies Stored);
  }
}

export const NO_SPANS = JSON.stringify([0, 0] satisfies Stored);
