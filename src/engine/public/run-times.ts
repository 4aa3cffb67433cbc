// Learnt run times, and the order that `allot.backfill: smart` makes of them, as plain data.
import type { Resources } from '../../resources/quantity.js';

/** Predictions go by this many of each user's latest jobs. */
export const RUNS_PER_USER = 32;

/** What is known of a task before it runs. Tasks that agree in all of it tend to run about as long. */
export interface TaskKind {
  readonly user: string;
  /** Zero is none. */
  readonly timeLimitMs: number;
  readonly resources: Resources;
  /** One for a task that is not in a whole gang. */
  readonly gangSize: number;
}

/** The tasks of one kind in a job that has ended, and their mean run time. */
export interface PastRun extends TaskKind {
  readonly ranMs: number;
}

/** What a job's head start is made from. */
export interface JobPrediction {
  /** Undefined if nothing says that it will end. */
  readonly likelyRunMs: number | undefined;
  /** The largest part of any resource of the cluster that its tasks ask for together. An array's can be over 1. */
  readonly share: number;
  /** It stands in line as if it had been submitted this much earlier. */
  readonly headStartMs: number;
}

/** A job that was submitted after another and has started before it. */
export interface Passing extends JobPrediction {
  readonly at: number;
  /** `backfill` means that it was behind in line, but could use room that the other could not. */
  readonly cause: 'priority' | 'fair-share' | 'head-start' | 'backfill';
}

/** How a job in a smart queue stands against the jobs that were submitted to that queue after it. */
export interface SmartPlace extends JobPrediction {
  /** No job that is submitted after this time gets ahead of it by a head start. */
  readonly passableUntil: number;
  /** How many have started before it. `isExact` is false if the queue has forgotten some of the starts in its wait. */
  readonly passed: { readonly count: number; readonly isExact: boolean; readonly latest: Passing } | undefined;
  /** How many wait ahead of it by their head starts, and the first of them. */
  readonly ahead: { readonly count: number; readonly first: JobPrediction } | undefined;
}
