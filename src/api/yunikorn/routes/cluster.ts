import type { IncomingMessage } from 'node:http';
import type { History } from '../../../runtime/history/index.js';
import { METRICS_TYPE } from '../../http/text.js';
import { MAX_VALIDATED_BYTES } from '../config/reader.js';
import type { Context } from '../context.js';
import type { Fields } from '../http/json.js';
import { redirect, type Route } from '../http/router.js';
import { Text } from '../http/send.js';
import { configJson, configYaml } from '../shapes/config.js';
import { healthReport } from '../shapes/health.js';
import { clusters, partitions } from '../shapes/partitions.js';
import { clusterUtilization, dominantUtilization, overallUtilization, utilizations } from '../shapes/utilization.js';

export const VALIDATE_PATH = '/validate-conf';
const YAML_TYPE = 'application/x-yaml; charset=UTF-8';

export function clusterRoutes(context: Context, history: History | undefined): Route[] {
  const { samples, monitor } = context;
  return [
    { path: '/clusters', answer: () => clusters(context) },
    { path: '/partitions', answer: () => partitions(context) },
    {
      path: '/config',
      answer: async ({ request }) =>
        request.headers.accept === 'application/json'
          ? configJson(context)
          : new Text(YAML_TYPE, await configYaml(context)),
    },
    { path: VALIDATE_PATH, method: 'POST', answer: ({ request }) => validate(context, request.raw) },
    { path: '/history/apps', answer: () => samples.applications() },
    { path: '/history/containers', answer: () => samples.containers() },
    { path: '/scheduler/healthcheck', answer: async () => healthReport(await monitor.health(history?.status)) },
    { path: '/scheduler/node-utilizations', answer: () => utilizations(context) },
    { path: '/metrics', answer: async () => new Text(METRICS_TYPE, await monitor.metrics()) },

    // Later releases of YuniKorn have dropped or moved these.
    { path: '/scheduler/node-utilization', answer: () => dominantUtilization(context) },
    { path: '/nodes/utilization', answer: () => overallUtilization(context) },
    { path: '/clusters/utilization', answer: () => clusterUtilization(context) },
    { path: '/fullstatedump', answer: ({ reply }) => redirect(reply, '/debug/fullstatedump') },
    { path: '/stack', answer: ({ reply }) => redirect(reply, '/debug/stack') },
  ];
}

/** A file that is too large gets a verdict and no 413, which the admission controller would take as consent. */
function validate({ configReader }: Context, body: IncomingMessage): Promise<Fields> {
  return configReader.withinLimit(async () => {
    const text = await readWithin(body, MAX_VALIDATED_BYTES);
    const reason =
      text === undefined
        ? `the configuration is larger than the ${MAX_VALIDATED_BYTES / 2 ** 20} MiB that this route reads; check it with "allot config check"`
        : await configReader.firstErrorIn(text);
    return { allowed: reason === undefined, reason };
  });
}

async function readWithin(body: IncomingMessage, mostBytes: number): Promise<string | undefined> {
  if (Number(body.headers['content-length']) > mostBytes) return undefined;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > mostBytes) break;
    chunks.push(chunk);
  }
  // What is left is thrown away, or a client that sends all before it reads would never see the answer.
  body.resume();
  return bytes > mostBytes ? undefined : Buffer.concat(chunks).toString();
}
