// What the API asks of a back end on which not every caller may see every job.
import type { DiagnosticRecord, RecordFilter } from '../diagnostics/recorder.js';
import type { DescribedRecord } from '../diagnostics/records/describe.js';
import type { AskRef, ForeignUsageView } from '../engine/index.js';
import type { SeenNamespace } from '../history/model.js';
import { Refusal, type Caller } from './callers.js';

/** The events that one caller asked for, as far as they may see them. It covers those made before it was asked for. */
export interface EventView {
  readonly filter: RecordFilter;
  readonly describe: (record: DiagnosticRecord) => DescribedRecord;
}

/** What one caller knows things on a node by. Undefined for what they may not see. */
export interface Names {
  ofTask(ask: AskRef): { readonly job: string; readonly task: string } | undefined;
  ofForeign(usage: ForeignUsageView): string | undefined;
}

export const PLAIN_NAMES: Names = {
  ofTask: ({ application, key }) => ({ job: application, task: key }),
  ofForeign: ({ key }) => key,
};

export async function seesAll(privacy: Privacy | undefined, caller: Caller): Promise<boolean> {
  try {
    await privacy?.requireAccessToAll(caller);
    return true;
  } catch (error) {
    if (error instanceof Refusal && error.code === 'forbidden') return false;
    throw error;
  }
}

export interface Privacy {
  namesFor(caller: Caller): Promise<Names>;
  /** Throws a `Refusal` unless the caller may see every job. */
  requireAccessToAll(caller: Caller): Promise<void>;
  /** The metrics name every queue, and no job. A back end without this shows them to any caller. */
  requireAccessToMetrics?(caller: Caller): Promise<void>;
  /** Which of some namespaces the caller may see. Undefined, without asking what they are, if the caller sees all. */
  namespacesSeenBy(caller: Caller, candidates: () => Promise<readonly string[]>): Promise<SeenNamespace[] | undefined>;
  /** The filter's `application` is a job's id, as the caller gave it. */
  viewOfEvents(caller: Caller, filter: RecordFilter): Promise<EventView>;
}
