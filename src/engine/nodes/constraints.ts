// What the engine does when a back end's constraints change, or turn against a reservation.
import { refile } from '../agenda/filing.js';
import { stir } from '../agenda/lines.js';
import type { Ask } from '../applications/ask.js';
import { noteGangChange } from '../gangs/membership.js';
import type { Partition } from '../partition.js';
import { surveyOf } from '../preemption/survey.js';
import { isAllowedWithout } from '../preemption/trial.js';
import type { World } from '../world.js';
import { SearchMemory } from './kind.js';
import { isAllowed } from './node-index.js';
import type { Node } from './node.js';

/** Forgets the refusals that the back end says may have lapsed. One placement can be the cause, so each step asks. */
export function forgetRelaxed(world: World): void {
  const relaxed = world.constraints?.takeRelaxed?.();
  if (relaxed === undefined || relaxed.length === 0) return;
  const names = new Set<string | undefined>(relaxed);
  for (const partition of world.partitions.values()) {
    partition.planner.noteLayoutChange();
    for (const { lanes } of partition.queues.values()) {
      for (const { kind, gate, errand } of lanes.values()) {
        // A gang's members need not share the constraint of its leader.
        if (!names.has(kind.constraint) && errand.purpose !== 'gang') continue;
        Object.assign(kind.fit, new SearchMemory());
        Object.assign(kind.reservable, new SearchMemory());
        if (gate !== undefined) stir(partition, gate.list);
      }
    }
  }
  world.clock.noteChange();
}

export function setConstraint(ask: Ask, constraint: string | undefined): void {
  if (ask.constraint === constraint) return;
  const { partition, world } = ask.application;
  ask.constraint = constraint;
  world.changed?.add(ask);
  if (ask.gang !== undefined) noteGangChange(ask.gang);
  partition.planner.noteLayoutChange();
  refile(ask);
  if (ask.reservation !== undefined) partition.doubtedNodes.add(ask.reservation.node);
  world.clock.noteChange();
}

/**
 * A reservation only gathers room. If something else is in the way, such as a port, it would idle the node for
 * nothing, unless the ask requires that node and may evict what is in its way.
 */
export function isWorthHolding(ask: Ask, node: Node): boolean {
  const isAllowedNow = isAllowed(node, ask.constraint, 'allocate');
  if (ask.requiredNode !== undefined) return isAllowedNow || isAllowedWithout(ask, node, evictableFor(ask, node));
  // Foreign usage that is in the way may end, so it is given the hour of any reservation.
  return isAllowedNow && (node.couldBeFreedFor(ask.size) || !node.couldHold(ask.size));
}

/** For an ask that requires the node. */
export function evictableFor(ask: Ask, node: Node): Ask[] {
  return surveyOf(node).candidates.filter(
    (other) => other.priority <= ask.priority && other.size.sharesTypeWith(ask.size),
  );
}

/** The asks whose reservations have stopped being worth holding. */
export function takeObstructed({ doubtedNodes }: Partition): Ask[] {
  const reservations = [...doubtedNodes].flatMap((node) => node.reservations);
  doubtedNodes.clear();
  return reservations
    .filter(({ ask, node, claim }) => claim === undefined && !isWorthHolding(ask, node))
    .map(({ ask }) => ask);
}
