// What the API asks of a back end. Times are Unix milliseconds.
import type { Report, StartEstimate } from '../diagnostics/wording/index.js';
import type { Resources } from '../resources/quantity.js';
import type { Caller } from '../runtime/callers.js';
import type { JobChange } from './model/changes.js';
import type { BatchSpec, JobSpec, JobUpdate } from './model/spec.js';
import type { JobOutcome, JobState, LiveState, TaskCounts } from './model/states.js';
import type { JobTimes } from './model/times.js';
import type { HeldGpu } from './records.js';

export type { StartEstimate };

/** Set for each task, whatever the request's environment holds. */
export type TaskVariable =
  | 'ALLOT_JOB_ID'
  | 'ALLOT_TASK_INDEX'
  | 'ALLOT_TASK_COUNT'
  | 'ALLOT_ATTEMPT'
  | 'ALLOT_GANG_RANK'
  | 'ALLOT_GANG_SIZE'
  | 'PWD'
  | 'CUDA_VISIBLE_DEVICES'
  | 'CUDA_DEVICE_ORDER'
  | 'ALLOT_GPU_SHARE';

/** What any caller may see of any job. */
export interface JobSummary extends JobTimes {
  readonly id: string;
  readonly name: string | null;
  readonly user: string;
  readonly queue: string;
  readonly state: JobState;
  readonly priority: number;
  readonly resources: Resources;
  /** What it needs of its GPUs besides their number, if anything. */
  readonly gpuModels?: readonly string[] | undefined;
  readonly gpuMemoryBytes?: number | undefined;
  /** How many tasks are in each state; states without any are left out. */
  readonly tasks: TaskCounts;
  readonly submittedAt: number;
  readonly startedAt: number | null;
  readonly endedAt: number | null;
  /** Once ended: 0, else that of the first task that did not succeed (128 + n for a signal), if it has one. */
  readonly exitCode: number | null;
  /** Why it ended as it did, where the state does not say it all. Never holds the command or a path. */
  readonly message: string | null;
  /** The user who has put it on hold. No task of it starts until it is released. */
  readonly heldBy: string | null;
  /** While tasks wait: the decisive obstacle, in a few words. */
  readonly reason: string | null;
  /** Null for a caller who may not see it. */
  readonly command: readonly string[] | null;
}

export type JobRef = Pick<JobSummary, 'id'>;

export interface SubmittedJob extends JobSummary {
  /** The one in effect, which the queue's default or maximum may have set. */
  readonly timeLimitMs: number | null;
}

export interface JobDetail extends SubmittedJob {
  /** What the job asked for, where the back end keeps that. */
  readonly requestedTimeLimitMs?: number | null;
  /** The number of tasks, if they are a gang. */
  readonly gang: number | null;
  /** Of its tasks, as in `0-9,12`. */
  readonly indexes: string;
  /** The most tasks that may run at once. */
  readonly throttle: number | null;
  readonly after: readonly string[];
  readonly afterAny: readonly string[];
  readonly afterFailure: readonly string[];
  readonly retries: number;
  readonly requeue: boolean;
  /** The job that this one runs again. */
  readonly retryOf: string | null;
  readonly signal: NonNullable<JobSpec['signal']> | null;
  readonly graceMs: number | null;
  /** Oldest first. */
  readonly changes: readonly JobChange[];
  /** Null for a caller who may not see them. */
  readonly cwd: string | null;
  readonly output: string | null;
  readonly errorOutput: string | null;
  readonly env: Readonly<Record<string, string>> | null;
}

export interface TaskDetail {
  readonly index: number;
  readonly state: JobState;
  readonly attempts: readonly AttemptDetail[];
  /** On Kubernetes, the name of its latest pod. */
  readonly pod?: string;
}

export interface AttemptDetail {
  /** From 1. */
  readonly number: number;
  /** Null while it runs. */
  readonly outcome: JobOutcome | null;
  readonly startedAt: number;
  readonly endedAt: number | null;
  /** 128 + n for a signal. */
  readonly exitCode: number | null;
  readonly signal: string | null;
  /** What `CUDA_VISIBLE_DEVICES` held. */
  readonly gpus: readonly string[];
  /** The same GPUs, where the back end knows them. */
  readonly devices?: readonly HeldGpu[];
}

/** What a back end knows of a GPU, beyond what it tells the engine. */
export interface GpuReport {
  /** As `nvidia-smi` numbers it. A MIG slice has its card's number and its own, as in `1:0`. */
  readonly number: string;
  readonly usedBytes: number | undefined;
  /** Why it is not given out. */
  readonly cause: string | undefined;
  /** Unless it is as little as a display takes. */
  readonly outsideUse: { readonly memoryBytes: number; readonly pids: readonly number[] } | undefined;
}

/** Any caller may ask about any job. Of other jobs it tells no more than their details do. */
export interface JobExplanation extends Report, JobTimes {
  readonly id: string;
  readonly state: JobState;
  readonly queue: string;
  readonly message: string;
}

/** What would become of a job that was submitted now. */
export interface DryRun extends Report {
  readonly queue: string;
  readonly createsQueue: boolean;
  /** What each placement rule before the one that chose the queue said. */
  readonly passedOver: readonly string[];
  readonly startsNow: boolean;
  readonly tasksStartingNow: number;
  /** The one that would be in effect. */
  readonly timeLimitMs: number | null;
  readonly message: string;
}

export interface TaskFilter {
  /** The index to start from. */
  readonly offset: number;
  readonly limit: number;
  readonly states?: readonly JobState[];
}

export interface JobFilter {
  readonly states?: readonly JobState[];
  readonly user?: string;
  /** The queue and those below it. */
  readonly queue?: string;
  /** Only jobs submitted before the one with this id. */
  readonly before?: string;
  readonly limit: number;
}

/** The jobs that have not ended and match all that is given. */
export interface JobSelection extends Pick<JobFilter, 'user' | 'queue'> {
  readonly states?: readonly LiveState[];
}

/** What keeps a job's waiting tasks from the engine. */
export type WithheldReason = 'on-hold' | 'dependency' | 'throttle';

/** Of the jobs in one queue, without those below it. */
export interface QueueCounts {
  readonly queue: string;
  /** With those that are stopping. */
  readonly runningJobs: number;
  readonly waitingJobs: number;
  /** How many waiting tasks the engine has not been asked for. */
  readonly withheld: ReadonlyMap<WithheldReason, number>;
}

export interface Cancellation {
  readonly cancelled: readonly string[];
  /** How many more jobs matched, which the caller has no right to cancel. */
  readonly notAllowed: number;
}

export interface LogRequest {
  /** Default: the first. */
  readonly task?: number;
  /** Default: the latest, or with `follow`, the latest and all that come after it. */
  readonly attempt?: number;
  /** Bytes to leave out. */
  readonly offset?: number;
  /** Waits for the task to start, and goes on until it has ended for good. */
  readonly follow?: boolean;
  /** Begins this many lines before the present end. */
  readonly tail?: number;
  /** `error` is for a job that gave its standard error a file of its own. */
  readonly stream?: 'output' | 'error';
}

export interface Log extends AsyncIterable<Uint8Array> {
  /** How many bytes were left out. */
  readonly offset: number;
}

export type AttachRequest = Pick<LogRequest, 'attempt' | 'offset'>;

export interface TaskInput {
  /** Default: the latest. */
  readonly attempt?: number | undefined;
  /** Where `data` begins in the attempt's input, which makes it safe to send again. Default: at the present end. */
  readonly offset?: number | undefined;
  /** In base64. */
  readonly data?: string | undefined;
  /** Nothing comes after `data`. */
  readonly end?: boolean | undefined;
  readonly size?: JobSpec['terminalSize'];
}

export interface InputReceipt {
  /** How much input the attempt has taken in all. It takes none while it has not read what came before. */
  readonly offset: number;
  readonly isOpen: boolean;
}

/** Every method throws a `Refusal` for an unknown job, or a caller who lacks the right. */
export interface JobService {
  /** These three resolve once the jobs are stored. Sent again with the same key, a request makes no more jobs. */
  submit(caller: Caller, spec: JobSpec, idempotencyKey?: string): Promise<SubmittedJob>;
  submitBatch(caller: Caller, spec: BatchSpec, idempotencyKey?: string): Promise<SubmittedJob[]>;
  retry(caller: Caller, id: string, onlyFailed: boolean, idempotencyKey?: string): Promise<SubmittedJob>;
  /** Stores nothing, and refuses what `submit` would. */
  dryRun(caller: Caller, spec: JobSpec): Promise<DryRun>;
  why(caller: Caller, id: string): Promise<JobExplanation>;
  /** By id, for those of the jobs that have a task waiting. */
  starts?(caller: Caller, jobs: readonly JobRef[]): Promise<Map<string, StartEstimate>>;
  /** Newest first. */
  list(caller: Caller, filter: JobFilter): Promise<JobSummary[]>;
  /** For each queue that has jobs which have not ended. Its cost does not grow with their number. */
  counts(): QueueCounts[];
  get(caller: Caller, id: string): Promise<JobDetail>;
  tasks(caller: Caller, id: string, filter: TaskFilter): Promise<TaskDetail[]>;
  /** Resolves when the job has ended or the signal is aborted, to the job as it then is. */
  wait(caller: Caller, id: string, signal: AbortSignal): Promise<JobSummary>;
  /** These five resolve once the change is stored. Cancelled tasks may still be stopping. */
  hold(caller: Caller, id: string): Promise<JobDetail>;
  release(caller: Caller, id: string): Promise<JobDetail>;
  update(caller: Caller, id: string, update: JobUpdate): Promise<JobDetail>;
  /** `tasks` is a list of indexes. A job that has already ended stays as it ended. */
  cancel(caller: Caller, id: string, tasks?: string): Promise<JobSummary>;
  cancelAll(caller: Caller, selection: JobSelection): Promise<Cancellation>;
  /** Standard output and standard error together. Ends early if the signal is aborted. */
  log(caller: Caller, id: string, request: LogRequest, signal: AbortSignal): Promise<Log>;
  /**
   * These two are for the user of a job that takes input. The first resolves when the attempt has begun, to the output of
   * its terminal if it has one, which ends with the attempt. The caller counts as attached until the signal is aborted.
   */
  attach(caller: Caller, id: string, request: AttachRequest, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>>;
  sendInput(caller: Caller, id: string, input: TaskInput): Promise<InputReceipt>;
  /** For the owner alone. It lasts across restarts. With `at`, nothing starts that could run past that time. */
  setDrained(caller: Caller, node: string, drained: boolean, at?: number): Promise<void>;
  /** The same for the GPUs that `gpu` names, by a number or an id. Resolves to their ids. */
  setGpuDrained(caller: Caller, node: string, gpu: string, drained: boolean): Promise<string[]>;
  /** By id, for a back end that watches its GPUs itself. It first checks them again, unless that takes long. */
  gpuReports?(): Promise<ReadonlyMap<string, GpuReport>>;
}
