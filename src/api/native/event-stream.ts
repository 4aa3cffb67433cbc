import type { ServerResponse } from 'node:http';
import type { Recorder, RecordFilter } from '../../diagnostics/recorder.js';
import type { EventView } from '../../runtime/privacy.js';
import type { Runtime } from '../../runtime/runtime.js';
import { LIMITS } from './limits.js';

export interface StreamRequest {
  readonly client: string;
  /** For the `recent` ones. */
  readonly filter: RecordFilter;
  /** Asked before each batch. If it fails, the stream is broken off. */
  readonly view: () => Promise<EventView>;
  /** The id to resume from. */
  readonly after: number | undefined;
  /** Without one, how many of the latest records to begin with. */
  readonly recent: number;
}

/** Keeps proxies from closing a quiet stream. */
const HEARTBEAT_MS = 15_000;
/** Shared among the open streams, so that many readers cannot hold up the server. */
const RECORDS_PER_TURN = 1000;

/** The open server-sent event streams of a runtime's diagnostics. */
export class EventStreams {
  readonly #runtime: Runtime;
  readonly #open = new Map<EventStream, string>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    runtime.onTurn(() => {
      for (const stream of this.#open.keys()) stream.wake();
    });
  }

  /** Why the client may not open another, if it may not. */
  refusal(client: string): string | undefined {
    const { maxStreams, maxStreamsPerHost } = this.#runtime.settings.events;
    if (this.#open.size >= maxStreams) return `The server allows ${maxStreams} event streams (event.maxStreams)`;
    const own = [...this.#open.values()].filter((each) => each === client).length;
    if (own < maxStreamsPerHost) return undefined;
    return `A client may have ${maxStreamsPerHost} event streams open (event.maxStreamsPerHost)`;
  }

  open(response: ServerResponse, request: StreamRequest): void {
    const share = (): number => Math.ceil(RECORDS_PER_TURN / this.#open.size);
    const stream = new EventStream(this.#runtime.recorder, response, request, share);
    this.#open.set(stream, request.client);
    response.once('close', () => this.#open.delete(stream));
  }
}

/** One reader. It is only a place in the recorder: nothing is queued for it, however slowly it reads. */
class EventStream {
  readonly #recorder: Recorder;
  readonly #response: ServerResponse;
  readonly #view: () => Promise<EventView>;
  readonly #share: () => number;
  /** All that matches up to this id has been sent. */
  #sentId: number;
  /** The loss of records up to this id is no news to the reader. */
  #knownLostId: number;
  #nextSend: NodeJS.Immediate | undefined;
  /** Runs while the reader has not taken what was sent. */
  #stallTimer: NodeJS.Timeout | undefined;

  constructor(recorder: Recorder, response: ServerResponse, request: StreamRequest, share: () => number) {
    this.#recorder = recorder;
    this.#response = response;
    this.#view = request.view;
    this.#share = share;
    this.#sentId = startOf(recorder, request);
    this.#knownLostId = request.after ? 0 : recorder.lastLostId;

    response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'x-accel-buffering': 'no' });
    const heartbeat = setInterval(() => this.#sendPosition(), HEARTBEAT_MS);
    response.on('drain', () => {
      clearTimeout(this.#stallTimer);
      this.#stallTimer = undefined;
      this.wake();
    });
    response.once('close', () => {
      clearInterval(heartbeat);
      clearImmediate(this.#nextSend);
      clearTimeout(this.#stallTimer);
    });
    this.#sendPosition();
    this.wake();
  }

  wake(): void {
    if (this.#stallTimer !== undefined || this.#sentId >= this.#recorder.lastId) return;
    this.#nextSend ??= setImmediate(() => {
      const { lastId } = this.#recorder;
      this.#view().then(
        (view) => this.#send(view, lastId),
        () => this.#response.destroy(),
      );
    });
  }

  /**
   * An id with no data is no event, but lets a reader that has matched nothing resume from here. The comment repeats it
   * for parsers that report an id only with an event.
   */
  #sendPosition(): void {
    if (this.#stallTimer === undefined) this.#write(`: ${this.#sentId}\nid: ${this.#sentId}\n\n`);
  }

  #send({ filter, describe }: EventView, lastId: number): void {
    if (this.#response.destroyed) return;
    this.#nextSend = undefined;
    const { lastLostId } = this.#recorder;
    if (lastLostId > Math.max(this.#sentId, this.#knownLostId)) {
      this.#write(`event: gap\ndata: ${JSON.stringify({ after: this.#sentId })}\n\n`);
      this.#knownLostId = lastLostId;
    }
    const limit = this.#share();
    const records = this.#recorder.find({ ...filter, after: this.#sentId, before: lastId + 1, limit });
    this.#sentId = records[limit - 1]?.id ?? lastId;
    const frames = records.map((record) => `id: ${record.id}\ndata: ${JSON.stringify(describe(record))}\n\n`);
    if (frames.length > 0) this.#write(frames.join(''));
    this.wake();
  }

  #write(text: string): void {
    if (this.#response.write(text) || this.#response.destroyed) return;
    this.#stallTimer ??= setTimeout(() => this.#response.destroy(), LIMITS.streamStallMs);
  }
}

function startOf(recorder: Recorder, { after, recent, filter }: StreamRequest): number {
  // An id from the future is another server's, or one from before the clock was set back.
  if (after !== undefined) return after > recorder.lastId ? 0 : after;
  const first = recorder.find({ ...filter, newestFirst: true, limit: recent }).at(-1);
  return first === undefined ? recorder.lastId : first.id - 1;
}
