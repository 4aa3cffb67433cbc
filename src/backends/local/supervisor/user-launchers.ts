// The supervisor's side of the launchers. A launcher belongs to its user, so it is believed only about that user's tasks.
import { spawn, type ChildProcess } from 'node:child_process';
import type { Duplex } from 'node:stream';
import { cleanEnvironment, programPath, type Identity } from '../programs.js';
import { receive, send } from './channel.js';
import type { FileSizes, TaskCommand, TaskHandle, TaskExit, TaskObserver, Leader, ToLauncher } from './launcher.js';
import type { Launch } from './protocol.js';

const IDLE_EXIT_MS = 10 * 60_000;
const WAKE_INTERVAL_MS = 1000;

/** One launcher for each user, or rather for each set of groups that a user's tasks were submitted with. */
export class UserLaunchers {
  readonly #launchers = new Map<string, UserLauncher>();

  launch(id: string, user: Identity, launch: Launch, observer: TaskObserver): TaskHandle {
    const key = JSON.stringify(user);
    let launcher = this.#launchers.get(key);
    if (!launcher) {
      launcher = new UserLauncher(user, () => this.#launchers.delete(key));
      this.#launchers.set(key, launcher);
    }
    return launcher.launch(id, launch, observer);
  }
}

interface Watched {
  readonly observer: TaskObserver;
  readonly isTerminal: boolean;
  waker?: NodeJS.Timeout;
}

class UserLauncher {
  readonly #process: ChildProcess;
  readonly #channel: Duplex;
  readonly #tasks = new Map<string, Watched>();
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(user: Identity, onGone: () => void) {
    this.#process = spawn(process.execPath, [programPath('supervisor/launcher-main'), JSON.stringify(user)], {
      cwd: '/',
      env: cleanEnvironment(),
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    });
    this.#process.on('error', (error) => console.error(`No launcher for uid ${user.uid}: ${error.message}`));
    if (this.#process.pid === undefined) throw new Error(`cannot start a launcher for uid ${user.uid}`);
    // Its last words, should it fail to become the user. The user gets no descriptor of the supervisor's own log.
    this.#process.stderr?.once('data', (bytes: Buffer) => {
      console.error(`The launcher for uid ${user.uid} said ${JSON.stringify(bytes.toString('utf8', 0, 1000))}`);
    });
    this.#channel = this.#process.stdio[3] as Duplex;
    receive(this.#channel, (message) => this.#handle(fieldsOf(message)));
    this.#channel.on('close', () => {
      onGone();
      this.#process.kill('SIGKILL');
      for (const id of [...this.#tasks.keys()]) this.#remove(id)?.orphaned();
      clearTimeout(this.#idleTimer);
    });
  }

  launch(id: string, launch: Launch, observer: TaskObserver): TaskHandle {
    clearTimeout(this.#idleTimer);
    this.#tasks.set(id, { observer, isTerminal: launch.input === 'terminal' });
    this.#tell({ kind: 'launch', id, launch });
    return { tell: (command) => this.#command(id, command) };
  }

  #command(id: string, command: TaskCommand): void {
    const task = this.#tasks.get(id);
    if (!task) return;
    this.#tell({ ...command, id });
    if (command.kind === 'stop') task.waker ??= setInterval(() => this.#process.kill('SIGCONT'), WAKE_INTERVAL_MS);
  }

  /** The user can suspend the launcher, which must not shield a task from being stopped. */
  #tell(message: ToLauncher): void {
    send(this.#channel, message);
    this.#process.kill('SIGCONT');
  }

  #handle({ kind, id, leader, sizes, isOpen, base64, exit }: Record<string, unknown>): void {
    const { observer, isTerminal } = this.#tasks.get(id as string) ?? {};
    const resume = (): void => {
      if (isTerminal && !this.#channel.destroyed) this.#tell({ kind: 'resume', id: id as string });
    };
    if (!observer) this.#channel.destroy();
    else if (kind === 'started' && isLeader(leader)) observer.started(leader, sizesOf(sizes));
    else if (kind === 'taken') observer.inputTaken(isOpen === true);
    else if (kind === 'term') observer.parentGotTerm();
    else if (kind === 'output' && typeof base64 === 'string') observer.output(Buffer.from(base64, 'base64'), resume);
    else if (kind === 'ended' && isExit(exit))
      this.#remove(id as string)?.ended({ ...exit, sizes: sizesOf(exit.sizes) });
    else this.#channel.destroy();
  }

  #remove(id: string): TaskObserver | undefined {
    const task = this.#tasks.get(id);
    clearInterval(task?.waker);
    this.#tasks.delete(id);
    if (this.#tasks.size === 0) this.#idleTimer = setTimeout(() => this.#channel.destroy(), IDLE_EXIT_MS);
    return task?.observer;
  }
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return Object(value) as Record<string, unknown>;
}

function isBetween(value: unknown, least: number, most: number): boolean {
  return Number.isInteger(value) && (value as number) >= least && (value as number) <= most;
}

function sizesOf(value: unknown): FileSizes {
  const { output, error } = fieldsOf(value);
  const checked = (size: unknown): number | undefined => (isBetween(size, 0, 2 ** 53) ? (size as number) : undefined);
  return { output: checked(output), error: checked(error) };
}

function isLeader(value: unknown): value is Leader {
  const { pid, birth } = fieldsOf(value);
  return isBetween(pid, 2, 2 ** 31 - 1) && typeof birth === 'string' && birth.length <= 64;
}

function isExit(value: unknown): value is TaskExit {
  const { how, exitCode, signal, survivesTerm, lingeredMs } = fieldsOf(value);
  const isSignal = signal === null || (typeof signal === 'string' && /^SIG[A-Z\d]{1,10}$/.test(signal));
  const isHow = how === 'exited' || how === 'stopped' || how === 'unstarted';
  const isTime = isBetween(lingeredMs, 0, Infinity);
  return isHow && isBetween(exitCode, 0, 255) && isSignal && typeof survivesTerm === 'boolean' && isTime;
}
