import type { DiagnosticEvent } from './event.js';

/**
 * The latest events, in columns that grow until the ring is full, so that adding one makes no object. A position counts
 * all the events that were ever added, and so stays valid for as long as its event is kept.
 */
export class Ring {
  readonly capacity: number;
  /** The oldest position that is kept. */
  start = 0;
  /** One past the newest. */
  end = 0;
  /** The serial number of the newest event that has gone. */
  lastLost = 0;
  readonly #events: (DiagnosticEvent | undefined)[] = [];
  readonly #serials: number[] = [];
  readonly #repeats: number[] = [];
  readonly #lastTimes: number[] = [];

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  get size(): number {
    return this.end - this.start;
  }

  add(event: DiagnosticEvent, serial: number): void {
    const slot = this.end % this.capacity;
    if (this.end - this.start === this.capacity) {
      this.lastLost = this.#serials[slot] ?? 0;
      this.start++;
    }
    this.#events[slot] = event;
    this.#serials[slot] = serial;
    this.#repeats[slot] = 0;
    this.#lastTimes[slot] = event.at;
    this.end++;
  }

  repeat(position: number, at: number, times = 1): void {
    const slot = position % this.capacity;
    this.#repeats[slot] = (this.#repeats[slot] ?? 0) + times;
    this.#lastTimes[slot] = at;
  }

  event(position: number): DiagnosticEvent {
    return this.#events[position % this.capacity] as DiagnosticEvent;
  }

  serial(position: number): number {
    return this.#serials[position % this.capacity] ?? 0;
  }

  count(position: number): number {
    return 1 + (this.#repeats[position % this.capacity] ?? 0);
  }

  lastAt(position: number): number {
    return this.#lastTimes[position % this.capacity] ?? 0;
  }

  /** The first position whose serial number is greater. */
  positionAfter(serial: number): number {
    let [low, high] = [this.start, this.end];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.serial(middle) > serial) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** Stops at the first that was repeated since then, so readers must still check each one's time. */
  dropUpTo(time: number): void {
    for (; this.start < this.end && this.lastAt(this.start) <= time; this.start++) {
      this.lastLost = this.serial(this.start);
      this.#events[this.start % this.capacity] = undefined;
    }
  }

  /** A copy with as many of the newest as fit, at the same positions. */
  resized(capacity: number): Ring {
    const ring = new Ring(capacity);
    ring.start = ring.end = this.start;
    ring.lastLost = this.lastLost;
    for (let position = this.start; position < this.end; position++) {
      ring.add(this.event(position), this.serial(position));
      ring.repeat(position, this.lastAt(position), this.count(position) - 1);
    }
    return ring;
  }
}
