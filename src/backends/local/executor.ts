// Runs tasks as processes on this machine: turns attempts into orders for the supervisor, and its results into their ends.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Executor, ExecutorListener, LogReader, LogSource, TaskOrder } from '../../jobs/executor.js';
import type { LiveJob } from '../../jobs/live-job.js';
import { tasksOf } from '../../jobs/model/changes.js';
import type { AttemptEnd } from '../../jobs/model/lifecycle.js';
import type { StopCause } from '../../jobs/model/states.js';
import type { TaskAttempt } from '../../jobs/records.js';
import type { TaskVariable } from '../../jobs/service.js';
import { formatDuration } from '../../resources/duration.js';
import { LOG_DIRECTORY } from './data-directory.js';
import type { GpuPool } from './gpu-pool.js';
import { GrowingFile } from './growing-file.js';
import type { SupervisorClient } from './supervisor/client.js';
import { currentBootId } from './supervisor/processes.js';
import type { RunOrder, RunResult } from './supervisor/protocol.js';
import { GPU } from './machine.js';
import { gpuHolderOf } from './survivors.js';

export interface TaskSettings {
  readonly dataDir: string;
  readonly graceMs: number;
  readonly logLimitBytes: number;
}

export class LocalExecutor implements Executor {
  readonly graceMs: number;
  readonly #supervisor: SupervisorClient;
  readonly #gpus: GpuPool;
  readonly #settings: TaskSettings;
  readonly #bootId = currentBootId();
  /** By run id: the attempts that have been ordered and have not ended. */
  readonly #open = new Map<string, TaskAttempt>();

  constructor(supervisor: SupervisorClient, gpus: GpuPool, settings: TaskSettings) {
    this.graceMs = settings.graceMs;
    this.#supervisor = supervisor;
    this.#gpus = gpus;
    this.#settings = settings;
  }

  /** Resolves once the listener has heard of every attempt so far that has already ended. */
  open(listener: ExecutorListener): Promise<void> {
    return this.#supervisor.open({
      attemptStarted: (runId, at) => listener.attemptStarted(runId, at),
      attemptEnded: (runId, result) => {
        const attempt = this.#open.get(runId);
        if (attempt === undefined) return;
        this.#open.delete(runId);
        this.#gpus.release(attempt.gpus);
        listener.attemptEnded(runId, endOf(attempt, result), result.startedAt);
      },
    });
  }

  reserve(job: LiveJob): Pick<TaskAttempt, 'runId' | 'bootId' | 'gpus'> {
    const gpus = this.#gpus.free(job.options.resources[GPU] ?? 0);
    this.#gpus.hold(gpus);
    return { runId: randomUUID(), bootId: this.#bootId, gpus };
  }

  adopt(attempt: TaskAttempt): void {
    this.#gpus.hold(attempt.gpus);
  }

  start(order: TaskOrder): void {
    this.#open.set(order.attempt.runId, order.attempt);
    this.#supervisor.run(runOrderOf(order, this.#settings));
  }

  stop({ runId }: TaskAttempt, cause: StopCause): void {
    this.#supervisor.stop(runId, cause);
  }

  timeLimitChanged({ runId, timeLimitMs }: TaskAttempt): void {
    this.#supervisor.setTimeLimit(runId, timeLimitMs);
  }

  forget({ runId }: TaskAttempt): void {
    this.#supervisor.forget(runId);
  }

  obstacleTo({ runId }: TaskAttempt): string | undefined {
    return this.#supervisor.obstacleTo(runId)?.message;
  }

  openLog({ attempt, offset }: LogSource): LogReader {
    return new GrowingFile(join(this.#settings.dataDir, logPathOf(attempt)), offset);
  }
}

/** This and the next are relative to the data directory. */
export function logDirectoryOf(jobId: number | string): string {
  return join(LOG_DIRECTORY, String(jobId));
}

function logPathOf({ jobId, task, number }: TaskAttempt): string {
  return join(logDirectoryOf(jobId), `${task}.${number}.log`);
}

function runOrderOf({ job, attempt, launch, graceMs }: TaskOrder, settings: TaskSettings): RunOrder {
  const { gpus, task, runId } = attempt;
  const { gang, array } = job.options;
  const marks = { ALLOT_JOB_ID: job.id, ALLOT_TASK_INDEX: String(task), ALLOT_ATTEMPT: String(attempt.number) };
  const own: Partial<Record<TaskVariable, string>> = {
    ...marks,
    ALLOT_TASK_COUNT: String((job.options.onlyTasks ? tasksOf({ array }).indexes : job.tasks).size),
    ...(gang !== undefined && { ALLOT_GANG_RANK: String(task), ALLOT_GANG_SIZE: String(gang) }),
    PWD: launch.cwd,
    CUDA_VISIBLE_DEVICES: gpus.join(','),
    // The numbers are nvidia-smi's. Left alone, CUDA numbers the cards fastest first.
    ...(gpus.length > 0 && { CUDA_DEVICE_ORDER: 'PCI_BUS_ID' }),
  };
  const inherited = { ...launch.env };
  // A job that a gang's member submits is no member itself.
  delete inherited.ALLOT_GANG_RANK;
  delete inherited.ALLOT_GANG_SIZE;
  delete inherited.ALLOT_GPU_HOLDER;
  const holder = gpus.length > 0 && { ALLOT_GPU_HOLDER: gpuHolderOf(runId, settings.dataDir) };
  return {
    id: runId,
    launch: { command: launch.command, cwd: launch.cwd, env: { ...inherited, ...own, ...holder }, graceMs },
    user: job.account.identity,
    marks: Object.entries(marks).map(([name, value]) => `${name}=${value}`),
    bootId: attempt.bootId,
    logPath: logPathOf(attempt),
    logLimitBytes: settings.logLimitBytes,
    timeLimitMs: attempt.timeLimitMs,
    stop: attempt.stopCause,
  };
}

function endOf({ timeLimitMs }: TaskAttempt, { ending, exitCode, signal, endedAt }: RunResult): AttemptEnd {
  const facts = { endedAt, exitCode, signal };
  switch (ending) {
    case 'exited':
      return { ...facts, outcome: exitCode === 0 ? 'succeeded' : 'failed', message: null };
    case 'unstarted':
      return { ...facts, outcome: 'failed', message: 'the command could not be started; its log says why' };
    case 'lost':
      return { ...facts, outcome: 'lost', message: 'the machine restarted, or the process that watched it died' };
    case 'shut-down':
      return { ...facts, outcome: 'lost', message: 'it was told to stop as the machine shut down' };
    case 'timed-out':
      return { ...facts, outcome: ending, message: `it reached its time limit of ${formatDuration(timeLimitMs ?? 0)}` };
    case 'cancelled':
    case 'preempted':
      return { ...facts, outcome: ending, message: null };
  }
}
