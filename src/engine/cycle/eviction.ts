// Allocations that are being stopped. Their room counts as on its way, so that nobody is preempted for it, until it is
// overdue. From then on nothing waits for it: the node may have died, and the task may never be seen to end.
import { setTermination } from '../ledger/ledger.js';
import type { Application } from '../model/application.js';
import { about, type Ask } from '../model/ask.js';
import { withWholeGangs } from '../model/whole-gang.js';
import type { EvictionCause } from '../public/decisions.js';
import { noteLeaving } from './gangs.js';
import { dropReservation } from './reservations.js';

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

/** The first time that is given stands, but a task that the engine has evicted gets its whole grace period. */
export function expectRelease(allocation: Ask, goneBy: number): void {
  const { application, gang, isPlaceholder, termination } = allocation;
  const { clock } = application.world;
  if (allocation.overdueTimer !== undefined || termination === 'overdue') return;
  // The room of a placeholder is its heir's.
  if (isPlaceholder && termination === undefined) return;
  setTermination(allocation, 'under-way');
  if (gang !== undefined) noteLeaving(allocation, gang, 'stopped');
  const graceMs = allocation.evicting === undefined ? 0 : allocation.graceMs;
  allocation.overdueTimer = clock.set(Math.max(goneBy, clock.now + graceMs), becomeOverdue, allocation);
}

export function becomeOverdue(allocation: Ask): void {
  const { node, victimOf: claim } = allocation;
  allocation.overdueTimer = undefined;
  setTermination(allocation, 'overdue');
  if (claim !== undefined && claim.reservation.claim === claim) dropReservation(claim.reservation.ask);
  node?.partition.doubtedNodes.add(node);
}
