// What the API asks of a back end that follows another scheduler. Times are Unix milliseconds.
import type { Caller } from './callers.js';

/** What Allot would have done, where the other scheduler did not. */
export const DIFFERENCE_KINDS = ['would-wait', 'would-start', 'would-reject', 'would-accept', 'would-evict'] as const;
export type DifferenceKind = (typeof DIFFERENCE_KINDS)[number];

/** All of one kind in one job. The pod and the message are the latest. */
export interface Difference {
  readonly kind: DifferenceKind;
  readonly job: string;
  readonly pod: string;
  /** Null if Allot would reject the job. */
  readonly queue: string | null;
  readonly message: string;
  readonly pods: number;
  readonly firstAt: number;
  readonly lastAt: number;
}

export interface ShadowReport {
  readonly since: number;
  /** Counts of pods, in all namespaces. */
  readonly agreed: number;
  readonly differed: number;
  /** Those that the caller may see, newest first. */
  readonly differences: readonly Difference[];
}

export type ReadShadow = (caller: Caller) => Promise<ShadowReport>;
