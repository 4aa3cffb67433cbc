import { closeSync, existsSync, fdatasyncSync, fstatSync, mkdirSync, openSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf } from '../../../runtime/errors.js';
import { notice } from './launcher.js';

const LONGEST_TAIL = 1024 * 1024;

/**
 * Keeps the start and the end of a task's output, since the end is where a failure shows. The file only ever grows, so
 * it can be followed: past the cap, the end waits in memory until the task is over.
 */
export class CappedLog {
  readonly #path: string;
  #fd: number;
  readonly #tailBytes: number;
  #headRoom: number;
  /** A ring, in which byte n of the overflow is at n modulo its length. */
  #tail: Buffer | undefined;
  #overflow = 0;
  /** How much output the disk has refused since the last notice of that. */
  #unwritten = 0;

  constructor(path: string, limitBytes: number) {
    this.#path = path;
    this.#fd = createLog(path);
    this.#tailBytes = Math.min(LONGEST_TAIL, Math.ceil(limitBytes / 4));
    this.#headRoom = limitBytes - this.#tailBytes;
  }

  write(bytes: Buffer): void {
    const head = bytes.subarray(0, this.#headRoom);
    this.#headRoom -= head.length;
    this.#append(head);
    if (head.length < bytes.length) this.#holdBack(bytes.subarray(head.length));
  }

  /** Says in the log what it has lost to the disk, or by being removed. Returns false if that cannot be written yet. */
  reportLoss(): boolean {
    try {
      const { nlink, size } = fstatSync(this.#fd);
      if (nlink === 0) {
        const removed = this.#fd;
        this.#fd = createLog(this.#path);
        this.#unwritten += size;
        closeSync(removed);
      }
    } catch (error) {
      // If the data directory itself is gone, there is nowhere left to say it.
      return codeOf(error) === 'ENOENT';
    }
    return this.#writeNoticeOfLoss();
  }

  /** Returns false, and has to be called again later, while the log lacks a notice of lost output. */
  close({ flush }: { flush: boolean }): boolean {
    if (this.#tail) this.#appendTail(this.#tail);
    this.#tail = undefined;
    if (!this.reportLoss()) return false;
    try {
      if (flush) fdatasyncSync(this.#fd);
      closeSync(this.#fd);
    } catch (error) {
      console.error(error);
    }
    return true;
  }

  #writeNoticeOfLoss(): boolean {
    if (this.#unwritten === 0) return true;
    const line = noticeOnItsOwnLine(`${this.#unwritten} bytes could not be written to the disk`);
    if (this.#tryToWrite(line) === 0) this.#unwritten = 0;
    return this.#unwritten === 0;
  }

  #holdBack(bytes: Buffer): void {
    const ring = (this.#tail ??= Buffer.alloc(this.#tailBytes));
    const wasWhole = this.#overflow <= ring.length;
    for (let offset = 0; offset < bytes.length;) {
      const copied = bytes.copy(ring, this.#overflow % ring.length, offset);
      offset += copied;
      this.#overflow += copied;
    }
    if (wasWhole && this.#overflow > ring.length) {
      this.#append(
        noticeOnItsOwnLine(`the log is at its size limit; the last ${ring.length} bytes follow when the task ends`),
      );
    }
  }

  #appendTail(ring: Buffer): void {
    if (this.#overflow <= ring.length) {
      this.#append(ring.subarray(0, this.#overflow));
      return;
    }
    this.#append(notice(`${this.#overflow - ring.length} bytes were left out`));
    const oldest = this.#overflow % ring.length;
    this.#append(Buffer.concat([ring.subarray(oldest), ring.subarray(0, oldest)]));
  }

  /** A full disk costs the task its output, not its life. The notice stands where the output is missing. */
  #append(bytes: Buffer): void {
    if (bytes.length === 0) return;
    const refused = this.#writeNoticeOfLoss() ? this.#tryToWrite(bytes) : bytes.length;
    this.#unwritten += refused;
  }

  /** Returns how many bytes the disk refused. */
  #tryToWrite(bytes: Buffer): number {
    let written = 0;
    try {
      while (written < bytes.length) written += writeSync(this.#fd, bytes, written);
    } catch {
      // The caller accounts for the rest.
    }
    return bytes.length - written;
  }
}

function noticeOnItsOwnLine(text: string): Buffer {
  return Buffer.concat([Buffer.from('\n'), notice(text)]);
}

/** With `recursive`, mkdir would try for ever once the working directory has been removed. */
function createLog(path: string): number {
  for (const directory of [dirname(dirname(path)), dirname(path)]) {
    if (!existsSync(directory)) mkdirSync(directory, { mode: 0o700 });
  }
  return openSync(path, 'w', 0o600);
}
