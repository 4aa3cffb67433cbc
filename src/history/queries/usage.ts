// Who used what in a period: whole days from the daily totals, and the rest from the allocations themselves.
import { sql } from 'kysely';
import type { Amounts } from '../../resources/quantity.js';
import { HistoryError, jobIdOf, splitJobId, type SeenNamespace } from '../model.js';
import { inSnapshot, type Store } from '../store/open.js';
import { DAY_MS, UsageSum, type Alike } from '../usage-sum.js';
import { ownedAs, type OwnerFilter } from './filters.js';
import { findHeld } from './held.js';
import { stepAround, type UsageStep } from './steps.js';

const HEADINGS = {
  user: sql<string>`user_name`,
  group: sql<string>`group_name`,
  queue: sql<string>`queue`,
  application: sql<string>`namespace || '/' || application`,
};
export type UsageHeading = keyof typeof HEADINGS;

const MOST_USAGE_ROWS = 100_000;
/** Of allocations that are alike, or of daily totals, read at once. */
const MOST_GROUPS = 1_000_000;

export interface UsageQuery extends OwnerFilter {
  readonly by: UsageHeading;
  /** From `since` up to but not including `until`, in whole milliseconds. */
  readonly since: number;
  readonly until: number;
  readonly step?: UsageStep | undefined;
}

export interface UsageRow {
  /** The step, as far as it is within the period. */
  readonly since: number;
  readonly until: number;
  readonly name: string;
  /** Amounts times milliseconds. */
  readonly used: Amounts;
  /** The part of `used` that allocations took which were preempted, then or later. */
  readonly lostToPreemption: Amounts;
  readonly preemptions: number;
  /** How many allocations started, placeholders aside. The percentiles are of their waits, to two digits. */
  readonly starts: number;
  readonly waitMs: Readonly<Record<'p50' | 'p95' | 'p99' | 'max', number | null>>;
}

export interface Usage {
  /** `until` is cut to the present. */
  readonly since: number;
  readonly until: number;
  /** By step, then by name. */
  readonly rows: readonly UsageRow[];
  /** How many records the history has ever dropped. */
  readonly lostRecords: number;
}

export function reportUsage(store: Store, asked: UsageQuery): Promise<Usage> {
  const query = { ...asked, until: Math.max(asked.since, Math.min(asked.until, Date.now())) };
  const { since, until, by } = query;
  const firstWholeDay = Math.ceil(since / DAY_MS);
  // Nothing has ended later than now, so today's totals are whole for a period that reaches the present.
  const endOfWholeDays = Math.floor(until / DAY_MS) + Number(until < asked.until);
  const report = new Report(query);
  const heading = HEADINGS[by];

  return inSnapshot(store, async (within) => {
    const addHeld = async (
      which: 'open' | 'closed',
      from: number,
      to: number,
      owner: OwnerFilter = query,
    ): Promise<void> => {
      if (from >= to) return;
      const ofRuns = ownedAs(owner);
      const groups = await findHeld(within, { which, since: from, until: to, heading, ofRuns, limit: MOST_GROUPS + 1 });
      if (groups.length > MOST_GROUPS) throw tooLarge();
      for (const alike of groups) report.spread(alike.heading, alike, to);
    };
    await addHeld('open', since, until);
    if (by === 'application' || firstWholeDay >= endOfWholeDays) await addHeld('closed', since, until);
    else {
      await addHeld('closed', since, firstWholeDay * DAY_MS);
      await addHeld('closed', endOfWholeDays * DAY_MS, until);
      // The total of the day on which a namespace was made may include its predecessor's usage.
      for (const [day, namespaces] of byFirstDay(query.namespaces ?? [])) {
        if (day < firstWholeDay || day >= endOfWholeDays) continue;
        await addHeld('closed', day * DAY_MS, Math.min(until, (day + 1) * DAY_MS), { ...query, namespaces });
      }
      const ofLaterDays = ownedAs(query, sql`day * ${sql.lit(DAY_MS)} - 1`);
      const days = within.db
        .selectFrom('usage_days')
        .select(['day', heading.as('name'), 'used', 'lost_to_preemption', 'preemptions', 'waits'])
        .where(sql<boolean>`day >= ${firstWholeDay} and day < ${endOfWholeDays} and ${ofLaterDays}`);
      const totals = await days.limit(MOST_GROUPS + 1).execute();
      if (totals.length > MOST_GROUPS) throw tooLarge();
      for (const row of totals) report.sumFor(row.name, row.day).addStored(row);
    }
    const { lost } = await within.db.selectFrom('history_state').select('lost').executeTakeFirstOrThrow();
    return { since, until, rows: report.rows(), lostRecords: lost };
  });
}

function byFirstDay(namespaces: readonly SeenNamespace[]): Map<number, SeenNamespace[]> {
  const byDay = new Map<number, SeenNamespace[]>();
  for (const namespace of namespaces) {
    const day = Math.floor(namespace.createdAt / DAY_MS);
    if (byDay.get(day)?.push(namespace) === undefined) byDay.set(day, [namespace]);
  }
  return byDay;
}

/** Gives an application its plain id, unless one of another namespace has that too. */
function applicationNamer(headings: readonly string[]): (heading: string) => string {
  const counts = new Map<string, number>();
  for (const heading of new Set(headings)) {
    const { application } = splitJobId(heading);
    counts.set(application, (counts.get(application) ?? 0) + 1);
  }
  return (heading) => {
    const { namespace, application } = splitJobId(heading);
    return counts.get(application) === 1 ? application : jobIdOf(application, namespace);
  };
}

function tooLarge(): HistoryError {
  const advice = 'Ask for a shorter period, a longer step, or one user or queue';
  return new HistoryError('invalid', `A report has at most ${MOST_USAGE_ROWS.toLocaleString('en')} rows. ${advice}`);
}

class Report {
  readonly #query: UsageQuery;
  readonly #sums = new Map<string, { name: string; day: number; sum: UsageSum }>();

  constructor(query: UsageQuery) {
    this.#query = query;
  }

  sumFor(name: string, day: number): UsageSum {
    const key = `${stepAround(day, this.#query.step)[0]} ${name}`;
    let entry = this.#sums.get(key);
    if (entry === undefined) this.#sums.set(key, (entry = { name, day, sum: new UsageSum() }));
    if (this.#sums.size > MOST_USAGE_ROWS) throw tooLarge();
    return entry.sum;
  }

  spread(name: string, alike: Alike, until: number): void {
    for (let day = alike.firstDay; day <= alike.lastDay && day * DAY_MS < until;) {
      const [from, to] = stepAround(day, this.#query.step);
      this.sumFor(name, day).addPart(alike, from, to);
      day = to;
    }
  }

  rows(): UsageRow[] {
    const { since, until, step, by } = this.#query;
    const sums = [...this.#sums.values()];
    const nameOf = by === 'application' ? applicationNamer(sums.map(({ name }) => name)) : undefined;
    const rows = sums.map(({ name, day, sum }): UsageRow => {
      const [from, to] = stepAround(day, step);
      const { count, percentiles } = sum.waits.summarise([50, 95, 99, 100]);
      const [p50 = null, p95 = null, p99 = null, max = null] = percentiles;
      return {
        since: Math.max(since, from * DAY_MS),
        until: Math.min(until, to * DAY_MS),
        name: nameOf?.(name) ?? name,
        used: sum.used.toWhole(),
        lostToPreemption: sum.lostToPreemption.toWhole(),
        preemptions: sum.preemptions,
        starts: count,
        waitMs: { p50, p95, p99, max },
      };
    });
    return rows
      .filter(({ used, starts, preemptions }) => starts > 0 || preemptions > 0 || Object.keys(used).length > 0)
      .sort((a, b) => a.since - b.since || (a.name < b.name ? -1 : 1));
  }
}
