// Reads and follows a task's output from one attempt to the next, and attaches clients to tasks that take input.
import type { Account } from '../runtime/accounts.js';
import { Refusal } from '../runtime/callers.js';
import type { Executor, LogReader } from './executor.js';
import { tasksOf } from './model/changes.js';
import { isLive } from './model/states.js';
import type { JobRecord, TaskAttempt } from './records.js';
import type { AttachRequest, InputReceipt, Log, LogRequest, TaskInput } from './service.js';
import { noteInput, type JobTable } from './store/job-table.js';
import { attemptsOf, findJob, inputOf, launchOf } from './store/queries.js';
import type { Store } from './store/store.js';
import { noSuchTask, taskStatesOf } from './views.js';
import type { Watch } from './watch.js';

/** Only while someone follows a running task. Unlike a file watch, it cannot run into a limit of the system's. */
const GROWTH_CHECK_MS = 100;
const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 10;

interface Parts {
  readonly store: Store;
  readonly table: JobTable;
  readonly executor: Executor;
}

interface TaskHistory {
  readonly attempts: readonly TaskAttempt[];
  readonly mayStartAgain: boolean;
}

interface Followed {
  readonly jobId: string;
  readonly task: number;
  readonly first: number;
  readonly last: number;
  readonly offset: number;
  /** Of the last of the attempts. */
  readonly readerOf: (attempts: readonly TaskAttempt[]) => LogReader;
}

export class Logs {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** `reader` is who asks, unless that is the server's owner. */
  async open(job: JobRecord, request: LogRequest, reader: Account | undefined, signal: AbortSignal): Promise<Log> {
    const { indexes } = tasksOf(job.options);
    const { task = indexes.ranges[0]?.first ?? 0, attempt, follow = false, tail, stream } = request;
    if (!indexes.has(task)) throw noSuchTask(job.id, task, indexes);
    const { attempts } = await this.#historyOf(job.id, task);
    if (!follow && attempt !== undefined && attempt > attempts.length)
      throw noSuchAttempt(job, task, attempt, attempts);
    const first = attempt ?? Math.max(attempts.length, 1);
    const launch = await this.#parts.store.read((db) => launchOf(db, job.id));
    const readerOf: Followed['readerOf'] = (upTo) => {
      const [attempt, earlier] = [upTo.at(-1) as TaskAttempt, upTo.slice(0, -1)];
      return this.#parts.executor.openLog({ job, launch, attempt, earlier, stream, reader });
    };
    const read: LogReader =
      first > attempts.length
        ? () => Promise.resolve({ bytes: new Uint8Array(), size: 0 })
        : readerOf(attempts.slice(0, first));
    // This first read also finds what would have to be refused, before any of the answer has been sent.
    const { size } = await read(0, 0);
    const offset = Math.max(request.offset ?? 0, tail === undefined ? 0 : await startOfTail(read, size, tail, signal));
    const chunks = follow
      ? this.#follow({ jobId: job.id, task, first, last: attempt ?? Infinity, offset, readerOf }, signal)
      : readFrom(read, offset, signal);
    return Object.assign(chunks, { offset });
  }

  /** Resolves once the attempt has begun. */
  async attach(job: JobRecord, request: AttachRequest, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    const { executor, table } = this.#parts;
    if (!executor.attach) throw takesNoInput();
    const { task } = await this.#inputOf(job);
    const watch = table.watch(job.id, task, signal);
    try {
      for (;;) {
        const { attempts, mayStartAgain } = await this.#historyOf(job.id, task);
        const number = request.attempt ?? Math.max(attempts.length, 1);
        const attempt = attempts[number - 1];
        if (attempt) return executor.attach(attempt, request.offset ?? 0, signal);
        if (!mayStartAgain || signal.aborted) throw noSuchAttempt(job, task, number, attempts);
        await watch.next();
      }
    } finally {
      watch.close();
    }
  }

  async sendInput(job: JobRecord, { attempt: asked, ...input }: TaskInput): Promise<InputReceipt> {
    const { executor, store } = this.#parts;
    if (!executor.sendInput) throw takesNoInput();
    const { task, hasHadAny } = await this.#inputOf(job);
    if (input.data && !hasHadAny) store.record((db) => noteInput(db, job.id));
    const { attempts } = await this.#historyOf(job.id, task);
    const number = asked ?? Math.max(attempts.length, 1);
    const attempt = attempts[number - 1];
    if (!attempt) throw noSuchAttempt(job, task, number, attempts);
    return executor.sendInput(attempt, input);
  }

  async #inputOf({ id, options }: JobRecord): Promise<{ task: number; hasHadAny: boolean }> {
    const { kind, hasHadAny } = await this.#parts.store.read((db) => inputOf(db, id));
    if (kind === undefined) throw new Refusal('conflict', `Job ${id} was submitted without input`);
    return { task: tasksOf(options).indexes.ranges[0]?.first ?? 0, hasHadAny };
  }

  /** The offset counts through all the attempts. */
  async *#follow(followed: Followed, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const { jobId, task, first, last, readerOf } = followed;
    const watch = this.#parts.table.watch(jobId, task, signal);
    try {
      for (let [number, offset] = [first, followed.offset]; number <= last && !signal.aborted;) {
        const { attempts, mayStartAgain } = await this.#historyOf(jobId, task);
        const attempt = attempts[number - 1];
        if (attempt) {
          const size = yield* this.#followAttempt(readerOf(attempts.slice(0, number)), attempt, offset, watch, signal);
          [number, offset] = [number + 1, Math.max(0, offset - size)];
        } else if (mayStartAgain) await watch.next();
        else return;
      }
    } finally {
      watch.close();
    }
  }

  /** A log is closed before its attempt's end is reported, so one more read after that news gets the last byte. */
  async *#followAttempt(
    read: LogReader,
    attempt: TaskAttempt,
    offset: number,
    watch: Watch,
    signal: AbortSignal,
  ): AsyncGenerator<Uint8Array, number> {
    let position = offset;
    for (let isOpen = attempt.outcome === null; isOpen && !signal.aborted;) {
      position = Math.max(position, yield* readFrom(read, position, signal));
      if (!(await watch.next(GROWTH_CHECK_MS))) continue;
      const { attempts } = await this.#historyOf(attempt.jobId, attempt.task);
      isOpen = attempts[attempt.number - 1]?.outcome === null;
    }
    return yield* readFrom(read, position, signal);
  }

  #historyOf(jobId: string, task: number): Promise<TaskHistory> {
    return this.#parts.store.read(async (db) => {
      const job = await findJob(db, jobId);
      const attempts = await attemptsOf(db, jobId, task, task);
      return { attempts, mayStartAgain: isLive(taskStatesOf(job)(task, attempts.at(-1))) };
    });
  }
}

/** Reads up to the size that the log has at first, since it may grow faster than it is read. Returns where it ended. */
async function* readFrom(read: LogReader, offset: number, signal: AbortSignal): AsyncGenerator<Uint8Array, number> {
  let [position, end] = [offset, Infinity];
  while (position < end && !signal.aborted) {
    const { bytes, size } = await read(position, Math.min(CHUNK_BYTES, end - position));
    if (bytes.length === 0) return Math.min(position, size);
    [position, end] = [position + bytes.length, Math.min(end, size)];
    yield bytes;
  }
  return position;
}

/** Reads backwards, so its cost goes by the size of the lines and not of the log. */
async function startOfTail(read: LogReader, size: number, lines: number, signal: AbortSignal): Promise<number> {
  if (lines === 0) return size;
  // A newline at the very end starts no line.
  for (let [end, left] = [size - 1, lines]; end > 0 && !signal.aborted; end -= CHUNK_BYTES) {
    const start = Math.max(0, end - CHUNK_BYTES);
    const { bytes } = await read(start, end - start);
    for (let at = bytes.length; at > 0 && (at = bytes.lastIndexOf(NEWLINE, at - 1)) >= 0;) {
      if (--left === 0) return start + at + 1;
    }
  }
  return 0;
}

function noSuchAttempt({ id }: JobRecord, task: number, number: number, attempts: readonly TaskAttempt[]): Refusal {
  return new Refusal('not-found', `Task ${task} of job ${id} has no attempt ${number}; it has had ${attempts.length}`);
}

function takesNoInput(): Refusal {
  return new Refusal('unsupported', 'This server runs no commands, so its jobs take no input');
}
