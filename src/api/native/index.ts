import swagger from '@fastify/swagger';
import type { FastifyInstance, FastifyPluginAsync } from 'fastify';
import { jsonSchemaTransform, jsonSchemaTransformObject } from 'fastify-type-provider-zod';
import { Refusal } from '../../runtime/callers.js';
import { authenticate } from './authentication.js';
import type { Context } from './context.js';
import { sendError } from './errors.js';
import { adminRoutes } from './routes/admin.js';
import { clusterRoutes } from './routes/cluster.js';
import { eventRoutes } from './routes/events.js';
import { gpuRoutes } from './routes/gpus.js';
import { historyRoutes } from './routes/history.js';
import { jobRoutes } from './routes/jobs.js';
import { logRoutes } from './routes/log.js';
import { nodeRoutes } from './routes/nodes.js';
import { overviewRoutes } from './routes/overview.js';
import { quotaRoutes } from './routes/quotas.js';
import { searchRoutes } from './routes/search.js';
import { serverRoutes } from './routes/server.js';
import { sessionRoutes, signInRoutes } from './routes/session.js';
import { shadowRoutes } from './routes/shadow.js';
import { shareRoutes } from './routes/shares.js';
import { trendRoutes } from './routes/trends.js';
import { usageRoutes } from './routes/usage.js';
import { utilizationRoutes } from './routes/utilization.js';
import { whatIfRoutes } from './routes/what-if.js';

const ROUTES = [
  jobRoutes,
  logRoutes,
  eventRoutes,
  clusterRoutes,
  utilizationRoutes,
  nodeRoutes,
  gpuRoutes,
  quotaRoutes,
  shareRoutes,
  overviewRoutes,
  searchRoutes,
  trendRoutes,
  historyRoutes,
  usageRoutes,
  whatIfRoutes,
  shadowRoutes,
  adminRoutes,
  serverRoutes,
  sessionRoutes,
];

/** Everything under /api/v1. */
export const nativeApi: FastifyPluginAsync<Context> = async (app, services) => {
  await describeWithOpenApi(app, services.version);
  await app.register(signInRoutes, { ...services, prefix: '/api/v1' });
  await app.register(
    async (api) => {
      requireToken(api, services);
      warnOfStorage(api, services);
      api.get('/openapi.json', { schema: { summary: 'Read this document' } }, () => app.swagger());
      for (const routes of ROUTES) await api.register(routes, services);
    },
    { prefix: '/api/v1' },
  );
};

/** Guards every path of `api`, unknown ones too, before any of the body is read. */
function requireToken(api: FastifyInstance, { users, requests }: Context): void {
  api.decorateRequest('caller');
  api.addHook('onRequest', async (request, reply) => {
    reply.raw.setHeader('cache-control', 'no-store');
    const caller = await authenticate(request, users);
    if (caller instanceof Refusal) throw caller;
    request.caller = caller;
    requests.attribute(reply.raw, caller.user);
  });
  api.setNotFoundHandler((_request, reply) =>
    sendError(reply, 'not-found', 'There is no such route; /api/v1/openapi.json lists them'),
  );
}

/** Whatever was asked, the answer may be out of date, and the command line prints this beside it. */
function warnOfStorage(api: FastifyInstance, { runtime }: Context): void {
  api.addHook('onSend', (_request, reply, _payload, done) => {
    const problem = runtime.storageProblem;
    if (problem) reply.header('allot-warning', `${problem.message}. Tasks wait until it can`);
    done();
  });
}

async function describeWithOpenApi(app: FastifyInstance, version: string): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Allot', version },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
    transform: jsonSchemaTransform,
    transformObject: jsonSchemaTransformObject,
  });
}
