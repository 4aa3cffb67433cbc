// Only the leader knows the state, so a standby passes each request on to it, and the answer back as it comes.
import { once } from 'node:events';
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { connect as connectPlainly, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { messageOf } from '../../runtime/errors.js';
import type { Contact, Replica } from '../../runtime/replica.js';
import type { OpenRequests } from '../native/open-requests.js';
import { isScrape, isValidation } from './guards.js';

/** A request that bears it is never forwarded again, so two replicas that name each other make no loop. */
const FORWARDED = 'allot-forwarded';
const OF_ONE_HOP = new Set(['host', 'connection', 'keep-alive', 'upgrade', 'te', 'expect', 'proxy-authorization']);
const CONNECT_MS = 3000;
const CHECK_LEADER_EVERY_MS = 500;

/** Add it after the guards. `refuse` words a 503 in the API's own shape. */
export function forwardToLeader(
  scope: FastifyInstance,
  replica: Replica,
  requests: OpenRequests,
  refuse: (reply: FastifyReply, code: 'unavailable', message: string) => unknown,
): void {
  scope.addHook('onRequest', async (request, reply) => {
    if (replica.isServing || isValidation(request)) return undefined;
    if (isScrapeOfThisReplica(request, replica)) {
      return reply.type('text/plain; version=0.0.4').send('# This replica is a standby. The leader has the metrics.\n');
    }
    const { leader } = replica;
    const canForward = leader !== undefined && request.headers[FORWARDED] === undefined;
    const failure = canForward
      ? await forward(request, reply, leader, replica, requests)
      : 'No replica is ready to lead at the moment; try again in a few seconds';
    if (failure !== undefined) refuse(reply.header('retry-after', 1), 'unavailable', failure);
    return reply;
  });
}

/** Prometheus scrapes each pod by its address. If a standby forwarded that, every series would be counted twice. */
function isScrapeOfThisReplica(request: FastifyRequest, { own }: Replica): boolean {
  if (!isScrape(request) || own === undefined) return false;
  return request.headers.host === `${new URL(own.url).hostname}:${request.socket.localPort ?? ''}`;
}

/** Resolves once the answer has begun, or to why there is none. */
async function forward(
  { raw: incoming }: FastifyRequest,
  reply: FastifyReply,
  leader: Contact,
  replica: Replica,
  requests: OpenRequests,
): Promise<string | undefined> {
  if (reply.raw.destroyed) return 'The client has gone';
  if (replica.own?.url.startsWith('https:') && !leader.url.startsWith('https:')) {
    return `The leader at ${leader.url} has no TLS, so no request is passed to it; try again once it has been replaced`;
  }
  const { socket, ready } = connectToLeader(leader);
  // A leader that is frozen or cut off never closes the connection, so this watches for a change of leader.
  const check = setInterval(() => {
    if (replica.leader?.url !== leader.url) socket.destroy(new Error('it no longer leads'));
  }, CHECK_LEADER_EVERY_MS);
  reply.raw.once('close', () => {
    clearInterval(check);
    socket.destroy();
  });
  try {
    await ready;
    const headers = { ...endToEnd(incoming.headers), host: new URL(leader.url).host, [FORWARDED]: '1' };
    const outgoing = httpRequest({
      method: incoming.method,
      path: incoming.url,
      headers,
      createConnection: () => socket,
    });
    incoming.pipe(outgoing.on('error', () => undefined));
    const [answer] = (await once(outgoing, 'response')) as [IncomingMessage];
    if (answer.headers['content-length'] === undefined) requests.hold(reply.raw);
    reply.hijack();
    reply.raw.writeHead(answer.statusCode ?? 502, endToEnd(answer.headers)).flushHeaders();
    // If the leader's answer is cut short, so is this one, or the client would take it for complete.
    answer.on('error', () => reply.raw.destroy()).pipe(reply.raw);
    return undefined;
  } catch (error) {
    return `The leader at ${leader.url} does not answer (${messageOf(error)}); try again in a few seconds`;
  }
}

/** The certificate must have the fingerprint that the leader has published, or the caller's token is not sent. */
function connectToLeader({ url, fingerprint }: Contact): { socket: Socket; ready: Promise<void> } {
  const { protocol, hostname, port } = urlToHttpOptions(new URL(url));
  const isSecure = protocol === 'https:';
  const place = { host: hostname ?? '', port: Number(port ?? (isSecure ? 443 : 80)) };
  const secure = isSecure ? connectSecurely({ ...place, rejectUnauthorized: false }) : undefined;
  const socket = (secure ?? connectPlainly(place)).on('error', () => undefined);
  const connect = async (): Promise<void> => {
    await once(socket, secure ? 'secureConnect' : 'connect', { signal: AbortSignal.timeout(CONNECT_MS) });
    if (secure && secure.getPeerCertificate().fingerprint256 !== fingerprint) {
      throw new Error('the certificate there is not the one that it has named');
    }
  };
  return { socket: socket.setNoDelay(), ready: connect() };
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !OF_ONE_HOP.has(name)));
}
