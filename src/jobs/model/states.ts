// The states of a task, which are also those of a job as a whole.
export const JOB_OUTCOMES = ['succeeded', 'failed', 'cancelled', 'timed-out', 'preempted', 'lost'] as const;
export const LIVE_STATES = ['waiting', 'running', 'stopping'] as const;
export const JOB_STATES = [...LIVE_STATES, ...JOB_OUTCOMES] as const;
export type JobOutcome = (typeof JOB_OUTCOMES)[number];
export type LiveState = (typeof LIVE_STATES)[number];
export type JobState = (typeof JOB_STATES)[number];

/** How many tasks are in each state. */
export type TaskCounts = Readonly<Partial<Record<JobState, number>>>;

export type StopCause = Extract<JobOutcome, 'cancelled' | 'preempted' | 'timed-out'>;

export function isLive(state: string): state is LiveState {
  return LIVE_STATES.includes(state as LiveState);
}

/** The state of a job that has not ended. */
export function liveStateOf({ running, stopping }: TaskCounts): LiveState {
  return running ? 'running' : stopping ? 'stopping' : 'waiting';
}

export function taskCountOf(counts: TaskCounts): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}
