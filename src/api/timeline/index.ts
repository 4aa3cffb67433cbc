// The three history APIs of Hadoop YARN. They check no token: whoever mounts them does, and says who asks.
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { History } from '../../runtime/history/index.js';
import { Refusal } from '../../runtime/callers.js';
import type { Runtime } from '../../runtime/runtime.js';
import { genericRoutes } from './generic/routes.js';
import { send, sendFailure } from './http/answers.js';
import { Parameters, queryOf } from './http/parameters.js';
import type { Call, Route } from './http/route.js';
import type { Decoder } from './resources/decode.js';
import { customNameOf } from './resources/native.js';
import { Archive, type Visitor } from './sources/archive.js';
import { timelineRoutes } from './v1/routes.js';
import { readerRoutes } from './v2/routes.js';

export { queryOf, sendFailure, type Visitor };

export interface TimelineOptions {
  readonly runtime: Runtime;
  readonly history: History | undefined;
  readonly version: string;
  readonly clusterId: string;
  readonly visitorOf: (request: FastifyRequest) => Visitor;
  /** The status and message that an error is answered with. */
  readonly explain: (error: FastifyError) => readonly [status: number, message: string];
}

export async function mountTimeline(scope: FastifyInstance, options: TimelineOptions): Promise<void> {
  const { version, clusterId, explain } = options;
  const open = archiveOpener(options);
  // Only JSON, which a web page cannot send to another site unasked. It is parsed on the history's thread.
  scope.removeAllContentTypeParsers();
  scope.addContentTypeParser('application/json', { parseAs: 'string' }, (_request, body, done) => done(null, body));
  scope.setErrorHandler((error: FastifyError, request, reply) => {
    const [status, message] = explain(error);
    if (status === 500) request.log.error({ err: error, route: request.routeOptions.url }, 'request failed');
    return sendFailure(reply, status, message);
  });
  await mount(scope, '/ws/v1/timeline', timelineRoutes(version), open);
  await mount(scope, '/ws/v1/applicationhistory', genericRoutes(version), open);
  await mount(scope, '/ws/v2/timeline', readerRoutes(version, clusterId), open);
}

type Open = (request: FastifyRequest, reply: FastifyReply) => Promise<Archive>;

async function mount(scope: FastifyInstance, prefix: string, routes: readonly Route[], open: Open): Promise<void> {
  const handle = async ({ takes = [], answer }: Route, request: FastifyRequest, reply: FastifyReply) => {
    const query = new Parameters(request.url, takes);
    const body = typeof request.body === 'string' ? request.body : '';
    const path = request.params as Call['path'];
    return send(reply, await answer({ archive: await open(request, reply), query, path, body }));
  };
  await scope.register(
    (api, _options, done) => {
      api.setNotFoundHandler(({ method }, reply) => sendFailure(reply, 404, `${prefix} has no such ${method} route`));
      for (const route of routes) {
        const handler = (request: FastifyRequest, reply: FastifyReply) => handle(route, request, reply);
        // Hadoop's clients end some paths with a slash.
        for (const url of [route.path, `${route.path}/`]) {
          api.route({ method: route.method ?? 'GET', url, prefixTrailingSlash: 'slash', handler });
        }
      }
      done();
    },
    { prefix },
  );
}

function archiveOpener({ runtime, history, visitorOf }: TimelineOptions): Open {
  /** From now on, the engine learns of every new type and forgets none. */
  let earlierTypes: readonly string[] | undefined;

  return async (request, reply) => {
    if (history === undefined) throw new Refusal('unsupported', 'A shadow keeps no history');
    const settings = runtime.settings.timeline;
    const decoder = async (): Promise<Decoder> => {
      earlierTypes ??= await history.readAsStored('listResourceTypes', undefined);
      const named = [...earlierTypes, ...runtime.read((engine) => engine.resourceTypes())];
      const known = named.flatMap((type) => customNameOf(type, settings.aliases) ?? []);
      return {
        ...settings,
        known: new Set([...known, ...settings.units.keys()]),
        onSkip: (type, cause) => request.log.debug({ type, cause }, 'A resource of a container is skipped'),
      };
    };
    const { created_at: cluster } = await history.readAsStored('readState', undefined);
    const isAbandoned = (): boolean => reply.raw.destroyed;
    return new Archive({ history, settings, cluster, decoder, isAbandoned, visitor: visitorOf(request) });
  };
}
