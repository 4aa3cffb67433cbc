// What has been done to a job since it was submitted.
import type { JobChange } from '../../jobs/model/changes.js';
import { formatDuration } from '../../resources/duration.js';
import { count, listOf, spanOf } from './units.js';

const CHANGES_NAMED = 5;
const LONGEST_TASK_LIST = 40;

/** `alice set its priority to 5`. */
export function describeChange(change: JobChange): string {
  const user = `user ${change.by}`;
  if (change.kind === 'cancel') {
    const { tasks } = change;
    if (tasks === undefined) return `${user} cancelled it`;
    if (tasks.length > LONGEST_TASK_LIST) return `${user} cancelled some of its tasks`;
    return `${user} cancelled ${/^\d+$/.test(tasks) ? 'task' : 'tasks'} ${tasks}`;
  }
  if (change.kind !== 'update') return `${user} ${change.kind === 'hold' ? 'held' : 'released'} it`;
  const { name, queue, priority, timeLimitMs } = change;
  const settings = [
    name !== undefined && `its name to ${JSON.stringify(name)}`,
    queue !== undefined && `its queue to ${queue}`,
    priority !== undefined && `its priority to ${priority}`,
    timeLimitMs !== undefined && `its time limit to ${formatDuration(timeLimitMs)}`,
  ].filter((setting) => setting !== false);
  return settings.length === 0 ? `${user} left it as it was` : `${user} set ${listOf(settings)}`;
}

/** The latest few, oldest first. */
export function describeChanges(changes: readonly JobChange[], now: number): string[] {
  const named = changes.slice(-CHANGES_NAMED).map((each) => `${spanOf(now - each.at)} ago, ${describeChange(each)}`);
  const earlier = changes.length - named.length;
  return earlier > 0
    ? [`${count(earlier, 'earlier change')} to it ${earlier === 1 ? 'is' : 'are'} left out`, ...named]
    : named;
}
