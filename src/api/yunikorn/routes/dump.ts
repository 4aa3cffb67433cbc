import type { Context } from '../context.js';
import { lazily, nanoseconds, omitEmpty, type Fields } from '../http/json.js';
import type { Route } from '../http/router.js';
import { application } from '../shapes/applications.js';
import { configJson } from '../shapes/config.js';
import { nodes } from '../shapes/nodes.js';
import { clusters, partitions } from '../shapes/partitions.js';
import { queueTree } from '../shapes/queues.js';
import { placementRules } from '../shapes/rules.js';

export function debugRoutes(context: Context): Route[] {
  return [{ path: '/fullstatedump', answer: () => dump(context) }];
}

async function dump(context: Context): Promise<Fields> {
  const { engine, runtime, samples, streams } = context;
  const config = await configJson(context);
  const summaries = await partitions(context);
  const configured = engine.configuration.partitions;
  return omitEmpty({
    timestamp: nanoseconds(runtime.now()),
    partitions: summaries,
    applications: everyApplication(context),
    appHistory: await samples.applications(),
    containerHistory: await samples.containers(),
    nodes: lazily(configured, ({ name }) => ({ partitionName: name, nodesInfo: nodes(context, name) })),
    clusterInfo: clusters(context),
    queues: lazily(configured, ({ name }) => queueTree(context, name)),
    logLevel: runtime.settings.logLevels.get(''),
    config,
    placementRules: configured.map((partition) => ({ partition: partition.name, rules: placementRules(partition) })),
    eventStreams: streams
      .list()
      .map(({ client, since }) => ({ Name: client, CreatedAt: new Date(since).toISOString() })),
  });
}

function* everyApplication(context: Context): Iterable<Fields> {
  for (const finished of [false, true]) {
    for (const summary of context.engine.eachApplication({ finished })) yield application(context, summary);
  }
}
