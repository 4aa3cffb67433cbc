// Finds the asks that only more nodes would help, for an autoscaler.
import type { Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import { isAdmitted, lacksRoom, limitRefOf } from '../checks/limits.js';
import { checked } from '../checks/table.js';
import { noteGangChange } from '../cycle/gangs.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { timelineOf } from '../ledger/timeline.js';
import { holdsSlot, type Application } from '../model/application.js';
import { byUrgency, type Ask } from '../model/ask.js';
import { NO_BUDGETS, type Budget } from '../model/budget.js';
import { inEachFlavor } from '../model/flavors.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import { leaderOf, waitingGangOf } from '../model/whole-gang.js';
import { firstTaskOf } from '../pending/arrays.js';
import { classOf, type AskClass } from '../pending/classes.js';
import { refile } from '../pending/filing.js';
import { compareApplications, rankOf } from '../pending/order.js';
import { childrenInOrder } from '../pending/pending-queue.js';
import type { LimitRef } from '../public/reasons.js';

export interface Findings {
  readonly asks: Ask[];
  /** Those of `asks` that were not among them the last time. */
  readonly fresh: Ask[];
  /** For an application with asks that are left out for a limit: the first such limit. */
  readonly heldBack: Map<string, LimitRef>;
}

/** Those found earlier are charged first, so that they keep their place for as long as their quotas allow. */
export function findOutstanding(partitions: Iterable<Partition>): Findings {
  const waiting = [...partitions].flatMap(({ root }) => applicationsInOrder(root)).flatMap(waitingAsksOf);
  const earlier = waiting.filter((ask) => ask.isReportedOutstanding);
  const others = waiting.filter((ask) => !ask.isReportedOutstanding);
  const [slots, room] = [new ExpectedSlots(), new ExpectedRoom()];
  const found: Findings = { asks: [], fresh: [], heldBack: new Map() };
  const verdicts = new Map<AskClass, boolean>();
  for (const ask of earlier.concat(others)) {
    const { application, isReportedOutstanding: wasOutstanding } = ask;
    ask.isReportedOutstanding = false;
    if (!isAdmitted(application)) continue;
    if (ask.constraint !== undefined && application.world.constraints?.wouldNodesHelp?.(ask.constraint) === false)
      continue;
    const flavors = inEachFlavor(ask, () => ({ size: ask.size, full: lackedByGang(ask) ?? room.lackedBy(ask) }));
    const flavor = flavors.find(({ full }) => full === undefined);
    const full = slots.lackedBy(application) ?? (flavor === undefined ? flavors[0]?.full : undefined);
    if (full !== undefined) {
      if (!found.heldBack.has(application.id)) found.heldBack.set(application.id, limitRefOf(full));
      continue;
    }
    slots.take(application);
    room.take(application, flavor?.size ?? ask.size);
    if (ask.requiredNode !== undefined || ask.hasClaim || hasNodeNow(leaderOf(ask), verdicts)) continue;
    ask.isReportedOutstanding = true;
    found.asks.push(ask);
    if (!wasOutstanding) found.fresh.push(ask);
  }
  return found;
}

/** What the asks so far will take of each maximum if they get nodes. */
class ExpectedRoom {
  readonly #taken = new Map<Budget, Tally>();

  lackedBy({ application, size }: Ask): Budget | undefined {
    return application.budgets.find((budget) => {
      if (!budget.isQuota) return false;
      const taken = this.#taken.get(budget);
      return size.types.some(
        (type) => size.of(type) + (taken?.of(type) ?? 0) > budget.max.roomAbove(budget.used, type),
      );
    });
  }

  take(application: Application, size: Size): void {
    for (const budget of application.budgets) {
      if (!budget.isQuota) continue;
      const tally = this.#taken.get(budget) ?? new Tally();
      this.#taken.set(budget, tally);
      tally.add(size, 1);
    }
  }
}

/** Nodes for part of a gang would help none of it. */
function lackedByGang(ask: Ask): Budget | undefined {
  if (waitingGangOf(ask) === undefined) return undefined;
  return ask.application.budgets.find((budget) => budget.isQuota && lacksRoom(ask, budget));
}

/** The `maxapplications` slots that Accepted applications will take if their reported asks get nodes. */
class ExpectedSlots {
  readonly #holders = new Set<Application>();
  readonly #taken = new Map<Budget, number>();

  lackedBy(application: Application): Budget | undefined {
    return this.#neededBy(application).find(
      (budget) => budget.slotsTaken + (this.#taken.get(budget) ?? 0) >= budget.maxApplications,
    );
  }

  take(application: Application): void {
    for (const budget of this.#neededBy(application)) this.#taken.set(budget, (this.#taken.get(budget) ?? 0) + 1);
    this.#holders.add(application);
  }

  #neededBy(application: Application): readonly Budget[] {
    if (application.state !== 'Accepted' || this.#holders.has(application)) return NO_BUDGETS;
    return application.budgets.filter((budget) => budget.maxApplications > 0 && !holdsSlot(application, budget));
  }
}

function applicationsInOrder(queue: Queue): Application[] {
  const own = [...queue.applications]
    .filter((application) => application.pendingAsks > 0)
    .map((application) => ({ application, rank: rankOf(application) }))
    .sort((a, b) => compareApplications(a.application, b.application, a.rank, b.rank));
  return [...own.map(({ application }) => application), ...childrenInOrder(queue).flatMap(applicationsInOrder)];
}

/** Each task is reported by itself, so arrays are taken apart. */
function waitingAsksOf({ asks }: Application): Ask[] {
  const wantsNode = (ask: Ask): boolean => {
    const purpose = classOf(leaderOf(ask))?.purpose;
    return purpose === 'gang' ? ask.gang?.request !== undefined : purpose === 'place' || purpose === 'required-node';
  };
  const waiting = [...asks.values()].filter(wantsNode);
  return waiting.flatMap((ask) => (ask.count === 1 ? ask : takeApart(ask))).sort(byUrgency);
}

function takeApart(array: Ask): Ask[] {
  const tasks = Array.from({ length: array.count }, () => firstTaskOf(array));
  if (array.gang !== undefined) noteGangChange(array.gang);
  tasks.forEach(refile);
  return tasks;
}

/** True of an ask that scheduling has not reached yet, or that only a backoff holds back. */
function hasNodeNow(ask: Ask, known: Map<AskClass, boolean>): boolean {
  const askClass = classOf(ask);
  if (askClass === undefined) return false;
  if (!known.has(askClass)) {
    const { partition } = ask.application;
    const { refusal, nodeSearch } = checked(askClass, timelineOf(partition).planAhead(ask), ask);
    const isBackingOff = refusal?.reason.kind === 'backoff' && partition.root.budget.hasRoomFor(ask.size, false);
    known.set(
      askClass,
      isBackingOff ? nodeIndexOf(partition).firstFit(nodeSearch) !== undefined : refusal === undefined,
    );
  }
  return known.get(askClass) === true;
}
