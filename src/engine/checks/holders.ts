// Finds who holds what an ask needs.
import { GPU } from '../../resources/gpus.js';
import type { GpuNeed } from '../../resources/size.js';
import { holdsSlot, type Application } from '../model/application.js';
import type { Budget } from '../model/budget.js';
import { suits } from '../model/cards.js';
import type { Node } from '../model/node.js';
import type { Queue } from '../model/queue.js';
import type { World } from '../model/world.js';
import type { Holders, Shortage } from '../public/reasons.js';

const HOLDERS_NAMED = 5;

export const NOBODY: Holders = { count: 0, largest: [] };

type AmountHeld = (application: Application, type: number) => number;

interface Entry {
  readonly application: Application;
  readonly weight: number;
}

/** Keeps the few that weigh most, the older first among equals. */
class Ranking {
  #count = 0;
  readonly #largest: Entry[] = [];

  offer(application: Application, weight: number, sequence = application.sequence): void {
    this.#count++;
    const largest = this.#largest;
    let at = largest.length;
    while (at > 0) {
      const rival = largest[at - 1] as Entry;
      if (weight < rival.weight || (weight === rival.weight && sequence > rival.application.sequence)) break;
      at--;
    }
    if (at === HOLDERS_NAMED) return;
    largest.splice(at, 0, { application, weight });
    if (largest.length > HOLDERS_NAMED) largest.pop();
  }

  toHolders(types: readonly number[] = [], held: AmountHeld = amountHeld): Holders {
    const largest = this.#largest.map(({ application }) => {
      const { id, record, leaf, world } = application;
      const amounts = types.map(
        (type) => [world.types.nameOf(type), world.types.amountOf(type, held(application, type))] as const,
      );
      const resources = Object.fromEntries(amounts.filter(([, amount]) => amount > 0n));
      return { application: id, user: record.user, queue: leaf.path, resources };
    });
    return { count: this.#count, largest };
  }
}

function amountHeld({ allocated, gang }: Application, type: number): number {
  return gang === undefined ? allocated.of(type) : allocated.of(type) + gang.held.of(type);
}

/**
 * The applications of one queue that hold some of these types. Reaching each in memory is what costs, so what the
 * rankings need of it is copied out in one visit, for all limits.
 */
class Occupants {
  readonly #types: readonly number[];
  readonly #applications: Application[] = [];
  /** For each application, its sequence and then its amount of each type. */
  readonly #rows: Float64Array;

  constructor({ applications }: Queue, types: readonly number[]) {
    this.#types = types;
    const rows = (this.#rows = new Float64Array(applications.size * (types.length + 1)));
    let end = 0;
    for (const application of applications) {
      if (application.realAllocations === 0 && application.gang === undefined) continue;
      this.#applications.push(application);
      rows[end++] = application.sequence;
      for (let at = 0; at < types.length; at++) rows[end++] = amountHeld(application, types[at] ?? 0);
    }
  }

  /** Each weighs its parts of what the budget uses, added up. */
  offerTo(ranking: Ranking, budget: Budget): void {
    const [applications, rows] = [this.#applications, this.#rows];
    const wholes = this.#types.map((type) => budget.used.of(type) || 1);
    let next = 0;
    for (let index = 0; index < applications.length; index++) {
      const application = applications[index] as Application;
      const sequence = rows[next++] ?? 0;
      let share = 0;
      for (let at = 0; at < wholes.length; at++) share += (rows[next++] ?? 0) / (wholes[at] ?? 1);
      if (share > 0 && answersTo(application, budget)) ranking.offer(application, share, sequence);
    }
  }
}

/** Answers for one explanation, whose kinds of ask mostly meet the same limits. */
export class HolderSearch {
  readonly #world: World;
  readonly #known = new Map<Budget, Map<string, Holders>>();
  readonly #occupants = new Map<string, Occupants>();

  constructor(world: World) {
    this.#world = world;
  }

  ofSlots(budget: Budget): Holders {
    return this.#remember(budget, 'slots', () => {
      const ranking = new Ranking();
      for (const { applications } of subtreeOf(budget.queue)) {
        for (const application of applications) {
          if (holdsSlot(application, budget) && answersTo(application, budget)) ranking.offer(application, 0);
        }
      }
      return ranking.toHolders();
    });
  }

  ofRoom(budget: Budget, shortages: readonly Pick<Shortage, 'resource'>[]): Holders {
    const types = this.#typesOf(shortages);
    return this.#remember(budget, types.join(), () => {
      const ranking = new Ranking();
      for (const queue of subtreeOf(budget.queue)) this.#occupantsOf(queue, types).offerTo(ranking, budget);
      return ranking.toHolders(types);
    });
  }

  /** With `need`, GPUs count only for a task that holds a card which could serve it. Ending any other would not help. */
  onNode(node: Node, shortages: readonly Pick<Shortage, 'resource'>[], need: GpuNeed | undefined): Holders {
    const types = this.#typesOf(shortages);
    const unsuitable = new Set(node.room.cards?.list.flatMap((card) => (need && !suits(card, need) ? card.id : [])));
    const gpuType = this.#world.types.find(GPU);
    const sums = new Map<Application, number[]>();
    for (const { application, size } of node.allocations) {
      let sum = sums.get(application);
      if (sum === undefined) sums.set(application, (sum = []));
      const isOnOtherCards = size.gpus?.held?.every(({ id }) => unsuitable.has(id));
      for (const type of types) if (type !== gpuType || !isOnOtherCards) sum[type] = (sum[type] ?? 0) + size.of(type);
    }
    const held: AmountHeld = (application, type) => sums.get(application)?.[type] ?? 0;
    const ranking = new Ranking();
    for (const application of sums.keys()) {
      const share = types.reduce((sum, type) => sum + held(application, type) / (node.allocated.of(type) || 1), 0);
      if (share > 0) ranking.offer(application, share);
    }
    return ranking.toHolders(types, held);
  }

  #occupantsOf(queue: Queue, types: readonly number[]): Occupants {
    const key = `${queue.partition.name} ${queue.path} ${types.join()}`;
    const occupants = this.#occupants.get(key) ?? new Occupants(queue, types);
    this.#occupants.set(key, occupants);
    return occupants;
  }

  #typesOf(shortages: readonly Pick<Shortage, 'resource'>[]): number[] {
    return shortages.flatMap(({ resource }) => this.#world.types.find(resource) ?? []);
  }

  #remember(budget: Budget, subject: string, search: () => Holders): Holders {
    const known = this.#known.get(budget) ?? new Map<string, Holders>();
    const holders = known.get(subject) ?? search();
    this.#known.set(budget, known.set(subject, holders));
    return holders;
  }
}

function subtreeOf(queue: Queue): Queue[] {
  return [queue, ...[...queue.children.values()].flatMap(subtreeOf)];
}

function answersTo(application: Application, budget: Budget): boolean {
  return budget.holder === 'queue' || application.userBudgets.includes(budget);
}

/** The application that keeps the others of its leaf waiting, and when it stops being Starting at the latest. */
export interface Starter {
  readonly holders: Holders;
  readonly until: number;
}

export function startingIn(leaf: Queue): Starter {
  const ranking = new Ranking();
  let until = 0;
  let left = leaf.startingApplications;
  for (const application of leaf.applications) {
    if (application.state !== 'Starting') continue;
    ranking.offer(application, 0);
    until = Math.max(until, application.record.timer?.at ?? 0);
    if (--left === 0) break;
  }
  return { holders: ranking.toHolders(), until };
}
