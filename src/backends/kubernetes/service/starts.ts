// When waiting jobs and pods are expected to start.
import { UNNAMED_JOB, wordStart } from '../../../diagnostics/wording/index.js';
import { Forecaster, type Subject as Asked } from '../../../runtime/forecast/index.js';
import type { JobService, StartEstimate } from '../../../jobs/service.js';
import type { Parts } from './parts.js';
import type { Subject } from '../jobs/views.js';

export function startGiver(parts: Parts): NonNullable<JobService['starts']> {
  const { runtime, finder } = parts;
  // The pod that a controller makes in place of a preempted one is a later arrival.
  const forecaster = new Forecaster(runtime, { requeues: false, asksByKey: true });
  return async (caller, jobs) => {
    const asked: (Asked & { readonly id: string })[] = [];
    for (const { id } of jobs) {
      const subject = await finder.find(caller, id);
      if (subject !== undefined) asked.push({ id, ...inEngine(parts, subject) });
    }
    const outlooks = await forecaster.outlooksOf(asked);

    const blockers = [...outlooks.values()].flatMap(({ byLimits }) =>
      byLimits.kind === 'unknown' ? (byLimits.blocker ?? []) : [],
    );
    const nameOf = await finder.namer(caller, blockers);
    const starts = new Map<string, StartEstimate>();
    for (const [{ id }, { byLimits, ...rest }] of outlooks) {
      const shown =
        byLimits.kind === 'unknown' && byLimits.blocker !== undefined
          ? { ...byLimits, blocker: nameOf(byLimits.blocker) ?? UNNAMED_JOB }
          : byLimits;
      starts.set(id, wordStart(id, { ...rest, byLimits: shown }, { now: runtime.now() }));
    }
    return starts;
  };
}

/** A member of a gang with placeholders has no ask yet, and starts once they all have. */
function inEngine({ taskOf }: Parts, { job, only }: Subject): Asked {
  const uid = only?.uid;
  return { application: job.id, key: uid && taskOf(uid)?.deferral?.kind !== 'gang' ? uid : undefined };
}
