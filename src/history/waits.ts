// Time spent waiting, by cause.
import type { WaitCause } from '../engine/index.js';

/**
 * The engine's causes, and those that keep a job or a task from the engine. The engine's `held` is room kept for another
 * job, and `on-hold` is a user's hold. `other` is the rest, such as the moment that it takes to start a command.
 */
export type RecordedCause = WaitCause | 'dependency' | 'on-hold' | 'throttle' | 'server-down' | 'other';

/** In milliseconds. */
export type Waits = Readonly<Partial<Record<RecordedCause, number>>>;

export function sumOf(waits: Waits | undefined): number {
  return Object.values(waits ?? {}).reduce((sum, part) => sum + part, 0);
}

export function addWaits(...parts: readonly (Waits | undefined)[]): Waits {
  const sums: Record<string, number> = {};
  for (const part of parts) {
    for (const [cause, ms] of Object.entries(part ?? {})) if (ms > 0) sums[cause] = (sums[cause] ?? 0) + ms;
  }
  return sums;
}

/** The same causes in the same proportions, adding up to exactly `totalMs`. */
export function scaledTo(waits: Waits | undefined, totalMs: number): Waits {
  const scaled: Record<string, number> = {};
  let [weightLeft, msLeft] = [sumOf(waits), totalMs];
  for (const [cause, weight] of Object.entries(waits ?? {})) {
    if (weight <= 0 || msLeft <= 0) continue;
    msLeft -= scaled[cause] = Math.round(msLeft * (weight / weightLeft));
    weightLeft -= weight;
  }
  return scaled;
}

export function cappedAt(waits: Waits | undefined, mostMs: number): Waits {
  return scaledTo(waits, Math.min(mostMs, sumOf(waits)));
}

/** Longest first. They add up to the wait, though the engine's clock and the back end's may differ a little. */
export function partsOf(waitedMs: number, known: Waits): Waits {
  const all = Object.entries({ ...known, other: (known.other ?? 0) + waitedMs - sumOf(known) });
  const parts: Record<string, number> = {};
  let left = waitedMs;
  for (const [cause, ms] of all.sort(([, a], [, b]) => b - a)) {
    if (ms > 0 && left > 0) left -= parts[cause] = Math.min(ms, left);
  }
  return parts;
}

/** What one server has counted of the time in which no task of a run ran. A later count replaces an earlier one. */
export interface WaitCount {
  /** When it began to count. */
  readonly since: number;
  /** It found the run as it started, so no server was counting just before `since`. */
  readonly isRestored?: boolean | undefined;
  readonly until: number;
  readonly waits: Waits;
  /** What the run was waiting for at `until`. Until there is other news, it still is. */
  readonly cause?: RecordedCause | undefined;
}

/** The counts of all the servers that have known a run. */
export interface WaitAccount extends WaitCount {
  readonly earlier?: Waits | undefined;
  /** No server ran from then until `since`, and for `waitedMs` of that time no task of the run did either. */
  readonly outage?: { readonly from: number; readonly waitedMs: number } | undefined;
}

/** All that has a known cause, for a run that has been as it is until `now`. */
export function totalOf({ earlier, outage, waits, cause, until }: WaitAccount, now: number): Waits {
  return addWaits(earlier, { 'server-down': outage?.waitedMs ?? 0 }, waits, cause && { [cause]: now - until });
}
