// A validated configuration, as plain data, and the few rules about names that placement shares with validation.
// This is the only file of config/ that the engine may import.
import type { Amounts } from '../resources/quantity.js';

export interface Configuration {
  readonly partitions: readonly PartitionConfig[];
  /** SHA-256 of the text in upper-case hex, as YuniKorn computes it. */
  readonly checksum: string;
  /** The `queues.yaml` that this was read from. */
  readonly text: string;
}

export interface PartitionConfig {
  readonly name: string;
  /** Always named `root`. It carries the partition's limits. */
  readonly root: QueueConfig;
  /** Never empty: a file without rules has one `provided` rule. */
  readonly placementRules: readonly PlacementRule[];
  readonly preemption: boolean;
  readonly quotaPreemption: boolean;
  readonly nodeSort: { readonly policy: 'fair' | 'binpacking'; readonly weights: Readonly<Record<string, number>> };
  /** `usergroupresolver.type` as written, or empty. Back ends resolve groups; the engine is handed them. */
  readonly groupResolver: string;
}

/** What a configured queue and a dynamic leaf have alike. */
export interface QueueTraits {
  /** Empty when unset, or when no entry is positive. Otherwise an explicit zero is kept: it forbids the type. */
  readonly max: Amounts;
  /** Empty when unset, or when no entry is positive. */
  readonly guaranteed: Amounts;
  /** Zero is unlimited. */
  readonly maxApplications: number;
  /** As written, with inherited ones included. */
  readonly properties: Readonly<Record<string, string>>;
  /** What `properties` mean. */
  readonly settings: QueueSettings;
}

export interface QueueConfig extends QueueTraits {
  /** One level, in lower case. */
  readonly name: string;
  readonly isParent: boolean;
  readonly children: readonly QueueConfig[];
  /** This queue's own lists; the engine adds those of its ancestors. */
  readonly submitAcl: Acl;
  readonly adminAcl: Acl;
  readonly limits: readonly LimitConfig[];
  /**
   * What a dynamic leaf below this queue is made from: the nearest child template at or above it (or nothing), over the
   * `allot.*` properties of this queue.
   */
  readonly template: QueueTraits;
}

export interface QueueSettings {
  readonly applicationSort: 'fifo' | 'fair';
  readonly sortByPriority: boolean;
  readonly priorityFence: boolean;
  readonly priorityOffset: number;
  readonly preemptionPolicy: 'default' | 'fence' | 'disabled';
  readonly preemptionDelayMs: number;
  /** Zero is off. */
  readonly quotaPreemptionDelayMs: number;
  /** Zero is off. */
  readonly backoffAfterAsks: number;
  readonly backoffDelayMs: number;
  /** `allot.starting.timeout`. Zero is off. */
  readonly startingTimeoutMs: number;
  /** `allot.backfill`. */
  readonly backfill: 'off' | 'in-order' | 'shortest-first' | 'smart';
  /** `allot.backfill.depth`: how many blocked jobs keep a planned start. Only that of the root queue counts. */
  readonly backfillDepth: number;
  /** `allot.preemption: priority`. */
  readonly preemptsByPriority: boolean;
  /** `allot.preemption.min-runtime`. Zero is off. */
  readonly minRuntimeMs: number;
  /** `allot.packing`. */
  readonly packing: 'off' | 'gpu';
  /** `allot.time.default`. Zero is none. */
  readonly defaultTimeLimitMs: number;
  /** `allot.time.max`. Zero is none. */
  readonly maxTimeLimitMs: number;
  /** `allot.grace.max`: the longest grace period that a job may ask for. */
  readonly maxGraceMs: number;
  /** `allot.gang.timeout`: how long a running gang may be short of its size on Kubernetes. Zero is for ever. */
  readonly gangTimeoutMs: number;
  /** `allot.fairshare.halflife`. Zero is off. */
  readonly fairShareHalfLifeMs: number;
  /** `allot.priority.max`. The engine takes any priority; a back end that lets users choose one holds them to this. */
  readonly maxPriority: number;
}

/** The settings that come from `allot.*` properties. */
export function allotSettingsIn(settings: QueueSettings): Partial<QueueSettings> {
  const {
    startingTimeoutMs,
    backfill,
    preemptsByPriority,
    minRuntimeMs,
    packing,
    defaultTimeLimitMs,
    maxTimeLimitMs,
    maxGraceMs,
    gangTimeoutMs,
    fairShareHalfLifeMs,
    maxPriority,
  } = settings;
  return {
    startingTimeoutMs,
    backfill,
    preemptsByPriority,
    minRuntimeMs,
    packing,
    defaultTimeLimitMs,
    maxTimeLimitMs,
    maxGraceMs,
    gangTimeoutMs,
    fairShareHalfLifeMs,
    maxPriority,
  };
}

export const DEFAULT_QUEUE_SETTINGS: QueueSettings = {
  applicationSort: 'fifo',
  sortByPriority: true,
  priorityFence: false,
  priorityOffset: 0,
  preemptionPolicy: 'default',
  preemptionDelayMs: 30_000,
  quotaPreemptionDelayMs: 0,
  backoffAfterAsks: 0,
  backoffDelayMs: 30_000,
  startingTimeoutMs: 0,
  backfill: 'off',
  backfillDepth: 1,
  preemptsByPriority: false,
  minRuntimeMs: 0,
  packing: 'off',
  defaultTimeLimitMs: 0,
  maxTimeLimitMs: 0,
  maxGraceMs: 600_000,
  gangTimeoutMs: 600_000,
  fairShareHalfLifeMs: 0,
  maxPriority: 0,
};

export interface Acl {
  readonly everyone: boolean;
  readonly users: readonly string[];
  readonly groups: readonly string[];
}

export interface LimitConfig {
  readonly description: string;
  /** Names, or `*`. */
  readonly users: readonly string[];
  readonly groups: readonly string[];
  /** Empty when unset. */
  readonly maxResources: Amounts;
  /** Zero is unlimited. */
  readonly maxApplications: number;
}

export interface PlacementRule {
  readonly name: 'provided' | 'user' | 'tag' | 'fixed';
  readonly create: boolean;
  /** In lower case: the tag's key, or the fixed queue. Empty for other rules. */
  readonly value: string;
  readonly parent: PlacementRule | undefined;
  /** Absent when the rule runs for everyone. */
  readonly filter: PlacementFilter | undefined;
}

export interface PlacementFilter {
  readonly type: 'allow' | 'deny';
  /** Both lists were empty as written, so the filter matches everyone. */
  readonly matchesEveryone: boolean;
  readonly users: NameMatcher;
  readonly groups: NameMatcher;
}

/** Literal names, or one unanchored RE2 expression that is known to compile. */
export type NameMatcher = { readonly names: readonly string[] } | { readonly pattern: string };

/** One level of a queue path. */
export const QUEUE_NAME = /^[a-zA-Z0-9_:#/@-]{1,64}$/;
export const USER_NAME = /^[_a-zA-Z][a-zA-Z0-9:#/_.@-]*[$]?$/;
export const GROUP_NAME = /^[_a-zA-Z][a-zA-Z0-9:_.-]*$/;

/** Levels in a queue path, root included, for configured and dynamic queues alike. */
export const MAX_QUEUE_DEPTH = 64;
/** Distinct resource types in a configuration, and in use in an engine. */
export const MAX_RESOURCE_TYPES = 1024;
