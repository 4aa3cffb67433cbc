// `allot.backfill: smart`, and the run times that every queue learns.
import { describe, expect, test } from 'vitest';
import { reportOn } from '../../src/diagnostics/wording/report.js';
import type { ApplicationSpec, AskSpec, PastRun } from '../../src/engine/index.js';
import { Cluster, cpu, must, queues } from './cluster.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const leaf = (backfill = 'smart', more = {}) =>
  queues([{ name: 'a', properties: { 'allot.backfill': backfill, ...more } }]);
const LIMIT = { timeLimitMs: 4 * HOUR };
type More = Partial<ApplicationSpec & AskSpec>;

/** Bo's jobs take a minute and Cy's take three hours, with these terms. */
function habits(cores: number, timeLimitMs = LIMIT.timeLimitMs): PastRun[] {
  const run = (user: string, ranMs: number) => ({ user, timeLimitMs, resources: cpu(cores), gangSize: 1, ranMs });
  return Array.from({ length: 10 }, () => [run('bo', MINUTE), run('cy', 3 * HOUR)]).flat();
}

/** One node of 8 cores, which `blocker` fills. */
function full(configuration = leaf(), past = habits(8), capacity: AskSpec['resources'] = cpu(8)) {
  const cluster = new Cluster(configuration, { n: capacity });
  cluster.engine.restoreRunTimes(past);
  cluster.job('blocker', 'a', 1, capacity, { endless: true, timeLimitMs: 30 * DAY });
  cluster.settle();
  return cluster;
}

function add(cluster: Cluster, id: string, user: string, more: More = LIMIT, each: AskSpec['resources'] = cpu(8)) {
  cluster.job(id, 'a', 1, each, { user, ...more });
  cluster.advance('1s');
}

const inLine = ({ engine }: Cluster, ...ids: string[]) =>
  ids.toSorted((a, b) => engine.why(a)!.ahead.applications - engine.why(b)!.ahead.applications);
const placeOf = ({ engine }: Cluster, id: string) => engine.why(id)!.ahead.smart!;

function finish(cluster: Cluster, id: string) {
  cluster.release(id);
  cluster.settle();
}

describe('the order', () => {
  test.each([
    ['smart', LIMIT, 'short-0'],
    ['smart', {}, 'short-0'],
    ['in-order', LIMIT, 'long-0'],
  ])('under %s with %o, the first to start is %s', (mode, more: More, first) => {
    const cluster = full(leaf(mode), habits(8, more.timeLimitMs ?? 0));
    add(cluster, 'long', 'cy', more);
    add(cluster, 'short', 'bo', more);
    finish(cluster, 'blocker');
    expect(cluster.decided('start')).toEqual(['blocker-0', first]);
  });

  test('with no past it goes by time limits, and a job without one comes last', () => {
    const cluster = full(leaf(), []);
    add(cluster, 'none', 'al', {});
    add(cluster, 'minute', 'al', { timeLimitMs: MINUTE });
    add(cluster, 'hour', 'al', { timeLimitMs: HOUR });
    add(cluster, 'second', 'al', { timeLimitMs: 1000 });
    expect(inLine(cluster, 'none', 'minute', 'hour', 'second')).toEqual(['second', 'minute', 'hour', 'none']);
  });

  test('size is the largest share of any resource, over all tasks of a job, however they are asked for', () => {
    const cluster = full(leaf(), [], { ...cpu(64), gpu: 2 });
    const brief = { timeLimitMs: 10 * MINUTE };
    cluster.job('tasks', 'a', 128, cpu(1), brief);
    cluster.submit('array', 'a');
    cluster.ask('array', 't', cpu(1), { ...brief, count: 96 });
    cluster.submit('gang', 'a');
    cluster.ask('gang', 't', cpu(1), { ...brief, count: 48, gang: { name: 'all', size: 48 } });
    add(cluster, 'gpu', 'al', brief, { ...cpu(1), gpu: 1 });
    add(cluster, 'cores', 'al', brief, cpu(16));
    const order = inLine(cluster, 'tasks', 'array', 'gang', 'gpu', 'cores');
    expect(order).toEqual(['cores', 'gpu', 'gang', 'array', 'tasks']);
    expect(order.map((id) => placeOf(cluster, id).share)).toEqual([0.25, 0.5, 0.75, 1.5, 2]);
  });

  test('a task that is resized, or asked for again, is counted once', () => {
    const cluster = full();
    cluster.job('job', 'a', 2, cpu(4), LIMIT);
    cluster.ask('job', 'job-0', cpu(2), LIMIT);
    expect(placeOf(cluster, 'job').share).toBe(0.75);
    cluster.release('job');
    cluster.ask('job', 'job-0', cpu(2), LIMIT);
    expect(placeOf(cluster, 'job').share).toBe(0.25);
  });

  test('priority and fair share outrank it', () => {
    const cluster = full(leaf('smart', { 'allot.fairshare.halflife': '1d' }));
    cluster.engine.restoreShares()!.add({ queue: 'root.a', user: 'bo', halfLifeMs: DAY, used: cpu(4) });
    add(cluster, 'short', 'bo');
    add(cluster, 'long', 'cy');
    add(cluster, 'urgent', 'bo', { timeLimitMs: 7 * DAY, priority: 1 });
    expect(inLine(cluster, 'short', 'long', 'urgent')).toEqual(['urgent', 'long', 'short']);
  });

  test('an endless stream of short jobs passes a long one for under two days, as why foretells', () => {
    const cluster = full();
    add(cluster, 'long', 'cy');
    const { passableUntil } = placeOf(cluster, 'long');
    let running = 'blocker';
    for (let index = 0; running !== 'long' && cluster.engine.now < 3 * DAY; index++) {
      add(cluster, `short${index}`, 'bo', { timeLimitMs: 30 * MINUTE });
      finish(cluster, running);
      running = cluster.decided('start').at(-1)!.replace('-0', '');
      if (running !== 'long') cluster.advance('20m');
    }
    expect(cluster.engine.now).toBeGreaterThan(6 * HOUR);
    expect(cluster.engine.now).toBeLessThanOrEqual(passableUntil);
    expect(passableUntil).toBeLessThan(2 * DAY);
  });

  test('backfill goes by the time limit of a job, however short its prediction, and the prediction does not end it', () => {
    const cluster = new Cluster(leaf(), { n: cpu(8) });
    cluster.engine.restoreRunTimes(habits(4));
    add(cluster, 'half', 'bo', LIMIT, cpu(4));
    add(cluster, 'top', 'cy', { ...LIMIT, priority: 1 });
    add(cluster, 'quick', 'bo', LIMIT, cpu(4));
    cluster.advance('3h');
    expect(cluster.decisions).toMatchObject([{ kind: 'start', key: 'half-0' }]);
    expect(cluster.engine.why('top')!.waiting[0]!.plan).toMatchObject({ startsBy: 4 * HOUR });
  });

  test('a reload turns it on and off, and a past that comes late counts from then', () => {
    const cluster = full(leaf('in-order'), []);
    add(cluster, 'long', 'cy');
    add(cluster, 'short', 'bo');
    must(cluster.engine.reload(leaf()));
    expect(inLine(cluster, 'long', 'short')).toEqual(['long', 'short']);
    cluster.engine.restoreRunTimes(habits(8));
    expect(inLine(cluster, 'long', 'short')).toEqual(['short', 'long']);
    must(cluster.engine.reload(leaf('in-order')));
    finish(cluster, 'blocker');
    expect(cluster.running('long')).toEqual(['long-0']);
    expect(cluster.engine.why('short')!.ahead.smart).toBeUndefined();
  });

  test('a dry run stands where the job would', () => {
    const cluster = full();
    add(cluster, 'waiting', 'cy');
    const ahead = (user: string) => cluster.engine.dryRun({ user, queue: 'root.a' }, { resources: cpu(8), ...LIMIT });
    expect([ahead('bo'), ahead('cy')]).toMatchObject(
      [0, 1].map((applications) => ({ explanation: { ahead: { applications } } })),
    );
  });
});

describe('learning', () => {
  /** The prediction for a job like `first`, which has begun an hour before `act`. */
  function learntAfter(act: (cluster: Cluster) => void, more: More = {}) {
    const cluster = new Cluster(leaf('off'), { n: cpu(8) });
    cluster.submit('first', 'a');
    cluster.ask('first', 'first-0', cpu(8), { ...LIMIT, ...more });
    cluster.advance('1h');
    act(cluster);
    must(cluster.engine.reload(leaf()));
    cluster.job('next', 'a', 1, cpu(8), { timeLimitMs: 100 * HOUR });
    return placeOf(cluster, 'next').likelyRunMs! < 100 * HOUR;
  }
  const end = (cluster: Cluster) => finish(cluster, 'first');

  test('every queue learns from a job that ends, or reaches its limit', () => {
    expect(learntAfter(end)).toBe(true);
    expect(learntAfter((cluster) => cluster.advance('3h'))).toBe(true);
  });

  test('it learns nothing from a run that it has not seen whole, or that was not a job', () => {
    const requeue = (cluster: Cluster) => {
      must(cluster.engine.returnToPending('first', 'first-0'));
      cluster.advance('1m');
      end(cluster);
    };
    expect(learntAfter(requeue)).toBe(false);
    expect(learntAfter(({ engine }) => must(engine.removeNode('n')))).toBe(false);
    expect(learntAfter(end, { node: 'n' })).toBe(false);
    expect(learntAfter(end, { gang: { name: 'never whole', size: 2 } })).toBe(false);
    expect(learntAfter(end, { endless: true })).toBe(false);
    expect(learntAfter(end, { requiredNode: 'n' })).toBe(false);
  });

  test('it learns nothing from a preempted run', () => {
    const smart = { properties: { 'allot.backfill': 'smart' } };
    const cluster = new Cluster(
      queues([
        { name: 'a', ...smart },
        { name: 'b', resources: { guaranteed: { vcore: 8 } } },
      ]),
      { n: cpu(8) },
    );
    add(cluster, 'victim', 'bo');
    cluster.job('owner', 'b', 1, cpu(8));
    cluster.advance('1m');
    add(cluster, 'next', 'bo');
    expect(cluster.decided('evict')).toEqual(['victim-0']);
    expect(placeOf(cluster, 'next').likelyRunMs).toBe(4 * HOUR);
  });

  test('jobs that were submitted on a false reputation lose their head starts, a few at each ending', () => {
    const cluster = full();
    const ids = Array.from({ length: 40 }, (_, index) => `job${index}`);
    for (const id of ids) cluster.job(id, 'a', 1, cpu(8), { user: 'bo', ...LIMIT });
    const isTrusted = (id: string) =>
      cluster.state(id) === 'Accepted' && placeOf(cluster, id).likelyRunMs! < 2 * MINUTE;
    finish(cluster, 'blocker');
    const trusted = [ids.filter(isTrusted).length];
    for (let round = 0; round < 3; round++) {
      cluster.advance('3h');
      finish(cluster, cluster.decided('start').at(-1)!.replace('-0', ''));
      trusted.push(ids.filter(isTrusted).length);
    }
    expect(trusted).toEqual([39, 22, 5, 0]);
  });
});

describe('why', () => {
  const notesOn = ({ engine }: Cluster, id: string) => reportOn(engine.why(id)!, { now: engine.now }).notes.slice(1);

  test('gives an array that is larger than the cluster as a multiple of it', () => {
    const cluster = full();
    cluster.submit('sweep', 'a', { user: 'bo' });
    cluster.ask('sweep', 'task-', cpu(8), { count: 5000, ...LIMIT });
    cluster.settle();
    expect(notesOn(cluster, 'sweep').join()).toContain(
      'in each task, with tasks that add up to 5,000 times the cluster',
    );
  });

  test('says how many jobs have passed it, when, on what prediction, and how long that can go on', () => {
    const cluster = full();
    add(cluster, 'long', 'cy');
    for (const id of ['one', 'two', 'three']) add(cluster, id, 'bo');
    finish(cluster, 'blocker');
    cluster.advance('1m');
    finish(cluster, 'one');
    cluster.advance('30s');
    expect(notesOn(cluster, 'long')).toMatchInlineSnapshot(`
      [
        "it is predicted to run for about 2h 57m on 100% of the cluster, which gives it a head start of 15h 14m",
        "2 later jobs have passed it, the last 30s ago; that job was predicted to run for about 1m 1s on 100% of the cluster, which gives it a head start of 1d 3h",
        "1 later job waits ahead of it; that job is predicted to run for about 1m 1s on 100% of the cluster, which gives it a head start of 1d 3h",
        "in 1d 8h it will have waited long enough that no new job gets ahead of it by a head start",
      ]
    `);
    expect(placeOf(cluster, 'three')).toMatchObject({ passed: undefined, ahead: undefined });
    must(cluster.engine.removeNode('n'));
    cluster.advance('48h');
    expect(notesOn(cluster, 'long').at(-1)).toMatch(/^it has waited long enough/);
  });

  test('tells a priority and a backfilled gap from a head start', () => {
    const cluster = new Cluster(leaf(), { n: cpu(8) });
    add(cluster, 'half', 'al', LIMIT, cpu(4));
    add(cluster, 'wide', 'al', { timeLimitMs: MINUTE });
    add(cluster, 'filler', 'al', { timeLimitMs: 3 * HOUR }, cpu(2));
    expect(placeOf(cluster, 'wide').passed).toMatchObject({ count: 1, latest: { cause: 'backfill', at: 2000 } });
    add(cluster, 'urgent', 'al', { priority: 1 }, cpu(2));
    expect(placeOf(cluster, 'wide').passed).toMatchObject({ count: 2, isExact: true, latest: { cause: 'priority' } });
  });
});
