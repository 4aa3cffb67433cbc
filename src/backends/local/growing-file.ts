import { open, type FileHandle } from 'node:fs/promises';
import type { LogReader } from '../../jobs/executor.js';
import { codeOf } from '../../runtime/errors.js';

const CHUNK_BYTES = 64 * 1024;

/** A file that may not be there yet, which counts as empty. */
export class GrowingFile implements LogReader {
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
