// Reads and follows the logs that the keeper writes.
import { open, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../../runtime/errors.js';
import type { LogRequest } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import { skipBytes } from '../../../runtime/skip-bytes.js';
import type { AttemptRow, JobRow } from '../store/schema.js';
import type { Store } from '../store/store.js';
import { logPathOf } from './attempts.js';
import { attemptsOf, type Ledger } from './ledger.js';
import { findJob } from './queries.js';
import { taskState } from './views.js';
import type { Watch } from './watch.js';

const CHUNK_BYTES = 64 * 1024;
/** Only while someone follows a running task. Unlike a file watch, it cannot run into a limit of the system's. */
const GROWTH_CHECK_MS = 100;

interface TaskHistory {
  readonly attempts: readonly AttemptRow[];
  readonly mayStartAgain: boolean;
}

export class Logs {
  readonly #dataDir: string;
  readonly #store: Store;
  readonly #ledger: Ledger;

  constructor(dataDir: string, store: Store, ledger: Ledger) {
    this.#dataDir = dataDir;
    this.#store = store;
    this.#ledger = ledger;
  }

  async open(job: JobRow, request: LogRequest, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    const { task = 0, attempt, follow = false, offset = 0 } = request;
    if (task >= job.task_count) {
      const tasks = job.task_count === 1 ? 'only task 0' : `tasks 0 to ${job.task_count - 1}`;
      throw new Refusal('not-found', `Job ${job.id} has no task ${task}; it has ${tasks}`);
    }
    const { attempts } = await this.#historyOf(job.id, task);
    if (!follow && attempt !== undefined && attempt > attempts.length) {
      throw new Refusal(
        'not-found',
        `Task ${task} of job ${job.id} has no attempt ${attempt}; it has had ${attempts.length}`,
      );
    }
    const first = attempt ?? Math.max(attempts.length, 1);
    return follow
      ? skipBytes(this.#follow(job.id, task, first, attempt ?? Infinity, signal), offset)
      : this.#read(attempts[first - 1], offset, signal);
  }

  async *#read(attempt: AttemptRow | undefined, offset: number, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    if (!attempt) return;
    const file = this.#fileOf(attempt, offset);
    try {
      yield* file.readNew(signal);
    } finally {
      await file.close();
    }
  }

  async *#follow(
    jobId: number,
    task: number,
    first: number,
    last: number,
    signal: AbortSignal,
  ): AsyncGenerator<Uint8Array> {
    const watch = this.#ledger.watch(jobId, task, signal);
    try {
      for (let number = first; number <= last && !signal.aborted;) {
        const { attempts, mayStartAgain } = await this.#historyOf(jobId, task);
        const attempt = attempts[number - 1];
        if (attempt) {
          yield* this.#followAttempt(attempt, watch, signal);
          number++;
        } else if (mayStartAgain) await watch.next();
        else return;
      }
    } finally {
      watch.close();
    }
  }

  /** The keeper closes a log before it reports the end, so one more read after that news gets the last byte. */
  async *#followAttempt(attempt: AttemptRow, watch: Watch, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const file = this.#fileOf(attempt);
    try {
      for (let isOpen = attempt.outcome === null; isOpen;) {
        yield* file.readNew(signal);
        const hasNews = await watch.next(GROWTH_CHECK_MS);
        if (signal.aborted) return;
        if (!hasNews) continue;
        const { attempts } = await this.#historyOf(attempt.job_id, attempt.task);
        isOpen = attempts[attempt.number - 1]?.outcome === null;
      }
      yield* file.readNew(signal);
    } finally {
      await file.close();
    }
  }

  #historyOf(jobId: number, task: number): Promise<TaskHistory> {
    return this.#store.read(async (db) => {
      const job = await findJob(db, String(jobId));
      const attempts = await attemptsOf(db, jobId, task, task + 1);
      return { attempts, mayStartAgain: ['waiting', 'running', 'stopping'].includes(taskState(job, attempts.at(-1))) };
    });
  }

  #fileOf(attempt: AttemptRow, offset = 0): GrowingFile {
    return new GrowingFile(join(this.#dataDir, logPathOf(attempt)), offset);
  }
}

/** A file that may not be there yet, which counts as empty. */
class GrowingFile {
  readonly #path: string;
  #handle: FileHandle | undefined;
  #position: number;

  constructor(path: string, position: number) {
    this.#path = path;
    this.#position = position;
  }

  async *readNew(signal: AbortSignal): AsyncGenerator<Uint8Array> {
    this.#handle ??= await open(this.#path).catch((error: unknown) => {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw error;
    });
    while (this.#handle && !signal.aborted) {
      const { buffer, bytesRead } = await this.#handle.read({
        buffer: Buffer.allocUnsafe(CHUNK_BYTES),
        position: this.#position,
      });
      if (bytesRead === 0) return;
      this.#position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  async close(): Promise<void> {
    await this.#handle?.close();
  }
}
