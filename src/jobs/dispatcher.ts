// Moves live jobs along: turns the engine's decisions into orders for the executor, and its news into stored facts.
import type { Decision, Outcome } from '../engine/index.js';
import type { Follower, HeldJobs } from '../runtime/forecast/index.js';
import { JobCounts, type Standing } from './counts.js';
import type { Executor, ExecutorListener, Nodes } from './executor.js';
import { LiveJob } from './live-job.js';
import { cancelledTasksOf, type JobChange } from './model/changes.js';
import { prerequisitesOf, unmetDependency } from './model/dependencies.js';
import type { AttemptEnd } from './model/lifecycle.js';
import { fateOfOthers } from './model/outcome.js';
import { isLive, type JobOutcome, type JobState, type StopCause } from './model/states.js';
import type { Notices } from './notices.js';
import type { Placement } from './placement.js';
import type { Recorder } from './recorder.js';
import type { TaskAttempt } from './records.js';
import type { JobTable } from './store/job-table.js';
import type { UnfinishedJob } from './store/queries.js';

interface Parts {
  readonly table: JobTable;
  readonly placement: Placement;
  readonly executor: Executor;
  readonly nodes: Nodes;
  readonly notices: Notices;
  readonly recorder: Recorder | undefined;
  readonly now: () => number;
}

/** A job that another is to run after: a `LiveJob` if it was live when it was looked up. */
export interface Prerequisite {
  readonly id: string;
  readonly state: JobState;
}

/** A start that is late by less is not worth another write to the database. */
const NEGLIGIBLE_DELAY_MS = 250;

export class Dispatcher implements ExecutorListener {
  readonly counts = new JobCounts(standingOf);
  readonly #parts: Parts;
  /** In order of submission. */
  readonly #jobs = new Map<string, LiveJob>();
  readonly #openAttempts = new Map<string, { job: LiveJob; attempt: TaskAttempt }>();
  readonly #tasksByUser = new Map<string, number>();
  /** Goes up when a job comes, goes or is changed. */
  #version = 0;
  #closed = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  find(id: string): LiveJob | undefined {
    return this.#jobs.get(id);
  }

  /** Oldest first. */
  liveJobs(): Iterable<LiveJob> {
    return this.#jobs.values();
  }

  /** Why the executor cannot start a task of the job that has been placed, if that is so. */
  obstacleTo(id: string): string | undefined {
    for (const attempt of this.#jobs.get(id)?.running.values() ?? []) {
      const obstacle = this.#parts.executor.obstacleTo?.(attempt);
      if (obstacle !== undefined) return obstacle;
    }
    return undefined;
  }

  /** The jobs that a forecast must add once others have ended. */
  get followers(): HeldJobs {
    return {
      version: () => this.#version,
      has: (id) => (this.#jobs.get(id)?.awaited.size ?? 0) > 0 && !waitsOnAHold(this.#jobs.get(id) as LiveJob),
      each: () => this.#eachFollower(),
    };
  }

  /** In the user's jobs that have not ended. */
  taskCountOf(user: string): number {
    return this.#tasksByUser.get(user) ?? 0;
  }

  /** In order of submission, since a job may wait for an earlier one. */
  restore(stored: readonly UnfinishedJob[]): void {
    const restored = new Map<string, LiveJob>();
    for (const { record, attempts, endedPrerequisites } of stored) {
      const job = new LiveJob(record, attempts);
      restored.set(job.id, job);
      for (const attempt of job.running.values()) this.#order(job, attempt);
      const live = prerequisitesOf(job.options).flatMap((id) => restored.get(id) ?? []);
      this.add(job, [...endedPrerequisites, ...live], attempts);
      if (record.status.halt?.outcome === 'cancelled') this.#stopAll(job, 'cancelled');
      if (job.changes.length > 0) for (const attempt of job.running.values()) this.#save(job, attempt);
    }
  }

  /** The job is in the database already. */
  add(job: LiveJob, prerequisites: readonly Prerequisite[], earlierAttempts: readonly TaskAttempt[] = []): void {
    if (this.#closed) return;
    this.#jobs.set(job.id, job);
    this.#countTasks(job, 1);
    for (const other of prerequisites) {
      if (other instanceof LiveJob && isLive(other.state)) {
        job.awaited.add(other);
        other.dependents.add(job);
      } else haltIfUnmet(job, other);
    }
    this.#parts.recorder?.jobAdded(job, earlierAttempts);
    const { queue } = job;
    if (job.awaited.size > 0 && !job.hasEnded) this.#parts.notices.jobAwaitsOthers(job);
    this.#tellEngine(job);
    // Otherwise its row is right as it is, and a second write would double the cost of a submission or a restart.
    if (job.hasEnded || job.isHalted || job.queue !== queue || job.changes.length > 0) this.#settle(job);
  }

  /** Carries out a change that has been checked and stored. `queue` is where a job that is moved goes. */
  change(job: LiveJob, change: JobChange, queue = job.queue): void {
    if (this.#closed || job.hasEnded) return;
    const { placement, executor, table, notices } = this.#parts;
    this.#version++;
    const isMoved = queue !== job.queue;
    const timeLimitMs = change.kind === 'update' ? change.timeLimitMs : undefined;
    const isReordered = change.kind === 'update' && (change.priority ?? timeLimitMs) !== undefined;
    const attempts = job.change(change);
    job.queue = queue;
    if (isMoved) placement.remove(job);
    else if (isReordered || change.kind === 'hold' || change.kind === 'cancel') placement.withdrawWaiting(job);
    if (isReordered) placement.updateRunning(job, timeLimitMs);
    if (isMoved || timeLimitMs !== undefined) job.timeLimitMs = placement.timeLimitIn(queue, job.options);
    for (const attempt of attempts) {
      if (change.kind === 'cancel') this.#sendStop(job, attempt, 'cancelled');
      else {
        executor.timeLimitChanged(attempt);
        this.#save(job, attempt);
      }
    }
    notices.jobChanged(job, change);
    table.announceChange(job, change);
    this.#settle(job);
  }

  act(decisions: readonly Decision[]): void {
    if (this.#closed) return;
    for (const decision of decisions) {
      const job = this.#jobs.get(decision.application);
      if (job === undefined) continue;
      const task = Number(decision.key);
      const attempt = job.running.get(task);
      // A `stop` only echoes this class's own releases, or the loss of the nodes, which `restoreNodesIfGone` mends.
      if (decision.kind === 'start') this.#start(job, task, decision);
      if (decision.kind !== 'evict' || attempt === undefined) continue;
      // The executor has the same time limit, and counts from the true start, which is a moment later.
      if (decision.cause === 'time-limit') this.#parts.placement.expectRelease(job, task, this.#graceOf(job));
      else if (job.stop(attempt, 'preempted')) this.#sendStop(job, attempt, 'preempted');
    }
  }

  /** An attempt that had to wait for the disk or for the executor is billed from its true start. */
  attemptStarted(runId: string, at: number | undefined): void {
    const open = this.#openAttempts.get(runId);
    if (!open || this.#closed) return;
    if (at !== undefined && at - open.attempt.startedAt >= NEGLIGIBLE_DELAY_MS) {
      open.attempt.startedAt = at;
      this.#save(open.job, open.attempt);
    }
    this.#parts.recorder?.attemptStarted(open.attempt);
  }

  attemptEnded(runId: string, end: AttemptEnd, startedAt?: number): void {
    const open = this.#openAttempts.get(runId);
    if (!open || this.#closed) return;
    const { placement, executor, notices, now } = this.#parts;
    const { job, attempt } = open;
    const { task } = attempt;
    // The history has to hear of the start before the release, at which it forgets why the task waited.
    this.attemptStarted(runId, startedAt);
    this.#openAttempts.delete(runId);
    job.end(attempt, end);
    notices.attemptEnded(job, attempt);
    // A task that is cancelled as it fails, or as it is being preempted, does not return to the queue.
    const isCancelled = end.outcome !== 'succeeded' && cancelledTasksOf(job.changes).has(task);
    if (isCancelled) job.cancelWaiting(task, end.endedAt);
    const waits = job.waiting.has(task);
    if (waits && !job.isHalted && !job.isHeld) placement.requeue(job, task);
    else {
      placement.release(job, task);
      if (waits) job.markUnasked(task);
    }
    this.#save(job, attempt, () => executor.forget?.(attempt));
    if (job.rules.isGang) this.#keepGangWhole(job, end.outcome);
    else if (end.outcome === 'cancelled' && !isCancelled && !job.isHalted) {
      // Only `cancel` gives this outcome here, so the last server was asked to, and could not store that.
      this.change(job, { kind: 'cancel', at: now(), by: job.account.name, isByAdministrator: false });
    }
    this.#settle(job);
  }

  restoreNodesIfGone(): void {
    if (!this.#closed) for (const job of this.#parts.placement.restoreNodesIfGone()) this.#settle(job);
  }

  /** The settings may have given another name to a model that a waiting task has asked for. */
  renameModels(): void {
    for (const job of this.#closed ? [] : this.#jobs.values()) {
      if (job.options.gpuModels === undefined || job.waiting.size === 0) continue;
      this.#parts.placement.withdrawWaiting(job);
      this.#settle(job);
    }
  }

  close(): void {
    this.#closed = true;
  }

  /** The engine knows a job while it runs tasks or could start one. So a held job counts for no order and no plan. */
  #tellEngine(job: LiveJob): void {
    const { placement } = this.#parts;
    this.counts.changed(job);
    const belongs = (): boolean => !job.hasEnded && job.awaited.size === 0 && (!job.isHeld || job.running.size > 0);
    if (belongs()) {
      const outcome = placement.has(job) ? placement.askForMore(job) : this.#admit(job);
      if (!outcome.ok) job.refusal = `it can no longer be placed: ${outcome.message}`;
    }
    if (job.refusal !== undefined && job.waiting.size > 0 && !job.isHalted) {
      job.halt({ outcome: 'failed', message: job.refusal });
      placement.withdrawWaiting(job);
    }
    if (!belongs()) placement.remove(job);
  }

  #admit(job: LiveJob): Outcome {
    const { placement, recorder, notices } = this.#parts;
    const before = job.queue;
    job.refusal = undefined;
    const outcome = placement.admit(job);
    if (placement.has(job)) recorder?.jobAdmitted(job);
    if (job.queue !== before) notices.jobMoved(job, before);
    const priority = placement.priorityOf(job);
    if (priority < (job.options.priority ?? 0)) notices.priorityCut(job, priority);
    return outcome;
  }

  /** What this saves shares a transaction with the member's end, so no restart finds a gang half stopped or returned. */
  #keepGangWhole(job: LiveJob, outcomeOfMember: JobOutcome): void {
    const cause = fateOfOthers(outcomeOfMember);
    if (cause !== undefined) this.#stopAll(job, cause);
    const returned = job.returnGang(this.#parts.now());
    if (returned.length === 0) return;
    for (const attempt of returned) this.#save(job, attempt);
    job.markUnasked();
    if (job.refusal === undefined) this.#parts.notices.gangReturned(job);
  }

  #start(job: LiveJob, task: number, decision: Extract<Decision, { kind: 'start' }>): void {
    const { executor, nodes, now } = this.#parts;
    const { node, devices = [], timeLimitMs = null } = decision;
    const place = { jobId: job.id, node, ...executor.nameAttempt(), ...nodes.describeGpus(node, devices) };
    const attempt = job.start(task, now(), timeLimitMs, place);
    job.timeLimitMs = timeLimitMs;
    this.counts.changed(job);
    this.#save(job, attempt);
    this.#order(job, attempt);
  }

  /** The executor hears of an attempt only once it is on disk, so that no crash can hide one that ran. */
  #order(job: LiveJob, attempt: TaskAttempt): void {
    const { table, executor, recorder } = this.#parts;
    recorder?.attemptOrdered(attempt);
    executor.expect?.(attempt);
    this.#openAttempts.set(attempt.runId, { job, attempt });
    table.whenStored(job, (launch) => executor.start({ job, attempt, launch, graceMs: this.#graceOf(job) }));
  }

  #stopAll(job: LiveJob, cause: StopCause): void {
    for (const attempt of job.running.values()) if (job.stop(attempt, cause)) this.#sendStop(job, attempt, cause);
  }

  /** This does not wait for the disk: stopping a task may be what frees a full one. */
  #sendStop(job: LiveJob, attempt: TaskAttempt, cause: StopCause): void {
    this.#parts.executor.stop(attempt, cause);
    this.#parts.placement.expectRelease(job, attempt.task, this.#graceOf(job));
    this.#save(job, attempt);
  }

  #graceOf(job: LiveJob): number {
    return this.#parts.placement.graceOf(job) ?? this.#parts.executor.graceMs;
  }

  #save(job: LiveJob, attempt: TaskAttempt, onStored?: () => void): void {
    this.#parts.table.saveAttempt(job, attempt, onStored);
    this.#parts.table.saveJob(job);
  }

  /** Saves the job and, if it has ended, passes that on. It is a loop as a chain of `after` can outgrow the stack. */
  #settle(first: LiveJob): void {
    const changed = [first];
    for (const job of changed) {
      if (!this.#jobs.has(job.id)) continue;
      this.#tellEngine(job);
      this.#parts.table.saveJob(job);
      if (!job.hasEnded) continue;
      this.#jobs.delete(job.id);
      this.counts.remove(job);
      this.#countTasks(job, -1);
      this.#parts.notices.jobEnded(job);
      for (const other of job.awaited) other.dependents.delete(job);
      for (const dependent of job.dependents) {
        dependent.awaited.delete(job);
        this.#parts.recorder?.prerequisitesChanged(dependent);
        haltIfUnmet(dependent, job);
        changed.push(dependent);
      }
    }
  }

  *#eachFollower(): Generator<Follower> {
    const onHold = new Set<LiveJob>();
    for (const job of this.#jobs.values()) {
      if (job.isHeld || [...job.awaited].some((other) => onHold.has(other))) onHold.add(job);
      else if (job.awaited.size > 0) yield this.#parts.placement.followerOf(job);
    }
  }

  #countTasks({ account: { name }, tasks }: LiveJob, sign: 1 | -1): void {
    this.#version++;
    this.#tasksByUser.set(name, this.taskCountOf(name) + sign * tasks.size);
  }
}

function standingOf(job: LiveJob): Standing {
  const reason = job.isHeld ? 'on-hold' : job.awaited.size > 0 ? 'dependency' : 'throttle';
  const tasks = job.isHalted ? 0 : job.unaskedCount;
  return { queue: job.queue, isRunning: job.running.size > 0, withheld: tasks > 0 ? { reason, tasks } : undefined };
}

function haltIfUnmet(job: LiveJob, { id, state }: Prerequisite): void {
  const unmet = unmetDependency(job.options, id, state);
  if (unmet !== undefined) job.halt({ outcome: 'cancelled', message: `it was ${unmet}` });
}

/** Nobody can say when such a job will start. */
function waitsOnAHold(job: LiveJob): boolean {
  const chain = new Set([job]);
  for (const each of chain) {
    if (each.isHeld) return true;
    for (const other of each.awaited) chain.add(other);
  }
  return false;
}
