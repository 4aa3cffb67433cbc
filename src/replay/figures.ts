// Turns the fates of jobs into the figures of a report.
import { stepsIn } from '../resources/gpus.js';
import { HOUR_DECIMALS, toHours } from '../resources/hours.js';
import type { Fate } from './fate.js';
import { addSums, sharesOf, type Meter, type Sums } from './meter.js';
import type { Change, Changes, Experience, Figures, NamedFigures, Report } from './report.js';
import { Tallies } from './tallies.js';

/** The customary bound, so that a job of a second that waits a minute does not swamp the mean. */
const SHORTEST_RUN_MS = 10_000;
/** A wait that differs by less is the same wait. */
const NOTICEABLE_MS = 1000;
/** From here on, a part of a second is only noise. */
const WHOLE_SECONDS_FROM = 1e6;

const queueOf = ({ queue }: Fate): string => queue ?? '(none)';
const userOf = ({ job }: Fate): string => job.application.user;
const isCounted = ({ job }: Fate): boolean => job.isCarriedOver !== true;
const rounded = (value: number, decimals: number): number => Number(value.toFixed(decimals));

export function toSeconds(milliseconds: number): number {
  return rounded(milliseconds / 1000, 3);
}

export function reportOn(fates: readonly Fate[], meter: Meter, notes: readonly string[]): Report {
  const capacity = meter.capacityOverTime();
  const by = (nameOf: (fate: Fate) => string): NamedFigures[] =>
    groupBy(fates, nameOf).map(([name, group]) => ({ name, ...figuresOf(group, capacity) }));
  const failures = new Tallies();
  for (const { failure, job } of fates.filter(isCounted)) if (failure) failures.add(failure, job.application.id);
  return {
    ...figuresOf(fates, capacity),
    since: Math.floor(meter.since),
    until: Math.ceil(meter.until),
    neverRanReasons: failures.toList(),
    notes,
    queues: by(queueOf),
    users: by(userOf),
    timeline: meter.timeline(),
  };
}

function figuresOf(fates: readonly Fate[], capacity: Sums): Figures {
  const counted = fates.filter(isCounted);
  const ran = counted.filter(({ hasRun }) => hasRun);
  const [used, waits] = [new Map<string, number>(), new Map<string, number>()];
  for (const fate of fates) addSums(used, fate.used);
  for (const fate of ran) if (fate.waits) addSums(waits, fate.waits);
  const sorted = sortedWaits(ran);
  waits.set('other', sumOf(sorted) - sumOf(waits.values()));
  const slowdowns = ran.map(({ waitedMs, ranMs }) =>
    Math.max(1, (waitedMs + ranMs) / Math.max(ranMs, SHORTEST_RUN_MS)),
  );
  // Each job is converted first, as the sum of a large machine's millicore-milliseconds is too large to be exact.
  const coreSeconds = sumOf(fates.map((fate) => (fate.used.get('vcore') ?? 0) / 1e6));
  const { meanWaitSeconds, p95WaitSeconds, maxWaitSeconds, preemptions } = experienceOf(sorted, counted);
  return {
    jobs: ran.length,
    neverRan: counted.length - ran.length,
    meanWaitSeconds,
    medianWaitSeconds: percentileOf(sorted, 0.5),
    p95WaitSeconds,
    maxWaitSeconds,
    meanBoundedSlowdown: rounded(sumOf(slowdowns) / (ran.length || 1), 3),
    preemptions,
    timedOut: counted.filter(({ hasTimedOut }) => hasTimedOut).length,
    coreSeconds: rounded(coreSeconds, coreSeconds < WHOLE_SECONDS_FROM ? 3 : 0),
    hours: Object.fromEntries(
      Array.from(used, ([type, sum]) => [type, rounded(toHours(type, sum / stepsIn(type)), HOUR_DECIMALS)]),
    ),
    utilization: sharesOf(used, capacity),
    waitSecondsByReason: Object.fromEntries(
      [...waits].sort(([, a], [, b]) => b - a).flatMap(([cause, ms]) => (ms >= 1 ? [[cause, toSeconds(ms)]] : [])),
    ),
  };
}

/** Both replays are of the same workload. */
export function changesBetween(before: readonly Fate[], after: readonly Fate[]): Changes {
  const pairs = before.flatMap((fate, index): Pair[] => (isCounted(fate) ? [[fate, after[index] as Fate]] : []));
  const by = (nameOf: (pair: Pair) => string): Change[] =>
    groupBy(pairs, nameOf)
      .map(([name, group]) => changeOf(name, group))
      .sort((a, b) => jobsLost(b) - jobsLost(a) || secondsLost(b) - secondsLost(a));
  return {
    queues: by(([first, second]) => queueOf(first.queue === undefined ? second : first)),
    users: by(([first]) => userOf(first)),
  };
}

type Pair = readonly [before: Fate, after: Fate];
type Balance = Omit<Change, 'verdict'>;

const jobsLost = (change: Balance): number => change.jobsNoLongerRun - change.jobsNewlyRun;
const secondsLost = ({ before, after }: Balance): number => after.meanWaitSeconds - before.meanWaitSeconds;

function changeOf(name: string, pairs: readonly Pair[]): Change {
  const both = pairs.filter(([before, after]) => before.hasRun && after.hasRun);
  const side = (index: 0 | 1): Experience =>
    experienceOf(
      sortedWaits(both.map((pair) => pair[index])),
      pairs.map((pair) => pair[index]),
    );
  const balance = {
    name,
    jobs: both.length,
    jobsSooner: both.filter(([before, after]) => before.waitedMs - after.waitedMs >= NOTICEABLE_MS).length,
    jobsLater: both.filter(([before, after]) => after.waitedMs - before.waitedMs >= NOTICEABLE_MS).length,
    jobsNewlyRun: pairs.filter(([before, after]) => !before.hasRun && after.hasRun).length,
    jobsNoLongerRun: pairs.filter(([before, after]) => before.hasRun && !after.hasRun).length,
    before: side(0),
    after: side(1),
  };
  const loss = jobsLost(balance) || Math.trunc((secondsLost(balance) * 1000) / NOTICEABLE_MS);
  return { ...balance, verdict: loss > 0 ? 'loses' : loss < 0 ? 'gains' : 'same' };
}

function experienceOf(sortedWaitsMs: Float64Array, fates: readonly Fate[]): Experience {
  return {
    meanWaitSeconds: toSeconds(sumOf(sortedWaitsMs) / (sortedWaitsMs.length || 1)),
    p95WaitSeconds: percentileOf(sortedWaitsMs, 0.95),
    maxWaitSeconds: percentileOf(sortedWaitsMs, 1),
    preemptions: sumOf(fates.map(({ preemptions }) => preemptions)),
  };
}

function sortedWaits(fates: readonly Fate[]): Float64Array {
  return Float64Array.from(fates, ({ waitedMs }) => waitedMs).sort();
}

/** By nearest rank, so it is a wait that some job had. */
function percentileOf(sortedMs: Float64Array, share: number): number {
  return toSeconds(sortedMs[Math.ceil(sortedMs.length * share) - 1] ?? 0);
}

function sumOf(values: Iterable<number>): number {
  let sum = 0;
  for (const value of values) sum += value;
  return sum;
}

/** In order of name. */
function groupBy<Item>(items: readonly Item[], nameOf: (item: Item) => string): [string, Item[]][] {
  const groups = new Map<string, Item[]>();
  for (const item of items) if (groups.get(nameOf(item))?.push(item) === undefined) groups.set(nameOf(item), [item]);
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1));
}
