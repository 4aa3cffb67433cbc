// Keeps the daily totals, which spare a report from reading every allocation.
import type { Resources } from '../../resources/quantity.js';
import { fetchAll, putAll } from '../store/bulk.js';
import type { Store } from '../store/open.js';
import type { AllocationRow, RunRow, UsageDayRow } from '../store/schema.js';
import { DAY_MS, UsageSum } from '../usage-sum.js';

type DayKey = Pick<UsageDayRow, 'day' | 'user_name' | 'group_name' | 'queue' | 'namespace'>;

const nameOf = (key: DayKey): string => [key.day, key.user_name, key.group_name, key.queue, key.namespace].join('\0');

export class DailyChanges {
  readonly #days = new Map<string, { key: DayKey; sum: UsageSum }>();

  /** Once for each allocation, as it is closed. */
  add(
    { user_name, group_name, queue, namespace }: RunRow,
    row: AllocationRow,
    resources: Resources,
    endedAt: number,
  ): void {
    const arePreempted = row.outcome === 'preempted';
    const alike = {
      resources,
      count: 1,
      firstDay: Math.floor(row.started_at / DAY_MS),
      lastDay: Math.floor(endedAt / DAY_MS),
      startsMs: row.started_at % DAY_MS,
      endsMs: endedAt % DAY_MS,
      arePreempted,
      preemptions: Number(arePreempted),
      waitsMs: row.is_placeholder || row.first_started_at !== null ? [] : [row.started_at - row.asked_at],
    };
    for (let day = alike.firstDay; day <= alike.lastDay; day++) {
      const key = { day, user_name, group_name, queue, namespace };
      const name = nameOf(key);
      let entry = this.#days.get(name);
      if (entry === undefined) this.#days.set(name, (entry = { key, sum: new UsageSum() }));
      entry.sum.addPart(alike, day, day + 1);
    }
  }

  async save(store: Store): Promise<void> {
    const entries = [...this.#days.values()];
    const keys = entries.map(({ key }) => key);
    for (const row of await fetchAll(store, 'usage_days', keys)) this.#days.get(nameOf(row))?.sum.addStored(row);
    const rows = entries.map(({ key, sum }) => ({ ...key, ...sum.toStored() }));
    await putAll(store, 'usage_days', ['day', 'user_name', 'group_name', 'queue', 'namespace'], rows);
  }
}
