// Finds nodes for tasks, at a cost that follows what has changed since the last search and not the size of the cluster.
import type { PartitionConfig } from '../../config/model.js';
import type { Size } from '../../resources/size.js';
import { amountIn, emptyVector, type Vector } from '../../resources/vector.js';
import type { Ask } from '../model/ask.js';
import type { Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { World } from '../model/world.js';
import { compareText } from '../structures/lists.js';
import { ChangeLog } from './change-log.js';
import { isNodeBefore, NodeOrder, type Block } from './node-order.js';

interface Weight {
  readonly type: number;
  readonly weight: number;
}

/** Looking at this many nodes is quicker than resuming a scan that will probably find no other. */
const FEW_GAINS = 12;
const PAST_DRAIN_TIME = 'it could run past the drain time';

/** Finds nodes for asks among those that are open to any: neither drained nor reserved. */
export class NodeIndex {
  /** The nodes that are closed by a reservation. */
  readonly reserved = new Set<Node>();
  readonly searches = new Map<number | string, NodeSearch>();
  readonly #partition: Partition;
  readonly #world: World;
  readonly #order = new NodeOrder();
  #isPacking = false;
  #weights: readonly Weight[] = [];
  readonly changes = new ChangeLog();
  /** Only a gain can overturn "no node will do". */
  readonly #gains = new ChangeLog();

  readonly #roomy = { nodes: new Set<Node>(), amounts: emptyVector(), mark: -1 };
  /** How many open nodes there are of each capacity. */
  readonly #openCapacities = new Map<Size, number>();
  #byId: readonly Node[] | undefined = undefined;

  constructor(partition: Partition) {
    this.#partition = partition;
    this.#world = partition.world;
    this.sortBy(partition.config.nodeSort);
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
    const isOpen = !node.drained && node.reservations.length === 0;
    if (isOpen !== node.isOpen) this.#countOpen(node, isOpen ? 1 : -1);
    node.isOpen = isOpen;
    node.score = this.#scoreOf(node);
    this.#order.noteChange(node);
    this.changes.add(node);
    if (isGain && isOpen) this.#gains.add(node);
  }

  forgetSearches(): void {
    this.changes.forget();
    this.#gains.forget();
  }

  /** The first node in order that has room for such a task and meets its constraint. */
  firstFit(search: NodeSearch): Node | undefined {
    const memory = search.fit;
    const gains = this.#gains;
    const { nodes, amounts, mark } = this.#roomy;
    if (gains.reaches(mark, FEW_GAINS - nodes.size) && covers(search.size.amounts, amounts)) {
      let first = this.#firstChanged(search, gains, mark);
      for (const node of nodes) first = this.#earlier(first, node, search);
      return first;
    }
    const { emptyAt } = memory;
    const isAmongGains = gains.reaches(emptyAt, memory.found === undefined ? this.#scanCost() : FEW_GAINS);
    const found = isAmongGains ? this.#firstChanged(search, gains, emptyAt) : this.#resumeSearch(search);
    memory.found = found;
    if (found === undefined) memory.emptyAt = gains.mark();
    else {
      memory.searchedAt = this.changes.mark();
      memory.score = found.score;
    }
    return found;
  }

  /**
   * The first node in order that takes the ask and is not excluded. On a full cluster the only room is often on the
   * excluded nodes, so after a search that found none, only those and the nodes that have gained since are looked at.
   */
  firstFitExcept(search: NodeSearch, ask: Ask, isExcluded: (node: Node) => boolean): Node | undefined {
    const gains = this.#gains;
    const { emptyAt, excluded } = search.elsewhere;
    let nodes: Iterable<Node> = this.withRoomForAny([search.size]);
    if (gains.reaches(emptyAt, this.#scanCost())) {
      const known = new Set(excluded);
      for (let position = emptyAt; position < gains.end; position++) known.add(gains.at(position));
      nodes = [...known]
        .filter((node) => node.isOpen && node.room.fits(search.size))
        .sort((a, b) => (isNodeBefore(a, b.score, b.id) ? -1 : 1));
    }
    const passedOver: Node[] = [];
    for (const node of nodes) {
      if (isExcluded(node)) passedOver.push(node);
      else if (node.canTake(ask)) return node;
    }
    search.elsewhere = { emptyAt: gains.mark(), excluded: passedOver };
    return undefined;
  }

  /** In no order. On a full cluster they are few, and only the nodes that have gained room need to be looked at. */
  withAtLeast(least: Readonly<Vector>): ReadonlySet<Node> {
    const gains = this.#gains;
    const { nodes, amounts, mark } = this.#roomy;
    if (!gains.reaches(mark) || !covers(least, amounts)) {
      for (const node of this.#partition.nodes.values()) nodes.add(node);
      this.#world.noteNodesRead(nodes.size);
      this.#roomy.amounts = least.slice();
    } else {
      for (let position = mark; position < gains.end; position++) nodes.add(gains.at(position));
      // The bound is raised only when that pays, since lowering it again means reading every node.
      if (nodes.size > this.#scanCost()) this.#roomy.amounts = least.slice();
    }
    for (const node of nodes) if (!node.isOpen || !covers(node.room.free, this.#roomy.amounts)) nodes.delete(node);
    this.#roomy.mark = gains.mark();
    return nodes;
  }

  /** False if no open node is large enough for these amounts, even when empty. */
  mayReserve(amounts: Readonly<Vector>): boolean {
    for (const capacity of this.#openCapacities.keys()) if (covers(capacity.amounts, amounts)) return true;
    return false;
  }

  /** All nodes, drained and reserved ones included. */
  get byId(): readonly Node[] {
    return (this.#byId ??= [...this.#partition.nodes.values()].sort((a, b) => compareText(a.id, b.id)));
  }

  /** Call it when a node is added or removed, and with each sign around a change of its capacity. */
  countCapacity(node: Node, sign: 1 | -1): void {
    this.#byId = undefined;
    if (node.isOpen) this.#countOpen(node, sign);
  }

  #countOpen({ capacity }: Node, sign: 1 | -1): void {
    const count = (this.#openCapacities.get(capacity) ?? 0) + sign;
    if (count > 0) this.#openCapacities.set(capacity, count);
    else this.#openCapacities.delete(capacity);
  }

  /** The search that all pending asks of this size, constraint and `holdMs` share. Give it back with `releaseSearch`. */
  acquireSearch({ size, constraint }: Ask, holdMs: number): NodeSearch {
    const key = constraint === undefined && holdMs === 0 ? size.id : `${size.id} ${holdMs} ${constraint ?? '\0'}`;
    let search = this.searches.get(key);
    if (search === undefined) this.searches.set(key, (search = new NodeSearch(key, size, constraint, holdMs)));
    search.users++;
    return search;
  }

  releaseSearch(search: NodeSearch): void {
    if (--search.users === 0) this.searches.delete(search.key);
  }

  /** How many tasks of the size the nodes have room for, up to `most`. */
  countRoom(size: Size, most: number): number {
    let count = 0;
    for (const { nodes, most: room } of this.#order.blocks) {
      for (let at = size.fitsIn(room) ? 0 : nodes.length; at < nodes.length; at++) {
        if ((count += (nodes[at] as Node).room.times(size)) >= most) return most;
      }
    }
    return count;
  }

  /** In order. Nothing may change while they are read. */
  *withRoomForAny(sizes: readonly Size[]): Generator<Node, void> {
    for (const block of this.#order.blocks) {
      if (!sizes.some((size) => size.fitsIn(block.most))) continue;
      for (const node of block.nodes) if (sizes.some((size) => node.room.fits(size))) yield node;
      block.tighten();
      this.#world.noteNodesRead(block.nodes.length);
    }
  }

  /** About how many nodes could be looked at for the cost of a scan, which skips most blocks. */
  #scanCost(): number {
    return 64 + (this.#world.nodes.size >> 3);
  }

  #resumeSearch(search: NodeSearch): Node | undefined {
    const { searchedAt, found, score } = search.fit;
    if (found === undefined) return this.#scan(search, 0, 0, undefined);
    const head = this.#order.blocks[0]?.nodes[0];
    if (head === undefined || this.#accepts(head, search)) return head;
    if (!this.changes.reaches(searchedAt, this.#scanCost())) return this.#scan(search, 0, 0, undefined);
    const changed = this.#firstChanged(search, this.changes, searchedAt);
    if (changed !== undefined && isNodeBefore(changed, score, found.id)) return changed;
    const blockIndex = this.#order.blockAt(score, found.id);
    const block = this.#order.blocks[blockIndex];
    return block === undefined ? changed : this.#scan(search, blockIndex, block.indexOf(score, found.id), changed);
  }

  #firstChanged(search: NodeSearch, log: ChangeLog, since: number): Node | undefined {
    let first: Node | undefined;
    for (let position = log.end - 1; position >= since; position--)
      first = this.#earlier(first, log.at(position), search);
    return first;
  }

  #earlier(first: Node | undefined, node: Node, search: NodeSearch): Node | undefined {
    const isEarlier = node.isOpen && (first === undefined || isNodeBefore(node, first.score, first.id));
    return isEarlier && this.#accepts(node, search) ? node : first;
  }

  /** Looks from the given place on, for a node that comes before `rival`. */
  #scan(search: NodeSearch, firstBlock: number, firstIndex: number, rival: Node | undefined): Node | undefined {
    const { blocks } = this.#order;
    for (let blockIndex = firstBlock; blockIndex < blocks.length; blockIndex++) {
      const block = blocks[blockIndex] as Block;
      if (rival !== undefined && !isNodeBefore(block.nodes[0] as Node, rival.score, rival.id)) break;
      if (!search.size.fitsIn(block.most)) continue;
      for (let at = blockIndex === firstBlock ? firstIndex : 0; at < block.nodes.length; at++) {
        const node = block.nodes[at] as Node;
        if (this.#accepts(node, search))
          return rival !== undefined && isNodeBefore(rival, node.score, node.id) ? rival : node;
      }
      block.tighten();
      this.#world.noteNodesRead(block.nodes.length);
    }
    return rival;
  }

  canReserveFor(search: NodeSearch): boolean {
    const memory = search.reservable;
    const { emptyAt, found } = memory;
    if (found !== undefined && this.#isReservable(found, search)) return true;
    const gains = this.#gains;
    memory.emptyAt = gains.mark();
    memory.found = undefined;
    if (found !== undefined || !gains.reaches(emptyAt)) {
      for (const { nodes } of this.#order.blocks)
        memory.found ??= nodes.find((node) => this.#isReservable(node, search));
    } else {
      for (let position = gains.end - 1; position >= emptyAt && memory.found === undefined; position--) {
        if (this.#isReservable(gains.at(position), search)) memory.found = gains.at(position);
      }
    }
    return memory.found !== undefined;
  }

  /** The node that would have the least left over, and of those the first in order. */
  bestToReserve(search: NodeSearch, accepts?: (node: Node) => boolean): Node | undefined {
    let best: Node | undefined;
    let least = Infinity;
    for (const { nodes } of this.#order.blocks) {
      for (const node of nodes) {
        const leftOver = leftOverOn(node, search.size);
        if (leftOver >= least || !this.#isReservable(node, search) || accepts?.(node) === false) continue;
        if (leftOver === 0) return node;
        best = node;
        least = leftOver;
      }
      this.#world.noteNodesRead(nodes.length);
    }
    return best;
  }

  #accepts(node: Node, search: NodeSearch): boolean {
    if (!node.room.fits(search.size)) return false;
    if (!node.staysOpenFor(search.holdMs)) {
      search.refusal = PAST_DRAIN_TIME;
      return false;
    }
    if (search.constraint === undefined) return true;
    search.refusal = this.#world.constraints?.refusal(search.constraint, node.id, 'allocate');
    return search.refusal === undefined;
  }

  #isReservable(node: Node, { size, constraint, holdMs }: NodeSearch): boolean {
    return (
      node.isOpen && node.staysOpenFor(holdMs) && node.couldBeFreedFor(size) && node.allows(constraint, 'allocate')
    );
  }

  #scoreOf({ capacity, room: { free: available } }: Node): number {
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

export function nodeIndexOf(partition: Partition): NodeIndex {
  return (partition.nodeIndexSlot as NodeIndex | undefined) ?? (partition.nodeIndexSlot = new NodeIndex(partition));
}

/** Whether the room has at least every positive amount of those wanted. */
export function covers(room: Readonly<Vector>, wanted: Readonly<Vector>): boolean {
  for (let type = 0; type < wanted.length; type++) {
    const amount = wanted[type] as number;
    if (amount > 0 && amountIn(room, type) < amount) return false;
  }
  return true;
}

function leftOverOn({ room: { free: available }, partition }: Node, size: Size): number {
  let sum = 0;
  for (let type = 0; type < available.length; type++) {
    const room = available[type] as number;
    if (room > 0 && !partition.world.types.isModel(type)) sum += Math.max(0, (room - size.of(type)) / room);
  }
  return sum;
}

/** What is known from the last search for a node: none before `found`, or none at all, would do. */
export class SearchMemory {
  /** The mark in the log of changes, at that search. */
  searchedAt = -1;
  found: Node | undefined = undefined;
  /** The score that `found` then had. */
  score = NaN;
  /** The mark in the log of gains, at the last search that found nothing. Only nodes that have gained since can do. */
  emptyAt = -1;
}

const NEVER_EMPTY: { readonly emptyAt: number; readonly excluded: readonly Node[] } = { emptyAt: -1, excluded: [] };

/** The search for a node for tasks of one size and constraint. It resumes where it last ended. */
export class NodeSearch {
  readonly key: number | string;
  readonly size: Size;
  readonly constraint: string | undefined;
  /** For how long such a task could hold its room. Zero while no node has a drain time. */
  readonly holdMs: number;
  fit = new SearchMemory();
  reservable = new SearchMemory();
  /** The last `firstFitExcept` that found nothing: its mark in the log of gains, and the nodes with room that it left out. */
  elsewhere = NEVER_EMPTY;
  /** What the back end last said of a node that had room. */
  refusal: string | undefined = undefined;
  /** How many classes of pending asks share it. */
  users = 0;

  constructor(key: number | string, size: Size, constraint: string | undefined, holdMs: number) {
    this.key = key;
    this.holdMs = holdMs;
    this.size = size;
    this.constraint = constraint;
  }

  forget(): void {
    this.fit = new SearchMemory();
    this.reservable = new SearchMemory();
    this.elsewhere = NEVER_EMPTY;
  }
}
