// Reservations, which close a node for one ask, and the claims of asks that have preempted.
import type { Size } from '../../resources/size.js';
import { budgetWithoutRoom, isAdmitted } from '../checks/limits.js';
import { isWorthReserving } from '../ledger/evictable.js';
import { countClaim, nodeChanged } from '../ledger/ledger.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { about, newEntry, type Ask, type Claim, type Reservation } from '../model/ask.js';
import { RETRY_INTERVAL_MS } from '../model/clock.js';
import { inSomeFlavor } from '../model/flavors.js';
import type { Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import { refile, unfile } from '../pending/filing.js';
import { setSlot } from '../pending/groups.js';
import { workOf } from '../pending/pending-queue.js';
import { noteGangChange } from './gangs.js';

/** After this long, a reservation lasts only while its ask could use the node. */
const RESERVATION_TIMEOUT_MS = 60 * 60_000;

/** Gives the ask this node in place of any other that it held. */
export function reserve(ask: Ask, node: Node): Reservation {
  if (ask.reservation?.node === node) return ask.reservation;
  dropReservation(ask);
  const { application } = ask;
  const { clock, events } = application.world;
  const reservation: Reservation = {
    ask,
    node,
    since: clock.now,
    timer: undefined,
    claim: undefined,
    ownNodeEntry: newEntry(ask),
    otherNodeEntry: newEntry(ask),
  };
  reservation.timer = clock.set(clock.now + RESERVATION_TIMEOUT_MS, markOld, reservation);
  ask.reservation = reservation;
  node.reservations.push(reservation);
  nodeIndexOf(node.partition).reserved.add(node);
  nodeChanged(node, false);
  if (application.state === 'Accepted') setSlot(application, 'hasQueueSlot', true);
  refile(ask);
  events.push({ kind: 'reserved', ...about(ask), node: node.id });
  return reservation;
}

export function dropReservation(ask: Ask): void {
  const { reservation } = ask;
  if (reservation === undefined) return;
  const { node } = reservation;
  const { events } = node.partition.world;
  if (reservation.claim !== undefined) endClaim(reservation.claim);
  unfile(ask);
  ask.reservation = undefined;
  reservation.timer?.cancel();
  node.partition.oldReservations.delete(reservation);
  node.reservations.splice(node.reservations.indexOf(reservation), 1);
  if (node.reservations.length === 0) nodeIndexOf(node.partition).reserved.delete(node);
  nodeChanged(node, true);
  refile(ask);
  events.push({ kind: 'unreserved', ...about(ask), node: node.id });
}

export function dropOrdinaryReservation(node: Node): void {
  // Several members of a gang that has preempted may hold one node.
  for (let first = node.reservations[0]; first !== undefined; first = node.reservations[0]) {
    if (first.ask.requiredNode !== undefined) return;
    dropReservation(first.ask);
  }
}

/** Frees the nodes held by the leaf's Accepted applications, which cannot use them while another is Starting. */
export function dropReservationsOfAccepted(leaf: Queue): void {
  const holders = [...workOf(leaf).classes.values()].filter(({ isForOwnNode }) => isForOwnNode).map(({ head }) => head);
  for (const ask of holders.sort((a, b) => a.sequence - b.sequence)) {
    if (ask.application.state === 'Accepted' && ask.requiredNode === undefined) dropReservation(ask);
  }
}

export function markOld(reservation: Reservation): void {
  reservation.node.partition.oldReservations.add(reservation);
}

/** Frees the nodes that are held for asks that could not use them. Returns whether there were any. */
export function dropFutileReservations(partition: Partition): boolean {
  const { oldReservations, doubtedNodes } = partition;
  if (oldReservations.size === 0 && doubtedNodes.size === 0) return false;
  const obstructed = [...doubtedNodes]
    .flatMap((node) => node.reservations)
    .filter(({ ask, node, claim }) => claim === undefined && !isWorthReserving(ask, node));
  doubtedNodes.clear();
  const futile = [...oldReservations].filter(
    ({ ask, node }) =>
      !isAdmitted(ask.application) ||
      !inSomeFlavor(ask, () => budgetWithoutRoom(ask) === undefined && node.couldHold(ask.size)),
  );
  for (const { ask } of [...futile, ...obstructed]) dropReservation(ask);
  return futile.length + obstructed.length > 0;
}

export function openClaim(reservation: Reservation, size: Size, victims: readonly Ask[]): void {
  const sequence = reservation.node.partition.world.arrivals++;
  const claim: Claim = { reservation, sequence, size, victims: victims.length, timer: undefined };
  reservation.claim = claim;
  for (const victim of victims) victim.victimOf = claim;
  if (victims.length === 0) startLapsing(claim);
  // Or two applications could both preempt for the one slot that their user has left.
  setSlot(reservation.ask.application, 'hasUserSlot', true);
  claimChanged(claim, 1);
}

/** The claim of a gang's further member. It lasts as long as the leader's, which counts the victims. */
export function shareClaim(reservation: Reservation, size: Size): void {
  const sequence = reservation.node.partition.world.arrivals++;
  reservation.claim = { reservation, sequence, size, victims: 0, timer: undefined };
  claimChanged(reservation.claim, 1);
}

export function noteVictimGone(victim: Ask): void {
  const claim = victim.victimOf;
  victim.victimOf = undefined;
  if (claim !== undefined && --claim.victims === 0 && claim.reservation.claim === claim) startLapsing(claim);
}

/** If the ask is still pending when this ends, something else took the room, and it may preempt again. */
function startLapsing(claim: Claim): void {
  const { clock, changed } = claim.reservation.ask.application.world;
  changed?.add(claim.reservation.ask);
  claim.timer = clock.set(clock.now + RETRY_INTERVAL_MS, endClaim, claim);
}

export function endClaim(claim: Claim): void {
  claim.timer?.cancel();
  claim.reservation.claim = undefined;
  claimChanged(claim, -1);
}

function claimChanged(claim: Claim, sign: 1 | -1): void {
  const { reservation } = claim;
  countClaim(claim, sign);
  nodeChanged(reservation.node, false);
  if (reservation.ask.gang !== undefined) noteGangChange(reservation.ask.gang);
  refile(reservation.ask);
}
