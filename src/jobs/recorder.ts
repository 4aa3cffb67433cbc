// Tells the history of jobs and attempts, once they are in the job table, from which it can tell them again.
import type { RunFacts, TaskRequest } from '../history/model.js';
import type { Journal, Recount, RunEntry } from '../runtime/history/index.js';
import { Slice } from '../runtime/slices.js';
import type { Nodes } from './executor.js';
import { chargeOf } from './gpus.js';
import type { LiveJob } from './live-job.js';
import { currentOptionsOf, tasksOf, type CurrentOptions, type JobChange } from './model/changes.js';
import type { JobOutcome } from './model/states.js';
import { gangOf } from './placement.js';
import type { JobRecord, JobStatus, TaskAttempt } from './records.js';
import { attemptsOf, lookUpJob } from './store/queries.js';
import type { Store } from './store/store.js';

const TASKS_PER_READ = 500;

export class Recorder {
  readonly #journal: Journal;
  readonly #store: Store;
  readonly #nodes: Nodes;
  readonly #live = new Map<string, RecordedJob>();
  /** Attempts whose command has not begun, by run id. The history never changes a start, so it is not told of them yet. */
  readonly #unstarted = new Set<string>();

  constructor(journal: Journal, store: Store, nodes: Nodes) {
    this.#journal = journal;
    this.#store = store;
    this.#nodes = nodes;
  }

  jobAdded(job: LiveJob, earlierAttempts: readonly TaskAttempt[]): void {
    const recorded = this.#open(job.record(job.submittedAt));
    for (const attempt of earlierAttempts) recorded.noteReturn(attempt);
    this.#live.set(job.id, recorded);
    this.prerequisitesChanged(job);
  }

  prerequisitesChanged(job: LiveJob): void {
    this.#live.get(job.id)?.entry.setAwaitsOthers(job.awaited.size > 0);
  }

  jobAdmitted(job: LiveJob): void {
    const recorded = this.#live.get(job.id);
    if (recorded !== undefined) this.#journal.announce(job.id, recorded.entry);
  }

  jobChanged(job: LiveJob, change: JobChange): void {
    const recorded = this.#live.get(job.id);
    if (recorded === undefined) return;
    recorded.options = job.options;
    recorded.entry.change(change, job.queue);
  }

  attemptOrdered(attempt: TaskAttempt): void {
    this.#unstarted.add(attempt.runId);
  }

  attemptStarted(attempt: TaskAttempt): void {
    if (this.#unstarted.delete(attempt.runId)) this.attemptStored(attempt);
  }

  attemptStored(attempt: TaskAttempt): void {
    if (attempt.outcome !== null) this.#unstarted.delete(attempt.runId);
    const recorded = this.#live.get(attempt.jobId);
    // The history has had its end already.
    if (attempt.returnedAt !== null) recorded?.noteReturn(attempt);
    else if (!this.#unstarted.has(attempt.runId)) recorded?.tell(attempt);
  }

  jobStored(id: string, status: JobStatus): void {
    if (status.endedAt === null) return;
    this.#live.get(id)?.end(status);
    // The last attempt may be in the same transaction, behind this.
    queueMicrotask(() => this.#live.delete(id));
  }

  readonly recount: Recount = async (since, pace) => {
    const store = this.#store;
    const slice = new Slice();
    const ids = await store.read((db) =>
      db
        .selectFrom('jobs')
        .select('id')
        .where((where) => where.or([where('ended_at', 'is', null), where('ended_at', '>=', since)]))
        .orderBy('id')
        .execute(),
    );
    for (const { id } of ids) {
      if (slice.isOver) await slice.next();
      await pace();
      const job = await store.read((db) => lookUpJob(db, String(id)));
      if (job === undefined) continue;
      const recorded = this.#open(job);
      recorded.entry.touch();
      const { indexes } = tasksOf(job.options);
      while (job.status.startedAt !== null && indexes.size > 0) {
        const ranges = indexes.takeFirst(TASKS_PER_READ);
        const [first, last] = [ranges[0]?.first, (ranges.at(-1)?.end ?? 0) - 1];
        for (const attempt of await store.read((db) => attemptsOf(db, job.id, first, last))) {
          if (this.#unstarted.has(attempt.runId)) continue;
          if ((attempt.endedAt ?? since) >= since) recorded.tell(attempt);
          else recorded.noteReturn(attempt);
        }
        if (indexes.size > 0) await slice.next().then(pace);
      }
      recorded.end(job.status);
    }
  };

  #open(job: JobRecord): RecordedJob {
    const options = currentOptionsOf(job);
    const known = this.#live.get(job.id)?.entry;
    const entry = known ?? this.#journal.open(factsOf(job, options));
    if (known === undefined) for (const change of job.changes) entry.change(change);
    return new RecordedJob(job.submittedAt, options, this.#nodes.soleNode, entry);
  }
}

/** One job in the history's terms. */
class RecordedJob {
  readonly entry: RunEntry;
  options: CurrentOptions;
  readonly #submittedAt: number;
  readonly #soleNode: string | undefined;
  /** By task: when it last returned to the queue. */
  #returns: Map<number, number> | undefined;

  constructor(submittedAt: number, options: CurrentOptions, soleNode: string | undefined, entry: RunEntry) {
    this.entry = entry;
    this.options = options;
    this.#submittedAt = submittedAt;
    this.#soleNode = soleNode;
  }

  noteReturn({ task, isFinal, endedAt, returnedAt }: TaskAttempt): void {
    if (isFinal) this.#returns?.delete(task);
    else if (endedAt !== null) (this.#returns ??= new Map<number, number>()).set(task, returnedAt ?? endedAt);
  }

  tell(attempt: TaskAttempt): void {
    const { jobId, task, number, timeLimitMs, startedAt, endedAt, outcome, exitCode } = attempt;
    this.entry.allocation({
      identity: `${this.#submittedAt}/${jobId}/${task}/${number}`,
      key: String(task),
      attempt: number,
      name: null,
      node: this.#soleNode ?? attempt.node,
      resources: chargeOf(this.options.resources, attempt.devices),
      isPlaceholder: false,
      priority: this.options.priority ?? 0,
      timeLimitMs,
      askedAt: this.#returns?.get(task) ?? this.#submittedAt,
      startedAt,
      request: requestOf(this.options),
      end: endedAt === null || outcome === null ? undefined : { at: endedAt, outcome, exitCode },
    });
    this.noteReturn(attempt);
  }

  end({ endedAt, state, exitCode, message }: JobStatus): void {
    if (endedAt !== null) this.entry.finish({ at: endedAt, outcome: state as JobOutcome, exitCode, message });
  }
}

function requestOf(options: CurrentOptions): TaskRequest {
  const { timeLimitMs, requeue, gpuModels, gpuMemoryBytes } = options;
  const preemptible = requeue === false ? false : undefined;
  return { timeLimitMs, gang: gangOf(options), preemptible, gpuModels, gpuMemoryBytes };
}

function factsOf({ id, user, account, submittedAt, status }: JobRecord, options: CurrentOptions): RunFacts {
  const { queue, after, afterAny, afterFailure, hold, resources, graceMs } = options;
  const { indexes, throttle } = tasksOf(options);
  const unlessEmpty = (ids: readonly string[] | undefined): string[] | undefined =>
    ids?.length ? [...ids] : undefined;
  return {
    application: id,
    // Ids begin again in a new data directory, while a history in PostgreSQL stays.
    origin: String(submittedAt),
    continues: false,
    name: options.name ?? null,
    user,
    groups: account.groupNames,
    queue: status.queue,
    tags: {},
    priority: options.priority ?? 0,
    submittedAt,
    request: {
      ...{ after: unlessEmpty(after), afterAny: unlessEmpty(afterAny), afterFailure: unlessEmpty(afterFailure) },
      ...{ queue, hold, tasks: indexes.size, resources, throttle, graceMs },
    },
  };
}
