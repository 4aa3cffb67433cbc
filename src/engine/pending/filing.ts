// Files a pending ask for what it may do now, and sets the alarm for when its age will let it do more.
import type { Application } from '../model/application.js';
import type { Ask } from '../model/ask.js';
import { RETRY_INTERVAL_MS } from '../model/clock.js';
import type { Partition } from '../model/partition.js';
import { canReplacePlaceholder } from '../model/placeholders.js';
import { waitingGangOf } from '../model/whole-gang.js';
import { silence } from '../structures/deadlines.js';
import { bookRound, firstAttemptAt, nextAttemptAt, retry } from './attempt-times.js';
import { MAIN_PASS, startTiming, stopTiming, Trait, type Purpose } from './classes.js';
import { addEntry, removeEntry } from './groups.js';
import { pendingOf } from './pending-queue.js';
import { markUnranked } from './ranks.js';

/** How old an ask must be to reserve a node. */
const RESERVATION_DELAY_MS = 2000;

export function unfile(ask: Ask): void {
  const { application, reservation } = ask;
  application.world.changed?.add(ask);
  silence(ask);
  ask.retry?.cancel();
  ask.retry = undefined;
  stopTiming(ask);
  removeEntry(ask);
  if (reservation !== undefined) {
    removeEntry(reservation.ownNodeEntry);
    removeEntry(reservation.otherNodeEntry);
  }
  if (application.leaf.settings.backoffAfterAsks > 0) markUnranked(application);
}

/** Call it after any change to what a pending ask may do. */
export function refile(ask: Ask): void {
  if (ask.phase !== 'pending') return;
  unfile(ask);
  file(ask);
}

/** The ask must be pending, and not filed. */
export function file(ask: Ask): void {
  const { application, reservation } = ask;
  application.world.changed?.add(ask);
  const { clock } = application.world;
  if (application.leaf.mayPreempt && pendingOf(application.partition).isDeep) {
    bookRound(application.leaf, Math.max(firstAttemptAt(ask), ask.delayedUntil ?? -Infinity));
  }
  if (application.state === 'Resuming') return;
  const gang = waitingGangOf(ask);
  if (gang !== undefined && gang.leader !== ask) return;
  const { delayedUntil } = gang ?? ask;
  if (delayedUntil !== undefined && delayedUntil > clock.now) {
    clock.setAlarm(delayedUntil, ask);
    return;
  }

  const claim = ask.hasClaim ? Trait.hasClaim : 0;
  if (reservation !== undefined && gang === undefined) {
    addEntry(reservation.ownNodeEntry, 'own-node', claim | Trait.hasOwnNode);
    if (ask.requiredNode === undefined) addEntry(reservation.otherNodeEntry, 'other-node', claim);
  }
  if (canReplacePlaceholder(ask)) addEntry(ask, 'swap', Trait.swaps);
  else fileForPlacement(ask, gang !== undefined, claim);
  startTiming(ask);
  if (application.leaf.settings.backoffAfterAsks > 0) markUnranked(application);
}

export function refileAll(application: Application): void {
  for (const ask of application.asks.values()) refile(ask);
}

export function placementPurposeOf(ask: Ask): Purpose {
  return waitingGangOf(ask) !== undefined ? 'gang' : ask.requiredNode === undefined ? 'place' : 'required-node';
}

function fileForPlacement(ask: Ask, isGang: boolean, claim: number): void {
  const { world, leaf, partition } = ask.application;
  const { clock } = world;
  const { now } = clock;
  const isPinned = ask.requiredNode !== undefined;
  // A plan keeps room for a gang, and for any job in a leaf with backfill, without closing whole nodes.
  const isPlanned = !isPinned && (isGang || leaf.settings.backfill !== 'off');
  const couldReserve = ask.reservation === undefined && (isPinned || (world.reservations && !isPlanned));
  const reservesAt = couldReserve ? ask.createdAt + (isPinned ? 0 : RESERVATION_DELAY_MS) : Infinity;
  const preemptsAt = !pendingOf(partition).isDeep && leaf.mayPreempt ? nextAttemptAt(ask) : Infinity;

  let traits = claim;
  if (reservesAt <= now) traits |= Trait.mayReserve;
  if (preemptsAt <= now) traits |= Trait.attemptIsDue;
  if (isPlanned && claim === 0) traits |= Trait.mayBeTopJob;
  if (isPinned) traits |= Trait.hasOwnNode;
  if (isGang) traits |= Trait.isGang;
  else if (leaf.settings.backoffAfterAsks > 0) traits |= Trait.mayBackOff;
  addEntry(ask, placementPurposeOf(ask), traits);

  if (reservesAt > now && couldReserve) {
    clock.setAlarm(preemptsAt > now ? Math.min(preemptsAt, reservesAt) : reservesAt, ask);
  } else if (preemptsAt > now && preemptsAt < Infinity) {
    if (preemptsAt - RETRY_INTERVAL_MS === ask.attemptedAt) ask.retry = clock.setRetry(preemptsAt, retry, ask);
    else clock.setAlarm(preemptsAt, ask);
  }
}

/** Refiles the next ask that has grown old enough to do more, and says whether there was one. */
export function refileAged(partition: Partition): boolean {
  const { aged } = partition;
  if (aged.length === 0) return false;
  refile(aged[partition.nextAged++] as Ask);
  pendingOf(partition).idleAt = -1;
  if (partition.nextAged === aged.length) aged.length = partition.nextAged = 0;
  return true;
}

/** In a deep backlog no ask has a timer for preemption. The change is cheap, since few asks wait when it comes. */
export function followDepth(partition: Partition): void {
  const pending = pendingOf(partition);
  if (pending.isDeep === partition.root.pendingAsks > partition.world.deepBacklog) return;
  pending.isDeep = !pending.isDeep;
  const classes = pending.classes.filter(({ pass, leaf }) => pass === MAIN_PASS && leaf.mayPreempt);
  for (const { ask } of classes.flatMap((askClass) => askClass.items).flatMap((group) => group.items)) refile(ask);
}
