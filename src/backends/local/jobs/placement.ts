// Jobs as the engine sees them: this machine is one node, a job is an application, and each task is an ask.
import type {
  Admission,
  ApplicationSpec,
  AskSpec,
  DryRun,
  Engine,
  Explanation,
  Outcome,
  TrialAsk,
  WaitObstacle,
} from '../../../engine/index.js';
import type { Follower } from '../../../runtime/forecast/index.js';
import type { JobRequest } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import { isQueueAsAsked } from '../../../runtime/queue-names.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { GPU, type Machine } from '../machine.js';
import { OWN_UID } from '../programs.js';
import type { AttemptRow } from '../store/schema.js';
import type { Account } from '../users/accounts.js';
import { gangOf } from './gang.js';
import type { LiveJob, TaskRange } from './live-job.js';

const LATENESS_MS = 10_000;
const FOREIGN_GPUS_KEY = 'tasks-of-other-servers';

/** Where a job goes, and the time limit that it gets there. */
export interface Terms {
  readonly queue: string;
  readonly timeLimitMs: number | null;
}

export class Placement {
  readonly #runtime: Runtime;
  #machine: Machine;
  readonly #admitted = new Set<LiveJob>();
  #partition: string | undefined;
  #drained: boolean;
  #foreignGpus = 0;

  constructor(runtime: Runtime, machine: Machine, drained: boolean) {
    this.#runtime = runtime;
    this.#machine = machine;
    this.#drained = drained;
    this.#addNode();
  }

  get nodeName(): string {
    return this.#machine.name;
  }

  setDrained(drained: boolean): void {
    this.#drained = drained;
    this.#runtime.use((engine) => engine.setDrained(this.nodeName, drained));
  }

  setGpuCount(count: number): void {
    const capacity = { ...this.#machine.capacity, [GPU]: count };
    this.#machine = { ...this.#machine, capacity };
    this.#runtime.use((engine) => engine.resizeNode(this.nodeName, capacity));
  }

  /** They stay part of the capacity, so a job that needs them waits and is not refused. */
  setForeignGpus(count: number): void {
    this.#foreignGpus = count;
    const usage = { key: FOREIGN_GPUS_KEY, node: this.nodeName, resources: { [GPU]: count } };
    this.#runtime.use((engine) => (count > 0 ? engine.setForeignUsage(usage) : engine.removeForeignUsage(usage.key)));
  }

  /** Refused if such a job could never run. */
  preview(account: Account, { queue, resources, gang, timeLimitMs, priority = 0 }: JobRequest): Terms {
    const spec = this.#applicationOf('new', account, queue);
    const admission = this.#runtime.use((engine) => engine.preview(spec, resources, gangOf(gang)));
    if (admission.ok) {
      this.requirePriority(account, admission.queue, priority);
      return { queue: admission.queue, timeLimitMs: this.timeLimitIn(admission.queue, timeLimitMs) };
    }
    const user = account.name;
    this.#runtime.notice({ level: 'error', message: `A job of ${user} was refused: ${admission.message}`, user });
    throw new Refusal('invalid', admission.message);
  }

  /** Refused if the user may not give a job that priority in that queue. */
  requirePriority(account: Account, queue: string, priority: number): void {
    const allowed = this.#allowedPriority(account, queue, priority);
    if (allowed === priority) return;
    throw new Refusal(
      'forbidden',
      `Priority ${priority} is above ${allowed}, the allot.priority.max of ${queue}; ` +
        "only an administrator of the queue or the server's owner may go higher",
    );
  }

  /** It is lower than the job's own if the job has moved or the configuration has changed since it was submitted. */
  priorityOf({ account, queue, row }: LiveJob): number {
    return this.#allowedPriority(account, queue, row.priority);
  }

  /** What a task that asks for this limit would get if it started now. */
  timeLimitIn(queue: string, asked: number | undefined): number | null {
    return this.#runtime.read((engine) => engine.timeLimitIn(queue, asked, this.#partition)) ?? null;
  }

  dryRun(account: Account, queue: string | undefined, ask: TrialAsk): DryRun {
    return this.#runtime.read((engine) => engine.dryRun(this.#applicationOf('new', account, queue), ask));
  }

  explain(job: LiveJob): Explanation | undefined {
    return this.#runtime.read((engine) => engine.why(job.id));
  }

  mainObstacles(jobs: readonly LiveJob[]): Map<string, WaitObstacle> {
    return this.#runtime.read((engine) => engine.mainObstacles(jobs.map(({ id }) => id)));
  }

  /** On the engine's clock. */
  now(): number {
    return this.#runtime.now();
  }

  /**
   * The configuration may have changed since the job was submitted. A job that it now refuses is still given to the
   * engine if it has running tasks, since they hold their room anyway, but the caller must let it start no more.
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
      const asked = this.#askForTasks(engine, job, verdict.ok && !job.isHalted ? job.waitingRanges() : []);
      return verdict.ok ? asked : verdict;
    });
  }

  /** What `admit` will tell the engine, once the jobs that this one awaits have ended. */
  followerOf(job: LiveJob): Follower {
    const after = Array.from(job.awaited, ({ id }) => id);
    return { application: this.#specOf(job), after, ask: this.#eachTaskOf(job), count: job.row.task_count };
  }

  /** A task can outlast even KILL, as when it hangs in a driver, and then nothing should wait for its room. */
  expectRelease(job: LiveJob, task: number, graceMs: number): void {
    this.#runtime.use((engine) => engine.expectRelease(job.id, String(task), engine.now + graceMs + LATENESS_MS));
  }

  requeue(job: LiveJob, task: number): void {
    this.#runtime.use((engine) => engine.returnToPending(job.id, String(task)));
  }

  /** For a gang whose members have all been released. It keeps its place in line. */
  askAgain(job: LiveJob): void {
    this.#runtime.use((engine) => this.#askForTasks(engine, job, job.waitingRanges()));
  }

  release(job: LiveJob, task: number): void {
    if (this.#admitted.has(job)) this.#runtime.use((engine) => engine.release(job.id, String(task)));
  }

  /** Its running tasks keep their room. */
  withdrawWaiting(job: LiveJob): void {
    if (!this.#admitted.has(job)) return;
    this.#runtime.use((engine) => {
      for (const { first, count } of job.waitingRanges())
        for (let task = first; task < first + count; task++) engine.release(job.id, String(task));
    });
  }

  complete(job: LiveJob): void {
    if (this.#admitted.delete(job)) this.#runtime.use((engine) => engine.completeApplication(job.id));
  }

  /** A reload that drops the node's partition takes the node and all jobs with it. Returns those to admit again. */
  restoreNodeIfGone(): LiveJob[] {
    if (this.#runtime.read((engine) => engine.node(this.nodeName)) !== undefined) return [];
    const jobs = [...this.#admitted].sort((a, b) => a.row.id - b.row.id);
    this.#admitted.clear();
    for (const job of jobs) this.#runtime.use((engine) => engine.removeApplication(job.id));
    this.#addNode();
    this.setForeignGpus(this.#foreignGpus);
    return jobs;
  }

  /** A queue that has been deleted since leaves the right with the administrators of those above it. */
  isQueueAdmin({ name, groupNames }: Account, queue: string): boolean {
    const levels = queue.split('.');
    const paths = levels.map((_, depth) => levels.slice(0, depth + 1).join('.'));
    return this.#runtime.use((engine) =>
      paths.some((path) => engine.isQueueAdmin(path, name, groupNames, this.#partition)),
    );
  }

  #allowedPriority(account: Account, queue: string, asked: number): number {
    if (asked <= 0 || account.identity.uid === OWN_UID) return asked;
    return this.#runtime.read((engine) =>
      engine.isQueueAdmin(queue, account.name, account.groupNames, this.#partition)
        ? asked
        : Math.min(asked, engine.maxPriorityIn(queue, this.#partition)),
    );
  }

  #addNode(): void {
    const { name, capacity } = this.#machine;
    const outcome = this.#runtime.use((engine) => {
      const partitions = engine.queues().map(({ partition }) => partition);
      this.#partition = partitions.includes('default') ? 'default' : partitions[0];
      return engine.addNode({ id: name, capacity, partition: this.#partition, drained: this.#drained });
    });
    if (!outcome.ok) throw new Refusal('invalid', `This machine cannot be used: ${outcome.message}`);
  }

  #askForTasks(engine: Engine, job: LiveJob, waiting: Iterable<TaskRange>): Outcome {
    const common = { ...this.#eachTaskOf(job), application: job.id };
    // In the order of their numbers, so that a running task that is requeued finds its old place.
    const running = Array.from(job.running.keys(), (first) => ({ first, count: 1 }));
    for (const { first, count } of [...running, ...waiting].sort((a, b) => a.first - b.first)) {
      const attempt = job.running.get(first);
      const outcome = engine.ask(
        attempt === undefined
          ? { ...common, key: '', firstIndex: first, count }
          : { ...common, key: String(first), ...this.#recovered(attempt) },
      );
      if (!outcome.ok) return outcome;
    }
    return { ok: true };
  }

  #eachTaskOf(job: LiveJob): Follower['ask'] {
    return {
      resources: job.resources,
      priority: this.priorityOf(job),
      createdAt: this.#placeInLine(job),
      preemptible: job.row.requeue === 1,
      timeLimitMs: job.row.time_limit_ms ?? undefined,
      gang: gangOf(job.gangSize),
    };
  }

  #specOf(job: LiveJob): ApplicationSpec {
    const application = this.#applicationOf(job.id, job.account, job.row.requested_queue ?? undefined);
    return { ...application, submittedAt: this.#placeInLine(job) };
  }

  #recovered({ started_at, time_limit_ms }: AttemptRow): Partial<AskSpec> {
    const startedAt = Math.min(started_at, this.#runtime.now());
    return { node: this.nodeName, startedAt, grantedTimeLimitMs: time_limit_ms };
  }

  /** Stored times are the system's, which may have been set since the engine's clock started. */
  #placeInLine(job: LiveJob): number {
    return Math.min(job.row.submitted_at, this.#runtime.now());
  }

  #applicationOf(id: string, account: Account, queue: string | undefined): ApplicationSpec {
    return { id, user: account.name, groups: account.groupNames, queue, partition: this.#partition };
  }
}

/** A job that was given the queue that it named is not run in another, under other quotas. */
function verdictOn({ queue, row }: LiveJob, placed: Admission): Admission {
  const asked = row.requested_queue;
  if (!placed.ok || asked === null || !isQueueAsAsked(queue, asked) || isQueueAsAsked(placed.queue, asked))
    return placed;
  const message = `its queue ${queue} is gone or closed to it; submitted again, it would go to ${placed.queue}`;
  return { ok: false, code: 'placement-failed', message };
}
