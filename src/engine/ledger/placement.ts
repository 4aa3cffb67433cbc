// Finds nodes for a whole job at once, without delaying the plan. Nothing here changes the engine's state.
import type { Ask } from '../model/ask.js';
import type { Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { Room } from '../model/room.js';
import type { GangRequest } from '../model/whole-gang.js';
import { fill } from './fill.js';
import { Fitting } from './fitting.js';
import { placeNearby } from './nearness.js';
import { nodeIndexOf, type NodeSearch } from './node-index.js';
import { isNodeBefore } from './node-order.js';
import { allowanceOn, isKept, NO_PLAN, OPEN_ENDED, type Placement, type Plan, type PlannedStart } from './timeline.js';
import { Trial } from './trial.js';

/** A quick count for a gang of alike members that can go anywhere. For any other it says nothing, and gives them all. */
export function mostThatFit({ application, groups, asks, count, topology, isConstrained }: GangRequest): number {
  if (groups.length > 1 || topology !== undefined || isConstrained || asks[0]?.hasClaim) return count;
  if (application.partition.drainingNodes.size > 0) return count;
  return nodeIndexOf(application.partition).countRoom(groups[0].size, count);
}

/** Where all its tasks can start now, or else how many of them there is room for. `until` is when they would end. */
export function placeNow(
  request: GangRequest,
  plan: Plan,
  until: number,
  fitting = new Fitting(request),
): readonly Placement[] | number {
  const [first] = request.asks as [Ask];
  const claimed = first.hasClaim ? claimsOf(request) : [];
  const asClaimed = first.hasClaim ? placeOn(request, claimed, NO_PLAN, until) : undefined;
  if (asClaimed !== undefined) return asClaimed;

  const ownNodes = [...new Set(claimed.map(({ node }) => node))].filter(
    (node) => request.mayUse(node) && isOpenTo(node, first),
  );
  const keptNodes = openNodesOf(plan);
  const sizes = request.groups.map(({ size }) => size);
  const nodeIndex = nodeIndexOf(request.application.partition);
  const nodes = {
    *[Symbol.iterator](): Iterator<Node> {
      yield* ownNodes;
      for (const node of keptNodes) if (request.mayUse(node) && sizes.some((size) => node.room.fits(size))) yield node;
      for (const node of nodeIndex.withRoomForAny(sizes)) if (request.mayUse(node) && !isKept(node, plan)) yield node;
    },
  };
  const trial = new Trial(request);
  const allowanceOf = (node: Node): Room | undefined => allowanceOn(node, OPEN_ENDED, until, plan);
  let most = 0;
  for (const domain of request.topology === undefined ? [nodes] : tightestFirst(request, nodes)) {
    const found = fitting.place(domain, trial, allowanceOf);
    if (typeof found !== 'number') return placeNearby(request, nodes, trial, allowanceOf) ?? found;
    most = Math.max(most, found);
  }
  // If it fails on empty nodes too, that failure is remembered, and spares the long search whatever room comes free.
  if (fitting.hasFailedSlowly) placeOnEmptyNodes(request);
  return most;
}

/** The tasks on exactly these nodes, if they can start there now. Their cards are chosen afresh. */
export function placeOn(
  request: GangRequest,
  placements: readonly Placement[],
  plan: Plan,
  until: number,
): readonly Placement[] | undefined {
  const trial = new Trial(request);
  const allowances = new Map<Node, Room | undefined>();
  const fits = placements.every(({ group, node, count }) => {
    if (!isOpenTo(node, request.asks[0] as Ask) || request.domainOf(node) === undefined) return false;
    const allowance = allowances.get(node) ?? allowanceOn(node, OPEN_ENDED, until, plan);
    allowances.set(node, allowance);
    return trial.place(group, node, count, allowance) === count;
  });
  const isWhole = request.groups.every((group) => trial.unplaced(group) === 0);
  const found = fits && isWhole ? trial.placementsSince(0) : undefined;
  trial.undo();
  return found;
}

/** The same as `placeNow` for one task, given the first node that would take it if there were no plan. */
export function nodeBeside(plan: Plan, until: number, ask: Ask, search: NodeSearch, first: Node): Node | undefined {
  const kept = openNodesOf(plan).find(
    (node) =>
      node.canTake(ask) && allowanceOn(node, OPEN_ENDED, until, plan)?.narrowTo(node.room).fits(ask.size) !== false,
  );
  if (kept !== undefined || !isKept(first, plan)) return kept ?? first;
  return nodeIndexOf(first.partition).firstFitExcept(search, ask, (node) => isKept(node, plan));
}

/** These are tried first: what a short job takes there is of no use to a long one, and it leaves the others free. */
function openNodesOf(plan: Plan): Node[] {
  const nodes =
    plan.length === 1
      ? (plan[0] as PlannedStart).byNode.keys()
      : new Set(plan.flatMap(({ byNode }) => [...byNode.keys()]));
  return [...nodes].filter(({ isOpen }) => isOpen).sort((a, b) => (isNodeBefore(a, b.score, b.id) ? -1 : 1));
}

function claimsOf({ groups }: GangRequest): Placement[] {
  return groups.flatMap((group) =>
    group.asks.flatMap(({ reservation }, first) =>
      reservation ? { group, node: reservation.node, first, count: 1, size: group.size } : [],
    ),
  );
}

function isOpenTo({ drained, reservations }: Node, { gang }: Ask): boolean {
  return !drained && reservations.every(({ ask }) => ask.gang === gang);
}

/** The domain with the least room to spare goes first, which leaves the roomy ones to larger gangs. */
function tightestFirst(request: GangRequest, nodes: Iterable<Node>): Node[][] {
  const [{ size }] = request.groups;
  return request
    .divide(nodes)
    .map((members) => ({ members, room: members.reduce((sum, { room }) => sum + room.times(size), 0) }))
    .sort((a, b) => a.room - b.room)
    .map(({ members }) => members);
}

/** Where it would go if everything had ended that a plan can wait for. Undefined if it would not fit even then. */
export function placeOnEmptyNodes(
  request: GangRequest,
  fitting = new Fitting(request),
): readonly Placement[] | undefined {
  const byId = lastingNodes(request.application.partition);
  const trial = new Trial(request);
  for (const domain of request.topology === undefined ? [byId] : request.divide(byId)) {
    const emptied = new Set<Node>();
    const nodes = {
      *[Symbol.iterator](): Iterator<Node> {
        for (const node of domain) {
          if (!request.mayUse(node) || !request.groups.some(({ size }) => node.couldHold(size))) continue;
          if (!emptied.has(node)) for (const other of node.allocations) if (!other.outlastsPlans) trial.remove(other);
          emptied.add(node);
          yield node;
        }
      },
    };
    // Nodes are emptied only as they are reached. A search goes back to the start, so for that they are emptied first.
    const isFilled = fill(request.groups, nodes, trial) === 0;
    let found: readonly Placement[] | number = isFilled ? trial.placementsSince(0) : 0;
    trial.undo();
    emptied.clear();
    if (!isFilled && fitting.maySearch) found = fitting.place([...nodes], trial);
    trial.undo();
    if (typeof found !== 'number') return found;
  }
  return undefined;
}

/** Those without a drain time, in order of their ids. A job whose start is not known can count on no others. */
export function lastingNodes(partition: Partition): readonly Node[] {
  const { byId } = nodeIndexOf(partition);
  return partition.drainingNodes.size === 0 ? byId : byId.filter(({ drainsAt }) => drainsAt === undefined);
}
