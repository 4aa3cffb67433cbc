export const JOB_OUTCOMES = ['succeeded', 'failed', 'cancelled', 'timed-out', 'preempted', 'lost'] as const;
export const JOB_STATES = ['waiting', 'running', 'stopping', ...JOB_OUTCOMES] as const;
export type JobOutcome = (typeof JOB_OUTCOMES)[number];
/** Of a task, or of a job as a whole. */
export type JobState = (typeof JOB_STATES)[number];
