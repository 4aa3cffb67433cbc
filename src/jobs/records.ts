// Jobs and attempts as they are stored.
import type { Account } from '../runtime/accounts.js';
import type { Submitted } from './model/changes.js';
import type { Attempt, Progress } from './model/lifecycle.js';

/** It follows from the attempts, and is stored so that a listing need not read them. */
export interface JobStatus extends Progress {
  readonly queue: string;
  /** After the queue's default and maximum: as of the latest start or update or, before any, of submission. */
  readonly timeLimitMs: number | null;
}

export interface JobRecord extends Submitted {
  readonly id: string;
  /** The user's uid, gid and groups at submission. */
  readonly account: Account;
  readonly submittedAt: number;
  readonly status: JobStatus;
}

export interface TaskAttempt extends Attempt {
  readonly jobId: string;
  readonly node: string;
  /** Its name at the executor, unique for ever. */
  readonly runId: string;
  /** The boot of the machine in which it was first ordered. */
  readonly bootId: string;
  /** What `CUDA_VISIBLE_DEVICES` holds. */
  readonly gpus: readonly string[];
  /** The same GPUs. Allot 0.1.0 did not store these. */
  readonly devices: readonly HeldGpu[];
}

export interface HeldGpu {
  /** Its UUID, if it has one. */
  readonly id: string;
  /** 1 for all of it. */
  readonly share: number;
  /** What it was called when the attempt started. */
  readonly model: string | null;
}
