import { modelOfResource, toSteps } from './gpus.js';
import type { Amounts } from './quantity.js';
import type { ResourceTypes } from './resource-types.js';
import type { Size } from './size.js';
import { roundingError, type Tally } from './tally.js';
import { amountIn, emptyVector, setAmount, type Vector } from './vector.js';

/** A maximum or a guarantee. A type that it does not name is unbounded, which differs from a bound of zero. */
export class Limit {
  readonly amounts: Amounts;
  /** The types that it names. */
  readonly types: readonly number[];
  readonly isSet: boolean;
  /** The models of GPU that it names. */
  readonly models: readonly string[];
  readonly #rounded: Vector = [Infinity];
  readonly #residues: Vector | undefined;

  constructor(amounts: Amounts, types: ResourceTypes) {
    this.amounts = amounts;
    this.types = Array.from(Object.keys(amounts), (name) => types.intern(name));
    this.isSet = this.types.length > 0;
    this.models = Object.keys(amounts).flatMap((name) => modelOfResource(name) ?? []);
    for (const [name, given] of Object.entries(amounts)) {
      const type = types.intern(name);
      const amount = toSteps(name, given);
      while (this.#rounded.length < type) this.#rounded.push(Infinity);
      this.#rounded[type] = Number(amount);
      const residue = Number(amount - BigInt(Number(amount)));
      if (residue !== 0) setAmount((this.#residues ??= emptyVector()), type, residue);
    }
  }

  /** Infinity for a type that it does not name. */
  of(type: number): number {
    return type < this.#rounded.length ? (this.#rounded[type] as number) : Infinity;
  }

  /** Of a type that it names. */
  exactly(type: number): bigint {
    return BigInt(this.of(type)) + BigInt(this.#residues === undefined ? 0 : amountIn(this.#residues, type));
  }

  /** Whether the usage and the size together are within it. */
  admits(usage: Tally, size: Size): boolean {
    const { types, amounts } = size;
    const limits = this.#rounded;
    const used = usage.rounded;
    const isPlain = this.#residues === undefined && usage.residues === undefined;
    for (let at = 0; at < types.length; at++) {
      const type = types[at] as number;
      if (type >= limits.length) continue;
      const room =
        isPlain && type < used.length ? (limits[type] as number) - (used[type] as number) : this.roomAbove(usage, type);
      if (room < (amounts[type] as number)) return false;
    }
    return true;
  }

  /** The limit less the usage, rounded once: so it is exact wherever it is near the size of an ask. */
  roomAbove(usage: Tally, type: number): number {
    const limit = this.of(type);
    const room = limit - usage.of(type);
    if ((this.#residues === undefined && usage.residues === undefined) || limit === Infinity) return room;
    const residue = this.#residues === undefined ? 0 : amountIn(this.#residues, type);
    return room + (roundingError(limit, -usage.of(type)) + residue - usage.residueOf(type));
  }
}

export function sameAmounts(a: Amounts, b: Amounts): boolean {
  const entries = Object.entries(a);
  return entries.length === Object.keys(b).length && entries.every(([name, amount]) => b[name] === amount);
}

/** The amount of a type, whatever its name: `constructor` is a valid one. */
export function amountNamed<Amount>(amounts: Readonly<Record<string, Amount>>, name: string): Amount | undefined {
  return Object.hasOwn(amounts, name) ? amounts[name] : undefined;
}
