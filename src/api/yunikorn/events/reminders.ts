// YuniKorn keeps retrying a refused ask, and emits an event about it every 15 s. The engine does not retry, so a timer
// emits those events.
import type { OfAsk } from './forms.js';

const REPEAT_AFTER_MS = 15_000;
/** A reminder reads every node and takes a place in the ring, so when many are due they take turns. */
const LEAST_GAP_MS = 1000;

export class Reminders<Key> {
  readonly #now: () => number;
  readonly #remind: (key: Key, ask: OfAsk) => void;
  /** In the order of their last event, oldest first. */
  readonly #told = new Map<Key, OfAsk>();
  #timer: NodeJS.Timeout | undefined;
  #remindedAt = -Infinity;

  /** `remind` gets the ask with the present time. To be reminded again, it must add it again. */
  constructor(now: () => number, remind: (key: Key, ask: OfAsk) => void) {
    this.#now = now;
    this.#remind = remind;
  }

  /** Returns false if the ask had an event less than 15 s ago, in which case it must not get one now. */
  add(key: Key, ask: OfAsk): boolean {
    if (ask.at < (this.#told.get(key)?.at ?? -Infinity) + REPEAT_AFTER_MS) return false;
    this.#told.delete(key);
    this.#told.set(key, ask);
    this.#timer ??= setTimeout(() => this.#next(), REPEAT_AFTER_MS).unref();
    return true;
  }

  remove(key: Key): void {
    this.#told.delete(key);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #next(): void {
    const now = this.#now();
    for (const [key, ask] of this.#told) {
      const dueAt = Math.max(ask.at + REPEAT_AFTER_MS, this.#remindedAt + LEAST_GAP_MS);
      if (dueAt > now) {
        this.#timer = setTimeout(() => this.#next(), dueAt - now).unref();
        return;
      }
      this.#remindedAt = now;
      this.#told.delete(key);
      this.#remind(key, { ...ask, at: now });
    }
    this.#timer = undefined;
  }
}
