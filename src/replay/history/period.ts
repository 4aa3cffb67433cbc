// Turns the pages of a recorded period into a workload.
import { parseConfiguration } from '../../config/index.js';
import { count, numberOf } from '../../diagnostics/wording/units.js';
import type { NodeTraits, RunRequest } from '../../history/model.js';
import {
  MOST_ALLOCATIONS_OF_RUN,
  MOST_CONFIGURATIONS,
  type PeriodAllocation,
  type PeriodPage,
  type PeriodRun,
  type PeriodSetting,
} from '../../history/queries/period.js';
import { formatUtc } from '../../resources/duration.js';
import type { Resources } from '../../resources/quantity.js';
import { Tallies } from '../tallies.js';
import { Unreplayable, type Job, type NodeChange, type Policy, type Workload } from '../workload.js';
import { TaskReader } from './tasks.js';

/** An admission that is further from its submission followed a restart, or was timed by a clock that has been set. */
const ADMISSION_MS = 5000;
/** A new history hears of its nodes within this time, and perhaps of older jobs. */
const FIRST_RECOUNT_MS = 60_000;

export class RecordedPeriod {
  readonly #since: number;
  readonly #mostTasks: number;
  readonly #jobs: Job[] = [];
  readonly #skipped = new Tallies();
  /** The latest job of each application, whose id may have been used before. */
  readonly #idOf = new Map<string, string>();
  #setting: PeriodSetting = { now: 0, runs: 0, allocations: 0, nodes: [], configurations: [], pastRuns: [] };
  #reader: TaskReader | undefined;
  readonly #counts = { runs: 0, tasks: 0, carriedOver: 0, running: 0, untold: 0, onKubernetes: 0 };

  constructor(since: number, mostTasks: number) {
    this.#since = since;
    this.#mostTasks = mostTasks;
  }

  /** From 0 to 1. */
  get progress(): number {
    return Math.min(1, this.#counts.runs / Math.max(1, this.#setting.runs));
  }

  add({ setting, runs, allocations }: PeriodPage): void {
    this.#setting = setting ?? this.#setting;
    this.#counts.runs += runs.length;
    this.#counts.tasks += allocations.length;
    const size = Math.max(this.#counts.tasks, this.#setting.allocations, this.#setting.runs);
    if (size > this.#mostTasks) {
      const limit = `the limit is ${numberOf(this.#mostTasks)}`;
      throw new Unreplayable(`The period has ${numberOf(size)} tasks or more, and ${limit}; choose a shorter one`);
    }
    const byRun = new Map(runs.map(({ id }): [number, PeriodAllocation[]] => [id, []]));
    for (const allocation of allocations) byRun.get(allocation.run_id)?.push(allocation);
    for (const run of runs) this.#addRun(run, byRun.get(run.id) ?? []);
  }

  toWorkload(): Workload {
    const jobs = this.#jobs.toSorted((a, b) => a.arrivesAt - b.arrivesAt);
    const nodes = nodesOf(this.#setting, jobs[0]?.arrivesAt ?? this.#since);
    const own = jobs.some(({ isCarriedOver }) => !isCarriedOver) ? jobs : [];
    const { pastRuns } = this.#setting;
    return { jobs: own, nodes, isTrace: false, pastRuns, skipped: this.#skipped.toList(), notes: this.#notes() };
  }

  /** The configurations that were in force. */
  toPolicy(): Policy {
    const { configurations } = this.#setting;
    const cure = 'name one with --config';
    if (configurations.length > MOST_CONFIGURATIONS) {
      throw new Unreplayable(`The configuration changed over ${MOST_CONFIGURATIONS} times in the period; ${cure}`);
    }
    const [first, ...reloads] = configurations.map(({ started_at: at, content }) => {
      const parsed = parseConfiguration(content);
      if (parsed.ok) return { at, configuration: parsed.configuration };
      throw new Unreplayable(`This release refuses the configuration of ${formatUtc(at)} UTC; ${cure}`);
    });
    if (first === undefined) throw new Unreplayable(`No configuration is recorded for the period; ${cure}`);
    return { configuration: first.configuration, reloads };
  }

  #addRun(run: PeriodRun, allocations: readonly PeriodAllocation[]): void {
    const isCarriedOver = run.submitted_at < this.#since;
    const flaw = flawOf(run, allocations);
    if (flaw !== undefined) {
      if (!isCarriedOver) this.#skipped.add(flaw, run.application);
      return;
    }
    const request = JSON.parse(run.request ?? 'null') as RunRequest | null;
    const after = this.#idsOf(request?.after);
    // A replay does not know which jobs fail, and this one did run.
    const afterAny = this.#idsOf([...(request?.afterAny ?? []), ...(request?.afterFailure ?? [])]);
    const id = this.#idOf.has(run.application) ? `${run.application} (run ${run.id})` : run.application;
    this.#idOf.set(run.application, id);
    const admittedAt = run.admitted_at ?? Infinity;
    const isPrompt = Math.abs(admittedAt - run.submitted_at) < ADMISSION_MS && (after ?? afterAny) === undefined;
    const submittedAt = isPrompt ? admittedAt : run.submitted_at;
    this.#reader ??= new TaskReader(this.#since, this.#setting.now);
    const tasks = this.#reader.tasksOf(run, allocations, request?.requeue);
    const application = {
      id,
      user: run.user_name,
      groups: JSON.parse(run.group_names) as string[],
      partition: run.partition_name,
      queue: request === null ? run.queue : request.queue,
      tags: run.namespace === '' ? undefined : { ...request?.tags, namespace: run.namespace },
      gang: tasks.some(({ request }) => request.placeholder) ? request?.gang : undefined,
      submittedAt: isCarriedOver ? run.submitted_at : submittedAt,
    };
    const arrivesAt = isCarriedOver ? this.#since : submittedAt;
    this.#jobs.push({ application, arrivesAt, after, afterAny, throttle: request?.throttle, isCarriedOver, tasks });
    const counts = this.#counts;
    counts.carriedOver += Number(isCarriedOver);
    counts.running += Number(run.outcome === null);
    counts.untold += Number(request === null);
    counts.onKubernetes += Number(run.namespace !== '');
  }

  #idsOf(applications: readonly string[] | undefined): string[] | undefined {
    return applications?.length ? applications.flatMap((application) => this.#idOf.get(application) ?? []) : undefined;
  }

  #notes(): string[] {
    const { carriedOver, running, untold, onKubernetes } = this.#counts;
    return [
      carriedOver > 0 &&
        `Room is also taken by ${count(carriedOver, 'job')} from before the period, whose waits are left out.`,
      running > 0 && `For ${count(running, 'job')} that had not ended, the time so far stands in for the run time.`,
      untold > 0 &&
        `The history does not say what ${count(untold, 'job')} asked for; each asks for the queue and time limit that it got, and is no gang.`,
      onKubernetes > 0 &&
        'Node selectors, affinities, taints and volumes are not replayed: a pod may go to any node with room.',
    ].filter((note) => note !== false);
  }
}

function flawOf({ outcome }: PeriodRun, allocations: readonly PeriodAllocation[]): string | undefined {
  if (allocations.length > MOST_ALLOCATIONS_OF_RUN) return `it has over ${numberOf(MOST_ALLOCATIONS_OF_RUN)} tasks`;
  if (allocations.some(({ is_placeholder }) => !is_placeholder)) return undefined;
  const fate = outcome === null ? 'has not started yet' : outcome === 'rejected' ? 'was rejected' : 'never started';
  return `it ${fate}, so its run time is unknown`;
}

function nodesOf({ nodes }: PeriodSetting, firstArrival: number): NodeChange[] {
  const firstSeenAt = nodes[0]?.started_at ?? -Infinity;
  const backdatedUpTo = firstSeenAt > firstArrival ? firstSeenAt + FIRST_RECOUNT_MS : -Infinity;
  const begins = new Set(nodes.map(({ name, started_at }) => `${started_at} ${name}`));
  const seen = new Set<string>();
  const changes = nodes.flatMap((row): NodeChange[] => {
    const { name: id, started_at, ended_at } = row;
    const state = {
      ...(JSON.parse(row.traits ?? '{}') as Partial<NodeTraits>),
      partition: row.partition_name,
      capacity: JSON.parse(row.capacity) as Resources,
      drained: row.is_drained === 1,
    };
    const at = started_at <= backdatedUpTo && !seen.has(id) ? firstArrival : started_at;
    seen.add(id);
    const isGone = ended_at !== null && (ended_at === started_at || !begins.has(`${ended_at} ${id}`));
    return [{ at, id, state }, ...(isGone ? [{ at: ended_at, id, state: undefined }] : [])];
  });
  return changes.sort((a, b) => a.at - b.at);
}
