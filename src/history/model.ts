// What the history is told, and what it gives back. Times are Unix milliseconds.
import type { ApplicationSpec, AskSpec, DeviceSpec, GpuNeeds } from '../engine/index.js';
import type { JobChange } from '../jobs/model/changes.js';
import { JOB_OUTCOMES } from '../jobs/model/states.js';
import type { JobTimes } from '../jobs/model/times.js';
import type { Amounts, Resources } from '../resources/quantity.js';
import type { WaitCount, Waits } from './waits.js';

export const RUN_OUTCOMES = [...JOB_OUTCOMES, 'rejected'] as const;
export type RunOutcome = (typeof RUN_OUTCOMES)[number];
/** A run is `running` while any of its tasks runs or is stopping, and `waiting` for the rest of its life. */
export const RUN_STATES = ['waiting', 'running', ...RUN_OUTCOMES] as const;
export type RunState = (typeof RUN_STATES)[number];
export const RUN_SORTS = ['submitted', 'ended', 'waited', 'ran', 'name', 'user', 'queue', 'priority'] as const;
export const USAGE_HEADINGS = ['user', 'group', 'queue', 'application'] as const;
/** `replaced` is a placeholder that gave its room to a member of its gang. `resized` went on at another size. */
export type AllocationOutcome = Exclude<RunOutcome, 'rejected'> | 'replaced' | 'resized';

/** Equal for two reports of the same change. */
export function keyOfChange(change: JobChange): string {
  return JSON.stringify(change, Object.keys(change).sort());
}

/** An application belongs to its namespace, if it has one, and so is known as `NAMESPACE/APPLICATION`. */
export function jobIdOf(application: string, namespace: string | undefined): string {
  return namespace ? `${namespace}/${application}` : application;
}

/** For an id that is known to have a namespace. An application's own id may have slashes, but a namespace has none. */
export function splitJobId(id: string): { namespace: string; application: string } {
  const slash = id.indexOf('/');
  return { namespace: id.slice(0, Math.max(0, slash)), application: id.slice(slash + 1) };
}

const MOST_NAMESAKES_LISTED = 20;

/** What a user is told whose plain id fits these jobs, all of which they may see. */
export function ambiguityOf(id: string, jobs: readonly string[]): string {
  const listed = jobs.toSorted().slice(0, MOST_NAMESAKES_LISTED).join(', ');
  const more = jobs.length > MOST_NAMESAKES_LISTED ? ', ...' : '';
  return `${jobs.length} namespaces have an application ${JSON.stringify(id)}. Name one of them: ${listed}${more}`;
}

/** A namespace that a reader may see. */
export interface SeenNamespace {
  readonly name: string;
  readonly createdAt: number;
}

export interface StateChange {
  readonly state: string;
  readonly at: number;
}

/** What a run asked for, as against what its configuration gave it. A replay asks for the same. */
export interface RunRequest extends Pick<ApplicationSpec, 'queue' | 'tags' | 'gang'> {
  /** Applications that had to succeed first, to end in any way, and to end without success. */
  readonly after?: readonly string[] | undefined;
  readonly afterAny?: readonly string[] | undefined;
  readonly afterFailure?: readonly string[] | undefined;
  /** It was submitted on hold. */
  readonly hold?: boolean | undefined;
  /** How many tasks it has and what each asks for, where that is known from the start. */
  readonly tasks?: number | undefined;
  readonly resources?: Resources | undefined;
  /** The most tasks that may run at once. */
  readonly throttle?: number | undefined;
  readonly graceMs?: number | undefined;
  /** Whether a preempted pod is replaced. */
  readonly requeue?: boolean | undefined;
}

/** The same of one task. What is left out has its default. */
export type TaskRequest = Pick<
  AskSpec,
  | keyof GpuNeeds
  | 'timeLimitMs'
  | 'gang'
  | 'preemptible'
  | 'mayPreempt'
  | 'requiredNode'
  | 'taskGroup'
  | 'originator'
  | 'endless'
>;

/** One life of an application, whose id may be used again afterwards. */
export interface RunFacts {
  readonly application: string;
  /** Tells it from the other runs of that application. */
  readonly origin: string;
  /** It began under an earlier server, which may have known it by another origin. */
  readonly continues: boolean;
  /** It continues no run from before this, which would be that of an earlier namespace with the same name. */
  readonly namespaceCreatedAt?: number | undefined;
  readonly name: string | null;
  readonly user: string;
  readonly groups: readonly string[];
  readonly queue: string;
  readonly tags: Readonly<Record<string, string>>;
  readonly priority: number;
  readonly submittedAt: number;
  readonly request?: RunRequest | undefined;
}

/** What is left out follows from its tasks: the time from the last to end or be withdrawn, the outcome by `culpritOf`. */
export interface RunEnd {
  readonly at?: number;
  readonly outcome?: RunOutcome;
  readonly exitCode?: number | null;
  readonly message?: string | null;
}

export interface AllocationFacts {
  /** Unique for ever. Those that begin with a time are written faster, since neighbours share a page of the index. */
  readonly identity: string;
  /** That of its ask. */
  readonly key: string;
  readonly attempt: number;
  /** What a user would look it up by, if not by its application. */
  readonly name: string | null;
  readonly node: string;
  /**
   * What it is charged, with the model of its GPUs. If these differ from what was told before, it was resized at
   * `resizedAt` or, without that, just now.
   */
  readonly resources: Resources;
  readonly resizedAt?: number | undefined;
  readonly isPlaceholder: boolean;
  readonly priority: number;
  readonly timeLimitMs: number | null;
  readonly askedAt: number;
  readonly startedAt: number;
  readonly request?: TaskRequest | undefined;
  readonly end?: AllocationEnd | undefined;
}

export interface AllocationEnd {
  readonly at: number;
  readonly outcome: AllocationOutcome;
  readonly exitCode: number | null;
}

export interface Preemption {
  /** Null when its queue was being shrunk to its maximum. */
  readonly application: string | null;
  /** Absent on one machine, and where release 0.1.0 recorded it, whose ids were unique in the cluster. */
  readonly namespace?: string;
  readonly key: string | null;
}

export interface AllocationUpdate extends AllocationFacts {
  readonly waits?: Waits | undefined;
  readonly preemptedFor?: Preemption | undefined;
  /** How long the engine kept its room, which includes starting it and hearing of its end. */
  readonly heldMs?: number | undefined;
}

/** It needs no earlier update to make sense, and applying it twice changes nothing. */
export interface RunUpdate extends RunFacts {
  readonly partition: string;
  /** The group that its usage is reported under. */
  readonly group: string;
  readonly states: readonly StateChange[];
  /** When the engine could first schedule it, by the engine's clock. */
  readonly admittedAt?: number | undefined;
  /** Of the asks that were withdrawn before they started. */
  readonly longestWithdrawn: Waits | undefined;
  /** When the last of those was. */
  readonly withdrawnAt?: number | undefined;
  readonly waitCount?: WaitCount | undefined;
  /** They are added to those that are known. */
  readonly changes?: readonly JobChange[] | undefined;
  readonly end: RunEnd | undefined;
  /** It has ended, but `end` waits for the update that brings its last allocations. */
  readonly isEnding?: boolean;
  /** When the server said this, which may be long before it is stored. */
  readonly toldAt?: number;
  readonly allocations: readonly AllocationUpdate[];
}

/** What a replay needs of a node. Only the latest are kept, since they change too often to begin a new stretch. */
export interface NodeTraits {
  readonly attributes: Readonly<Record<string, string>>;
  /** What something other than Allot uses of it. */
  readonly foreign: Resources;
  /** The GPUs that its capacity counts, if it lists them. */
  readonly devices?: readonly Omit<DeviceSpec, 'health'>[] | undefined;
}

export interface NodeChange {
  readonly node: string;
  readonly at: number;
  /** Undefined once it is gone. */
  readonly state:
    | {
        readonly partition: string;
        readonly capacity: Resources;
        readonly drained: boolean;
        readonly traits?: NodeTraits;
      }
    | undefined;
}

export interface ConfigurationChange {
  readonly at: number;
  readonly checksum: string;
  readonly text: string;
}

export interface Batch {
  readonly runs: readonly RunUpdate[];
  readonly nodes: readonly NodeChange[];
  readonly configurations: readonly ConfigurationChange[];
}

export interface Run extends Omit<RunFacts, 'origin' | 'continues' | 'namespaceCreatedAt' | 'request'>, JobTimes {
  /** From 1, in the order of recording. It is never used again. */
  readonly id: number;
  readonly partition: string;
  readonly group: string;
  readonly startedAt: number | null;
  readonly endedAt: number | null;
  readonly state: RunState;
  /** While it waits after having run: when its last task ended. */
  readonly returnedAt: number | null;
  readonly outcome: RunOutcome | null;
  readonly exitCode: number | null;
  readonly message: string | null;
  /** The engine's. */
  readonly states: readonly StateChange[];
  readonly allocations: number;
  readonly request: RunRequest;
  /** Oldest first. */
  readonly changes: readonly JobChange[];
  /** They add up to `waitedMs`. */
  readonly waits: Waits;
  /** Of the task that waited longest at a stretch, among those that no longer wait. Others may have run meanwhile. */
  readonly longestWaitMs: number;
  readonly longestWaits: Waits;
  /** Amounts times milliseconds, running allocations included. */
  readonly used: Amounts;
  /** The part of `used` that preempted allocations took. */
  readonly lostToPreemption: Amounts;
}

export interface RecordedRunning {
  readonly startedAt: number;
  /** For how long some task of it ran before `until`. */
  readonly ranMs: number;
  readonly until: number;
}

export interface Allocation extends Omit<AllocationFacts, 'identity' | 'end' | 'request' | 'resizedAt'> {
  /** Earlier than `startedAt` if it ran at another size before, for which there is another allocation. */
  readonly firstStartedAt: number;
  readonly run: number;
  /** From 1, within its run. */
  readonly number: number;
  readonly endedAt: number | null;
  readonly outcome: AllocationOutcome | null;
  readonly exitCode: number | null;
  readonly waits: Waits;
  readonly preemptedFor: Preemption | null;
}

export class HistoryError extends Error {
  override readonly name = 'HistoryError';
  readonly code:
    /** A newer release wrote the store. */
    | 'newer'
    /** Another server has become the one that writes it. */
    | 'superseded'
    /** The database will never take this, however often it is tried. */
    | 'unstorable'
    /** The request is at fault. */
    | 'invalid';

  constructor(code: HistoryError['code'], message: string) {
    super(message);
    this.code = code;
  }
}
