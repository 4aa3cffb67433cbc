// Finds the first job that can act, without putting the thousands that cannot through the checks.
import { emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { openingsBeside, type Openings } from '../ledger/openings.js';
import type { Plan } from '../ledger/timeline.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import { Trait, type AskClass, type Pass, type Shape } from '../pending/classes.js';
import type { Position } from '../pending/order.js';
import { pendingOf, PendingSearch, workOf } from '../pending/pending-queue.js';
import type { Job } from './check.js';
import { mayHaveRoom } from './limits.js';
import { decide } from './table.js';

/** The traits of jobs that can act with no room at all. */
const NEEDS_NO_ROOM = Trait.attemptIsDue | Trait.swaps | Trait.mayBackOff;
/** Summing up this many nodes costs about as much as one check that fails. */
const NODES_PER_REFUSAL = 8;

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
  /** The clock's version when they were made. Later starts make them too hopeful. */
  #version = -1;
  /** The queue that is being searched, the room under its limits, and whether a top job needs some of that. */
  #queue: Queue | undefined = undefined;
  readonly #headroom = emptyVector();
  #isQuotaPlanned = false;
  #refusals = 0;
  #refusalsToPay = 2;

  constructor(partition: Partition, pass: Pass) {
    super();
    this.partition = partition;
    this.#pass = pass;
  }

  /** In order of service. */
  first(plan: Plan): Job | undefined {
    const root = workOf(this.partition.root);
    if (root.passes[this.#pass].classes === 0) return undefined;
    this.begin(plan);
    root.search(this, this.#pass);
    return this.end();
  }

  begin(plan: Plan): void {
    const { partition } = this;
    if (this.#gains !== this.gains || this.plan.length !== plan.length || this.plan.at(-1) !== plan.at(-1)) {
      this.#gains = this.gains;
      this.stamp = pendingOf(partition).stamps++;
      // If the last search needed the summary, this one probably will.
      const isDeep = this.#openings !== undefined && this.#refusalsToPay < pendingOf(partition).classes.length;
      this.isFiltering = isDeep;
      this.#openings = undefined;
      this.#refusals = isDeep ? this.#refusalsToPay : 0;
    }
    if (this.#openings !== undefined && !this.#openings.isValidFor(this.#leastOfAll)) this.#openings = undefined;
    this.plan = plan;
    this.found = this.foundShape = this.job = this.#queue = undefined;
  }

  end(): Job | undefined {
    pendingOf(this.partition).moveRefused(this);
    return this.job;
  }

  admits(queue: Queue, shape: Shape): boolean {
    const { traits, amounts } = shape;
    if (!this.isFiltering || (traits & NEEDS_NO_ROOM) !== 0) return true;
    if (queue !== this.#queue) this.#enter(queue);
    const isPlain = (traits & (Trait.hasOwnNode | Trait.hasClaim)) === 0;
    if (isPlain && !shape.isWithin(this.#headroom)) return false;
    if ((!isPlain || this.#isQuotaPlanned) && !queue.budgets.every((budget) => mayHaveRoom(budget, shape, this.plan)))
      return false;
    if (!isPlain || this.#openings === undefined) return true;
    if ((traits & Trait.mayReserve) !== 0 && this.plan.length === 0 && nodeIndexOf(this.partition).mayReserve(amounts))
      return true;
    return this.#openings.admit(amounts, shape.count, shape.durationMs);
  }

  accept(askClass: AskClass): Position | undefined {
    if (this.isBackfill && askClass.head.isTopJob) return undefined;
    const job = decide(askClass, this.plan);
    if (job.action === undefined) return this.passOver(askClass, job);
    this.job = job;
    return askClass;
  }

  protected passOver(askClass: AskClass, { refusal, ask, purpose }: Job): undefined {
    if (refusal?.blocker !== undefined) this.refused.push([askClass, refusal.blocker]);
    else if (purpose === 'gang' && ask.gang?.request?.dependsOnOrder === true) this.doubts++;
    this.#refusals += askClass.shape.count;
    this.isFiltering ||= this.#refusals > 1;
    const { version } = this.partition.world.clock;
    const isAboutNodes = refusal?.blocker === undefined && refusal?.reason.kind !== 'resource-limit';
    if (
      isAboutNodes &&
      this.#refusals >= this.#refusalsToPay &&
      (this.#openings === undefined || version !== this.#version)
    ) {
      this.#openings = openingsBeside(this.plan, this.partition, this.#leastOfAll);
      this.#version = version;
      this.#refusals = 0;
      this.#refusalsToPay = Math.max(2, this.#openings.size / NODES_PER_REFUSAL);
    }
    return undefined;
  }

  /** While it stays the same, so does every refusal. */
  protected get gains(): number {
    return this.partition.gains;
  }

  /** The most of the type that a job of the queue may need. */
  protected headroomOf({ budgets }: Queue, type: number): number {
    let room = Infinity;
    for (const budget of budgets) if (budget.max.isSet) room = Math.min(room, budget.room(type, false));
    return room;
  }

  #enter(queue: Queue): void {
    this.#queue = queue;
    for (let type = 0; type < this.partition.world.types.count; type++)
      setAmount(this.#headroom, type, this.headroomOf(queue, type));
    this.#isQuotaPlanned =
      this.plan.length > 0 &&
      queue.budgets.some((budget) => budget.isQuota && this.plan.some((start) => start.isChargedTo(budget)));
  }

  get #leastOfAll(): Readonly<Vector> {
    return workOf(this.partition.root).least(this.#pass).amounts;
  }
}
