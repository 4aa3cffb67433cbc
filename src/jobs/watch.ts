import type { EventEmitter } from 'node:events';

/** Remembers news that arrives while its reader is busy, so that none is missed between a read and the next wait. */
export class Watch {
  readonly #emitter: EventEmitter;
  readonly #topics: readonly string[];
  readonly #signal: AbortSignal;
  #hasNews = false;
  #wake: (() => void) | undefined;

  constructor(emitter: EventEmitter, topics: readonly string[], signal: AbortSignal) {
    this.#emitter = emitter;
    this.#topics = topics;
    this.#signal = signal;
    for (const topic of topics) emitter.on(topic, this.#hear);
    signal.addEventListener('abort', this.#hear);
  }

  /** Waits for news or an abort. False if the time ran out first. */
  async next(timeoutMs?: number): Promise<boolean> {
    if (!this.#hasNews && !this.#signal.aborted) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        if (timeoutMs !== undefined) timer = setTimeout(resolve, timeoutMs);
      });
      clearTimeout(timer);
    }
    const hadNews = this.#hasNews;
    this.#hasNews = false;
    return hadNews;
  }

  close(): void {
    for (const topic of this.#topics) this.#emitter.off(topic, this.#hear);
    this.#signal.removeEventListener('abort', this.#hear);
  }

  readonly #hear = (): void => {
    this.#hasNews = true;
    this.#wake?.();
  };
}
