import { applicationOf, requestOf, type DiagnosticEvent } from './event.js';
import type { Ring } from './ring.js';

/** The most records that an event is compared with. */
const MOST_COMPARED = 32;

/**
 * Whether the event says that a request failed to make progress. Only such events can repeat with nothing new to tell.
 */
export function isSetback(event: DiagnosticEvent): boolean {
  const { kind } = event;
  return (
    kind === 'blocked' ||
    kind === 'reserved' ||
    kind === 'unreserved' ||
    kind === 'preemption-failed' ||
    kind === 'placeholder-too-small' ||
    kind === 'ask-rejected' ||
    kind === 'notice'
  );
}

/**
 * Finds the record that a setback repeats. It is a hash table of ring positions, chained newest first, so a record
 * leaves it by leaving the ring and a first setback reads no other record.
 */
export class Repeats {
  readonly #ring: Ring;
  readonly #newest: Float64Array;
  /** By the ring's slots. */
  readonly #previous: Float64Array;
  readonly #hashes: Int32Array;

  constructor(ring: Ring) {
    this.#ring = ring;
    this.#newest = new Float64Array(ring.capacity).fill(-1);
    this.#previous = new Float64Array(ring.capacity);
    this.#hashes = new Int32Array(ring.capacity);
  }

  /** Counts it on an equal record made after `since`. If there is none, returns false; add it to the ring at once. */
  count(event: DiagnosticEvent, since: number): boolean {
    const ring = this.#ring;
    const { capacity, start, end } = ring;
    const hash = mix(mix(0, applicationOf(event)), requestOf(event));
    const newest = this.#newest[hash % capacity] ?? -1;
    for (let position = newest, left = MOST_COMPARED; position >= start && left > 0; left--) {
      if (this.#hashes[position % capacity] === hash) {
        const earlier = ring.event(position);
        if (earlier.at <= since) break;
        if (saysTheSame(earlier, event)) {
          ring.repeat(position, event.at);
          return true;
        }
      }
      position = this.#previous[position % capacity] ?? -1;
    }
    this.#newest[hash % capacity] = end;
    this.#previous[end % capacity] = newest;
    this.#hashes[end % capacity] = hash;
    return false;
  }
}

/** FNV-1a, cut to 30 bits. */
function mix(seed: number, text = ''): number {
  let hash = seed ^ 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 2;
}

interface ComparedFields {
  readonly kind: string;
  readonly node?: string;
  readonly cause?: string;
  readonly message?: string;
  readonly reason?: Readonly<Record<string, unknown>>;
}

function saysTheSame(first: DiagnosticEvent, second: DiagnosticEvent): boolean {
  const a = first as ComparedFields;
  const b = second as ComparedFields;
  if (a.kind !== b.kind || a.node !== b.node || a.cause !== b.cause || a.message !== b.message) return false;
  if (applicationOf(first) !== applicationOf(second) || requestOf(first) !== requestOf(second)) return false;
  // Each backoff ends at another time, and is the same setback all the same.
  for (const field in a.reason) if (field !== 'until' && a.reason[field] !== b.reason?.[field]) return false;
  return true;
}
