import { Unreachable } from './client/http.js';
import { Failure } from './failure.js';
import { note, printLines } from './terminal/output.js';

/** Acts on each job in turn, and prints what came of it. One refusal does not keep the others from being done. */
export async function forEachJob<Job>(jobs: readonly Job[], act: (job: Job) => Promise<string>): Promise<void> {
  for (const job of jobs) {
    try {
      printLines([await act(job)]);
    } catch (error) {
      if (!(error instanceof Failure) || error instanceof Unreachable) throw error;
      note(error.message);
      process.exitCode = 1;
    }
  }
}
