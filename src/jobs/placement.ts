// Jobs as the engine sees them: a job is an application, and each task is an ask whose key is its index.
import type {
  Admission,
  ApplicationSpec,
  AskSpec,
  DryRun,
  Engine,
  Explanation,
  GpuNeeds,
  Outcome,
  WaitObstacle,
} from '../engine/index.js';
import { formatDuration } from '../resources/duration.js';
import { modelOfResource } from '../resources/gpus.js';
import type { Account } from '../runtime/accounts.js';
import { Refusal } from '../runtime/callers.js';
import type { Follower } from '../runtime/forecast/index.js';
import { isQueueAsAsked } from '../runtime/queue-names.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Accounts, Nodes } from './executor.js';
import { modelsMeant, needsGpus } from './gpus.js';
import type { LiveJob } from './live-job.js';
import type { IndexRange } from './model/indexes.js';
import type { JobOptions } from './model/spec.js';
import type { TaskAttempt } from './records.js';

/** How long after its kill a task still counts as on its way out. */
const LATENESS_MS = 10_000;

/** To the engine, all the tasks of such a job are one whole gang. */
export function gangOf({ gang, topology }: JobOptions): AskSpec['gang'] {
  return gang === undefined ? undefined : { name: 'tasks', size: gang, topology };
}

export class Placement {
  readonly #runtime: Runtime;
  readonly #nodes: Nodes;
  readonly #accounts: Accounts;
  readonly #admitted = new Set<LiveJob>();

  constructor(runtime: Runtime, nodes: Nodes, accounts: Accounts) {
    this.#runtime = runtime;
    this.#nodes = nodes;
    this.#accounts = accounts;
  }

  /** The queue that such a job would go to. Refused if it could never run. */
  queueFor(account: Account, options: JobOptions): string {
    const spec = this.#applicationOf('new', account, options.queue);
    const admission = this.#runtime.read((engine) =>
      engine.preview(spec, options.resources, gangOf(options), this.#gpuNeedsOf(options)),
    );
    if (admission.ok) return admission.queue;
    const user = account.name;
    this.#runtime.notice({ level: 'error', message: `A job of ${user} was refused: ${admission.message}`, user });
    // The machine may be too small only for as long as a card is broken.
    const { faults = [], problem } = (needsGpus(options) && this.#runtime.gpuHealth) || {};
    throw new Refusal('invalid', [admission.message, faults[0] ?? problem].filter(Boolean).join('. '));
  }

  /** With the names that the cards have now, so that a job keeps its meaning whatever cards come later. */
  withModelsMeant(options: JobOptions): JobOptions {
    return options.gpuModels === undefined ? options : { ...options, gpuModels: this.#modelsMeant(options.gpuModels) };
  }

  #modelsMeant(names: readonly string[]): string[] {
    const types = this.#runtime.read((engine) => engine.partitions()).flatMap(({ capacity }) => Object.keys(capacity));
    const present = types.flatMap((type) => modelOfResource(type) ?? []);
    return modelsMeant(names, present, this.#runtime.settings.gpu);
  }

  /** Refused if the user may not have that priority or grace period in that queue. */
  requireAllowed(account: Account, queue: string, { priority = 0, graceMs = 0 }: Partial<JobOptions>): void {
    const allowed = this.#allowedPriority(account, queue, priority);
    if (allowed !== priority) {
      throw new Refusal(
        'forbidden',
        `Priority ${priority} is above ${allowed}, the allot.priority.max of ${queue}; ` +
          "only an administrator of the queue or the server's owner may go higher",
      );
    }
    const longest = this.#maxGraceIn(queue);
    if (graceMs <= longest) return;
    const limit = `${formatDuration(longest)}, the allot.grace.max of ${queue}`;
    throw new Refusal('invalid', `A grace period of ${formatDuration(graceMs)} is above ${limit}`);
  }

  /** It is lower than the job's own if the job has moved or the configuration has changed since it was submitted. */
  priorityOf({ account, queue, options: { priority = 0, isPriorityGranted } }: LiveJob): number {
    return isPriorityGranted ? priority : this.#allowedPriority(account, queue, priority);
  }

  /** The same goes for this. Undefined if the job names none. */
  graceOf({ queue, options: { graceMs } }: LiveJob): number | undefined {
    return graceMs && Math.min(graceMs, this.#maxGraceIn(queue));
  }

  /** What a task would get if it started now. */
  timeLimitIn(queue: string, asked: { timeLimitMs?: number | undefined; isTimeGranted?: boolean }): number | null {
    if (asked.isTimeGranted) return asked.timeLimitMs ?? null;
    return this.#runtime.read((engine) => engine.timeLimitIn(queue, asked.timeLimitMs, this.#nodes.partition)) ?? null;
  }

  /** Refused by the engine if the job's running tasks could not have that limit without breaking a planned start. */
  checkTimeLimit(job: LiveJob, timeLimitMs: number): Outcome {
    return this.#runtime.read((engine) => engine.checkTimeLimit(job.id, timeLimitMs));
  }

  dryRun(account: Account, options: JobOptions, count: number): DryRun {
    const { queue, resources, priority, timeLimitMs, graceMs } = options;
    const ask = {
      resources,
      priority,
      timeLimitMs,
      graceMs,
      count,
      gang: gangOf(options),
      ...this.#gpuNeedsOf(options),
    };
    return this.#runtime.read((engine) => engine.dryRun(this.#applicationOf('new', account, queue), ask));
  }

  explain(job: LiveJob): Explanation | undefined {
    return this.#runtime.read((engine) => engine.why(job.id));
  }

  mainObstacles(jobs: readonly LiveJob[]): Map<string, WaitObstacle> {
    return this.#runtime.read((engine) => engine.mainObstacles(jobs.map(({ id }) => id)));
  }

  has(job: LiveJob): boolean {
    return this.#admitted.has(job);
  }

  /**
   * The configuration may have changed since the job was submitted. A job that it now refuses is still given to the
   * engine if it has running tasks, since they hold their room anyway, but no more of its tasks are asked for.
   */
  admit(job: LiveJob): Outcome {
    const spec = this.#specOf(job);
    return this.#runtime.use((engine): Outcome => {
      const verdict = verdictOn(job, engine.preview(spec));
      if (!verdict.ok && job.running.size === 0) return verdict;
      // Only as a last resort: the tag passes over root.default, for a queue that has no limits.
      const admission = engine.submit(verdict.ok ? spec : { ...spec, tags: { 'application.create.force': 'true' } });
      if (!admission.ok) return admission;
      this.#admitted.add(job);
      job.queue = admission.queue;
      const running = Array.from(job.running.keys(), (first) => ({ first, end: first + 1 }));
      // In the order of their indexes, so that a running task that is requeued finds its old place.
      const tasks = [...running, ...(verdict.ok ? job.takeTasksToAsk() : [])].sort((a, b) => a.first - b.first);
      const asked = this.#ask(engine, job, tasks);
      return verdict.ok ? asked : verdict;
    });
  }

  /** Asks for the waiting tasks that the engine does not know of, as far as a hold and a throttle allow. */
  askForMore(job: LiveJob): Outcome {
    const tasks = job.takeTasksToAsk();
    return tasks.length === 0 ? { ok: true } : this.#runtime.use((engine) => this.#ask(engine, job, tasks));
  }

  /** Its running tasks keep their room. */
  withdrawWaiting(job: LiveJob): void {
    if (this.has(job)) this.#runtime.use((engine) => engine.withdrawPending(job.id));
    job.markUnasked();
  }

  /** Takes the job out of the engine. One that has not ended may be admitted again, and keeps its place in line. */
  remove(job: LiveJob): void {
    if (!this.#admitted.delete(job)) return;
    this.#runtime.use((engine) => engine[job.hasEnded ? 'completeApplication' : 'removeApplication'](job.id));
    job.markUnasked();
  }

  /** Gives its running tasks the priority and the time limit that it now has. */
  updateRunning(job: LiveJob, timeLimitMs: number | undefined): void {
    if (job.running.size === 0) return;
    const priority = this.priorityOf(job);
    this.#runtime.use((engine) => {
      engine.setPriority(job.id, priority);
      if (timeLimitMs !== undefined) engine.setTimeLimit(job.id, timeLimitMs);
    });
  }

  /** What `admit` will tell the engine, once the jobs that this one awaits have ended. */
  followerOf(job: LiveJob): Follower {
    const after = Array.from(job.awaited, ({ id }) => id);
    return { application: this.#specOf(job), after, ask: this.#eachTaskOf(job), count: job.waiting.size };
  }

  /** A task can outlast even KILL, as when it hangs in a driver, and then nothing should wait for its room. */
  expectRelease(job: LiveJob, task: number, graceMs: number): void {
    this.#runtime.use((engine) => engine.expectRelease(job.id, String(task), engine.now + graceMs + LATENESS_MS));
  }

  requeue(job: LiveJob, task: number): void {
    this.#runtime.use((engine) => engine.returnToPending(job.id, String(task)));
  }

  release(job: LiveJob, task: number): void {
    if (this.has(job)) this.#runtime.use((engine) => engine.release(job.id, String(task)));
  }

  /** A reload that drops the nodes' partition takes all jobs with it. Returns those to admit again. */
  restoreNodesIfGone(): LiveJob[] {
    if (!this.#nodes.restoreIfGone?.()) return [];
    const jobs = [...this.#admitted].sort((a, b) => Number(a.id) - Number(b.id));
    for (const job of jobs) this.remove(job);
    return jobs;
  }

  /** A queue that has been deleted since leaves the right with the administrators of those above it. */
  isQueueAdmin({ name, groupNames }: Account, queue: string): boolean {
    const levels = queue.split('.');
    const paths = levels.map((_, depth) => levels.slice(0, depth + 1).join('.'));
    return this.#runtime.read((engine) =>
      paths.some((path) => engine.isQueueAdmin(path, name, groupNames, this.#nodes.partition)),
    );
  }

  #maxGraceIn(queue: string): number {
    return this.#runtime.read((engine) => engine.maxGraceIn(queue, this.#nodes.partition));
  }

  #allowedPriority(account: Account, queue: string, asked: number): number {
    if (asked <= 0 || this.#accounts.isOwner(account)) return asked;
    const { partition } = this.#nodes;
    return this.#runtime.read((engine) =>
      engine.isQueueAdmin(queue, account.name, account.groupNames, partition)
        ? asked
        : Math.min(asked, engine.maxPriorityIn(queue, partition)),
    );
  }

  #ask(engine: Engine, job: LiveJob, tasks: readonly IndexRange[]): Outcome {
    const common = { ...this.#eachTaskOf(job), application: job.id };
    for (const { first, end } of tasks) {
      const attempt = job.running.get(first);
      const outcome = engine.ask(
        attempt === undefined
          ? { ...common, key: '', firstIndex: first, count: end - first }
          : { ...common, key: String(first), ...this.#recovered(attempt) },
      );
      if (!outcome.ok) return outcome;
    }
    return { ok: true };
  }

  #eachTaskOf(job: LiveJob): Follower['ask'] {
    const { resources, requeue, timeLimitMs, isTimeGranted } = job.options;
    return {
      resources,
      priority: this.priorityOf(job),
      createdAt: this.#placeInLine(job),
      preemptible: requeue !== false,
      timeLimitMs,
      ignoresTimeMax: isTimeGranted,
      graceMs: this.graceOf(job),
      gang: gangOf(job.options),
      ...this.#gpuNeedsOf(job.options),
    };
  }

  /** A model may have gained or lost a short name since the job was submitted. */
  #gpuNeedsOf({ gpuModels, gpuMemoryBytes }: JobOptions): GpuNeeds {
    return { gpuModels: gpuModels && this.#modelsMeant(gpuModels), gpuMemoryBytes };
  }

  #specOf(job: LiveJob): ApplicationSpec {
    return { ...this.#applicationOf(job.id, job.account, job.options.queue), submittedAt: this.#placeInLine(job) };
  }

  #recovered({ node, devices, startedAt, timeLimitMs }: TaskAttempt): Partial<AskSpec> {
    return {
      node: this.#nodes.soleNode ?? node,
      devices: devices.length > 0 ? devices.map(({ id, share }) => ({ id, share })) : undefined,
      startedAt: Math.min(startedAt, this.#runtime.now()),
      grantedTimeLimitMs: timeLimitMs,
    };
  }

  /** Stored times are the system's, which may have been set since the engine's clock started. */
  #placeInLine(job: LiveJob): number {
    return Math.min(job.submittedAt, this.#runtime.now());
  }

  #applicationOf(id: string, account: Account, queue: string | undefined): ApplicationSpec {
    return { id, user: account.name, groups: account.groupNames, queue, partition: this.#nodes.partition };
  }
}

/** A job that was given the queue that it named is not run in another, under other quotas. */
function verdictOn({ queue, options: { queue: asked } }: LiveJob, placed: Admission): Admission {
  if (!placed.ok || asked === undefined || !isQueueAsAsked(queue, asked) || isQueueAsAsked(placed.queue, asked))
    return placed;
  const message = `its queue ${queue} is gone or closed to it; submitted again, it would go to ${placed.queue}`;
  return { ok: false, code: 'placement-failed', message };
}
