// How far start estimates are off: npm run bench:estimate-errors [-- --trace FILE.swf]
// Without a trace, it holds the approximate forecast against the exact one on the benchmark's backlogs. With one, it
// replays the trace, and holds the estimates made at each submission against the starts that follow.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Command } from 'commander';
import { readSwf } from '../src/cli/replay/swf.js';
import { table } from '../src/cli/terminal/table.js';
import {
  approximateStarts,
  copyInParts,
  EngineCopy,
  Projection,
  type Basis,
  type Outlook,
} from '../src/engine/forecast/index.js';
import { DeadlineQueue } from '../src/engine/structures/deadlines.js';
import { Engine } from '../src/index.js';
import type { Job } from '../src/replay/workload.js';
import { Backlog, backlogQueues, BACKLOGS } from './engine/backlog.js';
import { Cluster, configurationOf, configurationWith } from './engine/cluster.js';

type Forecast = (engine: Engine, basis: Basis, id?: string) => (id: string) => Outlook | undefined;

const BASES = ['limits', 'likely'] as const;
const WAITING = 4000;
const ENDINGS = 3000;

/** Given an id, it runs only until that job has started. */
const exactly: Forecast = (engine, basis, wanted) => {
  const copy = new EngineCopy();
  for (const part of copyInParts(engine)) copy.add(part);
  const projection = new Projection(copy, { basis, completes: true, requeues: true });
  const found = new Map<string, Outlook>();
  while (!projection.isOver && !found.has(wanted ?? '')) {
    projection.advance();
    for (const [id, outlook] of projection.findings.splice(0)) found.set(id, outlook);
  }
  return (id) => found.get(id);
};

const approximately: Forecast = (engine, basis) => {
  const work = approximateStarts(engine, [basis]);
  let step = work.next();
  while (step.done !== true) step = work.next();
  const outlookOf = step.value;
  return (application) => outlookOf({ application }, basis);
};

function timeOf(outlook: Outlook | undefined): number {
  if (outlook?.kind !== 'expected') throw new Error(`a job has no start, but ${JSON.stringify(outlook)}`);
  return outlook.at;
}

const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
const mean = (values: readonly number[]): number => values.reduce((sum, each) => sum + each, 0) / values.length;
const seconds = (ms: number): string => `${Math.round(ms / 1000).toLocaleString('en')} s`;

/** Each pair is an estimated wait and the true one. */
function rowOf(title: string, pairs: readonly (readonly [number, number])[]): string[] {
  const errors = pairs.map(([estimate, truth]) => Math.abs(estimate - truth));
  const waits = pairs.map(([, truth]) => truth);
  const late = mean(pairs.map(([estimate, truth]) => Number(truth > estimate)));
  const figures = [median(waits), mean(waits), median(errors), mean(errors)].map(seconds);
  return [title, `${pairs.length}`, ...figures, `${Math.round(100 * late)}%`];
}

function rowsOfBacklogs(): string[][] {
  return BACKLOGS.flatMap((name) => {
    const engine = new Engine(configurationOf(backlogQueues(name)));
    const backlog = new Backlog(name, engine, new Cluster(engine, engine));
    backlog.fill(100);
    for (let ending = 0; ending < ENDINGS; ending++) backlog.endOne();
    backlog.fill(WAITING);
    const ids = engine.applications().flatMap(({ id, state }) => (state === 'Accepted' ? id : []));
    return BASES.map((basis) => {
      const [estimateOf, truthOf] = [approximately(engine, basis), exactly(engine, basis)];
      const waitsOf = (id: string) => [timeOf(estimateOf(id)) - engine.now, timeOf(truthOf(id)) - engine.now] as const;
      return rowOf(`${name}, ${basis}`, ids.map(waitsOf));
    });
  });
}

/** Calls `onWait` for each job that does not start when it arrives, and returns every job's start. */
function replay(engine: Engine, jobs: readonly Job[], onWait: (job: Job) => void): Map<string, number> {
  const cluster = new Cluster(engine, engine);
  const runMs = new Map(jobs.map(({ application, tasks }) => [application.id, tasks[0]?.runsMs[0] ?? 0]));
  const starts = new Map<string, number>();
  const ends = new DeadlineQueue();
  const settle = (): void => {
    cluster.settle(({ kind, application }) => {
      if (kind !== 'start' || starts.has(application)) return;
      starts.set(application, engine.now);
      ends.set(engine.now + (runMs.get(application) ?? 0), end, application);
    });
    cluster.started.length = 0;
  };
  const end = (id: string): void => {
    for (const { key } of [...engine.eachAskOf(id)]) engine.release(id, key);
    engine.completeApplication(id);
  };
  const runUntil = (time: number): void => {
    while (ends.next <= time && ends.next < Infinity) {
      engine.advanceTo(Math.min(ends.next, engine.nextDeadline() ?? Infinity));
      while (ends.next <= engine.now) ends.fireNext();
      settle();
    }
  };
  for (const job of jobs) {
    const { id, user } = job.application;
    runUntil(job.arrivesAt);
    engine.advanceTo(job.arrivesAt);
    for (const { count, request } of job.tasks) cluster.submitPlanned(id, 'root.default', user, count, request);
    settle();
    if (!starts.has(id)) onWait(job);
  }
  runUntil(Infinity);
  return starts;
}

function rowsOfTrace(path: string, backfill: string, every: number): string[][] {
  const { jobs, nodes = [] } = readSwf(path, readFileSync(path, 'utf8'));
  const engine = new Engine(configurationWith([{ name: 'default' }], 'fair', { 'allot.backfill': backfill }));
  for (const { id, state } of nodes) if (state !== undefined) engine.addNode({ id, ...state });
  const kinds = Object.entries({ exact: exactly, approximate: approximately }).flatMap(([name, forecast]) =>
    BASES.map((basis) => ({ title: `${name}, ${basis}`, basis, forecast, estimates: new Map<Job, number>() })),
  );
  let waited = 0;
  const starts = replay(engine, jobs, (job) => {
    const { id } = job.application;
    if (waited++ % every > 0) return;
    for (const { basis, forecast, estimates } of kinds) estimates.set(job, timeOf(forecast(engine, basis, id)(id)));
  });
  const waitOf = ({ application, arrivesAt }: Job): number => (starts.get(application.id) ?? NaN) - arrivesAt;
  console.log(`${jobs.length} jobs with a mean wait of ${seconds(mean(jobs.map(waitOf)))}, of which ${waited} waited`);
  return kinds.map(({ title, estimates }) =>
    rowOf(
      title,
      Array.from(estimates, ([job, at]) => [at - job.arrivesAt, waitOf(job)]),
    ),
  );
}

const { trace, backfill, every } = new Command('npm run bench:estimate-errors --')
  .option('--trace <file>', 'a log in the Standard Workload Format')
  .option('--backfill <mode>', 'the allot.backfill of its replay', 'in-order')
  .option('--every <count>', 'estimate for only one in so many of its jobs that wait', Number, 1)
  .parse()
  .opts<{ trace?: string; backfill: string; every: number }>();
const rows = trace ? rowsOfTrace(resolve(process.env.INIT_CWD ?? '', trace), backfill, every) : rowsOfBacklogs();
const headings = ['ESTIMATE', 'JOBS', 'MEDIAN WAIT', 'MEAN WAIT', 'MEDIAN ERROR', 'MEAN ERROR', 'STARTED LATER'];
console.log(table([headings, ...rows]).join('\n'));
