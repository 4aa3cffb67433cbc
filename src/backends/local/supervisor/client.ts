import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { codeOf, messageOf } from '../../../runtime/errors.js';
import { Refusal } from '../../../runtime/callers.js';
import { receive, send } from './channel.js';
import { connectToSupervisor, setSupervisorAside } from './connect.js';
import {
  PROTOCOL_VERSION,
  type FromSupervisor,
  type Obstacle,
  type RunOrder,
  type RunResult,
  type ToSupervisor,
} from './protocol.js';
import type { StopCause } from '../../../jobs/model/states.js';

const FIRST_CONTACT_TRIES = 4;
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
  readonly #dataDir: string;
  readonly #logger: Logger;
  readonly #requireOwnership: () => void;
  readonly #orders = new Map<string, RunOrder>();
  /** By order, for those that the supervisor cannot start for now. */
  readonly #obstacles = new Map<string, Obstacle>();
  #whyNoSupervisor: Obstacle | undefined;
  #listener: SupervisorListener | undefined;
  #socket: Socket | undefined;
  #pid: number | undefined;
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

  /** Resolves once the listener has heard of every order so far that has already ended. */
  async open(listener: SupervisorListener): Promise<void> {
    this.#listener = listener;
    // An idle supervisor may be on its way out just as it is called, and one of an earlier release has to be set aside.
    for (let tries = 1; ; tries++) {
      try {
        await this.#connect();
        return;
      } catch (error) {
        if (tries === FIRST_CONTACT_TRIES || error instanceof Refusal) throw error;
      }
    }
  }

  run(order: RunOrder): void {
    this.#orders.set(order.id, order);
    this.#tell({ kind: 'run', order });
  }

  stop(id: string, cause: StopCause): void {
    const order = this.#orders.get(id);
    if (!order) return;
    this.#orders.set(id, { ...order, stop: cause });
    this.#tell({ kind: 'stop', id, cause });
  }

  /** The supervisor takes the limit of a repeated order. */
  setTimeLimit(id: string, timeLimitMs: number | null): void {
    const order = this.#orders.get(id);
    if (order) this.run({ ...order, timeLimitMs });
  }

  forget(id: string): void {
    this.#orders.delete(id);
    this.#tell({ kind: 'forget', id });
  }

  /** The tasks go on. */
  close(): void {
    this.#closed = true;
    this.#socket?.destroySoon();
    this.#socket = undefined;
  }

  async #connect(): Promise<void> {
    this.#requireOwnership();
    const socket = await connectToSupervisor(this.#dataDir);
    await new Promise<void>((resolve, reject) => {
      const fail = (error: Error): void => {
        reject(error);
        socket.destroy();
      };
      socket.setTimeout(ANSWER_TIMEOUT_MS, () =>
        fail(new Refusal('unavailable', 'The supervisor of the tasks (the process allot-supervisor) does not answer')),
      );
      socket.once('close', () => {
        if (this.#socket === socket) this.#socket = undefined;
        reject(new Error('The supervisor of the tasks went away'));
      });
      receive(socket, (received) => {
        const message = received as FromSupervisor;
        if (this.#closed) socket.destroySoon();
        else if (message.kind === 'synced') resolve();
        else if (message.kind !== 'hello') this.#hear(message);
        else if (message.version === PROTOCOL_VERSION) this.#repeatOrders(socket, message.pid);
        else fail(message.version > PROTOCOL_VERSION ? fromANewerRelease(message.pid) : this.#setSupervisorAside());
      });
    });
    this.#whyNoSupervisor = undefined;
    socket.setTimeout(0);
    socket.once('close', () => void this.#reconnect());
  }

  #hear(news: Extract<FromSupervisor, { id: string }>): void {
    if (news.kind === 'postponed') {
      if (this.#obstacles.size === 0) this.#logger.error(`Tasks wait to start: ${news.obstacle.message}`);
      this.#obstacles.set(news.id, news.obstacle);
      return;
    }
    if (this.#obstacles.delete(news.id) && this.#obstacles.size === 0) this.#logger.info('No task is held up any more');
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
    for (const order of this.#orders.values()) this.#tell({ kind: 'run', order });
    this.#tell({ kind: 'sync' });
  }

  async #reconnect(): Promise<void> {
    if (!this.#closed)
      this.#logger.error('The supervisor died; tasks that were running will be stopped and reported lost');
    while (!this.#closed) {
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
