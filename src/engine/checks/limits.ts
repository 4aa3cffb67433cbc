// The checks of a queue's, user's or group's rules.
import type { Size } from '../../resources/size.js';
import { startShortOfQuota, type Plan } from '../ledger/timeline.js';
import { holdsSlot, type Application } from '../model/application.js';
import type { Ask } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import type { Blocker } from '../pending/class-set.js';
import { Trait, type Purpose, type Shape } from '../pending/classes.js';
import type { LimitRef, LimitSource, WaitObstacle, WaitReason } from '../public/reasons.js';
import { Needs, type Check, type Evidence } from './check.js';
import { NOBODY } from './holders.js';
import { isBeyondLimit, shortagesUnder } from './shortages.js';

/** A swap passes no limit, as it makes nothing grow. */
const ALL_BUT_SWAPS: readonly Purpose[] = ['place', 'gang', 'required-node', 'own-node', 'other-node'];

export const applicationLimit: Check = {
  needs: Needs.admission,
  purposes: ALL_BUT_SWAPS,
  refuse({ ask: { application } }) {
    const budget = isAwaitingAdmission(application) ? application.budgets.find(lacksSlot, application) : undefined;
    if (budget === undefined) return undefined;
    const reason = { kind: 'application-limit', ...limitRefOf(budget), max: budget.maxApplications } as const;
    return { reason, blocker: slotBlocker(budget) };
  },
  explain: ({ ask: { application } }, { holders }) =>
    application.budgets.filter(lacksSlot, application).map((budget) => ({
      kind: 'application-limit',
      permanent: false,
      ...limitOf(budget),
      max: budget.maxApplications,
      running: budget.slotsTaken,
      holders: holders?.ofSlots(budget) ?? NOBODY,
    })),
};

export const starting: Check = {
  needs: Needs.admission,
  purposes: ALL_BUT_SWAPS,
  refuse({ ask: { application } }) {
    const { leaf } = application;
    if (leaf.startingApplications === 0 || !isAwaitingAdmission(application)) return undefined;
    const set = { name: 'starting', admits: () => leaf.startingApplications === 0 };
    return { reason: { kind: 'starting' }, blocker: { subject: leaf.budget, set } };
  },
  explain: ({ ask: { application } }, evidence) => [
    { kind: 'starting', permanent: false, queue: application.leaf.path, ...evidence.starterIn(application.leaf) },
  ],
};

export const backoff: Check = {
  needs: Needs.backoff,
  purposes: ['place', 'required-node'],
  refuse: ({ ask: { application } }) =>
    application.backoff && {
      reason: { kind: 'backoff', until: application.backoff.at },
      blocker: { subject: application },
    },
  explain({ ask: { application, reservation } }) {
    const { leaf, backoff: timer } = application;
    // An ask with a reservation is still served, in the reserved pass.
    if (timer === undefined || reservation !== undefined) return [];
    return [
      {
        kind: 'backoff',
        permanent: false,
        queue: leaf.path,
        until: timer.at,
        afterAsks: leaf.settings.backoffAfterAsks,
      },
    ];
  },
};

/** The maximum of a user, a group or a queue, in that order. That of root is the cluster's capacity. */
export const resourceLimit: Check = {
  needs: Needs.nothing,
  purposes: ALL_BUT_SWAPS,
  refuse({ ask }) {
    const budget = budgetWithoutRoom(ask);
    if (budget === undefined) return undefined;
    return {
      reason: limitReason(budget, ask.demand, ask.hasClaim),
      blocker: roomBlocker(budget),
      invitesPreemption: budget.holder === 'queue',
    };
  },
  explain: ({ ask }, evidence) =>
    ask.application.budgets
      .filter((budget) => lacksRoom(ask, budget))
      .map((budget) => limitObstacle(budget, ask.demand, ask, evidence)),
};

export function limitReason(budget: Budget, size: Size, hasClaim: boolean): WaitReason {
  const short = size.types.find((type) => budget.room(type, hasClaim) < size.of(type));
  const resource = budget.queue.partition.world.types.nameOf(short ?? 0);
  return budget.isCluster
    ? { kind: 'cluster-full', resource }
    : { kind: 'resource-limit', ...limitRefOf(budget), resource };
}

export function limitObstacle(budget: Budget, size: Size, { hasClaim }: Ask, evidence: Evidence): WaitObstacle {
  const shortages = shortagesUnder(size, budget.max, budget, (type) => budget.room(type, hasClaim));
  const holders = evidence.holders?.ofRoom(budget, shortages) ?? NOBODY;
  const facts = { permanent: isBeyondLimit(shortages), shortages, holders };
  return budget.isCluster
    ? { kind: 'cluster-full', ...facts }
    : { kind: 'resource-limit', ...limitOf(budget), ...facts };
}

function isAwaitingAdmission({ record: { state } }: Application): boolean {
  return state === 'Accepted' || state === 'Resuming';
}

function lacksSlot(this: Application, budget: Budget): boolean {
  return !budget.hasSlot && !holdsSlot(this, budget);
}

/** Whether no rule keeps the application from being served at all. */
export function isAdmitted(application: Application): boolean {
  if (!isAwaitingAdmission(application)) return true;
  return application.leaf.startingApplications === 0 && !application.budgets.some(lacksSlot, application);
}

export function budgetWithoutRoom(ask: Ask): Budget | undefined {
  const { budgets } = ask.application;
  for (let at = 0; at < budgets.length; at++) if (lacksRoom(ask, budgets[at] as Budget)) return budgets[at];
  return undefined;
}

export function lacksRoom(ask: Ask, budget: Budget): boolean {
  // An ask for a required node makes its own room, so a full cluster must not stop it.
  return !budget.hasRoomFor(ask.demand, ask.hasClaim) && !(ask.requiredNode !== undefined && budget.isCluster);
}

/** The traits of jobs that can act even though a plan is in their way. */
const IGNORES_PLAN = Trait.hasOwnNode | Trait.hasClaim | Trait.attemptIsDue | Trait.mayBackOff;

/** False if the budget has no room beside the plan for any job that needs at least the shape. */
export function mayHaveRoom(budget: Budget, { amounts, count, durationMs, traits }: Shape, plan: Plan): boolean {
  if (!budget.max.isSet || (budget.isCluster && (traits & Trait.hasOwnNode) !== 0)) return true;
  const isBound = plan.length > 0 && !budget.isCluster && (traits & IGNORES_PLAN) === 0;
  for (let type = 0; type < amounts.length; type++) {
    const amount = count * (amounts[type] as number);
    if (amount === 0) continue;
    if (budget.room(type, (traits & Trait.hasClaim) !== 0) < amount) return false;
    if (isBound && startShortOfQuota(budget, type, amount, budget.queue.partition.world.clock.now + durationMs, plan))
      return false;
  }
  return true;
}

/** False if none of those jobs could get a planned start, as time limits would not free enough of the budget. */
export function mayHaveRoomLater(budget: Budget, { amounts, count, traits }: Shape): boolean {
  if ((traits & Trait.mayBeTopJob) === 0) return false;
  if (!budget.max.isSet) return true;
  for (let type = 0; type < amounts.length; type++) {
    const amount = count * (amounts[type] as number);
    if (amount > 0 && amount > (budget.isCluster ? budget.max.of(type) : budget.roomLater(type, budget.timeLimited)))
      return false;
  }
  return true;
}

/** A search tests a queue's own limits as it descends, so only the jobs behind a user's or group's are set apart. */
export function roomBlocker(budget: Budget): Blocker | undefined {
  if (budget.holder === 'queue') return undefined;
  const admits = (shape: Shape, plan: Plan, isLater: boolean): boolean =>
    (isLater && mayHaveRoomLater(budget, shape)) || mayHaveRoom(budget, shape, plan);
  return { subject: budget, set: { name: 'room', admits } };
}

export function slotBlocker(budget: Budget): Blocker {
  const admits = ({ traits }: Shape, plan: Plan): boolean =>
    budget.hasSlot && ((traits & IGNORES_PLAN) !== 0 || !areSlotsKept(budget, plan));
  return { subject: budget, set: { name: 'slot', admits } };
}

/** Whether top jobs need all the free slots. A slot is held while its application lives, which no time limit bounds. */
export function areSlotsKept(budget: Budget, plan: Plan): boolean {
  if (budget.maxApplications === 0 || budget.maxApplications - budget.slotsTaken > plan.length) return false;
  const waiting = new Set(
    plan.filter((start) => needsSlot(start.ask.application, budget)).map(({ ask }) => ask.application),
  );
  return waiting.size > 0 && budget.maxApplications - budget.slotsTaken <= waiting.size;
}

export function needsSlot(application: Application, budget: Budget): boolean {
  return isAwaitingAdmission(application) && application.budgets.includes(budget) && !holdsSlot(application, budget);
}

export function limitRefOf({ holder, name, queue }: Budget): LimitRef {
  return { holder, name, queue: queue.path };
}

function limitOf(budget: Budget): LimitRef & { readonly source: LimitSource } {
  return { ...limitRefOf(budget), source: sourceOf(budget) };
}

function sourceOf({ holder, name, queue }: Budget): LimitSource {
  if (holder === 'queue') return queue.config === undefined ? 'dynamic' : 'named';
  return (holder === 'user' ? queue.limits.users.has(name) : name !== '*') ? 'named' : 'wildcard';
}
