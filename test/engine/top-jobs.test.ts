import { describe, expect, test } from 'vitest';
import { Cluster, cpu, guaranteed, max, must, queues } from './cluster.js';

const MINUTE = 60_000;
const lasting = (minutes: number) => ({ timeLimitMs: minutes * MINUTE });
const withBackfill = (children: object[], depth = 1) =>
  queues(children, { root: { properties: { 'allot.backfill': 'in-order', 'allot.backfill.depth': `${depth}` } } });
const startsBy = ({ engine }: Cluster, id: string) => engine.why(id)?.waiting[0]?.plan?.startsBy;

describe('allot.backfill.depth', () => {
  /** `long` leaves enough for `first`, but would still run when `second` could start. */
  function threeWaiting(depth: number) {
    const cluster = new Cluster(withBackfill([{ name: 'a' }], depth), { n: cpu(8) });
    cluster.job('blocker', 'a', 1, cpu(6), lasting(60));
    cluster.job('first', 'a', 1, cpu(5), lasting(30));
    cluster.job('second', 'a', 1, cpu(8), lasting(30));
    cluster.job('long', 'a', 1, cpu(2), lasting(600));
    cluster.settle();
    return cluster;
  }

  test('of 1 lets a job delay the second blocked one', () => {
    const cluster = threeWaiting(1);
    expect(cluster.decided('start')).toEqual(['blocker-0', 'long-0']);
    expect([startsBy(cluster, 'first'), startsBy(cluster, 'second')]).toEqual([60 * MINUTE, undefined]);
  });

  test('of 2 plans the second around the first, and keeps both promises', () => {
    const cluster = threeWaiting(2);
    expect([startsBy(cluster, 'first'), startsBy(cluster, 'second')]).toEqual([60 * MINUTE, 90 * MINUTE]);
    cluster.advance('90m');
    expect(cluster.decided('start')).toEqual(['blocker-0', 'first-0', 'second-0']);
  });

  test.each([
    ['a task', 1, cpu(2), {}],
    ['a gang', 2, cpu(1), { gang: { name: 'all', size: 2 } }],
  ])('tells %s of the first start that it would delay, and one that ends by then starts', (_, tasks, size, options) => {
    const cluster = threeWaiting(2);
    const submit = (id: string, minutes: number) => {
      cluster.submit(id, 'a');
      for (let task = 0; task < tasks; task++) cluster.ask(id, `${task}`, size, { ...options, ...lasting(minutes) });
      cluster.settle();
    };
    submit('late', 91);
    expect(cluster.engine.why('late')?.waiting[0]?.obstacles).toMatchObject([
      { kind: 'held-for', until: 90 * MINUTE, holders: { largest: [{ application: 'second' }] } },
    ]);
    submit('in-time', 90);
    expect(cluster.running('in-time')).toHaveLength(tasks);
  });
});

describe('a driver that a top job waits for', () => {
  test.each([1, 2, 100])('gets its executors at depth %i, since it would otherwise never end', (depth) => {
    const cluster = new Cluster(withBackfill([{ name: 'a' }], depth), { n: cpu(8) });
    cluster.job('big', 'a', 0, cpu(8));
    cluster.job('spark', 'a', 1, cpu(1), { originator: true });
    cluster.settle();
    cluster.ask('big', 'whole', cpu(8));
    cluster.ask('spark', 'executor', cpu(2));
    cluster.settle();
    expect(cluster.running('spark')).toEqual(['spark-0', 'executor']);
  });

  test('may not delay an earlier top job, which does not wait for it', () => {
    const cluster = new Cluster(withBackfill([{ name: 'a' }], 2), { n: cpu(8) });
    for (const id of ['first', 'second']) cluster.submit(id, 'a');
    cluster.job('spark', 'a', 1, cpu(1), { originator: true });
    cluster.job('blocker', 'a', 1, cpu(4), lasting(60));
    cluster.settle();
    cluster.ask('first', 'most', cpu(7), lasting(30));
    cluster.ask('second', 'whole', cpu(8));
    cluster.ask('spark', 'executor', cpu(2));
    cluster.advance('90m');
    expect(cluster.decided('start')).toEqual(['spark-0', 'blocker-0', 'most', 'executor']);
  });
});

describe('a single task at a limit', () => {
  test.each([
    ['queue', max(4)],
    ['user', { limits: [{ limit: 'each', users: ['*'], maxresources: { vcore: 4 } }] }],
    ['group', { limits: [{ limit: 'team', groups: ['alice'], maxresources: { vcore: 4 } }] }],
  ])('of its %s is not starved by small jobs', (_, limit) => {
    const cluster = new Cluster(withBackfill([{ name: 'a', ...limit }]), { n: cpu(64) });
    cluster.job('small-0', 'a', 1, cpu(2), lasting(20));
    cluster.job('large', 'a', 1, cpu(4), lasting(20));
    for (let index = 1; index <= 2; index++) {
      cluster.advance('9m');
      cluster.job(`small-${index}`, 'a', 1, cpu(2), lasting(20));
    }
    cluster.advance('2m');
    expect(cluster.decided('start')).toEqual(['small-0-0', 'large-0']);
  });
});

test('the last slot under a maxapplications is kept for a top job, however short the next job is', () => {
  const cluster = new Cluster(withBackfill([{ name: 'a', maxapplications: 2 }]), { n: cpu(8) });
  cluster.job('blocker', 'a', 1, cpu(4), lasting(60));
  cluster.job('big', 'a', 1, cpu(8));
  cluster.job('short', 'a', 1, cpu(1), lasting(1));
  cluster.settle();
  expect(cluster.engine.why('short')?.waiting[0]?.obstacles).toMatchObject([
    { kind: 'slot-kept', queue: 'root.a', max: 2, holders: { largest: [{ application: 'big' }] } },
  ]);
  expect(cluster.engine.askOf('short', 'short-0')?.lastRefusal).toMatchObject({ kind: 'slot-kept' });
  cluster.advance('60m');
  expect(cluster.decided('start')).toEqual(['blocker-0', 'big-0']);
});

test('no room is kept for a job that is left no slot', () => {
  const cluster = new Cluster(withBackfill([{ name: 'a', maxapplications: 2 }, { name: 'b' }], 2), { n: cpu(8) });
  cluster.job('blocker', 'a', 1, cpu(4), lasting(600));
  cluster.job('big', 'a', 1, cpu(8), lasting(60));
  cluster.job('slotless', 'a', 1, cpu(4), lasting(60));
  cluster.settle();
  cluster.job('other', 'b', 1, cpu(4), lasting(60));
  cluster.settle();
  expect(cluster.decided('start')).toEqual(['blocker-0', 'other-0']);
  cluster.advance('11h');
  expect(cluster.decided('start').slice(2)).toEqual(['big-0', 'slotless-0']);
});

test('backfill serves a job within its guarantee before a more urgent one that it would preempt', () => {
  const leaves = [
    { name: 'over', ...guaranteed(2) },
    { name: 'under', ...guaranteed(6) },
  ];
  const cluster = new Cluster(withBackfill(leaves), { n: cpu(8) });
  cluster.job('blocker', 'over', 1, cpu(6), lasting(60));
  cluster.settle();
  cluster.job('big', 'over', 1, cpu(8), { priority: 9 });
  cluster.job('greedy', 'over', 1, cpu(2), lasting(10));
  cluster.job('entitled', 'under', 1, cpu(2), lasting(10));
  cluster.settle();
  expect(cluster.decided('start')).toEqual(['blocker-0', 'entitled-0']);
});

describe('a deep backlog', () => {
  function full() {
    const leaves = [
      { name: 'a', ...guaranteed(4) },
      { name: 'b', ...guaranteed(4) },
    ];
    const cluster = new Cluster(queues(leaves), { n: cpu(8) }, { deepBacklog: 10 });
    cluster.job('running', 'a', 8, cpu(1));
    cluster.settle();
    return cluster;
  }

  test('preempts up to the guarantee once the delay is over, and then lets the engine sleep', () => {
    const cluster = full();
    cluster.job('entitled', 'b', 50, cpu(1));
    cluster.advance('29s');
    expect(cluster.decided('evict')).toEqual([]);
    cluster.advance('1s');
    expect(cluster.running('entitled')).toEqual(['entitled-0']);
    cluster.advance('2m');
    expect(cluster.running('entitled')).toHaveLength(4);
    expect(cluster.decided('evict')).toHaveLength(4);
    expect(cluster.engine.nextDeadline()).toBeUndefined();
  });

  test('reaches a job behind many that fail, though nothing changes between the rounds', () => {
    const cluster = full();
    for (let index = 1; index <= 100; index++) {
      const gang = { name: 'all', size: 1, topology: `no-such-label-${index}` };
      cluster.submit(`hopeless-${index}`, 'b');
      cluster.ask(`hopeless-${index}`, 'task', cpu(1), { gang });
    }
    cluster.job('entitled', 'b', 1, cpu(1));
    cluster.advance('5m');
    expect(cluster.running('entitled')).toEqual(['entitled-0']);
    expect(cluster.engine.nextDeadline()).toBeUndefined();
  });

  test('does not forget an ask that came before it was deep', () => {
    const cluster = full();
    cluster.job('entitled', 'b', 1, cpu(1));
    cluster.settle();
    cluster.job('crowd', 'a', 50, cpu(1));
    cluster.advance('30s');
    expect(cluster.running('entitled')).toEqual(['entitled-0']);
  });
});

test('when an application falls behind in a fair leaf, the next is served, whichever asks they have in common', () => {
  const cluster = new Cluster(queues([{ name: 'a', properties: { 'application.sort.policy': 'fair' } }]), {
    n: cpu(99),
  });
  must(cluster.engine.setDrained('n', true));
  for (const [id, sizes] of Object.entries({ first: [2, 3], second: [4], third: [2] })) {
    cluster.submit(id, 'a');
    for (const cores of sizes)
      cluster.ask(id, `${id}-${cores}`, cpu(cores), { createdAt: id === 'first' ? -cores : 0 });
  }
  cluster.settle();
  cluster.ask('first', 'recovered', cpu(1), { node: 'n' });
  must(cluster.engine.setDrained('n', false));
  cluster.settle();
  expect(cluster.decided('start').slice(0, 2)).toEqual(['second-4', 'third-2']);
});

test('a backoff that cannot begin does not hold back the tasks of a driver that a top job waits for', () => {
  const properties = { 'application.unschedasks.backoff': '1' };
  const cluster = new Cluster(withBackfill([{ name: 'a' }, { name: 'b', properties }]), { n: cpu(4), drained: cpu(9) });
  must(cluster.engine.setDrained('drained', true));
  cluster.job('spark', 'b', 1, cpu(2), { originator: true });
  cluster.settle();
  cluster.job('big', 'a', 1, cpu(4), { priority: 9 });
  cluster.ask('spark', 'huge', cpu(5));
  cluster.ask('spark', 'executor', cpu(1));
  cluster.settle();
  expect(cluster.running('spark')).toEqual(['spark-0', 'executor']);
});
