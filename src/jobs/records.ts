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
  readonly gpus: readonly string[];
}
