// Why asks wait, as plain data. More kinds and fields may be added.
import type { Amounts, Resources } from '../../resources/quantity.js';
import type { ApplicationSpec, AskRef, AskSpec, Rejection } from './commands.js';
import type { LimitRef, PreemptionFailure, WaitReason } from './reasons.js';
import type { SmartPlace } from './run-times.js';
import type { Yielding } from './shares.js';
import type { ApplicationState } from './views.js';

/** One resource of which a limit, a guarantee, a node or the cluster has too little left for one ask. */
export interface Shortage {
  readonly resource: string;
  readonly needed: bigint;
  readonly limit: bigint;
  /** On a node, with foreign usage. */
  readonly used: bigint;
  /** How much must be freed, or added to `limit`. It includes what is kept for asks that have preempted. */
  readonly missing: bigint;
}

export interface Holder {
  readonly application: string;
  readonly user: string;
  readonly queue: string;
  /** What it holds of the resources that are short. */
  readonly resources: Amounts;
}

/** The applications that hold what an ask needs: how many there are, and the few that hold most. */
export interface Holders {
  readonly count: number;
  readonly largest: readonly Holder[];
}

/** Where a limit is set. `wildcard` is a `*` entry of `limits`; `dynamic` is a child template or an application's tag. */
export type LimitSource = 'named' | 'wildcard' | 'dynamic';

/** How many nodes cannot take an ask for one cause. Each node is counted once, under the first of these that applies. */
export type NodeCause = { readonly count: number } & (
  | { readonly cause: 'drained' }
  /** Even empty, it would have too little. */
  | { readonly cause: 'too-small'; readonly resource: string }
  /** By the back end's constraint, in its own words. `withRoom` of these nodes would otherwise take it now. */
  | { readonly cause: 'refused'; readonly refusal: string; readonly withRoom: number }
  /** For another ask, of any application. */
  | { readonly cause: 'reserved' }
  | { readonly cause: 'short'; readonly resource: string }
);

/** All that keeps an ask off one node. */
export interface NodeMiss {
  readonly node: string;
  readonly drained: boolean;
  /** The application of the other ask that has reserved it. */
  readonly reservedFor: string | undefined;
  readonly refusal: string | undefined;
  readonly shortages: readonly Shortage[];
  /** What is not Allot's, of the resources that are short. */
  readonly foreign: Amounts;
}

/** `permanent` means that no waiting helps: the ask, the configuration or the nodes must change. */
export type WaitObstacle = { readonly permanent: boolean } & (
  | (LimitRef & {
      readonly kind: 'application-limit';
      readonly source: LimitSource;
      readonly max: number;
      readonly running: number;
      readonly holders: Holders;
    })
  | (LimitRef & {
      readonly kind: 'resource-limit';
      readonly source: LimitSource;
      readonly shortages: readonly Shortage[];
      readonly holders: Holders;
    })
  /** Left out where the nearest miss of `no-node` says it all, as it does with one node. */
  | { readonly kind: 'cluster-full'; readonly shortages: readonly Shortage[]; readonly holders: Holders }
  /** The holder is the application that is Starting, which it is until then at the latest. */
  | { readonly kind: 'starting'; readonly queue: string; readonly until: number; readonly holders: Holders }
  | { readonly kind: 'backoff'; readonly queue: string; readonly until: number; readonly afterAsks: number }
  /** The causes come most common first, and the holders are those on the nearest miss. */
  | {
      readonly kind: 'no-node';
      readonly nodes: number;
      readonly causes: readonly NodeCause[];
      readonly nearest: NodeMiss | undefined;
      readonly holders: Holders;
    }
  /** The node that it requires cannot take it. */
  | { readonly kind: 'own-node'; readonly nearest: NodeMiss; readonly holders: Holders }
  | { readonly kind: 'unknown-node'; readonly node: string }
  /** No placeholder of its task group is allocated and free. */
  | { readonly kind: 'no-placeholder'; readonly taskGroup: string }
  /** Fewer members of its whole gang have been asked for than must start together. */
  | { readonly kind: 'gang-incomplete'; readonly gang: string; readonly present: number; readonly needed: number }
  /** The nodes have room for only `fit` of the members: with `topology`, within the best value of that attribute. */
  | {
      readonly kind: 'gang-no-room';
      readonly gang: string;
      readonly fit: number;
      readonly needed: number;
      readonly topology: string | undefined;
    }
  /**
   * There is room, but taking it could delay the first blocked job, which is the one holder. That starts by `until`,
   * if known. `mayBackfill` says whether the queue lets this ask go first if it ends by then.
   */
  | {
      readonly kind: 'held-for';
      readonly until: number | undefined;
      readonly mayBackfill: boolean;
      readonly timeLimitMs: number | undefined;
      readonly holders: Holders;
    }
  /** It takes a placeholder's place once the back end has ended that. */
  | { readonly kind: 'placeholder-leaving'; readonly node: string }
  /** Its soft gang has timed out, and it is served again once these have gone. */
  | { readonly kind: 'resuming'; readonly placeholders: number }
  /** It has preempted, and these have not gone yet. */
  | { readonly kind: 'victims-leaving'; readonly node: string; readonly victims: number }
  /** It was returned to the queue with a delay. */
  | { readonly kind: 'retry-delay'; readonly until: number }
);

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
  /** Set for the first blocked job: on how many nodes room is kept for it, and when it starts at the latest, if known. */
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
  'resources' | 'priority' | 'constraint' | 'mayPreempt' | 'timeLimitMs' | 'gang'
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
