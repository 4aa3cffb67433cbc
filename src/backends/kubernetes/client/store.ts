import type { Logger } from 'pino';

/** What a follower reads of every object. */
export interface RawObject {
  readonly metadata?: {
    readonly name?: string;
    readonly namespace?: string;
    readonly uid?: string;
    readonly resourceVersion?: string;
  };
}

export interface Handlers<Raw, Kept> {
  /** The part of an object that is worth its memory, or nothing if the object is of no interest. */
  keep(raw: Raw, previous: Kept | undefined): Kept | undefined;
  changed?(kept: Kept, previous: Kept | undefined): void;
  /** `last` is the object as it went, if that was seen. */
  removed?(kept: Kept, last: Raw | undefined): void;
}

interface Entry<Kept> {
  readonly uid: string | undefined;
  version: string | undefined;
  kept: Kept;
  /** The number of the latest list during or after which the object was seen. */
  list: number;
}

/** What is kept of a collection, by `namespace/name`, or by name alone. */
export class Store<Raw extends RawObject, Kept> {
  readonly #entries = new Map<string, Entry<Kept>>();
  #list = 0;

  constructor(
    private readonly handlers: Handlers<Raw, Kept>,
    private readonly logger: Logger | undefined,
  ) {}

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): Kept | undefined {
    return this.#entries.get(key)?.kept;
  }

  *values(): IterableIterator<Kept> {
    for (const { kept } of this.#entries.values()) yield kept;
  }

  put(raw: Raw): void {
    const [key, uid, version] = [keyOf(raw), raw.metadata?.uid, raw.metadata?.resourceVersion];
    let entry = this.#entries.get(key);
    if (entry && entry.uid !== uid) {
      this.#remove(key, undefined);
      entry = undefined;
    }
    if (entry) {
      entry.list = this.#list;
      if (entry.version === version) return;
      entry.version = version;
    }
    try {
      const previous = entry?.kept;
      const kept = this.handlers.keep(raw, previous);
      if (kept === undefined) {
        this.#remove(key, raw);
        return;
      }
      if (entry) entry.kept = kept;
      else this.#entries.set(key, { uid, version, kept, list: this.#list });
      this.handlers.changed?.(kept, previous);
    } catch (error) {
      this.#report(key, error);
    }
  }

  delete(raw: Raw): void {
    this.#remove(keyOf(raw), raw);
  }

  beginList(): void {
    this.#list++;
  }

  /** Removes what the list did not have. */
  endList(): void {
    for (const [key, { list }] of this.#entries) if (list !== this.#list) this.#remove(key, undefined);
  }

  #remove(key: string, last: Raw | undefined): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#entries.delete(key);
    try {
      this.handlers.removed?.(entry.kept, last);
    } catch (error) {
      this.#report(key, error);
    }
  }

  /** One object that cannot be handled must not hide the others, as it would again after every restart. */
  #report(key: string, error: unknown): void {
    if (!this.logger) throw error;
    this.logger.error({ err: error, object: key }, 'a change to an object could not be handled');
  }
}

function keyOf({ metadata }: RawObject): string {
  const name = metadata?.name ?? '';
  return metadata?.namespace ? `${metadata.namespace}/${name}` : name;
}
