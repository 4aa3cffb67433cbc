// A simulated job: what it will do, and what its tasks have done so far.
import type { Resources } from '../../resources/quantity.js';
import type { RunEntry } from '../../runtime/history/index.js';
import type { JobOutcome, JobState } from '../../jobs/model/states.js';
import type { AttemptDetail, JobDetail } from '../../jobs/service.js';

export interface JobPlan {
  readonly name: string | null;
  readonly user: string;
  readonly groups: readonly string[];
  readonly queue: string | undefined;
  readonly command: readonly string[];
  readonly resources: Resources;
  readonly tasks: number;
  readonly isGang: boolean;
  readonly topology?: string | undefined;
  readonly priority: number;
  readonly timeLimitMs: number | undefined;
  readonly requeue: boolean;
  /** Of each task. One that is preempted goes on from where it was. */
  readonly runMs: number;
  readonly exitCode: number;
  /** Its user cancels it if it has not started after this long. */
  readonly timeoutMs?: number;
}

export interface Attempt extends AttemptDetail {
  readonly node: string;
  readonly askedAt: number;
  readonly timeLimitMs: number | null;
  /** By earlier attempts. */
  readonly doneMs: number;
  outcome: JobOutcome | null;
  endedAt: number | null;
  exitCode: number | null;
}

export interface Task {
  readonly index: number;
  state: JobState;
  readonly attempts: Attempt[];
}

const MESSAGES: Partial<Record<JobState, string>> = {
  'timed-out': 'it ran past its time limit',
  preempted: 'it was preempted',
};

export class Job {
  readonly id: string;
  readonly plan: JobPlan;
  readonly queue: string;
  readonly timeLimitMs: number | null;
  readonly submittedAt: number;
  readonly tasks: readonly Task[];
  /** Until it ends. */
  entry: RunEntry | undefined;
  startedAt: number | null = null;
  endedAt: number | null = null;
  readonly #counts: Partial<Record<JobState, number>>;
  #firstUnsuccessful: Task | undefined;

  constructor(plan: JobPlan, facts: Pick<Job, 'id' | 'queue' | 'timeLimitMs' | 'submittedAt'>) {
    this.plan = plan;
    ({ id: this.id, queue: this.queue, timeLimitMs: this.timeLimitMs, submittedAt: this.submittedAt } = facts);
    this.tasks = Array.from({ length: plan.tasks }, (_, index) => ({ index, state: 'waiting', attempts: [] }));
    this.#counts = { waiting: plan.tasks };
  }

  get state(): JobState {
    if (this.#counts.running) return 'running';
    return this.#counts.waiting ? 'waiting' : (this.#firstUnsuccessful?.state ?? 'succeeded');
  }

  /** When its time limit ends it, if it has nothing more to start. */
  get endsBy(): number | null {
    if (this.timeLimitMs === null || this.state !== 'running' || this.#counts.waiting) return null;
    const latestStart = this.tasks.reduce((at, { attempts }) => Math.max(at, attempts.at(-1)?.startedAt ?? 0), 0);
    return latestStart + this.timeLimitMs;
  }

  move(task: Task, state: JobState): void {
    this.#counts[task.state] = (this.#counts[task.state] ?? 0) - 1;
    this.#counts[state] = (this.#counts[state] ?? 0) + 1;
    task.state = state;
    if (!isLive(state) && state !== 'succeeded') this.#firstUnsuccessful ??= task;
  }

  toDetail(): JobDetail {
    const { id, plan, queue, state, submittedAt, startedAt, endedAt, timeLimitMs } = this;
    const { name, user, priority, resources, command, requeue } = plan;
    const exitCode = this.#firstUnsuccessful ? (this.#firstUnsuccessful.attempts.at(-1)?.exitCode ?? null) : 0;
    return {
      ...{ id, name, user, queue, state, priority, resources, command, submittedAt, startedAt, endedAt },
      tasks: Object.fromEntries(Object.entries(this.#counts).filter(([, count]) => count > 0)),
      exitCode: isLive(state) ? null : exitCode,
      message: MESSAGES[state] ?? null,
      reason: null,
      timeLimitMs,
      requestedTimeLimitMs: plan.timeLimitMs ?? null,
      gang: plan.isGang ? plan.tasks : null,
      ...{ after: [], retries: 0, requeue, cwd: `/home/${user}`, env: {} },
    };
  }
}

export function isLive(state: JobState): boolean {
  return state === 'waiting' || state === 'running';
}
