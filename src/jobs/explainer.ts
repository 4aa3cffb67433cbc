// Why a job waits: what keeps it from the engine, such as a hold or other jobs, and then the engine's explanation.
import {
  DEPENDENCIES_NAMED,
  describeChanges,
  headlineOf,
  headlineOfDryRun,
  jobsNamedIn,
  reportOn,
  summariseObstacle,
  type ReportInput,
  type JobFacts,
  type Obstacle,
  type WordingContext,
  type Tasks,
} from '../diagnostics/wording/index.js';
import type { Account } from '../runtime/accounts.js';
import { Refusal } from '../runtime/callers.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Dispatcher, Prerequisite } from './dispatcher.js';
import { LiveJob } from './live-job.js';
import { tasksOf, type JobChange } from './model/changes.js';
import { unmetDependency } from './model/dependencies.js';
import type { JobOptions } from './model/spec.js';
import { isLive, type LiveState } from './model/states.js';
import type { Placement } from './placement.js';
import type { DryRun, JobExplanation, JobSummary } from './service.js';

/** Another job, as far as the caller may see it. */
export type LookUp = (id: string) => Promise<JobSummary>;

const NOTHING_WAITS: ReportInput = { queue: undefined, ahead: undefined, gang: undefined, waiting: [], otherAsks: 0 };

/** The answer to `why` on every back end. */
export function explanationOf(
  job: JobSummary,
  found: ReportInput,
  scene: WordingContext,
  notes: readonly string[],
): JobExplanation {
  const { id, state, queue, waitedMs, ranMs } = job;
  const report = reportOn(found, scene);
  const message = headlineOf({ ...job, queue: queue || 'no queue yet' }, scene);
  return { id, state, queue, waitedMs, ranMs, message, ...report, notes: [...report.notes, ...notes] };
}

export class Explainer {
  readonly #dispatcher: Dispatcher;
  readonly #placement: Placement;
  readonly #runtime: Runtime;

  constructor(dispatcher: Dispatcher, placement: Placement, runtime: Runtime) {
    this.#runtime = runtime;
    this.#dispatcher = dispatcher;
    this.#placement = placement;
  }

  /** Gives those that have waiting tasks their `reason`. */
  withReasons<Job extends JobSummary>(jobs: readonly Job[]): Job[] {
    if (this.#runtime.isHaltedByStorage)
      return jobs.map((job) =>
        job.tasks.waiting ? { ...job, reason: 'the server cannot write to its data directory' } : job,
      );
    const waiting = jobs.flatMap(({ id, tasks }) => (tasks.waiting ? (this.#dispatcher.find(id) ?? []) : []));
    const obstacles = this.#mainObstacles(waiting);
    const scene = { now: this.#runtime.now() };
    return jobs.map((job) => {
      if (this.#dispatcher.obstacleTo(job.id)) return { ...job, reason: 'the server cannot start a task of it yet' };
      const obstacle = obstacles.get(job.id);
      return obstacle === undefined ? job : { ...job, reason: summariseObstacle(obstacle, scene) };
    });
  }

  async explain(job: JobSummary, changes: readonly JobChange[], lookUp: LookUp): Promise<JobExplanation> {
    const live = this.#dispatcher.find(job.id);
    const problem = job.tasks.waiting && this.#runtime.isHaltedByStorage ? this.#runtime.storageProblem : null;
    const found = live === undefined || live.isHalted || problem ? NOTHING_WAITS : this.#caseOf(live);
    const scene = await this.#sceneOf(found, lookUp, job);
    const explanation = explanationOf(job, found, scene, describeChanges(changes, this.#runtime.date()));
    const obstacle = this.#dispatcher.obstacleTo(job.id);
    const message = [
      obstacle
        ? `Job ${job.id} has room for a task that the server cannot start yet: ${obstacle}`
        : explanation.message,
      ...(problem ? [problem.message, problem.remedy] : []),
    ].join('. ');
    return { ...explanation, message };
  }

  async dryRun(
    account: Account,
    options: JobOptions,
    prerequisites: readonly Prerequisite[],
    lookUp: LookUp,
  ): Promise<DryRun> {
    const awaited = prerequisites.filter((other): other is LiveJob => other instanceof LiveJob && isLive(other.state));
    for (const { id, state } of prerequisites) {
      const unmet = isLive(state) ? undefined : unmetDependency(options, id, state);
      if (unmet !== undefined) throw new Refusal('conflict', `It would be cancelled at once: it is ${unmet}`);
    }
    const { indexes, throttle = Infinity } = tasksOf(options);
    const tasks = indexes.size;
    const trial = this.#placement.dryRun(account, options, tasks);
    if (!trial.ok) throw new Refusal('invalid', trial.message);
    const { queue, createsQueue, passedOver, explanation, roomFor } = trial;
    this.#placement.requireAllowed(account, queue, options);
    const before = this.#beforeEngine({ ...options, heldBy: options.hold ? account.name : null }, awaited);
    const found = before.length === 0 ? explanation : behind(before, explanation);
    const tasksStartingNow = before.length === 0 ? Math.min(roomFor, throttle) : 0;
    const report = reportOn(tasksStartingNow > 0 ? NOTHING_WAITS : found, await this.#sceneOf(found, lookUp));
    const message = headlineOfDryRun({ queue, createsQueue, tasks, tasksStartingNow });
    const placed = { queue, createsQueue, passedOver, timeLimitMs: this.#placement.timeLimitIn(queue, options) };
    return { ...placed, startsNow: tasksStartingNow > 0, tasksStartingNow, message, ...report };
  }

  /** Of a job that the engine has not been asked about, it is asked what would happen. */
  #caseOf(job: LiveJob): ReportInput {
    if (job.waiting.size === 0) return this.#placement.explain(job) ?? NOTHING_WAITS;
    const before = this.#beforeEngine(job.options, [...job.awaited]);
    if (before.length === 0) {
      const found = this.#placement.explain(job) ?? NOTHING_WAITS;
      const throttled = throttleOf(job);
      return throttled ? { ...found, waiting: [...found.waiting, unaskedTasksOf(job, throttled)] } : found;
    }
    const options = { ...job.options, priority: this.#placement.priorityOf(job) };
    const trial = this.#placement.dryRun(job.account, options, job.waiting.size);
    if (trial.ok) return behind(before, trial.explanation);
    const rejected = unaskedTasksOf(job, { kind: 'rejected', permanent: true, message: trial.message });
    return behind(before, { ...NOTHING_WAITS, waiting: [rejected] });
  }

  #beforeEngine(options: JobOptions & { heldBy: string | null }, awaited: readonly LiveJob[]): Obstacle[] {
    const { heldBy } = options;
    const theirs = this.#mainObstacles(awaited.slice(0, DEPENDENCIES_NAMED));
    return [
      ...(heldBy === null ? [] : [holdBy(heldBy)]),
      ...(awaited.length > 0 ? [dependencyOn(options, awaited, theirs)] : []),
    ];
  }

  #mainObstacles(jobs: readonly LiveJob[]): Map<string, Obstacle> {
    const obstacles = new Map<string, Obstacle>(this.#placement.mainObstacles(jobs));
    for (const job of jobs) {
      const { heldBy } = job.options;
      const own =
        heldBy !== null
          ? holdBy(heldBy)
          : job.awaited.size > 0
            ? dependencyOn(job.options, [...job.awaited])
            : undefined;
      const main = own ?? obstacles.get(job.id) ?? throttleOf(job);
      if (main !== undefined) obstacles.set(job.id, main);
    }
    return obstacles;
  }

  async #sceneOf(found: ReportInput, lookUp: LookUp, subject?: JobSummary): Promise<WordingContext> {
    const now = this.#runtime.now();
    const others = await Promise.all(Array.from(jobsNamedIn(found), lookUp));
    const jobs = new Map<string, JobFacts>();
    for (const { id, name, command } of subject ? [subject, ...others] : others) {
      jobs.set(id, { name, command, endsBy: endsBy(this.#dispatcher.find(id)) });
    }
    return { now, jobs };
  }
}

/** The same tasks, with these obstacles before their own, and no place in line. */
function behind(first: readonly Obstacle[], found: ReportInput): ReportInput {
  const waiting = found.waiting.map(({ obstacles, ...tasks }) => ({
    ...tasks,
    obstacles: [...first, ...obstacles].sort((a, b) => Number(b.permanent) - Number(a.permanent)),
    preemption: undefined,
  }));
  return { ...found, ahead: undefined, waiting };
}

function unaskedTasksOf({ options: { resources }, unaskedCount: count }: LiveJob, obstacle: Obstacle): Tasks {
  return {
    resources,
    count,
    placeholder: false,
    reservedNode: undefined,
    preemption: undefined,
    obstacles: [obstacle],
  };
}

function holdBy(by: string): Obstacle {
  return { kind: 'on-hold', permanent: false, by };
}

function throttleOf({ throttle, unaskedCount }: LiveJob): Obstacle | undefined {
  return throttle === undefined || unaskedCount === 0 ? undefined : { kind: 'throttle', permanent: false, throttle };
}

function dependencyOn(
  { after, afterFailure }: JobOptions,
  awaited: readonly LiveJob[],
  theirs?: ReadonlyMap<string, Obstacle>,
): Obstacle {
  const jobs = awaited.map(({ id, state }) => ({
    id,
    state: state as LiveState,
    mustHave: after?.includes(id)
      ? ('succeeded' as const)
      : afterFailure?.includes(id)
        ? ('failed' as const)
        : ('ended' as const),
    obstacle: state === 'waiting' ? theirs?.get(id) : undefined,
  }));
  return { kind: 'dependency', permanent: false, jobs };
}

/** A job with more to run, or to run again, may go on holding as much after its present tasks have ended. */
function endsBy(job: LiveJob | undefined): number | null {
  if (job === undefined || job.running.size === 0 || job.mayStartMore) return null;
  let latest = 0;
  for (const { startedAt, timeLimitMs } of job.running.values()) {
    if (timeLimitMs === null) return null;
    latest = Math.max(latest, startedAt + timeLimitMs);
  }
  return latest;
}
