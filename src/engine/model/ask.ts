// Asks, the reservations and claims that they hold, and their time limits.
import type { QueueSettings } from '../../config/model.js';
import type { Resources } from '../../resources/quantity.js';
import type { Size } from '../../resources/size.js';
import type { AskRef, AskSpec } from '../public/commands.js';
import type { EvictionCause } from '../public/decisions.js';
import type { ApplicationFacts } from '../public/events.js';
import type { WaitTimes } from '../public/reasons.js';
import { keysOf } from '../public/task-keys.js';
import type { Alarm, Instant, Timer } from '../structures/deadlines.js';
import type { QueueItem } from '../structures/priority-queue.js';
import type { Application } from './application.js';
import type { Node } from './node.js';
import type { TaskGroup } from './placeholders.js';
import type { WholeGang } from './whole-gang.js';

/** An ask's place in one pass of the pending queue. */
export interface PendingEntry extends QueueItem<PendingEntry> {
  readonly ask: Ask;
  /** The pending queue's own. It is set while the entry is filed. */
  groupSlot: unknown;
}

export function newEntry(ask: Ask): PendingEntry {
  return { ask, groupSlot: undefined, heapIndex: 0, previous: undefined, next: undefined };
}

/** The time limit of an allocation. Its timer fires when that is up. */
export interface Deadline {
  readonly limitMs: number;
  /** When its room is sure to be free: the end of the limit, and then of the grace period. */
  readonly at: number;
  timer: Timer | undefined;
}

export const NO_WAIT: WaitTimes = {};

/**
 * A request for a task, and then its allocation. While it is pending it can stand for many alike tasks of an array.
 * It is its own entry in the pending queue and its own alarm, because each further object would be a further cache miss.
 */
export class Ask implements PendingEntry, Alarm {
  readonly application: Application;
  /** That of its first task, like `sequence`. Both move on as tasks are split off the front of an array. */
  key: string;
  sequence: number;
  /** How many tasks it stands for. */
  count = 1;
  asked: Size;
  /** What it is charged while it has a node, with its cards. Otherwise it is `asked`, or that in the flavor being tried. */
  size: Size;
  priority: number;
  readonly createdAt: number;
  readonly requiredNode: string | undefined;
  constraint: string | undefined;
  readonly isPlaceholder: boolean;
  isPreemptible: boolean;
  readonly mayPreempt: boolean;
  readonly isOriginator: boolean;
  readonly isEndless: boolean;
  readonly tags: Readonly<Record<string, string>> | undefined;
  /** Zero is none. */
  ownTimeLimitMs: number;
  ignoresTimeMax: boolean;
  readonly graceMs: number;
  taskGroup: TaskGroup | undefined = undefined;
  gang: WholeGang | undefined = undefined;

  /** `swapping` is a real ask that waits for its placeholder to go. `none` is between phases, or gone. */
  phase: 'none' | 'pending' | 'swapping' | 'allocated' = 'none';

  groupSlot: unknown = undefined;
  heapIndex = 0;
  previous: PendingEntry | undefined = undefined;
  next: PendingEntry | undefined = undefined;
  /** While pending: the next time at which its age lets it do more, unless that is a `retry`. */
  instant: Instant | undefined = undefined;
  /** Its next search for victims, after one that failed. */
  retry: Timer | undefined = undefined;
  reservation: Reservation | undefined = undefined;
  /** When it last looked for victims. */
  attemptedAt: number | undefined = undefined;
  /** After a failed start, it is not served before this time. */
  delayedUntil: number | undefined = undefined;
  /** Whether it is a blocked job that has a planned start. */
  isTopJob = false;
  isReportedOutstanding = false;
  /** Its wait by cause, up to the time at which its class's running total was `classWaited`. */
  waits: WaitTimes | undefined = undefined;
  classWaited = NO_WAIT;

  /** The node that is charged for it. */
  node: Node | undefined = undefined;

  indexInLeaf = 0;
  allocatedAt = 0;
  /** Earlier than `allocatedAt` if it was running before the engine heard of it. */
  startedAt = 0;
  /** It was recovered, or has waited again after a start, so the engine does not see its whole run. */
  hasRunBefore = false;
  deadline: Deadline | undefined = undefined;
  /** When the placeholder whose place it took was created. */
  replacedPlaceholderAt: number | undefined = undefined;
  evicting: EvictionCause | undefined = undefined;
  /** Set while it is being stopped, by the engine or by anyone else. Overdue is when it should have gone by now. */
  termination: 'under-way' | 'overdue' | undefined = undefined;
  overdueTimer: Timer | undefined = undefined;
  /** The claim that it is being preempted for. */
  victimOf: Claim | undefined = undefined;
  /** During a swap, the placeholder and the real ask point at each other. */
  swapsWith: Ask | undefined = undefined;

  constructor(application: Application, spec: Omit<AskSpec, 'resources'>, size: Size, sequence: number) {
    const { world } = application;
    this.application = application;
    this.key = spec.key;
    this.asked = size;
    this.size = size;
    this.priority = spec.priority ?? 0;
    this.createdAt = Math.min(spec.createdAt ?? Infinity, world.clock.now);
    this.sequence = sequence;
    this.requiredNode = spec.requiredNode;
    this.constraint = spec.constraint;
    this.isPlaceholder = spec.placeholder ?? false;
    this.isPreemptible = spec.preemptible ?? true;
    this.mayPreempt = spec.mayPreempt ?? true;
    this.isOriginator = spec.originator ?? false;
    this.isEndless = spec.endless ?? false;
    this.tags = spec.tags;
    this.ownTimeLimitMs = spec.timeLimitMs ?? 0;
    this.ignoresTimeMax = spec.ignoresTimeMax ?? false;
    this.graceMs = spec.graceMs ?? 0;
  }

  get ask(): this {
    return this;
  }

  /** A whole backlog can grow old enough in one instant, so filing it again is left to `schedule`, which works in steps. */
  ring(): void {
    const { partition, world } = this.application;
    partition.aged.push(this);
    // When its delay is over it may change the plan, and so the outcome of other asks' attempts to preempt.
    if (this.delayedUntil === world.clock.now || this.gang?.delayedUntil === world.clock.now) world.clock.noteChange();
  }

  get ref(): AskRef {
    return { application: this.application.id, key: this.key };
  }

  get refs(): AskRef[] {
    // The gang of a dry run is an array without keys.
    const keys = this.key === '' ? Array.from({ length: this.count }, (_, at) => `${at}`) : keysOf(this);
    return keys.map((key) => ({ application: this.application.id, key }));
  }

  /** All that it was asked with, but for its size and its gangs. What has its default value is left out. */
  get spec(): Omit<AskSpec, 'resources'> {
    const spec: { -readonly [Field in keyof AskSpec]?: AskSpec[Field] } & AskRef = this.ref;
    spec.createdAt = this.createdAt;
    if (this.priority !== 0) spec.priority = this.priority;
    if (this.requiredNode !== undefined) spec.requiredNode = this.requiredNode;
    if (this.constraint !== undefined) spec.constraint = this.constraint;
    if (this.isPlaceholder) spec.placeholder = true;
    if (!this.isPreemptible) spec.preemptible = false;
    if (!this.mayPreempt) spec.mayPreempt = false;
    if (this.isOriginator) spec.originator = true;
    if (this.isEndless) spec.endless = true;
    if (this.ownTimeLimitMs > 0) spec.timeLimitMs = this.ownTimeLimitMs;
    if (this.ignoresTimeMax) spec.ignoresTimeMax = true;
    if (this.graceMs > 0) spec.graceMs = this.graceMs;
    if (this.tags !== undefined) spec.tags = this.tags;
    return spec;
  }

  /** What must fit under its limits for it to start: its own size, or that of the gang that it waits with. */
  get demand(): Size {
    return this.gang === undefined ? this.size : (this.gang.request?.total ?? this.size);
  }

  /** What a preemption takes as one: its whole gang or, if it has none or is beyond that gang's size, itself. */
  get unit(): Ask | WholeGang {
    return this.gang === undefined || this.gang.surplus.has(this) ? this : this.gang;
  }

  /** Whether waiting for this allocation to end would be in vain. */
  get neverEnds(): boolean {
    return this.termination === undefined
      ? this.isEndless && this.deadline === undefined
      : this.termination === 'overdue';
  }

  /** A plan also takes what requires a node for that node's daemon. A reservation does not, as in YuniKorn. */
  get outlastsPlans(): boolean {
    return this.neverEnds || (this.requiredNode !== undefined && (this.deadline ?? this.termination) === undefined);
  }

  /** Whether it has preempted, and so may use the room that its victims free. */
  get hasClaim(): boolean {
    return this.reservation?.claim !== undefined;
  }
}

/** The order of asks within an application. */
export function byUrgency(a: Ask, b: Ask): number {
  return b.priority - a.priority || a.createdAt - b.createdAt || a.sequence - b.sequence;
}

export function newestFirst(a: Ask, b: Ask): number {
  return b.createdAt - a.createdAt || b.sequence - a.sequence;
}

/** Holds a node for one pending ask. */
export interface Reservation {
  readonly ask: Ask;
  readonly node: Node;
  readonly since: number;
  /** Fires when it becomes old. */
  timer: Timer | undefined;
  /** Set if the ask has preempted for this node. */
  claim: Claim | undefined;
  /** Its two places in the reserved pass: for this node, and for any other. */
  readonly ownNodeEntry: PendingEntry;
  readonly otherNodeEntry: PendingEntry;
}

/** An ask's right to the room that its victims free. It lapses if that room turns out not to be enough. */
export interface Claim {
  readonly reservation: Reservation;
  /** Tells it from an earlier claim of the same ask, whose victims may still be there. */
  readonly sequence: number;
  /** What is kept for it under its limits: its size in the flavor that it preempted for. */
  readonly size: Size;
  /** Victims that have not gone yet. */
  victims: number;
  timer: Timer | undefined;
}

/** The limit that the ask would start with now. Zero is none. */
export function timeLimitOf({ application, ownTimeLimitMs, ignoresTimeMax, isPlaceholder, requiredNode }: Ask): number {
  if (isPlaceholder) return 0;
  // What must run on one node is that node's daemon, which a queue's rules for jobs are not meant for.
  if (requiredNode !== undefined || (ignoresTimeMax && ownTimeLimitMs > 0)) return ownTimeLimitMs;
  return timeLimitUnder(application.leaf.settings, ownTimeLimitMs);
}

/** For how long it could hold its room if it started now: its time limit and its grace period. */
export function ownHoldOf(ask: Ask): number {
  return (timeLimitOf(ask) || Infinity) + ask.graceMs;
}

export function timeLimitUnder({ defaultTimeLimitMs, maxTimeLimitMs }: QueueSettings, ownTimeLimitMs: number): number {
  const limit = ownTimeLimitMs > 0 ? ownTimeLimitMs : defaultTimeLimitMs;
  return maxTimeLimitMs > 0 && (limit === 0 || limit > maxTimeLimitMs) ? maxTimeLimitMs : limit;
}

export interface AskEventFields {
  readonly at: number;
  readonly application: ApplicationFacts;
  readonly key: string;
  readonly resources: Resources;
}

/** What every event about an ask holds. The commonest events spell it out instead, which is quicker than a spread. */
export function about({ application, key, size }: Ask): AskEventFields {
  return { at: application.world.clock.now, application: application.record.facts, key, resources: size.resources };
}

/** Whether it has yet to start. One that is taking a placeholder's place has. */
export function isWaiting({ phase }: Ask): boolean {
  return phase === 'pending' || phase === 'swapping';
}
