// What a back end supplies so that jobs can run on it: a way to start and stop tasks, its nodes and its accounts.
import type { DeviceShare } from '../engine/index.js';
import type { Account } from '../runtime/accounts.js';
import type { LiveJob } from './live-job.js';
import type { AttemptEnd } from './model/lifecycle.js';
import type { Launch } from './model/spec.js';
import type { StopCause } from './model/states.js';
import type { JobRecord, TaskAttempt } from './records.js';
import type { GpuReport, InputReceipt, LogRequest, TaskInput } from './service.js';

export interface TaskOrder {
  readonly job: LiveJob;
  /** It may have been told to stop already. */
  readonly attempt: TaskAttempt;
  readonly launch: Launch;
  /** Between the request to stop and the kill. */
  readonly graceMs: number;
}

/** It may hear the same news twice. */
export interface ExecutorListener {
  /** `at` is when the command truly began, if that is known. */
  attemptStarted(runId: string, at: number | undefined): void;
  attemptEnded(runId: string, end: AttemptEnd, startedAt?: number): void;
}

/** Runs tasks, and itself stops each at its time limit, since only it knows when a command truly began. */
export interface Executor {
  /** For jobs that name none. */
  readonly graceMs: number;
  /**
   * Throws a `Refusal` for a launch that is sure to fail. They differ only in their commands. `awaitsJobs` says that they
   * are to run after a job that has not ended.
   */
  check?(account: Account, launches: readonly Launch[], awaitsJobs: boolean): Promise<void>;
  nameAttempt(): Pick<TaskAttempt, 'runId' | 'bootId'>;
  /** Called as soon as an attempt is placed, or is taken over from an earlier server. `start` follows. */
  expect?(attempt: TaskAttempt): void;
  /** Called once the attempt is stored, and again by each later server. The command must start at most once. */
  start(order: TaskOrder): void;
  /** These two may come before `start`, which then finds the news in the attempt. */
  stop(attempt: TaskAttempt, cause: StopCause): void;
  timeLimitChanged(attempt: TaskAttempt): void;
  /** Why `timeLimitChanged` would have no effect, if that is so. */
  whyTimeLimitIsFixed?(attempt: TaskAttempt): string | undefined;
  /** The attempt's end is stored. */
  forget?(attempt: TaskAttempt): void;
  /** Why an attempt that has been ordered has not begun, if something holds it up. */
  obstacleTo?(attempt: TaskAttempt): string | undefined;
  openLog(request: LogSource): LogReader;
  /** These two serve the `JobService` methods of the same names. */
  attach?(attempt: TaskAttempt, offset: number, signal: AbortSignal): AsyncIterable<Uint8Array>;
  sendInput?(attempt: TaskAttempt, input: TaskInput): Promise<InputReceipt>;
}

export interface LogSource {
  readonly job: JobRecord;
  readonly launch: Launch;
  readonly attempt: TaskAttempt;
  /** Those of the same task before it. */
  readonly earlier: readonly TaskAttempt[];
  readonly stream: LogRequest['stream'];
  /** Who asks, unless it is the server's owner. */
  readonly reader: Account | undefined;
}

/** Reads a part of one attempt's output, which may still be growing. `size` is that of the whole so far. */
export type LogReader = (position: number, length: number) => Promise<{ bytes: Uint8Array; size: number }>;

export interface Nodes {
  /** The one that jobs go to. */
  readonly partition: string | undefined;
  /** Where there is only one. Its name may have changed since an attempt was stored. */
  readonly soleNode?: string;
  /** Puts back what a reload took with its partition, and says whether it had to. */
  restoreIfGone?(): boolean;
  /** `at` is a later time from which the node is to be drained. Throws a `Refusal` for an unknown node. */
  setDrained(node: string, drained: boolean, at: number | undefined): Promise<void>;
  /** These two serve the `JobService` methods of the same names. */
  setGpuDrained(node: string, gpu: string, drained: boolean): Promise<string[]>;
  gpuReports?(): Promise<ReadonlyMap<string, GpuReport>>;
  /** What an attempt stores of the GPUs that the engine has given it. */
  describeGpus(node: string, devices: readonly DeviceShare[]): Pick<TaskAttempt, 'gpus' | 'devices'>;
  /** Called before a job that needs GPUs is placed, so that it is placed by how they are now. */
  refreshGpus?(): Promise<void>;
}

export interface Accounts {
  /** Throws a `Refusal` for an unknown user. */
  accountOf(user: string): Promise<Account>;
  /** Whether it is the account that runs the server. */
  isOwner(account: Account): boolean;
}
