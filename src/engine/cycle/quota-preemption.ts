// Quota preemption shrinks a queue that is over its maximum towards it, and never past it. It is rare, so it counts in bigint.
import { candidatesIn } from '../ledger/evictable.js';
import { newestFirst, type Ask } from '../model/ask.js';
import { aboutQueue, type Queue } from '../model/queue.js';
import { lossFrom } from '../model/whole-gang.js';
import { preempt } from './eviction.js';

function isOverMax({ budget }: Queue): boolean {
  return budget.max.types.some((type) => budget.max.roomAbove(budget.used, type) < 0);
}

/** Call it after a reload, or after a charge that skipped the checks. A deadline that is set keeps its start. */
export function armIfOverMax(queue: Queue): void {
  const { clock } = queue.partition.world;
  const since = queue.overMax?.since ?? clock.now;
  const delayMs = queue.settings.quotaPreemptionDelayMs;
  disarm(queue);
  const applies = queue.partition.config.quotaPreemption && queue.config !== undefined && queue.parent !== undefined;
  if (applies && delayMs > 0 && isOverMax(queue)) {
    queue.overMax = { since, timer: clock.set(Math.max(clock.now, since + delayMs), shrinkFromTheTop, queue) };
  }
}

export function clearIfWithinMax(leaf: Queue): void {
  for (let queue: Queue | undefined = leaf; queue !== undefined; queue = queue.parent) {
    if (queue.overMax !== undefined && !isOverMax(queue)) disarm(queue);
  }
}

export function disarm(queue: Queue): void {
  queue.overMax?.timer.cancel();
  queue.overMax = undefined;
}

/** Ancestors that are due go first, since their victims may be enough for the queue too. */
export function shrinkFromTheTop({ lineage, partition }: Queue): void {
  for (const queue of lineage.toReversed()) {
    if (queue.overMax === undefined || queue.overMax.timer.at > partition.world.clock.now) continue;
    disarm(queue);
    shrinkToMax(queue);
  }
}

/** By the index of the type. */
type Excess = Map<number, bigint>;

function shrinkToMax(queue: Queue): void {
  const excess: Excess = new Map();
  for (const type of queue.budget.max.types) {
    const amount = stayingUsage(queue, type) - (boundOn(queue, 'max', type) ?? 0n);
    const overGuarantee = queue.lineage.map((above) => usageOverGuarantee(above, type) ?? 0n).reduce(larger);
    if (amount > 0n) excess.set(type, overGuarantee > 0n ? smaller(amount, overGuarantee) : amount);
  }
  takeFrom(queue, excess);
  const { events, types } = queue.partition.world;
  const amount = Object.fromEntries(
    Array.from(excess, ([type, over]) => [types.nameOf(type), types.amountOf(type, over)]),
  );
  if (excess.size > 0) events.push({ kind: 'queue-shrunk', ...aboutQueue(queue), amount });
}

function takeFrom(queue: Queue, whole: Excess): void {
  if (whole.size === 0) return;
  const excess = queue.settings.preemptionPolicy === 'disabled' ? whole : takeVictims(queue, whole);
  const children = [...queue.children.values()].filter((child) => !isExempt(child));
  const parts = children.map((): Excess => new Map());
  for (const [type, amount] of excess) {
    const weights = children.map((child) => weightOf(child, type));
    const total = weights.reduce((sum, weight) => sum + weight, 0n);
    weights.forEach((weight, index) => {
      const part = weight > 0n ? smaller(weight, (amount * weight) / total) : 0n;
      if (part > 0n) parts[index]?.set(type, part);
    });
  }
  children.forEach((child, index) => takeFrom(child, parts[index] ?? new Map<number, bigint>()));
}

function isExempt(queue: Queue): boolean {
  return queue.children.size === 0 && queue.settings.preemptionPolicy === 'disabled';
}

/** What the child holds beyond its guarantee. */
function weightOf(child: Queue, type: number): bigint {
  return larger(0n, usageOverGuarantee(child, type) ?? stayingUsage(child, type));
}

/** Takes from the queue's own applications, and returns what is left to take. */
function takeVictims(leaf: Queue, excess: Excess): Excess {
  const left = new Map(excess);
  for (const candidate of candidatesIn(leaf).sort(leastMissedFirst)) {
    if (candidate.evicting !== undefined) continue;
    const loss = lossFrom(candidate);
    const taken = [...left].map(([type, amount]) => [type, amount, BigInt(loss.of(type))] as const);
    if (taken.some(([, amount, size]) => size > amount) || taken.every(([, , size]) => size === 0n)) continue;
    for (const [type, amount, size] of taken) left.set(type, amount - size);
    preempt(candidate, undefined);
  }
  return left;
}

function leastMissedFirst(a: Ask, b: Ask): number {
  const protection = (ask: Ask): number => (ask.isPreemptible ? Number(ask.isOriginator) : 2);
  return protection(a) - protection(b) || a.priority - b.priority || newestFirst(a, b);
}

function stayingUsage({ budget }: Queue, type: number): bigint {
  return budget.used.exactly(type) - budget.leaving.exactly(type) - budget.overdue.exactly(type);
}

function usageOverGuarantee(queue: Queue, type: number): bigint | undefined {
  const guarantee = boundOn(queue, 'guaranteed', type);
  return guarantee === undefined ? undefined : stayingUsage(queue, type) - guarantee;
}

function boundOn(queue: Queue, which: 'max' | 'guaranteed', type: number): bigint | undefined {
  const bound = which === 'max' ? queue.budget.max : queue.guaranteed;
  return bound.of(type) === Infinity ? undefined : bound.exactly(type);
}

const larger = (a: bigint, b: bigint): bigint => (a > b ? a : b);
const smaller = (a: bigint, b: bigint): bigint => (a < b ? a : b);
