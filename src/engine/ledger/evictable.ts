// Which allocations could be victims at all, and in what order.
import type { Size } from '../../resources/size.js';
import { amountIn, emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import { newestFirst, type Ask } from '../model/ask.js';
import type { ForeignUsage, Node } from '../model/node.js';
import type { Queue } from '../model/queue.js';
import type { Room } from '../model/room.js';
import { outlasts } from '../model/whole-gang.js';
import { isAllowedIfGone } from './trial.js';

/** What preemption needs to know of a node, worked out once for all the asks that look at it unchanged. */
export interface Evictable {
  /** In victim order. */
  readonly candidates: readonly Ask[];
  /** The most of each type that any one of them holds. */
  readonly largest: Readonly<Vector>;
  /** What will be available when the allocations that are being stopped have gone. */
  readonly eventualRoom: Room;
}

export function isCandidate(ask: Ask): boolean {
  return ask.phase === 'allocated' && ask.requiredNode === undefined && (ask.evicting ?? ask.termination) === undefined;
}

/** Those that opted out go last, and originators last but for them. Otherwise the least work is lost. */
export function byVictimOrder(a: Ask, b: Ask): number {
  if (a.isPreemptible !== b.isPreemptible) return a.isPreemptible ? -1 : 1;
  if (a.isOriginator !== b.isOriginator) return a.isOriginator ? 1 : -1;
  return newestFirst(a, b);
}

export function candidatesIn(leaf: Queue): Ask[] {
  return leaf.allocations.filter(isCandidate);
}

export function raiseTo(largest: Vector, size: Size): void {
  for (const type of size.types) setAmount(largest, type, Math.max(amountIn(largest, type), size.of(type)));
}

export function evictableOn(node: Node): Evictable {
  if (node.evictableSlot !== undefined) return node.evictableSlot as Evictable;
  const candidates = node.allocations.filter(isCandidate).sort(byVictimOrder);
  const largest = emptyVector();
  const eventualRoom = node.room.copy();
  for (const { size } of candidates) raiseTo(largest, size);
  for (const { size } of [...leavingFrom(node), ...foreignLeavingFrom(node)]) eventualRoom.giveBack(size);
  return (node.evictableSlot = { candidates, largest, eventualRoom });
}

/** The allocations whose room is already on its way. */
export function leavingFrom({ leaving, allocations }: Node): Ask[] {
  return leaving === 0 ? [] : allocations.filter(({ termination }) => termination === 'under-way');
}

export function foreignLeavingFrom({ foreignKeys, partition }: Node): ForeignUsage[] {
  return [...foreignKeys]
    .flatMap((key) => partition.world.foreignUsage.get(key) ?? [])
    .filter(({ leaving }) => leaving);
}

/** Whether the back end would let the ask onto the node once these victims, and all that is leaving it, have gone. */
export function isAllowedWithout(ask: Ask, node: Node, victims: readonly Ask[]): boolean {
  return ask.constraint === undefined || isAllowedIfGone(ask, node, [...victims, ...leavingFrom(node)]);
}

/** What an ask that requires the node may evict there. */
export function evictableFor(ask: Ask, node: Node): Ask[] {
  return evictableOn(node).candidates.filter(
    (other) => other.priority <= ask.priority && other.size.sharesTypeWith(ask.size),
  );
}

/**
 * A reservation only gathers room. If something else is in the way, such as a port or a service, it would idle the node
 * for nothing, unless the ask requires that node and may evict what is in its way.
 */
export function isWorthReserving(ask: Ask, node: Node): boolean {
  const isAllowedNow = node.allows(ask.constraint, 'allocate');
  if (ask.requiredNode !== undefined) return isAllowedNow || isAllowedWithout(ask, node, evictableFor(ask, node));
  // No task's end brings back a card that is drained, has failed or is used from outside.
  if (!node.hasCardsFor(ask.size)) return false;
  // Foreign usage that is in the way may end, so it is given the hour of any reservation.
  return isAllowedNow && !outlasts(ask, node) && (node.couldBeFreedFor(ask.size) || !node.couldHold(ask.size));
}
