// One HTTP server for all the APIs: its socket, its probes, and who may ask what.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer, maxHeaderSize, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Server as TlsServer } from 'node:tls';
import fastify, { LogController, type FastifyBaseLogger, type FastifyInstance } from 'fastify';
import { serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod';
import type { Monitor } from '../../runtime/monitor.js';
import type { Replica } from '../../runtime/replica.js';
import { listenOnSocket } from '../../runtime/unix-socket.js';
import type { Services } from '../native/context.js';
import { handleError, sendError } from '../native/errors.js';
import { nativeApi } from '../native/index.js';
import { LIMITS } from '../native/limits.js';
import { OpenRequests } from '../native/open-requests.js';
import { Sessions } from '../native/sessions.js';
import type { YuniKornApi } from '../yunikorn/index.js';
import { mountTimeline } from '../timeline/index.js';
import { guardCleartext } from './cleartext.js';
import { exposureOf } from './exposure.js';
import { isLoopback } from './loopback.js';
import { forwardToLeader } from './forwarding.js';
import { guardMetrics, guardNative, guardYuniKorn, refuse } from './guards.js';
import { mountMetrics } from './metrics.js';
import { pages } from './pages.js';
import { createThrottle } from './rates.js';
import { guardTimeline, refuseAsHadoop } from './timeline.js';

/** In PEM. */
export interface TlsIdentity {
  readonly cert: string;
  readonly key: string;
}

export interface ApiOptions extends Services {
  readonly host: string;
  readonly port: number;
  readonly version: string;
  readonly logger: FastifyBaseLogger;
  readonly monitor: Monitor;
  readonly yunikorn: YuniKornApi;
  /** Lets anyone read YuniKorn's and YARN's routes, and the metrics. */
  readonly anonymousRead?: boolean;
  /** Beside a TLS `port`: serves those routes over plain HTTP too. */
  readonly anonymousPort?: number | undefined;
  readonly corsOrigins?: readonly string[];
  /** Accepts tokens from other machines over plain HTTP. */
  readonly allowsHttp?: boolean;
  /** Lets YARN's clients say who they are with `user.name`. It is for a `host` that is loopback. */
  readonly trustsUserName?: boolean;
  readonly clusterId?: string | undefined;
  readonly tls?: TlsIdentity;
  /** The folder of the web UI, if not the one in the package. */
  readonly pagesRoot?: string;
  /** Where there may be several servers. */
  readonly replica?: Replica;
}

export interface Api {
  readonly address: AddressInfo;
  /** Serves the same on a Unix socket, without TLS. */
  addSocket(path: string): Promise<void>;
  /** Serves new connections with another certificate. */
  present(tls: TlsIdentity): void;
  /** Frees the port, and resolves once no request can reach the services. */
  close(): Promise<void>;
}

export async function listen(options: ApiOptions): Promise<Api> {
  const { host, port, version, logger, yunikorn, anonymousRead = false, tls, replica, ...rest } = options;
  const { trustsUserName = false, clusterId = 'allot', pagesRoot, ...more } = rest;
  const { anonymousPort, corsOrigins = [], allowsHttp = false, ...given } = more;
  const sessions = new Sessions(given.users);
  const services = { ...given, users: sessions.users };
  const { address } = await lookup(host);
  const exposure = exposureOf({ address, host, anonymousRead, corsOrigins, certificate: tls?.cert });
  const requests = new OpenRequests();
  const app = createApp(logger, tls, requests);
  guardCleartext(app, { hasTls: tls !== undefined, allowsHttp });
  const guards = { ...services, requests, exposure, throttle: await createThrottle(app, services) };
  addProbes(app, services, () => replica?.isReady ?? services.runtime.isRunning);
  await app.register(async (scope) => {
    guardNative(scope, guards);
    if (replica) forwardToLeader(scope, replica, requests, sendError);
    await scope.register(nativeApi, { ...services, requests, version, sessions });
  });
  await app.register(async (scope) => {
    guardMetrics(scope, guards);
    if (replica) forwardToLeader(scope, replica, requests, sendError);
    await mountMetrics(scope, services.monitor);
  });
  await app.register(async (scope) => {
    guardYuniKorn(scope, guards);
    if (replica) forwardToLeader(scope, replica, requests, refuse);
    await scope.register(yunikorn, { history: services.history });
  });
  await app.register(async (scope) => {
    const guarded = guardTimeline(scope, guards, trustsUserName && isLoopback(address));
    if (replica) forwardToLeader(scope, replica, requests, refuseAsHadoop);
    await mountTimeline(scope, {
      ...guarded,
      runtime: services.runtime,
      history: services.history,
      version,
      clusterId,
    });
  });
  await app.register(pages, { isSecure: tls !== undefined, root: pagesRoot });
  await app.ready();
  // `app.listen` would open a second socket for `localhost`, which `close` would then have to find.
  await once(app.server.listen({ host: address, port }), 'listening');
  const createPlainServer = (): Server =>
    createServer({ requestTimeout: LIMITS.requestMs }, (request, response) => app.routing(request, response));
  const plain = anonymousPort === undefined ? undefined : createPlainServer();
  if (plain) await once(plain.listen({ host: address, port: anonymousPort }), 'listening');
  const socketClosers: (() => void)[] = [];
  return {
    address: app.server.address() as AddressInfo,
    present: (renewed) => (app.server as unknown as TlsServer).setSecureContext(renewed),
    async addSocket(path) {
      socketClosers.push(await listenOnSocket(createPlainServer(), path));
    },
    async close() {
      // Unix sockets are removed first: once the port is free, the next server may create sockets at the same paths.
      for (const closeSocket of socketClosers) {
        try {
          closeSocket();
        } catch (error) {
          logger.warn({ err: error }, 'socket not removed');
        }
      }
      plain?.close();
      app.server.close();
      await requests.close();
    },
  };
}

function createApp(logger: FastifyBaseLogger, tls: TlsIdentity | undefined, requests: OpenRequests): FastifyInstance {
  const app = fastify({
    ...(tls && { https: tls }),
    loggerInstance: logger,
    // Fastify would log every request twice, at info.
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: LIMITS.bodyBytes,
    requestTimeout: LIMITS.requestMs,
    exposeHeadRoutes: false,
    // The schemas refuse a long name with its cause; the router would say that there is no such route.
    routerOptions: { maxParamLength: maxHeaderSize },
    frameworkErrors: handleError,
    // Every schema is zod's. Without this, Fastify would load its own compilers, which take 2 MiB.
    schemaController: {
      compilersFactory: { buildValidator: () => validatorCompiler, buildSerializer: () => serializerCompiler } as never,
    },
  });
  app.removeContentTypeParser('text/plain');
  app.setErrorHandler(handleError);
  app.addHook('onRequest', (_request, reply, next) => {
    reply.raw.setHeader('x-content-type-options', 'nosniff');
    if (requests.closing) {
      sendError(reply, 'unavailable', 'The server is stopping');
      return;
    }
    requests.add(reply.raw);
    next();
  });
  app.addHook('onResponse', ({ method, url, ip }, { statusCode, elapsedTime }, next) => {
    logger.debug({ method, url, ip, status: statusCode, ms: Math.round(elapsedTime) }, 'request answered');
    next();
  });
  return app;
}

/** They tell nothing of the cluster, so they are open to all and never throttled. */
function addProbes(app: FastifyInstance, { history, runtime }: Services, isReady: () => boolean): void {
  const method = ['GET', 'HEAD'];
  // A restart would not mend the database, and would lose the records that wait for it. So the status stays 200.
  const health = (): object => ({
    status: runtime.storageProblem ? 'failing' : 'ok',
    storage: runtime.storageProblem?.message,
    history: history && (history.status.problem === null ? 'ok' : 'failing'),
  });
  app.route({ method, url: '/healthz', handler: health });
  app.route({
    method,
    url: '/readyz',
    handler: (_request, reply) => {
      const obstacle = isReady() ? runtime.storageProblem?.message : 'The scheduler is not running yet';
      if (obstacle === undefined) void reply.send({ status: 'ready' });
      else sendError(reply, 'unavailable', obstacle);
    },
  });
}
