// What can be said of the future from the running engine, at about the cost of a reason in a list.
import { nextAttemptAt } from '../agenda/filing.js';
import type { Ask } from '../applications/ask.js';
import type { Engine } from '../engine.js';
import type { Budget } from '../limits/budget.js';
import type { Partition } from '../partition.js';
import type { WaitObstacle } from '../public/explanation.js';
import { isWaiting, kindsOf } from '../reasons/explain/kinds.js';
import { Inquiry } from '../reasons/explain/obstacles.js';
import { WORLD } from '../world.js';
import type { Outlook, Subject } from './model.js';

/** While it stays the same, so does a forecast. */
export function versionOf(engine: Engine): number {
  return engine[WORLD].clock.version;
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
  const inquiry = new Inquiry();
  const searches = new Map<Partition, BlockerSearch>();
  return ({ application: id, key }) => {
    const application = applications.get(id);
    if (application === undefined || (key === undefined && application.pendingAsks === 0)) return 'not-waiting';
    const named = key === undefined ? undefined : application.asks.get(key);
    if (key !== undefined && (named === undefined || !isWaiting(named))) return 'not-waiting';
    const { partition } = application;
    if (isAnythingEnding(partition)) return 'needs-forecast';
    const ask = named ?? kindsOf(application, 1).kinds[0]?.first;
    const obstacle = ask && inquiry.obstaclesOf(ask)[0];
    if (ask === undefined || obstacle === undefined) return 'needs-forecast';
    if (obstacle.permanent) return { kind: 'never' };
    const search = searches.get(partition) ?? new BlockerSearch(partition);
    searches.set(partition, search);
    const blocker = hasYetToTryPreemption(ask) ? undefined : blockerOf(ask, obstacle, search);
    return blocker === undefined ? 'needs-forecast' : { kind: 'unknown', blocker };
  };
}

function isAnythingEnding({ leases, root }: Partition): boolean {
  return !leases.isEmpty || root.budget.leaving.rounded.some((amount) => amount > 0);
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
