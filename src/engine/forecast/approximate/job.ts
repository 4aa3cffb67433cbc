// What the approximate forecast knows of a backlog.
import { amountIn, type Vector } from '../../../resources/vector.js';
import type { Basis, Outlook } from '../model.js';

/** The limits of a queue, user or group. */
export interface Quota {
  readonly max: Readonly<Vector>;
  /** Infinity is none. */
  readonly maxApplications: number;
}

/** An application. */
export interface Owner {
  readonly id: string;
  readonly sequence: number;
  /** Owners under the same limits share one list. */
  readonly quotas: readonly Quota[];
  /** It starts nothing until these have ended. */
  readonly after: readonly Owner[] | undefined;
  isFollowed: boolean;
  /** How many jobs it has, running or waiting, and the first that waits. */
  jobs: number;
  firstWaiting: Job | undefined;
  /** The list scheduler's own count of its jobs that run. */
  running: number;
}

/** Tasks that start and end together: a whole gang, a part of an array, or a task that runs. */
export class Job {
  readonly owner: Owner;
  /** Of all its tasks. */
  demand: Readonly<Vector>;
  /** How many of its parts could run one after the other. A gang is one part. */
  parts = 1;
  /** How long it has to run on each basis. Infinity is an end that is not known. */
  limitMs: number;
  likelyMs: number;
  /** Whether it may use kept room if it ends in time. */
  backfills = false;
  /** How many times its own size later jobs may take, once it is the first that lacks room. */
  overtaking = 0;

  /** These four give its place among the jobs of its leaf. */
  priority = 0;
  served = 0;
  /** In whole seconds from now. */
  submittedAt = 0;
  sequence = 0;
  heapIndex = 0;

  /** Its place in the order of service. */
  rank = 0;
  /** The same for jobs that are about as large and as long. */
  class = 0;
  endsAt = Infinity;
  /** The job that stands for it as well. */
  mergedInto: Job | undefined = undefined;
  starts: Partial<Record<Basis, Outlook>> | undefined = undefined;

  constructor(owner: Owner, demand: Readonly<Vector>, limitMs: number, likelyMs: number) {
    this.owner = owner;
    this.demand = demand;
    this.limitMs = limitMs;
    this.likelyMs = likelyMs;
  }
}

export function fits(demand: Readonly<Vector>, room: Readonly<Vector>): boolean {
  for (let type = 0; type < demand.length; type++) {
    const amount = demand[type] as number;
    if (amount > 0 && amount > amountIn(room, type)) return false;
  }
  return true;
}

/** The largest part of any resource that the demand takes. */
export function shareIn(demand: Readonly<Vector>, whole: Readonly<Vector>): number {
  let share = 0;
  for (let type = 0; type < demand.length; type++) {
    const amount = demand[type] as number;
    if (amount > 0) share = Math.max(share, amount / amountIn(whole, type));
  }
  return share;
}

export function add(sum: Vector, amounts: Readonly<Vector>, times = 1): Vector {
  for (let type = 0; type < amounts.length; type++) {
    sum[type] = amountIn(sum, type) + Math.floor(times * (amounts[type] as number));
  }
  return sum;
}

/** A task that may run for ever must still count for some amount of work, so it counts for an hour. */
export function finite(runMs: number): number {
  return runMs < Infinity ? runMs : 3_600_000;
}
