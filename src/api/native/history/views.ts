// Runs and allocations in the API's terms.
import { jobIdOf, type Allocation, type Run } from '../../../history/model.js';
import type { FoundJob, SeenAllocation } from '../../../history/queries/jobs.js';
import type { Amounts } from '../../../resources/quantity.js';
import type { RecordedAllocation, RecordedJob, RecordedJobDetail } from '../types.js';

export function summaryOf(run: Run): RecordedJob {
  return { ...run, id: jobIdOf(run.application, run.tags.namespace), run: run.id };
}

export function detailOf({ run, pod, usedByPod, now, preemptions, latestPreempted }: FoundJob): RecordedJobDetail {
  const latestPreemptions = latestPreempted.flatMap((each) =>
    each.preemptor === null ? [] : [{ ...each.preemptor, at: each.endedAt, task: each.task }],
  );
  return {
    ...summaryOf(run),
    ...(pod && factsOfPod(pod, usedByPod, now)),
    applicationStates: run.states,
    changes: run.changes,
    preemptions,
    latestPreemptions,
  };
}

export function allocationOf(allocation: SeenAllocation): RecordedAllocation {
  return { ...allocation, preemptedFor: allocation.preemptor };
}

function factsOfPod(pod: Allocation, used: Amounts, now: number): Partial<RecordedJob> {
  const { name, priority, askedAt, firstStartedAt: startedAt, endedAt, outcome, exitCode, waits } = pod;
  return {
    id: name ?? '',
    state: outcome === 'replaced' || outcome === 'resized' ? 'succeeded' : (outcome ?? 'running'),
    priority,
    submittedAt: askedAt,
    startedAt,
    endedAt,
    exitCode,
    message: null,
    allocations: 1,
    waitedMs: startedAt - askedAt,
    ranMs: Math.max(0, (endedAt ?? now) - startedAt),
    waits,
    longestWaitMs: startedAt - askedAt,
    longestWaits: waits,
    used,
    lostToPreemption: outcome === 'preempted' ? used : {},
  };
}
