// What a user does to a Job with their own kubeconfig. Allot's server has no part in it.
import pRetry from 'p-retry';
import type { JobSummary } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import {
  ApiError,
  connect,
  hasStatus,
  KubeconfigError,
  messageOf,
  resourcePath,
  type Client,
} from '../client/index.js';
import { userOf } from '../conventions/pods.js';
import type { RawJob } from '../filters/raw.js';
import { jobManifest, resourcesOf, tasksOf, type ImageRequest } from './manifest.js';
import { requireSupportedSpec } from './unsupported.js';

export type { Client } from '../client/index.js';
export { cancel, setHeld, setTimeLimit } from './controls.js';
export { readLog, type LogPiece } from './logs.js';
export type { Named } from './lookup.js';
export type { ImageRequest } from './manifest.js';
export { requireSupportedUpdate } from './unsupported.js';

const RESENDING = { retries: 5, minTimeout: 250 };

/** What the cluster or the kubeconfig objects to is thrown as a `Refusal`. */
export async function asCaller<Result>(
  kubeconfig: string | undefined,
  action: (client: Client) => Promise<Result>,
): Promise<Result> {
  let client: Client | undefined;
  try {
    client = await connect({ kubeconfig });
    return await action(client);
  } catch (error) {
    if (error instanceof KubeconfigError) throw new Refusal('invalid', error.message);
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 401)
      throw new Refusal('unauthorized', `${client?.server ?? ''} refused your kubeconfig's credentials`);
    throw new Refusal(error.status === 0 ? 'unavailable' : 'invalid', error.message);
  } finally {
    client?.close();
  }
}

export interface Submission {
  readonly manifest: RawJob;
  readonly summary: JobSummary;
}

/** With `dryRun`, the API server checks the Job and stores nothing. */
export async function submitJob(
  client: Client,
  request: ImageRequest,
  { namespace = client.namespace ?? 'default', dryRun }: { readonly namespace?: string; readonly dryRun?: boolean },
): Promise<Submission> {
  requireSupportedSpec(request);
  const manifest = jobManifest(request, namespace);
  const application = manifest.metadata?.name ?? '';
  const id = `${namespace}/${application}`;
  const [path, query] = [resourcePath('batch/v1', 'jobs', namespace), { dryRun: dryRun ? 'All' : undefined }];
  // The name is random, so a Job that has it already was made by an earlier try whose answer was lost.
  const create = (attempt: number): Promise<RawJob> =>
    client.request<RawJob>({ method: 'POST', path, query, body: manifest }).catch((error: unknown) => {
      if (attempt === 1 || !hasStatus(error, 409)) throw error;
      return client.request<RawJob>({ path: resourcePath('batch/v1', 'jobs', namespace, application) });
    });
  const doubts: Error[] = [];
  const stored = await pRetry(create, {
    ...RESENDING,
    shouldRetry({ error }) {
      if (error instanceof ApiError && error.mayHaveHappened && !dryRun) doubts.push(error);
      return doubts.length > 0 && error instanceof ApiError && (error.status === 0 || error.status >= 500);
    },
  }).catch((error: unknown) => {
    if (doubts.length === 0) throw error;
    throw new Refusal('unavailable', `${messageOf(error)}; job ${id} may or may not have been created`);
  });
  const { user } = userOf(stored.spec?.template.metadata ?? {});
  const summary: JobSummary = {
    id,
    name: application,
    user,
    queue: request.queue ?? '',
    state: 'waiting',
    priority: 0,
    resources: resourcesOf(request),
    tasks: { waiting: tasksOf(request) },
    submittedAt: new Date(stored.metadata?.creationTimestamp ?? Date.now()).getTime(),
    startedAt: null,
    endedAt: null,
    exitCode: null,
    message: null,
    waitedMs: 0,
    ranMs: 0,
    heldBy: request.hold ? user : null,
    reason: null,
    command: request.command,
  };
  return { manifest, summary };
}
