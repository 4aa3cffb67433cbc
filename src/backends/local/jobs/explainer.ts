// Why a job waits: the engine's explanation, and before that the jobs that it is to run after.
import {
  DEPENDENCIES_NAMED,
  headlineOf,
  headlineOfDryRun,
  jobsNamedIn,
  reportOn,
  summariseObstacle,
  type Case,
  type JobFacts,
  type Obstacle,
  type Scene,
} from '../../../diagnostics/wording/index.js';
import type { DryRun, JobExplanation, JobRequest, JobSummary } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { Account } from '../users/accounts.js';
import type { Dispatcher } from './dispatcher.js';
import { gangOf } from './gang.js';
import type { LiveJob } from './live-job.js';
import type { Placement } from './placement.js';
import { taskCountOf } from './submission.js';

/** Another job, as far as the caller may see it. */
export type LookUp = (id: string) => Promise<JobSummary>;

const NOTHING_WAITS: Case = { queue: undefined, ahead: undefined, gang: undefined, waiting: [], otherAsks: 0 };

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
    const scene = { now: this.#placement.now() };
    return jobs.map((job) => {
      if (this.#dispatcher.obstacleTo(job.id)) return { ...job, reason: 'the server cannot start a task of it yet' };
      const obstacle = obstacles.get(job.id);
      return obstacle === undefined ? job : { ...job, reason: summariseObstacle(obstacle, scene) };
    });
  }

  async explain(job: JobSummary, lookUp: LookUp): Promise<JobExplanation> {
    const live = this.#dispatcher.find(job.id);
    const problem = job.tasks.waiting && this.#runtime.isHaltedByStorage ? this.#runtime.storageProblem : null;
    const found = live === undefined || live.isHalted || problem ? NOTHING_WAITS : this.#caseOf(live);
    const scene = await this.#sceneOf(found, lookUp, job);
    const { id, state, queue } = job;
    const obstacle = this.#dispatcher.obstacleTo(id);
    const message = [
      obstacle
        ? `Job ${id} has room for a task that the server cannot start yet: ${obstacle.message}`
        : headlineOf(job, scene),
      ...(problem ? [problem.message, problem.remedy] : []),
    ].join('. ');
    return { id, state, queue, message, ...reportOn(found, scene) };
  }

  async dryRun(account: Account, request: JobRequest, awaited: readonly LiveJob[], lookUp: LookUp): Promise<DryRun> {
    const { resources, priority, timeLimitMs: asked } = request;
    const tasks = taskCountOf(request);
    const wanted = { resources, priority, count: tasks, timeLimitMs: asked, gang: gangOf(request.gang) };
    const trial = this.#placement.dryRun(account, request.queue, wanted);
    if (!trial.ok) throw new Refusal('invalid', trial.message);
    const { queue, createsQueue, passedOver, explanation, roomFor } = trial;
    this.#placement.requirePriority(account, queue, priority ?? 0);
    const found = awaited.length === 0 ? explanation : this.#after(awaited, explanation);
    const tasksStartingNow = awaited.length === 0 ? roomFor : 0;
    const report = reportOn(tasksStartingNow > 0 ? NOTHING_WAITS : found, await this.#sceneOf(found, lookUp));
    const message = headlineOfDryRun({ queue, createsQueue, tasks, tasksStartingNow });
    const terms = { queue, createsQueue, passedOver, timeLimitMs: this.#placement.timeLimitIn(queue, asked) };
    return { ...terms, startsNow: tasksStartingNow > 0, tasksStartingNow, message, ...report };
  }

  /** The engine hears of a job only after its prerequisites, so until then it is asked what would happen. */
  #caseOf(job: LiveJob): Case {
    if (job.awaited.size === 0) return this.#placement.explain(job) ?? NOTHING_WAITS;
    const { account, resources, row } = job;
    const wanted = { resources, priority: this.#placement.priorityOf(job), count: row.task_count };
    const trial = this.#placement.dryRun(account, row.requested_queue ?? undefined, {
      ...wanted,
      timeLimitMs: row.time_limit_ms ?? undefined,
      gang: gangOf(job.gangSize),
    });
    if (trial.ok) return this.#after([...job.awaited], trial.explanation);
    const obstacles = [{ kind: 'rejected', permanent: true, message: trial.message } as const];
    const tasks = { ...wanted, placeholder: false, reservedNode: undefined, preemption: undefined, obstacles };
    return this.#after([...job.awaited], { ...NOTHING_WAITS, waiting: [tasks] });
  }

  #after(awaited: readonly LiveJob[], found: Case): Case {
    const dependency = dependencyOn(awaited, this.#mainObstacles(awaited.slice(0, DEPENDENCIES_NAMED)));
    const waiting = found.waiting.map(({ obstacles, ...tasks }) => ({
      ...tasks,
      obstacles: [dependency, ...obstacles].sort((a, b) => Number(b.permanent) - Number(a.permanent)),
      preemption: undefined,
    }));
    return { ...found, ahead: undefined, waiting };
  }

  #mainObstacles(jobs: readonly LiveJob[]): Map<string, Obstacle> {
    const obstacles = new Map<string, Obstacle>(this.#placement.mainObstacles(jobs));
    for (const { id, awaited } of jobs) if (awaited.size > 0) obstacles.set(id, dependencyOn([...awaited]));
    return obstacles;
  }

  async #sceneOf(found: Case, lookUp: LookUp, subject?: JobSummary): Promise<Scene> {
    const now = this.#placement.now();
    const others = await Promise.all(Array.from(jobsNamedIn(found), lookUp));
    const jobs = new Map<string, JobFacts>();
    for (const { id, name, command } of subject ? [subject, ...others] : others) {
      jobs.set(id, { name, command, endsBy: endsBy(this.#dispatcher.find(id)) });
    }
    return { now, jobs };
  }
}

function dependencyOn(awaited: readonly LiveJob[], theirs?: ReadonlyMap<string, Obstacle>): Obstacle {
  const jobs = awaited.map(({ id, liveState: state }) => ({
    id,
    state,
    obstacle: state === 'waiting' ? theirs?.get(id) : undefined,
  }));
  return { kind: 'dependency', permanent: false, jobs };
}

/** A job with more to run, or to run again, may go on holding as much after its present tasks have ended. */
function endsBy(job: LiveJob | undefined): number | null {
  if (job === undefined || job.running.size === 0 || job.mayStartMore) return null;
  let latest = 0;
  for (const { started_at, time_limit_ms } of job.running.values()) {
    if (time_limit_ms === null) return null;
    latest = Math.max(latest, started_at + time_limit_ms);
  }
  return latest;
}
