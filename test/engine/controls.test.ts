// What can be changed about a job or a node after the fact, and grace periods.
import { describe, expect, test } from 'vitest';
import { reportOn } from '../../src/diagnostics/wording/index.js';
import { project } from '../estimates/project.js';
import { Cluster, cpu, guaranteed, max, must, queues } from './cluster.js';

const MINUTE = 60_000;
const lasting = (minutes: number, grace = 0) => ({ timeLimitMs: minutes * MINUTE, graceMs: grace * MINUTE });
const oneLeaf = (properties: object = { 'allot.backfill': 'in-order' }, more = {}) =>
  new Cluster(queues([{ name: 'a', properties, ...more }]), { n: cpu(8) });
const decisive = ({ engine }: Cluster, id: string) =>
  reportOn(engine.why(id)!, { now: engine.now }).waiting[0]?.obstacles[0];

describe('withdrawing', () => {
  test('an array goes in one event, its running tasks stay, and its keys can be used again', () => {
    const cluster = oneLeaf();
    cluster.submit('sweep', 'a');
    cluster.ask('sweep', '', cpu(4), { count: 10_000_000 });
    cluster.settle();
    cluster.release('sweep', '5000000');
    must(cluster.engine.withdrawPending('sweep'));
    cluster.settle();
    expect(cluster.events.filter(({ kind }) => kind === 'ask-withdrawn').length).toBeLessThan(5);
    expect(cluster.engine.application('sweep')?.asks.map(({ key }) => key)).toEqual(['0', '1']);

    cluster.release('sweep', '0');
    cluster.release('sweep', '1');
    cluster.advance('1h');
    cluster.ask('sweep', '', cpu(4), { firstIndex: 2, count: 100 });
    cluster.settle();
    expect(cluster.running('sweep')).toEqual(['2', '3']);
  });

  test('a held job gives up its slot, and must wait for one again', () => {
    const cluster = oneLeaf({}, { maxapplications: 1 });
    cluster.job('held', 'a', 2, cpu(8));
    cluster.job('other', 'a', 1, cpu(1));
    cluster.settle();
    must(cluster.engine.withdrawPending('held'));
    cluster.release('held', 'held-0');
    cluster.settle();
    cluster.ask('held', 'held-1', cpu(1));
    cluster.settle();
    expect(cluster.running('other')).toEqual(['other-0']);
    expect(decisive(cluster, 'held')?.kind).toBe('application-limit');
  });
});

describe('another time limit', () => {
  test.each([
    ['nodes', {}, 4],
    ['quota', max(4), 0],
  ])('is refused if a planned start would lack %s', (_, limit, spareCores) => {
    const cluster = oneLeaf(undefined, limit);
    cluster.job('early', 'a', 1, cpu(1), lasting(10));
    cluster.job('late', 'a', 1, cpu(3), lasting(60));
    cluster.job('big', 'a', 1, cpu(4 + spareCores));
    cluster.advance('5m');
    expect(cluster.engine.checkTimeLimit('early', 60 * MINUTE)).toEqual({ ok: true });
    expect(cluster.engine.checkTimeLimit('early', 61 * MINUTE, 'early-0')).toMatchObject({
      message: 'that time limit would delay job big, which is planned to start at 1970-01-01 01:00:00 UTC',
      plannedStart: { application: 'big', at: 60 * MINUTE },
    });
    must(cluster.engine.setTimeLimit('early', 90 * MINUTE));
    cluster.settle();
    expect(cluster.engine.why('big')?.waiting[0]?.plan?.startsBy).toBe(90 * MINUTE);
  });

  test("passes the queue's maximum, outlasts a requeue, and may be over already", () => {
    const cluster = oneLeaf({ 'allot.time.max': '1h' });
    cluster.job('job', 'a', 1, cpu(1));
    cluster.job('favoured', 'a', 1, cpu(1), { ...lasting(500), ignoresTimeMax: true });
    cluster.settle();
    must(cluster.engine.setTimeLimit('job', 120 * MINUTE));
    must(cluster.engine.returnToPending('job', 'job-0'));
    cluster.advance('90m');
    expect(cluster.decisions).toMatchObject([60, 500, 120].map((minutes) => ({ timeLimitMs: minutes * MINUTE })));
    must(cluster.engine.setTimeLimit('job', MINUTE));
    cluster.advance('1ms');
    expect(cluster.decided('evict')).toEqual(['job-0']);
    expect(cluster.engine.setTimeLimit('favoured', NaN)).toMatchObject({ code: 'invalid-request' });
  });
});

test('a higher priority protects running tasks from preemption, and a lower one exposes them', () => {
  const cluster = new Cluster(queues([{ name: 'a' }, { name: 'b', ...guaranteed(8) }]), { n: cpu(8) });
  cluster.job('borrower', 'a', 1, cpu(8));
  cluster.settle();
  must(cluster.engine.setPriority('borrower', 5));
  cluster.job('owner', 'b', 1, cpu(8));
  cluster.advance('5m');
  expect(cluster.running('owner')).toEqual([]);
  must(cluster.engine.setPriority('borrower', 0));
  cluster.advance('15s');
  expect(cluster.running('owner')).toEqual(['owner-0']);
});

describe('a grace period', () => {
  test('counts in plans, backfill and forecasts, but the task is evicted at its limit', () => {
    const cluster = oneLeaf();
    cluster.job('blocker', 'a', 1, cpu(4), lasting(60, 5));
    cluster.job('big', 'a', 1, cpu(8), lasting(10));
    cluster.job('slow', 'a', 1, cpu(1), lasting(60, 6));
    cluster.job('quick', 'a', 1, cpu(1), lasting(64, 1));
    cluster.settle();
    expect(cluster.decided('start')).toEqual(['blocker-0', 'quick-0']);
    expect(decisive(cluster, 'slow')?.remedy).toContain('a time limit under 59m');
    expect(project(cluster.engine, {}).big).toEqual({ kind: 'expected', at: 65 * MINUTE });
    cluster.advance('1h');
    expect(cluster.decided('evict')).toEqual(['blocker-0']);
  });

  test('has a cap that queues inherit', () => {
    const root = { properties: { 'allot.grace.max': '1h' } };
    expect(new Cluster(queues([{ name: 'a' }], { root })).engine.maxGraceIn('root.new')).toBe(60 * MINUTE);
    expect(oneLeaf().engine.maxGraceIn('root.a')).toBe(10 * MINUTE);
  });
});

describe('a drain time', () => {
  test.each(['off', 'in-order'])('with backfill %s, lets only jobs start that end by then', (mode) => {
    const cluster = oneLeaf({ 'allot.backfill': mode });
    must(cluster.engine.setDrainTime('n', 60 * MINUTE));
    cluster.job('endless', 'a', 1, cpu(1));
    cluster.job('long', 'a', 2, cpu(4), lasting(55, 6));
    cluster.job('short', 'a', 1, cpu(1), lasting(55, 5));
    cluster.advance('1m');
    expect(cluster.decided('start')).toEqual(['short-0']);
    expect(decisive(cluster, 'long')).toMatchObject({
      message:
        'node n will be drained in 59m, at 1970-01-01 01:00:00 UTC, and this job may run for 55m and take 6m to stop',
      remedy: 'give it a --time under 53m, or undrain the node (allot undrain n)',
    });
    expect(cluster.engine.checkTimeLimit('short', 56 * MINUTE)).toMatchObject({ code: 'would-delay' });
    must(cluster.engine.setDrainTime('n', undefined));
    cluster.settle();
    expect(cluster.running('endless')).toEqual(['endless-0']);
  });

  test.each([
    [30, []],
    [31, ['small-0']],
  ])('keeps room for a job of %i minutes only if it would end in time', (minutes, started) => {
    const cluster = oneLeaf();
    must(cluster.engine.setDrainTime('n', 60 * MINUTE));
    cluster.job('blocker', 'a', 1, cpu(4), lasting(30));
    cluster.job('big', 'a', 1, cpu(8), lasting(minutes));
    cluster.job('small', 'a', 1, cpu(1), lasting(45));
    cluster.settle();
    expect(cluster.running('small')).toEqual(started);
  });
});
