// Whether Allot would have let a pod start where another scheduler has put it.
import { describeGang, renameJobs, wordObstacle } from '../../../diagnostics/wording/index.js';
import type { Engine } from '../../../engine/index.js';
import type { Filters } from '../filters/index.js';
import { UNDRAIN_COMMAND } from '../reporting/pending-reasons.js';
import type { TaskView } from '../scheduling/ports.js';

/** Asked before the engine or the filters know of the bind. It names no other job. */
export function objectionTo(engine: Engine, filters: Filters, task: TaskView, node: string): string | undefined {
  const { pod, application, deferral } = task;
  if (application === undefined) return deferral?.kind === 'misdeclared' ? deferral.message : undefined;
  filters.settle(engine);
  const scene = { now: engine.now, undrainCommand: UNDRAIN_COMMAND };
  if (deferral !== undefined) {
    const gang = deferral.kind === 'gang' ? engine.inquire()(application.id)?.gang : undefined;
    return gang === undefined ? deferral.message : describeGang({ ...gang, timesOutAt: undefined }, scene);
  }
  const obstacle = engine.inquire()(application.id, pod.uid)?.obstacles[0];
  // Allot's own choice of node does not matter here, only whether this one would do.
  if (obstacle !== undefined && obstacle.kind !== 'no-node' && obstacle.kind !== 'cluster-full') {
    return wordObstacle(
      renameJobs(obstacle, () => undefined),
      scene,
    ).message;
  }
  // The watches of nodes and of pods race, so a node that is not known says nothing.
  const view = engine.node(node);
  if (view === undefined) return undefined;
  const short = Object.entries(pod.resources).find(
    ([type, amount]) => amount > 0 && amount > (view.available[type] ?? 0),
  );
  if (short !== undefined) return `that node had too little ${short[0]} free`;
  if (view.drained && !pod.toleratesCordon) return 'that node is cordoned';
  const constraint = filters.constraintFor({ application: application.id, key: pod.uid });
  const refusal = constraint === undefined ? undefined : filters.refusal(constraint, node, 'allocate');
  return refusal && `that node is ruled out (${refusal})`;
}
