// The scheduling cycle. Each step runs the passes in order, and the first that finds something to do ends it.
import { ActionSearch } from '../checks/action-search.js';
import type { Job } from '../checks/check.js';
import { checked } from '../checks/table.js';
import { NO_PLAN, timelineOf } from '../ledger/timeline.js';
import type { Partition } from '../model/partition.js';
import { announceBlocked, RESERVED_PASS, SWAP_PASS, type AskClass } from '../pending/classes.js';
import { followDepth, refile, refileAged } from '../pending/filing.js';
import { pendingOf, workOf, type PendingQueue, type QueueWork } from '../pending/pending-queue.js';
import { rerank } from '../pending/ranks.js';
import { BackfillPass } from '../policies/backfill/backfill-pass.js';
import { MainPass } from '../policies/backfill/top-jobs.js';
import { SuccessorPass } from '../policies/gangs/successors.js';
import { PreemptionCache } from '../policies/preemption/cache.js';
import { Rounds } from '../policies/preemption/rounds.js';
import type { WaitReason } from '../public/reasons.js';
import { act, carryOut } from './actions.js';
import { forgetRelaxed } from './constraints.js';
import { chooseLeader } from './gangs.js';
import { dropFutileReservations, dropReservation } from './reservations.js';

/** With more classes than this, recording every reason after each change would cost more than scheduling does. */
const FEW_CLASSES = 64;
const REASONS_AT_A_TIME = 4;

export class Cycle {
  readonly #partition: Partition;
  readonly #reserved: ActionSearch;
  readonly #swaps: ActionSearch;
  readonly #successors: SuccessorPass;
  readonly #main: MainPass;
  readonly #backfill: BackfillPass;
  readonly #rounds: Rounds;
  /** The clock's version and time when reasons were last brought up to date, and where in the list of classes that ended. */
  #explainedAt = -1;
  #explainedTime = 0;
  #nextToExplain = 0;

  constructor(partition: Partition) {
    this.#partition = partition;
    this.#reserved = new ActionSearch(partition, RESERVED_PASS);
    this.#swaps = new ActionSearch(partition, SWAP_PASS);
    this.#successors = new SuccessorPass(partition);
    this.#main = new MainPass(partition);
    this.#backfill = new BackfillPass(partition);
    this.#rounds = partition.stateOf(Rounds);
  }

  /** Returns false when there is nothing to do. */
  step(): boolean {
    const partition = this.#partition;
    if (refileAged(partition)) return true;
    const pending = pendingOf(partition);
    const { clock, stopwatch } = partition.world;
    stopwatch?.start();
    catchUp(partition);
    stopwatch?.lap('application-order');
    if (stopwatch !== undefined) {
      // Queues are put in order as a search reads them, so the way to the first leaf is read here, where it can be timed.
      for (let work: QueueWork | undefined = workOf(partition.root); work !== undefined;) [work] = work.children;
      stopwatch.lap('queue-order');
    }
    // A partition without capacity is not scheduled.
    if (!partition.root.budget.max.isSet) return dropFutileReservations(partition);

    const job = pending.idleAt === clock.version ? undefined : this.#nextJob();
    if (job !== undefined) {
      act(job);
      return true;
    }
    pending.idleAt = clock.version;
    const preemption = this.#rounds.next();
    if (preemption !== undefined) carryOut(preemption);
    return preemption !== undefined || dropFutileReservations(partition) || this.#recordReasons(pending);
  }

  #nextJob(): Job | undefined {
    const job =
      this.#reserved.first(NO_PLAN) ?? this.#swaps.first(NO_PLAN) ?? this.#successors.next() ?? this.#main.next();
    if (job !== undefined) return job;
    const { plan } = timelineOf(this.#partition);
    return plan.length > 0 ? this.#backfill.next(plan) : undefined;
  }

  /** No decision depends on it, and `why` never reads it. Returns whether there is more to record. */
  #recordReasons({ unexplained, classes }: PendingQueue): boolean {
    const { world } = this.#partition;
    let left = FEW_CLASSES;
    for (const askClass of unexplained) {
      if (left-- === 0) return true;
      unexplained.delete(askClass);
      recordReason(askClass);
    }
    if (this.#explainedAt === world.clock.version) return false;
    const elapsedMs = world.clock.now - this.#explainedTime;
    this.#explainedAt = world.clock.version;
    this.#explainedTime = world.clock.now;
    this.#partition.stateOf(PreemptionCache).tidy();
    for (
      left = classes.length > FEW_CLASSES ? Math.min(REASONS_AT_A_TIME, elapsedMs) : classes.length;
      left > 0;
      left--
    ) {
      recordReason(classes[this.#nextToExplain++ % classes.length] as AskClass);
    }
    return false;
  }
}

/** Brings the pending queue up to date with the commands since the last step. */
export function catchUp(partition: Partition): void {
  const pending = pendingOf(partition);
  followDepth(partition);
  fileChangedGangs(partition);
  forgetRelaxed(partition.world);
  rerank(pending);
  pending.catchUp();
}

/** Filing a gang costs a look at every member, so it waits until a burst of changes is over. */
function fileChangedGangs({ changedGangs, world }: Partition): void {
  for (let gang = changedGangs.pop(); gang !== undefined; gang = changedGangs.pop()) {
    const { claimants } = gang;
    const request = claimants.length > 0 ? gang.request : undefined;
    // Room that is claimed for only part of a gang is of no use to it.
    if (request?.count !== claimants.length || !request.asks.every(({ hasClaim }) => hasClaim)) {
      gang.claimants = [];
      claimants.forEach(dropReservation);
    }
    if (gang.hasStopped) gang.pending.forEach(dropReservation);
    gang.hasStopped = gang.isUnfiled = false;
    world.changed?.add(gang.application);
    gang.leader = gang.isRunning ? undefined : chooseLeader(gang);
    if (gang.leader !== undefined) refile(gang.leader);
  }
}

function recordReason(askClass: AskClass): void {
  const { head, leaf } = askClass;
  // A reserved ask is in the main pass too, which speaks for it.
  if (askClass.pass === RESERVED_PASS) return;
  const reason = checked(askClass, timelineOf(leaf.partition).planAhead(head), head).refusal?.reason;
  if (reason === undefined || isSameReason(reason, askClass.reason)) return;
  askClass.setReason(reason);
  announceBlocked(head, reason);
}

function isSameReason(a: WaitReason, b: WaitReason | undefined): boolean {
  for (const field in a) if (a[field as keyof WaitReason] !== b?.[field as keyof WaitReason]) return false;
  return true;
}
