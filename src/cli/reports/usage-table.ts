import type { Usage, UsageRow } from '../../api/native/types.js';
import { formatUtc } from '../../resources/duration.js';
import { amountIn, hourUnitOf } from '../../resources/hours.js';
import { isModelType } from '../../resources/models.js';
import { labelOf, shorten } from '../terminal/format.js';
import { table } from '../terminal/table.js';
import { figureOfHours, formatFigure, formatHours, typesToShow } from './amounts.js';

type Column = readonly [heading: string, cellOf: (row: Sums) => string];
type Sums = Pick<UsageRow, 'used' | 'lostToPreemption' | 'preemptions' | 'starts' | 'cost'> & Partial<UsageRow>;

const LONGEST_NAME = 64;
const WAIT_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });

export function usageLines({ by, since, until, rows }: Usage, step: string | undefined): string[] {
  const period = `from ${formatUtc(since)} until ${formatUtc(until)} UTC`;
  if (rows.length === 0) return [`Nothing was used ${period}.`];
  const total = totalOf(rows);
  const day: Column = [
    step?.toUpperCase() ?? '',
    (row) => (row.since === undefined ? '' : formatUtc(row.since).slice(0, 10)),
  ];
  const labels: Column[] = [
    ...(step ? [day] : []),
    [by.toUpperCase(), ({ name }) => shorten(name ?? '(total)', LONGEST_NAME)],
  ];
  const lost: Column = ['HOURS LOST TO PREEMPTION', (row) => formatHours(row.lostToPreemption)];
  const lines: Sums[] = rows.length > 1 ? [...rows, total] : rows;
  const cellsOf = ([heading, cellOf]: Column): string[] => [heading, ...lines.map(cellOf)];
  const columns = [
    ...labels.map(cellsOf),
    ...figuresOf(total).map(cellsOf).map(alignedRight),
    ...(Object.keys(total.lostToPreemption).length > 0 ? [cellsOf(lost)] : []),
  ];
  const cells = Array.from({ length: lines.length + 1 }, (_, line) => columns.map((column) => column[line] ?? ''));
  return [`Usage ${period}`, '', ...table(cells)];
}

function figuresOf(total: Sums): Column[] {
  const hours = typesToShow(Object.keys(total.used)).map((type): Column => [
    isModelType(type) ? labelOf(type).trim() : `${type} ${hourUnitOf(type)}`,
    ({ used }) => figureOfHours(type, amountIn(used, type)),
  ]);
  const waits = (['p50', 'p95', 'max'] as const).map((share): Column => [
    `WAIT ${share.toUpperCase()}`,
    ({ waitMs }) => (typeof waitMs?.[share] === 'number' ? formatWait(waitMs[share]) : '-'),
  ]);
  const cost: Column[] = total.cost === null ? [] : [['COST', (row) => formatFigure(row.cost ?? 0)]];
  return [
    ...hours,
    ...cost,
    ['STARTS', (row) => String(row.starts)],
    ...waits,
    ['PREEMPTED', (row) => String(row.preemptions)],
  ];
}

/** To the two digits that are known. */
function formatWait(milliseconds: number): string {
  const [unit, length] = WAIT_UNITS.find(([, each]) => milliseconds >= each) ?? ['ms', 1];
  return `${Number((milliseconds / length).toPrecision(2))}${unit}`;
}

function alignedRight(cells: readonly string[]): string[] {
  const width = cells.reduce((widest, cell) => Math.max(widest, cell.length), 0);
  return cells.map((cell) => cell.padStart(width));
}

/** Percentiles do not add up, so it has none. */
function totalOf(rows: readonly UsageRow[]): Sums {
  const sumOf = (valueOf: (row: UsageRow) => number): number => rows.reduce((sum, row) => sum + valueOf(row), 0);
  const amountsOf = (field: 'used' | 'lostToPreemption'): UsageRow['used'] => {
    const types = new Set(rows.flatMap((row) => Object.keys(row[field])));
    return Object.fromEntries(Array.from(types, (type) => [type, BigInt(sumOf((row) => amountIn(row[field], type)))]));
  };
  return {
    used: amountsOf('used'),
    lostToPreemption: amountsOf('lostToPreemption'),
    preemptions: sumOf((row) => row.preemptions),
    starts: sumOf((row) => row.starts),
    cost: rows[0]?.cost === null ? null : sumOf((row) => row.cost ?? 0),
  };
}
