// The supervisor's care of one attempt, from its order to its result.
import { clockAsSetNow } from '../../../runtime/clocks.js';
import { codeOf, messageOf } from '../../../runtime/errors.js';
import { isDiskFull } from '../../../runtime/storage-failures.js';
import { OWN_UID } from '../programs.js';
import { removeScript } from './batch-script.js';
import { CappedLog } from './capped-log.js';
import { noteExtents, type Extents } from './extents.js';
import { notice, type TaskExit, type TaskHandle, type TaskObserver } from './launcher.js';
import type { Predecessor } from './predecessor.js';
import type { ProcessScanner } from './process-scanner.js';
import { stopOrphans } from './process-tree.js';
import type { FromSupervisor, Obstacle, RunOrder, RunResult } from './protocol.js';
import type { StopCause } from '../../../jobs/model/states.js';
import { lastKnownAlive, readRecord, removeRecord, touchRecord, writeRecord, type RunRecord } from './records.js';
import { Relay } from './relay.js';
import { ShutdownWatch } from './shutdown.js';
import { TimeLimit } from './time-limit.js';

export interface RunHost {
  readonly bootId: string;
  readonly scanner: ProcessScanner;
  readonly predecessor: Predecessor;
  launch(order: RunOrder, observer: TaskObserver): TaskHandle;
  /** While there is a server, its database makes a result durable, and does so more cheaply. */
  hasServer(): boolean;
  tell(message: FromSupervisor): void;
  /** The supervisor stays until `write` has returned true. */
  keepTrying(write: () => boolean): void;
  /** False once the server has stored the result. */
  isWanted(id: string): boolean;
  /** The command has not run, and the next server will repeat the order. */
  dropped(id: string): void;
  ended(id: string, result: RunResult): void;
}

type Ending = Pick<RunResult, 'ending'> & Partial<RunResult>;

const START_RETRY_MS = 1000;
/** A result tells the start too, so a task that ends sooner costs the server one message and not two. */
const START_NOTICE_MS = 100;
/** A lost task is billed at most this much less than it ran. */
const HEARTBEAT_MS = 2000;

export class Run {
  /** For a task that takes input. */
  readonly relay: Relay | undefined;
  readonly #order: RunOrder;
  readonly #host: RunHost;
  /** A task is charged for the time that it ran, even if the clock is set meanwhile. */
  readonly #now = clockAsSetNow();
  #record: RunRecord = {};
  #isRecordBehind = false;
  #news: FromSupervisor | undefined;
  #log: CappedLog | undefined;
  #task: TaskHandle | undefined;
  #shutdown: ShutdownWatch | undefined;
  #stopCause: StopCause | null;
  #latestStopCause: StopCause | undefined;
  #timeLimitMs: number | null;
  #startNotice: NodeJS.Timeout | undefined;
  #timeLimit: TimeLimit | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(order: RunOrder, host: RunHost) {
    this.#order = order;
    this.#host = host;
    this.#stopCause = order.stop;
    this.#timeLimitMs = order.timeLimitMs;
    this.relay = order.launch.input && new Relay();
  }

  /** Starts the command, unless an earlier supervisor may have. */
  begin(): void {
    const { id, bootId } = this.#order;
    let record: RunRecord | undefined;
    try {
      record = readRecord(id);
    } catch (error) {
      this.#postpone(obstacleOf(error), () => this.begin());
      return;
    }
    this.#record = record ?? {};
    if (record?.result) this.#host.ended(id, record.result);
    else if (bootId !== this.#host.bootId) this.#finish({ ending: 'lost', endedAt: this.#lastKnownAlive() });
    else if (record) void this.#takeOver();
    else this.#start();
  }

  /** Each new server repeats the cause, which must not cut short the time that a warned task has. */
  stop(cause: StopCause): void {
    if (cause === this.#latestStopCause) return;
    this.#stopCause ??= cause;
    this.#latestStopCause = cause;
    this.#task?.tell({ kind: 'stop', warnsFirst: cause === 'preempted' });
    this.#host.predecessor.stop(this.#order.id, cause);
  }

  /** It counts from the command's start. */
  setTimeLimit(timeLimitMs: number | null): void {
    this.#timeLimitMs = timeLimitMs;
    this.#timeLimit?.set(timeLimitMs);
  }

  /** Without its client, a task would wait for input for ever. */
  abandon(): void {
    if (this.#order.launch.input === 'terminal') {
      if (!this.#stopCause) this.#log?.write(notice('the task is cancelled, as no client is attached to its terminal'));
      this.stop('cancelled');
      return;
    }
    if (this.relay?.isInputUnfinished) this.#log?.write(notice('the input was cut short, as its client has gone'));
    this.relay?.closeInput();
  }

  parentGotTerm(): void {
    this.#shutdown?.parentGotTerm(this.#record.leader);
  }

  tellNews(): void {
    if (this.#news) this.#host.tell(this.#news);
  }

  #tell(news: FromSupervisor): void {
    this.#news = news;
    this.#host.tell(news);
  }

  #start(): void {
    const { id, logPath, logLimitBytes } = this.#order;
    const startedAt = this.#now();
    this.#record = { startedAt };
    if (this.#stopCause) {
      this.#finish({ ending: this.#stopCause, endedAt: startedAt });
      return;
    }
    try {
      this.#log = new CappedLog(logPath, logLimitBytes);
      writeRecord(id, this.#record);
      this.#shutdown = new ShutdownWatch();
      this.#task = this.#host.launch(this.#order, this.#observer());
    } catch (error) {
      this.#undoStart(obstacleOf(error));
      return;
    }
    this.#beat();
    this.#timeLimit = new TimeLimit(this.#order.launch.warning?.beforeMs, {
      reached: () => this.stop('timed-out'),
      warn: (isDue) => this.#task?.tell({ kind: 'warn', isDue }),
    });
    this.#timeLimit.set(this.#timeLimitMs);
  }

  #undoStart(obstacle: Obstacle): void {
    this.#clearTimers();
    if (this.#log) removeRecord(this.#order.id);
    this.#log?.close({ flush: false });
    this.#log = this.#task = undefined;
    this.#postpone(obstacle, () => this.#start());
  }

  /** The command has not run, and the machine's trouble is no fault of its own. */
  #postpone(obstacle: Obstacle, retry: () => void): void {
    const { id } = this.#order;
    this.#tell({ kind: 'postponed', id, obstacle });
    setTimeout(() => (this.#host.hasServer() ? retry() : this.#host.dropped(id)), START_RETRY_MS);
  }

  #observer(): TaskObserver {
    const { id, launch } = this.#order;
    return {
      started: ({ pid, birth }, start) => {
        if (this.#record.leader) return;
        this.#save({ leader: { pid, birth } });
        this.#noteExtents({ start });
        this.relay?.started((command) => this.#task?.tell(command));
        this.#news = { kind: 'started', id, at: this.#record.startedAt };
        this.#startNotice = setTimeout(() => this.tellNews(), START_NOTICE_MS);
      },
      postponed: (obstacle) => this.#undoStart(obstacle),
      parentGotTerm: () => this.parentGotTerm(),
      output: (bytes, resume) => {
        // What comes before the start says why there is none, and belongs in the log.
        if (launch.input === 'terminal' && this.#record.leader) this.relay?.output(bytes, resume);
        else {
          this.#log?.write(bytes);
          resume();
        }
      },
      inputTaken: (isOpen) => this.relay?.inputTaken(isOpen),
      ended: (exit) => void this.#conclude(exit),
      orphaned: () => void this.#stopOrphans().then(() => this.#finish({ ending: 'lost' })),
    };
  }

  #noteExtents(extents: Extents): void {
    const { launch, logPath } = this.#order;
    if (launch.output ?? launch.errorOutput) this.#host.keepTrying(() => noteExtents(logPath, extents));
  }

  async #conclude(exit: TaskExit): Promise<void> {
    this.#noteExtents({ end: exit.sizes });
    const { how, exitCode, signal } = exit;
    const facts = { exitCode, signal, endedAt: this.#now() };
    const ending = how === 'stopped' ? (this.#stopCause ?? 'exited') : how;
    const isShutDown = ending === 'exited' && exitCode === 0 && (await this.#shutdown?.endedTask(exit));
    this.#finish({ ...facts, ending: isShutDown ? 'shut-down' : ending });
  }

  /** An earlier supervisor started the command. That supervisor is dead, unless it is of the release before an upgrade. */
  async #takeOver(): Promise<void> {
    const { id } = this.#order;
    this.#tell({ kind: 'started', id, at: this.#record.startedAt });
    const result = this.#record.startedAt === undefined ? await this.#followPredecessor() : undefined;
    const aliveAt = this.#lastKnownAlive();
    const wasAlive = await this.#stopOrphans();
    this.#finish({ ending: 'lost', endedAt: aliveAt, ...result, ...(wasAlive && { endedAt: this.#now() }) });
  }

  async #followPredecessor(): Promise<RunResult | undefined> {
    this.#beat();
    const result = await this.#host.predecessor.follow({ ...this.#order, stop: this.#stopCause });
    this.#clearTimers();
    try {
      // It may have recorded a result and left just before it was called.
      return result ?? readRecord(this.#order.id)?.result;
    } catch {
      return undefined;
    }
  }

  async #stopOrphans(): Promise<boolean> {
    const { id, user, launch } = this.#order;
    const wasAlive = await stopOrphans(this.#order, this.#record.leader, this.#host.scanner);
    if (launch.batchScript !== undefined && user.uid === OWN_UID) removeScript(id);
    return wasAlive;
  }

  #lastKnownAlive(): number {
    return lastKnownAlive(this.#order.id, this.#order.logPath);
  }

  #beat(): void {
    this.#heartbeat = setInterval(() => {
      this.#log?.reportLoss();
      if (this.#isRecordBehind) this.#save({});
      try {
        touchRecord(this.#order.id, this.#now());
      } catch (error) {
        // Without its record, the next supervisor would start the command again.
        if (codeOf(error) === 'ENOENT') this.#save({});
      }
    }, HEARTBEAT_MS);
  }

  #clearTimers(): void {
    clearTimeout(this.#startNotice);
    this.#timeLimit?.clear();
    this.#timeLimit = undefined;
    clearInterval(this.#heartbeat);
  }

  /** A failure must not end the supervisor, which still knows what it could not write. Returns false if it is worth retrying. */
  #save(fields: RunRecord, flush = false): boolean {
    this.#record = { ...this.#record, ...fields };
    try {
      writeRecord(this.#order.id, this.#record, { flush });
      this.#isRecordBehind = false;
    } catch (error) {
      if (!this.#isRecordBehind) console.error(error);
      this.#isRecordBehind = true;
      // The directory itself is gone, and the supervisor must not stay for ever on its account.
      return codeOf(error) === 'ENOENT';
    }
    return true;
  }

  #finish(facts: Ending): void {
    const host = this.#host;
    const { id } = this.#order;
    const result = { exitCode: null, signal: null, startedAt: this.#record.startedAt, endedAt: this.#now(), ...facts };
    this.#clearTimers();
    this.relay?.ended();
    host.keepTrying(() => this.#log?.close({ flush: !host.hasServer() }) ?? true);
    host.keepTrying(() => !host.isWanted(id) || this.#save({ result }, !host.hasServer()));
    host.ended(id, result);
  }
}

function obstacleOf(error: unknown): Obstacle {
  const message = messageOf(error);
  return { code: codeOf(error), message: isDiskFull(error) ? `the disk is full (${message})` : message };
}
