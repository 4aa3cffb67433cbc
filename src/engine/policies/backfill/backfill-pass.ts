// The backfill pass: the jobs behind the top jobs take the room that the plan leaves.
import { ActionSearch } from '../../checks/action-search.js';
import type { Job } from '../../checks/check.js';
import { decide } from '../../checks/table.js';
import { NO_PLAN, type Plan } from '../../ledger/timeline.js';
import { byUrgency } from '../../model/ask.js';
import type { Partition } from '../../model/partition.js';
import { MAIN_PASS } from '../../pending/classes.js';
import { groupsOf } from '../../pending/filing.js';

export class BackfillPass {
  readonly #search: ActionSearch;

  constructor(partition: Partition) {
    this.#search = new ActionSearch(partition, MAIN_PASS);
    this.#search.isBackfill = true;
  }

  next(plan: Plan): Job | undefined {
    return (plan.some(({ awaited }) => awaited.size > 0) ? firstAwaited(plan) : undefined) ?? this.#search.first(plan);
  }
}

/** A top job that waits for a driver to end would wait for ever if it kept that driver's tasks from starting. */
function firstAwaited(plan: Plan): Job | undefined {
  const applications = [...new Set(plan.flatMap(({ awaited }) => [...awaited]))].sort(
    (a, b) => a.sequence - b.sequence,
  );
  for (const application of applications) {
    const groups = [...groupsOf(application)].filter(
      ({ askClass, head }) => askClass.pass === MAIN_PASS && !head.isTopJob,
    );
    for (const { askClass, head } of groups.sort((a, b) => byUrgency(a.head, b.head))) {
      const job = decide(askClass, NO_PLAN, head);
      if (job.action === 'start') return job;
    }
  }
  return undefined;
}
