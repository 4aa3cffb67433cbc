// Predicts how long a task will run, from how long the same user's latest jobs ran.
import type { Resources } from '../../../resources/quantity.js';
import { RUNS_PER_USER, type PastRun, type TaskKind } from '../../public/run-times.js';

/** Past this, the users who have finished nothing for longest are forgotten. docs/limits.md states it. */
export const MOST_USERS = 2000;

/** What is learnt of the whole site is a moving mean over about this many jobs. */
const SITE_RUNS = 64;
/** A broader guess weighs as much as this many runs that match more closely. */
const WEIGHT_OF_GUESS = 2;

/** The finished tasks of one kind in one job. A gang or an array thus counts once, however large it is. */
export interface Run extends TaskKind {
  /** Undefined for a run that was restored, and not seen. */
  readonly job: number | undefined;
  /** Zero once the run is forgotten. */
  tasks: number;
  totalMs: number;
}

/** Plain data, for a copy of the engine. */
export interface SavedRunTimes {
  readonly runs: readonly Run[];
  /** Over the whole site: the log of the part of its limit that a task uses, and the log of its run time. */
  readonly partOfLimit: Mean;
  readonly runTime: Mean;
}

interface Mean {
  count: number;
  value: number;
}

/** Run times differ by orders of magnitude, so all means are of logarithms. Below a second they hardly differ. */
const SECOND_MS = 1000;
const toLog = (ms: number): number => Math.log(ms + SECOND_MS);
const fromLog = (log: number): number => Math.round(Math.exp(log) - SECOND_MS);

/** A plain mean of the first `span` values, and a moving one from then on. */
function addTo(mean: Mean, value: number, span: number): void {
  mean.value += (value - mean.value) / Math.min(++mean.count, span);
}

export class RunTimePredictor {
  /** Each user's runs, the oldest first. The users are in the order of their latest runs. */
  readonly #runs = new Map<string, Run[]>();
  readonly #partOfLimit: Mean = { count: 0, value: 0 };
  readonly #runTime: Mean = { count: 0, value: 0 };

  /** `job` is any number that the tasks of one job share. Returns their run, which has one task if it is new. */
  learn(kind: TaskKind, job: number, ranMs: number, likely?: Run): Run {
    const isOpen = (run: Run): boolean => run.job === job && run.tasks > 0 && isSameKind(run, kind);
    let run = likely !== undefined && isOpen(likely) ? likely : this.#runs.get(kind.user)?.findLast(isOpen);
    if (run === undefined) {
      const { user, timeLimitMs, resources, gangSize } = kind;
      this.#add((run = { user, timeLimitMs, resources, gangSize, job, tasks: 1, totalMs: ranMs }));
    } else {
      run.tasks++;
      run.totalMs += ranMs;
    }
    return run;
  }

  /** Puts runs from before the first that was learnt, the oldest first, in place of any that were restored before. */
  restore(past: readonly PastRun[]): void {
    const seen = [...this.#runs.values()].flat().filter(({ job }) => job !== undefined);
    this.#runs.clear();
    this.#partOfLimit.count = this.#partOfLimit.value = this.#runTime.count = this.#runTime.value = 0;
    for (const { user, timeLimitMs, resources, gangSize, ranMs } of past) {
      this.#add({ user, timeLimitMs, resources, gangSize, job: undefined, tasks: 1, totalMs: ranMs });
    }
    for (const run of seen) this.#add(run);
  }

  /**
   * The likely whole run time of a task that has run for `ranMs` so far. It is at most the task's time limit, and
   * otherwise more than `ranMs`. It is Infinity only for a task without a limit, while nothing at all has been learnt.
   *
   * The first guess comes from the whole site. It is then drawn towards the user's latest runs, those of them with the
   * same limit, and those with the same size too, each time the further the more of them there are.
   */
  predict(kind: TaskKind, ranMs = 0): number {
    const limitMs = kind.timeLimitMs || Infinity;
    if (limitMs === Infinity && this.#runTime.count === 0) return Infinity;
    const means = [SAME_USER, SAME_LIMIT, SAME_SIZE].map((): Mean => ({ count: 0, value: 0 }));
    for (const run of this.#runs.get(kind.user) ?? []) {
      const runMs = run.totalMs / run.tasks;
      // A run that the task has outlasted says nothing about how much longer it will take.
      if (runMs < ranMs) continue;
      const log = toLog(runMs);
      for (let level = likeness(run, kind); level >= 0; level--) addTo(means[level] as Mean, log, 2);
    }
    const ceiling = toLog(limitMs);
    const ofSite = limitMs < Infinity ? ceiling + this.#partOfLimit.value : this.#runTime.value;
    // With nothing else to go by, a task is as likely to be in the first half of its run as in the second.
    let guess = Math.max(ofSite, toLog(2 * ranMs));
    for (const { count, value } of means) {
      guess += (count / (count + WEIGHT_OF_GUESS)) * (Math.min(value, ceiling) - guess);
    }
    return Math.min(limitMs, Math.max(ranMs + 1, fromLog(guess)));
  }

  save(): SavedRunTimes {
    const runs = [...this.#runs.values()].flat().map((run) => ({ ...run }));
    return { runs, partOfLimit: { ...this.#partOfLimit }, runTime: { ...this.#runTime } };
  }

  load({ runs, partOfLimit, runTime }: SavedRunTimes): void {
    for (const run of runs) this.#add({ ...run });
    Object.assign(this.#partOfLimit, partOfLimit);
    Object.assign(this.#runTime, runTime);
  }

  #add(run: Run): void {
    const log = toLog(run.totalMs / run.tasks);
    addTo(this.#runTime, log, SITE_RUNS);
    if (run.timeLimitMs > 0) addTo(this.#partOfLimit, Math.min(0, log - toLog(run.timeLimitMs)), SITE_RUNS);

    const runs = this.#runs.get(run.user) ?? [];
    if (runs.push(run) > RUNS_PER_USER) (runs.shift() as Run).tasks = 0;
    this.#runs.delete(run.user);
    this.#runs.set(run.user, runs);
    if (this.#runs.size <= MOST_USERS) return;
    // Many go at once, because a Map is slow to find its first key after each deletion.
    for (const user of [...this.#runs.keys()].slice(0, MOST_USERS / 10)) {
      for (const forgotten of this.#runs.get(user) ?? []) forgotten.tasks = 0;
      this.#runs.delete(user);
    }
  }
}

/** How much two tasks of one user have in common. Each level includes those below it. */
const [SAME_USER, SAME_LIMIT, SAME_SIZE] = [0, 1, 2];

export function isSameKind(a: TaskKind, b: TaskKind): boolean {
  return likeness(a, b) === SAME_SIZE;
}

function likeness(a: TaskKind, b: TaskKind): number {
  if (a.timeLimitMs !== b.timeLimitMs) return SAME_USER;
  return a.gangSize === b.gangSize && areEqual(a.resources, b.resources) ? SAME_SIZE : SAME_LIMIT;
}

function areEqual(a: Resources, b: Resources): boolean {
  if (a === b) return true;
  for (const type in a) if (a[type] !== (b[type] ?? 0)) return false;
  for (const type in b) if (b[type] !== (a[type] ?? 0)) return false;
  return true;
}
