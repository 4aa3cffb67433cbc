import { healthChecks } from '../../../diagnostics/health.js';
import { isWithin } from '../../../diagnostics/records/filter.js';
import { describeBacklog } from '../../../diagnostics/wording/index.js';
import type { BacklogReason } from '../../../diagnostics/wording/reasons.js';
import type { QueueView } from '../../../engine/index.js';
import { amountIn } from '../../../resources/hours.js';
import type { Totals } from '../../../resources/quantity.js';
import { sumOfTotals } from '../../../resources/sum.js';
import { seesAll } from '../../../runtime/privacy.js';
import { fullQueuePath, servedPartition } from '../../../runtime/queue-names.js';
import type { Routes } from '../context.js';
import { jobCounter } from '../queue-views.js';
import { answers, INTERNAL } from '../schemas/common.js';
import { overview, overviewQuery } from '../schemas/overview.js';
import type { Overview } from '../types.js';

const QUEUES_NAMED = 10;

const schema = {
  ...INTERNAL,
  summary: 'Say what is in use, what waits and why, and whether all is well',
  querystring: overviewQuery,
  response: answers(overview),
};

function sum<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

export const overviewRoutes: Routes = (app, context, done) => {
  const { runtime, privacy } = context;

  app.get('/overview', { schema }, async ({ caller, query }) => {
    const health = healthChecks(await context.monitor.health(context.history?.status), {
      storesJobs: context.backend === 'local',
      showsDiscrepancies: await seesAll(privacy, caller),
    });
    const top = fullQueuePath(query.queue ?? 'root');
    return runtime.read((engine) => {
      const isWanted = (partition: string): boolean => (query.partition ?? partition) === partition;
      const partitions = engine.partitions().filter(({ name }) => isWanted(name));
      const [ofJobs, served = ''] = [context.jobs.counts(), servedPartition(engine.configuration)];
      const countJobs = jobCounter(engine, ofJobs);
      const withheld = ofJobs.flatMap(({ queue, withheld: tasks }) =>
        [...tasks].flatMap(([reason, count]) => (count > 0 ? { partition: served, queue, reason, count } : [])),
      );
      const counts = [...engine.waitingByReason(), ...withheld].filter(
        (each) => isWanted(each.partition) && isWithin(each.queue, top),
      );
      return {
        at: engine.now,
        resources: useOf(partitions.flatMap(({ name }) => engine.queue('root', name) ?? [])),
        nodes: sum(partitions, (each) => each.nodes),
        drainedNodes: sum(partitions, (each) => each.drainedNodes),
        runningJobs: sum(partitions, ({ name }) => countJobs(name, 'root').runningJobs),
        waitingJobs: sum(partitions, ({ name }) => countJobs(name, top).waitingJobs),
        runningTasks: sum(partitions, (each) => each.allocations),
        waitingTasks: sum(counts, (each) => each.count),
        waiting: byReason(counts),
        health,
      };
    });
  });
  done();
};

function useOf(roots: readonly QueueView[]): Overview['resources'] {
  const sumOver = (field: 'max' | 'allocated' | 'pending'): Totals => sumOfTotals(...roots.map((root) => root[field]));
  const [max, allocated, pending] = [sumOver('max'), sumOver('allocated'), sumOver('pending')];
  return Object.keys({ ...max, ...allocated, ...pending })
    .sort()
    .map((resource) => ({
      resource,
      capacity: amountIn(max, resource),
      allocated: amountIn(allocated, resource),
      pending: amountIn(pending, resource),
    }));
}

function byReason(counts: readonly { queue: string; reason: BacklogReason; count: number }[]): Overview['waiting'] {
  const reasons = Array.from(new Set(counts.map(({ reason }) => reason)), (reason) => {
    const own = counts.filter((each) => each.reason === reason).sort((a, b) => b.count - a.count);
    const queues = own.slice(0, QUEUES_NAMED).map(({ queue, count }) => ({ queue, tasks: count }));
    return { reason, ...describeBacklog(reason), tasks: sum(own, ({ count }) => count), queues };
  });
  return reasons.sort((a, b) => b.tasks - a.tasks);
}
