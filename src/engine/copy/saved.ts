// An engine's state as plain data. What can be worked out from the rest, such as totals and orders, is left out.
// So is what no decision depends on: finished applications, state logs, tags and the causes of past waiting.
import type { Configuration, PartitionConfig, QueueConfig, QueueTraits } from '../../config/model.js';
import type { Resources } from '../../resources/quantity.js';
import type { GpuTraits } from '../../resources/size.js';
import type { PlannedStart } from '../ledger/timeline.js';
import type { Ask } from '../model/ask.js';
import type { Account, AccountName } from '../policies/fair-share/account.js';
import type { SavedPacking } from '../policies/packing/packing.js';
import type { SavedRunTimes } from '../policies/run-times/predictor.js';
import type { JobRecord } from '../policies/run-times/smart-order.js';
import type { AskSpec, ForeignUsageSpec, NodeSpec, WholeGangSpec } from '../public/commands.js';
import type { EvictionCause } from '../public/decisions.js';
import type { ApplicationState } from '../public/views.js';
import type { Timer } from '../structures/deadlines.js';

/** A later part overrules an earlier one. Applications and asks are known by their `sequence`. */
export interface CopyPart {
  readonly nodes: SavedNode[];
  readonly applications: SavedApplication[];
  readonly asks: SavedAsk[];
  readonly accounts: SavedAccount[];
  readonly gone: number[];
  /** In the last part alone. */
  frame?: Frame;
}

export type SavedTimer = Pick<Timer, 'at' | 'order'>;

export interface SavedSize extends GpuTraits {
  readonly resources: Resources;
}

/** All that does not grow with the workload. */
export interface Frame {
  readonly configuration: Configuration;
  readonly reservations: boolean;
  readonly deepBacklog: number;
  readonly startedAt: number;
  readonly changedAt: number;
  readonly now: number;
  readonly arrivals: number;
  readonly rounds: number;
  /** In the order of their indexes, which is that in which scores are summed and so rounded. */
  readonly types: readonly string[];
  /** The ids of those that are still there, in order of arrival. */
  readonly nodes: readonly string[];
  readonly partitions: readonly SavedPartition[];
}

export interface SavedPartition {
  readonly config: PartitionConfig;
  /** Parents come before their children. */
  readonly queues: readonly SavedQueue[];
  readonly plan: readonly SavedStart[];
  readonly freshStarts: number;
  readonly doubtedNodes: readonly string[];
  readonly lastRoundAt: number;
  readonly runTimes: SavedRunTimes;
  readonly packing: SavedPacking;
  readonly sweepTimer: SavedTimer | undefined;
}

export interface SavedAccount extends AccountName {
  readonly partition: string;
  /** Undefined once it is forgotten. */
  readonly past: Readonly<Pick<Account, 'halfLifeMs' | 'at' | 'mean'>> | undefined;
}

/** A promise that has been made, so it is a fact, although it was worked out from the others. */
export interface SavedStart extends Pick<PlannedStart, 'isAtLimit' | 'at' | 'flavor'> {
  readonly ask: number;
  readonly placements: readonly {
    readonly group: number;
    readonly node: string;
    readonly first: number;
    readonly count: number;
    readonly size: SavedSize;
  }[];
  readonly awaited: readonly string[];
}

export interface SavedQueue extends QueueTraits {
  readonly parent: string | undefined;
  readonly name: string;
  readonly config: QueueConfig | undefined;
  readonly isLeaf: boolean;
  readonly draining: boolean;
  /** When it is due for rounds of preemption, and whether it is now. */
  readonly rounds: readonly number[];
  readonly isDue: boolean;
  readonly overMax: { readonly since: number; readonly timer: SavedTimer } | undefined;
}

export interface SavedNode extends NodeSpec {
  readonly foreign: readonly Omit<ForeignUsageSpec, 'node'>[];
}

export interface SavedApplication {
  readonly sequence: number;
  readonly id: string;
  readonly partition: string;
  readonly queue: string;
  readonly user: string;
  readonly groups: readonly string[];
  readonly group: string | undefined;
  readonly submittedAt: number;
  readonly hasStatedTime: boolean;
  readonly precedence: number;
  readonly smart: JobRecord | undefined;
  readonly state: ApplicationState;
  readonly firstAskedInRound: number | undefined;
  readonly starterKey: string | undefined;
  readonly isPaused: boolean;
  readonly hasQueueSlot: boolean;
  readonly hasUserSlot: boolean;
  readonly timer: SavedTimer | undefined;
  readonly backoff: SavedTimer | undefined;
  readonly gang: SavedGang | undefined;
  readonly wholeGangs: readonly SavedWholeGang[] | undefined;
}

export interface SavedWholeGang extends WholeGangSpec {
  readonly isRunning: boolean;
  readonly hasStopped: boolean;
  readonly isUnfiled: boolean;
  readonly leader: number | undefined;
  readonly pending: readonly number[];
  readonly staying: readonly number[];
  readonly claimants: readonly number[];
}

export interface SavedGang {
  readonly total: Resources | undefined;
  readonly isHard: boolean;
  readonly timeoutMs: number;
  readonly timer: SavedTimer | undefined;
  readonly taskGroups: readonly SavedTaskGroup[];
}

export interface SavedTaskGroup {
  readonly name: string;
  readonly size: Resources | undefined;
  readonly counts: { readonly added: number; readonly replaced: number; readonly timedOut: number };
  /** In the order in which they are taken. */
  readonly free: readonly number[];
}

/** What few asks have is absent rather than undefined, as each field costs time on its way to another thread. */
export interface SavedAsk extends Omit<AskSpec, 'gang'> {
  readonly sequence: number;
  readonly phase: Ask['phase'];
  readonly wholeGang?: string;
  /** If that is not just what it asked for. */
  readonly charge?: SavedSize;
  readonly allocatedAt?: number;
  readonly hasRunBefore?: boolean;
  readonly deadline?: { readonly limitMs: number; readonly at: number; readonly timer: SavedTimer | undefined };
  readonly attemptedAt?: number;
  readonly delayedUntil?: number;
  readonly evicting?: EvictionCause;
  readonly termination?: Ask['termination'];
  readonly overdueTimer?: SavedTimer;
  /** The claim that it is being preempted for. */
  readonly victimOf?: number;
  /** The placeholder whose place it is taking. */
  readonly replaces?: number;
  readonly reservation?: SavedReservation;
}

export interface SavedReservation {
  readonly node: string;
  readonly since: number;
  readonly timer: SavedTimer | undefined;
  readonly claim:
    { readonly sequence: number; readonly size: SavedSize; readonly timer: SavedTimer | undefined } | undefined;
}
