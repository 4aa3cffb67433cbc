// Tells the diagnostics what becomes of jobs outside the engine. Every user may read these.
import { describeChange, nameJobs, sentence } from '../diagnostics/wording/index.js';
import type { Runtime } from '../runtime/runtime.js';
import type { LiveJob } from './live-job.js';
import type { JobChange } from './model/changes.js';
import { hasEnded } from './model/lifecycle.js';
import { causeOf, usesARetry } from './model/outcome.js';
import type { TaskAttempt } from './records.js';

export class Notices {
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** The engine reports a preemption, and the job's end a cancellation. */
  attemptEnded(job: LiveJob, attempt: TaskAttempt): void {
    if (!hasEnded(attempt) || !usesARetry(attempt.outcome)) return;
    const { task, number, outcome, node } = attempt;
    const message = `Attempt ${number} ended as ${outcome}: ${causeOf(attempt)}`;
    this.#runtime.notice({ level: 'warn', message, application: factsOf(job), key: String(task), node });
  }

  gangReturned(job: LiveJob): void {
    this.#tell(job, 'info', 'The whole gang has stopped, and waits to run again');
  }

  jobMoved(job: LiveJob, from: string): void {
    this.#tell(job, 'warn', `The job was moved from ${from} to ${job.queue}, as the configuration has changed`);
  }

  priorityCut(job: LiveJob, priority: number): void {
    const asked = job.options.priority ?? 0;
    this.#tell(job, 'warn', `Its priority of ${asked} counts as ${priority}, the allot.priority.max of ${job.queue}`);
  }

  jobAwaitsOthers(job: LiveJob): void {
    this.#tell(job, 'info', `Waits: it runs only after ${nameJobs(Array.from(job.awaited, ({ id }) => id))}`);
  }

  jobChanged(job: LiveJob, change: JobChange): void {
    this.#tell(job, 'info', sentence(describeChange(change)).slice(0, -1));
  }

  jobEnded(job: LiveJob): void {
    const { state, message } = job.progress(this.#runtime.date());
    const level = state === 'succeeded' || state === 'cancelled' ? 'info' : 'warn';
    this.#tell(job, level, `The job ended as ${state}${message === null ? '' : `: ${message}`}`);
  }

  #tell(job: LiveJob, level: 'info' | 'warn', message: string): void {
    this.#runtime.notice({ level, message, application: factsOf(job) });
  }
}

function factsOf({ id, account, queue }: LiveJob): { id: string; user: string; queue: string } {
  return { id, user: account.name, queue };
}
