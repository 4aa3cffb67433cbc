import { expect, test } from 'vitest';
import { Random } from '../simulation/generator/random.js';
import { Cluster, cpu, queues } from './cluster.js';

test('among many sizes of ask that come and go, the most urgent is served first', () => {
  for (let seed = 0; seed < 20; seed++) {
    const random = new Random(seed);
    const cluster = new Cluster(queues([{ name: 'a' }]), { n: cpu(100) });
    const priorities = new Map<string, number>();
    cluster.job('running', 'a', 1, cpu(100));
    cluster.settle();
    for (let index = 0, running = 'running'; index < 30; index++) {
      const withdrawn = [...priorities.keys()][random.between(0, 20)];
      if (withdrawn !== undefined && priorities.delete(withdrawn)) cluster.release(withdrawn);
      for (const id of [`a${index}`, `b${index}`, `c${index}`]) {
        const priority = 1000 * random.between(0, 1000) + priorities.size + 100 * (id.charCodeAt(0) - 97);
        cluster.job(id, 'a', 1, { vcore: random.between(51_000, 100_000) }, { priority });
        priorities.set(id, priority);
      }
      cluster.release(running);
      cluster.settle();
      [running] = [...priorities].reduce((a, b) => (b[1] > a[1] ? b : a));
      priorities.delete(running);
      expect(cluster.decided('start').at(-1), `seed ${seed}`).toBe(`${running}-0`);
    }
  }
});
