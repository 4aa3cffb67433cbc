// Keeps up with a collection: list in pages, watch, resume, and list again when the server has forgotten the place.
import pRetry from 'p-retry';
import { onAbort } from './aborts.js';
import type { Client } from './client.js';
import { ApiError, hasStatus, messageOf, notSent } from './errors.js';
import { eachLine } from './lines.js';
import type { Query } from './paths.js';
import { Store, type Handlers, type RawObject } from './store.js';

export interface FollowOptions<Raw, Kept> extends Handlers<Raw, Kept> {
  readonly path: string;
  readonly query?: Query;
  readonly pageSize?: number;
}

export interface Follower<Kept> {
  /** Resolves after the first list. Rejects if the server refuses that list, or the follower is closed before it. */
  readonly synced: Promise<void>;
  readonly size: number;
  values(): IterableIterator<Kept>;
  /** By `namespace/name`, or by name alone. */
  get(key: string): Kept | undefined;
  /** Resolves once it has seen all that was written before this time on `performance.now()`. May cost a list. */
  caughtUp(since?: number): Promise<void>;
  close(): void;
}

interface Page<Raw> {
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
  readonly items: readonly Raw[] | null;
}

type WatchEvent<Raw> =
  | { readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; readonly object: Raw }
  | { readonly type: 'ERROR'; readonly object: { code: number; reason?: string; message: string } };

/** Met by a list that began after `since`, or by a watch that reaches `version`. */
interface Wait {
  readonly since: number;
  version: number;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

const PAGE_SIZE = 500;
const LARGEST_PAGE = 4000;
const WATCH_S = 300;
/** The server sends a bookmark two seconds before a watch times out. */
const BOOKMARK_WATCH_S = 3;
/** Listing up to this many pages is quicker than waiting for a bookmark. */
const MOST_PAGES_TO_LIST = 10;
const BACK_OFF = { retries: Infinity, minTimeout: 100, maxTimeout: 3000, randomize: true };

export function follow<Raw extends RawObject, Kept>(client: Client, options: FollowOptions<Raw, Kept>): Follower<Kept> {
  return new ListAndWatch(client, options);
}

class ListAndWatch<Raw extends RawObject, Kept> extends Store<Raw, Kept> implements Follower<Kept> {
  readonly synced: Promise<void>;
  readonly #client: Client;
  readonly #options: FollowOptions<Raw, Kept>;
  readonly #closing = new AbortController();
  readonly #waits = new Set<Wait>();
  #watching: AbortController | undefined;
  #pageSize: number;
  /** Where a watch resumes. Unset while a list is due. */
  #version: string | undefined;
  #listBeganAt = -Infinity;
  #lastWarning: string | undefined;

  constructor(client: Client, options: FollowOptions<Raw, Kept>) {
    super(options, client.logger);
    this.#client = client;
    this.#options = options;
    this.#pageSize = options.pageSize ?? PAGE_SIZE;
    this.synced = this.caughtUp();
    // Its owner may be waiting for another follower when this one fails.
    this.synced.catch(() => undefined);
    const forget = onAbort(client.closing, () => this.close());
    void this.#run().finally(forget);
  }

  caughtUp(since = performance.now()): Promise<void> {
    if (this.#listBeganAt >= since) return Promise.resolve();
    if (this.#isClosed()) return Promise.reject(this.#closing.signal.reason as Error);
    return new Promise((resolve, reject) => {
      this.#waits.add({ since, version: Infinity, resolve, reject });
      this.#watching?.abort();
    });
  }

  close(cause: unknown = notSent(`No longer following ${this.#options.path}`)): void {
    this.#closing.abort(cause);
    this.#watching?.abort();
    for (const { reject } of this.#waits) reject(cause);
    this.#waits.clear();
  }

  #isClosed(): boolean {
    return this.#closing.signal.aborted || this.#client.closing.aborted;
  }

  async #run(): Promise<void> {
    const options = { ...BACK_OFF, signal: this.#closing.signal };
    // It rejects only when the follower is closed.
    while (!this.#isClosed()) await pRetry(() => this.#followUntilInterrupted(), options).catch(() => undefined);
  }

  /** Throws if it was interrupted soon, so that a watch that keeps ending at once does not become a busy loop. */
  async #followUntilInterrupted(): Promise<void> {
    let began = 0;
    try {
      do {
        began = performance.now();
        if (this.#version === undefined) await this.#list();
        else if (this.#waits.size > 0) await this.#catchUp();
        else await this.#watch(WATCH_S * (1 + Math.random()));
      } while (!this.#isClosed() && (this.#waits.size > 0 || this.#listBeganAt >= began));
    } catch (error) {
      this.#recover(error);
    }
    if (performance.now() - began <= BACK_OFF.maxTimeout) throw new Error('The watch ended at once');
  }

  #recover(error: unknown): void {
    if (this.#isClosed()) return;
    const cause = messageOf(error);
    if (this.#listBeganAt === -Infinity && hasStatus(error, 400, 401, 403, 404)) this.close(error);
    // A server whose etcd was restored from a backup answers "Too large resource version".
    else if (hasStatus(error, 410) || cause.includes('Too large resource version')) this.#version = undefined;
    else if (cause !== this.#lastWarning) {
      this.#lastWarning = cause;
      this.#client.logger?.warn({ path: this.#options.path, cause }, 'cannot follow the cluster; trying again');
    }
  }

  async #list(): Promise<void> {
    const began = performance.now();
    this.beginList();
    let place: Page<Raw>['metadata'] | undefined;
    do place = await this.#takePage(place?.continue);
    while (place.continue);
    this.endList();
    this.#listBeganAt = began;
    this.#lastWarning = undefined;
    this.#reach(place.resourceVersion);
  }

  /** A call of its own, so that a page's objects are garbage before the next is fetched. */
  async #takePage(token: string | undefined): Promise<Page<Raw>['metadata']> {
    const { metadata, items } = await this.#page(this.#pageSize, token).catch((error: unknown) => {
      // The list outlasted its snapshot. With fewer pages, the next will be quicker.
      if (hasStatus(error, 410)) this.#pageSize = Math.min(2 * this.#pageSize, LARGEST_PAGE);
      throw error;
    });
    this.#closing.signal.throwIfAborted();
    for (const item of items ?? []) this.put(item);
    return metadata;
  }

  #page(limit: number, token?: string): Promise<Page<Raw>> {
    const { path, query } = this.#options;
    return this.#client.request({ path, query: { ...query, limit, continue: token }, signal: this.#closing.signal });
  }

  /**
   * A watch cannot say that it is up to date. For a large collection, ask for the present version and see whether an
   * event or a bookmark reaches it. That fails if the collection is quiet and etcd reports no progress; a list never does.
   */
  async #catchUp(): Promise<void> {
    const waits = [...this.#waits];
    if (this.size > MOST_PAGES_TO_LIST * this.#pageSize) {
      const present = Number((await this.#page(1)).metadata.resourceVersion);
      for (const wait of waits) wait.version = present;
      this.#reach(this.#version);
      if (this.#waits.size > 0) await this.#watch(BOOKMARK_WATCH_S);
    }
    if (waits.some((wait) => this.#waits.has(wait))) this.#version = undefined;
  }

  async #watch(seconds: number): Promise<void> {
    if (this.#isClosed()) return;
    const { path, query } = this.#options;
    const watching = (this.#watching = new AbortController());
    const timeoutSeconds = Math.round(seconds);
    const overdue = setTimeout(() => watching.abort(), (timeoutSeconds + 30) * 1000);
    try {
      const stream = await this.#client.stream({
        path,
        query: { ...query, watch: true, allowWatchBookmarks: true, resourceVersion: this.#version, timeoutSeconds },
        accept: 'application/json',
        signal: watching.signal,
      });
      this.#lastWarning = undefined;
      await eachLine(stream, (line) => this.#handle(JSON.parse(line) as WatchEvent<Raw>));
    } catch (error) {
      if (!watching.signal.aborted) throw error;
    } finally {
      clearTimeout(overdue);
      this.#watching = undefined;
    }
  }

  #handle({ type, object }: WatchEvent<Raw>): void {
    if (type === 'ERROR') throw new ApiError(object.code, object.reason ?? '', object.message);
    if (type === 'DELETED') this.delete(object);
    else if (type !== 'BOOKMARK') this.put(object);
    this.#reach(object.metadata?.resourceVersion);
    // A bookmark comes just before a watch ends. If it has not met every wait, nothing later in this watch will.
    if (type === 'BOOKMARK' && this.#waits.size > 0) this.#watching?.abort();
  }

  #reach(version: string | undefined): void {
    this.#version = version;
    if (this.#waits.size === 0) return;
    for (const wait of this.#waits) {
      if (this.#listBeganAt >= wait.since || Number(version) >= wait.version) {
        this.#waits.delete(wait);
        wait.resolve();
      }
    }
  }
}
