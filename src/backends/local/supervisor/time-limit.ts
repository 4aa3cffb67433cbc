import { LONGEST_TIMER_MS } from '../../../runtime/clocks.js';

interface Listener {
  reached(): void;
  /** False takes back a warning that has found no process to handle it yet. */
  warn(isDue: boolean): void;
}

/** The timers of one task's time limit, and of the warning before it. It is made as the command starts. */
export class TimeLimit {
  readonly #startedAt = performance.now();
  readonly #warnsBeforeMs: number | undefined;
  readonly #listener: Listener;
  readonly #timers = new Set<NodeJS.Timeout>();
  #limitMs: number | null = null;
  #hasWarned = false;

  constructor(warnsBeforeMs: number | undefined, listener: Listener) {
    this.#warnsBeforeMs = warnsBeforeMs;
    this.#listener = listener;
  }

  /** A task that has been warned is warned again only if the new limit puts that time in the future. */
  set(limitMs: number | null): void {
    if (limitMs === this.#limitMs) return;
    this.#limitMs = limitMs;
    this.clear();
    const endsAt = this.#startedAt + (limitMs ?? Infinity);
    this.#at(endsAt, () => this.#listener.reached());
    if (this.#warnsBeforeMs === undefined) return;
    const warnsAt = endsAt - this.#warnsBeforeMs;
    if (this.#hasWarned && warnsAt > performance.now()) this.#listener.warn((this.#hasWarned = false));
    if (!this.#hasWarned) this.#at(warnsAt, () => this.#listener.warn((this.#hasWarned = true)));
  }

  clear(): void {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#timers.clear();
  }

  #at(time: number, act: () => void): void {
    const remainingMs = Math.max(0, time - performance.now());
    const next = remainingMs > LONGEST_TIMER_MS ? () => this.#at(time, act) : act;
    this.#timers.add(setTimeout(next, Math.min(remainingMs, LONGEST_TIMER_MS)));
  }
}
