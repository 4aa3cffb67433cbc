// A summary of free room that says quickly whether any of a set of jobs could fit, given the least that they need.
import { amountIn, type Vector } from '../../resources/vector.js';
import type { Partition } from '../model/partition.js';
import { nodeIndexOf } from './node-index.js';
import { spareOn, type Plan } from './timeline.js';

/** Up to this many openings are simply read one by one. */
const FEW = 12;
/** Past this many, the largest openings are no quicker to read than all of them. */
const MOST_LARGEST = 64;
const [FROM, UNTIL, AMOUNTS] = [0, 1, 2];

/**
 * An opening is room on one node that is open to jobs whose key is in some range. For backfill the key is a job's
 * duration, and longer jobs get less room. The answers are upper bounds: a job that passes may still be refused.
 */
export class Openings {
  readonly #width: number;
  /** One row after another. */
  readonly #rows: number[] = [0.5].slice(1);
  /** The offsets of the rows that no other row matches in everything. Most questions are settled by these. */
  #largest: number[] | undefined = undefined;

  constructor(types: number) {
    this.#width = AMOUNTS + types;
  }

  get size(): number {
    return this.#rows.length / this.#width;
  }

  /** For keys above `from`, up to and including `until`. Within one node the room must not grow with the key. */
  add(amounts: Readonly<Vector>, from = -Infinity, until = Infinity): void {
    const rows = this.#rows;
    rows.push(from, until);
    for (let type = 0; type < this.#width - AMOUNTS; type++) rows.push(Math.max(0, amountIn(amounts, type)));
  }

  /** Whether there may be room for `count` tasks that each need at least these amounts, with at least this key. */
  admit(amounts: Readonly<Vector>, count: number, key: number): boolean {
    const [rows, width] = [this.#rows, this.#width];
    const types = Math.min(amounts.length, width - AMOUNTS);
    const largest = (this.#largest ??= this.#findLargest());
    let fits = false;
    for (let at = 0; at < largest.length && !fits; at++) {
      const row = largest[at] as number;
      fits = key <= (rows[row + UNTIL] as number);
      for (let type = 0; fits && type < types; type++)
        fits = (amounts[type] as number) <= (rows[row + AMOUNTS + type] as number);
    }
    if (!fits || count === 1) return fits;

    let left = count;
    for (let row = 0; row < rows.length && left > 0; row += width) {
      if (key > (rows[row + UNTIL] as number) || key <= (rows[row + FROM] as number)) continue;
      let times = left;
      for (let type = 0; type < types && times > 0; type++) {
        const [amount, room] = [amounts[type] as number, rows[row + AMOUNTS + type] as number];
        if (amount * times > room) times = amount > room ? 0 : Math.floor(room / amount);
      }
      left -= times;
    }
    return left === 0;
  }

  #findLargest(): number[] {
    const all = Array.from({ length: this.size }, (_, index) => index * this.#width);
    if (all.length <= FEW) return all;
    let largest: number[] = [];
    for (const row of all) {
      if (largest.some((other) => this.#covers(other, row))) continue;
      largest = largest.filter((other) => !this.#covers(row, other));
      if (largest.push(row) > MOST_LARGEST) return all;
    }
    return largest;
  }

  #covers(row: number, other: number): boolean {
    const rows = this.#rows;
    for (let at = UNTIL; at < this.#width; at++)
      if ((rows[row + at] as number) < (rows[other + at] as number)) return false;
    return true;
  }
}

/** What the open nodes leave to jobs that start now, by their duration. Nodes with less than `least` are left out. */
export function openingsBeside(plan: Plan, partition: Partition, least: Readonly<Vector>): Openings {
  const { types, clock } = partition.world;
  const openings = new Openings(types.count);
  const earliestFirst = plan.length > 1 ? plan.toSorted((a, b) => Number(a.at > b.at) - Number(a.at < b.at)) : plan;
  for (const node of nodeIndexOf(partition).withAtLeast(least)) {
    let [amounts, from] = [node.room.free, -Infinity];
    for (const start of earliestFirst) {
      if (!start.byNode.has(node)) continue;
      const until = start.at - clock.now;
      if (until > 0) openings.add(amounts, from, until);
      const spare = spareOn(node, start.at, plan).free;
      amounts = amounts.map((amount, type) => Math.min(amount, amountIn(spare, type)));
      from = until;
    }
    openings.add(amounts, from);
  }
  return openings;
}
