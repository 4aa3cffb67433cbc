// The one table of checks, and the verdict that follows from it. The cycle acts on that verdict, and `why` explains it.
import { isWorthReserving } from '../ledger/evictable.js';
import { nodeIndexOf, type NodeSearch } from '../ledger/node-index.js';
import { NO_PLAN, type Placement, type Plan } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import { byUrgency, type Ask } from '../model/ask.js';
import { flavorsOf, inFlavor } from '../model/flavors.js';
import { PURPOSES, Trait, type AskClass, type Purpose } from '../pending/classes.js';
import { groupsOf } from '../pending/groups.js';
import { causeOf, type WaitObstacle } from '../public/reasons.js';
import { charge } from './charge.js';
import { Job, Needs, type Check, type Evidence, type Refusal } from './check.js';
import { applicationLimit, backoff, isAdmitted, resourceLimit, starting } from './limits.js';
import {
  anyNode,
  gangIsComplete,
  gangNodes,
  isAtReservationLimit,
  placeholder,
  requiredNode,
  reservedNode,
} from './nodes.js';
import { keptRoom, keptSlot } from './plan.js';

const CHECKS: readonly Check[] = [
  gangIsComplete,
  placeholder,
  // It comes before the limits, because room under a limit comes and goes with every release, and one node's does not.
  reservedNode,
  applicationLimit,
  starting,
  backoff,
  resourceLimit,
  requiredNode,
  anyNode,
  gangNodes,
  keptSlot,
  keptRoom,
  charge,
];

const CHECKS_FOR = Object.fromEntries(
  PURPOSES.map((purpose) => [purpose, CHECKS.filter(({ purposes }) => purposes.includes(purpose))]),
) as Record<Purpose, Check[]>;

function absentIn({ ask: { application }, plan }: Job): number {
  return (
    (application.needsAdmission ? 0 : Needs.admission) |
    (application.backoff ? 0 : Needs.backoff) |
    (plan.length > 0 ? 0 : Needs.plan) |
    (application.partition.gpuKinds.isListed || application.world.constraints?.grant !== undefined ? 0 : Needs.devices)
  );
}

function firstRefusal(job: Job): Refusal | undefined {
  const checks = CHECKS_FOR[job.purpose];
  const absent = absentIn(job);
  for (let at = 0; at < checks.length; at++) {
    const check = checks[at] as Check;
    const refusal = (check.needs & absent) === 0 ? check.refuse(job) : undefined;
    if (refusal !== undefined) return refusal;
  }
  return undefined;
}

export function allObstacles(job: Job, evidence: Evidence): WaitObstacle[] {
  const found: WaitObstacle[] = [];
  for (const check of CHECKS_FOR[job.purpose]) {
    if ((check.needs & absentIn(job)) === 0 && check.refuse(job) !== undefined)
      found.push(...check.explain(job, evidence, found));
    // The other checks need to know the whole gang.
    if (check === gangIsComplete && found.length > 0) break;
  }
  return found;
}

/** What the first job of the class can do now beside the plan. It changes nothing. */
export function decide(askClass: AskClass, plan: Plan, ask = askClass.head, placements?: readonly Placement[]): Job {
  const job = decideAlone(askClass, plan, ask, placements);
  const { application } = ask;
  const mayBackOff =
    (askClass.shape.traits & Trait.mayBackOff) !== 0 && plan.length === 0 && application.backoff === undefined;
  if (mayBackOff && isAdmitted(application) && isBackoffDue(application)) job.action = 'back-off';
  return job;
}

/** The same, but the application never begins a backoff. Only the `traits` that are given let it reserve or preempt. */
export function decideAlone(
  askClass: AskClass,
  plan: Plan,
  ask: Ask,
  placements?: readonly Placement[],
  traits = askClass.shape.traits,
): Job {
  const { purpose, nodeSearch } = askClass;
  const flavors = flavorsOf(ask);
  if (flavors === undefined) return judge(ask, purpose, plan, nodeSearch, placements, traits);
  const jobs: Job[] = [];
  for (const flavor of flavors) {
    const job = inFlavor(ask, flavor, () =>
      judge(ask, purpose, plan, askClass.variantFor(ask, flavor).nodeSearch, placements, traits),
    );
    if (job.action === 'start') return job;
    jobs.push(job);
  }
  return mostHopeful(jobs);
}

/** The job with what first refuses it, whatever it could do about that. */
export function checked(askClass: AskClass, plan: Plan, ask: Ask): Job {
  return decideAlone(askClass, plan, ask, undefined, 0);
}

function judge(
  ask: Ask,
  purpose: Purpose,
  plan: Plan,
  nodeSearch: NodeSearch,
  placements: readonly Placement[] | undefined,
  traits: number,
): Job {
  const job = new Job(ask, purpose, plan, nodeSearch);
  job.placements = placements;
  const refusal = (job.refusal = firstRefusal(job));
  if (refusal === undefined) job.action = purpose === 'own-node' && job.node === undefined ? 'preempt' : 'start';
  else if ((traits & Trait.mayReserve) !== 0 && hasNodeToReserve(job, refusal, traits)) job.action = 'reserve';
  else if ((traits & Trait.attemptIsDue) !== 0 && refusal.invitesPreemption === true) job.action = 'preempt';
  return job;
}

/** Of one job in each of its flavors, none of which can start. */
function mostHopeful(jobs: readonly Job[]): Job {
  const hopeOf = ({ action, refusal }: Job): number => {
    if (action === 'reserve' || refusal === undefined) return 3;
    return refusal.invitesPreemption === true ? 1 + Number(causeOf(refusal.reason) === 'held') : 0;
  };
  const best = jobs.reduce((a, b) => (hopeOf(b) > hopeOf(a) ? b : a));
  const blocker = best.refusal?.blocker;
  // Waiting for one limit alone, the job would miss room in another flavor, or on a node with a new kind of GPU.
  const isShared =
    blocker?.set?.name !== 'room' && jobs.every(({ refusal }) => refusal?.blocker?.subject === blocker?.subject);
  if (best.refusal !== undefined && !isShared) best.refusal = { ...best.refusal, blocker: undefined };
  return best;
}

function hasNodeToReserve({ ask, node, plan, nodeSearch }: Job, { reason }: Refusal, traits: number): boolean {
  if ((traits & Trait.isSuccessor) !== 0) {
    const lacksNodes = reason.kind === 'no-node' || reason.kind === 'cluster-full';
    return lacksNodes && nodeIndexOf(ask.application.partition).canReserveFor(nodeSearch);
  }
  if (reason.kind === 'own-node') return node !== undefined && node.couldHold(ask.size) && isWorthReserving(ask, node);
  // A node that it closed could be one that a top job needs.
  if (reason.kind !== 'no-node' || plan.length > 0) return false;
  if (ask.asked.gpus !== undefined && isAtReservationLimit(ask.application.leaf)) return false;
  return nodeIndexOf(ask.application.partition).canReserveFor(nodeSearch);
}

/** Whether going through the application's asks in order would meet too many that no node takes, before one that can act. */
function isBackoffDue(application: Application): boolean {
  const { backoffAfterAsks } = application.leaf.settings;
  const unschedulable: Ask[] = [];
  const actionable: Ask[] = [];
  for (const group of groupsOf(application)) {
    if ((group.askClass.shape.traits & Trait.mayBackOff) === 0) continue;
    const { action, refusal } = decideAlone(group.askClass, NO_PLAN, group.head);
    if (action !== undefined) actionable.push(group.head);
    else if (refusal?.reason.kind === 'no-node')
      unschedulable.push(...group.firstFew(backoffAfterAsks).map(({ ask }) => ask));
  }
  let left = backoffAfterAsks;
  const last = unschedulable.sort(byUrgency).find(({ count }) => (left -= count) <= 0);
  if (last === undefined || actionable.some((ask) => byUrgency(ask, last) < 0)) return false;
  if (left < 0) return true;
  for (const other of application.asks.values()) if (byUrgency(last, other) < 0) return true;
  return false;
}
