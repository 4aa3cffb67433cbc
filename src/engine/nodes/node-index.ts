import type { PartitionConfig } from '../../config/model.js';
import type { Size } from '../../resources/size.js';
import { amountIn } from '../../resources/vector.js';
import { timesIn } from './room.js';
import type { World } from '../world.js';
import { ChangeLog } from './change-log.js';
import type { Kind } from './kind.js';
import { isBefore, NodeOrder, type Block } from './node-order.js';
import type { Node } from './node.js';

interface Weight {
  readonly type: number;
  readonly weight: number;
}

/** Looking at this many nodes is quicker than resuming a scan that will probably find no other. */
const FEW_GAINS = 12;

/** Finds nodes for asks among those that are open to any: neither drained nor reserved. */
export class NodeIndex {
  /** The nodes that are closed by a reservation. */
  readonly reserved = new Set<Node>();
  readonly #world: World;
  readonly #order = new NodeOrder();
  #isPacking = false;
  #weights: readonly Weight[] = [];
  readonly #changes = new ChangeLog();
  /** Only a gain can overturn "no node will do". */
  readonly #gains = new ChangeLog();

  constructor(world: World, sort: PartitionConfig['nodeSort']) {
    this.#world = world;
    this.sortBy(sort);
  }

  sortBy({ policy, weights }: PartitionConfig['nodeSort']): void {
    this.#isPacking = policy === 'binpacking';
    this.#weights = Object.entries(weights)
      .filter(([, weight]) => weight > 0)
      .map(([name, weight]) => ({ type: this.#world.types.intern(name), weight }));
    for (const node of this.#order.blocks.flatMap((block) => block.nodes)) this.update(node, true);
    this.forgetSearches();
  }

  /** Call it after any change to the node. A gain is a change that may let it take an ask that it could not before. */
  update(node: Node, isGain: boolean): void {
    node.isOpen = !node.drained && node.reservations.length === 0;
    node.score = this.#scoreOf(node);
    this.#order.noteChange(node);
    if (!node.isOpen) return;
    this.#changes.add(node);
    if (isGain) this.#gains.add(node);
  }

  forgetSearches(): void {
    this.#changes.forget();
    this.#gains.forget();
  }

  /** The first node in order that has room for the kind and meets its constraint. */
  firstFit(kind: Kind): Node | undefined {
    const memory = kind.fit;
    const gains = this.#gains;
    const { emptyAt } = memory;
    const isAmongGains = gains.reaches(emptyAt, memory.found === undefined ? this.#scanCost : FEW_GAINS);
    const found = isAmongGains ? this.#firstChanged(kind, gains, emptyAt) : this.#resumeSearch(kind);
    memory.found = found;
    if (found === undefined) memory.emptyAt = gains.mark();
    else {
      memory.searchedAt = this.#changes.mark();
      memory.score = found.score;
    }
    return found;
  }

  /** How many of the kind's size the open nodes hold. It stops counting at `enough`. */
  countRoom(kind: Kind, enough: number): number {
    const { size, scarce } = kind;
    const gains = this.#gains;
    let candidates: Iterable<Node>;
    if (scarce !== undefined && gains.reaches(scarce.at, this.#scanCost)) {
      const known = new Set(scarce.nodes);
      for (let position = scarce.at; position < gains.end; position++) known.add(gains.at(position));
      candidates = known;
    } else candidates = this.withRoomForAny([size]);
    const nodes = new Set<Node>();
    let count = 0;
    for (const node of candidates) {
      const times = node.isOpen ? timesIn(node.available, size) : 0;
      if (times > 0) nodes.add(node);
      count += times;
      if (count >= enough) return enough;
    }
    kind.scarce = { nodes, at: gains.mark() };
    return count;
  }

  /** In order. Nothing may change while they are read. */
  *withRoomForAny(sizes: readonly Size[]): Generator<Node, void> {
    for (const block of this.#order.blocks) {
      if (!sizes.some((size) => size.fitsIn(block.most))) continue;
      for (const node of block.nodes) if (sizes.some((size) => size.fitsIn(node.available))) yield node;
      block.tighten();
      this.#world.noteNodesRead(block.nodes.length);
    }
  }

  /** About how many nodes could be looked at for the cost of a scan, which skips most blocks. */
  get #scanCost(): number {
    return 64 + (this.#world.nodes.size >> 3);
  }

  #resumeSearch(kind: Kind): Node | undefined {
    const { searchedAt, found, score } = kind.fit;
    if (found === undefined) return this.#scan(kind, 0, 0, undefined);
    const head = this.#order.blocks[0]?.nodes[0];
    if (head === undefined || this.#accepts(head, kind)) return head;
    if (!this.#changes.reaches(searchedAt, this.#scanCost)) return this.#scan(kind, 0, 0, undefined);
    const changed = this.#firstChanged(kind, this.#changes, searchedAt);
    if (changed !== undefined && isBefore(changed, score, found.id)) return changed;
    const blockIndex = this.#order.blockAt(score, found.id);
    const block = this.#order.blocks[blockIndex];
    return block === undefined
      ? changed
      : this.#scan(kind, blockIndex, this.#order.indexIn(block, score, found.id), changed);
  }

  #firstChanged(kind: Kind, log: ChangeLog, since: number): Node | undefined {
    let first: Node | undefined;
    for (let position = log.end - 1; position >= since; position--) {
      const node = log.at(position);
      if (!node.isOpen || (first !== undefined && !isBefore(node, first.score, first.id))) continue;
      if (this.#accepts(node, kind)) first = node;
    }
    return first;
  }

  /** Looks from the given place on, for a node that comes before `rival`. */
  #scan(kind: Kind, firstBlock: number, firstIndex: number, rival: Node | undefined): Node | undefined {
    const { blocks } = this.#order;
    for (let blockIndex = firstBlock; blockIndex < blocks.length; blockIndex++) {
      const block = blocks[blockIndex] as Block;
      if (rival !== undefined && !isBefore(block.nodes[0] as Node, rival.score, rival.id)) break;
      if (!kind.size.fitsIn(block.most)) continue;
      for (let at = blockIndex === firstBlock ? firstIndex : 0; at < block.nodes.length; at++) {
        const node = block.nodes[at] as Node;
        if (this.#accepts(node, kind))
          return rival !== undefined && isBefore(rival, node.score, node.id) ? rival : node;
      }
      block.tighten();
      this.#world.noteNodesRead(block.nodes.length);
    }
    return rival;
  }

  canReserveFor(kind: Kind): boolean {
    const memory = kind.reservable;
    const { emptyAt, found } = memory;
    if (found !== undefined && this.#isReservable(found, kind)) return true;
    const gains = this.#gains;
    memory.emptyAt = gains.mark();
    memory.found = undefined;
    if (found !== undefined || !gains.reaches(emptyAt)) {
      for (const { nodes } of this.#order.blocks) memory.found ??= nodes.find((node) => this.#isReservable(node, kind));
    } else {
      for (let position = gains.end - 1; position >= emptyAt && memory.found === undefined; position--) {
        if (this.#isReservable(gains.at(position), kind)) memory.found = gains.at(position);
      }
    }
    return memory.found !== undefined;
  }

  /** The node that would have the least left over, and of those the first in order. */
  bestToReserve(kind: Kind): Node | undefined {
    let best: Node | undefined;
    let least = Infinity;
    for (const { nodes } of this.#order.blocks) {
      for (const node of nodes) {
        const leftOver = leftOverOn(node, kind.size);
        if (leftOver >= least || !this.#isReservable(node, kind)) continue;
        if (leftOver === 0) return node;
        best = node;
        least = leftOver;
      }
      this.#world.noteNodesRead(nodes.length);
    }
    return best;
  }

  #accepts(node: Node, kind: Kind): boolean {
    if (!kind.size.fitsIn(node.available)) return false;
    if (kind.constraint === undefined) return true;
    kind.refusal = this.#world.constraints?.refusal(kind.constraint, node.id, 'allocate');
    return kind.refusal === undefined;
  }

  #isReservable(node: Node, { size, constraint }: Kind): boolean {
    return node.isOpen && node.couldBeFreedFor(size) && isAllowed(node, constraint, 'allocate');
  }

  #scoreOf({ capacity, available }: Node): number {
    let sum = 0;
    let totalWeight = 0;
    const weights = this.#weights;
    for (let at = 0; at < weights.length; at++) {
      const { type, weight } = weights[at] as Weight;
      const whole = capacity.of(type);
      if (whole === 0) continue;
      sum += weight * (1 - amountIn(available, type) / whole);
      totalWeight += weight;
    }
    const utilisation = totalWeight > 0 ? sum / totalWeight : 0;
    return this.#isPacking ? 1 - utilisation : utilisation;
  }
}

export function isAllowed(node: Node, constraint: string | undefined, mode: 'allocate' | 'vacant'): boolean {
  return constraint === undefined || node.partition.world.constraints?.refusal(constraint, node.id, mode) === undefined;
}

function leftOverOn({ available }: Node, size: Size): number {
  let sum = 0;
  for (let type = 0; type < available.length; type++) {
    const room = available[type] as number;
    if (room > 0) sum += Math.max(0, (room - size.of(type)) / room);
  }
  return sum;
}
