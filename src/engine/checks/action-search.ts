// Finds the first job that can act, without putting the thousands that cannot through the checks.
import { GPU } from '../../resources/gpus.js';
import { amountIn, emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { Openings, openingsBeside } from '../ledger/openings.js';
import type { Plan } from '../ledger/timeline.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import { Trait, type AskClass, type Pass, type Shape } from '../pending/classes.js';
import type { Position } from '../pending/order.js';
import { pendingOf, PendingSearch, workOf } from '../pending/pending-queue.js';
import type { Job } from './check.js';
import { mayHaveRoom } from './limits.js';
import { isAtReservationLimit } from './nodes.js';
import { decide } from './table.js';

/** The traits of jobs that can act with no room at all. */
const NEEDS_NO_ROOM = Trait.attemptIsDue | Trait.swaps | Trait.mayBackOff;
/** Summing up this many nodes costs about as much as one check that fails. */
const NODES_PER_REFUSAL = 8;
/** A summary of no more nodes than this is made afresh after every change. */
const FEW_NODES = 24;
const LONG_STREAK = 16;

/**
 * While no room is gained and the plan stays, what was refused stays refused, and the search skips it. After a gain it
 * starts with plain checks, since mostly the first job passes. Once it has met enough refusals to pay for a summary of
 * the free room, it tests whole boxes of the shape trees against that.
 */
export class ActionSearch extends PendingSearch {
  /** The verdict on what was found. */
  job: Job | undefined = undefined;
  protected readonly partition: Partition;
  readonly #pass: Pass;
  #gains = -1;
  #openings: Openings | undefined = undefined;
  #buffer: Openings | undefined = undefined;
  /** The clock's version when they were made. Later starts make them too hopeful. */
  #version = -1;
  /** Since they were made, or since the last gain. A gang counts once for each member. */
  #refusals = 0;
  #refusalsToPay = 2;
  /** How many jobs it has found since the last refusal or gain. */
  #streak = 0;
  #headPasses = false;
  /** The queue that is being searched, the room under its limits, and whether a top job needs some of that. */
  #queue: Queue | undefined = undefined;
  readonly #headroom = emptyVector();
  #isQuotaPlanned = false;

  constructor(partition: Partition, pass: Pass) {
    super();
    this.partition = partition;
    this.#pass = pass;
  }

  /** In order of service. */
  first(plan: Plan): Job | undefined {
    const root = workOf(this.partition.root);
    const { classes, missed } = root.passes[this.#pass];
    if (classes === 0 || (missed === this.stamp && !this.#hasGained(plan))) return undefined;
    // In a burst of starts the very first job mostly passes, which saves the search.
    const head = this.#headPasses && !this.isBackfill && !this.wantsLater ? root.head(this.#pass) : undefined;
    const job = head && decide(head, plan);
    if (job?.action !== undefined) return job;
    this.#headPasses = false;
    this.begin(plan);
    root.search(this, this.#pass);
    // In a burst of starts, what was refused is known by its stamp, and testing the rest would only cost time.
    if (this.job !== undefined && ++this.#streak > LONG_STREAK) this.isFiltering = false;
    if (this.#streak % LONG_STREAK === LONG_STREAK - 1) this.#headPasses = true;
    return this.end();
  }

  begin(plan: Plan): void {
    const { partition } = this;
    const pending = pendingOf(partition);
    const last = this.#openings;
    const hasGained = this.#hasGained(plan);
    this.plan = plan;
    this.found = this.job = this.#queue = undefined;
    if (hasGained) {
      this.#gains = partition.gains;
      this.stamp = pending.stamps++;
      this.#openings = undefined;
      this.#streak = 0;
      // If the last search needed a summary, and the backlog can pay for one, this search will need one too.
      this.isFiltering = last !== undefined && this.#refusalsToPay < pending.classes.length;
      this.#refusals = this.isFiltering ? this.#refusalsToPay : 0;
    }

    if (last === undefined) return;
    const isStale = hasGained || this.#version !== partition.world.clock.version;
    if (this.isFiltering && isStale && last.size <= FEW_NODES) this.#sumUp();
    else if (this.#openings?.isValidFor(this.#leastOfAll()) === false) this.#openings = undefined;
  }

  end(): Job | undefined {
    if (this.refused.length > 0) pendingOf(this.partition).moveRefused(this);
    return this.job;
  }

  admits(queue: Queue, shape: Shape): boolean {
    const { traits } = shape;
    if (!this.isFiltering || (traits & NEEDS_NO_ROOM) !== 0) return true;
    if ((traits & (Trait.hasOwnNode | Trait.hasClaim)) !== 0) return this.#mayHaveQuota(queue, shape);
    if (queue === this.#queue && !shape.isWithin(this.#headroom)) return false;
    if (!this.#mayFindNodes(queue, shape)) return false;
    if (queue !== this.#queue && !shape.isWithin(this.#enter(queue))) return false;
    return !this.#isQuotaPlanned || this.#mayHaveQuota(queue, shape);
  }

  accept(askClass: AskClass): Position | undefined {
    const job = decide(askClass, this.plan);
    if (job.action === undefined) this.passOver(askClass, job);
    else this.job = job;
    return job.action && askClass;
  }

  protected passOver(askClass: AskClass, { refusal, ask, purpose }: Job): void {
    if (refusal?.blocker !== undefined) this.refused.push([askClass, refusal.blocker]);
    else if (purpose === 'gang' && ask.gang?.request?.dependsOnOrder === true) this.doubts++;
    this.#refusals += askClass.shape.count;
    this.#streak = 0;
    this.isFiltering ||= this.#refusals > 1;
    const isAboutNodes = refusal?.blocker === undefined && refusal?.reason.kind !== 'resource-limit';
    const isStale = this.#openings === undefined || this.#version !== this.partition.world.clock.version;
    if (isAboutNodes && isStale && this.#refusals >= this.#refusalsToPay) this.#sumUp();
  }

  #hasGained(plan: Plan): boolean {
    return this.partition.gains !== this.#gains || !isSamePlan(plan, this.plan);
  }

  #mayFindNodes(queue: Queue, { traits, amounts, count, durationMs }: Shape): boolean {
    if (this.#openings === undefined || this.#openings.admit(amounts, count, durationMs)) return true;
    if ((traits & Trait.mayReserve) === 0 || this.plan.length > 0) return false;
    if (amountIn(amounts, this.partition.world.types.find(GPU) ?? amounts.length) > 0 && isAtReservationLimit(queue))
      return false;
    return nodeIndexOf(this.partition).mayReserve(amounts);
  }

  #mayHaveQuota({ budgets }: Queue, shape: Shape): boolean {
    return budgets.every((budget) => mayHaveRoom(budget, shape, this.plan));
  }

  /** Returns its headroom. */
  #enter(queue: Queue): Readonly<Vector> {
    const { plan } = this;
    this.#queue = queue;
    for (let type = 0; type < this.partition.world.types.count; type++) {
      let room = Infinity;
      for (const budget of queue.budgets) if (budget.max.isSet) room = Math.min(room, budget.room(type, false));
      setAmount(this.#headroom, type, room);
    }
    this.#isQuotaPlanned =
      plan.length > 0 &&
      queue.budgets.some((budget) => budget.isQuota && plan.some((start) => start.isChargedTo(budget)));
    return this.#headroom;
  }

  #sumUp(): void {
    this.#openings = openingsBeside(this.plan, this.partition, this.#leastOfAll(), (this.#buffer ??= new Openings()));
    this.#version = this.partition.world.clock.version;
    this.#refusals = 0;
    this.#refusalsToPay = Math.max(2, Math.ceil(this.#openings.size / NODES_PER_REFUSAL));
  }

  #leastOfAll(): Readonly<Vector> {
    return workOf(this.partition.root).least(this.#pass).amounts;
  }
}

/** Each start is planned around those before it, so the last stands for them all. */
function isSamePlan(a: Plan, b: Plan): boolean {
  return a.length === b.length && (a.length === 0 || a[a.length - 1] === b[b.length - 1]);
}
