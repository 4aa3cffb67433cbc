// What can be said of the future from the running engine, at about the cost of a reason in a list.
import { Evidence } from '../checks/check.js';
import type { Engine } from '../engine.js';
import { kindsOf } from '../explain/explanation.js';
import { obstaclesOf } from '../explain/obstacles.js';
import { timelineOf } from '../ledger/timeline.js';
import { isWaiting, type Ask } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import type { Partition } from '../model/partition.js';
import { DEFAULT_PARTITION, WORLD } from '../model/world.js';
import { nextAttemptAt } from '../pending/filing.js';
import type { WaitObstacle } from '../public/explanation.js';
import type { Outlook, Subject } from './model.js';

/** While it stays the same, so does a forecast. */
export function versionOf(engine: Engine): number {
  return engine[WORLD].clock.version;
}

/** How many planned starts of the default partition stand as they are. The simulation checks the others afresh. */
export function freshStarts(engine: Engine): number {
  const partition = engine[WORLD].partitions.get(DEFAULT_PARTITION);
  return partition === undefined ? 0 : timelineOf(partition).freshStarts;
}

/** How many things a copy would hold. */
export function sizeOf(engine: Engine): number {
  const { nodes, applications, partitions } = engine[WORLD];
  let size = nodes.size + applications.size;
  for (const { root } of partitions.values()) size += root.pendingAsks;
  for (const { allocations } of nodes.values()) size += allocations.length;
  return size;
}

/** Where nothing that runs has a time limit, most outlooks need no forecast. Good until the engine next changes. */
export function glanceAt(engine: Engine): (subject: Subject) => Outlook | 'not-waiting' | 'needs-forecast' {
  const { applications } = engine[WORLD];
  const evidence = new Evidence();
  const searches = new Map<Partition, BlockerSearch>();
  return ({ application: id, key }) => {
    const application = applications.get(id);
    if (application === undefined || (key === undefined && application.pendingAsks === 0)) return 'not-waiting';
    const named = key === undefined ? undefined : application.find(key)?.ask;
    if (key !== undefined && (named === undefined || !isWaiting(named))) return 'not-waiting';
    const { partition } = application;
    if (isAnythingEnding(partition)) return 'needs-forecast';
    const ask = named ?? kindsOf(application, 1).kinds[0]?.first;
    const obstacle = ask && obstaclesOf(ask, evidence)[0];
    if (ask === undefined || obstacle === undefined) return 'needs-forecast';
    if (obstacle.permanent) return { kind: 'never' };
    const search = searches.get(partition) ?? new BlockerSearch(partition);
    searches.set(partition, search);
    const blocker = hasYetToTryPreemption(ask) ? undefined : blockerOf(ask, obstacle, search);
    return blocker === undefined ? 'needs-forecast' : { kind: 'unknown', blocker };
  };
}

function isAnythingEnding(partition: Partition): boolean {
  return timelineOf(partition).hasDeadlines || partition.root.budget.leaving.rounded.some((amount) => amount > 0);
}

function hasYetToTryPreemption(ask: Ask): boolean {
  return ask.application.leaf.isUnderGuarantee && ask.attemptedAt === undefined && nextAttemptAt(ask) < Infinity;
}

/** Undefined for an obstacle that time alone may remove. */
function blockerOf(ask: Ask, obstacle: WaitObstacle, search: BlockerSearch): string | undefined {
  const { budgets, partition, world } = ask.application;
  const typesShort = (shortages: readonly { resource: string }[] = []): readonly number[] =>
    shortages.length > 0 ? shortages.flatMap(({ resource }) => world.types.find(resource) ?? []) : ask.size.types;
  switch (obstacle.kind) {
    case 'application-limit':
    case 'resource-limit': {
      const budget = budgets.find(({ holder, queue }) => holder === obstacle.holder && queue.path === obstacle.queue);
      return budget && search.holderOf(budget, typesShort('shortages' in obstacle ? obstacle.shortages : []));
    }
    case 'no-node': {
      const types = typesShort(obstacle.nearest?.shortages);
      const there = partition.nodes.get(obstacle.nearest?.node ?? '')?.allocations;
      return there?.find(({ size }) => types.some((type) => size.of(type) > 0))?.application.id;
    }
    case 'cluster-full':
      return search.holderOf(partition.root.budget, typesShort(obstacle.shortages));
    case 'gang-no-room':
    case 'held-for':
      return search.holderOf(partition.root.budget, ask.size.types);
    default:
      return undefined;
  }
}

/** Reading this many takes a few milliseconds. Past them, a forecast finds the blocker. */
const MOST_ALLOCATIONS_READ = 10_000;

/** One walk over the allocations, which goes only as far as the questions need. */
class BlockerSearch {
  /** An application that holds some of each type. */
  readonly #holders = new Map<Budget, (string | undefined)[]>();
  readonly #allocations: Iterator<Ask, void>;
  #read = 0;

  constructor(partition: Partition) {
    this.#allocations = allocationsIn(partition);
  }

  holderOf(budget: Budget, types: readonly number[]): string | undefined {
    for (;;) {
      const holders = this.#holders.get(budget);
      const type = holders && types.find((each) => holders[each] !== undefined);
      if (type !== undefined) return holders?.[type];
      if (!this.#readOne()) return undefined;
    }
  }

  #readOne(): boolean {
    const { value: allocation } = this.#allocations.next();
    if (allocation === undefined || this.#read++ >= MOST_ALLOCATIONS_READ) return false;
    for (const budget of allocation.application.budgets) {
      const holders = this.#holders.get(budget) ?? [];
      this.#holders.set(budget, holders);
      for (const type of allocation.size.types) holders[type] ??= allocation.application.id;
    }
    return true;
  }
}

function* allocationsIn({ nodes }: Partition): Generator<Ask, void> {
  for (const { allocations } of nodes.values()) yield* allocations;
}
