// Asks every node why it cannot take an ask. The search for a node skips most of them, so it cannot say.
import { isGpuType } from '../../resources/gpus.js';
import type { Size } from '../../resources/size.js';
import type { Vector } from '../../resources/vector.js';
import type { Ask } from '../model/ask.js';
import type { Node } from '../model/node.js';
import { gapIn, gapTo } from '../model/room.js';
import { outlasts } from '../model/whole-gang.js';
import type { NodeCause, NodeMiss } from '../public/reasons.js';
import { cardMissOn, isBeyondLimit, shortagesOn } from './shortages.js';

export interface Census {
  /** Most common first. */
  readonly causes: readonly NodeCause[];
  readonly nearest: Node | undefined;
  /** No node could take it, even if empty and open. */
  readonly isHopeless: boolean;
}

/** How far a node is from taking an ask, before amounts count: what passes by itself is nearer than what does not. */
const DISTANCE = { open: 0, reserved: 1, foreign: 2, drained: 3, refused: 4, tooSmall: 5 } as const;

class Tallies {
  drained = 0;
  draining = 0;
  reserved = 0;
  wrongGpus = 0;
  noCard = 0;
  readonly tooSmall = new Map<number, number>();
  readonly short = new Map<number, number>();
  readonly refused = new Map<string, number>();
  readonly refusedWithRoom = new Map<string, number>();
}

/** Undefined if some node can take it now. */
export function takeCensus(ask: Ask): Census | undefined {
  const { size, application } = ask;
  const tallies = new Tallies();
  let nearest: Node | undefined;
  let least = Infinity;
  let leastGap = Infinity;
  for (const node of application.partition.nodes.values()) {
    if (!node.drained && !isReservedAgainst(node, ask) && node.canTake(ask)) return undefined;
    const distance = countNode(node, ask, tallies);
    if (distance > least) continue;
    const gap = gapTo(size, distance === DISTANCE.tooSmall ? node.capacity.amounts : node.room.free);
    const isTie = distance === least && gap === leastGap;
    if (isTie ? node !== ask.reservation?.node : distance === least && gap > leastGap) continue;
    nearest = node;
    least = distance;
    leastGap = gap;
  }
  return { causes: causesIn(tallies, ask), nearest, isHopeless: least >= DISTANCE.refused };
}

/** The opposite of a census's `isHopeless`, found without looking at every node. */
export function couldEverFit(ask: Ask): boolean {
  for (const node of ask.application.partition.nodes.values()) {
    if (node.couldEverHold(ask.size) && refusalOn(node, ask, 'vacant') === undefined) return true;
  }
  return false;
}

/** Counts the node under one cause, and returns its distance. */
function countNode(node: Node, ask: Ask, tallies: Tallies): number {
  const { size } = ask;
  const isTooSmall = !node.couldEverHold(size);
  // Such a refusal does not depend on what runs there, so it says more than a shortage does.
  const lasting = isTooSmall ? undefined : refusalOn(node, ask, 'vacant');
  const isReserved = isReservedAgainst(node, ask);

  if (node.drained) tallies.drained++;
  else if (isTooSmall && size.fitsIn(node.capacity.amounts)) tallies.wrongGpus++;
  else if (isTooSmall) addOne(tallies.tooSmall, scarcestIn(size, node.capacity.amounts));
  else if (lasting !== undefined) addRefusal(tallies, lasting, !isReserved && node.room.fits(size));
  else if (outlasts(ask, node)) tallies.draining++;
  else if (isReserved) tallies.reserved++;
  else if (!size.fitsIn(node.room.free)) addOne(tallies.short, scarcestIn(size, node.room.free));
  else if (!node.room.fits(size)) tallies.noCard++;
  else addRefusal(tallies, refusalOn(node, ask, 'allocate') ?? '', true);

  if (isTooSmall) return DISTANCE.tooSmall;
  if (lasting !== undefined) return DISTANCE.refused;
  if (node.drained || outlasts(ask, node)) return DISTANCE.drained;
  if (!node.couldHold(size)) return DISTANCE.foreign;
  return isReserved ? DISTANCE.reserved : DISTANCE.open;
}

function addRefusal({ refused, refusedWithRoom }: Tallies, refusal: string, hasRoom: boolean): void {
  addOne(refused, refusal);
  if (hasRoom) addOne(refusedWithRoom, refusal);
}

function addOne<Key>(counts: Map<Key, number>, key: Key): void {
  counts.set(key, (counts.get(key) ?? 0) + 1);
}

function isReservedAgainst(node: Node, ask: Ask): boolean {
  return node.reservations.length > 0 && node !== ask.reservation?.node;
}

function refusalOn(node: Node, { constraint }: Ask, mode: 'allocate' | 'vacant'): string | undefined {
  return constraint === undefined ? undefined : node.partition.world.constraints?.refusal(constraint, node.id, mode);
}

function scarcestIn(size: Size, room: Readonly<Vector>): number {
  let scarcest = size.types[0] ?? 0;
  for (let at = 1; at < size.types.length; at++) {
    const type = size.types[at] ?? 0;
    if (gapIn(size, room, type) > gapIn(size, room, scarcest)) scarcest = type;
  }
  return scarcest;
}

function causesIn(
  { drained, draining, reserved, wrongGpus, noCard, tooSmall, short, refused, refusedWithRoom }: Tallies,
  ask: Ask,
): NodeCause[] {
  const { types } = ask.application.world;
  const causes: NodeCause[] = [
    ...Array.from(short, ([type, count]) => ({ cause: 'short', resource: types.nameOf(type), count }) as const),
    ...Array.from(tooSmall, ([type, count]) => ({ cause: 'too-small', resource: types.nameOf(type), count }) as const),
    ...Array.from(
      refused,
      ([refusal, count]) =>
        ({ cause: 'refused', refusal, count, withRoom: refusedWithRoom.get(refusal) ?? 0 }) as const,
    ),
    { cause: 'no-card', count: noCard },
    { cause: 'wrong-gpus', count: wrongGpus },
    { cause: 'drained', count: drained },
    { cause: 'draining', count: draining },
    { cause: 'reserved', count: reserved },
  ];
  return causes.filter(({ count }) => count > 0).sort((a, b) => b.count - a.count);
}

/** An ask that requires the node is not kept off it by a drain or a reservation. */
export function missOn(node: Node, ask: Ask): NodeMiss {
  const { types } = node.partition.world;
  const isOrdinary = ask.requiredNode === undefined;
  const shortages = shortagesOn(node, ask.size);
  const cards = cardMissOn(node, ask.size);
  // A shortage of GPUs says it all, unless some are withheld, or no waiting would bring the right kind.
  const isSaid =
    shortages.some(({ resource }) => isGpuType(resource)) &&
    cards?.withheld.length === 0 &&
    (cards.suitable >= cards.cards || isBeyondLimit(shortages));
  const foreign = Object.entries(node.foreign.toAmounts(types));
  return {
    node: node.id,
    drained: isOrdinary && node.drained,
    ...(outlasts(ask, node) && { drainsAt: node.drainsAt }),
    reservedFor: isOrdinary && isReservedAgainst(node, ask) ? node.reservations[0]?.ask.application.id : undefined,
    refusal: refusalOn(node, ask, 'vacant') ?? refusalOn(node, ask, 'allocate'),
    shortages,
    ...(cards !== undefined && !isSaid && { gpus: cards }),
    foreign: Object.fromEntries(foreign.filter(([name]) => shortages.some(({ resource }) => resource === name))),
  };
}
