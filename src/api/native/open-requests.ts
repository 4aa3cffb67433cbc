import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { LIMITS } from './limits.js';

/** How long a stopping server waits for a client that is slow to send or to read. */
const CLOSE_TIMEOUT_MS = 2000;

/** The requests being answered, so that a stopping server finishes the short ones and breaks off the endless ones. */
export class OpenRequests {
  readonly #short = new Set<ServerResponse>();
  readonly #held = new Set<ServerResponse>();
  readonly #readers = new Map<ServerResponse, string>();
  #closing = false;

  get closing(): boolean {
    return this.#closing;
  }

  add(response: ServerResponse): void {
    this.#short.add(response);
    response.setTimeout(LIMITS.answerStallMs, () => {
      // A log is read from its file no faster than it is taken, so a pager may rest on one for as long as it likes.
      if (response.writableLength > 0 && !this.#held.has(response)) response.destroy();
    });
    response.once('close', () => {
      this.#short.delete(response);
      this.#held.delete(response);
      this.#readers.delete(response);
    });
  }

  /** Notes whose token let a read in. A token is checked only as a request arrives, and a read may last for days. */
  attribute(response: ServerResponse, user: string): void {
    if (response.req.method === 'GET' && !response.destroyed) this.#readers.set(response, user);
  }

  /** For when the user's token has become void. A client that holds a new one comes back with it. */
  breakOffReadsOf(user: string, isVoid: (read: IncomingMessage) => boolean = () => true): void {
    for (const [response, reader] of this.#readers) if (reader === user && isVoid(response.req)) response.destroy();
  }

  /** Marks an answer that lasts as long as a job. The signal tells when its client has gone. */
  hold(response: ServerResponse): AbortSignal {
    if (this.#closing) response.destroy();
    if (response.destroyed) return AbortSignal.abort();
    this.#short.delete(response);
    this.#held.add(response);
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    return gone.signal;
  }

  /** Closing neither waits for this answer nor breaks it off. */
  forget(response: ServerResponse): void {
    this.#short.delete(response);
  }

  async close(): Promise<void> {
    this.#closing = true;
    // Broken off, not ended: a client must not take part of a log for the whole.
    for (const response of this.#held) response.destroy();
    const answered = Promise.allSettled([...this.#short].map((response) => once(response, 'close')));
    await Promise.race([answered, sleep(CLOSE_TIMEOUT_MS, undefined, { ref: false })]);
    for (const response of this.#short) response.destroy();
  }
}
