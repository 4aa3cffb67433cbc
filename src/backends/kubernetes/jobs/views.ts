// Pods and Jobs as jobs, tasks and attempts. The API and the history both take a job's state and times from here.
import type { RecordedRunning } from '../../../history/model.js';
import type { Standing } from '../../../jobs/counts.js';
import { IndexSet, parseIndexes } from '../../../jobs/model/indexes.js';
import { JOB_LIMITS } from '../../../jobs/model/limits.js';
import { culpritOf, endOfJob, runsAgain, usesARetry, type JobEnd, type TaskEnd } from '../../../jobs/model/outcome.js';
import { isLive, liveStateOf, type JobOutcome, type JobState, type TaskCounts } from '../../../jobs/model/states.js';
import { runningTimeOf, timesOf, type RunningTime } from '../../../jobs/model/times.js';
import type { AttemptDetail, JobDetail, TaskDetail } from '../../../jobs/service.js';
import type { Resources } from '../../../resources/quantity.js';
import type { BatchJob } from '../cluster/batch-jobs.js';
import { isOver, type Pod } from '../cluster/model.js';
import { NO_CHANGES } from '../conventions/index.js';
import type { Job } from './catalogue.js';
import { controlsOf, endOfPod, holderOf, indexOf, isSparkExecutor, outcomeOf } from './pods.js';
import { requestedTimeLimitOf, stateOf } from './pods.js';

/** A whole job, or one of its pods. */
export interface Subject {
  readonly id: string;
  readonly job: Job;
  readonly only?: Pod;
}

interface Task {
  readonly index: number;
  readonly state: JobState;
  /** Oldest first. */
  readonly pods: readonly Pod[];
}

interface Contents {
  readonly tasks: readonly Task[];
  readonly batchJobs: readonly BatchJob[];
  /** Whether the tasks are the indexes of one Job, and so are all that there will be. */
  readonly isIndexed: boolean;
}

interface Members {
  /** Oldest first. */
  readonly pods: readonly Pod[];
  readonly batchJobs: readonly BatchJob[];
  /** The one Job whose indexes are the tasks, if there is one. */
  readonly indexed: BatchJob | undefined;
}

export type Ending = JobEnd & { readonly at: number };

/** Without placeholders, unless that is what was asked for. */
export function podsOf({ job, only }: Subject): Pod[] {
  return only ? [only] : [...job.pods].filter(({ managed }) => managed?.isPlaceholder !== true);
}

/** Every pod has one `pods`, which tells a reader nothing. */
export function withoutPodSlot(resources: Resources): Resources {
  const others = Object.entries(resources).filter(([type]) => type !== 'pods');
  return others.length > 0 ? Object.fromEntries(others) : resources;
}

function membersOf(subject: Subject): Members {
  // A Job that is deleted and made again at once overlaps with its predecessor's pods, which say nothing of it.
  const all = subject.only ? [] : subject.job.batchJobs;
  const batchJobs = [...new Map(all.map((each) => [each.name, each])).values()];
  const replaced = new Set(all.filter((each) => !batchJobs.includes(each)).map(({ uid }) => uid));
  const pods = podsOf(subject)
    .filter((pod) => !replaced.has(pod.owner?.uid ?? '') || !isOver(pod))
    .sort((a, b) => a.createdAt - b.createdAt);
  const [batchJob, ...others] = batchJobs;
  // Kubernetes retries no more indexes than this one by one. A larger Job is shown by its pods.
  const hasIndexes = batchJob?.indexes !== undefined && batchJob.indexes <= JOB_LIMITS.tasks && others.length === 0;
  const isIndexed = hasIndexes && pods.every(({ owner }) => owner?.uid === batchJob.uid);
  return { pods, batchJobs, indexed: isIndexed ? batchJob : undefined };
}

function byIndex(pods: readonly Pod[]): Map<number, Pod[]> {
  const groups = new Map<number, Pod[]>();
  for (const pod of pods) if (groups.get(indexOf(pod))?.push(pod) === undefined) groups.set(indexOf(pod), [pod]);
  return groups;
}

function contentsOf(subject: Subject): Contents {
  const { pods, batchJobs, indexed } = membersOf(subject);
  if (indexed === undefined) {
    const tasks = pods.map((pod, index) => ({ index, state: stateOf(pod), pods: [pod] }));
    return { tasks, batchJobs, isIndexed: false };
  }
  const [podsOfIndex, stateOfIndex] = [byIndex(pods), indexStatesOf(indexed)];
  const tasks = Array.from({ length: indexed.indexes ?? 0 }, (_, index) => {
    const own = podsOfIndex.get(index) ?? [];
    return { index, state: stateOfIndex(index, own), pods: own };
  });
  return { tasks, batchJobs, isIndexed: true };
}

/** How a job that has not ended counts in the overview and in its queue. */
export function standingOf(job: Job): Standing {
  const { pods, indexed } = membersOf({ id: job.id, job });
  const live = pods.filter((pod) => !isOver(pod));
  const held = live.filter((pod) => stateOf(pod) === 'waiting' && holderOf(pod, pod.managed) !== null).length;
  const isHeld = held > 0 || (indexed !== undefined && holderOf(indexed, indexed) !== null);
  const podless = indexed && (isHeld || indexed.throttle !== undefined) ? podlessCountOf(indexed, pods) : 0;
  return {
    // Until it has been placed, the queue that it names may not exist, or may not admit it.
    queue: job.queue ?? 'root',
    isRunning: live.some(({ node }) => node !== undefined),
    withheld: { reason: isHeld ? 'on-hold' : 'throttle', tasks: held + podless },
  };
}

/** The tasks that wait for the Job to make their pods. It counts by ranges, as any tenant can name 100,000 indexes. */
function podlessCountOf(batchJob: BatchJob, pods: readonly Pod[]): number {
  const { indexes = 0, end, completedIndexes, failedIndexes } = batchJob;
  if (end !== undefined) return 0;
  const settled = [setOf(completedIndexes), setOf(failedIndexes), controlsOf(batchJob).cancelledTasks];
  const ranges = settled.flatMap((each) => each.ranges);
  const stateOfIndex = indexStatesOf(batchJob);
  for (const [index, own] of byIndex(pods)) {
    const awaitsPod = own.every(isOver) && stateOfIndex(index, own) === 'waiting';
    if (!awaitsPod && index >= 0) ranges.push({ first: index, end: index + 1 });
  }
  const within = ranges.map(({ first, end }) => ({ first, end: Math.min(end, indexes) }));
  return indexes - new IndexSet(within.sort((a, b) => a.first - b.first)).size;
}

function indexStatesOf(batchJob: BatchJob): (index: number, pods: readonly Pod[]) => JobState {
  const { end, requeue, retries = Infinity } = batchJob;
  const [completed, failed] = [setOf(batchJob.completedIndexes), setOf(batchJob.failedIndexes)];
  const { cancelledTasks } = controlsOf(batchJob);
  const unrun = end?.outcome === 'timed-out' ? 'timed-out' : 'cancelled';
  return (index, pods) => {
    const [last, isCancelled] = [pods.at(-1), cancelledTasks.has(index)];
    if (last === undefined) {
      // The Job's status outlasts its pods.
      if (isCancelled) return 'cancelled';
      return completed.has(index) ? 'succeeded' : failed.has(index) ? 'failed' : end ? unrun : 'waiting';
    }
    const state = stateOf(last);
    if (state === 'waiting') return end === undefined ? state : 'stopping';
    // Kubernetes counts an exit code of 0 as the index's completion, even from a pod that was stopped.
    if (isLive(state) || last.phase === 'Succeeded') return state;
    if (state === 'cancelled') return isCancelled || end !== undefined || failed.has(index) ? state : 'waiting';
    // The Job's status says the same, but only a second later.
    const failures = pods.slice(0, -1).filter((pod) => usesARetry(outcomeOf(pod))).length;
    if (!runsAgain(state, failures, { retries, requeue })) return state;
    if (isCancelled) return 'cancelled';
    if (failed.has(index) || end?.outcome === 'failed') return state;
    return end ? unrun : 'waiting';
  };
}

function setOf(list: string | undefined): IndexSet {
  try {
    return list ? parseIndexes(list) : new IndexSet();
  } catch {
    // Whoever may write a Job's status may write anything there.
    return new IndexSet();
  }
}

function countsOf(tasks: readonly Task[]): TaskCounts {
  const counts: Partial<Record<JobState, number>> = {};
  for (const { state } of tasks) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}

/** Undefined while it has not ended. */
export const endingOf = (job: Job): Ending | undefined => endingAmong(contentsOf({ id: job.id, job }), job.submittedAt);

function endingAmong({ tasks, batchJobs, isIndexed }: Contents, submittedAt: number): Ending | undefined {
  const hasMoreToCome = (!isIndexed || tasks.length === 0) && batchJobs.some(({ end }) => end === undefined);
  if (hasMoreToCome || tasks.some(({ state }) => isLive(state))) return undefined;
  const ends = batchJobs.flatMap(({ end }) => end ?? []);
  const ofJob = ends.find(({ outcome }) => outcome !== 'succeeded') ?? ends[0];
  const deciding = isIndexed ? tasks : decidingAmong(tasks, ofJob?.outcome);
  const [counts, isGang] = [countsOf(deciding), tasks[0]?.pods[0]?.managed?.gang !== undefined];
  const culprit = culpritOf(deciding.map(endOfTask), isGang);

  // A Job speaks for itself where it was deleted or ran out of time, or where its pods do not account for its end.
  const wasCutShort = (ofJob?.outcome === 'cancelled' || ofJob?.outcome === 'timed-out') && !(isIndexed && isSettled());
  const isUnexplained = ofJob?.outcome === 'failed' && !isIndexed && (culprit?.outcome ?? 'cancelled') === 'cancelled';
  const halt = wasCutShort || isUnexplained || deciding.length === 0 ? ofJob : undefined;
  const { outcome, exitCode, message } = endOfJob(counts, culprit, isGang, halt);
  const lastPodEnd = tasks.reduce((at, { pods }) => Math.max(at, pods.at(-1)?.endedAt ?? at), -Infinity);
  const hasUnrun = tasks.some(({ pods }) => pods.length === 0);
  const jobEnd = halt !== undefined || hasUnrun ? ofJob?.at : undefined;
  const at = Math.max(submittedAt, lastPodEnd, jobEnd ?? 0);
  return { outcome, exitCode: outcome === 'succeeded' ? 0 : exitCode, message, at };

  function isSettled(): boolean {
    return tasks.every(({ state, pods }) => state !== 'cancelled' && pods.length > 0);
  }
}

/** Of pods that are each a task, those whose outcomes are the job's. */
function decidingAmong(tasks: readonly Task[], ofJob: JobOutcome | undefined): readonly Task[] {
  const where = (test: (pod: Pod) => boolean): Task[] => tasks.filter(({ pods }) => pods.every(test));
  // A Job that has completed has replaced the pods that failed.
  if (ofJob === 'succeeded') return where(({ phase }) => phase === 'Succeeded');
  // A Spark driver outlives the executors that fail. If it runs outside the cluster, the last of them shows its end.
  const leading = where((pod) => pod.owner?.kind !== 'Pod' && !isSparkExecutor(pod));
  if (leading.length > 0) return leading;
  const endOf = ({ pods }: Task): number => pods[0]?.endedAt ?? 0;
  const executors = where((pod) => isSparkExecutor(pod) && pod.node !== undefined).sort((a, b) => endOf(a) - endOf(b));
  return executors.length > 0 ? executors.slice(-1) : tasks;
}

function endOfTask({ index, state, pods }: Task): TaskEnd | undefined {
  if (isLive(state)) return undefined;
  const last = pods.at(-1);
  const end = last && endOfPod(last, index);
  return end?.outcome === state ? end : { task: index, outcome: state, endedAt: null, exitCode: null, message: null };
}

export function detailOf(subject: Subject, now = Date.now()): JobDetail {
  const { id, job, only } = subject;
  const contents = contentsOf(subject);
  const { tasks, batchJobs } = contents;
  const pods = tasks.flatMap((task) => task.pods);
  const [first, batchJob] = [pods[0], batchJobs.at(-1)];
  const submittedAt = only?.createdAt ?? job.submittedAt;
  const [counts, ending, attempts] = [countsOf(tasks), endingAmong(contents, submittedAt), attemptsOf(pods)];
  const endedAt = ending?.at ?? null;
  const { startedAt, ...running } = runningOf(attempts, only ? undefined : job.recorded);

  const live = pods.filter((pod) => !isOver(pod));
  const current = live.find(({ node }) => node !== undefined) ?? live[0] ?? first;
  const holders = [
    ...batchJobs.map((each) => (each.end ? null : holderOf(each, each))),
    ...live.map((pod) => holderOf(pod, pod.managed)),
  ];
  const ofJob = batchJob && (controlsOf(batchJob).timeChange ?? batchJob).timeLimitMs;
  const requestedTimeLimitMs = (current && requestedTimeLimitOf(current)) ?? ofJob ?? null;
  const membership = first?.managed?.gang;
  return {
    id,
    name: first?.owner?.name ?? batchJob?.name ?? first?.name ?? null,
    user: first?.managed?.user ?? batchJob?.user ?? '',
    queue: job.queue ?? first?.managed?.queue ?? batchJob?.queue ?? '',
    state: ending?.outcome ?? liveStateOf(counts),
    priority: first?.priority ?? 0,
    resources: withoutPodSlot(first?.withClaims ?? first?.resources ?? {}),
    tasks: counts,
    submittedAt,
    startedAt,
    endedAt,
    exitCode: ending?.exitCode ?? null,
    message: ending?.message ?? null,
    ...timesOf({ submittedAt, endedAt, ...running }, now),
    heldBy: ending ? null : (holders.find((user) => user !== null) ?? null),
    reason: null,
    command: batchJob?.command ?? null,
    timeLimitMs: current?.grantedMs ?? requestedTimeLimitMs,
    requestedTimeLimitMs,
    indexes: tasks.length === 0 ? '' : String(new IndexSet([{ first: 0, end: tasks.length }])),
    throttle: batchJob?.throttle ?? null,
    gang: membership === undefined ? (batchJob?.gang ?? null) : (membership.size ?? tasks.length),
    retries: batchJob?.retries ?? 0,
    requeue: batchJob?.requeue ?? false,
    graceMs: first?.managed?.gracePeriodMs ?? batchJob?.graceMs ?? null,
    changes: changesAmong([...batchJobs, ...pods]),
    ...{ after: [], afterAny: [], afterFailure: [], retryOf: null, signal: null },
    ...{ output: null, errorOutput: null, cwd: null, env: null },
  };
}

/** The history speaks for the time before `recorded.until`, since some of the pods that ran then may be gone. */
function runningOf(
  attempts: readonly AttemptDetail[],
  recorded: RecordedRunning | undefined,
): RunningTime & { startedAt: number | null } {
  const { startedAt: recordedStart = Infinity, ranMs: earlierMs = 0, until = -Infinity } = recorded ?? {};
  const later = attempts.map(({ startedAt, endedAt }) => ({ startedAt: Math.max(startedAt, until), endedAt }));
  const { ranMs, runningSince } = runningTimeOf(later);
  const first = attempts.reduce((at, each) => Math.min(at, each.startedAt), recordedStart);
  return { startedAt: first === Infinity ? null : first, ranMs: earlierMs + ranMs, runningSince };
}

function changesAmong(objects: readonly (BatchJob | Pod)[]): JobDetail['changes'] {
  const lists = new Set(objects.map(({ changes }) => changes));
  const byTime = new Map([...lists].flat().map((change) => [change.at, change]));
  return byTime.size === 0 ? NO_CHANGES : [...byTime.values()].sort((a, b) => a.at - b.at);
}

export function taskDetailsOf(subject: Subject): TaskDetail[] {
  return contentsOf(subject).tasks.map(({ index, state, pods }) => {
    return { index, state, attempts: attemptsOf(pods), pod: pods.at(-1)?.name };
  });
}

function attemptsOf(pods: readonly Pod[]): AttemptDetail[] {
  return pods
    .filter(({ node }) => node !== undefined)
    .map((pod, index) => ({
      number: index + 1,
      outcome: outcomeOf(pod) ?? null,
      startedAt: pod.placedAt ?? pod.createdAt,
      endedAt: pod.endedAt ?? null,
      exitCode: pod.ending?.exitCode ?? null,
      signal: null,
      gpus: [],
    }));
}
