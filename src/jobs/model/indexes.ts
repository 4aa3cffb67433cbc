// The indexes of an array's tasks, as sets of ranges and in Slurm's notation: `0-11`, `3,7,10`, `0-15:4` or `0-99%4`.
import { JOB_LIMITS } from './limits.js';

/** From `first` up to but not including `end`. */
export interface IndexRange {
  first: number;
  end: number;
}

/** Its cost goes by the number of ranges, so an array of any size is cheap while its tasks start in order. */
export class IndexSet {
  /** In order, with a gap between any two. */
  readonly #ranges: IndexRange[] = [];
  #size = 0;

  /** The ranges must be in order. They may touch or overlap. */
  constructor(ranges: Iterable<Readonly<IndexRange>> = []) {
    for (const { first, end } of ranges) {
      const last = this.#ranges.at(-1);
      this.#size += Math.max(0, end - Math.max(first, last?.end ?? 0));
      if (last !== undefined && first <= last.end) last.end = Math.max(last.end, end);
      else this.#ranges.push({ first, end });
    }
  }

  get size(): number {
    return this.#size;
  }

  get ranges(): readonly Readonly<IndexRange>[] {
    return this.#ranges;
  }

  has(index: number): boolean {
    return (this.#ranges[this.#positionOf(index)]?.first ?? Infinity) <= index;
  }

  add(index: number): void {
    if (this.has(index)) return;
    this.#size++;
    const at = this.#positionOf(index);
    const [before, after] = [this.#ranges[at - 1], this.#ranges[at]];
    const joined = {
      first: before?.end === index ? before.first : index,
      end: after?.first === index + 1 ? after.end : index + 1,
    };
    const [below, above] = [Number(joined.first < index), Number(joined.end > index + 1)];
    this.#ranges.splice(at - below, below + above, joined);
  }

  delete(index: number): boolean {
    const at = this.#positionOf(index);
    const range = this.#ranges[at];
    if (range === undefined || range.first > index) return false;
    this.#size--;
    if (range.end - range.first === 1) this.#ranges.splice(at, 1);
    else if (range.first === index) range.first++;
    else {
      if (index + 1 < range.end) this.#ranges.splice(at + 1, 0, { first: index + 1, end: range.end });
      range.end = index;
    }
    return true;
  }

  /** Removes and returns the lowest indexes. */
  takeFirst(count: number): IndexRange[] {
    let [whole, left] = [0, count];
    for (const { first, end } of this.#ranges) {
      if (end - first > left) break;
      [whole, left] = [whole + 1, left - (end - first)];
    }
    const taken = this.#ranges.splice(0, whole);
    const [split] = this.#ranges;
    if (split !== undefined && left > 0) taken.push({ first: split.first, end: (split.first += left) });
    this.#size -= Math.max(0, Math.min(count, this.#size));
    return taken;
  }

  /** In order. */
  *from(least = 0): Generator<number> {
    for (const { first, end } of this.#ranges.slice(this.#positionOf(least))) {
      for (let index = Math.max(first, least); index < end; index++) yield index;
    }
  }

  toString(): string {
    return this.#ranges.map(({ first, end }) => (end - first === 1 ? first : `${first}-${end - 1}`)).join(',');
  }

  /** That of the first range that ends after the index. */
  #positionOf(index: number): number {
    let [low, high] = [0, this.#ranges.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#ranges[middle] as IndexRange).end > index) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

export interface TaskArray {
  readonly indexes: IndexSet;
  /** The most tasks that may run at once. */
  readonly throttle: number | undefined;
}

/** A number is a count of tasks from 0. Throws a `RangeError` that says what is wrong with a text. */
export function parseArray(array: number | string): TaskArray {
  if (typeof array === 'number') return { indexes: new IndexSet([{ first: 0, end: array }]), throttle: undefined };
  const [list = '', throttle, ...more] = array.split('%');
  if (throttle !== undefined && (more.length > 0 || !/^[1-9]\d{0,8}$/.test(throttle))) {
    throw new RangeError('a throttle is a whole number from 1 at the end, as in 0-99%4');
  }
  return { indexes: parseIndexes(list), throttle: throttle === undefined ? undefined : Number(throttle) };
}

export function parseIndexes(list: string): IndexSet {
  const ranges: IndexRange[] = [];
  let count = 0;
  for (const part of list.split(',')) {
    const match = /^\s*(\d{1,15})(?:-(\d{1,15})(?::(\d{1,15}))?)?\s*$/.exec(part);
    if (!match) throw new RangeError(`${JSON.stringify(part.slice(0, 40))} is not like 3, 0-11 or 0-15:4`);
    const [first, last, step] = [Number(match[1]), Number(match[2] ?? match[1]), Number(match[3] ?? 1)];
    if (last < first || step === 0) throw new RangeError(`${part.trim()} must go upwards`);
    if (last > JOB_LIMITS.taskIndex) throw new RangeError(`an index may be at most ${JOB_LIMITS.taskIndex}`);
    count += Math.floor((last - first) / step) + 1;
    if (count > JOB_LIMITS.tasks) throw new RangeError(`a job may have at most ${JOB_LIMITS.tasks} tasks`);
    if (step === 1) ranges.push({ first, end: last + 1 });
    else for (let index = first; index <= last; index += step) ranges.push({ first: index, end: index + 1 });
  }
  return new IndexSet(ranges.sort((a, b) => a.first - b.first));
}
