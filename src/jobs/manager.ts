// The jobs of a back end that runs them over an executor. All reads come from the database, so finished jobs take no memory.
import { Refusal, requireOwner, type Caller } from '../runtime/callers.js';
import { Forecaster } from '../runtime/forecast/index.js';
import type { Journal, Recount } from '../runtime/history/index.js';
import type { Runtime } from '../runtime/runtime.js';
import { Controls, tooLate } from './controls.js';
import { Dispatcher } from './dispatcher.js';
import type { Accounts, Executor, ExecutorListener, Nodes } from './executor.js';
import { Explainer, type LookUp } from './explainer.js';
import type { LiveJob } from './live-job.js';
import { Logs } from './logs.js';
import { currentOptionsOf, tasksOf } from './model/changes.js';
import { parseIndexes } from './model/indexes.js';
import { splitSpec, type BatchSpec, type JobSpec, type JobUpdate } from './model/spec.js';
import { Notices } from './notices.js';
import { Placement } from './placement.js';
import { Recorder } from './recorder.js';
import type { JobRecord } from './records.js';
import { rightsOf, type Rights } from './rights.js';
import type {
  AttachRequest,
  Cancellation,
  DryRun,
  GpuReport,
  InputReceipt,
  JobDetail,
  JobExplanation,
  JobFilter,
  JobRef,
  JobSelection,
  JobService,
  JobSummary,
  Log,
  LogRequest,
  QueueCounts,
  StartEstimate,
  SubmittedJob,
  TaskDetail,
  TaskFilter,
  TaskInput,
} from './service.js';
import { JobTable } from './store/job-table.js';
import { findJob, inputOf, launchOf, listJobs, type ListedJob, type UnfinishedJob } from './store/queries.js';
import type { Store } from './store/store.js';
import { Submissions, type Submission } from './submissions.js';
import { detailOf, findTasks, noSuchTask, summaryOf } from './views.js';

export interface JobManagerOptions {
  readonly runtime: Runtime;
  readonly store: Store;
  readonly executor: Executor;
  readonly nodes: Nodes;
  readonly accounts: Accounts;
  readonly journal: Journal | undefined;
}

export class JobManager implements JobService {
  readonly #options: JobManagerOptions;
  readonly #recorder: Recorder | undefined;
  readonly #table: JobTable;
  readonly #placement: Placement;
  readonly #dispatcher: Dispatcher;
  readonly #submissions: Submissions;
  readonly #controls: Controls;
  readonly #explainer: Explainer;
  readonly #logs: Logs;
  readonly #forecaster: Forecaster;

  /** It takes up the jobs that an earlier server left. Their open attempts are ordered again by the store's next flush. */
  constructor(options: JobManagerOptions, unfinished: readonly UnfinishedJob[] = []) {
    const { runtime, store, nodes, accounts, journal } = (this.#options = options);
    const now = (): number => runtime.date();
    const recorder = (this.#recorder = journal && new Recorder(journal, store, nodes));
    const table = (this.#table = new JobTable(store, recorder, now));
    const placement = (this.#placement = new Placement(runtime, nodes, accounts));
    const base = { ...options, now, recorder, table, placement };
    const dispatcher = (this.#dispatcher = new Dispatcher({ ...base, notices: new Notices(runtime) }));
    const parts = { ...base, dispatcher };
    this.#submissions = new Submissions(parts, unfinished.at(-1)?.record.submittedAt ?? 0);
    this.#controls = new Controls(parts);
    this.#explainer = new Explainer(dispatcher, placement, runtime);
    this.#logs = new Logs(parts);
    this.#forecaster = new Forecaster(runtime, { requeues: true, completes: true, held: dispatcher.followers });
    dispatcher.restore(unfinished);
    runtime.onDecisions((decisions) => dispatcher.act(decisions));
    runtime.onEvents(() => dispatcher.restoreNodesIfGone());
    runtime.onSettings(() => dispatcher.renameModels());
  }

  /** What the executor is to tell its news to. */
  get listener(): ExecutorListener {
    return this.#dispatcher;
  }

  readonly recount: Recount = async (since, pace) => this.#recorder?.recount(since, pace);

  /** Running tasks go on. */
  close(): void {
    this.#dispatcher.close();
  }

  async submit(caller: Caller, spec: JobSpec, key?: string): Promise<SubmittedJob> {
    return (await this.submitAll(caller, submissionOf(spec, [spec.command]), key))[0] as SubmittedJob;
  }

  /** Jobs of a batch may share an output file, and must not empty it of each other's lines. */
  submitBatch(caller: Caller, { commands, ...spec }: BatchSpec, key?: string): Promise<SubmittedJob[]> {
    return this.submitAll(caller, submissionOf({ openMode: 'append', ...spec, command: [] }, commands), key);
  }

  async submitAll(caller: Caller, submission: Submission, key?: string): Promise<SubmittedJob[]> {
    const jobs = await this.#submissions.submit(caller, submission, key);
    return jobs.map((job) => ({ ...summaryOf(job, job.command, this.#now()), timeLimitMs: job.status.timeLimitMs }));
  }

  async retry(caller: Caller, id: string, onlyFailed: boolean, key?: string): Promise<SubmittedJob> {
    const job = await this.#findOwn(caller, id, 'retry it');
    const { state, endedAt } = job.status;
    if (endedAt === null) throw new Refusal('conflict', `Job ${id} is still ${state}; wait for it, or cancel it first`);
    if (onlyFailed && state === 'succeeded') throw new Refusal('conflict', `Job ${id} succeeded, so no task failed`);
    const { queue, timeLimitMs } = currentOptionsOf(job);
    // An administrator's priority was for one job, and an administrator's name must not choose a file through `%x`.
    const { name, priority } = currentOptionsOf({ ...job, changes: job.changes.filter(({ by }) => by === job.user) });
    const onlyTasks = onlyFailed ? await this.#unsuccessfulTasksOf(job) : job.options.onlyTasks;
    // The jobs that it was to follow have had their turn, and nobody is attached to its input.
    const spent = { after: undefined, afterAny: undefined, afterFailure: undefined, hold: undefined };
    const options = { ...job.options, name, queue, priority, timeLimitMs, ...spent, retryOf: job.id, onlyTasks };
    const [first, { hasHadAny }] = await this.#options.store.read((db) =>
      Promise.all([launchOf(db, id), inputOf(db, id)]),
    );
    if (hasHadAny) throw new Refusal('conflict', `Job ${id} was given input, which is not kept; run its command again`);
    const launch = { ...first, input: undefined, openMode: 'append' as const };
    return (await this.submitAll(caller, { options, launches: [launch] }, key))[0] as SubmittedJob;
  }

  async dryRun(caller: Caller, spec: JobSpec): Promise<DryRun> {
    const submission = submissionOf(spec, [spec.command]);
    const { account, options, prerequisites } = await this.#submissions.check(caller, submission);
    return this.#explainer.dryRun(account, options, prerequisites, await this.#lookUpFor(caller));
  }

  async why(caller: Caller, id: string): Promise<JobExplanation> {
    const [lookUp, rights] = [await this.#lookUpFor(caller), await this.#rightsOf(caller)];
    const stored = await this.#find(id);
    // The stored row can be a moment behind the engine, and the two must agree. But a start that cannot be
    // stored has not happened.
    const live = this.#options.runtime.isHaltedByStorage ? undefined : this.#dispatcher.find(id);
    const job = { ...stored, ...live?.record(this.#now()) };
    return this.#explainer.explain(this.#summarise(rights, job), job.changes, lookUp);
  }

  starts(_caller: Caller, jobs: readonly JobRef[]): Promise<Map<string, StartEstimate>> {
    return this.#forecaster.startsOf(jobs);
  }

  async list(caller: Caller, filter: JobFilter): Promise<JobSummary[]> {
    const rights = await this.#rightsOf(caller);
    const jobs = await this.#options.store.read((db) => listJobs(db, filter));
    return this.#explainer.withReasons(jobs.map((job) => this.#summarise(rights, this.#table.withUnstoredEnd(job))));
  }

  counts(): QueueCounts[] {
    return this.#dispatcher.counts.read();
  }

  async get(caller: Caller, id: string): Promise<JobDetail> {
    const rights = await this.#rightsOf(caller);
    const job = await this.#find(id);
    const launch = rights.has(ownerOf(job)) ? await this.#options.store.read((db) => launchOf(db, id)) : undefined;
    const detail = detailOf(job, launch, this.#now());
    // The configuration may have changed since it was submitted or last ran.
    const timeLimitMs =
      detail.state === 'waiting'
        ? this.#placement.timeLimitIn(detail.queue, currentOptionsOf(job))
        : detail.timeLimitMs;
    // An environment holds its user's secrets, which no administrator needs.
    const shown = { ...detail, timeLimitMs, env: caller.user === job.user ? detail.env : null };
    return this.#explainer.withReasons([shown])[0] ?? shown;
  }

  tasks(_caller: Caller, id: string, filter: TaskFilter): Promise<TaskDetail[]> {
    return findTasks(this.#options.store, id, filter);
  }

  async wait(caller: Caller, id: string, signal: AbortSignal): Promise<JobSummary> {
    const watch = this.#table.watch(id, undefined, signal);
    try {
      for (;;) {
        const job = await this.#options.store.read((db) => findJob(db, id));
        if (job.status.endedAt !== null || signal.aborted) return this.#summarise(await this.#rightsOf(caller), job);
        await watch.next();
      }
    } finally {
      watch.close();
    }
  }

  hold(caller: Caller, id: string): Promise<JobDetail> {
    return this.#control(caller, id, 'hold', 'held', (rights, job) => this.#controls.hold(rights, job));
  }

  release(caller: Caller, id: string): Promise<JobDetail> {
    return this.#control(caller, id, 'release', 'released', (rights, job) => this.#controls.release(rights, job));
  }

  update(caller: Caller, id: string, update: JobUpdate): Promise<JobDetail> {
    return this.#control(caller, id, 'update', 'updated', (rights, job) => this.#controls.update(rights, job, update));
  }

  async cancel(caller: Caller, id: string, tasks?: string): Promise<JobSummary> {
    const [rights, stored] = [await this.#rightsOf(caller), await this.#find(id)];
    rights.require(ownerOf(stored), 'cancel it');
    const job = this.#dispatcher.find(id);
    if (tasks !== undefined) requireTasks(stored, tasks);
    if (job && tasks !== undefined) await this.#controls.cancelTasks(rights, job, tasks);
    else if (job) await this.#controls.cancel(rights, job, stored.status.state !== 'waiting');
    return this.#summarise(rights, await this.#find(id));
  }

  async cancelAll(caller: Caller, selection: JobSelection): Promise<Cancellation> {
    return this.#controls.cancelAll(await this.#rightsOf(caller), selection);
  }

  async log(caller: Caller, id: string, request: LogRequest, signal: AbortSignal): Promise<Log> {
    const job = await this.#find(id);
    (await this.#rightsOf(caller)).require(ownerOf(job), 'read its log');
    const reader = caller.isOwner ? undefined : await this.#options.accounts.accountOf(caller.user);
    return this.#logs.open(job, request, reader, signal);
  }

  async attach(
    caller: Caller,
    id: string,
    request: AttachRequest,
    signal: AbortSignal,
  ): Promise<AsyncIterable<Uint8Array>> {
    return this.#logs.attach(await this.#findOwn(caller, id, 'attach to it'), request, signal);
  }

  async sendInput(caller: Caller, id: string, input: TaskInput): Promise<InputReceipt> {
    return this.#logs.sendInput(await this.#findOwn(caller, id, 'attach to it'), input);
  }

  async setDrained(caller: Caller, node: string, drained: boolean, at?: number): Promise<void> {
    requireOwner(caller, 'drain or undrain a node');
    await this.#options.nodes.setDrained(node, drained, at);
  }

  async setGpuDrained(caller: Caller, node: string, gpu: string, drained: boolean): Promise<string[]> {
    requireOwner(caller, 'drain or undrain a GPU');
    return this.#options.nodes.setGpuDrained(node, gpu, drained);
  }

  async gpuReports(): Promise<ReadonlyMap<string, GpuReport>> {
    return (await this.#options.nodes.gpuReports?.()) ?? new Map<string, GpuReport>();
  }

  async #control(
    caller: Caller,
    id: string,
    verb: string,
    done: string,
    act: (rights: Rights, job: LiveJob) => Promise<void>,
  ): Promise<JobDetail> {
    const [rights, stored] = [await this.#rightsOf(caller), await this.#find(id)];
    rights.require(ownerOf(stored), `${verb} it`);
    const job = this.#dispatcher.find(id);
    if (job === undefined) throw tooLate(id, (await this.#find(id)).status.state, done);
    await act(rights, job);
    return this.get(caller, id);
  }

  /** A gang runs again whole. */
  async #unsuccessfulTasksOf({ id, options }: JobRecord): Promise<string | undefined> {
    if (options.gang !== undefined) return undefined;
    const { indexes } = tasksOf(options);
    const filter = { offset: 0, limit: Infinity, states: ['succeeded'] as const };
    for (const { index } of await findTasks(this.#options.store, id, filter)) indexes.delete(index);
    return String(indexes);
  }

  async #lookUpFor(caller: Caller): Promise<LookUp> {
    const rights = await this.#rightsOf(caller);
    return async (id) => this.#summarise(rights, await this.#find(id));
  }

  async #find(id: string): Promise<ListedJob> {
    return this.#table.withUnstoredEnd(await this.#options.store.read((db) => findJob(db, id)));
  }

  /** For what not even an administrator may do, since it would run commands with the secrets of the job's user. */
  async #findOwn(caller: Caller, id: string, action: string): Promise<ListedJob> {
    const job = await this.#find(id);
    if (caller.user === job.user) return job;
    throw new Refusal('forbidden', `Job ${id} is not yours: only ${job.user} may ${action}`);
  }

  #summarise(rights: Rights, job: ListedJob): JobSummary {
    return summaryOf(job, rights.has(ownerOf(job)) ? job.command : null, this.#now());
  }

  #rightsOf(caller: Caller): Promise<Rights> {
    return rightsOf(caller, { accounts: this.#options.accounts, placement: this.#placement });
  }

  #now(): number {
    return this.#options.runtime.date();
  }
}

function ownerOf({ id, user, status }: JobRecord): { id: string; user: string; queue: string } {
  return { id, user, queue: status.queue };
}

function requireTasks({ id, options }: JobRecord, list: string): void {
  const { indexes } = tasksOf(options);
  for (const task of parseIndexes(list).from()) if (!indexes.has(task)) throw noSuchTask(id, task, indexes);
}

function submissionOf(spec: JobSpec, commands: BatchSpec['commands']): Submission {
  const { launch, options } = splitSpec(spec);
  return { options, launches: commands.map((command) => ({ ...launch, command })) };
}
