import type { Socket } from 'node:net';
import { OWN_UID } from '../programs.js';
import { receive, send } from './channel.js';
import type { TaskHandle, TaskObserver } from './launcher.js';
import { Predecessor } from './predecessor.js';
import { ProcessScanner } from './process-scanner.js';
import { currentBootId } from './processes.js';
import { PROTOCOL_VERSION, type FromSupervisor, type RunOrder, type RunResult, type ToSupervisor } from './protocol.js';
import { recordedIds, removeRecord } from './records.js';
import type { Relay } from './relay.js';
import { Run, type RunHost } from './run.js';
import { Reaper } from './system-calls.js';
import { Task } from './task.js';
import { UserLaunchers } from './user-launchers.js';

const WRITE_RETRY_MS = 250;
/** How long a client has to fetch the last output of a terminal whose task has ended. */
const RELAY_KEPT_MS = 60_000;

/** Holds the running tasks of one data directory, for whichever server is connected, or for none. */
export class Supervisor implements RunHost {
  readonly bootId = currentBootId();
  readonly scanner = new ProcessScanner();
  readonly predecessor = new Predecessor();
  readonly #running = new Map<string, Run>();
  readonly #results = new Map<string, RunResult>();
  readonly #relays = new Map<string, Relay>();
  /** What ended tasks have yet to write. Each returns whether it is done. */
  readonly #unfinishedWrites = new Set<() => boolean>();
  readonly #asParent = { uid: OWN_UID, reaper: new Reaper(), scanner: this.scanner };
  readonly #launchers = new UserLaunchers();
  readonly #onIdle: () => void;
  #server: Socket | undefined;
  /** What the present server ordered before its `sync`. */
  #claimed: Set<string> | undefined;

  constructor(onIdle: () => void) {
    this.#onIdle = onIdle;
  }

  /** Only the holder of the directory's lock connects, so a new connection means that the old server is dead. */
  attach(server: Socket): void {
    this.#server?.destroy();
    this.#server = server;
    this.#claimed = new Set();
    receive(server, (message) => this.#handle(message as ToSupervisor));
    server.on('close', () => {
      if (this.#server === server) this.#server = undefined;
      this.checkIdle();
    });
    this.tell({ kind: 'hello', version: PROTOCOL_VERSION, pid: process.pid });
  }

  checkIdle(): void {
    if (!this.#server && this.#running.size === 0 && this.#unfinishedWrites.size === 0) this.#onIdle();
  }

  gotTerm(): void {
    for (const run of this.#running.values()) run.parentGotTerm();
  }

  hasServer(): boolean {
    return this.#server !== undefined;
  }

  tell(message: FromSupervisor): void {
    if (this.#server) send(this.#server, message);
  }

  launch({ id, user, launch }: RunOrder, observer: TaskObserver): TaskHandle {
    if (user.uid !== OWN_UID) return this.#launchers.launch(id, user, launch, observer);
    return new Task(id, launch, this.#asParent, observer);
  }

  keepTrying(write: () => boolean): void {
    if (write()) {
      if (this.#unfinishedWrites.delete(write)) this.checkIdle();
      return;
    }
    this.#unfinishedWrites.add(write);
    setTimeout(() => this.keepTrying(write), WRITE_RETRY_MS);
  }

  isWanted(id: string): boolean {
    return this.#running.has(id) || this.#results.has(id);
  }

  dropped(id: string): void {
    this.#relays.delete(id);
    this.#running.delete(id);
    this.checkIdle();
  }

  ended(id: string, result: RunResult): void {
    this.#running.delete(id);
    this.#results.set(id, result);
    if (this.#relays.has(id)) setTimeout(() => this.#relays.delete(id), RELAY_KEPT_MS);
    this.tell({ kind: 'ended', id, result });
    this.checkIdle();
  }

  #handle(message: ToSupervisor): void {
    switch (message.kind) {
      case 'run':
        this.#run(message.order);
        break;
      case 'stop':
        this.#running.get(message.id)?.stop(message.cause);
        break;
      case 'limit':
        this.#running.get(message.id)?.setTimeLimit(message.timeLimitMs);
        break;
      case 'relay':
        void this.#relay(message);
        break;
      case 'abandon':
        this.#running.get(message.id)?.abandon();
        break;
      case 'forget':
        this.#forget(message.id);
        break;
      case 'sync':
        this.#sync();
    }
  }

  #run(order: RunOrder): void {
    const { id, stop } = order;
    this.#claimed?.add(id);
    const result = this.#results.get(id);
    if (result) {
      this.tell({ kind: 'ended', id, result });
      return;
    }
    const known = this.#running.get(id);
    if (known) {
      known.tellNews();
      known.setTimeLimit(order.timeLimitMs);
      if (stop) known.stop(stop);
      return;
    }
    const run = new Run(order, this);
    this.#running.set(id, run);
    if (run.relay) this.#relays.set(id, run.relay);
    run.begin();
  }

  async #relay({ id, ref, request }: ToSupervisor & { kind: 'relay' }): Promise<void> {
    const asker = this.#server;
    const answer = (await this.#relays.get(id)?.answer(request)) ?? { offset: 0, base64: '', isOpen: false };
    // The next server numbers its questions anew.
    if (asker === this.#server) this.tell({ kind: 'relayed', ref, ...answer });
  }

  /** A server that died between storing a result and saying so leaves a record that nobody will ask for. */
  #sync(): void {
    for (const id of recordedIds()) if (!this.#claimed?.has(id) && !this.#running.has(id)) this.#forget(id);
    this.#claimed = undefined;
    this.tell({ kind: 'synced' });
  }

  #forget(id: string): void {
    this.#results.delete(id);
    removeRecord(id);
  }
}
