import type { Size } from '../../resources/size.js';
import { amountIn, emptyVector, setAmount, type Vector } from '../../resources/vector.js';

/**
 * What is free on one node, now or in a trial. Everything that places work asks this type whether a size fits and how
 * often, so a resource that is more than a number, such as a device, has to be taught here alone.
 */
export class Room {
  /** The amount of each type, which may be negative. Indexes use it as an upper bound on what fits. */
  readonly free: Vector;

  constructor(free: Vector = emptyVector()) {
    this.free = free;
  }

  copy(): Room {
    return new Room(this.free.slice());
  }

  fits(size: Size): boolean {
    return size.fitsIn(this.free);
  }

  /** How many tasks of this size fit. */
  times({ types, amounts }: Size): number {
    let times = Infinity;
    for (let at = 0; at < types.length; at++) {
      const type = types[at] as number;
      times = Math.min(times, Math.floor(amountIn(this.free, type) / (amounts[type] as number)));
    }
    return Math.max(0, times);
  }

  take(size: Size, count = 1): void {
    addTo(this.free, size, -count);
  }

  giveBack(size: Size, count = 1): void {
    addTo(this.free, size, count);
  }

  /** Zero if the size fits. Each type that is wholly missing adds one. */
  gapTo(size: Size): number {
    return gapTo(size, this.free);
  }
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
