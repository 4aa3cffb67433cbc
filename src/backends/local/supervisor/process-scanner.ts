// Scans the system's processes on behalf of all the tasks that are ending, so that 500 cost no more than one.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { listPids, readProcess, tagOf, type ProcessEntry } from './processes.js';

/** No system goes through all its pids in this time, so a pid that is listed again is the same process. */
const CACHE_MS = 1000;
const MOST_LISTINGS = 10;

type Scanned = ProcessEntry & { readonly tag: number | undefined };

/** Every process that was alive at the scan, as it was up to a second before. */
export interface ProcessTable {
  /** False if the scan failed, and shows nothing. */
  readonly isComplete: boolean;
  withTag(tag: number): readonly ProcessEntry[];
  inSession(session: number): readonly ProcessEntry[];
  childrenOf(pid: number): readonly ProcessEntry[];
}

export class ProcessScanner {
  /** Undefined for a process that is gone, or hidden from this user. */
  readonly #cache = new Map<number, Scanned | undefined>();
  #cacheExpiresAt = 0;
  /** After a scan, the next waits as long as it took, which leaves time for starting tasks and for logs. */
  #restUntil = 0;
  #next: Promise<ProcessTable> | undefined;

  /** The scan begins after this call, and serves all who have asked by then. */
  next(): Promise<ProcessTable> {
    const restMs = this.#restUntil - performance.now();
    return (this.#next ??= (restMs > 1 ? sleep(restMs) : nextTurn()).then(() => this.#scan()));
  }

  #scan(): ProcessTable {
    this.#next = undefined;
    const startedAt = performance.now();
    const isFresh = startedAt >= this.#cacheExpiresAt;
    if (isFresh) {
      this.#cache.clear();
      this.#cacheExpiresAt = startedAt + CACHE_MS;
    }
    try {
      return tableOf(this.#list(), true);
    } catch {
      return tableOf([], false);
    } finally {
      const now = performance.now();
      if (!isFresh) this.#restUntil = now + (now - startedAt);
    }
  }

  /** A process that dies before it is read may have left a child that the listing lacks, so that takes another. */
  #list(): Scanned[] {
    for (let listings = 1; ; listings++) {
      const pids = listPids();
      const unread = pids.filter((pid) => !this.#cache.has(pid));
      const dead = unread.filter((pid) => this.#read(pid)?.isZombie !== false);
      if (dead.length === 0 || listings === MOST_LISTINGS) return pids.flatMap((pid) => this.#cache.get(pid) ?? []);
    }
  }

  #read(pid: number): Scanned | undefined {
    const tag = tagOf(pid);
    const entry = readProcess(pid);
    const scanned = entry && { ...entry, tag };
    this.#cache.set(pid, scanned);
    return scanned;
  }
}

function tableOf(entries: readonly Scanned[], isComplete: boolean): ProcessTable {
  const lookUpBy = (field: 'tag' | 'session' | 'parent'): ((value: number) => Scanned[]) => {
    const index = new Map<number | undefined, Scanned[]>();
    for (const entry of entries) {
      const alike = index.get(entry[field]);
      if (alike) alike.push(entry);
      else index.set(entry[field], [entry]);
    }
    return (value) => index.get(value) ?? [];
  };
  return { isComplete, withTag: lookUpBy('tag'), inSession: lookUpBy('session'), childrenOf: lookUpBy('parent') };
}
