// The one rule for how a job ends: it succeeds only if all its tasks do, and otherwise one task speaks for it.
import { taskCountOf, type JobOutcome, type StopCause, type TaskCounts } from './states.js';

/** How a task ended for good. */
export interface TaskEnd {
  readonly task: number;
  readonly outcome: JobOutcome;
  readonly endedAt: number | null;
  /** 128 + n for a signal. */
  readonly exitCode: number | null;
  readonly message: string | null;
}

/** A decision that no task of a job is to start again. The tasks that are left have its outcome. */
export interface Halt {
  readonly outcome: JobOutcome;
  readonly message: string | null;
}

export interface JobEnd extends Halt {
  readonly exitCode: number | null;
}

export function usesARetry(outcome: JobOutcome | null | undefined): boolean {
  return outcome === 'failed' || outcome === 'timed-out' || outcome === 'lost';
}

/** Whether a task, or a gang, returns to the queue after this outcome, having used `failures` retries before it. */
export function runsAgain(
  outcome: JobOutcome,
  failures: number,
  { retries = 0, requeue = true }: { retries?: number | undefined; requeue?: boolean | undefined },
): boolean {
  return outcome === 'preempted' ? requeue : usesARetry(outcome) && failures < retries;
}

/** Why the other members of a gang must stop, now that one has ended so. */
export function fateOfOthers(outcome: JobOutcome): StopCause | undefined {
  if (outcome === 'succeeded') return undefined;
  return outcome === 'preempted' || outcome === 'timed-out' ? outcome : 'cancelled';
}

/**
 * The task that speaks for a job that does not succeed: the lowest index, and a cancelled one only if none went wrong.
 * Members of a gang fail when they lose a peer, so there a preemption explains any failure, and the first failure the rest.
 */
export function culpritOf<End extends TaskEnd>(ends: Iterable<End | undefined>, isGang: boolean): End | undefined {
  const rank = ({ outcome }: End): number => (outcome === 'cancelled' ? 2 : isGang && outcome === 'preempted' ? 0 : 1);
  const compare = (a: End, b: End): number =>
    rank(a) - rank(b) || (isGang ? Number(a.endedAt) - Number(b.endedAt) : 0) || a.task - b.task;
  let culprit: End | undefined;
  for (const end of ends) {
    if (end !== undefined && end.outcome !== 'succeeded' && (!culprit || compare(end, culprit) < 0)) culprit = end;
  }
  return culprit;
}

export function endOfJob(tasks: TaskCounts, culprit: TaskEnd | undefined, isGang: boolean, halt?: Halt): JobEnd {
  const total = taskCountOf(tasks);
  if (total > 0 && tasks.succeeded === total) return { outcome: 'succeeded', exitCode: 0, message: null };
  // A task may answer TERM by exiting with 0, which must not pass for the job's success.
  const exitCode = culprit?.exitCode || null;
  if (halt !== undefined) return { ...halt, exitCode };
  if (culprit === undefined) return { outcome: 'cancelled', exitCode, message: null };
  const message = total === 1 ? culprit.message : isGang ? describeGangEnd(culprit) : describeEnd(tasks, culprit);
  return { outcome: culprit.outcome, exitCode, message };
}

/** In a few words, of an attempt that did not succeed. */
export function causeOf({ outcome, message, exitCode }: TaskEnd): string {
  if (outcome === 'preempted' || outcome === 'cancelled') return outcome;
  return message ?? `exit code ${exitCode ?? 'unknown'}`;
}

function describeGangEnd(culprit: TaskEnd): string | null {
  const isShared = culprit.outcome !== 'failed' && culprit.outcome !== 'lost';
  return isShared ? culprit.message : `task ${culprit.task} ended the gang (${causeOf(culprit)})`;
}

function describeEnd(tasks: TaskCounts, culprit: TaskEnd): string {
  const total = taskCountOf(tasks);
  const count = total - (tasks.succeeded ?? 0);
  const verb = count === tasks.failed ? 'failed' : 'did not succeed';
  return `${count} of ${total} tasks ${verb}; first: task ${culprit.task} (${causeOf(culprit)})`;
}
