// Stored jobs as callers see them.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Refusal } from '../runtime/callers.js';
import { cancelledTasksOf, currentOptionsOf, tasksOf } from './model/changes.js';
import type { IndexSet } from './model/indexes.js';
import { stateOfTask } from './model/lifecycle.js';
import type { Launch } from './model/spec.js';
import type { JobState } from './model/states.js';
import { timesOf } from './model/times.js';
import type { JobRecord, TaskAttempt } from './records.js';
import type { AttemptDetail, JobDetail, JobSummary, TaskDetail, TaskFilter } from './service.js';
import { attemptsOf, findJob } from './store/queries.js';
import type { Store } from './store/store.js';

/** Few enough that other requests and scheduling get their turn between reads. */
const TASKS_PER_READ = 1000;
const LONGEST_LIST = 60;

/** `command` is null for a caller who may not see it. */
export function summaryOf(job: JobRecord, command: readonly string[] | null, now: number): JobSummary {
  const { id, user, submittedAt, status } = job;
  const { queue, state, tasks, startedAt, endedAt, exitCode, message } = status;
  const { name = null, priority = 0, resources, gpuModels, gpuMemoryBytes, heldBy } = currentOptionsOf(job);
  return {
    ...{ id, name, user, queue, state, priority, resources, tasks, submittedAt, startedAt, endedAt, exitCode, message },
    ...{ gpuModels, gpuMemoryBytes },
    ...timesOf({ ...status, submittedAt }, now),
    heldBy: endedAt === null ? heldBy : null,
    reason: null,
    command,
  };
}

/** `launch` is undefined for a caller who may not see it. */
export function detailOf(job: JobRecord, launch: Launch | undefined, now: number): JobDetail {
  const options = currentOptionsOf(job);
  const { timeLimitMs = null, gang = null, retries = 0, requeue = true, retryOf = null } = options;
  const { signal = null, graceMs = null } = options;
  const [after = [], afterAny = [], afterFailure = []] = [options.after, options.afterAny, options.afterFailure].map(
    (ids) => [...new Set(ids)],
  );
  const { indexes, throttle = null } = tasksOf(options);
  const { cwd = null, env = null, output = null, errorOutput = null } = launch ?? {};
  return {
    ...summaryOf(job, launch?.command ?? null, now),
    ...{ timeLimitMs: job.status.timeLimitMs, requestedTimeLimitMs: timeLimitMs, indexes: String(indexes), throttle },
    ...{ gang, after, afterAny, afterFailure, retries, requeue, retryOf, signal, graceMs, changes: job.changes },
    ...{ cwd, env, output, errorOutput },
  };
}

/** Gives the state of any task of the job, from its last attempt. */
export function taskStatesOf(job: JobRecord): (task: number, last: TaskAttempt | undefined) => JobState {
  const cancelled = cancelledTasksOf(job.changes);
  const otherwise = job.status.halt?.outcome ?? 'waiting';
  return (task, last) => stateOfTask(last, cancelled.has(task) ? 'cancelled' : otherwise);
}

/** A task has no row of its own, so one in a given state is found by reading through them. */
export async function findTasks(store: Store, id: string, filter: TaskFilter): Promise<TaskDetail[]> {
  const { limit, states = [] } = filter;
  const found: TaskDetail[] = [];
  const count = states.length === 0 ? Math.min(limit, TASKS_PER_READ) : TASKS_PER_READ;
  for (let first = filter.offset; ;) {
    const { job, tasks } = await readTasks(store, id, first, count);
    found.push(...tasks.filter(({ state }) => states.length === 0 || states.includes(state)));
    const most = states.reduce((sum, state) => sum + (job.status.tasks[state] ?? 0), 0);
    const isEnough = found.length >= (states.length === 0 ? limit : Math.min(limit, most));
    if (isEnough || tasks.length < count) return found.slice(0, limit);
    first = (tasks.at(-1)?.index ?? 0) + 1;
    await nextTurn();
  }
}

function readTasks(store: Store, id: string, first: number, count: number) {
  return store.read(async (db) => {
    const job = await findJob(db, id);
    const byTask = new Map<number, TaskAttempt[]>();
    let last = first;
    for (last of tasksOf(job.options).indexes.from(first)) if (byTask.set(last, []).size === count) break;
    for (const attempt of await attemptsOf(db, job.id, first, last)) byTask.get(attempt.task)?.push(attempt);
    const stateOf = taskStatesOf(job);
    const tasks = Array.from(byTask, ([index, own]): TaskDetail => {
      return { index, state: stateOf(index, own.at(-1)), attempts: own.map(attemptDetailOf) };
    });
    return { job, tasks };
  });
}

function attemptDetailOf(attempt: TaskAttempt): AttemptDetail {
  const { number, outcome, startedAt, endedAt, exitCode, signal, gpus, devices } = attempt;
  return { number, outcome, startedAt, endedAt, exitCode, signal, gpus, devices };
}

export function noSuchTask(id: string, task: number, tasks: IndexSet): Refusal {
  const list = String(tasks);
  const shown = list.length > LONGEST_LIST ? `${list.slice(0, list.lastIndexOf(',', LONGEST_LIST))} and more` : list;
  const has = tasks.size === 1 ? `only task ${list}` : `tasks ${shown.replace(/^(\d+)-(\d+)$/, '$1 to $2')}`;
  return new Refusal('not-found', `Job ${id} has no task ${task}; it has ${has}`);
}
