// Acts on the engine's decisions without running anything, and tells the history what a real back end would.
import type { ApplicationSpec, AskSpec, Decision } from '../../engine/index.js';
import type { Journal, Recount } from '../../runtime/history/index.js';
import type { JobOutcome } from '../../jobs/model/states.js';
import { Refusal } from '../../runtime/callers.js';
import type { Runtime } from '../../runtime/runtime.js';
import { isLive, Job, type Attempt, type JobPlan, type Task } from './job.js';
import type { Timers } from './timers.js';

/** Older ones are then in the history alone. */
const ENDED_JOBS_KEPT = 20_000;
/** A task takes this long to stop. */
const STOPPING_MS = 2000;
const TERMINATED = 143;

export function applicationOf({ user, groups, queue }: JobPlan, id: string): ApplicationSpec {
  return { id, user, groups, queue };
}

export function askOf(plan: JobPlan): Omit<AskSpec, 'application' | 'key'> {
  const { resources, priority, timeLimitMs, requeue: preemptible, tasks: size, topology } = plan;
  const gang = plan.isGang ? { name: 'tasks', size, topology } : undefined;
  return { resources, priority, timeLimitMs, preemptible, gang };
}

export class Cluster {
  readonly #runtime: Runtime;
  readonly #journal: Journal;
  readonly #timers: Timers;
  readonly #jobs = new Map<string, Job>();
  readonly #ended: string[] = [];
  #lastId = 0;
  #liveTasks = 0;

  constructor(runtime: Runtime, journal: Journal, timers: Timers) {
    this.#runtime = runtime;
    this.#journal = journal;
    this.#timers = timers;
    runtime.onDecisions((decisions) => decisions.forEach((decision) => this.#act(decision)));
  }

  /** Those of the jobs that have not ended. */
  get liveTasks(): number {
    return this.#liveTasks;
  }

  find(id: string): Job | undefined {
    return this.#jobs.get(id);
  }

  oldestFirst(): Job[] {
    return [...this.#jobs.values()];
  }

  /** Refuses a job that could never run. */
  submit(plan: JobPlan): Job | Refusal {
    return this.#runtime.use((engine) => {
      const [id, ask] = [String(this.#lastId + 1), askOf(plan)];
      const spec = applicationOf(plan, id);
      const preview = engine.preview(spec, ask.resources, ask.gang);
      const admission = preview.ok ? engine.submit(spec) : preview;
      if (!admission.ok) return new Refusal('invalid', admission.message);
      this.#lastId++;
      const [{ queue }, submittedAt] = [admission, engine.now];
      const timeLimitMs = engine.timeLimitIn(queue, plan.timeLimitMs) ?? null;
      const job = new Job(plan, { id, queue, timeLimitMs, submittedAt });
      this.#jobs.set(id, job);
      this.#liveTasks += plan.tasks;
      const { name, user, groups, priority } = plan;
      const identity = { application: id, origin: 'demo', continues: false, request: { queue: plan.queue } };
      job.entry = this.#journal.open({ ...identity, name, user, groups, queue, tags: {}, priority, submittedAt });
      this.#journal.announce(id, job.entry);
      engine.ask({ ...ask, application: id, key: '', count: plan.tasks });
      if (plan.timeoutMs !== undefined) {
        this.#timers.at(submittedAt + plan.timeoutMs, () => job.startedAt ?? this.cancel(job));
      }
      return job;
    });
  }

  cancel(job: Job): void {
    if (!isLive(job.state)) return;
    for (const task of job.tasks) {
      if (task.state === 'running') this.#endAttempt(job, task, 'cancelled', TERMINATED);
      if (isLive(task.state)) job.move(task, 'cancelled');
    }
    this.#end(job);
  }

  readonly recount: Recount = async (_since, pace) => {
    for (const job of this.oldestFirst()) {
      if (job.entry === undefined) continue;
      job.entry.touch();
      for (const task of job.tasks) if (task.state === 'running') this.#tell(job, task);
      await pace();
    }
  };

  #act(decision: Decision): void {
    const job = this.#jobs.get(decision.application);
    const task = job?.tasks[Number(decision.key)];
    if (job === undefined || task === undefined) return;
    if (decision.kind === 'start' && task.state === 'waiting') this.#start(job, task, decision);
    if (decision.kind !== 'evict' || task.state !== 'running') return;
    const attempt = task.attempts.at(-1);
    this.#timers.at(this.#runtime.now() + STOPPING_MS, () => {
      if (attempt?.outcome === null) this.#stop(job, task, decision.cause === 'preempted' ? 'preempted' : 'timed-out');
    });
  }

  #stop(job: Job, task: Task, outcome: 'preempted' | 'timed-out'): void {
    if (outcome === 'timed-out' || !job.plan.requeue) {
      this.#endTask(job, task, outcome, TERMINATED);
      return;
    }
    this.#endAttempt(job, task, outcome, TERMINATED);
    job.move(task, 'waiting');
    this.#runtime.use((engine) => engine.returnToPending(job.id, String(task.index)));
  }

  #start(job: Job, task: Task, { node, timeLimitMs }: Decision & { kind: 'start' }): void {
    const [startedAt, last] = [this.#runtime.now(), task.attempts.at(-1)];
    const attempt: Attempt = {
      number: task.attempts.length + 1,
      node,
      startedAt,
      askedAt: last?.endedAt ?? job.submittedAt,
      doneMs: last ? last.doneMs + (last.endedAt ?? startedAt) - last.startedAt : 0,
      timeLimitMs: timeLimitMs ?? null,
      outcome: null,
      endedAt: null,
      exitCode: null,
      signal: null,
      gpus: [],
    };
    task.attempts.push(attempt);
    job.startedAt ??= startedAt;
    job.move(task, 'running');
    this.#tell(job, task);
    const { runMs, exitCode } = job.plan;
    this.#timers.at(startedAt + runMs - attempt.doneMs, () => {
      if (attempt.outcome === null) this.#endTask(job, task, exitCode === 0 ? 'succeeded' : 'failed', exitCode);
    });
  }

  #endAttempt(job: Job, task: Task, outcome: JobOutcome, exitCode: number): void {
    Object.assign(task.attempts.at(-1) ?? {}, { outcome, exitCode, endedAt: this.#runtime.now() });
    this.#tell(job, task);
  }

  #endTask(job: Job, task: Task, outcome: JobOutcome, exitCode: number): void {
    if (task.state === 'running') this.#endAttempt(job, task, outcome, exitCode);
    job.move(task, outcome);
    this.#runtime.use((engine) => engine.release(job.id, String(task.index)));
    if (!isLive(job.state)) this.#end(job);
  }

  #end(job: Job): void {
    job.endedAt = this.#runtime.now();
    const { state, exitCode, message } = job.toDetail();
    job.entry?.finish({ at: job.endedAt, outcome: state as JobOutcome, exitCode, message });
    job.entry = undefined;
    this.#runtime.use((engine) => engine.completeApplication(job.id));
    this.#liveTasks -= job.plan.tasks;
    if (this.#ended.push(job.id) < 2 * ENDED_JOBS_KEPT) return;
    for (const id of this.#ended.splice(0, ENDED_JOBS_KEPT)) this.#jobs.delete(id);
  }

  #tell({ id, entry, plan }: Job, { index, attempts }: Task): void {
    const attempt = attempts.at(-1);
    if (attempt === undefined) return;
    const { number, node, timeLimitMs, askedAt, startedAt, endedAt, outcome, exitCode } = attempt;
    const { gang, preemptible } = askOf(plan);
    entry?.allocation({
      identity: `${startedAt}/${id}/${index}/${number}`,
      key: String(index),
      attempt: number,
      name: null,
      node,
      resources: plan.resources,
      isPlaceholder: false,
      priority: plan.priority,
      timeLimitMs,
      askedAt,
      startedAt,
      request: { timeLimitMs: plan.timeLimitMs, gang, preemptible },
      end: endedAt === null || outcome === null ? undefined : { at: endedAt, outcome, exitCode },
    });
  }
}
