// The admission webhooks. Every replica serves them, whether or not it leads.
import type { Logger } from 'pino';
import { resourcePath, type Client } from '../client/index.js';
import type { AdmissionSettings, Metadata } from '../conventions/index.js';
import { guardsFor, type GuardName } from './guards.js';
import { judgeUser } from './identity.js';
import { isLimited } from './limited.js';
import { mutate, type Surroundings } from './mutation.js';
import { judgeBinding, judgeChanges, judgeGrants, judgeNodeName, judgeRouting } from './quotas.js';
import { warnOfYuniKornsWebhook, type Registrant } from './registration.js';
import { keepRegistered } from './renewal.js';
import { judgeResize, type ResizeOptions } from './resize.js';
import type { AdmissionRequest } from './review.js';
import { serveWebhooks, type Judge } from './server.js';
import { ConfigMapValidator } from './validation.js';

export interface WebhookOptions extends ResizeOptions {
  readonly client: Client;
  readonly namespace: string;
  readonly host: string;
  /** Of this process, and of the Service. */
  readonly port: number;
  readonly schedulerNames: readonly string[];
  readonly logger: Logger;
  readonly settings: () => AdmissionSettings;
}

/** Well within the ten seconds for which the API server waits. */
const NAMESPACE_TIMEOUT_MS = 5000;

/** Resolves once the API server has been told of the webhooks. */
export async function openWebhooks(options: WebhookOptions): Promise<{ close(): Promise<void> }> {
  const { client, namespace, host, port, logger, schedulerNames, cluster, settings } = options;
  const own = { schedulerNames, ownNamespace: namespace, ownUser: await ownUserOf(client) };
  // A pod's scheduler cannot be changed, and under this name YuniKorn could take over again.
  const schedulerName = schedulerNames.find((name) => name === 'yunikorn') ?? schedulerNames[0] ?? 'allot';
  async function around({ namespace: name }: AdmissionRequest): Promise<Surroundings> {
    const { annotations = {} } = cluster.namespace(name) ?? (await fetchNamespace(client, name));
    return { ...own, schedulerName, settings: settings(), namespace: annotations };
  }

  const validator = new ConfigMapValidator(client, namespace);
  const judges: Record<GuardName | 'mutate' | 'validate-conf', Judge> = {
    mutate: async (request) => mutate(request, await around(request)),
    'validate-conf': (request) => validator.validate(request),
    users: (request) => judgeUser(request, settings()),
    'node-name': judgeNodeName,
    routing: async (request) => judgeRouting(request, await around(request)),
    binding: (request) => judgeBinding(cluster.pod(request.namespace, request.name)),
    grants: judgeGrants,
    changes: judgeChanges,
    resize: (request) => judgeResize(request, options, registration.peer()),
  };
  const server = await serveWebhooks({ host, port }, judges, logger);
  const registrant: Registrant = {
    ...{ client, namespace, port: server.port, logger },
    guards: () =>
      guardsFor({
        ...own,
        settings: settings(),
        namespaces: [...cluster.namespaces()],
        isLimited: (each) => options.runtime.read((engine) => isLimited(engine, each)),
      }),
  };
  const registration = await keepRegistered(registrant, server).catch(async (error: unknown) => {
    await server.close();
    throw error;
  });
  // The guards' conditions are made from the settings, the queues and the namespaces' annotations.
  options.runtime.onSettings(registration.refresh);
  options.runtime.onEvents((events) => {
    if (events.some(({ kind }) => kind === 'configuration-loaded')) registration.refresh();
  });
  cluster.listen({ namespaceChanged: registration.refresh });
  registration.refresh();
  await warnOfYuniKornsWebhook(registrant);
  return {
    async close() {
      registration.close();
      await server.close();
      validator.close();
    },
  };
}

async function ownUserOf(client: Client): Promise<string> {
  const { status } = await client.request<{ status: { userInfo: { username: string } } }>({
    method: 'POST',
    path: resourcePath('authentication.k8s.io/v1', 'selfsubjectreviews'),
    body: {},
  });
  return status.userInfo.username;
}

/** A namespace's first pod can come sooner than the news of the namespace. */
async function fetchNamespace(client: Client, name: string): Promise<Metadata> {
  const path = resourcePath('v1', 'namespaces', undefined, name);
  const signal = AbortSignal.timeout(NAMESPACE_TIMEOUT_MS);
  return (await client.request<{ metadata: Metadata }>({ path, signal })).metadata;
}
