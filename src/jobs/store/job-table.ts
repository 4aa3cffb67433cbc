// Writes jobs and what happens to them into the database, and tells those who wait for it once it is there.
import { EventEmitter } from 'node:events';
import { sql } from 'kysely';
import type { LiveJob } from '../live-job.js';
import type { JobChange } from '../model/changes.js';
import type { Launch } from '../model/spec.js';
import type { Recorder } from '../recorder.js';
import type { JobRecord, JobStatus, TaskAttempt } from '../records.js';
import { Watch } from '../watch.js';
import { launchOf } from './queries.js';
import { columnsOfStatus, rowOfAttempt } from './rows.js';
import type { Db } from './schema.js';
import type { Store } from './store.js';

export interface Idempotency {
  readonly key: string;
  readonly digest: string;
}

export class JobTable {
  readonly #store: Store;
  readonly #recorder: Recorder | undefined;
  readonly #now: () => number;
  readonly #news = new EventEmitter().setMaxListeners(0);
  /** By id: the jobs that have ended or been halted since they were last stored. */
  readonly #unstoredEnds = new Map<string, JobStatus>();
  /** Read when a job's first task starts, since many jobs may wait and an environment is large. */
  readonly #launches = new WeakMap<LiveJob, Launch>();

  constructor(store: Store, recorder: Recorder | undefined, now: () => number) {
    this.#store = store;
    this.#recorder = recorder;
    this.#now = now;
  }

  saveJob(job: LiveJob): void {
    // An end has the time at which it happened. Anything else is worked out once, for all the changes of a transaction.
    const end = job.hasEnded || job.isHalted ? job.status(this.#now()) : undefined;
    if (end) this.#unstoredEnds.set(job.id, end);
    // A gang has ended for a moment before it returns to the queue.
    else this.#unstoredEnds.delete(job.id);
    const write = (db: Db): Promise<unknown> =>
      db
        .updateTable('jobs')
        .set(columnsOfStatus(end ?? job.status(this.#now())))
        .where('id', '=', Number(job.id))
        .execute();
    const onStored = (): void => {
      if (end === undefined) return;
      if (this.#unstoredEnds.get(job.id) === end) this.#unstoredEnds.delete(job.id);
      this.#recorder?.jobStored(job.id, end);
      this.#news.emit(job.id);
    };
    this.#store.record(write, { key: job, onStored });
  }

  /** A stored job with the end or the halt that has happened since, and that the disk has not taken yet. */
  withUnstoredEnd<Job extends JobRecord>(job: Job): Job {
    const status = this.#unstoredEnds.get(job.id);
    return status ? { ...job, status } : job;
  }

  saveAttempt(job: LiveJob, attempt: TaskAttempt, onStored?: () => void): void {
    const snapshot = { ...attempt };
    this.#store.record((db) => db.replaceInto('attempts').values(rowOfAttempt(snapshot)).execute(), {
      onStored: () => {
        onStored?.();
        this.#recorder?.attemptStored(snapshot);
        this.#news.emit(`${job.id}/${attempt.task}`);
      },
    });
  }

  /** Calls back once all that has been saved so far is on disk. */
  whenStored(job: LiveJob, onStored: (launch: Launch) => void): void {
    let launch: Launch;
    const load = async (db: Db): Promise<void> => {
      launch = this.#launches.get(job) ?? (await launchOf(db, job.id));
      this.#launches.set(job, launch);
    };
    this.#store.record(load, { onStored: () => onStored(launch) });
  }

  /** For a change that `appendChange` has stored. */
  announceChange(job: LiveJob, change: JobChange): void {
    this.#recorder?.jobChanged(job, change);
    this.#news.emit(job.id);
  }

  /** Hears when the job is changed, is halted or ends and, given a task, when one of its attempts changes. */
  watch(jobId: string, task: number | undefined, signal: AbortSignal): Watch {
    return new Watch(this.#news, task === undefined ? [jobId] : [jobId, `${jobId}/${task}`], signal);
  }
}

export async function insertJob(
  db: Db,
  job: Omit<JobRecord, 'id'>,
  { command, cwd, env, ...otherFields }: Launch,
  idempotency: Idempotency | undefined,
): Promise<JobRecord> {
  const row = {
    user: job.user,
    account: JSON.stringify(job.account),
    submitted_at: job.submittedAt,
    options: JSON.stringify(job.options),
    changes: JSON.stringify(job.changes),
    idempotency_key: idempotency?.key ?? null,
    request_digest: idempotency?.digest ?? null,
    ...columnsOfStatus(job.status),
  };
  const id = Number((await db.insertInto('jobs').values(row).executeTakeFirstOrThrow()).insertId);
  const launch = {
    command: JSON.stringify(command),
    cwd,
    // A token is never stored as it is.
    env: JSON.stringify({ ...env, ALLOT_TOKEN: undefined }),
    other_fields: JSON.stringify(otherFields),
  };
  await db
    .insertInto('commands')
    .values({ job_id: id, ...launch })
    .execute();
  return { id: String(id), ...job };
}

/** From this alone, a later server carries the change out. */
export async function appendChange(db: Db, jobId: string, change: JobChange): Promise<void> {
  const changes = sql<string>`json_insert(changes, '$[#]', json(${JSON.stringify(change)}))`;
  await db.updateTable('jobs').set({ changes }).where('id', '=', Number(jobId)).execute();
}

export async function noteInput(db: Db, jobId: string): Promise<void> {
  await db.updateTable('commands').set({ has_had_input: 1 }).where('job_id', '=', Number(jobId)).execute();
}
