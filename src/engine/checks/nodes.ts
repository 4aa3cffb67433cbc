// The checks that look for room on the nodes. One that passes leaves what it has found in the job.
import { GPU } from '../../resources/gpus.js';
import { Fitting } from '../ledger/fitting.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { mostThatFit, placeNow, placeOn, placeOnEmptyNodes } from '../ledger/placement.js';
import { dependenceOf, mayOpen } from '../ledger/puzzle.js';
import { NO_PLAN } from '../ledger/timeline.js';
import { isAllowedIfGone } from '../ledger/trial.js';
import type { Ask, Reservation } from '../model/ask.js';
import type { Node } from '../model/node.js';
import type { Queue } from '../model/queue.js';
import { requestOf, type GangRequest, type MemberGroup } from '../model/whole-gang.js';
import type { Holders, NodeMiss, WaitObstacle } from '../public/reasons.js';
import { couldEverFit, missOn } from './census.js';
import { chargeInPlaceOf } from './charge.js';
import { Needs, type Check, type Evidence, type Job, type Refusal } from './check.js';
import { withDrainTime } from './drain-time.js';
import { NOBODY } from './holders.js';

/** Each costs a walk over the nodes. */
const GROUPS_EXPLAINED = 4;
const MOST_RESERVED_FOR_GPUS = 2;

export const anyNode: Check = {
  needs: Needs.nothing,
  purposes: ['place', 'other-node'],
  refuse(job) {
    const { partition, world } = job.ask.application;
    world.stopwatch?.start();
    job.node = nodeIndexOf(partition).firstFit(job.nodeSearch);
    world.stopwatch?.lap('node-search');
    return job.node === undefined ? noNode(job) : undefined;
  },
  explain({ ask }, evidence, found) {
    // Behind another obstacle, the nodes come first only if they are hopeless, or if one node is the whole cluster.
    const isBrief = evidence.holders === undefined && found.length > 0 && ask.application.partition.nodes.size > 1;
    return isBrief && couldEverFit(ask) ? [] : withDrainTime(ask, lackOfNodes(ask, evidence));
  },
};

/**
 * On a full cluster every ask that waits would close a node, and the gaps on its cards with it. So in a leaf that packs,
 * an ask for GPUs reserves only while few nodes are closed for such asks. Those that are served first get them.
 */
export function isAtReservationLimit({ settings, partition, children }: Queue): boolean {
  if (settings.packing === 'off' || children.size > 0) return false;
  let left = MOST_RESERVED_FOR_GPUS;
  for (const { reservations } of nodeIndexOf(partition).reserved)
    if (reservations[0]?.ask.asked.gpus !== undefined && --left === 0) return true;
  return false;
}

/** An ordinary reservation on the node is no obstacle: it is cancelled. */
export const requiredNode: Check = {
  needs: Needs.nothing,
  purposes: ['required-node'],
  refuse(job) {
    const { ask } = job;
    const { partition } = ask.application;
    const id = ask.requiredNode ?? '';
    const node = (job.node = partition.nodes.get(id));
    if (node === undefined) return { reason: { kind: 'unknown-node', node: id }, blocker: { subject: partition } };
    const isOpen = ask.reservation === undefined && node.reservations[0]?.ask.requiredNode === undefined;
    return isOpen && node.canTake(ask) ? undefined : waitFor(node);
  },
  explain({ ask, node }, evidence) {
    if (node === undefined) return [{ kind: 'unknown-node', permanent: true, node: ask.requiredNode ?? '' }];
    if (node.canTake(ask)) return [];
    const miss = nearestMiss(node, ask, evidence);
    const permanent = !node.couldEverHold(ask.size) || !node.allows(ask.constraint, 'vacant');
    return [{ kind: 'own-node', permanent, ...miss }];
  },
};

/** It passes without a node if the ask requires the one that it has reserved, and so may evict there. */
export const reservedNode: Check = {
  needs: Needs.nothing,
  purposes: ['own-node'],
  refuse(job) {
    const { ask } = job;
    const { node } = ask.reservation as Reservation;
    if (node.canTake(ask)) job.node = node;
    // What has turned against it may be a task on another node.
    else if (ask.constraint !== undefined) node.partition.doubtedNodes.add(node);
    return job.node !== undefined || (ask.requiredNode !== undefined && !ask.hasClaim) ? undefined : waitFor(node);
  },
  // The ask is in the main pass too, whose checks speak for it.
  explain: () => [],
};

/** A real ask needs a node of its own only if its constraint rules out those of the placeholders. */
export const placeholder: Check = {
  needs: Needs.nothing,
  purposes: ['swap'],
  refuse(job) {
    const { ask } = job;
    const { taskGroup, application } = ask;
    if (taskGroup === undefined || taskGroup.free.size === 0) {
      return { reason: { kind: 'no-placeholder' }, blocker: { subject: application } };
    }
    // One that is too small is cancelled, which is also something to do.
    for (const free of taskGroup.free)
      if (!ask.asked.fitsIn(free.size.amounts) || maySwapInPlace(ask, free)) return undefined;
    job.node = nodeIndexOf(application.partition).firstFit(job.nodeSearch);
    return job.node === undefined ? noNode(job) : undefined;
  },
  explain: ({ ask }, evidence) =>
    ask.taskGroup?.free.size === 0
      ? [{ kind: 'no-placeholder', permanent: false, taskGroup: ask.taskGroup.name }]
      : lackOfNodes(ask, evidence),
};

export function maySwapInPlace(ask: Ask, free: Ask): boolean {
  const { node, size } = free;
  return node !== undefined && isAllowedIfGone(ask, node, [free]) && chargeInPlaceOf(size, node, ask) !== undefined;
}

export const gangIsComplete: Check = {
  needs: Needs.nothing,
  purposes: ['gang'],
  refuse({ ask: { gang, application } }) {
    if (gang === undefined || gang.request !== undefined) return undefined;
    // A gang is filed afresh whenever it changes.
    return {
      reason: { kind: 'gang-incomplete', present: gang.present, needed: gang.size },
      blocker: { subject: application },
    };
  },
  explain: ({ ask: { gang } }) =>
    gang
      ? [{ kind: 'gang-incomplete', permanent: false, gang: gang.name, present: gang.present, needed: gang.size }]
      : [],
};

/** It passes without placements if only the plan is in the way. Placements that the job comes with are tried first. */
export const gangNodes: Check = {
  needs: Needs.nothing,
  purposes: ['gang'],
  refuse(job) {
    const { plan, until } = job;
    const request = requestOf(job.ask);
    job.placements &&= placeOn(request, job.placements, plan, until);
    if (job.placements !== undefined) return undefined;
    const most = mostThatFit(request);
    let fitting = new Fitting(request);
    let fit = most < request.count ? most : placeNow(request, plan, until, fitting);
    job.placements = typeof fit === 'number' ? undefined : fit;
    if (typeof fit === 'number' && plan.length > 0 && most >= request.count)
      fit = placeNow(request, NO_PLAN, until, (fitting = new Fitting(request)));
    if (typeof fit !== 'number') return undefined;
    const needed = request.count;
    return {
      reason: fitting.hasGivenUp ? { kind: 'gang-search-limit', needed } : { kind: 'gang-no-room', fit, needed },
      invitesPreemption: true,
    };
  },
  explain({ ask }, evidence) {
    const request = requestOf(ask);
    const { count: needed, topology, groups } = request;
    const gang = ask.gang?.name ?? '';
    const [now, ever] = [new Fitting(request), new Fitting(request)];
    const fit = placeNow(request, NO_PLAN, Infinity, now);
    const permanent = placeOnEmptyNodes(request, ever) === undefined && !ever.hasGivenUp && !couldFitLater(request);
    if (typeof fit !== 'number' || (now.hasGivenUp && !permanent))
      return [{ kind: 'gang-search-limit', permanent: false, gang, needed }];
    // If some member has no node even alone, the cause of that is given as well.
    // One that other members may draw to a node is not hopeless for having none alone.
    const mayBeDrawn = (group: MemberGroup): boolean => !permanent && groups.length > 1 && mayOpen(dependenceOf(group));
    const alone = groups
      .filter((group) => !mayBeDrawn(group))
      .slice(0, GROUPS_EXPLAINED)
      .flatMap(({ asks }) => lackOfNodes(asks[0] as Ask, evidence));
    return withDrainTime(ask, [{ kind: 'gang-no-room', permanent, gang, fit, needed, topology }, ...alone.slice(0, 1)]);
  },
};

/** A drained node or card may come back, and what other schedulers run may end. */
function couldFitLater({ application, groups, topology }: GangRequest): boolean {
  const nodes = [...application.partition.nodes.values()];
  const mayGain = ({ drained, drainsAt, hasForeign, room }: Node): boolean =>
    drained ||
    drainsAt !== undefined ||
    hasForeign ||
    room.cards?.list.some(({ health }) => health !== 'healthy') === true;
  if (!nodes.some(mayGain)) return false;
  return groups.every(({ size, count }) => {
    const rooms = new Map<string | undefined, number>();
    for (const node of nodes) {
      const domain = node.domainBy(topology);
      rooms.set(domain, (rooms.get(domain) ?? 0) + node.timesAtBest(size));
    }
    return [...rooms].some(([domain, room]) => domain !== undefined && room >= count);
  });
}

function noNode({ nodeSearch }: Job): Refusal {
  return { reason: { kind: 'no-node', refusal: nodeSearch.refusal }, invitesPreemption: true };
}

function waitFor(node: Node): Refusal {
  return { reason: { kind: 'own-node', node: node.id }, blocker: { subject: node } };
}

function lackOfNodes(ask: Ask, evidence: Evidence): WaitObstacle[] {
  const census = evidence.censusFor(ask);
  if (census === undefined) return [];
  const { causes, nearest, isHopeless } = census;
  const miss = nearest === undefined ? { nearest, holders: NOBODY } : nearestMiss(nearest, ask, evidence);
  return [{ kind: 'no-node', permanent: isHopeless, nodes: ask.application.partition.nodes.size, causes, ...miss }];
}

function nearestMiss(node: Node, ask: Ask, { holders }: Evidence): { nearest: NodeMiss; holders: Holders } {
  const nearest = missOn(node, ask);
  return {
    nearest,
    holders:
      holders?.onNode(
        node,
        nearest.gpus && !nearest.shortages.some(({ resource }) => resource === GPU)
          ? [...nearest.shortages, { resource: GPU }]
          : nearest.shortages,
        ask.size.gpus,
      ) ?? NOBODY,
  };
}
