// What a replay is given. Times are milliseconds on the source's clock.
import type { Configuration } from '../config/index.js';
import type { ApplicationSpec, AskSpec, NodeSpec, PastRun, PastUsage } from '../engine/index.js';
import type { Resources } from '../resources/quantity.js';
import type { Tally } from './report.js';

/** docs/replay.md states these. */
export const REPLAY_LIMITS = {
  jobs: 2_000_000,
  tasksPerJob: 200_000,
  nodes: 200_000,
  /** More GPUs than this are only counted: they have no model, and cannot be shared. */
  devicesPerNode: 128,
  /** Of one job, the starts whose devices are kept for `--starts`. */
  startsWithDevices: 1000,
  /** Of the machine, or of one job, in an SWF log. */
  processors: 1_000_000_000,
  /** Of a period of history, in which each has a length of its own. */
  recordedTasks: 2_000_000,
} as const;

export type TaskRequest = Omit<
  AskSpec,
  | 'application'
  | 'key'
  | 'count'
  | 'firstIndex'
  | 'createdAt'
  | 'node'
  | 'devices'
  | 'startedAt'
  | 'grantedTimeLimitMs'
  | 'constraint'
  | 'tags'
>;

/** Alike tasks of one job. */
export interface Tasks {
  readonly count: number;
  readonly request: TaskRequest;
  /** How long each attempt runs. A placeholder has none. */
  readonly runsMs: readonly number[];
  /** Whether a preempted one returns to the queue. Default true. */
  readonly requeue?: boolean | undefined;
  /** They are asked for this long after the job has arrived, or has started. */
  readonly delay?: { readonly ms: number; readonly after: 'arrival' | 'start' } | undefined;
  /** They were running when the period began, with so much of their time limit left. */
  readonly running?: { readonly node: string; readonly limitMs: number | null } | undefined;
  /** The time limit that stopped them in the record. `runsMs` includes the time that they took to stop. */
  readonly stoppedByLimitMs?: number | undefined;
}

export interface Job {
  /** Its `id` is unique in the workload. */
  readonly application: ApplicationSpec;
  readonly arrivesAt: number;
  /** Earlier jobs that must end first, having done their work. */
  readonly after?: readonly string[] | undefined;
  /** Earlier jobs that must end first, in any way. */
  readonly afterAny?: readonly string[] | undefined;
  /** The most tasks that may run at once. */
  readonly throttle?: number | undefined;
  /** It is left over from before the period: it takes room, and its wait is not counted. */
  readonly isCarriedOver?: boolean;
  readonly tasks: readonly Tasks[];
}

export interface NodeState extends Omit<NodeSpec, 'id'> {
  /** What something other than Allot uses of it. */
  readonly foreign?: Resources | undefined;
  /** That of each GPU which `capacity` counts and `devices` does not list. */
  readonly gpuMemoryBytes?: number | undefined;
}

export interface NodeChange {
  readonly at: number;
  readonly id: string;
  /** Undefined once it is gone. */
  readonly state: NodeState | undefined;
}

export interface Workload {
  /** In order of arrival. */
  readonly jobs: readonly Job[];
  /** In order of time. */
  readonly nodes: readonly NodeChange[];
  /** It comes from another scheduler, so the configuration may not know its queues. */
  readonly isTrace: boolean;
  /** Up to the first arrival, for fair share. */
  readonly pastUsage?: readonly PastUsage[];
  /** Of jobs that had ended before the first arrival, for predictions. */
  readonly pastRuns?: readonly PastRun[];
  readonly skipped: readonly Tally[];
  readonly notes: readonly string[];
}

/** The configuration of a replay, and any that replace it along the way. */
export interface Policy {
  readonly configuration: Configuration;
  readonly reloads?: readonly { readonly at: number; readonly configuration: Configuration }[];
}

/** The source cannot be replayed. The message says why. */
export class Unreplayable extends Error {}
