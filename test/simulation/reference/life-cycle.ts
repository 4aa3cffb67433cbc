// What becomes of asks and applications as room is given and taken away.
import type { ApplicationState, AskSpec, EvictionCause } from '../../../src/engine/index.js';
import { exact, GPU, isCard, isModel, only, same, sizeOf, type Amounts } from './amounts.js';
import { chargeIn, fitsOn, heldIn } from './cards.js';
import { firstFound, inEachFlavor } from './flavors.js';
import { asksOf, hasClaim, isHeldPlaceholder, isPending, isPinned, isReal, refOf, RETRY_MS, without } from './model.js';
import { graceOf, isStaying, isSurplus, stayingIn, timeLimitOf, timerFor, waitingGangOf, withGangs } from './model.js';
import type { Application, Ask, Cluster, Node, WholeGang } from './model.js';

const COMPLETING_MS = 30_000;
const GANG_TIMEOUT_MS = 900_000;

export function enter(cluster: Cluster, application: Application, state: ApplicationState): void {
  cluster.note(`state ${state}`);
  application.state = state;
  application.stateEnd = undefined;
  if (state === 'Starting' || state === 'Running') application.hasQueueSlot = true;
  if (state === 'Starting')
    application.stateEnd = timerFor(cluster, cluster.now + application.queue.traits.settings.startingTimeoutMs);
  if (state === 'Completing') {
    application.stateEnd = timerFor(cluster, cluster.now + COMPLETING_MS);
    application.hasQueueSlot = application.hasUserSlot = false;
  }
  if (state === 'Completed' || state === 'Failed') detach(cluster, application);
}

export function detach(cluster: Cluster, application: Application): void {
  for (const ask of application.asks) vacate(cluster, ask);
  application.asks = [];
  application.queue.applications = without(application.queue.applications, application);
  cluster.applications = without(cluster.applications, application);
}

export function endState(cluster: Cluster, application: Application): void {
  application.stateEnd = undefined;
  if (application.state === 'Starting') enter(cluster, application, 'Running');
  else if (application.asks.some(isHeldPlaceholder)) evictPlaceholders(cluster, application);
  else enter(cluster, application, 'Completed');
}

export function reserve(cluster: Cluster, ask: Ask, node: Node): void {
  if (ask.reservation?.node === node) return;
  unreserve(ask);
  ask.reservation = { node, at: cluster.now };
  node.reservations.push(ask);
  if (ask.application.state === 'Accepted') ask.application.hasQueueSlot = true;
}

export function unreserve(ask: Ask): void {
  if (ask.reservation) ask.reservation.node.reservations = without(ask.reservation.node.reservations, ask);
  ask.reservation = ask.claim = undefined;
}

/** A gang that is broken has lost a member that has yet to do its work, so it must become whole again. */
export function reviewGang(gang: WholeGang, isBroken = false): void {
  const staying = stayingIn(gang).length;
  const isRunning = staying >= gang.size || (gang.isRunning && !isBroken && staying > 0);
  if (isRunning !== gang.isRunning) gang.hasStopped = !isRunning;
  gang.isRunning = isRunning;
}

/** `past` is what the back end says of an allocation that it recovers. */
export function allocate(cluster: Cluster, ask: Ask, node: Node, size: Amounts, past?: AskSpec): void {
  const { application } = ask;
  unreserve(ask);
  Object.assign(ask, { node, size, allocation: cluster.sequence++, notBefore: undefined });
  node.asks.push(ask);
  if (ask.gang) reviewGang(ask.gang);
  const limitMs = past?.grantedTimeLimitMs === undefined ? timeLimitOf(ask) : (past.grantedTimeLimitMs ?? Infinity);
  ask.startedAt = Math.min(past?.startedAt ?? Infinity, cluster.now);
  if (limitMs < Infinity) limit(cluster, ask, limitMs);
  application.hasUserSlot = application.groupIsSettled = true;
  if (ask.spec.placeholder) countPlaceholder(cluster, application);
  else if (application.state === 'Accepted') {
    const starts = application.queue.traits.settings.startingTimeoutMs > 0 && application.spec.gang === undefined;
    if (starts) enterStarting(cluster, ask);
    else enter(cluster, application, 'Running');
  } else if (
    application.state === 'Starting' ? application.starter !== ask.spec.key : application.state === 'Completing'
  ) {
    enter(cluster, application, 'Running');
  }
}

export function limit(cluster: Cluster, ask: Ask, limitMs: number): void {
  ask.endsAt = ask.startedAt! + limitMs;
  ask.timeUp = timerFor(cluster, ask.endsAt);
}

function enterStarting(cluster: Cluster, { application, spec }: Ask): void {
  application.starter = spec.key;
  enter(cluster, application, 'Starting');
  const held = application.queue.applications.filter(({ state }) => state === 'Accepted');
  asksOf(held, (ask) => !isPinned(ask) && !waitingGangOf(ask)).forEach(unreserve);
}

export function startGangTimer(cluster: Cluster, application: Application): void {
  const timeoutMs = application.spec.gang?.timeoutMs || GANG_TIMEOUT_MS;
  application.gangTimeout ??= timerFor(cluster, cluster.now + Math.max(1, timeoutMs - application.ageAtArrival));
}

function countPlaceholder(cluster: Cluster, application: Application): void {
  if (application.state !== 'Accepted') return;
  const { gang } = application.spec;
  const held = application.asks.filter(isHeldPlaceholder);
  application.hasQueueSlot = true;
  startGangTimer(cluster, application);
  if (
    gang !== undefined &&
    same(
      only(sizeOf(held), (type) => !isModel(type) && !isCard(type)),
      exact(gang.total),
    )
  )
    enter(cluster, application, 'Running');
}

export function start(cluster: Cluster, ask: Ask, node: Node, size: Amounts): void {
  if (node.drainsAt !== undefined) cluster.note('start before a drain time');
  if (heldIn(size).some(({ share }) => share < 1)) cluster.note('start on a share');
  allocate(cluster, ask, node, size);
  cluster.decisions.push({
    kind: 'start',
    ...refOf(ask),
    node: node.id,
    devices: heldIn(size).length > 0 ? heldIn(size) : undefined,
    timeLimitMs: ask.endsAt && ask.endsAt - cluster.now,
  });
}

export function evict(cluster: Cluster, ask: Ask, cause: EvictionCause): void {
  const wasStaying = isStaying(ask);
  ask.evicting = cause;
  // Nothing counts on the room of a placeholder that is replaced or has timed out.
  if (cause === 'preempted' || cause === 'time-limit') ask.termination ??= 'under way';
  if (ask.gang && wasStaying) reviewGang(ask.gang, cause === 'preempted');
  cluster.decisions.push({ kind: 'evict', ...refOf(ask), node: ask.node!.id, cause });
}

/** A member of a whole gang takes the others with it. */
export function preempt(cluster: Cluster, victim: Ask): void {
  if (victim.evicting) return;
  const lost = withGangs([victim]);
  if (victim.gang && isSurplus(victim)) cluster.note('surplus member as a victim');
  if (lost.length > 1) cluster.note('whole gang as a victim');
  for (const ask of lost) evict(cluster, ask, 'preempted');
}

export function expectRelease(cluster: Cluster, ask: Ask, goneBy: number): void {
  if (ask.goneBy || ask.termination === 'overdue' || (ask.spec.placeholder && !ask.termination)) return;
  ask.termination = 'under way';
  ask.goneBy = timerFor(cluster, Math.max(goneBy, cluster.now + (ask.evicting ? graceOf(ask) : 0)));
  if (ask.gang) reviewGang(ask.gang);
}

/** Nothing waits for it any longer. */
export function becomeOverdue(cluster: Cluster, ask: Ask): void {
  cluster.note('overdue');
  Object.assign(ask, { termination: 'overdue', goneBy: undefined, endsAt: undefined, timeUp: undefined });
  for (const asker of asksOf(cluster.applications, ({ claim }) => claim?.victims.includes(ask) === true)) {
    cluster.note('claim given up for an overdue victim');
    unreserve(asker);
  }
}

export function evictPlaceholders(cluster: Cluster, application: Application): void {
  for (const ask of application.asks) if (isHeldPlaceholder(ask) && !ask.evicting) evict(cluster, ask, 'timeout');
}

/** Gives up whatever the ask holds, which leaves it pending. */
export function vacate(cluster: Cluster, ask: Ask, waitsAgain = false): void {
  const wasStaying = isStaying(ask);
  unreserve(ask);
  const node = ask.node ?? ask.swap?.node;
  if (node !== undefined) node.asks = without(node.asks, ask);
  ask.node = ask.evicting = ask.swap = ask.termination = ask.goneBy = ask.endsAt = ask.timeUp = undefined;
  ask.size = ask.asked.size;
  if (ask.gang && wasStaying) reviewGang(ask.gang, waitsAgain);
  for (const { claim } of asksOf(cluster.applications, hasClaim)) {
    if (!claim?.victims.includes(ask)) continue;
    claim.victims = without(claim.victims, ask);
    if (claim.victims.length === 0) claim.endsAt = cluster.now + RETRY_MS;
  }
}

/** Ends an allocation or a wait. The ask is gone unless it is to wait again. */
export const end = (cluster: Cluster, ask: Ask, waitsAgain = false): void =>
  endAll(cluster, ask.application, [ask], waitsAgain);

export function endAll(cluster: Cluster, application: Application, asks: readonly Ask[], waitAgain = false): void {
  if (asks.length === 0) return;
  const [realEnded, placeholderEnded] = [asks.some(isReal), asks.some(isHeldPlaceholder)];
  const held = new Map(application.asks.map((ask) => [ask, ask.size]));
  for (const ask of asks) vacate(cluster, ask, waitAgain);
  if (!waitAgain) application.asks = application.asks.filter((ask) => !asks.includes(ask));
  for (const heir of application.asks) {
    const { swap } = heir;
    if (swap === undefined || !asks.includes(swap.placeholder)) continue;
    const room = held.get(swap.node.asks.includes(heir) ? heir : swap.placeholder)!;
    vacate(cluster, heir);
    const size = chargeInPlaceOf(cluster, heir, swap.node, room);
    if (size === undefined) cluster.note('swap called off for its cards');
    else start(cluster, heir, swap.node, size);
  }
  settle(cluster, application, realEnded, placeholderEnded);
}

export function chargeInPlaceOf(cluster: Cluster, heir: Ask, node: Node, room: Amounts): Amounts | undefined {
  if (!(GPU in heir.asked.size)) return heir.asked.size;
  return firstFound(inEachFlavor(cluster, [heir], () => fitsOn(heir, node, room) && chargeIn(heir, node, room)));
}

function settle(cluster: Cluster, application: Application, realEnded: boolean, placeholderEnded: boolean) {
  const { state, asks } = application;
  const holdsPlaceholders = asks.some(isHeldPlaceholder);
  if (!holdsPlaceholders) application.gangTimeout = undefined;
  const isIdle = !asks.some((ask) => isPending(ask) || isReal(ask) || ask.swap) && (realEnded || !holdsPlaceholders);
  if (isIdle) application.hasUserSlot = false;
  if (state === 'Accepted' || state === 'Starting' || state === 'Running') {
    if (isIdle) enter(cluster, application, application.isPaused ? 'Accepted' : 'Completing');
    if (isIdle) application.hasQueueSlot = false;
  } else if (!holdsPlaceholders) {
    if (state === 'Completing' && placeholderEnded) enter(cluster, application, 'Completed');
    if (state === 'Resuming') enter(cluster, application, asks.some(isReal) ? 'Running' : 'Accepted');
    if (state === 'Failing') enter(cluster, application, 'Failed');
  }
}
