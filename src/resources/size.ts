import { GPU, isGpuType, resourceOfModel, stepsIn, WHOLE_GPU, type DeviceShare } from './gpus.js';
import type { Resources } from './quantity.js';
import type { ResourceTypes } from './resource-types.js';
import { amountIn, emptyVector, setAmount, type Vector } from './vector.js';

/** What narrows the GPUs of a size, besides their number. */
export interface GpuTraits {
  /** Undefined is any. */
  readonly models?: readonly string[] | undefined;
  /** The least that each card has. */
  readonly memoryBytes?: number | undefined;
  /** The very cards, once the task has been given them. */
  readonly held?: readonly DeviceShare[] | undefined;
}

export class GpuNeed implements GpuTraits {
  readonly cards: number;
  /** The thousandths that it takes of each card. */
  readonly each: number;
  readonly models: readonly string[] | undefined;
  readonly memoryBytes: number;
  readonly held: readonly DeviceShare[] | undefined;

  constructor(steps: number, { models, memoryBytes = 0, held }: GpuTraits = {}) {
    this.cards = Math.ceil(steps / WHOLE_GPU);
    this.each = Math.min(steps, WHOLE_GPU);
    this.models = models;
    this.memoryBytes = memoryBytes;
    this.held = held;
  }
}

/** Some models of GPU and, for a task that asks for memory, one size of card. See `flavorsOf` in the engine. */
export interface Flavor {
  readonly key: string;
  readonly models: readonly string[];
  readonly memoryBytes: number;
}

/** The resources of one ask or node. It never changes, and alike ones are usually the same object. */
export class Size {
  readonly id: number;
  /** The types with a positive amount. */
  readonly types: readonly number[];
  /** In steps, so GPUs are in thousandths. */
  readonly amounts: Readonly<Vector>;
  readonly resources: Resources;
  readonly gpus: GpuNeed | undefined;
  /** Those of its types that count GPUs: in all, or by model. */
  readonly gpuTypes: readonly number[];

  private constructor(
    { id, types, amounts, resources, gpuTypes }: Pick<Size, 'id' | 'types' | 'amounts' | 'resources' | 'gpuTypes'>,
    traits?: GpuTraits,
  ) {
    const gpus = resources[GPU];
    this.id = id;
    this.types = types;
    this.amounts = amounts;
    this.resources = resources;
    this.gpuTypes = gpuTypes;
    this.gpus = gpus === undefined ? undefined : new GpuNeed(Math.round(gpus * WHOLE_GPU), traits);
  }

  static of(id: number, given: Resources, known: ResourceTypes, traits?: GpuTraits): Size {
    const entries = Object.entries(given).filter(([, amount]) => amount > 0);
    const amounts = emptyVector();
    for (const [name, amount] of entries) setAmount(amounts, known.intern(name), Math.round(amount * stepsIn(name)));
    const types = Array.from(entries, ([name]) => known.intern(name));
    const resources = Object.freeze(Object.fromEntries(entries));
    const gpuTypes = types.filter((type) => isGpuType(known.nameOf(type)));
    return new Size({ id, types, amounts, resources, gpuTypes }, traits);
  }

  /** The same amounts, on these cards. */
  holding(held: readonly DeviceShare[]): Size {
    return new Size(this, { held });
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
    if (this === other) return true;
    return (
      this.fitsIn(other.amounts) &&
      other.fitsIn(this.amounts) &&
      JSON.stringify(this.gpus) === JSON.stringify(other.gpus)
    );
  }
}

/** With that many GPUs in place of any that it had. If they can only be of one model, they count as that too. */
export function withGpus(resources: Resources, amount: number, models: readonly string[] | undefined): Resources {
  const [model = '', other] = models ?? [];
  return {
    ...Object.fromEntries(Object.entries(resources).filter(([name]) => !isGpuType(name))),
    [GPU]: amount,
    ...(model !== '' && other === undefined && { [resourceOfModel(model)]: amount }),
  };
}

/** The share of a card with that much memory that has what is needed. */
export function shareWith(neededBytes: number, cardBytes: number): number {
  return Math.min(WHOLE_GPU, Math.ceil((neededBytes * WHOLE_GPU) / cardBytes)) / WHOLE_GPU;
}

/** Sharing is only an economy, so the catalogue may forget: that bounds it when every ask has a size of its own. */
const MOST_REMEMBERED = 65_536;

/** Hands out one `Size` for alike resources. */
export class SizeCatalogue {
  readonly #types: ResourceTypes;
  readonly #byHash = new Map<number, Size>();
  readonly #withTraits = new Map<string, Size>();
  readonly #flavored = new WeakMap<Size, Map<string, Size>>();
  readonly #onModels = new Map<string, WeakMap<Size, Size>>();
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

  /** Every amount must be a safe integer of steps that is not negative. */
  intern(resources: Resources, traits?: GpuTraits): Size {
    if (traits?.models !== undefined || (traits?.memoryBytes ?? 0) > 0) {
      const key = JSON.stringify([Object.entries(resources).sort(), traits?.models, traits?.memoryBytes ?? 0]);
      return this.#withTraits.get(key) ?? this.#remember(this.#withTraits, key, resources, traits);
    }
    const known = this.find(resources);
    if (known !== undefined) return known;
    for (const name in resources) if ((resources[name] as number) > 0) this.#types.intern(name);
    return this.#remember(this.#byHash, this.#hash(resources), resources);
  }

  /** A member of a gang that takes none of the flavor's models gets the first of its own. */
  inFlavor(size: Size, flavor: Flavor): Size {
    const { gpus, resources } = size;
    if (gpus === undefined) return size;
    const sizes = this.#flavored.get(size) ?? new Map<string, Size>();
    const known = sizes.get(flavor.key);
    if (known !== undefined) return known;
    const shared = flavor.models.filter((model) => gpus.models?.includes(model) ?? true);
    const models = shared.length > 0 ? shared : gpus.models?.slice(0, 1);
    const isByMemory = gpus.memoryBytes > 0 && gpus.each < WHOLE_GPU;
    const memoryBytes = Math.max(gpus.memoryBytes, isByMemory ? flavor.memoryBytes : 0);
    const amount = Math.max(resources[GPU] ?? 0, isByMemory ? shareWith(gpus.memoryBytes, memoryBytes) : 0);
    const flavored = this.intern(withGpus(resources, amount, models), { models, memoryBytes });
    this.#flavored.set(size, sizes.set(flavor.key, flavored));
    return flavored;
  }

  /** The same amounts, with all the GPUs counted as this model too. */
  onModel(size: Size, model: string): Size {
    const sizes = this.#onModels.get(model) ?? new WeakMap<Size, Size>();
    const known = sizes.get(size);
    if (known !== undefined) return known;
    const counted = this.intern(withGpus(size.resources, size.resources[GPU] ?? 0, [model]));
    this.#onModels.set(model, sizes.set(size, counted));
    return counted;
  }

  #remember<Key>(sizes: Map<Key, Size>, key: Key, resources: Resources, traits?: GpuTraits): Size {
    if (sizes.size >= MOST_REMEMBERED) sizes.clear();
    const size = Size.of(this.#made++, resources, this.#types, traits);
    sizes.set(key, size);
    return size;
  }

  #hash(resources: Resources): number {
    let hash = 0;
    for (const name in resources) {
      const amount = resources[name] ?? 0;
      const bits = ((amount < 1 ? amount * 1e6 : amount) | 0) ^ Math.imul((amount / 2 ** 32) | 0, 0x85ebca6b);
      const mixed = Math.imul(bits ^ (bits >>> 15), Math.imul(2 * (this.#types.find(name) ?? 0) + 1, 0x9e3779b1));
      hash = (hash + (mixed ^ (mixed >>> 13))) | 0;
    }
    return hash >> 1;
  }
}
