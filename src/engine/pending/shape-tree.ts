// A k-d tree of classes by what they need. It finds the first class in order of service that passes a search, without
// looking at the thousands that are too large or too long for the room there is. Each box of the tree knows the least
// that any class in it needs, and which of them is served first.
//
// All boxes lie in one array of numbers, and a box is known by its offset there. As objects, each would cost a search
// several cache misses.
import { amountIn, emptyVector, type Vector } from '../../resources/vector.js';
import type { Queue } from '../model/queue.js';
import { Shape, type AskClass } from './classes.js';
import { compareRanks, isPositionBefore, isRankedBefore, SEQUENCE, type Position } from './order.js';

/** A question to the pending queue: which is the first class that can do something? */
export abstract class Search {
  /** The best answer so far, and the duration of its class. */
  found: Position | undefined = undefined;
  foundDurationMs = Infinity;
  /** A search with the same stamp as an earlier one skips what that found nothing in. A negative stamp is never kept. */
  stamp = -1;
  /** Goes up whenever something is passed over that may not fail the next search with this stamp. */
  doubts = 0;
  /** While it is false, `admits` is sure to say yes. */
  isFiltering = true;
  /** Whether shorter jobs go first in the leaf that is being searched. */
  byDuration = false;

  /** False only if no job of this queue that needs at least the shape can pass. The shape must not be kept. */
  abstract admits(queue: Queue, shape: Shape): boolean;

  /** The ask of the class that passes, if one does. It must change nothing. */
  abstract accept(askClass: AskClass): Position | undefined;

  /** Compares a job with what was found, by all that counts for more than fair share. `urgency` is its rank's first key. */
  compareTier(durationMs: number, urgency: number): number {
    if (this.found === undefined) return -1;
    if (this.byDuration && durationMs !== this.foundDurationMs) return durationMs < this.foundDurationMs ? -1 : 1;
    return urgency - (this.found.rank[0] as number);
  }

  isBetter({ durationMs }: Shape, position: Position): boolean {
    const tier = this.compareTier(durationMs, position.rank[0] as number);
    return tier === 0 ? isPositionBefore(position, this.found as Position) : tier < 0;
  }
}

/** A further test of shapes, beside the search's own. */
export type Admits = (shape: Shape) => boolean;

const NONE = -1;
// The fields of a box. One that has no halves stands for one class.
const PARENT = 0;
const SIZE = 1;
/** After this many more classes it is built again. That keeps the tree balanced at a small cost for each. */
const ALLOWANCE = 2;
/** The low half has those up to the pivot in this field. Without one all had one shape, and the smaller gets the next. */
const DIMENSION = 3;
const PIVOT = 4;
const LOW = 5;
const HIGH = 6;
/** The stamp of the last search that found nothing in it. */
const MISSED = 7;
/** The box of its first class, whose rank follows the amounts. It is worked out when it is next needed. */
const FIRST = 8;
// From here on, its least shape. That too is worked out when it is needed, and until then the count is zero.
const TRAITS = 9;
const COUNT = 10;
const DURATION = 11;
const PRIORITY = 12;
const AMOUNTS = 13;

/** The median of this many classes is near enough to that of all. */
const SAMPLE = 15;

export class ShapeTree {
  size = 0;
  private boxes = emptyVector();
  /** By the offset of their boxes, divided by the width of one. */
  private owners: (AskClass | undefined)[] = [undefined];
  private root = NONE;
  /** The unused boxes are chained through their parents. */
  private unused = NONE;
  private rankAt = AMOUNTS;
  private width = AMOUNTS;
  private readonly shape = new Shape();
  private readonly leastShape = new Shape();
  /** Under fair share, how many more equals of the best answer the search may look at. Undefined is any number. */
  private ties: number | undefined = undefined;
  private readonly slot: 'boxSlot' | 'userBoxSlot';

  /** A class can be in two trees at once: that of its set, and that of its user within the set. */
  constructor(isOfOneUser: boolean) {
    this.slot = isOfOneUser ? 'userBoxSlot' : 'boxSlot';
  }

  /** The tree must not be empty, as for `first`. */
  get least(): Shape {
    return this.#read(this.root, this.leastShape);
  }

  /** Fair share aside. */
  get first(): AskClass {
    return this.#classAt(this.#firstIn(this.root));
  }

  get classes(): AskClass[] {
    return this.owners.filter((owner) => owner !== undefined);
  }

  add(askClass: AskClass): void {
    this.#widenFor(askClass);
    const added = this.#newBox();
    const { boxes, rankAt } = this;
    const { traits, count, durationMs, priority, amounts } = askClass.shape;
    this.owners[added / this.width] = askClass;
    askClass[this.slot] = boxes[added + FIRST] = added;
    boxes[added + SIZE] = 1;
    boxes[added + TRAITS] = traits;
    boxes[added + COUNT] = count;
    boxes[added + DURATION] = durationMs;
    boxes[added + PRIORITY] = priority;
    for (let at = AMOUNTS; at < rankAt; at++) boxes[added + at] = amountIn(amounts, at - AMOUNTS);
    this.touch(askClass);
    if (this.size++ === 0) this.root = added;
    else this.#insert(added);
  }

  remove(askClass: AskClass): void {
    const { boxes } = this;
    const box = askClass[this.slot];
    const parent = this.#link(box, PARENT);
    this.size--;
    this.owners[box / this.width] = undefined;
    this.#release(box);
    if (parent === NONE) return;
    const other = this.#link(parent, boxes[parent + LOW] === box ? HIGH : LOW);
    this.#replace(this.#link(parent, PARENT), parent, other);
    this.#release(parent);
    for (let above = this.#link(other, PARENT); above !== NONE; above = this.#link(above, PARENT)) {
      boxes[above + SIZE] = (boxes[above + SIZE] as number) - 1;
      boxes[above + COUNT] = 0;
      boxes[above + FIRST] = NONE;
    }
    if (this.owners.length > 1024 + 16 * this.size) this.#layOut(this.rankAt, this.width);
  }

  /** Call it when the class's place in the order may have changed. */
  touch(askClass: AskClass): void {
    this.#widenFor(askClass);
    const { boxes, rankAt, width } = this;
    const { rank } = askClass;
    const box = askClass[this.slot];
    for (let at = rankAt; at < width; at++) boxes[box + at] = amountIn(rank, at - rankAt);
    // A box knows its first class only if all the boxes in it do.
    for (
      let above = this.#link(box, PARENT);
      above !== NONE && boxes[above + FIRST] !== NONE;
      above = this.#link(above, PARENT)
    )
      boxes[above + FIRST] = NONE;
  }

  /**
   * Improves on what the search has found, if any class here can. Fair share reorders users all the time, so a tree of
   * several users cannot know who is first. It gives up, and returns false, if over `mostTies` differ only in that.
   */
  search(search: Search, leaf: Queue, blocker: Admits | undefined, mostTies?: number): boolean {
    this.ties = mostTies;
    // Mostly the first class passes, and then nothing else needs a look.
    if (!search.isFiltering && !search.byDuration && mostTies === undefined && search.found === undefined) {
      const { first } = this;
      this.#visit(first[this.slot], search, leaf, blocker);
      if ((search.found as Position | undefined) === first) return true;
    }
    this.#visit(this.root, search, leaf, blocker);
    return (this.ties ?? 0) >= 0;
  }

  #visit(box: number, search: Search, leaf: Queue, blocker: Admits | undefined): void {
    const { boxes } = this;
    const { stamp, doubts } = search;
    if (boxes[box + MISSED] === stamp && stamp >= 0) return;
    if (search.found !== undefined && !this.#mayImprove(box, search, search.found)) {
      search.doubts++;
      return;
    }
    const low = this.#link(box, LOW);
    const least = this.#read(box, this.shape);
    if (search.admits(leaf, least) && (blocker === undefined || blocker(least))) {
      if (low === NONE) this.#try(this.#classAt(box), search);
      else {
        const high = this.#link(box, HIGH);
        const isLowFirst = search.byDuration
          ? (boxes[low + DURATION] as number) <= (boxes[high + DURATION] as number)
          : this.#firstIn(box) === boxes[low + FIRST];
        this.#visit(isLowFirst ? low : high, search, leaf, blocker);
        this.#visit(isLowFirst ? high : low, search, leaf, blocker);
      }
    }
    if (search.doubts === doubts && stamp >= 0) boxes[box + MISSED] = stamp;
  }

  #mayImprove(box: number, search: Search, { rank }: Position): boolean {
    const { boxes, rankAt } = this;
    const first = this.#firstIn(box);
    if (boxes[box + COUNT] === 0) this.#findLeast(box);
    const durationMs = boxes[box + DURATION] as number;
    // The copy of a rank may be out of date while its application is the only one in the leaf.
    const isSameApplication = boxes[box + rankAt + SEQUENCE] === rank[SEQUENCE];
    const tier = search.compareTier(durationMs, (isSameApplication ? rank[0] : boxes[box + rankAt]) as number);
    if (tier !== 0 || this.ties !== undefined) return tier < 0 || (tier === 0 && (this.ties as number) >= 0);
    if (isSameApplication || this.slot === 'userBoxSlot')
      return isPositionBefore(this.#classAt(first), search.found as Position);
    return compareRanks(boxes, rank, box + rankAt, 0, this.width - rankAt) < 0;
  }

  #try(askClass: AskClass, search: Search): void {
    const { shape, rank } = askClass;
    if (this.ties !== undefined && search.compareTier(shape.durationMs, rank[0] as number) === 0) this.ties--;
    const isBetter = search.found === undefined || search.isBetter(shape, askClass);
    const position = isBetter ? search.accept(askClass) : undefined;
    if (position !== undefined || !isBetter) search.doubts++;
    if (position === undefined || (position !== askClass && !search.isBetter(shape, position))) return;
    search.found = position;
    search.foundDurationMs = shape.durationMs;
  }

  #firstIn(box: number): number {
    const { boxes, rankAt, width } = this;
    if (boxes[box + FIRST] !== NONE) return this.#link(box, FIRST);
    const low = this.#link(box, LOW);
    const high = this.#link(box, HIGH);
    const ofLow = this.#firstIn(low);
    const ofHigh = this.#firstIn(high);
    const isLow =
      boxes[low + rankAt + SEQUENCE] === boxes[high + rankAt + SEQUENCE]
        ? isRankedBefore(this.#classAt(ofLow), this.#classAt(ofHigh))
        : compareRanks(boxes, boxes, low + rankAt, high + rankAt, width - rankAt, width - rankAt) < 0;
    const half = isLow ? low : high;
    for (let at = rankAt; at < width; at++) boxes[box + at] = boxes[half + at] as number;
    return (boxes[box + FIRST] = isLow ? ofLow : ofHigh);
  }

  /** Copies the box's least shape. */
  #read(box: number, into: Shape): Shape {
    const { boxes, rankAt } = this;
    if (boxes[box + COUNT] === 0) this.#findLeast(box);
    into.traits = this.#link(box, TRAITS);
    into.count = this.#link(box, COUNT);
    into.durationMs = boxes[box + DURATION] as number;
    into.priority = this.#link(box, PRIORITY);
    for (let at = AMOUNTS; at < rankAt; at++) into.amounts[at - AMOUNTS] = boxes[box + at] as number;
    return into;
  }

  #findLeast(box: number): void {
    const { boxes } = this;
    const low = this.#link(box, LOW);
    const high = this.#link(box, HIGH);
    if (boxes[low + COUNT] === 0) this.#findLeast(low);
    if (boxes[high + COUNT] === 0) this.#findLeast(high);
    boxes[box + TRAITS] = this.#link(low, TRAITS) | this.#link(high, TRAITS);
    for (let at = COUNT; at < this.rankAt; at++) {
      const [a, b] = [boxes[low + at] as number, boxes[high + at] as number];
      boxes[box + at] = a < b === (at !== PRIORITY) ? a : b;
    }
  }

  /** Goes down to the box that has room for no more, and builds that again with the new one. */
  #insert(added: number): void {
    const { boxes } = this;
    let box = this.root;
    for (; (boxes[box + ALLOWANCE] as number) > 0;) {
      boxes[box + ALLOWANCE] = (boxes[box + ALLOWANCE] as number) - 1;
      boxes[box + SIZE] = (boxes[box + SIZE] as number) + 1;
      boxes[box + MISSED] = boxes[box + FIRST] = NONE;
      boxes[box + COUNT] = 0;
      const [low, high, dimension] = [this.#link(box, LOW), this.#link(box, HIGH), this.#link(box, DIMENSION)];
      const isLow =
        dimension === NONE
          ? (boxes[low + SIZE] as number) < (boxes[high + SIZE] as number)
          : (boxes[added + dimension] as number) <= (boxes[box + PIVOT] as number);
      box = isLow ? low : high;
    }
    const parent = this.#link(box, PARENT);
    const built = this.#build(this.#dissolve(box, [added]), parent === NONE ? NONE : this.#link(parent, DIMENSION));
    this.#replace(parent, box, built);
  }

  /** Adds the boxes of single classes to the list, and releases the others. */
  #dissolve(box: number, into: number[]): number[] {
    const low = this.#link(box, LOW);
    if (low === NONE) into.push(box);
    else {
      this.#dissolve(this.#link(box, HIGH), this.#dissolve(low, into));
      this.#release(box);
    }
    return into;
  }

  #build(members: readonly number[], lastDimension: number): number {
    if (members.length === 1) return members[0] as number;
    const box = this.#newBox();
    const { boxes } = this;
    const dimension = this.#chooseSplit(box, members, lastDimension);
    const pivot = boxes[box + PIVOT] as number;
    const [low, high]: [number[], number[]] = [[], []];
    for (let at = 0; at < members.length; at++) {
      const member = members[at] as number;
      ((dimension === NONE ? at % 2 === 0 : (boxes[member + dimension] as number) <= pivot) ? low : high).push(member);
    }
    boxes[box + DIMENSION] = dimension;
    boxes[box + SIZE] = members.length;
    boxes[box + ALLOWANCE] = members.length + 2;
    boxes[box + COUNT] = 0;
    boxes[(boxes[box + LOW] = this.#build(low, dimension)) + PARENT] = box;
    boxes[(boxes[box + HIGH] = this.#build(high, dimension)) + PARENT] = box;
    return box;
  }

  /** Takes the dimensions in turn, and passes over those in which all classes are equal. It sets the pivot too. */
  #chooseSplit(box: number, members: readonly number[], lastDimension: number): number {
    const { boxes, rankAt } = this;
    for (let turn = TRAITS, dimension = lastDimension; turn < rankAt; turn++) {
      dimension = dimension === NONE || dimension === rankAt - 1 ? TRAITS : dimension + 1;
      if (dimension === PRIORITY) continue;
      let lowest = Infinity;
      let highest = -Infinity;
      for (let at = 0; at < members.length; at++) {
        const value = boxes[(members[at] as number) + dimension] as number;
        if (value < lowest) lowest = value;
        if (value > highest) highest = value;
      }
      if (lowest === highest) continue;
      const sample: Vector = [lowest];
      for (let at = 0; members.length > 2 && at < members.length; at += Math.ceil(members.length / SAMPLE)) {
        const value = boxes[(members[at] as number) + dimension] as number;
        let place = sample.length;
        for (; (sample[place - 1] as number) > value; place--) sample[place] = sample[place - 1] as number;
        sample[place] = value;
      }
      let middle = sample.length >> 1;
      while (sample[middle] === highest) middle--;
      boxes[box + PIVOT] = sample[middle] as number;
      return dimension;
    }
    return NONE;
  }

  #replace(parent: number, box: number, by: number): void {
    const { boxes } = this;
    boxes[by + PARENT] = parent;
    if (parent === NONE) this.root = by;
    else boxes[parent + (boxes[parent + LOW] === box ? LOW : HIGH)] = by;
  }

  #newBox(): number {
    const { boxes, unused, width } = this;
    const box = unused === NONE ? boxes.length : unused;
    if (unused !== NONE) this.unused = this.#link(box, PARENT);
    else this.owners.push(undefined);
    for (let at = 0; at < width; at++) boxes[box + at] = NONE;
    return box;
  }

  #release(box: number): void {
    this.boxes[box + PARENT] = this.unused;
    this.unused = box;
  }

  /** Boxes are as wide as the longest shape and the longest rank need. */
  #widenFor({ shape, rank }: AskClass): void {
    if (AMOUNTS + shape.amounts.length <= this.rankAt && this.rankAt + rank.length <= this.width) return;
    const rankAt = Math.max(this.rankAt, AMOUNTS + shape.amounts.length);
    this.#layOut(rankAt, rankAt + Math.max(this.width - this.rankAt, rank.length));
  }

  #layOut(rankAt: number, width: number): void {
    const { classes } = this;
    this.boxes = emptyVector().slice(2);
    this.owners = [undefined];
    this.rankAt = rankAt;
    this.width = width;
    this.size = 0;
    this.root = this.unused = NONE;
    for (const askClass of classes) this.add(askClass);
  }

  #link(box: number, field: number): number {
    return (this.boxes[box + field] as number) | 0;
  }

  #classAt(box: number): AskClass {
    return this.owners[(box / this.width) | 0] as AskClass;
  }
}
