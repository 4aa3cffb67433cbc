// What a user does to a Job with their own kubeconfig. Allot's server has no part in it.
import type { JobOutcome } from '../../../jobs/model/states.js';
import type { JobSummary } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import { ApiError, connect, hasStatus, KubeconfigError, resourcePath, type Client } from '../client/index.js';
import { userOf } from '../conventions/pods.js';
import type { RawJob } from '../filters/raw.js';
import { endOf } from '../cluster/batch-jobs.js';
import { findObject, type Named } from './lookup.js';
import { jobManifest, resourcesOf, tasksOf, type ImageRequest } from './manifest.js';

export type { Client } from '../client/index.js';
export { readLog, type LogPiece } from './logs.js';
export type { Named } from './lookup.js';
export type { ImageRequest } from './manifest.js';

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
  const manifest = jobManifest(request, namespace);
  const application = manifest.metadata?.name ?? '';
  const id = `${namespace}/${application}`;
  const [path, query] = [resourcePath('batch/v1', 'jobs', namespace), { dryRun: dryRun ? 'All' : undefined }];
  const stored = await client
    .request<RawJob>({ method: 'POST', path, query, body: manifest })
    .catch((error: unknown) => {
      if (dryRun || !(error instanceof ApiError && error.mayHaveHappened)) throw error;
      throw new Refusal('unavailable', `${error.message}; job ${id} may or may not have been created`);
    });
  const summary: JobSummary = {
    id,
    name: application,
    user: userOf(stored.spec?.template.metadata ?? {}).user,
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
    heldBy: null,
    reason: null,
    command: request.command,
  };
  return { manifest, summary };
}

/** Deletes a Job that has not ended, and so its pods. Resolves to how it had ended, if it had. */
export async function cancelJob(client: Client, named: Named): Promise<JobOutcome | undefined> {
  const { namespace, name } = named;
  const path = resourcePath('batch/v1', 'jobs', namespace, name);
  const job = await findObject<RawJob>(client, path);
  if (job === undefined) {
    const other = 'other work is ended with `kubectl delete`';
    throw new Refusal('not-found', `There is no Job ${JSON.stringify(name)} in namespace ${namespace}; ${other}`);
  }
  const outcome = endOf(job)?.outcome;
  if (outcome !== undefined) return outcome;
  // The API's default for a Job would leave its pods running.
  const body = { propagationPolicy: 'Background', preconditions: { uid: job.metadata?.uid } };
  await client.send({ method: 'DELETE', path, body }).catch((error: unknown) => {
    if (!hasStatus(error, 404, 409)) throw error;
  });
  return undefined;
}
