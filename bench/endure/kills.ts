// Kills a busy server at random moments. Each task leaves a mark when it runs, and the marks are held against the books.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JobSummary, RecordedJob, TaskDetail } from '../../src/api/native/types.js';
import { Random } from '../../test/simulation/generator/random.js';
import type { Verdict } from '../measures.js';
import { killSupervisorOf } from './processes.js';
import { until, withSite, type Site } from './site.js';

const SUBMITTERS = 4;
/** Nothing is ever waited for, so a slow machine would otherwise end with a long backlog. */
const PAUSE_MS = 100;
const LONGEST_LIFE_MS = 1500;

async function keepSubmitting(
  site: Site,
  acknowledged: Map<string, string>,
  who: number,
  done: AbortSignal,
): Promise<void> {
  for (let turn = 0; !done.aborted; turn++) {
    const name = `${who}-${turn}`;
    const script = `echo ${name} $ALLOT_TASK_INDEX >> marks; sleep 0.${turn % 4}`;
    // One that got no answer may or may not have been stored. Either is right.
    const id = await site
      .submit(script, { name, array: turn % 10 ? 1 : 3, resources: { vcore: 500 } })
      .catch(() => undefined);
    if (id !== undefined) acknowledged.set(name, id);
    await sleep(PAUSE_MS);
  }
}

export function kills(whom: 'server' | 'server or supervisor', times: number, seed: number): Promise<Verdict[]> {
  return withSite(async (site) => {
    const acknowledged = new Map<string, string>();
    const random = new Random(seed);
    const done = new AbortController();
    let starting = site.start();
    await starting;
    const submitters = Array.from({ length: SUBMITTERS }, (_, who) =>
      keepSubmitting(site, acknowledged, who, done.signal),
    );
    try {
      for (let count = 0; count < times; count++) {
        const victims =
          whom === 'server' ? ['server'] : random.pick([['server'], ['supervisor'], ['server', 'supervisor']]);
        if (!site.isRunning) starting = site.start();
        // One in five does not wait for the server to be ready.
        if (random.chance(0.2)) starting.catch(() => undefined);
        else await starting;
        await sleep(random.between(0, LONGEST_LIFE_MS));
        if (!site.isRunning) throw new Error(`the server ended by itself:\n${site.log}`);
        if (victims.includes('supervisor')) killSupervisorOf(site.dataDir);
        if (victims.includes('server')) await site.kill();
      }
      await (site.isRunning ? starting : site.start());
    } finally {
      done.abort();
      await Promise.all(submitters);
    }
    for (const { id } of await site.unfinished()) await site.wait(id);
    return judge(site, acknowledged, whom);
  });
}

async function judge(site: Site, acknowledged: ReadonlyMap<string, string>, whom: string): Promise<Verdict[]> {
  const marks = new Map<string, number>();
  for (const mark of readFileSync(join(site.dir, 'marks'), 'utf8').trim().split('\n'))
    marks.set(mark, (marks.get(mark) ?? 0) + 1);
  const jobs = await site.list<JobSummary>('/jobs');
  const names = new Map(jobs.map(({ id, name }) => [id, name]));
  const tasks = { once: 0, lost: 0, wrong: 0 };
  for (const { id, name } of jobs) {
    for (const { index, state } of await site.list<TaskDetail>(`/jobs/${id}/tasks`)) {
      const runs = marks.get(`${name} ${index}`) ?? 0;
      marks.delete(`${name} ${index}`);
      tasks[state === 'succeeded' && runs === 1 ? 'once' : state === 'lost' && runs <= 1 ? 'lost' : 'wrong']++;
    }
  }
  const story = (list: readonly (JobSummary | RecordedJob)[]): string =>
    list
      .map(({ id, state }) => `${id} ${state}`)
      .sort()
      .join();
  const historyAgrees = await until(
    'the history agrees',
    async () => story(await site.list('/history/jobs')) === story(jobs),
  ).then(
    () => true,
    () => false,
  );
  const none = (what: string, count: number): Verdict => [`${whom}: ${what}`, String(count), '0', count === 0];
  return [
    none(
      `of ${acknowledged.size} acknowledged jobs, forgotten`,
      [...acknowledged].filter(([name, id]) => names.get(id) !== name).length,
    ),
    [`${whom}: tasks that ran exactly once`, String(tasks.once), 'some', tasks.once > 0],
    whom === 'server'
      ? none('tasks reported lost', tasks.lost)
      : [`${whom}: tasks reported lost`, String(tasks.lost), 'any', true],
    none('tasks that ran twice, not at all, or off the books', tasks.wrong + marks.size),
    [`${whom}: the history`, historyAgrees ? 'agrees' : 'differs', 'agrees', historyAgrees],
  ];
}
