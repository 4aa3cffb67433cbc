// Measures a real local server through the built command: npm run bench:local
import { setTimeout as sleep } from 'node:timers/promises';
import type { JobSummary } from '../src/api/native/types.js';
import { cpuSecondsOf, descendantsOf, describeMachine, printVerdicts } from './measures.js';
import { LocalServer } from './local-server.js';

const ARRAY_TASKS = 1000;
const SAMPLES = 20;
const LISTED_JOBS = 1000;
const IDLE_SECONDS = 30;

const server = new LocalServer();

function millisecondsOf(action: () => void): number {
  const start = performance.now();
  action();
  return performance.now() - start;
}

async function runJob(...command: string[]): Promise<string> {
  const { id } = await server.json<JobSummary>('/jobs', { command, cwd: '/', env: server.env, resources: {} });
  const ended = await server.json<JobSummary>(`/jobs/${id}/wait`);
  if (ended.state !== 'succeeded') throw new Error(`job ${id} ended as ${ended.state}`);
  return id;
}

/** From just before the request is sent to the job's own reading of the clock. The first is of a fresh server. */
async function startDelays(): Promise<number[]> {
  // This loads the benchmark's own HTTP client.
  await server.text('/nodes');
  const delays = [];
  for (let sample = 0; sample < SAMPLES; sample++) {
    await sleep(500);
    const sentAt = Date.now();
    const id = await runJob('date', '+%s%3N');
    delays.push(Number(await server.text(`/jobs/${id}/log`)) - sentAt);
  }
  return delays;
}

/** From typing `submit` to the return of `wait`, which fails unless every task succeeded. */
function tasksPerSecond(): number {
  const elapsed = millisecondsOf(() =>
    server.allot('wait', server.allot('submit', '--array', String(ARRAY_TASKS), '--', 'true')),
  );
  return (ARRAY_TASKS * 1000) / elapsed;
}

async function listingTimes(): Promise<number[]> {
  for (let count = 0; count < LISTED_JOBS; count++) await runJob('true');
  return Array.from({ length: SAMPLES }, () => millisecondsOf(() => server.allot('jobs')));
}

/** CPU seconds used so far by a process and all below it. */
function secondsOf(pid: number): number {
  return [pid, ...descendantsOf(pid)].reduce((sum, each) => sum + cpuSecondsOf(each), 0);
}

async function idlePercent(pid: number): Promise<number> {
  // The supervisor leaves 10 s after its last task, and would take its processor time out of the sum.
  await sleep(15_000);
  const before = secondsOf(pid);
  await sleep(IDLE_SECONDS * 1000);
  return (100 * (secondsOf(pid) - before)) / IDLE_SECONDS;
}

function spread(samples: readonly number[]): string {
  const median = samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? NaN;
  const figures = { first: samples[0] ?? NaN, median, [`worst of ${samples.length}`]: Math.max(...samples) };
  return Object.entries(figures)
    .map(([name, figure]) => `${name} ${figure.toFixed(0)} ms`)
    .join(', ');
}

console.log(describeMachine());
server.start();
try {
  const delays = await startDelays();
  const rate = tasksPerSecond();
  const listings = await listingTimes();
  const idle = await idlePercent(server.pid);
  const results = [
    [`--array ${ARRAY_TASKS} -- true`, `${rate.toFixed(0)} tasks/s`, '50 or more', rate >= 50],
    ['start on an idle server', spread(delays), 'within 100 ms', Math.max(...delays) <= 100],
    [`allot jobs, after ${LISTED_JOBS} jobs`, spread(listings), 'within 300 ms', Math.max(...listings) <= 300],
    [`idle for ${IDLE_SECONDS} s`, `${idle.toFixed(2)}% of a core`, 'under 1%', idle < 1],
  ] as const;
  printVerdicts(results);
} finally {
  server.remove();
}
