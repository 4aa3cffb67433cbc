// A k-d tree of classes by what they need. It finds the first class in order of service that passes a search, without
// looking at the thousands that are too large or too long for the room there is. Each box of the tree knows the least
// that any class in it needs, and which of them is served first. A box has either two halves or one class.
//
// A box is an index into a few arrays of numbers. As an object, each would cost a search several cache misses.
import { amountIn, emptyVector, type Vector } from '../../resources/vector.js';
import type { Queue } from '../model/queue.js';
import { emptyList } from '../structures/lists.js';
import { Shape, type AskClass } from './classes.js';
import { compareRanks, isPositionBefore, isRankedBefore, SEQUENCE, type Position } from './order.js';
import type { Admits, Search } from './search.js';

const NONE = -1;

// A box's `links`. The box of its first class is worked out when it is next needed.
const PARENT = 0;
const LOW = 1;
const HIGH = 2;
const FIRST = 3;
const LINKS = 4;

// Its `shapes`: the stamp of the last search that found nothing in it, and its least shape. That too is worked out when
// it is needed, and until then the count is zero.
const MISSED = 0;
const PRIORITY = 1;
const TRAITS = 2;
const COUNT = 3;
const DURATION = 4;
const AMOUNTS = 5;

// Its `splits`. The low half has the classes up to the pivot in that field of their shapes. Without a field all had one
// shape, and the halves take turns. After so many more classes it is built again, which keeps the tree balanced.
const FIELD = 0;
const PIVOT = 1;
const ALLOWANCE = 2;
const SPLITS = 3;

/** The median of this many classes is near enough to that of all. */
const SAMPLE = 15;

export class ShapeTree {
  size = 0;
  private root = NONE;
  private readonly links: number[] = [];
  private readonly shapes = emptyVector();
  private shapeWidth = AMOUNTS;
  /** Copies of the classes' ranks. Those of a leaf's only application may be out of date. */
  private readonly ranks = emptyVector();
  private rankWidth = 0;
  private readonly splits = emptyVector();
  private readonly owners: (AskClass | undefined)[] = emptyList<AskClass>();
  /** The boxes of the classes that were added since the tree was last read. Many at once are cheaper to build in. */
  private readonly loose: number[] = [];
  /** The unused boxes are chained through their parents. */
  private unused = NONE;
  private readonly shape = new Shape();
  private readonly leastShape = new Shape();
  /** Under fair share, how many more equals of the best answer the search may look at. Undefined is any number. */
  private ties: number | undefined = undefined;
  private readonly isOfOneUser: boolean;

  /** A class can be in two trees at once: that of its set, and that of its user within the set. */
  constructor(isOfOneUser: boolean) {
    this.isOfOneUser = isOfOneUser;
  }

  /** The tree must not be empty, as for `first`. */
  get least(): Shape {
    return this.#read(this.#top(), this.leastShape);
  }

  /** Fair share aside. */
  get first(): AskClass {
    return this.owners[this.#firstIn(this.#top())] as AskClass;
  }

  get classes(): AskClass[] {
    return this.owners.filter((owner) => owner !== undefined);
  }

  add(askClass: AskClass): void {
    const { traits, count, durationMs, priority, amounts } = askClass.shape;
    if (AMOUNTS + amounts.length > this.shapeWidth || askClass.rank.length > this.rankWidth) this.#layOutFor(askClass);
    const box = this.#newBox();
    const { shapes, shapeWidth } = this;
    const at = box * shapeWidth;
    this.owners[box] = askClass;
    if (this.isOfOneUser) askClass.userBox = box;
    else askClass.box = box;
    this.links[box * LINKS + FIRST] = box;
    shapes[at + PRIORITY] = priority;
    shapes[at + TRAITS] = traits;
    shapes[at + COUNT] = count;
    shapes[at + DURATION] = durationMs;
    for (let field = AMOUNTS; field < shapeWidth; field++) shapes[at + field] = amountIn(amounts, field - AMOUNTS);
    this.touch(askClass);
    if (this.size++ === 0) this.root = box;
    else this.loose.push(box);
  }

  remove(askClass: AskClass): void {
    if (this.loose.length > 0) this.#takeInLoose();
    const box = this.isOfOneUser ? askClass.userBox : askClass.box;
    const parent = this.#link(box, PARENT);
    this.size--;
    this.owners[box] = undefined;
    this.#release(box);
    if (parent === NONE) return;
    const other = this.#link(parent, this.#link(parent, LOW) === box ? HIGH : LOW);
    this.#replace(this.#link(parent, PARENT), parent, other);
    this.#release(parent);
    for (let above = this.#link(other, PARENT); above !== NONE; above = this.#link(above, PARENT)) this.#forget(above);
    if (this.owners.length > 1024 + 16 * this.size) this.#layOutFor(askClass);
  }

  /** Call it when the class's place in the order may have changed. */
  touch(askClass: AskClass): void {
    const { rank } = askClass;
    if (rank.length > this.rankWidth) this.#layOutFor(askClass);
    const { links, ranks, rankWidth } = this;
    let box = this.isOfOneUser ? askClass.userBox : askClass.box;
    for (let key = 0; key < rankWidth; key++) ranks[box * rankWidth + key] = amountIn(rank, key);
    // A box knows its first class only if all the boxes in it do.
    while ((box = this.#link(box, PARENT)) !== NONE && this.#link(box, FIRST) !== NONE)
      links[box * LINKS + FIRST] = NONE;
  }

  /**
   * Improves on what the search has found, if any class here can. Fair share reorders users all the time, so a tree of
   * several users cannot know who is first. It gives up, and returns false, if over `mostTies` differ only in that.
   */
  search(search: Search, leaf: Queue, blocker: Admits | undefined, mostTies?: number): boolean {
    this.ties = mostTies;
    const root = this.#top();
    // Mostly the first class passes, and then nothing else needs a look.
    if (!search.byDuration && mostTies === undefined && search.found === undefined) {
      const first = this.#firstIn(root);
      this.#visit(first, search, leaf, blocker);
      if ((search.found as Position | undefined) === this.owners[first]) return true;
    }
    this.#visit(root, search, leaf, blocker);
    return (this.ties ?? 0) >= 0;
  }

  #visit(box: number, search: Search, leaf: Queue, blocker: Admits | undefined): void {
    const { shapes, shapeWidth } = this;
    const { stamp, doubts } = search;
    if (shapes[box * shapeWidth + MISSED] === stamp && stamp >= 0) return;
    if (search.found !== undefined && !this.#mayImprove(box, search, search.found)) {
      search.doubts++;
      return;
    }
    const least = this.#read(box, this.shape);
    if (search.admits(leaf, least) && blocker?.(least) !== false) {
      const low = this.#link(box, LOW);
      const high = this.#link(box, HIGH);
      if (low === NONE) this.#try(this.owners[box] as AskClass, search);
      else {
        const isLowFirst = search.byDuration
          ? this.#durationIn(low) <= this.#durationIn(high)
          : this.#firstIn(box) === this.#link(low, FIRST);
        this.#visit(isLowFirst ? low : high, search, leaf, blocker);
        this.#visit(isLowFirst ? high : low, search, leaf, blocker);
      }
    }
    if (search.doubts === doubts && stamp >= 0) shapes[box * shapeWidth + MISSED] = stamp;
  }

  #mayImprove(box: number, search: Search, found: Position): boolean {
    const { ranks, rankWidth, ties } = this;
    const first = this.#firstIn(box);
    const at = first * rankWidth;
    const isSameApplication = ranks[at + SEQUENCE] === found.rank[SEQUENCE];
    const tier = search.compareTier(
      search.byDuration ? this.#durationIn(box) : 0,
      (isSameApplication ? found.rank[0] : ranks[at]) as number,
    );
    if (tier !== 0) return tier < 0;
    if (ties !== undefined) return ties >= 0;
    if (isSameApplication || this.isOfOneUser) return isPositionBefore(this.owners[first] as AskClass, found);
    return compareRanks(ranks, found.rank, at, 0, rankWidth, found.rank.length) < 0;
  }

  #try(askClass: AskClass, search: Search): void {
    const { shape, rank } = askClass;
    if (this.ties !== undefined && search.compareTier(shape.durationMs, rank[0] as number) === 0) this.ties--;
    const isBetter = search.found === undefined || search.isBetter(shape, askClass);
    const position = isBetter ? search.accept(askClass) : undefined;
    if (position !== undefined || !isBetter) search.doubts++;
    if (position === undefined || (position !== askClass && !search.isBetter(shape, position))) return;
    search.found = position;
    if (search.byDuration) search.foundDurationMs = shape.durationMs;
  }

  #firstIn(box: number): number {
    const known = this.#link(box, FIRST);
    if (known !== NONE) return known;
    const { ranks, rankWidth } = this;
    const low = this.#firstIn(this.#link(box, LOW));
    const high = this.#firstIn(this.#link(box, HIGH));
    const isLow =
      ranks[low * rankWidth + SEQUENCE] === ranks[high * rankWidth + SEQUENCE]
        ? isRankedBefore(this.owners[low] as AskClass, this.owners[high] as AskClass)
        : compareRanks(ranks, ranks, low * rankWidth, high * rankWidth, rankWidth, rankWidth) < 0;
    return (this.links[box * LINKS + FIRST] = isLow ? low : high);
  }

  /** Copies the box's least shape. */
  #read(box: number, into: Shape): Shape {
    const { shapes, shapeWidth } = this;
    const at = this.#leastAt(box);
    into.priority = (shapes[at + PRIORITY] as number) | 0;
    into.traits = (shapes[at + TRAITS] as number) | 0;
    into.count = (shapes[at + COUNT] as number) | 0;
    into.durationMs = shapes[at + DURATION] as number;
    for (let field = AMOUNTS; field < shapeWidth; field++) into.amounts[field - AMOUNTS] = shapes[at + field] as number;
    return into;
  }

  #durationIn(box: number): number {
    return this.shapes[this.#leastAt(box) + DURATION] as number;
  }

  /** Where in `shapes` the box's least shape is, once that has been worked out. */
  #leastAt(box: number): number {
    const { shapes, shapeWidth } = this;
    const at = box * shapeWidth;
    if (shapes[at + COUNT] !== 0) return at;
    const low = this.#leastAt(this.#link(box, LOW));
    const high = this.#leastAt(this.#link(box, HIGH));
    shapes[at + PRIORITY] = Math.max(shapes[low + PRIORITY] as number, shapes[high + PRIORITY] as number);
    shapes[at + TRAITS] = (shapes[low + TRAITS] as number) | (shapes[high + TRAITS] as number);
    for (let field = COUNT; field < shapeWidth; field++)
      shapes[at + field] = Math.min(shapes[low + field] as number, shapes[high + field] as number);
    return at;
  }

  #top(): number {
    if (this.loose.length > 0) this.#takeInLoose();
    return this.root;
  }

  #takeInLoose(): void {
    const { loose, root } = this;
    if (2 * loose.length >= this.size) this.#replace(NONE, root, this.#build(this.#dissolve(root, loose), NONE));
    else for (let at = 0; at < loose.length; at++) this.#insert(loose[at] as number);
    loose.length = 0;
  }

  /** Goes down to a box whose allowance is spent, as that of one class always is, and builds it again with the new one. */
  #insert(added: number): void {
    const { shapes, shapeWidth, splits } = this;
    let box = this.root;
    for (let left; (left = splits[box * SPLITS + ALLOWANCE] as number) > 0;) {
      splits[box * SPLITS + ALLOWANCE] = left - 1;
      shapes[box * shapeWidth + MISSED] = NONE;
      this.#forget(box);
      box = this.#link(box, this.#isLow(added, box, left) ? LOW : HIGH);
    }
    const parent = this.#link(box, PARENT);
    const lastField = parent === NONE ? NONE : (splits[parent * SPLITS + FIELD] as number) | 0;
    this.#replace(parent, box, this.#build(this.#dissolve(box, [added]), lastField));
  }

  #isLow(member: number, box: number, turn: number): boolean {
    const field = (this.splits[box * SPLITS + FIELD] as number) | 0;
    if (field === NONE) return (turn & 1) === 0;
    return (this.shapes[member * this.shapeWidth + field] as number) <= (this.splits[box * SPLITS + PIVOT] as number);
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

  #build(members: readonly number[], lastField: number): number {
    if (members.length === 1) return members[0] as number;
    const box = this.#newBox();
    const field = (this.splits[box * SPLITS + FIELD] = this.#chooseSplit(box, members, lastField));
    const low: number[] = [];
    const high: number[] = [];
    for (let at = 0; at < members.length; at++)
      (this.#isLow(members[at] as number, box, at) ? low : high).push(members[at] as number);
    const { links } = this;
    links[(links[box * LINKS + LOW] = this.#build(low, field)) * LINKS + PARENT] = box;
    links[(links[box * LINKS + HIGH] = this.#build(high, field)) * LINKS + PARENT] = box;
    this.splits[box * SPLITS + ALLOWANCE] = members.length + 6;
    this.#forget(box);
    return box;
  }

  /** Takes the fields in turn, and passes over those in which all classes are equal. It sets the pivot too. */
  #chooseSplit(box: number, members: readonly number[], lastField: number): number {
    const { shapes, shapeWidth } = this;
    for (let turn = TRAITS, field = lastField; turn < shapeWidth; turn++) {
      field = field === NONE || field === shapeWidth - 1 ? TRAITS : field + 1;
      let lowest = Infinity;
      let highest = -Infinity;
      for (let at = 0; at < members.length; at++) {
        const value = shapes[(members[at] as number) * shapeWidth + field] as number;
        lowest = Math.min(lowest, value);
        highest = Math.max(highest, value);
      }
      if (lowest === highest) continue;
      const sample: Vector = [lowest, 0.5].slice(0, 1);
      for (let at = 0; members.length > 2 && at < members.length; at += Math.ceil(members.length / SAMPLE)) {
        const value = shapes[(members[at] as number) * shapeWidth + field] as number;
        let place = sample.length;
        for (; (sample[place - 1] as number) > value; place--) sample[place] = sample[place - 1] as number;
        sample[place] = value;
      }
      let middle = sample.length >> 1;
      while (sample[middle] === highest) middle--;
      this.splits[box * SPLITS + PIVOT] = sample[middle] as number;
      return field;
    }
    return NONE;
  }

  #forget(box: number): void {
    this.links[box * LINKS + FIRST] = NONE;
    this.shapes[box * this.shapeWidth + COUNT] = 0;
  }

  #replace(parent: number, box: number, by: number): void {
    this.links[by * LINKS + PARENT] = parent;
    if (parent === NONE) this.root = by;
    else this.links[parent * LINKS + (this.#link(parent, LOW) === box ? LOW : HIGH)] = by;
  }

  #newBox(): number {
    const { links, shapes, shapeWidth, ranks, rankWidth, splits, unused } = this;
    const box = unused === NONE ? this.owners.push(undefined) - 1 : unused;
    if (unused !== NONE) this.unused = this.#link(box, PARENT);
    for (let at = 0; at < LINKS; at++) links[box * LINKS + at] = NONE;
    for (let at = 0; at < SPLITS; at++) splits[box * SPLITS + at] = NONE;
    for (let at = 0; at < shapeWidth; at++) shapes[box * shapeWidth + at] = NONE;
    while (ranks.length < (box + 1) * rankWidth) ranks.push(0);
    return box;
  }

  #release(box: number): void {
    this.links[box * LINKS + PARENT] = this.unused;
    this.unused = box;
  }

  /** Begins afresh, with boxes that are wide enough for that class too. */
  #layOutFor({ shape, rank }: AskClass): void {
    const { classes } = this;
    this.shapeWidth = Math.max(this.shapeWidth, AMOUNTS + shape.amounts.length);
    this.rankWidth = Math.max(this.rankWidth, rank.length);
    this.links.length =
      this.shapes.length =
      this.ranks.length =
      this.splits.length =
      this.owners.length =
      this.size =
        0;
    this.loose.length = 0;
    this.root = this.unused = NONE;
    for (const askClass of classes) this.add(askClass);
  }

  #link(box: number, link: number): number {
    return this.links[box * LINKS + link] as number;
  }
}
