import { matches, type RecordFilter } from './records/filter.js';
import { RANK, rankOf, type DiagnosticEvent } from './records/event.js';
import { isSetback, Repeats } from './records/repeats.js';
import { RequestIndex } from './records/request-index.js';
import { Ring } from './records/ring.js';
import { readServiceSettings, type DiagnosticsSettings } from './settings.js';

export type { RecordFilter } from './records/filter.js';
export type { DiagnosticEvent, Notice } from './records/event.js';

/** An event and its repeats. `describeRecord` puts it into words. */
export interface DiagnosticRecord {
  readonly id: number;
  /** The first occurrence. */
  readonly event: DiagnosticEvent;
  readonly count: number;
  readonly lastAt: number;
}

export interface RecordQuery extends RecordFilter {
  /** Only ids between these two. */
  readonly after?: number;
  readonly before?: number;
  readonly newestFirst?: boolean;
  readonly limit: number;
}

export interface RecorderOptions {
  readonly settings?: DiagnosticsSettings;
  /** Ids begin above this. */
  readonly baseId?: number;
  /** The clock of the events, by which records expire. Without it, the time is that of the latest event. */
  readonly now?: () => number;
}

interface IndexedRing {
  readonly ring: Ring;
  readonly index: RequestIndex;
}

const indexed = (ring: Ring): IndexedRing => ({ ring, index: new RequestIndex(ring) });

/**
 * Keeps a bounded history of what happened to each request. Recording only stores the event; finding and wording wait
 * for a reader. Half of the room is for setbacks and warnings, so that a burst of allocations cannot push them out.
 */
export class Recorder {
  readonly #baseId: number;
  readonly #now: () => number;
  #settings: DiagnosticsSettings;
  #routine: IndexedRing;
  #notable: IndexedRing;
  #repeats: Repeats;
  #serial = 0;
  #latestAt = 0;

  constructor({ settings = readServiceSettings().diagnostics, baseId = 0, now }: RecorderOptions = {}) {
    this.#baseId = baseId;
    this.#now = now ?? (() => this.#latestAt);
    this.#settings = settings;
    this.#routine = indexed(new Ring(Math.floor(settings.capacity / 2)));
    this.#notable = indexed(new Ring(Math.ceil(settings.capacity / 2)));
    this.#repeats = new Repeats(this.#notable.ring);
  }

  /** How many records are held. */
  get size(): number {
    this.#expire();
    return this.#routine.ring.size + this.#notable.ring.size;
  }

  /** Of the newest record that was ever made. */
  get lastId(): number {
    return this.#baseId + this.#serial;
  }

  /** Every record with a greater id is still held. */
  get lastLostId(): number {
    this.#expire();
    return this.#baseId + Math.max(this.#routine.ring.lastLost, this.#notable.ring.lastLost);
  }

  /** A smaller capacity keeps the newest records. */
  configure(settings: DiagnosticsSettings): void {
    const isResized = settings.capacity !== this.#settings.capacity;
    this.#settings = settings;
    if (!isResized) return;
    this.#routine = indexed(this.#routine.ring.resized(Math.floor(settings.capacity / 2)));
    this.#notable = indexed(this.#notable.ring.resized(Math.ceil(settings.capacity / 2)));
    this.#repeats = new Repeats(this.#notable.ring);
  }

  record(events: readonly DiagnosticEvent[]): void {
    // The loop has a method of its own, because V8 discards a compiled loop when code after it has never run.
    this.#add(events);
    this.#latestAt = events.at(-1)?.at ?? this.#latestAt;
    this.#expire();
  }

  #add(events: readonly DiagnosticEvent[]): void {
    const { level, intervalMs } = this.#settings;
    const least = RANK[level];
    for (const event of events) {
      const rank = rankOf(event);
      if (rank < least) continue;
      if (!isSetback(event)) (rank < RANK.warn ? this.#routine : this.#notable).ring.add(event, ++this.#serial);
      else if (!this.#repeats.count(event, event.at - intervalMs)) this.#notable.ring.add(event, ++this.#serial);
    }
  }

  /** Those of an application, or of one of its asks, oldest first. */
  recordsOf(application: string, askKey?: string): DiagnosticRecord[] {
    const expired = this.#expire();
    return [this.#routine, this.#notable]
      .flatMap(({ ring, index }) => index.positionsOf(application, askKey).map((at) => this.#recordAt(ring, at)))
      .filter(({ lastAt }) => lastAt > expired)
      .sort((a, b) => a.id - b.id);
  }

  find(query: RecordQuery): DiagnosticRecord[] {
    const expired = this.#expire();
    return [this.#routine, this.#notable]
      .flatMap(({ ring }) => this.#findIn(ring, query, expired))
      .sort((a, b) => (query.newestFirst ? b.id - a.id : a.id - b.id))
      .slice(0, query.limit);
  }

  #findIn(ring: Ring, query: RecordQuery, expired: number): DiagnosticRecord[] {
    const { after = 0, before = Infinity, newestFirst, limit } = query;
    const start = ring.positionAfter(after - this.#baseId);
    const end = ring.positionAfter(before - 1 - this.#baseId);
    const found: DiagnosticRecord[] = [];
    for (let step = 0; step < end - start && found.length < limit; step++) {
      const position = newestFirst ? end - 1 - step : start + step;
      if (!matches(ring.event(position), query) || ring.lastAt(position) <= expired) continue;
      found.push(this.#recordAt(ring, position));
    }
    return found;
  }

  #recordAt(ring: Ring, position: number): DiagnosticRecord {
    return {
      id: this.#baseId + ring.serial(position),
      event: ring.event(position),
      count: ring.count(position),
      lastAt: ring.lastAt(position),
    };
  }

  /** Returns the time up to which records have expired. */
  #expire(): number {
    const time = this.#now() - this.#settings.expiryMs;
    this.#routine.ring.dropUpTo(time);
    this.#notable.ring.dropUpTo(time);
    return time;
  }
}
