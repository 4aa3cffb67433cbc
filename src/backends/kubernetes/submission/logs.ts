// The output of a Job's task, each of whose attempts is a pod, or that of one pod.
import type { LogRequest } from '../../../jobs/service.js';
import { Refusal } from '../../../runtime/callers.js';
import { ApiError, messageOf, pause, resourcePath, type Client } from '../client/index.js';
import { INDEX_LABEL, JOB_LABEL } from '../conventions/names.js';
import type { RawJob, RawPod } from '../filters/raw.js';
import { endOf } from '../cluster/batch-jobs.js';
import { findObject, type Named } from './lookup.js';
import { ResumableLog } from './resumable-log.js';

export interface LogPiece {
  /** From 1. */
  readonly attempt: number;
  readonly bytes: Buffer;
}

interface Task {
  /** Its pods that have started, oldest first. */
  readonly attempts: readonly RawPod[];
  /** No more of them will. */
  readonly isOver: boolean;
}

const POLL_MS = 1000;
const DEFAULT_CONTAINER = 'kubectl.kubernetes.io/default-container';

const hasStarted = ({ spec, status }: RawPod): boolean => Boolean(spec?.nodeName) && status?.phase !== 'Pending';
const hasFinished = ({ status }: RawPod): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';
const createdAt = ({ metadata }: RawPod): number => new Date(metadata?.creationTimestamp ?? 0).getTime();

/** Each attempt begins with an empty piece, so there is none only if the task has not run. */
export async function* readLog(client: Client, named: Named, request: LogRequest): AsyncIterable<LogPiece> {
  const { task: index = 0, attempt: wanted, follow = false } = request;
  let { tail } = request;
  const read = await taskReader(client, named, index);
  let task = await read();
  // By UID, since pods that are deleted meanwhile change the numbers.
  const passed = new Set<string | undefined>(task.attempts.slice(0, wanted === undefined ? -1 : wanted - 1).map(uidOf));
  for (;;) {
    const pod = task.attempts.find((each) => !passed.has(uidOf(each)));
    if (pod !== undefined) {
      const attempt = passed.add(uidOf(pod)).size;
      if (attempt < (wanted ?? 0)) continue;
      yield { attempt, bytes: Buffer.alloc(0) };
      for await (const bytes of (follow ? followPod : readPod)(client, pod, tail)) yield { attempt, bytes };
      if (!follow || wanted !== undefined) return;
    } else if (!follow || task.isOver) break;
    else await pause(POLL_MS);
    tail = undefined;
    task = await acrossOutages(read);
  }
  if (wanted === undefined) return;
  const id = `${named.namespace}/${named.name}`;
  throw new Refusal('not-found', `Task ${index} of job ${id} has no attempt ${wanted} whose pod still exists`);
}

const uidOf = ({ metadata }: RawPod): string | undefined => metadata?.uid;

async function taskReader(client: Client, { namespace, name }: Named, index: number): Promise<() => Promise<Task>> {
  const jobPath = resourcePath('batch/v1', 'jobs', namespace, name);
  const podPath = resourcePath('v1', 'pods', namespace, name);
  // The pod first: someone may have the right to read pods, and not Jobs.
  const isPod = (await findObject(client, podPath)) !== undefined;
  const job = isPod ? undefined : await findObject<RawJob>(client, jobPath);
  if (!isPod && job === undefined) {
    throw new Refusal('not-found', `There is no Job or pod ${JSON.stringify(name)} in namespace ${namespace}`);
  }
  const isIndexed = job?.spec?.completionMode === 'Indexed';
  if (index >= (isIndexed ? (job.spec.completions ?? 1) : 1)) {
    throw new Refusal('not-found', `Job ${namespace}/${name} has no task ${index}; tasks count from 0`);
  }
  if (job === undefined) {
    return async () => {
      const pod = await findObject<RawPod>(client, podPath);
      return { attempts: pod && hasStarted(pod) ? [pod] : [], isOver: pod === undefined || hasFinished(pod) };
    };
  }
  const labelSelector = `${JOB_LABEL}=${job.metadata?.uid ?? ''}${isIndexed ? `,${INDEX_LABEL}=${index}` : ''}`;
  return async () => {
    // Before its pods, so that one that has ended is not taken to have had fewer.
    const now = await findObject<RawJob>(client, jobPath);
    const path = resourcePath('v1', 'pods', namespace);
    const { items } = await client.request<{ items: RawPod[] }>({ path, query: { labelSelector } });
    const hasEnded = now === undefined || now.metadata?.uid !== job.metadata?.uid || endOf(now) !== undefined;
    const isDone = [now?.status?.completedIndexes, now?.status?.failedIndexes].some((list) => isAmong(index, list));
    return {
      attempts: items.filter(hasStarted).sort((a, b) => createdAt(a) - createdAt(b)),
      isOver: hasEnded || isDone,
    };
  };
}

/** The list is such as `1,3-5,7`. */
function isAmong(index: number, list = ''): boolean {
  return [...list.matchAll(/(\d+)(?:-(\d+))?/g)].some(
    ([, first, last = first]) => Number(first) <= index && index <= Number(last),
  );
}

function openLog(client: Client, { metadata = {}, spec }: RawPod, more: object = {}): Promise<AsyncIterable<Buffer>> {
  const container = metadata.annotations?.[DEFAULT_CONTAINER] ?? spec?.containers[0]?.name;
  const path = resourcePath('v1', 'pods', metadata.namespace, metadata.name, 'log');
  return client.stream({ path, query: { container, ...more } });
}

async function* readPod(client: Client, pod: RawPod, tailLines?: number): AsyncIterable<Buffer> {
  const stream = await openLog(client, pod, { tailLines });
  try {
    yield* stream;
  } catch (error) {
    throw new Refusal('unavailable', `The log was cut short: ${messageOf(error)}`);
  }
}

/** A kubelet, a proxy or a restart may end the stream at any time, so only the pod's end is the log's. */
async function* followPod(client: Client, pod: RawPod, tailLines?: number): AsyncIterable<Buffer> {
  const log = new ResumableLog();
  const path = resourcePath('v1', 'pods', pod.metadata?.namespace, pod.metadata?.name);
  for (let now: RawPod | undefined = pod; now && uidOf(now) === uidOf(pod);) {
    const query = { follow: true, timestamps: true, sinceTime: log.resumeAt, ...(!log.resumeAt && { tailLines }) };
    let isOpen = false;
    try {
      const stream = await openLog(client, pod, query);
      isOpen = true;
      yield* log.read(stream);
      if (hasFinished(now)) return;
    } catch (error) {
      const isGone = error instanceof ApiError && error.status === 404 && now !== pod;
      if (isGone) return;
      if (!isOpen && !(isOutage(error) && !hasFinished(now))) throw error;
    }
    await pause(POLL_MS);
    now = await acrossOutages(() => findObject<RawPod>(client, path));
  }
}

const isOutage = (error: unknown): boolean => error instanceof ApiError && (error.status === 0 || error.status >= 500);

async function acrossOutages<Result>(action: () => Promise<Result>): Promise<Result> {
  for (;;) {
    try {
      return await action();
    } catch (error) {
      if (!isOutage(error)) throw error;
      await pause(POLL_MS);
    }
  }
}
