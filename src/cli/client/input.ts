// This process's standard input, read only as fast as a job takes it.
import { fstatSync, readFileSync, statSync } from 'node:fs';

/** The most that is kept for a task that runs again. */
const MOST_KEPT_BYTES = 16 * 1024 * 1024;
const FOREGROUND_CHECK_MS = 250;

/** A command that was started in the background leaves the keyboard to the shell. */
export function hasInput(): boolean {
  const stats = fstatSync(0);
  return !stats.isCharacterDevice() || (stats.rdev !== statSync('/dev/null').rdev && mayRead());
}

/** The system suspends a process that reads its terminal from the background. */
function mayRead(): boolean {
  if (!process.stdin.isTTY || process.platform !== 'linux') return true;
  const stat = readFileSync('/proc/self/stat', 'utf8');
  const [, , group, , , foreground] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return foreground === group || foreground === '-1';
}

export class Input {
  /** What earlier attempts were given. */
  #kept: Buffer[] = [];
  #bytesRead = 0;
  readonly #repeats: boolean;

  /** With `repeats`, each attempt gets the input from its start. */
  constructor(repeats: boolean) {
    this.#repeats = repeats;
    // An input that cannot be read has ended.
    process.stdin.on('error', () => undefined);
  }

  get canStartOver(): boolean {
    return !this.#repeats || this.#bytesRead <= MOST_KEPT_BYTES;
  }

  /** It ends early if the signal is aborted, and then has read nothing that the next attempt would miss. */
  async *chunks(signal: AbortSignal): AsyncGenerator<Buffer> {
    yield* [...this.#kept];
    for (let bytes; (bytes = await this.#read(signal));) yield bytes;
  }

  close(): void {
    process.stdin.destroy();
  }

  #read(signal: AbortSignal): Promise<Buffer | undefined> {
    const { stdin } = process;
    if (!stdin.readable || signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      // After Ctrl-Z, the command may go on in the background, and later in the foreground again.
      const readIfAllowed = (): unknown => (mayRead() ? stdin.resume() : stdin.pause());
      const timer = setInterval(readIfAllowed, FOREGROUND_CHECK_MS);
      const end = (): void => finish(undefined);
      const finish = (bytes: Buffer | undefined): void => {
        clearInterval(timer);
        process.off('SIGCONT', readIfAllowed);
        signal.removeEventListener('abort', end);
        stdin.off('data', finish).off('end', end).off('error', end).pause();
        if (bytes) this.#keep(bytes);
        resolve(bytes);
      };
      process.on('SIGCONT', readIfAllowed);
      signal.addEventListener('abort', end);
      stdin.on('data', finish).on('end', end).on('error', end);
      readIfAllowed();
    });
  }

  #keep(bytes: Buffer): void {
    this.#bytesRead += bytes.length;
    if (!this.canStartOver) this.#kept = [];
    else if (this.#repeats) this.#kept.push(bytes);
  }
}
