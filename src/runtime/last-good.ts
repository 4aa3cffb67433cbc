// What a file last held that the server could use, kept so that a typo and then a restart do not stop it.
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { z } from 'zod';
import { messageOf } from './errors.js';

const copy = z.object({
  /** The file that it stands in for. A file that the server has never accepted has no last good content. */
  source: z.string(),
  queues: z.string().optional(),
  settings: z.record(z.string(), z.string()),
});
export type GoodContent = Omit<z.infer<typeof copy>, 'source'>;

export class LastGood {
  readonly #file: string;
  readonly #source: string;
  readonly #logger: Logger;

  constructor(dataDir: string, kind: 'queues' | 'settings', source: string, logger: Logger) {
    this.#file = join(dataDir, `last-good-${kind}.json`);
    this.#source = source;
    this.#logger = logger;
  }

  async read(): Promise<GoodContent | undefined> {
    try {
      const { source, ...content } = copy.parse(JSON.parse(await readFile(this.#file, 'utf8')));
      return source === this.#source ? content : undefined;
    } catch {
      return undefined;
    }
  }

  /** Call it only while this server holds the data directory, and once at a time. */
  async save(content: GoodContent): Promise<void> {
    if (isDeepStrictEqual(await this.read(), content)) return;
    const draft = `${this.#file}.new`;
    try {
      await writeFile(draft, JSON.stringify({ source: this.#source, ...content }), { mode: 0o600, flush: true });
      await rename(draft, this.#file);
    } catch (error) {
      this.#logger.warn({ file: this.#file, cause: messageOf(error) }, 'the last good configuration cannot be saved');
    }
  }
}
