// A request as it is stored.
import type { JobRequest } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import type { Db, JobRow } from '../store/schema.js';
import type { Account } from '../users/accounts.js';
import type { Terms } from './placement.js';

/** Each is held in memory until its job ends. */
const MAX_LIVE_TASKS_PER_USER = 1_000_000;

/** The API checks the form of a request. This checks what only the back end knows. */
export function checkRequest(request: JobRequest, liveTasks: number): void {
  const tasks = taskCountOf(request);
  if (!Object.values(request.resources).some((amount) => amount > 0)) {
    throw new Refusal('invalid', 'A job must ask for more than zero of some resource, such as one core');
  }
  if (liveTasks + tasks > MAX_LIVE_TASKS_PER_USER) {
    const limit = `One user's unfinished jobs may have ${MAX_LIVE_TASKS_PER_USER} tasks in all`;
    throw new Refusal('conflict', `${limit}; yours have ${liveTasks}, and this one has ${tasks}`);
  }
}

export function taskCountOf({ gang, array }: JobRequest): number {
  return gang ?? array ?? 1;
}

export function rowOf(request: JobRequest, account: Account, terms: Terms, submittedAt: number): Omit<JobRow, 'id'> {
  const tasks = taskCountOf(request);
  return {
    name: request.name ?? null,
    user: account.name,
    account: JSON.stringify(account),
    requested_queue: request.queue ?? null,
    priority: request.priority ?? 0,
    resources: JSON.stringify(
      Object.fromEntries(Object.entries(request.resources).filter(([, amount]) => amount !== 0)),
    ),
    task_count: tasks,
    is_gang: request.gang === undefined ? 0 : 1,
    time_limit_ms: request.timeLimitMs ?? null,
    after_jobs: JSON.stringify([...new Set(request.after)].map(Number)),
    retries: request.retries ?? 0,
    requeue: request.requeue === false ? 0 : 1,
    submitted_at: submittedAt,
    queue: terms.queue,
    granted_time_limit_ms: terms.timeLimitMs,
    halted_as: null,
    message: null,
    ended_at: null,
    state: 'waiting',
    task_states: JSON.stringify({ waiting: tasks }),
    started_at: null,
    exit_code: null,
  };
}

export async function insertJob(db: Db, row: Omit<JobRow, 'id'>, { command, cwd, env }: JobRequest): Promise<JobRow> {
  const id = Number((await db.insertInto('jobs').values(row).executeTakeFirstOrThrow()).insertId);
  // A token is never stored as it is.
  const withoutToken = JSON.stringify({ ...env, ALLOT_TOKEN: undefined });
  await db
    .insertInto('commands')
    .values({ job_id: id, command: JSON.stringify(command), cwd, env: withoutToken })
    .execute();
  return { id, ...row };
}
