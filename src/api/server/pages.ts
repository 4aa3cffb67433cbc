// The web UI's files. They tell nothing of the cluster, so they need no token.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import compress from '@fastify/compress';
import helmet from '@fastify/helmet';
import type { SendOptions } from '@fastify/send';
import type { FastifyPluginAsync, FastifyReply, FastifyRequest } from 'fastify';
import { sendError } from '../native/errors.js';

/** The same whether this file is loaded compiled or from its source. */
const BUILT_PAGES = fileURLToPath(new URL('../../../dist/web', import.meta.url));
const NONCE_MARK = '__CSP_NONCE__';
/** A wrong address under one of these is an error, even in a browser. */
const NOT_OF_PAGES = /^\/(api|ws|debug|assets|healthz|readyz)([/?]|$)/;

const [NONE, SELF] = ["'none'", "'self'"];
const POLICY = {
  defaultSrc: [NONE],
  scriptSrc: [SELF],
  styleSrc: [SELF],
  imgSrc: [SELF, 'data:'],
  fontSrc: [SELF],
  connectSrc: [SELF],
  baseUri: [NONE],
  formAction: [NONE],
  frameAncestors: [NONE],
};

export interface PagesOptions {
  readonly isSecure: boolean;
  readonly root?: string | undefined;
}

/** It answers whatever no API has claimed. Register it without a prefix. */
export const pages: FastifyPluginAsync<PagesOptions> = async (app, { isSecure, root = BUILT_PAGES }) => {
  await app.register(helmet, {
    enableCSPNonces: true,
    contentSecurityPolicy: { useDefaults: false, directives: POLICY },
    xFrameOptions: { action: 'deny' },
    // HSTS would make browsers insist on HTTPS for every other port of this host too.
    strictTransportSecurity: false,
    // Over plain HTTP, a browser ignores these and complains.
    crossOriginOpenerPolicy: isSecure,
    originAgentCluster: isSecure,
  });
  await app.register(compress, { encodings: ['gzip'], globalDecompression: false });

  async function sendPage(_request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const page = await readFile(join(root, 'index.html'), 'utf8');
    // A nonce is good for one answer.
    reply.header('cache-control', 'no-store').type('text/html; charset=utf-8');
    return reply.send(page.replaceAll(NONCE_MARK, reply.cspNonce.style));
  }
  const method = ['GET', 'HEAD'];
  app.route({ method, url: '/', handler: sendPage });
  const icon = { root, maxAge: '1d' };
  app.route({ method, url: '/favicon.svg', handler: (_request, reply) => sendFile(reply, 'favicon.svg', icon) });
  // Their names hold a hash of their contents.
  const assets = { root: join(root, 'assets'), maxAge: '365d', immutable: true };
  app.route<{ Params: { name: string } }>({
    method,
    url: '/assets/:name',
    handler: ({ params }, reply) => sendFile(reply, params.name, assets),
  });
  // A wildcard route would take the unknown paths of the APIs, each of which words its own 404.
  app.setNotFoundHandler(async (request, reply) => {
    const wantsPage = method.includes(request.method) && request.headers.accept?.includes('text/html') === true;
    if (wantsPage && !NOT_OF_PAGES.test(request.url)) return sendPage(request, reply);
    sendError(reply, 'not-found', 'The API is under /api/v1');
    return reply;
  });
};

async function sendFile(reply: FastifyReply, name: string, options: SendOptions): Promise<FastifyReply> {
  // A server whose web UI is never opened does without this library and its table of file types.
  const { default: send } = await import('@fastify/send');
  const found = await send(reply.request.raw, encodeURI(name), { ...options, index: false });
  if (found.type === 'file') return reply.code(found.statusCode).headers(found.headers).send(found.stream);
  reply.callNotFound();
  return reply;
}
