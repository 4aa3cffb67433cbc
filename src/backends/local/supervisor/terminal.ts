// A pseudo-terminal. The task has its slave side, and the task's parent the master side.
import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { Writable } from 'node:stream';
import { ReadStream } from 'node:tty';
import { codeOf } from '../../../runtime/errors.js';
import type { Launch, TerminalSize } from './protocol.js';
import { setTerminalSize, unlockSlave } from './system-calls.js';

const { O_RDWR, O_NOCTTY, O_NONBLOCK } = constants;
const USUAL_SIZE = { rows: 24, columns: 80 };
const WRITE_RETRY_MS = 10;
const CTRL_D = 4;

export class Terminal {
  readonly masterFd = openSync('/dev/ptmx', O_RDWR | O_NOCTTY | O_NONBLOCK);
  /** Open until the task has ended: once the last slave closes, Node may drop output that it has not read yet. */
  readonly slaveFd: number;
  readonly output = new ReadStream(this.masterFd);
  /** Node's own writes to a master would block this process while the task does not read. */
  readonly input = new Writable({
    write: (bytes: Buffer, _encoding, done) => {
      if (bytes.length > 0) this.#isInLine = !/[\r\n]/.test(bytes.toString('latin1', bytes.length - 1));
      this.#write(bytes, done);
    },
    // Within a line, Ctrl-D only hands over what has been typed, and it takes a second one to end the input.
    final: (done) => this.#write(Buffer.alloc(this.#isInLine ? 2 : 1, CTRL_D), done),
  }).on('error', () => undefined);
  readonly #slavePath: string;
  #isInLine = false;

  constructor(size: TerminalSize = USUAL_SIZE) {
    try {
      this.#slavePath = unlockSlave(this.masterFd);
      this.slaveFd = openSync(this.#slavePath, O_RDWR | O_NOCTTY);
    } catch (error) {
      this.output.destroy();
      throw error;
    }
    this.resize(size);
  }

  /**
   * Ctrl-C and job control need a controlling terminal, which a session's leader gets by opening one. Node cannot do that
   * between fork and exec, so a shell does. It would drop variables with odd names, such as bash's exported functions.
   */
  controlling(command: readonly string[], env: Launch['env']): string[] {
    const odd = Object.entries(env).flatMap(([name, value]) => (/^[a-z_]\w*$/i.test(name) ? [] : `${name}=${value}`));
    const restore = odd.length > 0 ? ['/usr/bin/env', '--', ...odd] : [];
    return ['/bin/sh', '-c', 'exec "$@" <>"$0" >&0 2>&0', this.#slavePath, ...restore, ...command];
  }

  resize(size: TerminalSize): void {
    if (!this.output.destroyed) setTerminalSize(this.masterFd, size);
  }

  close(): void {
    this.output.destroy();
    closeSync(this.slaveFd);
  }

  #write(bytes: Buffer, done: (error?: Error) => void): void {
    let written = 0;
    try {
      if (this.output.destroyed) throw new Error('The terminal is closed');
      written = writeSync(this.masterFd, bytes);
    } catch (error) {
      if (codeOf(error) !== 'EAGAIN') {
        done(error as Error);
        return;
      }
    }
    if (written === bytes.length) done();
    else setTimeout(() => this.#write(bytes.subarray(written), done), WRITE_RETRY_MS);
  }
}
