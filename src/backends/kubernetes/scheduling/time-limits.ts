// Ends the pods whose time limit is up. The kubelet is left to do it, through `activeDeadlineSeconds`: unlike a pod that
// is deleted, one that it fails keeps its logs, says why it ended, and counts against its Job's retries.
import { formatDuration } from '../../../resources/duration.js';
import type { Context } from './context.js';
import type { Task } from './task.js';

/** Beyond the pod's grace period. */
const KUBELET_TIMEOUT_MS = 10_000;

/** `giveUp` is called if the deadline cannot be set, or if it has no effect. */
export function endOverdue(context: Context, task: Task, limitMs: number, giveUp: () => void): void {
  const { engine, actions, reporter } = context;
  const { pod } = task;
  const { signal } = (task.ending = new AbortController());
  const ownMs = pod.managed?.timeLimitMs;
  const source =
    ownMs === undefined
      ? `that queue ${task.application?.queue ?? ''} sets`
      : ownMs > limitMs
        ? `that queue ${task.application?.queue ?? ''} allows (it asked for ${formatDuration(ownMs)})`
        : 'that it asked for';
  const message = `It has used up the time limit of ${formatDuration(limitMs)} ${source}, and is being stopped`;
  reporter.podEvent(pod, { type: 'Warning', reason: 'TimeLimitExceeded', message });

  const unlessEnded = (): void => {
    if (!signal.aborted) giveUp();
  };
  const seconds = Math.ceil(limitMs / 1000);
  // The kubelet counts from its own start of the pod, which is later than the engine's.
  const leftMs = Math.max(0, Math.min(pod.startedAt ?? engine.now, engine.now) + 1000 * seconds - engine.now);
  context.later(leftMs + (pod.managed?.gracePeriodMs ?? 0) + KUBELET_TIMEOUT_MS, unlessEnded);
  if (pod.deadlineSeconds !== undefined && pod.deadlineSeconds <= seconds) return;
  void actions.setDeadline(pod, seconds, signal).then((isSet) => {
    if (!isSet) context.run(unlessEnded);
  });
}
