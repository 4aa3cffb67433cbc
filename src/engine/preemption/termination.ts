// Allocations that are being stopped. Their room counts as on its way, so that nobody is preempted for it, until it is
// overdue. From then on nothing waits for it: the node may have died, and the task may never be seen to end.
import type { Ask } from '../applications/ask.js';
import { noteLeaving } from '../gangs/membership.js';
import { setTermination } from '../ledger.js';
import { dropReservation } from '../nodes/reserving.js';
import { endLease } from '../time/leases.js';

/** The first time that is given stands. */
export function expectRelease(allocation: Ask, goneBy: number): void {
  const { application, gang, isPlaceholder, termination } = allocation;
  const { clock } = application.world;
  if (allocation.overdueTimer !== undefined || termination === 'overdue') return;
  // The room of a placeholder is its heir's.
  if (isPlaceholder && termination === undefined) return;
  setTermination(allocation, 'under-way');
  if (gang !== undefined) noteLeaving(allocation, gang, 'stopped');
  allocation.overdueTimer = clock.set(Math.max(goneBy, clock.now), becomeOverdue, allocation);
}

export function becomeOverdue(allocation: Ask): void {
  const { node, lease, victimOf: claim } = allocation;
  allocation.overdueTimer = undefined;
  if (lease !== undefined) endLease(lease);
  setTermination(allocation, 'overdue');
  if (claim !== undefined && claim.reservation.claim === claim) dropReservation(claim.reservation.ask);
  node?.partition.doubtedNodes.add(node);
}
