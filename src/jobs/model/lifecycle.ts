// The state machine of a job: what its tasks are doing, and what that makes of the whole. It does no I/O and reads no clock.
//
//   waiting ──start──▶ running ──stop──▶ stopping
//      ▲                  └──────end──────┘
//      └── runs again ◀────────┴────────▶ its outcome
//
// A gang runs in rounds: one attempt of every task, all with the same number. A round succeeds or fails as a whole.
import { IndexSet } from './indexes.js';
import { culpritOf, endOfJob, runsAgain, usesARetry, type Halt, type TaskEnd } from './outcome.js';
import { liveStateOf, type JobOutcome, type JobState, type StopCause, type TaskCounts } from './states.js';
import { RunningSpans, type RunningTime } from './times.js';

/** One run of one task. */
export interface Attempt {
  readonly task: number;
  /** From 1. */
  readonly number: number;
  startedAt: number;
  timeLimitMs: number | null;
  stopCause: StopCause | null;
  endedAt: number | null;
  outcome: JobOutcome | null;
  /** 128 + n for a signal. */
  exitCode: number | null;
  signal: string | null;
  message: string | null;
  /** Whether its outcome is the task's. */
  isFinal: boolean;
  /** In a gang, an attempt is final until the last of its round has ended. This is when all then returned to the queue. */
  returnedAt: number | null;
}

export type AttemptEnd = Pick<Attempt, 'exitCode' | 'signal' | 'message'> & { outcome: JobOutcome; endedAt: number };

export interface TaskRules {
  readonly isGang: boolean;
  readonly retries?: number | undefined;
  readonly requeue?: boolean | undefined;
}

export interface Progress extends RunningTime {
  readonly state: JobState;
  /** States without any task are left out. */
  readonly tasks: TaskCounts;
  readonly halt: Halt | null;
  readonly startedAt: number | null;
  readonly endedAt: number | null;
  readonly exitCode: number | null;
  readonly message: string | null;
}

type Ended<Run> = Run & TaskEnd;

/** `Run` is an attempt with whatever else its executor needs to know of it. */
export class Lifecycle<Run extends Attempt = Attempt> {
  /** By task. */
  readonly running = new Map<number, Run>();
  readonly rules: TaskRules;
  readonly #allTasks: IndexSet;
  #waiting: IndexSet;
  /** Of the tasks that do not wait. */
  #counts: Partial<Record<JobState, number>> = {};
  /** By task, for those that have started and are not done. */
  #tallies: Map<number, { attempts: number; failures: number }> | undefined;
  /** Of a gang: the attempts of this round that have ended, and how many rounds have used a retry. */
  #round: Ended<Run>[] = [];
  #failedRounds = 0;
  #halt: Halt | undefined;
  #culprit: TaskEnd | undefined;
  /** These three are of what has ended. */
  #spans: RunningSpans | undefined;
  #firstStart = Infinity;
  #lastEnd = -Infinity;

  /** `earlier` are the attempts so far, those of each task in order. */
  constructor(tasks: IndexSet, rules: TaskRules, earlier: readonly Run[] = []) {
    this.rules = rules;
    this.#allTasks = tasks;
    this.#waiting = new IndexSet(tasks.ranges);
    const rounds: Ended<Run>[][] = [];
    for (const attempt of earlier) {
      this.#noteStart(attempt);
      if (hasEnded(attempt)) this.#noteEnd(attempt);
      if (hasEnded(attempt) && attempt.returnedAt !== null) (rounds[attempt.number - 1] ??= []).push(attempt);
    }
    this.#failedRounds = rounds.filter((round) => usesARetry(culpritOf(round, true)?.outcome)).length;
  }

  get tasks(): IndexSet {
    return this.#allTasks;
  }

  /** For reading only. Once the job is halted, these will never start. */
  get waiting(): IndexSet {
    return this.#waiting;
  }

  get isHalted(): boolean {
    return this.#halt !== undefined;
  }

  get hasStarted(): boolean {
    return this.running.size > 0 || this.#firstStart < Infinity;
  }

  get hasEnded(): boolean {
    return this.running.size === 0 && (this.isHalted || this.#waiting.size === 0);
  }

  /** Whether a task waits, or could be retried. */
  get mayStartMore(): boolean {
    return !this.isHalted && (this.#waiting.size > 0 || (this.rules.retries ?? 0) > 0);
  }

  get state(): JobState {
    if (!this.hasEnded) return liveStateOf(this.#counts);
    return endOfJob(this.#taskCounts(), this.#culprit, this.rules.isGang, this.#halt).outcome;
  }

  /** The first halt stands. */
  halt(halt: Halt): void {
    this.#halt ??= halt;
  }

  /** `own` is what `Run` has beyond an attempt. */
  start(task: number, startedAt: number, timeLimitMs: number | null, own: Omit<Run, keyof Attempt>): Run {
    const number = (this.#tallies?.get(task)?.attempts ?? 0) + 1;
    const open: Attempt = {
      task,
      number,
      startedAt,
      timeLimitMs,
      stopCause: null,
      endedAt: null,
      outcome: null,
      exitCode: null,
      signal: null,
      message: null,
      isFinal: false,
      returnedAt: null,
    };
    const attempt = Object.assign(open, own) as Run;
    this.#noteStart(attempt);
    return attempt;
  }

  /** The first cause stands. Returns whether this is the first. */
  stop(attempt: Run, cause: StopCause): boolean {
    if (attempt.stopCause !== null) return false;
    attempt.stopCause = cause;
    this.#count('running', -1);
    this.#count('stopping', 1);
    return true;
  }

  /** Fills in the attempt, whose `isFinal` then says whether its task is done. */
  end(attempt: Run, end: AttemptEnd): void {
    const failures = this.#tallies?.get(attempt.task)?.failures ?? 0;
    const isFinal = this.rules.isGang || !runsAgain(end.outcome, failures, this.rules);
    this.#noteEnd(Object.assign(attempt, end, { isFinal, endedAt: Math.max(end.endedAt, attempt.startedAt) }));
  }

  /** Ends a task of an array that waits, whether or not it has run before. Returns whether it did wait. */
  cancelWaiting(task: number, at: number): boolean {
    if (!this.#waiting.delete(task)) return false;
    this.#count('cancelled', 1);
    this.#lastEnd = Math.max(this.#lastEnd, at);
    this.#noteFinal({ task, outcome: 'cancelled', endedAt: at, exitCode: null, message: null });
    return true;
  }

  /** If a gang's round is over and it is to run again, all its tasks wait once more. Returns the attempts so changed. */
  returnGang(now: number): Run[] {
    if (!this.rules.isGang || this.isHalted || this.running.size > 0) return [];
    const outcome = this.#culprit?.outcome;
    if (outcome === undefined || !runsAgain(outcome, this.#failedRounds, this.rules)) return [];
    if (usesARetry(outcome)) this.#failedRounds++;
    const round = this.#round;
    for (const attempt of round) {
      Object.assign(attempt, { isFinal: false, returnedAt: now });
      this.#tallies?.set(attempt.task, { attempts: attempt.number, failures: 0 });
    }
    [this.#round, this.#counts, this.#culprit] = [[], {}, undefined];
    this.#waiting = new IndexSet(this.#allTasks.ranges);
    return round;
  }

  /** It reads every running attempt, so it is not for each change. */
  progress(now: number): Progress {
    let runningSince = Infinity;
    for (const { startedAt } of this.running.values()) runningSince = Math.min(runningSince, startedAt);
    const tasks = this.#taskCounts();
    const end = this.hasEnded ? endOfJob(tasks, this.#culprit, this.rules.isGang, this.#halt) : undefined;
    // The news of the last task's end can come days late, as when the machine was off.
    const endedAt = this.#waiting.size === 0 ? this.#lastEnd : Math.max(now, this.#lastEnd);
    return {
      state: end?.outcome ?? liveStateOf(tasks),
      tasks,
      halt: this.#halt ?? null,
      startedAt: finiteOrNull(Math.min(this.#firstStart, runningSince)),
      endedAt: end ? endedAt : null,
      exitCode: end?.exitCode ?? null,
      message: (end ?? this.#halt)?.message ?? null,
      ...(this.#spans ?? NO_SPANS).with(finiteOrNull(runningSince)),
    };
  }

  #noteStart(attempt: Run): void {
    const tallies = (this.#tallies ??= new Map<number, { attempts: number; failures: number }>());
    tallies.set(attempt.task, { attempts: attempt.number, failures: tallies.get(attempt.task)?.failures ?? 0 });
    this.running.set(attempt.task, attempt);
    this.#waiting.delete(attempt.task);
    this.#count(stateWhileOpen(attempt), 1);
  }

  #noteEnd(attempt: Ended<Run>): void {
    const { task, startedAt, outcome } = attempt;
    const endedAt = attempt.endedAt ?? startedAt;
    this.running.delete(task);
    (this.#spans ??= new RunningSpans()).add(startedAt, endedAt);
    this.#firstStart = Math.min(this.#firstStart, startedAt);
    this.#lastEnd = Math.max(this.#lastEnd, endedAt);
    this.#count(stateWhileOpen(attempt), -1);
    if (attempt.isFinal) {
      this.#count(outcome, 1);
      this.#noteFinal(attempt);
      if (this.rules.isGang) this.#round.push(attempt);
      return;
    }
    const tally = this.#tallies?.get(task);
    if (tally && usesARetry(outcome)) tally.failures++;
    this.#waiting.add(task);
  }

  #noteFinal(end: TaskEnd): void {
    this.#tallies?.delete(end.task);
    if (end.outcome !== 'succeeded') this.#culprit = culpritOf([this.#culprit, end], this.rules.isGang);
  }

  #taskCounts(): TaskCounts {
    const left = this.#halt?.outcome ?? 'waiting';
    const counts = { [left]: 0, ...this.#counts };
    counts[left] = (counts[left] ?? 0) + this.#waiting.size;
    return Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0));
  }

  #count(state: JobState, change: number): void {
    this.#counts[state] = (this.#counts[state] ?? 0) + change;
  }
}

const NO_SPANS = new RunningSpans();

const finiteOrNull = (time: number): number | null => (time === Infinity ? null : time);

export function hasEnded<Run extends Attempt>(attempt: Run): attempt is Ended<Run> {
  return attempt.outcome !== null;
}

function stateWhileOpen({ stopCause }: Attempt): JobState {
  return stopCause === null ? 'running' : 'stopping';
}

/** Of a task with this last attempt. `otherwise` is its state if it neither runs nor is done. */
export function stateOfTask(last: Attempt | undefined, otherwise: JobState): JobState {
  if (last?.outcome === null) return stateWhileOpen(last);
  return last?.isFinal ? last.outcome : otherwise;
}
