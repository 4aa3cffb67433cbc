// Every view of a job gives the same state and the same times, whatever has happened to it.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ENDINGS } from '../../src/api/timeline/sources/accounts.js';
import { sumOf } from '../../src/history/waits.js';
import { ScriptedServer } from './support/scripted-server.js';

const SECOND = 1000;
const QUEUES = ['root.a', 'root.b', 'root.small'];

const pick = (object: object, keys: readonly string[]) => Object.fromEntries(keys.map((key) => [key, object[key]]));
/** The history, and all that counts jobs, has no state of its own for a job whose last tasks are stopping. */
const coarse = (state: string) => (state === 'stopping' ? 'running' : state);

/** Returns the jobs, and what the history has of each, by id. */
async function expectAgreement(server: ScriptedServer, looksAt: (id: string) => boolean = () => true) {
  const list = async (path: string) => (await server.request(`${path}limit=1000`)).items;
  const byId = <Item extends { id: string }>(items: Item[]) => new Map(items.map((item) => [item.id, item]));
  const jobs = await list('/jobs?');
  const [recorded, found] = [byId(await list('/history/jobs?')), byId(await list('/search/jobs?'))];
  const { app: reports = [] } = await server.request('/ws/v1/applicationhistory/apps');
  expect([recorded.size, found.size, reports.length]).toEqual([jobs.length, jobs.length, jobs.length]);

  for (const job of jobs) {
    const { id, state, submittedAt, startedAt, endedAt, waitedMs, ranMs } = job;
    const fields = [
      'name',
      'queue',
      'priority',
      'submittedAt',
      'startedAt',
      'endedAt',
      'waitedMs',
      'ranMs',
      'exitCode',
    ];
    const expected = { id, ...pick(job, fields), state: coarse(state) };
    const record = recorded.get(id);
    expect(waitedMs + ranMs).toBe((endedAt ?? server.now) - submittedAt);
    expect(record).toMatchObject(expected);
    expect(sumOf(record.waits)).toBe(waitedMs);
    expect(found.get(id)).toMatchObject({ ...expected, tasks: sumOf(job.tasks), heldBy: job.heldBy });
    const report = reports.find(({ appId }) => Number(appId.split('_')[2]) === record.run);
    expect(report, id).toMatchObject({
      appState: { waiting: 'ACCEPTED', running: 'RUNNING' }[coarse(state)] ?? ENDINGS[state][0],
      ...{ submittedTime: submittedAt, launchTime: startedAt ?? 0, finishedTime: endedAt ?? 0 },
      ...{ elapsedTime: waitedMs + ranMs, queue: job.queue, priority: job.priority },
    });
    if (!looksAt(id)) continue;
    const shown = await server.request(`/jobs/${id}`);
    expect(shown).toMatchObject({ ...expected, state });
    expect(await server.request(`/history/jobs/${id}`)).toMatchObject({ ...expected, changes: shown.changes });
    expect(await server.request(`/jobs/${id}/why`)).toMatchObject({ id, state, waitedMs, ranMs });
    const { otherinfo } = await server.request(`/ws/v1/timeline/YARN_APPLICATION/${report.appId}`);
    expect(otherinfo).toMatchObject({ ALLOT_WAITED_MS: waitedMs, ALLOT_RAN_MS: ranMs });
  }

  const idsOf = (items: { id: string }[]) => items.map(({ id }) => id).sort();
  const inState = (state: string, queue = 'root') =>
    jobs.filter((job) => coarse(job.state) === state && job.queue.startsWith(queue));
  const countsIn = (queue?: string) => ({
    runningJobs: inState('running', queue).length,
    waitingJobs: inState('waiting', queue).length,
  });
  for (const [state, sort] of Object.entries({ waiting: 'waited', running: 'ran' })) {
    expect(idsOf(await list(`/history/jobs?state=${state}&`))).toEqual(idsOf(inState(state)));
    const sorted = await list(`/search/jobs?state=${state}&sort=${sort}&order=asc&`);
    const times = inState(state).map((job) => job[`${sort}Ms`]);
    expect(sorted.map((job) => job[`${sort}Ms`])).toEqual(times.sort((a, b) => a - b));
  }
  const waitingTasks = jobs.reduce((sum, { tasks }) => sum + (tasks.waiting ?? 0), 0);
  expect(await server.request('/overview')).toMatchObject({ ...countsIn(), waitingTasks });
  for (const queue of await list('/queues?')) expect(queue).toMatchObject(countsIn(queue.path));
  return { jobs, recorded };
}

const STEPS = {
  ...{ submit: 7, end: 14, wait: 6, hold: 2, release: 3, update: 3, cancelTask: 2, cancel: 1 },
};
const step = fc.record({
  kind: fc.constantFrom(...Object.entries(STEPS).flatMap(([kind, weight]) => Array<string>(weight).fill(kind))),
  dice: fc.array(fc.nat(9999), { minLength: 8, maxLength: 8 }),
});

/** ALLOT_SEEDS=50 tries more. */
const SEEDS = process.env.ALLOT_SEEDS
  ? Array.from({ length: Number(process.env.ALLOT_SEEDS) }, (_, at) => at + 1)
  : [2, 8];

test.for(SEEDS)('all views agree over a random life, with seed %i', { timeout: 180_000 }, async (seed) => {
  const server = await ScriptedServer.create();
  /** Counted here from which tasks run, with nothing of the server's. */
  const truth = new Map<string, { ranMs: number; heldMs: number; downMs: number }>();
  let live: { id: string; heldBy: string | null; indexes: number }[] = [];
  const sizes = new Map<string, number>();
  let hasLostRecords = false;

  async function pass(ms: number, isDown = false) {
    for (const { id, heldBy } of live) {
      const part = server.tasksOf(id).length > 0 ? 'ranMs' : isDown ? 'downMs' : heldBy ? 'heldMs' : undefined;
      const counts = truth.get(id);
      if (part && counts) counts[part] += ms;
    }
    await server.advance(ms);
  }

  async function act({ kind, dice }: { kind: string; dice: number[] }) {
    const oneOf = <Item>(items: readonly Item[]) => items[(dice.pop() ?? 0) % items.length];
    const job = oneOf(kind === 'release' ? live.filter(({ heldBy }) => heldBy) : live);
    const task = kind === 'end' ? oneOf([...server.running.values()]) : undefined;
    if (task) await server.end(task, oneOf(['succeeded', 'succeeded', 'succeeded', 'failed', 'timed-out', 'lost']));
    else if (kind === 'submit') {
      const queue = oneOf(QUEUES);
      const shape = oneOf([{}, {}, { array: 5 }, { array: '0-4%2' }, queue === 'root.small' ? {} : { gang: 2 }]);
      const order = oneOf([
        {},
        {},
        {},
        { hold: true },
        job && { [oneOf(['after', 'afterAny', 'afterFailure'])]: [job.id] },
      ]);
      const id = await server.submit({
        queue,
        ...shape,
        ...order,
        retries: oneOf([0, 1]),
        requeue: oneOf([true, true, false]),
      });
      truth.set(id, { ranMs: 0, heldMs: 0, downMs: 0 });
      sizes.set(id, shape.array ? 5 : 0);
    } else if (job && (kind === 'hold' || kind === 'release' || kind === 'cancel')) {
      await server.request(`/jobs/${job.id}/${kind}`, 'POST');
    } else if (job && kind === 'update') {
      const update = oneOf([
        { name: `n${dice[0]}` },
        { priority: oneOf([-1, 3]) },
        { queue: oneOf(['root.a', 'root.b']) },
      ]);
      await server.request(`/jobs/${job.id}`, 'PATCH', update);
    } else if (job && kind === 'cancelTask' && sizes.get(job.id)) {
      await server.request(`/jobs/${job.id}/cancel`, 'POST', { tasks: String(oneOf([0, 1, 2, 3, 4])) });
    }
    live = (await server.request('/jobs?state=waiting&state=running&state=stopping&limit=1000')).items;
    await pass(kind === 'wait' ? 20 * SECOND : 1 + (dice[0] ?? 0));
  }

  async function restart(hasHistory: boolean, endsATask: boolean) {
    await server.stop();
    await pass(7 * SECOND, true);
    const [task] = server.running.values();
    if (task && endsATask) await server.end(task, 'failed');
    await pass(11 * SECOND, true);
    await server.start({ hasHistory });
    await act({ kind: 'wait', dice: [] });
  }

  const steps = fc.sample(fc.noBias(step), { seed, numRuns: 160 });
  for (const [index, each] of steps.entries()) {
    await act(each);
    if (index === 40 || index === 80) await restart(true, index === 80);
    if (index === 120) await restart(!(hasLostRecords = true), false);
    if (index === 135) await restart(true, true);
    if (index % 8 !== 7 || (index > 120 && index < 135)) continue;
    const { jobs, recorded } = await expectAgreement(server, (id) => (Number(id) + (index >> 3)) % 5 === 0);
    for (const { id, ranMs, endedAt } of jobs) {
      const { waits } = recorded.get(id);
      const counted = truth.get(id);
      expect(ranMs, id).toBe(counted?.ranMs);
      if (hasLostRecords) continue;
      expect([waits.other, waits['on-hold'] ?? 0], id).toEqual([undefined, counted?.heldMs]);
      if (endedAt === null) expect(waits['server-down'] ?? 0, id).toBe(counted?.downMs);
    }
  }

  // The seeds that always run are known to cover both. Others may lack one by chance.
  if (process.env.ALLOT_SEEDS !== undefined) return;
  const tasks = await Promise.all(
    [...truth.keys()].map(async (id) => (await server.request(`/jobs/${id}/tasks`)).items),
  );
  const ranAgainAfter = tasks.flat().flatMap(({ attempts }) => attempts.slice(0, -1).map(({ outcome }) => outcome));
  expect(ranAgainAfter).toEqual(expect.arrayContaining(['preempted', 'failed']));
});

test('a preempted job waits again, and its waiting and running are summed over its attempts', async () => {
  const server = await ScriptedServer.create();
  const stays = await server.submit({ resources: { vcore: 2000 } });
  await server.advance(SECOND);
  const victim = await server.submit({ resources: { vcore: 2000 } });
  const urgent = await server.submit({ queue: 'root.b', resources: { vcore: 2000 } });
  await server.advance(60 * SECOND);
  await server.end(server.tasksOf(victim)[0]);
  await server.advance(25 * SECOND);

  const { recorded } = await expectAgreement(server);
  expect(recorded.get(victim)).toMatchObject({
    state: 'waiting',
    ranMs: 60_000,
    waitedMs: 25_000,
    waits: { node: 25_000 },
  });
  expect(await server.request('/overview')).toMatchObject({ runningJobs: 2, waitingJobs: 1 });
  await server.end(server.tasksOf(urgent)[0]);
  await server.advance(5 * SECOND);
  expect(await server.request(`/history/jobs/${victim}`)).toMatchObject({
    state: 'running',
    ranMs: 65_000,
    waitedMs: 25_000,
  });
  for (const id of [stays, victim]) await server.end(server.tasksOf(id)[0]);

  // An array that starts at once has not waited, although its last tasks have.
  const array = await server.submit({ array: '0-199%2' });
  await server.advance(13 * SECOND);
  await server.end(server.tasksOf(array)[0]);
  expect(await server.request(`/history/jobs/${array}`)).toMatchObject({
    ...{ waitedMs: 0, ranMs: 13_000 },
    ...{ longestWaitMs: 13_000, longestWaits: { throttle: 13_000 } },
  });

  // Cancelled, it is still listed with all its tasks.
  await server.request(`/jobs/${array}/cancel`, 'POST');
  for (const task of server.tasksOf(array)) await server.end(task);
  expect((await server.request('/search/jobs?state=cancelled')).items).toMatchObject([{ id: array, tasks: 200 }]);
});

test('a wait keeps its causes through a hold, an update and a restart', async () => {
  const server = await ScriptedServer.create();
  const first = await server.submit({ queue: 'root.small' });
  const ahead = await server.submit({ queue: 'root.small' });
  const id = await server.submit({ queue: 'root.small' });
  const withdrawn = await server.submit({ queue: 'root.small' });
  await server.advance(5 * SECOND);
  await server.request(`/jobs/${withdrawn}/cancel`, 'POST');
  await server.request(`/jobs/${id}/hold`, 'POST');
  await server.advance(8 * SECOND);
  await server.request(`/jobs/${id}/release`, 'POST');
  await server.advance(20 * SECOND);
  await server.stop();
  await server.advance(40 * SECOND);
  await server.start();
  await server.advance(2 * SECOND);
  await server.request(`/jobs/${id}`, 'PATCH', { priority: 1, name: 'first' });
  await server.advance(3 * SECOND);
  await server.end(server.tasksOf(first)[0]);

  const { recorded } = await expectAgreement(server);
  const waits = { 'server-down': 40_000, 'queue-limit': 30_000, 'on-hold': 8000 };
  expect(recorded.get(id)).toMatchObject({ state: 'running', name: 'first', priority: 1, waits, longestWaits: waits });
  expect(recorded.get(ahead).waits).toEqual({ 'server-down': 40_000, 'queue-limit': 38_000 });
  expect(recorded.get(withdrawn)).toMatchObject({ waitedMs: 5000, waits: { 'queue-limit': 5000 } });
  expect((await server.request(`/jobs/${id}/why`)).notes.at(-1)).toBe(
    "it waited 1m 18s: 40s while the server was down, 30s for the queue's limit, 8s on hold",
  );
});
