// `backlog-varied` and `backlog-all`: a full cluster behind which jobs of all sizes and time limits wait.
import { DeadlineQueue, type Timer } from '../../src/engine/structures/deadlines.js';
import type { Decision, Engine, Resources } from '../../src/index.js';
import { Random } from '../../test/simulation/generator/random.js';
import { GiB, queuesWith, times, type Cluster } from './cluster.js';

export const BACKLOGS = ['backlog-varied', 'backlog-all'] as const;
export type BacklogName = (typeof BACKLOGS)[number];

const NODES = 200;
const LEAVES = 20;
const USERS = 500;
const MiB = 2 ** 20;

export interface Job {
  readonly id: string;
  readonly queue: string;
  readonly user: string;
  /** Of each task. */
  readonly resources: Resources;
  /** More than one make a whole gang. */
  readonly tasks: number;
  readonly priority: number;
  readonly timeLimitMs: number;
  readonly runMs: number;
}

/** The same jobs in every run. */
export function* drawJobs(name: BacklogName): Generator<Job, never> {
  const random = new Random(1);
  const hasAll = name === 'backlog-all';
  for (let index = 0; ; index++) {
    const timeLimitMs = 1000 * random.between(600, 86_400);
    yield {
      id: `job-${index}`,
      queue: `root.leaf-${random.between(0, LEAVES - 1)}`,
      user: `user-${random.between(0, USERS - 1)}`,
      resources: { vcore: 1000 * random.between(1, 16), memory: MiB * random.between(512, 65_536) },
      tasks: hasAll && random.chance(0.3) ? random.between(2, 16) : 1,
      priority: hasAll ? random.between(0, 1000) : 0,
      timeLimitMs,
      runMs: random.between(timeLimitMs / 10, (9 * timeLimitMs) / 10),
    };
  }
}

export function backlogQueues(name: BacklogName, nodes = NODES): string {
  const hasAll = name === 'backlog-all';
  const guaranteed = { vcore: `${(64 * nodes) / LEAVES}`, memory: `${(256 * GiB * nodes) / LEAVES}` };
  return queuesWith(
    times(LEAVES, (index) => ({ name: `leaf-${index}`, ...(hasAll && { resources: { guaranteed } }) })),
    'fair',
    { 'allot.backfill': 'in-order', ...(hasAll && { 'allot.fairshare.halflife': '7d' }) },
  );
}

interface LiveJob extends Job {
  runningTasks: number;
  end: Timer | undefined;
}

/** Acts as the back end. A preempted job stops at once, waits again, and later runs from its beginning. */
export class Backlog {
  waiting = 0;
  starts = 0;
  preemptions = 0;
  readonly #engine: Engine;
  readonly #cluster: Cluster;
  readonly #jobs: Generator<Job, never>;
  readonly #live = new Map<string, LiveJob>();
  readonly #ends = new DeadlineQueue();

  constructor(name: BacklogName, engine: Engine, cluster: Cluster) {
    this.#engine = engine;
    this.#cluster = cluster;
    this.#jobs = drawJobs(name);
    cluster.addNodes(NODES);
  }

  /** Submits jobs, with the clock standing still, until so many are left waiting. */
  fill(waiting: number): void {
    while (this.waiting < waiting) {
      while (this.waiting < waiting) this.#submit();
      this.#settle();
    }
  }

  /** Moves the clock to the next ending, with a stop at each of the engine's timers, and submits a new job then. */
  endOne(): void {
    const engine = this.#engine;
    for (let at = engine.nextDeadline() ?? Infinity; at < this.#ends.next; at = engine.nextDeadline() ?? Infinity) {
      engine.advanceTo(at);
      this.#settle();
    }
    engine.advanceTo(this.#ends.next);
    this.#ends.fireNext();
    this.#submit();
    this.#settle();
  }

  /** Holds the engine's account against this one, and checks that the cluster was kept full. */
  problems(): string[] {
    const jobs = [...this.#live.values()];
    const tasks = jobs.reduce((sum, { runningTasks }) => sum + runningTasks, 0);
    const { allocations = 0, allocated = {}, capacity = {} } = this.#engine.partitions()[0] ?? {};
    const use = Math.max(...Object.entries(capacity).map(([type, has]) => Number(allocated[type] ?? 0) / Number(has)));
    return [
      allocations !== tasks && `${tasks} tasks run, but the engine has ${allocations} allocations`,
      jobs.some((job) => job.runningTasks % job.tasks !== 0) && 'a part of a gang runs',
      !(use > 0.8) && `only ${Math.round(100 * use)}% of the cluster is in use`,
    ].filter((problem) => problem !== false);
  }

  #submit(): void {
    const job = this.#jobs.next().value;
    const { id, queue, user, resources, tasks, priority, timeLimitMs } = job;
    const gang = tasks > 1 ? { name: 'all', size: tasks } : undefined;
    this.#cluster.submitPlanned(id, queue, user, tasks, { resources, priority, timeLimitMs, gang });
    this.#live.set(id, { ...job, runningTasks: 0, end: undefined });
    this.waiting++;
  }

  #settle(): void {
    this.#cluster.settle((decision) => this.#act(decision));
  }

  #act(decision: Decision): void {
    const job = this.#live.get(decision.application);
    if (job === undefined) return;
    if (decision.kind === 'start') {
      if (++job.runningTasks < job.tasks) return;
      job.end = this.#ends.set(this.#engine.now + job.runMs, this.#end, job);
      this.waiting--;
      this.starts++;
    } else if (decision.kind === 'evict' && decision.cause === 'preempted') {
      this.#engine.returnToPending(job.id, decision.key);
      if (job.runningTasks-- < job.tasks) return;
      job.end?.cancel();
      this.waiting++;
      this.preemptions++;
    } else throw new Error(`no job should meet with ${JSON.stringify(decision)}`);
  }

  readonly #end = ({ id, tasks }: LiveJob): void => {
    for (let index = 0; index < tasks; index++) this.#engine.release(id, `${id}-${index}`);
    this.#engine.completeApplication(id);
    this.#live.delete(id);
  };
}
