// The ways in which allocations begin and end.
import type { Size } from '../../resources/size.js';
import { chargeInPlaceOf } from '../checks/charge.js';
import { chargeAsFound } from '../ledger/charges.js';
import type { Application } from '../model/application.js';
import { timeLimitOf, type Ask, type Deadline } from '../model/ask.js';
import type { Node } from '../model/node.js';
import type { PlaceholderGang } from '../model/placeholders.js';
import { setSlot } from '../pending/groups.js';
import { noteStart } from '../policies/run-times/passing.js';
import { isSmart } from '../policies/run-times/smart-order.js';
import type { AskSpec } from '../public/commands.js';
import type { ReleaseCause } from '../public/events.js';
import { countState, leaveQueue, settleState, signal } from './application-states.js';
import { evict, evictPlaceholders } from './eviction.js';
import { discard, enterAllocated, enterPending, leavePhase, leaveSwapping } from './phases.js';
import { clearIfWithinMax } from './quota-preemption.js';
import { dropReservationsOfAccepted } from './reservations.js';

/** What is known of an allocation that began before the engine heard of it. */
type Past = Pick<AskSpec, 'startedAt' | 'grantedTimeLimitMs' | 'devices'>;
const NO_PAST: Past = {};

/** Places the ask and tells the back end to start it. */
export function allocate(ask: Ask, node: Node, charge: Size): void {
  const { application } = ask;
  book(ask, node, charge);
  const start = { kind: 'start', application: application.id, key: ask.key, node: node.id } as const;
  const timed = ask.deadline === undefined ? start : { ...start, timeLimitMs: ask.deadline.limitMs };
  const devices = charge.gpus?.held;
  application.world.decisions.push(devices === undefined ? timed : { ...timed, devices });
}

/** Books the ask on the node, with no check, and moves its application on. Without a charge, it is running there already. */
export function book(ask: Ask, node: Node, charge: Size | undefined, past: Past = NO_PAST): void {
  const recovered = charge === undefined;
  const { startedAt, grantedTimeLimitMs } = past;
  const { application } = ask;
  const { gang } = application;
  leavePhase(ask, 'returned');
  const limitMs = grantedTimeLimitMs === undefined ? timeLimitOf(ask) : (grantedTimeLimitMs ?? 0);
  ask.startedAt = Math.min(startedAt ?? Infinity, application.world.clock.now);
  if (limitMs > 0) ask.deadline = newDeadline(ask, limitMs);
  if (recovered) ask.hasRunBefore = true;
  else if (isSmart(application)) noteStart(ask);
  enterAllocated(ask, node, charge ?? chargeAsFound(node, ask.asked, past.devices), recovered);
  application.firstAskedInRound = -1;
  if (!ask.isPlaceholder) {
    if (application.record.state !== 'Running') noteRealAllocation(ask);
  } else if (gang !== undefined && application.state === 'Accepted') {
    setSlot(application, 'hasQueueSlot', true);
    startGangTimer(application, gang);
    if (gang.isComplete(application.world.types)) signal(application, 'ran');
  } else if (gang !== undefined && recovered) startGangTimer(application, gang);
  setSlot(application, 'hasUserSlot', true);
}

/** The limit counts from the allocation's start. A reload leaves it alone. */
export function newDeadline(allocation: Ask, limitMs: number): Deadline {
  const { clock } = allocation.application.world;
  const upAt = allocation.startedAt + limitMs;
  return {
    limitMs,
    at: upAt + allocation.graceMs,
    timer: clock.set(Math.max(upAt, clock.now), endAtDeadline, allocation),
  };
}

export function endAtDeadline(allocation: Ask): void {
  if (allocation.deadline !== undefined) allocation.deadline.timer = undefined;
  if (allocation.evicting === undefined) evict(allocation, 'time-limit');
}

function noteRealAllocation(ask: Ask): void {
  const { application } = ask;
  const { leaf, state } = application;
  if (state === 'Accepted' && application.gang === undefined && leaf.settings.startingTimeoutMs > 0) {
    application.starterKey = ask.key;
    signal(application, 'started');
    dropReservationsOfAccepted(leaf);
  } else if (state !== 'Starting' || ask.key !== application.starterKey) signal(application, 'ran');
}

/** Ends asks of one application on the back end's word, and announces the allocations among them. */
export function stop(application: Application, asks: readonly Ask[], cause: 'stopped' | 'node-removed'): void {
  const gone = { real: false, placeholder: false };
  for (const ask of asks) {
    if (ask.phase === 'allocated') gone[ask.isPlaceholder ? 'placeholder' : 'real'] = true;
    announceStop(ask);
    end(ask, cause);
  }
  settleState(application, gone);
}

/** Ends all that the application holds or asks for, and leaves its state alone. */
export function clear(application: Application): { real: boolean; placeholder: boolean } {
  const held = { real: application.realAllocations > 0, placeholder: (application.gang?.heldCount ?? 0) > 0 };
  for (const ask of application.asksInOrderOfArrival()) {
    announceStop(ask);
    discard(ask, 'stopped');
  }
  return held;
}

export function removeApplication(application: Application): void {
  clear(application);
  countState(application, application.state, -1);
  leaveQueue(application);
}

/** One that never asked, or whose gang has timed out, has no way to Completed, and is removed. */
export function completeApplication(application: Application): void {
  clear(application);
  signal(application, 'idled');
  if (application.state === 'Completing') signal(application, 'emptied');
  else removeApplication(application);
}

export function confirmEviction(allocation: Ask, cause: ReleaseCause): void {
  end(allocation, cause);
  settleState(allocation.application, { real: !allocation.isPlaceholder, placeholder: allocation.isPlaceholder });
}

/** Frees the allocation. Its ask keeps its age, and so its place. */
export function returnToPending(allocation: Ask, delayMs: number): void {
  const { application } = allocation;
  leavePhase(allocation, allocation.evicting ?? 'returned');
  allocation.delayedUntil = delayMs > 0 ? application.world.clock.now + delayMs : undefined;
  allocation.isReportedOutstanding = false;
  allocation.hasRunBefore = true;
  enterPending(allocation);
  settleState(application, { real: false, placeholder: allocation.isPlaceholder });
}

export function undoSwap(real: Ask): void {
  leaveSwapping(real);
  enterPending(real);
}

function announceStop(ask: Ask): void {
  if (ask.phase !== 'allocated' || ask.node === undefined) return;
  const { application } = ask;
  application.world.decisions.push({ kind: 'stop', application: application.id, key: ask.key, node: ask.node.id });
}

/** However a placeholder ends, the real ask that was waiting for its room then starts. */
function end(ask: Ask, cause: ReleaseCause): void {
  const real = ask.isPlaceholder ? ask.swapsWith : undefined;
  const node = real?.node ?? ask.node;
  const held = real?.node === undefined ? ask.size : real.size;
  discard(ask, cause);
  if (real === undefined || node === undefined) return;
  // The cards that were kept for it may have failed meanwhile.
  const charge = chargeInPlaceOf(held, node, real, real.node === undefined ? real.constraint : undefined);
  if (charge === undefined) undoSwap(real);
  else {
    real.replacedPlaceholderAt = ask.createdAt;
    allocate(real, node, charge);
  }
  clearIfWithinMax(real.application.leaf);
}

const TIMEOUT_MESSAGE = 'ResourceReservationTimeout';

export function startGangTimer(application: Application, gang: PlaceholderGang): void {
  const { clock } = application.world;
  gang.timer ??= clock.set(clock.now + gang.timeoutMs, timeOut, application);
}

export function timeOut(application: Application): void {
  const { gang } = application;
  const isHard = gang?.isHard === true;
  // A placeholder that is recovered later gets a time-out of its own.
  if (gang !== undefined) gang.timer = undefined;
  if (application.state === 'Accepted') {
    signal(application, isHard ? 'failed' : 'softTimeout', TIMEOUT_MESSAGE);
    for (const ask of application.asksInOrderOfArrival()) {
      if (ask.phase === 'allocated' || !(isHard || ask.isPlaceholder)) continue;
      discard(ask, 'timeout');
      for (const ref of ask.refs) application.world.decisions.push({ kind: 'drop', ...ref });
    }
  }
  evictPlaceholders(application);
}
