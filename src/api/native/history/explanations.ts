// `why` for a job that no longer waits: what it did wait for, and who preempted it.
import { describeChanges, headlineOf, notesOnPast } from '../../../diagnostics/wording/index.js';
import { withTimeout } from '../../../runtime/history/timeout.js';
import type { JobExplanation } from '../../../jobs/service.js';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import type { Services } from '../context.js';
import type { RecordedJobDetail } from '../types.js';
import { readerFor } from './reader.js';
import { detailOf } from './views.js';

type Explained = JobExplanation & { readonly history?: RecordedJobDetail; readonly forgotten?: true };

export async function explain(services: Services, caller: Caller, id: string): Promise<Explained> {
  const { jobs, history } = services;
  if (history === undefined) return jobs.why(caller, id);
  const present = await jobs.why(caller, id).catch(asValue);
  if (present instanceof Refusal) return explainForgotten(services, caller, id, present);
  if (present.state === 'waiting' || present.waiting.length > 0) return present;

  const [past, job] = await Promise.all([recall(services, caller, present.id), jobs.get(caller, present.id)]);
  if (past instanceof Refusal)
    return { ...present, notes: [...present.notes, `its wait is not known. ${past.message}`] };
  // That would be an earlier job with the same id, while this one has yet to be recorded.
  if (past === undefined || (past.endedAt ?? Infinity) < job.submittedAt) return present;
  return { ...present, notes: [...present.notes, ...notesOnPast(past)], history: past };
}

async function explainForgotten(services: Services, caller: Caller, id: string, refusal: Refusal): Promise<Explained> {
  if (refusal.code !== 'not-found') throw refusal;
  const past = await recall(services, caller, id);
  if (past === undefined) throw refusal;
  if (past instanceof Refusal) throw new Refusal(past.code, `${refusal.message}. ${past.message}`);
  const state = past.state === 'rejected' ? 'failed' : past.state;
  const jobs = new Map([[past.id, { name: past.name, command: null, endsBy: null }]]);
  const message = headlineOf({ ...past, tasks: {} }, { now: services.runtime.now(), jobs });
  const notes = [...describeChanges(past.changes, services.runtime.date()), ...notesOnPast(past)];
  return {
    id: past.id,
    state,
    queue: past.queue,
    waitedMs: past.waitedMs,
    ranMs: past.ranMs,
    message,
    waiting: [],
    jobsAhead: 0,
    notes,
    history: past,
    forgotten: true,
  };
}

function recall(services: Services, caller: Caller, id: string): Promise<RecordedJobDetail | Refusal | undefined> {
  const finding = readerFor(services, caller).then(({ read, namespaces }) => read('findJob', { id, namespaces }));
  return withTimeout(finding).then((found) => found && detailOf(found), asValue);
}

function asValue(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}
