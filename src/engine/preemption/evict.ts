import { about } from '../applications/announce.js';
import type { Application } from '../applications/application.js';
import type { Ask } from '../applications/ask.js';
import { noteLeaving } from '../gangs/membership.js';
import { withWholeGangs } from '../gangs/whole-gang.js';
import { setTermination } from '../ledger.js';
import type { EvictionCause } from '../public/decisions.js';

/** Tells the back end to end an allocation. It stays charged until the back end answers. */
export function evict(allocation: Ask, cause: EvictionCause): void {
  const { node } = allocation;
  if (node === undefined) throw new Error(`${allocation.key} is evicted but is on no node`);
  // A placeholder that is replaced or times out leaves as in YuniKorn, where nothing counts on its room.
  const isOnItsWay = cause === 'preempted' || cause === 'time-limit';
  setTermination(allocation, allocation.termination ?? (isOnItsWay ? 'under-way' : undefined), cause);
  allocation.taskGroup?.free.delete(allocation);
  if (allocation.gang !== undefined) noteLeaving(allocation, allocation.gang, cause);
  node.partition.world.decisions.push({ kind: 'evict', ...allocation.ref, node: node.id, cause });
}

/** A member of a whole gang takes the others with it. */
export function preempt(chosen: Ask, by: Ask | undefined): void {
  if (chosen.evicting !== undefined) return;
  for (const victim of withWholeGangs([chosen])) {
    evict(victim, 'preempted');
    const node = victim.node?.id ?? '';
    victim.application.world.events.push({ kind: 'preempted', ...about(victim), node, by: by?.ref });
  }
}

export function evictPlaceholders(application: Application): void {
  for (const group of application.gang?.taskGroups.values() ?? []) {
    for (const placeholder of group.free) evict(placeholder, 'timeout');
  }
}
