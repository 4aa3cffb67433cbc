// The one account of a job's time. A job runs while any task of it does, and waits for all the rest of its life, so the
// two add up to the time since its submission. Times are Unix milliseconds.

export interface RunningTime {
  /** Up to `runningSince`, or in all if no task runs. */
  readonly ranMs: number;
  /** The earliest start among the tasks that run now. */
  readonly runningSince: number | null;
}

export interface JobTimes {
  readonly waitedMs: number;
  readonly ranMs: number;
}

export function timesOf(
  { submittedAt, endedAt, ranMs, runningSince }: RunningTime & { submittedAt: number; endedAt: number | null },
  now: number,
): JobTimes {
  const until = endedAt ?? now;
  const ran = ranMs + Math.max(0, until - (runningSince ?? until));
  return { waitedMs: Math.max(0, until - submittedAt - ran), ranMs: ran };
}

/** The stretches of time in which some attempt ran. They may be added in any order, and more than once. */
export class RunningSpans {
  /** In order, with a gap between any two. */
  readonly #spans: { from: number; until: number }[] = [];
  #totalMs = 0;

  get spans(): readonly { readonly from: number; readonly until: number }[] {
    return this.#spans;
  }

  add(from: number, until: number): void {
    const spans = this.#spans;
    const last = spans.findLastIndex((span) => span.from <= until);
    let first = last + 1;
    for (let span = spans[last]; span !== undefined && span.until >= from; span = spans[--first - 1]) {
      [from, until] = [Math.min(from, span.from), Math.max(until, span.until)];
      this.#totalMs -= span.until - span.from;
    }
    spans.splice(first, last + 1 - first, { from, until });
    this.#totalMs += until - from;
  }

  /** Together with attempts that have not ended, the earliest of which started at `runningSince`. */
  with(runningSince: number | null): RunningTime {
    let ranMs = this.#totalMs;
    for (let at = this.#spans.length - 1; runningSince !== null; at--) {
      const span = this.#spans[at];
      if (span === undefined || span.until <= runningSince) break;
      ranMs -= span.until - Math.max(span.from, runningSince);
    }
    return { ranMs, runningSince };
  }
}

export function runningTimeOf(attempts: readonly { startedAt: number; endedAt: number | null }[]): RunningTime {
  const spans = new RunningSpans();
  let runningSince: number | null = null;
  for (const { startedAt, endedAt } of attempts.toSorted((a, b) => a.startedAt - b.startedAt)) {
    if (endedAt === null) runningSince ??= startedAt;
    else spans.add(startedAt, Math.max(startedAt, endedAt));
  }
  return spans.with(runningSince);
}
