// Decides who holds the plan: the first job in order of service that lacks only nodes or, failing one, the first gang
// at a limit. It keeps the plan until it starts or goes, unless a job that precedes it is blocked too.
import type { Gate } from '../agenda/gate.js';
import { isLaneBefore, NORMAL_PASS, type Lane } from '../agenda/lane.js';
import { openClearedGates, stir, wake, wakeAll } from '../agenda/lines.js';
import { park } from '../agenda/parking.js';
import type { Ask } from '../applications/ask.js';
import { Party } from '../gangs/party.js';
import { awaitedGangOf } from '../gangs/whole-gang.js';
import type { Partition } from '../partition.js';
import { childrenInOrder } from '../queues/queue-order.js';
import type { Queue } from '../queues/queue.js';
import { admissionObstacle, isCluster, roomObstacle, type Obstacle } from '../reasons/obstacles.js';
import { wakeExempt } from './exempt.js';
import { hasRoom } from './openings.js';
import { makePlan } from './plan.js';
import { isServedBefore, precedes } from './precedence.js';

/** Call it before the gates are tested. */
export function reviewHolder(partition: Partition): void {
  const { planner, world } = partition;
  if (planner.reviewedAt === world.clock.version) return;
  planner.reviewedAt = world.clock.version;
  if (planner.holder !== undefined) {
    if (mayGoOnHolding(planner.holder)) hearRivals(planner.holder);
    else setHolder(partition, undefined);
  }
  const { holder, nodeChanges, testedWith, leeway } = planner;
  // Backfill only ever takes room, so whoever was held back before it still is.
  if (leeway === undefined) stir(partition, planner.waiters);
  const isNewPlan = testedWith?.nodeChanges !== nodeChanges || testedWith.bundle !== holder?.bundle;
  if (planner.fickleLanes > 0 || (holder !== undefined && leeway === undefined && isNewPlan))
    retestNodeGates(partition);
  if (holder === undefined) return;
  openClearedGates(partition);
  wakeExempt(holder);
}

/** Call it when there is nothing to schedule. Returns whether there now may be. */
export function reviewIfOwed({ planner }: Partition): boolean {
  if (!planner.isOwedReview) return false;
  planner.isOwedReview = false;
  planner.keep(undefined);
  planner.reviewedAt = -1;
  return true;
}

/** A job that precedes the holder starts if it can, and else takes the plan. */
function hearRivals(holder: Ask): void {
  const { partition, leaf } = holder.application;
  const gates = gatesForNodes(partition);
  for (const queue of [partition.root, leaf]) {
    const lane = firstBlocked(queue, gates);
    if (lane === undefined || lane.head === holder || !precedes(lane.head, holder)) continue;
    if (!hasRoom(lane)) {
      setHolder(partition, lane.head);
      return;
    }
    wake(lane);
    // The next is heard a step later, when this one may have taken the room. Thousands can be in line for one seat.
    partition.planner.reviewedAt = -1;
  }
}

function retestNodeGates(partition: Partition): void {
  const { planner, root } = partition;
  planner.testedWith = { bundle: planner.holder?.bundle, nodeChanges: planner.nodeChanges };
  planner.mayMisstate = true;
  stir(partition, root.budget.roomWaiters);
}

/** Call it while there is no holder. `next` is the lane that is about to be served, if any. */
export function elect(partition: Partition, next: Lane | undefined): boolean {
  const gates = gatesForNodes(partition);
  const first =
    (gates.some(hasPlanningLane) ? firstBlocked(partition.root, gates) : undefined) ?? firstAtLimit(partition);
  if (first === undefined || (next !== undefined && !isServedBefore(first, next))) return false;
  setHolder(partition, first.head);
  wakeExempt(first.head);
  return true;
}

function setHolder(partition: Partition, holder: Ask | undefined): void {
  const { planner } = partition;
  planner.holder = holder;
  planner.keep(undefined);
  retestNodeGates(partition);
  planner.holderFitAt = planner.layoutChanges;
  for (const gate of planner.waiters.gates?.values() ?? []) wakeAll(gate);
}

function mayGoOnHolding(holder: Ask): boolean {
  const { application, bundle } = holder;
  const { planner } = application.partition;
  if (bundle?.lane.errand.pass !== NORMAL_PASS || holder.isPromised || planner.lanes === 0) return false;
  if (admissionObstacle(application) !== undefined || application.backoff !== undefined) return false;
  if (planner.holderFitAt !== planner.layoutChanges && !couldEverStart(holder)) return false;
  planner.holderFitAt = planner.layoutChanges;
  if (bundle.lane.errand.purpose === 'gang' && awaitedGangOf(holder)?.party === undefined) return false;
  // Backfill may borrow its quota as well as its nodes.
  return quotaObstacle(holder) === undefined || planner.plan?.hasQuotaInSight === true;
}

function quotaObstacle(ask: Ask): Obstacle | undefined {
  const obstacle = roomObstacle(ask);
  return obstacle === undefined || isCluster(obstacle.budget) ? undefined : obstacle;
}

function gatesForNodes({ root }: Partition): Gate[] {
  const gates: Gate[] = [];
  for (const gate of root.budget.roomWaiters?.gates?.values() ?? []) if (gate.isForNodes) gates.push(gate);
  return gates;
}

/** Where nobody asks for a plan, the rules stay YuniKorn's. */
function hasPlanningLane({ lines }: Gate): boolean {
  for (const { top } of lines.values()) if (top?.plans === true) return true;
  return false;
}

function firstBlocked(queue: Queue, gates: readonly Gate[]): Lane | undefined {
  const { planner } = queue.partition;
  for (;;) {
    const lane = firstAt(
      queue,
      gates.filter(({ hopelessAt }) => hopelessAt !== planner.layoutChanges),
    );
    if (lane?.gate === undefined) return undefined;
    // A limit may have filled up since it was parked.
    const obstacle = admissionObstacle(lane.head.application) ?? quotaObstacle(lane.head);
    if (obstacle !== undefined) park(lane, obstacle);
    else if (lane.head === planner.holder || isHopeful(lane.head, lane.gate)) return lane;
  }
}

/** Only one whose limits are sure to have room, as the plan would otherwise keep nodes idle without end. */
function firstAtLimit({ planner, root }: Partition): Lane | undefined {
  while (planner.gatesAtLimits.size > 0) {
    const gates = [...planner.gatesAtLimits].filter(
      ({ isOpen, hopelessAt, limit, sample }) =>
        !isOpen && hopelessAt !== planner.layoutChanges && limit?.hasRoomInSight(sample.head.demand),
    );
    const lane = firstAt(root, gates);
    if (lane?.gate === undefined) break;
    const { application, demand } = lane.head;
    const budget = application.budgets.find((each) => !isCluster(each) && !each.hasRoomInSight(demand));
    const obstacle = admissionObstacle(application) ?? (budget && { kind: 'no-room', budget });
    if (obstacle !== undefined) park(lane, obstacle);
    else if (isHopeful(lane.head, lane.gate)) return lane;
  }
  return undefined;
}

/** The gate remembers the answer, which is the same for all its lanes. */
function isHopeful(ask: Ask, gate: Gate): boolean {
  const { layoutChanges } = ask.application.partition.planner;
  if (gate.hopefulAt === layoutChanges) return true;
  const couldStart = couldEverStart(ask);
  gate[couldStart ? 'hopefulAt' : 'hopelessAt'] = layoutChanges;
  return couldStart;
}

function firstAt(queue: Queue, gates: readonly Gate[]): Lane | undefined {
  const under = gates.filter(({ linesUnder }) => linesUnder.has(queue));
  if (under.length === 0) return undefined;
  let first: Lane | undefined;
  for (const { lines } of under) {
    const lane = lines.get(queue)?.top;
    if (lane !== undefined && (first === undefined || isLaneBefore(lane, first))) first = lane;
  }
  for (const child of first === undefined ? childrenInOrder(queue) : []) {
    first = firstAt(child, under);
    if (first !== undefined) break;
  }
  return first;
}

/** Whether it would fit once all that will ever end has ended. */
export function couldEverStart(ask: Ask): boolean {
  const party = awaitedGangOf(ask)?.party ?? new Party([ask]);
  if (party.groups.length > 1 || party.isConstrained) return makePlan(party) !== undefined;
  const rooms = new Map<string, number>();
  for (const node of ask.application.partition.nodes.values()) {
    const domain = party.domainOf(node);
    if (domain === undefined) continue;
    const room = (rooms.get(domain) ?? 0) + node.timesBeside(ask.size, 'outlastsPlans');
    if (room >= party.members.length) return true;
    rooms.set(domain, room);
  }
  return false;
}
