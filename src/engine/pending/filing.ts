// Puts pending asks into their classes, and decides when their age will move them to another.
import { countSlot } from '../ledger/ledger.js';
import { timelineOf } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import { Ask, type PendingEntry } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import { RETRY_INTERVAL_MS } from '../model/clock.js';
import type { Partition } from '../model/partition.js';
import { canReplacePlaceholder } from '../model/placeholders.js';
import type { Queue } from '../model/queue.js';
import { waitingGangOf } from '../model/whole-gang.js';
import { parseTaskKey } from '../public/task-keys.js';
import { silence } from '../structures/deadlines.js';
import { SmallMap } from '../structures/small-map.js';
import {
  announceBlocked,
  AskClass,
  AskGroup,
  filedDurationOf,
  groupOf,
  MAIN_PASS,
  PURPOSES,
  startTiming,
  stopTiming,
  Trait,
  type Purpose,
} from './classes.js';
import { emptyRank, rankOf, refreshPriority, type Position, type Rank } from './order.js';
import { pendingOf, workOf, type PendingQueue } from './pending-queue.js';

/** How old an ask must be to reserve a node. */
const RESERVATION_DELAY_MS = 2000;

/** The pending queue's state for one application. */
class Filed {
  readonly rank: Rank;
  readonly groups = new SmallMap<number | string, AskGroup>();
  /** Names all that the checks read of the application. Those of one leaf with the same key can share classes. */
  schedulingKey = '';
  /** The part of that key that only a reload changes. */
  limitsKey = '';
  /** Whether any rule could hold it back while it is Accepted. */
  needsAdmission = false;
  isUnranked = false;

  constructor(application: Application) {
    this.rank = emptyRank(application);
  }
}

function filedOf(application: Application): Filed {
  return (application.pendingSlot as Filed | undefined) ?? (application.pendingSlot = new Filed(application));
}

export function groupsOf(application: Application): Iterable<AskGroup> {
  return filedOf(application).groups.values();
}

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
  const { application, reservation } = ask;
  const { clock } = application.world;
  if (application.leaf.isUnderGuarantee && pendingOf(application.partition).isDeep) {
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
  const preemptsAt = !pendingOf(partition).isDeep && leaf.isUnderGuarantee ? nextAttemptAt(ask) : Infinity;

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

/** When the ask may first look for victims, guarantees aside. Infinity if it may not. */
export function firstAttemptAt(ask: Ask): number {
  const { partition, leaf } = ask.application;
  const mayPreempt = ask.mayPreempt && ask.requiredNode === undefined && !ask.hasClaim && partition.config.preemption;
  return mayPreempt ? ask.createdAt + leaf.settings.preemptionDelayMs : Infinity;
}

export function nextAttemptAt(ask: Ask): number {
  return Math.max(firstAttemptAt(ask), (ask.attemptedAt ?? -Infinity) + RETRY_INTERVAL_MS);
}

/** Makes the leaf due for a round of preemption at that time. All that falls within one second shares a timer. */
export function bookRound(leaf: Queue, time: number): void {
  const { clock } = leaf.partition.world;
  const { roundTimers } = workOf(leaf);
  const at = Math.ceil(time / 1000) * 1000;
  if (time <= clock.now || at === Infinity || roundTimers.has(at)) return;
  const makeDue = (): void => {
    roundTimers.delete(at);
    pendingOf(leaf.partition).dueLeaves.add(leaf);
  };
  roundTimers.set(at, clock.set(at, makeDue, undefined));
}

/** A gang's attempt counts for all its waiting members, whichever of them leads it next. */
export function noteAttempt(ask: Ask, at: number): void {
  for (const member of waitingGangOf(ask)?.pending ?? [ask]) {
    member.attemptedAt = at;
    ask.application.world.changed?.add(member);
  }
}

/** While nothing changes, no attempt can succeed. Those that the engine has slept through are booked as made. */
function retry(ask: Ask): void {
  const { clock } = ask.application.world;
  if (ask.attemptedAt !== undefined && clock.isQuietSince(ask.attemptedAt)) {
    const missed = Math.ceil((clock.now - ask.attemptedAt) / RETRY_INTERVAL_MS) - 1;
    noteAttempt(ask, ask.attemptedAt + missed * RETRY_INTERVAL_MS);
  }
  const dueAt = nextAttemptAt(ask);
  if (dueAt > clock.now) ask.retry = clock.setRetry(dueAt, retry, ask);
  else ask.ring();
}

/**
 * An ask with no guarantee above it is spared its hopeless attempts. Call this before it may gain one: it books
 * those attempts as made, so that the next falls where it would have.
 */
export function bookHopelessAttempts(ask: Ask): void {
  const { leaf, world } = ask.application;
  const overdueMs = world.clock.now - nextAttemptAt(ask);
  if (ask.phase !== 'pending' || leaf.isUnderGuarantee || overdueMs < 0) return;
  ask.attemptedAt = world.clock.now - (overdueMs % RETRY_INTERVAL_MS);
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
  const classes = pending.classes.filter(({ pass, leaf }) => pass === MAIN_PASS && leaf.isUnderGuarantee);
  for (const { ask } of classes.flatMap((askClass) => askClass.items).flatMap((group) => group.items)) refile(ask);
}

/**
 * Gives the first `count` tasks of an array an ask of their own, which is returned, and is pending but not filed. The
 * array keeps its place, as no other ask arrived between its tasks.
 */
export function splitOffFront(array: Ask, count: number): Ask {
  const { application } = array;
  stopTiming(array);
  const front = new Ask(application, array.spec, array.size, array.sequence);
  front.count = count;
  front.phase = 'pending';
  front.gang = array.gang;
  front.waits = array.waits;
  front.attemptedAt = array.attemptedAt;
  front.isReportedOutstanding = array.isReportedOutstanding;
  array.gang?.pending.add(front);

  application.unlist(array);
  const { prefix, index } = parseTaskKey(array.key) as { prefix: string; index: number };
  array.key = `${prefix}${index + count}`;
  array.sequence += count;
  array.count -= count;
  application.list(front);
  application.list(array);
  const group = groupOf(array);
  if (group?.askClass.purpose !== 'gang') group?.countTasks(-count);

  for (const start of array.isTopJob ? timelineOf(application.partition).plan : [])
    if (start.ask === array) start.ask = front;
  front.isTopJob = array.isTopJob;
  array.isTopJob = false;
  return front;
}

/** The ask's first task, as an ask of its own. It is not filed if it had to be split off. */
export function firstTaskOf(ask: Ask): Ask {
  return ask.count === 1 ? ask : splitOffFront(ask, 1);
}

function addEntry(entry: PendingEntry, purpose: Purpose, traits: number): void {
  const { ask } = entry;
  const { application } = ask;
  const filed = filedOf(application);
  const key = groupKey(ask, purpose, traits);
  let group = filed.groups.get(key);
  const isNew = group === undefined;
  if (group === undefined) {
    if (filed.groups.size === 0) enterLeaf(application, filed);
    group = new AskGroup(application, filed.rank, key, classFor(ask, key, purpose, traits));
    filed.groups.set(key, group);
  }
  entry.groupSlot = group;
  group.add(entry);
  group.countTasks(ask.count);
  const { askClass } = group;
  if (isNew) joinClass(group);
  else if (group.top === entry && askClass.top === group) askClass.reorder();
  if (askClass.reason !== undefined) announceBlocked(ask, askClass.reason);
}

function enterLeaf(application: Application, { rank }: Filed): void {
  const work = workOf(application.leaf);
  if (work.unannounced !== undefined) filedOf(work.unannounced).groups.forEach(moveGroup);
  work.unannounced = undefined;
  rankOf(application, rank);
}

function removeEntry(entry: PendingEntry): void {
  const group = groupOf(entry);
  if (group === undefined) return;
  const { groups } = filedOf(group.application);
  entry.groupSlot = undefined;
  group.remove(entry);
  group.countTasks(-entry.ask.count);
  if (group.size === 0) {
    groups.delete(group.key);
    leaveClass(group);
    // Only classes that the same application heads are told apart by their first asks.
  } else if (groups.size > 1) group.askClass.reorder();
}

/** The traits that the purpose and the leaf do not already imply. */
const OWN_TRAITS = Trait.mayReserve | Trait.attemptIsDue | Trait.hasClaim;

/**
 * Names all that the checks read of an ask. A new check that reads more must add it here, or asks with different
 * verdicts would share a class. The commonest key is a number, as building a text costs more than the rest of filing.
 */
function groupKey(ask: Ask, purpose: Purpose, traits: number): number | string {
  const { application, constraint, requiredNode } = ask;
  const plain = 64 * ask.size.id + 8 * (purpose === 'place' ? 0 : PURPOSES.indexOf(purpose)) + (traits & OWN_TRAITS);
  const durationMs = filedDurationOf(ask);
  if (purpose === 'swap')
    return JSON.stringify([plain, durationMs, constraint, application.sequence, ask.taskGroup?.name]);
  if (purpose === 'other-node') return JSON.stringify([plain, durationMs, constraint]);

  // A round of preemption checks a whole class at once, and reads what each ask may take.
  const isPreemptor =
    (ask.priority !== 0 || !ask.mayPreempt || ask.reservation !== undefined) && application.leaf.isUnderGuarantee;
  const request = purpose === 'gang' ? ask.gang?.request : undefined;
  const isUnusualGang = purpose === 'gang' && (request === undefined || request.dependsOnOrder || ask.hasClaim);
  const isAlone = ask.isTopJob || isUnusualGang || (isPreemptor && ask.reservation !== undefined && !ask.hasClaim);
  if (isAlone || purpose === 'own-node') return `${plain} ask ${ask.sequence}`;

  const rights = isPreemptor ? ask.mayPreempt && ask.priority : 0;
  if (request === undefined && constraint === undefined && requiredNode === undefined) {
    return durationMs === Infinity && rights === 0 ? plain : `${plain} ${durationMs} ${rights}`;
  }
  const gang = request && [request.count, request.topology, request.domain];
  return JSON.stringify([plain, durationMs, rights, constraint, requiredNode, gang]);
}

function classFor(ask: Ask, keyOfGroup: number | string, purpose: Purpose, traits: number): AskClass {
  const { schedulingKey, rank } = filedOf(ask.application);
  const key = `${schedulingKey}${keyOfGroup}`;
  return workOf(ask.application.leaf).classes.get(key) ?? new AskClass(ask, rank, key, purpose, traits);
}

function joinClass(group: AskGroup): void {
  const { askClass } = group;
  askClass.add(group);
  if (askClass.top === group) askClass.reorder();
  if (askClass.size === 1) pendingOf(askClass.leaf.partition).add(askClass);
}

function leaveClass(group: AskGroup): void {
  const { askClass } = group;
  askClass.remove(group);
  if (askClass.size > 0) askClass.reorder();
  else pendingOf(askClass.leaf.partition).remove(askClass);
}

/** Takes or frees the application's place under the `maxapplications` of its queues, or of its user and group. */
export function setSlot(application: Application, slot: 'hasQueueSlot' | 'hasUserSlot', isTaken: boolean): void {
  if (application[slot] === isTaken) return;
  countSlot(application, slot, isTaken);
  refreshSchedulingKey(application);
}

/** Call it when the application joins its leaf, and when the rules of its queues have changed. */
export function resetSchedulingKey(application: Application): void {
  const { leaf, budgets, userBudgets, sequence, account } = application;
  const filed = filedOf(application);
  // Backoff is one application's own, so in such a leaf none shares a class.
  let key = leaf.settings.backoffAfterAsks > 0 ? `-${sequence}:` : '';
  for (let at = 0; at < userBudgets.length; at++) key += (userBudgets[at] as Budget).label;
  filed.limitsKey = account === undefined ? key : key + JSON.stringify(account.name);
  filed.needsAdmission = leaf.settings.startingTimeoutMs > 0 || budgets.some(limitsApplications);
  changeSchedulingKey(application, filed);
}

/** Call it when the application's state or slots have changed. */
export function refreshSchedulingKey(application: Application): void {
  const filed = filedOf(application);
  if (filed.needsAdmission) changeSchedulingKey(application, filed);
}

function changeSchedulingKey(application: Application, filed: Filed): void {
  const key = (filed.needsAdmission ? admissionKey(application) : '') + filed.limitsKey;
  if (key === filed.schedulingKey) return;
  filed.schedulingKey = key;
  if (filed.groups.size === 0) return;
  application.asks.forEach(stopTiming);
  for (const group of filed.groups.values()) {
    const { purpose, shape } = group.askClass;
    group.askClass.tasks -= group.tasks;
    leaveClass(group);
    group.askClass = classFor(group.head, group.key, purpose, shape.traits);
    group.askClass.tasks += group.tasks;
    joinClass(group);
  }
  application.asks.forEach(startTiming);
}

function admissionKey(application: Application): string {
  if (application.state !== 'Accepted') return '';
  const { leaf, userBudgets } = application;
  let key = leaf.settings.startingTimeoutMs > 0 ? 's' : '';
  if (!application.hasQueueSlot && leaf.budgets.some(limitsApplications)) key += 'q';
  if (!application.hasUserSlot && userBudgets.some(limitsApplications)) key += 'u';
  return key;
}

const limitsApplications = (budget: Budget): boolean => budget.maxApplications > 0;

/** Call it when an ask begins or stops being pending, beside the ledger's count. */
export function countPriority({ application, priority, count }: Ask, sign: 1 | -1): void {
  const { leaf } = application;
  if (application.priorities.add(priority, sign * count)) markUnranked(application);
  if (leaf.priorities.add(priority, sign * count)) refreshPriority(leaf);
  workOf(leaf).markMoved();
}

/** Call it when the ledger has charged or credited the application. */
export function noteUsageChange(application: Application): void {
  const { leaf } = application;
  if (leaf.settings.applicationSort === 'fair') markUnranked(application);
  workOf(leaf).markMoved();
}

/** Notes that what the application's rank is made of has changed. It moves before the next step. */
export function markUnranked(application: Application): void {
  const filed = filedOf(application);
  if (filed.isUnranked || filed.groups.size === 0) return;
  filed.isUnranked = true;
  pendingOf(application.partition).unranked.push(application);
}

export function rerank(pending: PendingQueue): void {
  for (let application = pending.unranked.pop(); application !== undefined; application = pending.unranked.pop()) {
    const { leaf } = application;
    const filed = filedOf(application);
    filed.isUnranked = false;
    rankOf(application, filed.rank);
    // The only application with pending asks has nobody to pass, however many classes it has.
    if (application.pendingAsks < leaf.pendingAsks) filed.groups.forEach(moveGroup);
    else if (filed.groups.size > 0) workOf(leaf).unannounced = application;
    pending.idleAt = -1;
    // Whether it backs off depends on all its asks together, so any change calls for a new look at each.
    if (leaf.settings.backoffAfterAsks > 0) wakeClassesOf(application);
  }
}

/** Call it after a change of the application's own that may let its asks act. */
export function wakeClassesOf(application: Application): void {
  for (const { askClass } of groupsOf(application)) pendingOf(application.partition).wake(askClass);
}

function moveGroup(group: AskGroup): void {
  group.askClass.update(group);
  group.askClass.reorder();
}

/** The place in its leaf of an ask that is filed. */
export function positionOf(head: Ask): Position {
  return { head, rank: filedOf(head.application).rank, account: head.application.account, isForOwnNode: false };
}
