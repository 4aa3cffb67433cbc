// Runs one command in a session of its own, as the user that this process runs as, until all that it started is gone.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants as fileModes } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../../runtime/errors.js';
import { describeError } from '../programs.js';
import { interpreterOf, removeScript, writeScript } from './batch-script.js';
import {
  CannotStart,
  notice,
  type FileSizes,
  type TaskCommand,
  type TaskExit,
  type TaskHandle,
  type TaskObserver,
} from './launcher.js';
import type { ProcessScanner } from './process-scanner.js';
import { ProcessTree } from './process-tree.js';
import { findProcess, isShortage } from './processes.js';
import type { Launch } from './protocol.js';
import { Stdio } from './stdio.js';
import { withTag, type Reaper } from './system-calls.js';

type FirstExit = Omit<TaskExit, 'lingeredMs' | 'sizes'>;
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
/** How often a warning that is due looks for a process that handles it. */
const HANDLER_CHECK_MS = 1000;

export class Task implements TaskHandle {
  readonly #id: string;
  readonly #launch: Launch;
  readonly #observer: Observer;
  readonly #reaper: Reaper;
  readonly #tree: ProcessTree;
  readonly #stdio = new Stdio();
  #isStopping = false;
  /** Aborted when the warning of the time limit is no longer due. */
  #warning: AbortController | undefined;

  constructor(id: string, launch: Launch, { uid, reaper, scanner }: TaskParent, observer: Observer) {
    this.#id = id;
    this.#launch = launch;
    this.#observer = observer;
    this.#reaper = reaper;
    const hasTerminal = launch.input === 'terminal';
    this.#tree = new ProcessTree({ id, uid, graceMs: launch.graceMs, hasTerminal }, scanner);
    void this.#start().then(
      (watch) => watch(),
      (error: unknown) => this.#reportUnstarted(error),
    );
  }

  tell(command: TaskCommand): void {
    switch (command.kind) {
      case 'stop':
        this.#stop(command.warnsFirst);
        break;
      case 'warn':
        this.#warning?.abort();
        if (command.isDue && !this.#isStopping) void this.#warn((this.#warning = new AbortController()).signal);
        break;
      case 'input':
        this.#stdio.input?.write(Buffer.from(command.base64, 'base64'), (error) => this.#observer.inputTaken(!error));
        if (command.isLast) this.#stdio.input?.end();
        break;
      case 'resize':
        this.#stdio.terminal?.resize(command.size);
    }
  }

  #stop(warnsFirst: boolean): void {
    const signal = warnsFirst && !this.#isStopping ? this.#launch.warning?.signal : undefined;
    this.#isStopping = true;
    this.#warning?.abort();
    void (signal === undefined || signal === 'SIGTERM' ? this.#tree.stop() : this.#tree.warnAndStop(signal));
  }

  async #warn(withdrawn: AbortSignal): Promise<void> {
    const signal = this.#launch.warning?.signal;
    const isDue = (): boolean => !withdrawn.aborted;
    while (signal && isDue() && (await this.#tree.warn(signal, isDue)).length === 0) {
      // These end on whole seconds, so that all the tasks of an array ask for the same scan.
      await sleep(HANDLER_CHECK_MS - (performance.now() % HANDLER_CHECK_MS));
    }
  }

  /** The command starts before this returns. The observer hears of that, or of a failure, only afterwards. */
  async #start(): Promise<() => Promise<void>> {
    const { child, sizes } = this.#spawn();
    const { pid } = child;
    if (pid === undefined) throw ((await once(child, 'error')) as [Error])[0];
    const exited = this.#exitOf(child, pid);
    return () => this.#watch(pid, sizes, exited);
  }

  #spawn(): { child: ChildProcess; sizes: FileSizes } {
    const { cwd, env, umask, batchScript } = this.#launch;
    let { command } = this.#launch;
    if (batchScript !== undefined) command = writeScript(this.#id, batchScript, command);
    // The output files are made under it, and the child inherits it.
    const ownUmask = process.umask(umask);
    try {
      const stdio = this.#stdio.open(this.#launch);
      const sizes = this.#stdio.sizes();
      const [program = '', ...args] = this.#stdio.terminal?.controlling(command, env) ?? command;
      return { child: withTag(this.#tree.tag, () => spawn(program, args, { cwd, env, detached: true, stdio })), sizes };
    } finally {
      process.umask(ownUmask);
      this.#stdio.closeChildEnds();
    }
  }

  #exitOf(child: ChildProcess, pid: number): Promise<FirstExit> {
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

  async #watch(pid: number, sizesAtStart: FileSizes, exited: Promise<FirstExit>): Promise<void> {
    this.#observer.started({ pid, birth: findProcess(pid)?.birth ?? '' }, sizesAtStart);
    const finishCopying = this.#stdio.copyOutput(this.#observer);
    const exit = await exited;
    const exitedAt = performance.now();
    await this.#tree.stopStragglers(STRAGGLER_WAIT_MS);
    finishCopying();
    const sizes = this.#stdio.sizes();
    this.#cleanUp();
    this.#observer.ended({ ...exit, sizes, lingeredMs: Math.round(performance.now() - exitedAt) });
  }

  #reportUnstarted(error: unknown): void {
    if (isShortage(error) && this.#observer.postponed) {
      this.#cleanUp();
      // Node's own message would name the command, which not everyone may see.
      this.#observer.postponed({ code: codeOf(error), message: `cannot start a process: ${describeError(error)}` });
      return;
    }
    const [exitCode, why] = explainFailure(this.#launch, error);
    this.#stdio.tellFile(notice(why));
    this.#cleanUp();
    this.#observer.output(notice(why), () => undefined);
    this.#observer.ended({ how: 'unstarted', exitCode, signal: null, survivesTerm: false, lingeredMs: 0, sizes: {} });
  }

  #cleanUp(): void {
    this.#isStopping = true;
    this.#warning?.abort();
    this.#stdio.close();
    if (this.#launch.batchScript !== undefined) removeScript(this.#id);
  }
}

function nameOf(signal: number): string {
  return Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `SIG${signal}`;
}

/** The system gives the same errors for a bad directory as for a bad program, so the directory is tried alone. */
function explainFailure({ command, cwd, batchScript }: Launch, error: unknown): [exitCode: number, why: string] {
  try {
    accessSync(`${cwd}/.`, fileModes.X_OK);
  } catch (directoryError) {
    return [EXIT_CANNOT_RUN, `cannot enter the directory ${JSON.stringify(cwd)}: ${describeError(directoryError)}`];
  }
  if (error instanceof CannotStart) return [EXIT_CANNOT_RUN, error.message];
  const program = JSON.stringify((batchScript === undefined ? command : interpreterOf(batchScript))[0]);
  if (codeOf(error) !== 'ENOENT') return [EXIT_CANNOT_RUN, `cannot run ${program}: ${describeError(error)}`];
  return [EXIT_NOT_FOUND, `cannot run ${program}: the command, or the interpreter that it names, was not found`];
}
