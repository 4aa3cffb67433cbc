// `npm run bench`: runs each workload in fresh processes and reports the median run.
import { execFileSync, execSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { BACKLOGS } from './backlog.js';
import type { BacklogMeasurement, Measurement } from './measure.js';
import { WORKLOADS } from './workloads.js';

interface Flags {
  readonly json?: boolean;
  readonly scale: number;
  readonly waiting: readonly number[];
  readonly runs: number;
  readonly floor?: string;
}

function count(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('Use a whole number from 1 to 999999.');
  return Number(text);
}

function median<Item>(items: Item[], valueOf: (item: Item) => number): Item {
  return items.sort((a, b) => valueOf(a) - valueOf(b))[(items.length - 1) >> 1] as Item;
}

function measure(workload: string, size: number): unknown {
  const script = fileURLToPath(new URL('measure.js', import.meta.url));
  return JSON.parse(execFileSync(process.execPath, [script, workload, `${size}`], { encoding: 'utf8' }));
}

function measureFloor(command: string): number {
  const rate = Number(execSync(command, { encoding: 'utf8' }));
  if (!(rate > 0)) throw new Error(`${command} did not print a rate`);
  return rate;
}

/** The floor runs beside each run of the workload, since a shared machine's speed drifts. */
function repeat<Run>(run: () => Run, valueOf: (run: Run) => number): [typical: Run, floor: number | undefined] {
  const floors: number[] = [];
  const runs = Array.from({ length: flags.runs }, () => {
    if (flags.floor !== undefined) floors.push(measureFloor(flags.floor));
    return run();
  });
  return [median(runs, valueOf), floors.length > 0 ? median(floors, (rate) => rate) : undefined];
}

function reportRate(workload: string): object {
  const [run, floor] = repeat(
    () => measure(workload, flags.scale) as Measurement,
    ({ perSecond }) => perSecond,
  );
  return floor === undefined ? run : { ...run, floor, ofFloor: Number((run.perSecond / floor).toFixed(3)) };
}

function reportBacklog(workload: string, waiting: number): object {
  const [run, floor] = repeat(
    () => measure(workload, waiting) as BacklogMeasurement,
    ({ msPerEnding }) => msPerEnding,
  );
  if (floor === undefined) return run;
  return { ...run, floor, floorAllocationsPerEnding: Math.round((run.msPerEnding * floor) / 1000) };
}

const NAMES = [...WORKLOADS.keys(), ...BACKLOGS];
const command = new Command('bench')
  .addArgument(new Argument('[workloads...]', 'default: all').choices(NAMES))
  .option('--json', 'print one line of JSON for each workload')
  .option('--scale <factor>', 'multiply nodes, quotas and asks', count, 1)
  .option(
    '--waiting <counts>',
    `how many jobs wait in ${BACKLOGS.join(' and ')}, separated by commas`,
    (text) => text.split(',').map(count),
    [1000, 10_000, 100_000],
  )
  .option('--runs <count>', 'how many runs to take the median of', count, 3)
  .option('--floor <command>', 'a yardstick that prints its allocations a second')
  .parse();
const flags = command.opts<Flags>();
const rates: object[] = [];
const backlogs: object[] = [];
const add = (table: object[], row: object): void => {
  if (flags.json === true) console.log(JSON.stringify(row));
  else table.push(row);
};
for (const name of command.args.length > 0 ? command.args : NAMES) {
  if (WORKLOADS.has(name)) add(rates, reportRate(name));
  else for (const waiting of flags.waiting) add(backlogs, reportBacklog(name, waiting));
}
for (const table of [rates, backlogs]) if (table.length > 0) console.table(table);
