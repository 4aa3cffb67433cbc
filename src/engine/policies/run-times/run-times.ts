// Learns run times in every queue, and answers how long an ask is likely to run. A prediction never ends a task.
import { timeLimitOf, type Ask } from '../../model/ask.js';
import type { ReleaseCause } from '../../public/events.js';
import type { TaskKind } from '../../public/run-times.js';
import { RunTimePredictor, type Run } from './predictor.js';

export function kindOf(ask: Ask): TaskKind {
  return {
    user: ask.application.record.user,
    timeLimitMs: ask.phase === 'allocated' ? (ask.deadline?.limitMs ?? 0) : timeLimitOf(ask),
    resources: ask.asked.resources,
    gangSize: ask.gang?.size ?? 1,
  };
}

/** A service and a node's daemon run until they are stopped, so how long they ran says nothing of any job. */
export function endsByItself({ isEndless, requiredNode }: Ask): boolean {
  return !isEndless && requiredNode === undefined;
}

/**
 * Call it as an allocation ends, while it still has its deadline. Returns whether that adds a job to the user's record.
 * A run counts if it ended by itself, was cancelled or reached its limit, and if the engine has seen all of it.
 */
export function learnFrom(allocation: Ask, cause: ReleaseCause): boolean {
  const { application, deadline, evicting = cause } = allocation;
  if (evicting !== 'stopped' && evicting !== 'time-limit') return false;
  if (allocation.hasRunBefore || allocation.isPlaceholder || !endsByItself(allocation)) return false;
  const ranMs = Math.min(application.world.clock.now - allocation.startedAt, deadline?.limitMs ?? Infinity);
  const predictor = application.partition.stateOf(RunTimePredictor);
  const run = predictor.learn(kindOf(allocation), application.sequence, ranMs, application.runSlot as Run | undefined);
  application.runSlot = run;
  return run.tasks === 1;
}

/**
 * For how long the task is likely to run in all, if it has run for `ranMs` so far. That is at most its time limit.
 * Without one, it is Infinity for a placeholder, a service or a daemon, and while no job at all has finished.
 */
export function likelyRunMs(ask: Ask, ranMs = 0): number {
  const kind = kindOf(ask);
  if (ask.isPlaceholder || !endsByItself(ask)) return kind.timeLimitMs || Infinity;
  return ask.application.partition.stateOf(RunTimePredictor).predict(kind, ranMs);
}

/** Never before now. A task that has outrun its prediction gets a new one. */
export function likelyEndOf(allocation: Ask): number {
  const { startedAt, termination } = allocation;
  const { now } = allocation.application.world.clock;
  if (termination !== undefined) return termination === 'overdue' ? Infinity : now;
  return Math.max(now, startedAt + likelyRunMs(allocation, now - startedAt));
}
