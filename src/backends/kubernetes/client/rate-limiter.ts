// Decides which request is sent next, by a token bucket, a bound on open requests, and a gate that holds writes back
// while this replica may not be the leader.
import { onAbort } from './aborts.js';
import { notSent } from './errors.js';

/**
 * Most urgent first, each with the number of open requests, of all kinds, from which it must wait. A burst of binds thus
 * has the server to itself, but for one request of each other kind, so that slow binds silence nothing.
 */
const CEILINGS = { lease: Infinity, prompt: 90, bind: 64, condition: 32, event: 16 };

export type Urgency = keyof typeof CEILINGS;

interface Waiter {
  /** Unset once it has given up. */
  settle: ((error?: Error) => void) | undefined;
  next: Waiter | undefined;
}

interface Queue {
  readonly urgency: Urgency;
  readonly isGated: boolean;
  first?: Waiter;
  last?: Waiter;
}

export class RateLimiter {
  readonly #queues = (Object.keys(CEILINGS) as Urgency[]).flatMap((urgency): Queue[] => [
    { urgency, isGated: false },
    { urgency, isGated: true },
  ]);
  readonly #open: Record<Urgency, number> = { lease: 0, prompt: 0, bind: 0, condition: 0, event: 0 };
  #allOpen = 0;
  #perSecond = 1000;
  #burst = 1000;
  #tokens = 1000;
  #filledAt = performance.now();
  #refill: NodeJS.Timeout | undefined;
  #gateShutsAt = Infinity;

  setRate(perSecond: number, burst: number): void {
    this.#perSecond = perSecond > 0 ? perSecond : Number.MAX_SAFE_INTEGER;
    this.#tokens = this.#burst = perSecond > 0 ? Math.max(1, burst) : Number.MAX_SAFE_INTEGER;
    this.#advance();
  }

  /** A time and not a switch, so that the gate shuts even while the process is frozen and no timer can fire. */
  openGateUntil(time: number): void {
    this.#gateShutsAt = time;
    this.#advance();
  }

  get gateOpenForMs(): number {
    return this.#gateShutsAt - performance.now();
  }

  /** Once this resolves, the caller must `release`. */
  take(urgency: Urgency, isGated: boolean, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const settle = (error?: Error): void => {
        waiter.settle = undefined;
        forget?.();
        if (error) reject(error);
        else resolve();
      };
      const waiter: Waiter = { settle, next: undefined };
      const forget = signal && onAbort(signal, () => settle(notSent('The request was called off')));
      const queue = this.#queues.find((queue) => queue.urgency === urgency && queue.isGated === isGated) as Queue;
      if (queue.first && queue.last) queue.last.next = waiter;
      else queue.first = waiter;
      queue.last = waiter;
      this.#advance();
    });
  }

  release(urgency: Urgency): void {
    this.#open[urgency]--;
    this.#allOpen--;
    this.#advance();
  }

  close(): void {
    clearTimeout(this.#refill);
    const error = notSent('The client was closed');
    for (const queue of this.#queues) for (; queue.first; queue.first = queue.first.next) queue.first.settle?.(error);
  }

  #advance(): void {
    const now = performance.now();
    this.#tokens = Math.min(this.#burst, this.#tokens + ((now - this.#filledAt) * this.#perSecond) / 1000);
    this.#filledAt = now;
    for (const queue of this.#queues) {
      const { urgency, isGated } = queue;
      for (; queue.first; queue.first = queue.first.next) {
        if (!queue.first.settle) continue;
        if (isGated && now >= this.#gateShutsAt) break;
        if (this.#allOpen >= CEILINGS[urgency] && this.#open[urgency] > 0) break;
        if (urgency !== 'lease' && !this.#spendToken()) return;
        this.#open[urgency]++;
        this.#allOpen++;
        queue.first.settle();
      }
    }
  }

  #spendToken(): boolean {
    if (this.#tokens >= 1) {
      this.#tokens--;
      return true;
    }
    const wake = (): void => {
      this.#refill = undefined;
      this.#advance();
    };
    this.#refill ??= setTimeout(wake, ((1 - this.#tokens) * 1000) / this.#perSecond);
    return false;
  }
}
