// Puts numbers to a refusal.
import { WHOLE_GPU } from '../../resources/gpus.js';
import type { Limit } from '../../resources/limit.js';
import type { ResourceTypes } from '../../resources/resource-types.js';
import type { Size } from '../../resources/size.js';
import type { Budget } from '../model/budget.js';
import { suits } from '../model/cards.js';
import type { Node } from '../model/node.js';
import type { CardMiss, Shortage } from '../public/reasons.js';

/** `roomOf` is the check's own measure of what is left under the limit. */
export function shortagesUnder(size: Size, limit: Limit, budget: Budget, roomOf: (type: number) => number): Shortage[] {
  const { types } = budget.queue.partition.world;
  return size.types.flatMap((type) => {
    if (roomOf(type) >= size.of(type)) return [];
    const needed = BigInt(size.of(type));
    return shortageOf(
      types,
      type,
      needed,
      limit.exactly(type),
      budget.used.exactly(type),
      needed - BigInt(roomOf(type)),
    );
  });
}

export function shortagesOn(node: Node, size: Size): Shortage[] {
  return size.types.flatMap((type) => {
    const needed = BigInt(size.of(type));
    const limit = BigInt(node.capacity.of(type));
    const used = node.allocated.exactly(type) + node.foreign.exactly(type);
    const missing = needed + used - limit;
    return missing > 0n ? shortageOf(node.partition.world.types, type, needed, limit, used, missing) : [];
  });
}

function shortageOf(
  types: ResourceTypes,
  type: number,
  needed: bigint,
  limit: bigint,
  used: bigint,
  missing: bigint,
): Shortage {
  return {
    resource: types.nameOf(type),
    needed: types.amountOf(type, needed),
    limit: types.amountOf(type, limit),
    used: types.amountOf(type, used),
    missing: types.amountOf(type, missing),
  };
}

/** Undefined if the node's cards would do. */
export function cardMissOn({ room }: Node, { gpus }: Size): CardMiss | undefined {
  if (gpus === undefined || room.timesOnCards(gpus) > 0) return undefined;
  const suitable = (room.cards?.list ?? [])
    .map((card, at) => ({ ...card, free: Math.max(0, room.cards?.free[at] ?? 0) }))
    .filter((card) => suits(card, gpus));
  const offered = suitable.filter(({ health }) => health === 'healthy');
  return {
    cards: gpus.cards,
    share: gpus.each / WHOLE_GPU,
    models: gpus.models,
    memoryBytes: gpus.memoryBytes || undefined,
    isListed: room.cards !== undefined,
    suitable: suitable.filter(({ health }) => health !== 'failed').length,
    withheld: suitable.filter(({ health }) => health !== 'healthy').map(({ id, health }) => ({ id, health })),
    free: offered.reduce((sum, { free }) => sum + free, 0) / WHOLE_GPU,
    withRoom: offered.filter(({ free }) => free >= gpus.each).length,
  };
}

export function isBeyondLimit(shortages: readonly Shortage[]): boolean {
  return shortages.some(({ needed, limit }) => needed > limit);
}
