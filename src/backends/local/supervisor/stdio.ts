// The three standard descriptors of a task: pipes, the files that its job names, or a terminal. All are opened by the
// task's parent, which runs as the task's user.
import { closeSync, constants, fstatSync, mkdirSync, openSync, readSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { dirname } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { describeError } from '../programs.js';
import { CannotStart, type FileSizes, type TaskObserver } from './launcher.js';
import { isShortage } from './processes.js';
import type { Launch, OutputFile } from './protocol.js';
import { makePipe } from './system-calls.js';
import { Terminal } from './terminal.js';

const { O_WRONLY, O_CREAT, O_APPEND, O_TRUNC, O_NONBLOCK, O_NOCTTY } = constants;
/** The most that Linux lets an ordinary user's pipe hold. */
const PIPE_CAPACITY = 1024 * 1024;

export class Stdio {
  terminal: Terminal | undefined;
  input: Writable | undefined;
  readonly #files: { output?: number; error?: number } = {};
  /** The task's ends of pipes. While this process holds them too, neither side sees the other close. */
  readonly #childEnds: number[] = [];
  #output: { readonly fd: number; readonly stream: Readable } | undefined;

  /** Returns the task's descriptors. Call `close` even if it throws. */
  open({ input, terminalSize, output, errorOutput }: Launch): ('ignore' | number)[] {
    if (input === 'terminal') {
      const terminal = (this.terminal = new Terminal(terminalSize));
      this.input = terminal.input;
      this.#output = { fd: terminal.masterFd, stream: terminal.output };
      return [terminal.slaveFd, terminal.slaveFd, terminal.slaveFd];
    }
    const stdout = output ? (this.#files.output = openOutput(output)) : this.#pipeOutput();
    const stderr = errorOutput ? (this.#files.error = openOutput(errorOutput)) : stdout;
    return [input ? this.#pipeInput() : 'ignore', stdout, stderr];
  }

  closeChildEnds(): void {
    for (const fd of this.#childEnds.splice(0)) closeSync(fd);
  }

  /** Of those that are regular files. */
  sizes(): FileSizes {
    return { output: sizeOf(this.#files.output), error: sizeOf(this.#files.error) };
  }

  /** Someone who has named a file will look there for why the task did not start. */
  tellFile(line: Buffer): void {
    const fd = this.#files.error ?? this.#files.output;
    try {
      if (fd !== undefined) writeSync(fd, line);
    } catch {
      // The log has the same line.
    }
  }

  /** Returns a function that delivers what is left. It cannot wait for the end: a stranger may have been handed the pipe. */
  copyOutput(observer: Pick<TaskObserver, 'output'>): () => void {
    if (!this.#output) return () => undefined;
    const { fd, stream } = this.#output;
    stream.on('error', () => stream.destroy());
    stream.on('data', (bytes: Buffer) => {
      stream.pause();
      observer.output(bytes, () => stream.resume());
    });
    return () => {
      // Each read hands what the stream has buffered to the listener above.
      while (stream.read() !== null);
      if (!stream.destroyed) for (const bytes of readWaiting(fd)) observer.output(bytes, () => undefined);
    };
  }

  close(): void {
    this.closeChildEnds();
    this.input?.destroy();
    this.#output?.stream.destroy();
    this.terminal?.close();
    for (const fd of Object.values(this.#files)) {
      try {
        closeSync(fd);
      } catch {
        // NFS reports a failed write of the task's here, and closes the file all the same.
      }
    }
  }

  #pipeOutput(): number {
    const { readFd, writeFd } = makePipe();
    this.#childEnds.push(writeFd);
    this.#output = { fd: readFd, stream: new Socket({ fd: readFd, readable: true, writable: false }) };
    return writeFd;
  }

  #pipeInput(): number {
    const { readFd, writeFd } = makePipe();
    this.#childEnds.push(readFd);
    // The callback of each write hears of a task that has closed its input.
    this.input = new Socket({ fd: writeFd, readable: false, writable: true }).on('error', () => undefined);
    return readFd;
  }
}

/** Each write goes to the end, so that tasks which share the file do not overwrite each other. */
function openOutput({ path, makesDirectory, truncates }: OutputFile): number {
  try {
    if (makesDirectory) mkdirSync(dirname(path), { recursive: true });
    // Without O_NONBLOCK, a FIFO that nobody reads would stop this process. Node clears the flag for the child.
    return openSync(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | (truncates ? O_TRUNC : 0), 0o666);
  } catch (error) {
    if (isShortage(error)) throw error;
    throw new CannotStart(`cannot write to ${JSON.stringify(path)}: ${describeError(error)}`);
  }
}

function sizeOf(fd: number | undefined): number | undefined {
  try {
    const stats = fd === undefined ? undefined : fstatSync(fd);
    return stats?.isFile() ? stats.size : undefined;
  } catch {
    // On NFS, a file that another host has removed has no size any more.
    return undefined;
  }
}

function* readWaiting(fd: number): Generator<Buffer> {
  for (let total = 0; total < PIPE_CAPACITY;) {
    const buffer = Buffer.allocUnsafe(64 * 1024);
    let size: number;
    try {
      size = readSync(fd, buffer);
    } catch {
      return;
    }
    if (size === 0) return;
    total += size;
    yield buffer.subarray(0, size);
  }
}
