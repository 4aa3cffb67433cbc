// Holding, releasing, updating and cancelling jobs. Each change is checked, then stored, and only then carried out.
import { isWithin } from '../diagnostics/records/filter.js';
import { formatDuration } from '../resources/duration.js';
import { Refusal } from '../runtime/callers.js';
import { messageOf } from '../runtime/errors.js';
import { fullQueuePath, isQueueAsAsked } from '../runtime/queue-names.js';
import type { Dispatcher } from './dispatcher.js';
import type { Executor } from './executor.js';
import { isPastLimit, type LiveJob } from './live-job.js';
import type { JobAction, JobChange } from './model/changes.js';
import { parseIndexes } from './model/indexes.js';
import { JOB_LIMITS } from './model/limits.js';
import type { JobUpdate } from './model/spec.js';
import type { Placement } from './placement.js';
import type { Rights } from './rights.js';
import type { Cancellation, JobSelection } from './service.js';
import { appendChange } from './store/job-table.js';
import type { Store } from './store/store.js';

interface Parts {
  readonly store: Store;
  readonly dispatcher: Dispatcher;
  readonly placement: Placement;
  readonly executor: Executor;
  readonly now: () => number;
}

/** What to do to a job, and the queue that it is in afterwards. Undefined if it is as wanted already. */
type Plan = { readonly action: JobAction; readonly queue?: string } | undefined;

/** Few enough that other requests get their turn while a whole backlog is cancelled. */
const JOBS_PER_TRANSACTION = 500;

export class Controls {
  readonly #parts: Parts;
  readonly #latestChanges = new WeakMap<LiveJob, Promise<unknown>>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  hold(rights: Rights, job: LiveJob): Promise<void> {
    return this.#change(rights, job, () => {
      requireLive(job, 'held');
      // An administrator's hold takes the place of the user's own, so that the user can no longer lift it.
      const isNews = !job.isHeld || (job.options.heldBy === job.account.name && rights.user !== job.account.name);
      return isNews ? { action: { kind: 'hold' } } : undefined;
    });
  }

  release(rights: Rights, job: LiveJob): Promise<void> {
    return this.#change(rights, job, () => {
      requireLive(job, 'released');
      const { heldBy } = job.options;
      if (heldBy === null) return undefined;
      if (heldBy === rights.user || rights.administers(job.queue)) return { action: { kind: 'release' } };
      const who = `an administrator of ${job.queue} or the server's owner`;
      throw new Refusal('forbidden', `Job ${job.id} was held by ${heldBy}, so only ${who} may release it`);
    });
  }

  update(rights: Rights, job: LiveJob, update: JobUpdate): Promise<void> {
    return this.#change(rights, job, () => {
      requireLive(job, 'updated');
      const queue = update.queue === undefined ? job.queue : this.#destinationOf(job, update.queue);
      const isAdministrator = rights.administers(queue);
      const isMoved = queue !== job.queue;
      // A move must not cut what the job has in silence, so all of it is checked against the new queue.
      const { priority, timeLimitMs, graceMs } = { ...(isMoved && job.options), ...update };
      const granted = isAdministrator && update.priority !== undefined;
      this.#parts.placement.requireAllowed(job.account, queue, { priority: granted ? 0 : priority, graceMs });
      if (timeLimitMs !== undefined) {
        this.#requireTime(job, queue, timeLimitMs, isAdministrator && update.timeLimitMs !== undefined);
      }
      const changed = { ...update, queue: isMoved ? update.queue : undefined };
      const isNews = Object.values(changed).some((value) => value !== undefined);
      return isNews ? { action: { kind: 'update', ...changed }, queue } : undefined;
    });
  }

  /**
   * If the cancellation of a whole job cannot be stored, it is refused and has no effect, unless tasks are running:
   * stopping them may be what frees a full disk, and the executor remembers why they ended.
   */
  async cancel(rights: Rights, job: LiveJob, hasStoredStart: boolean): Promise<void> {
    try {
      await this.#change(rights, job, () => planCancellation(job));
    } catch (error) {
      if (job.isHalted && job.running.size === 0) return;
      if (!hasStoredStart || job.running.size === 0)
        throw new Refusal('unavailable', `Job ${job.id} is not cancelled. ${messageOf(error)}`);
      this.#parts.dispatcher.change(job, this.#stamp({ kind: 'cancel' }, rights, job.queue));
    }
  }

  cancelTasks(rights: Rights, job: LiveJob, list: string): Promise<void> {
    return this.#change(rights, job, () => {
      if (job.rules.isGang) {
        throw new Refusal('invalid', `Job ${job.id} is a gang, whose tasks stop together; cancel the whole job`);
      }
      const tasks = parseIndexes(list);
      const isNews = [...tasks.from()].some(
        (task) => job.running.has(task) || (job.waiting.has(task) && !job.isHalted),
      );
      return isNews ? { action: { kind: 'cancel', tasks: String(tasks) } } : undefined;
    });
  }

  /** Waiting jobs go first, the newest first, so that none of them starts in the room that another leaves. */
  async cancelAll(rights: Rights, { user, queue, states }: JobSelection): Promise<Cancellation> {
    const top = fullQueuePath(queue ?? 'root');
    const selected = [...this.#parts.dispatcher.liveJobs()].filter(
      (job) =>
        (user ?? job.account.name) === job.account.name &&
        isWithin(job.queue, top) &&
        (!states?.length || states.some((state) => state === job.state)),
    );
    const own = selected.filter(({ id, account, queue }) => rights.has({ id, user: account.name, queue }));
    const [first] = selected;
    if (first && own.length === 0)
      rights.require({ id: first.id, user: first.account.name, queue: first.queue }, 'cancel it');
    const ordered = own.toReversed().sort((a, b) => Math.sign(a.running.size) - Math.sign(b.running.size));
    for (let at = 0; at < ordered.length; at += JOBS_PER_TRANSACTION) {
      const some = ordered.slice(at, at + JOBS_PER_TRANSACTION);
      await Promise.all(some.map((job) => this.cancel(rights, job, true)));
    }
    return { cancelled: own.map(({ id }) => id), notAllowed: selected.length - own.length };
  }

  /** The changes to one job take turns, so that each is checked against what the one before it left. */
  #change(rights: Rights, job: LiveJob, makePlan: () => Plan): Promise<void> {
    const apply = (): Promise<void> => this.#apply(rights, job, makePlan);
    const change = this.#latestChanges.get(job)?.then(apply, apply) ?? apply();
    this.#latestChanges.set(job, change);
    return change;
  }

  /** The plan is made inside the transaction, so that no turn of the scheduler comes between the check and the act. */
  async #apply(rights: Rights, job: LiveJob, makePlan: () => Plan): Promise<void> {
    const { store, dispatcher } = this.#parts;
    const result = await store.commit(async (db) => {
      let plan: Plan;
      try {
        plan = makePlan();
        if (plan !== undefined) requireRoomFor(plan.action, job);
      } catch (error) {
        // Thrown here, it would fail the transaction that it shares with others.
        return error as Error;
      }
      if (plan === undefined) return undefined;
      const change = this.#stamp(plan.action, rights, plan.queue ?? job.queue);
      await appendChange(db, job.id, change);
      return { change, queue: plan.queue };
    });
    if (result instanceof Error) throw result;
    if (result !== undefined) dispatcher.change(job, result.change, result.queue);
  }

  #stamp(action: JobAction, rights: Rights, queue: string): JobChange {
    return { ...action, at: this.#parts.now(), by: rights.user, isByAdministrator: rights.administers(queue) };
  }

  #destinationOf(job: LiveJob, asked: string): string {
    const queue = this.#parts.placement.queueFor(job.account, { ...job.options, queue: asked });
    if (!isQueueAsAsked(queue, asked)) {
      const cause = `${asked} does not exist or is closed to ${job.account.name}`;
      throw new Refusal('invalid', `Job ${job.id} stays in ${job.queue}: ${cause}, so it would go to ${queue}`);
    }
    if (queue !== job.queue && job.hasStarted) {
      const advice = 'cancel it and submit it again';
      throw new Refusal('conflict', `Job ${job.id} has started, and its usage is charged to ${job.queue}; ${advice}`);
    }
    return queue;
  }

  #requireTime(job: LiveJob, queue: string, timeLimitMs: number, isGranted: boolean): void {
    const { placement, executor, now } = this.#parts;
    const limit = `A time limit of ${formatDuration(timeLimitMs)}`;
    const running = [...job.running.values()];
    const fixed = running.map((attempt) => executor.whyTimeLimitIsFixed?.(attempt)).find(Boolean);
    if (fixed !== undefined) throw new Refusal('conflict', `The time limit of job ${job.id} cannot change: ${fixed}`);
    if (running.length > 0 && job.waiting.size === 0 && running.every((attempt) => isPastLimit(attempt, now()))) {
      throw new Refusal('conflict', `Job ${job.id} has reached its time limit already, and is being stopped`);
    }
    if (running.some(({ startedAt }) => startedAt + timeLimitMs <= now())) {
      throw new Refusal('conflict', `${limit} would end job ${job.id} at once, as it counts from the task's start`);
    }
    if (isGranted) return;
    const administrator = "only an administrator of the queue or the server's owner may";
    const most = placement.timeLimitIn(queue, { timeLimitMs }) ?? Infinity;
    if (most < timeLimitMs) {
      const maximum = `${formatDuration(most)}, the allot.time.max of ${queue}`;
      throw new Refusal('forbidden', `${limit} is above ${maximum}; ${administrator} go higher`);
    }
    const outcome = running.length > 0 ? placement.checkTimeLimit(job, timeLimitMs) : undefined;
    if (outcome?.ok === false)
      throw new Refusal('conflict', `Job ${job.id} is not extended: ${outcome.message}; ${administrator} do that`);
  }
}

function planCancellation(job: LiveJob): Plan {
  const isDone = job.hasEnded || job.changes.some((change) => change.kind === 'cancel' && change.tasks === undefined);
  return isDone ? undefined : { action: { kind: 'cancel' } };
}

function requireLive(job: LiveJob, done: string): void {
  if (job.hasEnded || job.isHalted) throw tooLate(job.id, job.hasEnded ? job.state : undefined, done);
}

function requireRoomFor(action: JobAction, job: LiveJob): void {
  if (job.changes.length < JOB_LIMITS.changes || (action.kind === 'cancel' && action.tasks === undefined)) return;
  throw new Refusal('conflict', `Job ${job.id} has been changed ${JOB_LIMITS.changes} times, which is the most`);
}

export function tooLate(id: string, outcome: string | undefined, done: string): Refusal {
  const standing = outcome === undefined ? 'is ending' : `has ended (${outcome})`;
  return new Refusal('conflict', `Job ${id} ${standing}, so it cannot be ${done}`);
}
