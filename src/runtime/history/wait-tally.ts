// Counts by cause the time in which no task of a run runs. The engine counts for each ask, and only while it has it.
import type { CurrentWait } from '../../engine/index.js';
import { addWaits, cappedAt, sumOf, type RecordedCause, type WaitCount, type Waits } from '../../history/waits.js';

/** What keeps a whole run from the engine. */
export type OwnCause = Extract<RecordedCause, 'on-hold' | 'dependency'>;

const NONE: Waits = {};

/** Each call says what the time is, so that a simulated past is counted like the present. */
export class WaitTally {
  #countedUntil: number;
  #waits = NONE;
  /** Time that the run has spent waiting in the engine, which says for what only when an ask leaves. */
  #unexplainedMs = 0;
  #running = 0;
  #own: { cause: OwnCause; since: number } | undefined;
  /** Waits of all its waiting tasks that the engine's count for their present asks leaves out. */
  #detours: { waits: Waits; until: number }[] | undefined;

  constructor(since: number) {
    this.#countedUntil = since;
  }

  get isRunning(): boolean {
    return this.#running > 0;
  }

  get waitsInEngine(): boolean {
    return this.#running === 0 && this.#own === undefined;
  }

  /** Forgets the time until now, in which no scheduler ran. */
  skipTo(now: number): void {
    [this.#countedUntil, this.#unexplainedMs, this.#waits, this.#detours] = [now, 0, NONE, undefined];
    if (this.#own) this.#own.since = now;
  }

  /** Returns whether that is news. */
  waitFor(cause: OwnCause | undefined, now: number): boolean {
    const before = this.#own;
    if (cause === before?.cause) return false;
    this.#advance(now);
    if (before && now > before.since) this.addDetour({ [before.cause]: now - before.since }, now);
    this.#own = cause && { cause, since: now };
    return true;
  }

  started(waits: Waits | undefined, now: number): void {
    this.withdrawn(waits, now);
    this.#unexplainedMs = 0;
    this.#running++;
  }

  ended(now: number): void {
    this.#advance(now);
    this.#running = Math.max(0, this.#running - 1);
  }

  /** An ask may have waited for longer than the run, while other tasks ran. The run's wait is then divided alike. */
  withdrawn(waits: Waits | undefined, now: number): void {
    this.#advance(now);
    if (waits === undefined || this.#unexplainedMs === 0) return;
    const explained = cappedAt(waits, this.#unexplainedMs);
    this.#waits = addWaits(this.#waits, explained);
    this.#unexplainedMs -= sumOf(explained);
  }

  addDetour(waits: Waits, until: number): void {
    (this.#detours ??= []).push({ waits, until });
  }

  /** All that one task waited for between those times, given what the engine counted for its last ask. */
  ofTask(waits: Waits | undefined, askedAt: number, until: number): Waits | undefined {
    if (this.#detours === undefined) return waits;
    const own = this.#detours.filter((detour) => detour.until - sumOf(detour.waits) < until);
    return addWaits(waits, ...own.map((detour) => cappedAt(detour.waits, detour.until - askedAt)));
  }

  /** `current` is the engine's count for an ask that still waits. */
  count(current: CurrentWait | undefined, now: number): Pick<WaitCount, 'until' | 'waits' | 'cause'> {
    this.#advance(now);
    return {
      until: this.#countedUntil,
      waits: current ? addWaits(this.#waits, cappedAt(current.waits, this.#unexplainedMs)) : this.#waits,
      cause: this.#running > 0 ? undefined : (this.#own?.cause ?? current?.cause),
    };
  }

  #advance(now: number): void {
    const ms = now - this.#countedUntil;
    if (ms <= 0) return;
    this.#countedUntil = now;
    if (this.#running > 0) return;
    if (this.#own) this.#waits = addWaits(this.#waits, { [this.#own.cause]: ms });
    else this.#unexplainedMs += ms;
  }
}
