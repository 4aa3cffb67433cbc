// Kubernetes' Jobs. Pods alone cannot say that a job has tasks still to come, or will run one again.
import type { JobChange } from '../../../jobs/model/changes.js';
import type { Halt } from '../../../jobs/model/outcome.js';
import { applicationIdOf, extensionsOf, NOBODY, queueOf, statedApplicationId, userOf } from '../conventions/index.js';
import type { RawJob } from '../filters/raw.js';
import { isSubmitted, unescapeVariables } from '../submission/manifest.js';

export interface BatchJob {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly application: string;
  /** If its template does not name Allot as the scheduler, the webhook may still send its pods to Allot. */
  readonly namesAllot: boolean;
  readonly user: string;
  readonly queue: string;
  readonly createdAt: number;
  /** How many tasks it has, if its pods say which of them they run. */
  readonly indexes: number | undefined;
  /** Lists such as `1,3-5`, of the indexes that Kubernetes will not run again. */
  readonly completedIndexes: string | undefined;
  readonly failedIndexes: string | undefined;
  /** Its parallelism, if that is less than its number of tasks. */
  readonly throttle: number | undefined;
  /** The size of the whole gang that its pods name. */
  readonly gang: number | undefined;
  readonly retries: number | undefined;
  readonly requeue: boolean;
  readonly startsHeld: boolean;
  readonly timeLimitMs: number | undefined;
  readonly graceMs: number;
  readonly changes: readonly JobChange[];
  /** Known of those that `allot submit` has made. */
  readonly command: readonly string[] | undefined;
  readonly end: (Halt & { readonly at: number }) | undefined;
}

export interface BatchJobOptions {
  readonly schedulerNames: readonly string[];
  /** Whether the user that a Job's template names will count on its pods. */
  readonly believesTemplates: boolean;
}

const LONGEST_COMMAND_KEPT = 4096;

const timeOf = (stamp: Date | string | undefined): number => new Date(stamp ?? Date.now()).getTime();

/** That of its pods, if its template names one or a whole gang. */
export function applicationOf({ metadata: { namespace } = {}, spec }: RawJob): string | undefined {
  const metadata = spec?.template.metadata ?? {};
  const { gang } = extensionsOf(metadata, spec?.template.spec);
  return gang ? applicationIdOf({ ...metadata, namespace }, false, gang.name) : statedApplicationId(metadata);
}

/** Undefined unless its template names an application. */
export function readBatchJob(
  job: RawJob,
  changes: readonly JobChange[],
  { schedulerNames, believesTemplates }: BatchJobOptions,
): BatchJob | undefined {
  const { uid = '', namespace = '', name = '', creationTimestamp } = job.metadata ?? {};
  const { template, completionMode, completions, parallelism = 1, backoffLimitPerIndex } = job.spec ?? {};
  const { metadata = {}, spec: pod } = template ?? {};
  const application = applicationOf(job);
  if (application === undefined) return undefined;
  const { gang, timeLimitMs = Infinity, startsHeld } = extensionsOf(metadata, pod);
  const limitMs = Math.min(timeLimitMs, 1000 * (pod?.activeDeadlineSeconds ?? Infinity));
  const command = isSubmitted(job) ? pod?.containers[0]?.command?.map(unescapeVariables) : undefined;
  return {
    ...{ uid, namespace, name, application, startsHeld, changes },
    namesAllot: schedulerNames.includes(pod?.schedulerName ?? ''),
    user: (believesTemplates ? userOf(metadata) : NOBODY).user,
    queue: queueOf(metadata),
    createdAt: timeOf(creationTimestamp),
    indexes: completionMode === 'Indexed' ? completions : undefined,
    completedIndexes: job.status?.completedIndexes,
    failedIndexes: job.status?.failedIndexes,
    throttle: parallelism < (completions ?? 0) ? parallelism : undefined,
    gang: gang?.size,
    retries: backoffLimitPerIndex,
    requeue: requeues(job),
    timeLimitMs: limitMs === Infinity ? undefined : limitMs,
    graceMs: 1000 * (pod?.terminationGracePeriodSeconds ?? 0),
    command: command !== undefined && command.join().length <= LONGEST_COMMAND_KEPT ? command : undefined,
    end: endOf(job),
  };
}

/** Whether a preempted pod gets a successor. Without a rule for it, it counts as a failure and takes a retry. */
function requeues({ spec }: RawJob): boolean {
  const { action = 'Count' } =
    spec?.podFailurePolicy?.rules.find(({ onPodConditions }) =>
      onPodConditions?.some(({ type }) => type === 'DisruptionTarget'),
    ) ?? {};
  return action === 'Count' ? (spec?.backoffLimitPerIndex ?? spec?.backoffLimit) !== 0 : action === 'Ignore';
}

/** `FailureTarget` comes before the Job's other pods are deleted, and `Failed` only once they have gone. */
export function endOf({ metadata, status }: RawJob): BatchJob['end'] {
  const last = status?.conditions?.find(
    ({ type, status }) => status === 'True' && /^(Complete|Failed|FailureTarget)$/.test(type),
  );
  if (last === undefined) {
    // The stamp may lie ahead, by a grace period.
    const at = metadata?.deletionTimestamp && Math.min(timeOf(metadata.deletionTimestamp), Date.now());
    return at ? { outcome: 'cancelled', message: null, at } : undefined;
  }
  const at = timeOf(last.lastTransitionTime);
  if (last.type === 'Complete') return { outcome: 'succeeded', message: null, at };
  return { outcome: last.reason === 'DeadlineExceeded' ? 'timed-out' : 'failed', message: last.message ?? null, at };
}
