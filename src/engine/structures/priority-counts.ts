import { insertAt, partitionPoint, removeAt } from './lists.js';

export const LOWEST_PRIORITY = -2_147_483_648;
export const HIGHEST_PRIORITY = 2_147_483_647;

interface Level {
  readonly priority: number;
  count: number;
}

const isLower = (level: Level, priority: number): boolean => level.priority < priority;

/** A multiset of priorities that knows its highest. Most hold only one, which then costs no list. */
export class PriorityCounts {
  highest = LOWEST_PRIORITY;
  private atHighest = 0;
  /** Ascending. */
  private lower: Level[] | undefined = undefined;

  /** Returns whether the highest has changed. */
  add(priority: number, change: number): boolean {
    if (priority === this.highest) {
      if ((this.atHighest += change) > 0) return false;
      const next = this.lower?.pop();
      this.highest = next?.priority ?? LOWEST_PRIORITY;
      this.atHighest = next?.count ?? 0;
      return true;
    }
    if (priority > this.highest) {
      if (this.atHighest > 0) (this.lower ??= []).push({ priority: this.highest, count: this.atHighest });
      this.highest = priority;
      this.atHighest = change;
      return true;
    }
    const lower = (this.lower ??= []);
    const at = partitionPoint(lower, priority, isLower);
    const level = lower.at(at);
    if (level?.priority !== priority) insertAt(lower, at, { priority, count: change });
    else if ((level.count += change) === 0) removeAt(lower, at);
    return false;
  }
}
