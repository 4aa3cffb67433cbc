// Tells whether queues.yaml limits what a namespace's pods may use.
import type { QueueConfig, QueueTraits } from '../../../config/model.js';
import type { Engine } from '../../../engine/index.js';
import type { Namespace } from '../cluster/model.js';
import { namespaceTags } from '../cluster/namespaces.js';
import { NOBODY } from '../conventions/index.js';

const hasMax = ({ max, maxApplications }: QueueTraits): boolean => Object.keys(max).length > 0 || maxApplications > 0;

/** False only if a pod that names no user and no queue would run without a limit, and so gains nothing by evading Allot. */
export function isLimited(engine: Engine, { name, annotations }: Namespace): boolean {
  // No live application has this id, since theirs all have a slash.
  const placed = engine.preview({ id: name, ...NOBODY, tags: { namespace: name, ...namespaceTags(annotations) } });
  const root = engine.configuration.partitions.find((partition) => partition.name === 'default')?.root;
  return !placed.ok || root === undefined || limitsPath(root, placed.queue.split('.').slice(1));
}

function limitsPath(queue: QueueConfig, [next, ...rest]: readonly string[]): boolean {
  if (hasMax(queue) || queue.limits.length > 0) return true;
  if (next === undefined) return false;
  const child = queue.children.find(({ name }) => name === next);
  return child === undefined ? hasMax(queue.template) : limitsPath(child, rest);
}
