// What one job can do now, beside some planned starts. Deciding changes nothing.
import { fitsLimit, isCard, isModel, plus, positive, sizeOf, type Amounts } from './amounts.js';
import { fitsOn } from './cards.js';
import { firstFound, forEachFlavor } from './flavors.js';
import { preemptForGang } from './gang-preemption.js';
import { candidatesFor, hasGuarantee, isGuaranteed } from './guarantees.js';
import { groupsOf, type Job } from './jobs.js';
import { reserve, start, unreserve } from './life-cycle.js';
import { headroom } from './limits.js';
import {
  available,
  couldBeFreed,
  couldHold,
  hasClaim,
  isBackedOff,
  isPending,
  isPinned,
  isSurplus,
  neverEnds,
  pathOf,
  RESERVE_AFTER_MS,
} from './model.js';
import type { Ask, Cluster, Node, Placement, PlannedStart } from './model.js';
import { asksInOrder, nodesInOrder, openNodes } from './orders.js';
import { canTake, placeNow, put, siteOf } from './placing.js';
import { fitsLimitsBeside, nodesOf, siteBeside } from './plan.js';
import { isWorthHolding, mayPreempt, nextAttemptAt, preemptForQueue } from './preemption.js';

export type Action =
  | { readonly kind: 'start'; readonly placements: readonly Placement[] }
  | { readonly kind: 'reserve'; readonly node: Node }
  | { readonly kind: 'attempt'; readonly isFutile: boolean }
  | { readonly kind: 'back off' };

/** `plan` means that the job could start but for the planned starts. */
export type Refusal = 'admission' | 'backoff' | 'user limit' | 'queue limit' | 'required node' | 'nodes' | 'plan';

export const isAction = (verdict: Action | Refusal): verdict is Action => typeof verdict !== 'string';

export function decide(cluster: Cluster, job: Job, starts: readonly PlannedStart[]): Action | Refusal {
  if (!job.limits.isAdmitted) return 'admission';
  if (job.gang === undefined && isBackedOff(cluster, job.application)) return 'backoff';
  if (job.gang === undefined && starts.length === 0 && isBackoffDue(cluster, job)) return { kind: 'back off' };
  return decideOnceAdmitted(cluster, job, ignoresPlan(job) ? [] : starts);
}

export const ignoresPlan = ({ leader }: Job): boolean => isPinned(leader) || hasClaim(leader);

export function decideOnceAdmitted(cluster: Cluster, job: Job, starts: readonly PlannedStart[]): Action | Refusal {
  const verdict = placeOrReserve(cluster, job, starts);
  if (verdict !== 'queue limit' && verdict !== 'nodes' && verdict !== 'plan') return verdict;
  const { leader, application } = job;
  const isDue = !cluster.isDeep && mayPreempt(cluster, leader) && cluster.now >= nextAttemptAt(leader);
  if (!isDue || !hasGuarantee(application.queue)) return verdict;
  return { kind: 'attempt', isFutile: verdict === 'plan' && !hasOwnGuarantee(job, starts[0]!) };
}

export function hasOwnGuarantee({ application }: Job, { leader }: PlannedStart): boolean {
  const shared = pathOf(leader.application.queue);
  return pathOf(application.queue).some((queue) => isGuaranteed(queue) && !shared.includes(queue));
}

/** Of the flavors, the first that comes furthest decides. */
export function placeOrReserve(cluster: Cluster, job: Job, starts: readonly PlannedStart[]): Action | Refusal {
  const verdicts = forEachFlavor(cluster, job, (flavored) => placeOrReserveAsItIs(cluster, flavored, starts));
  const kindOf = (verdict: Action | Refusal) =>
    isAction(verdict) ? verdict.kind : verdict === 'nodes' ? 'queue limit' : verdict;
  const best = firstFound(
    ['start', 'reserve', 'plan', 'queue limit'].map((kind) => verdicts.find((it) => kindOf(it) === kind)),
  );
  if (verdicts.length > 1 && best !== undefined && best !== verdicts[0] && kindOf(best) === 'start')
    cluster.note('start in a later flavor');
  return best ?? verdicts[0]!;
}

function placeOrReserveAsItIs(cluster: Cluster, job: Job, starts: readonly PlannedStart[]): Action | Refusal {
  const { leader, demand, limits } = job;
  const isClaimed = hasClaim(leader);
  if (!fitsLimit(demand, isClaimed ? headroom(limits.users, true) : limits.userRoom)) return 'user limit';
  // A full cluster does not hold back an ask for a required node.
  const queues = limits.queues.slice(0, isPinned(leader) ? -1 : undefined);
  if (!fitsLimit(demand, ignoresPlan(job) ? headroom(queues, isClaimed) : limits.queueRoom)) return 'queue limit';
  if (isPinned(leader)) return onRequiredNode(cluster, leader);

  if (fitsLimitsBeside(cluster, job, starts)) {
    const placements = placeNow(cluster, job, nodesOf(starts), siteBeside(cluster, job, starts));
    if (placements !== undefined) return { kind: 'start', placements };
  }
  if (starts.length > 0) return placeNow(cluster, job) === undefined ? 'nodes' : 'plan';
  const node = nodeToReserve(cluster, job);
  return node === undefined ? 'nodes' : { kind: 'reserve', node };
}

function onRequiredNode(cluster: Cluster, ask: Ask): Action | Refusal {
  const node = cluster.nodes.find(({ id }) => id === ask.spec.requiredNode);
  if (node === undefined || ask.reservation !== undefined) return 'required node';
  if (!node.reservations.some(isPinned) && canTake(cluster, ask, siteOf(node)))
    return { kind: 'start', placements: [put(ask, siteOf(node))] };
  const isWorthIt = couldHold(ask, node) && isWorthHolding(cluster, ask, node);
  return isWorthIt ? { kind: 'reserve', node } : 'required node';
}

function leftOver(size: Amounts, node: Node): number {
  return Object.entries(positive(available(node))).reduce(
    (sum, [type, room]) =>
      isCard(type) || isModel(type) ? sum : sum + Math.max(0, Number(room - (size[type] ?? 0n)) / Number(room)),
    0,
  );
}

function nodeToReserve(cluster: Cluster, { gang, leader: ask, application }: Job): Node | undefined {
  if (gang !== undefined || application.queue.traits.settings.backfill !== 'off') return undefined;
  return ask.reservation !== undefined || cluster.now - ask.createdAt < RESERVE_AFTER_MS
    ? undefined
    : bestToReserve(cluster, ask);
}

/** For the successor of a gang's member, whatever the plan, its age and the room in the whole cluster. */
export function startOrReserveAtOnce(cluster: Cluster, job: Job): Action | undefined {
  const { leader, limits, gang, application } = job;
  if (!limits.isAdmitted || (gang === undefined && isBackedOff(cluster, application))) return undefined;
  const verdict = placeOrReserve(cluster, job, []);
  if (isAction(verdict) && verdict.kind === 'start') return verdict;
  if (gang !== undefined || leader.reservation !== undefined) return undefined;
  const quota = headroom([...limits.users, ...limits.queues.slice(0, -1)], false);
  const stays = (ask: Ask) => neverEnds(ask) || ask.gang === leader.gang;
  const found = forEachFlavor(
    cluster,
    job,
    ({ demand }) =>
      fitsLimit(demand, quota) &&
      bestToReserve(cluster, leader) && {
        node: bestToReserve(cluster, leader, (node) =>
          fitsOn(leader, node, plus(available(node), sizeOf(node.asks.filter((ask) => !stays(ask))))),
        ),
      },
  );
  const node = firstFound(found)?.node;
  return node && { kind: 'reserve', node };
}

function bestToReserve(cluster: Cluster, ask: Ask, accepts: (node: Node) => boolean = () => true): Node | undefined {
  const nodes = openNodes(cluster).filter(
    (node) => accepts(node) && couldBeFreed(ask, node, neverEnds) && isWorthHolding(cluster, ask, node),
  );
  return nodesInOrder(cluster, nodes).sort((a, b) => leftOver(ask.size, a) - leftOver(ask.size, b))[0];
}

/** Whether a visit to its asks in order would meet too many that no node takes, before it met one that can act. */
function isBackoffDue(cluster: Cluster, { application, siblings }: Job): boolean {
  let allowed = application.queue.traits.settings.backoffAfterAsks;
  if (allowed === 0) return false;
  for (const job of siblings.filter(({ gang }) => gang === undefined)) {
    const verdict = decideOnceAdmitted(cluster, job, []);
    if (isAction(verdict)) return false;
    if (verdict === 'nodes' && --allowed === 0) return asksInOrder(application.asks).at(-1) !== job.leader;
  }
  return false;
}

export function preemptFor(cluster: Cluster, job: Job): boolean {
  const plansTaking = (mayGo: (victim: Ask) => boolean) =>
    forEachFlavor(cluster, job, (flavored, isFlavored) => {
      if (isFlavored && !fitsLimit(flavored.demand, job.limits.userRoom)) return undefined;
      const candidates = candidatesFor(cluster, flavored).filter(mayGo);
      return (job.gang === undefined ? preemptForQueue : preemptForGang)(cluster, flavored, candidates);
    });
  const hasSurplus = cluster.applications.some(({ asks }) => asks.some(isSurplus));
  const ofSurplus = hasSurplus ? plansTaking(isSurplus) : [];
  const plans = [...ofSurplus, ...plansTaking(() => true)];
  return firstFound(plans)?.() ?? false;
}

/** Returns false for an attempt that failed, which is the one action that changes nothing for the other jobs. */
export function carryOut(cluster: Cluster, job: Job, action: Action): boolean {
  const { leader, application, gang } = job;
  const clear = ({ reservations }: Node) => {
    if (isPinned(leader)) for (const other of reservations) if (!isPinned(other)) unreserve(other);
  };
  switch (action.kind) {
    case 'start':
      cluster.note(isPinned(leader) ? 'start on the required node' : gang ? 'start of a whole gang' : 'start');
      if (gang?.topology !== undefined) cluster.note('start within a topology');
      if (gang !== undefined && groupsOf(cluster, job).length > 1) cluster.note('start of unlike members');
      for (const { ask, node, size } of action.placements.toSorted((a, b) => a.ask.arrival - b.ask.arrival)) {
        clear(node);
        start(cluster, ask, node, size);
      }
      return true;
    case 'reserve':
      cluster.note(isPinned(leader) ? 'reserve the required node' : 'reserve');
      clear(action.node);
      reserve(cluster, leader, action.node);
      return true;
    case 'attempt':
      for (const ask of application.asks.filter(isPending))
        if (ask === leader || (gang && ask.gang === gang)) ask.lastAttemptAt = cluster.now;
      if (action.isFutile) cluster.note('attempt stopped by the plan');
      return !action.isFutile && preemptFor(cluster, job);
    case 'back off':
      cluster.note('backoff');
      application.backoffEndsAt = cluster.now + application.queue.traits.settings.backoffDelayMs;
      return true;
  }
}
