// GPUs. Each card is a resource type of its own, `card ID`, so that the sums of rooms need know nothing of them.
import type { AskSpec, DeviceShare, DeviceSpec } from '../../../src/engine/index.js';
import {
  exact,
  fitsRoom,
  GPU,
  isCard,
  isModel,
  only,
  plus,
  timesIn,
  WHOLE,
  type Amounts,
  type Total,
} from './amounts.js';

/** What a task needs. Its GPUs are those of `size`. */
export interface Want {
  readonly size: Amounts;
  readonly models?: readonly string[];
  readonly memory?: number;
}

export interface HasCards {
  readonly devices?: readonly DeviceSpec[];
}

/** Orders the cards that would do, by their type. */
export type Preference = (card: string) => bigint;

export const typeOf = ({ id }: { id: string }): string => `card ${id}`;
export const modelType = (model: string): string => `gpu.allot/${model}`;
export const isHealthy = ({ health = 'healthy' }: DeviceSpec): boolean => health === 'healthy';
export const eachOf = ({ size }: Want): bigint => (size[GPU]! < WHOLE ? size[GPU]! : WHOLE);
export const countOf = ({ size }: Want): number => Math.ceil(Number(size[GPU]) / 1000);
export const isByMemory = (want: Want): boolean => GPU in want.size && !!want.memory && eachOf(want) < WHOLE;
export const withoutGpus = (size: Amounts): Amounts =>
  only(size, (type) => type !== GPU && !isModel(type) && !isCard(type));

export const suits = ({ model = '', memoryBytes = 0 }: Omit<DeviceSpec, 'id'>, { models, memory = 0 }: Want): boolean =>
  memoryBytes >= memory && (models?.includes(model) ?? true);

export const offeredTo = (want: Want, { devices = [] }: HasCards): DeviceSpec[] =>
  devices.filter((card) => isHealthy(card) && suits(card, want));

export const wholeCards = ({ devices = [] }: HasCards): Amounts =>
  Object.fromEntries(devices.map((card) => [typeOf(card), WHOLE]));

export function capacityOf(stated: Amounts, devices: readonly DeviceSpec[] | undefined, used: Amounts = {}): Amounts {
  if (devices === undefined) return stated;
  const working = devices
    .filter((card) => card.health !== 'failed' || used[typeOf(card)])
    .map(({ id }) => ({ id, share: 1 }));
  return only(holding({ devices }, stated, working), (type) => !isCard(type));
}

export function timesOnCards(want: Want, node: HasCards, room: Amounts): number {
  if (!(GPU in want.size)) return Infinity;
  if (node.devices === undefined) return eachOf(want) === WHOLE && suits({}, want) ? Infinity : 0;
  const slots = offeredTo(want, node).map((card) => timesIn(room, { [typeOf(card)]: eachOf(want) }));
  return Math.floor(slots.reduce((sum, each) => sum + each, 0) / countOf(want));
}

export const timesOn = (want: Want, node: HasCards, room: Amounts): number =>
  Math.min(timesIn(room, want.size), timesOnCards(want, node, room));

export const fitsOn = (want: Want, node: HasCards, room: Amounts): boolean =>
  fitsRoom(want.size, room) && timesOnCards(want, node, room) > 0;

/** Those with room for its part, the best first. */
export function cardsFor(want: Want, node: HasCards, room: Amounts, prefer: Preference = () => 0n): DeviceSpec[] {
  const free = (card: DeviceSpec) => room[typeOf(card)] ?? 0n;
  return offeredTo(want, node)
    .filter((card) => free(card) >= eachOf(want))
    .sort((a, b) => Number(prefer(typeOf(a)) - prefer(typeOf(b)) || free(a) - free(b)));
}

function choose(want: Want, node: HasCards, room: Amounts, prefer?: Preference): DeviceSpec[] | undefined {
  const cards = cardsFor(want, node, room, prefer);
  const ofOneModel = cards.map(({ model }) => cards.filter((card) => card.model === model));
  return [...ofOneModel, cards].find((some) => some.length >= countOf(want))?.slice(0, countOf(want));
}

const sharesOf = (want: Want, cards: readonly DeviceSpec[]): DeviceShare[] =>
  cards.map(({ id }) => ({ id, share: Number(eachOf(want)) / 1000 }));

export function holding({ devices = [] }: HasCards, size: Amounts, held: readonly DeviceShare[]): Amounts {
  return held.reduce((total, { id, share }) => {
    const model = devices.find((card) => card.id === id)?.model;
    const types = [GPU, typeOf({ id }), ...(model === undefined ? [] : [modelType(model)])];
    return plus(total, Object.fromEntries(types.map((type) => [type, BigInt(Math.round(1000 * share))])));
  }, withoutGpus(size));
}

export const heldIn = (size: Amounts): DeviceShare[] =>
  Object.keys(size)
    .filter(isCard)
    .map((type) => ({ id: type.slice('card '.length), share: Number(size[type]) / 1000 }));

/** What the task is charged in that room of the node. Undefined if its cards do not fit. */
export function chargeIn(want: Want, node: HasCards, room: Amounts, prefer?: Preference): Amounts | undefined {
  if (!(GPU in want.size) || node.devices === undefined) return want.size;
  const cards = choose(want, node, room, prefer);
  return cards && holding(node, want.size, sharesOf(want, cards));
}

/** For what runs there already. Unless its cards are named, they are those that it would get, or else the emptiest. */
export function chargeAsFound(want: Want, node: HasCards, room: Amounts, held?: readonly DeviceShare[]): Amounts {
  if (held !== undefined) return holding(node, want.size, held);
  if (!(GPU in want.size) || node.devices === undefined) return want.size;
  const emptiest = node.devices.toSorted((a, b) => Number(room[typeOf(b)]! - room[typeOf(a)]!));
  const cards = choose(want, node, room) ?? emptiest.slice(0, countOf(want));
  return { ...holding(node, want.size, sharesOf(want, cards)), [GPU]: want.size[GPU]! };
}

export const shareFor = (memory: number, cardMemory: number): bigint =>
  BigInt(Math.min(1000, Math.ceil((1000 * memory) / cardMemory)));

export function wanting(size: Amounts, gpus: bigint, models: readonly string[] | undefined, memory?: number): Want {
  const total: Total = { ...withoutGpus(size), [GPU]: gpus };
  if (models?.length === 1 && models[0] !== '') total[modelType(models[0]!)] = gpus;
  return { size: total, models, memory };
}

/** `cards` are all that the cluster has. Undefined if it names a model and no GPU. */
export function wantOf(spec: AskSpec, cards: readonly Omit<DeviceSpec, 'id'>[]): Want | undefined {
  const [size, models, memory] = [exact(spec.resources), spec.gpuModels?.toSorted(), spec.gpuMemoryBytes];
  const largest = Math.max(
    0,
    ...cards.filter((card) => suits(card, { size, models })).map((it) => it.memoryBytes ?? 0),
  );
  const least = memory === undefined ? 0n : largest === 0 ? 1n : shareFor(memory, largest);
  const gpus = (size[GPU] ?? 0n) > least ? size[GPU]! : least;
  return gpus > 0n ? wanting(size, gpus, models, memory) : models === undefined ? { size } : undefined;
}
