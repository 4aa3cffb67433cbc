// Adds queues to the tree, and removes the dynamic and draining ones that have emptied.
import type { Partition } from '../model/partition.js';
import { aboutQueue, type Queue } from '../model/queue.js';
import { childrenInOrder } from '../pending/pending-queue.js';

const SWEEP_INTERVAL_MS = 10_000;

function isRemovable(queue: Queue): boolean {
  return (queue.draining || queue.config === undefined) && queue.applications.size === 0 && queue.children.size === 0;
}

/** Draining and dynamic queues go in the first sweep after they empty. No timer is set while none is empty. */
export function sweepSoon(queue: Queue): void {
  const { partition } = queue;
  const { clock } = partition.world;
  if (isRemovable(queue)) partition.sweepTimer ??= clock.set(clock.nextTick(SWEEP_INTERVAL_MS), sweep, partition);
}

export function sweep(partition: Partition): void {
  const { events } = partition.world;
  partition.sweepTimer = undefined;
  for (const queue of [...partition.queues.values()].reverse()) {
    const { parent } = queue;
    if (parent === undefined || !isRemovable(queue)) continue;
    // Brings the parent's order up to date, which takes the queue out of it.
    childrenInOrder(parent);
    parent.children.delete(queue.name);
    partition.queues.delete(queue.path);
    partition.guaranteedQueues.delete(queue);
    queue.overMax?.timer.cancel();
    events.push({ kind: 'queue-removed', ...aboutQueue(queue) });
  }
}

/** Makes the queue and its ancestors part of the tree, if they are not. */
export function attach(queue: Queue): void {
  const { partition, parent } = queue;
  if (partition.queues.get(queue.path) === queue) return;
  if (parent !== undefined) attach(parent);
  parent?.children.set(queue.name, queue);
  partition.queues.set(queue.path, queue);
  if (queue.guaranteed.isSet) partition.guaranteedQueues.add(queue);
  partition.world.events.push({ kind: 'queue-added', ...aboutQueue(queue) });
}
