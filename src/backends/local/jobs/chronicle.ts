// Tells the history of jobs and attempts, once they are in the job table, from which it can tell them again.
import type { RunFacts, TaskRequest } from '../../../history/model.js';
import type { Resources } from '../../../resources/quantity.js';
import type { Journal, Recount, RunEntry } from '../../../runtime/history/index.js';
import type { JobOutcome } from '../../../jobs/model/states.js';
import { Slice } from '../../../runtime/slices.js';
import type { AttemptRow } from '../store/schema.js';
import type { Store } from '../store/store.js';
import type { Account } from '../users/accounts.js';
import { gangOf } from './gang.js';
import { attemptsOf, prerequisitesOf } from './ledger.js';
import type { JobProgress, LiveJob } from './live-job.js';

const TASKS_PER_READ = 500;

export class Chronicle {
  readonly #journal: Journal;
  readonly #store: Store;
  readonly #node: string;
  readonly #live = new Map<number, Story>();
  /** Attempts whose command has not begun, by run id. The history never changes a start, so it is not told of them yet. */
  readonly #unstarted = new Set<string>();

  constructor(journal: Journal, store: Store, node: string) {
    this.#node = node;
    this.#journal = journal;
    this.#store = store;
  }

  jobAdded(job: LiveJob, earlierAttempts: readonly AttemptRow[]): void {
    const story = this.#storyOf(job.row, job.queue);
    for (const attempt of earlierAttempts) story.noteReturn(attempt);
    story.entry.awaitsOthers = job.awaited.size > 0;
    this.#live.set(job.row.id, story);
  }

  jobAdmitted(job: LiveJob): void {
    const story = this.#live.get(job.row.id);
    if (story !== undefined) this.#journal.announce(job.id, story.entry);
  }

  attemptOrdered(attempt: AttemptRow): void {
    this.#unstarted.add(attempt.run_id);
  }

  attemptStarted(attempt: AttemptRow): void {
    if (this.#unstarted.delete(attempt.run_id)) this.attemptStored(attempt);
  }

  attemptStored(attempt: AttemptRow): void {
    if (attempt.outcome !== null) this.#unstarted.delete(attempt.run_id);
    if (!this.#unstarted.has(attempt.run_id)) this.#live.get(attempt.job_id)?.tell(attempt);
  }

  returnStored(attempt: AttemptRow): void {
    this.#live.get(attempt.job_id)?.noteReturn(attempt);
  }

  jobStored(id: number, progress: JobProgress): void {
    if (progress.ended_at === null) return;
    this.#live.get(id)?.end(progress);
    // The last attempt may be in the same transaction, behind this.
    queueMicrotask(() => this.#live.delete(id));
  }

  readonly recount: Recount = async (since, pace) => {
    const store = this.#store;
    const slice = new Slice();
    const jobs = await store.read((db) =>
      db
        .selectFrom('jobs')
        .select('id')
        .where((where) => where.or([where('ended_at', 'is', null), where('ended_at', '>=', since)]))
        .orderBy('id')
        .execute(),
    );
    for (const { id } of jobs) {
      if (slice.isOver) await slice.next();
      await pace();
      const row = await store.read((db) => db.selectFrom('jobs').selectAll().where('id', '=', id).executeTakeFirst());
      if (row === undefined) continue;
      const story = this.#storyOf(row, row.queue);
      story.entry.touch();
      for (let first = 0; row.started_at !== null && first < row.task_count; first += TASKS_PER_READ) {
        if (first > 0) await slice.next().then(pace);
        for (const attempt of await store.read((db) => attemptsOf(db, id, first, first + TASKS_PER_READ))) {
          if (this.#unstarted.has(attempt.run_id)) continue;
          if ((attempt.ended_at ?? since) >= since) story.tell(attempt);
          else story.noteReturn(attempt);
        }
      }
      story.end(row);
    }
  };

  #storyOf(job: JobFacts, queue: string): Story {
    return new Story(job, this.#node, this.#live.get(job.id)?.entry ?? this.#journal.open(factsOf(job, queue)));
  }
}

type JobFacts = LiveJob['row'];

/** One job in the history's terms. */
class Story {
  readonly entry: RunEntry;
  readonly #job: JobFacts;
  readonly #node: string;
  readonly #resources: Resources;
  readonly #request: TaskRequest;
  /** By task: when it last returned to the queue. */
  #returns: Map<number, number> | undefined;

  constructor(job: JobFacts, node: string, entry: RunEntry) {
    this.entry = entry;
    this.#node = node;
    this.#job = job;
    this.#resources = JSON.parse(job.resources) as Resources;
    this.#request = {
      timeLimitMs: job.time_limit_ms ?? undefined,
      gang: gangOf(job.is_gang ? job.task_count : undefined),
      preemptible: job.requeue ? undefined : false,
    };
  }

  noteReturn({ task, is_final, ended_at, returned_at }: AttemptRow): void {
    if (is_final) this.#returns?.delete(task);
    else if (ended_at !== null) (this.#returns ??= new Map<number, number>()).set(task, returned_at ?? ended_at);
  }

  tell(attempt: AttemptRow): void {
    const { id, submitted_at, priority } = this.#job;
    const { task, number, time_limit_ms, ended_at, outcome } = attempt;
    this.entry.allocation({
      identity: `${submitted_at}/${id}/${task}/${number}`,
      key: String(task),
      attempt: number,
      name: null,
      node: this.#node,
      resources: this.#resources,
      isPlaceholder: false,
      priority,
      timeLimitMs: time_limit_ms,
      askedAt: this.#returns?.get(task) ?? submitted_at,
      startedAt: attempt.started_at,
      request: this.#request,
      end: ended_at === null || outcome === null ? undefined : { at: ended_at, outcome, exitCode: attempt.exit_code },
    });
    this.noteReturn(attempt);
  }

  end({ ended_at, state, exit_code, message }: JobProgress): void {
    if (ended_at !== null)
      this.entry.finish({ at: ended_at, outcome: state as JobOutcome, exitCode: exit_code, message });
  }
}

function factsOf(job: JobFacts, queue: string): RunFacts {
  const { id, name, user, account, priority, submitted_at } = job;
  const { groupNames: groups } = JSON.parse(account) as Account;
  const after = prerequisitesOf(job).map(String);
  const request = { queue: job.requested_queue ?? undefined, after: after.length > 0 ? after : undefined };
  // Ids begin again in a new data directory, while a history in PostgreSQL stays.
  const origin = String(submitted_at);
  return {
    application: String(id),
    origin,
    continues: false,
    name,
    user,
    groups,
    queue,
    tags: {},
    priority,
    submittedAt: submitted_at,
    request,
  };
}
