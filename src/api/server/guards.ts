// What a request must pass before it reaches a route. Each API words a refusal in its own shape.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Refusal, type UserService } from '../../runtime/callers.js';
import type { Privacy } from '../../runtime/privacy.js';
import { authenticate } from '../native/authentication.js';
import { sendError } from '../native/errors.js';
import type { OpenRequests } from '../native/open-requests.js';
import { ERROR_STATUS, type ErrorCode } from '../native/schemas/common.js';
import { isAlwaysOpen } from '../yunikorn/index.js';
import { allowOrigins } from './cors.js';
import type { Exposure } from './exposure.js';
import type { Throttle } from './rates.js';

export interface Guards {
  readonly exposure: Exposure;
  readonly throttle: Throttle;
  readonly users: UserService;
  readonly requests: OpenRequests;
  readonly privacy?: Privacy;
}

/** The native API asks for its token itself. */
export function guardNative(scope: FastifyInstance, { exposure, throttle }: Guards): void {
  scope.addHook('onRequest', async (request, reply) => {
    const foreign = exposure.refusalOfHost(request.headers.host);
    const excess = foreign ?? (await throttle(request, reply));
    if (excess === undefined) return undefined;
    sendError(reply, foreign === undefined ? 'too-many-requests' : 'forbidden', excess);
    return reply;
  });
}

export function guardMetrics(scope: FastifyInstance, guards: Guards): void {
  guardClusterReads(scope, guards, (reply, code, message) => {
    sendError(reply, code, message);
    return reply;
  });
}

export function guardYuniKorn(scope: FastifyInstance, guards: Guards): void {
  guardClusterReads(scope, guards, refuse);
}

/** For routes that show the whole cluster to whoever may read them at all. */
function guardClusterReads(scope: FastifyInstance, guards: Guards, sendRefusal: typeof refuse): void {
  const { exposure, throttle } = guards;
  allowOrigins(scope, {
    origins: exposure.corsOrigins,
    needsToken: !exposure.isOpenToRead,
    methodsOf: (request) => (isValidation(request) ? 'OPTIONS, POST' : 'GET, OPTIONS'),
  });
  scope.addHook('onRequest', async (request, reply) => {
    const isOpen = isValidation(request);
    const foreign = isOpen ? undefined : exposure.refusalOfHost(request.headers.host);
    if (foreign !== undefined) return sendRefusal(reply, 'forbidden', foreign);
    const excess = await throttle(request, reply);
    if (excess !== undefined) return sendRefusal(reply, 'too-many-requests', excess);
    if (isOpen || exposure.isOpenToRead) return undefined;
    const refusal = await refusalToRead(request, reply, guards);
    if (refusal?.code === 'unauthorized') reply.header('www-authenticate', 'Bearer');
    return refusal && sendRefusal(reply, refusal.code, refusal.message);
  });
}

/** YuniKorn's routes show every application and the whole configuration, and have no way to leave some out. */
async function refusalToRead(
  request: FastifyRequest,
  reply: FastifyReply,
  { users, privacy, requests }: Guards,
): Promise<Refusal | undefined> {
  const caller = await authenticate(request, users);
  if (caller instanceof Refusal) return caller;
  requests.attribute(reply.raw, caller.user);
  try {
    await (isScrape(request) ? privacy?.requireAccessToMetrics?.(caller) : privacy?.requireAccessToAll(caller));
    return undefined;
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

export function refuse(reply: FastifyReply, code: ErrorCode, message: string): FastifyReply {
  const status = ERROR_STATUS[code];
  const body = JSON.stringify({ status_code: status, message, description: message });
  return reply.code(status).type('application/json; charset=UTF-8').send(body);
}

export function isScrape({ routeOptions }: FastifyRequest): boolean {
  return routeOptions.url === '/metrics' || routeOptions.url === '/ws/v1/metrics';
}

/** Whether it is for YuniKorn's validate-conf, the one route that takes a POST and needs no token. */
export function isValidation({ url }: FastifyRequest): boolean {
  return isAlwaysOpen(url.replace(/\?.*/, ''));
}
