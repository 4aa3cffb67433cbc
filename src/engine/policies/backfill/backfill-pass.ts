// The backfill pass: the jobs behind the top jobs take the room that the plan leaves.
import { emptyVector, setAmount } from '../../../resources/vector.js';
import { ActionSearch } from '../../checks/action-search.js';
import type { Job } from '../../checks/check.js';
import { decideAlone } from '../../checks/table.js';
import { timelineOf, type Plan } from '../../ledger/timeline.js';
import { byUrgency, type Ask } from '../../model/ask.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { MAIN_PASS, type AskClass, type Shape } from '../../pending/classes.js';
import { groupsOf } from '../../pending/groups.js';
import type { Position } from '../../pending/order.js';
import { fitsGuarantee, unclaimedGuarantee } from '../preemption/guarantees.js';

export class BackfillPass extends ActionSearch {
  /** Set while only the jobs that fit in their leaf's own guarantee are wanted. */
  #wantsGuaranteed = false;
  /** The leaf that was last looked at for that, and what is left of its guarantee. */
  #leaf: Queue | undefined = undefined;
  readonly #guarantee = emptyVector();

  constructor(partition: Partition) {
    super(partition, MAIN_PASS);
    this.isBackfill = true;
  }

  next(plan: Plan): Job | undefined {
    const awaited = plan.some((start) => start.awaited.size > 0) ? firstAwaited(plan) : undefined;
    if (awaited !== undefined) return awaited;
    const first = this.first(plan);
    if (first === undefined || isGuaranteed(first.ask) || !this.partition.hasGuarantees) return first;
    // A job that fits in its guarantee goes first, since any other that took the room would soon be preempted for it.
    this.#wantsGuaranteed = true;
    const guaranteed = this.first(plan);
    this.#wantsGuaranteed = false;
    this.#leaf = undefined;
    return guaranteed ?? first;
  }

  override admits(queue: Queue, shape: Shape): boolean {
    if (!this.#wantsGuaranteed || queue.children.size > 0) return super.admits(queue, shape);
    for (let type = 0; queue !== this.#leaf && type < this.partition.world.types.count; type++) {
      setAmount(this.#guarantee, type, queue.guaranteed.isSet ? unclaimedGuarantee(queue, type) : 0);
    }
    this.#leaf = queue;
    if (shape.isWithin(this.#guarantee)) return super.admits(queue, shape);
    this.doubts++;
    return false;
  }

  override accept(askClass: AskClass): Position | undefined {
    if (askClass.head.isTopJob) return undefined;
    if (!this.#wantsGuaranteed || isGuaranteed(askClass.head)) return super.accept(askClass);
    this.doubts++;
    return undefined;
  }
}

function isGuaranteed({ application: { leaf }, demand }: Ask): boolean {
  return leaf.guaranteed.isSet && fitsGuarantee(leaf, demand);
}

/** A top job that waits for a driver to end would wait for ever if it kept that driver's tasks from starting. */
function firstAwaited(plan: Plan): Job | undefined {
  const applications = [...new Set(plan.flatMap(({ awaited }) => [...awaited]))].sort(
    (a, b) => a.sequence - b.sequence,
  );
  for (const application of applications) {
    const groups = [...groupsOf(application)].filter(({ askClass }) => askClass.pass === MAIN_PASS);
    for (const { askClass, head } of groups.sort((a, b) => byUrgency(a.head, b.head))) {
      const job = decideAlone(askClass, timelineOf(application.partition).planAhead(head), head);
      if (job.action === 'start') return job;
    }
  }
  return undefined;
}
