import type { Resources } from '../../../resources/quantity.js';
import { JOB_STATES, type JobOutcome, type JobState } from '../../../jobs/model/states.js';
import type { AttemptRow, CommandRow, JobRow } from '../store/schema.js';
import type { Account } from '../users/accounts.js';
import { culpritOf, earlierRounds } from './gang.js';

/** The columns of a job that change after it is submitted. */
export type JobProgress = Pick<
  JobRow,
  | 'queue'
  | 'granted_time_limit_ms'
  | 'halted_as'
  | 'message'
  | 'ended_at'
  | 'state'
  | 'task_states'
  | 'started_at'
  | 'exit_code'
>;

export type AttemptEnd = Pick<AttemptRow, 'ended_at' | 'exit_code' | 'signal' | 'message'> & { outcome: JobOutcome };

type AttemptStart = Pick<AttemptRow, 'task' | 'run_id' | 'boot_id' | 'gpus' | 'started_at' | 'time_limit_ms'>;

/** A start that is late by less is not worth another write to the database. */
const NEGLIGIBLE_DELAY_MS = 250;

/** Tasks with consecutive numbers. */
export interface TaskRange {
  readonly first: number;
  readonly count: number;
}

interface Tally {
  attempts: number;
  failures: number;
}

/** A job that has not ended: what its tasks are doing, and what that makes of the whole. It does no I/O. */
export class LiveJob {
  readonly row: Readonly<Omit<JobRow, keyof JobProgress>>;
  readonly id: string;
  readonly account: Account;
  readonly resources: Resources;
  /** By task. */
  readonly running = new Map<number, AttemptRow>();
  readonly dependents = new Set<LiveJob>();
  readonly awaited = new Set<LiveJob>();
  queue: string;
  /** Read when the first task starts, since many jobs may wait and an environment is large. */
  command: CommandRow | undefined;

  /** By task: 1 unless it runs or is done. */
  readonly #waits: Uint8Array;
  /** Of the tasks that have started and are not done. */
  readonly #tallies = new Map<number, Tally>();
  readonly #counts = new Map<JobState, number>();
  /** Of a gang: the attempts of this round that have ended, and how many rounds have used a retry. */
  readonly #round: AttemptRow[] = [];
  #failedRounds: number;
  #timeLimitMs: number | null;
  #halt: { outcome: JobOutcome; message: string | null } | undefined;
  #refusal: string | undefined;
  #firstUnsuccessful: AttemptRow | undefined;
  #startedAt: number | null = null;
  /** Both are of the attempts that have ended. */
  #firstStart = Infinity;
  #lastEnd: number | undefined;

  constructor(row: JobRow, attempts: readonly AttemptRow[] = []) {
    this.row = row;
    this.id = String(row.id);
    this.account = JSON.parse(row.account) as Account;
    this.resources = JSON.parse(row.resources) as Resources;
    this.queue = row.queue;
    this.#timeLimitMs = row.granted_time_limit_ms;
    this.#failedRounds = earlierRounds(attempts).filter((round) => usesARetry(culpritOf(round)?.outcome)).length;
    this.#waits = new Uint8Array(row.task_count).fill(1);
    this.#counts.set('waiting', row.task_count);
    for (const attempt of attempts) {
      this.#noteStart(attempt);
      if (attempt.outcome !== null) this.#noteEnd(attempt, attempt.outcome);
    }
    if (row.halted_as !== null) this.halt(row.halted_as, row.message);
  }

  get isGang(): boolean {
    return this.row.is_gang === 1;
  }

  get gangSize(): number | undefined {
    return this.isGang ? this.row.task_count : undefined;
  }

  get isHalted(): boolean {
    return this.#halt !== undefined;
  }

  get hasEnded(): boolean {
    return this.running.size === 0 && (this.isHalted || this.#count('waiting') === 0);
  }

  /** Of a job that has not ended. */
  get liveState(): JobState {
    if (this.#count('running') > 0) return 'running';
    return this.#count('stopping') > 0 ? 'stopping' : 'waiting';
  }

  /** Whether a task waits, or could be retried. */
  get mayStartMore(): boolean {
    return !this.isHalted && (this.#count('waiting') > 0 || this.row.retries > 0);
  }

  /** Of a job that has ended. */
  get outcome(): JobOutcome {
    if (this.#count('succeeded') === this.row.task_count) return 'succeeded';
    return this.#halt?.outcome ?? this.#culprit()?.outcome ?? 'failed';
  }

  /** The tasks that wait, in order. */
  *waitingRanges(): Generator<TaskRange> {
    const waits = this.#waits;
    for (let first = waits.indexOf(1); first >= 0;) {
      const next = waits.indexOf(0, first);
      const end = next < 0 ? waits.length : next;
      yield { first, count: end - first };
      first = waits.indexOf(1, end);
    }
  }

  /** No task is to start again. */
  halt(outcome: JobOutcome, message: string | null): void {
    this.#halt ??= { outcome, message };
  }

  /** Why no task may start, if none may. That fails the job only once one has to: it may need no more than it runs. */
  setRefusal(message: string | undefined): void {
    this.#refusal = message;
    this.#haltIfRefused();
  }

  startAttempt(start: AttemptStart): AttemptRow {
    const number = (this.#tallies.get(start.task)?.attempts ?? 0) + 1;
    const unknown = { stop_cause: null, ended_at: null, outcome: null, exit_code: null, signal: null, message: null };
    const attempt: AttemptRow = { ...start, ...unknown, job_id: this.row.id, number, is_final: 0, returned_at: null };
    this.#timeLimitMs = start.time_limit_ms;
    this.#noteStart(attempt);
    return attempt;
  }

  /** Moves an open attempt's start to when its command began. Returns whether that changed anything. */
  correctStart(attempt: AttemptRow, startedAt: number | undefined): boolean {
    if (startedAt === undefined || startedAt - attempt.started_at < NEGLIGIBLE_DELAY_MS) return false;
    attempt.started_at = startedAt;
    this.#startedAt = this.#firstStart;
    for (const { started_at } of this.running.values()) this.#startedAt = Math.min(this.#startedAt, started_at);
    return true;
  }

  /** The first cause stands. */
  stopAttempt(attempt: AttemptRow, cause: NonNullable<AttemptRow['stop_cause']>): void {
    if (attempt.stop_cause !== null) return;
    attempt.stop_cause = cause;
    this.#move('running', 'stopping');
  }

  /** Fills in the attempt, whose `is_final` then says whether its task is done. */
  endAttempt(attempt: AttemptRow, end: AttemptEnd): void {
    const failures = this.#tallies.get(attempt.task)?.failures ?? 0;
    Object.assign(attempt, end, { is_final: !this.isGang && this.#runsAgain(end.outcome, failures) ? 0 : 1 });
    this.#noteEnd(attempt, end.outcome);
    this.#haltIfRefused();
  }

  /** If a gang's round is over and it is to run again, all its tasks wait once more. Returns the attempts so changed. */
  returnGang(now: number): AttemptRow[] {
    if (!this.isGang || this.isHalted || this.running.size > 0) return [];
    const outcome = this.#culprit()?.outcome ?? undefined;
    if (outcome === undefined || !this.#runsAgain(outcome, this.#failedRounds)) return [];
    if (usesARetry(outcome)) this.#failedRounds++;
    const round = this.#round.splice(0);
    for (const attempt of round) {
      Object.assign(attempt, { is_final: 0, returned_at: now });
      this.#tallies.set(attempt.task, { attempts: attempt.number, failures: 0 });
    }
    this.#waits.fill(1);
    this.#counts.clear();
    this.#counts.set('waiting', this.row.task_count);
    this.#haltIfRefused();
    return round;
  }

  progress(now: number): JobProgress {
    const ended = this.hasEnded;
    // The news of the last task's end can come days late, as when the machine was off.
    const endedAt = this.#count('waiting') === 0 ? (this.#lastEnd ?? now) : now;
    return {
      queue: this.queue,
      granted_time_limit_ms: this.#timeLimitMs,
      halted_as: this.#halt?.outcome ?? null,
      state: ended ? this.outcome : this.liveState,
      task_states: JSON.stringify(this.#taskStates()),
      started_at: this.#startedAt,
      ended_at: ended ? Math.max(endedAt, this.row.submitted_at) : null,
      exit_code: ended ? this.#exitCode() : null,
      message: this.#halt ? this.#halt.message : ended ? this.#failureMessage() : null,
    };
  }

  #runsAgain(outcome: JobOutcome, failures: number): boolean {
    return outcome === 'preempted' ? this.row.requeue === 1 : usesARetry(outcome) && failures < this.row.retries;
  }

  /** The attempt that speaks for a job that does not succeed. */
  #culprit(): AttemptRow | undefined {
    return this.isGang ? culpritOf(this.#round) : this.#firstUnsuccessful;
  }

  #haltIfRefused(): void {
    if (this.#refusal !== undefined && this.#count('waiting') > 0) this.halt('failed', this.#refusal);
  }

  #noteStart(attempt: AttemptRow): void {
    const failures = this.#tallies.get(attempt.task)?.failures ?? 0;
    this.#tallies.set(attempt.task, { attempts: attempt.number, failures });
    this.running.set(attempt.task, attempt);
    this.#waits[attempt.task] = 0;
    this.#move('waiting', stateOfOpenAttempt(attempt));
    this.#startedAt = Math.min(this.#startedAt ?? Infinity, attempt.started_at);
  }

  #noteEnd(attempt: AttemptRow, outcome: JobOutcome): void {
    this.running.delete(attempt.task);
    this.#firstStart = Math.min(this.#firstStart, attempt.started_at);
    this.#lastEnd = Math.max(this.#lastEnd ?? 0, attempt.ended_at ?? 0);
    this.#move(stateOfOpenAttempt(attempt), attempt.is_final ? outcome : 'waiting');
    const tally = this.#tallies.get(attempt.task);
    if (tally && usesARetry(outcome)) tally.failures++;
    this.#waits[attempt.task] = attempt.is_final ? 0 : 1;
    if (!attempt.is_final) return;
    this.#tallies.delete(attempt.task);
    if (this.isGang) this.#round.push(attempt);
    else if (outcome !== 'succeeded' && attempt.task < (this.#firstUnsuccessful?.task ?? Infinity)) {
      this.#firstUnsuccessful = attempt;
    }
  }

  #taskStates(): Partial<Record<JobState, number>> {
    const counts = new Map(this.#counts);
    if (this.#halt)
      counts.set('waiting', 0).set(this.#halt.outcome, this.#count(this.#halt.outcome) + this.#count('waiting'));
    return Object.fromEntries(
      JOB_STATES.filter((state) => counts.get(state)).map((state) => [state, counts.get(state)]),
    );
  }

  #exitCode(): number | null {
    if (this.outcome === 'succeeded') return 0;
    // A task may answer TERM by exiting with 0, which must not pass for the job's success.
    const code = this.#culprit()?.exit_code ?? null;
    return code === 0 ? null : code;
  }

  #failureMessage(): string | null {
    const attempt = this.#culprit();
    const total = this.row.task_count;
    if (attempt === undefined || total === 1) return attempt?.message ?? null;
    if (this.isGang) {
      const isShared = attempt.outcome !== 'failed' && attempt.outcome !== 'lost';
      return isShared ? attempt.message : `task ${attempt.task} ended the gang (${causeOf(attempt)})`;
    }
    const count = total - this.#count('succeeded');
    const verb = count === this.#count('failed') ? 'failed' : 'did not succeed';
    const cause = attempt.outcome === 'preempted' ? 'preempted' : causeOf(attempt);
    return `${count} of ${total} tasks ${verb}; first: task ${attempt.task} (${cause})`;
  }

  #count(state: JobState): number {
    return this.#counts.get(state) ?? 0;
  }

  #move(from: JobState, to: JobState): void {
    this.#counts.set(from, this.#count(from) - 1).set(to, this.#count(to) + 1);
  }
}

function usesARetry(outcome: JobOutcome | null | undefined): boolean {
  return outcome === 'failed' || outcome === 'timed-out' || outcome === 'lost';
}

export function stateOfOpenAttempt(attempt: AttemptRow): JobState {
  return attempt.stop_cause === null ? 'running' : 'stopping';
}

/** Of an attempt that failed, timed out or was lost. */
export function causeOf({ message, exit_code }: AttemptRow): string {
  return message ?? `exit code ${exit_code ?? 'unknown'}`;
}
