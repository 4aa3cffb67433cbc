// The one place that charges and credits nodes, queues, users and groups, and that tells whoever waits on them.
import { markUnranked, refreshCohort } from './agenda/bundles.js';
import { stir } from './agenda/lines.js';
import type { Application } from './applications/application.js';
import type { Ask } from './applications/ask.js';
import type { Account } from './fairshare/account.js';
import type { Budget } from './limits/budget.js';
import type { Node } from './nodes/node.js';
import { markMoved, refreshPriority } from './queues/queue-order.js';
import type { Queue } from './queues/queue.js';

type Sign = 1 | -1;

export function countPending(ask: Ask, sign: Sign): void {
  const { application, size, priority } = ask;
  const { leaf } = application;
  application.pendingAsks += sign;
  if (application.priorities.add(priority, sign)) markUnranked(application);
  if (leaf.priorities.add(priority, sign)) refreshPriority(leaf);
  for (let queue: Queue | undefined = leaf; queue !== undefined; queue = queue.parent) {
    queue.pendingAsks += sign;
    queue.pending.add(size, sign);
  }
  markMoved(leaf);
  application.world.clock.noteChange();
}

/** Charges or credits the application, its queues, its user and its group. */
export function countUsage(ask: Ask, sign: Sign): void {
  const { application, size } = ask;
  const { leaf, budgets, accounts, gang } = application;
  for (let at = 0; at < budgets.length; at++) (budgets[at] as Budget).used.add(size, sign);
  for (let at = 0; at < accounts.length; at++) (accounts[at] as Account).charge(size, sign);
  if (ask.termination !== undefined) countTermination(ask, budgets, sign);
  if (ask.lease !== undefined) countLease(ask, sign);
  if (ask.isPlaceholder && gang !== undefined) {
    gang.held.add(size, sign);
    gang.heldCount += sign;
  } else {
    application.allocated.add(size, sign);
    if (leaf.settings.applicationSort === 'fair') markUnranked(application);
  }
  if (sign > 0) leaf.charges++;
  else stirRoomWaiters(application);
  markMoved(leaf);
  application.world.clock.noteChange();
}

function countTermination({ size, termination, evicting }: Ask, budgets: readonly Budget[], sign: Sign): void {
  if (termination === undefined) return;
  for (const budget of budgets) {
    (termination === 'overdue' ? budget.overdue : budget.leaving).add(size, sign);
    if (evicting === 'preempted') budget.preempting.add(size, sign);
  }
}

export function setTermination(allocation: Ask, termination: Ask['termination'], cause = allocation.evicting): void {
  const { application, node } = allocation;
  if (node === undefined) throw new Error(`${allocation.key} is being stopped, but is on no node`);
  node.leaving += Number(termination === 'under-way') - Number(allocation.termination === 'under-way');
  countTermination(allocation, application.budgets, -1);
  allocation.termination = termination;
  allocation.evicting = cause;
  countTermination(allocation, application.budgets, 1);
  node.survey = undefined;
  application.world.changed?.add(allocation);
  if (allocation.isEndless || termination === 'overdue') application.partition.planner.noteLayoutChange();
  stirRoomWaiters(application);
  nodeChanged(node, allocation.isEndless);
}

export function countLease({ application: { budgets }, size }: Ask, sign: Sign): void {
  for (let at = 0; at < budgets.length; at++) (budgets[at] as Budget).leased.add(size, sign);
}

export function countPromise({ application, size }: Ask, sign: Sign): void {
  for (const budget of application.budgets) {
    budget.promised.add(size, sign);
    budget.promises += sign;
  }
  stirRoomWaiters(application);
}

function stirRoomWaiters({ partition, budgets }: Application): void {
  for (let at = 0; at < budgets.length; at++) stir(partition, (budgets[at] as Budget).roomWaiters);
}

/** Counts all that the application holds into the new, empty budgets of its user and group. */
export function recountUserBudgets({ userBudgets, asks, hasUserSlot }: Application): void {
  for (const budget of userBudgets) {
    if (hasUserSlot) budget.slotsTaken++;
    for (const ask of asks.values()) {
      if (ask.phase === 'allocated') budget.used.add(ask.size, 1);
      countTermination(ask, [budget], 1);
      if (ask.lease !== undefined) budget.leased.add(ask.size, 1);
      if (!ask.isPromised) continue;
      budget.promised.add(ask.size, 1);
      budget.promises++;
    }
  }
}

export function setQueueSlot(application: Application, isTaken: boolean): void {
  if (application.hasQueueSlot === isTaken) return;
  application.hasQueueSlot = isTaken;
  countSlot(application, application.leaf.budgets, isTaken);
}

export function setUserSlot(application: Application, isTaken: boolean): void {
  if (application.hasUserSlot === isTaken) return;
  application.hasUserSlot = isTaken;
  countSlot(application, application.userBudgets, isTaken);
}

function countSlot(application: Application, budgets: readonly Budget[], isTaken: boolean): void {
  for (let at = 0; at < budgets.length; at++) {
    const budget = budgets[at] as Budget;
    budget.slotsTaken += isTaken ? 1 : -1;
    if (!isTaken) stir(application.partition, budget.slotWaiters);
  }
  refreshCohort(application);
  application.world.changed?.add(application);
}

export function occupy(ask: Ask, node: Node): void {
  ask.node = node;
  ask.indexOnNode = node.allocations.push(ask) - 1;
  if (ask.termination === 'under-way') node.leaving++;
  if (ask.isEndless || ask.requiredNode !== undefined) node.partition.planner.noteLayoutChange();
  node.allocated.add(ask.size, 1);
  node.recount(ask.size);
  node.partition.world.constraints?.assume(occupantOf(ask).ref, node.id);
  nodeChanged(node, false);
}

export function vacate(ask: Ask): void {
  const { node } = ask;
  if (node === undefined) return;
  ask.node = undefined;
  const last = node.allocations.pop();
  if (last !== undefined && last !== ask) node.allocations[(last.indexOnNode = ask.indexOnNode)] = last;
  if (ask.termination === 'under-way') node.leaving--;
  if (ask.outlastsPlans) node.partition.planner.noteLayoutChange();
  node.allocated.add(ask.size, -1);
  node.recount(ask.size);
  node.partition.world.constraints?.forget(occupantOf(ask).ref, node.id);
  nodeChanged(node, true);
}

/** Whom the constraints see in an allocation's room: a placeholder's heir, from the moment that it is chosen. */
function occupantOf(ask: Ask): Ask {
  return ask.isPlaceholder && ask.swapsWith !== undefined && ask.swapsWith.node === undefined ? ask.swapsWith : ask;
}

/** Gives the placeholder an heir, or none. */
export function setHeir(placeholder: Ask, heir: Ask | undefined): void {
  const { node, application } = placeholder;
  const { constraints } = application.world;
  const before = occupantOf(placeholder);
  placeholder.swapsWith = heir;
  if (heir !== undefined) application.world.changed?.add(heir);
  const after = occupantOf(placeholder);
  if (constraints === undefined || node === undefined || before === after) return;
  constraints.forget(before.ref, node.id);
  constraints.assume(after.ref, node.id);
  nodeChanged(node, true);
}

/** A gain is a change that may let the node take, or be reserved for, an ask that it could not before. */
export function nodeChanged(node: Node, isGain: boolean): void {
  const { partition } = node;
  partition.nodeIndex.update(node, isGain);
  partition.planner.nodeChanges++;
  stir(partition, node.waiters);
  if (partition.world.constraints !== undefined && node.reservations.length > 0) partition.doubtedNodes.add(node);
  if (isGain) stir(partition, partition.root.budget.roomWaiters);
  partition.world.clock.noteChange();
  partition.world.changed?.add(node);
}
