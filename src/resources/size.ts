import type { Resources } from './quantity.js';
import type { ResourceTypes } from './resource-types.js';
import { amountIn, emptyVector, setAmount, type Vector } from './vector.js';

/** The resources of one ask or node. It never changes, and alike ones are usually the same object. */
export class Size {
  readonly id: number;
  /** The types with a positive amount. */
  readonly types: readonly number[];
  readonly amounts: Readonly<Vector>;
  readonly resources: Resources;

  constructor(id: number, resources: Resources, types: ResourceTypes) {
    const entries = Object.entries(resources).filter(([, amount]) => amount > 0);
    const amounts = emptyVector();
    for (const [name, amount] of entries) setAmount(amounts, types.intern(name), amount);
    this.id = id;
    this.types = Array.from(entries, ([name]) => types.intern(name));
    this.amounts = amounts;
    this.resources = Object.freeze(Object.fromEntries(entries));
  }

  of(type: number): number {
    return amountIn(this.amounts, type);
  }

  fitsIn(room: Readonly<Vector>): boolean {
    const { types, amounts } = this;
    for (let at = 0; at < types.length; at++) {
      const type = types[at] as number;
      if (type >= room.length || (room[type] as number) < (amounts[type] as number)) return false;
    }
    return true;
  }

  sharesTypeWith(other: Size): boolean {
    for (const type of this.types) if (other.of(type) > 0) return true;
    return false;
  }

  describes(resources: Resources): boolean {
    let positive = 0;
    for (const name in resources) {
      const amount = resources[name];
      if (amount === 0) continue;
      if (amount !== this.resources[name]) return false;
      positive++;
    }
    return positive === this.types.length;
  }

  equals(other: Size): boolean {
    return this === other || (this.fitsIn(other.amounts) && other.fitsIn(this.amounts));
  }
}

/** Sharing is only an economy, so the catalogue may forget: that bounds it when every ask has a size of its own. */
const MOST_REMEMBERED = 65_536;

/** Hands out one `Size` for alike resources. */
export class SizeCatalogue {
  readonly #types: ResourceTypes;
  readonly #byHash = new Map<number, Size>();
  /** The id of the next size. */
  #made = 0;
  #latest: Size | undefined = undefined;

  constructor(types: ResourceTypes) {
    this.#types = types;
  }

  /** The size already made for these resources. Those that are not valid never have one. */
  find(resources: Resources): Size | undefined {
    // Asks come in bursts of alike ones.
    if (this.#latest?.describes(resources) === true) return this.#latest;
    const size = this.#byHash.get(this.#hash(resources));
    return size?.describes(resources) === true ? (this.#latest = size) : undefined;
  }

  /** Every amount must be a safe integer that is not negative. */
  intern(resources: Resources): Size {
    const known = this.find(resources);
    if (known !== undefined) return known;
    if (this.#byHash.size >= MOST_REMEMBERED) this.#byHash.clear();
    const size = new Size(this.#made++, resources, this.#types);
    this.#byHash.set(this.#hash(resources), size);
    return size;
  }

  #hash(resources: Resources): number {
    let hash = 0;
    for (const name in resources) {
      const amount = resources[name] ?? 0;
      const bits = (amount | 0) ^ Math.imul((amount / 2 ** 32) | 0, 0x85ebca6b);
      const mixed = Math.imul(bits ^ (bits >>> 15), Math.imul(2 * (this.#types.find(name) ?? 0) + 1, 0x9e3779b1));
      hash = (hash + (mixed ^ (mixed >>> 13))) | 0;
    }
    return hash >> 1;
  }
}
