// Moves an ask into and out of each phase. Callers see to the application's state afterwards.
import type { Size } from '../../resources/size.js';
import { countPending, countUsage, occupy, setHeir, vacate } from '../ledger/ledger.js';
import { about, type Ask } from '../model/ask.js';
import type { Node } from '../model/node.js';
import { stopTiming } from '../pending/classes.js';
import { file, followDepth, refile, unfile } from '../pending/filing.js';
import { countPriority, noteUsageChange, wakeClassesOf } from '../pending/ranks.js';
import { dropTopJob } from '../policies/backfill/top-jobs.js';
import { learnFrom } from '../policies/run-times/run-times.js';
import { SmartOrder } from '../policies/run-times/smart-order.js';
import type { ReleaseCause } from '../public/events.js';
import { leaveGang, noteAllocated, noteLeaving, notePending } from './gangs.js';
import { clearIfWithinMax } from './quota-preemption.js';
import { dropReservation, noteVictimGone } from './reservations.js';

export function register(ask: Ask): void {
  const { application, taskGroup } = ask;
  application.list(ask);
  if (taskGroup === undefined) return;
  if (!ask.isPlaceholder) {
    taskGroup.realAsks.add(ask);
    return;
  }
  taskGroup.added++;
  taskGroup.size ??= ask.size;
  if (++taskGroup.placeholders === 1) taskGroup.realAsks.forEach(refile);
}

/** Takes the ask out of its phase and out of its application. */
export function discard(ask: Ask, cause: ReleaseCause): void {
  const { application, taskGroup } = ask;
  if (ask.phase !== 'allocated') {
    stopTiming(ask);
    const kind = cause === 'timeout' ? 'ask-timed-out' : 'ask-withdrawn';
    application.world.events.push({ kind, ...about(ask), count: ask.count, waits: ask.waits });
  }
  leavePhase(ask, cause);
  application.unlist(ask);
  if (ask.gang !== undefined) leaveGang(ask, ask.gang);
  if (taskGroup === undefined) return;
  if (!ask.isPlaceholder) {
    taskGroup.realAsks.delete(ask);
    return;
  }
  taskGroup[cause === 'replaced' ? 'replaced' : 'timedOut']++;
  if (--taskGroup.placeholders === 0) taskGroup.realAsks.forEach(refile);
}

export function leavePhase(ask: Ask, cause: ReleaseCause): void {
  ask.application.world.changed?.add(ask);
  if (ask.phase === 'pending') leavePending(ask);
  else if (ask.phase === 'swapping') leaveSwapping(ask);
  else if (ask.phase === 'allocated') leaveAllocated(ask, cause);
}

export function enterPending(ask: Ask): void {
  ask.phase = 'pending';
  countPending(ask, 1);
  countPriority(ask, 1);
  followDepth(ask.application.partition);
  if (ask.gang === undefined) file(ask);
  else {
    notePending(ask, ask.gang, 1);
    refile(ask);
  }
}

export function leavePending(ask: Ask): void {
  ask.phase = 'none';
  unfile(ask);
  if (ask.isTopJob) dropTopJob(ask);
  dropReservation(ask);
  countPending(ask, -1);
  countPriority(ask, -1);
  if (ask.gang !== undefined) notePending(ask, ask.gang, -1);
}

/** `node` is given when the real ask cannot use its placeholder's, and is charged at once. */
export function enterSwapping(ask: Ask, placeholder: Ask, node: Node | undefined, charge: Size): void {
  ask.phase = 'swapping';
  ask.swapsWith = placeholder;
  ask.application.realAllocations++;
  if (node !== undefined) occupy(ask, node, charge);
  setHeir(placeholder, ask);
}

export function leaveSwapping(ask: Ask): void {
  ask.phase = 'none';
  unlinkSwap(ask);
  ask.application.realAllocations--;
  vacate(ask);
}

function unlinkSwap(ask: Ask): void {
  const other = ask.swapsWith;
  if (other === undefined) return;
  setHeir(ask.isPlaceholder ? ask : other, undefined);
  ask.swapsWith = other.swapsWith = undefined;
}

export function enterAllocated(ask: Ask, node: Node, charge: Size, recovered: boolean): void {
  const { application } = ask;
  const { clock, events } = application.world;
  ask.phase = 'allocated';
  ask.allocatedAt = clock.now;
  occupy(ask, node, charge);
  countUsage(ask, 1);
  noteUsageChange(application);
  if (ask.gang !== undefined) noteAllocated(ask, ask.gang);
  if (!ask.isPlaceholder) application.realAllocations++;
  else {
    ask.taskGroup?.free.add(ask);
    if (ask.taskGroup?.realAsks.size !== 0) wakeClassesOf(application);
  }
  events.push({
    kind: 'allocated',
    at: clock.now,
    application: application.record.facts,
    key: ask.key,
    resources: ask.size.resources,
    node: node.id,
    placeholder: ask.isPlaceholder,
    waitedMs: clock.now - ask.createdAt,
    waits: ask.waits,
    recovered,
  });
  ask.waits = undefined;
}

function leaveAllocated(ask: Ask, cause: ReleaseCause): void {
  const { application } = ask;
  const { clock, events } = application.world;
  const node = ask.node?.id ?? '';
  const { resources } = ask.size;
  if (learnFrom(ask, cause)) application.partition.stateOf(SmartOrder).review(application.record.user);
  const isReplaced = ask.swapsWith !== undefined;
  ask.phase = 'none';
  unlinkSwap(ask);
  countUsage(ask, -1);
  vacate(ask);
  noteUsageChange(application);
  ask.deadline?.timer?.cancel();
  noteVictimGone(ask);
  if (ask.gang !== undefined) noteLeaving(ask, ask.gang, cause);
  // The ask that takes a placeholder's place is charged next, and may keep the queue over its maximum.
  if (!isReplaced) clearIfWithinMax(application.leaf);
  ask.overdueTimer?.cancel();
  ask.deadline = ask.evicting = ask.termination = ask.overdueTimer = undefined;
  if (!ask.isPlaceholder) application.realAllocations--;
  else ask.taskGroup?.free.delete(ask);
  events.push({
    kind: 'released',
    at: clock.now,
    application: application.record.facts,
    key: ask.key,
    resources,
    node,
    placeholder: ask.isPlaceholder,
    cause,
    ranMs: clock.now - ask.allocatedAt,
  });
}
