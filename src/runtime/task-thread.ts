import { Piscina } from 'piscina';

/** The exports of a worker's file. Each takes one argument. */
type TaskTable = Record<string, (input: never) => unknown>;

export interface ThreadOptions {
  /** The thread's `workerData`. */
  readonly data?: unknown;
  /** How long the thread outlives its last task. */
  readonly idleMs?: number;
  readonly heapMb?: number;
}

const IDLE_MS = 30_000;
const HEAP_MB = 2048;

/**
 * Calls the exports of a module on another thread, in order, so that they cannot stall scheduling. The thread starts
 * with the first call. An error keeps only its message, stack and cause on the way back.
 */
export class TaskThread<Tasks extends TaskTable> {
  readonly #pool: Piscina;
  #lastTask: Promise<unknown> = Promise.resolve();

  /** `file` is a path within dist/: a thread runs compiled code, also when the caller is loaded from its source. */
  constructor(file: string, { data, idleMs = IDLE_MS, heapMb = HEAP_MB }: ThreadOptions = {}) {
    this.#pool = new Piscina({
      filename: new URL(`../../dist/${file}`, import.meta.url).href,
      workerData: data,
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: idleMs,
      resourceLimits: { maxOldGenerationSizeMb: heapMb },
      execArgv: [],
      // The default blocks the thread between tasks, which would leave its database connection unattended.
      atomics: 'disabled',
      recordTiming: false,
    });
    // The thread has failed while it ran no task. One that waits for it to start must fail too.
    this.#pool.on('error', () => this.close());
  }

  run<Name extends keyof Tasks & string>(
    name: Name,
    input: Parameters<Tasks[Name]>[0],
  ): Promise<Awaited<ReturnType<Tasks[Name]>>> {
    // Piscina replaces a thread that has died only when it is handed a task, so tasks are handed over one at a time.
    const result = this.#lastTask.then(() => this.#pool.run(input, { name }));
    this.#lastTask = result.catch(() => undefined);
    return result;
  }

  /** Ends the thread, and fails the task that it is running. */
  close(): void {
    void this.#pool.destroy();
  }
}
