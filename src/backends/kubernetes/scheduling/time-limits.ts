// Changes the time limits of running pods, and ends those whose limit is up. The kubelet is left to end them, through
// `activeDeadlineSeconds`: unlike a pod that is deleted, one that it fails keeps its logs and counts against its Job's
// retries. That field can only ever be lowered, so Allot sets it at the last moment.
import { formatDuration, formatUtc } from '../../../resources/duration.js';
import { BINDING_NOTES, formatTimeAnswer } from '../conventions/index.js';
import { controlsOf, requestedTimeLimitOf, type TimeChange } from '../jobs/pods.js';
import type { Application } from './application.js';
import type { Context } from './context.js';
import type { Task } from './task.js';

/** Beyond the pod's grace period. */
const KUBELET_TIMEOUT_MS = 10_000;

export const maxGraceOf = ({ engine }: Context, { application }: Task): number =>
  engine.maxGraceIn(application?.queue ?? '');

/** `giveUp` is called if the deadline cannot be set. If it has no effect in time, it is called with no grace left. */
export function endOverdue(context: Context, task: Task, limitMs: number, giveUp: (graceMs?: number) => void): void {
  const { engine, actions, reporter } = context;
  const { pod } = task;
  const { signal } = (task.ending = new AbortController());
  pod.stopCause ??= 'timed-out';
  const ownMs = requestedTimeLimitOf(pod);
  const source =
    ownMs === undefined
      ? `that queue ${task.application?.queue ?? ''} sets`
      : ownMs > limitMs
        ? `that queue ${task.application?.queue ?? ''} allows (it asked for ${formatDuration(ownMs)})`
        : 'that it asked for';
  const message = `It has used up the time limit of ${formatDuration(limitMs)} ${source}, and is being stopped`;
  reporter.podEvent(pod, { type: 'Warning', reason: 'TimeLimitExceeded', message });

  const unlessEnded = (graceMs?: number): void => {
    if (!signal.aborted) giveUp(graceMs);
  };
  const seconds = Math.ceil(limitMs / 1000);
  // The kubelet counts from its own start of the pod, which is later than the engine's.
  const leftMs = Math.max(0, Math.min(pod.startedAt ?? engine.now, engine.now) + 1000 * seconds - engine.now);
  const graceMs = Math.min(pod.managed?.gracePeriodMs ?? 0, maxGraceOf(context, task));
  context.later(leftMs + graceMs + KUBELET_TIMEOUT_MS, () => unlessEnded(0));
  if (pod.deadlineSeconds !== undefined && pod.deadlineSeconds <= seconds) return;
  void actions.setDeadline(pod, seconds, signal).then((isSet) => {
    if (!isSet) context.run(() => unlessEnded());
  });
}

/** Grants a new limit to all the running pods that the task's latest change is for, or to none of them. */
export function decideTimeChange(context: Context, { pod, application }: Task): void {
  const change = controlsOf(pod).timeChange;
  // Until the engine runs, it has no plan that an extension could be checked against.
  if (change === undefined || application?.state !== 'admitted' || !context.runtime.isRunning) return;
  const [decided, { at, timeLimitMs }] = [(application.decidedTimeChanges ??= new WeakSet()), change];
  if (decided.has(change)) return;
  decided.add(change);
  const running = [...application.tasks].filter((task) => {
    const ask = context.engine.askOf(application.id, task.pod.uid);
    const isRunning = task.node !== undefined && ask?.node !== undefined && !task.isPlaceholder;
    return isRunning && controlsOf(task.pod).timeChange === change && task.pod.timeAnswer?.at !== at;
  });
  const isStaying = ({ pod, ending }: Task): boolean => ending === undefined && !pod.isTerminating;
  const refusal = objectionTo(context, application, change, running.filter(isStaying));
  if (refusal !== undefined) context.recorder?.refused(application, change);
  for (const task of running) {
    const isGranted = refusal === undefined && isStaying(task);
    if (isGranted && context.engine.setTimeLimit(application.id, timeLimitMs, task.pod.uid).ok) {
      task.grantedMs = timeLimitMs;
    }
    task.timeAnswer = { at, refusal };
    context.touch(task);
  }
}

/** It is written on pods, so it names no other job. */
function objectionTo(
  { engine }: Context,
  { id, queue = '' }: Application,
  { timeLimitMs }: TimeChange,
  tasks: readonly Task[],
): string | undefined {
  if (tasks.some(({ pod }) => (pod.placedAt ?? engine.now) + timeLimitMs <= engine.now)) {
    return "it would end the job at once, as it counts from a task's start";
  }
  const [extended, ...others] = tasks.filter(({ pod }) => {
    return timeLimitMs > (engine.askOf(id, pod.uid)?.timeLimitMs ?? Infinity);
  });
  if (extended === undefined) return undefined;
  if (tasks.some(({ pod }) => 1000 * (pod.deadlineSeconds ?? Infinity) < timeLimitMs)) {
    return 'its pods have a lower activeDeadlineSeconds, which Kubernetes never raises';
  }
  const most = engine.timeLimitIn(queue, timeLimitMs) ?? Infinity;
  if (most < timeLimitMs) return `it is above ${formatDuration(most)}, the allot.time.max of ${queue}`;
  const outcome = engine.checkTimeLimit(id, timeLimitMs, others.length === 0 ? extended.pod.uid : undefined);
  if (outcome.ok) return undefined;
  if (outcome.plannedStart === undefined) return outcome.message;
  return `it would delay another job, which is planned to start at ${formatUtc(outcome.plannedStart.at)} UTC`;
}

/** Call it for a pod that is seen bound. Until then the bind could still overwrite the granted limit. */
export function sendTimeAnswer({ actions }: Context, task: Task): void {
  const { pod, timeAnswer, grantedMs } = task;
  if (timeAnswer === undefined) return;
  task.timeAnswer = undefined;
  task.answering?.abort('superseded');
  task.answering = new AbortController();
  const notes = {
    [BINDING_NOTES.timeAnswer]: formatTimeAnswer(timeAnswer),
    ...(grantedMs && { [BINDING_NOTES.grantedSeconds]: String(grantedMs / 1000) }),
  };
  void actions.annotate(pod, notes, task.answering.signal);
}
