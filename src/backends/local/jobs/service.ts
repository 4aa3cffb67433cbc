// What callers may do with jobs. All reads come from the database, so finished jobs take no memory.
import { messageOf } from '../../../runtime/errors.js';
import type { Forecaster } from '../../../runtime/forecast/index.js';
import type {
  DryRun,
  JobExplanation,
  JobDetail,
  JobFilter,
  JobRef,
  JobRequest,
  JobService,
  JobSummary,
  LogRequest,
  StartEstimate,
  SubmittedJob,
  TaskDetail,
  TaskFilter,
} from '../../../jobs/service.js';
import { Refusal, requireOwner, type Caller } from '../../../runtime/callers.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { JobRow } from '../store/schema.js';
import type { Store } from '../store/store.js';
import type { Account } from '../users/accounts.js';
import type { Users } from '../users/service.js';
import type { Dispatcher, Prerequisite } from './dispatcher.js';
import { Explainer, type LookUp } from './explainer.js';
import { commandOf, markCancelled, type Ledger } from './ledger.js';
import { LiveJob } from './live-job.js';
import type { Logs } from './logs.js';
import type { Placement } from './placement.js';
import { findJob, listJobs, type ListedJob } from './queries.js';
import { checkRequest, insertJob, rowOf } from './submission.js';
import { findTasks } from './tasks.js';
import { detailOf, summaryOf, taskCountsOf } from './views.js';

interface Parts {
  readonly store: Store;
  readonly ledger: Ledger;
  readonly dispatcher: Dispatcher;
  readonly placement: Placement;
  readonly users: Users;
  readonly logs: Logs;
  readonly forecaster: Forecaster;
  readonly runtime: Runtime;
}

/** A time that is further ahead than this came from a clock that was wrong, and is not held to. */
const WRONG_CLOCK_MS = 86_400_000;

export class Jobs implements JobService {
  readonly #parts: Parts;
  readonly #explainer: Explainer;
  #lastSubmittedAt: number;

  /** Waiting jobs are ordered by their times, so none is given an earlier one than the last, even if the clock is set. */
  constructor(parts: Parts, lastSubmittedAt: number) {
    this.#parts = parts;
    this.#explainer = new Explainer(parts.dispatcher, parts.placement, parts.runtime);
    this.#lastSubmittedAt = lastSubmittedAt;
  }

  async submit(caller: Caller, request: JobRequest): Promise<SubmittedJob> {
    const { store, dispatcher, placement } = this.#parts;
    const { account, prerequisites } = await this.#prepare(caller, request);
    const terms = placement.preview(account, request);
    const now = Date.now();
    if (now > this.#lastSubmittedAt || this.#lastSubmittedAt > Math.max(now, placement.now()) + WRONG_CLOCK_MS)
      this.#lastSubmittedAt = now;
    const draft = rowOf(request, account, terms, this.#lastSubmittedAt);
    const row = await store.commit((db) => insertJob(db, draft, request));
    const job = new LiveJob(row);
    dispatcher.add(job, prerequisites);
    const summary = summaryOf({ ...row, ...job.progress(Date.now()) }, JSON.stringify(request.command));
    return { ...summary, timeLimitMs: terms.timeLimitMs };
  }

  async dryRun(caller: Caller, request: JobRequest): Promise<DryRun> {
    const { account, prerequisites } = await this.#prepare(caller, request);
    const awaited: LiveJob[] = [];
    for (const other of prerequisites) {
      if (other instanceof LiveJob && !other.hasEnded) awaited.push(other);
      else refuseUnlessSucceeded(other.id, other instanceof LiveJob ? other.outcome : other.state);
    }
    return this.#explainer.dryRun(account, request, awaited, this.#lookUpFor(caller));
  }

  async why(caller: Caller, id: string): Promise<JobExplanation> {
    const stored = await this.#summarise(caller, await this.#find(id));
    const { dispatcher, runtime } = this.#parts;
    // The stored row can be a moment behind the engine, and the two must tell one story. But a start that cannot be
    // stored has not happened.
    const progress = runtime.isHaltedByStorage ? undefined : dispatcher.find(id)?.progress(Date.now());
    const live = progress && { state: progress.state, queue: progress.queue, tasks: taskCountsOf(progress) };
    return this.#explainer.explain({ ...stored, ...live }, this.#lookUpFor(caller));
  }

  starts(_caller: Caller, jobs: readonly JobRef[]): Promise<Map<string, StartEstimate>> {
    return this.#parts.forecaster.startsOf(jobs);
  }

  async list(caller: Caller, filter: JobFilter): Promise<JobSummary[]> {
    const rows = await this.#parts.store.read((db) => listJobs(db, filter));
    return this.#explainer.withReasons(await Promise.all(rows.map((row) => this.#summarise(caller, row))));
  }

  async get(caller: Caller, id: string): Promise<JobDetail> {
    const row = this.#parts.ledger.withUnstoredEnd(await this.#find(id));
    const hasRights = await this.#hasRights(caller, row);
    // The configuration may have changed since it was submitted or last ran.
    const granted_time_limit_ms =
      row.state === 'waiting'
        ? this.#parts.placement.timeLimitIn(row.queue, row.time_limit_ms ?? undefined)
        : row.granted_time_limit_ms;
    const detail = detailOf(
      { ...row, granted_time_limit_ms },
      hasRights ? await this.#parts.store.read((db) => commandOf(db, row.id)) : undefined,
    );
    // An environment holds its user's secrets, which no administrator needs.
    const shown = caller.user === row.user ? detail : { ...detail, env: null };
    return this.#explainer.withReasons([shown])[0] ?? shown;
  }

  tasks(_caller: Caller, id: string, filter: TaskFilter): Promise<TaskDetail[]> {
    return findTasks(this.#parts.store, id, filter);
  }

  async wait(caller: Caller, id: string, signal: AbortSignal): Promise<JobSummary> {
    const watch = this.#parts.ledger.watch(Number(id), undefined, signal);
    try {
      for (;;) {
        const row = await this.#find(id);
        if (row.ended_at !== null || signal.aborted) return await this.#summarise(caller, row);
        await watch.next();
      }
    } finally {
      watch.close();
    }
  }

  /**
   * A job that has already ended stays as it ended. If the cancellation cannot be stored, it is refused and has no
   * effect, unless tasks are running: stopping them may be what frees a full disk, and the keeper remembers why they ended.
   */
  async cancel(caller: Caller, id: string): Promise<JobSummary> {
    const { store, dispatcher } = this.#parts;
    const row = await this.#find(id);
    await this.#requireRights(caller, row, 'cancel it');
    const job = dispatcher.find(id);
    if (job) {
      const message = caller.user === row.user ? null : `requested by ${caller.user}`;
      await store
        .commit((db) => markCancelled(db, row.id, message))
        .catch((error: unknown) => {
          if (job.isHalted || (row.state !== 'waiting' && job.running.size > 0)) return;
          throw new Refusal('unavailable', `Job ${id} is not cancelled. ${messageOf(error)}`);
        });
      if (!job.hasEnded) dispatcher.cancel(job, message);
    }
    return this.#summarise(caller, await this.#find(id));
  }

  async log(caller: Caller, id: string, request: LogRequest, signal: AbortSignal): Promise<AsyncIterable<Uint8Array>> {
    const row = await this.#find(id);
    await this.#requireRights(caller, row, 'read its log');
    return this.#parts.logs.open(row, request, signal);
  }

  async setDrained(caller: Caller, node: string, drained: boolean): Promise<void> {
    const { store, placement } = this.#parts;
    requireOwner(caller, 'drain or undrain a node');
    if (node !== placement.nodeName) {
      throw new Refusal('not-found', `There is no node ${JSON.stringify(node)}; this machine is ${placement.nodeName}`);
    }
    const setting = { name: 'drained', value: JSON.stringify(drained) } as const;
    await store.commit((db) => db.replaceInto('settings').values(setting).execute());
    placement.setDrained(drained);
  }

  async #prepare(caller: Caller, request: JobRequest): Promise<{ account: Account; prerequisites: Prerequisite[] }> {
    const { dispatcher, users } = this.#parts;
    checkRequest(request, dispatcher.taskCountOf(caller.user));
    const account = await users.accountOf(caller.user);
    const prerequisites: Prerequisite[] = [];
    for (const id of new Set(request.after)) prerequisites.push(await this.#findPrerequisite(id));
    dispatcher.restoreNodeIfGone();
    return { account, prerequisites };
  }

  #lookUpFor(caller: Caller): LookUp {
    return async (id) => this.#summarise(caller, await this.#find(id));
  }

  #find(id: string): Promise<ListedJob> {
    return this.#parts.store.read((db) => findJob(db, id));
  }

  async #findPrerequisite(id: string): Promise<Prerequisite> {
    const { dispatcher } = this.#parts;
    const found = dispatcher.find(id) ?? (await this.#find(id));
    if (found instanceof LiveJob || found.ended_at !== null) return found;
    // It was being submitted, or its end could not be stored yet.
    const live = dispatcher.find(id);
    if (!live) throw new Refusal('unavailable', `The state of job ${id} is not stored yet; try again`);
    return live;
  }

  async #summarise(caller: Caller, row: ListedJob): Promise<JobSummary> {
    const command = (await this.#hasRights(caller, row)) ? row.command : undefined;
    return summaryOf(this.#parts.ledger.withUnstoredEnd(row), command);
  }

  async #hasRights(caller: Caller, row: JobRow): Promise<boolean> {
    if (caller.isOwner || caller.user === row.user) return true;
    const account = await this.#parts.users.accountOf(caller.user).catch(() => undefined);
    return account !== undefined && this.#parts.placement.isQueueAdmin(account, row.queue);
  }

  async #requireRights(caller: Caller, row: JobRow, action: string): Promise<void> {
    if (await this.#hasRights(caller, row)) return;
    const who = `${row.user}, an administrator of ${row.queue} or the server's owner`;
    throw new Refusal('forbidden', `Job ${row.id} is not yours: only ${who} may ${action}`);
  }
}

function refuseUnlessSucceeded(id: string | number, outcome: string): void {
  if (outcome === 'succeeded') return;
  throw new Refusal(
    'conflict',
    `It would be cancelled at once: it is to run after job ${id}, which ended as ${outcome}`,
  );
}
