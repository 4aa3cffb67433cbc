import { expect, test } from 'vitest';
import { Cluster, cpu, GiB, max, must, queues } from './cluster.js';

test('a job that system pods leave no room for does not block a small one', () => {
  const c = new Cluster(queues([{ name: 'a' }]), { n: { memory: 64 * GiB } });
  must(c.engine.setForeignUsage({ key: 'system', node: 'n', resources: { memory: 6 * GiB } }));
  c.job('large', 'a', 1, { memory: 61 * GiB });
  c.advance('10s');
  c.job('small', 'a', 1, { memory: GiB / 2 });
  c.settle();
  expect([c.decided('start'), c.reservations()]).toEqual([['small-0'], {}]);
});

test('a resized allocation moves its node in the order, and equal queues go by name', () => {
  const c = new Cluster(queues([{ name: 'z' }, { name: 'b' }, { name: 'a' }]), { n1: cpu(8), n2: cpu(8) });
  c.job('old', 'z', 2, cpu(1));
  c.settle();
  c.ask('old', 'old-0', cpu(6));
  for (const name of ['b', 'a']) c.job(name, name, 1, cpu(1));
  c.settle();
  expect(c.decisions.slice(2)).toMatchObject([
    { key: 'a-0', node: 'n2' },
    { key: 'b-0', node: 'n2' },
  ]);
});

function withReservation() {
  const c = new Cluster(queues([{ name: 'a' }]), { n1: cpu(3), n2: cpu(3) });
  c.job('job', 'a', 3, cpu(2));
  c.advance('2s');
  expect(c.reservations()).toEqual({ n1: ['job-2'] });
  return c;
}

test('a reservation leaves a node that is drained', () => {
  const c = withReservation();
  must(c.engine.setDrained('n1', true));
  c.settle();
  expect(c.reservations()).toEqual({ n2: ['job-2'] });
});

test('a reservation whose ask has lost its quota lasts an hour', () => {
  const c = withReservation();
  must(c.engine.reload(queues([{ name: 'a', ...max(4) }])));
  c.advance('59m59s');
  expect(c.reservations()).toEqual({ n1: ['job-2'] });
  c.advance('1s');
  expect(c.reservations()).toEqual({});
});

test('an autoscaler never hears of more than the shared max allows', () => {
  const c = new Cluster(queues([{ name: 'p', ...max(10), queues: [{ name: 'a' }, { name: 'b' }] }]));
  for (const name of ['a', 'b']) c.job(name, `p.${name}`, 10, cpu(1));
  c.settle();
  expect(c.outstanding()).toHaveLength(10);
  c.ask('b', 'later', cpu(1));
  c.advance('1m');
  expect(c.outstanding()).toEqual([]);
});

test('an ask stops being outstanding when its quota no longer has room for it', () => {
  const c = new Cluster(queues([{ name: 'a', ...max(4) }]));
  c.job('job', 'a', 5, cpu(1));
  c.settle();
  expect(c.outstanding()).toHaveLength(4);
  must(c.engine.reload(queues([{ name: 'a', ...max(2) }])));
  const { asks, heldBack } = c.engine.outstandingAsks();
  expect(asks.map(({ key }) => key)).toEqual(['job-0', 'job-1']);
  expect([...heldBack]).toEqual([['job', { holder: 'queue', name: 'root.a', queue: 'root.a' }]]);
});

test('alike asks of different applications share one brief answer', () => {
  const c = new Cluster(queues([{ name: 'a', ...max(2) }]), { n1: cpu(8) });
  for (const id of ['x', 'y', 'z']) c.job(id, 'a', 1, cpu(2));
  c.job('small', 'a', 1, cpu(1));
  c.settle();
  const inquire = c.engine.inquire();
  expect(inquire('x', 'x-0')).toBeUndefined();
  expect(inquire('y', 'y-0').obstacles).toBe(inquire('z').obstacles);
  expect([inquire('y'), inquire('small')].map(({ obstacles }) => obstacles[0].shortages[0].needed)).toEqual([
    2000n,
    1000n,
  ]);
});

test('an autoscaler hears of no more applications than may run', () => {
  const c = new Cluster(queues([{ name: 'a', maxapplications: 1 }]));
  for (const id of ['x', 'y']) c.job(id, 'a', 1, cpu(1));
  c.settle();
  expect(c.outstanding()).toEqual(['x-0']);
});

test('a node can still be reserved once another of its size has been removed', () => {
  const c = new Cluster(queues([{ name: 'a' }]), { n0: cpu(3), n1: cpu(3), n2: cpu(3) });
  must(c.engine.removeNode('n2'));
  c.job('job', 'a', 4, cpu(2));
  c.advance('2s');
  expect(c.reservations()).toEqual({ n0: ['job-2'], n1: ['job-3'] });
});
