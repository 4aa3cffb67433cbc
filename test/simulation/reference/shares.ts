// Fair share. Every past is aged at each move of the clock, where the engine waits for a charge.
import { isModel, sizeOf, type Amounts } from './amounts.js';
import { applicationsIn, asksOf, isAllocated, maxOf, subtree } from './model.js';
import type { Application, Cluster, Past, Queue } from './model.js';

interface Contender {
  readonly key: string;
  readonly within: Queue;
  readonly applications: readonly Application[];
}

const userIn = (within: Queue, user: string): Contender => ({
  key: `${within.path} ${user}`,
  within,
  applications: within.applications.filter(({ spec }) => spec.user === user),
});

const asChild = (queue: Queue): Contender => ({
  key: `${queue.parent!.path} ${queue.path}`,
  within: queue.parent!,
  applications: applicationsIn(queue),
});

const heldBy = ({ applications }: Contender): Amounts => sizeOf(asksOf(applications, isAllocated));

export const halfLifeIn = (queue: Queue): number =>
  (queue.isDynamic && !queue.isLeaf ? queue.template : queue.traits).settings.fairShareHalfLifeMs;

function contenders({ root, applications }: Cluster): Contender[] {
  const users = applications.map(({ queue, spec }) => userIn(queue, spec.user));
  return [...users, ...subtree(root).slice(1).map(asChild)].filter(({ applications }) => applications.length > 0);
}

function aged({ halfLifeMs, mean }: Past, held: Amounts, elapsedMs: number): Past['mean'] {
  const gained = -Math.expm1(-Math.LN2 * (elapsedMs / halfLifeMs));
  const after = (type: string) => (mean[type] ?? 0) * (1 - gained) + Number(held[type] ?? 0n) * gained;
  return Object.fromEntries(Object.keys({ ...mean, ...held }).map((type) => [type, after(type)]));
}

function adopt(cluster: Cluster, key: string, halfLifeMs: number): void {
  const past = cluster.pasts.get(key) ?? { halfLifeMs, mean: {} };
  const scale = Math.min(1, past.halfLifeMs / halfLifeMs);
  const mean = Object.fromEntries(Object.entries(past.mean).map(([type, amount]) => [type, amount * scale]));
  if (halfLifeMs === 0) cluster.pasts.delete(key);
  else cluster.pasts.set(key, { halfLifeMs, mean });
}

/** After a submission. */
export function openPasts(cluster: Cluster): void {
  for (const { key, within } of contenders(cluster)) adopt(cluster, key, halfLifeIn(within));
}

/** After a reload. A queue that has gone would come back from its nearest ancestor's template. */
export function reviewPasts(cluster: Cluster): void {
  for (const key of cluster.pasts.keys()) {
    const path = key.split(' ')[0]!;
    const nearest = subtree(cluster.root).findLast((queue) => `${path}.`.startsWith(`${queue.path}.`))!;
    adopt(cluster, key, nearest.path === path ? halfLifeIn(nearest) : nearest.template.settings.fairShareHalfLifeMs);
  }
  openPasts(cluster);
}

export function agePasts(cluster: Cluster, elapsedMs: number): void {
  if (cluster.pasts.size === 0) return;
  const held = new Map(contenders(cluster).map((each) => [each.key, heldBy(each)]));
  for (const [key, past] of cluster.pasts) past.mean = aged(past, held.get(key) ?? {}, elapsedMs);
}

function shareOf(cluster: Cluster, contender: Contender, guaranteed: Amounts): number {
  const past = cluster.pasts.get(contender.key);
  if (past === undefined) return 0;
  const tickMs = past.halfLifeMs / 1000;
  const horizon = cluster.changedAt - (cluster.changedAt % tickMs) + 2 * tickMs;
  const capacity = maxOf(cluster, cluster.root);
  const parts = Object.entries(aged(past, heldBy(contender), horizon - cluster.now)).map(([type, amount]) => {
    const whole = Number(guaranteed[type] || (!isModel(type) && capacity[type]) || 0n);
    return whole === 0 ? 0 : amount / whole;
  });
  return Math.fround(Math.max(0, ...parts));
}

export const pastShareOfUser = (cluster: Cluster, { queue, spec }: Application): number =>
  halfLifeIn(queue) === 0 ? 0 : shareOf(cluster, userIn(queue, spec.user), {});

export const pastShareOfQueue = (cluster: Cluster, queue: Queue): number =>
  shareOf(cluster, asChild(queue), queue.traits.guaranteed);
