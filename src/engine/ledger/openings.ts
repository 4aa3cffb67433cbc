// A summary of free room that says quickly whether any of a set of jobs could fit, given the least that they need.
import { amountIn, emptyVector, type Vector } from '../../resources/vector.js';
import type { Partition } from '../model/partition.js';
import { covers, nodeIndexOf } from './node-index.js';
import { spareOn, type Plan, type PlannedStart } from './timeline.js';

/** Past this many, the largest openings are no quicker to read than all of them. */
const MOST_LARGEST = 64;
const FROM = 0;
const UNTIL = 1;
const AMOUNTS = 2;

/**
 * An opening is room on one node that is open to jobs whose key is in some range. For backfill the key is a job's
 * duration, and longer jobs get less room. The answers are upper bounds: a job that passes may still be refused.
 */
export class Openings {
  readonly #width: number;
  /** Openings with less than this are left out. */
  readonly #least: Readonly<Vector>;
  /** One row after another. */
  readonly #rows: Vector = emptyVector().slice(2);
  /** The same for the rows that no other row matches in everything. Most questions are settled by these. They are in falling order of their first amount. */
  #largest: Vector | undefined = undefined;

  constructor(types: number, least: Readonly<Vector>) {
    this.#width = AMOUNTS + types;
    this.#least = least.slice();
  }

  get size(): number {
    return this.#rows.length / this.#width;
  }

  isValidFor(least: Readonly<Vector>, types = this.#width - AMOUNTS): boolean {
    return types === this.#width - AMOUNTS && covers(least, this.#least);
  }

  /** For keys above `from`, up to and including `until`. Within one node the room must not grow with the key. */
  add(amounts: Readonly<Vector>, from: number, until: number): boolean {
    if (!covers(amounts, this.#least)) return false;
    const rows = this.#rows;
    this.#largest = undefined;
    rows.push(from, until);
    for (let type = 0; type < this.#width - AMOUNTS; type++) rows.push(Math.max(0, amountIn(amounts, type)));
    return true;
  }

  /** The opening keeps its index, but holds nothing. */
  close(index: number): void {
    this.#rows[index * this.#width + UNTIL] = NaN;
    this.#largest = undefined;
  }

  /** Whether there may be room for `count` tasks that each need at least these amounts, with at least this key. */
  admit(amounts: Readonly<Vector>, count: number, key: number): boolean {
    const width = this.#width;
    const types = Math.min(amounts.length, width - AMOUNTS);
    if (this.#rows.length === 0) return false;
    const largest = (this.#largest ??= this.#findLargest());
    let row = 0;
    const first = amounts[0] as number;
    for (; ; row += width) {
      if (row === largest.length || (largest[row + AMOUNTS] as number) < first) return false;
      if (holds(largest, row, amounts, types, key)) break;
    }
    if (count === 1 && largest[AMOUNTS] !== Infinity) return true;

    const rows = this.#rows;
    let left = count;
    for (row = 0; row < rows.length && left > 0; row += width) {
      if (!holds(rows, row, amounts, types, key) || key <= (rows[row + FROM] as number)) continue;
      let times = left;
      for (let type = 0; type < types; type++) {
        const amount = amounts[type] as number;
        if (amount > 0) times = Math.min(times, Math.floor((rows[row + AMOUNTS + type] as number) / amount));
      }
      left -= times;
    }
    return left === 0;
  }

  /** The indexes of the openings for exactly this key that hold one such task. */
  rowsFor(amounts: Readonly<Vector>, key: number): number[] {
    const [rows, width] = [this.#rows, this.#width];
    const types = Math.min(amounts.length, width - AMOUNTS);
    const found: number[] = [];
    for (let row = 0; row < rows.length; row += width) {
      if (key > (rows[row + FROM] as number) && holds(rows, row, amounts, types, key)) found.push(row / width);
    }
    return found;
  }

  #findLargest(): Vector {
    const rows = this.#rows;
    const width = this.#width;
    const largest = rows.slice(0, 0);
    let end = 0;
    for (let row = 0; row < rows.length; row += width) {
      const amount = rows[row + AMOUNTS] as number;
      if (Number.isNaN(rows[row + UNTIL])) continue;
      let at = 0;
      while (at < end && (largest[at + AMOUNTS] as number) >= amount && !matches(largest, at, rows, row, width))
        at += width;
      if (at < end && (largest[at + AMOUNTS] as number) >= amount) continue;
      let kept = 0;
      for (at = 0; at < end; at += width) {
        if (matches(rows, row, largest, at, width)) continue;
        if (kept < at) copyRow(largest, at, largest, kept, width);
        kept += width;
      }
      end = kept + width;
      for (; kept > 0 && (largest[kept - width + AMOUNTS] as number) < amount; kept -= width)
        copyRow(largest, kept - width, largest, kept, width);
      copyRow(rows, row, largest, kept, width);
      if (end > MOST_LARGEST * width) return this.#bound();
    }
    largest.length = end;
    return largest;
  }

  /** One row that matches all. */
  #bound(): Vector {
    return this.#rows.slice(0, this.#width).fill(Infinity);
  }
}

function copyRow(from: Readonly<Vector>, row: number, into: Vector, at: number, width: number): void {
  for (let field = 0; field < width; field++) into[at + field] = from[row + field] as number;
}

function holds(rows: Readonly<Vector>, row: number, amounts: Readonly<Vector>, types: number, key: number): boolean {
  if (!(key <= (rows[row + UNTIL] as number))) return false;
  for (let type = 0; type < types; type++)
    if ((amounts[type] as number) > (rows[row + AMOUNTS + type] as number)) return false;
  return true;
}

/** Whether the first row admits every task that the second does. */
function matches(rows: Readonly<Vector>, row: number, others: Readonly<Vector>, other: number, width: number): boolean {
  for (let at = width - 1; at >= UNTIL; at--)
    if ((rows[row + at] as number) < (others[other + at] as number)) return false;
  return true;
}

/** What the open nodes leave to jobs that start now and need at least `least`, by their duration. */
export function openingsBeside(plan: Plan, partition: Partition, least: Readonly<Vector>): Openings {
  const { types, clock } = partition.world;
  const openings = new Openings(types.count, least);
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
