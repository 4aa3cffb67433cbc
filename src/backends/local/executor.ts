// Runs tasks as processes on this machine: turns attempts into orders for the supervisor, and its results into their ends.
import { randomUUID } from 'node:crypto';
import type { Executor, ExecutorListener, LogReader, LogSource, TaskOrder } from '../../jobs/executor.js';
import type { AttemptEnd } from '../../jobs/model/lifecycle.js';
import type { Launch } from '../../jobs/model/spec.js';
import type { StopCause } from '../../jobs/model/states.js';
import type { TaskAttempt } from '../../jobs/records.js';
import type { InputReceipt, TaskInput } from '../../jobs/service.js';
import { formatDuration } from '../../resources/duration.js';
import type { Account } from '../../runtime/accounts.js';
import { Refusal } from '../../runtime/callers.js';
import { Attachments } from './attachments.js';
import { environmentOf, marksOf } from './environment.js';
import type { LocalGpus } from './gpus/index.js';
import { logPathOf, openLog, outputFileOf, outputNeedsOf } from './output-files.js';
import { interpreterOf } from './supervisor/batch-script.js';
import type { SupervisorClient } from './supervisor/client.js';
import { currentBootId } from './supervisor/processes.js';
import type { OutputFile, RunOrder, RunResult } from './supervisor/protocol.js';
import { UserFiles } from './users/user-files.js';

const DEFAULT_UMASK = 0o022;
/** Where the C library looks for a program if there is no PATH. */
const DEFAULT_SEARCH_PATH = '/bin:/usr/bin';

export interface TaskSettings {
  readonly dataDir: string;
  readonly graceMs: number;
  readonly logLimitBytes: number;
  readonly clientTimeoutMs: number;
}

export class LocalExecutor implements Executor {
  readonly graceMs: number;
  readonly #supervisor: SupervisorClient;
  readonly #gpus: LocalGpus;
  readonly #settings: TaskSettings;
  readonly #files = new UserFiles();
  readonly #attachments: Attachments;
  readonly #bootId = currentBootId();
  /** By run id: the attempts that have been ordered and have not ended. */
  readonly #open = new Map<string, TaskAttempt>();

  constructor(supervisor: SupervisorClient, gpus: LocalGpus, settings: TaskSettings) {
    this.graceMs = settings.graceMs;
    this.#supervisor = supervisor;
    this.#gpus = gpus;
    this.#settings = settings;
    this.#attachments = new Attachments(supervisor, settings.clientTimeoutMs);
  }

  /** Resolves once the listener has heard of every attempt so far that has already ended. */
  async open(listener: ExecutorListener): Promise<void> {
    let hasCaughtUp = false;
    await this.#supervisor.open({
      attemptStarted: (runId, at) => listener.attemptStarted(runId, at),
      attemptEnded: (runId, result) => {
        const attempt = this.#open.get(runId);
        if (attempt === undefined) return;
        this.#open.delete(runId);
        this.#attachments.attemptEnded(runId);
        const end = endOf(attempt, result);
        const report = (fault?: string): void => {
          this.#gpus.attemptEnded(attempt);
          listener.attemptEnded(runId, { ...end, message: fault ?? end.message }, result.startedAt);
        };
        // It keeps its room while its cards are checked, so that a dead one does not fail the next task too.
        const mayBeTheCards = result.ending === 'exited' && end.outcome === 'failed' && attempt.gpus.length > 0;
        if (mayBeTheCards && hasCaughtUp) void this.#gpus.faultAfter(attempt).then(report);
        else report();
      },
    });
    hasCaughtUp = true;
  }

  /** A job that runs first may build the program. The directories are still checked, as they are easy to make now. */
  async check({ identity }: Account, launches: readonly Launch[], awaitsJobs: boolean): Promise<void> {
    const [first] = launches;
    if (first === undefined) return;
    const { cwd, env, batchScript } = first;
    const commands = batchScript === undefined ? launches.map(({ command }) => command) : [interpreterOf(batchScript)];
    const programs = awaitsJobs ? [] : [...new Set(commands.map(([program = '']) => program))];
    const needs = { cwd, searchPath: env?.PATH ?? DEFAULT_SEARCH_PATH, programs, ...outputNeedsOf(first) };
    const [unmet] = await Promise.all([this.#files.findUnmetNeed(identity, needs), this.#supervisor.expectOrders()]);
    if (unmet !== undefined) throw new Refusal('invalid', unmet);
  }

  nameAttempt(): Pick<TaskAttempt, 'runId' | 'bootId'> {
    return { runId: randomUUID(), bootId: this.#bootId };
  }

  expect(attempt: TaskAttempt): void {
    this.#gpus.attemptOpened(attempt);
  }

  start(order: TaskOrder): void {
    this.#open.set(order.attempt.runId, order.attempt);
    if (order.launch.input) this.#attachments.expectClient(order.attempt.runId);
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

  whyTimeLimitIsFixed({ runId }: TaskAttempt): string | undefined {
    if (!this.#supervisor.isWithPredecessor(runId)) return undefined;
    return 'it was started before Allot was upgraded, and keeps the limit that it started with';
  }

  openLog(source: LogSource): LogReader {
    return openLog(source, this.#settings.dataDir, this.#files);
  }

  attach({ runId }: TaskAttempt, offset: number, signal: AbortSignal): AsyncIterable<Uint8Array> {
    return this.#attachments.attach(runId, offset, signal);
  }

  sendInput({ runId }: TaskAttempt, input: TaskInput): Promise<InputReceipt> {
    return this.#attachments.send(runId, input);
  }

  close(): void {
    this.#files.close();
  }
}

function runOrderOf(order: TaskOrder, settings: TaskSettings): RunOrder {
  const { job, attempt, launch, graceMs } = order;
  const { command, cwd, umask = DEFAULT_UMASK, batchScript, input, terminalSize } = launch;
  const { signal } = job.options;
  const fileOf = (pattern: string | undefined): OutputFile | undefined =>
    pattern === undefined ? undefined : outputFileOf(pattern, job.record(attempt.startedAt), launch, attempt);
  return {
    id: attempt.runId,
    launch: {
      ...{ command, cwd, graceMs, umask, batchScript, input, terminalSize },
      env: environmentOf(order, settings.dataDir),
      output: fileOf(launch.output),
      errorOutput: fileOf(launch.errorOutput),
      warning: signal && { signal: `SIG${signal.name}`, beforeMs: signal.beforeMs },
    },
    user: job.account.identity,
    marks: Object.entries(marksOf(order)).map(([name, value]) => `${name}=${value}`),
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
