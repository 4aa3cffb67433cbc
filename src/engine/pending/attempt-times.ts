// When a pending ask may look for victims: by itself in a short backlog, and in its leaf's rounds in a deep one.
import type { Ask } from '../model/ask.js';
import { RETRY_INTERVAL_MS } from '../model/clock.js';
import type { Queue } from '../model/queue.js';
import { waitingGangOf } from '../model/whole-gang.js';
import { pendingOf, workOf } from './pending-queue.js';

/** When the ask may first look for victims, guarantees aside. Infinity if it may not. */
export function firstAttemptAt(ask: Ask): number {
  const { partition, leaf } = ask.application;
  const mayPreempt = ask.mayPreempt && ask.requiredNode === undefined && !ask.hasClaim && partition.config.preemption;
  return mayPreempt ? ask.createdAt + leaf.settings.preemptionDelayMs : Infinity;
}

export function nextAttemptAt(ask: Ask): number {
  return Math.max(firstAttemptAt(ask), (ask.attemptedAt ?? -Infinity) + RETRY_INTERVAL_MS);
}

/** Makes the leaf due for a round of preemption at that time. All that falls within one second shares a timer. */
export function bookRound(leaf: Queue, time: number): void {
  const { clock } = leaf.partition.world;
  const work = workOf(leaf);
  const { roundTimers } = work;
  const at = Math.ceil(time / 1000) * 1000;
  if (time <= clock.now || at === Infinity || at === work.lastBooked || roundTimers.has(at)) return;
  work.lastBooked = at;
  const makeDue = (): void => {
    roundTimers.delete(at);
    pendingOf(leaf.partition).dueLeaves.add(leaf);
  };
  roundTimers.set(at, clock.set(at, makeDue, undefined));
}

/** A gang's attempt counts for all its waiting members, whichever of them leads it next. */
export function noteAttempt(ask: Ask, at: number): void {
  for (const member of waitingGangOf(ask)?.pending ?? [ask]) {
    member.attemptedAt = at;
    ask.application.world.changed?.add(member);
  }
}

/** While nothing changes, no attempt can succeed. Those that the engine has slept through are booked as made. */
export function retry(ask: Ask): void {
  const { clock } = ask.application.world;
  if (ask.attemptedAt !== undefined && clock.isQuietSince(ask.attemptedAt)) {
    const missed = Math.ceil((clock.now - ask.attemptedAt) / RETRY_INTERVAL_MS) - 1;
    noteAttempt(ask, ask.attemptedAt + missed * RETRY_INTERVAL_MS);
  }
  const dueAt = nextAttemptAt(ask);
  if (dueAt > clock.now) ask.retry = clock.setRetry(dueAt, retry, ask);
  else ask.ring();
}

/**
 * An ask in a leaf that may not preempt is spared its hopeless attempts. Call this before that may change: it books
 * those attempts as made, so that the next falls where it would have.
 */
export function bookHopelessAttempts(ask: Ask): void {
  const { leaf, world } = ask.application;
  const overdueMs = world.clock.now - nextAttemptAt(ask);
  if (ask.phase !== 'pending' || leaf.mayPreempt || overdueMs < 0) return;
  ask.attemptedAt = world.clock.now - (overdueMs % RETRY_INTERVAL_MS);
}
