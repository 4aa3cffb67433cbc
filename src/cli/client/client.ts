import type { IncomingMessage } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import type { ErrorBody, Page } from '../../api/native/types.js';
import { LIMITS } from '../../api/native/limits.js';
import { Failure } from '../failure.js';
import { note } from '../terminal/output.js';
import { Absent, AnswerLost, exchange, Unreachable, type Endpoint, type Request } from './http.js';

/** Where the server is, found anew for each request: after a restart it may listen elsewhere. */
export interface Locator {
  find(): Endpoint;
  /** What to tell the user when nothing listens there. */
  absent(endpoint: Endpoint): string;
}

type Parse = (json: string) => unknown;

const UNTIL_BACK = { retries: Infinity, minTimeout: 250, factor: 1 };
const RATE_WINDOW_MS = 1000;
const MOST_RETRIES = 29;
/** Long enough for a server to be restarted. */
const RESEND_MS = 20_000;

export class Client {
  readonly #locator: Locator;
  #hasReachedServer = false;
  #isOutageReported = false;
  #lastWarning: string | undefined;

  constructor(locator: Locator) {
    this.#locator = locator;
  }

  get url(): string {
    return this.#locator.find().url;
  }

  async json<Answer>(request: Request, parse: Parse = JSON.parse): Promise<Answer> {
    const text = await readText(this.bytes(request));
    try {
      return parse(text) as Answer;
    } catch {
      throw new Failure(`${this.#locator.find().url} does not answer as an Allot server does`);
    }
  }

  /** Posts a request that makes jobs. If its answer is lost it is sent again, under a key that keeps them from doubling. */
  async create<Answer>(request: Request): Promise<Answer> {
    // It need only differ from this user's other keys, and loading node:crypto would slow every submission.
    const idempotencyKey = [Date.now(), process.pid, Math.random()].map((part) => part.toString(36)).join('-');
    const post = (): Promise<Answer> => this.json({ ...request, method: 'POST', idempotencyKey });
    try {
      return await post();
    } catch (lost) {
      if (!(lost instanceof AnswerLost)) throw lost;
      note("The server's answer was lost; asking again");
      const shouldRetry = ({ error }: { error: Error }): boolean => error instanceof Unreachable;
      return pRetry(post, { ...UNTIL_BACK, maxRetryTime: RESEND_MS, shouldRetry }).catch((error: unknown) => {
        // That no server is running would hide that the jobs may have been made.
        throw error instanceof Unreachable ? lost : error;
      });
    }
  }

  /** For a request whose answer says nothing. */
  async send(request: Request): Promise<void> {
    await readText(this.bytes(request));
  }

  /** Reads a list page by page, up to `most` items. */
  async list<Item>(
    request: Request,
    { most = Infinity, parse }: { most?: number; parse?: Parse } = {},
  ): Promise<Page<Item>> {
    const all: Page<Item> = { items: [], next: null };
    do {
      const limit = Math.min(most - all.items.length, LIMITS.pageSize);
      const query = { ...request.query, limit, ...(all.next !== null && { cursor: all.next }) };
      const page = await this.json<Page<Item>>({ ...request, query }, parse);
      all.items.push(...page.items);
      all.next = page.next;
    } while (all.next !== null && all.items.length < most);
    return all;
  }

  async *bytes(request: Request): AsyncIterable<Buffer> {
    const endpoint = this.#locator.find();
    try {
      const response = await exchangeWithinRate(endpoint, request);
      const status = response.statusCode ?? 0;
      if (status >= 300) throw refusalOf(endpoint, status, await readText(response));
      this.#hasReachedServer = true;
      this.#isOutageReported = false;
      const warning = response.headers['allot-warning']?.toString();
      if (warning !== undefined && warning !== this.#lastWarning) note(warning);
      this.#lastWarning = warning;
      try {
        request.onResponse?.(response.headers);
        yield* response;
      } finally {
        response.destroy();
      }
    } catch (error) {
      if (error instanceof Failure) throw error;
      const { code, message } = error as NodeJS.ErrnoException;
      if (code === 'ECONNREFUSED' || code === 'ENOENT') throw new Unreachable(this.#locator.absent(endpoint));
      if (/CERT|SIGNATURE/.test(code ?? '')) {
        const cure = "set ALLOT_CA_CERT to a PEM file of its certificate, or of that certificate's authority";
        throw new Failure(`${endpoint.url} is not trusted (${message.trim()}); ${cure}`);
      }
      const wasCut = code === 'ECONNRESET' || code === 'EPIPE';
      const isInDoubt = request.method !== undefined && (wasCut || code === 'ETIMEDOUT');
      const doubt = isInDoubt ? '; the request may or may not have taken effect' : '';
      // A port that speaks TLS hangs up on plain HTTP.
      const mayWantTls = wasCut && endpoint.socket === undefined && endpoint.url.startsWith('http:');
      const hint = mayWantTls ? "\nIf it has TLS, as the Helm chart's server does, use https://." : '';
      throw new (isInDoubt ? AnswerLost : Unreachable)(
        `No answer from ${endpoint.url} (${message.trim()})${doubt}${hint}`,
      );
    }
  }

  /** Repeats the action for as long as a server that this client has reached before is away. Jobs outlive servers. */
  acrossRestarts<Result>(action: () => Promise<Result>): Promise<Result> {
    const shouldRetry = ({ error }: { error: Error }): boolean => {
      if (!(error instanceof Unreachable && this.#hasReachedServer)) return false;
      if (!this.#isOutageReported) note('Lost the server; waiting for it to come back');
      this.#isOutageReported = true;
      return true;
    };
    return pRetry(action, { ...UNTIL_BACK, shouldRetry });
  }
}

/** A request that came too soon had no effect, so a script that is too quick is slowed down rather than failed. */
async function exchangeWithinRate(endpoint: Endpoint, request: Request): Promise<IncomingMessage> {
  for (let retries = 0; ; retries++) {
    const response = await exchange(endpoint, request);
    const isTooSoon = response.statusCode === 429 && response.headers['retry-after'] !== undefined;
    if (!isTooSoon || retries === MOST_RETRIES) return response;
    response.resume();
    await sleep(RATE_WINDOW_MS);
  }
}

function refusalOf(endpoint: Endpoint, status: number, body: string): Failure {
  const message = messageOf(body) ?? `${endpoint.url} answered ${status}, and not as an Allot server does`;
  // The first two come from a proxy in front of the server, and the last from the server as it stops.
  if (status === 502 || status === 504) return new AnswerLost(message);
  if (status === 503) return new Unreachable(message);
  if (status === 404 || status === 501) return new Absent(message);
  if (status !== 401) return new Failure(message);
  const cure = process.env.ALLOT_TOKEN
    ? `check ALLOT_TOKEN\n${message}`
    : 'its owner can make you a new one with `allot user add`';
  return new Failure(`The server at ${endpoint.url} refused the token; ${cure}`);
}

function messageOf(body: string): string | undefined {
  try {
    return (JSON.parse(body) as ErrorBody).error.message;
  } catch {
    return undefined;
  }
}
