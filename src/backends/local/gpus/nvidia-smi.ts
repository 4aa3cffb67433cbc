// Runs `nvidia-smi`, which can hang in the driver for ever, beyond the reach of KILL.
import { spawn, type ChildProcess } from 'node:child_process';
import { formatDuration } from '../../../resources/duration.js';
import { LONGEST_TIMER_MS } from '../../../runtime/clocks.js';
import { codeOf } from '../../../runtime/errors.js';
import { describeError } from '../programs.js';
import { signal } from '../supervisor/processes.js';

const MOST_OUTPUT = 1024 * 1024;

export interface Answer {
  readonly ok: boolean;
  /** Both streams, since it explains most failures on standard output. */
  readonly text: string;
}

/** It could not be run or did not end, which says nothing about any card. */
export class NoAnswer extends Error {}
export class NotInstalled extends NoAnswer {}

export class NvidiaSmi {
  readonly #timeoutMs: () => number;
  /** Until it has exited, also after its time is up. No other is started meanwhile, so that they cannot pile up. */
  #child: ChildProcess | undefined;
  #isClosed = false;

  constructor(timeoutMs: () => number) {
    this.#timeoutMs = timeoutMs;
  }

  run(...args: string[]): Promise<Answer> {
    const timeoutMs = Math.min(this.#timeoutMs(), LONGEST_TIMER_MS);
    const late = (): Error => new NoAnswer(`nvidia-smi has not answered within ${formatDuration(timeoutMs)}`);
    if (this.#child !== undefined || this.#isClosed) return Promise.reject(late());
    return new Promise((resolve, reject) => {
      // In a group of its own, so that a script in its place is killed with all that it has started.
      const child = spawn('nvidia-smi', args, { stdio: ['ignore', 'pipe', 'pipe'], detached: true });
      this.#child = child;
      const timer = setTimeout(() => {
        this.#kill();
        reject(late());
      }, timeoutMs).unref();
      const output = { stdout: '', stderr: '' };
      child.on('spawn', () => {
        for (const stream of ['stdout', 'stderr'] as const)
          child[stream].on('data', (chunk) => (output[stream] = `${output[stream]}${chunk}`.slice(0, MOST_OUTPUT)));
      });
      const finish = (): void => {
        clearTimeout(timer);
        if (this.#child === child) this.#child = undefined;
      };
      child.on('error', (error) => {
        finish();
        const Kind = codeOf(error) === 'ENOENT' ? NotInstalled : NoAnswer;
        reject(new Kind(`nvidia-smi cannot be run: ${describeError(error)}`));
      });
      child.on('close', (code, killedBy) => {
        finish();
        if (killedBy === null) resolve({ ok: code === 0, text: `${output.stdout}\n${output.stderr}` });
        else reject(new NoAnswer(`nvidia-smi was ended by ${killedBy}`));
      });
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#kill();
  }

  #kill(): void {
    const child = this.#child;
    if (child?.pid === undefined) return;
    signal(-child.pid, 'SIGKILL');
    for (const stream of [child.stdout, child.stderr]) stream?.destroy();
    child.unref();
  }
}
