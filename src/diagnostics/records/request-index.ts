import { applicationOf, requestOf } from './event.js';
import type { Ring } from './ring.js';

interface Entry {
  readonly positions: number[];
  readonly byRequest: Map<string | undefined, number[]>;
  /** How many of `positions` are in `byRequest`. */
  filed: number;
}

/** Finds an application's records in a ring. It catches up when it is asked, so recording pays nothing for it. */
export class RequestIndex {
  readonly #ring: Ring;
  readonly #entries = new Map<string | undefined, Entry>();
  #start = 0;
  #end = 0;

  constructor(ring: Ring) {
    this.#ring = ring;
  }

  positionsOf(application: string, request?: string): number[] {
    this.#catchUp();
    const entry = this.#entries.get(application);
    if (entry === undefined) return [];
    const positions = request === undefined ? entry.positions : this.#byRequest(entry).get(request);
    return positions?.filter((position) => position >= this.#ring.start) ?? [];
  }

  #catchUp(): void {
    const ring = this.#ring;
    if (ring.start - this.#start > ring.size) {
      // Most of the indexed records have left the ring, so it is cheaper to start again.
      this.#entries.clear();
      this.#start = this.#end = ring.start;
    }
    for (this.#end = Math.max(this.#end, ring.start); this.#end < ring.end; this.#end++) {
      const application = applicationOf(ring.event(this.#end));
      const entry = this.#entries.get(application);
      if (entry !== undefined) entry.positions.push(this.#end);
      else this.#entries.set(application, { positions: [this.#end], byRequest: new Map(), filed: 0 });
    }
  }

  #byRequest(entry: Entry): Entry['byRequest'] {
    for (const position of entry.positions.slice(entry.filed)) {
      if (position < this.#ring.start) continue;
      const request = requestOf(this.#ring.event(position));
      const positions = entry.byRequest.get(request);
      if (positions === undefined) entry.byRequest.set(request, [position]);
      else positions.push(position);
    }
    entry.filed = entry.positions.length;
    return entry.byRequest;
  }
}
