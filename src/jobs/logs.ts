// Reads and follows a task's output, from one attempt to the next.
import { Refusal } from '../runtime/callers.js';
import { skipBytes } from '../runtime/skip-bytes.js';
import type { Executor, LogReader } from './executor.js';
import { tasksOf } from './model/changes.js';
import { isLive } from './model/states.js';
import type { JobRecord, TaskAttempt } from './records.js';
import type { LogRequest } from './service.js';
import type { JobTable } from './store/job-table.js';
import { attemptsOf, findJob, launchOf } from './store/queries.js';
import type { Store } from './store/store.js';
import { noSuchTask, taskStatesOf } from './views.js';
import type { Watch } from './watch.js';

/** Only while someone follows a running task. Unlike a file watch, it cannot run into a limit of the system's. */
const GROWTH_CHECK_MS = 100;

interface Parts {
  readonly store: Store;
  readonly table: JobTable;
  readonly executor: Executor;
}

interface TaskHistory {
  readonly attempts: readonly TaskAttempt[];
  readonly mayStartAgain: boolean;
}

export class Logs {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async open(job: JobRecord, request: LogRequest, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    const { indexes } = tasksOf(job.options);
    const { task = indexes.ranges[0]?.first ?? 0, attempt, follow = false, offset = 0 } = request;
    if (!indexes.has(task)) throw noSuchTask(job.id, task, indexes);
    const { attempts } = await this.#historyOf(job.id, task);
    if (!follow && attempt !== undefined && attempt > attempts.length) {
      throw new Refusal(
        'not-found',
        `Task ${task} of job ${job.id} has no attempt ${attempt}; it has had ${attempts.length}`,
      );
    }
    const first = attempt ?? Math.max(attempts.length, 1);
    return follow
      ? skipBytes(this.#follow(job, task, first, attempt ?? Infinity, signal), offset)
      : this.#read(job, attempts.slice(0, first), offset, signal);
  }

  /** Of the last of the attempts. */
  async *#read(
    job: JobRecord,
    attempts: readonly TaskAttempt[],
    offset: number,
    signal: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    if (attempts.length === 0) return;
    const reader = await this.#readerOf(job, attempts, offset);
    try {
      yield* reader.readNew(signal);
    } finally {
      await reader.close();
    }
  }

  async *#follow(
    job: JobRecord,
    task: number,
    first: number,
    last: number,
    signal: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    const watch = this.#parts.table.watch(job.id, task, signal);
    try {
      for (let number = first; number <= last && !signal.aborted;) {
        const { attempts, mayStartAgain } = await this.#historyOf(job.id, task);
        const attempt = attempts[number - 1];
        if (attempt) {
          yield* this.#followAttempt(await this.#readerOf(job, attempts.slice(0, number), 0), attempt, watch, signal);
          number++;
        } else if (mayStartAgain) await watch.next();
        else return;
      }
    } finally {
      watch.close();
    }
  }

  /** A log is closed before its attempt's end is reported, so one more read after that news gets the last byte. */
  async *#followAttempt(
    reader: LogReader,
    attempt: TaskAttempt,
    watch: Watch,
    signal: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    try {
      for (let isOpen = attempt.outcome === null; isOpen;) {
        yield* reader.readNew(signal);
        const hasNews = await watch.next(GROWTH_CHECK_MS);
        if (signal.aborted) return;
        if (!hasNews) continue;
        const { attempts } = await this.#historyOf(attempt.jobId, attempt.task);
        isOpen = attempts[attempt.number - 1]?.outcome === null;
      }
      yield* reader.readNew(signal);
    } finally {
      await reader.close();
    }
  }

  #historyOf(jobId: string, task: number): Promise<TaskHistory> {
    return this.#parts.store.read(async (db) => {
      const job = await findJob(db, jobId);
      const attempts = await attemptsOf(db, jobId, task, task);
      return { attempts, mayStartAgain: isLive(taskStatesOf(job)(task, attempts.at(-1))) };
    });
  }

  async #readerOf(job: JobRecord, attempts: readonly TaskAttempt[], offset: number): Promise<LogReader> {
    const launch = await this.#parts.store.read((db) => launchOf(db, job.id));
    const [attempt, earlier] = [attempts.at(-1) as TaskAttempt, attempts.slice(0, -1)];
    return this.#parts.executor.openLog({ job, launch, attempt, earlier, offset });
  }
}
