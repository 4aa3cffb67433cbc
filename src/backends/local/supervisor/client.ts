import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { codeOf, messageOf } from '../../../runtime/errors.js';
import { Refusal } from '../../../runtime/callers.js';
import { Questions, receive, send } from './channel.js';
import { findSupervisor, setSupervisorAside, startSupervisor } from './connect.js';
import {
  PROTOCOL_VERSION,
  type FromSupervisor,
  type Obstacle,
  type RelayAnswer,
  type RelayRequest,
  type RunOrder,
  type RunResult,
  type ToSupervisor,
} from './protocol.js';
import type { StopCause } from '../../../jobs/model/states.js';

const CONTACT_TRIES = 4;
/** After this long without a task the server hangs up, and the supervisor leaves and frees its memory. */
const IDLE_MS = 10_000;
const START_TIMEOUT_MS = 5000;
const RECONNECT_DELAY_MS = 1000;
const ANSWER_TIMEOUT_MS = 60_000;

/** It may hear the same news twice. */
export interface SupervisorListener {
  /** `at` is absent for a task that an earlier release started. */
  attemptStarted(id: string, at: number | undefined): void;
  attemptEnded(id: string, result: RunResult): void;
}

/** The server's side of the supervisor. Orders are repeated to each supervisor it meets, until their results are stored. */
export class SupervisorClient {
  /** Called when `pid` has changed, before that supervisor is given any order. */
  onNewSupervisor: (() => void) | undefined;
  readonly #dataDir: string;
  readonly #logger: Logger;
  readonly #requireOwnership: () => void;
  readonly #orders = new Map<string, RunOrder>();
  /** By order, for those that the supervisor cannot start for now. */
  readonly #obstacles = new Map<string, Obstacle>();
  readonly #withPredecessor = new Set<string>();
  readonly #questions = new Questions<RelayAnswer>();
  readonly #idle = setTimeout(() => this.#hangUpIfIdle(), IDLE_MS).unref();
  #connecting: Promise<void> | undefined;
  #whyNoSupervisor: Obstacle | undefined;
  #listener: SupervisorListener | undefined;
  #socket: Socket | undefined;
  #pid: number | undefined;
  #isOpen = false;
  #expectsOrders = false;
  #closed = false;

  /** `requireOwnership` throws if the directory is no longer this server's, whose supervisor it must then leave alone. */
  constructor(dataDir: string, logger: Logger, requireOwnership: () => void) {
    this.#requireOwnership = requireOwnership;
    this.#dataDir = dataDir;
    this.#logger = logger;
  }

  /** Of the supervisor that it met last. */
  get pid(): number | undefined {
    return this.#pid;
  }

  /** Why tasks that were ordered have not started, if any are held up. They start by themselves once they can. */
  get failure(): Error | undefined {
    const obstacle = this.#whyNoSupervisor ?? this.#obstacles.values().next().value;
    return obstacle && Object.assign(new Error(obstacle.message), { code: obstacle.code });
  }

  obstacleTo(id: string): Obstacle | undefined {
    return this.#obstacles.get(id);
  }

  /** Whether an earlier release's supervisor runs it, which knows only how to stop a task. */
  isWithPredecessor(id: string): boolean {
    return this.#withPredecessor.has(id);
  }

  /** Resolves once the listener has heard of every order so far that has already ended. */
  async open(listener: SupervisorListener): Promise<void> {
    this.#listener = listener;
    await this.#connect();
    this.#isOpen = true;
    this.#connectIfNeeded();
  }

  /** Has a supervisor ready, if it can, so that a task which is placed next does not wait for one to start. */
  async expectOrders(): Promise<void> {
    this.#expectsOrders = true;
    this.#idle.refresh();
    this.#connectIfNeeded();
    await this.#awaitStart();
  }

  run(order: RunOrder): void {
    this.#orders.set(order.id, order);
    this.#tell({ kind: 'run', order });
    this.#connectIfNeeded();
  }

  stop(id: string, cause: StopCause): void {
    const order = this.#orders.get(id);
    if (!order) return;
    this.#orders.set(id, { ...order, stop: cause });
    this.#tell({ kind: 'stop', id, cause });
  }

  setTimeLimit(id: string, timeLimitMs: number | null): void {
    const order = this.#orders.get(id);
    if (!order) return;
    this.#orders.set(id, { ...order, timeLimitMs });
    this.#tell({ kind: 'limit', id, timeLimitMs });
  }

  /** Resolves to undefined if the task is gone with its supervisor. */
  async relay(id: string, request: RelayRequest): Promise<RelayAnswer | undefined> {
    await this.#connecting;
    if (!this.#socket) return undefined;
    const answer = await this.#questions.ask((ref) => this.#tell({ kind: 'relay', id, ref, request }));
    this.#idle.refresh();
    return answer;
  }

  abandon(id: string): void {
    void Promise.resolve(this.#connecting).then(() => this.#tell({ kind: 'abandon', id }));
  }

  forget(id: string): void {
    this.#orders.delete(id);
    this.#withPredecessor.delete(id);
    this.#tell({ kind: 'forget', id });
    this.#idle.refresh();
  }

  /** The tasks go on. A supervisor that is just starting is still given its orders. */
  async close(): Promise<void> {
    this.#isOpen = false;
    await this.#awaitStart();
    this.#closed = true;
    clearTimeout(this.#idle);
    this.#hangUp();
  }

  async #awaitStart(): Promise<void> {
    if (!this.#connecting || this.#whyNoSupervisor) return;
    await Promise.race([this.#connecting, sleep(START_TIMEOUT_MS, undefined, { ref: false })]);
  }

  get #isNeeded(): boolean {
    return this.#expectsOrders || this.#orders.size > 0;
  }

  #hangUp(): void {
    this.#socket?.destroySoon();
    this.#socket = undefined;
    this.#questions.giveUp();
  }

  #hangUpIfIdle(): void {
    this.#expectsOrders = false;
    if (this.#orders.size === 0 && this.#questions.size === 0 && !this.#connecting) this.#hangUp();
  }

  #connectIfNeeded(): void {
    if (!this.#isOpen || this.#socket || this.#connecting || !this.#isNeeded) return;
    this.#connecting = this.#keepConnecting().then(() => {
      this.#connecting = undefined;
      this.#connectIfNeeded();
    });
  }

  async #connect(): Promise<void> {
    // An idle supervisor may be on its way out just as it is called, and one of an earlier release has to be set aside.
    for (let tries = 1; ; tries++) {
      try {
        this.#requireOwnership();
        const found = await findSupervisor(this.#dataDir);
        if (found || this.#isNeeded) await this.#greet(found ?? (await startSupervisor(this.#dataDir)));
        this.#whyNoSupervisor = undefined;
        this.#idle.refresh();
        return;
      } catch (error) {
        if (tries === CONTACT_TRIES || error instanceof Refusal) throw error;
      }
    }
  }

  async #greet(socket: Socket): Promise<void> {
    await new Promise<void>((resolve, reject) => {
      const fail = (error: Error): void => {
        reject(error);
        socket.destroy();
      };
      socket.setTimeout(ANSWER_TIMEOUT_MS, () =>
        fail(new Refusal('unavailable', 'The supervisor of the tasks (the process allot-supervisor) does not answer')),
      );
      socket.once('close', () => {
        if (this.#socket === socket) this.#lose();
        reject(new Error('The supervisor of the tasks went away'));
      });
      receive(socket, (received) => {
        const message = received as FromSupervisor;
        if (this.#closed) socket.destroySoon();
        else if (message.kind === 'synced') resolve();
        else if (message.kind === 'relayed') this.#questions.answer(message);
        else if (message.kind !== 'hello') this.#hear(message);
        else if (message.version === PROTOCOL_VERSION) this.#repeatOrders(socket, message.pid);
        else fail(message.version > PROTOCOL_VERSION ? fromANewerRelease(message.pid) : this.#setSupervisorAside());
      });
    });
    socket.setTimeout(0);
  }

  #hear(news: Extract<FromSupervisor, { id: string }>): void {
    if (news.kind === 'postponed') {
      if (this.#obstacles.size === 0) this.#logger.error(`Tasks wait to start: ${news.obstacle.message}`);
      this.#obstacles.set(news.id, news.obstacle);
      return;
    }
    if (this.#obstacles.delete(news.id) && this.#obstacles.size === 0) this.#logger.info('No task is held up any more');
    if (news.kind === 'started' && news.at === undefined) this.#withPredecessor.add(news.id);
    if (news.kind === 'started') this.#listener?.attemptStarted(news.id, news.at);
    else this.#listener?.attemptEnded(news.id, news.result);
  }

  /** Returns why this connection is of no use. */
  #setSupervisorAside(): Error {
    try {
      setSupervisorAside(this.#dataDir);
      return new Error('The supervisor of the tasks was from an earlier release');
    } catch (error) {
      return error as Error;
    }
  }

  #repeatOrders(socket: Socket, pid: number): void {
    this.#socket = socket;
    this.#pid = pid;
    this.onNewSupervisor?.();
    for (const order of this.#orders.values()) this.#tell({ kind: 'run', order });
    this.#tell({ kind: 'sync' });
  }

  #lose(): void {
    this.#hangUp();
    if (this.#orders.size > 0 && !this.#connecting) {
      this.#logger.error('The supervisor died; tasks that were running will be stopped and reported lost');
    }
    this.#connectIfNeeded();
  }

  async #keepConnecting(): Promise<void> {
    while (this.#isOpen) {
      try {
        await this.#connect();
        return;
      } catch (error) {
        const message = `the supervisor of the tasks cannot be started: ${messageOf(error)}`;
        if (!this.#whyNoSupervisor)
          this.#logger.error({ err: error }, 'No task can start without a supervisor; trying again');
        this.#whyNoSupervisor = { code: codeOf(error), message };
        await sleep(RECONNECT_DELAY_MS, undefined, { ref: false });
      }
    }
  }

  #tell(message: ToSupervisor): void {
    if (this.#socket) send(this.#socket, message);
  }
}

function fromANewerRelease(pid: number): Refusal {
  const advice = 'Use that release, or wait for its jobs to end';
  return new Refusal('conflict', `Jobs are running under a newer release of Allot (process ${pid}). ${advice}.`);
}
