// The last check. It chooses a task's GPUs on the node that the others have found. Where the back end chooses them, they
// may cost more than was asked for, so the limits are checked once more against what the job would really be charged.
import type { Size } from '../../resources/size.js';
import { chargeIn, roomHeldBy } from '../ledger/charges.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { allowanceOn, OPEN_ENDED } from '../ledger/timeline.js';
import type { Ask } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import type { CardPreference } from '../model/cards.js';
import { inEachFlavor } from '../model/flavors.js';
import type { Node } from '../model/node.js';
import type { Room } from '../model/room.js';
import { sumOf } from '../model/whole-gang.js';
import { Needs, type Check, type Job } from './check.js';
import { NOBODY } from './holders.js';
import { limitObstacle, limitReason } from './limits.js';

const NO_GRANT = 'no devices that it may have would meet its claims';

export const charge: Check = {
  needs: Needs.devices,
  purposes: ['place', 'gang', 'required-node', 'swap', 'own-node', 'other-node'],
  refuse(job) {
    if (job.placements === undefined && (job.node === undefined || settle(job))) return undefined;
    const excess = excessOf(job);
    if (excess !== undefined) return { reason: limitReason(excess.budget, excess.size, job.ask.hasClaim) };
    return job.placements === undefined ? { reason: { kind: 'no-node', refusal: NO_GRANT } } : undefined;
  },
  explain(job, evidence, found) {
    if (found.length > 0) return [];
    const excess = excessOf(job);
    if (excess !== undefined)
      return [{ ...limitObstacle(excess.budget, excess.size, job.ask, evidence), permanent: false }];
    const nearest = {
      node: job.node?.id ?? '',
      drained: false,
      reservedFor: undefined,
      refusal: NO_GRANT,
      shortages: [],
      foreign: {},
    };
    const causes = [{ cause: 'refused', refusal: NO_GRANT, count: 1, withRoom: 1 }] as const;
    const nodes = job.ask.application.partition.nodes.size;
    return [{ kind: 'no-node', permanent: false, nodes, causes, nearest, holders: NOBODY }];
  },
};

/** Gives the job its charge on its node or, failing that, on the first other that will do. */
function settle(job: Job): boolean {
  const { ask, purpose, size } = job;
  job.charge = chargeOn(job, job.node as Node);
  if (job.charge !== undefined || purpose === 'own-node' || purpose === 'required-node')
    return job.charge !== undefined;
  for (const node of nodeIndexOf(ask.application.partition).withRoomForAny([size])) {
    job.charge = node.canTake(ask) ? chargeOn(job, node) : undefined;
    if (job.charge === undefined) continue;
    job.node = node;
    return true;
  }
  return false;
}

/** What is free on the node to a job that starts now, beside the plan. */
export function roomFor({ plan, until }: Job, node: Node): Room {
  return (plan.length > 0 ? allowanceOn(node, OPEN_ENDED, until, plan)?.narrowTo(node.room) : undefined) ?? node.room;
}

/** For a single task, on a node that its constraint allows. Undefined if it lacks the room there, or the quota for what it would get. */
export function chargeOn(job: Job, node: Node, preference?: CardPreference): Size | undefined {
  let size = offerOn(job, node, preference);
  while (size !== undefined && size !== job.size && budgetShortOf(job, size) !== undefined) {
    // With a card fewer, the back end may grant a smaller alternative.
    const fewer = size.gpus?.held?.slice(0, -1) ?? [];
    if (fewer.length === 0) return undefined;
    const room = roomFor(job, node).copy();
    room.cards = roomHeldBy(size.holding(fewer), node).cards;
    size = chargeIn(room, node, job.size, job.ask.constraint, preference);
  }
  return size;
}

function offerOn(job: Job, node: Node, preference?: CardPreference): Size | undefined {
  const room = roomFor(job, node);
  return room.fits(job.size) ? chargeIn(room, node, job.size, job.ask.constraint, preference) : undefined;
}

function excessOf(job: Job): { budget: Budget; size: Size } | undefined {
  const { placements, node, ask } = job;
  const size = placements ? sumOf(placements, ask.application.world.types) : node && offerOn(job, node);
  const budget = size && budgetShortOf(job, size);
  return size && budget && { budget, size };
}

export function budgetShortOf({ ask, purpose }: Job, size: Size): Budget | undefined {
  const { budgets, world } = ask.application;
  if (purpose !== 'swap') return budgets.find((budget) => budget.isQuota && !budget.hasRoomFor(size, ask.hasClaim));
  // A task is not charged until its placeholder has gone, so of a model that is limited it gets no more than that has.
  const [placeholder] = ask.taskGroup?.free ?? [];
  const gained = size.types.filter(
    (type) => world.types.isModel(type) && size.of(type) > (placeholder?.size.of(type) ?? 0),
  );
  return budgets.find((budget) => budget.isQuota && gained.some((type) => budget.max.of(type) < Infinity));
}

/** What the task would be charged in the room that a placeholder has, or had, on that node. */
export function chargeInPlaceOf(placeholder: Size, node: Node, ask: Ask, constraint?: string): Size | undefined {
  if (ask.asked.gpus === undefined) return ask.asked;
  const room = roomHeldBy(placeholder, node);
  const charges = inEachFlavor(ask, () =>
    room.fits(ask.size) ? chargeIn(room, node, ask.size, constraint) : undefined,
  );
  return charges.find((size) => size !== undefined);
}
