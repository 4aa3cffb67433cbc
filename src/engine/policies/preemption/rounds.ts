// Preemption in a deep backlog. Letting each of 100,000 jobs try every 15 s would take all the engine's time, so the
// leaves are searched in rounds, which skip every job that is too large for what the other queues could give.
import { amountIn } from '../../../resources/vector.js';
import { Job } from '../../checks/check.js';
import { firstRefusal } from '../../checks/table.js';
import { foreignLeavingFrom } from '../../ledger/evictable.js';
import { Openings } from '../../ledger/openings.js';
import { timelineOf } from '../../ledger/timeline.js';
import type { Ask } from '../../model/ask.js';
import { RETRY_INTERVAL_MS } from '../../model/clock.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { MAIN_PASS, type AskClass, type Shape } from '../../pending/classes.js';
import { firstAttemptAt, positionOf } from '../../pending/filing.js';
import type { Position } from '../../pending/order.js';
import { pendingOf, PendingSearch, workOf, type QueueWork } from '../../pending/pending-queue.js';
import type { Timer } from '../../structures/deadlines.js';
import { attempt, type Preemption } from './attempt.js';
import { possibleDonors, unusedGuarantee } from './guarantees.js';

/** After this many failed attempts a leaf's round ends, and its next one goes on behind them. */
const MOST_FAILURES = 32;

export class Rounds {
  lastAt = -Infinity;
  /** Only wakes the engine. */
  timer: Timer | undefined = undefined;
  readonly #partition: Partition;
  /** For each leaf whose last round was cut short, the classes that have failed since one was not. */
  readonly #failed = new WeakMap<Queue, WeakSet<AskClass>>();

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  /** The next preemption, if a round is due and finds one. */
  next(): Preemption | undefined {
    const { root, queues, world } = this.#partition;
    const { clock } = world;
    const { dueLeaves, isDeep } = pendingOf(this.#partition);
    if (!isDeep || !this.#partition.hasGuarantees) {
      if (dueLeaves.size > 0) dueLeaves.clear();
      return undefined;
    }
    if (clock.changedAt >= this.lastAt && clock.now >= this.lastAt + RETRY_INTERVAL_MS) {
      this.lastAt = clock.now;
      for (const queue of queues.values())
        if (queue.isUnderGuarantee && workOf(queue).classes.size > 0) dueLeaves.add(queue);
    }
    if (clock.changedAt >= this.lastAt) this.wakeForNext();
    const found = dueLeaves.size > 0 ? this.#firstIn(workOf(root), dueLeaves, new Map()) : undefined;
    if (found === undefined) dueLeaves.clear();
    return found;
  }

  wakeForNext(): void {
    const at = this.lastAt + RETRY_INTERVAL_MS;
    if (this.timer?.at !== at) this.timer = this.#partition.world.clock.set(at, () => undefined, undefined);
  }

  #firstIn(work: QueueWork, due: Set<Queue>, offers: Map<string, Openings>): Preemption | undefined {
    const { queue } = work;
    if (due.has(queue) && queue.isUnderGuarantee && work.passes[MAIN_PASS].classes > 0) {
      const search = new RoundSearch(work, this.#failed.get(queue) ?? new WeakSet(), offers);
      work.searchOwn(search, MAIN_PASS);
      if (search.preemption !== undefined) return search.preemption;
      if (search.failures < MOST_FAILURES) this.#failed.delete(queue);
      else this.#failed.set(queue, search.failed);
    }
    due.delete(queue);
    for (const child of due.size > 0 ? work.children : []) {
      const found = this.#firstIn(child, due, offers);
      if (found !== undefined) return found;
    }
    return undefined;
  }
}

/** Looks for the first job of one leaf whose attempt succeeds. */
class RoundSearch extends PendingSearch {
  preemption: Preemption | undefined = undefined;
  failures = 0;
  readonly failed: WeakSet<AskClass>;
  readonly #work: QueueWork;
  /** By the donors that they are for, so that leaves can share them. */
  readonly #known: Map<string, Openings>;
  #offers: Openings | undefined = undefined;

  constructor(work: QueueWork, failed: WeakSet<AskClass>, known: Map<string, Openings>) {
    super();
    this.#work = work;
    this.failed = failed;
    this.#known = known;
  }

  admits(leaf: Queue, { amounts, count }: Shape): boolean {
    if (this.failures >= MOST_FAILURES) return false;
    for (const type of leaf.children.size === 0 ? leaf.guaranteed.types : []) {
      const amount = count * amountIn(amounts, type);
      if (amount > 0 && amount > unusedGuarantee(leaf, type) - leaf.budget.claimed.of(type)) return false;
    }
    return this.#offers?.admit(amounts, count, 0) ?? true;
  }

  accept(askClass: AskClass): Position | undefined {
    const ask = this.failed.has(askClass) ? undefined : firstToAttempt(askClass);
    const position = ask && positionOf(ask);
    if (ask === undefined || position === undefined || !this.isBetter(askClass.shape, position)) return undefined;
    const job = new Job(ask, askClass.purpose, timelineOf(askClass.leaf.partition).planAhead(ask), askClass.nodeSearch);
    job.refusal = firstRefusal(job);
    if (job.refusal?.invitesPreemption !== true) return undefined;
    const preemption = attempt(job);
    if (preemption !== undefined) {
      this.preemption = preemption;
      return position;
    }
    this.failures++;
    this.failed.add(askClass);
    this.#offers ??= this.#offersTo(askClass.leaf);
    return undefined;
  }

  /** Each node's room if everything went that any job of the leaf might take. */
  #offersTo(leaf: Queue): Openings {
    const { partition } = leaf;
    const donors = new Set(possibleDonors(leaf));
    const key = Array.from(donors, ({ path }) => path).join();
    const offers = this.#known.get(key) ?? new Openings(partition.world.types.count);
    if (this.#known.has(key)) return offers;
    this.#known.set(key, offers);
    for (const node of partition.nodes.values()) {
      if (node.drained) continue;
      const room = node.room.copy();
      for (const allocation of node.allocations) {
        if (allocation.termination === 'under-way' || donors.has(allocation.application.leaf))
          room.giveBack(allocation.size);
      }
      for (const { size } of node.hasForeign ? foreignLeavingFrom(node) : []) room.giveBack(size);
      offers.add(room.free);
    }
    partition.world.noteNodesRead(partition.nodes.size);
    return offers;
  }
}

/** The asks of one group have the same rights, so its oldest is its first. */
function firstToAttempt(askClass: AskClass): Ask | undefined {
  const { now } = askClass.leaf.partition.world.clock;
  if (firstAttemptAt(askClass.head) === Infinity) return undefined;
  for (const { head } of askClass.inOrder()) if (firstAttemptAt(head) <= now) return head;
  return undefined;
}
