// Finds a node on which a task costs little, in a time that does not grow with the cluster. For each kind of GPU, the
// nodes are on shelves: one for each size of gap, and one for each number of whole cards. A search samples the shelves
// whose cards suit the task best. That packs almost as tightly as trying every node, which it does on a small cluster.
import { WHOLE_GPU } from '../../../resources/gpus.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import { suits } from '../../model/cards.js';
import type { Node } from '../../model/node.js';
import type { Partition } from '../../model/partition.js';
import { compareText, insertAt, partitionPoint, removeAt } from '../../structures/lists.js';
import type { Measure, Need } from './measure.js';
import { stocksOf, type Stock } from './stock.js';

/** A shelf is cut into so many parts, and each gives one candidate. A cluster of up to 64 nodes has a part for each. */
const partsFor = (nodes: number): number => Math.max(1, Math.floor(4096 / nodes));
/** For each kind, ever worse gaps are tried until they have given this many candidates. */
const candidatesFor = (parts: number): number => 2 * parts + 2;
/** Nodes with more whole cards than this share a shelf. */
const MOST_WHOLE = 16;
/** A prime, so that one search after another begins all over each part. */
const STRIDE = 7919;

export interface Search {
  readonly measure: Measure;
  readonly need: Need;
  readonly accepts: (node: Node) => boolean;
  /** How many nodes are wanted. The sample grows with it. */
  readonly count: number;
  /** It decides where in each part the search begins. */
  readonly turn: number;
  /** How many nodes of a part are looked at for one that will do. */
  readonly looks: number;
}

export interface Choice {
  readonly stock: Stock;
  /** What is free of the cards to take. */
  readonly free: number;
  /** In whole thousandths of a GPU. */
  readonly cost: number;
  readonly shelf: readonly Stock[];
}

interface Kind {
  /** Any of its stocks. */
  readonly example: Stock;
  /** Each is in the node order. See `shelvesOf` for their numbers. */
  readonly shelves: (Stock[] | undefined)[];
  stocks: number;
  /** How many more candidates the present search wants of it. */
  wanted: number;
}

export class StockIndex {
  readonly #partition: Partition;
  readonly #kinds = new Map<string, Kind>();
  /** How many stocks have a card with that much free, so that a search passes quickly over the gaps that none has. */
  readonly #withFree = new Int32Array(WHOLE_GPU + 1);
  readonly #stocksOf = new Map<Node, readonly Stock[]>();
  /** In the node index's log of changes. */
  #mark = -1;

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  /** The best first. It depends on the state of the open nodes alone, and not on how they came to it, so a copy finds the same. */
  cheapest(search: Search): readonly Choice[] {
    this.#catchUp();
    const sample = new Sample(search, search.count * partsFor(this.#partition.nodes.size));
    // Nothing is better for a task without GPUs than a node without them.
    if (search.need.gpus === undefined) sample.addFirstOf(this.#kinds.get('')?.shelves[0] ?? []);
    if (sample.best === undefined) this.#sampleShelves(search, sample);
    this.#partition.world.noteNodesRead(sample.nodesRead);
    return sample.ranked();
  }

  #sampleShelves({ measure, need: { gpus } }: Search, sample: Sample): void {
    const kinds = [...this.#kinds.values()].filter(
      ({ example }) => gpus === undefined || (suits(example, gpus) && (example.isShareable || gpus.each === WHOLE_GPU)),
    );
    for (const kind of kinds) kind.wanted = candidatesFor(sample.parts);
    const gaps = measure.bestGapsFor(gpus?.each ?? 0);
    const withFree = this.#withFree;
    for (let at = 0, unmet = kinds.length; at < gaps.length && unmet > 0; at++) {
      const free = gaps[at] as number;
      if (withFree[free] === 0) continue;
      const first = free < WHOLE_GPU ? free : WHOLE_GPU + Math.min(gpus?.cards ?? 1, MOST_WHOLE);
      const last = free < WHOLE_GPU ? free : WHOLE_GPU + MOST_WHOLE;
      for (const kind of kinds) {
        if (kind.wanted <= 0) continue;
        for (let number = first; number <= last; number++) {
          const shelf = kind.shelves[number];
          if (shelf !== undefined && shelf.length > 0) kind.wanted -= sample.add(shelf, free);
        }
        if (kind.wanted <= 0) unmet--;
      }
    }
    sample.addHead();
  }

  #catchUp(): void {
    const index = nodeIndexOf(this.#partition);
    const { changes } = index;
    if (changes.reaches(this.#mark)) for (let at = this.#mark; at < changes.end; at++) this.#refile(changes.at(at));
    else {
      this.#kinds.clear();
      this.#withFree.fill(0);
      this.#stocksOf.clear();
      for (const node of index.byId) this.#refile(node);
    }
    this.#mark = changes.mark();
  }

  #refile(node: Node): void {
    for (const stock of this.#stocksOf.get(node) ?? []) this.#file(stock, -1);
    const stocks = node.isOpen ? stocksOf(node) : [];
    for (const stock of stocks) this.#file(stock, 1);
    if (node.isOpen) this.#stocksOf.set(node, stocks);
    else this.#stocksOf.delete(node);
  }

  #file(stock: Stock, sign: 1 | -1): void {
    let kind = this.#kinds.get(stock.kind);
    if (kind === undefined) {
      const shelves = Array.from({ length: WHOLE_GPU + MOST_WHOLE + 1 }, () => undefined);
      this.#kinds.set(stock.kind, (kind = { example: stock, shelves, stocks: 0, wanted: 0 }));
    }
    for (const number of shelvesOf(stock)) {
      const shelf = (kind.shelves[number] ??= []);
      if (sign > 0) insertAt(shelf, partitionPoint(shelf, stock, isBefore), stock);
      else removeAt(shelf, shelf.indexOf(stock));
      (this.#withFree[Math.min(number, WHOLE_GPU)] as number) += sign;
    }
    if ((kind.stocks += sign) === 0) this.#kinds.delete(stock.kind);
  }
}

/** That of each size of gap that it has, and 1,000 plus its whole cards. With nothing free it is on shelf 0. */
function shelvesOf({ gaps, wholeCards, free }: Stock): number[] {
  const numbers = gaps.filter((gap, at) => at === 0 || gap !== gaps[at - 1]);
  if (wholeCards > 0) numbers.push(WHOLE_GPU + Math.min(wholeCards, MOST_WHOLE));
  return free === 0 ? [0] : numbers;
}

function isBefore(a: Stock, b: Stock): boolean {
  return a.score < b.score || (a.score === b.score && a.node.id < b.node.id);
}

/** The candidates of one search, and the best of them. */
class Sample {
  best: Choice | undefined = undefined;
  nodesRead = 0;
  readonly parts: number;
  readonly #search: Search;
  /** They are kept only if several nodes are wanted. */
  readonly #all: Choice[] = [];

  constructor(search: Search, parts: number) {
    this.#search = search;
    this.parts = parts;
  }

  addFirstOf(shelf: readonly Stock[]): void {
    let left = this.#search.count;
    shelf.some((stock) => this.#try(stock, 0, shelf) && --left === 0);
  }

  /** A node with several gaps may come more than once. */
  ranked(): readonly Choice[] {
    const { count } = this.#search;
    if (count > 1) return this.#all.sort(compareChoices).slice(0, count);
    return this.best === undefined ? [] : [this.best];
  }

  /** Returns how many candidates the shelf gave. */
  add(shelf: readonly Stock[], free: number): number {
    const parts = Math.min(this.parts, shelf.length);
    let found = 0;
    for (let part = 0; part < parts; part++) {
      const from = Math.floor((part * shelf.length) / parts);
      const length = Math.floor(((part + 1) * shelf.length) / parts) - from;
      found += this.#addFrom(shelf, from, length, (this.#search.turn * STRIDE) % length, free);
    }
    return found;
  }

  /** Tries the first node on the shelf of the best, so that the node order decides among nodes that are all alike. */
  addHead(): void {
    if (this.best !== undefined) this.#addFrom(this.best.shelf, 0, this.best.shelf.length, 0, this.best.free);
  }

  #addFrom(shelf: readonly Stock[], from: number, length: number, offset: number, free: number): number {
    const looks = Math.min(length, this.#search.looks);
    for (let look = 0; look < looks; look++)
      if (this.#try(shelf[from + ((offset + look) % length)] as Stock, free, shelf)) return 1;
    return 0;
  }

  /** Returns whether the node counts as a candidate. */
  #try(stock: Stock, free: number, shelf: readonly Stock[]): boolean {
    const { measure, need, accepts } = this.#search;
    this.nodesRead++;
    if (stock.vcore < need.vcore || stock.mebibytes < need.mebibytes) return false;
    if (free === WHOLE_GPU && stock.wholeCards < (need.gpus?.cards ?? 0)) return false;
    if (!accepts(stock.node)) return false;
    const choice = { stock, free, cost: measure.costOf(stock, need, free), shelf };
    if (this.best === undefined || compareChoices(choice, this.best) < 0) this.best = choice;
    if (this.#search.count > 1) this.#all.push(choice);
    return true;
  }
}

/** At equal cost, fewer free GPUs go first, which keeps the others together. Then fewer GPUs in all, and then the node order. */
function compareChoices({ cost, stock, free }: Choice, other: Choice): number {
  const order = cost - other.cost || stock.free - other.stock.free || stock.cards - other.stock.cards;
  if (order !== 0) return order;
  if (stock.node !== other.stock.node) return isBefore(stock, other.stock) ? -1 : 1;
  return free - other.free || compareText(stock.kind, other.stock.kind);
}
