// The REST API of Apache YuniKorn. It checks no token and sets no CORS header: whoever mounts it does.
import compress from '@fastify/compress';
import type { FastifyPluginAsync } from 'fastify';
import type { History as Store } from '../../runtime/history/index.js';
import type { Runtime } from '../../runtime/runtime.js';
import { ConfigReader } from './config/reader.js';
import type { Context, EngineReader } from './context.js';
import { RequestEvents } from './events/requests.js';
import { EventRing } from './events/ring.js';
import { EventStreams } from './events/streams.js';
import { Translator } from './events/translator.js';
import { mount } from './http/router.js';
import { GZIP_FROM_BYTES, send } from './http/send.js';
import { Counters } from './metrics/counters.js';
import { observeLatencies } from './metrics/latencies.js';
import { clusterRoutes, metrics, VALIDATE_PATH } from './routes/cluster.js';
import { debugRoutes } from './routes/dump.js';
import { eventRoutes } from './routes/events.js';
import { partitionRoutes } from './routes/partition.js';
import { Health } from './state/health.js';
import { History } from './state/history.js';
import { ApplicationNames } from './state/names.js';
import { Notebook } from './state/notebook.js';

const PREFIX = '/ws/v1';

export interface YuniKornOptions {
  readonly runtime: Runtime;
  readonly version: string;
  /** What YuniKorn calls the id of its resource manager. */
  readonly clusterId?: string;
  /** Whether the engine's ids are `NAMESPACE/APPLICATION`, as on Kubernetes. */
  readonly hasNamespaces?: boolean;
  /** Ends its streams, timers and worker thread, none of which keeps a process alive. */
  readonly signal?: AbortSignal;
}

/** The history is opened after the API has begun to follow the runtime, so it comes as an option of `register`. */
export type YuniKornApi = FastifyPluginAsync<{ readonly history?: Store | undefined }> & {
  /** What its health check last found wrong with the books. No other API need repeat that costly audit. */
  readonly discrepancies: () => Promise<readonly string[]>;
};

/** YuniKorn's admission controller has no token, and takes any failure to answer as consent. */
export function isAlwaysOpen(path: string): boolean {
  return path === PREFIX + VALIDATE_PATH;
}

/** Call it before the runtime starts, so that it misses no event. Register the result without a prefix. */
export function yunikornApi(options: YuniKornOptions): YuniKornApi {
  const context = follow(options);
  const plugin: FastifyPluginAsync<{ readonly history?: Store | undefined }> = async (app, { history }) => {
    if (history !== undefined) {
      context.health.watch(history);
      context.history.keepIn(history);
    }
    await app.register(compress, {
      encodings: ['gzip'],
      threshold: GZIP_FROM_BYTES,
      customTypes: /^(application|text)\//,
      globalDecompression: false,
    });
    await mount(app, PREFIX, [...clusterRoutes(context), ...partitionRoutes(context), ...eventRoutes(context)]);
    await mount(app, '/debug', debugRoutes(context));
    app.get('/metrics', { schema: { hide: true } }, async (_request, reply) => send(reply, await metrics(context)));
  };
  return Object.assign(plugin, { discrepancies: () => context.health.discrepancies() });
}

function follow({ runtime, version, clusterId = 'allot', hasNamespaces = false, signal }: YuniKornOptions): Context {
  const engine = runtime.read((reader): EngineReader => reader);
  const names = new ApplicationNames(hasNamespaces);
  const ring = new EventRing(runtime.settings.events, names.inEvent);
  const streams = new EventStreams(ring);
  const requests = new RequestEvents(
    engine,
    ring,
    () => runtime.now(),
    () => streams.wake(),
  );
  const translator = new Translator(engine, ring, requests, names);
  const notebook = new Notebook(engine);
  const counters = new Counters();
  const health = new Health(runtime, engine);
  const history = new History(runtime, engine);
  const configReader = new ConfigReader();

  observeLatencies(runtime);
  runtime.onEvents((events) => {
    translator.translate(events);
    for (const event of events) {
      notebook.note(event);
      counters.count(event);
      health.note(event);
    }
    streams.wake();
  });
  runtime.onSettings((settings) => {
    ring.configure(settings.events);
    if (!ring.isEnabled) streams.close();
    health.checkEvery(settings.healthCheckIntervalMs);
  });
  signal?.addEventListener('abort', () => {
    for (const part of [streams, requests, health, history, configReader]) part.close();
  });
  return {
    runtime,
    engine,
    clusterId,
    version,
    names,
    notebook,
    requests,
    ring,
    streams,
    counters,
    health,
    history,
    configReader,
  };
}
