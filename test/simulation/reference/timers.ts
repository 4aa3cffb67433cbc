// Time. There is no queue of deadlines: they are read off the state.
import { timeOutGang } from './gangs.js';
import { hasGuarantee } from './guarantees.js';
import { holdOf } from './jobs.js';
import { becomeOverdue, endState, evict } from './life-cycle.js';
import { asksOf, hasClaim, isPending, pathOf, RESERVATION_LIFE_MS, RESERVE_AFTER_MS, RETRY_MS } from './model.js';
import { subtree, type Ask, type Cluster, type Queue, type Timer } from './model.js';
import { mayPreempt, nextAttemptAt } from './preemption.js';
import { isDisposable, sweep } from './queues.js';
import { shrink } from './quota.js';
import { agePasts } from './shares.js';

const SWEEP_MS = 10_000;

/** The timers whose order within one instant can matter, each with what it does. */
function timersOf(cluster: Cluster): [Timer, () => void][] {
  const timers: [Timer, () => void][] = [];
  for (const application of cluster.applications) {
    if (application.gangTimeout) timers.push([application.gangTimeout, () => timeOutGang(cluster, application)]);
    if (application.stateEnd) timers.push([application.stateEnd, () => endState(cluster, application)]);
    for (const ask of application.asks) {
      if (ask.goneBy) timers.push([ask.goneBy, () => becomeOverdue(cluster, ask)]);
      if (ask.timeUp) timers.push([ask.timeUp, () => enforceTimeLimit(cluster, ask)]);
    }
  }
  for (const queue of subtree(cluster.root))
    if (queue.shrinking) timers.push([queue.shrinking, () => shrinkFromTheTop(cluster, queue)]);
  return timers;
}

function enforceTimeLimit(cluster: Cluster, ask: Ask): void {
  ask.timeUp = undefined;
  if (!ask.evicting) evict(cluster, ask, 'time-limit');
}

function shrinkFromTheTop(cluster: Cluster, queue: Queue): void {
  for (const each of pathOf(queue).reverse())
    if (each.shrinking && each.shrinking.at <= cluster.now) shrink(cluster, each);
}

export function nextDeadline(cluster: Cluster): number {
  const { now, isDeep } = cluster;
  const times = [cluster.sweepAt, ...timersOf(cluster).map(([{ at }]) => at)];
  if (isDeep && cluster.changedAt >= cluster.lastRoundAt) times.push(cluster.lastRoundAt + RETRY_MS);
  for (const { dueAt } of subtree(cluster.root)) if (dueAt) times.push(...dueAt);
  for (const { foreign } of cluster.nodes) for (const { goneBy } of foreign) times.push(goneBy);
  for (const each of cluster.applications) times.push(each.backoffEndsAt);
  for (const ask of asksOf(cluster.applications, isPending)) {
    times.push(ask.createdAt + RESERVE_AFTER_MS, ask.notBefore, ask.claim?.endsAt);
    for (const { drainsAt } of cluster.nodes) if (drainsAt !== undefined) times.push(drainsAt - holdOf(ask) + 1);
    if (ask.reservation !== undefined) times.push(ask.reservation.at + RESERVATION_LIFE_MS);
    if (!isDeep && mayPreempt(cluster, ask) && hasGuarantee(ask.application.queue)) times.push(nextAttemptAt(ask));
  }
  return times.reduce<number>((first, time = Infinity) => (time > now && time < first ? time : first), Infinity);
}

function fireTimers(cluster: Cluster): void {
  const isDue = (time: number | undefined) => time !== undefined && time <= cluster.now;
  for (;;) {
    const [first] = timersOf(cluster)
      .filter(([{ at }]) => isDue(at))
      .sort(([a], [b]) => a.order - b.order);
    if (first === undefined) break;
    first[1]();
  }
  for (const ask of asksOf(cluster.applications, hasClaim)) if (isDue(ask.claim?.endsAt)) ask.claim = undefined;
  for (const node of cluster.nodes.filter(({ foreign }) => foreign.length > 0))
    node.foreign = node.foreign.map((each) => (isDue(each.goneBy) ? { key: each.key, size: each.size } : each));
  for (const queue of subtree(cluster.root).filter(({ dueAt }) => dueAt?.some(isDue))) {
    queue.isDue = true;
    queue.dueAt = queue.dueAt!.filter((time) => !isDue(time));
  }
  if (isDue(cluster.sweepAt)) {
    sweep(cluster.root);
    cluster.sweepAt = undefined;
  }
  planSweep(cluster);
}

export function planSweep(cluster: Cluster): void {
  const { now, startedAt, root } = cluster;
  if (subtree(root).some(isDisposable)) cluster.sweepAt ??= now + SWEEP_MS - ((now - startedAt) % SWEEP_MS);
}

export function advance(cluster: Cluster, end: number): void {
  if (end === cluster.now || timersOf(cluster).some(([{ at }]) => at <= cluster.now)) fireTimers(cluster);
  while (cluster.now < end) {
    const next = Math.min(end, nextDeadline(cluster));
    agePasts(cluster, next - cluster.now);
    cluster.now = next;
    fireTimers(cluster);
  }
}
