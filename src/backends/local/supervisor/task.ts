// Runs one command in a session of its own, as the user that this process runs as, until all that it started is gone.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, closeSync, constants as fileModes, readSync } from 'node:fs';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { getSystemErrorMap } from 'node:util';
import { codeOf, messageOf } from '../../../runtime/errors.js';
import { notice, type TaskExit, type TaskHandle, type TaskObserver } from './launcher.js';
import type { ProcessScanner } from './process-scanner.js';
import { ProcessTree } from './process-tree.js';
import { findProcess, isShortage } from './processes.js';
import type { Launch } from './protocol.js';
import { makePipe, withTag, type Reaper } from './system-calls.js';

type Observer = Omit<TaskObserver, 'orphaned' | 'parentGotTerm'>;

/** What the tasks of one parent share. */
export interface TaskParent {
  readonly uid: number;
  readonly reaper: Reaper;
  readonly scanner: ProcessScanner;
}

/** As in a shell. */
const EXIT_CANNOT_RUN = 126;
const EXIT_NOT_FOUND = 127;
/** Time for what the first process leaves behind, such as a `tee`, to finish by itself. */
const STRAGGLER_WAIT_MS = 1000;
/** The most that Linux lets an ordinary user's pipe hold. */
const PIPE_CAPACITY = 1024 * 1024;

export class Task implements TaskHandle {
  readonly #launch: Launch;
  readonly #observer: Observer;
  readonly #reaper: Reaper;
  readonly #tree: ProcessTree;
  #isStopping = false;

  constructor(id: string, launch: Launch, { uid, reaper, scanner }: TaskParent, observer: Observer) {
    this.#launch = launch;
    this.#observer = observer;
    this.#reaper = reaper;
    this.#tree = new ProcessTree({ id, uid, graceMs: launch.graceMs }, scanner);
    void this.#start().then(
      (watch) => watch(),
      (error: unknown) => this.#reportUnstarted(error),
    );
  }

  stop(): void {
    this.#isStopping = true;
    void this.#tree.stop();
  }

  /** The command starts before this returns. The observer hears of that, or of a failure, only afterwards. */
  async #start(): Promise<() => Promise<void>> {
    const { command, cwd, env } = this.#launch;
    const [program = '', ...args] = command;
    const { readFd, writeFd } = makePipe();
    try {
      let child: ChildProcess;
      try {
        const stdio = ['ignore' as const, writeFd, writeFd];
        child = withTag(this.#tree.tag, () => spawn(program, args, { cwd, env, detached: true, stdio }));
      } finally {
        closeSync(writeFd);
      }
      const { pid } = child;
      if (pid === undefined) throw ((await once(child, 'error')) as [Error])[0];
      const exited = this.#exitOf(child, pid);
      return () => this.#watch(pid, readFd, exited);
    } catch (error) {
      closeSync(readFd);
      throw error;
    }
  }

  #exitOf(child: ChildProcess, pid: number): Promise<Omit<TaskExit, 'lingeredMs'>> {
    this.#tree.childStarted(pid);
    return new Promise((resolve) =>
      this.#reaper.adopt(child, pid, () => {
        const survivesTerm = findProcess(pid)?.survivesTerm ?? true;
        const { code, signal } = this.#reaper.collect(pid);
        this.#tree.childCollected();
        const status = signal ? { exitCode: 128 + signal, signal: nameOf(signal) } : { exitCode: code, signal: null };
        resolve({ how: this.#isStopping ? 'stopped' : 'exited', ...status, survivesTerm });
      }),
    );
  }

  async #watch(pid: number, readFd: number, exited: Promise<Omit<TaskExit, 'lingeredMs'>>): Promise<void> {
    this.#observer.started({ pid, birth: findProcess(pid)?.birth ?? '' });
    const finishCopying = copyOutput(readFd, this.#observer);
    const exit = await exited;
    const exitedAt = performance.now();
    await this.#tree.stop(STRAGGLER_WAIT_MS);
    finishCopying();
    this.#observer.ended({ ...exit, lingeredMs: Math.round(performance.now() - exitedAt) });
  }

  #reportUnstarted(error: unknown): void {
    if (isShortage(error) && this.#observer.postponed) {
      // Node's own message would name the command, which not everyone may see.
      this.#observer.postponed({ code: codeOf(error), message: `cannot start a process: ${describe(error)}` });
      return;
    }
    const [exitCode, why] = explainFailure(this.#launch, error);
    this.#observer.output(notice(why), () => undefined);
    this.#observer.ended({ how: 'unstarted', exitCode, signal: null, survivesTerm: false, lingeredMs: 0 });
  }
}

function nameOf(signal: number): string {
  return Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `SIG${signal}`;
}

/** Returns a function that delivers what is left. It cannot wait for the end: a stranger may have been handed the pipe. */
function copyOutput(fd: number, observer: Observer): () => void {
  const pipe = new Socket({ fd, readable: true, writable: false });
  pipe.on('error', () => pipe.destroy());
  pipe.on('data', (bytes: Buffer) => {
    pipe.pause();
    observer.output(bytes, () => pipe.resume());
  });
  return () => {
    // Each read hands what the stream has buffered to the listener above.
    while (pipe.read() !== null);
    if (!pipe.destroyed) for (const bytes of readWaiting(fd)) observer.output(bytes, () => undefined);
    pipe.destroy();
  };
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

/** The system gives the same errors for a bad directory as for a bad program, so the directory is tried alone. */
function explainFailure({ command, cwd }: Launch, error: unknown): [exitCode: number, why: string] {
  try {
    accessSync(`${cwd}/.`, fileModes.X_OK);
  } catch (directoryError) {
    return [EXIT_CANNOT_RUN, `cannot enter the directory ${JSON.stringify(cwd)}: ${describe(directoryError)}`];
  }
  const program = JSON.stringify(command[0]);
  if (codeOf(error) !== 'ENOENT') return [EXIT_CANNOT_RUN, `cannot run ${program}: ${describe(error)}`];
  return [EXIT_NOT_FOUND, `cannot run ${program}: the command, or the interpreter that it names, was not found`];
}

function describe(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}
