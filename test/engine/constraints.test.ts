import { expect, test } from 'vitest';
import { Cluster, cpu, guaranteed, must, queues } from './cluster.js';

test('a host port is never shared, and preemption takes the task that holds it', () => {
  const assumed = new Map<string, string>();
  const isPortTaken = (node: string) => [...assumed].some(([key, at]) => at === node && key.startsWith('web'));
  const c = new Cluster(
    queues([{ name: 'a', ...guaranteed(4) }, { name: 'b' }]),
    { n: cpu(8) },
    {
      constraints: {
        refusal: (_, node, mode) => (mode === 'allocate' && isPortTaken(node) ? 'port in use' : undefined),
        assume: ({ key }, node) => void assumed.set(key, node),
        forget: ({ key }) => void assumed.delete(key),
      },
    },
  );
  c.job('web', 'b', 2, cpu(1), { constraint: 'port' });
  c.job('batch', 'b', 1, cpu(1));
  c.settle();
  expect([...assumed.keys()]).toEqual(['web-0', 'batch-0']);
  c.job('webshop', 'a', 1, cpu(1), { constraint: 'port', priority: 1 });
  c.advance('30s');
  expect([c.decided('evict'), [...assumed.keys()].sort()]).toEqual([['web-0'], ['batch-0', 'webshop-0']]);
});

test('a refused ask is placed once the back end says that its constraints have changed', () => {
  let label = 'none';
  const refusal = (wanted: string) => (wanted === label ? undefined : 'wrong label');
  const constraints = { refusal, assume: () => undefined, forget: () => undefined };
  const c = new Cluster(queues([{ name: 'a' }]), { n: cpu(1) }, { constraints });
  c.job('job', 'a', 1, cpu(1), { constraint: 'ssd' });
  c.advance('1m');
  expect([c.running('job'), c.reservations()]).toEqual([[], {}]);
  label = 'ssd';
  must(c.engine.constraintsChanged('n'));
  c.settle();
  expect(c.running('job')).toEqual(['job-0']);
});

test('planning a start beside a placeholder that is being replaced forgets only what the back end was told of', () => {
  const assumed = new Set<string>();
  const forget = ({ key }: { key: string }) => expect(assumed.delete(key), key).toBe(true);
  const constraints = { refusal: () => undefined, assume: ({ key }: { key: string }) => void assumed.add(key), forget };
  const c = new Cluster(queues([{ name: 'a' }]), { n: cpu(2) }, { constraints });
  c.onEviction = 'hold';
  c.gang('spark', 'a', 1, 2);
  c.ask('spark', 'real', cpu(2), { taskGroup: 'workers' });
  c.settle();
  c.submit('web', 'a');
  c.ask('web', 'member', cpu(1), { constraint: 'port', gang: { name: 'g', size: 1 } });
  c.settle();
  expect([...assumed]).toEqual(['real']);
});
