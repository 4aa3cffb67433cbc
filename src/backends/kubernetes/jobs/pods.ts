// A pod as an attempt of a task: what its owner has asked for since it was made, its state, and how it ended.
import { cancelledTasksOf, type JobChange } from '../../../jobs/model/changes.js';
import type { IndexSet } from '../../../jobs/model/indexes.js';
import type { TaskEnd } from '../../../jobs/model/outcome.js';
import type { JobOutcome, JobState } from '../../../jobs/model/states.js';
import { isOver, type Pod } from '../cluster/model.js';
import { INDEX_LABEL } from '../conventions/index.js';

export type TimeChange = JobChange & { readonly timeLimitMs: number };

/** What a list of changes comes to. */
export interface Controls {
  readonly lastHoldOrRelease: JobChange | undefined;
  readonly timeChange: TimeChange | undefined;
  readonly cancelledTasks: IndexSet;
}

const TIMEOUT_REASONS: readonly (string | undefined)[] = ['DeadlineExceeded', 'ResourceReservationTimeout'];
/** A shell's exit codes. The container runtime calls each of them just `Error`. */
const SHELL_FAILURES: Partial<Record<number, string>> = {
  126: 'a command could not be run',
  127: 'a command was not found',
};

/** All the pods of a Job share its list, so this is worked out once for them. */
const knownControls = new WeakMap<readonly JobChange[], Controls>();

export function controlsOf({ changes }: { readonly changes: readonly JobChange[] }): Controls {
  let controls = knownControls.get(changes);
  if (controls === undefined) {
    controls = {
      lastHoldOrRelease: changes.findLast(({ kind }) => kind === 'hold' || kind === 'release'),
      timeChange: changes.findLast((each): each is TimeChange => each.kind === 'update'),
      cancelledTasks: cancelledTasksOf(changes),
    };
    knownControls.set(changes, controls);
  }
  return controls;
}

/** The user who holds a pod or a Job, given what it said of itself when it was made. */
export function holderOf(
  subject: { readonly changes: readonly JobChange[] },
  made: { readonly user: string; readonly startsHeld: boolean } | undefined,
): string | null {
  const last = controlsOf(subject).lastHoldOrRelease;
  if (last !== undefined) return last.kind === 'hold' ? last.by : null;
  return made?.startsHeld ? made.user : null;
}

export const indexOf = (pod: Pod): number => Number(pod.labels[INDEX_LABEL]);

export function isCancelled(pod: Pod): boolean {
  return pod.changes.length > 0 && controlsOf(pod).cancelledTasks.has(indexOf(pod));
}

/** What it asks for now. Its queue may give it less. */
export function requestedTimeLimitOf(pod: Pod): number | undefined {
  const { timeChange } = controlsOf(pod);
  if (timeChange === undefined) return pod.managed?.timeLimitMs;
  return Math.min(timeChange.timeLimitMs, 1000 * (pod.deadlineSeconds ?? Infinity));
}

export const isSparkExecutor = ({ labels }: Pod): boolean => labels['spark-role'] === 'executor';

/** The one rule for how a pod ended. One that was told to stop has not succeeded, whatever its exit code. */
export function outcomeOf(pod: Pod): JobOutcome | undefined {
  const { phase, wasStopped, stopCause, ending } = pod;
  if (!isOver(pod)) return undefined;
  if (phase === 'Succeeded' && !wasStopped) return 'succeeded';
  if (stopCause !== undefined) return stopCause;
  if (TIMEOUT_REASONS.includes(ending?.reason)) return 'timed-out';
  if (!wasStopped) return 'failed';
  // An executor never exits by itself: its driver deletes it when it has no more work for it.
  return isSparkExecutor(pod) && pod.node !== undefined ? 'succeeded' : 'cancelled';
}

export function stateOf(pod: Pod): JobState {
  const isStopping = pod.isTerminating || pod.stopCause !== undefined;
  return outcomeOf(pod) ?? (pod.node === undefined ? 'waiting' : isStopping ? 'stopping' : 'running');
}

export function endOfPod(pod: Pod, task: number): TaskEnd | undefined {
  const outcome = outcomeOf(pod);
  if (outcome === undefined) return undefined;
  // Where Allot stopped it, the kubelet's reason would name only the means.
  const message = outcome === 'failed' || (outcome === 'timed-out' && !pod.stopCause) ? reasonOf(pod) : null;
  return { task, outcome, endedAt: pod.endedAt ?? null, exitCode: pod.ending?.exitCode ?? null, message };
}

function reasonOf({ ending }: Pod): string | null {
  const { reason, message, exitCode = 0 } = ending ?? {};
  if (reason === 'OOMKilled') return 'it ran out of memory (OOMKilled)';
  if (reason === undefined || reason === 'Error') return message ?? SHELL_FAILURES[exitCode] ?? null;
  return message === undefined ? reason : `${reason}: ${message}`;
}
