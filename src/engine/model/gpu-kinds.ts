import { NO_MODEL, type Card } from './cards.js';
import type { Node } from './node.js';

export type GpuKind = Pick<Card, 'model' | 'memoryBytes'>;

/** The models and sizes of GPU that some nodes have. */
export class GpuKinds {
  /** Whether any of the nodes lists its devices. */
  isListed = false;
  #listedNodes = 0;
  readonly #counts = new Map<string, { readonly kind: GpuKind; cards: number }>();

  get isEmpty(): boolean {
    return this.#counts.size === 0;
  }

  get all(): GpuKind[] {
    return Array.from(this.#counts.values(), ({ kind }) => kind);
  }

  /** Call it when a node is added or removed, and with each sign around a change of its capacity or devices. */
  count({ room: { cards }, capacity }: Node, sign: 1 | -1): this {
    if (cards !== undefined) this.isListed = (this.#listedNodes += sign) > 0;
    else if (capacity.gpus !== undefined) this.#add({ model: NO_MODEL, memoryBytes: 0 }, sign);
    for (const { model, memoryBytes, health } of cards?.list ?? [])
      if (health !== 'failed') this.#add({ model, memoryBytes }, sign);
    return this;
  }

  #add(kind: GpuKind, sign: 1 | -1): void {
    const key = `${kind.memoryBytes} ${kind.model}`;
    const entry = this.#counts.get(key) ?? { kind, cards: 0 };
    if ((entry.cards += sign) > 0) this.#counts.set(key, entry);
    else this.#counts.delete(key);
  }
}
