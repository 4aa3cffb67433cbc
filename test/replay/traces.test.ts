import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readJobsCsv } from '../../src/cli/replay/jobs-csv.js';
import { alikeNodes, readNodes } from '../../src/cli/replay/nodes.js';
import { readSwf } from '../../src/cli/replay/swf.js';
import { DEFAULT_QUEUES } from '../../src/cli/server/configuration.js';
import { changesBetween } from '../../src/replay/figures.js';
import { temporaryDirectory } from '../cli/harness.js';
import { queues, replayUnder, startsOf } from './support.js';

const swfLine = ([id, submitted, ran, cores, requested]) =>
  `${id} ${submitted} 0 ${ran} ${cores} -1 -1 ${cores} ${requested} -1 1 ${id} 1 -1 -1 -1 -1 -1`;
const swf = (cores: number, jobs) => readSwf('log.swf', [`; MaxProcs: ${cores}`, ...jobs.map(swfLine)].join('\n'));
const csv = (cores: number, text: string) => ({
  ...readJobsCsv('jobs.csv', text),
  nodes: alikeNodes('node', 1, { capacity: { vcore: cores * 1000 } }),
});

/** EASY backfilling on a count of processors, as the textbook has it. */
function easyStarts(cores: number, jobs) {
  const arriving = jobs.map(([id, at, ran, size, requested]) => ({
    id,
    at,
    ran,
    size,
    limit: Math.max(ran, requested),
  }));
  const starts = {};
  let [waiting, running] = [[], []];
  while (arriving.length + waiting.length > 0) {
    const now = Math.min(arriving[0]?.at ?? Infinity, ...running.map(({ id, ran }) => starts[id] + ran));
    running = running.filter(({ id, ran }) => starts[id] + ran > now);
    while (arriving[0]?.at === now) waiting.push(arriving.shift());
    const freeAt = (time) =>
      running.reduce((free, job) => free - (starts[job.id] + job.limit > time) * job.size, cores);
    let blocked;
    for (const job of waiting) {
      const ends = blocked ? running.map(({ id, limit }) => starts[id] + limit).sort((a, b) => a - b) : [];
      const shadow = ends.find((time) => freeAt(time) >= blocked.size);
      const isHarmless = !blocked || now + job.limit <= shadow || freeAt(shadow) - job.size >= blocked.size;
      if (job.size > freeAt(now)) blocked ??= job;
      else if (isHarmless) [starts[job.id], running] = [now, [...running, job]];
    }
    waiting = waiting.filter(({ id }) => !(id in starts));
  }
  return starts;
}

test.each([1, 2, 3])('a random log starts each job when EASY backfilling would (seed %i)', (seed) => {
  const below = (bound: number) => (seed = (seed * 48_271 + 11) % 2_147_483_647) % bound;
  let at = 0;
  const jobs = Array.from({ length: 150 }, (_, index) => {
    const ran = 1 + below(1000);
    return [index + 1, (at += index && below(300)), ran, 1 + below(1 + below(16)), 1 + below(3 * ran)];
  });
  const outcome = replayUnder(DEFAULT_QUEUES, swf(16, jobs));
  expect(startsOf(outcome)).toEqual(easyStarts(16, jobs));
  expect(outcome.report.waitSecondsByReason.held).toBeGreaterThan(0);
  expect(outcome.report).toMatchObject({
    timedOut: 0,
    coreSeconds: jobs.reduce((sum, [, , ran, size]) => sum + ran * size, 0),
  });
});

test('a log of a machine that is a million times larger gives the same starts, and exact core-seconds', () => {
  const jobs = Array.from({ length: 300 }, (_, at) => [
    at + 1,
    40_000 * at,
    99_991 + 7 * at,
    1 + ((at * at) % 13),
    2e5,
  ]);
  const large = jobs.map(([id, at, ran, size, limit]) => [id, at, ran, size * 999_983, limit]);
  const outcome = replayUnder(DEFAULT_QUEUES, swf(16 * 999_983, large));
  expect(startsOf(outcome)).toEqual(easyStarts(16, jobs));
  expect(outcome.report.coreSeconds).toBe(large.reduce((sum, [, , ran, size]) => sum + ran * size, 0));
});

test("a log's jobs spread over the whole cores of the nodes that are given", async () => {
  const log = swf(1, [
    [1, 0, 100, 9, 100],
    [2, 0, 100, 2, 100],
    [3, 0, 100, 11, 100],
  ]);
  const { nodes } = await readNodes([
    { count: 2, capacity: { vcore: 4000, memory: 2 ** 30 } },
    { count: 2, capacity: { vcore: 1500 } },
  ]);
  const outcome = replayUnder(DEFAULT_QUEUES, { ...log, nodes: log.adaptNodes(nodes) });
  expect(startsOf(outcome)).toEqual({ 1: 0, 2: 100 });
  expect(outcome.report.neverRanReasons).toMatchObject([{ examples: ['3'] }]);
});

test('without backfill, small jobs of a log do not keep passing a large one', () => {
  const small = Array.from({ length: 20 }, (_, at) => [at + 3, 50 * (at + 1), 100, 1, 100]);
  const log = swf(4, [[1, 0, 100, 1, 100], [2, 1, 10, 4, 10], ...small]);
  expect(startsOf(replayUnder(queues('{ name: default }'), log))[2]).toBe(100);
});

test('the figures are those worked out by hand', () => {
  const jobs = [
    [1, 0, 100, 3, 100],
    [2, 10, 50, 4, 60],
    [3, 20, 200, 1, 200],
    [4, 30, 40, 1, 70],
    [5, 400, 0, 1, 10],
    [6, 400, 10, 5, 10],
  ];
  const outcome = replayUnder(DEFAULT_QUEUES, swf(4, jobs));
  expect(startsOf(outcome)).toEqual({ 1: 0, 2: 100, 3: 150, 4: 30, 5: 400 });
  expect(outcome.report).toMatchObject({
    jobs: 5,
    neverRan: 1,
    neverRanReasons: [{ count: 1, examples: ['6'] }],
    meanWaitSeconds: 44,
    medianWaitSeconds: 0,
    p95WaitSeconds: 130,
    maxWaitSeconds: 130,
    meanBoundedSlowdown: 1.49,
    coreSeconds: 740,
    utilization: { vcore: 0.4625 },
  });
  expect(Object.values(outcome.report.waitSecondsByReason).reduce((a, b) => a + b)).toBe(220);
  expect(outcome.report.users.find(({ name }) => name === 'user2')).toMatchObject({ jobs: 1, meanWaitSeconds: 90 });
});

test.each([
  ['{ name: default }', 'root.default'],
  ['{ name: batch }', 'root.batch'],
  ['{ name: site, queues: [{ name: all }] }', 'root.site.all'],
  ['{ name: a }, { name: b }', 'root.unplaced'],
  ['', 'root.default'],
])('under the queues [%s], a job that names none runs in %s', (children, name) => {
  for (const text of [queues(children), queues(children).replace("submitacl: '*'", '')]) {
    expect(replayUnder(text, swf(2, [[1, 0, 10, 2, 10]])).report.queues).toMatchObject([{ name, jobs: 1 }]);
  }
});

test('a guarantee preempts, the victim starts over, and the comparison says who pays', () => {
  const workload = csv(2, 'job,submitted,runtime,queue,user,array\nbulk,0,1000,a,ann,2\nurgent,100,50,b,ben,1');
  const before = replayUnder(queues('{ name: a }, { name: b }'), workload);
  const after = replayUnder(queues('{ name: a }, { name: b, resources: { guaranteed: { vcore: 1 } } }'), workload);
  expect(startsOf(after)).toEqual({ bulk: 0, urgent: 130 });
  expect(after.report).toMatchObject({ preemptions: 1, coreSeconds: 2050 + 130 });
  expect(changesBetween(before.fates, after.fates).users).toMatchObject([
    { name: 'ann', verdict: 'loses', after: { meanWaitSeconds: 50, preemptions: 1 } },
    { name: 'ben', verdict: 'gains', before: { meanWaitSeconds: 900 }, after: { meanWaitSeconds: 30 } },
  ]);
});

test('time limits end jobs, followers wait for their turn, and what cannot run is named', () => {
  const rows = [
    'long,0,500,1,',
    'first,0,60,1,',
    'next,1,10,1,first',
    'huge,2,10,9,',
    'orphan,3,10,1,huge',
    'late,4,1,1,long',
  ];
  const workload = csv(2, ['job,submitted,runtime,cpus,after', ...rows].join('\n'));
  const outcome = replayUnder(queues('{ name: default }', 'allot.time.max: 1m'), workload);
  expect(startsOf(outcome)).toEqual({ long: 0, first: 0, next: 60 });
  expect(outcome.report).toMatchObject({ jobs: 3, timedOut: 1, neverRan: 3, maxWaitSeconds: 0, until: 70_000 });
  expect(outcome.report.neverRanReasons.map(({ examples }) => examples)).toEqual([['huge'], ['orphan'], ['late']]);
});

test('a task has one core unless its row says otherwise', () => {
  const { jobs } = readJobsCsv('jobs.csv', 'submitted,runtime,cpus,gpus\n0,1,,1\n0,1,n/a,1\n0,1,0,1\n0,1,2,\n0,1,,');
  expect(jobs.map(({ tasks }) => tasks[0].request.resources.vcore)).toEqual([1000, 1000, undefined, 2000, 1000]);
});

test('what may have been meant otherwise is pointed out', () => {
  const notesOn = (...rows: string[]) => readJobsCsv('jobs.csv', ['submitted,runtime', ...rows].join('\n')).notes;
  expect(notesOn('0,1', '46328,1')).toEqual([]);
  expect(notesOn('1793610000,1', '2026-11-02T10:00:00,1')).toEqual([]);
  expect(notesOn('46328.375,1', '46329,1')).toEqual([expect.stringContaining('46328.375, were read as seconds')]);
  expect(notesOn('20261102,1')).toEqual([expect.stringContaining('were read as seconds')]);
  expect(notesOn('0,1', '#5,1')).toEqual([expect.stringContaining('a comment of 1 row')]);
  expect(() => notesOn('0,1', '2026-11-02T10:00:00,1')).toThrow('mixes dates with seconds');
});

test('a count of nodes may be empty, but not unknown', async () => {
  const path = join(temporaryDirectory(), 'nodes.csv');
  writeFileSync(path, 'cpus,count\n1,\n1,2');
  expect((await readNodes([path])).nodes).toHaveLength(3);
  writeFileSync(path, 'cpus,count\n1,n/a');
  await expect(readNodes([path])).rejects.toThrow('line 2 ("n/a"): count');
});

test('a CSV is read alike however it was saved', () => {
  const clean = 'job,submitted,runtime,cpus,memory\na,2026-11-02T09:00:00,5400,0.5,4Gi\n';
  const { jobs } = readJobsCsv('jobs.csv', clean);
  expect(jobs).toMatchObject([
    {
      arrivesAt: Date.UTC(2026, 10, 2, 9),
      tasks: [{ runsMs: [5_400_000], request: { resources: { vcore: 500, memory: 4 * 2 ** 30 } } }],
    },
  ]);
  for (const saved of [
    'Jobs in November\r\n\r\nJob ID;Submit Time;Duration;CPUs;Memory\r\n;;;;\r\n"a";2026/11/02 09:00;01:30:00;0,5;4 GiB\r\n',
    'MEMORY\tcpus\truntime\tsubmitted\tjob\r4Gi\t500m\t1h30m\t2026-11-02T10:00:00+01:00\t a \r',
  ]) {
    expect(readJobsCsv('jobs.csv', saved)).toMatchObject({ jobs, skipped: [] });
  }
});

test('rows that cannot be replayed are counted by cause, with their lines', () => {
  const rows = ['a,0,10', 'b,0,', 'c,0,', 'a,1,10', 'd,01/02/2026,10', 'e,0,10:30', 'f,0,1,000'];
  const { jobs, skipped } = readJobsCsv('jobs.csv', ['job,submitted,runtime', ...rows].join('\n'));
  expect(jobs).toHaveLength(1);
  expect(skipped.map(({ reason, examples }) => `${examples.join()}: ${reason}`)).toEqual([
    expect.stringMatching(/^line 3,line 4: runtime is empty/),
    expect.stringMatching(/^line 5 \("a"\): an earlier row has the same job id/),
    expect.stringMatching(/^line 6 \("01\/02\/2026"\): submitted: .*year first/),
    expect.stringMatching(/^line 7 \("10:30"\): runtime: /),
    'line 8: it has more cells than the header',
  ]);
  const log = readSwf('log.swf', [swfLine([1, 0, -1, 1, 9]), swfLine([2, 0, 5, 0, 9]), '3 0 0 5'].join('\n'));
  expect(log.skipped.map(({ reason }) => /run time|processors|18 columns/.exec(reason)?.[0])).toEqual([
    'run time',
    'processors',
    '18 columns',
  ]);
  expect(() => readJobsCsv('jobs.csv', 'name,length\na,1')).toThrow(/needs the columns submitted and runtime/);
});
