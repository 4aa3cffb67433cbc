// Turns requests into stored jobs.
import { createHash } from 'node:crypto';
import type { Account } from '../runtime/accounts.js';
import { Refusal, type Caller } from '../runtime/callers.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Dispatcher, Prerequisite } from './dispatcher.js';
import type { Accounts, Executor, Nodes } from './executor.js';
import { needsGpus } from './gpus.js';
import { LiveJob } from './live-job.js';
import { tasksOf } from './model/changes.js';
import { prerequisitesOf } from './model/dependencies.js';
import { Lifecycle } from './model/lifecycle.js';
import { JOB_LIMITS } from './model/limits.js';
import type { JobOptions, Launch } from './model/spec.js';
import { isLive } from './model/states.js';
import type { Placement } from './placement.js';
import { insertJob, type Idempotency } from './store/job-table.js';
import { findJob, jobsWithKey, type ListedJob } from './store/queries.js';
import type { Db } from './store/schema.js';
import type { Store } from './store/store.js';

interface Parts {
  readonly store: Store;
  readonly dispatcher: Dispatcher;
  readonly placement: Placement;
  readonly executor: Executor;
  readonly nodes: Nodes;
  readonly accounts: Accounts;
  readonly runtime: Runtime;
}

/** One job for each launch, all with the same options. */
export interface Submission {
  readonly options: JobOptions;
  readonly launches: readonly Launch[];
}

interface Checked {
  readonly account: Account;
  /** As they are to be stored. */
  readonly options: JobOptions;
  readonly prerequisites: readonly Prerequisite[];
}

/** A time that is further ahead than this came from a clock that was wrong, and is not held to. */
const WRONG_CLOCK_MS = 86_400_000;

export class Submissions {
  readonly #parts: Parts;
  #lastSubmittedAt: number;

  constructor(parts: Parts, lastSubmittedAt: number) {
    this.#parts = parts;
    this.#lastSubmittedAt = lastSubmittedAt;
  }

  /** Stores all the jobs or none. A request that is sent again with its key gets the jobs that it made the first time. */
  async submit(caller: Caller, submission: Submission, key?: string): Promise<ListedJob[]> {
    const { store, dispatcher, placement, runtime } = this.#parts;
    const { launches } = submission;
    const idempotency = key === undefined ? undefined : { key, digest: digestOf(submission) };
    const earlier = idempotency && (await store.read((db) => repeated(db, caller, idempotency)));
    if (earlier) return orThrow(earlier);

    const { account, options, prerequisites } = await this.check(caller, submission);
    const queue = placement.queueFor(account, options);
    placement.requireAllowed(account, queue, options);
    const submittedAt = this.#nextTime();
    const progress = new Lifecycle(tasksOf(options).indexes, { isGang: false }).progress(submittedAt);
    const status = { ...progress, queue, timeLimitMs: placement.timeLimitIn(queue, options) };
    const draft = { user: account.name, account, submittedAt, options, changes: [], status };
    const { records, raced } = await store.commit(async (db) => {
      // The first request may still have been on its way to the disk when this one was looked up.
      const raced = idempotency && (await repeated(db, caller, idempotency));
      const records = [];
      for (const launch of raced ? [] : launches) records.push(await insertJob(db, draft, launch, idempotency));
      return { records, raced };
    });
    if (raced) return orThrow(raced);
    return records.map((record, index) => {
      const job = new LiveJob(record);
      dispatcher.add(job, prerequisites);
      return { ...job.record(runtime.date()), command: launches[index]?.command ?? [] };
    });
  }

  /** The API checks the form of a request. This checks what only the server knows, apart from its placement. */
  async check(caller: Caller, submission: Submission): Promise<Checked> {
    const { dispatcher, placement, accounts, executor, nodes } = this.#parts;
    const { options } = submission;
    requireWithinLimits(submission, dispatcher.taskCountOf(caller.user));
    const account = await accounts.accountOf(caller.user);
    const prerequisites: Prerequisite[] = [];
    for (const id of prerequisitesOf(options)) prerequisites.push(await this.#findPrerequisite(id));
    const awaitsJobs = prerequisites.some(({ state }) => isLive(state));
    await executor.check?.(account, submission.launches, awaitsJobs);
    if (needsGpus(options)) await nodes.refreshGpus?.();
    dispatcher.restoreNodesIfGone();
    return { account, options: placement.withModelsMeant(options), prerequisites };
  }

  /** Waiting jobs are ordered by their times, so none is given an earlier one than the last, even if the clock is set. */
  #nextTime(): number {
    const { runtime } = this.#parts;
    const now = runtime.date();
    if (now > this.#lastSubmittedAt || this.#lastSubmittedAt > Math.max(now, runtime.now()) + WRONG_CLOCK_MS)
      this.#lastSubmittedAt = now;
    return this.#lastSubmittedAt;
  }

  async #findPrerequisite(id: string): Promise<Prerequisite> {
    const { dispatcher, store } = this.#parts;
    const known = dispatcher.find(id);
    if (known) return known;
    const { status } = await store.read((db) => findJob(db, id));
    if (status.endedAt !== null) return { id, state: status.state };
    // It was being submitted, or its end could not be stored yet.
    const live = dispatcher.find(id);
    if (!live) throw new Refusal('unavailable', `The state of job ${id} is not stored yet; try again`);
    return live;
  }
}

function requireWithinLimits({ options, launches }: Submission, liveTasks: number): void {
  if (Object.keys(options.resources).length === 0) {
    throw new Refusal('invalid', 'A job must ask for more than zero of some resource, such as one core');
  }
  const tasks = tasksOf(options).indexes.size * launches.length;
  if (liveTasks + tasks > JOB_LIMITS.liveTasksPerUser) {
    const limit = `One user's unfinished jobs may have ${JOB_LIMITS.liveTasksPerUser} tasks in all`;
    const more = launches.length === 1 ? 'this one has' : 'these have';
    throw new Refusal('conflict', `${limit}; yours have ${liveTasks}, and ${more} ${tasks}`);
  }
  if (launches.length === 1) return;
  const shared = JSON.stringify([options, { ...launches[0], command: undefined }]).length;
  if (shared * launches.length > JOB_LIMITS.batchBytes) {
    const most = Math.floor(JOB_LIMITS.batchBytes / shared);
    throw new Refusal('invalid', `With an environment and options of ${shared} bytes, a batch may have ${most} jobs`);
  }
}

function digestOf({ options, launches }: Submission): string {
  const request = [options, launches[0], launches.map(({ command }) => command)];
  return createHash('sha256').update(JSON.stringify(request)).digest('base64');
}

async function repeated(db: Db, caller: Caller, asked: Idempotency): Promise<ListedJob[] | Refusal | undefined> {
  const { digest, jobs } = await jobsWithKey(db, caller.user, asked.key);
  if (digest === undefined) return undefined;
  const used = `This Idempotency-Key was used for another request, which made job ${jobs[0]?.id ?? ''}`;
  return digest === asked.digest ? jobs : new Refusal('conflict', used);
}

function orThrow(jobs: ListedJob[] | Refusal): ListedJob[] {
  if (jobs instanceof Refusal) throw jobs;
  return jobs;
}
