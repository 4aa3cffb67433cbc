// Tells the diagnostics what becomes of jobs outside the engine. Every user may read these.
import { nameJobs } from '../../../diagnostics/wording/index.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { AttemptRow } from '../store/schema.js';
import { causeOf, type LiveJob } from './live-job.js';

export class Notices {
  readonly #runtime: Runtime;
  readonly #node: string;

  constructor(runtime: Runtime, node: string) {
    this.#runtime = runtime;
    this.#node = node;
  }

  /** The engine reports a preemption, and the job's end a cancellation. */
  attemptEnded(job: LiveJob, attempt: AttemptRow): void {
    const { task, number, outcome } = attempt;
    if (outcome !== 'failed' && outcome !== 'timed-out' && outcome !== 'lost') return;
    this.#runtime.notice({
      level: 'warn',
      message: `Attempt ${number} ended as ${outcome}: ${causeOf(attempt)}`,
      application: factsOf(job),
      key: String(task),
      node: this.#node,
    });
  }

  gangReturned(job: LiveJob): void {
    const message = 'The whole gang has stopped, and waits to run again';
    this.#runtime.notice({ level: 'info', message, application: factsOf(job) });
  }

  jobMoved(job: LiveJob, from: string): void {
    const message = `The job was moved from ${from} to ${job.queue}, as the configuration has changed`;
    this.#runtime.notice({ level: 'warn', message, application: factsOf(job) });
  }

  priorityCut(job: LiveJob, priority: number): void {
    const message = `Its priority of ${job.row.priority} counts as ${priority}, the allot.priority.max of ${job.queue}`;
    this.#runtime.notice({ level: 'warn', message, application: factsOf(job) });
  }

  jobAwaitsOthers(job: LiveJob): void {
    const message = `Waits: it runs only after ${nameJobs(Array.from(job.awaited, ({ id }) => id))}`;
    this.#runtime.notice({ level: 'info', message, application: factsOf(job) });
  }

  jobEnded(job: LiveJob): void {
    const { state, message } = job.progress(Date.now());
    this.#runtime.notice({
      level: state === 'succeeded' || state === 'cancelled' ? 'info' : 'warn',
      message: `The job ended as ${state}${message === null ? '' : `: ${message}`}`,
      application: factsOf(job),
    });
  }
}

function factsOf({ id, row, queue }: LiveJob): { id: string; user: string; queue: string } {
  return { id, user: row.user, queue };
}
