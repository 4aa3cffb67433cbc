import { expect, test } from 'vitest';
import { Cluster, cpu, guaranteed, must, queues } from './cluster.js';

const member = { taskGroup: 'workers' };

function restartedAt40s() {
  const c = new Cluster(queues([{ name: 'a' }]), { n: cpu(2) }, { now: 40_000 });
  c.submit('g', 'a', { submittedAt: 0, gang: { total: cpu(4), style: 'hard', timeoutMs: 60_000 } });
  for (const key of ['p0', 'p1']) c.ask('g', key, cpu(1), { ...member, placeholder: true, node: 'n' });
  for (const key of ['p2', 'p3']) c.ask('g', key, cpu(1), { ...member, placeholder: true });
  c.advance('5s');
  return c;
}

test('recovered placeholders count towards their gang', () => {
  const c = restartedAt40s();
  c.addNode('m', cpu(8));
  c.settle();
  expect([c.state('g'), c.decided('start')]).toEqual(['Running', ['p2', 'p3']]);
});

test('a restart does not extend the time-out', () => {
  const c = restartedAt40s();
  c.advance('1m');
  expect(c.engine.application('g')?.stateLog.at(-1)).toEqual({ state: 'Failed', at: 60_000 });
  expect(c.charged()).toEqual([]);
});

function inMidSwap() {
  const c = new Cluster(queues([{ name: 'a' }, { name: 'b', ...guaranteed(1) }]), { n: cpu(1) });
  c.onEviction = 'hold';
  c.gang('g', 'a', 1, 1);
  c.ask('g', 'real', cpu(1), member);
  c.settle();
  return c;
}

test.each(['confirmRelease', 'release', 'returnToPending'] as const)(
  'a placeholder in a swap is no victim, and its real ask starts on %s',
  (answer) => {
    const c = inMidSwap();
    c.job('rival', 'b', 1, cpu(1));
    c.advance('40s');
    must(c.engine[answer]('g', 'g-0'));
    c.settle();
    expect([c.decided('evict'), c.decided('start')]).toEqual([['g-0'], ['g-0', 'real']]);
  },
);

test('a real ask whose node goes in mid-swap starts elsewhere', () => {
  const c = inMidSwap();
  must(c.engine.removeNode('n'));
  c.addNode('m', cpu(1));
  c.settle();
  expect(c.placed('g')).toEqual({ real: 'm' });
});

test('an ask larger than its placeholder runs at once, and an event gives both sizes', () => {
  const c = new Cluster(queues([{ name: 'a' }]), { n: cpu(4) });
  c.gang('g', 'a', 1, 1);
  c.ask('g', 'real', cpu(1.5), member);
  c.settle();
  expect(c.running('g')).toEqual(['real']);
  expect(c.events.filter(({ kind }) => kind === 'placeholder-too-small')).toMatchObject([
    { resources: cpu(1.5), placeholder: cpu(1) },
  ]);
});

test('a resized placeholder is not booked as real usage, and releasing everything completes the gang', () => {
  const c = new Cluster(queues([{ name: 'a' }]), { n: cpu(2) });
  c.gang('g', 'a', 3, 1);
  c.settle();
  c.ask('g', 'g-0', cpu(0.5));
  expect(c.engine.application('g')?.placeholders).toEqual({ vcore: 1500n });
  c.release('g');
  c.advance('30s');
  expect([c.state('g'), c.charged()]).toEqual(['Completed', []]);
});

test('a placeholder that is recovered after a real member still times out', () => {
  const c = new Cluster(queues([{ name: 'a' }]), { n: cpu(4) });
  c.submit('g', 'a', { gang: { total: cpu(2), timeoutMs: 60_000 } });
  c.ask('g', 'real', cpu(1), { ...member, node: 'n' });
  c.ask('g', 'unused', cpu(1), { ...member, node: 'n', placeholder: true });
  c.advance('1m');
  expect(c.running('g')).toEqual(['real']);
});

test('a gang whose submission time is no time is refused', () => {
  const { engine } = new Cluster(queues([{ name: 'a' }]));
  const spec = { id: 'g', user: 'bob', queue: 'root.a', submittedAt: NaN, gang: { total: cpu(2) } };
  expect(engine.submit(spec)).toMatchObject({ code: 'invalid-request' });
});

test('a placeholder that is recovered after the time-out is not held for ever', () => {
  const cluster = new Cluster(queues([{ name: 'a' }]), { n: cpu(8) });
  cluster.onEviction = 'hold';
  cluster.gang('app', 'a', 1, 1, { timeoutMs: 10_000 });
  cluster.advance('10s');
  cluster.ask('app', 'late', cpu(1), { placeholder: true, taskGroup: 'workers', node: 'n' });
  cluster.advance('10s');
  expect(cluster.decided('evict')).toEqual(['app-0', 'late']);
});
