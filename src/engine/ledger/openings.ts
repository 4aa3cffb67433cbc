// A summary of free room that says quickly whether any of a set of jobs could fit, given the least that they need.
import { amountIn, emptyVector, type Vector } from '../../resources/vector.js';
import type { Partition } from '../model/partition.js';
import { covers, nodeIndexOf } from './node-index.js';
import { spareOn, type Plan, type PlannedStart } from './timeline.js';

/** Past this many, the largest openings are no quicker to read than all of them. */
const MOST_LARGEST = 64;

// The fields of a row. Every vector has at least two amounts, and the loops here test those two without a further loop.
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
  /** The offsets of the rows that no other row matches in everything. Most questions are settled by these. */
  private readonly largest = new Int32Array(MOST_LARGEST + 1);
  /** How many of those there are, among so many rows from the first. It is past the most if there are too many. */
  private largestCount = 0;
  private rowsRanked = 0;

  /** Begins afresh, which is cheaper than making another. */
  reset(types: number, least: Readonly<Vector>): this {
    this.width = Math.max(MORE_AMOUNTS, AMOUNTS + types);
    this.least = least.slice();
    this.size = this.largestCount = this.rowsRanked = 0;
    return this;
  }

  isValidFor(least: Readonly<Vector>, types = 0): boolean {
    return AMOUNTS + types <= this.width && covers(least, this.least);
  }

  /** For keys above `from`, up to and including `until`. Within one node the room must not grow with the key. */
  add(amounts: Readonly<Vector>, from: number, until: number): boolean {
    if (!covers(amounts, this.least)) return false;
    const { width } = this;
    const row = this.size++ * width;
    if (row + width > this.rows.length) {
      const grown = new Float64Array(2 * (row + width));
      grown.set(this.rows);
      this.rows = grown;
    }
    const { rows } = this;
    rows[row + FROM] = from;
    rows[row + UNTIL] = until;
    for (let at = AMOUNTS; at < width; at++) rows[row + at] = Math.max(0, amountIn(amounts, at - AMOUNTS));
    return true;
  }

  /** The opening keeps its index, but holds nothing. */
  close(index: number): void {
    const row = index * this.width;
    this.rows[row + UNTIL] = NaN;
    for (let at = 0; at < this.largestCount; at++)
      if (this.largest[at] === row) this.largestCount = this.rowsRanked = 0;
  }

  /** Whether there may be room for `count` tasks that each need at least these amounts, with at least this key. */
  admit(amounts: Readonly<Vector>, count: number, key: number): boolean {
    if (this.rowsRanked < this.size) this.#rank();
    const { rows, width, largest, largestCount } = this;
    const first = amounts[0] as number;
    const second = amounts[1] as number;
    if (largestCount <= MOST_LARGEST) {
      for (let at = 0; ; at++) {
        if (at === largestCount) return false;
        const row = largest[at] as number;
        if (first > (rows[row + AMOUNTS] as number)) return false;
        if (
          second <= (rows[row + AMOUNTS + 1] as number) &&
          key <= (rows[row + UNTIL] as number) &&
          this.#holdsMore(row, amounts)
        )
          break;
      }
      if (count === 1) return true;
    }

    let left = count;
    for (let row = 0, end = this.size * width; row < end; row += width) {
      // The comparisons are combined as numbers, as the processor could not predict a branch on each.
      const holds =
        +(first <= (rows[row + AMOUNTS] as number)) &
        +(second <= (rows[row + AMOUNTS + 1] as number)) &
        +(key <= (rows[row + UNTIL] as number)) &
        +(key > (rows[row + FROM] as number));
      if (holds === 0) continue;
      let times = left;
      for (let type = 0; type < amounts.length && AMOUNTS + type < width; type++) {
        const amount = amounts[type] as number;
        const room = rows[row + AMOUNTS + type] as number;
        if (room < times * amount) times = Math.floor(room / amount);
      }
      if ((left -= times) === 0) return true;
    }
    return false;
  }

  /** The indexes of the openings for exactly this key that hold one such task. */
  rowsFor(amounts: Readonly<Vector>, key: number): number[] {
    const { rows, width, size } = this;
    const found: number[] = [];
    for (let index = 0, row = 0; index < size; index++, row += width) {
      const holds =
        +((amounts[0] as number) <= (rows[row + AMOUNTS] as number)) &
        +((amounts[1] as number) <= (rows[row + AMOUNTS + 1] as number)) &
        +(key <= (rows[row + UNTIL] as number)) &
        +(key > (rows[row + FROM] as number));
      if (holds === 1 && this.#holdsMore(row, amounts)) found.push(index);
    }
    return found;
  }

  #holdsMore(row: number, amounts: Readonly<Vector>): boolean {
    for (let at = MORE_AMOUNTS; at < this.width; at++)
      if (amountIn(amounts, at - AMOUNTS) > (this.rows[row + at] as number)) return false;
    return true;
  }

  /** Keeps the largest in falling order of their first amount. */
  #rank(): void {
    const { rows, width, largest, size } = this;
    let count = this.largestCount;
    for (let row = this.rowsRanked * width; row < size * width && count <= MOST_LARGEST; row += width) {
      const first = rows[row + AMOUNTS] as number;
      let at = 0;
      if (Number.isNaN(rows[row + UNTIL])) continue;
      while (at < count && !matches(rows, largest[at] as number, row, width)) at++;
      if (at < count) continue;
      let kept = 0;
      for (at = 0; at < count; at++)
        if (!matches(rows, row, largest[at] as number, width)) largest[kept++] = largest[at] as number;
      count = kept + 1;
      for (; kept > 0 && (rows[(largest[kept - 1] as number) + AMOUNTS] as number) < first; kept--)
        largest[kept] = largest[kept - 1] as number;
      largest[kept] = row;
    }
    this.largestCount = count;
    this.rowsRanked = size;
  }
}

/** Whether the first row admits every task that the other does. */
function matches(rows: Float64Array, row: number, other: number, width: number): boolean {
  let all = 1;
  for (let at = UNTIL; at < width; at++) all &= +((rows[row + at] as number) >= (rows[other + at] as number));
  return all === 1;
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
  const earliestFirst = plan.length > 1 ? plan.toSorted((a, b) => Number(a.at > b.at) - Number(a.at < b.at)) : plan;
  for (const node of nodeIndexOf(partition).withAtLeast(least)) {
    let amounts = node.room.free;
    let from = -Infinity;
    const longestMs = (node.drainsAt ?? Infinity) - clock.now;
    for (let index = 0; index < earliestFirst.length; index++) {
      const { byNode, at } = earliestFirst[index] as PlannedStart;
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
