// Queues in the API's terms.
import type { QueueConfig } from '../../config/model.js';
import type { Engine, QueueView } from '../../engine/index.js';
import type { QueueCounts } from '../../jobs/service.js';
import { servedPartition } from '../../runtime/queue-names.js';
import type { Queue, QueueDetail } from './types.js';

type JobTotals = Pick<Queue, 'runningJobs' | 'waitingJobs'>;
export type CountJobs = (partition: string, path: string) => JobTotals;

const NO_JOBS: JobTotals = { runningJobs: 0, waitingJobs: 0 };

/** Each queue counts the jobs of those below it too. */
export function jobCounter(engine: Engine, counts: readonly QueueCounts[]): CountJobs {
  const totals = new Map<string, JobTotals>();
  for (const { queue, runningJobs, waitingJobs } of counts) {
    for (let path = queue; path !== ''; path = path.slice(0, Math.max(0, path.lastIndexOf('.')))) {
      const sums = totals.get(path) ?? NO_JOBS;
      totals.set(path, { runningJobs: sums.runningJobs + runningJobs, waitingJobs: sums.waitingJobs + waitingJobs });
    }
  }
  const served = servedPartition(engine.configuration);
  return (partition, path) => (partition === served && totals.get(path)) || NO_JOBS;
}

export function toQueue(view: QueueView, countJobs: CountJobs): Queue {
  return {
    ...view,
    ...countJobs(view.partition, view.path),
    parent: view.parent ?? null,
    state: view.state === 'Active' ? 'active' : 'draining',
    maxApplications: view.maxApplications > 0 ? view.maxApplications : null,
  };
}

/** With `onlyFor`, the limits are those on that user or on everyone, and name nobody else. */
export function toQueueDetail(
  engine: Engine,
  view: QueueView,
  countJobs: CountJobs,
  onlyFor: string | undefined,
): QueueDetail {
  const names = view.path.split('.');
  const tightest = new Map<string, bigint>();
  const limits: QueueDetail['limits'] = [];
  const root = engine.configuration.partitions.find(({ name }) => name === view.partition)?.root;
  let siblings: readonly QueueConfig[] = root ? [root] : [];
  for (const [depth, name] of names.entries()) {
    const queue = names.slice(0, depth + 1).join('.');
    for (const [type, max] of Object.entries(engine.queue(queue, view.partition)?.max ?? {})) {
      if (max <= (tightest.get(type) ?? max)) tightest.set(type, max);
    }
    const configured = siblings.find((each) => each.name === name);
    for (const limit of configured?.limits ?? []) {
      const users = limit.users.filter((user) => onlyFor === undefined || user === onlyFor || user === '*');
      const groups = limit.groups.filter((group) => onlyFor === undefined || group === '*');
      const maxApplications = limit.maxApplications > 0 ? limit.maxApplications : null;
      if (users.length + groups.length > 0) limits.push({ ...limit, queue, users, groups, maxApplications });
    }
    siblings = configured?.children ?? [];
  }
  const { children, preempting } = view;
  const settings = { ...view.settings };
  return {
    ...toQueue(view, countJobs),
    children,
    preempting,
    effectiveMax: Object.fromEntries(tightest),
    settings,
    limits,
  };
}
