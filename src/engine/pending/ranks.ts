// Moves an application among the others of its leaf when its priority or its usage has changed.
import type { Application } from '../model/application.js';
import type { Ask } from '../model/ask.js';
import { filedOf, groupsOf, moveGroup } from './groups.js';
import { rankOf, refreshPriority, type Position } from './order.js';
import { pendingOf, workOf, type PendingQueue } from './pending-queue.js';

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

/** The place in its leaf of an ask that is filed. */
export function positionOf(head: Ask): Position {
  return { head, rank: filedOf(head.application).rank, account: head.application.account, isForOwnNode: false };
}
