// An ask that only one node can hold takes room there, whatever guarantees, fences and policies say.
import { chargeIn } from '../../ledger/charges.js';
import { evictableFor, evictableOn, isAllowedWithout } from '../../ledger/evictable.js';
import { newestFirst, type Ask, type Reservation } from '../../model/ask.js';
import { Shortfall, withoutNeedless } from './shortfall.js';

/** Undefined if no victims would do, and empty if those that are already going are enough. */
export function victimsOnRequiredNode({ ask, node }: Pick<Reservation, 'ask' | 'node'>): Ask[] | undefined {
  const room = evictableOn(node).eventualRoom.copy();
  for (const { ask: rival, claim } of node.reservations) {
    if (claim === undefined || rival === ask) continue;
    room.take(chargeIn(room, node, claim.size, undefined) ?? claim.size);
  }
  const shortfall = new Shortfall(ask.size).on(room);
  const victims: Ask[] = [];
  const isEnough = (): boolean => shortfall.isCovered && isAllowedWithout(ask, node, victims);
  for (const candidate of evictableFor(ask, node).sort(leastMissedFirst)) {
    if (isEnough()) break;
    victims.push(candidate);
    shortfall.credit(candidate.size, 1);
  }
  return isEnough() ? withoutNeedless(ask, node, victims, shortfall) : undefined;
}

function leastMissedFirst(a: Ask, b: Ask): number {
  const protection = (ask: Ask): number => (ask.isOriginator ? 2 : Number(!ask.isPreemptible));
  return protection(a) - protection(b) || a.priority - b.priority || newestFirst(a, b);
}
