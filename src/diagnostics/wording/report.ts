// An explanation as callers get it: the words, and beside them the numbers in one shape for every kind.
import type {
  Explanation,
  GangProgress,
  Holder,
  LimitRef,
  NodeCause,
  PlaceInLine,
  PreemptionOutlook,
  Shortage,
  WaitingAsks,
  Yielding,
} from '../../engine/index.js';
import type { Totals, Resources } from '../../resources/quantity.js';
import { DEPENDENCIES_NAMED, wordObstacle, type Obstacle } from './obstacles.js';
import { describePlan } from './plans.js';
import { describeOutlook } from './preemption.js';
import { timeUntil, type JobFacts, type WordingContext, type Words } from './context.js';
import { describeYielding } from './shares.js';
import { describeSmartPlace } from './smart.js';
import { amountsOf, count, listOf, numberOf } from './units.js';

export interface HolderReport extends JobFacts {
  readonly job: string;
  readonly user: string;
  readonly queue: string;
  readonly resources: Totals;
}

/** A field is absent where the kind has no such thing. */
export interface ObstacleReport extends Words {
  readonly kind: Obstacle['kind'];
  readonly permanent: boolean;
  readonly limit?: LimitRef;
  /** For nodes, those of the nearest miss. */
  readonly shortages?: readonly Shortage[];
  readonly jobs?: { readonly running: number; readonly max: number };
  readonly holders?: { readonly count: number; readonly largest: readonly HolderReport[] };
  readonly nodes?: { readonly count: number; readonly causes: readonly NodeCause[] };
  readonly node?: string;
  readonly until?: number;
  readonly after?: readonly string[];
}

export interface TasksReport {
  readonly message: string;
  readonly tasks: number;
  readonly resources: Resources;
  readonly obstacles: readonly ObstacleReport[];
  readonly preemption: {
    readonly kind: PreemptionOutlook['kind'];
    readonly message: string;
    readonly at: number | null;
  } | null;
}

export interface Report {
  readonly waiting: readonly TasksReport[];
  readonly jobsAhead: number;
  /** On its place in line, its gang and tasks that are left out. */
  readonly notes: readonly string[];
}

/** An `Explanation`, to which a back end may have added obstacles of its own. */
export interface ReportInput extends Pick<Explanation, 'queue' | 'gang' | 'otherAsks'> {
  /** Absent for a job that has not joined the line. */
  readonly ahead: PlaceInLine | undefined;
  readonly waiting: readonly Tasks[];
}

export interface Tasks extends Pick<
  WaitingAsks,
  'count' | 'resources' | 'placeholder' | 'reservedNode' | 'preemption' | 'plan'
> {
  readonly obstacles: readonly Obstacle[];
}

export function reportOn({ waiting, ahead, queue, gang, otherAsks }: ReportInput, context: WordingContext): Report {
  const isBlocked = waiting.some(({ obstacles }) => obstacles.length > 0);
  const notes = [
    otherAsks > 0 && `${count(otherAsks, 'more task')} of other kinds ${otherAsks === 1 ? 'waits' : 'wait'} as well`,
    gang !== undefined && describeGang(gang, context),
    ...waiting.map(({ plan }) => plan !== undefined && describePlan(plan, context)),
    isBlocked && ahead !== undefined && describeLine(ahead, queue ?? '', waiting),
    ...(ahead?.yields ?? []).map((each) => matters(each, queue ?? '', waiting) && describeYielding(each)),
    ...(isBlocked && ahead?.smart !== undefined ? describeSmartPlace(ahead.smart, context) : []),
  ];
  return {
    waiting: waiting.map((tasks) => reportOnTasks(tasks, context)),
    jobsAhead: ahead?.applications ?? 0,
    notes: notes.filter((note) => typeof note === 'string'),
  };
}

/** The ids of the other jobs that the report will name, for the back end to look up. */
export function jobsNamedIn({ waiting }: ReportInput): Set<string> {
  return new Set(waiting.flatMap(({ obstacles }) => obstacles.flatMap(jobsIn)));
}

function jobsIn(obstacle: Obstacle): string[] {
  if (obstacle.kind === 'dependency') return obstacle.jobs.slice(0, DEPENDENCIES_NAMED).map(({ id }) => id);
  const holders = 'holders' in obstacle ? obstacle.holders.largest.map(({ application }) => application) : [];
  const reserver = 'nearest' in obstacle ? obstacle.nearest?.reservedFor : undefined;
  return reserver === undefined ? holders : [...holders, reserver];
}

function reportOnTasks(kind: Tasks, context: WordingContext): TasksReport {
  const { count: tasks, resources, placeholder, reservedNode, obstacles, preemption } = kind;
  const needs = `${count(tasks, placeholder ? 'placeholder' : 'task')} ${tasks === 1 ? 'needs' : 'each need'}`;
  const reserved =
    reservedNode === undefined ? '' : `; node ${reservedNode} is reserved for ${tasks === 1 ? 'it' : 'the first'}`;
  const at = preemption !== undefined && 'at' in preemption ? preemption.at : undefined;
  return {
    message: `${needs} ${amountsOf(resources)}${reserved}`,
    tasks,
    resources,
    obstacles: obstacles.map((obstacle) => reportOnObstacle(obstacle, context)),
    preemption: preemption
      ? { kind: preemption.kind, message: describeOutlook(preemption, context), at: at ?? null }
      : null,
  };
}

function reportOnObstacle(obstacle: Obstacle, context: WordingContext): ObstacleReport {
  const nearest = 'nearest' in obstacle ? obstacle.nearest : undefined;
  return {
    kind: obstacle.kind,
    permanent: obstacle.permanent,
    ...wordObstacle(obstacle, context),
    ...('holder' in obstacle && { limit: { holder: obstacle.holder, name: obstacle.name, queue: obstacle.queue } }),
    ...('shortages' in obstacle && { shortages: obstacle.shortages }),
    ...('running' in obstacle && { jobs: { running: obstacle.running, max: obstacle.max } }),
    ...('causes' in obstacle && { nodes: { count: obstacle.nodes, causes: obstacle.causes } }),
    ...(nearest && { node: nearest.node, shortages: nearest.shortages }),
    ...('node' in obstacle && { node: obstacle.node }),
    ...('until' in obstacle && obstacle.until !== undefined && { until: obstacle.until }),
    ...(obstacle.kind === 'dependency' && { after: obstacle.jobs.map(({ id }) => id) }),
    ...('holders' in obstacle && {
      holders: { ...obstacle.holders, largest: obstacle.holders.largest.map((each) => reportOnHolder(each, context)) },
    }),
  };
}

function reportOnHolder({ application, ...holding }: Holder, { jobs }: WordingContext): HolderReport {
  return { job: application, name: null, command: null, endsBy: null, ...jobs?.get(application), ...holding };
}

function describeLine({ applications, queues }: PlaceInLine, queue: string, waiting: readonly Tasks[]): string {
  const own =
    applications === 0
      ? `no job is ahead of it in ${queue}`
      : `${count(applications, 'job')} ${applications === 1 ? 'is' : 'are'} ahead of it in ${queue}`;
  const isContested = waiting.some(({ obstacles }) => obstacles.some((obstacle) => isShared(obstacle, queue)));
  // A top job keeps its turn, whichever queue uses less at present.
  if (queues.length === 0 || !isContested || waiting.every(({ plan }) => plan !== undefined)) return own;
  return `${own}, and for now the jobs waiting in ${listOf(queues)} go first`;
}

/** Whether the rival could take what the job waits for. */
function matters({ kind }: Yielding, leaf: string, waiting: readonly Tasks[]): boolean {
  const isContested = (obstacle: Obstacle): boolean => {
    if (obstacle.permanent || ('holder' in obstacle && obstacle.holder === 'user')) return false;
    return isShared(obstacle, leaf) || (kind === 'user' && 'holder' in obstacle);
  };
  return waiting.some(({ obstacles }) => obstacles.some(isContested));
}

/** Whether other queues could take what would remove it. */
function isShared(obstacle: Obstacle, leaf: string): boolean {
  return 'holder' in obstacle
    ? obstacle.queue !== leaf
    : ['cluster-full', 'no-node', 'gang-no-room', 'gang-search-limit', 'held-for'].includes(obstacle.kind);
}

export function describeGang(
  { placed, placeholders, style, timesOutAt }: GangProgress,
  context: WordingContext,
): string {
  const progress = `its gang has room for ${numberOf(placed)} of its ${count(placeholders, 'member')}`;
  if (timesOutAt === undefined) return progress;
  const then = style === 'hard' ? 'the job fails' : 'its tasks are scheduled one by one';
  return `${progress}; unless all have room within ${timeUntil(timesOutAt, context)}, ${then}`;
}
