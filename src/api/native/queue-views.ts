// Queues in the API's terms.
import type { QueueConfig } from '../../config/model.js';
import type { Engine, QueueView } from '../../engine/index.js';
import type { Queue, QueueDetail } from './types.js';

export function toQueue(view: QueueView): Queue {
  return {
    ...view,
    parent: view.parent ?? null,
    state: view.state === 'Active' ? 'active' : 'draining',
    maxApplications: view.maxApplications > 0 ? view.maxApplications : null,
  };
}

/** With `onlyFor`, the limits are those on that user or on everyone, and name nobody else. */
export function toQueueDetail(engine: Engine, view: QueueView, onlyFor: string | undefined): QueueDetail {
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
  return { ...toQueue(view), children, preempting, effectiveMax: Object.fromEntries(tightest), settings, limits };
}
