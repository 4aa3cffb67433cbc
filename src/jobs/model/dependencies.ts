// What a job asks of the jobs that it is to run after.
import type { JobOptions } from './spec.js';
import type { JobState } from './states.js';

type Dependencies = Pick<JobOptions, 'after' | 'afterAny' | 'afterFailure'>;

export function prerequisitesOf({ after = [], afterAny = [], afterFailure = [] }: Dependencies): string[] {
  return [...new Set([...after, ...afterAny, ...afterFailure])];
}

/** Why the job can never run, now that one of its prerequisites has ended so. Undefined if that is as it asked. */
export function unmetDependency(job: Dependencies, prerequisite: string, outcome: JobState): string | undefined {
  if (outcome === 'succeeded') {
    const isUnmet = job.afterFailure?.includes(prerequisite);
    return isUnmet ? `to run only if job ${prerequisite} failed, and that succeeded` : undefined;
  }
  return job.after?.includes(prerequisite) ? `to run after job ${prerequisite}, which ended as ${outcome}` : undefined;
}
