import { DeadlineQueue, type Alarm, type Timer } from '../structures/deadlines.js';

/** How long an ask that found no victims waits before it looks again. */
export const RETRY_INTERVAL_MS = 15_000;

/**
 * The engine's time and its timers. A retry is a timer that matters only if something has changed since the
 * attempt that set it, so it is no reason to wake an idle engine: it catches up when time next moves.
 */
export class Clock {
  now: number;
  /** Goes up with every change that could alter a verdict. */
  version = 0;
  readonly startedAt: number;
  changedAt: number;
  readonly #timers = new DeadlineQueue();
  readonly #retries = new DeadlineQueue();

  constructor(now: number) {
    this.now = this.startedAt = this.changedAt = now;
  }

  noteChange(): void {
    this.version++;
    this.changedAt = this.now;
  }

  set<Subject>(at: number, action: (subject: Subject) => void, subject: Subject): Timer {
    return this.#timers.set(at, action, subject);
  }

  setAlarm(at: number, alarm: Alarm): void {
    this.#timers.add(at, alarm);
  }

  /** Its action may run late, and must then ask `isQuietSince` whether the attempts that it slept through failed. */
  setRetry<Subject>(at: number, action: (subject: Subject) => void, subject: Subject): Timer {
    return this.#retries.set(at, action, subject);
  }

  isQuietSince(time: number): boolean {
    return this.changedAt < time;
  }

  /** The next time after now at which something that has run every `periodMs` since the start would run. */
  nextTick(periodMs: number): number {
    return this.now + periodMs - ((this.now - this.startedAt) % periodMs);
  }

  nextDeadline(): number {
    const retry = this.#retries.next;
    return Math.min(this.#timers.next, this.isQuietSince(retry - RETRY_INTERVAL_MS) ? Infinity : retry);
  }

  /** Each timer fires with the clock at its own time, so a chain of them comes out the same however time moves. */
  advanceTo(target: number): void {
    for (;;) {
      this.now = Math.max(this.now, Math.min(target, this.#timers.next));
      if (this.#retries.next <= this.now) this.#retries.fireNext();
      else if (this.#timers.next <= this.now) this.#timers.fireNext();
      else return;
    }
  }
}
