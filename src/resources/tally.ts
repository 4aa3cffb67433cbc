import type { Totals } from './quantity.js';
import type { ResourceTypes } from './resource-types.js';
import type { Size } from './size.js';
import { amountIn, emptyVector, setAmount, type Vector } from './vector.js';

/** What rounding took from `a + b` (Knuth's two-sum). Between integers it is a small integer, and exact. */
export function roundingError(a: number, b: number): number {
  const sum = a + b;
  const partOfB = sum - a;
  return a - (sum - partOfB) + (b - partOfB);
}

/**
 * An exact sum of sizes. Each total is the nearest double plus a residue, which is zero up to 2^53, so totals
 * of any size come back to exactly zero while ordinary ones cost one addition.
 */
export class Tally {
  readonly rounded: Vector = emptyVector();
  /** Absent until some total has passed 2^53. */
  residues: Vector | undefined = undefined;

  /** Exact up to 2^53, and the nearest double above. */
  of(type: number): number {
    return amountIn(this.rounded, type);
  }

  /** Adds `count` times the size. Each power of two in the count is added apart, as only such a product is exact. */
  addTimes(size: Size, count: number, sign: 1 | -1): void {
    for (let power = 1, left = count; left > 0; power *= 2, left >>>= 1) if (left & 1) this.add(size, sign * power);
  }

  /** `sign` may be any power of two, or its negative. */
  add(size: Size, sign: number): void {
    const { rounded } = this;
    const { types, amounts } = size;
    // Every vector has the first two types, and adding them is quicker without a loop.
    const first = (rounded[0] as number) + sign * (amounts[0] as number);
    const second = (rounded[1] as number) + sign * (amounts[1] as number);
    const isExact =
      this.residues === undefined && first <= Number.MAX_SAFE_INTEGER && second <= Number.MAX_SAFE_INTEGER;
    if (isExact) {
      rounded[0] = first;
      rounded[1] = second;
      if (amounts.length === 2) return;
    }
    for (let at = 0; at < types.length; at++) {
      const type = types[at] as number;
      if (type >= 2 || !isExact) this.#addExactly(type, sign * (amounts[type] as number));
    }
  }

  #addExactly(type: number, change: number): void {
    const before = this.of(type);
    if (this.residues === undefined && before + change <= Number.MAX_SAFE_INTEGER) {
      setAmount(this.rounded, type, before + change);
      return;
    }
    const error = roundingError(before, change) + this.residueOf(type);
    const residue = roundingError(before + change, error);
    setAmount(this.rounded, type, before + change + error);
    if (residue !== 0 || this.residues !== undefined) setAmount((this.residues ??= emptyVector()), type, residue);
  }

  residueOf(type: number): number {
    return this.residues === undefined ? 0 : amountIn(this.residues, type);
  }

  exactly(type: number): bigint {
    const rounded = BigInt(this.of(type));
    return this.residues === undefined ? rounded : rounded + BigInt(this.residueOf(type));
  }

  /** Without the types whose total is zero. */
  toAmounts(types: ResourceTypes): Totals {
    const used = types.byName.filter((type) => this.of(type) !== 0);
    if (used.length === 0) return {};
    return Object.fromEntries(used.map((type) => [types.nameOf(type), types.amountOf(type, this.exactly(type))]));
  }
}
