// The order of service: among sibling queues, and among the applications of one leaf. Both are kept up to date by
// moving only what has changed, and only when the order is next read.
import type { Application, UsageAccount } from '../model/application.js';
import { byUrgency, type Ask } from '../model/ask.js';
import type { Queue } from '../model/queue.js';
import { emptyList, insertAt, partitionPoint, removeAt, shiftIntoPlace, Stack } from '../structures/lists.js';
import { LOWEST_PRIORITY } from '../structures/priority-counts.js';

/**
 * An application's place in its leaf; lower goes first. The leaf's policy decides what fills each key, so one comparison
 * serves every policy. It is a flat array of numbers, so that a comparison reads one stretch of memory.
 */
export type Rank = number[];

/** The keys are compared in this order, except that the shares of a `fair` leaf come straight after `PRECEDENCE`. */
const PRIORITY = 0;
const PRECEDENCE = 1;
const FIRST = 2;
const SECOND = 3;
const THIRD = 4;
export const SEQUENCE = 5;
const SHARES = 6;

/** It begins with fractions, so that V8 stores every rank as doubles. */
const ZEROS: Readonly<Rank> = [0.5, 0.5, 0.5, 0.5, 0.5, 0.5].fill(0);

const FAIR_ZEROS: Readonly<Rank> = [...ZEROS, 0.5, 0.5].fill(0);

export function emptyRank({ leaf }: Application): Rank {
  return (leaf.settings.applicationSort === 'fair' ? FAIR_ZEROS : ZEROS).slice();
}

export function rankOf(application: Application, rank: Rank = emptyRank(application)): Rank {
  const { leaf, record, sequence } = application;
  const { applicationSort, sortByPriority } = leaf.settings;
  const urgency = 0 - application.priorities.highest;
  const isFair = applicationSort === 'fair';
  rank[PRIORITY] = sortByPriority ? urgency : 0;
  rank[PRECEDENCE] = application.precedence;
  rank[FIRST] = isFair ? urgency : record.submittedAt;
  // Without priorities, arrival splits a millisecond before priority does, unless the back end stated the time.
  rank[SECOND] = isFair ? record.submittedAt : sortByPriority || application.hasStatedTime ? -1 : sequence;
  rank[THIRD] = urgency;
  rank[SEQUENCE] = sequence;
  for (let at = SHARES; at < rank.length; at++) rank[at] = 0;
  if (isFair) fillShares(rank, application);
  return rank;
}

/** The largest first. */
function fillShares(rank: Rank, { allocated, leaf, world: { types } }: Application): void {
  const used = allocated.rounded;
  for (let type = 0; type < used.length; type++) {
    const guarantee = leaf.guaranteed.of(type);
    // With no guarantee the raw amount counts, as in YuniKorn, and a GPU counts once.
    const whole =
      guarantee > 0 && guarantee < Infinity ? guarantee : types.isModel(type) ? Infinity : types.stepsIn(type);
    const share = (used[type] as number) / whole;
    let at = SHARES + type;
    for (; at > SHARES && (rank[at - 1] as number) < share; at--) rank[at] = rank[at - 1] as number;
    rank[at] = share;
  }
}

export function comparePriorities(a: Readonly<Rank>, b: Readonly<Rank>): number {
  return (a[PRIORITY] as number) - (b[PRIORITY] as number);
}

/** Negative if the first is served first, and zero only for the ranks of one application. Each may lie in a longer array. */
export function compareRanks(
  a: Readonly<Rank>,
  b: Readonly<Rank>,
  aAt = 0,
  bAt = 0,
  aLength = a.length,
  bLength = b.length,
): number {
  for (let at = PRIORITY; at <= PRECEDENCE; at++)
    if (a[aAt + at] !== b[bAt + at]) return (a[aAt + at] as number) < (b[bAt + at] as number) ? -1 : 1;
  for (let at = SHARES; at < aLength || at < bLength; at++) {
    const own = at < aLength ? (a[aAt + at] as number) : 0;
    const other = at < bLength ? (b[bAt + at] as number) : 0;
    if (own !== other) return own < other ? -1 : 1;
  }
  for (let at = FIRST; at < SHARES; at++)
    if (a[aAt + at] !== b[bAt + at]) return (a[aAt + at] as number) < (b[bAt + at] as number) ? -1 : 1;
  return 0;
}

/** The whole order of service within a leaf. A caller that has the present ranks may pass them. */
export function compareApplications(a: Application, b: Application, rankOfA = rankOf(a), rankOfB = rankOf(b)): number {
  const byUser = a.account === b.account ? 0 : (a.account?.share ?? 0) - (b.account?.share ?? 0);
  return comparePriorities(rankOfA, rankOfB) || byUser || compareRanks(rankOfA, rankOfB);
}

/** A pending ask's place in its leaf. */
export interface Position {
  readonly head: Ask;
  readonly rank: Readonly<Rank>;
  readonly account: UsageAccount | undefined;
  /** An application tries all its reservations on their own nodes before it tries any elsewhere. */
  readonly isForOwnNode: boolean;
}

export function isPositionBefore(a: Position, b: Position): boolean {
  if (a.account === b.account) return isRankedBefore(a, b);
  const byUser = comparePriorities(a.rank, b.rank) || (a.account?.share ?? 0) - (b.account?.share ?? 0);
  return byUser === 0 ? isRankedBefore(a, b) : byUser < 0;
}

/** The same without fair share, so that it changes only when one of the two applications does. */
export function isRankedBefore(a: Position, b: Position): boolean {
  if (a.rank !== b.rank) return compareRanks(a.rank, b.rank) < 0;
  return a.isForOwnNode === b.isForOwnNode ? byUrgency(a.head, b.head) < 0 : a.isForOwnNode;
}

/** A queue's place among its siblings, and the order of its own children. */
export class QueueOrder {
  readonly queue: Queue;
  readonly parent: QueueOrder | undefined;
  /** As of its last move in its parent's order. */
  share = NaN;
  priority = 0;
  isListed = false;
  hasMoved = false;
  /** The children with something pending, in order of service, but for those in `#moved`. */
  readonly #listed = emptyList<this>();
  readonly #moved = new Stack<this>();
  #sharesVersion = 0;

  constructor(queue: Queue, parent: QueueOrder | undefined) {
    this.queue = queue;
    this.parent = parent;
  }

  /** Notes that the queue and its ancestors may each have a new place among their siblings. */
  markMoved(): void {
    const { parent } = this;
    if (parent === undefined) return;
    if (!this.hasMoved) parent.#moved.push(this);
    this.hasMoved = true;
    parent.markMoved();
  }

  /** The children that have something pending, the first to be served first. */
  get children(): readonly this[] {
    const listed = this.#listed;
    const moved = this.#moved;
    const { partition } = this.queue;
    partition.shares?.followTime();
    if (this.#sharesVersion !== partition.sharesVersion) this.#sortAfresh();
    if (moved.size === 0) return listed;
    const only = moved.at(0);
    if (moved.size === 1 && only.isListed && only.queue.pendingAsks > 0) {
      moved.pop();
      only.#relist();
      shiftIntoPlace(listed, listed.indexOf(only), isQueueBefore);
      return listed;
    }
    for (let at = 0; at < moved.size; at++) if (moved.at(at).isListed) removeAt(listed, listed.indexOf(moved.at(at)));
    for (let child = moved.pop(); child !== undefined; child = moved.pop()) {
      if (child.#relist()) insertAt(listed, partitionPoint(listed, child, isQueueBefore), child);
    }
    return listed;
  }

  #sortAfresh(): void {
    this.#sharesVersion = this.queue.partition.sharesVersion;
    const children = this.#listed.splice(0);
    for (let child = this.#moved.pop(); child !== undefined; child = this.#moved.pop())
      if (!child.isListed) children.push(child);
    for (const child of children) if (child.#relist()) this.#listed.push(child);
    this.#listed.sort((a, b) => (isQueueBefore(a, b) ? -1 : 1));
  }

  /** Brings its key up to date, and says whether it belongs in the order. */
  #relist(): boolean {
    const { queue } = this;
    this.hasMoved = false;
    this.isListed = queue.pendingAsks > 0;
    this.priority = queue.priority;
    if (this.isListed) this.share = queue.partition.shares?.shareOf(queue) ?? presentShareOf(queue);
    return this.isListed;
  }
}

/** Recomputes the queue's priority after its asks' or its settings have changed, and hands it up. */
export function refreshPriority(from: Queue): void {
  for (let queue = from; ; queue = queue.parent) {
    const before = queue.priority;
    queue.priority = queue.lift(queue.priorities.highest);
    if (queue.priority === before || queue.parent === undefined) return;
    if (before !== LOWEST_PRIORITY) queue.parent.priorities.add(before, -1);
    if (queue.priority !== LOWEST_PRIORITY) queue.parent.priorities.add(queue.priority, 1);
  }
}

function presentShareOf(queue: Queue): number {
  const used = queue.budget.used.rounded;
  let share = 0;
  for (let type = 0; type < used.length; type++) {
    const amount = used[type] as number;
    if (amount <= 0) continue;
    let whole = queue.guaranteed.of(type);
    for (let above: Queue | undefined = queue; whole === Infinity && above !== undefined; above = above.parent) {
      // A model orders queues only where the configuration names it.
      if (above.parent !== undefined || !queue.partition.world.types.isModel(type)) whole = above.budget.max.of(type);
    }
    share = Math.max(share, whole === 0 ? 1 : amount / whole);
  }
  return share;
}

function isQueueBefore(one: QueueOrder, other: QueueOrder): boolean {
  if (
    one.priority !== other.priority &&
    (one.share === other.share || one.queue.parent?.settings.sortByPriority === true)
  )
    return one.priority > other.priority;
  return one.share === other.share ? hasMorePending(one.queue, other.queue) : one.share < other.share;
}

function hasMorePending(a: Queue, b: Queue): boolean {
  // Type by type, so that a queue with no less pending of any and more of one goes first, and the order is still total.
  const types = a.partition.world.types.byName;
  for (let at = 0; at < types.length; at++) {
    const type = types[at] as number;
    const lead = a.pending.of(type) - b.pending.of(type);
    if (lead !== 0 && !a.partition.world.types.isModel(type)) return lead > 0;
  }
  return a.name < b.name;
}
