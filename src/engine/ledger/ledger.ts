// The one place that charges and credits nodes, queues, users and groups. It announces what may let a refused ask pass,
// to the watcher of that node or budget and by counting it among the partition's gains.
import type { Size } from '../../resources/size.js';
import type { Application, UsageAccount } from '../model/application.js';
import type { Ask, Claim, Deadline } from '../model/ask.js';
import { NO_BUDGETS, type Budget } from '../model/budget.js';
import type { Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import { nodeIndexOf } from './node-index.js';
import { timelineOf } from './timeline.js';

type Sign = 1 | -1;

export function countPending(ask: Ask, sign: Sign): void {
  const { application, size, count } = ask;
  application.pendingAsks += sign * count;
  for (let queue: Queue | undefined = application.leaf; queue !== undefined; queue = queue.parent) {
    queue.pendingAsks += sign * count;
    if (count === 1) queue.pending.add(size, sign);
    else queue.pending.addTimes(size, count, sign);
  }
  application.world.clock.noteChange();
}

/** Charges or credits the application, its queues, its user and its group, for the allocation as it is now. */
export function countUsage(ask: Ask, sign: Sign): void {
  const { application, size, deadline } = ask;
  const { leaf, budgets, accounts, gang } = application;
  countInBudgets(ask, budgets, sign);
  leaf.usageChanges++;
  for (let at = 0; at < accounts.length; at++) (accounts[at] as UsageAccount).charge(size, sign);
  if (deadline !== undefined) timelineOf(application.partition).count(ask, deadline, sign);
  if (ask.isPlaceholder && gang !== undefined) {
    gang.held.add(size, sign);
    gang.heldCount += sign;
  } else application.allocated.add(size, sign);
  if (sign > 0) {
    leaf.charges++;
    ask.indexInLeaf = leaf.allocations.push(ask) - 1;
  } else {
    const last = leaf.allocations.pop();
    if (last !== undefined && last !== ask) leaf.allocations[(last.indexInLeaf = ask.indexInLeaf)] = last;
    announceGain(application.partition, budgets);
  }
  application.world.clock.noteChange();
}

/** Every total that a budget keeps of an allocation is counted here, so that none can be left behind by a change. */
function countInBudgets({ size, deadline, termination, evicting }: Ask, budgets: readonly Budget[], sign: Sign): void {
  for (let at = 0; at < budgets.length; at++) {
    const budget = budgets[at] as Budget;
    budget.used.add(size, sign);
    if (deadline !== undefined) budget.timeLimited.add(size, sign);
    if (termination === undefined) continue;
    (termination === 'overdue' ? budget.overdue : budget.leaving).add(size, sign);
    if (evicting === 'preempted') budget.preempting.add(size, sign);
  }
}

/** An allocation that is overdue loses its deadline, since nothing may count on that any more. */
export function setTermination(allocation: Ask, termination: Ask['termination'], cause = allocation.evicting): void {
  const { application, node, deadline } = allocation;
  const { budgets, partition } = application;
  if (node === undefined) throw new Error(`${allocation.key} is being stopped, but is on no node`);
  const outlastedPlans = allocation.outlastsPlans;
  node.leaving += Number(termination === 'under-way') - Number(allocation.termination === 'under-way');
  countInBudgets(allocation, budgets, -1);
  allocation.termination = termination;
  allocation.evicting = cause;
  if (termination === 'overdue' && deadline !== undefined) {
    timelineOf(partition).count(allocation, deadline, -1);
    deadline.timer?.cancel();
    allocation.deadline = undefined;
  }
  countInBudgets(allocation, budgets, 1);
  node.evictableSlot = undefined;
  application.world.changed?.add(allocation);
  if (outlastedPlans !== allocation.outlastsPlans) noteLayoutChange(partition);
  application.leaf.usageChanges++;
  // Room that is on its way frees some of what is kept for claims.
  if (budgets.some(({ claims }) => claims > 0)) announceGain(partition, budgets);
  nodeChanged(node, allocation.isEndless);
}

/** Gives a running allocation another time limit. */
export function replaceDeadline(allocation: Ask, deadline: Deadline): void {
  const { budgets, partition } = allocation.application;
  allocation.deadline?.timer?.cancel();
  if (allocation.deadline !== undefined) timelineOf(partition).count(allocation, allocation.deadline, -1);
  countInBudgets(allocation, budgets, -1);
  allocation.deadline = deadline;
  countInBudgets(allocation, budgets, 1);
  timelineOf(partition).count(allocation, deadline, 1);
  announceGain(partition, budgets);
  noteLayoutChange(partition);
  nodeChanged(allocation.node as Node, true);
}

export function countClaim({ reservation, size }: Claim, sign: Sign): void {
  const { budgets, partition } = reservation.ask.application;
  for (const budget of budgets) {
    budget.claimed.add(size, sign);
    budget.claims += sign;
  }
  if (sign < 0) announceGain(partition, budgets);
}

export function announceGain(partition: Partition, budgets: readonly Budget[] = NO_BUDGETS): void {
  partition.gains++;
  for (let at = 0; at < budgets.length; at++) (budgets[at] as Budget).watcher?.notify();
}

/** Call it when nodes come or go, or change in what they could ever take. */
export function noteLayoutChange(partition: Partition): void {
  partition.layoutChanges++;
  timelineOf(partition).freshStarts = 0;
  announceGain(partition);
  partition.world.clock.noteChange();
}

/** Counts all that the application holds into the new, empty budgets of its user and group. */
export function recountUserBudgets({ userBudgets, asks, hasUserSlot }: Application): void {
  for (const budget of userBudgets) if (hasUserSlot) budget.slotsTaken++;
  for (const ask of userBudgets.length > 0 ? asks.values() : []) {
    if (ask.phase === 'allocated') countInBudgets(ask, userBudgets, 1);
    const claim = ask.reservation?.claim;
    if (claim === undefined) continue;
    for (const budget of userBudgets) {
      budget.claimed.add(claim.size, 1);
      budget.claims++;
    }
  }
}

export function countSlot(application: Application, slot: 'hasQueueSlot' | 'hasUserSlot', isTaken: boolean): void {
  const budgets = slot === 'hasQueueSlot' ? application.leaf.budgets : application.userBudgets;
  application[slot] = isTaken;
  for (let at = 0; at < budgets.length; at++) (budgets[at] as Budget).slotsTaken += isTaken ? 1 : -1;
  if (!isTaken) announceGain(application.partition, budgets);
  application.world.changed?.add(application);
}

export function occupy(ask: Ask, node: Node, charge: Size): void {
  ask.node = node;
  ask.size = charge;
  node.allocations.push(ask);
  if (ask.termination === 'under-way') node.leaving++;
  if (ask.outlastsPlans) noteLayoutChange(node.partition);
  node.allocated.add(ask.size, 1);
  node.count(charge, 1);
  node.partition.world.constraints?.assume(occupantOf(ask).ref, node.id, charge.gpus?.held);
  nodeChanged(node, false);
}

/** Its size is then what it asked for again, so call it after `countUsage`. */
export function vacate(ask: Ask): void {
  const { node } = ask;
  if (node === undefined) return;
  ask.node = undefined;
  const last = node.allocations.pop();
  if (last !== undefined && last !== ask) node.allocations[node.allocations.indexOf(ask)] = last;
  if (ask.termination === 'under-way') node.leaving--;
  if (ask.outlastsPlans) noteLayoutChange(node.partition);
  node.allocated.add(ask.size, -1);
  node.count(ask.size, -1);
  ask.size = ask.asked;
  node.partition.world.constraints?.forget(occupantOf(ask).ref, node.id);
  nodeChanged(node, true);
}

/** Whom the constraints see in an allocation's room: a placeholder's heir, from the moment that it is chosen. */
export function occupantOf(ask: Ask): Ask {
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
  constraints.assume(after.ref, node.id, placeholder.size.gpus?.held);
  nodeChanged(node, true);
}

/** A gain is a change that may let the node take, or be reserved for, an ask that it could not before. */
export function nodeChanged(node: Node, isGain: boolean): void {
  const { partition } = node;
  nodeIndexOf(partition).update(node, isGain);
  timelineOf(partition).freshStarts = 0;
  node.watcher?.notify();
  if (node.reservations.length > 0) partition.doubtedNodes.add(node);
  if (isGain) partition.gains++;
  partition.world.clock.noteChange();
  partition.world.changed?.add(node);
}
