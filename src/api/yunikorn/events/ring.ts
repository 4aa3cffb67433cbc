import { randomUUID } from 'node:crypto';
import type { ServiceSettings } from '../../../diagnostics/settings.js';
import type { Fields } from '../http/json.js';

/**
 * Streams read from the ring and have no buffer of their own, so it has room for a burst even if its configured
 * capacity is small.
 */
const LEAST_SLOTS = 20_000;

/** Makes a record of what was stored. */
export type Form<Source, Detail = undefined> = (source: Source, detail: Detail) => Fields;

interface Slots {
  readonly size: number;
  /** The id that belongs in the first slot. */
  readonly base: number;
  readonly forms: Form<never, never>[];
  readonly sources: unknown[];
  readonly details: unknown[];
}

const slotsFor = (capacity: number, base: number): Slots => ({
  size: Math.max(capacity, LEAST_SLOTS),
  base,
  forms: [],
  sources: [],
  details: [],
});

/** The latest event records, numbered from 0. A record is put into shape only if it is read. */
export class EventRing {
  readonly instance = randomUUID();
  isEnabled: boolean;
  nextId = 0;
  #capacity: number;
  #slots: Slots;
  readonly #prepare: (source: object) => object;
  /** One event makes several records in a row, which share what is stored of it. */
  #lastSource: object | undefined;
  #lastPrepared: object | undefined;

  /** `prepare` gives what to store of a source. */
  constructor({ trackingEnabled, ringBufferCapacity }: ServiceSettings['events'], prepare: (source: object) => object) {
    this.#prepare = prepare;
    this.isEnabled = trackingEnabled;
    this.#capacity = ringBufferCapacity;
    this.#slots = slotsFor(ringBufferCapacity, 0);
  }

  /** The oldest that a client may ask for. */
  get lowestId(): number {
    return Math.max(this.#slots.base, this.nextId - this.#capacity);
  }

  /** The oldest that a stream can still be given. */
  get oldestHeldId(): number {
    return Math.max(this.#slots.base, this.nextId - this.#slots.size);
  }

  add<Source extends object>(form: Form<Source>, source: Source): void;
  add<Source extends object, Detail>(form: Form<Source, Detail>, source: Source, detail: Detail): void;
  add(form: Form<never, never>, source: object, detail?: unknown): void {
    if (!this.isEnabled) return;
    const { size, base, forms, sources, details } = this.#slots;
    const at = (this.nextId++ - base) % size;
    forms[at] = form;
    if (source !== this.#lastSource) this.#lastPrepared = this.#prepare(source);
    this.#lastSource = source;
    sources[at] = this.#lastPrepared;
    details[at] = detail;
  }

  /** Up to `count` from `start` on, as they are now, even if the ring has moved on by the time they are read. */
  records(start: number, count: number): Iterable<Fields> {
    return shaped(this.#copy(start, Math.min(start + count, this.nextId), 0));
  }

  /** A smaller ring keeps the newest records. */
  configure({ trackingEnabled, ringBufferCapacity }: ServiceSettings['events']): void {
    this.isEnabled = trackingEnabled;
    if (ringBufferCapacity === this.#capacity) return;
    const start = Math.max(this.lowestId, this.nextId - ringBufferCapacity);
    this.#slots = this.#copy(start, this.nextId, ringBufferCapacity);
    this.#capacity = ringBufferCapacity;
  }

  #copy(start: number, end: number, capacity: number): Slots {
    const { size, base, forms, sources, details } = this.#slots;
    const from = (start - base) % size;
    const to = from + end - start;
    const part = <Item>(items: Item[]): Item[] => items.slice(from, to).concat(items.slice(0, Math.max(0, to - size)));
    return { ...slotsFor(capacity, start), forms: part(forms), sources: part(sources), details: part(details) };
  }
}

function* shaped({ forms, sources, details }: Slots): Iterable<Fields> {
  for (const [at, form] of forms.entries()) yield form(sources[at] as never, details[at] as never);
}
