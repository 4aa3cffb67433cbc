import type { Resources } from '../resources/quantity.js';
import { ResourceSum } from '../resources/sum.js';
import type { UsageDayRow } from './store/schema.js';
import { WaitCounts } from './wait-counts.js';

export const DAY_MS = 86_400_000;

export type StoredUsage = Pick<UsageDayRow, 'used' | 'lost_to_preemption' | 'preemptions' | 'waits'>;

/** Allocations that hold the same, and that start on one day and end on one day. Days are numbered from 1970. */
export interface Alike {
  readonly resources: Resources;
  readonly count: number;
  readonly firstDay: number;
  readonly lastDay: number;
  /** How far into its day each starts, and ends, added up. */
  readonly startsMs: number;
  readonly endsMs: number;
  readonly arePreempted: boolean;
  /** How many of them were preempted within the period. */
  readonly preemptions: number;
  /** Of those that started within the period. */
  readonly waitsMs: readonly number[];
}

/** What some allocations add up to in some period. */
export class UsageSum {
  readonly used = new ResourceSum();
  readonly lostToPreemption = new ResourceSum();
  readonly waits = new WaitCounts();
  preemptions = 0;

  /** Adds their part of the days from `from` up to but not including `to`, which they must touch. */
  addPart(alike: Alike, from: number, to: number): void {
    const { resources, count, firstDay, lastDay } = alike;
    const [startsHere, endsHere] = [firstDay >= from, lastDay < to];
    const days = (endsHere ? lastDay : to) - (startsHere ? firstDay : from);
    const heldMs = count * days * DAY_MS + (endsHere ? alike.endsMs : 0) - (startsHere ? alike.startsMs : 0);
    this.used.add(resources, heldMs);
    if (alike.arePreempted) this.lostToPreemption.add(resources, heldMs);
    if (endsHere) this.preemptions += alike.preemptions;
    if (startsHere) for (const wait of alike.waitsMs) this.waits.add(wait);
  }

  addStored(stored: StoredUsage): void {
    this.used.addStored(stored.used);
    this.lostToPreemption.addStored(stored.lost_to_preemption);
    this.preemptions += stored.preemptions;
    this.waits.addStored(stored.waits);
  }

  toStored(): StoredUsage {
    const { used, lostToPreemption, preemptions, waits } = this;
    return {
      used: used.toStored(),
      lost_to_preemption: lostToPreemption.toStored(),
      preemptions,
      waits: waits.toStored(),
    };
  }
}
