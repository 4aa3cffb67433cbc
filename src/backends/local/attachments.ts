// The clients that are attached to tasks, and what becomes of a task whose client has gone.
import type { InputReceipt, TaskInput } from '../../jobs/service.js';
import type { SupervisorClient } from './supervisor/client.js';

export class Attachments {
  readonly #supervisor: SupervisorClient;
  readonly #timeoutMs: number;
  /** By run id, for the open attempts that take input. */
  readonly #tasks = new Map<string, { clients: number; readonly timer: NodeJS.Timeout }>();

  constructor(supervisor: SupervisorClient, timeoutMs: number) {
    this.#supervisor = supervisor;
    this.#timeoutMs = timeoutMs;
  }

  /** The time counts only while a server is up, since no client can attach otherwise. */
  expectClient(runId: string): void {
    const abandon = (): void => {
      if (task.clients === 0) this.#supervisor.abandon(runId);
    };
    const task = { clients: 0, timer: setTimeout(abandon, this.#timeoutMs).unref() };
    this.#tasks.set(runId, task);
  }

  attemptEnded(runId: string): void {
    clearTimeout(this.#tasks.get(runId)?.timer);
    this.#tasks.delete(runId);
  }

  async *attach(runId: string, from: number, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const task = this.#tasks.get(runId);
    if (task && !signal.aborted) {
      task.clients++;
      signal.addEventListener('abort', () => --task.clients === 0 && this.#tasks.has(runId) && task.timer.refresh());
    }
    for (let offset = from; !signal.aborted;) {
      const answer = await this.#supervisor.relay(runId, { kind: 'read', offset });
      if (answer?.base64) yield Buffer.from(answer.base64, 'base64');
      if (!answer?.isOpen) return;
      ({ offset } = answer);
    }
  }

  async send(runId: string, input: TaskInput): Promise<InputReceipt> {
    const { offset = 0, isOpen = false } = (await this.#supervisor.relay(runId, { ...input, kind: 'write' })) ?? {};
    return { offset, isOpen };
  }
}
