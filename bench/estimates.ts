// How long start estimates take with 100,000 jobs waiting, and how long they hold up the scheduling thread meanwhile:
// npm run bench:estimates [-- WORKLOAD]
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { tuneCompiler } from '../src/runtime/v8-flags.js';
import { Backlog, backlogQueues, type BacklogName } from './engine/backlog.js';
import { Cluster, configurationOf, type PlannedAsk } from './engine/cluster.js';
import { describeMachine, printVerdicts, type Verdict } from './measures.js';

// The forecast's thread runs the built files.
const built = <Module>(path: string): Promise<Module> => import(`../dist/${path}.js`) as Promise<Module>;
const { Forecaster } = await built<typeof import('../src/runtime/forecast/index.js')>('runtime/forecast/index');
const { Runtime } = await built<typeof import('../src/runtime/runtime.js')>('runtime/runtime');

const WAITING = 100_000;
/** So many jobs end first, so that there are run times to learn from. */
const ENDINGS = 3000;
const [ANSWER_MS, PAUSE_MS] = [2000, 50];
const YEAR_MS = 365 * 86_400_000;

class ClusterWithoutLimits extends Cluster {
  override submitPlanned(id: string, queue: string, user: string, asks: number, each: PlannedAsk): void {
    super.submitPlanned(id, queue, user, asks, { ...each, timeLimitMs: undefined });
  }
}

const WORKLOADS: Record<string, readonly [BacklogName, typeof Cluster]> = {
  'backlog-varied': ['backlog-varied', Cluster],
  'backlog-all': ['backlog-all', Cluster],
  'no-limits': ['backlog-varied', ClusterWithoutLimits],
};

/** The time that this thread has run, which other processes cannot add to. Linux brings it up to date at each tick. */
function threadMs(): number {
  return Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0]) / 1e6;
}

/** Returns a function that gives the most processor time that passed without a turn of the event loop. */
function watchPauses(): () => number {
  let [longest, last] = [0, threadMs()];
  const look = (): void => {
    const now = threadMs();
    [longest, last] = [Math.max(longest, now - last), now];
  };
  const timer = setInterval(look, 1);
  return () => {
    clearInterval(timer);
    look();
    return longest;
  };
}

async function measure(
  name: string,
  [backlogName, Driver]: readonly [BacklogName, typeof Cluster],
): Promise<Verdict[]> {
  let pastTime = Date.now() - YEAR_MS;
  const runtime = new Runtime(configurationOf(backlogQueues(backlogName)), { pastTime: () => pastTime });
  const waiting = runtime.read((engine) => {
    const backlog = new Backlog(backlogName, engine, new Driver(engine, engine));
    backlog.fill(100);
    for (let ending = 0; ending < ENDINGS; ending++) backlog.endOne();
    backlog.fill(WAITING);
    pastTime = engine.now;
    const ids = Array.from({ length: backlog.starts + backlog.waiting }, (_, index) => `job-${index}`);
    return ids.filter((id) => engine.stateOf(id) === 'Accepted');
  });
  globalThis.gc?.();

  const verdicts: Verdict[] = [];
  const longestPause = watchPauses();
  for (const [place, index] of Object.entries({ last: -1, middle: WAITING / 2, first: 0 })) {
    // Only a runtime that runs is copied, so no exact forecast is left over from the job before.
    await sleep(2000);
    if (place === 'first') runtime.start();
    const forecaster = new Forecaster(runtime);
    const ask = async () => [...(await forecaster.startsOf([{ id: waiting.at(index) ?? '' }])).values()][0];
    const [began, ranBefore] = [performance.now(), threadMs()];
    const start = await ask();
    const ms = performance.now() - began;
    const answer = `${start?.kind ?? 'none'}, likely ${start?.likely?.summary ?? 'none'}`;
    const figure = `${ms.toFixed(0)} ms (${(threadMs() - ranBefore).toFixed(0)} of processor time): ${answer}`;
    verdicts.push([`${name}: ${place} job`, figure, `${ANSWER_MS} ms`, ms <= ANSWER_MS && Boolean(start?.likely)]);
    if (place !== 'first') continue;
    let isExact = false;
    while (!isExact && performance.now() - began < 60_000)
      isExact = (await sleep(250).then(ask))?.approximate === false;
    const exactAfter = isExact ? `${((performance.now() - began) / 1000).toFixed(1)} s` : 'not within 60 s';
    verdicts.push(['  its exact answer', exactAfter, '-', true]);
  }
  const pauseMs = longestPause();
  runtime.stop();
  return [...verdicts, ['  longest pause', `${pauseMs.toFixed(0)} ms`, `${PAUSE_MS} ms`, pauseMs <= PAUSE_MS]];
}

const [wanted = ''] = process.argv.slice(2);
const workload = WORKLOADS[wanted];
if (workload !== undefined) {
  tuneCompiler();
  printVerdicts(await measure(wanted, workload));
} else {
  console.log(describeMachine());
  // Each has a process of its own, so that its first answer comes from code that has not been compiled yet.
  for (const name of Object.keys(WORKLOADS)) {
    const { status } = spawnSync(process.execPath, [...process.execArgv, import.meta.filename, name], {
      stdio: 'inherit',
    });
    if (status !== 0) process.exitCode = 1;
  }
}
