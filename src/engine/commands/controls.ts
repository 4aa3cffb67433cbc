// Changes that a user makes to a job after it was submitted: holding it, and giving it another time limit or priority.
import { formatUtc } from '../../resources/duration.js';
import { newDeadline, stop } from '../cycle/allocations.js';
import { nodeChanged, replaceDeadline } from '../ledger/ledger.js';
import { spareOn, timelineOf, type PlannedStart } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import type { Ask } from '../model/ask.js';
import type { Node } from '../model/node.js';
import { OK, reject } from '../model/world.js';
import { SmartOrder } from '../policies/run-times/smart-order.js';
import { markUnranked } from '../pending/ranks.js';
import type { Outcome, Rejection } from '../public/commands.js';
import { invalidPriority, isPriority, isTimeLimit } from './asks.js';

export function withdrawPending(application: Application): Outcome {
  const pending = application.asksInOrderOfArrival().filter(({ phase }) => phase === 'pending');
  if (pending.length === 0) return OK;
  // An application with placeholders keeps YuniKorn's life cycle.
  application.isPaused = application.gang === undefined;
  stop(application, pending, 'stopped');
  application.partition.stateOf(SmartOrder).reviewAll([application]);
  return OK;
}

export function setPriority(application: Application, priority: number): Outcome {
  if (!isPriority(priority)) return invalidPriority(priority);
  for (const ask of application.asks.values()) {
    if (ask.phase !== 'allocated') continue;
    ask.priority = priority;
    ask.gang?.forgetSums();
    application.world.changed?.add(ask);
    // What preemption has worked out about its node and its leaf is out of date.
    (ask.node as Node).evictableSlot = undefined;
    application.leaf.charges++;
    application.leaf.usageChanges++;
    nodeChanged(ask.node as Node, false);
  }
  // Whether it backs off depends on the order of all its asks, allocated ones included.
  markUnranked(application);
  return OK;
}

export function setTimeLimit(application: Application, limitMs: number, key: string | undefined): Outcome {
  const allocations = allocationsToLimit(application, limitMs, key);
  if (!Array.isArray(allocations)) return allocations;
  for (const allocation of allocations) {
    allocation.ownTimeLimitMs = limitMs;
    allocation.ignoresTimeMax = true;
    application.world.changed?.add(allocation);
    if (allocation.termination !== 'overdue') replaceDeadline(allocation, newDeadline(allocation, limitMs));
  }
  return OK;
}

export function checkTimeLimit(application: Application, limitMs: number, key: string | undefined): Outcome {
  const allocations = allocationsToLimit(application, limitMs, key);
  if (!Array.isArray(allocations)) return allocations;
  const heldPast = (time: number): Ask[] =>
    allocations.filter(
      ({ deadline, startedAt, graceMs }) => (deadline?.at ?? Infinity) <= time && time < startedAt + limitMs + graceMs,
    );
  // A job may delay its own further tasks.
  const start = timelineOf(application.partition).plan.find(
    (each) => each.ask.application !== application && lacksRoomBeside(each, heldPast(each.at)),
  );
  if (start !== undefined) {
    const plannedStart = { application: start.ask.application.id, at: start.startsBy ?? start.at };
    const message = `that time limit would delay job ${plannedStart.application}, which is planned to start at ${formatUtc(plannedStart.at)} UTC`;
    return { ...reject('would-delay', message), plannedStart };
  }
  for (const { node, deadline, startedAt, graceMs } of allocations) {
    if (
      node?.drainsAt === undefined ||
      startedAt + limitMs + graceMs <= Math.max(node.drainsAt, deadline?.at ?? Infinity)
    )
      continue;
    return reject(
      'would-delay',
      `that time limit would run past ${formatUtc(node.drainsAt)} UTC, when node ${node.id} is drained`,
    );
  }
  return OK;
}

function allocationsToLimit(application: Application, limitMs: number, key: string | undefined): Ask[] | Rejection {
  if (!isTimeLimit(limitMs)) return reject('invalid-request', `a time limit of ${limitMs} ms is not valid`);
  const named = key === undefined ? undefined : application.find(key)?.ask;
  if (key !== undefined && named === undefined)
    return reject('unknown-ask', `application ${application.id} has no ask ${key}`);
  if (named !== undefined && named.phase !== 'allocated') return reject('invalid-request', `${key} is not allocated`);
  return (named === undefined ? application.asksInOrderOfArrival() : [named]).filter(
    ({ phase, isPlaceholder, evicting }) => phase === 'allocated' && !isPlaceholder && evicting !== 'time-limit',
  );
}

/** Whether the start would lack room or quota if these allocations of one application had not ended by its time. */
function lacksRoomBeside(start: PlannedStart, staying: readonly Ask[]): boolean {
  const { plan } = timelineOf(start.ask.application.partition);
  const rooms = new Map<Node, ReturnType<typeof spareOn>>();
  for (const { node, size } of staying) {
    if (node === undefined || !start.byNode.has(node)) continue;
    const room = rooms.get(node) ?? spareOn(node, start.at, plan);
    rooms.set(node, room);
    room.take(size);
    if (room.isOverdrawnIn(size)) return true;
  }
  return (staying[0]?.application.budgets ?? []).some(
    (budget) =>
      budget.isQuota &&
      start.isChargedTo(budget) &&
      start.request.total.types.some((type) => {
        const held = staying.reduce((sum, { size }) => sum + size.of(type), 0);
        return held > 0 && timelineOf(budget.queue.partition).spareUnder(budget, type, start, plan) < held;
      }),
  );
}
