// Kubernetes' Jobs. Pods alone cannot say that a job has tasks still to come, or will run one again.
import type { JobOutcome } from '../../../jobs/model/states.js';
import { applicationIdOf, extensionsOf, NOBODY, queueOf, statedApplicationId, userOf } from '../conventions/index.js';
import type { RawJob } from '../filters/raw.js';
import { isSubmitted, unescapeVariables } from '../submission/manifest.js';

export interface Batch {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly application: string;
  readonly user: string;
  readonly queue: string;
  readonly createdAt: number;
  /** How many tasks it has, if its pods say which of them they run. */
  readonly indexes: number | undefined;
  /** The size of the whole gang that its pods name. */
  readonly gang: number | undefined;
  readonly retries: number | undefined;
  readonly timeLimitMs: number | undefined;
  /** Known of those that `allot submit` has made. */
  readonly command: readonly string[] | undefined;
  readonly end: { readonly outcome: JobOutcome; readonly at: number } | undefined;
}

const LONGEST_COMMAND_KEPT = 4096;

const timeOf = (stamp: Date | string | undefined): number => new Date(stamp ?? Date.now()).getTime();

/** Undefined unless its template names an application or a whole gang, and one of these schedulers. */
export function keepBatch(job: RawJob, schedulerNames: readonly string[], believesUser: boolean): Batch | undefined {
  const { uid = '', namespace = '', name = '', creationTimestamp } = job.metadata ?? {};
  const { metadata = {}, spec: pod } = job.spec?.template ?? {};
  const { gang } = extensionsOf(metadata);
  const application = gang
    ? applicationIdOf({ ...metadata, namespace }, false, gang.name)
    : statedApplicationId(metadata);
  if (application === undefined || !schedulerNames.includes(pod?.schedulerName ?? '')) return undefined;
  const command = isSubmitted(job) ? pod?.containers[0]?.command?.map(unescapeVariables) : undefined;
  return {
    uid,
    namespace,
    name,
    application,
    user: (believesUser ? userOf(metadata) : NOBODY).user,
    queue: queueOf(metadata),
    createdAt: timeOf(creationTimestamp),
    indexes: job.spec?.completionMode === 'Indexed' ? job.spec.completions : undefined,
    gang: gang?.size,
    retries: job.spec?.backoffLimitPerIndex,
    timeLimitMs: pod?.activeDeadlineSeconds === undefined ? undefined : pod.activeDeadlineSeconds * 1000,
    command: command !== undefined && command.join().length <= LONGEST_COMMAND_KEPT ? command : undefined,
    end: endOf(job),
  };
}

export function endOf({ metadata, status }: RawJob): Batch['end'] {
  const last = status?.conditions?.find(({ type, status }) => status === 'True' && /^(Complete|Failed)$/.test(type));
  if (last === undefined) {
    return metadata?.deletionTimestamp ? { outcome: 'cancelled', at: timeOf(metadata.deletionTimestamp) } : undefined;
  }
  const failure = last.reason === 'DeadlineExceeded' ? 'timed-out' : 'failed';
  return { outcome: last.type === 'Complete' ? 'succeeded' : failure, at: timeOf(last.lastTransitionTime) };
}
