// Passes a client's input to a task, and the output of its terminal back. Both directions count bytes, so a client can go
// on where it was after the server has restarted. Nothing here is written to disk: a terminal shows what is typed at it.
import { EventEmitter, once } from 'node:events';
import type { TaskCommand } from './launcher.js';
import type { RelayAnswer, RelayRequest } from './protocol.js';

/** No request is held for longer, since its client may have gone. */
const LONGEST_WAIT_MS = 5000;
/** The task waits while this much of its output has not been asked for. */
const UNREAD_BYTES = 128 * 1024;
/** This covers what a server that is killed had taken and not passed on. */
const KEPT_BYTES = 1024 * 1024;

export class Relay {
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #tellTask: ((command: TaskCommand) => void) | undefined;
  #hasEnded = false;
  #inputBytes = 0;
  #input: 'ready' | 'busy' | 'closed' = 'ready';
  /** The end of the output, in order. */
  readonly #chunks: { readonly offset: number; readonly bytes: Buffer }[] = [];
  #outputBytes = 0;
  #readBytes = 0;
  #resume: (() => void) | undefined;

  /** Whether the task has had some input, and not its end. */
  get isInputUnfinished(): boolean {
    return this.#inputBytes > 0 && this.#input !== 'closed';
  }

  started(tellTask: (command: TaskCommand) => void): void {
    this.#tellTask = tellTask;
    this.#changes.emit('change');
  }

  inputTaken(isOpen: boolean): void {
    if (this.#input === 'busy') this.#input = isOpen ? 'ready' : 'closed';
    this.#changes.emit('change');
  }

  closeInput(): void {
    if (this.#input !== 'closed') this.#tellTask?.({ kind: 'input', base64: '', isLast: true });
    this.#input = 'closed';
  }

  output(bytes: Buffer, resume: () => void): void {
    if (bytes.length > 0) this.#chunks.push({ offset: this.#outputBytes, bytes });
    this.#outputBytes += bytes.length;
    while ((this.#chunks[0]?.offset ?? Infinity) < this.#outputBytes - KEPT_BYTES) this.#chunks.shift();
    this.#resume = resume;
    this.#resumeIfRead();
    this.#changes.emit('change');
  }

  ended(): void {
    this.#hasEnded = true;
    this.#input = 'closed';
    this.#changes.emit('change');
  }

  answer(request: RelayRequest): Promise<RelayAnswer> {
    return request.kind === 'read' ? this.#read(request.offset) : this.#write(request);
  }

  async #read(offset: number): Promise<RelayAnswer> {
    this.#readBytes = Math.max(this.#readBytes, Math.min(offset, this.#outputBytes));
    this.#resumeIfRead();
    await this.#until(() => this.#outputBytes > offset);
    const first = this.#chunks.findLastIndex((chunk) => chunk.offset <= offset);
    const chunks = this.#chunks.slice(Math.max(0, first));
    const skipped = Math.max(0, offset - (chunks[0]?.offset ?? 0));
    const fresh = Buffer.concat(chunks.map(({ bytes }) => bytes)).subarray(skipped);
    return { offset: this.#outputBytes, base64: fresh.toString('base64'), isOpen: !this.#hasEnded };
  }

  /** It takes nothing while the task has not read what came before. The answer's offset tells the client so. */
  async #write({ offset, data = '', end = false, size }: RelayRequest & { kind: 'write' }): Promise<RelayAnswer> {
    const isReady = (): boolean => this.#tellTask !== undefined && this.#input !== 'busy';
    await this.#until(data === '' && !end ? () => this.#tellTask !== undefined : isReady);
    if (size && !this.#hasEnded) this.#tellTask?.({ kind: 'resize', size });
    const repeated = this.#inputBytes - (offset ?? this.#inputBytes);
    const fresh = Buffer.from(data, 'base64').subarray(Math.max(0, repeated));
    if (isReady() && this.#input === 'ready' && repeated >= 0 && (fresh.length > 0 || end)) {
      this.#inputBytes += fresh.length;
      this.#input = end ? 'closed' : 'busy';
      this.#tellTask?.({ kind: 'input', base64: fresh.toString('base64'), isLast: end });
    }
    return { offset: this.#inputBytes, base64: '', isOpen: this.#input !== 'closed' };
  }

  #resumeIfRead(): void {
    if (this.#outputBytes - this.#readBytes >= UNREAD_BYTES) return;
    const resume = this.#resume;
    this.#resume = undefined;
    resume?.();
  }

  async #until(holds: () => boolean): Promise<void> {
    const signal = AbortSignal.timeout(LONGEST_WAIT_MS);
    while (!holds() && !this.#hasEnded && !signal.aborted) {
      await once(this.#changes, 'change', { signal }).catch(() => undefined);
    }
  }
}
