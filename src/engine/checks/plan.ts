// The checks that keep a job from delaying a top job. They come last, so they only meet jobs that have room now.
import { nodeBeside, placeNow } from '../ledger/placement.js';
import { earliestFirst, startShortOfQuota, type Plan, type PlannedStart } from '../ledger/timeline.js';
import type { Ask } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import { inSomeFlavor } from '../model/flavors.js';
import { requestOf } from '../model/whole-gang.js';
import type { Blocker } from '../pending/class-set.js';
import type { Holders } from '../public/reasons.js';
import { partitionPoint } from '../structures/lists.js';
import { Needs, type Check, type Job } from './check.js';
import { longestIn } from './drain-time.js';
import { areSlotsKept, limitRefOf, needsSlot, roomBlocker, slotBlocker } from './limits.js';

export const keptRoom: Check = {
  needs: Needs.plan,
  purposes: ['place', 'gang'],
  refuse(job) {
    const kept = keptFrom(job);
    if (kept === undefined) return undefined;
    const { ask, startsBy: until } = kept.start;
    return {
      reason: { kind: 'held-for', application: ask.application.id, until },
      blocker: kept.blocker,
      invitesPreemption: true,
    };
  },
  explain(job, _, found) {
    const kept = found.length === 0 ? keptFrom(job) : undefined;
    if (kept === undefined) return [];
    const { application } = job.ask;
    const { timeLimitMs, graceMs } = longestIn(job.ask);
    return [
      {
        kind: 'held-for',
        permanent: false,
        until: kept.start.startsBy,
        mayBackfill: application.leaf.settings.backfill !== 'off',
        timeLimitMs,
        ...(graceMs > 0 && { graceMs }),
        holders: holderOf(kept.start),
      },
    ];
  },
};

/** A slot is held for as long as its application lives, so no time limit lets a job take one that a top job needs. */
export const keptSlot: Check = {
  needs: Needs.plan,
  purposes: ['place', 'gang'],
  refuse(job) {
    const budget = budgetWithSlotsKept(job.ask, job.plan);
    return (
      budget && {
        reason: { kind: 'slot-kept', ...limitRefOf(budget) },
        blocker: slotBlocker(budget),
        invitesPreemption: true,
      }
    );
  },
  explain(job) {
    const budget = budgetWithSlotsKept(job.ask, job.plan) as Budget;
    const starts = job.plan.filter(({ ask }) => needsSlot(ask.application, budget));
    const count = new Set(starts.map(({ ask }) => ask.application)).size;
    return [
      {
        kind: 'slot-kept',
        permanent: false,
        ...limitRefOf(budget),
        max: budget.maxApplications,
        holders: { ...holderOf(starts[0] as PlannedStart), count },
      },
    ];
  },
};

export function budgetWithSlotsKept({ application }: Ask, plan: Plan): Budget | undefined {
  if (plan.length === 0) return undefined;
  return application.budgets.find(
    (budget) => budget.hasSlot && areSlotsKept(budget, plan) && needsSlot(application, budget),
  );
}

/** The start that the job would delay. If there is none, the job's node is one that the plan leaves to it. */
function keptFrom(job: Job): { start: PlannedStart; blocker?: Blocker | undefined } | undefined {
  const { ask, plan, until } = job;
  const budget = budgetKept(job, plan);
  if (budget === undefined) {
    const node = job.node && nodeBeside(plan, until, ask, job.nodeSearch, job.node);
    job.node = node ?? job.node;
    if ((node ?? job.placements) !== undefined) return undefined;
  }
  return { start: firstDelayed(job), blocker: budget && roomBlocker(budget) };
}

/** The earliest start that the job cannot run beside. A job that ended by then could start now. */
function firstDelayed(job: Job): PlannedStart {
  const { ask, plan, until, node } = job;
  if (plan.length === 1) return plan[0] as PlannedStart;
  const starts = earliestFirst(plan).filter(({ at }) => at < until);
  const isSpared = (start: PlannedStart): boolean => {
    const upToIt = starts.slice(0, starts.indexOf(start) + 1);
    if (budgetKept(job, upToIt) !== undefined) return false;
    if (node !== undefined) return nodeBeside(upToIt, until, ask, job.nodeSearch, node) !== undefined;
    return typeof placeNow(requestOf(ask), upToIt, until) !== 'number';
  };
  return starts[partitionPoint(starts, job, isSpared, 0, starts.length - 1)] ?? (plan[0] as PlannedStart);
}

function budgetKept({ ask, until }: Job, plan: Plan): Budget | undefined {
  return ask.application.budgets.find((budget) => startShortOfRoom(ask, budget, until, plan) !== undefined);
}

function startShortOfRoom({ demand }: Ask, budget: Budget, until: number, plan: Plan): PlannedStart | undefined {
  let start: PlannedStart | undefined;
  for (const type of budget.isQuota ? demand.types : [])
    start ??= startShortOfQuota(budget, type, demand.of(type), until, plan);
  return start;
}

/** Whether its queues, user and group have room for the job now, and would have at each planned start. */
export function hasQuota(ask: Ask, plan: Plan): boolean {
  const admits = (budget: Budget): boolean =>
    !budget.isQuota || (budget.hasRoomFor(ask.demand, false) && !startShortOfRoom(ask, budget, Infinity, plan));
  return inSomeFlavor(ask, () => ask.application.budgets.every(admits));
}

function holderOf({ ask: { application } }: PlannedStart): Holders {
  const { id, record, leaf } = application;
  return { count: 1, largest: [{ application: id, user: record.user, queue: leaf.path, resources: {} }] };
}
