// Copies of the engine's state, as plain data. Amounts of zero are left out, except in limits.
import type { QueueSettings, QueueTraits } from '../../config/model.js';
import type { Amounts, Resources, Totals } from '../../resources/quantity.js';
import type { DeviceHealth, DeviceShare, WholeGangSpec } from './commands.js';
import type { EvictionCause } from './decisions.js';
import type { WaitReason } from './reasons.js';

export type ApplicationState =
  | 'New'
  | 'Accepted'
  | 'Starting'
  | 'Running'
  | 'Completing'
  | 'Completed'
  | 'Resuming'
  | 'Failing'
  | 'Failed'
  | 'Rejected'
  | 'Expired';

/** Which applications to read. Each field that is given must match. */
export interface ApplicationFilter {
  /** Those that have finished or were rejected, in place of the live ones. Several of them may share an id. */
  readonly finished?: boolean;
  readonly id?: string;
  readonly partition?: string;
  /** Directly in the queue of this path. */
  readonly queue?: string;
  readonly user?: string;
}

export interface ApplicationSummary {
  readonly id: string;
  readonly partition: string;
  /** Undefined if it was rejected. */
  readonly queue: string | undefined;
  readonly user: string;
  readonly groups: readonly string[];
  /** The group that is charged, if a group limit applies. */
  readonly group: string | undefined;
  readonly state: ApplicationState;
  readonly stateLog: readonly { readonly state: ApplicationState; readonly at: number }[];
  /** Why it was rejected or failed. */
  readonly message: string | undefined;
  readonly submittedAt: number;
  /** Without placeholders. */
  readonly allocated: Totals;
  readonly placeholders: Totals;
  /** With pending placeholders. */
  readonly pending: Totals;
  /** The highest of its pending asks. */
  readonly priority: number | undefined;
  /** Set while it is passed over for having too many asks that fit nowhere. */
  readonly backoffUntil: number | undefined;
  readonly taskGroups: readonly TaskGroupView[];
}

/** The placeholders that a task group has ever had. */
export interface TaskGroupView {
  readonly name: string;
  /** Of its first placeholder. */
  readonly resources: Resources;
  readonly added: number;
  readonly replaced: number;
  /** Those that ended in any other way. */
  readonly unused: number;
}

export interface ApplicationView extends ApplicationSummary {
  /** Pending and allocated ones, in order of arrival. */
  readonly asks: readonly AskView[];
}

export interface AskView {
  readonly application: string;
  readonly key: string;
  /** What it asks for or, once it is allocated, is charged for. That includes the model of its GPUs. */
  readonly resources: Resources;
  /** The GPUs that it holds, on a node that lists them. */
  readonly devices?: readonly DeviceShare[];
  readonly priority: number;
  readonly createdAt: number;
  readonly placeholder: boolean;
  readonly taskGroup: string | undefined;
  readonly tags: Readonly<Record<string, string>> | undefined;
  readonly requiredNode: string | undefined;
  readonly originator: boolean;
  readonly gang: WholeGangSpec | undefined;
  /** The limit in effect: its own or its queue's. */
  readonly timeLimitMs: number | undefined;
  /** Where it is allocated. */
  readonly node: string | undefined;
  readonly allocatedAt: number | undefined;
  /** When the placeholder whose place it took was created. */
  readonly placeholderCreatedAt: number | undefined;
  /** What last refused it, or an alike ask ahead of it. */
  readonly lastRefusal: WaitReason | undefined;
  /** Whether `takeOutstandingAsks` has reported it. */
  readonly isOutstanding: boolean;
  readonly reservedNode: string | undefined;
  /** The same, if preemption has claimed room for it there. */
  readonly claimedNode?: string | undefined;
  /** Set while an eviction waits to be confirmed. */
  readonly evicting: EvictionCause | undefined;
}

export interface PartitionView {
  readonly name: string;
  readonly capacity: Amounts;
  /** With placeholders, without foreign usage. */
  readonly allocated: Totals;
  readonly nodes: number;
  readonly drainedNodes: number;
  readonly notReadyNodes: number;
  readonly allocations: number;
  readonly reservations: number;
  readonly runningApplications: number;
}

export interface QueueView {
  readonly partition: string;
  readonly path: string;
  readonly parent: string | undefined;
  /** Their paths. */
  readonly children: readonly string[];
  readonly isLeaf: boolean;
  readonly isDynamic: boolean;
  readonly state: 'Active' | 'Draining';
  /** The queue's own, not inherited. The max of root is the capacity of its nodes. */
  readonly max: Amounts;
  readonly guaranteed: Amounts;
  /** With placeholders. */
  readonly allocated: Totals;
  readonly pending: Totals;
  readonly preempting: Totals;
  readonly maxApplications: number;
  readonly runningApplications: number;
  /** What it competes with among its siblings, while anything is pending in it. */
  readonly priority: number | undefined;
  readonly properties: Readonly<Record<string, string>>;
  /** What `properties` mean. */
  readonly settings: QueueSettings;
  /** What a dynamic leaf below it is made from. */
  readonly template: QueueTraits;
}

export interface NodeView {
  readonly id: string;
  readonly partition: string;
  readonly attributes: Readonly<Record<string, string>>;
  readonly drained: boolean;
  readonly notReady?: true;
  /** Nothing starts on it that could still run at this time. */
  readonly drainsAt: number | undefined;
  readonly capacity: Amounts;
  /** With placeholders, without foreign usage. */
  readonly allocated: Totals;
  readonly foreign: Totals;
  /** What `foreign` is made of. */
  readonly foreignUsage: readonly ForeignUsageView[];
  /** Capacity less all usage, and less the GPUs that are drained or busy. It may be negative. */
  readonly available: Totals;
  readonly allocations: number;
  /** Keys of the asks that hold a reservation on it. */
  readonly reservedFor: readonly string[];
  /** If it lists its GPUs. */
  readonly devices?: readonly DeviceView[];
}

export interface DeviceView {
  readonly id: string;
  readonly model: string | undefined;
  readonly memoryBytes: number | undefined;
  readonly health: DeviceHealth;
  /** The part of it that nothing holds, from 0 to 1. */
  readonly free: number;
  /** Foreign usage has no application. */
  readonly holders: readonly {
    readonly application: string | undefined;
    readonly key: string;
    readonly share: number;
  }[];
}

export interface ForeignUsageView {
  readonly key: string;
  readonly resources: Resources;
  readonly priority: number;
  readonly tags: Readonly<Record<string, string>> | undefined;
  readonly since: number;
}

/** A way in which the engine's totals differ from a recount. */
export interface Discrepancy {
  /** A stray allocation is one that the node or the application has, and the other lacks. */
  readonly kind: 'node-total' | 'stray-on-node' | 'stray-in-application' | 'other';
  readonly message: string;
}

/** What one user or group holds in one queue's subtree, and may hold. */
export interface UsageView {
  readonly partition: string;
  readonly kind: 'user' | 'group';
  readonly name: string;
  readonly queue: string;
  readonly allocated: Totals;
  readonly runningApplications: number;
  readonly maxResources: Amounts;
  readonly maxApplications: number;
}
