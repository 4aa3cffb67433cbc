// A summary of free room that says quickly whether any of a set of jobs could fit, given the least that they need.
import { amountIn, emptyVector, type Vector } from '../../resources/vector.js';
import type { Partition } from '../model/partition.js';
import { covers, nodeIndexOf } from './node-index.js';
import { earliestFirst, spareOn, type Plan, type PlannedStart } from './timeline.js';

/** Past this many, the largest openings are no quicker to read than all of them. */
const MOST_LARGEST = 64;
/** Ranking costs about as much as reading every row this often, so it waits until questions have read that much. */
const READS_BEFORE_RANKING = 8;

// The fields of a row. Every vector has at least two amounts, and a scan tests those two before it looks at any others.
const FROM = 0;
const UNTIL = 1;
const AMOUNTS = 2;
const MORE_AMOUNTS = 4;

/**
 * An opening is room on one node that is open to jobs whose key is in some range. For backfill the key is a job's
 * duration, and longer jobs get less room. The answers are upper bounds: a job that passes may still be refused.
 */
export class Openings {
  size = 0;
  private width = MORE_AMOUNTS;
  /** Openings with less than this are left out. */
  private least: Readonly<Vector> = emptyVector();
  /** One row after another. */
  private rows = new Float64Array(0);
  /** The offsets of the rows. Once they are ranked, they are in falling order of their first amount. */
  private order = new Int32Array(0);
  private isRanked = false;
  private rowsRead = 0;
  /** Ranking also finds the rows that no other matches in everything. They are past the most if there are too many. */
  private readonly largest = new Int32Array(MOST_LARGEST + 1);
  private largestCount = 0;

  /** Begins afresh, which is cheaper than making another. */
  reset(types: number, least: Readonly<Vector>): this {
    this.width = Math.max(MORE_AMOUNTS, AMOUNTS + types);
    this.least = least.slice();
    this.size = 0;
    this.#forgetRanks();
    return this;
  }

  isValidFor(least: Readonly<Vector>, types = 0): boolean {
    return AMOUNTS + types <= this.width && covers(least, this.least);
  }

  /** For keys above `from`, up to and including `until`. Within one node the room must not grow with the key. */
  add(amounts: Readonly<Vector>, from: number, until: number): boolean {
    if (!covers(amounts, this.least)) return false;
    const { width } = this;
    const row = this.size * width;
    if (row + width > this.rows.length) {
      const [rows, order] = [new Float64Array(2 * (row + width)), new Int32Array(row + width)];
      rows.set(this.rows);
      order.set(this.order);
      [this.rows, this.order] = [rows, order];
    }
    this.order[this.size++] = row;
    this.#forgetRanks();
    const { rows } = this;
    rows[row + FROM] = from;
    rows[row + UNTIL] = until;
    for (let at = AMOUNTS; at < width; at++) rows[row + at] = Math.max(0, amountIn(amounts, at - AMOUNTS));
    return true;
  }

  /** The opening keeps its index, but holds nothing. */
  close(index: number): void {
    this.rows[index * this.width + UNTIL] = NaN;
    this.#forgetRanks();
  }

  /** Whether there may be room for `count` tasks that each need at least these amounts, with at least this key. */
  admit(amounts: Readonly<Vector>, count: number, key: number): boolean {
    if (!this.isRanked && this.rowsRead > READS_BEFORE_RANKING * this.size) this.#rank();
    const { rows, width, order, size, isRanked } = this;
    if (isRanked && this.largestCount <= MOST_LARGEST) {
      if (!this.#isAmongLargest(amounts, key)) return false;
      if (count === 1) return true;
    }
    const first = amounts[0] as number;
    const second = amounts[1] as number;
    let left = count;
    let at = 0;
    for (; at < size && left > 0; at++) {
      const row = order[at] as number;
      if (first > (rows[row + AMOUNTS] as number)) {
        if (isRanked) break;
        continue;
      }
      if (second > (rows[row + AMOUNTS + 1] as number) || !this.#isOpenTo(row, key)) continue;
      let times = left;
      for (let type = 0; type < amounts.length && AMOUNTS + type < width; type++) {
        const amount = amounts[type] as number;
        const room = rows[row + AMOUNTS + type] as number;
        if (room < times * amount) times = Math.floor(room / amount);
      }
      left -= times;
    }
    if (!isRanked) this.rowsRead += at;
    return left === 0;
  }

  /** The indexes of the openings for exactly this key that hold one such task. */
  rowsFor(amounts: Readonly<Vector>, key: number): number[] {
    const { width, size } = this;
    const found: number[] = [];
    for (let index = 0, row = 0; index < size; index++, row += width) {
      if (this.#isOpenTo(row, key) && this.#holds(row, amounts)) found.push(index);
    }
    return found;
  }

  #isAmongLargest(amounts: Readonly<Vector>, key: number): boolean {
    const { rows, largest, largestCount } = this;
    for (let at = 0; at < largestCount; at++) {
      const row = largest[at] as number;
      if (key <= (rows[row + UNTIL] as number) && this.#holds(row, amounts)) return true;
    }
    return false;
  }

  #isOpenTo(row: number, key: number): boolean {
    return key <= (this.rows[row + UNTIL] as number) && key > (this.rows[row + FROM] as number);
  }

  #holds(row: number, amounts: Readonly<Vector>): boolean {
    const { rows, width } = this;
    for (let type = 0; type < amounts.length && AMOUNTS + type < width; type++)
      if ((amounts[type] as number) > (rows[row + AMOUNTS + type] as number)) return false;
    return true;
  }

  #rank(): void {
    const { rows, width, largest, size } = this;
    const order = this.order.subarray(0, size);
    order.sort((a, b) => (rows[b + AMOUNTS] as number) - (rows[a + AMOUNTS] as number));
    let count = 0;
    for (let index = 0; index < size && count <= MOST_LARGEST; index++) {
      const row = order[index] as number;
      let at = 0;
      while (at < count && !matches(rows, largest[at] as number, row, width)) at++;
      if (at === count && !Number.isNaN(rows[row + UNTIL])) largest[count++] = row;
    }
    this.largestCount = count;
    this.isRanked = true;
  }

  #forgetRanks(): void {
    this.isRanked = false;
    this.rowsRead = 0;
  }
}

/** Whether the first row admits every task that the other does. */
function matches(rows: Float64Array, row: number, other: number, width: number): boolean {
  for (let at = UNTIL; at < width; at++) if ((rows[row + at] as number) < (rows[other + at] as number)) return false;
  return true;
}

/** What the open nodes leave to jobs that start now and need at least `least`, by their duration. */
export function openingsBeside(
  plan: Plan,
  partition: Partition,
  least: Readonly<Vector>,
  openings: Openings,
): Openings {
  const { types, clock } = partition.world;
  openings.reset(types.count, least);
  const starts = earliestFirst(plan);
  for (const node of nodeIndexOf(partition).withAtLeast(least)) {
    let amounts = node.room.free;
    let from = -Infinity;
    const longestMs = (node.drainsAt ?? Infinity) - clock.now;
    for (let index = 0; index < starts.length; index++) {
      const { byNode, at } = starts[index] as PlannedStart;
      if (!byNode.has(node)) continue;
      if (at > clock.now) openings.add(amounts, from, Math.min(longestMs, at - clock.now));
      const spare = spareOn(node, at, plan).free;
      for (let type = 0; type < spare.length; type++)
        spare[type] = Math.min(spare[type] as number, amountIn(amounts, type));
      amounts = spare;
      from = at - clock.now;
    }
    openings.add(amounts, from, longestMs);
  }
  return openings;
}
