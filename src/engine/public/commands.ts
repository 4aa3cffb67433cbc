// What a back end tells the engine. Times are milliseconds on whatever clock the caller keeps.
import type { DeviceShare } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';

export type { DeviceShare };

/** Only a healthy GPU is given out. A failed one is no part of its node's capacity. `busy` is in use from outside Allot. */
export type DeviceHealth = 'healthy' | 'drained' | 'busy' | 'failed';

/** One GPU, or one MIG slice. */
export interface DeviceSpec {
  /** Unique on its node. */
  readonly id: string;
  /** In lower case. The device then also counts as the resource `gpu.allot/MODEL`. */
  readonly model?: string | undefined;
  readonly memoryBytes?: number | undefined;
  /** Default `healthy`. */
  readonly health?: DeviceHealth | undefined;
}

/** What a task needs of its GPUs, besides their number. */
export interface GpuNeeds {
  /** It takes only these. Default: any that its limits allow. */
  readonly gpuModels?: readonly string[] | undefined;
  /** On each card. Unless it asks for whole GPUs, it gets the share of one card that has this much. */
  readonly gpuMemoryBytes?: number | undefined;
}

export interface NodeSpec {
  /** Unique across partitions. */
  readonly id: string;
  readonly capacity: Resources;
  /**
   * They stand in for any GPUs in `capacity`. GPUs that are only counted there have no model, and cannot be shared.
   * The array is kept, so it must not change.
   */
  readonly devices?: readonly DeviceSpec[] | undefined;
  readonly partition?: string;
  readonly drained?: boolean;
  /** Nothing starts on it that could still run at this time. See `Engine.setDrainTime`. */
  readonly drainsAt?: number;
  readonly attributes?: Readonly<Record<string, string>>;
}

/** Room on a node that something other than Allot uses. */
export interface ForeignUsageSpec {
  readonly key: string;
  readonly node: string;
  readonly resources: Resources;
  /** The GPUs that it holds, if they are known. They stand in for any in `resources`. */
  readonly devices?: readonly DeviceShare[] | undefined;
  /** Only shown, like `priority`. */
  readonly tags?: Readonly<Record<string, string>>;
  readonly priority?: number;
  /** It is being stopped, and should be gone by this time. Until then, preemption counts its room as on its way. */
  readonly goneBy?: number;
}

export interface ApplicationSpec {
  /** Unique among the live applications of all partitions. */
  readonly id: string;
  readonly user: string;
  /** Without any, the user is in one group named like the user. */
  readonly groups?: readonly string[];
  readonly queue?: string;
  readonly partition?: string;
  readonly tags?: Readonly<Record<string, string>>;
  readonly gang?: GangSpec;
  /** When it was first submitted, if earlier than now. Equal times keep the order of the calls. */
  readonly submittedAt?: number;
}

export interface GangSpec {
  /** The sum of all placeholders. */
  readonly total: Resources;
  readonly style?: 'soft' | 'hard';
  /** Counted from the first placeholder. Fifteen minutes unless positive. */
  readonly timeoutMs?: number;
}

/** The asks of one application that give the same name are placed together or not at all, with no placeholders. */
export interface WholeGangSpec {
  readonly name: string;
  /** How many members must start together. The latest ask decides. */
  readonly size: number;
  /** A node attribute. All members are placed within one value of it. */
  readonly topology?: string;
  /**
   * Node attributes, the tightest level first, such as those for host, rack and zone. The members are placed within one
   * value of the first that has room for them all. It never makes the gang wait.
   */
  readonly preferredTopology?: readonly string[];
}

export const MOST_TOPOLOGY_LEVELS = 8;

export interface AskSpec extends GpuNeeds {
  readonly application: string;
  /** Unique within the application. A known key is resized or, given `node`, bound there. */
  readonly key: string;
  /**
   * Makes it an array of alike tasks, which cost no more than one while they wait. Their keys are `key` followed by
   * the numbers from `firstIndex` up. None of those may be known yet, and `key` must not end in a digit.
   */
  readonly count?: number;
  /** Default 0. */
  readonly firstIndex?: number;
  /** `nvidia.com/gpu` is a whole number, or a share of one card in thousandths, such as 0.25. */
  readonly resources: Resources;
  /** Signed 32-bit; higher goes first. Default 0. */
  readonly priority?: number;
  /** When it was first asked for, if earlier than now. Equal times keep the order of the calls. */
  readonly createdAt?: number;
  /** It already runs on this node, and is charged with no check. */
  readonly node?: string;
  /** With `node`: the GPUs that it holds there, whatever it asked for. Without them it is taken to hold any that are free. */
  readonly devices?: readonly DeviceShare[] | undefined;
  /** With `node`: when it began to run, if earlier than now. Its time limit counts from then. */
  readonly startedAt?: number;
  /** How long it may run. The queue's `allot.time.default` stands in for it, and its `allot.time.max` caps it. */
  readonly timeLimitMs?: number;
  /** An administrator has set `timeLimitMs`, so `allot.time.max` does not cap it. */
  readonly ignoresTimeMax?: boolean;
  /**
   * How long it may take to stop after its time limit or a preemption. Its room counts as held for that long. Default 0.
   * The engine does not cap it: check it against `Engine.maxGraceIn`.
   */
  readonly graceMs?: number;
  /** With `node`: the limit that it was started with, or null for none. It stands, whatever the queue now says. */
  readonly grantedTimeLimitMs?: number | null;
  readonly gang?: WholeGangSpec;
  readonly requiredNode?: string;
  readonly taskGroup?: string;
  readonly placeholder?: boolean;
  /** False makes it a victim of last resort. Default true. */
  readonly preemptible?: boolean;
  /** Default true. */
  readonly mayPreempt?: boolean;
  /** The first task of its application, such as a Spark driver; a victim only after ordinary ones. */
  readonly originator?: boolean;
  /** It is a service, which does not end by itself. Unless it has a time limit, no plan or reservation waits for it. */
  readonly endless?: boolean;
  /** Names what `Constraints` must check. Asks with the same name and size share one verdict. */
  readonly constraint?: string;
  /** Only shown. The object is kept, so it must not change. */
  readonly tags?: Readonly<Record<string, string>>;
}

export interface AskRef {
  readonly application: string;
  readonly key: string;
}

/** What a task is charged for, in place of the GPUs and the amounts of these resources that it asked for. */
export interface Grant {
  readonly devices: readonly DeviceShare[];
  readonly resources?: Resources;
}

/** Which nodes a task would rather have. It holds until the next `assume` or `forget`. */
export interface Preferences {
  /** False if they come only from the nodes, or from other tasks. The engine then asks about fewer nodes. */
  readonly areOwn: boolean;
  /** True only if no node could score higher. It lets the engine stop looking. */
  isIdeal(node: string): boolean;
  /** One for each of these nodes, which all allow the task. The highest wins. */
  scoresOf(nodes: readonly string[]): readonly number[];
}

/**
 * What placing other tasks can do to a constraint's verdicts: nothing, as with a selector; only close nodes, as with an
 * anti-affinity or a port; also open those near them, as with an affinity; or anything, as with a spread.
 */
export type Dependence = 'none' | 'repulsion' | 'affinity' | 'any';

/** Placement rules that only the back end knows, such as affinity or ports. Consulted for asks with a `constraint`. */
export interface Constraints {
  /**
   * Why the node cannot take such an ask, or undefined if it can. In `vacant` mode, what runs there now is no
   * obstacle. A refusal is remembered until something leaves that node, `takeRelaxed` names the constraint, or
   * `Engine.constraintsChanged` is called.
   */
  refusal(constraint: string, node: string, mode: 'allocate' | 'vacant'): string | undefined;
  /**
   * For a back end that chooses devices itself, and whose asks name only the least that they could get: what such an
   * ask would be given on a node that does not refuse it. Of the node's GPUs it may have those `offered`, which come best
   * first. Null if they will not do, and undefined to leave the choice to the engine. It must change nothing.
   */
  grant?(constraint: string, node: string, offered: readonly string[]): Grant | null | undefined;
  /**
   * Called for every placement and removal of any ask, those of trials included. `devices` are the GPUs that it was
   * granted or has held before; a trial may give none.
   */
  assume(ask: AskRef, node: string, devices?: readonly DeviceShare[]): void;
  forget(ask: AskRef, node: string): void;
  /**
   * It tells the search for a gang's nodes what it may rule out. Given a node, it may say `none` if that node is refused
   * whatever else is placed. Default `repulsion`.
   */
  dependence?(constraint: string, node?: string): Dependence;
  /** The constraints whose refusals may have lapsed since the last call. Asked before each step, never in a trial. */
  takeRelaxed?(): readonly string[];
  /** Asked when such an ask is about to start. Undefined if all nodes are alike to it, wherever other asks may go. */
  preferencesOf?(constraint: string): Preferences | undefined;
  /** False if no new node could meet the constraint. Such asks are not outstanding. */
  wouldNodesHelp?(constraint: string): boolean;
}

export type RejectionCode =
  | 'unknown-partition'
  | 'unknown-application'
  | 'unknown-ask'
  | 'unknown-node'
  | 'duplicate-id'
  | 'invalid-resources'
  | 'invalid-request'
  | 'invalid-user'
  | 'placement-failed'
  | 'gang-refused'
  | 'never-fits'
  | 'would-delay'
  | 'reload-refused';

export interface Rejection {
  readonly ok: false;
  readonly code: RejectionCode;
  /** A sentence for a person, which names the cause. */
  readonly message: string;
  /** With `would-delay`, if a planned start is the cause: whose it is, and when. */
  readonly plannedStart?: { readonly application: string; readonly at: number };
}

export type Outcome = { readonly ok: true } | Rejection;
export type Admission = { readonly ok: true; readonly queue: string } | Rejection;
