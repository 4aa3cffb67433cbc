// Writes what happens to live jobs into the database, and tells those who wait for it once it is there.
import { EventEmitter } from 'node:events';
import type { AttemptRow, CommandRow, Db, JobRow } from '../store/schema.js';
import type { Store } from '../store/store.js';
import type { Chronicle } from './chronicle.js';
import type { JobProgress, LiveJob } from './live-job.js';
import { Watch } from './watch.js';

export interface StoredJob {
  readonly row: JobRow;
  readonly attempts: AttemptRow[];
  /** Those of its `after` jobs that have ended without success. */
  readonly failedPrerequisites: JobRow[];
}

export class Ledger {
  readonly #store: Store;
  readonly #chronicle: Chronicle | undefined;
  readonly #news = new EventEmitter().setMaxListeners(0);
  readonly #unstored = new Map<number, JobProgress>();

  constructor(store: Store, chronicle: Chronicle | undefined) {
    this.#store = store;
    this.#chronicle = chronicle;
  }

  /** In order of submission. */
  async liveJobs(): Promise<StoredJob[]> {
    return this.#store.read(async (db) => {
      const jobs: StoredJob[] = [];
      for (const row of await db.selectFrom('jobs').selectAll().where('ended_at', 'is', null).orderBy('id').execute()) {
        const attempts = row.started_at === null ? [] : await attemptsOf(db, row.id);
        jobs.push({ row, attempts, failedPrerequisites: await failedPrerequisitesOf(db, row) });
      }
      return jobs;
    });
  }

  saveJob(job: LiveJob): void {
    const progress = job.progress(Date.now());
    this.#unstored.set(job.row.id, progress);
    this.#store.record((db) => db.updateTable('jobs').set(progress).where('id', '=', job.row.id).execute(), {
      key: job,
      onStored: () => {
        if (this.#unstored.get(job.row.id) === progress) this.#unstored.delete(job.row.id);
        this.#chronicle?.jobStored(job.row.id, progress);
        if (progress.halted_as !== null || progress.ended_at !== null) this.#news.emit(job.id);
      },
    });
  }

  /** A stored row with the end or the halt that has happened since, and that the disk has not taken yet. */
  withUnstoredEnd<Row extends JobRow>(row: Row): Row {
    const progress = this.#unstored.get(row.id);
    return progress && (progress.halted_as ?? progress.ended_at) !== null ? { ...row, ...progress } : row;
  }

  saveAttempt(job: LiveJob, attempt: AttemptRow, onStored?: () => void): void {
    const snapshot = { ...attempt };
    this.#store.record((db) => db.replaceInto('attempts').values(snapshot).execute(), {
      onStored: () => {
        onStored?.();
        this.#chronicle?.attemptStored(snapshot);
        this.#news.emit(`${job.id}/${attempt.task}`);
      },
    });
    this.saveJob(job);
  }

  /** Of attempts that were saved as final, when their gang has returned to the queue after all. */
  saveReturn(job: LiveJob, round: readonly AttemptRow[]): void {
    for (const attempt of round) {
      const snapshot = { ...attempt };
      this.#store.record((db) => db.replaceInto('attempts').values(snapshot).execute(), {
        onStored: () => this.#chronicle?.returnStored(snapshot),
      });
    }
    this.saveJob(job);
  }

  /** Calls back once all that has been saved so far is on disk. */
  whenStored(job: LiveJob, onStored: (command: CommandRow) => void): void {
    let command: CommandRow;
    const load = async (db: Db): Promise<void> => {
      command = job.command ??= await commandOf(db, job.row.id);
    };
    this.#store.record(load, { onStored: () => onStored(command) });
  }

  /** Hears when the job is halted or ends and, given a task, when one of its attempts changes. */
  watch(jobId: number, task: number | undefined, signal: AbortSignal): Watch {
    return new Watch(this.#news, task === undefined ? [`${jobId}`] : [`${jobId}`, `${jobId}/${task}`], signal);
  }
}

/** From this alone, a later server finishes the cancellation. */
export async function markCancelled(db: Db, jobId: number, message: string | null): Promise<void> {
  const unhalted = db.updateTable('jobs').where('id', '=', jobId).where('halted_as', 'is', null);
  await unhalted.where('ended_at', 'is', null).set({ halted_as: 'cancelled', message }).execute();
}

export function commandOf(db: Db, jobId: number): Promise<CommandRow> {
  return db.selectFrom('commands').selectAll().where('job_id', '=', jobId).executeTakeFirstOrThrow();
}

/** Of the tasks from `first` up to but not including `end`, in order. */
export function attemptsOf(db: Db, jobId: number, first = 0, end = Number.MAX_SAFE_INTEGER): Promise<AttemptRow[]> {
  const ofJob = db.selectFrom('attempts').selectAll().where('job_id', '=', jobId);
  return ofJob.where('task', '>=', first).where('task', '<', end).orderBy('task').orderBy('number').execute();
}

export function prerequisitesOf(row: Pick<JobRow, 'after_jobs'>): number[] {
  return JSON.parse(row.after_jobs) as number[];
}

async function failedPrerequisitesOf(db: Db, row: JobRow): Promise<JobRow[]> {
  const ids = prerequisitesOf(row);
  if (ids.length === 0) return [];
  const rows = await db.selectFrom('jobs').selectAll().where('id', 'in', ids).execute();
  return rows.filter(({ ended_at, state }) => ended_at !== null && state !== 'succeeded');
}
