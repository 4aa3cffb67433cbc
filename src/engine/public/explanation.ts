// Why asks wait, as plain data. More kinds and fields may be added.
import type { Resources } from '../../resources/quantity.js';
import type { ApplicationSpec, AskRef, AskSpec, GpuNeeds, Rejection } from './commands.js';
import type { LimitRef, PreemptionFailure, Shortage, WaitObstacle, WaitReason } from './reasons.js';
import type { SmartPlace } from './run-times.js';
import type { Yielding } from './shares.js';
import type { ApplicationState } from './views.js';

export type PreemptionOutlook =
  | { readonly kind: 'disabled'; readonly by: 'partition' | 'ask' }
  /** It is not tried while this kind of obstacle stands. */
  | { readonly kind: 'not-tried'; readonly obstacle: WaitObstacle['kind'] }
  /** `at` is the next attempt, if there is to be one. `guarantee` is the one that it does not fit in. */
  | {
      readonly kind: 'fails';
      readonly cause: PreemptionFailure;
      readonly at: number | undefined;
      readonly guarantee: { readonly queue: string; readonly shortages: readonly Shortage[] } | undefined;
      /** Set if `allot.preemption: priority` would find victims: in other queues, or in its own leaf. */
      readonly byPriority?: 'larger-victims' | 'lower-priorities';
    }
  /** What the attempt at that time will do, if nothing changes first. Without victims, room is already being freed. */
  | { readonly kind: 'planned'; readonly at: number; readonly node: string; readonly victims: number }
  | { readonly kind: 'done'; readonly node: string };

/** Alike asks of one application. The numbers are for the one that is served first. */
export interface WaitingAsks {
  /** Of that first ask. */
  readonly key: string;
  readonly count: number;
  readonly resources: Resources;
  readonly since: number;
  readonly placeholder: boolean;
  readonly reservedNode: string | undefined;
  /** Set for a top job: on how many nodes room is kept for it, and when it starts at the latest, if known. */
  readonly plan?: { readonly nodes: number; readonly startsBy: number | undefined } | undefined;
  /** The decisive one first. There is none only while scheduling has yet to reach the ask. */
  readonly obstacles: readonly WaitObstacle[];
  /** Absent where the question does not arise, as for an ask that waits for a placeholder. */
  readonly preemption: PreemptionOutlook | undefined;
}

export interface PlaceInLine {
  /** Applications of the same queue that have something pending and are served first. */
  readonly applications: number;
  /** The first few queues that have something pending and are now served before its own. */
  readonly queues: readonly string[];
  /** Where fair share puts others first, from the top of the tree down. Absent if nowhere. */
  readonly yields?: readonly Yielding[];
  /** Only in a queue with `allot.backfill: smart`. */
  readonly smart?: SmartPlace;
}

export interface GangProgress {
  readonly placed: number;
  readonly placeholders: number;
  readonly style: 'soft' | 'hard';
  /** The time runs from its first placeholder. */
  readonly timesOutAt: number | undefined;
}

export interface Explanation {
  readonly at: number;
  readonly state: ApplicationState;
  readonly queue: string | undefined;
  /** Why it was rejected, with what each placement rule said, or why it failed. */
  readonly message: string | undefined;
  readonly ahead: PlaceInLine;
  /** Set while a gang is incomplete. */
  readonly gang: GangProgress | undefined;
  /** The most urgent few kinds. */
  readonly waiting: readonly WaitingAsks[];
  /** The waiting asks of all further kinds. Each can be asked about by its key. */
  readonly otherAsks: number;
}

/** What one ask waits for, without holders. Only the first obstacle is sure to be found. */
export interface Brief {
  readonly queue: string;
  /** Alike asks of one queue share the array, whatever their applications. */
  readonly obstacles: readonly WaitObstacle[];
  readonly gang: GangProgress | undefined;
}

/** Without a key, of the application's most urgent ask. Undefined if that is not waiting. */
export type Inquire = (application: string, key?: string) => Brief | undefined;

export interface Outstanding {
  readonly asks: readonly AskRef[];
  /** By application: a limit that leaves no room for some of its asks, once those ahead of them have nodes. */
  readonly heldBack: ReadonlyMap<string, LimitRef>;
}

export type TrialApplication = Pick<ApplicationSpec, 'user' | 'groups' | 'queue' | 'partition' | 'submittedAt'>;

export interface TrialAsk extends Pick<
  AskSpec,
  | 'resources'
  | keyof GpuNeeds
  | 'priority'
  | 'constraint'
  | 'mayPreempt'
  | 'timeLimitMs'
  | 'ignoresTimeMax'
  | 'graceMs'
  | 'gang'
> {
  /** Default 1. */
  readonly count?: number;
}

export type DryRun =
  | Rejection
  | {
      readonly ok: true;
      readonly queue: string;
      /** The queue does not exist yet. */
      readonly createsQueue: boolean;
      /** What each placement rule before the one that chose the queue said. */
      readonly passedOver: readonly string[];
      /** How many of the asks there is room for now. With a constraint, fewer may start. */
      readonly roomFor: number;
      readonly explanation: Explanation;
    };

export interface WaitingCount {
  readonly partition: string;
  readonly queue: string;
  /** `other` is for asks that no check has refused: not yet reached, delayed, or of a Resuming application. */
  readonly reason: WaitReason['kind'] | 'other';
  readonly count: number;
}
