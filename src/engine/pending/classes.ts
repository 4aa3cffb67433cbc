// Equivalence classes. The pending asks of one leaf that must all get the same verdict form a class, and only its first
// ask is ever checked. So ten thousand alike asks cost one failed check.
import type { Flavor } from '../../resources/size.js';
import { amountIn, emptyVector, type Vector } from '../../resources/vector.js';
import { nodeIndexOf, type NodeSearch } from '../ledger/node-index.js';
import type { Application, UsageAccount } from '../model/application.js';
import { byUrgency, NO_WAIT, type Ask, type PendingEntry } from '../model/ask.js';
import type { Queue } from '../model/queue.js';
import { durationOf, holdOf, type GangRequest } from '../model/whole-gang.js';
import { causeOf, type CurrentWait, type WaitCause, type WaitReason, type WaitTimes } from '../public/reasons.js';
import type { Timer } from '../structures/deadlines.js';
import { PriorityQueue } from '../structures/priority-queue.js';
import { compareRanks, type Position, type Rank } from './order.js';

/** The passes of a cycle that read the pending queue. */
export const RESERVED_PASS = 0;
export const SWAP_PASS = 1;
export const MAIN_PASS = 2;
export type Pass = 0 | 1 | 2;

/** What an ask is filed for. One that has a reservation is filed for `own-node` and `other-node` as well. */
export const PURPOSES = ['place', 'gang', 'required-node', 'swap', 'own-node', 'other-node'] as const;
export type Purpose = (typeof PURPOSES)[number];

/** The bits of `Shape.traits`. */
export const Trait = {
  /** It is old enough to reserve a node. */
  mayReserve: 1,
  /** Its own attempt to preempt is due. */
  attemptIsDue: 2,
  /** It has preempted, and may use the room that is kept for that. */
  hasClaim: 4,
  /** It takes a placeholder's room, which no limit or node has to have free. */
  swaps: 8,
  /** It waits for one node, whether or not that is open to others. */
  hasOwnNode: 16,
  /** Finding no node may make its application back off. */
  mayBackOff: 32,
  /** When it is blocked, it can get a planned start. */
  mayBeTopJob: 64,
  isGang: 128,
  /** It would make a running gang whole again, so it reserves a node even while the whole cluster is full. */
  isSuccessor: 256,
} as const;

/** What a job needs or, for a set of jobs, the least that any of them needs. If a set's does not fit, none of its jobs do. */
export class Shape {
  /** Of each task. */
  amounts: Vector;
  count: number;
  durationMs: number;
  /** Of a set: the highest, and the traits that any job has. */
  priority: number;
  traits: number;

  constructor(amounts: Vector = emptyVector(), count = 0, durationMs = 0, priority = 0, traits = 0) {
    this.amounts = amounts;
    this.count = count;
    this.durationMs = durationMs;
    this.priority = priority;
    this.traits = traits;
  }

  /** Makes it that of an empty set. */
  clear(): void {
    this.count = 0;
  }

  /** Whether all its tasks together need no more than these amounts. Types beyond them are not limited. */
  isWithin(most: Readonly<Vector>): boolean {
    const { amounts, count } = this;
    for (let type = 0; type < amounts.length && type < most.length; type++) {
      const amount = amounts[type] as number;
      if (amount > 0 && count * amount > (most[type] as number)) return false;
    }
    return true;
  }

  include(other: Shape): void {
    if (other.count === 0) return;
    const isFirst = this.count === 0;
    const { amounts } = this;
    if (isFirst) while (amounts.length < other.amounts.length) amounts.push(0);
    for (let type = 0; type < amounts.length; type++) {
      const amount = amountIn(other.amounts, type);
      if (isFirst || amount < (amounts[type] as number)) amounts[type] = amount;
    }
    if (isFirst || other.count < this.count) this.count = other.count;
    if (isFirst || other.durationMs < this.durationMs) this.durationMs = other.durationMs;
    if (isFirst || other.priority > this.priority) this.priority = other.priority;
    this.traits = isFirst ? other.traits : this.traits | other.traits;
  }
}

/** One application's asks of one class. It is never empty while it is in that class. */
export class AskGroup extends PriorityQueue<PendingEntry> {
  heapIndex = 0;
  previous: AskGroup | undefined = undefined;
  next: AskGroup | undefined = undefined;
  /** How many tasks its asks stand for. A gang's leader counts as one. */
  tasks = 0;
  readonly application: Application;
  /** The application's own, which is changed in place. */
  readonly rank: Readonly<Rank>;
  readonly key: number | string;
  askClass: AskClass;

  constructor(application: Application, rank: Readonly<Rank>, key: number | string, askClass: AskClass) {
    super();
    this.application = application;
    this.rank = rank;
    this.key = key;
    this.askClass = askClass;
  }

  get head(): Ask {
    return (this.top as PendingEntry).ask;
  }

  countTasks(change: number): void {
    if (this.askClass.purpose === 'gang') change = Math.sign(change);
    this.tasks += change;
    this.askClass.tasks += change;
  }

  isBefore(a: PendingEntry, b: PendingEntry): boolean {
    return byUrgency(a.ask, b.ask) < 0;
  }
}

/** What is remembered of a class's jobs in one flavor. */
export interface Variant {
  readonly nodeSearch: NodeSearch;
  /** Whether they would fit on empty nodes, as of that many `layoutChanges`. */
  fitsEmptyNodes: boolean;
  fitsEmptyNodesAt: number;
}

export class AskClass extends PriorityQueue<AskGroup> implements Position, Variant {
  readonly leaf: Queue;
  readonly key: string;
  readonly purpose: Purpose;
  readonly pass: Pass;
  readonly isForOwnNode: boolean;
  readonly shape: Shape;
  readonly nodeSearch: NodeSearch;
  /** With fair share, that of the one user whose asks it has. */
  readonly account: UsageAccount | undefined;
  /** The sum of its groups' `tasks`. */
  tasks = 0;
  /** That of its first group. */
  rank: Readonly<Rank>;

  /** The set that it is searched in. It has none while it waits for one particular change. */
  set: { touch(askClass: AskClass): void; remove(askClass: AskClass): void } | undefined = undefined;
  /** The classes that wait with it for that change. */
  waitsWith: Set<AskClass> | undefined = undefined;
  /** The shape trees' own: where the tree of its set has it, and where that of its user has. */
  box = 0;
  userBox = 0;
  /** Its place in the partition's list of classes. */
  index = 0;
  fitsEmptyNodes = false;
  fitsEmptyNodesAt = -1;
  #variants: Map<string, Variant> | undefined = undefined;

  /** Fires when its jobs next become too long for a node that has a drain time. */
  drainTimer: Timer | undefined = undefined;
  /** What last refused it, and the wait by cause of an ask that had been here from the start, up to `waitedUntil`. */
  reason: WaitReason | undefined = undefined;
  #waited = NO_WAIT;
  #waitedUntil = NaN;

  constructor(ask: Ask, rank: Readonly<Rank>, key: string, purpose: Purpose, traits: number) {
    super();
    const { leaf, account, partition } = ask.application;
    this.leaf = leaf;
    this.key = key;
    this.purpose = purpose;
    this.pass =
      purpose === 'swap' ? SWAP_PASS : purpose === 'own-node' || purpose === 'other-node' ? RESERVED_PASS : MAIN_PASS;
    this.isForOwnNode = purpose === 'own-node';
    this.shape = shapeOf(ask, purpose === 'gang' ? ask.gang?.request : undefined, traits);
    this.nodeSearch = nodeIndexOf(partition).acquireSearch(ask, partition.drainingNodes.size > 0 ? holdOf(ask) : 0);
    this.account = account;
    this.rank = rank;
  }

  /** The ask that is served next. */
  get head(): Ask {
    return (this.top as AskGroup).head;
  }

  /** The ask, which is one of its own, must be in that flavor now. */
  variantFor(ask: Ask, flavor: Flavor | undefined): Variant {
    if (flavor === undefined) return this;
    const variant = this.#variants?.get(flavor.key) ?? {
      nodeSearch: nodeIndexOf(this.leaf.partition).acquireSearch(ask, this.nodeSearch.holdMs),
      fitsEmptyNodes: false,
      fitsEmptyNodesAt: -1,
    };
    (this.#variants ??= new Map()).set(flavor.key, variant);
    return variant;
  }

  /** Call it when the class is empty. */
  releaseSearches(): void {
    const nodeIndex = nodeIndexOf(this.leaf.partition);
    nodeIndex.releaseSearch(this.nodeSearch);
    this.#variants?.forEach(({ nodeSearch }) => nodeIndex.releaseSearch(nodeSearch));
  }

  isBefore(a: AskGroup, b: AskGroup): boolean {
    return compareRanks(a.rank, b.rank) < 0;
  }

  /** Call it after its first group, or that group's rank or first ask, may have changed. */
  reorder(): void {
    this.rank = (this.top as AskGroup).rank;
    this.set?.touch(this);
  }

  setReason(reason: WaitReason): void {
    this.#waited = this.waited;
    this.#waitedUntil = this.leaf.partition.world.clock.now;
    this.reason = reason;
  }

  /**
   * A class keeps one running total of waiting by cause, and an ask's part is what that has grown by since it joined.
   * So a change of cause costs the same however many asks wait. The object is replaced, never changed.
   */
  get waited(): WaitTimes {
    const { reason } = this;
    if (reason === undefined) return this.#waited;
    const { now } = this.leaf.partition.world.clock;
    if (now === this.#waitedUntil) return this.#waited;
    const cause = causeOf(reason);
    this.#waited = { ...this.#waited, [cause]: (this.#waited[cause] ?? 0) + now - this.#waitedUntil };
    this.#waitedUntil = now;
    return this.#waited;
  }
}

/** Drain times go by time limits in every leaf, so while there are any, classes must too. */
export function filedDurationOf(ask: Ask): number {
  return ask.application.partition.drainingNodes.size > 0 ? holdOf(ask) : durationOf(ask);
}

function shapeOf(ask: Ask, request: GangRequest | undefined, traits: number): Shape {
  const shape = new Shape(ask.size.amounts as Vector, request?.count ?? 1, filedDurationOf(ask), ask.priority, traits);
  if (request === undefined || (request.groups.length === 1 && request.groups[0].size === ask.size)) return shape;
  const least = new Shape();
  for (const { size } of request.groups) least.include(Object.assign(shape, { amounts: size.amounts }));
  return least;
}

/** Undefined unless the entry is filed. */
export function groupOf({ groupSlot }: PendingEntry): AskGroup | undefined {
  return groupSlot as AskGroup | undefined;
}

export function classOf({ groupSlot }: PendingEntry): AskClass | undefined {
  return (groupSlot as AskGroup | undefined)?.askClass;
}

/** Call it when the ask has joined a class. */
export function startTiming(ask: Ask): void {
  ask.classWaited = classOf(ask)?.waited ?? NO_WAIT;
}

/** Brings `ask.waits` up to date. Call it before the ask leaves its class. */
export function stopTiming(ask: Ask): void {
  const waited = classOf(ask)?.waited;
  if (waited === undefined || waited === ask.classWaited) return;
  const waits: Partial<Record<WaitCause, number>> = { ...ask.waits };
  for (const cause of Object.keys(waited) as WaitCause[]) {
    const grown = (waited[cause] ?? 0) - (ask.classWaited[cause] ?? 0);
    if (grown > 0) waits[cause] = (waits[cause] ?? 0) + grown;
  }
  ask.waits = waits;
  ask.classWaited = waited;
}

/** Of the first of these asks that is in the pending queue. */
export function currentWaitOf(asks: Iterable<Ask>): CurrentWait | undefined {
  for (const ask of asks) {
    const askClass = classOf(ask);
    if (askClass === undefined) continue;
    stopTiming(ask);
    return { waits: ask.waits ?? NO_WAIT, cause: askClass.reason && causeOf(askClass.reason) };
  }
  return undefined;
}

export function announceBlocked({ application, key, size }: Ask, reason: WaitReason): void {
  const { clock, events } = application.world;
  events.push({
    kind: 'blocked',
    at: clock.now,
    application: application.record.facts,
    key,
    resources: size.resources,
    reason,
  });
}
