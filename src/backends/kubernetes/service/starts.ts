// When waiting jobs and pods are expected to start.
import { UNNAMED_JOB, wordStart } from '../../../diagnostics/wording/index.js';
import { Forecaster, type Subject as Asked } from '../../../runtime/forecast/index.js';
import type { JobService, StartEstimate } from '../../../runtime/jobs.js';
import type { Parts } from './parts.js';
import type { Subject } from './views.js';

export function startGiver(parts: Parts): NonNullable<JobService['starts']> {
  const { runtime, finder } = parts;
  // The pod that a controller makes in place of a preempted one is a later arrival.
  const forecaster = new Forecaster(runtime, { requeues: false, asksByKey: true });
  return async (caller, jobs, patienceMs) => {
    const asked: (Asked & { readonly id: string })[] = [];
    for (const { id } of jobs) {
      const subject = await finder.find(caller, id);
      if (subject !== undefined) asked.push({ id, ...inEngine(parts, subject) });
    }
    const outlooks = await forecaster.outlooksOf(asked, patienceMs);

    const blockers = [...outlooks.values()].flatMap((each) => (each.kind === 'unknown' ? (each.blocker ?? []) : []));
    const nameOf = await finder.namer(caller, blockers);
    const starts = new Map<string, StartEstimate>();
    for (const [{ id }, outlook] of outlooks) {
      const shown =
        outlook.kind === 'unknown' && outlook.blocker !== undefined
          ? { ...outlook, blocker: nameOf(outlook.blocker) ?? UNNAMED_JOB }
          : outlook;
      starts.set(id, wordStart(id, shown, { now: runtime.now() }));
    }
    return starts;
  };
}

/** A member of a gang with placeholders has no ask yet, and starts once they all have. */
function inEngine({ taskOf }: Parts, { job, only }: Subject): Asked {
  const uid = only?.pod.uid;
  return { application: job.id, key: uid && taskOf(uid)?.hold?.kind !== 'gang' ? uid : undefined };
}
