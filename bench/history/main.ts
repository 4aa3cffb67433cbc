// `npm run bench:history`: how fast a large SQLite history is written and read, and what an outage of PostgreSQL costs.
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import type { RunFilter } from '../../src/history/queries/runs.js';
import { DAY_MS } from '../../src/history/usage-sum.js';
import type { History } from '../../src/runtime/history/index.js';
import { Postgres } from '../../test/history/support/postgres.js';
import { describeMachine, printVerdicts, type Verdict } from '../measures.js';
import { fill } from './fill.js';
import { Load, TASKS_PER_JOB } from './load.js';
import { reportUsage } from '../../test/history/support/reading.js';

const MONTH_MS = 30 * DAY_MS;
const RECORDED = 200_000;
/** So many run at once that an allocation's start is written long before its end. */
const LIVE_JOBS = 2000;
const MOST_WAITING = 10_000;
const REPEATS = 5;
const OUTAGE = { perSecond: 1000, beforeMs: 10_000, downMs: 60_000, afterMs: 10_000, tickMs: 10 };

const PAGES: Record<string, Partial<RunFilter>> = {
  newest: {},
  'of one user': { user: 'user-7' },
  'of one queue, preempted': { queue: 'root.team-50', states: ['preempted'] },
  'of a day three weeks ago': { since: Date.now() - 0.72 * MONTH_MS, until: Math.round(Date.now() - 0.7 * MONTH_MS) },
  'of a name that no job has': { name: 'absent' },
};

async function medianOf(action: () => Promise<unknown>): Promise<number> {
  const times = [];
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    const start = performance.now();
    await action();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[REPEATS >> 1] ?? NaN;
}

async function countStarts(history: History, since: number): Promise<number> {
  const { rows } = await reportUsage(history.read, { by: 'queue', since, until: Date.now() });
  return rows.reduce((sum, { starts }) => sum + starts, 0);
}

async function drain(load: Load): Promise<void> {
  while (load.liveJobs > 0 || load.history.status.waiting > 0) {
    if (load.history.status.waiting > MOST_WAITING || !load.endOldest()) await sleep(1);
  }
}

async function measureReads({ read }: History): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  await read('readState', undefined);
  for (const [name, filter] of Object.entries(PAGES)) {
    const ms = await medianOf(() => read('listRuns', { limit: 100, ...filter }));
    verdicts.push([`a page, ${name}`, `${ms.toFixed(0)} ms`, 'under 100 ms', ms < 100]);
  }
  const midnight = Math.floor(Date.now() / DAY_MS) * DAY_MS;
  const noon = midnight - DAY_MS / 2;
  const periods = {
    '30 whole days': { since: midnight - MONTH_MS, until: midnight },
    'from noon 30 days ago until now': { since: noon + DAY_MS - MONTH_MS, until: Number.MAX_SAFE_INTEGER },
    '30 days from noon to noon': { since: noon - MONTH_MS, until: noon },
  };
  for (const [name, period] of Object.entries(periods)) {
    const ms = await medianOf(() => reportUsage(read, { by: 'user', ...period }));
    verdicts.push([`usage by user, ${name}`, `${ms.toFixed(0)} ms`, 'under 1 s', ms < 1000]);
  }
  return verdicts;
}

async function measureRecording(load: Load): Promise<Verdict> {
  const since = Date.now();
  for (let jobs = 0; jobs < RECORDED / TASKS_PER_JOB; jobs++) {
    while (load.history.status.waiting > MOST_WAITING) await sleep(1);
    load.submit();
    while (load.liveJobs > LIVE_JOBS && !load.endOldest()) await sleep(1);
    if (jobs % 100 === 0) await sleep(0);
  }
  await drain(load);
  const rate = (1000 * RECORDED) / (Date.now() - since);
  const stored = await countStarts(load.history, since);
  if (stored !== RECORDED) throw new Error(`${stored} of ${RECORDED} allocations were stored`);
  return ['recording, start and end', `${rate.toFixed(0)} allocations/s`, '10,000 or more', rate >= 10_000];
}

async function measureSqlite(file: string, allocations: number): Promise<Verdict[]> {
  await fill(file, allocations);
  console.log(`${file}: ${(statSync(file).size / 2 ** 20).toFixed(0)} MiB`);
  const load = new Load(file);
  try {
    return [...(await measureReads(load.history)), await measureRecording(load)];
  } finally {
    await load.close();
  }
}

async function measureOutage(): Promise<Verdict[]> {
  const postgres = await Postgres.create([]);
  const load = new Load(await postgres.newDatabase());
  const since = Date.now();
  let submitted = 0;
  const feed = setInterval(() => {
    for (; submitted < ((Date.now() - since) / 1000) * OUTAGE.perSecond; submitted += TASKS_PER_JOB) load.submit();
    while (load.liveJobs > OUTAGE.perSecond / 2 && load.endOldest());
  }, OUTAGE.tickMs);
  const longestDelayOver = async (ms: number): Promise<number> => {
    load.longestDelayMs = 0;
    await sleep(ms);
    return load.longestDelayMs;
  };
  try {
    const before = await longestDelayOver(OUTAGE.beforeMs);
    await postgres.stop();
    const during = await longestDelayOver(OUTAGE.downMs);
    const { waiting } = load.history.status;
    await postgres.start();
    const after = await longestDelayOver(OUTAGE.afterMs);
    clearInterval(feed);
    await drain(load);
    const stored = await countStarts(load.history, since);
    const delays = `${before} ms before, ${during} during, ${after} after`;
    return [
      ['longest time to a decision', delays, 'within 100 ms', Math.max(during, after) <= 100],
      ['allocations stored', `${stored} of ${submitted}; ${waiting} records waited`, 'all', stored === submitted],
    ];
  } finally {
    clearInterval(feed);
    await load.close();
    await postgres.remove();
  }
}

const command = new Command('bench:history')
  .addArgument(new Argument('[part]', 'default: both').choices(['sqlite', 'outage']))
  .option('--allocations <count>', 'how many are stored first', Number, 5_000_000)
  .option('--store <file>', 'keep the filled store here, or use the one that is')
  .parse();
const { allocations, store } = command.opts<{ allocations: number; store?: string }>();
const [part] = command.args;
const directory = mkdtempSync(join(tmpdir(), 'allot-bench-'));
console.log(describeMachine());
try {
  if (part !== 'outage') printVerdicts(await measureSqlite(store ?? join(directory, 'history.db'), allocations));
  if (part !== 'sqlite') printVerdicts(await measureOutage());
} finally {
  rmSync(directory, { recursive: true, force: true });
}
