import type { GpuNeed, Size } from '../../resources/size.js';
import { amountIn, emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import { takesCountedGpus, type Cards } from './cards.js';

/** What is free on one node, now or in a trial. Everything that places work asks this type whether a size fits and how often. */
export class Room {
  /** The amount of each type, which may be negative. Indexes use it as an upper bound on what fits. */
  readonly free: Vector;
  /** On a node that lists its GPUs. A size must then fit in both. */
  cards: Cards | undefined;

  constructor(free: Vector = emptyVector(), cards?: Cards) {
    this.free = free;
    this.cards = cards;
  }

  copy(): Room {
    return new Room(this.free.slice(), this.cards?.copy());
  }

  fits(size: Size): boolean {
    return size.fitsIn(this.free) && (size.gpus === undefined || this.timesOnCards(size.gpus) > 0);
  }

  /** How many tasks of this size fit. */
  times(size: Size): number {
    const times = timesIn(this.free, size);
    return times === 0 || size.gpus === undefined ? times : Math.min(times, this.timesOnCards(size.gpus));
  }

  timesOnCards(need: GpuNeed): number {
    return this.cards?.times(need) ?? (takesCountedGpus(need) ? Infinity : 0);
  }

  /** Cards change hands only with a size that names them, as that of an allocation does. */
  take(size: Size, count = 1): void {
    this.giveBack(size, -count);
  }

  giveBack(size: Size, count = 1): void {
    addTo(this.free, size, count);
    if (size.gpus?.held !== undefined) this.cards?.add(size.gpus.held, count);
  }

  /** Leaves no more of anything than the other room of the same node has. */
  narrowTo(other: Room): this {
    const { free } = this;
    for (let type = 0; type < free.length || type < other.free.length; type++)
      setAmount(free, type, Math.min(amountIn(free, type), amountIn(other.free, type)));
    if (other.cards !== undefined) this.cards?.narrowTo(other.cards);
    return this;
  }

  /** Whether more than all has been taken of something that the allocation holds. */
  isOverdrawnIn({ types, gpus }: Size): boolean {
    return (
      types.some((type) => amountIn(this.free, type) < 0) ||
      gpus?.held?.some(({ id }) => this.cards?.isOverdrawn(id)) === true
    );
  }

  /** Zero if the amounts fit. Each type that is wholly missing adds one. */
  gapTo(size: Size): number {
    return gapTo(size, this.free);
  }
}

export function timesIn(room: Readonly<Vector>, { types, amounts }: Size): number {
  let times = Infinity;
  for (let at = 0; at < types.length; at++) {
    const type = types[at] as number;
    times = Math.min(times, Math.floor(amountIn(room, type) / (amounts[type] as number)));
  }
  return Math.max(0, times);
}

export function addTo(amounts: Vector, size: Size, times: number): void {
  const { types } = size;
  for (let at = 0; at < types.length; at++) {
    const type = types[at] as number;
    if (type < amounts.length) amounts[type] = (amounts[type] as number) + times * (size.amounts[type] as number);
    else setAmount(amounts, type, times * size.of(type));
  }
}

export function gapTo(size: Size, amounts: Readonly<Vector>): number {
  let gap = 0;
  for (const type of size.types) gap += gapIn(size, amounts, type);
  return gap;
}

/** The part of the size's amount of this type that is missing. */
export function gapIn(size: Size, amounts: Readonly<Vector>, type: number): number {
  return Math.max(0, 1 - amountIn(amounts, type) / size.of(type));
}
