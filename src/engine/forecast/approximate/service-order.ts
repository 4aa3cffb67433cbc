// The order in which a backlog is served, by weighted fair queueing. The scheduler gives the next turn to the queue or
// user with the lowest share, so over time each gets work done in proportion to its weight.
import { amountIn, emptyVector, setAmount, type Vector } from '../../../resources/vector.js';
import { Heap, type HeapItem, type Order } from '../../structures/heap.js';
import { finite, type Job } from './job.js';

type Member = Flow | Job;

interface FlowRules {
  readonly sortByPriority: boolean;
  readonly priorityFence?: boolean;
  readonly priorityOffset?: number;
}

const BY_SERVICE = {
  isBefore: (a: Member, b: Member): boolean =>
    (a.served - b.served || a.submittedAt - b.submittedAt || a.sequence - b.sequence) < 0,
};
const BY_PRIORITY = {
  isBefore: (a: Member, b: Member): boolean =>
    a.priority === b.priority ? BY_SERVICE.isBefore(a, b) : a.priority > b.priority,
};

/** A priority queue for items that nearly all come in order, which a list serves much quicker than a heap. */
export class MostlySorted<Item extends HeapItem> {
  first: Item | undefined = undefined;
  readonly #order: Order<Item>;
  readonly #inOrder: Item[] = [];
  readonly #outOfOrder: Heap<Item>;
  #taken = 0;

  constructor(order: Order<Item>) {
    this.#order = order;
    this.#outOfOrder = new Heap(order);
  }

  add(item: Item): void {
    const last = this.#inOrder.at(-1);
    if (last === undefined || this.#order.isBefore(last, item)) this.#inOrder.push(item);
    else this.#outOfOrder.add(item);
    this.#findFirst();
  }

  take(): Item | undefined {
    const { first } = this;
    if (first === undefined) return undefined;
    if (first === this.#outOfOrder.top) this.#outOfOrder.remove(first);
    else this.#taken++;
    this.#findFirst();
    return first;
  }

  #findFirst(): void {
    this.first = earlier(this.#inOrder.at(this.#taken), this.#outOfOrder.top, this.#order);
  }
}

function earlier<Item>(a: Item | undefined, b: Item | undefined, order: Order<Item>): Item | undefined {
  return a === undefined || (b !== undefined && order.isBefore(b, a)) ? b : a;
}

/** A queue, a user or an application, with the jobs or smaller flows that compete in it. */
export class Flow {
  heapIndex = 0;
  /** These three are those of the job that it serves next. */
  priority = 0;
  submittedAt = 0;
  sequence = 0;
  /** For how many milliseconds it has had its whole weight, of the resource for which that is longest. */
  served: number;
  readonly #parent: Flow | undefined;
  readonly #rules: FlowRules;
  readonly #weights: Readonly<Vector>;
  readonly #servedBefore: number;
  readonly #servedByType = emptyVector();
  readonly #order: typeof BY_SERVICE;
  readonly #jobs: MostlySorted<Job>;
  /** Those that have a job left. */
  readonly #flows: Heap<Flow>;
  #first: Member | undefined = undefined;

  constructor(parent: Flow | undefined, rules: FlowRules, weights: Readonly<Vector>, servedBefore = 0) {
    this.#parent = parent;
    this.#rules = rules;
    this.#weights = weights;
    this.served = this.#servedBefore = servedBefore;
    const order = (this.#order = rules.sortByPriority ? BY_PRIORITY : BY_SERVICE);
    this.#jobs = new MostlySorted<Job>(order);
    this.#flows = new Heap<Flow>(order);
  }

  get next(): Job | undefined {
    return this.#first instanceof Flow ? this.#first.next : this.#first;
  }

  add(job: Job): void {
    this.#jobs.add(job);
    if (this.#jobs.first === job) this.#refresh();
  }

  /** Counts work that runs already. */
  charge(job: Job): void {
    this.#count(job);
    this.#refresh();
    this.#parent?.charge(job);
  }

  /** Removes the job that is served next. */
  take(isCounted: boolean): Job | undefined {
    const first = this.#first;
    const job = first instanceof Flow ? first.take(isCounted) : this.#jobs.take();
    if (job === undefined) return undefined;
    if (isCounted) this.#count(job);
    this.#takePlace();
    return job;
  }

  #count({ demand, likelyMs }: Job): void {
    for (let type = 0; type < demand.length; type++) {
      const weight = amountIn(this.#weights, type);
      if (weight === 0) continue;
      const work = amountIn(demand, type) * finite(likelyMs);
      const served = amountIn(this.#servedByType, type) + work / weight;
      setAmount(this.#servedByType, type, served);
      this.served = Math.max(this.served, this.#servedBefore + served);
    }
  }

  #refresh(): void {
    this.#takePlace();
    if (this.#parent !== undefined) this.#parent.#refresh();
  }

  /** Finds its first member, and moves to the place among its siblings that this member gives it. */
  #takePlace(): void {
    const wasListed = this.#first !== undefined;
    const first = (this.#first = earlier<Member>(this.#jobs.first, this.#flows.top, this.#order));
    const siblings = this.#parent && this.#parent.#flows;
    if (first === undefined) {
      if (wasListed) siblings?.remove(this);
      return;
    }
    this.priority = (this.#rules.priorityFence ? 0 : first.priority) + (this.#rules.priorityOffset ?? 0);
    this.submittedAt = first.submittedAt;
    this.sequence = first.sequence;
    if (wasListed) siblings?.update(this);
    else siblings?.add(this);
  }
}
