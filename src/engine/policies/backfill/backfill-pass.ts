// The backfill pass: the jobs behind the top jobs take the room that the plan leaves.
import { ActionSearch } from '../../checks/action-search.js';
import type { Job } from '../../checks/check.js';
import { decide } from '../../checks/table.js';
import { timelineOf, type Plan } from '../../ledger/timeline.js';
import { byUrgency } from '../../model/ask.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { MAIN_PASS, type AskClass } from '../../pending/classes.js';
import { groupsOf } from '../../pending/filing.js';
import type { Position } from '../../pending/order.js';
import { fitsGuarantee, unclaimedGuarantee } from '../preemption/guarantees.js';

export class BackfillPass {
  readonly #partition: Partition;
  readonly #guaranteed: ActionSearch;
  readonly #any: ActionSearch;

  constructor(partition: Partition) {
    this.#partition = partition;
    this.#guaranteed = new GuaranteedSearch(partition, MAIN_PASS);
    this.#any = new ActionSearch(partition, MAIN_PASS);
    this.#guaranteed.isBackfill = this.#any.isBackfill = true;
  }

  next(plan: Plan): Job | undefined {
    const awaited = plan.some((start) => start.awaited.size > 0) ? firstAwaited(plan) : undefined;
    return (
      awaited ?? (this.#partition.hasGuarantees ? this.#guaranteed.first(plan) : undefined) ?? this.#any.first(plan)
    );
  }
}

/** Jobs that fit in their leaf's own guarantee go first. Any other that took the room would soon be preempted for them. */
class GuaranteedSearch extends ActionSearch {
  protected override get gains(): number {
    return this.partition.gains + this.partition.terminations;
  }

  protected override headroomOf(queue: Queue, type: number): number {
    const guarantee = queue.children.size > 0 ? Infinity : queue.guaranteed.isSet ? unclaimedGuarantee(queue, type) : 0;
    return Math.min(guarantee, super.headroomOf(queue, type));
  }

  override accept(askClass: AskClass): Position | undefined {
    const { leaf, head } = askClass;
    this.isFiltering = true;
    return leaf.guaranteed.isSet && fitsGuarantee(leaf, head.demand) ? super.accept(askClass) : undefined;
  }
}

/** A top job that waits for a driver to end would wait for ever if it kept that driver's tasks from starting. */
function firstAwaited(plan: Plan): Job | undefined {
  const applications = [...new Set(plan.flatMap(({ awaited }) => [...awaited]))].sort(
    (a, b) => a.sequence - b.sequence,
  );
  for (const application of applications) {
    const groups = [...groupsOf(application)].filter(({ askClass }) => askClass.pass === MAIN_PASS);
    for (const { askClass, head } of groups.sort((a, b) => byUrgency(a.head, b.head))) {
      const job = decide(askClass, timelineOf(application.partition).planAhead(head), head);
      if (job.action === 'start') return job;
    }
  }
  return undefined;
}
