// What is done to a job after its submission. Its spec is never rewritten: how it stands now follows from these.
import { IndexSet, parseArray, parseIndexes, type TaskArray } from './indexes.js';
import type { JobOptions, JobUpdate } from './spec.js';

export type JobAction =
  | { readonly kind: 'hold' | 'release' }
  | ({ readonly kind: 'update' } & JobUpdate)
  /** Without `tasks`, the whole job. */
  | { readonly kind: 'cancel'; readonly tasks?: string | undefined };

export type JobChange = JobAction & {
  readonly at: number;
  readonly by: string;
  /** Whether that user administers the job's queue, and so may pass its limits. */
  readonly isByAdministrator: boolean;
};

export interface Submitted {
  readonly user: string;
  readonly options: JobOptions;
  readonly changes: readonly JobChange[];
}

export interface CurrentOptions extends JobOptions {
  readonly heldBy: string | null;
  /** Whether an administrator set these, so that the queue's maximum does not cut them. */
  readonly isPriorityGranted: boolean;
  readonly isTimeGranted: boolean;
}

export function currentOptionsOf({ user, options, changes }: Submitted): CurrentOptions {
  const now = { ...options, heldBy: options.hold ? user : null, isPriorityGranted: false, isTimeGranted: false };
  for (const change of changes) {
    if (change.kind === 'hold' || change.kind === 'release') now.heldBy = change.kind === 'hold' ? change.by : null;
    if (change.kind !== 'update') continue;
    const { name, queue, priority, timeLimitMs, isByAdministrator } = change;
    if (name !== undefined) now.name = name;
    // What one queue's administrator has granted does not hold in another queue.
    if (queue !== undefined) Object.assign(now, { queue, isPriorityGranted: false, isTimeGranted: false });
    if (priority !== undefined) Object.assign(now, { priority, isPriorityGranted: isByAdministrator });
    if (timeLimitMs !== undefined) Object.assign(now, { timeLimitMs, isTimeGranted: isByAdministrator });
  }
  return now;
}

/** The tasks that the job has. */
export function tasksOf({ gang, array, onlyTasks }: Pick<JobOptions, 'gang' | 'array' | 'onlyTasks'>): TaskArray {
  const whole = parseArray(gang ?? array ?? 1);
  return onlyTasks === undefined ? whole : { ...whole, indexes: parseIndexes(onlyTasks) };
}

export function cancelledTasksOf(changes: readonly JobChange[]): IndexSet {
  const lists = changes.flatMap((change) => (change.kind === 'cancel' ? (change.tasks ?? []) : []));
  return new IndexSet(lists.flatMap((list) => parseIndexes(list).ranges).sort((a, b) => a.first - b.first));
}
