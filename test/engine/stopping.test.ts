// Room that is on its way, room that never comes, and work that never ends.
import { describe, expect, test } from 'vitest';
import { Cluster, cpu, guaranteed, must, queues } from './cluster.js';

const owed = queues([{ name: 'spare' }, { name: 'owed', ...guaranteed(8) }]);
const whole = (size: number) => ({ gang: { name: 'all', size } });

function full(more = {}) {
  const c = new Cluster(owed, { a: cpu(4), b: cpu(4) });
  c.onEviction = 'hold';
  c.job('on-a', 'spare', 1, cpu(4), { node: 'a' });
  c.job('on-b', 'spare', 1, cpu(4), { node: 'b', ...more });
  return c;
}

describe.each([
  ['an ask', (c: Cluster) => c.job('urgent', 'owed', 1, cpu(4))],
  [
    'a gang',
    (c: Cluster) => {
      c.submit('urgent', 'owed');
      for (const key of ['x', 'y']) c.ask('urgent', key, cpu(2), whole(2));
    },
  ],
])('%s that preempts', (_, submit) => {
  test('tries elsewhere once its victim is overdue', () => {
    const c = full();
    submit(c);
    c.advance('30s');
    expect(c.decided('evict')).toEqual(['on-a-0']);
    must(c.engine.expectRelease('on-a', 'on-a-0', c.engine.now + 40_000));
    c.advance('39s');
    expect(c.decided('evict')).toEqual(['on-a-0']);
    c.onEviction = 'confirm';
    c.advance('1s');
    expect(c.decided('evict')).toEqual(['on-a-0', 'on-b-0']);
    expect(new Set(Object.values(c.placed('urgent')))).toEqual(new Set(['b']));
  });

  test.each([
    ['was deleted', (c: Cluster) => must(c.engine.expectRelease('on-b', 'on-b-0', 300_000)), {}],
    ['reached its time limit', () => {}, { timeLimitMs: 1000 }],
  ])('takes no victim while a task that %s is leaving', (_, stop, more) => {
    const c = full(more);
    stop(c);
    submit(c);
    c.advance('4m');
    c.release('on-b');
    c.settle();
    expect(c.decided('evict')).not.toContain('on-a-0');
    expect(c.running('urgent')).not.toEqual([]);
  });

  test("waits for another scheduler's task that is leaving, but only until it is overdue", () => {
    const c = new Cluster(owed, { a: cpu(4), b: cpu(4) });
    c.job('on-a', 'spare', 1, cpu(4), { node: 'a' });
    must(c.engine.setForeignUsage({ key: 'other', node: 'b', resources: cpu(4), goneBy: 100_000 }));
    submit(c);
    c.advance('99s');
    expect(c.decided('evict')).toEqual([]);
    c.advance('20s');
    expect(c.decided('evict')).toEqual(['on-a-0']);
  });
});

describe('work that never ends', () => {
  const nodes = ['a', 'b', 'c', 'd'];
  function withOnEachNode(more: (node: string) => object) {
    const c = new Cluster(queues([{ name: 'q' }]), Object.fromEntries(nodes.map((id) => [id, cpu(64)])));
    for (const node of nodes) c.job(`agent-${node}`, 'q', 1, { vcore: 100 }, { node, ...more(node) });
    return c;
  }

  test.each([
    ["a node's daemon", (requiredNode: string) => ({ requiredNode })],
    ['a service', () => ({ endless: true })],
  ])('no plan waits for %s', (_, more) => {
    const c = withOnEachNode(more);
    c.job('train', 'q', 0, {});
    for (const key of nodes) c.ask('train', key, cpu(64), whole(4));
    c.settle();
    c.job('small', 'q', 1, cpu(1));
    c.settle();
    expect(c.running('small')).toHaveLength(1);
  });

  test('no node is reserved behind a service', () => {
    const c = withOnEachNode(() => ({ endless: true }));
    c.job('large', 'q', 4, cpu(64));
    c.advance('1m');
    expect(c.reservations()).toEqual({});
  });
});

test('a resize of a task with a time limit keeps the accounts exact', () => {
  const c = new Cluster(queues([{ name: 'q' }]), { n: cpu(4) });
  c.job('job', 'q', 1, cpu(1), { timeLimitMs: 60_000 });
  c.settle();
  c.ask('job', 'job-0', cpu(2));
  expect(c.engine.audit()).toEqual([]);
  c.advance('1m');
  expect(c.charged()).toEqual([]);
});

test('a reservation ends when its ask grows past what a service leaves on the node', () => {
  const cluster = new Cluster(queues([{ name: 'a' }]), { n: cpu(8), drained: cpu(8) });
  must(cluster.engine.setDrained('drained', true));
  cluster.job('service', 'a', 1, cpu(4), { endless: true });
  cluster.job('task', 'a', 2, cpu(4));
  cluster.advance('3s');
  expect(cluster.reservations()).toEqual({ n: ['task-1'] });
  cluster.ask('task', 'task-1', cpu(6));
  cluster.settle();
  expect(cluster.reservations()).toEqual({});
});
