// What stands between a pod and its node beyond the engine's checks, and whether more nodes would help it.
import type { Obstacle } from '../../../diagnostics/wording/index.js';
import type { LimitRef } from '../../../engine/index.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { TaskView } from '../scheduling/ports.js';

/** Why no node, present or future, can take the pod with this UID. */
export type BlockerOf = (uid: string) => string | undefined;

export const UNDRAIN_COMMAND = 'kubectl uncordon';

export class PendingReasons {
  readonly #runtime: Runtime;
  readonly #blockerOf: BlockerOf;
  #outstanding: ReadonlySet<string> = new Set();
  #heldBack: ReadonlyMap<string, LimitRef> = new Map();

  constructor(runtime: Runtime, blockerOf: BlockerOf) {
    this.#runtime = runtime;
    this.#blockerOf = blockerOf;
  }

  /** Reads every waiting ask. Returns the UIDs whose answer to `wouldNodesHelp` may differ, the losers first. */
  assess(): string[] {
    const { asks, heldBack } = this.#runtime.read((engine) => engine.outstandingAsks());
    const [before, after] = [this.#outstanding, new Set(asks.map(({ key }) => key))];
    [this.#outstanding, this.#heldBack] = [after, heldBack];
    return [...before].filter((uid) => !after.has(uid)).concat([...after].filter((uid) => !before.has(uid)));
  }

  /** `obstacles` are as of now, and so outrank the last assessment. */
  wouldNodesHelp({ pod }: TaskView, obstacles: readonly Obstacle[]): boolean {
    return this.#outstanding.has(pod.uid) && obstacles.some(isForWantOfNodes) && !obstacles.some(outlastsNodes);
  }

  /** They go before those that the engine `found`. */
  ownObstacles(task: TaskView, found: readonly Obstacle[]): Obstacle[] {
    const { pod, deferral, node, bindFailure, application } = task;
    if (deferral !== undefined) return obstaclesOfDeferral(deferral);
    const own: Obstacle[] = [];
    const blocker = node === undefined ? this.#blockerOf(pod.uid) : undefined;
    if (blocker !== undefined) own.push({ kind: 'unmet', permanent: false, message: blocker });
    if (bindFailure !== undefined) own.push({ ...bindFailure, kind: 'bind-failed', permanent: false });
    if (own.length > 0) return own;
    if (node !== undefined) return [{ kind: 'binding', permanent: false, node }];
    const limit = this.#outstanding.has(pod.uid) ? undefined : this.#heldBack.get(application?.id ?? '');
    const isOnlyForNodes = found.length > 0 && found.every(isForWantOfNodes);
    return limit !== undefined && isOnlyForNodes ? [{ kind: 'limit-ahead', permanent: false, ...limit }] : [];
  }
}

/** Without what the pod's own obstacles say better. */
export function joinObstacles(own: readonly Obstacle[], found: readonly Obstacle[]): Obstacle[] {
  const isUnmet = own.some(({ kind }) => kind === 'unmet');
  const isSaid = ({ kind }: Obstacle): boolean =>
    ((kind === 'no-node' || kind === 'gang-no-room') && isUnmet) || kind === 'retry-delay';
  return own.length === 0 ? [...found] : [...own, ...found.filter((obstacle) => !isSaid(obstacle))];
}

/** Room that is kept for another job is as good as none. */
const FOR_WANT_OF_NODES = ['no-node', 'cluster-full', 'gang-no-room', 'gang-search-limit', 'held-for'] as const;
type OfNodes = Extract<Obstacle, { kind: (typeof FOR_WANT_OF_NODES)[number] }>;

export const isForWantOfNodes = (obstacle: Obstacle): obstacle is OfNodes =>
  FOR_WANT_OF_NODES.some((kind) => kind === obstacle.kind);
const outlastsNodes = (obstacle: Obstacle): boolean =>
  !isForWantOfNodes(obstacle) && obstacle.kind !== 'backoff' && obstacle.kind !== 'bind-failed';

function obstaclesOfDeferral({ kind, message, by = '' }: NonNullable<TaskView['deferral']>): Obstacle[] {
  switch (kind) {
    case 'gated':
    case 'gang':
      return [{ kind, permanent: false }];
    case 'on-hold':
      return [{ kind, permanent: false, by }];
    case 'admitting':
    case 'no-pod-group':
    case 'regrouping':
      return [{ kind, permanent: false, message }];
    case 'misdeclared':
    case 'invalid-quota':
      return [{ kind, permanent: true, message }];
    case 'refused':
      return [{ kind: 'uncountable', permanent: true, message }];
    case 'ending':
      return [];
  }
}
