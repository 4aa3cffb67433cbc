// Joins this process's input, and with --pty its terminal, to each attempt of a job in turn.
import type { InputReceipt, TaskInput } from '../../jobs/service.js';
import { Failure } from '../failure.js';
import type { Client } from './client.js';
import { Absent } from './http.js';
import { Input } from './input.js';
import { write } from './log.js';

export function terminalSize(): TaskInput['size'] {
  const screen = [process.stdout, process.stderr].find(({ isTTY, rows, columns }) => isTTY && rows > 0 && columns > 0);
  return screen && { rows: screen.rows, columns: screen.columns };
}

/** Resolves when the job has no more attempts, or to false if nobody reads its terminal's output. */
export async function attach(client: Client, job: string, kind: 'pipe' | 'terminal'): Promise<boolean> {
  const input = new Input(kind === 'pipe');
  try {
    for (let attempt = 1; ; attempt++) {
      if (!(await new Attachment(client, { job, attempt, isTerminal: kind === 'terminal' }, input).run())) return false;
    }
  } catch (error) {
    if (error instanceof Absent) return true;
    throw error;
  } finally {
    input.close();
  }
}

interface Target {
  readonly job: string;
  readonly attempt: number;
  readonly isTerminal: boolean;
}

class Attachment {
  readonly #client: Client;
  readonly #target: Target;
  readonly #input: Input;
  readonly #ended = new AbortController();
  #outputBytes = 0;
  #sending: Promise<void> | undefined;
  #resizing: Promise<unknown> = Promise.resolve();

  constructor(client: Client, target: Target, input: Input) {
    this.#client = client;
    this.#target = target;
    this.#input = input;
  }

  async run(): Promise<boolean> {
    try {
      return await this.#client.acrossRestarts(() => this.#stayAttached());
    } finally {
      this.#ended.abort();
    }
  }

  /** While the job waits or the server is away, the terminal is as usual, so that Ctrl-C reaches this process. */
  async #stayAttached(): Promise<boolean> {
    const { job, attempt, isTerminal } = this.#target;
    const onResponse = (): void => {
      if (!this.#sending && !this.#input.canStartOver)
        throw new Failure(`Job ${job} has started again, and its input was too long to be kept for that; use a file`);
      if (isTerminal) this.#takeTerminal();
      // Whatever stops a request here stops the one that stays attached too, which reports it.
      this.#sending ??= this.#sendInput().catch(() => undefined);
    };
    const query = { attempt, offset: this.#outputBytes };
    try {
      for await (const bytes of this.#client.bytes({
        path: ['jobs', job, 'attach'],
        query,
        endless: true,
        onResponse,
      })) {
        if (!(await write(bytes))) return false;
        this.#outputBytes += bytes.length;
      }
      return true;
    } finally {
      process.off('SIGWINCH', this.#resize);
      if (isTerminal && process.stdin.isTTY) process.stdin.setRawMode(false);
    }
  }

  #takeTerminal(): void {
    process.on('SIGWINCH', this.#resize);
    this.#resize();
    if (!process.stdin.isTTY) return;
    process.stdin.setRawMode(true);
    // Node's raw mode still turns each newline into CR LF, which would misplace the cursor of a full-screen program.
    const { spawnSync } = process.getBuiltinModule('node:child_process');
    spawnSync('stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] });
  }

  /** One at a time, so that the latest size arrives last. */
  readonly #resize = (): void => {
    this.#resizing = this.#resizing.then(() => this.#post({ size: terminalSize() })).catch(() => undefined);
  };

  async #sendInput(): Promise<void> {
    let offset = 0;
    for await (const bytes of this.#input.chunks(this.#ended.signal)) {
      const start = offset;
      while (offset < start + bytes.length) {
        const receipt = await this.#send({ offset: start, data: bytes.toString('base64') });
        if (!receipt.isOpen) return;
        ({ offset } = receipt);
      }
    }
    if (this.#ended.signal.aborted) return;
    // A raw terminal's input ends only when its window closes, and the shell may not pass that news on.
    if (this.#target.isTerminal && process.stdin.isTTY) process.kill(process.pid, 'SIGHUP');
    else while ((await this.#send({ offset, end: true })).isOpen);
  }

  #send(input: TaskInput): Promise<InputReceipt> {
    return this.#client.acrossRestarts(async () =>
      this.#ended.signal.aborted ? { offset: 0, isOpen: false } : this.#post(input),
    );
  }

  #post(input: TaskInput): Promise<InputReceipt> {
    const { job, attempt } = this.#target;
    return this.#client.json({ method: 'POST', path: ['jobs', job, 'input'], body: { ...input, attempt } });
  }
}
