import { expect, test } from 'vitest';
import { Cluster, cpu, queues } from './cluster.js';

function withArray(count: number, more = {}) {
  const cluster = new Cluster(queues([{ name: 'a' }]), { n: cpu(3) });
  cluster.submit('app', 'a');
  cluster.ask('app', 'task-', cpu(1), { count, ...more });
  return cluster;
}

test('the tasks of an array start in order, and any one can be withdrawn or resized while it waits', () => {
  const cluster = withArray(1_000_000);
  cluster.release('app', 'task-1');
  cluster.ask('app', 'task-2', cpu(4));
  cluster.settle();
  expect(cluster.decided('start')).toEqual(['task-0', 'task-3', 'task-4']);
  expect(cluster.engine.askOf('app', 'task-999999')).toMatchObject({ key: 'task-999999', node: undefined });
  expect(cluster.engine.askOf('app', 'task-1000000')).toBeUndefined();
  expect(cluster.queue('root.a')?.pending).toEqual({ vcore: 999_999_000n });
});

test('a gang that is one array starts whole', () => {
  const cluster = withArray(3, { firstIndex: 7, gang: { name: 'all', size: 3 } });
  cluster.settle();
  expect(cluster.decided('start')).toEqual(['task-7', 'task-8', 'task-9']);
});

test.each([
  [{ key: 'task-', count: 5, firstIndex: 8 }, 'already has an ask task-8'],
  [{ key: 'other1', count: 5 }, 'must not end in a digit'],
  [{ key: 'other-', count: 0 }, 'from 1 to 10000000 tasks'],
  [{ key: 'other-', count: 2, firstIndex: 0.5 }, 'not an index'],
  [{ key: 'other-', count: 2, node: 'n' }, 'neither a node nor a task group'],
])('an array %j is refused', (spec, message) => {
  const { engine } = withArray(10);
  const outcome = engine.ask({ application: 'app', resources: cpu(1), ...spec });
  expect(outcome).toMatchObject({ ok: false, message: expect.stringContaining(message) as string });
  expect(engine.application('app')?.asks).toHaveLength(10);
});
