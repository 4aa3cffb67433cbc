import type { JobState, JobSummary } from '../../api/native/types.js';
import { JOB_OUTCOMES } from '../../jobs/model/states.js';
import { note } from '../terminal/output.js';
import type { Client } from './client.js';

export function hasEnded(state: JobState): boolean {
  return JOB_OUTCOMES.some((outcome) => outcome === state);
}

export function waitForJob(client: Client, id: string): Promise<JobSummary> {
  return client.acrossRestarts(() => client.json<JobSummary>({ path: ['jobs', id, 'wait'], endless: true }));
}

/** Says how a job ended, where its code alone would mislead. */
export function noteEnd({ id, state, message }: JobSummary): void {
  if (state === 'succeeded' || (state === 'failed' && message === null)) return;
  const verb = { failed: 'failed', 'timed-out': 'timed out' }[state as string] ?? `was ${state}`;
  note(`Job ${id} ${verb}${message === null ? '' : `: ${message}`}`);
}

/** Notes the end of a job, and gives its code. */
export function reportEnd(job: JobSummary): number {
  if (job.state === 'succeeded') return 0;
  noteEnd(job);
  // A task that is told to stop may exit with 0, and one that never ran has no code.
  return job.exitCode === null || job.exitCode === 0 ? 1 : job.exitCode;
}
