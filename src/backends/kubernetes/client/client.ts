// A small HTTP/2 client for the Kubernetes API.
import type { OutgoingHttpHeaders } from 'node:http2';
import type { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import pRetry from 'p-retry';
import type { Logger } from 'pino';
import { pause, unlessAborted } from './aborts.js';
import { Pool } from './connections.js';
import { openCredentials, type Credentials, type CredentialSource } from './credentials.js';
import { ApiError, messageOf, notSent, refusal, unanswered } from './errors.js';
import { answerOf, isSuccess, throwIfAborted, TURNED_AWAY, type Answer, type Wanted } from './exchange.js';
import { withQuery, type Query } from './paths.js';
import { RateLimiter, type Urgency } from './rate-limiter.js';

export const MERGE_PATCH = 'application/merge-patch+json';
export const STRATEGIC_PATCH = 'application/strategic-merge-patch+json';
export const JSON_PATCH = 'application/json-patch+json';
export const APPLY_PATCH = 'application/apply-patch+yaml';

export interface ClientOptions {
  readonly kubeconfig?: string;
  readonly readOnly?: boolean;
  readonly logger?: Logger;
  /** A connection that misses three pings is given up. */
  readonly pingEveryMs?: number;
  /** In place of the usual time-out of a kubeconfig's credential plugin. */
  readonly pluginTimeoutMs?: number;
  /** Stops a credential plugin that `connect` is waiting for. */
  readonly signal?: AbortSignal;
}

export interface ApiRequest {
  readonly method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Query;
  readonly body?: unknown;
  /** JSON, or for a PATCH a merge patch, unless given. */
  readonly contentType?: string;
  readonly accept?: string;
  readonly signal?: AbortSignal;
  /** Unlike `signal`, it calls off only a request that has not been sent. */
  readonly unlessAborted?: Pick<AbortSignal, 'aborted'>;
  /** `prompt` for a read and `bind` for a write, unless given. */
  readonly urgency?: Urgency;
  /** For a write that a replica may make without being the leader. */
  readonly ungated?: boolean;
  /** From when it is sent; time spent in the rate limiter does not count. */
  readonly timeoutMs?: number;
}

/** Just above the server's own time-out, whose answer says more. */
const TIMEOUT_MS = 65_000;
const MOST_RETRIES = 9;
const LONGEST_RETRY_AFTER_S = 30;
const CREDENTIALS_EVERY_MS = 30_000;
/** The server cancels a request whose stream is reset, but etcd may be committing it by then. */
const COMMIT_WINDOW_MS = 1000;
/** These are posted, but store nothing. */
const REVIEWS = /^\/apis\/(authentication|authorization)\.k8s\.io\//;

/** Reads the credentials, but does not yet call the server. */
export async function connect(options: ClientOptions = {}): Promise<Client> {
  const source = await openCredentials(options.kubeconfig);
  const caller = {
    isAttended: true,
    say: sayTo(options.logger),
    signal: options.signal,
    timeoutMs: options.pluginTimeoutMs,
  };
  return new Client(source, await source.read(false, caller), options);
}

/** A server writes to its log, and a command to standard error. */
function sayTo(logger: Logger | undefined): (text: string) => void {
  return (text) => (logger ? logger.warn(text) : void process.stderr.write(`${text}\n`));
}

export class Client {
  readonly server: string;
  readonly namespace: string | undefined;
  readonly logger: Logger | undefined;
  readonly #source: CredentialSource;
  readonly #prefix: string;
  readonly #readOnly: boolean;
  readonly #pluginTimeoutMs: number | undefined;
  readonly #limiter = new RateLimiter();
  /** Watches have connections of their own, so that renewing the lease never waits behind a flood of their events. */
  readonly #pools: { readonly calls: Pool; readonly streams: Pool };
  readonly #closing = new AbortController();
  readonly #renewals: NodeJS.Timeout;
  #credentials: Credentials;
  #renewing: Promise<void> | undefined;
  #graceMs = Infinity;
  #openWrites = 0;
  #writeInDoubtAt = -Infinity;

  constructor(source: CredentialSource, credentials: Credentials, options: ClientOptions) {
    this.#source = source;
    this.#credentials = credentials;
    this.#readOnly = options.readOnly ?? false;
    this.#pluginTimeoutMs = options.pluginTimeoutMs;
    this.#prefix = source.server.pathname.replace(/\/$/, '');
    this.server = source.server.origin + this.#prefix;
    this.namespace = source.namespace;
    this.logger = options.logger;
    const pool = (): Pool => new Pool(source.server, options.pingEveryMs);
    this.#pools = { calls: pool(), streams: pool() };
    this.#renewals = setInterval(() => void this.#renewCredentials(false), CREDENTIALS_EVERY_MS).unref();
  }

  /** Aborted by `close`. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  async request<T>(request: ApiRequest): Promise<T> {
    const { text } = await this.#perform(request, 'text');
    try {
      return JSON.parse(text) as T;
    } catch {
      throw unanswered(`The answer to ${request.path} was cut short, or is not JSON`);
    }
  }

  /** As `request`, without the cost of reading the answer to a success. */
  async send(request: ApiRequest): Promise<void> {
    await this.#perform(request, 'nothing');
  }

  /** The caller reads it to its end, destroys it or aborts the signal. */
  async stream(request: ApiRequest): Promise<Readable> {
    return (await this.#perform({ accept: '*/*', ...request }, 'stream')).stream;
  }

  /** A rate of 0 or less is no limit. */
  setRate(perSecond: number, burst: number): void {
    this.#limiter.setRate(perSecond, burst);
  }

  /**
   * After this time on `performance.now()`, writes wait. The server is told to drop those that it has not finished
   * `graceMs` later.
   */
  allowWritesUntil(time: number, graceMs = Infinity): void {
    this.#graceMs = graceMs;
    this.#limiter.openGateUntil(time);
  }

  /** Shuts the gate. Resolves to whether, within this time, no write was left that could still take effect. */
  async finishWrites(withinMs: number): Promise<boolean> {
    this.allowWritesUntil(-Infinity);
    const deadline = performance.now() + withinMs;
    while (performance.now() < deadline) {
      if (this.#openWrites === 0 && performance.now() > this.#writeInDoubtAt + COMMIT_WINDOW_MS) return true;
      await pause(20);
    }
    return false;
  }

  /** Fails the requests that wait or are open, and ends the followers. */
  close(): void {
    this.#closing.abort();
    clearInterval(this.#renewals);
    this.#limiter.close();
    for (const pool of Object.values(this.#pools)) pool.close();
  }

  /** Tries again only where the server has certainly done nothing. */
  async #perform(request: ApiRequest, wanted: Wanted): Promise<Answer> {
    const { method = 'GET', path, signal } = request;
    const isWrite = method !== 'GET' && !REVIEWS.test(path);
    if (isWrite && this.#readOnly) throw new ApiError(403, 'ReadOnly', `A read-only client cannot ${method} ${path}`);
    const [urgency, isGated] = [request.urgency ?? (isWrite ? 'bind' : 'prompt'), isWrite && !request.ungated];

    let credentials = this.#credentials;
    let answer: Answer | undefined;
    const send = async (): Promise<Answer> => {
      for (answer = undefined; answer === undefined;) {
        throwIfAborted(signal);
        throwIfAborted(this.closing);
        await this.#limiter.take(urgency, isGated, signal);
        credentials = this.#credentials;
        if (isGated) this.#openWrites++;
        try {
          answer = await this.#attempt(request, wanted, isGated);
        } finally {
          if (isGated) this.#openWrites--;
          if (isGated && (answer === undefined || answer.status >= 500)) this.#writeInDoubtAt = performance.now();
          this.#limiter.release(urgency);
        }
      }
      if (isSuccess(answer.status)) return answer;
      if (answer.status === TURNED_AWAY) throw notSent('The API server keeps turning the request away');
      throw refusal(answer.status, answer.text);
    };
    // The answer says how long to wait, so there is no back-off besides.
    const shouldRetry = async (): Promise<boolean> =>
      answer !== undefined && this.#prepareRetry(answer, credentials, signal);
    return pRetry(send, { retries: MOST_RETRIES, minTimeout: 0, shouldRetry });
  }

  /** Resolves to nothing if the gate has shut since the rate limiter admitted the request. */
  async #attempt(request: ApiRequest, wanted: Wanted, isGated: boolean): Promise<Answer | undefined> {
    const { method = 'GET', body, signal, timeoutMs = TIMEOUT_MS } = request;
    const pool = wanted === 'stream' ? this.#pools.streams : this.#pools.calls;
    let connection = pool.withRoom();
    for (; connection === undefined; connection = pool.withRoom()) {
      throwIfAborted(this.closing);
      await pool.grow(this.#credentials.tls);
    }
    throwIfAborted(signal);
    throwIfAborted(request.unlessAborted);
    let path = withQuery(this.#prefix + request.path, request.query);
    if (isGated) {
      const openForMs = this.#limiter.gateOpenForMs;
      if (openForMs <= 0) return undefined;
      const leftMs = openForMs + this.#graceMs;
      if (leftMs < timeoutMs) path = withQuery(path, { timeout: `${Math.ceil(leftMs)}ms` });
    }
    const headers: OutgoingHttpHeaders = {
      ':method': method,
      ':path': path,
      accept: request.accept ?? 'application/json',
      // The server derives the name of the field manager from this.
      'user-agent': 'allot',
      ...this.#credentials.headers,
    };
    if (body !== undefined) {
      headers['content-type'] = request.contentType ?? (method === 'PATCH' ? MERGE_PATCH : 'application/json');
    }
    const stream = connection.open(headers, body === undefined ? undefined : JSON.stringify(body));
    return await answerOf(stream, wanted, timeoutMs, signal);
  }

  async #prepareRetry(answer: Answer, used: Credentials, signal: AbortSignal | undefined): Promise<boolean> {
    if (answer.status === 401) {
      // A request with a deadline, such as the Lease's, does not wait for a plugin past it.
      if (used === this.#credentials) await unlessAborted(this.#renewCredentials(true), signal);
      return used !== this.#credentials;
    }
    if (answer.status !== 429) return answer.status === TURNED_AWAY;
    const seconds = Math.min(Number(answer.retryAfter) || 1, LONGEST_RETRY_AFTER_S);
    // With jitter, or all the requests that were refused together would be retried together.
    await pause(seconds * (1000 + 250 * Math.random()), signal ?? this.closing);
    return true;
  }

  #renewCredentials(wasRefused: boolean): Promise<void> {
    const adopt = (fresh: Credentials): void => {
      if (isDeepStrictEqual(fresh, this.#credentials)) return;
      // A client certificate belongs to the connection.
      if (!isDeepStrictEqual(fresh.tls, this.#credentials.tls)) for (const p of Object.values(this.#pools)) p.retire();
      this.#credentials = fresh;
    };
    const say = sayTo(this.logger);
    const caller = { isAttended: !this.logger, say, signal: this.closing, timeoutMs: this.#pluginTimeoutMs };
    return (this.#renewing ??= this.#source
      .read(wasRefused, caller)
      .then(adopt, (error: unknown) => (this.closing.aborted ? undefined : say(messageOf(error))))
      .finally(() => (this.#renewing = undefined)));
  }
}
