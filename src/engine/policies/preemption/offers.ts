// What preemption could free on each node. It is an upper bound, which rules out most jobs without an attempt.
import type { Size } from '../../../resources/size.js';
import type { Vector } from '../../../resources/vector.js';
import { candidatesIn, evictableOn, isCandidate } from '../../ledger/evictable.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import { Openings } from '../../ledger/openings.js';
import type { Ask } from '../../model/ask.js';
import type { Node } from '../../model/node.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { addTo } from '../../model/room.js';
import { lossFrom } from '../../model/whole-gang.js';
import { MAIN_PASS, type Shape } from '../../pending/classes.js';
import { workOf } from '../../pending/pending-queue.js';
import { emptyList } from '../../structures/lists.js';
import { unusedGuarantee } from './guarantees.js';

const NO_VICTIMS = emptyList<Ask>();

/** It holds until the engine next changes. */
export class Offers {
  readonly victims: readonly Ask[];
  /** That of each opening, in order of their ids. */
  readonly #nodes = emptyList<Node>();
  /** The key is a job's priority, negated. */
  readonly openings: Openings;
  /** Fences and offsets shift priorities between queues, and then they are left out of account here. */
  readonly #goesByPriority: boolean;

  constructor(partition: Partition, victims: readonly Ask[]) {
    this.victims = victims;
    this.openings = new Openings(partition.world.types.count, workOf(partition.root).least(MAIN_PASS).amounts);
    this.#goesByPriority = [...partition.queues.values()].every(
      ({ settings }) => !settings.priorityFence && settings.priorityOffset === 0,
    );
    const byNode = new Map<Node | undefined, Ask[]>();
    for (const victim of victims)
      if (byNode.get(victim.node)?.push(victim) === undefined) byNode.set(victim.node, [victim]);
    for (const node of nodeIndexOf(partition).byId) {
      const free = node.leaving > 0 || node.hasForeign ? evictableOn(node).eventualRoom : node.room.free;
      if (!node.drained) this.#add(node, free, byNode.get(node) ?? NO_VICTIMS);
    }
    partition.world.noteNodesRead(partition.nodes.size);
  }

  admit({ amounts, count, priority }: Shape): boolean {
    return this.openings.admit(amounts, count, -priority);
  }

  /** Those on which a task of the shape might find room. */
  nodesFor({ amounts, priority }: Shape): Node[] {
    return this.openings.rowsFor(amounts, -priority).map((row) => this.#nodes[row] as Node);
  }

  #add(node: Node, free: Readonly<Vector>, victims: Ask[]): void {
    const room = victims.length > 0 ? free.slice() : (free as Vector);
    let until = Infinity;
    for (const victim of victims.length > 1 ? victims.sort((a, b) => a.priority - b.priority) : victims) {
      const key = this.#keyOf(victim);
      if (key < until) this.#addRow(node, room, key, until);
      until = key;
      addTo(room, victim.size, 1);
    }
    this.#addRow(node, room, -Infinity, until);
  }

  #addRow(node: Node, room: Readonly<Vector>, from: number, until: number): void {
    if (this.openings.add(room, from, until)) this.#nodes.push(node);
  }

  #keyOf({ priority }: Ask): number {
    return this.#goesByPriority ? -priority : Infinity;
  }
}

/** At least every allocation that any job could take from the queue, and few more where only leaves have guarantees. */
function possibleVictimsIn(queue: Queue): Ask[] {
  const { allocations, settings, lineage, guaranteed, children } = queue;
  if (settings.preemptionPolicy === 'disabled') return [];
  const hasOnlyOwn =
    guaranteed.isSet && children.size === 0 && lineage.every((above) => above === queue || !above.guaranteed.isSet);
  if (!hasOnlyOwn) return candidatesIn(queue);
  const excess = guaranteed.types
    .map((type) => ({ type, amount: -unusedGuarantee(queue, type) }))
    .filter(({ amount }) => amount > 0);
  const canSpare = (loss: Size): boolean =>
    excess.some(({ type, amount }) => loss.of(type) > 0 && loss.of(type) <= amount);
  return excess.length === 0
    ? []
    : allocations.filter((allocation) => canSpare(lossFrom(allocation)) && isCandidate(allocation));
}

/** Keeps the offers, and each queue's part in them, for as long as they hold. */
export class OfferCache {
  readonly #partition: Partition;
  readonly #victims = new WeakMap<Queue, { readonly stamp: number; readonly asks: readonly Ask[] }>();
  #offers: Offers | undefined = undefined;
  #version = -1;

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  get offers(): Offers {
    const { world, queues, layoutChanges } = this.#partition;
    const least = workOf(this.#partition.root).least(MAIN_PASS).amounts;
    if (this.#offers !== undefined && this.#version === world.clock.version && this.#offers.openings.isValidFor(least))
      return this.#offers;
    const victims: Ask[] = [];
    for (const queue of queues.values()) {
      const stamp = queue.usageChanges + layoutChanges;
      let known = this.#victims.get(queue);
      if (known?.stamp !== stamp) this.#victims.set(queue, (known = { stamp, asks: possibleVictimsIn(queue) }));
      for (const victim of known.asks) victims.push(victim);
    }
    this.#version = world.clock.version;
    return (this.#offers = new Offers(this.#partition, victims));
  }
}
