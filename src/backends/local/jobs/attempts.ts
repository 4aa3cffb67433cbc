// Between a stored attempt and the keeper: what it is ordered to do, and what its result means.
import { join } from 'node:path';
import { formatDuration } from '../../../resources/duration.js';
import type { TaskVariable } from '../../../jobs/service.js';
import { LOG_DIRECTORY } from '../data-directory.js';
import type { RunOrder, RunResult } from '../keeper/protocol.js';
import type { AttemptRow, CommandRow } from '../store/schema.js';
import type { AttemptEnd, LiveJob } from './live-job.js';
import { gpuHolderOf } from './survivors.js';

export interface TaskSettings {
  readonly dataDir: string;
  readonly graceMs: number;
  readonly logLimitBytes: number;
}

/** This and the next are relative to the data directory. */
export function logDirectoryOf(jobId: number): string {
  return join(LOG_DIRECTORY, String(jobId));
}

export function logPathOf({ job_id, task, number }: AttemptRow): string {
  return join(logDirectoryOf(job_id), `${task}.${number}.log`);
}

export function gpusOf(attempt: AttemptRow): string[] {
  return JSON.parse(attempt.gpus) as string[];
}

export function orderFor(job: LiveJob, attempt: AttemptRow, stored: CommandRow, settings: TaskSettings): RunOrder {
  const gpus = gpusOf(attempt);
  const marks = { ALLOT_JOB_ID: job.id, ALLOT_TASK_INDEX: String(attempt.task), ALLOT_ATTEMPT: String(attempt.number) };
  const own: Partial<Record<TaskVariable, string>> = {
    ...marks,
    ALLOT_TASK_COUNT: String(job.row.task_count),
    ...(job.isGang && { ALLOT_GANG_RANK: String(attempt.task), ALLOT_GANG_SIZE: String(job.row.task_count) }),
    PWD: stored.cwd,
    CUDA_VISIBLE_DEVICES: gpus.join(','),
    // The numbers are nvidia-smi's. Left alone, CUDA numbers the cards fastest first.
    ...(gpus.length > 0 && { CUDA_DEVICE_ORDER: 'PCI_BUS_ID' }),
  };
  const inherited = JSON.parse(stored.env) as Record<string, string>;
  // A job that a gang's member submits is no member itself.
  delete inherited.ALLOT_GANG_RANK;
  delete inherited.ALLOT_GANG_SIZE;
  delete inherited.ALLOT_GPU_HOLDER;
  const holder = gpus.length > 0 && { ALLOT_GPU_HOLDER: gpuHolderOf(attempt.run_id, settings.dataDir) };
  const env = { ...inherited, ...own, ...holder };
  return {
    id: attempt.run_id,
    launch: { command: JSON.parse(stored.command) as string[], cwd: stored.cwd, env, graceMs: settings.graceMs },
    user: job.account.identity,
    marks: Object.entries(marks).map(([name, value]) => `${name}=${value}`),
    bootId: attempt.boot_id,
    logPath: logPathOf(attempt),
    logLimitBytes: settings.logLimitBytes,
    timeLimitMs: attempt.time_limit_ms,
    stop: attempt.stop_cause,
  };
}

export function endOf(attempt: AttemptRow, { ending, exitCode, signal, endedAt }: RunResult): AttemptEnd {
  const facts = { ended_at: Math.max(endedAt, attempt.started_at), exit_code: exitCode, signal };
  switch (ending) {
    case 'exited':
      return { ...facts, outcome: exitCode === 0 ? 'succeeded' : 'failed', message: null };
    case 'unstarted':
      return { ...facts, outcome: 'failed', message: 'the command could not be started; its log says why' };
    case 'lost':
      return { ...facts, outcome: 'lost', message: 'the machine restarted, or the process that watched it died' };
    case 'shut-down':
      return { ...facts, outcome: 'lost', message: 'it was told to stop as the machine shut down' };
    case 'timed-out':
      return {
        ...facts,
        outcome: ending,
        message: `it reached its time limit of ${formatDuration(attempt.time_limit_ms ?? 0)}`,
      };
    case 'cancelled':
    case 'preempted':
      return { ...facts, outcome: ending, message: null };
  }
}
