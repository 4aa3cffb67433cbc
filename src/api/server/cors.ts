// Lets web pages of the listed origins read YuniKorn's and YARN's routes. The native API is never offered to them.
import type { FastifyInstance, FastifyRequest } from 'fastify';

export interface CorsOptions {
  /** `*` stands for every origin. */
  readonly origins: readonly string[];
  readonly needsToken: boolean;
  readonly methodsOf: (request: FastifyRequest) => string;
}

const CORS_HEADERS = ['origin', 'methods', 'headers'].map((name) => `access-control-allow-${name}`);
const YUNIKORN_HEADERS = 'X-Requested-With,Content-Type,Accept,Origin';

/** Add it before the guards, since a browser sends no token with a preflight. As in YuniKorn, text gets no headers. */
export function allowOrigins(scope: FastifyInstance, { origins, needsToken, methodsOf }: CorsOptions): void {
  if (origins.length === 0) return;
  scope.addHook('onRequest', async (request, reply) => {
    const origin = origins.includes('*') ? '*' : origins.find((each) => each === request.headers.origin);
    // On the raw response, so that an answer that is written by hand has them too.
    if (origin !== '*') reply.raw.setHeader('vary', 'Origin');
    if (origin === undefined) return undefined;
    reply.raw.setHeader('access-control-allow-origin', origin);
    reply.raw.setHeader('access-control-allow-methods', methodsOf(request));
    reply.raw.setHeader('access-control-allow-headers', YUNIKORN_HEADERS + (needsToken ? ',Authorization' : ''));
    const isPreflight = request.method === 'OPTIONS' && 'access-control-request-method' in request.headers;
    return isPreflight ? reply.header('allow', methodsOf(request)).send() : undefined;
  });
  scope.addHook('onSend', (request, reply, _payload, next) => {
    const isForPages = request.method === 'OPTIONS' || /json|yaml/.test(String(reply.getHeader('content-type')));
    if (!isForPages) for (const name of CORS_HEADERS) reply.raw.removeHeader(name);
    next();
  });
}
