// Draws a cluster and a stream of jobs that use whole gangs, time limits, backfill and fair share.
import type { AskSpec, NodeSpec } from '../../../src/engine/index.js';
import { queues } from '../../engine/cluster.js';
import type { Random } from '../generator/random.js';

export const MINUTE = 60_000;

export interface Job {
  readonly id: string;
  readonly user: string;
  readonly queue: string;
  readonly at: number;
  readonly runsForMs: number;
  readonly asks: readonly Omit<AskSpec, 'application'>[];
}

/** In an orderly world nothing ranks ahead of a job that came first, and nothing fails, so every promise must hold. */
export function drawWorld(random: Random, offsets: Random) {
  const isOrderly = random.chance(0.4);
  const hasPorts = random.chance(0.3);
  const nodes: NodeSpec[] = Array.from({ length: random.between(1, 9) }, (_, index) => ({
    id: `n${index}`,
    capacity: { vcore: 1000 * random.pick([2, 4, 8]), gpu: random.pick([0, 2, 4]) },
    attributes: random.chance(0.9) ? { rack: `r${random.between(0, 2)}` } : undefined,
  }));
  const cores = nodes.reduce((sum, { capacity }) => sum + capacity.vcore! / 1000, 0);
  const drawConfiguration = () => {
    const leaves = ['a', 'b', 'c'].map((name) => {
      const most = random.maybe(0.3, () => random.between(4, cores + 4));
      const least = isOrderly ? undefined : random.maybe(0.6, () => random.between(1, Math.min(most ?? cores, cores)));
      return {
        name,
        resources: { max: most && { vcore: most }, guaranteed: least && { vcore: least } },
        maxapplications: random.maybe(0.15, () => random.between(1, 4)),
        limits: random.maybe(0.2, () => [{ limit: 'each', users: ['*'], maxresources: { vcore: 4 } }]),
        properties: {
          'allot.backfill': random.pick(['in-order', 'shortest-first', ...(isOrderly ? [] : ['off', 'smart'])]),
          'priority.offset': isOrderly ? '0' : offsets.pick(['0', '0', '0', '1', '-1']),
          'allot.time.default': random.pick(['0', '40m']),
          'application.sort.policy': !isOrderly && random.chance(0.2) ? 'fair' : 'fifo',
        },
      };
    });
    const properties = { 'allot.fairshare.halflife': !isOrderly && random.chance(0.4) ? '1h' : '0' };
    return queues(leaves, { root: { properties } });
  };

  let at = 0;
  const jobs = Array.from({ length: random.between(10, 40) }, (_, index): Job => {
    at += random.pick([0, 0, 1, 3, 10]) * MINUTE;
    const runsForMs = random.between(1, 40) * MINUTE;
    const size = random.maybe(0.5, () => random.between(1, 5));
    const drawResources = () => ({ vcore: 1000 * random.pick([1, 1, 2, 4]), gpu: random.pick([0, 0, 0, 1, 2]) });
    const common = {
      resources: drawResources(),
      timeLimitMs: random.maybe(0.85, () => Math.max(MINUTE, runsForMs + random.pick([0, 0, 20, -5]) * MINUTE)),
      priority: isOrderly ? 0 : random.pick([0, 0, 0, 1]),
      gang: size === undefined ? undefined : { name: 'g', size, topology: random.maybe(0.3, () => 'rack') },
      constraint: hasPorts && !isOrderly ? random.maybe(0.3, () => 'port') : undefined,
    };
    const isMixed = !isOrderly && random.chance(0.2);
    const asks = Array.from({ length: size ?? random.between(1, 3) }, (_, rank) => ({
      ...common,
      key: `${rank}`,
      ...(isMixed && { resources: drawResources() }),
    }));
    const [user, queue] = [random.pick(['ann', 'bob']), `root.${random.pick(['a', 'b', 'c'])}`];
    return { id: `j${index}`, user, queue, at, runsForMs, asks };
  });
  return { isOrderly, nodes, jobs, drawConfiguration };
}
