// No token is accepted over a connection that others could read, and no page that asks for one is served there.
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { FastifyInstance } from 'fastify';
import { sendError } from '../native/errors.js';
import { isLoopback } from './loopback.js';
import { refuse } from './guards.js';

export interface CleartextOptions {
  readonly hasTls: boolean;
  /** Something else encrypts the network, such as a service mesh. */
  readonly allowsHttp: boolean;
}

const COMPATIBLE_ROUTES = /^\/(ws\/|debug\/|metrics(\?|$))/;
const PROBES = /^\/(healthz|readyz)(\?|$)/;

export function guardCleartext(app: FastifyInstance, { hasTls, allowsHttp }: CleartextOptions): void {
  function isPrivate(socket: Socket): boolean {
    const { localAddress, remoteAddress = '' } = socket;
    // A Unix socket has no address.
    if (socket instanceof TLSSocket || localAddress === undefined) return true;
    // If the server has TLS, its plain port is only for anonymous readers, and takes no token even from a local proxy.
    return !hasTls && (allowsHttp || isLoopback(remoteAddress) || remoteAddress === localAddress);
  }
  const message = hasTls
    ? 'This port is not encrypted, so it takes no token and serves only /ws, /debug and /metrics; use the HTTPS port'
    : 'This server takes no token from another machine over plain HTTP; start it with --tls-cert, or use an SSH tunnel';

  app.addHook('onRequest', ({ socket, url, headers }, reply, next) => {
    const isCompatible = COMPATIBLE_ROUTES.test(url);
    if (isPrivate(socket) || (headers.authorization === undefined && (isCompatible || PROBES.test(url)))) next();
    else (isCompatible ? refuse : sendError)(reply, 'forbidden', message);
  });
}
