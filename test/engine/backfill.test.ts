import { describe, expect, test } from 'vitest';
import { Cluster, cpu, guaranteed, max, must, queues } from './cluster.js';

const MINUTE = 60_000;
const lasting = (minutes: number) => ({ timeLimitMs: minutes * MINUTE });
const leaf = (properties: Record<string, string>, more = {}) => queues([{ name: 'a', properties, ...more }]);
const IN_ORDER = { 'allot.backfill': 'in-order' };

/** Half of an 8-core node is taken for an hour, and `big` is blocked behind that. */
function blocked(configuration = leaf(IN_ORDER), bigCores = 8, blocker: object = lasting(60)) {
  const cluster = new Cluster(configuration, { n: cpu(8) });
  cluster.job('blocker', 'a', 1, cpu(4), blocker);
  cluster.job('big', 'a', 1, cpu(bigCores));
  cluster.settle();
  return cluster;
}

describe('time limits', () => {
  test("a task's own limit, else the default, is capped and enforced", () => {
    const cluster = new Cluster(leaf({ 'allot.time.default': '1h', 'allot.time.max': '1d' }), { n: cpu(8) });
    cluster.job('own', 'a', 1, cpu(1), lasting(5));
    cluster.job('plain', 'a', 1, cpu(1));
    cluster.job('greedy', 'a', 1, cpu(1), lasting(9999));
    cluster.advance('59m');
    expect(cluster.decisions).toMatchObject([
      { kind: 'start', ...lasting(5) },
      { kind: 'start', ...lasting(60) },
      { kind: 'start', ...lasting(24 * 60) },
      { kind: 'evict', key: 'own-0', cause: 'time-limit' },
    ]);
    cluster.advance('23h1m');
    expect(cluster.charged()).toEqual([]);
  });

  test('that of a recovered task counts from its real start', () => {
    const cluster = new Cluster(leaf({}), { n: cpu(8) });
    cluster.job('old', 'a', 1, cpu(1), { ...lasting(10), node: 'n', startedAt: -9 * MINUTE });
    cluster.advance('59s');
    expect(cluster.decided('evict')).toEqual([]);
    cluster.advance('1s');
    expect(cluster.decided('evict')).toEqual(['old-0']);
  });
});

describe('backfill', () => {
  test('a job goes first only if it ends by the start of the blocked one', () => {
    const cluster = blocked();
    cluster.job('long', 'a', 1, cpu(2), lasting(61));
    cluster.job('endless', 'a', 1, cpu(2));
    cluster.job('short', 'a', 1, cpu(2), lasting(60));
    cluster.settle();
    expect(cluster.decided('start')).toEqual(['blocker-0', 'short-0']);
    expect(cluster.engine.why('big')?.waiting[0]?.plan).toEqual({ nodes: 1, startsBy: 60 * MINUTE });
    expect(cluster.engine.why('long')?.waiting[0]?.obstacles).toMatchObject([
      { kind: 'held-for', until: 60 * MINUTE, holders: { largest: [{ application: 'big' }] } },
    ]);
    cluster.advance('60m');
    expect(cluster.running('big')).toEqual(['big-0']);
  });

  test('or leaves it enough', () => {
    const cluster = blocked(leaf(IN_ORDER), 6);
    cluster.job('endless', 'a', 3, cpu(1));
    cluster.settle();
    expect(cluster.running('endless')).toHaveLength(2);
  });

  test('behind work with no limit, nothing takes what the blocked job needs', () => {
    const cluster = blocked(leaf(IN_ORDER), 6, {});
    cluster.job('short', 'a', 1, cpu(1), lasting(1));
    cluster.settle();
    expect(cluster.engine.why('short')?.waiting[0]?.obstacles).toMatchObject([{ kind: 'held-for', until: undefined }]);
  });

  test.each([
    ['in-order', 'slow-0'],
    ['shortest-first', 'quick-0'],
  ])('%s starts %s', (mode, key) => {
    const cluster = blocked(leaf({ 'allot.backfill': mode }));
    cluster.job('slow', 'a', 1, cpu(4), lasting(50));
    cluster.job('quick', 'a', 1, cpu(3), lasting(10));
    cluster.settle();
    expect(cluster.decided('start')).toEqual(['blocker-0', key]);
  });

  test('a higher priority is not backfill, and takes over the plan if it is blocked too', () => {
    const cluster = blocked();
    cluster.job('urgent', 'a', 1, cpu(1), { priority: 1, ...lasting(90) });
    cluster.job('urgent-big', 'a', 1, cpu(7), { priority: 1 });
    cluster.settle();
    expect(cluster.running('urgent')).toHaveLength(1);
    expect(cluster.engine.why('urgent-big')?.waiting[0]?.plan?.startsBy).toBe(60 * MINUTE);
    expect(cluster.engine.why('big')?.waiting[0]?.plan).toBeUndefined();
  });

  test('a job that can never run holds nothing', () => {
    const cluster = blocked(leaf(IN_ORDER), 9);
    cluster.job('endless', 'a', 1, cpu(4));
    cluster.settle();
    expect(cluster.running('endless')).toHaveLength(1);
  });

  test('the room is free again when the blocked job is withdrawn, or backfill is turned off', () => {
    for (const change of [(c: Cluster) => c.release('big'), (c: Cluster) => must(c.engine.reload(leaf({})))]) {
      const cluster = blocked();
      cluster.job('endless', 'a', 1, cpu(4));
      cluster.settle();
      expect(cluster.running('endless')).toEqual([]);
      change(cluster);
      cluster.settle();
      expect(cluster.running('endless')).toHaveLength(1);
    }
  });

  test("the blocked job's quota is kept as well as its node", () => {
    const configuration = queues([{ name: 'a', properties: IN_ORDER, ...max(9) }, { name: 'b' }]);
    const cluster = new Cluster(configuration, { large: cpu(8), small: cpu(4) });
    cluster.job('blocker', 'b', 1, cpu(8), lasting(60));
    cluster.settle();
    cluster.job('big', 'a', 1, cpu(8));
    cluster.job('endless', 'a', 1, cpu(2));
    cluster.job('short', 'a', 1, cpu(2), lasting(30));
    cluster.advance('60m');
    expect(cluster.decided('start')).toEqual(['blocker-0', 'short-0', 'big-0']);
  });

  test('a guarantee counts for more than the plan, but not within the same queue', () => {
    const team = (name: string) => ({ name, ...guaranteed(4) });
    const cluster = blocked(
      queues([team('b'), { ...team('a'), ...guaranteed(7) }], { root: { properties: IN_ORDER } }),
    );
    cluster.job('sibling', 'a', 1, cpu(1));
    cluster.job('guest', 'b', 1, cpu(2));
    cluster.advance('5m');
    expect(cluster.decided('start')).toEqual(['blocker-0', 'guest-0']);
  });
});

describe('behind the plan', () => {
  test('a job that has a higher priority through its queue takes room, though others of its size are held', () => {
    const urgent = { name: 'b', properties: { 'priority.offset': '5' } };
    const cluster = new Cluster(queues([{ name: 'a' }, urgent], { root: { properties: IN_ORDER } }), { n: cpu(8) });
    cluster.job('blocker', 'a', 2, cpu(4), lasting(60));
    cluster.settle();
    cluster.job('big', 'b', 1, cpu(8));
    cluster.job('small', 'a', 1, cpu(4));
    cluster.settle();
    cluster.job('pressing', 'b', 1, cpu(4), { priority: 1 });
    cluster.settle();
    cluster.release('blocker', 'blocker-0');
    cluster.settle();
    expect(cluster.decided('start').slice(2)).toEqual(['pressing-0']);
  });

  test('the recorded reason follows the room: there is none, it is kept, and there is none again', () => {
    const cluster = new Cluster(leaf(IN_ORDER), { n: cpu(8) });
    cluster.job('blocker', 'a', 2, cpu(4), lasting(60));
    cluster.job('big', 'a', 1, cpu(8));
    cluster.job('small', 'a', 1, cpu(4));
    cluster.advance('10m');
    cluster.release('blocker', 'blocker-0');
    cluster.advance('50m');
    const reasons = cluster.events.flatMap((event) =>
      event.kind === 'blocked' && event.key === 'small-0' ? [[event.at / MINUTE, event.reason.kind]] : [],
    );
    expect(reasons).toEqual([
      [0, 'cluster-full'],
      [10, 'held-for'],
      [60, 'cluster-full'],
    ]);
  });

  test('a release takes a few steps, however many queues have jobs that are held', () => {
    const leaves = Array.from({ length: 200 }, (_, index) => ({ name: `q${index}` }));
    const cluster = new Cluster(queues([{ name: 'a' }, ...leaves], { root: { properties: IN_ORDER } }), { n: cpu(8) });
    cluster.job('blocker', 'a', 2, cpu(4), lasting(60));
    cluster.job('big', 'a', 1, cpu(8));
    cluster.settle();
    for (const { name } of leaves) cluster.job(name, name, 1, cpu(4), lasting(90));
    cluster.settle();
    cluster.release('blocker', 'blocker-0');
    expect(cluster.engine.schedule(10)).toBe(true);
    expect(cluster.engine.takeDecisions().map(({ kind }) => kind)).toEqual(['stop']);
  });
});
