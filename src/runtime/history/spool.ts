// The records that the store has yet to confirm, on disk, so that neither a crash nor a long outage loses them.
// They are appended to segment files. A sealed segment is stored in one transaction, and then removed.
import { mkdirSync, readdirSync } from 'node:fs';
import { appendFile, mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import type { SpooledBatch } from '../../history/recording/spooled.js';
import { codeOf, messageOf } from '../errors.js';

export const RECORDS_PER_SEGMENT = 2000;
const SEGMENT_BYTES = 4 * 2 ** 20;
const MOST_GIB = 4;
const SEGMENT_NAME = /^(\d{12})\.([\w-]+)\.jsonl$/;
/** Each line begins with its count, so that a segment can be measured without being parsed. */
const RECORD_COUNTS = /^\{"records":(\d+)/gm;

export interface Segment {
  readonly file: string;
  /** The server that wrote it. */
  readonly writer: string;
  records: number;
  /** How much of it is in its file. */
  bytes: number;
  /** The lines that are not in its file yet. */
  unsaved: string;
}

export class Spool {
  /** How many records it holds. */
  size = 0;
  /** Why the last attempt to write to it failed. */
  problem: string | null = null;
  readonly #directory: string;
  readonly #writer: string;
  readonly #logger: Logger;
  /** Oldest first. All are sealed but `#open`, which is the last. */
  readonly #segments: Segment[] = [];
  readonly #unsaved = new Set<Segment>();
  #open: Segment | undefined;
  #lastNumber = 0;
  #bytes = 0;
  #lastOperation: Promise<unknown> = Promise.resolve();

  constructor(directory: string, writer: string, logger: Logger) {
    this.#directory = directory;
    this.#writer = writer;
    this.#logger = logger;
  }

  get sealed(): readonly Segment[] {
    return this.#segments.filter((segment) => segment !== this.#open);
  }

  /** Takes up what earlier servers have left. Call it first, and only once no other server uses the directory. */
  inherit(): void {
    try {
      mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
      for (const name of readdirSync(this.#directory).sort()) {
        const [, number, writer] = SEGMENT_NAME.exec(name) ?? [];
        if (writer === undefined) continue;
        this.#lastNumber = Number(number);
        const segment = this.#addSegment(name, writer);
        void this.#inTurn(async () => {
          const lines = await readFile(segment.file, 'latin1').catch(() => '');
          const records = [...lines.matchAll(RECORD_COUNTS)].reduce((sum, [, count]) => sum + Number(count), 0);
          this.#grow(segment, records, lines.length);
        });
      }
    } catch (error) {
      this.#noteProblem(messageOf(error));
    }
  }

  /** It is on disk after the next `save` that succeeds, and is read back even if none does. */
  add(batch: SpooledBatch, records: number): void {
    const number = (): string => String(++this.#lastNumber).padStart(12, '0');
    const segment = (this.#open ??= this.#addSegment(`${number()}.${this.#writer}.jsonl`, this.#writer));
    // The line break comes first, to end whatever a failed write has left.
    segment.unsaved += `\n${JSON.stringify({ records, ...batch })}`;
    this.#unsaved.add(segment);
    this.#grow(segment, records, 0);
    if (segment.records >= RECORDS_PER_SEGMENT || segment.bytes >= SEGMENT_BYTES) this.seal();
  }

  seal(): void {
    this.#open = undefined;
  }

  /** Resolves to whether all that was added is on disk. */
  save(): Promise<boolean> {
    return this.#inTurn(async () => {
      try {
        for (const segment of [...this.#unsaved]) await this.#append(segment);
        return true;
      } catch (error) {
        this.#noteProblem(messageOf(error));
        // Not its parents: a data directory that has been removed must not come back half made.
        if (codeOf(error) === 'ENOENT') await mkdir(this.#directory, { mode: 0o700 }).catch(() => undefined);
        return false;
      }
    });
  }

  /** Resolves to nothing if its file cannot be read. */
  read(segment: Segment): Promise<string | undefined> {
    return this.#inTurn(async () => {
      try {
        const hasFile = segment.bytes > 0 || segment.writer !== this.#writer;
        return (hasFile ? await readFile(segment.file, 'utf8') : '') + segment.unsaved;
      } catch (error) {
        if (!['ENOENT', 'EIO', 'EACCES', 'EISDIR'].includes(codeOf(error))) throw error;
        this.#logger.error({ cause: messageOf(error) }, 'Spooled records of history cannot be read, and are dropped');
        return undefined;
      }
    });
  }

  remove(segment: Segment): Promise<void> {
    return this.#inTurn(async () => {
      // A file that stays is stored again by the next server, which changes nothing.
      await rm(segment.file).catch(() => undefined);
      this.#segments.splice(this.#segments.indexOf(segment), 1);
      this.#unsaved.delete(segment);
      this.#grow(segment, -segment.records, -segment.bytes);
    });
  }

  async #append(segment: Segment): Promise<void> {
    if (this.#bytes >= MOST_GIB * 2 ** 30) throw new Error(`it holds ${MOST_GIB} GiB, which is its limit`);
    const lines = segment.unsaved;
    // While the store keeps up, a segment is gone within a second, and a sync would only compete with the store's own.
    await appendFile(segment.file, lines, { mode: 0o600, flush: this.#segments.length > 1 });
    segment.unsaved = segment.unsaved.slice(lines.length);
    if (segment.unsaved === '') this.#unsaved.delete(segment);
    this.#grow(segment, 0, lines.length);
    this.problem = null;
  }

  #addSegment(name: string, writer: string): Segment {
    const segment = { file: join(this.#directory, name), writer, records: 0, bytes: 0, unsaved: '' };
    this.#segments.push(segment);
    return segment;
  }

  #grow(segment: Segment, records: number, bytes: number): void {
    segment.records += records;
    segment.bytes += bytes;
    this.size += records;
    this.#bytes += bytes;
  }

  #noteProblem(cause: string): void {
    if (this.problem === null) {
      this.#logger.error({ directory: this.#directory, cause }, 'History cannot be spooled; records wait in memory');
    }
    this.problem = cause;
  }

  /** One at a time, so that a segment is never read or removed in the middle of an append. */
  #inTurn<Result>(operation: () => Promise<Result>): Promise<Result> {
    const result = this.#lastOperation.then(operation);
    this.#lastOperation = result.catch(() => undefined);
    return result;
  }
}
