// Records as rows, and back.
import type { Account } from '../../runtime/accounts.js';
import type { JobChange } from '../model/changes.js';
import type { JobOptions } from '../model/spec.js';
import type { HeldGpu, JobRecord, JobStatus, TaskAttempt } from '../records.js';
import type { AttemptRow, JobRow } from './schema.js';

export function recordOf(row: JobRow): JobRecord {
  return {
    id: String(row.id),
    user: row.user,
    account: JSON.parse(row.account) as Account,
    submittedAt: row.submitted_at,
    options: JSON.parse(row.options) as JobOptions,
    changes: JSON.parse(row.changes) as JobChange[],
    status: JSON.parse(row.status) as JobStatus,
  };
}

export function columnsOfStatus(status: JobStatus): Pick<JobRow, 'status' | 'queue' | 'state' | 'ended_at'> {
  return { status: JSON.stringify(status), queue: status.queue, state: status.state, ended_at: status.endedAt };
}

export function attemptOf(row: AttemptRow): TaskAttempt {
  return {
    jobId: String(row.job_id),
    task: row.task,
    number: row.number,
    node: row.node,
    runId: row.run_id,
    bootId: row.boot_id,
    gpus: JSON.parse(row.gpus) as string[],
    devices: JSON.parse(row.devices) as HeldGpu[],
    startedAt: row.started_at,
    timeLimitMs: row.time_limit_ms,
    stopCause: row.stop_cause,
    endedAt: row.ended_at,
    outcome: row.outcome,
    exitCode: row.exit_code,
    signal: row.signal,
    message: row.message,
    isFinal: row.is_final === 1,
    returnedAt: row.returned_at,
  };
}

export function rowOfAttempt(attempt: TaskAttempt): AttemptRow {
  return {
    job_id: Number(attempt.jobId),
    task: attempt.task,
    number: attempt.number,
    node: attempt.node,
    run_id: attempt.runId,
    boot_id: attempt.bootId,
    gpus: JSON.stringify(attempt.gpus),
    devices: JSON.stringify(attempt.devices),
    started_at: attempt.startedAt,
    time_limit_ms: attempt.timeLimitMs,
    stop_cause: attempt.stopCause,
    ended_at: attempt.endedAt,
    outcome: attempt.outcome,
    exit_code: attempt.exitCode,
    signal: attempt.signal,
    message: attempt.message,
    is_final: attempt.isFinal ? 1 : 0,
    returned_at: attempt.returnedAt,
  };
}
