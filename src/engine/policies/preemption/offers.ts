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
import { compareText, emptyList } from '../../structures/lists.js';
import { unusedGuarantee } from './guarantees.js';

export class Offers {
  /** The key is a job's priority, negated. */
  readonly openings: Openings;
  /** That of each opening. */
  readonly #nodes = emptyList<Node>();
  /** Fences and offsets shift priorities between queues, and then they are left out of account here. */
  readonly #goesByPriority: boolean;

  constructor({ world, root, queues }: Partition) {
    this.openings = new Openings().reset(world.types.count, workOf(root).least(MAIN_PASS).amounts);
    this.#goesByPriority = [...queues.values()].every(
      ({ settings }) => !settings.priorityFence && settings.priorityOffset === 0,
    );
  }

  admit({ amounts, count, priority }: Shape): boolean {
    return this.openings.admit(amounts, count, -priority);
  }

  /** Those on which a task of the shape might find room, in order of their ids. */
  nodesFor({ amounts, priority }: Shape): Node[] {
    return this.openings
      .rowsFor(amounts, -priority)
      .map((row) => this.#nodes[row] as Node)
      .sort((a, b) => compareText(a.id, b.id));
  }

  /** The victims come in order of priority. Those that are larger than `most` are passed over. Returns its openings' first index. */
  add(node: Node, victims: readonly Ask[], most?: Readonly<Vector>): number {
    const start = this.#nodes.length;
    if (node.drained) return start;
    const room = (node.leaving > 0 || node.hasForeign ? evictableOn(node).eventualRoom : node.room).free.slice();
    let until = Infinity;
    for (let at = 0; at < victims.length; at++) {
      const { size, priority } = victims[at] as Ask;
      if (most !== undefined && !size.fitsIn(most)) continue;
      const key = this.#goesByPriority ? -priority : Infinity;
      if (key < until && this.openings.add(room, key, until)) this.#nodes.push(node);
      until = key;
      addTo(room, size, 1);
    }
    if (this.openings.add(room, -Infinity, until)) this.#nodes.push(node);
    return start;
  }

  remove(node: Node, start: number): void {
    for (let at = start; this.#nodes[at] === node; at++) this.openings.close(at);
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

/** Keeps the offers up to date, by looking again only at the queues and the nodes that have changed. */
export class OfferCache {
  readonly #partition: Partition;
  readonly #queues = new Map<Queue, { readonly usageChanges: number; readonly victims: readonly Ask[] }>();
  readonly #victims = new Set<Ask>();
  readonly #nodes = new Map<Node, { readonly victims: readonly Ask[]; readonly start: number }>();
  #offers: Offers | undefined = undefined;
  /** The partition's count, and the number of openings, when they were last made afresh. */
  #layoutChanges = -1;
  #firstSize = 0;
  /** The clock's version and the mark in the log of changed nodes, when they were last brought up to date. */
  #version = -1;
  #mark = -1;

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  get offers(): Offers {
    const partition = this.#partition;
    const { world, queues, nodes, layoutChanges } = partition;
    const { changes } = nodeIndexOf(partition);
    const { amounts } = workOf(partition.root).least(MAIN_PASS);
    let offers =
      this.#layoutChanges === layoutChanges && this.#offers?.openings.isValidFor(amounts, world.types.count)
        ? this.#offers
        : undefined;
    if (offers !== undefined && this.#version === world.clock.version) return offers;
    // Closed openings pile up.
    if (!changes.reaches(this.#mark) || (offers?.openings.size ?? 0) > 2 * this.#firstSize + 64) offers = undefined;
    const changed = new Set(offers === undefined ? nodes.values() : []);
    if (offers === undefined) for (const known of [this.#queues, this.#victims, this.#nodes]) known.clear();
    else for (let position = this.#mark; position < changes.end; position++) changed.add(changes.at(position));
    for (const queue of queues.values())
      if (this.#queues.get(queue)?.usageChanges !== queue.usageChanges) this.#review(queue, changed);

    this.#offers = offers ?? new Offers(partition);
    for (const node of changed) this.#renew(node, this.#offers);
    if (offers === undefined) this.#firstSize = this.#offers.openings.size;
    world.noteNodesRead(changed.size);
    this.#layoutChanges = layoutChanges;
    this.#version = world.clock.version;
    this.#mark = changes.mark();
    return this.#offers;
  }

  /** The offers that are left to a job which takes no victim larger than that. Call it while `offers` is up to date. */
  within(most: Readonly<Vector>): Offers {
    const offers = new Offers(this.#partition);
    this.#nodes.forEach(({ victims }, node) => offers.add(node, victims, most));
    this.#partition.world.noteNodesRead(this.#nodes.size);
    return offers;
  }

  /** Notes the nodes of the allocations that have become possible victims, or have ceased to be. */
  #review(queue: Queue, changed: Set<Node>): void {
    const victims = possibleVictimsIn(queue);
    const gone = new Set(this.#queues.get(queue)?.victims);
    this.#queues.set(queue, { usageChanges: queue.usageChanges, victims });
    for (const ask of victims) {
      if (gone.delete(ask)) continue;
      this.#victims.add(ask);
      changed.add(ask.node as Node);
    }
    for (const ask of gone) if (this.#victims.delete(ask) && ask.node !== undefined) changed.add(ask.node);
  }

  #renew(node: Node, offers: Offers): void {
    const known = this.#nodes.get(node);
    if (known !== undefined) offers.remove(node, known.start);
    const victims = emptyList<Ask>();
    for (const ask of node.allocations) {
      if (!this.#victims.has(ask)) continue;
      let at = victims.length;
      for (; at > 0 && (victims[at - 1] as Ask).priority > ask.priority; at--) victims[at] = victims[at - 1] as Ask;
      victims[at] = ask;
    }
    this.#nodes.set(node, { victims, start: offers.add(node, victims) });
  }
}
