export const NONE: readonly never[] = [];
const NO_VALUES: ReadonlySet<never> = new Set();

/** A set of values for each key. A key goes with its last value. */
export class MultiMap<Key, Value> {
  readonly #sets = new Map<Key, Set<Value>>();

  get size(): number {
    return this.#sets.size;
  }

  get(key: Key): ReadonlySet<Value> {
    return this.#sets.get(key) ?? NO_VALUES;
  }

  add(key: Key, value: Value): void {
    this.#sets.set(key, (this.#sets.get(key) ?? new Set<Value>()).add(value));
  }

  delete(key: Key, value: Value): void {
    const values = this.#sets.get(key);
    if (values?.delete(value) === true && values.size === 0) this.#sets.delete(key);
  }

  /** Adds the value or deletes it. */
  count(key: Key, value: Value, sign: Sign): void {
    if (sign > 0) this.add(key, value);
    else this.delete(key, value);
  }
}

export type Sign = 1 | -1;

/** Returns the new count. A key goes when its count reaches zero. */
export function addTo<Key>(counts: Map<Key, number>, key: Key, amount: number): number {
  const count = (counts.get(key) ?? 0) + amount;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
  return count;
}

/** Shares one item among all who ask for the same key, until the last has released it. */
export class Pool<Item> {
  readonly #items = new Map<string, Item>();
  readonly #holds = new Map<Item, { readonly key: string; count: number }>();
  readonly #dispose: ((item: Item) => void) | undefined;

  constructor(dispose?: (item: Item) => void) {
    this.#dispose = dispose;
  }

  get size(): number {
    return this.#items.size;
  }

  get(key: string): Item | undefined {
    return this.#items.get(key);
  }

  values(): Iterable<Item> {
    return this.#items.values();
  }

  acquire(key: string, make: () => Item): Item {
    const item = this.#items.get(key) ?? make();
    const hold = this.#holds.get(item);
    if (hold !== undefined) hold.count++;
    else {
      this.#items.set(key, item);
      this.#holds.set(item, { key, count: 1 });
    }
    return item;
  }

  release(item: Item | undefined): void {
    const hold = item === undefined ? undefined : this.#holds.get(item);
    if (item === undefined || hold === undefined || --hold.count > 0) return;
    this.#items.delete(hold.key);
    this.#holds.delete(item);
    this.#dispose?.(item);
  }
}
