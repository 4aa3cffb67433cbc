// Fair share over time, as plain data.
import type { Totals } from '../../resources/quantity.js';

/** By resource type: the mean amount held, with each moment weighed by its age. It need not be whole. */
export type MeanUsage = Readonly<Record<string, number>>;

export interface ShareView {
  readonly partition: string;
  /** Where it competes: a user's leaf, or a queue's parent. */
  readonly queue: string;
  readonly kind: 'user' | 'queue';
  /** The user's name, or the queue's path. */
  readonly name: string;
  readonly halfLifeMs: number;
  /** The largest part that it has used of any one resource. Lower is served first. */
  readonly share: number;
  readonly resource: string | undefined;
  /** What `share` is a part of. */
  readonly of: 'cluster' | 'guarantee';
  readonly used: MeanUsage;
  readonly allocated: Totals;
}

/** Someone who waits too, and is served first for having used less. */
export interface Yielding {
  readonly kind: 'user' | 'queue';
  /** The application's own user, or the one of its queues that yields. */
  readonly name: string;
  readonly share: number;
  readonly rival: string;
  readonly rivalShare: number;
  readonly halfLifeMs: number;
}

/** What one user had used in one leaf, under one half-life. */
export interface PastUsage {
  readonly queue: string;
  readonly user: string;
  readonly halfLifeMs: number;
  readonly used: MeanUsage;
}

/** The engine may go on while the usage is looked up. Use one restoration at a time. */
export interface ShareRestoration {
  /** Give all usage up to this time, running allocations included. What the engine has counted is not counted again. */
  readonly until: number;
  /** Give it once for each of these. */
  readonly halfLivesMs: readonly number[];
  add(usage: PastUsage): void;
}
