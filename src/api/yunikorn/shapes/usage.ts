// What each user or group holds, queue by queue. The engine counts only under a limit, so this adds up applications.
import type { LimitConfig, PartitionConfig } from '../../../config/index.js';
import type { ApplicationSummary } from '../../../engine/index.js';
import { ResourceSum } from '../../../resources/sum.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { Context } from '../context.js';
import { lazily, omitEmpty, type Fields } from '../http/json.js';
import { limitsIn, WILDCARD, type Holder, type LimitIndex } from '../state/limits.js';
import { roundedUp } from './amounts.js';

class Branch {
  readonly used = new ResourceSum();
  readonly running: string[] = [];
  readonly children = new Map<string, Branch>();

  constructor(readonly path: string) {}

  /** From this, the root, down to the queue. Those that are missing are added. */
  lineTo(path: string): Branch[] {
    const line: Branch[] = [this];
    for (const name of path.split('.').slice(1)) {
      const parent = line.at(-1) ?? this;
      const child = parent.children.get(name) ?? new Branch(`${parent.path}.${name}`);
      parent.children.set(name, child);
      line.push(child);
    }
    return line;
  }
}

class Tracker {
  readonly root = new Branch('root');
  /** The group that each application is charged to. */
  readonly groups = new Map<string, string>();

  add({ id, queue = 'root', group, state, allocated, placeholders }: ApplicationSummary): void {
    const holdsAny = Object.keys({ ...allocated, ...placeholders }).length > 0;
    const isActive = state !== 'Completing';
    const isRunning = isActive && (state === 'Running' || state === 'Starting' || holdsAny);
    if (isActive && group !== undefined) this.groups.set(id, group);
    for (const branch of this.root.lineTo(queue)) {
      branch.used.add(allocated).add(placeholders);
      if (isRunning) branch.running.push(id);
    }
  }
}

/** Those that a limit names, and those with an application that has asked for something. */
export async function usages(
  { engine, names }: Context,
  partition: PartitionConfig,
  holder: Holder,
  only?: string,
): Promise<Iterable<unknown>> {
  const limits = limitsIn(partition)[holder];
  const named = [...limits.keys()].filter(
    (name) => (only ?? name) === name && (holder === 'group' || name !== WILDCARD),
  );
  const trackers = new Map<string, Tracker | undefined>(named.map((name) => [name, undefined]));
  const filter = { partition: partition.name, user: holder === 'user' ? only : undefined };
  await forEachInSlices(engine.eachApplication(filter), (summary) => {
    const name = summary[holder];
    if (summary.state === 'New' || name === undefined || (only ?? name) !== name) return;
    const tracker = trackers.get(name) ?? new Tracker();
    trackers.set(name, tracker);
    tracker.add({ ...summary, id: names.of(summary.id) });
  });
  return lazily(trackers, ([name, tracker = new Tracker()]) => usage(holder, name, tracker, limits));
}

function usage(holder: Holder, name: string, { root, groups }: Tracker, limits: LimitIndex): Fields {
  const own = limits.get(name);
  const wildcards = holder === 'user' ? limits.get(WILDCARD) : undefined;
  // YuniKorn shows a named user every wildcard limit, and any other user only those that they have come under.
  for (const path of own === undefined ? [] : [...own.keys(), ...(wildcards?.keys() ?? [])]) root.lineTo(path);
  const queues = tree(root, (path) => own?.get(path) ?? wildcards?.get(path));
  return holder === 'user'
    ? { userName: name, groups, queues }
    : { groupName: name, applications: root.running.values(), queues };
}

function tree({ path, used, running, children }: Branch, limitOn: (path: string) => LimitConfig | undefined): Fields {
  const limit = limitOn(path);
  return omitEmpty({
    queuePath: path,
    resourceUsage: roundedUp(used.toTotals()),
    runningApplications: running.values(),
    maxResources: limit?.maxResources,
    maxApplications: limit?.maxApplications,
    children: lazily(children.values(), (child) => tree(child, limitOn)),
  });
}
