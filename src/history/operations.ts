// All that can be done with a store. Each takes and gives plain data, so that it can run on another thread.
import { findDecayedUsage } from './queries/decayed.js';
import { listHoldings } from './queries/holdings.js';
import { findJob, listJobAllocations, listNamespaces } from './queries/jobs.js';
import { findLoad } from './queries/load.js';
import { readPeriod } from './queries/period.js';
import { listPreemptions } from './queries/preemptions.js';
import { findPastRuns } from './queries/run-times.js';
import { findRunningTimes } from './queries/running-times.js';
import { listRuns } from './queries/runs.js';
import { searchRuns } from './queries/search.js';
import { reportPackedUsage } from './queries/usage-parts.js';
import { prune } from './recording/prune.js';
import { listSamples, putSamples } from './recording/samples.js';
import { recordSpooled } from './recording/spooled.js';
import { beginRecount, closeAbandoned, record } from './recording/writer.js';
import type { Store } from './store/open.js';
import type { StateRow } from './store/schema.js';
import { TIMELINE_OPERATIONS } from './timeline/operations.js';

function readState({ db }: Store): Promise<StateRow> {
  return db.selectFrom('history_state').selectAll().executeTakeFirstOrThrow();
}

export const OPERATIONS = {
  readState,
  beginRecount,
  record,
  recordSpooled,
  closeAbandoned,
  prune,
  listRuns,
  searchRuns,
  findLoad,
  listPreemptions,
  readPeriod,
  listHoldings,
  findDecayedUsage,
  findPastRuns,
  findRunningTimes,
  reportPackedUsage,
  listNamespaces,
  findJob,
  listJobAllocations,
  putSamples,
  listSamples,
  ...TIMELINE_OPERATIONS,
};

export type Operation = keyof typeof OPERATIONS;
export type InputOf<Name extends Operation> = Parameters<(typeof OPERATIONS)[Name]>[1];
export type OutputOf<Name extends Operation> = Awaited<ReturnType<(typeof OPERATIONS)[Name]>>;
/** Performs an operation on some store. */
export type Perform = <Name extends Operation>(name: Name, input: InputOf<Name>) => Promise<OutputOf<Name>>;
