// The tables of a replay's report, as cells. The terminal and the page lay out the same ones.
import { describeWaitCause } from '../../diagnostics/wording/past.js';
import { count, nameOf, numberOf, spanOf } from '../../diagnostics/wording/units.js';
import type { Outcome } from '../../replay/replay.js';
import type { Change, Changes, Figures, Report, Tally } from '../../replay/report.js';
import { formatUtc } from '../../resources/duration.js';
import { modelOfResource } from '../../resources/gpus.js';
import { isModelType } from '../../resources/models.js';
import { inUsualOrder } from '../../resources/usual-names.js';

export interface Result extends Outcome {
  /** Of its configuration. */
  readonly name: string;
  /** Against the first result. */
  readonly changes: Changes | undefined;
}

export interface Comparison {
  /** Of the source. */
  readonly title: string;
  readonly skipped: readonly Tally[];
  readonly results: readonly Result[];
}

/** The first row is the header. */
export type Cells = readonly (readonly string[])[];

/** A trace whose times are earlier than 1990 counts from its own start. */
const EARLIEST_DATE = Date.UTC(1990, 0);

export function isDated({ since }: Report): boolean {
  return since >= EARLIEST_DATE;
}

export function lengthOf(seconds: number): string {
  return seconds >= 1 ? spanOf(seconds * 1000) : seconds > 0 ? `${Math.round(seconds * 1000)}ms` : '0s';
}

export function percentOf(share: number): string {
  return `${(share * 100).toFixed(share > 0 && share < 0.001 ? 3 : 1)}%`;
}

export function tallyLine({ reason, count: total, examples }: Tally): string {
  return `  ${numberOf(total)}: ${reason.replace(/\.$/, '')} [${examples.join(', ')}${total > examples.length ? ', ...' : ''}]`;
}

export function headline({ title, results: [first] }: Comparison): string {
  if (first === undefined) return title;
  const { report } = first;
  const period = isDated(report) && !title.includes('UTC') ? `, from ${formatUtc(report.since)} UTC` : '';
  const jobs = count(report.jobs + report.neverRan, 'job');
  return `${jobs} of ${title}${period}`;
}

export function typesOf(results: readonly Result[]): string[] {
  return inUsualOrder(results.flatMap(({ report }) => Object.keys(report.utilization)));
}

/** The GPUs of a model are among all the GPUs, and its figure is a part of that model's own. */
export function utilisationTitle(type: string): string {
  const model = modelOfResource(type);
  return `Utilisation of ${model === undefined ? nameOf(type) : `the ${model} GPUs`}`;
}

/** The longest first. */
export function causesOf(results: readonly Result[]): string[] {
  const waits = results.flatMap(({ report }) => Object.entries(report.waitSecondsByReason));
  return [...new Set(waits.sort(([, a], [, b]) => b - a).map(([cause]) => cause))];
}

export function overallCells(results: readonly Result[]): Cells {
  const row = (label: string, cell: (report: Report) => string): string[] => [
    label,
    ...results.map(({ report }) => cell(report)),
  ];
  return [
    ['', ...results.map(({ name }) => name)],
    row('Jobs that ran', ({ jobs }) => numberOf(jobs)),
    row('Jobs that never ran', ({ neverRan }) => numberOf(neverRan)),
    row('Mean wait', ({ meanWaitSeconds }) => lengthOf(meanWaitSeconds)),
    row('Median wait', ({ medianWaitSeconds }) => lengthOf(medianWaitSeconds)),
    row('95th percentile', ({ p95WaitSeconds }) => lengthOf(p95WaitSeconds)),
    row('Longest wait', ({ maxWaitSeconds }) => lengthOf(maxWaitSeconds)),
    row('Bounded slowdown', ({ meanBoundedSlowdown }) => meanBoundedSlowdown.toFixed(2)),
    row('Tasks preempted', ({ preemptions }) => numberOf(preemptions)),
    row('Jobs timed out', ({ timedOut }) => numberOf(timedOut)),
    row('First arrival to last end', ({ since, until }) => lengthOf((until - since) / 1000)),
    row('Core-seconds', ({ coreSeconds }) => numberOf(coreSeconds)),
    ...typesOf(results).map((type) =>
      row(utilisationTitle(type), ({ utilization }) => percentOf(utilization[type] ?? 0)),
    ),
    ...causesOf(results).map((cause) =>
      row(`Waited ${describeWaitCause(cause)}`, ({ waitSecondsByReason }) => lengthOf(waitSecondsByReason[cause] ?? 0)),
    ),
  ];
}

/** Those that waited longest in all come first. */
export function groupCells(result: Result, by: 'queues' | 'users'): Cells {
  const types = typesOf([result]).filter((type) => !isModelType(type));
  const weightOf = ({ jobs, meanWaitSeconds }: Figures): number => jobs * meanWaitSeconds;
  const header = ['Ran', 'Never ran', 'Mean wait', 'Median', '95th', 'Longest', 'Slowdown', 'Preempted'];
  const rows = result.report[by]
    .toSorted((a, b) => b.neverRan - a.neverRan || weightOf(b) - weightOf(a))
    .map((group) => [
      group.name,
      ...[group.jobs, group.neverRan].map(numberOf),
      ...[group.meanWaitSeconds, group.medianWaitSeconds, group.p95WaitSeconds, group.maxWaitSeconds].map(lengthOf),
      group.meanBoundedSlowdown.toFixed(2),
      numberOf(group.preemptions),
      ...types.map((type) => percentOf(group.utilization[type] ?? 0)),
      Object.keys(group.waitSecondsByReason).slice(0, 1).map(describeWaitCause).join(''),
    ]);
  const uses = types.map((type) =>
    nameOf(type).replace(/^[a-z]+$/, (word) => word.charAt(0).toUpperCase() + word.slice(1)),
  );
  return [[by === 'queues' ? 'Queue' : 'User', ...header, ...uses, 'Waited most'], ...rows];
}

/** Without those for whom nothing changes. */
export function changeCells(changes: readonly Change[], heading: string): Cells {
  const rows = changes
    .filter(({ verdict }) => verdict !== 'same')
    .map(({ name, verdict, before, after, jobsSooner, jobsLater, jobsNewlyRun, jobsNoLongerRun }) => [
      name,
      verdict,
      ...[before, after].map(({ meanWaitSeconds }) => lengthOf(meanWaitSeconds)),
      ...[jobsSooner, jobsLater, jobsNewlyRun, jobsNoLongerRun].map(numberOf),
    ]);
  const jobs = ['Jobs sooner', 'Later', 'Newly run', 'No longer run'];
  return [[heading, 'Verdict', 'Mean wait before', 'After', ...jobs], ...rows];
}

/** A note that not all the results share names those that do. */
export function notesOf(results: readonly Result[]): string[] {
  const notes = new Set(results.flatMap(({ report }) => report.notes));
  return Array.from(notes, (note) => {
    const names = results.filter(({ report }) => report.notes.includes(note)).map(({ name }) => name);
    return names.length === results.length ? note : `${names.join(', ')}: ${note}`;
  });
}
