// Moves live jobs along: turns the engine's decisions into orders for the keeper, and its results into facts.
import { randomUUID } from 'node:crypto';
import type { Decision } from '../../../engine/index.js';
import type { Follower, HeldJobs } from '../../../runtime/forecast/index.js';
import type { JobOutcome } from '../../../jobs/model/states.js';
import type { KeeperClient } from '../keeper/client.js';
import { currentBootId } from '../keeper/processes.js';
import type { Obstacle, RunResult, StopCause } from '../keeper/protocol.js';
import { GPU } from '../machine.js';
import type { AttemptRow, JobRow } from '../store/schema.js';
import { endOf, gpusOf, orderFor, type TaskSettings } from './attempts.js';
import type { Chronicle } from './chronicle.js';
import { fateOfOthers } from './gang.js';
import type { GpuPool } from './gpu-pool.js';
import { prerequisitesOf, type Ledger, type StoredJob } from './ledger.js';
import { LiveJob } from './live-job.js';
import type { Notices } from './notices.js';
import type { Placement } from './placement.js';

interface Parts {
  readonly ledger: Ledger;
  readonly placement: Placement;
  readonly keeper: KeeperClient;
  readonly gpus: GpuPool;
  readonly settings: TaskSettings;
  readonly notices: Notices;
  readonly chronicle: Chronicle | undefined;
}

/** A job named by `after`: live when it was looked up, or else as it ended. */
export type Prerequisite = LiveJob | JobRow;

export class Dispatcher {
  readonly #parts: Parts;
  readonly #bootId = currentBootId();
  readonly #jobs = new Map<string, LiveJob>();
  readonly #openAttempts = new Map<string, { job: LiveJob; attempt: AttemptRow }>();
  readonly #tasksByUser = new Map<string, number>();
  #comingsAndGoings = 0;
  #closed = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  find(id: string): LiveJob | undefined {
    return this.#jobs.get(id);
  }

  /** Why the keeper cannot start a task of the job that has been placed, if that is so. */
  obstacleTo(id: string): Obstacle | undefined {
    for (const { run_id } of this.#jobs.get(id)?.running.values() ?? []) {
      const obstacle = this.#parts.keeper.obstacleTo(run_id);
      if (obstacle) return obstacle;
    }
    return undefined;
  }

  /** Those that wait for others to end. */
  get heldJobs(): HeldJobs {
    return {
      version: () => this.#comingsAndGoings,
      has: (id) => (this.#jobs.get(id)?.awaited.size ?? 0) > 0,
      each: () => this.#followers(),
    };
  }

  /** In the user's jobs that have not ended. */
  taskCountOf(user: string): number {
    return this.#tasksByUser.get(user) ?? 0;
  }

  /** In order of submission, since a job may wait for an earlier one. */
  restore(stored: readonly StoredJob[]): void {
    const restored = new Map<number, LiveJob>();
    for (const { row, attempts, failedPrerequisites } of stored) {
      const job = new LiveJob(row, attempts);
      restored.set(row.id, job);
      for (const attempt of job.running.values()) this.#order(job, attempt);
      this.add(
        job,
        [...failedPrerequisites, ...prerequisitesOf(row).flatMap((id) => restored.get(id) ?? [])],
        attempts,
      );
      // The last server may have died between storing a cancellation and acting on it.
      if (row.halted_as === 'cancelled' && !job.hasEnded) this.cancel(job, row.message);
    }
  }

  /** The job is in the database already. */
  add(job: LiveJob, prerequisites: readonly Prerequisite[], earlierAttempts: readonly AttemptRow[] = []): void {
    if (this.#closed) return;
    this.#jobs.set(job.id, job);
    this.#countTasks(job, 1);
    for (const other of prerequisites) {
      if (!(other instanceof LiveJob)) haltUnlessSucceeded(job, other.id, other.state as JobOutcome);
      else if (other.hasEnded) haltUnlessSucceeded(job, other.row.id, other.outcome);
      else {
        job.awaited.add(other);
        other.dependents.add(job);
      }
    }
    this.#parts.chronicle?.jobAdded(job, earlierAttempts);
    const { queue } = job;
    if (job.awaited.size === 0 && !job.hasEnded) this.#admit(job);
    else if (!job.hasEnded) this.#parts.notices.jobAwaitsOthers(job);
    // Otherwise its row is right as it is, and a second write would double the cost of a submission or a restart.
    if (job.hasEnded || job.isHalted || job.queue !== queue) this.#settle(job);
  }

  cancel(job: LiveJob, message: string | null): void {
    job.halt('cancelled', message);
    if (!job.hasEnded) this.#parts.placement.withdrawWaiting(job);
    for (const attempt of job.running.values()) this.#stop(job, attempt, 'cancelled');
    this.#settle(job);
  }

  act(decisions: readonly Decision[]): void {
    if (this.#closed) return;
    for (const decision of decisions) {
      const job = this.#jobs.get(decision.application);
      const task = Number(decision.key);
      const attempt = job?.running.get(task);
      // A `stop` only echoes this class's own releases, or the loss of the node, which `restoreNodeIfGone` mends.
      if (job && decision.kind === 'start') this.#start(job, task, decision.timeLimitMs ?? null);
      // The keeper has the same time limit, and counts from the true start, which is a moment later.
      else if (job && decision.kind === 'evict' && decision.cause === 'time-limit')
        this.#parts.placement.expectRelease(job, task, this.#parts.settings.graceMs);
      else if (job && attempt && decision.kind === 'evict') this.#stop(job, attempt, 'preempted');
    }
  }

  /** An attempt that had to wait for the disk or for the keeper is billed from its true start. */
  attemptStarted(runId: string, at: number | undefined): void {
    const open = this.#openAttempts.get(runId);
    if (!open || this.#closed) return;
    if (open.job.correctStart(open.attempt, at)) this.#parts.ledger.saveAttempt(open.job, open.attempt);
    this.#parts.chronicle?.attemptStarted(open.attempt);
  }

  /** The keeper may report an attempt twice. */
  attemptEnded(runId: string, result: RunResult): void {
    const open = this.#openAttempts.get(runId);
    if (!open || this.#closed) return;
    const { ledger, placement, keeper, gpus } = this.#parts;
    const { job, attempt } = open;
    // The history has to hear of the start before the release, at which it forgets why the task waited.
    this.attemptStarted(runId, result.startedAt);
    this.#openAttempts.delete(runId);
    gpus.release(gpusOf(attempt));
    const end = endOf(attempt, result);
    job.endAttempt(attempt, end);
    this.#parts.notices.attemptEnded(job, attempt);
    if (attempt.is_final || job.isHalted) placement.release(job, attempt.task);
    else placement.requeue(job, attempt.task);
    ledger.saveAttempt(job, attempt, () => keeper.forget(runId));
    if (job.isGang) this.#keepGangWhole(job, end.outcome);
    // Outside a gang only `cancel` gives this outcome, so the last server was asked to, and could not store that.
    if (end.outcome === 'cancelled' && !job.isGang && !job.isHalted) this.cancel(job, null);
    else if (job.hasEnded) this.#settle(job);
  }

  restoreNodeIfGone(): void {
    if (this.#closed) return;
    for (const job of this.#parts.placement.restoreNodeIfGone()) {
      this.#admit(job);
      this.#settle(job);
    }
  }

  close(): void {
    this.#closed = true;
  }

  #admit(job: LiveJob): void {
    const before = job.queue;
    const outcome = this.#parts.placement.admit(job);
    if (outcome.ok || job.running.size > 0) this.#parts.chronicle?.jobAdmitted(job);
    if (job.queue !== before) this.#parts.notices.jobMoved(job, before);
    const priority = this.#parts.placement.priorityOf(job);
    if (priority < job.row.priority) this.#parts.notices.priorityCut(job, priority);
    job.setRefusal(outcome.ok ? undefined : `it can no longer be placed: ${outcome.message}`);
  }

  /** What this saves shares a transaction with the member's end, so no restart finds a gang half stopped or returned. */
  #keepGangWhole(job: LiveJob, outcomeOfMember: JobOutcome): void {
    const { ledger, placement, notices } = this.#parts;
    const cause = fateOfOthers(outcomeOfMember);
    if (cause !== undefined) for (const other of job.running.values()) this.#stop(job, other, cause);
    const returned = job.returnGang(Date.now());
    if (returned.length === 0) return;
    ledger.saveReturn(job, returned);
    if (job.isHalted) return;
    placement.askAgain(job);
    notices.gangReturned(job);
  }

  #start(job: LiveJob, task: number, timeLimitMs: number | null): void {
    const gpus = JSON.stringify(this.#parts.gpus.free(job.resources[GPU] ?? 0));
    const attempt = job.startAttempt({
      task,
      gpus,
      run_id: randomUUID(),
      boot_id: this.#bootId,
      started_at: Date.now(),
      time_limit_ms: timeLimitMs,
    });
    this.#parts.ledger.saveAttempt(job, attempt);
    this.#order(job, attempt);
  }

  /** The keeper hears of an attempt only once it is on disk, so that no crash can hide one that ran. */
  #order(job: LiveJob, attempt: AttemptRow): void {
    const { ledger, keeper, gpus, settings } = this.#parts;
    gpus.hold(gpusOf(attempt));
    this.#parts.chronicle?.attemptOrdered(attempt);
    this.#openAttempts.set(attempt.run_id, { job, attempt });
    ledger.whenStored(job, (command) => keeper.run(orderFor(job, attempt, command, settings)));
  }

  /** This does not wait for the disk: stopping a task may be what frees a full one. */
  #stop(job: LiveJob, attempt: AttemptRow, cause: StopCause): void {
    if (attempt.stop_cause !== null) return;
    job.stopAttempt(attempt, cause);
    this.#parts.keeper.stop(attempt.run_id, cause);
    this.#parts.placement.expectRelease(job, attempt.task, this.#parts.settings.graceMs);
    this.#parts.ledger.saveAttempt(job, attempt);
  }

  /** Saves the job and, if it has ended, passes that on. It is a loop as a chain of `after` can outgrow the stack. */
  #settle(first: LiveJob): void {
    const changed = [first];
    for (const job of changed) {
      this.#parts.ledger.saveJob(job);
      if (!job.hasEnded || !this.#jobs.delete(job.id)) continue;
      this.#countTasks(job, -1);
      this.#parts.notices.jobEnded(job);
      this.#parts.placement.complete(job);
      for (const other of job.awaited) other.dependents.delete(job);
      for (const dependent of job.dependents) {
        dependent.awaited.delete(job);
        haltUnlessSucceeded(dependent, job.row.id, job.outcome);
        if (dependent.awaited.size === 0 && !dependent.hasEnded) this.#admit(dependent);
        changed.push(dependent);
      }
    }
  }

  *#followers(): Generator<Follower> {
    for (const job of this.#jobs.values()) if (job.awaited.size > 0) yield this.#parts.placement.followerOf(job);
  }

  #countTasks({ row }: LiveJob, sign: 1 | -1): void {
    this.#comingsAndGoings++;
    this.#tasksByUser.set(row.user, this.taskCountOf(row.user) + sign * row.task_count);
  }
}

function haltUnlessSucceeded(job: LiveJob, prerequisite: number, outcome: JobOutcome): void {
  if (outcome !== 'succeeded')
    job.halt('cancelled', `it was to run after job ${prerequisite}, which ended as ${outcome}`);
}
