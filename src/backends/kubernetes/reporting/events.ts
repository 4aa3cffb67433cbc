// Writes Kubernetes events: aggregated, bounded, and after the binds.
import { randomUUID } from 'node:crypto';
import { LruMap } from 'toad-cache';
import { ApiError, hasStatus, pause, resourcePath, type Client } from '../client/index.js';
import type { ClusterEvent } from '../scheduling/ports.js';
import type { ReportCounters } from './counters.js';
import { cutToBytes } from './text.js';

export interface Regarding {
  readonly kind: 'Pod' | 'Node' | 'ConfigMap';
  readonly uid: string;
  readonly name: string;
  readonly namespace?: string;
}

interface Unsent {
  readonly regarding: Regarding;
  readonly controller: string;
  readonly event: ClusterEvent;
  readonly at: number;
  count: number;
  /** Kept across tries, so that a try whose outcome is unknown makes no second event. */
  name?: string;
}

/** The rest of the room is for warnings. */
const MOST_UNSENT = { Normal: 20_000, Warning: 25_000 };
const BATCH = 16;
const SERIES_KEPT = 4096;
const SERIES_MS = 10 * 60_000;
/** An event costs the API server as much as a bind. While binds come this fast, events wait, but not for ever. */
const BURST = { binds: 5, withinMs: 200, longestWaitMs: 30_000 };
const RETRY = { everyMs: 1000, forMs: 120_000 };
const FLUSH_MS = 1000;
const LONGEST_NOTE_BYTES = 1024;
const API = 'events.k8s.io/v1';

export class EventWriter {
  readonly #client: Client;
  readonly #instance: string;
  readonly #counters: ReportCounters;
  readonly #closing = new AbortController();
  readonly #unsent = new Map<string, Unsent>();
  readonly #series = new LruMap<{ name: string; count: number }>(SERIES_KEPT, SERIES_MS);
  #recentBinds = 0;
  #isFlushing = false;
  #writing: Promise<void> | undefined;

  constructor(client: Client, instance: string, counters: ReportCounters) {
    this.#client = client;
    this.#instance = instance.slice(0, 128);
    this.#counters = counters;
  }

  add(regarding: Regarding, controller: string, event: ClusterEvent): void {
    const key = `${regarding.uid} ${event.reason} ${event.action ?? ''} ${event.message}`;
    this.#offer(key, { regarding, controller, event, at: Date.now(), count: 1 });
    this.#writing ??= this.#writeAll();
  }

  noteBind(): void {
    this.#recentBinds++;
  }

  async close(): Promise<void> {
    this.#isFlushing = true;
    await Promise.race([this.#writing, pause(FLUSH_MS, this.#closing.signal)]);
    this.#closing.abort();
  }

  #offer(key: string, unsent: Unsent): void {
    const known = this.#unsent.get(key);
    if (known !== undefined) known.count += unsent.count;
    else if (this.#unsent.size < MOST_UNSENT[unsent.event.type]) this.#unsent.set(key, unsent);
    else this.#counters.count('event', 'dropped');
  }

  async #writeAll(): Promise<void> {
    const { signal } = this.#closing;
    await pause(BURST.withinMs, signal);
    while (this.#unsent.size > 0 && !signal.aborted) {
      const batch: [string, Unsent][] = [];
      for (const entry of this.#unsent) if (batch.push(entry) === BATCH) break;
      if (this.#givesWay(batch[0]?.[1].at ?? 0)) await pause(BURST.withinMs, signal);
      else await Promise.all(batch.map(([key, unsent]) => this.#write(key, unsent)));
    }
    this.#writing = undefined;
  }

  #givesWay(oldestAt: number): boolean {
    const isBurst = this.#recentBinds >= BURST.binds;
    this.#recentBinds = 0;
    return isBurst && !this.#isFlushing && Date.now() - oldestAt < BURST.longestWaitMs;
  }

  async #write(key: string, unsent: Unsent): Promise<void> {
    this.#unsent.delete(key);
    try {
      if (!(await this.#extendSeries(key, unsent))) await this.#create(key, unsent);
      this.#counters.count('event', 'written');
    } catch (error) {
      const mayPass = error instanceof ApiError && (error.status === 0 || error.status >= 500);
      if (mayPass && Date.now() - unsent.at < RETRY.forMs) {
        await pause(RETRY.everyMs, this.#closing.signal);
        this.#offer(key, unsent);
      } else this.#counters.fail('event', error);
    }
  }

  /** False if there is no earlier event that says the same. */
  async #extendSeries(key: string, { regarding, count }: Unsent): Promise<boolean> {
    const series = this.#series.get(key);
    if (series === undefined) return false;
    const path = resourcePath(API, 'events', namespaceOf(regarding), series.name);
    const body = { series: seriesOf(series.count + count) };
    try {
      await this.#client.send({ method: 'PATCH', path, body, urgency: 'event', signal: this.#closing.signal });
    } catch (error) {
      if (hasStatus(error, 404)) return false;
      throw error;
    }
    series.count += count;
    return true;
  }

  async #create(key: string, unsent: Unsent): Promise<void> {
    const { regarding, controller, event, at, count } = unsent;
    const name = (unsent.name ??= nameFor(regarding));
    const body = {
      metadata: { name },
      eventTime: microTime(at),
      reportingController: controller,
      reportingInstance: this.#instance,
      regarding: { apiVersion: 'v1', ...regarding },
      type: event.type,
      reason: event.reason,
      action: event.action ?? event.reason,
      note: cutToBytes(event.message, LONGEST_NOTE_BYTES),
      ...(count > 1 && { series: seriesOf(count) }),
    };
    const path = resourcePath(API, 'events', namespaceOf(regarding));
    try {
      await this.#client.send({ method: 'POST', path, body, urgency: 'event', signal: this.#closing.signal });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
    this.#series.set(key, { name, count });
  }
}

const namespaceOf = ({ namespace = 'default' }: Regarding): string => namespace;
const microTime = (at: number): string => new Date(at).toISOString().replace('Z', '000Z');
const seriesOf = (count: number): object => ({ count, lastObservedTime: microTime(Date.now()) });

/** A DNS subdomain, however long the object's own name is. */
function nameFor({ name }: Regarding): string {
  return `${name.slice(0, 200).replace(/[.-]+$/, '')}.${randomUUID().slice(-12)}`;
}
