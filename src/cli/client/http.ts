// node:http, not fetch: it loads sooner, and has no time-out that would cut a long wait short.
import http, { type IncomingMessage } from 'node:http';
import { connectToSocket } from '../../runtime/unix-socket.js';
import { Failure } from '../failure.js';

export interface Endpoint {
  readonly url: string;
  readonly token: string;
  /** If given, requests go to this Unix socket, and never to the port of `url`. */
  readonly socket?: string;
  /** A PEM file that stands in for the system's certificate authorities. */
  readonly trusted?: string;
}

export interface Request {
  readonly method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Below /api/v1. */
  readonly path: readonly string[];
  readonly query?: Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;
  readonly body?: unknown;
  readonly idempotencyKey?: string;
  /** Called before the body of an answer that is no refusal is read. */
  readonly onResponse?: (headers: IncomingMessage['headers']) => void;
  /** The answer may take as long as a job does. */
  readonly endless?: boolean;
  /** For an answer that the command can do without. Default: a minute. */
  readonly timeoutMs?: number;
}

/** The server is not there, or went away before it had answered. */
export class Unreachable extends Failure {}

/** The request may have arrived, and taken effect. */
export class AnswerLost extends Unreachable {}

/** The server has no such thing, or none of its kind. */
export class Absent extends Failure {}

const SILENCE_LIMIT_MS = 60_000;
const KEEP_ALIVE_MS = 30_000;

/** Resolves when the answer's headers have arrived. */
export async function exchange(endpoint: Endpoint, request: Request): Promise<IncomingMessage> {
  const url = urlOf(endpoint, request);
  const socket = endpoint.socket === undefined ? undefined : await connectToSocket(endpoint.socket);
  if (socket) url.protocol = 'http:';
  const route = socket ? { createConnection: () => socket } : { agent: false };
  const isSecure = url.protocol === 'https:';
  const transport = isSecure ? await import('node:https') : http;
  const trust = isSecure && endpoint.trusted ? (await import('./trust.js')).trustOnly(endpoint.trusted) : {};
  const body = request.body === undefined ? undefined : JSON.stringify(request.body);
  const headers = {
    authorization: `Bearer ${endpoint.token}`,
    ...(body && { 'content-type': 'application/json' }),
    ...(request.idempotencyKey && { 'idempotency-key': request.idempotencyKey }),
  };
  const { timeoutMs = SILENCE_LIMIT_MS } = request;
  return new Promise((resolve, reject) => {
    const outgoing = transport.request(url, { ...trust, ...route, method: request.method, headers }, resolve);
    // Probes tell a server's machine that has vanished from a job that is only quiet.
    if (request.endless) outgoing.setSocketKeepAlive(true, KEEP_ALIVE_MS);
    else
      outgoing.setTimeout(timeoutMs, () =>
        outgoing.destroy(Object.assign(new Error(`no answer within ${timeoutMs / 1000} s`), { code: 'ETIMEDOUT' })),
      );
    outgoing.on('error', reject).end(body);
  });
}

function urlOf(endpoint: Endpoint, { path, query = {} }: Request): URL {
  const url = new URL(`${endpoint.url}/api/v1/${path.map(encodeURIComponent).join('/')}`);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
  }
  return url;
}
