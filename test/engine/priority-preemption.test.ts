import { describe, expect, test } from 'vitest';
import { describeOutlook } from '../../src/diagnostics/wording/preemption.js';
import { Cluster, cpu, guaranteed, max, must, queues } from './cluster.js';

const BY_PRIORITY = { 'allot.preemption': 'priority' };

function clusterOf(
  children: object[],
  nodes: Record<string, number>,
  properties: object = BY_PRIORITY,
  deepBacklog?: number,
) {
  const root = { properties: { 'preemption.delay': '1s', ...properties } };
  const capacities = Object.fromEntries(Object.entries(nodes).map(([id, cores]) => [id, cpu(cores)]));
  const cluster = new Cluster(queues(children, { root }), capacities, { deepBacklog });
  cluster.onEviction = 'requeue';
  return cluster;
}

const outlookOf = ({ engine }: Cluster, id: string) =>
  describeOutlook(engine.why(id)!.waiting[0]!.preemption!, { now: engine.now });

describe.each([
  ['ask by ask', undefined],
  ['in rounds', 0],
])('preemption by priority, %s', (_, deepBacklog) => {
  test('takes the lowest priority of its own leaf, and never an equal one', () => {
    const cluster = clusterOf([{ name: 'a' }], { n1: 1, n2: 1, n3: 1 }, BY_PRIORITY, deepBacklog);
    for (const [id, priority] of Object.entries({ low: 1, middle: 5, equal: 9 })) {
      cluster.job(id, 'a', 1, cpu(1), { priority });
      cluster.advance('10s');
    }
    cluster.job('high', 'a', 3, cpu(1), { priority: 9 });
    cluster.advance('10m');
    expect(cluster.decided('evict')).toEqual(['low-0', 'middle-0']);
    expect(outlookOf(cluster, 'high')).toContain('runs nothing of a lower priority');
  });

  test.each([
    ['beyond its size', 2],
    ['that is a successor', 3],
  ])('a member %s does not take its own gang', (_, size) => {
    const cluster = clusterOf([{ name: 'a' }], { n1: 2, n2: size - 2 }, BY_PRIORITY, deepBacklog);
    const gang = { name: 'all', size };
    cluster.submit('train', 'a');
    for (let rank = 0; rank < size; rank++) cluster.ask('train', `rank-${rank}`, cpu(1), { gang });
    cluster.advance('1m');
    must(cluster.engine.removeNode('n2'));
    cluster.ask('train', 'head', cpu(1), { gang, priority: 5 });
    cluster.advance('5m');
    expect(cluster.decided('evict')).toEqual([]);
    expect(cluster.running('train')).toHaveLength(2);
  });

  test("a task does not take its application's originator, and another application's task does", () => {
    const cluster = clusterOf([{ name: 'a' }], { n: 1 }, BY_PRIORITY, deepBacklog);
    cluster.submit('spark', 'a');
    cluster.ask('spark', 'driver', cpu(1), { originator: true });
    cluster.advance('1m');
    cluster.ask('spark', 'executor', cpu(1), { priority: 5 });
    cluster.advance('5m');
    expect(cluster.decided('evict')).toEqual([]);
    cluster.job('other', 'a', 1, cpu(1), { priority: 5 });
    cluster.advance('5m');
    expect(cluster.decided('evict')).toEqual(['driver']);
  });

  test("waits for a shielded member beyond a gang's size, and does not take the gang instead", () => {
    const properties = { ...BY_PRIORITY, 'allot.preemption.min-runtime': '10m' };
    const cluster = clusterOf([{ name: 'a' }], { n: 3 }, properties, deepBacklog);
    const gang = { name: 'all', size: 2 };
    cluster.submit('train', 'a');
    for (const key of ['first', 'second']) cluster.ask('train', key, cpu(1), { gang });
    cluster.advance('1h');
    cluster.ask('train', 'extra', cpu(1), { gang });
    cluster.settle();
    cluster.job('high', 'a', 1, cpu(1), { priority: 9 });
    cluster.advance('9m');
    expect(cluster.decided('evict')).toEqual([]);
    cluster.advance('2m');
    expect(cluster.decided('evict')).toEqual(['extra']);
  });

  test('among equal priorities, takes what loses the least work', () => {
    const cluster = clusterOf([{ name: 'a' }], { small: 1, large: 8 }, BY_PRIORITY, deepBacklog);
    cluster.job('old', 'a', 1, cpu(1), { node: 'small' });
    cluster.advance('10m');
    cluster.job('wide', 'a', 1, cpu(8));
    cluster.advance('10m');
    cluster.job('high', 'a', 1, cpu(1), { priority: 1 });
    cluster.advance('1m');
    expect(cluster.decided('evict')).toEqual(['old-0']);
  });

  test("makes room under its queue's maximum", () => {
    const cluster = clusterOf([{ name: 'a', ...max(2) }], { n: 8 }, BY_PRIORITY, deepBacklog);
    cluster.job('low', 'a', 2, cpu(1));
    cluster.settle();
    cluster.job('high', 'a', 1, cpu(1), { priority: 1 });
    cluster.advance('1m');
    expect([cluster.running('low').length, cluster.running('high').length]).toEqual([1, 1]);
  });

  test('waits until the victim has had its minimum run time, though nothing else happens', () => {
    const cluster = clusterOf(
      [{ name: 'a' }],
      { n: 1 },
      { ...BY_PRIORITY, 'allot.preemption.min-runtime': '10m' },
      deepBacklog,
    );
    cluster.job('low', 'a', 1, cpu(1));
    cluster.settle();
    cluster.job('high', 'a', 1, cpu(1), { priority: 1 });
    cluster.advance('9m59s');
    expect(outlookOf(cluster, 'high')).toContain("has not yet run for its queue's allot.preemption.min-runtime");
    cluster.advance('16s');
    expect(cluster.running('high')).toEqual(['high-0']);
  });
});

test.each([
  ['the newer without the property', {}, 'important-0'],
  ['the lower with it', BY_PRIORITY, 'minor-0'],
])('for a guarantee, the victim is %s', (_, properties, victim) => {
  const cluster = clusterOf([{ name: 'a' }, { name: 'b', ...guaranteed(1) }], { n: 2 }, properties);
  cluster.onEviction = 'confirm';
  cluster.job('minor', 'a', 1, cpu(1), { priority: 10 });
  cluster.advance('1m');
  cluster.job('important', 'a', 1, cpu(1), { priority: 100 });
  cluster.settle();
  cluster.job('owed', 'b', 1, cpu(1), { priority: 100 });
  cluster.advance('1m');
  expect(cluster.decided('evict')).toEqual([victim]);
});

describe.each([
  ['no guarantee', {}],
  ['a smaller guarantee', guaranteed(4)],
])('a queue is owed 4 cores, and one job of a queue with %s holds 5', (_, ofDonor) => {
  function play(properties: object) {
    const cluster = clusterOf(
      [
        { name: 'a', ...ofDonor },
        { name: 'b', ...guaranteed(4) },
      ],
      { n: 8 },
      properties,
    );
    cluster.job('large', 'a', 1, cpu(5));
    cluster.settle();
    cluster.job('owed', 'b', 1, cpu(4));
    cluster.advance('10m');
    return cluster;
  }

  test('without the property, why names the rule and the setting', () => {
    expect(outlookOf(play({}), 'owed')).toMatch(
      /a victim must fit in what is left of the guarantee .* allot.preemption: priority/,
    );
  });

  test('with it, the job is preempted once', () => {
    const cluster = play(BY_PRIORITY);
    expect([cluster.decided('evict'), cluster.running('owed')]).toEqual([['large-0'], ['owed-0']]);
  });
});

describe('a gang of size 2 that runs 4 tasks', () => {
  function play(cores: number) {
    const cluster = clusterOf([{ name: 'a' }, { name: 'b', ...guaranteed(5) }], { n: 5 }, {});
    cluster.onEviction = 'confirm';
    cluster.submit('train', 'a');
    for (let rank = 0; rank < 4; rank++)
      cluster.ask('train', `rank-${rank}`, cpu(1), { gang: { name: 'all', size: 2 } });
    cluster.advance('1m');
    cluster.job('newer', 'a', 1, cpu(1));
    cluster.settle();
    cluster.job('owed', 'b', 1, cpu(cores));
    cluster.advance('1m');
    expect(cluster.running('owed')).toHaveLength(1);
    return cluster.decided('evict').sort();
  }

  test('loses one task beyond its size, before any newer work', () => expect(play(1)).toEqual(['rank-3']));
  test('keeps its size while other work can go', () => expect(play(3)).toEqual(['newer-0', 'rank-2', 'rank-3']));
  test('goes whole once it would fall below its size', () =>
    expect(play(4)).toEqual(['rank-0', 'rank-1', 'rank-2', 'rank-3']));
});

describe("the successor of a gang's member", () => {
  const gang = { name: 'all', size: 2 };

  function broken() {
    const cluster = clusterOf([{ name: 'a' }, { name: 'b' }], { n1: 4, n2: 4 }, {});
    cluster.submit('train', 'a');
    for (const key of ['first', 'second']) cluster.ask('train', key, cpu(4), { gang });
    cluster.settle();
    return cluster;
  }

  test('gets the node that replaces the lost one, though another queue has used less', () => {
    const cluster = broken();
    must(cluster.engine.removeNode('n2'));
    cluster.ask('train', 'successor', cpu(4), { gang });
    cluster.job('other', 'b', 1, cpu(4));
    cluster.advance('1m');
    cluster.addNode('n3', cpu(4));
    cluster.settle();
    expect(cluster.placed('train')).toEqual({ first: 'n1', successor: 'n3' });
  });

  test('keeps a node from small work that would fill it again and again', () => {
    const cluster = broken();
    cluster.job('small', 'b', 20, cpu(1));
    cluster.release('train', 'second');
    cluster.settle();
    cluster.ask('train', 'successor', cpu(4), { gang });
    cluster.settle();
    for (const key of cluster.running('small')) {
      cluster.release('small', key);
      cluster.settle();
    }
    expect(cluster.placed('train')).toEqual({ first: 'n1', successor: 'n2' });
  });
});
