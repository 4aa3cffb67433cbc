// Long reads of the engine share the thread with scheduling and with other requests, a few milliseconds at a time.
import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 4;
/**
 * Node accepts one connection in each turn of the event loop, and reads from it in the next. So long work lets several
 * turns pass between its pieces, or new clients would queue up behind it. An empty turn takes microseconds.
 */
export const TURNS_GIVEN_WAY = 8;

/** All long work in the process shares one event loop, so it shares one queue for slices. */
let lastInLine: Promise<void> = Promise.resolve();

/** The time that one piece of long work may still take before it gives way. */
export class Slice {
  #endsAt = 0;

  get isOver(): boolean {
    return performance.now() >= this.#endsAt;
  }

  /** One slice at a time, however many readers there are. */
  async next(): Promise<void> {
    await (lastInLine = lastInLine.then(giveWay));
    this.#endsAt = performance.now() + SLICE_MS;
  }
}

async function giveWay(): Promise<void> {
  for (let turn = 0; turn < TURNS_GIVEN_WAY; turn++) await nextTurn();
}

export async function forEachInSlices<Item>(items: Iterable<Item>, action: (item: Item) => void): Promise<void> {
  const slice = new Slice();
  await slice.next();
  for (const item of items) {
    action(item);
    if (slice.isOver) await slice.next();
  }
}

/** Runs a generator to its end, and lets other work run at some of its yields. */
export async function runInSlices<Result>(work: Iterator<unknown, Result>): Promise<Result> {
  const slice = new Slice();
  await slice.next();
  for (let step = work.next(); ; step = work.next()) {
    if (step.done === true) return step.value;
    if (slice.isOver) await slice.next();
  }
}
