// Runs nothing. A task takes the time that its launch says, and one that is preempted goes on from where it was.
import type { Executor, ExecutorListener, LogReader, LogSource, TaskOrder } from '../../jobs/executor.js';
import type { Launch } from '../../jobs/model/spec.js';
import type { JobOutcome, StopCause } from '../../jobs/model/states.js';
import type { TaskAttempt } from '../../jobs/records.js';
import { formatDuration } from '../../resources/duration.js';
import { simulatedLog } from './logs.js';
import type { Timers } from './timers.js';

/** A task takes this long to stop. */
const STOPPING_MS = 2000;
const TERMINATED = 143;
const USUAL_RUN_MS = 120_000;

/** The environment of a task that is to behave so. */
export function simulating(runMs: number, exitCode: number): Record<string, string> {
  return { SIMULATED_RUN_MS: String(runMs), SIMULATED_EXIT_CODE: String(exitCode) };
}

/** Of a visitor's job, a command that holds `sleep SECONDS` takes that long, and one that holds `exit CODE` fails so. */
function behaviourOf({ command, env }: Launch): { runMs: number; exitCode: number } {
  const [seconds, code] = [/\bsleep (\d{1,8})\b/, /\bexit (\d{1,3})\b/].map(
    (word) => word.exec(command.join(' '))?.[1],
  );
  return {
    runMs: Number(env?.SIMULATED_RUN_MS) || (seconds === undefined ? USUAL_RUN_MS : Number(seconds) * 1000),
    exitCode: Math.trunc(Number(env?.SIMULATED_EXIT_CODE ?? code)) % 256 || 0,
  };
}

export class SimulatedExecutor implements Executor {
  readonly graceMs = STOPPING_MS;
  listener: ExecutorListener | undefined;
  readonly #timers: Timers;
  readonly #now: () => number;
  /** By job and task: how far the earlier attempts of a preempted task have come. */
  readonly #doneMs = new WeakMap<object, Map<number, number>>();
  readonly #orders = new Map<TaskAttempt, TaskOrder>();
  #runs = 0;

  constructor(timers: Timers, now: () => number) {
    this.#timers = timers;
    this.#now = now;
  }

  nameAttempt(): Pick<TaskAttempt, 'runId' | 'bootId'> {
    return { runId: String(++this.#runs), bootId: '' };
  }

  start(order: TaskOrder): void {
    const { job, attempt, launch } = order;
    const { runMs, exitCode } = behaviourOf(launch);
    this.#orders.set(attempt, order);
    this.listener?.attemptStarted(attempt.runId, attempt.startedAt);
    const endsAt = attempt.startedAt + runMs - (this.#doneMs.get(job)?.get(attempt.task) ?? 0);
    this.#timers.at(endsAt, () =>
      this.#end(attempt, attempt.stopCause ?? (exitCode ? 'failed' : 'succeeded'), exitCode),
    );
    this.timeLimitChanged(attempt);
    if (attempt.stopCause !== null) this.stop(attempt, attempt.stopCause);
  }

  stop(attempt: TaskAttempt, cause: StopCause): void {
    this.#timers.at(this.#now() + STOPPING_MS, () => this.#end(attempt, cause, TERMINATED));
  }

  timeLimitChanged(attempt: TaskAttempt): void {
    const { startedAt, timeLimitMs } = attempt;
    if (timeLimitMs === null) return;
    this.#timers.at(
      startedAt + timeLimitMs,
      () => attempt.timeLimitMs === timeLimitMs && this.stop(attempt, 'timed-out'),
    );
  }

  openLog(source: LogSource): LogReader {
    const { attempt, launch } = source;
    const live = [...this.#orders.keys()].find(({ runId }) => runId === attempt.runId);
    return simulatedLog({ ...source, attempt: live ?? attempt }, behaviourOf(launch).runMs, this.#now);
  }

  #end(attempt: TaskAttempt, outcome: JobOutcome, exitCode: number): void {
    const job = this.#orders.get(attempt)?.job;
    if (job === undefined) return;
    this.#orders.delete(attempt);
    const endedAt = this.#now();
    if (outcome === 'preempted') {
      const done = this.#doneMs.get(job) ?? new Map<number, number>();
      this.#doneMs.set(job, done.set(attempt.task, (done.get(attempt.task) ?? 0) + endedAt - attempt.startedAt));
    }
    const message =
      outcome === 'timed-out' ? `it reached its time limit of ${formatDuration(attempt.timeLimitMs ?? 0)}` : null;
    this.listener?.attemptEnded(attempt.runId, { outcome, endedAt, exitCode, signal: null, message });
  }
}
