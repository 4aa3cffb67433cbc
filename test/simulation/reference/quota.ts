// Shrinking a queue that is over its max.
import {
  fitsLimit,
  isEmpty,
  left,
  minus,
  plus,
  positive,
  sharedTypes,
  sizeOf,
  type Amounts,
  type Total,
} from './amounts.js';
import { optedOut, originates } from './guarantees.js';
import { preempt } from './life-cycle.js';
import { asksOf, isAllocated, isPinned, isStaying, pathOf, timerFor, totalIn, withGangs } from './model.js';
import type { Ask, Cluster, Queue } from './model.js';
import { newerFirst } from './orders.js';

export const isShrinkable = (cluster: Cluster, queue: Queue): boolean =>
  cluster.config.quotaPreemption &&
  !queue.isDynamic &&
  queue.traits.settings.quotaPreemptionDelayMs > 0 &&
  !fitsLimit(totalIn(queue, isAllocated), queue.traits.max);

export function armShrinking(cluster: Cluster, queues: readonly Queue[]): void {
  for (const queue of queues) {
    const since = queue.shrinking?.since ?? cluster.now;
    const at = since + queue.traits.settings.quotaPreemptionDelayMs;
    queue.shrinking = isShrinkable(cluster, queue) ? { ...timerFor(cluster, at), since } : undefined;
  }
}

const keptIn = (queue: Queue): Amounts => totalIn(queue, (ask) => isAllocated(ask) && !ask.termination);

function excess(usage: Amounts, bound: Amounts): Amounts {
  return positive(Object.fromEntries(Object.keys(bound).map((type) => [type, (usage[type] ?? 0n) - bound[type]!])));
}

export function shrink(cluster: Cluster, queue: Queue): void {
  queue.shrinking = undefined;
  const amount: Total = { ...excess(keptIn(queue), queue.traits.max) };
  const overGuarantees = pathOf(queue).map((each) => excess(keptIn(each), each.traits.guaranteed));
  for (const type in amount) {
    const cap = overGuarantees.reduce((most, over) => ((over[type] ?? 0n) > most ? over[type]! : most), 0n);
    if (cap > 0n && cap < amount[type]!) amount[type] = cap;
  }
  takeFrom(cluster, queue, amount);
}

/** Ordinary ones go first, then originators, then those that opted out. */
const protection = (ask: Ask): number => (optedOut(ask) ? 2 : originates(ask));
const isExempt = (queue: Queue): boolean => queue.isLeaf && queue.traits.settings.preemptionPolicy === 'disabled';

function takeFrom(cluster: Cluster, queue: Queue, amount: Amounts): void {
  if (isEmpty(amount) || isExempt(queue)) return;
  const candidates = asksOf(queue.applications, (ask) => isStaying(ask) && !isPinned(ask)).sort(
    (a, b) => protection(a) - protection(b) || a.priority - b.priority || newerFirst(a, b),
  );
  let taken: Amounts = {};
  for (const victim of candidates) {
    const loss = sizeOf(withGangs([victim]));
    if (victim.evicting || sharedTypes(loss, amount).length === 0 || !fitsLimit(plus(taken, loss), amount)) continue;
    taken = plus(taken, loss);
    cluster.note('quota preemption');
    preempt(cluster, victim);
  }
  splitAmongChildren(cluster, queue, left(amount, taken));
}

function splitAmongChildren(cluster: Cluster, parent: Queue, amount: Amounts): void {
  const weights = parent.children
    .filter((child) => !isExempt(child))
    .map((child) => ({ child, size: positive(minus(keptIn(child), child.traits.guaranteed)) }));
  const total = sizeOf(weights);
  for (const { child, size: weight } of weights) {
    const part: Total = {};
    for (const type of sharedTypes(amount, weight)) {
      part[type] = amount[type]! < total[type]! ? (amount[type]! * weight[type]!) / total[type]! : weight[type]!;
    }
    takeFrom(cluster, child, positive(part));
  }
}
