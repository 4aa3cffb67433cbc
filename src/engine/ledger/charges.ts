// Turns what a task asks for into what it is charged on one node: the same, with its cards and their models.
import { GPU, isGpuType, resourceOfModel, WHOLE_GPU, type DeviceShare } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { GpuNeed, type Size } from '../../resources/size.js';
import { NO_MODEL, stepsOf, type CardPreference } from '../model/cards.js';
import type { Node } from '../model/node.js';
import { Room } from '../model/room.js';

const ANY_PART = new GpuNeed(1);

/** For a task that fits in this room of the node. Undefined if the back end can grant it nothing there. */
export function chargeIn(
  room: Room,
  node: Node,
  size: Size,
  constraint: string | undefined,
  preference?: CardPreference,
): Size | undefined {
  const { cards } = room;
  const { constraints } = node.partition.world;
  if (constraint !== undefined && constraints?.grant !== undefined) {
    const offered = cards?.rank(size.gpus ?? ANY_PART, preference).map((at) => cards.list[at]?.id ?? '') ?? [];
    const grant = constraints.grant(constraint, node.id, offered);
    if (grant === null) return undefined;
    const granted = grant && chargeFor(node, size, grant.devices, grant.resources);
    if (granted !== undefined) return room.fits(granted) ? granted : undefined;
  }
  if (size.gpus === undefined || cards === undefined) return size;
  const held = cards.choose(size.gpus, preference);
  const { onlyModel } = cards;
  if (held === undefined || onlyModel === undefined) return held && chargeFor(node, size, held);
  return node.partition.world.sizes.onModel(size, onlyModel).holding(held);
}

/** For what runs there already, whether or not it fits. */
export function chargeAsFound(node: Node, size: Size, held: readonly DeviceShare[] | undefined): Size {
  const { cards } = node.room;
  if (held !== undefined) return chargeFor(node, size, held);
  if (size.gpus === undefined || cards === undefined) return size;
  return chargeFor(node, size, cards.guess(size.gpus), { [GPU]: size.resources[GPU] ?? 0 });
}

/** `overrides` take the place of the size's own amounts, and of the sum of the shares. */
export function chargeFor(node: Node, size: Size, held: readonly DeviceShare[], overrides?: Resources): Size {
  const { cards } = node.room;
  const resources: Record<string, number> = {};
  for (const name in size.resources) if (!isGpuType(name)) resources[name] = size.resources[name] as number;
  const add = (type: string, share: number): void => {
    resources[type] = (stepsOf(resources[type] ?? 0) + stepsOf(share)) / WHOLE_GPU;
  };
  for (const { id, share } of held) {
    const model = cards?.list[cards.placeOf(id)]?.model ?? NO_MODEL;
    add(GPU, share);
    if (model !== NO_MODEL) add(resourceOfModel(model), share);
  }
  return node.partition.world.sizes.intern(Object.assign(resources, overrides)).holding(held);
}

/** The part of the node that an allocation has, as a room for whoever takes its place. */
export function roomHeldBy({ amounts, gpus }: Size, node: Node): Room {
  const cards = node.room.cards?.filledWith(0);
  cards?.add(gpus?.held ?? [], 1);
  return new Room(amounts.slice(), cards);
}
