// Decides which asks share a class, and keeps each application's part of every class.
import { countSlot } from '../ledger/ledger.js';
import type { Application } from '../model/application.js';
import type { Ask, PendingEntry } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import { SmallMap } from '../structures/small-map.js';
import {
  announceBlocked,
  AskClass,
  AskGroup,
  filedDurationOf,
  groupOf,
  PURPOSES,
  startTiming,
  stopTiming,
  Trait,
  type Purpose,
} from './classes.js';
import { emptyRank, rankOf, type Rank } from './order.js';
import { pendingOf, workOf } from './pending-queue.js';

/** The pending queue's state for one application. */
class Filed {
  readonly rank: Rank;
  readonly groups = new SmallMap<number | string, AskGroup>();
  /** Names all that the checks read of the application. Those of one leaf with the same key can share classes. */
  schedulingKey = '';
  /** The part of that key that only a reload changes. */
  limitsKey = '';

  isUnranked = false;

  constructor(application: Application) {
    this.rank = emptyRank(application);
  }
}

export function filedOf(application: Application): Filed {
  return (application.pendingSlot as Filed | undefined) ?? (application.pendingSlot = new Filed(application));
}

export function groupsOf(application: Application): Iterable<AskGroup> {
  return filedOf(application).groups.values();
}

export function addEntry(entry: PendingEntry, purpose: Purpose, traits: number): void {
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

export function removeEntry(entry: PendingEntry): void {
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
    (ask.priority !== 0 || !ask.mayPreempt || ask.reservation !== undefined) && application.leaf.mayPreempt;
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

export function moveGroup(group: AskGroup): void {
  group.askClass.update(group);
  group.askClass.reorder();
}

/** Takes or frees the application's place under the `maxapplications` of its queues, or of its user and group. */
export function setSlot(application: Application, slot: 'hasQueueSlot' | 'hasUserSlot', isTaken: boolean): void {
  // This runs for every allocation, and `application[slot]` would be a slow lookup by name.
  if ((slot === 'hasUserSlot' ? application.hasUserSlot : application.hasQueueSlot) === isTaken) return;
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
  application.needsAdmission = leaf.settings.startingTimeoutMs > 0 || budgets.some(limitsApplications);
  changeSchedulingKey(application, filed);
}

/** Call it when the application's state or slots have changed. */
export function refreshSchedulingKey(application: Application): void {
  if (application.needsAdmission) changeSchedulingKey(application, filedOf(application));
}

function changeSchedulingKey(application: Application, filed: Filed): void {
  const key = (application.needsAdmission ? admissionKey(application) : '') + filed.limitsKey;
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
