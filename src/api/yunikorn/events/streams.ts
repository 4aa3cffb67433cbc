// Event streams. Each is only a place in the ring, so a slow reader costs no memory; it is dropped instead.
import { once } from 'node:events';
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import { Slice } from '../../../runtime/slices.js';
import { toJson } from '../http/json.js';
import { errorBody, JSON_TYPE } from '../http/send.js';
import type { EventRing } from './ring.js';

const RECORDS_PER_WRITE = 200;
const BLOCKED_WRITE_MS = 5000;
/** A stream has no heartbeat, so only TCP can find that its client has vanished. */
const KEEP_ALIVE_MS = 60_000;

export interface StreamFacts {
  /** Its address. */
  readonly client: string;
  readonly since: number;
}

interface Stream extends StreamFacts {
  readonly response: ServerResponse;
  readonly closed: AbortSignal;
  nextId: number;
  isWriting: boolean;
}

export class EventStreams {
  readonly #ring: EventRing;
  readonly #open = new Set<Stream>();

  constructor(ring: EventRing) {
    this.#ring = ring;
  }

  list(): StreamFacts[] {
    return [...this.#open];
  }

  open(reply: FastifyReply, facts: StreamFacts, firstId: number): void {
    const response = reply.hijack().raw;
    if (response.destroyed) return;
    const closing = new AbortController();
    const stream = { ...facts, response, closed: closing.signal, nextId: firstId, isWriting: false };
    this.#open.add(stream);
    response.once('close', () => {
      this.#open.delete(stream);
      closing.abort();
    });
    response.socket?.setKeepAlive(true, KEEP_ALIVE_MS);
    response.writeHead(200, { ...(reply.getHeaders() as OutgoingHttpHeaders), 'content-type': JSON_TYPE });
    response.write(lineOf({ InstanceUUID: this.#ring.instance }));
    this.#start(stream);
  }

  /** Call it after records have been added. */
  wake(): void {
    for (const stream of this.#open) this.#start(stream);
  }

  close(): void {
    for (const { response } of this.#open) response.destroy();
  }

  #start(stream: Stream): void {
    if (stream.isWriting || stream.nextId === this.#ring.nextId) return;
    stream.isWriting = true;
    this.#write(stream).catch(() => stream.response.destroy());
  }

  async #write(stream: Stream): Promise<void> {
    const { response, closed } = stream;
    const ring = this.#ring;
    const slice = new Slice();
    while (stream.nextId < ring.nextId) {
      if (slice.isOver) await slice.next();
      closed.throwIfAborted();
      if (stream.nextId < ring.oldestHeldId) {
        response.end(lineOf(errorBody(200, 'The stream was closed because its reader fell too far behind')));
        return waitOrDrop(stream, 'close');
      }
      const lines = Array.from(ring.records(stream.nextId, RECORDS_PER_WRITE), lineOf);
      stream.nextId += lines.length;
      if (!response.write(lines.join(''))) await waitOrDrop(stream, 'drain');
    }
    stream.isWriting = false;
  }
}

async function waitOrDrop({ response, closed }: Stream, event: 'drain' | 'close'): Promise<void> {
  const timer = setTimeout(() => response.destroy(), BLOCKED_WRITE_MS).unref();
  try {
    await once(response, event, { signal: closed });
  } finally {
    clearTimeout(timer);
  }
}

function lineOf(value: unknown): string {
  return `${toJson(value)}\n`;
}
