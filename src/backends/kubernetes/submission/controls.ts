// Holding, extending and cancelling, with the caller's own rights. All but the cancellation of a whole job is a line
// that is added to the Job's annotation, on which the scheduler then acts.
import pRetry from 'p-retry';
import type { JobAction } from '../../../jobs/model/changes.js';
import { parseIndexes } from '../../../jobs/model/indexes.js';
import { JOB_LIMITS } from '../../../jobs/model/limits.js';
import type { JobOutcome } from '../../../jobs/model/states.js';
import { formatDuration } from '../../../resources/duration.js';
import { Refusal } from '../../../runtime/callers.js';
import { hasStatus, pause, resourcePath, type Client } from '../client/index.js';
import { applicationOf, endOf } from '../cluster/batch-jobs.js';
import { ANNOTATIONS, BINDING_NOTES, CHANGES_ANNOTATION, extensionsOf, JOB_LABEL } from '../conventions/index.js';
import { lineOf, parseChanges, parseTimeAnswer } from '../conventions/index.js';
import type { RawJob, RawPod } from '../filters/raw.js';
import { controlsOf } from '../jobs/pods.js';
import { findObject, type Named } from './lookup.js';
import { unsupported } from './unsupported.js';

/** A Job or a single pod. */
interface Target {
  readonly id: string;
  readonly path: string;
  readonly job: RawJob | undefined;
  /** The pod, or the Job's template. */
  readonly pod: RawPod;
  readonly metadata: NonNullable<RawJob['metadata']>;
  readonly outcome: JobOutcome | undefined;
}

const ANSWER_TIMEOUT_MS = 20_000;
const POLL_MS = 200;
const POD_OUTCOMES: Partial<Record<string, JobOutcome>> = { Succeeded: 'succeeded', Failed: 'failed' };

function targetOfJob(job: RawJob): Target {
  const { metadata = {}, spec } = job;
  const { namespace = '', name = '' } = metadata;
  const path = resourcePath('batch/v1', 'jobs', namespace, name);
  return { id: `${namespace}/${name}`, path, job, pod: spec?.template ?? {}, metadata, outcome: endOf(job)?.outcome };
}

/** A Job or a pod of that name, or else the one Job whose application has that id. */
async function findTarget(client: Client, { namespace, name }: Named): Promise<Target | undefined> {
  const job = await findObject<RawJob>(client, resourcePath('batch/v1', 'jobs', namespace, name));
  if (job !== undefined) return targetOfJob(job);
  const path = resourcePath('v1', 'pods', namespace, name);
  const pod = await findObject<RawPod>(client, path);
  if (pod !== undefined) {
    const outcome = POD_OUTCOMES[pod.status?.phase ?? ''];
    return { id: `${namespace}/${name}`, path, job: undefined, pod, metadata: pod.metadata ?? {}, outcome };
  }
  const { items } = await client.request<{ items: RawJob[] }>({ path: resourcePath('batch/v1', 'jobs', namespace) });
  const all = items.filter((each) => applicationOf(each) === name).map(targetOfJob);
  const live = all.filter(({ outcome }) => outcome === undefined);
  if (live.length < 2) return live[0] ?? all.at(-1);
  const names = live.slice(0, 20).map(({ id }) => id);
  throw new Refusal('invalid', `${namespace}/${name} has ${live.length} Jobs. Name each: ${names.join(', ')}`);
}

async function requireTarget(client: Client, named: Named): Promise<Target> {
  return (await findTarget(client, named)) ?? notFound(named);
}

function notFound({ namespace, name }: Named): never {
  const other = 'for other work, name its pods or use kubectl';
  throw new Refusal('not-found', `There is no Job or pod ${JSON.stringify(name)} in namespace ${namespace}; ${other}`);
}

function requireLive({ id, outcome }: Target, done: string): void {
  if (outcome !== undefined) throw new Refusal('conflict', `Job ${id} has ended (${outcome}), so it cannot be ${done}`);
}

/** After a conflict, which a Job's changing status often causes, it edits the newer text. */
function editChanges(client: Client, { id, path, metadata }: Target, edit: (text: string) => string): Promise<void> {
  const attempt = async (): Promise<void> => {
    const { metadata: { uid, resourceVersion, annotations } = {} } = await client.request<RawJob>({ path });
    if (uid !== metadata.uid) throw new Refusal('conflict', `Job ${id} has been deleted and made again meanwhile`);
    const text = edit(annotations?.[CHANGES_ANNOTATION] ?? '');
    const body = { metadata: { resourceVersion, annotations: { [CHANGES_ANNOTATION]: text || null } } };
    await client.send({ method: 'PATCH', path, body });
  };
  return pRetry(attempt, {
    retries: 20,
    minTimeout: 10,
    maxTimeout: 200,
    shouldRetry: ({ error }) => hasStatus(error, 409),
  });
}

async function addChange(client: Client, target: Target, action: JobAction): Promise<{ at: number; line: string }> {
  const { status } = await client.request<{ status: { userInfo: { username: string } } }>({
    method: 'POST',
    path: resourcePath('authentication.k8s.io/v1', 'selfsubjectreviews'),
    body: {},
  });
  const added = { at: 0, line: '' };
  await editChanges(client, target, (text) => {
    // Changes are ordered and told apart by their times, and callers' clocks differ.
    added.at = parseChanges(text).reduce((at, earlier) => Math.max(at, earlier.at + 1), Date.now());
    added.line = lineOf(status.userInfo.username, added.at, action);
    if (parseChanges(text + added.line).at(-1)?.at === added.at) return text + added.line;
    const cause = `its annotation ${CHANGES_ANNOTATION} has ${JOB_LIMITS.changes} lines already, or is malformed`;
    throw new Refusal('conflict', `Job ${target.id} cannot be changed: ${cause}. Remove that with kubectl annotate`);
  });
  return added;
}

/** Resolves to whether any of its pods run. */
export async function setHeld(client: Client, named: Named, kind: 'hold' | 'release'): Promise<boolean> {
  const target = await requireTarget(client, named);
  const { metadata = {} } = target.pod;
  requireLive(target, kind === 'hold' ? 'held' : 'released');
  if (kind === 'hold' && metadata.annotations?.[ANNOTATIONS.taskGroups]) {
    throw unsupported('Holding a job with task groups', 'its placeholders would keep their room. Suspend its Job');
  }
  // Even if it seems to be so already: a Job's annotation does not show what was done to its pods, nor a pod's to its Job.
  await addChange(client, target, { kind });
  return target.job ? Boolean(target.job.status?.ready) : target.pod.status?.phase === 'Running';
}

async function runningPodsOf(client: Client, { job, path, metadata }: Target): Promise<RawPod[]> {
  const query = { labelSelector: `${JOB_LABEL}=${metadata.uid ?? ''}` };
  const pods = job
    ? (await client.request<{ items: RawPod[] }>({ path: resourcePath('v1', 'pods', metadata.namespace), query })).items
    : [(await findObject<RawPod>(client, path)) ?? {}];
  return pods.filter((pod) => {
    return pod.spec?.nodeName && !pod.metadata?.deletionTimestamp && !POD_OUTCOMES[pod.status?.phase ?? ''];
  });
}

/** `choose` is given the present limit. Where pods run, it resolves only once the scheduler has granted the new one. */
export async function setTimeLimit(
  client: Client,
  named: Named,
  choose: (currentMs: number | null) => Promise<number>,
): Promise<{ timeLimitMs: number; isGranted: boolean }> {
  const target = await requireTarget(client, named);
  requireLive(target, 'updated');
  const running = await runningPodsOf(client, target);
  const deadlineMs = 1000 * (target.pod.spec?.activeDeadlineSeconds ?? Infinity);
  const changes = parseChanges(target.metadata.annotations?.[CHANGES_ANNOTATION]);
  const asked = controlsOf({ changes }).timeChange ?? extensionsOf(target.pod.metadata ?? {});
  const grantedMs = 1000 * Number(running[0]?.metadata?.annotations?.[BINDING_NOTES.grantedSeconds]);
  const currentMs = grantedMs || Math.min(asked.timeLimitMs ?? Infinity, deadlineMs);
  const timeLimitMs = await choose(currentMs === Infinity ? null : Math.round(currentMs));
  const refuse = (cause: string): Refusal =>
    new Refusal('conflict', `Job ${target.id} does not get a time limit of ${formatDuration(timeLimitMs)}: ${cause}`);
  if (timeLimitMs > JOB_LIMITS.timeLimitMs) throw refuse(`the most is ${formatDuration(JOB_LIMITS.timeLimitMs)}`);
  if (timeLimitMs > deadlineMs) throw refuse('its pods have a lower activeDeadlineSeconds, which is never raised');

  const { at, line } = await addChange(client, target, { kind: 'update', timeLimitMs });
  const refusal = await awaitAnswers(client, target, running, at);
  if (refusal === undefined) return { timeLimitMs, isGranted: running.length > 0 };
  // Otherwise the tasks that still wait would take the new limit.
  await editChanges(client, target, (text) => (text.endsWith(line) ? text.slice(0, -line.length) : text));
  throw refuse(refusal);
}

/** Resolves to the scheduler's objection, if it has one. */
async function awaitAnswers(client: Client, target: Target, pods: RawPod[], at: number): Promise<string | undefined> {
  const asked = new Set(pods.map(({ metadata }) => metadata?.uid));
  const until = Date.now() + ANSWER_TIMEOUT_MS;
  while (Date.now() < until) {
    const answers = (asked.size === 0 ? [] : await runningPodsOf(client, target))
      .filter(({ metadata }) => asked.has(metadata?.uid))
      .map(({ metadata }) => parseTimeAnswer(metadata?.annotations?.[BINDING_NOTES.timeAnswer]));
    const refusal = answers.find((answer) => answer?.at === at)?.refusal;
    if (refusal !== undefined || answers.every((answer) => answer !== undefined && answer.at >= at)) return refusal;
    await pause(POLL_MS);
  }
  const later = '`allot show` gives the limit in effect';
  throw new Refusal(
    'unavailable',
    `The new limit of job ${target.id} is stored, but Allot has yet to grant it; ${later}`,
  );
}

export interface Cancelled {
  readonly id: string;
  /** Set if only these were cancelled. */
  readonly tasks?: string;
  /** How it had ended already, if it had. */
  readonly outcome: JobOutcome | undefined;
}

/**
 * Takes `NAME`, or `NAME.TASKS` where nothing has that whole name. With `createdAt`, it refuses a namesake of another
 * age, as the kubeconfig may be for another cluster than the one that was listed.
 */
export async function cancel(client: Client, named: Named, createdAt?: number): Promise<Cancelled> {
  const whole = await findTarget(client, named);
  const [, name, list] = /^(.+)[._](\d+(?:-\d+(?::\d+)?)?)$/.exec(named.name) ?? [];
  if (whole === undefined && name !== undefined && list !== undefined && createdAt === undefined) {
    return cancelTasks(client, await requireTarget(client, { ...named, name }), list);
  }
  const { id, path, job, metadata, outcome } = whole ?? notFound(named);
  if (createdAt !== undefined && createdAt !== new Date(metadata.creationTimestamp ?? 0).getTime()) {
    throw new Refusal(
      'conflict',
      `Your kubeconfig's ${id} is not the job that the server listed; name it to cancel it`,
    );
  }
  if (outcome !== undefined) return { id, outcome };
  const owner = job ? undefined : metadata.ownerReferences?.find(({ controller }) => controller);
  if (owner !== undefined) {
    throw new Refusal('conflict', `Pod ${id} belongs to ${owner.kind} ${owner.name}, which would replace it; end that`);
  }
  // The API's default for a Job would leave its pods running.
  const body = { propagationPolicy: 'Background', preconditions: { uid: metadata.uid } };
  await client.send({ method: 'DELETE', path, body }).catch((error: unknown) => {
    if (!hasStatus(error, 404, 409)) throw error;
  });
  return { id, outcome };
}

async function cancelTasks(client: Client, target: Target, list: string): Promise<Cancelled> {
  const { id, job, pod, outcome } = target;
  if (extensionsOf(pod.metadata ?? {}, pod.spec).gang !== undefined) {
    throw new Refusal('conflict', `The tasks of job ${id} are a gang, so only the whole job can be cancelled`);
  }
  if (job?.spec?.backoffLimitPerIndex === undefined) {
    throw unsupported(`Cancelling a task of ${id}`, 'only in a Job with backoffLimitPerIndex can one index end alone');
  }
  const count = job.spec.completions ?? 1;
  const [first = 0, last = first] = list.split(/[-:]/).map(Number);
  if (last < first || last >= count || /:0+$/.test(list)) {
    throw new Refusal('not-found', `Job ${id} has no task ${list}; it has tasks 0 to ${count - 1}`);
  }
  const tasks = String(parseIndexes(list));
  if (outcome === undefined) await addChange(client, target, { kind: 'cancel', tasks });
  return { id, tasks, outcome };
}
