// What a waiting pod is told. Anyone who can read the pod reads it, so it names no other job.
import {
  describeGang,
  renameJobs,
  sentence,
  wordObstacle,
  type Obstacle,
  type WordingContext,
} from '../../../diagnostics/wording/index.js';
import type { Brief, Inquire } from '../../../engine/index.js';
import type { ClusterEvent, TaskView } from '../scheduling/ports.js';
import { isForWantOfNodes, joinObstacles, UNDRAIN_COMMAND, type PendingReasons } from './pending-reasons.js';
import { cutToBytes } from './text.js';

export interface Verdict {
  /** Of the condition. Autoscalers add nodes for `Unschedulable` alone. Undefined leaves the condition as it is. */
  readonly reason: 'Unschedulable' | 'Waiting' | undefined;
  readonly message: string;
  /** For a column of a list. */
  readonly summary: string;
  /** Stays the same while only the numbers in the message change. */
  readonly gist: string;
  /** Undefined if the scheduler has sent an event that says the same. */
  readonly event: Pick<ClusterEvent, 'type' | 'reason'> | undefined;
}

/** It leaves room in an event's note for the command that says more. */
const LONGEST_MESSAGE_BYTES = 900;
const ON_ITS_WAY: readonly Obstacle['kind'][] = [
  'gated',
  'admitting',
  'gang',
  'gang-incomplete',
  'no-pod-group',
  'regrouping',
  'binding',
];
const NONE: readonly Obstacle[] = [];

/** Good until the engine next changes. Alike pods get the same object, which is worded once. */
export class Verdicts {
  readonly #inquire: Inquire;
  readonly #pendingReasons: PendingReasons;
  readonly #scene: WordingContext;
  readonly #known = new Map<readonly Obstacle[], Map<string, Verdict>>();

  constructor(inquire: Inquire, pendingReasons: PendingReasons, now: number) {
    this.#inquire = inquire;
    this.#pendingReasons = pendingReasons;
    this.#scene = { now, undrainCommand: UNDRAIN_COMMAND };
  }

  /** Undefined if nothing is in its way. */
  of(task: TaskView): Verdict | undefined {
    const brief = this.#briefOf(task);
    const found = brief?.obstacles ?? NONE;
    const own = this.#pendingReasons.ownObstacles(task, found);
    if (own.length + found.length === 0) return undefined;
    const obstacles = joinObstacles(own, found);
    const wouldNodesHelp = this.#pendingReasons.wouldNodesHelp(task, obstacles);
    const queue = task.application?.queue;
    const gang = brief?.gang && describeGang({ ...brief.gang, timesOutAt: undefined }, this.#scene);

    const key = `${wouldNodesHelp} ${queue ?? ''} ${gang ?? ''} ${own.length > 0 ? JSON.stringify(own) : ''}`;
    const alike = this.#known.get(found) ?? new Map<string, Verdict>();
    const verdict = alike.get(key) ?? this.#word(obstacles, wouldNodesHelp, queue, gang);
    this.#known.set(found, alike.set(key, verdict));
    return verdict;
  }

  /** A member of a gang waits for whatever its placeholders do. */
  #briefOf({ pod, deferral, application }: TaskView): Brief | undefined {
    if (application === undefined) return undefined;
    if (deferral === undefined) return this.#inquire(application.id, pod.uid);
    return deferral.kind === 'gang' ? this.#inquire(application.id) : undefined;
  }

  #word(obstacles: readonly Obstacle[], wouldNodesHelp: boolean, queue?: string, gang?: string): Verdict {
    const all = obstacles.map((obstacle) => wordObstacle(forAnyReader(obstacle), this.#scene));
    const [first] = obstacles as [Obstacle];
    const isGang = first.kind === 'gang';
    const decisive = all[isGang && all.length > 1 ? 1 : 0];
    const clauses = [
      `waiting${queue === undefined ? '' : ` in ${queue}`}: ${all[0]?.message ?? ''}`,
      ...(gang === undefined ? [] : [gang]),
      ...all.slice(1).map(({ message }) => `${isGang ? 'for a placeholder' : 'also'}, ${message}`),
      `to unblock: ${decisive?.remedy ?? ''}`,
    ];
    return {
      // The API server has given a gated pod its condition.
      reason: first.kind === 'gated' ? undefined : wouldNodesHelp ? 'Unschedulable' : 'Waiting',
      message: cutToBytes(clauses.map(sentence).join(' '), LONGEST_MESSAGE_BYTES),
      summary: all[0]?.summary ?? '',
      gist: `${wouldNodesHelp} ${first.kind} ${decisive?.summary.replace(/\b\d[\d,.]*[dhms]?\b ?/g, '') ?? ''}`,
      event: eventFor(first, wouldNodesHelp),
    };
  }
}

/** Nodes come and go, so a pod is not told that it can never run for want of them. */
function forAnyReader(obstacle: Obstacle): Obstacle {
  return renameJobs(isForWantOfNodes(obstacle) ? { ...obstacle, permanent: false } : obstacle, () => undefined);
}

function eventFor({ kind, permanent }: Obstacle, wouldNodesHelp: boolean): Verdict['event'] {
  if (kind === 'bind-failed' || kind === 'uncountable') return undefined;
  if (wouldNodesHelp) return { type: 'Normal', reason: 'PodUnschedulable' };
  if (permanent || kind === 'unmet') return { type: 'Warning', reason: 'FailedScheduling' };
  return { type: 'Normal', reason: ON_ITS_WAY.includes(kind) ? 'Scheduling' : 'Informational' };
}
