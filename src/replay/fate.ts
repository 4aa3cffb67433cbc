import type { Decision } from '../engine/index.js';
import type { Sums } from './meter.js';
import type { Job } from './workload.js';

/** What became of one job in one replay. */
export class Fate {
  readonly job: Job;
  /** Undefined if no placement rule took it. */
  queue: string | undefined = undefined;
  /** When it was submitted to the engine, which is after the jobs that it had to follow. */
  readyAt: number | undefined = undefined;
  startedAt: number | undefined = undefined;
  endedAt: number | undefined = undefined;
  /** Why it never ran, or not all of it. */
  failure: string | undefined = undefined;
  waitedMs = 0;
  /** Milliseconds by cause. */
  waits: Sums | undefined = undefined;
  /** Of its longest task. */
  ranMs = 0;
  preemptions = 0;
  hasTimedOut = false;
  /** A time limit ended the last try of one of its tasks. */
  isCutShort = false;
  /** Amounts times milliseconds, of the engine's allocations. GPUs are in thousandths. */
  readonly used: Sums = new Map();
  /** The first starts of its tasks that were given devices. */
  gpuStarts: Extract<Decision, { kind: 'start' }>[] | undefined = undefined;

  constructor(job: Job) {
    this.job = job;
  }

  get hasRun(): boolean {
    return this.failure === undefined && this.endedAt !== undefined;
  }
}
