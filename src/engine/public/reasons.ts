// What can keep an ask waiting, as plain data: briefly as a reason, and with its numbers as an obstacle.
import type { Amount } from '../../resources/gpus.js';
import type { Totals } from '../../resources/quantity.js';
import type { DeviceHealth } from './commands.js';

/** A queue's own limit, or that of a user or group within a queue. */
export interface LimitRef {
  readonly holder: 'queue' | 'user' | 'group';
  /** The queue's path, or the name of the user or group. */
  readonly name: string;
  readonly queue: string;
}

/** What the check that refused an ask found. More kinds and fields may be added. */
export type WaitReason =
  /** A `maxapplications` is reached. */
  | (LimitRef & { readonly kind: 'application-limit'; readonly max: number })
  /** `resource` is the first that is short. */
  | (LimitRef & { readonly kind: 'resource-limit'; readonly resource: string })
  /** All the nodes together have too little of it free. */
  | { readonly kind: 'cluster-full'; readonly resource: string }
  /** Another application of the leaf is Starting. */
  | { readonly kind: 'starting' }
  | { readonly kind: 'backoff'; readonly until: number }
  /** `refusal` is what the back end last said of a node that had room. */
  | { readonly kind: 'no-node'; readonly refusal: string | undefined }
  /** The one node that it has reserved or requires cannot take it. */
  | { readonly kind: 'own-node'; readonly node: string }
  | { readonly kind: 'unknown-node'; readonly node: string }
  /** It waits to take the place of a placeholder of its task group. */
  | { readonly kind: 'no-placeholder' }
  /** Fewer members of its whole gang have been asked for than must start together. */
  | { readonly kind: 'gang-incomplete'; readonly present: number; readonly needed: number }
  /** The nodes had room for only `fit` of them. */
  | { readonly kind: 'gang-no-room'; readonly fit: number; readonly needed: number }
  /** The search for a way to fit them reached its bound. */
  | { readonly kind: 'gang-search-limit'; readonly needed: number }
  /** The free slots under a `maxapplications` are kept for top jobs. */
  | (LimitRef & { readonly kind: 'slot-kept' })
  /** There is room, but it is kept for a top job, which starts by `until` if that is known. */
  | { readonly kind: 'held-for'; readonly application: string; readonly until: number | undefined };

/** One resource of which a limit, a guarantee, a node or the cluster has too little left for one ask. */
export interface Shortage {
  readonly resource: string;
  readonly needed: Amount;
  readonly limit: Amount;
  /** On a node, with foreign usage. */
  readonly used: Amount;
  /** How much must be freed, or added to `limit`. It includes what is kept for asks that have preempted. */
  readonly missing: Amount;
}

export interface Holder {
  readonly application: string;
  readonly user: string;
  readonly queue: string;
  /** What it holds of the resources that are short. */
  readonly resources: Totals;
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
  /** The ask could run past its drain time. */
  | { readonly cause: 'draining' }
  /** Even empty, it would have too little. */
  | { readonly cause: 'too-small'; readonly resource: string }
  /** Even empty, it would have too few GPUs of the kind that is asked for. */
  | { readonly cause: 'wrong-gpus' }
  /** By the back end's constraint, in its own words. `withRoom` of these nodes would otherwise take it now. */
  | { readonly cause: 'refused'; readonly refusal: string; readonly withRoom: number }
  /** For another ask, of any application. */
  | { readonly cause: 'reserved' }
  | { readonly cause: 'short'; readonly resource: string }
  /** Enough GPU is free in all, but not on cards that the ask could have. */
  | { readonly cause: 'no-card' }
);

/** Why the GPUs of a node will not do, where their total does not say it. */
export interface CardMiss {
  /** It needs `share` of each of so many `cards`, of these models and with that much memory. */
  readonly cards: number;
  readonly share: number;
  readonly models: readonly string[] | undefined;
  readonly memoryBytes: number | undefined;
  /** False if the node only counts its GPUs, so that they have no model and cannot be shared. */
  readonly isListed: boolean;
  /** How many of the node's working cards are of that kind. */
  readonly suitable: number;
  /** The cards of that kind that are not given out. */
  readonly withheld: readonly { readonly id: string; readonly health: DeviceHealth }[];
  /** What is free in all on the others, and how many of them have room for the share. */
  readonly free: number;
  readonly withRoom: number;
}

/** All that keeps an ask off one node. */
export interface NodeMiss {
  readonly node: string;
  readonly drained: boolean;
  /** Set if the ask could run past this drain time. */
  readonly drainsAt?: number;
  /** The application of the other ask that has reserved it. */
  readonly reservedFor: string | undefined;
  readonly refusal: string | undefined;
  readonly shortages: readonly Shortage[];
  readonly gpus?: CardMiss;
  /** What is not Allot's, of the resources that are short. */
  readonly foreign: Totals;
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
  /**
   * It could run past the drain time of so many `nodes` that are large enough for it. Of those, `node` is drained last,
   * at `drainsAt`. The time limit is undefined if it has none.
   */
  | {
      readonly kind: 'drain-time';
      readonly nodes: number;
      readonly node: string;
      readonly drainsAt: number;
      readonly timeLimitMs: number | undefined;
      readonly graceMs: number;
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
  /** The search for a way to fit the members on the nodes reached its bound. There may be one. */
  | { readonly kind: 'gang-search-limit'; readonly gang: string; readonly needed: number }
  /**
   * There is room, but taking it could delay a top job, which is the one holder. That starts by `until`,
   * if known. `mayBackfill` says whether the queue lets this ask go first if it ends by then.
   */
  | {
      readonly kind: 'held-for';
      readonly until: number | undefined;
      readonly mayBackfill: boolean;
      readonly timeLimitMs: number | undefined;
      readonly graceMs?: number;
      readonly holders: Holders;
    }
  /** The holder is a top job, which needs one of the few slots that are free under this `maxapplications`. */
  | (LimitRef & { readonly kind: 'slot-kept'; readonly max: number; readonly holders: Holders })
  /** It takes a placeholder's place once the back end has ended that. */
  | { readonly kind: 'placeholder-leaving'; readonly node: string }
  /** Its soft gang has timed out, and it is served again once these have gone. */
  | { readonly kind: 'resuming'; readonly placeholders: number }
  /** It has preempted, and these have not gone yet. */
  | { readonly kind: 'victims-leaving'; readonly node: string; readonly victims: number }
  /** It was returned to the queue with a delay. */
  | { readonly kind: 'retry-delay'; readonly until: number }
);

/** Reasons, as coarsely as a person would add up time by them. More may be added. */
export type WaitCause =
  | 'queue-limit'
  | 'user-limit'
  | 'group-limit'
  | 'application-limit'
  | 'node'
  | 'starting'
  | 'backoff'
  | 'gang'
  | 'held';

/** For how many milliseconds each was what had last refused an ask. */
export type WaitTimes = Readonly<Partial<Record<WaitCause, number>>>;

/** Of an ask that still waits. */
export interface CurrentWait {
  readonly waits: WaitTimes;
  /** Undefined while no check has refused it. */
  readonly cause: WaitCause | undefined;
}

export type PreemptionFailure =
  /** No queue on its path has a guarantee. */
  | 'no-guarantee'
  /** It does not fit in what its queue is still guaranteed. */
  | 'over-guarantee'
  /** No other queue within reach is over its guarantee. */
  | 'no-victims'
  /** On no node would the victims that may be taken make room. */
  | 'no-node'
  /** A node could be freed, but a queue's maximum would still be passed. */
  | 'not-enough'
  /** Its leaf preempts by priority, but has no guarantee to claim and runs nothing of a lower priority. */
  | 'no-lower-priority'
  /** Work that it could take has not yet run for its queue's `allot.preemption.min-runtime`. */
  | 'shielded'
  /** What may be taken on its required node would not make room. */
  | 'required-node';

const CAUSES: Record<Exclude<WaitReason['kind'], 'resource-limit'>, WaitCause> = {
  'application-limit': 'application-limit',
  'cluster-full': 'node',
  'no-node': 'node',
  'own-node': 'node',
  'unknown-node': 'node',
  starting: 'starting',
  backoff: 'backoff',
  'no-placeholder': 'gang',
  'gang-incomplete': 'gang',
  'gang-no-room': 'node',
  'gang-search-limit': 'node',
  'held-for': 'held',
  'slot-kept': 'held',
};

export function causeOf(reason: WaitReason): WaitCause {
  return reason.kind === 'resource-limit' ? `${reason.holder}-limit` : CAUSES[reason.kind];
}
