// Runs and allocations in the API's terms.
import { jobIdOf, type Allocation, type Run } from '../../../history/model.js';
import type { FoundJob, SeenAllocation } from '../../../history/queries/jobs.js';
import { Totals } from '../../../history/totals.js';
import type { RecordedAllocation, RecordedJob, RecordedJobDetail } from '../types.js';

export function summaryOf(run: Run): RecordedJob {
  const { id, application, tags, outcome, startedAt } = run;
  const state = outcome ?? (startedAt === null ? 'waiting' : 'running');
  return { ...run, id: jobIdOf(application, tags.namespace), run: id, state };
}

export function detailOf({ run, pod, preemptions, latestPreempted }: FoundJob): RecordedJobDetail {
  const latestPreemptions = latestPreempted.flatMap((each) =>
    each.preemptor === null ? [] : [{ ...each.preemptor, at: each.endedAt, task: each.task }],
  );
  return {
    ...summaryOf(run),
    ...(pod && factsOfPod(pod)),
    applicationStates: run.states,
    preemptions,
    latestPreemptions,
  };
}

export function allocationOf(allocation: SeenAllocation): RecordedAllocation {
  return { ...allocation, preemptedFor: allocation.preemptor };
}

function factsOfPod(pod: Allocation): Partial<RecordedJob> {
  const { name, resources, priority, askedAt, startedAt, endedAt, outcome, exitCode, waits } = pod;
  const used = new Totals().addHeld(resources, (endedAt ?? Date.now()) - startedAt).toAmounts();
  return {
    id: name ?? '',
    state: outcome === 'replaced' ? 'succeeded' : (outcome ?? 'running'),
    priority,
    submittedAt: askedAt,
    startedAt,
    endedAt,
    exitCode,
    message: null,
    allocations: 1,
    waitedMs: startedAt - askedAt,
    waits,
    used,
    lostToPreemption: outcome === 'preempted' ? used : {},
  };
}
