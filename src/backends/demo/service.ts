// The API's jobs, on the simulated cluster. Its one caller owns the server, and so may see and do everything.
import { setTimeout as sleep } from 'node:timers/promises';
import { isWithin } from '../../diagnostics/records/filter.js';
import {
  headlineOf,
  headlineOfDryRun,
  jobsNamedIn,
  reportOn,
  summariseObstacle,
  type Case,
  type JobFacts,
  type Scene,
} from '../../diagnostics/wording/index.js';
import type { Forecaster } from '../../runtime/forecast/index.js';
import type { DryRun, JobDetail, JobFilter, JobRequest, JobService } from '../../jobs/service.js';
import { Refusal, type Caller } from '../../runtime/callers.js';
import { fullQueuePath } from '../../runtime/queue-names.js';
import type { Runtime } from '../../runtime/runtime.js';
import { Slice } from '../../runtime/slices.js';
import { applicationOf, askOf, type Cluster } from './cluster.js';
import { isLive, type Job, type JobPlan } from './job.js';
import { logOf } from './logs.js';
import { TICK_MS } from './timers.js';

const NOTHING_WAITS: Case = { queue: undefined, ahead: undefined, gang: undefined, waiting: [], otherAsks: 0 };
const USUAL_RUN_MS = 120_000;
const MOST_TASKS = 10_000;

/** Turns a throw into a rejection. */
const promised =
  <Args extends unknown[], Result>(action: (...args: Args) => Result) =>
  (...args: Args): Promise<Result> =>
    new Promise((resolve) => resolve(action(...args)));

export function jobService(runtime: Runtime, cluster: Cluster, forecaster: Forecaster): JobService {
  function require(id: string): Job {
    const job = cluster.find(id);
    if (job === undefined) throw new Refusal('not-found', `There is no job ${JSON.stringify(id)}`);
    return job;
  }

  function viewOf(job: Job): JobDetail {
    const detail = job.toDetail();
    const obstacle = detail.tasks.waiting && runtime.read((engine) => engine.mainObstacles([job.id])).get(job.id);
    return obstacle ? { ...detail, reason: summariseObstacle(obstacle, { now: runtime.now() }) } : detail;
  }

  function sceneOf(found: Case, ...more: string[]): Scene {
    const jobs = new Map<string, JobFacts>();
    for (const job of [...jobsNamedIn(found), ...more].flatMap((id) => cluster.find(id) ?? [])) {
      jobs.set(job.id, { name: job.plan.name, command: job.plan.command, endsBy: job.endsBy });
    }
    return { now: runtime.now(), jobs };
  }

  function dryRun(plan: JobPlan): DryRun {
    const { tasks } = plan;
    const trial = runtime.read((engine) => engine.dryRun(applicationOf(plan, 'new'), { ...askOf(plan), count: tasks }));
    if (!trial.ok) throw new Refusal('invalid', trial.message);
    const { queue, createsQueue, passedOver, explanation, roomFor: tasksStartingNow } = trial;
    return {
      ...{ queue, createsQueue, passedOver, tasksStartingNow, startsNow: tasksStartingNow > 0 },
      timeLimitMs: runtime.read((engine) => engine.timeLimitIn(queue, plan.timeLimitMs)) ?? null,
      message: headlineOfDryRun({ queue, createsQueue, tasks, tasksStartingNow }),
      ...reportOn(tasksStartingNow > 0 ? NOTHING_WAITS : explanation, sceneOf(explanation)),
    };
  }

  async function list(filter: JobFilter): Promise<JobDetail[]> {
    const [found, slice] = [[] as JobDetail[], new Slice()];
    const isWanted = matcherOf(filter);
    for (const job of cluster.oldestFirst().reverse()) {
      if (slice.isOver) await slice.next();
      if (isWanted(job) && found.push(viewOf(job)) === filter.limit) break;
    }
    return found;
  }

  return {
    submit: promised((caller, request) => {
      const job = cluster.submit(planOf(caller, request));
      if (job instanceof Refusal) throw job;
      return job.toDetail();
    }),
    dryRun: promised((caller, request) => dryRun(planOf(caller, request))),
    list: (_caller, filter) => list(filter),
    get: promised((_caller, id) => viewOf(require(id))),
    why: promised((_caller, id) => {
      const job = require(id).toDetail();
      const found = (isLive(job.state) ? runtime.read((engine) => engine.why(id)) : undefined) ?? NOTHING_WAITS;
      const scene = sceneOf(found, id);
      return { id, state: job.state, queue: job.queue, message: headlineOf(job, scene), ...reportOn(found, scene) };
    }),
    starts: (_caller, jobs) => forecaster.startsOf(jobs),
    tasks: promised((_caller, id, { offset, limit, states }) => {
      const tasks = require(id).tasks.slice(offset);
      return tasks.filter(({ state }) => !states?.length || states.includes(state)).slice(0, limit);
    }),
    async wait(_caller, id, signal) {
      const job = require(id);
      while (isLive(job.state) && !signal.aborted) await sleep(TICK_MS / 4);
      return job.toDetail();
    },
    cancel: promised((_caller, id) => {
      const job = require(id);
      cluster.cancel(job);
      return job.toDetail();
    }),
    log: promised((_caller, id, request, signal) => logOf(require(id), request, () => runtime.now(), signal)),
    setDrained: promised((_caller, node, drained) => {
      const outcome = runtime.use((engine) => engine.setDrained(node, drained));
      if (!outcome.ok) throw new Refusal('not-found', `There is no node ${JSON.stringify(node)}`);
    }),
  };
}

function matcherOf({ states, user, queue, before }: JobFilter): (job: Job) => boolean {
  const [top, end] = [fullQueuePath(queue ?? 'root'), Number(before ?? Infinity)];
  if (Number.isNaN(end)) throw new Refusal('invalid', `${JSON.stringify(before)} is not the id of a job`);
  return (job) =>
    Number(job.id) < end &&
    (!states?.length || states.includes(job.state)) &&
    (user ?? job.plan.user) === job.plan.user &&
    isWithin(job.queue, top);
}

/** Nothing is run. A command that holds `sleep SECONDS` takes that long, and any other two minutes. */
function planOf({ user }: Caller, request: JobRequest): JobPlan {
  const { command, resources, name = null, queue, priority = 0, timeLimitMs, requeue = true, gang, array } = request;
  if (request.after?.length || request.retries) {
    throw new Refusal('unsupported', 'The demo simulates neither `after` nor `retries`; `allot serve` has both');
  }
  const tasks = gang ?? array ?? 1;
  if (tasks > MOST_TASKS) throw new Refusal('invalid', `In the demo, a job may have ${MOST_TASKS} tasks`);
  const seconds = /\bsleep (\d{1,8})\b/.exec(command.join(' '))?.[1];
  const runMs = seconds === undefined ? USUAL_RUN_MS : Number(seconds) * 1000;
  return {
    ...{ name, user, groups: [user], command, resources, priority, timeLimitMs, requeue, tasks, runMs },
    queue: queue && fullQueuePath(queue),
    isGang: gang !== undefined,
    exitCode: 0,
  };
}
