// After an upgrade, the supervisor of the earlier release is still the parent of its tasks. This supervisor passes on the orders
// that concern them, and hangs up after the last, upon which the earlier one leaves.
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { receive, send } from './channel.js';
import {
  PREDECESSOR_SOCKET_NAME,
  RUN_DIRECTORY,
  type FromSupervisor,
  type RunOrder,
  type RunResult,
} from './protocol.js';
import type { StopCause } from '../../../jobs/model/states.js';

export class Predecessor {
  readonly #awaited = new Map<string, (result: RunResult | undefined) => void>();
  #socket: Socket | undefined;

  /** Resolves to undefined if there is no such supervisor, or it goes without an answer. */
  follow(order: RunOrder): Promise<RunResult | undefined> {
    // It is never sent `sync`, upon which it would remove the records of this supervisor's tasks.
    send((this.#socket ??= this.#connect()), { kind: 'run', order });
    return new Promise((resolve) => this.#awaited.set(order.id, resolve));
  }

  stop(id: string, cause: StopCause): void {
    if (this.#socket && this.#awaited.has(id)) send(this.#socket, { kind: 'stop', id, cause });
  }

  #connect(): Socket {
    const socket = connect(join(RUN_DIRECTORY, PREDECESSOR_SOCKET_NAME));
    receive(socket, (received) => {
      const message = received as FromSupervisor;
      if (message.kind === 'ended') this.#settle(message.id, message.result);
    });
    return socket.on('close', () => {
      if (this.#socket === socket) for (const id of this.#awaited.keys()) this.#settle(id, undefined);
    });
  }

  #settle(id: string, result: RunResult | undefined): void {
    this.#awaited.get(id)?.(result);
    this.#awaited.delete(id);
    if (this.#awaited.size > 0) return;
    this.#socket?.destroy();
    this.#socket = undefined;
  }
}
