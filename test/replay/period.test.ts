// Made-up records, read back from a real store as a workload.
import { expect, test } from 'vitest';
import { pastQueriesOf } from '../../src/replay/history/past-usage.js';
import { RecordedPeriod } from '../../src/replay/history/period.js';
import { Replay } from '../../src/replay/replay.js';
import { connectTo, newSqliteLocation, onBothDatabases } from '../history/support/databases.js';
import { allocation, DAY, run, startWriting, T0 } from '../history/support/records.js';
import { configurationOf, queues, replayUnder, startsOf } from './support.js';

const OPEN = queues('{ name: default }');
const at = (seconds: number) => T0 + seconds * 1000;
const task = (asked: number, started: number, ended: number, more = {}) =>
  allocation(at(started), at(ended), { resources: { vcore: 1000 }, askedAt: at(asked), request: {}, ...more });
const job = (id: string, allocations, more = {}) =>
  run(id, { submittedAt: allocations[0]?.askedAt ?? T0, allocations, request: {}, end: {}, ...more });
const node = (name: string, seconds: number, cores?: number, traits?) => ({
  node: name,
  at: at(seconds),
  state: cores && { partition: 'default', capacity: { vcore: cores * 1000 }, drained: false, traits },
});

async function record(batch, location = newSqliteLocation(), mostTasks = 10_000) {
  const perform = connectTo(location);
  await (
    await startWriting(perform)
  )(batch);
  const period = new RecordedPeriod(T0, mostTasks);
  for (let after; after !== null;) {
    const { page, next } = await perform('readPeriod', { since: T0, until: T0 + DAY, after });
    period.add(JSON.parse(page));
    after = next;
  }
  return { perform, period, workload: period.toWorkload() };
}

onBothDatabases((database) => {
  test('a period is read whole across pages, with the configurations that were in force', async () => {
    const runs = Array.from({ length: 2100 }, (_, index) => job(`job-${index}`, [task(index >> 3, 300, 301)]));
    const texts = [OPEN, queues('{ name: default, maxapplications: 9 }'), OPEN];
    const configurations = texts.map((text, index) => ({ at: at(index * 100 - 150), checksum: `${index}`, text }));
    const others = [job('cancelled', []), job('tomorrow', [task(86_400, 86_400, 86_401)])];
    const batch = { runs: [...runs, ...others], nodes: [node('node-1', -9, 8)], configurations };
    const { period, workload } = await record(batch, await database.newLocation());
    expect(workload.jobs.map(({ application }) => application.id)).toEqual(runs.map(({ application }) => application));
    expect(workload.skipped).toMatchObject([{ count: 1, examples: ['cancelled'] }]);
    expect(period.toPolicy()).toMatchObject({ configuration: { text: texts[1] }, reloads: [{ at: at(50) }] });
    expect(new Replay(workload, period.toPolicy()).finish().report).toMatchObject({ jobs: 2100, coreSeconds: 2100 });
  });
});

test('a period with too many tasks is refused', async () => {
  const runs = [job('a', [task(0, 0, 1), task(0, 0, 1), task(0, 0, 1)])];
  await expect(record({ runs }, undefined, 2)).rejects.toThrow('The period has 3 tasks or more, and the limit is 2');
});

test('what ran when the period began keeps its room, and does not prolong the replay', async () => {
  const runs = [
    job('older', [task(-90, 40, 50)]),
    job('running', [task(-60, -60, 40)]),
    job('service', [task(-60, -60, 9999)]),
    job('new', [task(10, 50, 60)]),
  ];
  const outcome = replayUnder(OPEN, (await record({ runs, nodes: [node('node-1', -99, 2)] })).workload);
  expect(startsOf(outcome)).toMatchObject({ older: 40, new: 50 });
  expect(outcome.report).toMatchObject({ jobs: 1, meanWaitSeconds: 40, until: at(60), utilization: { vcore: 1 } });
});

test('recorded preemption is taken out, and retries and later tasks are kept', async () => {
  const preempted = { outcome: 'preempted' };
  const runs = [
    job('requeued', [task(0, 0, 30, { key: '0', ...preempted }), task(30, 200, 300, { key: '0' })]),
    job('replaced', [task(0, 0, 30, preempted), task(25, 200, 300)]),
    job('retried', [task(0, 0, 7, { key: '0', outcome: 'failed' }), task(7, 200, 300, { key: '0' })]),
    job('spark', [task(0, 200, 300), task(220, 220, 310)]),
  ];
  const { fates } = replayUnder(OPEN, (await record({ runs, nodes: [node('node-1', 0, 9)] })).workload);
  expect(fates.map(({ endedAt, used }) => [(endedAt - T0) / 1000, used.get('vcore') / 1e6])).toEqual([
    [100, 100],
    [100, 100],
    [107, 107],
    [110, 190],
  ]);
});

test('a gang that ran twice neither waits for its own members, nor repeats work that preemption cost it', async () => {
  const member = (key: string, started: number, ended: number, outcome = 'succeeded') =>
    task(started, started, ended, { key, outcome, request: { gang: { name: 'all', size: 2 } } });
  const secondTry = () => [member('0', 50, 51), member('1', 50, 90)];
  const runs = ['failed', 'preempted'].map((end) =>
    job(end, [member('0', 0, 1), member('1', 0, 6, end), ...secondTry()]),
  );
  const { fates } = replayUnder(OPEN, (await record({ runs, nodes: [node('node-1', 0, 9)] })).workload);
  expect(
    fates.map(({ waitedMs, endedAt, used }) => [waitedMs, (endedAt - T0) / 1000, used.get('vcore') / 1e6]),
  ).toEqual([
    [0, 46, 48],
    [0, 40, 41],
  ]);
});

test('a throttle is kept, and a job that follows another in any case runs when that is cut short', async () => {
  const limited = { request: { timeLimitMs: 5000 } };
  const runs = [
    job('array', [task(0, 0, 10), task(0, 10, 20), task(0, 20, 30)], { request: { throttle: 1 } }),
    job('first', [task(0, 0, 9, limited)]),
    ...['after', 'afterAny', 'afterFailure'].map((kind) =>
      job(kind, [task(1, 9, 10)], { request: { [kind]: ['first'] } }),
    ),
  ];
  const outcome = replayUnder(OPEN, (await record({ runs, nodes: [node('node-1', 0, 9)] })).workload);
  expect(startsOf(outcome)).toEqual({ array: 0, first: 0, afterAny: 5, afterFailure: 5 });
  expect(outcome.fates[0].endedAt).toBe(at(30));
});

test.each([
  ['one machine', { preemptible: false }, {}],
  ['Kubernetes', {}, { tags: { namespace: 'red' }, request: { requeue: false } }],
])('on %s, a job with --no-requeue ends if it is preempted', async (_, request, facts) => {
  const runs = [
    job('once', [task(0, 0, 500, { request })], facts),
    job('owed', [task(10, 500, 510)], { request: { queue: 'root.owed' } }),
  ];
  const owed = '{ name: owed, resources: { guaranteed: { vcore: 1 } }, properties: { preemption.delay: 1s } }';
  const { workload } = await record({ runs, nodes: [node('node-1', 0, 1)] });
  const [once] = replayUnder(queues(`{ name: default }, ${owed}`), workload).fates;
  expect(once).toMatchObject({ preemptions: 1, endedAt: at(11), failure: expect.stringContaining('not to be queued') });
});

test('nodes come and go as recorded, with their labels and what others used of them', async () => {
  const gang = { request: { gang: { name: 'all', size: 2, topology: 'rack' } } };
  const rack = (name: string, foreign = {}) => ({ attributes: { rack: name }, foreign });
  const nodes = [node('a', 0, 2, rack('1', { vcore: 1000 })), node('b', 0, 1, rack('2')), node('c', 70, 1, rack('2'))];
  const runs = [job('gang', [task(0, 70, 80, gang), task(0, 70, 80, gang)]), job('late', [task(100, 100, 101)])];
  const { workload } = await record({ runs, nodes: [...nodes, ...['a', 'b', 'c'].map((name) => node(name, 75))] });
  const outcome = replayUnder(OPEN, workload);
  expect(startsOf(outcome)).toEqual({ gang: 70 });
  expect(outcome.report).toMatchObject({ jobs: 1, coreSeconds: 20, neverRan: 1, until: at(80) });
});

test('a job is placed and limited anew, unless the record does not say what it asked for', async () => {
  const granted = { timeLimitMs: 10_000 };
  const runs = [
    job('asked', [task(0, 0, 9, granted)], { queue: 'root.old' }),
    job('untold', [task(0, 0, 9, { ...granted, request: undefined })], { queue: 'root.old', request: undefined }),
  ];
  const { workload } = await record({ runs, nodes: [node('node-1', 0, 2)] });
  const { fates, report } = replayUnder(queues('{ name: default }, { name: old }', 'allot.time.default: 5s'), workload);
  expect(fates).toMatchObject([
    { queue: 'root.default', hasTimedOut: true, ranMs: 5000 },
    { queue: 'root.old', hasTimedOut: false, ranMs: 9000 },
  ]);
  expect(report.notes).toEqual([expect.stringContaining('does not say what 1 job asked for')]);
});

test('fair share knows who ran before the period', async () => {
  const text = queues('{ name: default }', 'allot.fairshare.halflife: 1d');
  const runs = [
    job('past', [task(-900, -900, -1)]),
    job('again', [task(0, 0, 10)]),
    job('first', [task(0, 10, 20)], { user: 'bob' }),
  ];
  const { perform, workload } = await record({ runs, nodes: [node('node-1', -900, 1)] });
  const [query] = pastQueriesOf(workload, [configurationOf(text)]);
  const pastUsage = await perform('findDecayedUsage', { ...query, isRecounted: true });
  expect(startsOf(replayUnder(text, workload))).toEqual({ again: 0, first: 10 });
  expect(startsOf(replayUnder(text, { ...workload, pastUsage }))).toEqual({ first: 0, again: 10 });
});

test('smart backfill knows the run times from before the period, and none from after the moment that it decides', async () => {
  const text = queues('{ name: default }', 'allot.backfill: smart');
  const limited = { timeLimitMs: 3_600_000, request: { timeLimitMs: 3_600_000 } };
  const waiting = [
    job('slow', [task(0, 0, 3000, limited)]),
    job('quick', [task(0, 3000, 3010, limited)], { user: 'bob' }),
  ];
  const past = [
    job('a', [task(-9000, -9000, -6000, limited)]),
    job('b', [task(-90, -90, -80, limited)], { user: 'bob' }),
  ];
  const startsAfter = async (earlier) => {
    const { workload } = await record({ runs: [...earlier, ...waiting], nodes: [node('node-1', -9000, 1)] });
    return startsOf(replayUnder(text, workload));
  };
  expect(await startsAfter([])).toEqual({ slow: 0, quick: 3000 });
  expect(await startsAfter(past)).toEqual({ quick: 0, slow: 10 });
});

test('shares and named models are kept, and a job is not held to a model that it only happened to get', async () => {
  const [GPU, H100] = ['nvidia.com/gpu', 'gpu.allot/h100'];
  const got = (share: number, request = {}) => ({ resources: { [GPU]: share, [H100]: share }, request });
  const runs = [
    job('named', [task(0, 0, 3600, got(0.75, { gpuModels: ['h100'] }))]),
    job('also-named', [task(1, 3600, 7200, got(0.5, { gpuModels: ['h100'] }))]),
    job('by-memory', [task(2, 7200, 10_800, got(0.125, { gpuModels: ['t4', 'h100'], gpuMemoryBytes: 10 }))]),
    job('any', [task(3, 7200, 10_800, got(0.5))]),
  ];
  const gpuNode = (model: string, memoryBytes: number, foreign = {}) => {
    const traits = { attributes: {}, foreign, devices: [{ id: 'GPU-0', model, memoryBytes }] };
    const capacity = { [GPU]: 1, [`gpu.allot/${model}`]: 1 };
    return { node: model, at: at(-9), state: { partition: 'default', capacity, drained: false, traits } };
  };
  const nodes = [gpuNode('h100', 80, { [GPU]: 0.25, [H100]: 0.25 }), gpuNode('t4', 20)];
  const outcome = replayUnder(OPEN, (await record({ runs, nodes })).workload);
  expect(startsOf(outcome)).toEqual({ named: 0, 'also-named': 3600, 'by-memory': 2, any: 3 });
  expect(outcome.report.hours).toEqual({ [GPU]: 2.25, [H100]: 1.25, 'gpu.allot/t4': 1 });
});
