// The first sentence of an answer.
import { jobNamed, type WordingContext } from './context.js';
import { count, numberOf, spanOf } from './units.js';

interface JobStatus {
  readonly id: string;
  readonly queue: string;
  readonly state: string;
  readonly submittedAt: number;
  readonly tasks: { readonly waiting?: number; readonly running?: number };
  readonly message: string | null;
}

export function headlineOf(
  { id, queue, state, submittedAt, tasks, message }: JobStatus,
  context: WordingContext,
): string {
  const job = jobNamed(id, context);
  const { waiting = 0, running = 0 } = tasks;
  if (waiting === 0) return `${job} is not waiting; its state is ${state}${message === null ? '' : `: ${message}`}`;
  if (running > 0) return `${job} has ${count(running, 'task')} running in ${queue}, and ${numberOf(waiting)} waiting`;
  return `${job} is waiting in ${queue}, ${spanOf(context.now - submittedAt)} after it was submitted`;
}

interface Forecast {
  readonly queue: string;
  readonly createsQueue: boolean;
  readonly tasks: number;
  readonly tasksStartingNow: number;
}

export function headlineOfDryRun({ queue, createsQueue, tasks, tasksStartingNow }: Forecast): string {
  const landing = `the job would go to ${queue}${createsQueue ? ', a new queue,' : ''}`;
  if (tasksStartingNow === 0) return `${landing} and would have to wait`;
  if (tasksStartingNow === tasks) return `${landing} and would start now`;
  return `${landing} and would start now, with room for ${numberOf(tasksStartingNow)} of its ${count(tasks, 'task')}`;
}
