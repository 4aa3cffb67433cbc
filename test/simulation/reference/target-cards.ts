// Which victims help a task onto a node's cards.
import { GPU, isModel, left, only, positive, sharedTypes, WHOLE, type Amounts } from './amounts.js';
import { countOf, eachOf, heldIn, offeredTo, timesOnCards, typeOf } from './cards.js';
import { isEvictable } from './guarantees.js';
import type { Ask, Node } from './model.js';

/** The cards that are worth clearing. Where cards are shared, those are only the ones that take the fewest victims. */
export function targetCards(ask: Ask, node: Node, room: Amounts, victims: readonly Ask[]): string[] {
  if (!(GPU in ask.size)) return [];
  const cards = offeredTo(ask, node).map(typeOf);
  const holdsShare = (other: Ask) =>
    isEvictable(other, other.size) && heldIn(other.size).some(({ share }) => share < 1);
  if (!node.devices?.some((card) => room[typeOf(card)]! % WHOLE !== 0n) && !node.asks.some(holdsShare)) return cards;
  const costOf = (card: string) => {
    const cost = { card, lack: eachOf(ask) - room[card]!, victims: 0, last: -1 };
    for (const [order, { size }] of victims.entries())
      if (card in size && cost.lack > 0n)
        Object.assign(cost, { lack: cost.lack - size[card]!, victims: cost.victims + 1, last: order });
    return cost;
  };
  return cards
    .map(costOf)
    .filter(({ lack }) => lack <= 0n)
    .sort((a, b) => a.victims - b.victims || a.last - b.last)
    .slice(0, countOf(ask))
    .map(({ card }) => card);
}

export function makesRoom(victim: Ask, ask: Ask, node: Node, room: Amounts, targets: readonly string[]): boolean {
  const short = positive(left(ask.size, room));
  if (node.devices === undefined || timesOnCards(ask, node, room) > 0)
    return sharedTypes(victim.size, short).length > 0;
  const others = only(short, (type) => type !== GPU && !isModel(type));
  return (
    sharedTypes(victim.size, others).length > 0 ||
    targets.some((card) => card in victim.size && room[card]! < eachOf(ask))
  );
}
