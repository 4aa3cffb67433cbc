// Free room over time: when the running tasks' time limits end, and the starts that are planned for blocked jobs.
import { BTreeEx } from 'sorted-btree/extended/index.js';
import type { Flavor, Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import type { Application } from '../model/application.js';
import type { Ask, Deadline } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import type { Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { Room } from '../model/room.js';
import { durationOf, type GangRequest, type MemberGroup } from '../model/whole-gang.js';
import { emptyList } from '../structures/lists.js';

/** So many tasks of one group on one node. `first` is the index of the first of them in the group. */
export interface Placement {
  readonly group: MemberGroup;
  readonly node: Node;
  readonly first: number;
  readonly count: number;
  /** What each is charged there. A task that holds cards has a placement of its own. */
  readonly size: Size;
}

/** The start of a job that waits for work without a time limit. Its room is kept at all times. */
export const OPEN_ENDED = -Infinity;

/** Room that is kept for a top job, from its shadow time `at` until `endsAt`. */
export class PlannedStart {
  /** The job, or the leader of its gang. */
  ask: Ask;
  readonly request: GangRequest;
  /** That of the request, if the job has several. */
  flavor: Flavor | undefined = undefined;
  /** Whether it got its place in the plan while a queue, user or group limit held it back. */
  readonly isAtLimit: boolean;
  readonly at: number;
  readonly endsAt: number;
  readonly placements: readonly Placement[];
  readonly byNode = new Map<Node, Placement[]>();
  /** It waits for the driver or the placeholders of these, which may not end until their further asks have run. */
  readonly awaited = new Set<Application>();
  /** The start before it in the plan, when it was made. */
  follows: PlannedStart | undefined = undefined;
  /** What will have ended by `at` under each budget that has been asked about. */
  readonly ended = new Map<Budget, Tally>();

  constructor(ask: Ask, request: GangRequest, isAtLimit: boolean, at: number, placements: readonly Placement[]) {
    this.ask = ask;
    this.request = request;
    this.isAtLimit = isAtLimit;
    this.at = at;
    this.endsAt = at === OPEN_ENDED ? Infinity : at + durationOf(ask);
    this.placements = placements;
    for (const placement of placements) {
      const others = this.byNode.get(placement.node);
      if (others === undefined) this.byNode.set(placement.node, [placement]);
      else others.push(placement);
    }
  }

  /** Undefined if it is open-ended. Never in the past, since work that has outrun its limit is being stopped. */
  get startsBy(): number | undefined {
    return this.at === OPEN_ENDED ? undefined : Math.max(this.at, this.ask.application.world.clock.now);
  }

  isLike(other: PlannedStart): boolean {
    const isSamePlace = ({ node, count, size }: Placement, index: number): boolean => {
      const its = other.placements[index];
      return its?.node === node && its.count === count && its.size.equals(size);
    };
    const isSameJob =
      this.ask === other.ask &&
      this.isAtLimit === other.isAtLimit &&
      this.flavor?.key === other.flavor?.key &&
      (this.request === other.request || this.ask.gang === undefined);
    const isSameTime = this.at === other.at && this.endsAt === other.endsAt && this.at !== OPEN_ENDED;
    return (
      isSameJob &&
      isSameTime &&
      this.placements.length === other.placements.length &&
      this.placements.every(isSamePlace)
    );
  }

  isChargedTo(budget: Budget): boolean {
    return this.ask.application.budgets.includes(budget);
  }
}

export type Plan = readonly PlannedStart[];
export const NO_PLAN: Plan = emptyList();

export function earliestFirst(plan: Plan): Plan {
  return plan.length > 1 ? plan.toSorted((a, b) => Number(a.at > b.at) - Number(a.at < b.at)) : plan;
}

export class Timeline {
  /** In order of precedence: each start was planned around those before it. It is replaced, never changed. */
  plan = NO_PLAN;
  /** How many starts, from the first, were planned on the nodes as they are now. The others must be planned again. */
  freshStarts = 0;
  /** The allocations that have a time limit, by the time at which it is up. */
  readonly #deadlines = new BTreeEx<number, Set<Ask>>(undefined, (a, b) => a - b);

  get hasDeadlines(): boolean {
    return !this.#deadlines.isEmpty;
  }

  count(allocation: Ask, { at }: Deadline, sign: 1 | -1): void {
    let ending = this.#deadlines.get(at);
    if (ending === undefined) this.#deadlines.set(at, (ending = new Set()));
    if (sign > 0) ending.add(allocation);
    else if (ending.delete(allocation) && ending.size === 0) this.#deadlines.delete(at);
    for (const start of this.plan) {
      if (at > start.at) continue;
      for (const [budget, sum] of start.ended)
        if (allocation.application.budgets.includes(budget)) sum.add(allocation.size, sign);
    }
  }

  has(allocation: Ask, { at }: Deadline): boolean {
    return this.#deadlines.get(at)?.has(allocation) === true;
  }

  /** The earliest first. Nothing may change while they are read. */
  deadlines(): IterableIterator<[at: number, allocations: ReadonlySet<Ask>]> {
    return this.#deadlines.entries();
  }

  /** Takes the job's start out of the plan, or replaces it with one at this position. */
  setStart(ask: Ask, start?: PlannedStart, position = 0): void {
    const known = this.plan.findIndex((other) => other.ask === ask);
    const others = this.plan.filter((other) => other.ask !== ask);
    if (start !== undefined) this.freshStarts = position + 1;
    else if (known >= 0) this.freshStarts = Math.min(this.freshStarts, known);
    this.plan = start === undefined ? others : others.toSpliced(position, 0, start);
    ask.isTopJob = start !== undefined;
  }

  /** The starts that this job must not delay: those before its own, and before any that waits for its application. */
  planAhead(ask: Ask): Plan {
    const { plan } = this;
    const end = plan.findIndex((start) => start.ask === ask || start.awaited.has(ask.application));
    return end < 0 ? plan : plan.slice(0, end);
  }

  /** What the budget will have left of the type at the time of this start, beside all of the plan that runs then. */
  spareUnder(budget: Budget, type: number, start: PlannedStart, plan: Plan): number {
    let ended = start.ended.get(budget);
    if (ended === undefined) {
      start.ended.set(budget, (ended = new Tally()));
      for (const [at, allocations] of this.deadlines()) {
        if (at > start.at) break;
        for (const { application, size } of allocations) if (application.budgets.includes(budget)) ended.add(size, 1);
      }
    }
    return budget.roomLater(type, ended, plannedUnder(budget, start.at, plan));
  }
}

export function timelineOf(partition: Partition): Timeline {
  return (partition.timelineSlot as Timeline | undefined) ?? (partition.timelineSlot = new Timeline());
}

export function plannedUnder(budget: Budget, at: number, plan: Plan): Size[] {
  return plan
    .filter((start) => start.at <= at && at < start.endsAt && start.isChargedTo(budget))
    .map(({ request }) => request.total);
}

/** The first start of the plan that would lack quota, if this much more were held under the budget until then. */
export function startShortOfQuota(
  budget: Budget,
  type: number,
  amount: number,
  until: number,
  plan: Plan,
): PlannedStart | undefined {
  const timeline = timelineOf(budget.queue.partition);
  return plan.find(
    (start) => start.at < until && start.isChargedTo(budget) && timeline.spareUnder(budget, type, start, plan) < amount,
  );
}

/** What the node will have free at that time, beside all of the plan that runs there then. */
export function spareOn(node: Node, at: number, plan: Plan): Room {
  const room = node.room.copy();
  for (const { deadline, size } of node.allocations)
    if (deadline !== undefined && deadline.at <= at) room.giveBack(size);
  for (const start of plan) {
    if (start.at > at || start.endsAt <= at) continue;
    for (const { size, count } of start.byNode.get(node) ?? []) room.take(size, count);
  }
  return room;
}

/**
 * The room that a job must fit in, to run on the node between these times without delaying the plan. Undefined if the
 * plan has nothing there then. Free room only shrinks when a planned job starts, so those are the only times to look
 * at. For a job that starts now, `from` is `OPEN_ENDED`.
 */
export function allowanceOn(node: Node, from: number, until: number, plan: Plan): Room | undefined {
  let room: Room | undefined;
  for (const start of plan) {
    if (start.at >= until || start.endsAt <= from || !start.byNode.has(node)) continue;
    const spare = spareOn(node, Math.max(from, start.at), plan);
    room = room?.narrowTo(spare) ?? spare;
  }
  return room;
}

export function isKept(node: Node, plan: Plan): boolean {
  for (const { byNode } of plan) if (byNode.has(node)) return true;
  return false;
}
