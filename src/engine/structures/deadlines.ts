import { Heap } from './heap.js';
import { emptyList } from './lists.js';

/** One entry of a `DeadlineQueue`. */
export interface Timer {
  readonly at: number;
  /** Those of one instant fire in this order. */
  readonly order: number;
  /** Harmless once it has fired or been cancelled. */
  cancel(): void;
}

/** What a `DeadlineQueue` holds. An object that is its own alarm needs no `Timer` beside it. */
export interface Alarm {
  /** Set while it is due to ring. */
  instant: Instant | undefined;
  ring(): void;
}

/** The alarms of one instant, oldest first. A burst shares one, so setting and silencing cost constant time. */
export class Instant {
  heapIndex = 0;
  /** Spent ones stay until the instant goes. */
  readonly alarms = emptyList<Alarm>();
  live = 0;
  nextToRing = 0;
  readonly at: number;
  readonly queue: DeadlineQueue;

  constructor(at: number, queue: DeadlineQueue) {
    this.at = at;
    this.queue = queue;
  }
}

/** Harmless if it is not set. */
export function silence(alarm: Alarm): void {
  const { instant } = alarm;
  if (instant === undefined) return;
  alarm.instant = undefined;
  if (--instant.live === 0) instant.queue.forget(instant);
}

class Call<Subject> implements Alarm, Timer {
  instant: Instant | undefined = undefined;
  readonly at: number;
  readonly order: number;
  private readonly action: (subject: Subject) => void;
  private readonly subject: Subject;

  constructor(at: number, order: number, action: (subject: Subject) => void, subject: Subject) {
    this.at = at;
    this.order = order;
    this.action = action;
    this.subject = subject;
  }

  ring(): void {
    this.action(this.subject);
  }

  cancel(): void {
    silence(this);
  }
}

const BY_TIME = { isBefore: (a: Instant, b: Instant): boolean => a.at < b.at };

export class DeadlineQueue {
  added = 0;
  readonly #instants = new Map<number, Instant>();
  readonly #order = new Heap(BY_TIME);
  /** The instant last used, which saves a look-up for each timer of a burst. */
  #latest: Instant | undefined = undefined;

  /** Infinity when no timer is set. */
  get next(): number {
    return this.#order.top?.at ?? Infinity;
  }

  /** Takes a function and its argument apart, so that a timer needs no closure. */
  set<Subject>(at: number, action: (subject: Subject) => void, subject: Subject): Timer {
    const call = new Call(at, this.added, action, subject);
    this.add(at, call);
    return call;
  }

  /** The alarm must not be set. */
  add(at: number, alarm: Alarm): void {
    const instant = this.#latest !== undefined && this.#latest.at === at ? this.#latest : this.#instantAt(at);
    alarm.instant = instant;
    instant.alarms.push(alarm);
    instant.live++;
    this.added++;
  }

  fireNext(): void {
    const instant = this.#order.top;
    let alarm: Alarm | undefined;
    do alarm = instant?.alarms[instant.nextToRing++];
    while (alarm !== undefined && alarm.instant !== instant);
    if (alarm === undefined) return;
    silence(alarm);
    alarm.ring();
  }

  forget(instant: Instant): void {
    this.#instants.delete(instant.at);
    this.#order.remove(instant);
    if (this.#latest === instant) this.#latest = undefined;
  }

  #instantAt(at: number): Instant {
    let instant = this.#instants.get(at);
    if (instant === undefined) {
      instant = new Instant(at, this);
      this.#instants.set(at, instant);
      this.#order.add(instant);
    }
    return (this.#latest = instant);
  }
}
