// Which of the machine's GPUs this server offers, as cards fail, recover and appear.
import type { Gpu, Reading } from './reader.js';

export interface Selection {
  /** The server's own `CUDA_VISIBLE_DEVICES`. */
  readonly visible: string | undefined;
  /** A count that overrides what is detected. */
  readonly wanted: number | undefined;
}

export class Inventory {
  readonly #selection: Selection;
  /** By id. A card that has been seen once stays, and has a fault for as long as it is missing. */
  #known = new Map<string, Gpu>();
  /** The ids that the selection allows, and those of them that are offered. Each is judged once, when it first appears. */
  readonly #visible = new Set<string>();
  readonly #offered = new Set<string>();

  constructor(selection: Selection) {
    this.#selection = selection;
  }

  /** No real card has ever been seen. */
  get isEmpty(): boolean {
    return this.#known.size === 0;
  }

  /** The real ones. */
  get offered(): Gpu[] {
    return [...this.#visible].flatMap((id) => (this.#offered.has(id) ? (this.#known.get(id) ?? []) : []));
  }

  /**
   * What `wanted` adds to the real ones. Nothing is made up in place of a card that has failed or that another server
   * holds. They are numbered after all the real cards, so that one which is hidden from the server is never handed out.
   */
  get madeUp(): Gpu[] {
    const { visible = '', wanted = 0 } = this.#selection;
    // A card that does not tell its UUID may be one that the selection names.
    const count = [...this.#known.values()].every(hasUuid) ? Math.max(0, wanted - this.#visible.size) : 0;
    const cannotBeChecked = this.isEmpty ? visible.split(',').map((entry) => entry.trim()) : [];
    const ids = new Set(cannotBeChecked.filter((entry) => /^(\d+|(GPU|MIG)-.+)$/.test(entry)).slice(0, count));
    let next = Math.max(0, ...[...this.#known.values()].map(({ number }) => Number.parseInt(number) + 1 || 0));
    while (ids.size < count) ids.add(String(next++));
    return Array.from(ids, (id) => ({ id, number: id }));
  }

  /** CUDA passes over a card that has failed and counts MIG slices in its own way, and its numbers then differ. */
  get areNumbersReliable(): boolean {
    return [...this.#known.values()].every(({ fault, card }) => fault === undefined && card === undefined);
  }

  find(id: string): Gpu | undefined {
    return this.#known.get(id);
  }

  /** What a name in `CUDA_VISIBLE_DEVICES` stands for. Of a card in MIG mode, CUDA takes the first slice. */
  findByName(name: string): Gpu | undefined {
    return namedBy(name, [...this.#known.values()])[0];
  }

  /** `isFree` is asked only about new GPUs that would be offered. Returns those that are. */
  update(reading: Reading, isFree: (gpu: Gpu) => boolean): Gpu[] {
    const earlier = this.#known;
    this.#known = new Map(merge([...earlier.values()], reading).map((gpu) => [gpu.id, gpu]));
    for (const ids of [this.#visible, this.#offered]) for (const id of ids) if (!this.#known.has(id)) ids.delete(id);

    const { visible, wanted = Infinity } = this.#selection;
    const newcomers = visibleAmong([...this.#known.values()], visible).filter(({ id }) => !earlier.has(id));
    for (const { id } of newcomers) this.#visible.add(id);
    const soundFirst = newcomers.toSorted((a, b) => Number(a.fault !== undefined) - Number(b.fault !== undefined));
    return soundFirst.filter((gpu) => this.#offered.size < wanted && isFree(gpu) && this.#offered.add(gpu.id));
  }

  /** Until the server's next start. */
  withdraw(gpus: readonly Gpu[]): void {
    for (const { id } of gpus) this.#offered.delete(id);
  }
}

export function hasUuid({ id, number }: Gpu): boolean {
  return id !== number || !/^\d+$/.test(id);
}

/** Adds the known GPUs that the reading lacks, unless their card has only been divided anew. */
function merge(known: readonly Gpu[], { gpus, failure }: Reading): Gpu[] {
  const present = new Map(gpus.filter(hasUuid).map((gpu) => [gpu.id, gpu]));
  const soundCards = new Set(gpus.flatMap(({ id, card = id, fault }) => (fault === undefined ? card : [])));
  const nameless = gpus.filter((gpu) => !hasUuid(gpu));
  const merged = new Map(present);
  for (const gpu of known.filter(hasUuid)) {
    const { id, card = id, number } = gpu;
    const now = present.get(id);
    if (now?.fault !== undefined) merged.set(id, { ...gpu, usedBytes: undefined, fault: now.fault });
    if (now !== undefined || soundCards.has(card) || present.has(card)) continue;
    const fault =
      nameless.find((lost) => isOnCard(gpu, lost.number))?.fault ?? failure ?? 'nvidia-smi no longer lists it';
    const isRenumbered = [...present.values()].some((other) => other.number === number);
    merged.set(id, { ...gpu, number: isRenumbered ? id : number, usedBytes: undefined, fault });
  }
  const unknown = nameless.filter((lost) => ![...merged.values()].some((gpu) => isOnCard(gpu, lost.number)));
  return [...merged.values(), ...unknown].sort((a, b) => Number.parseInt(a.number) - Number.parseInt(b.number));
}

function isOnCard(gpu: Gpu, number: string): boolean {
  return gpu.number.split(':')[0] === number;
}

/** A card's number or UUID stands for all its slices. */
function namedBy(name: string, gpus: readonly Gpu[]): Gpu[] {
  const isPrefix = /^(GPU|MIG)-./.test(name);
  return gpus.filter((gpu) => (isPrefix ? [gpu.id, gpu.card].some((id) => id?.startsWith(name)) : isOnCard(gpu, name)));
}

/** Like CUDA, this reads up to the first entry that names no device. But a UUID may be that of a card which has failed. */
function visibleAmong(gpus: readonly Gpu[], visible: string | undefined): Gpu[] {
  if (visible === undefined) return [...gpus];
  const found = new Set<Gpu>();
  for (const entry of visible.split(',').map((text) => text.trim())) {
    const named = namedBy(entry, gpus);
    if (named.length === 0 && (gpus.every(hasUuid) || !/^(GPU|MIG)-/.test(entry))) break;
    for (const gpu of named) found.add(gpu);
  }
  return [...found];
}
