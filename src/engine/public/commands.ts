// What a back end tells the engine. Times are milliseconds on whatever clock the caller keeps.
import type { Resources } from '../../resources/quantity.js';

export interface NodeSpec {
  /** Unique across partitions. */
  readonly id: string;
  readonly capacity: Resources;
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
}

export interface AskSpec {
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
  readonly resources: Resources;
  /** Signed 32-bit; higher goes first. Default 0. */
  readonly priority?: number;
  /** When it was first asked for, if earlier than now. Equal times keep the order of the calls. */
  readonly createdAt?: number;
  /** It already runs on this node, and is charged with no check. */
  readonly node?: string;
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

/** Placement rules that only the back end knows, such as affinity or ports. Consulted for asks with a `constraint`. */
export interface Constraints {
  /**
   * Why the node cannot take such an ask, or undefined if it can. In `vacant` mode, what runs there now is no
   * obstacle. A refusal is remembered until something leaves that node, `takeRelaxed` names the constraint, or
   * `Engine.constraintsChanged` is called.
   */
  refusal(constraint: string, node: string, mode: 'allocate' | 'vacant'): string | undefined;
  /** Called for every placement and removal of any ask, those of trials included. */
  assume(ask: AskRef, node: string): void;
  forget(ask: AskRef, node: string): void;
  /** The constraints whose refusals may have lapsed since the last call. Asked before each step, never in a trial. */
  takeRelaxed?(): readonly string[];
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
