import type { Configuration } from '../../../config/index.js';
import { TaskThread } from '../../../runtime/task-thread.js';
import { HttpError } from '../http/send.js';
import type * as Tasks from './worker-main.js';
import type { WrittenPartitions } from './written.js';

/** Twice what a ConfigMap can hold. */
export const MAX_VALIDATED_BYTES = 2 * 2 ** 20;
const MOST_PENDING = 32;
const WORKER_FILE = 'api/yunikorn/config/worker-main.js';

/** Reads YAML on another thread. */
export class ConfigReader {
  readonly #written = new WeakMap<Configuration, Promise<WrittenPartitions>>();
  readonly #thread = new TaskThread<typeof Tasks>(WORKER_FILE);
  #pending = 0;

  /** Validation needs no token, so this bounds how many texts are held in memory at once. */
  async withinLimit<Result>(action: () => Promise<Result>): Promise<Result> {
    if (this.#pending >= MOST_PENDING)
      throw new HttpError(503, `${MOST_PENDING} configurations are being checked already; try again`);
    this.#pending++;
    try {
      return await action();
    } finally {
      this.#pending--;
    }
  }

  firstErrorIn(text: string): Promise<string | undefined> {
    return this.#thread.run('firstError', text);
  }

  asWritten(configuration: Configuration): Promise<WrittenPartitions> {
    const known = this.#written.get(configuration);
    if (known !== undefined) return known;
    const reading = this.#thread.run('writtenPartitions', configuration.text);
    this.#written.set(configuration, reading);
    reading.catch(() => this.#written.delete(configuration));
    return reading;
  }

  close(): void {
    this.#thread.close();
  }
}
