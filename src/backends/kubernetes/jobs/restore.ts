// A Job outlives the pods that are preempted or cancelled. Of those that went before this replica started, only the
// history knows that they ran.
import { Refusal } from '../../../runtime/callers.js';
import type { History } from '../../../runtime/history/index.js';
import { pause } from '../client/index.js';
import type { Catalogue } from './catalogue.js';

const JOBS_PER_QUERY = 500;
const RETRY_MS = 250;
const RETRY_AFTER_FAILURE_MS = 5000;

/** Call it once this replica leads. It resolves when it is done, which waits for the history to be within reach. */
export async function restoreRunningTimes(catalogue: Catalogue, history: History, signal: AbortSignal): Promise<void> {
  const left = catalogue.newestFirst().filter(({ batchJobs }) => batchJobs.length > 0);
  // Until the recount, the history takes a pod that went while no server ran for one that still runs.
  while (left.length > 0 && !history.isRecounted && !signal.aborted) await pause(RETRY_MS, signal);
  while (left.length > 0 && !signal.aborted) {
    const jobs = left.slice(0, JOBS_PER_QUERY);
    const keys = jobs.map(({ application, namespace, submittedAt }) => ({ application, namespace, submittedAt }));
    try {
      const found = await history.readAsStored('findRunningTimes', keys);
      for (const job of jobs) job.recorded = found.get(job.id);
      left.splice(0, jobs.length);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.code === 'invalid') left.splice(0, jobs.length);
      else await pause(RETRY_AFTER_FAILURE_MS, signal);
    }
  }
}
