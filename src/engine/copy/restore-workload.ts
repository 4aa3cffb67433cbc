// Gives a world that has its queues and nodes the applications and asks of a copy.
import { becomeOverdue } from '../preemption/termination.js';
import type { Size } from '../../resources/size.js';
import { resetCohort } from '../agenda/bundles.js';
import { refile } from '../agenda/filing.js';
import { spareTicket } from '../agenda/lane.js';
import { Application } from '../applications/application.js';
import { Ask } from '../applications/ask.js';
import { countState, endCompleting, endStarting } from '../applications/life-cycle.js';
import { enterAllocated, enterPending, enterSwapping, register } from '../applications/phases.js';
import { ApplicationRecord } from '../applications/record.js';
import { Gang, taskGroupOf } from '../gangs/gang.js';
import { timeOut } from '../gangs/timeout.js';
import { WholeGang } from '../gangs/whole-gang.js';
import { countPromise, nodeChanged, setQueueSlot, setUserSlot } from '../ledger.js';
import { track } from '../limits/trackers.js';
import { joinBudgets } from '../limits/user-limits.js';
import type { Claim, Reservation } from '../nodes/reservation.js';
import { endClaim, markOld } from '../nodes/reserving.js';
import { endBackoff } from '../passes/backoff.js';
import { startLease } from '../time/leases.js';
import type { World } from '../world.js';
import type { EngineCopy } from './copying.js';
import type { SavedApplication, SavedAsk, SavedGang, SavedReservation, SavedWholeGang } from './saved.js';
import type { TimerList } from './timers.js';

export function entryOf<Key, Value>(map: ReadonlyMap<Key, Value>, key: Key): Value {
  const value = map.get(key);
  if (value === undefined) throw new Error(`the copy lacks ${String(key)}`);
  return value;
}

function bySequence(a: { readonly sequence: number }, b: { readonly sequence: number }): number {
  return a.sequence - b.sequence;
}

/** Returns the asks by their `sequence`. */
export function restoreWorkload(
  world: World,
  copy: EngineCopy,
  sizes: ReadonlyMap<number, Size>,
  timers: TimerList,
): ReadonlyMap<number, Ask> {
  const applications = [...copy.applications.values()].sort(bySequence);
  const savedAsks = [...copy.asks.values()].sort(bySequence);
  for (const saved of applications) restoreApplication(world, saved, timers);
  const asks = new Map(savedAsks.map((saved) => [saved.sequence, makeAsk(world, saved, entryOf(sizes, saved.sizeId))]));
  const askOf = ({ sequence }: SavedAsk): Ask => entryOf(asks, sequence);

  const claims = new Map<number, Claim>();
  // The asks that require one node stand in line for it, in the order in which they reserved it.
  const reserved = savedAsks.flatMap((saved) => (saved.reservation ? { ask: askOf(saved), ...saved.reservation } : []));
  for (const saved of reserved.sort((a, b) => (a.timer?.order ?? 0) - (b.timer?.order ?? 0))) {
    const { claim } = restoreReservation(saved.ask, saved, timers);
    if (claim !== undefined) claims.set(claim.sequence, claim);
  }
  for (const saved of savedAsks) if (saved.phase === 'allocated') restoreAllocation(askOf(saved), saved, claims);
  for (const saved of savedAsks) {
    const { lease } = saved;
    timers.add(saved.overdueTimer, becomeOverdue, askOf(saved), (timer) => (askOf(saved).overdueTimer = timer));
    if (lease) timers.inTurn(lease.order, () => startLease(askOf(saved), lease.limitMs, lease.at - lease.limitMs));
  }
  for (const saved of savedAsks) {
    if (saved.phase === 'pending') enterPending(askOf(saved));
    if (saved.replaces === undefined) continue;
    const node = saved.node === undefined ? undefined : entryOf(world.nodes, saved.node);
    enterSwapping(askOf(saved), entryOf(asks, saved.replaces), node);
  }
  for (const { id, gang } of applications) if (gang) restoreTaskGroups(entryOf(world.applications, id), gang, asks);
  for (const { id, wholeGangs = [] } of applications) {
    for (const saved of wholeGangs) restoreWholeGang(entryOf(world.applications, id), saved, asks);
  }
  for (const saved of savedAsks) if (saved.wholeGang !== undefined) rejoinGang(askOf(saved), saved.wholeGang);
  return asks;
}

/** Its members have been restored as single asks, since joining one by one would change what it makes of itself. */
function restoreWholeGang(application: Application, saved: SavedWholeGang, asks: ReadonlyMap<number, Ask>): void {
  const gang = new WholeGang(application, saved.name, saved.size);
  (application.wholeGangs ??= new Map<string, WholeGang>()).set(gang.name, gang);
  gang.topology = saved.topology;
  gang.isRunning = saved.isRunning;
  gang.hasStopped = saved.hasStopped;
  for (const sequence of saved.pending) gang.pending.add(entryOf(asks, sequence));
  for (const sequence of saved.staying) gang.staying.add(entryOf(asks, sequence));
  gang.claimants = saved.claimants.flatMap((sequence) => asks.get(sequence) ?? []);
  gang.leader = saved.leader === undefined ? undefined : entryOf(asks, saved.leader);
  gang.isUnfiled = saved.isUnfiled;
  if (gang.isUnfiled) application.partition.unfiledGangs.push(gang);
}

function rejoinGang(member: Ask, name: string): void {
  member.gang = entryOf(member.application.wholeGangs ?? new Map<string, WholeGang>(), name);
  member.gang.members++;
  refile(member);
}

function restoreApplication(world: World, saved: SavedApplication, timers: TimerList): void {
  const { id, user, group, queue, state } = saved;
  const partition = entryOf(world.partitions, saved.partition);
  const record = new ApplicationRecord(world, id, partition.name, user, saved.groups, saved.submittedAt);
  record.queue = queue;
  record.state = state;
  record.facts = { id, partition: partition.name, user, queue, group };
  world.arrivals = saved.sequence;
  const application = new Application(record, entryOf(partition.queues, queue), saved.hasStatedTime);
  application.group = group;
  application.firstAskedInRound = saved.firstAskedInRound;
  application.starterKey = saved.starterKey;
  application.leaf.applications.add(application);
  world.applications.set(id, application);
  track(partition, 'user', user, 1);
  track(partition, 'group', group, 1);
  joinBudgets(application);
  partition.fairShare.join(application);
  countState(application, state, 1);
  setQueueSlot(application, saved.hasQueueSlot);
  setUserSlot(application, saved.hasUserSlot);
  resetCohort(application);
  const endState = state === 'Starting' ? endStarting : endCompleting;
  timers.addIfAhead(saved.timer, endState, application, (timer) => (record.timer = timer));
  timers.add(saved.backoff, endBackoff, application, (timer) => (application.backoff = timer));
  if (saved.gang !== undefined) restoreGang(application, saved.gang, timers);
}

function restoreGang(application: Application, saved: SavedGang, timers: TimerList): void {
  const gang = new Gang(saved.total && application.world.sizes.intern(saved.total), saved.isHard, saved.timeoutMs);
  application.gang = gang;
  for (const { name } of saved.taskGroups) taskGroupOf(application, name);
  timers.addIfAhead(saved.timer, timeOut, application, (timer) => (gang.timer = timer));
}

/** Restoring its asks has counted each group's placeholders afresh, and freed them all in order of arrival. */
function restoreTaskGroups(application: Application, saved: SavedGang, asks: ReadonlyMap<number, Ask>): void {
  for (const { name, size, counts, free } of saved.taskGroups) {
    const group = Object.assign(taskGroupOf(application, name), counts);
    group.size = size && application.world.sizes.intern(size);
    for (const placeholder of group.free) group.free.delete(placeholder);
    for (const sequence of free) group.free.add(entryOf(asks, sequence));
  }
}

function makeAsk(world: World, saved: SavedAsk, size: Size): Ask {
  const application = entryOf(world.applications, saved.application);
  world.arrivals = saved.sequence;
  const ask = new Ask(application, saved, size);
  if (saved.taskGroup !== undefined) ask.taskGroup = taskGroupOf(application, saved.taskGroup);
  ask.attemptedAt = saved.attemptedAt;
  ask.heldUntil = saved.heldUntil;
  register(ask);
  return ask;
}

function restoreReservation(ask: Ask, saved: SavedReservation, timers: TimerList): Reservation {
  const { nodes, clock } = ask.application.world;
  const node = entryOf(nodes, saved.node);
  const tickets = { ownNodeTicket: spareTicket(ask), otherNodeTicket: spareTicket(ask) };
  const reservation: Reservation = { ask, node, since: saved.since, timer: undefined, claim: undefined, ...tickets };
  ask.reservation = reservation;
  node.reservations.push(reservation);
  node.partition.nodeIndex.reserved.add(node);
  nodeChanged(node, false);
  timers.addIfAhead(saved.timer, markOld, reservation, (timer) => (reservation.timer = timer));
  if (saved.timer !== undefined && saved.timer.at <= clock.now) markOld(reservation);
  if (saved.claim === undefined) return reservation;

  const claim: Claim = { reservation, sequence: saved.claim.sequence, victims: 0, timer: undefined };
  reservation.claim = claim;
  countPromise(ask, 1);
  timers.add(saved.claim.timer, endClaim, claim, (timer) => (claim.timer = timer));
  return reservation;
}

function restoreAllocation(ask: Ask, saved: SavedAsk, claims: ReadonlyMap<number, Claim>): void {
  ask.evicting = saved.evicting;
  ask.termination = saved.termination;
  // A victim may outlive the claim that it was preempted for.
  ask.victimOf = saved.victimOf === undefined ? undefined : claims.get(saved.victimOf);
  if (ask.victimOf !== undefined) ask.victimOf.victims++;
  enterAllocated(ask, entryOf(ask.application.world.nodes, saved.node ?? ''), true);
  ask.allocatedAt = saved.allocatedAt ?? ask.allocatedAt;
}
