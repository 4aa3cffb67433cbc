// What a backlog costs a real local server: npm run bench:local-backlog
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import { LIMITS } from '../src/api/native/limits.js';
import type { JobSpec, JobSummary } from '../src/api/native/types.js';
import { backlogQueues, BACKLOGS, drawJobs, type BacklogName, type Job } from './engine/backlog.js';
import { cpuSecondsOf, describeMachine, peakMiBOf } from './measures.js';
import { LocalServer } from './local-server.js';

/** The machine is declared as large as so many of the engine benchmark's nodes. About 75 tasks then run at once. */
const NODES = 10;
/** A job sleeps for its run time divided by this, which is 2 s on average. Its time limit is left as it is. */
const SPEED_UP = 10_000;
const WARM_UP_ENDINGS = 500;
const CONCURRENT_SUBMISSIONS = 64;
const SAMPLES = 21;

interface Overview {
  readonly runningTasks: number;
}

/** The first task of each job adds a byte to a file as it ends, so that counting endings asks nothing of the server. */
function requestFor({ queue, resources, tasks, priority, timeLimitMs, runMs }: Job, cwd: string): JobSpec {
  const script = `sleep ${runMs / 1000 / SPEED_UP}; [ $ALLOT_TASK_INDEX != 0 ] || echo >> endings`;
  const gang = tasks > 1 ? tasks : undefined;
  return {
    command: ['sh', '-c', script],
    cwd,
    env: { PATH: '/usr/bin:/bin' },
    queue,
    resources,
    priority,
    timeLimitMs,
    gang,
  };
}

async function measureBacklog(server: LocalServer, name: BacklogName, waiting: number, endings: number) {
  const [config, endingsFile] = [join(server.dataDir, 'backlog.yaml'), join(server.dataDir, 'endings')];
  writeFileSync(config, backlogQueues(name, NODES));
  writeFileSync(endingsFile, '');
  server.start('--config', config, '--capacity', `vcore=${64 * NODES},memory=${256 * NODES}Gi`, '--grace-period', '1s');
  const jobs = drawJobs(name);
  let submitted = 0;
  const submitUpTo = async (total: number): Promise<void> => {
    while (submitted < total) {
      submitted++;
      await server.text('/jobs', requestFor(jobs.next().value, server.dataDir));
    }
  };
  const runUntil = async (total: number): Promise<number> => {
    for (;;) {
      const ended = statSync(endingsFile).size;
      await submitUpTo(waiting + ended);
      if (ended >= total) return ended;
      await sleep(10);
    }
  };

  server.allot('drain');
  await Promise.all(Array.from({ length: CONCURRENT_SUBMISSIONS }, () => submitUpTo(waiting)));
  server.allot('undrain');
  const first = await runUntil(WARM_UP_ENDINGS);
  const before = cpuSecondsOf(server.pid);
  const last = await runUntil(first + endings);
  const msPerEnding = Number(((1000 * (cpuSecondsOf(server.pid) - before)) / (last - first)).toFixed(2));
  const peakRssMiB = Math.round(peakMiBOf(server.pid));
  const { waiting: unwrittenHistory } = await server.json<{ waiting: number }>('/history/status');

  server.allot('drain');
  while ((await server.json<Overview>('/overview')).runningTasks > 0) await sleep(200);
  const { items: failed } = await server.json<{ items: JobSummary[] }>('/jobs?state=failed&state=lost&limit=1');
  if (failed.length > 0) throw new Error(`a job did not succeed: ${JSON.stringify(failed)}`);
  return { workload: name, waiting, endings: last - first, msPerEnding, peakRssMiB, unwrittenHistory };
}

async function timed<Result>(samples: number[], action: () => Result | Promise<Result>): Promise<Result> {
  const startedAt = performance.now();
  const result = await action();
  samples.push(performance.now() - startedAt);
  return result;
}

/** Medians, in milliseconds. The machine is drained, so the job waits. */
async function measureLargeJob(server: LocalServer, kind: 'array' | 'gang', tasks: number) {
  const capacity = ['--capacity', `vcore=${tasks}`];
  server.start(...capacity);
  server.allot('drain');
  const request = { command: ['true'], cwd: '/', env: {}, resources: { vcore: 1000, memory: 0 }, [kind]: tasks };
  const times = { submit: [], list: [], why: [], cancel: [], restart: [] } satisfies Record<string, number[]>;
  for (let sample = 0; sample < SAMPLES; sample++) {
    const { id } = await timed(times.submit, () => server.json<JobSummary>('/jobs', request));
    await timed(times.list, () => server.text('/jobs?state=waiting'));
    await timed(times.why, () => server.text(`/jobs/${id}/why`));
    const { tasks: counts } = await timed(times.cancel, () => server.json<JobSummary>(`/jobs/${id}/cancel`, {}));
    if (counts.cancelled !== tasks) throw new Error(`job ${id} ended with ${JSON.stringify(counts)}`);
  }
  await server.text('/jobs', request);
  for (let sample = 0; sample < 3; sample++) {
    server.allot('stop');
    await timed(times.restart, () => server.start(...capacity));
  }
  const medians = Object.entries<number[]>(times).map(([what, samples]) => {
    const median = samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? NaN;
    return [`${what}Ms`, Number(median.toFixed(1))] as const;
  });
  return { workload: kind, tasks, ...Object.fromEntries(medians), peakRssMiB: Math.round(peakMiBOf(server.pid)) };
}

async function report(measure: (server: LocalServer) => Promise<object>): Promise<void> {
  const server = new LocalServer();
  try {
    console.log(JSON.stringify(await measure(server)));
  } finally {
    server.remove();
  }
}

const NAMES = [...BACKLOGS, 'array', 'gang'] as const;
const command = new Command('npm run bench:local-backlog --')
  .addArgument(new Argument('[workloads...]', 'default: all').choices(NAMES))
  .option('--waiting <counts>', 'the sizes of the backlog, separated by commas', '1000,100000')
  .option('--endings <count>', 'how many to time', '1500')
  .parse();
const flags = command.opts<{ waiting: string; endings: string }>();
console.log(describeMachine());
for (const name of NAMES.filter((each) => command.args.length === 0 || command.args.includes(each))) {
  if (name === 'array' || name === 'gang') {
    for (const tasks of [10, name === 'array' ? LIMITS.tasks : LIMITS.gangTasks])
      await report((server) => measureLargeJob(server, name, tasks));
  } else {
    for (const waiting of flags.waiting.split(',').map(Number))
      await report((server) => measureBacklog(server, name, waiting, Number(flags.endings)));
  }
}
