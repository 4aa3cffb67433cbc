// The queue tree: loading it, placing applications in it and tidying it.
import { DEFAULT_QUEUE_SETTINGS, type QueueConfig, type QueueTraits } from '../../../src/config/model.js';
import type { ApplicationSpec } from '../../../src/engine/index.js';
import { exact, fitsLimit } from './amounts.js';
import { pathOf, subtree, type Cluster, type Queue } from './model.js';
import { bookSkippedAttempts } from './preemption.js';

const RECOVERY = 'root.@recovery@';
const PLAIN: QueueTraits = {
  max: {},
  guaranteed: {},
  maxApplications: 0,
  properties: {},
  settings: DEFAULT_QUEUE_SETTINGS,
};

export function newQueue(name: string, parent: Queue | undefined, isLeaf = false): Queue {
  const template = parent?.template ?? PLAIN;
  const path = parent === undefined ? name : `${parent.path}.${name}`;
  const traits = isLeaf && path !== RECOVERY ? template : PLAIN;
  const queue = { name, path, parent, children: [], applications: [], traits, template, limits: [], isLeaf };
  return { ...queue, isDynamic: true, isDraining: false };
}

const childOf = (queue: Queue, name: string): Queue | undefined => queue.children.find((child) => child.name === name);

function adopt(child: Queue): Queue {
  child.parent?.children.push(child);
  return child;
}

export function strandsApplications(queue: Queue | undefined, config: QueueConfig): boolean {
  if (queue === undefined) return false;
  if (config.isParent && queue.applications.length > 0) return true;
  return config.children.some((child) => strandsApplications(childOf(queue, child.name), child));
}

export function configure(queue: Queue, config: QueueConfig): void {
  Object.assign(queue, { traits: config, template: config.template, limits: config.limits });
  Object.assign(queue, { isLeaf: !config.isParent, isDynamic: false, isDraining: false });
  for (const child of queue.children.filter(({ name }) => !config.children.some((each) => each.name === name))) {
    for (const each of subtree(child)) if (!each.isDynamic) Object.assign(each, { isDraining: true, limits: [] });
  }
  for (const child of config.children)
    configure(childOf(queue, child.name) ?? adopt(newQueue(child.name, queue)), child);
}

/** A dynamic leaf keeps its copy of the template, except that Allot's own properties follow the file. */
export function refreshDynamicQueues(root: Queue): void {
  for (const queue of subtree(root).filter(({ isDynamic, path }) => isDynamic && path !== RECOVERY)) {
    queue.template = queue.parent!.template;
    const { startingTimeoutMs, fairShareHalfLifeMs, backfill, defaultTimeLimitMs, maxTimeLimitMs } =
      queue.template.settings;
    const own = { startingTimeoutMs, fairShareHalfLifeMs, backfill, defaultTimeLimitMs, maxTimeLimitMs };
    queue.traits = { ...queue.traits, settings: { ...queue.traits.settings, ...own } };
  }
}

export const isDisposable = (queue: Queue): boolean =>
  (queue.isDynamic || queue.isDraining) && queue.children.length === 0 && queue.applications.length === 0;

export function sweep(queue: Queue): void {
  queue.children.forEach(sweep);
  queue.children = queue.children.filter((child) => !isDisposable(child));
}

function leafAt(cluster: Cluster, path: string, create: boolean): Queue | undefined {
  const names = path.split('.').slice(1);
  let queue = cluster.root;
  for (const [index, name] of names.entries()) {
    const child = childOf(queue, name);
    if (child === undefined && (!create || queue.isLeaf || queue.isDraining)) return undefined;
    queue = child ?? adopt(newQueue(name, queue, index === names.length - 1));
  }
  return queue.isLeaf && !queue.isDraining ? queue : undefined;
}

function applyQuotaTags(cluster: Cluster, leaf: Queue, tags: Readonly<Record<string, string>>): void {
  const read = (json: string | undefined) => {
    const { resources } = JSON.parse(json ?? '{"resources":{}}') as { resources: Record<string, { value: number }> };
    return Object.fromEntries(Object.entries(resources).map(([type, { value }]) => [type, BigInt(value)]));
  };
  const [max, guaranteed] = [tags['namespace.resourcequota'], tags['namespace.resourceguaranteed']];
  const maxApplications = Number(tags['namespace.resourcemaxapps'] ?? leaf.traits.maxApplications);
  leaf.traits = { ...leaf.traits, maxApplications };
  if (max === undefined && guaranteed === undefined) return;
  bookSkippedAttempts(cluster, [leaf]);
  leaf.traits = { ...leaf.traits, max: read(max), guaranteed: read(guaranteed) };
}

/** Knows one `provided` rule, full paths and open ACLs. The recordings cover the rest of placement. */
export function place(cluster: Cluster, { queue = '', tags = {}, gang }: ApplicationSpec): Queue | undefined {
  const isForced = tags['application.create.force'] === 'true';
  const create = cluster.config.placementRules[0]?.create ?? false;
  const provided = queue === RECOVERY ? undefined : leafAt(cluster, queue, create);
  const leaf = provided ?? (isForced ? leafAt(cluster, RECOVERY, true) : undefined);
  if (leaf === undefined) return undefined;
  if (leaf.isDynamic && leaf.path !== RECOVERY) applyQuotaTags(cluster, leaf, tags);
  if (gang === undefined || isForced) return leaf;
  const fits = pathOf(leaf).every(({ traits }) => fitsLimit(exact(gang.total), traits.max));
  return fits && leaf.traits.settings.applicationSort === 'fifo' ? leaf : undefined;
}
