// Stored rows as callers see them.
import type { Resources } from '../../../resources/quantity.js';
import type { JobState } from '../../../jobs/model/states.js';
import type { AttemptDetail, JobDetail, JobSummary, TaskDetail } from '../../../jobs/service.js';
import type { AttemptRow, CommandRow, JobRow } from '../store/schema.js';
import { gpusOf } from './attempts.js';
import { prerequisitesOf } from './ledger.js';
import { stateOfOpenAttempt } from './live-job.js';

/** `command` is as stored, or undefined for a caller who may not see it. */
export function summaryOf(row: JobRow, command: string | undefined): JobSummary {
  return {
    id: String(row.id),
    name: row.name,
    user: row.user,
    queue: row.queue,
    state: row.state,
    priority: row.priority,
    resources: JSON.parse(row.resources) as Resources,
    tasks: taskCountsOf(row),
    submittedAt: row.submitted_at,
    startedAt: row.started_at,
    endedAt: row.ended_at,
    exitCode: row.exit_code,
    message: row.message,
    reason: null,
    command: command === undefined ? null : (JSON.parse(command) as string[]),
  };
}

export function taskCountsOf(row: Pick<JobRow, 'task_states'>): JobSummary['tasks'] {
  return JSON.parse(row.task_states) as JobSummary['tasks'];
}

export function detailOf(row: JobRow, stored: CommandRow | undefined): JobDetail {
  return {
    ...summaryOf(row, stored?.command),
    timeLimitMs: row.granted_time_limit_ms,
    requestedTimeLimitMs: row.time_limit_ms,
    gang: row.is_gang ? row.task_count : null,
    after: prerequisitesOf(row).map(String),
    retries: row.retries,
    requeue: row.requeue === 1,
    cwd: stored?.cwd ?? null,
    env: stored ? (JSON.parse(stored.env) as Record<string, string>) : null,
  };
}

/** The tasks from `first` up to but not including `end`. `attempts` are theirs, in order. */
export function tasksOf(row: JobRow, attempts: readonly AttemptRow[], first: number, end: number): TaskDetail[] {
  const byTask = Array.from({ length: Math.max(0, end - first) }, (): AttemptRow[] => []);
  for (const attempt of attempts) byTask[attempt.task - first]?.push(attempt);
  return byTask.map((own, offset) => ({
    index: first + offset,
    state: taskState(row, own.at(-1)),
    attempts: own.map(attemptDetailOf),
  }));
}

export function taskState(row: JobRow, last: AttemptRow | undefined): JobState {
  if (last?.outcome === null) return stateOfOpenAttempt(last);
  return last?.is_final ? last.outcome : (row.halted_as ?? 'waiting');
}

function attemptDetailOf(attempt: AttemptRow): AttemptDetail {
  return {
    number: attempt.number,
    outcome: attempt.outcome,
    startedAt: attempt.started_at,
    endedAt: attempt.ended_at,
    exitCode: attempt.exit_code,
    signal: attempt.signal,
    gpus: gpusOf(attempt),
  };
}
