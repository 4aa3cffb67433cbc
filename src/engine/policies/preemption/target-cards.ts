import { WHOLE_GPU } from '../../../resources/gpus.js';
import type { Size } from '../../../resources/size.js';
import type { Ask } from '../../model/ask.js';
import { stepsOf } from '../../model/cards.js';
import type { Room } from '../../model/room.js';

/**
 * The ids of the cards to clear for a task: those that take the fewest victims, and among equals the earliest ones.
 * Taken only in their usual order, victims with shares would be spread over all the cards and free none. Undefined
 * where nothing is shared, since any victim then frees a card.
 */
export function targetCards(
  { cards }: Room,
  { gpus }: Size,
  candidates: readonly Ask[],
  mayTake: (candidate: Ask) => boolean,
): ReadonlySet<string> | undefined {
  if (cards === undefined || gpus === undefined) return undefined;
  const holdsShare = ({ size }: Ask): boolean => size.gpus?.held?.some(({ share }) => share < 1) === true;
  if (cards.free.every((free) => free % WHOLE_GPU === 0) && !candidates.some(holdsShare)) return undefined;
  const costs = cards.list.map(({ id }, at) => ({
    id,
    lack: gpus.each - (cards.free[at] as number),
    victims: 0,
    last: -1,
  }));
  candidates.forEach((candidate, order) => {
    const held = candidate.size.gpus?.held;
    for (const { id, share } of held !== undefined && mayTake(candidate) ? held : []) {
      const cost = costs[cards.placeOf(id)];
      if (cost === undefined || cost.lack <= 0) continue;
      cost.lack -= stepsOf(share);
      cost.victims++;
      cost.last = order;
    }
  });
  const cheapest = costs
    .filter(({ lack }, at) => lack <= 0 && cards.offers(at, gpus))
    .sort((a, b) => a.victims - b.victims || a.last - b.last);
  return new Set(cheapest.slice(0, gpus.cards).map(({ id }) => id));
}
