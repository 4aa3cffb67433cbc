// Lists a job's tasks. A task has no row of its own, so one in a given state is found by reading through them.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { TaskDetail, TaskFilter } from '../../../jobs/service.js';
import type { Store } from '../store/store.js';
import { attemptsOf } from './ledger.js';
import { findJob } from './queries.js';
import { taskCountsOf, tasksOf } from './views.js';

/** Few enough that other requests and scheduling get their turn between reads. */
const TASKS_PER_READ = 1000;

export async function findTasks(
  store: Store,
  id: string,
  { offset, limit, states }: TaskFilter,
): Promise<TaskDetail[]> {
  if (!states?.length) return (await readTasks(store, id, offset, limit)).tasks;
  const found: TaskDetail[] = [];
  for (let first = offset; ; first += TASKS_PER_READ) {
    const { tasks, counts } = await readTasks(store, id, first, TASKS_PER_READ);
    found.push(...tasks.filter(({ state }) => states.includes(state)));
    const most = states.reduce((sum, state) => sum + (counts[state] ?? 0), 0);
    if (found.length >= Math.min(limit, most) || tasks.length < TASKS_PER_READ) return found.slice(0, limit);
    await nextTurn();
  }
}

function readTasks(store: Store, id: string, first: number, count: number) {
  return store.read(async (db) => {
    const row = await findJob(db, id);
    const end = Math.min(first + count, row.task_count);
    return { tasks: tasksOf(row, await attemptsOf(db, row.id, first, end), first, end), counts: taskCountsOf(row) };
  });
}
