// Preemption in a deep backlog. Letting each of 100,000 jobs try every 15 s would take all the engine's time, so the
// leaves are searched in rounds, which skip every job that is too large for what the other queues could give.
import { emptyVector, setAmount, type Vector } from '../../../resources/vector.js';
import { checked } from '../../checks/table.js';
import { timelineOf } from '../../ledger/timeline.js';
import type { Ask } from '../../model/ask.js';
import { RETRY_INTERVAL_MS } from '../../model/clock.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { firstAttemptAt } from '../../pending/attempt-times.js';
import { MAIN_PASS, Trait, type AskClass, type Shape } from '../../pending/classes.js';
import type { Position } from '../../pending/order.js';
import { pendingOf, PendingSearch, workOf, type QueueWork } from '../../pending/pending-queue.js';
import { positionOf } from '../../pending/ranks.js';
import type { Timer } from '../../structures/deadlines.js';
import { attempt, type Preemption } from './attempt.js';
import { unclaimedGuarantee } from './guarantees.js';
import { OfferCache, type Offers } from './offers.js';

/** After this many failed attempts a leaf's round ends, and its next one goes on behind them. */
const MOST_FAILURES = 32;

/** After this many successes in a row, attempts are made without first summing up the offers. */
const STREAK = 3;

/** A search of one leaf that takes several rounds. */
interface Sweep {
  /** The clock's version when its first round was cut short, and Infinity until then. */
  readonly version: number;
  readonly failed: Set<AskClass> | undefined;
}

export class Rounds {
  lastAt = -Infinity;
  /** Only wakes the engine. */
  #timer: Timer | undefined = undefined;
  readonly #partition: Partition;
  /** While one leaf succeeds with each attempt, as when it takes its guarantee back, offers would only cost time. */
  #successes = 0;
  /** These leaves are owed the next round even if nothing changes. */
  readonly #sweeps = new Map<Queue, Sweep>();

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  /** The next preemption, if a round is due and finds one. */
  next(): Preemption | undefined {
    const { root, queues, world } = this.#partition;
    const { clock } = world;
    const { dueLeaves, isDeep } = pendingOf(this.#partition);
    if (!isDeep || !this.#partition.mayPreempt) {
      if (dueLeaves.size > 0) dueLeaves.clear();
      if (this.#sweeps.size > 0) this.#sweeps.clear();
      return undefined;
    }
    if (this.#isNextOwed() && clock.now >= this.lastAt + RETRY_INTERVAL_MS) {
      const hasChanged = clock.changedAt >= this.lastAt;
      this.lastAt = clock.now;
      for (const leaf of this.#sweeps.keys()) if (!mayPreemptIn(leaf)) this.#sweeps.delete(leaf);
      for (const leaf of hasChanged ? queues.values() : this.#sweeps.keys())
        if (mayPreemptIn(leaf)) dueLeaves.add(leaf);
    }
    const found = dueLeaves.size > 0 ? this.#firstIn(workOf(root), dueLeaves) : undefined;
    if (this.#isNextOwed()) this.#wakeForNext();
    if (found === undefined && dueLeaves.size > 0) dueLeaves.clear();
    return found;
  }

  #wakeForNext(): void {
    const { clock } = this.#partition.world;
    // A leaf's own round, which an ask's delay has brought about, may be cut short long after the last common one.
    if (this.lastAt + RETRY_INTERVAL_MS <= clock.now) this.lastAt = clock.now;
    const at = this.lastAt + RETRY_INTERVAL_MS;
    if (this.#timer?.at !== at) this.#timer = clock.set(at, () => undefined, undefined);
  }

  #isNextOwed(): boolean {
    return this.#partition.world.clock.changedAt >= this.lastAt || this.#sweeps.size > 0;
  }

  #firstIn(work: QueueWork, due: Set<Queue>): Preemption | undefined {
    const { queue } = work;
    if (due.has(queue) && mayPreemptIn(queue)) {
      const { version } = queue.partition.world.clock;
      const sweep = this.#sweeps.get(queue) ?? NEW_SWEEP;
      const search = new RoundSearch(queue, sweep.failed, this.#successes < STREAK);
      work.searchOwn(search, MAIN_PASS);
      this.#successes = search.preemption !== undefined && search.failures === 0 ? this.#successes + 1 : 0;
      if (search.preemption !== undefined) return search.preemption;
      if (search.failures >= MOST_FAILURES)
        this.#sweeps.set(queue, { failed: search.failed, version: Math.min(sweep.version, version) });
      // A job that failed in an earlier round of the sweep may succeed after what has changed since.
      else if (sweep.version < version) this.#sweeps.set(queue, NEW_SWEEP);
      else this.#sweeps.delete(queue);
    }
    due.delete(queue);
    for (const child of due.size > 0 ? work.children : []) {
      const found = this.#firstIn(child, due);
      if (found !== undefined) return found;
    }
    return undefined;
  }
}

const NEW_SWEEP: Sweep = { version: Infinity, failed: undefined };

function mayPreemptIn(leaf: Queue): boolean {
  const { classes, passes } = workOf(leaf);
  return leaf.mayPreempt && classes.size > 0 && passes[MAIN_PASS].classes > 0;
}

/** Looks for the first job of one leaf whose attempt succeeds. */
class RoundSearch extends PendingSearch {
  preemption: Preemption | undefined = undefined;
  failures = 0;
  failed: Set<AskClass> | undefined;
  #usesOffers: boolean;
  #offers: Offers | undefined = undefined;
  /** What is left of the leaf's own guarantee, where that alone bounds what it may take. */
  readonly #guarantee: Vector;
  /** A single task takes no victim that is larger than that. These offers are made once an attempt has failed. */
  #toTasks: Offers | undefined = undefined;
  /** Of what runs in a leaf that preempts by priority. Offers do not bound what such a leaf may take. */
  readonly #lowestPriority: number;

  constructor(leaf: Queue, failed: Set<AskClass> | undefined, usesOffers: boolean) {
    super();
    this.#usesOffers = usesOffers;
    this.#guarantee = emptyVector();
    for (let type = 0; type < leaf.partition.world.types.count; type++)
      setAmount(this.#guarantee, type, leaf.children.size > 0 ? Infinity : unclaimedGuarantee(leaf, type));
    this.failed = failed;
    const running = leaf.settings.preemptsByPriority ? leaf.allocations : [];
    this.#lowestPriority = running.reduce((least, { priority }) => Math.min(least, priority), Infinity);
  }

  admits(leaf: Queue, shape: Shape): boolean {
    if (leaf.settings.preemptsByPriority) {
      const mayClaim = leaf.isUnderGuarantee && shape.isWithin(this.#guarantee);
      return this.failures < MOST_FAILURES && (mayClaim || shape.priority > this.#lowestPriority);
    }
    return (
      this.failures < MOST_FAILURES &&
      shape.isWithin(this.#guarantee) &&
      this.#offersTo(leaf, shape)?.admit(shape) !== false
    );
  }

  accept(askClass: AskClass): Position | undefined {
    const { leaf, purpose, shape } = askClass;
    const ask = this.failed?.has(askClass) ? undefined : firstToAttempt(askClass);
    const position = ask && positionOf(ask);
    if (ask === undefined || position === undefined || !this.isBetter(shape, position)) return undefined;
    const job = checked(askClass, timelineOf(leaf.partition).planAhead(ask), ask);
    if (job.refusal?.invitesPreemption !== true) return undefined;
    const preemption = attempt(job, this.#offersTo(leaf, shape)?.nodesFor(shape));
    this.preemption = preemption ?? this.preemption;
    if (preemption !== undefined) return position;
    this.failures++;
    (this.failed ??= new Set()).add(askClass);
    this.#usesOffers = true;
    this.#offersTo(leaf, shape);
    if (purpose !== 'gang' && !leaf.settings.preemptsByPriority)
      this.#toTasks ??= leaf.partition.stateOf(OfferCache).within(this.#guarantee);
    return undefined;
  }

  #offersTo({ partition, settings }: Queue, { traits }: Shape): Offers | undefined {
    if (settings.preemptsByPriority) return undefined;
    if (this.#usesOffers) this.#offers ??= partition.stateOf(OfferCache).offers;
    return ((traits & Trait.isGang) === 0 ? this.#toTasks : undefined) ?? this.#offers;
  }
}

/** The asks of one group have the same rights, so its oldest is its first. */
function firstToAttempt(askClass: AskClass): Ask | undefined {
  const { now } = askClass.leaf.partition.world.clock;
  if (firstAttemptAt(askClass.head) === Infinity) return undefined;
  for (const { head } of askClass.inOrder()) if (firstAttemptAt(head) <= now) return head;
  return undefined;
}
