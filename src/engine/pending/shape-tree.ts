// A k-d tree of classes by what they need. It finds the first class in order of service that passes a search, without
// looking at the thousands that are too large or too long for the room there is. Each box of the tree knows the least
// that any class in it needs, and which of them is served first.
import { amountIn } from '../../resources/vector.js';
import type { Queue } from '../model/queue.js';
import { emptyList, removeAt } from '../structures/lists.js';
import { Shape, type AskClass } from './classes.js';
import {
  comparePriorities,
  compareRanks,
  emptyRank,
  isPositionBefore,
  isRankedBefore,
  type Position,
  type Rank,
} from './order.js';

/** A question to the pending queue: which is the first class that can do something? */
export abstract class Search {
  /** The best answer so far, with the shape of its class. */
  found: Position | undefined = undefined;
  foundShape: Shape | undefined = undefined;
  /** A search with the same stamp as an earlier one skips what that found nothing in. A negative stamp is never kept. */
  stamp = -1;
  /** Goes up whenever something is passed over that may not fail the next search with this stamp. */
  doubts = 0;
  /** While it is false, `admits` is sure to say yes. */
  isFiltering = true;
  /** Whether shorter jobs go first in the leaf that is being searched. */
  byDuration = false;

  /** False only if no job of this queue that needs at least the shape can pass. */
  abstract admits(queue: Queue, shape: Shape): boolean;

  /** The ask of the class that passes, if one does. It must change nothing. */
  abstract accept(askClass: AskClass): Position | undefined;

  /** Compares a shape and rank with what was found, by all that counts for more than fair share. */
  compareTier({ durationMs }: Shape, rank: Readonly<Rank>): number {
    const { found, foundShape } = this;
    if (found === undefined || foundShape === undefined) return -1;
    if (this.byDuration && durationMs !== foundShape.durationMs) return durationMs < foundShape.durationMs ? -1 : 1;
    return comparePriorities(rank, found.rank);
  }

  isBetter(shape: Shape, position: Position): boolean {
    const tier = this.compareTier(shape, position.rank);
    return tier === 0 ? isPositionBefore(position, this.found as Position) : tier < 0;
  }
}

const LARGEST_BUCKET = 4;

/** The dimensions are the traits, the count, the duration, and then the resource types. */
const TRAITS = 0;
const COUNT = 1;
const AMOUNTS = 3;

function coordinate({ shape }: AskClass, dimension: number): number {
  if (dimension >= AMOUNTS) return amountIn(shape.amounts, dimension - AMOUNTS);
  return dimension === TRAITS ? shape.traits : dimension === COUNT ? shape.count : shape.durationMs;
}

const NO_RANK: Readonly<Rank> = emptyRank();

/** As a shape, it is the least that its classes need. */
class Box extends Shape {
  parent: Box | undefined;
  /** A box has either classes of its own, or two halves. */
  classes: AskClass[] | undefined = undefined;
  low: Box | undefined = undefined;
  high: Box | undefined = undefined;
  /** The low half has those up to the pivot. Without a dimension all had one shape, and the smaller half gets the next. */
  dimension = -1;
  pivot = 0;
  size = 0;
  /** After this many more classes it is built again. That keeps the tree balanced at a small cost for each. */
  allowance = 0;
  missed = -1;
  /** Its first class and its least shape are worked out when they are next needed. */
  first: AskClass | undefined = undefined;
  /** That of `first`. Keeping it here saves a cache miss in each comparison. */
  rank = NO_RANK;
  isLeastKnown = false;

  constructor(parent: Box | undefined) {
    super();
    this.parent = parent;
  }
}

export class ShapeTree {
  #root = new Box(undefined);
  readonly #isOfOneUser: boolean;
  /** Under fair share, how many more equals of the best answer the search may look at. */
  #ties = 0;

  /** A class can be in two trees at once: that of its set, and that of its user within the set. */
  constructor(isOfOneUser: boolean) {
    this.#isOfOneUser = isOfOneUser;
    this.#root.classes = emptyList();
  }

  get size(): number {
    return this.#root.size;
  }

  get least(): Shape {
    return leastIn(this.#root);
  }

  /** Fair share aside. The tree must not be empty. */
  get first(): AskClass {
    return firstIn(this.#root);
  }

  get classes(): AskClass[] {
    return collect(this.#root, emptyList());
  }

  add(askClass: AskClass): void {
    let spent: Box | undefined;
    let box = this.#root;
    for (; ; box = halfFor(askClass, box)) {
      box.size++;
      box.missed = -1;
      if (box.isLeastKnown) box.include(askClass.shape);
      if (box.classes !== undefined) break;
      if (--box.allowance < 0) spent ??= box;
    }
    box.classes.push(askClass);
    this.#setBox(askClass, box);
    this.touch(askClass);
    if (box.size > LARGEST_BUCKET) spent ??= box;
    if (spent !== undefined) this.#build(spent, collect(spent, emptyList()), spent.parent?.dimension ?? -1);
  }

  remove(askClass: AskClass): void {
    const bucket = this.#boxOf(askClass);
    const classes = bucket.classes as AskClass[];
    removeAt(classes, classes.indexOf(askClass));
    // A box knows its first class only if all the boxes in it do, which `touch` relies on.
    const wasFirst = bucket.first === askClass;
    for (let box: Box | undefined = bucket; box !== undefined; box = box.parent) {
      box.size--;
      if (wasFirst) box.first = undefined;
      box.isLeastKnown = false;
    }
    const { parent } = bucket;
    if (bucket.size > 0 || parent === undefined) return;
    const other = (parent.low === bucket ? parent.high : parent.low) as Box;
    other.parent = parent.parent;
    if (other.parent === undefined) this.#root = other;
    else if (other.parent.low === parent) other.parent.low = other;
    else other.parent.high = other;
  }

  /** Call it when the class's place in the order may have changed. */
  touch(askClass: AskClass): void {
    let isUnknown = false;
    for (let box: Box | undefined = this.#boxOf(askClass); box?.first !== undefined; box = box.parent) {
      // All the classes that one application heads move at once, so they cannot be compared yet.
      isUnknown ||= box.first === askClass || box.rank === askClass.rank;
      if (!isUnknown && compareRanks(askClass.rank, box.rank) > 0) return;
      box.first = isUnknown ? undefined : askClass;
      box.rank = askClass.rank;
    }
  }

  /**
   * Improves on what the search has found, if any class here can. Fair share reorders users all the time, so a tree of
   * several users cannot know who is first. It gives up, and returns false, if many classes differ only in that.
   */
  search(search: Search, leaf: Queue, blocker: Admits | undefined, mostTies = Infinity): boolean {
    this.#ties = mostTies;
    // Mostly the first class passes, and then nothing else needs a look.
    if (!search.isFiltering && !search.byDuration && mostTies === Infinity) {
      const { first } = this;
      if (search.found !== undefined && !search.isBetter(first.shape, first)) {
        search.doubts++;
        return true;
      }
      this.#try(first, search, leaf, blocker);
      if (search.found === first) return true;
    }
    this.#visit(this.#root, search, leaf, blocker);
    return this.#ties >= 0;
  }

  #visit(box: Box, search: Search, leaf: Queue, blocker: Admits | undefined): void {
    const { stamp, doubts } = search;
    if (box.missed === stamp && stamp >= 0) return;
    if (search.found !== undefined && !this.#mayImprove(box, search)) {
      search.doubts++;
      return;
    }
    const least = leastIn(box);
    if (search.admits(leaf, least) && blocker?.(least) !== false) {
      const { classes, low, high } = box;
      const first = firstIn(box);
      if (classes !== undefined) {
        this.#try(first, search, leaf, blocker);
        const isSettled = search.found === first && !search.byDuration && this.#ties === Infinity;
        for (let at = 0; at < classes.length && !isSettled; at++)
          if (classes[at] !== first) this.#try(classes[at] as AskClass, search, leaf, blocker);
      } else if (low !== undefined && high !== undefined) {
        const isLowFirst = search.byDuration
          ? leastIn(low).durationMs <= leastIn(high).durationMs
          : low.first === first;
        this.#visit(isLowFirst ? low : high, search, leaf, blocker);
        this.#visit(isLowFirst ? high : low, search, leaf, blocker);
      }
    }
    if (search.doubts === doubts && stamp >= 0) box.missed = stamp;
  }

  #mayImprove(box: Box, search: Search): boolean {
    const first = firstIn(box);
    const least = search.byDuration ? leastIn(box) : first.shape;
    if (first.account === undefined || this.#isOfOneUser) return search.isBetter(least, first);
    const tier = search.compareTier(least, first.rank);
    return tier < 0 || (tier === 0 && this.#ties >= 0);
  }

  #try(askClass: AskClass, search: Search, leaf: Queue, blocker: Admits | undefined): void {
    const { shape } = askClass;
    const { stamp, doubts, found } = search;
    if (askClass.missed === stamp && stamp >= 0) return;
    const isTie = found !== undefined && this.#ties < Infinity && search.compareTier(shape, askClass.rank) === 0;
    const isBetter = found === undefined || search.isBetter(shape, askClass);
    const mayPass = (isBetter || isTie) && search.admits(leaf, shape) && blocker?.(shape) !== false;
    if (mayPass && isTie) this.#ties--;
    const position = mayPass && isBetter ? search.accept(askClass) : undefined;
    if (position !== undefined && (position === askClass || search.isBetter(shape, position))) {
      search.found = position;
      search.foundShape = shape;
    }
    if (position !== undefined || !isBetter) search.doubts++;
    if (search.doubts === doubts && stamp >= 0) askClass.missed = stamp;
  }

  #build(box: Box, classes: AskClass[], lastDimension: number): Box {
    box.size = box.allowance = classes.length;
    for (let above: Box | undefined = box; above?.first !== undefined; above = above.parent) above.first = undefined;
    box.isLeastKnown = false;
    if (classes.length <= LARGEST_BUCKET) {
      box.classes = classes;
      box.low = box.high = undefined;
      for (const askClass of classes) this.#setBox(askClass, box);
      return box;
    }
    chooseSplit(box, classes, lastDimension);
    const low = emptyList<AskClass>();
    const high = emptyList<AskClass>();
    for (const askClass of classes) {
      const isLow =
        box.dimension < 0 ? 2 * low.length < classes.length : coordinate(askClass, box.dimension) <= box.pivot;
      (isLow ? low : high).push(askClass);
    }
    box.classes = undefined;
    box.low = this.#build(new Box(box), low, box.dimension);
    box.high = this.#build(new Box(box), high, box.dimension);
    return box;
  }

  #boxOf(askClass: AskClass): Box {
    return (this.#isOfOneUser ? askClass.userBoxSlot : askClass.boxSlot) as Box;
  }

  #setBox(askClass: AskClass, box: Box): void {
    if (this.#isOfOneUser) askClass.userBoxSlot = box;
    else askClass.boxSlot = box;
  }
}

/** A further test of shapes, beside the search's own. */
export type Admits = (shape: Shape) => boolean;

/** The median of this many classes is near enough to that of all. */
const SAMPLE = 15;

/** Takes the dimensions in turn, and passes over those in which all classes are equal. */
function chooseSplit(box: Box, classes: readonly AskClass[], lastDimension: number): void {
  const dimensions = AMOUNTS + classes.reduce((most, { shape }) => Math.max(most, shape.amounts.length), 0);
  box.dimension = -1;
  for (let turn = 1; turn <= dimensions; turn++) {
    const dimension = (lastDimension + turn) % dimensions;
    let lowest = Infinity;
    let highest = -Infinity;
    for (const askClass of classes) {
      const value = coordinate(askClass, dimension);
      lowest = Math.min(lowest, value);
      highest = Math.max(highest, value);
    }
    if (lowest === highest) continue;
    const sample: number[] = [];
    for (let at = 0; at < classes.length; at += Math.ceil(classes.length / SAMPLE)) {
      const value = coordinate(classes[at] as AskClass, dimension);
      let place = sample.length;
      for (; place > 0 && (sample[place - 1] as number) > value; place--) sample[place] = sample[place - 1] as number;
      sample[place] = value;
    }
    box.dimension = dimension;
    box.pivot = sample.slice(0, (sample.length + 1) >> 1).findLast((value) => value < highest) ?? lowest;
    return;
  }
}

function halfFor(askClass: AskClass, box: Box): Box {
  const low = box.low as Box;
  const high = box.high as Box;
  const isLow = box.dimension < 0 ? low.size < high.size : coordinate(askClass, box.dimension) <= box.pivot;
  return isLow ? low : high;
}

function collect({ classes, low, high }: Box, into: AskClass[]): AskClass[] {
  if (low !== undefined && high !== undefined) return collect(high, collect(low, into));
  for (const askClass of classes ?? []) into.push(askClass);
  return into;
}

function firstIn(box: Box): AskClass {
  if (box.first !== undefined) return box.first;
  const { classes, low, high } = box;
  if (low !== undefined && high !== undefined) {
    const ofLow = firstIn(low);
    const ofHigh = firstIn(high);
    const isLow = low.rank === high.rank ? isRankedBefore(ofLow, ofHigh) : compareRanks(low.rank, high.rank) < 0;
    box.rank = isLow ? low.rank : high.rank;
    return (box.first = isLow ? ofLow : ofHigh);
  }
  let first = classes?.[0] as AskClass;
  for (let at = 1; classes !== undefined && at < classes.length; at++) {
    if (isRankedBefore(classes[at] as AskClass, first)) first = classes[at] as AskClass;
  }
  box.rank = first.rank;
  return (box.first = first);
}

function leastIn(box: Box): Shape {
  if (box.isLeastKnown) return box;
  const { classes } = box;
  box.isLeastKnown = true;
  box.clear();
  if (classes !== undefined) for (let at = 0; at < classes.length; at++) box.include((classes[at] as AskClass).shape);
  else {
    box.include(leastIn(box.low as Box));
    box.include(leastIn(box.high as Box));
  }
  return box;
}
