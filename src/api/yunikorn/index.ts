// The REST API of Apache YuniKorn. It checks no token and sets no CORS header: whoever mounts it does.
import type { FastifyPluginAsync } from 'fastify';
import type { History } from '../../runtime/history/index.js';
import type { Monitor } from '../../runtime/monitor.js';
import type { Runtime } from '../../runtime/runtime.js';
import { compressAnswers } from '../http/text.js';
import { ConfigReader } from './config/reader.js';
import type { Context, EngineReader } from './context.js';
import { RequestEvents } from './events/requests.js';
import { EventRing } from './events/ring.js';
import { EventStreams } from './events/streams.js';
import { Translator } from './events/translator.js';
import { mount } from './http/router.js';
import { clusterRoutes, VALIDATE_PATH } from './routes/cluster.js';
import { debugRoutes } from './routes/dump.js';
import { eventRoutes } from './routes/events.js';
import { partitionRoutes } from './routes/partition.js';
import { Samples } from './state/samples.js';
import { ApplicationNames } from './state/names.js';
import { Statistics } from './state/statistics.js';

const PREFIX = '/ws/v1';

export interface YuniKornOptions {
  readonly runtime: Runtime;
  readonly monitor: Monitor;
  readonly version: string;
  /** What YuniKorn calls the id of its resource manager. */
  readonly clusterId?: string;
  /** Whether the engine's ids are `NAMESPACE/APPLICATION`, as on Kubernetes. */
  readonly hasNamespaces?: boolean;
  /** Ends its streams, timers and worker thread, none of which keeps a process alive. */
  readonly signal?: AbortSignal;
}

/** The history is opened after the API has begun to follow the runtime, so it comes as an option of `register`. */
export type YuniKornApi = FastifyPluginAsync<{ readonly history?: History | undefined }>;

/** YuniKorn's admission controller has no token, and takes any failure to answer as consent. */
export function isAlwaysOpen(path: string): boolean {
  return path === PREFIX + VALIDATE_PATH;
}

/** Call it before the runtime starts, so that it misses no event. Register the result without a prefix. */
export function yunikornApi(options: YuniKornOptions): YuniKornApi {
  const context = follow(options);
  return async (app, { history }) => {
    if (history !== undefined) context.samples.keepIn(history);
    await compressAnswers(app);
    await mount(app, PREFIX, [
      ...clusterRoutes(context, history),
      ...partitionRoutes(context),
      ...eventRoutes(context),
    ]);
    await mount(app, '/debug', debugRoutes(context));
  };
}

function follow({
  runtime,
  monitor,
  version,
  clusterId = 'allot',
  hasNamespaces = false,
  signal,
}: YuniKornOptions): Context {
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
  const statistics = new Statistics(engine);
  const samples = new Samples(runtime, engine);
  const configReader = new ConfigReader();

  runtime.onEvents((events) => {
    translator.translate(events);
    for (const event of events) statistics.note(event);
    streams.wake();
  });
  runtime.onSettings((settings) => {
    ring.configure(settings.events);
    if (!ring.isEnabled) streams.close();
  });
  signal?.addEventListener('abort', () => {
    for (const part of [streams, requests, samples, configReader]) part.close();
  });
  return {
    runtime,
    engine,
    clusterId,
    version,
    names,
    statistics,
    requests,
    ring,
    streams,
    monitor,
    samples,
    configReader,
  };
}
