// What one attempt to preempt works out that the next can use.
import { emptyVector, type Vector } from '../../../resources/vector.js';
import { byVictimOrder, candidatesIn, raiseTo } from '../../ledger/evictable.js';
import type { Ask } from '../../model/ask.js';
import type { Node } from '../../model/node.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';

/** Each costs 16 bytes a node. */
const MOST_VICTIM_COUNTS = 64;

export class PreemptionCache {
  readonly #partition: Partition;
  #layoutChanges = -1;
  #largestNode = emptyVector();
  readonly #victimCounts = new Map<string, VictimCounts>();
  readonly #candidates = new Map<Queue, { readonly charges: number; readonly asks: readonly Ask[] }>();

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  /** The most of each type that any node has. */
  get largestNode(): Readonly<Vector> {
    this.#followLayout();
    return this.#largestNode;
  }

  victimCountsFor({ application, size, priority }: Ask): VictimCounts {
    this.#followLayout();
    const key = `${application.leaf.path} ${size.id} ${priority}`;
    if (!this.#victimCounts.has(key) && this.#victimCounts.size >= MOST_VICTIM_COUNTS) this.#victimCounts.clear();
    const counts = this.#victimCounts.get(key) ?? new VictimCounts(this.#partition.nodes.size);
    this.#victimCounts.set(key, counts);
    return counts;
  }

  /** In victim order. Some may have stopped being candidates since. */
  candidatesIn(leaf: Queue): readonly Ask[] {
    let known = this.#candidates.get(leaf);
    if (known?.charges !== leaf.charges) {
      known = { charges: leaf.charges, asks: candidatesIn(leaf).sort(byVictimOrder) };
      this.#candidates.set(leaf, known);
    }
    return known.asks;
  }

  /** Call it when scheduling has settled, so that nothing here outlives what it describes. */
  tidy(): void {
    if (this.#candidates.size > 0) this.#candidates.clear();
    if (this.#victimCounts.size > 0) this.#victimCounts.clear();
  }

  #followLayout(): void {
    const { layoutChanges, nodes } = this.#partition;
    if (layoutChanges === this.#layoutChanges) return;
    this.#layoutChanges = layoutChanges;
    this.#victimCounts.clear();
    this.#largestNode = emptyVector();
    for (const { capacity } of nodes.values()) raiseTo(this.#largestNode, capacity);
  }
}

interface Witness {
  /** Leaves share the 31 bits, which only makes some counts be forgotten needlessly. */
  readonly bit: number;
  standing: string | undefined;
}

/** Sums up how a leaf treats this ask's demands on one node. Undefined if that depends on the exact amounts. */
export type StandingOf = (leaf: Queue) => string | undefined;

/**
 * How many victims each node needs at least, as earlier alike asks found. A count stands while its node is unchanged
 * and the leaves whose allocations were looked at keep their standing, so a burst of asks walks each node once.
 */
export class VictimCounts {
  /** By the node's place in the order of ids, like the two below. */
  readonly #evictables: unknown[];
  readonly #counts: Float32Array;
  readonly #leafBits: Int32Array;
  readonly #witnesses = new Map<Queue, Witness>();

  constructor(nodes: number) {
    this.#evictables = new Array<unknown>(nodes).fill(undefined);
    this.#counts = new Float32Array(nodes);
    this.#leafBits = new Int32Array(nodes);
  }

  /** Call it at the start of each attempt. */
  review(standingOf: StandingOf): void {
    let changed = 0;
    for (const [leaf, witness] of this.#witnesses) {
      const standing = standingOf(leaf);
      if (standing === undefined || standing !== witness.standing) changed |= witness.bit;
      witness.standing = standing;
    }
    if (changed === 0) return;
    for (let at = 0; at < this.#leafBits.length; at++)
      if (((this.#leafBits[at] ?? 0) & changed) !== 0) this.#counts[at] = 0;
  }

  atLeast(at: number, node: Node): number {
    return this.#evictables[at] === node.evictableSlot ? (this.#counts[at] ?? 0) : 0;
  }

  note(at: number, node: Node, count: number, lookedAt: readonly Ask[], standingOf: StandingOf): void {
    let bits = 0;
    for (const { application } of lookedAt) {
      const { leaf } = application;
      let witness = this.#witnesses.get(leaf);
      if (witness === undefined) {
        witness = { bit: 1 << (this.#witnesses.size % 31), standing: standingOf(leaf) };
        this.#witnesses.set(leaf, witness);
      }
      bits |= witness.bit;
    }
    this.#evictables[at] = node.evictableSlot;
    this.#counts[at] = count;
    this.#leafBits[at] = bits;
  }
}
