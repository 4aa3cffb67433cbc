// Puts numbers to a refusal.
import { amountNamed, type Limit } from '../../resources/limit.js';
import type { Ask } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import type { Node } from '../model/node.js';
import type { Shortage } from '../public/reasons.js';

/** `roomOf` is the check's own measure of what is left under the limit. */
export function shortagesUnder(ask: Ask, limit: Limit, budget: Budget, roomOf: (type: number) => number): Shortage[] {
  const { demand: size, application } = ask;
  return size.types.flatMap((type) => {
    if (roomOf(type) >= size.of(type)) return [];
    const resource = application.world.types.nameOf(type);
    const needed = BigInt(size.of(type));
    const used = budget.used.exactly(type);
    const most = amountNamed(limit.amounts, resource) ?? 0n;
    return [{ resource, needed, limit: most, used, missing: needed - BigInt(roomOf(type)) }];
  });
}

export function shortagesIn(budget: Budget, ask: Ask): Shortage[] {
  return shortagesUnder(ask, budget.max, budget, (type) => budget.room(type, ask.hasClaim));
}

export function shortagesOn(node: Node, { size }: Ask): Shortage[] {
  return size.types.flatMap((type) => {
    const needed = BigInt(size.of(type));
    const limit = BigInt(node.capacity.of(type));
    const used = node.allocated.exactly(type) + node.foreign.exactly(type);
    const missing = needed + used - limit;
    return missing > 0n ? [{ resource: node.partition.world.types.nameOf(type), needed, limit, used, missing }] : [];
  });
}

export function isBeyondLimit(shortages: readonly Shortage[]): boolean {
  return shortages.some(({ needed, limit }) => needed > limit);
}
