import type { Queue } from '../model/queue.js';
import type { AskClass, Shape } from './classes.js';
import { isPositionBefore, type Position } from './order.js';

/** A question to the pending queue: which is the first class that can do something? */
export abstract class Search {
  /** The best answer so far, and the duration of its class. */
  found: Position | undefined = undefined;
  foundDurationMs = Infinity;
  /** A search with the same stamp as an earlier one skips what that found nothing in. A negative stamp is never kept. */
  stamp = -1;
  /** Goes up whenever something is passed over that may not fail the next search with this stamp. */
  doubts = 0;
  /** While it is false, testing the least shape of a whole queue is not worth its cost. */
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
