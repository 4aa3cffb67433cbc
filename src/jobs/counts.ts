// How many jobs run and wait in each queue, by their own states. The engine cannot say: it does not know a job that is on
// hold or behind others, and one that has been preempted still has its place among the running.
import type { QueueCounts, WithheldReason } from './service.js';

export interface Standing {
  readonly queue: string;
  /** Some task of it runs or is stopping. */
  readonly isRunning: boolean;
  /** Its waiting tasks that the engine has not been asked for. */
  readonly withheld?: { readonly reason: WithheldReason; readonly tasks: number } | undefined;
}

interface Sums {
  runningJobs: number;
  waitingJobs: number;
  readonly withheld: Map<WithheldReason, number>;
}

/** A reading looks only at the jobs that have changed since the last one. */
export class JobCounts<Job> {
  readonly #standingOf: (job: Job) => Standing | undefined;
  readonly #changed = new Set<Job>();
  readonly #counted = new Map<Job, Standing>();
  readonly #byQueue = new Map<string, Sums>();

  /** A job that has ended has no standing. */
  constructor(standingOf: (job: Job) => Standing | undefined) {
    this.#standingOf = standingOf;
  }

  changed(job: Job): void {
    this.#changed.add(job);
  }

  remove(job: Job): void {
    const standing = this.#counted.get(job);
    if (standing !== undefined) this.#add(standing, -1);
    this.#counted.delete(job);
    this.#changed.delete(job);
  }

  read(): QueueCounts[] {
    for (const job of this.#changed) {
      this.remove(job);
      const standing = this.#standingOf(job);
      if (standing === undefined) continue;
      this.#counted.set(job, standing);
      this.#add(standing, 1);
    }
    return Array.from(this.#byQueue, ([queue, sums]) => ({ queue, ...sums, withheld: new Map(sums.withheld) }));
  }

  #add({ queue, isRunning, withheld }: Standing, sign: 1 | -1): void {
    const sums = this.#byQueue.get(queue) ?? {
      runningJobs: 0,
      waitingJobs: 0,
      withheld: new Map<WithheldReason, number>(),
    };
    sums[isRunning ? 'runningJobs' : 'waitingJobs'] += sign;
    if (withheld) sums.withheld.set(withheld.reason, (sums.withheld.get(withheld.reason) ?? 0) + sign * withheld.tasks);
    if (sums.runningJobs + sums.waitingJobs > 0) this.#byQueue.set(queue, sums);
    else this.#byQueue.delete(queue);
  }
}
