import type { Account } from '../runtime/accounts.js';
import { currentOptionsOf, tasksOf, type CurrentOptions, type JobChange } from './model/changes.js';
import { IndexSet, parseIndexes, type IndexRange } from './model/indexes.js';
import { Lifecycle } from './model/lifecycle.js';
import type { JobRecord, JobStatus, TaskAttempt } from './records.js';

/** A job that has not ended: its life cycle, what has been done to it, and which of its tasks the engine has been asked for. */
export class LiveJob extends Lifecycle<TaskAttempt> {
  readonly id: string;
  readonly account: Account;
  readonly submittedAt: number;
  readonly throttle: number | undefined;
  /** The live jobs that it is to run after, and those that are to run after it. */
  readonly awaited = new Set<LiveJob>();
  readonly dependents = new Set<LiveJob>();
  queue: string;
  timeLimitMs: number | null;
  /** Why no task may start, if none may. That fails the job only once one has to: it may need no more than it runs. */
  refusal: string | undefined;
  #record: JobRecord;
  #options: CurrentOptions;
  /** The waiting tasks that the engine does not know of. */
  #unasked: IndexSet;

  constructor(record: JobRecord, attempts: readonly TaskAttempt[] = []) {
    const { gang, retries, requeue } = record.options;
    const { indexes, throttle } = tasksOf(record.options);
    super(indexes, { isGang: gang !== undefined, retries, requeue }, attempts);
    ({ id: this.id, account: this.account, submittedAt: this.submittedAt } = record);
    ({ queue: this.queue, timeLimitMs: this.timeLimitMs } = record.status);
    this.throttle = throttle;
    this.#record = record;
    this.#options = currentOptionsOf(record);
    this.#unasked = new IndexSet(this.waiting.ranges);
    if (record.status.halt !== null) this.halt(record.status.halt);
    // The last server may have died between storing a change and acting on it.
    for (const change of record.changes) this.#act(change);
  }

  get options(): CurrentOptions {
    return this.#options;
  }

  get changes(): readonly JobChange[] {
    return this.#record.changes;
  }

  get isHeld(): boolean {
    return this.#options.heldBy !== null;
  }

  /** How many waiting tasks the engine does not know of. */
  get unaskedCount(): number {
    return this.#unasked.size;
  }

  /** Returns the running attempts that it has told to stop or given another time limit. */
  change(change: JobChange): TaskAttempt[] {
    this.#record = { ...this.#record, changes: [...this.changes, change] };
    this.#options = currentOptionsOf(this.#record);
    return this.#act(change);
  }

  /** The tasks that the engine should now be asked for, which from here on count as asked. */
  takeTasksToAsk(): IndexRange[] {
    if (this.isHalted || this.isHeld || this.refusal !== undefined || this.#unasked.size === 0) return [];
    const active = this.running.size + this.waiting.size - this.#unasked.size;
    return this.#unasked.takeFirst((this.throttle ?? Infinity) - active);
  }

  /** Says that the engine does not know of that waiting task or, without one, of any. */
  markUnasked(task?: number): void {
    if (task === undefined) this.#unasked = new IndexSet(this.waiting.ranges);
    else this.#unasked.add(task);
  }

  status(now: number): JobStatus {
    const progress = this.progress(now);
    const endedAt = progress.endedAt && Math.max(progress.endedAt, this.submittedAt);
    return { ...progress, endedAt, queue: this.queue, timeLimitMs: this.timeLimitMs };
  }

  record(now: number): JobRecord {
    return { ...this.#record, status: this.status(now) };
  }

  #act(change: JobChange): TaskAttempt[] {
    const running = [...this.running.values()];
    if (change.kind === 'update' && change.timeLimitMs !== undefined) {
      const earlier = running.filter(
        (attempt) => attempt.startedAt <= change.at && attempt.stopCause === null && !isPastLimit(attempt, change.at),
      );
      for (const attempt of earlier) attempt.timeLimitMs = this.timeLimitMs = change.timeLimitMs;
      return earlier;
    }
    if (change.kind !== 'cancel') return [];
    if (change.tasks === undefined) {
      this.halt({
        outcome: 'cancelled',
        message: change.by === this.account.name ? null : `requested by ${change.by}`,
      });
      return running.filter((attempt) => this.stop(attempt, 'cancelled'));
    }
    const tasks = parseIndexes(change.tasks);
    for (const task of tasks.from()) if (this.cancelWaiting(task, change.at)) this.#unasked.delete(task);
    return running.filter((attempt) => tasks.has(attempt.task) && this.stop(attempt, 'cancelled'));
  }
}

/** The executor is then stopping it, and no new limit can undo that. */
export function isPastLimit({ startedAt, timeLimitMs }: TaskAttempt, now: number): boolean {
  return timeLimitMs !== null && startedAt + timeLimitMs <= now;
}
