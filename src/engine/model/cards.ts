// The GPUs of one node, card by card. Two half-free cards are not one free GPU, so a total cannot say what fits.
import { WHOLE_GPU, type DeviceShare } from '../../resources/gpus.js';
import type { GpuNeed } from '../../resources/size.js';
import type { DeviceHealth, DeviceSpec } from '../public/commands.js';

/** The model of a GPU that has none. */
export const NO_MODEL = '';

export interface Card {
  readonly id: string;
  readonly model: string;
  /** Zero if it is not known. */
  readonly memoryBytes: number;
  readonly health: DeviceHealth;
}

/** Orders the cards that would do, the lowest first. `at` is a card's place on its node. */
export type CardPreference = (at: number) => number;

/** Alike nodes that are given the same array of devices share all but what is free. */
const BLANKS = new WeakMap<readonly DeviceSpec[], Cards>();

/** What is free of each card, now or in a trial. */
export class Cards {
  /** It never changes: a node whose devices change gets other `Cards`. */
  readonly list: readonly Card[];
  /** In thousandths, in the order of `list`. Negative if more than the card was reported as held. */
  readonly free: number[];
  readonly #places: ReadonlyMap<string, number>;
  /** If all are healthy and of one kind, as on most nodes, this one stands for them, which saves reading the others. */
  readonly #alike: Card | undefined;

  private constructor(list: readonly Card[], free: number[], places: ReadonlyMap<string, number>, alike?: Card) {
    this.#alike = alike;
    this.list = list;
    this.free = free;
    this.#places = places;
  }

  static of(devices: readonly DeviceSpec[]): Cards {
    let blank = BLANKS.get(devices);
    if (blank === undefined) {
      const list = devices.map(({ id, model = NO_MODEL, memoryBytes = 0, health = 'healthy' }) => ({
        id,
        model,
        memoryBytes,
        health,
      }));
      const [first] = list;
      const isLikeFirst = ({ model, memoryBytes, health }: Card): boolean =>
        health === 'healthy' && model === first?.model && memoryBytes === first.memoryBytes;
      blank = new Cards(
        list,
        list.map(() => WHOLE_GPU),
        new Map(list.map(({ id }, at) => [id, at])),
        list.every(isLikeFirst) ? first : undefined,
      );
      BLANKS.set(devices, blank);
    }
    return blank.copy();
  }

  copy(): Cards {
    return new Cards(this.list, this.free.slice(), this.#places, this.#alike);
  }

  /** The same cards with that much of each free. */
  filledWith(free: number): Cards {
    return new Cards(this.list, this.free.slice().fill(free), this.#places, this.#alike);
  }

  /** -1 for a card that is listed no more, which a task may still hold. */
  placeOf(id: string): number {
    return this.#places.get(id) ?? -1;
  }

  /** Undefined unless all its cards are healthy and of one kind. */
  get onlyModel(): string | undefined {
    return this.#alike?.model;
  }

  /** Whether the card at that place could be given to such a task, if it were free. */
  offers(at: number, need: GpuNeed): boolean {
    const card = this.#alike ?? this.list[at];
    return card?.health === 'healthy' && suits(card, need);
  }

  /** How many tasks with this need fit. */
  times(need: GpuNeed): number {
    const { free } = this;
    if (need.held !== undefined) return Number(need.held.every((part) => this.#hasRoomFor(part)));
    let slots = 0;
    for (let at = 0; at < free.length; at++) {
      const room = free[at] as number;
      if (room >= need.each && this.offers(at, need)) slots += Math.floor(room / need.each);
    }
    return Math.floor(slots / need.cards);
  }

  /** Whether one would fit if nothing were held. */
  couldHold(need: GpuNeed): boolean {
    let offered = 0;
    for (let at = 0; at < this.list.length && offered < need.cards; at++) if (this.offers(at, need)) offered++;
    return offered >= need.cards;
  }

  /** How many would fit if nothing were held, and no card were drained or busy. */
  timesAtBest(need: GpuNeed): number {
    const working = this.list.filter((card) => card.health !== 'failed' && suits(card, need));
    return Math.floor((working.length * Math.floor(WHOLE_GPU / need.each)) / need.cards);
  }

  /** The places of the cards with room for its part. The fullest come first, which keeps whole cards whole. */
  rank(need: GpuNeed, preference?: CardPreference): number[] {
    const { free } = this;
    const places: number[] = [];
    for (let at = 0; at < free.length; at++)
      if ((free[at] as number) >= need.each && this.offers(at, need)) places.push(at);
    if (preference === undefined && need.each === WHOLE_GPU) return places;
    return places.sort(
      (a, b) => (preference ? preference(a) - preference(b) : 0) || (free[a] as number) - (free[b] as number),
    );
  }

  /** The cards of a task are of one model wherever one has enough. */
  choose(need: GpuNeed, preference?: CardPreference): DeviceShare[] | undefined {
    const places = this.rank(need, preference);
    if (places.length < need.cards) return undefined;
    const modelAt = (at: number): string => (this.list[at] as Card).model;
    let chosen = places;
    for (const model of need.cards > 1 && this.#alike === undefined ? new Set(places.map(modelAt)) : []) {
      const alike = places.filter((at) => modelAt(at) === model);
      if (alike.length < need.cards) continue;
      chosen = alike;
      break;
    }
    return chosen.slice(0, need.cards).map((at) => ({ id: (this.list[at] as Card).id, share: need.each / WHOLE_GPU }));
  }

  /** For work that already runs on cards that nobody has named. If too few are free, it is counted on the emptiest. */
  guess(need: GpuNeed): DeviceShare[] {
    const { list, free } = this;
    const emptiestFirst = (): Card[] =>
      [...list.keys()].sort((a, b) => (free[b] as number) - (free[a] as number)).map((at) => list[at] as Card);
    return (
      this.choose(need) ??
      emptiestFirst()
        .slice(0, need.cards)
        .map(({ id }) => ({ id, share: need.each / WHOLE_GPU }))
    );
  }

  /** Gives the shares back that many times, or takes them if it is negative. */
  add(held: readonly DeviceShare[], times: number): void {
    for (const { id, share } of held) {
      const at = this.placeOf(id);
      if (at >= 0) (this.free[at] as number) += times * stepsOf(share);
    }
  }

  /** Leaves no more of any card than the other has. */
  narrowTo({ free: other }: Cards): void {
    const { free } = this;
    for (let at = 0; at < free.length; at++) free[at] = Math.min(free[at] as number, other[at] as number);
  }

  isHeld(id: string): boolean {
    return (this.free[this.placeOf(id)] ?? WHOLE_GPU) < WHOLE_GPU;
  }

  get hasFailed(): boolean {
    return this.#alike === undefined && this.list.some(({ health }) => health === 'failed');
  }

  isOverdrawn(id: string): boolean {
    return (this.free[this.placeOf(id)] ?? 0) < 0;
  }

  #hasRoomFor({ id, share }: DeviceShare): boolean {
    const at = this.placeOf(id);
    return this.list[at]?.health === 'healthy' && (this.free[at] as number) >= stepsOf(share);
  }
}

export function stepsOf(share: number): number {
  return Math.round(share * WHOLE_GPU);
}

export function suits(
  card: Pick<Card, 'model' | 'memoryBytes'>,
  { models, memoryBytes }: Pick<GpuNeed, 'models' | 'memoryBytes'>,
): boolean {
  return card.memoryBytes >= memoryBytes && (models === undefined || models.includes(card.model));
}

const COUNTED = { model: NO_MODEL, memoryBytes: 0 };

/** GPUs that a node only counts can be neither told apart nor shared. */
export function takesCountedGpus(need: GpuNeed): boolean {
  return need.held !== undefined || (need.each === WHOLE_GPU && suits(COUNTED, need));
}
