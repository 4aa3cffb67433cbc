// Where and when a blocked job will start, if all that runs now uses up its time limit.
import type { Size } from '../../../resources/size.js';
import { Tally } from '../../../resources/tally.js';
import { fill } from '../../ledger/fill.js';
import { Fitting } from '../../ledger/fitting.js';
import { placeNearby } from '../../ledger/nearness.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import { lastingNodes, placeOnEmptyNodes } from '../../ledger/placement.js';
import { mayEverTake } from '../../ledger/puzzle.js';
import {
  allowanceOn,
  NO_PLAN,
  OPEN_ENDED,
  PlannedStart,
  plannedUnder,
  spareOn,
  timelineOf,
  type Placement,
  type Plan,
} from '../../ledger/timeline.js';
import { Trial } from '../../ledger/trial.js';
import type { Ask } from '../../model/ask.js';
import type { Budget } from '../../model/budget.js';
import type { Node } from '../../model/node.js';
import type { Room } from '../../model/room.js';
import { durationOf, requestOf, type GangRequest, type MemberGroup } from '../../model/whole-gang.js';
import { compareText } from '../../structures/lists.js';

/**
 * It never delays `kept`, and spares `later` where it can at no loss of time. Undefined if the job needs nodes that will
 * be drained before it could end there.
 */
export function planStart(ask: Ask, isAtLimit: boolean, kept: Plan, later: Plan): PlannedStart | undefined {
  const request = requestOf(ask);
  const { partition, world } = ask.application;
  const durationMs = durationOf(ask);
  const trial = new Trial(request);
  // Cards that are idle now are kept last, as others could use them meanwhile.
  trial.prefersBusyCards = true;
  const vacancies = new Vacancies(request, trial, kept, later);
  const quotas = new Quotas(request, kept);
  const plannedEnds = kept.map(({ endsAt }) => endsAt).sort((a, b) => b - a);
  const deadlines = timelineOf(partition).deadlines();
  let deadline = deadlines.next();
  let start: PlannedStart | undefined;

  for (let at = world.clock.now; start === undefined && at < Infinity;) {
    for (; deadline.done !== true && deadline.value[0] <= at; deadline = deadlines.next()) {
      for (const allocation of deadline.value[1]) {
        vacancies.end(allocation);
        quotas.end(allocation);
      }
      world.noteNodesRead(deadline.value[1].size);
    }
    const until = at + durationMs;
    const placements = vacancies.isPromising && quotas.admit(at, until) ? vacancies.place(at, until) : undefined;
    if (placements !== undefined) start = new PlannedStart(ask, request, isAtLimit, at, placements);
    while ((plannedEnds.at(-1) ?? Infinity) <= at) plannedEnds.pop();
    at = Math.min(deadline.done === true ? Infinity : deadline.value[0], plannedEnds.at(-1) ?? Infinity);
  }
  trial.prefersBusyCards = false;
  const nearest = start === undefined ? nearestToFree(request, trial) : undefined;
  trial.undo();
  if (start !== undefined) return start;
  const placements = nearest ?? placeOnEmptyNodes(request);
  return placements && openEnded(new PlannedStart(ask, request, isAtLimit, OPEN_ENDED, placements));
}

/** Follows the room under the job's limits as allocations end. */
class Quotas {
  readonly #demand: Size;
  readonly #kept: Plan;
  readonly #quotas: readonly { readonly budget: Budget; readonly ended: Tally }[];

  constructor({ application, total }: GangRequest, kept: Plan) {
    this.#demand = total;
    this.#kept = kept;
    this.#quotas = application.budgets
      .filter(({ isQuota }) => isQuota)
      .map((budget) => ({ budget, ended: new Tally() }));
  }

  end({ application, size }: Ask): void {
    for (const { budget, ended } of this.#quotas) if (application.budgets.includes(budget)) ended.add(size, 1);
  }

  admit(at: number, until: number): boolean {
    const demand = this.#demand;
    const kept = this.#kept;
    return this.#quotas.every(({ budget, ended }) =>
      demand.types.every((type) => {
        const timeline = timelineOf(budget.queue.partition);
        const isDelayed = (other: PlannedStart): boolean =>
          other.at > at &&
          other.at < until &&
          other.isChargedTo(budget) &&
          timeline.spareUnder(budget, type, other, kept) < demand.of(type);
        const room = budget.roomLater(type, ended, plannedUnder(budget, at, kept));
        return room >= demand.of(type) && !kept.some(isDelayed);
      }),
    );
  }
}

interface Domain {
  readonly name: string;
  /** For each group of the job, how many of its tasks each node has room for, and their sum. */
  readonly groups: readonly { readonly onNodes: Map<Node, number>; sum: number }[];
}

/** Counts the room for a job as a trial ends allocations, so that placing it is only tried once that may succeed. */
class Vacancies {
  readonly #request: GangRequest;
  readonly #trial: Trial;
  readonly #fitting: Fitting;
  readonly #domains = new Map<string, Domain>();
  /** Those that have room enough for each group, and may have changed since the job was last tried there. */
  readonly #promising = new Set<Domain>();
  /** By node: the starts that must not be delayed, and those together with the ones that are spared if possible. */
  readonly #kept: ReadonlyMap<Node, Plan>;
  readonly #all: ReadonlyMap<Node, Plan> | undefined;
  /** Nodes on which the kept starts leave no room. That holds until this time, or until an allocation there ends. */
  readonly #fullUntil = new Map<Node, number>();

  constructor(request: GangRequest, trial: Trial, kept: Plan, later: Plan) {
    this.#kept = byNode(kept);
    this.#all = later.length > 0 ? byNode([...kept, ...later]) : undefined;
    this.#request = request;
    this.#trial = trial;
    this.#fitting = new Fitting(request);
    const nodeIndex = nodeIndexOf(request.application.partition);
    for (const node of nodeIndex.withRoomForAny(request.groups.map(({ size }) => size))) this.#count(node);
    for (const node of nodeIndex.reserved) this.#count(node);
  }

  get isPromising(): boolean {
    return this.#promising.size > 0;
  }

  end(allocation: Ask): void {
    this.#trial.remove(allocation);
    if (this.#fullUntil.size > 0) this.#fullUntil.delete(allocation.node as Node);
    this.#count(allocation.node as Node);
  }

  place(at: number, until: number): readonly Placement[] | undefined {
    const roomIn = ({ groups }: Domain): number => groups[0]?.sum ?? 0;
    const domains = [...this.#promising].sort((a, b) => roomIn(a) - roomIn(b) || compareText(a.name, b.name));
    // Beside other starts, time alone can make room.
    if (this.#kept.size === 0) this.#promising.clear();
    const nodesOfEach = domains.map((domain) => this.#busiestFirst(domain, at, until));
    const placeBeside = (starts: ReadonlyMap<Node, Plan>): readonly Placement[] | undefined => {
      const allowanceOf = (node: Node): Room | undefined => allowanceOn(node, at, until, starts.get(node) ?? NO_PLAN);
      for (const nodes of nodesOfEach) {
        const found = this.#fitting.place(nodes, this.#trial, allowanceOf);
        if (typeof found !== 'number')
          return placeNearby(this.#request, nodesOfEach.flat(), this.#trial, allowanceOf) ?? found;
      }
      return undefined;
    };
    const placements = placeBeside(this.#kept);
    return placements && this.#all ? (placeBeside(this.#all) ?? placements) : placements;
  }

  /** What is idle now is kept last, as others could use it meanwhile. */
  #busiestFirst({ groups }: Domain, at: number, until: number): Node[] {
    const [{ size }] = this.#request.groups;
    const nodes =
      groups.length === 1
        ? (groups[0]?.onNodes.keys() ?? [])
        : new Set(groups.flatMap(({ onNodes }) => [...onNodes.keys()]));
    return [...nodes]
      .filter((node) => this.#mayUse(node, at, until))
      .map((node) => ({ node, idle: node.room.times(size) - node.room.gapTo(size) }))
      .sort((a, b) => a.idle - b.idle || compareText(a.node.id, b.node.id))
      .map(({ node }) => node);
  }

  #mayUse(node: Node, at: number, until: number): boolean {
    const { holdMs, groups } = this.#request;
    if (at + holdMs > (node.drainsAt ?? Infinity)) return false;
    const starts = this.#kept.get(node);
    if (starts === undefined) return true;
    if (at < (this.#fullUntil.get(node) ?? at)) return false;
    const allowance = allowanceOn(node, at, until, starts);
    if (groups.some(({ size }) => allowance?.fits(size) !== false)) return true;
    this.#fullUntil.set(node, Math.min(...starts.map(({ endsAt }) => (endsAt > at ? endsAt : Infinity))));
    return false;
  }

  #count(node: Node): void {
    const { groups } = this.#request;
    const name = this.#request.domainOf(node);
    if (name === undefined) return;
    let domain = this.#domains.get(name);
    if (domain === undefined)
      this.#domains.set(name, (domain = { name, groups: groups.map(() => ({ onNodes: new Map(), sum: 0 })) }));
    const room = this.#trial.roomOn(node);
    let hasRoomHere = false;
    let isEnough = true;
    for (let at = 0; at < groups.length; at++) {
      const group = groups[at] as MemberGroup;
      const vacant = domain.groups[at] as Domain['groups'][number];
      const times = room.times(group.size);
      if (
        times > 0 &&
        (groups.length > 1 ? mayEverTake(node, group, 'vacant') : node.allows(group.constraint, 'vacant'))
      ) {
        vacant.sum += times - (vacant.onNodes.get(node) ?? 0);
        vacant.onNodes.set(node, times);
        hasRoomHere = true;
      }
      isEnough &&= vacant.sum >= group.count;
    }
    if (hasRoomHere && isEnough) this.#promising.add(domain);
  }
}

function byNode(plan: Plan): Map<Node, PlannedStart[]> {
  const starts = new Map<Node, PlannedStart[]>();
  for (const start of plan)
    for (const node of start.byNode.keys()) if (starts.get(node)?.push(start) === undefined) starts.set(node, [start]);
  return starts;
}

/** Finds the applications that the start waits for, and that may not end until their further asks have run. */
function openEnded(start: PlannedStart): PlannedStart {
  for (const node of start.byNode.keys()) {
    const spare = spareOn(node, OPEN_ENDED, [start]);
    for (const { application, isOriginator, isPlaceholder, deadline, size } of node.allocations) {
      const isInTheWay = deadline === undefined && spare.isOverdrawnIn(size);
      if (isInTheWay && (isOriginator || isPlaceholder)) start.awaited.add(application);
    }
  }
  return start;
}

/**
 * For a job that must wait for work without a time limit: the nodes that lack least. As they are then not filled again,
 * what is lacking only shrinks. The trial must already have ended all that has a time limit.
 */
function nearestToFree(request: GangRequest, trial: Trial): readonly Placement[] | undefined {
  const { partition, world } = request.application;
  const { mark } = trial;
  let best: { placements: readonly Placement[]; lacking: number } | undefined;
  for (const nodes of request.divide(lastingNodes(partition))) {
    const emptied = new Set<Node>();
    let lacking = 0;
    for (const group of request.groups) if (lacking < Infinity) lacking += placeNearest(group, nodes, emptied, trial);
    if (lacking < (best?.lacking ?? Infinity)) best = { placements: trial.placementsSince(mark), lacking };
    trial.undo(mark);
  }
  world.noteNodesRead(partition.nodes.size);
  return best?.placements;
}

/** Returns how much the tasks lack on their nodes, or Infinity if they do not fit. */
function placeNearest(group: MemberGroup, nodes: readonly Node[], emptied: Set<Node>, trial: Trial): number {
  const { size } = group;
  const isLarge = (node: Node): boolean => node.couldBeFreedFor(size, 'outlastsPlans');
  const roomy = nodes.filter((node) => trial.roomOn(node).fits(size) && isLarge(node));
  if (fill([group], roomy, trial) === 0) return 0;
  const gaps = nodes.map((node) => trial.roomOn(node).gapTo(size));
  const tried: Node[] = [];
  let lacking = 0;
  // One on each, as that uses the room that is already free. A second on the same node would lack everything.
  for (const at of leastFirst(gaps, (place) => isLarge(nodes[place] as Node))) {
    const node = nodes[at] as Node;
    for (const other of emptied.has(node) ? [] : node.allocations)
      if (other.deadline === undefined && !other.outlastsPlans) trial.remove(other);
    emptied.add(node);
    tried.push(node);
    lacking += (gaps[at] as number) * trial.place(group, node, 1);
    if (trial.unplaced(group) === 0) return lacking;
  }
  lacking += trial.unplaced(group) * size.types.length;
  return fill([group], tried, trial) === 0 ? lacking : Infinity;
}

/** The places that are wanted, by their values and then in order. The first is mostly enough, and is found without a sort. */
function* leastFirst(values: readonly number[], isWanted: (place: number) => boolean): Generator<number, void> {
  let first = -1;
  for (let at = 0, least = Infinity; at < values.length; at++)
    if ((values[at] as number) < least && isWanted(at)) least = values[(first = at)] as number;
  if (first < 0) return;
  yield first;
  const others = [...values.keys()].filter((at) => at !== first && isWanted(at));
  yield* others.sort((a, b) => (values[a] as number) - (values[b] as number));
}
