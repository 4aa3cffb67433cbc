// Which pods make up which job. A job is one run of an application id: the id may be used again once it has ended.
import { EventEmitter, once } from 'node:events';
import { jobIdOf, splitJobId, type RecordedRunning } from '../../../history/model.js';
import { JobCounts } from '../../../jobs/counts.js';
import type { BatchJob } from '../cluster/batch-jobs.js';
import type { Mirror } from '../cluster/mirror.js';
import { isFinished, isOver, type Namespace, type Pod } from '../cluster/model.js';
import { standingOf } from './views.js';

export interface Job {
  /** `NAMESPACE/APPLICATION`, as in the engine. */
  readonly id: string;
  readonly namespace: string;
  readonly application: string;
  /** By Allot's clock. Earlier events with its id may be those of an earlier namespace with the same name. */
  readonly knownSince: number;
  submittedAt: number;
  /** Where it was last placed. */
  queue: string | undefined;
  readonly pods: Set<Pod>;
  /** How many of them are neither over nor placeholders. */
  livePods: number;
  /** The latest end among its pods. */
  idleSince: number;
  /** Oldest first. */
  batchJobs: readonly BatchJob[];
  /** The scheduler is done with its application, so the next pod with its id begins another job. */
  isClosed: boolean;
  /** What the history had of it when this replica began to lead. */
  recorded?: RecordedRunning | undefined;
}

interface Member {
  readonly pod: Pod;
  readonly job: Job;
  isLive: boolean;
}

/** Deleted pods and Jobs are remembered, so that a job's end can still be read. This many of each. */
const MOST_DEPARTED = 10_000;
/** A pod that comes this soon after the last one ended is the job's next step. The engine waits as long for one. */
const LONGEST_GAP_MS = 30_000;
/** The API server gives times of creation in whole seconds. */
const ROUNDING_MS = 1000;
const NO_BATCH_JOBS: readonly BatchJob[] = [];

export const isOlder = (a: Job, b: Job): number =>
  a.submittedAt - b.submittedAt || (a.id < b.id ? -1 : Number(a.id > b.id));

/** Whether a pod of it runs or waits, or a Job of it may make another. */
export const isActive = ({ livePods, batchJobs }: Job): boolean =>
  livePods > 0 || batchJobs.some(({ end }) => end === undefined);

/** The Job that made the pod, if it is one of this job's. */
export const batchJobOf = ({ batchJobs }: Job, { owner }: Pod): BatchJob | undefined =>
  batchJobs.find(({ uid }) => uid === owner?.uid);

export class Catalogue {
  readonly counts = new JobCounts((job: Job) => (isActive(job) ? standingOf(job) : undefined));
  readonly #now: () => number;
  readonly #namespaceNamed: (name: string) => Namespace | undefined;
  /** The latest job of each id. */
  readonly #byApplication = new Map<string, readonly Job[]>();
  readonly #members = new Map<string, Member>();
  readonly #byBatchJob = new Map<string, Job>();
  /** By UID, the Jobs that do not name Allot and of which no pod has come to it. They may be another scheduler's. */
  readonly #unclaimed = new Map<string, BatchJob>();
  readonly #namespaces = new Map<string, number>();
  readonly #departed = { pods: [] as Pod[], batchJobs: [] as BatchJob[] };
  readonly #changes = new EventEmitter().setMaxListeners(0);
  /** Sorted, and rid of those that have gone, when it is next read. */
  #inOrder: Job[] = [];
  #isInOrder = true;
  #gone = 0;

  constructor(now: () => number, namespaceNamed: (name: string) => Namespace | undefined) {
    this.#now = now;
    this.#namespaceNamed = namespaceNamed;
  }

  /** Call it once the mirror is synced, and before the scheduler listens to it. */
  follow(mirror: Mirror): void {
    const podChanged = (pod: Pod): void => {
      if (pod.managed !== undefined) this.setPod(pod);
    };
    // Where one job ends and the next begins depends on the order, and the API server lists by name.
    const known = [...mirror.batchJobs(), ...mirror.pods()].sort((a, b) => a.createdAt - b.createdAt);
    for (const each of known) {
      if ('phase' in each) podChanged(each);
      else this.#seeBatchJob(each);
    }
    mirror.listen({
      podChanged,
      podMoved: podChanged,
      podRemoved: (pod) => this.#removePod(pod),
      batchJobChanged: (batchJob) => this.#seeBatchJob(batchJob),
      batchJobRemoved: (batchJob) => this.#removeBatchJob(batchJob),
      namespaceChanged: ({ name }, previous) => previous ?? this.#namespaceAdded(name),
    });
  }

  /** Those that have jobs. */
  namespaces(): Iterable<string> {
    return this.#namespaces.keys();
  }

  /** Those of all namespaces that have this plain id. */
  jobsOf(application: string): readonly Job[] {
    return this.#byApplication.get(application) ?? [];
  }

  job(id: string): Job | undefined {
    const { namespace, application } = splitJobId(id);
    return this.jobsOf(application).find((job) => job.namespace === namespace);
  }

  /** By the pod's UID. */
  member(uid: string): Pick<Member, 'pod' | 'job'> | undefined {
    return this.#members.get(uid);
  }

  jobOfBatchJob({ uid }: BatchJob): Job | undefined {
    return this.#byBatchJob.get(uid);
  }

  newestFirst(): Job[] {
    if (this.#gone > 0) this.#sweep();
    if (!this.#isInOrder) this.#inOrder.sort(isOlder);
    this.#isInOrder = true;
    return this.#inOrder.toReversed();
  }

  /** Resolves when the job with this id next changes or appears, or the signal is aborted. */
  async changeOf(id: string, signal: AbortSignal): Promise<void> {
    await once(this.#changes, id, { signal }).catch(() => undefined);
  }

  /** Takes a managed pod, and returns its job. */
  setPod(pod: Pod): Job {
    const application = pod.managed?.applicationId ?? '';
    const owner = this.#unclaimed.get(pod.owner?.uid ?? '');
    if (owner?.namespace === pod.namespace) this.#setBatchJob(owner);
    let member = this.#members.get(pod.uid);
    if (member !== undefined && member.job.application !== application && !isFinished(pod)) {
      this.#dropPod(pod);
      member = undefined;
    }
    member ??= this.#add(pod, this.#jobFor(pod, application));
    const { job } = member;
    const isReal = pod.managed?.isPlaceholder !== true;
    this.#setLive(member, isReal && !isOver(pod));
    if (isReal) job.idleSince = Math.max(job.idleSince, pod.endedAt ?? -Infinity);
    this.#announce(job);
    return job;
  }

  setQueue(job: Job, queue: string): void {
    if (job.queue === queue) return;
    job.queue = queue;
    this.#announce(job);
  }

  /** Moves a new pod to a job of its own, as the scheduler has found that it does not continue the last one. */
  beginJobWith(pod: Pod): void {
    const job = this.setPod(pod);
    if (job.pods.size === 1 || batchJobOf(job, pod)) return;
    this.#dropPod(pod);
    this.#add(pod, this.#open(pod.namespace, job.application));
    this.setPod(pod);
  }

  #removePod(pod: Pod): void {
    if (!this.#members.has(pod.uid)) return;
    this.setPod(pod);
    const forgotten = this.#predatesNamespace(pod) ? [pod] : pushBounded(this.#departed.pods, pod);
    for (const each of forgotten) this.#dropPod(each);
  }

  #seeBatchJob(batchJob: BatchJob): void {
    const { uid, application, namespace, namesAllot } = batchJob;
    const pods = this.job(jobIdOf(application, namespace))?.pods ?? [];
    const isClaimed = namesAllot || this.#byBatchJob.has(uid) || [...pods].some(({ owner }) => owner?.uid === uid);
    if (isClaimed) this.#setBatchJob(batchJob);
    else this.#unclaimed.set(uid, batchJob);
  }

  #setBatchJob(batchJob: BatchJob): void {
    this.#unclaimed.delete(batchJob.uid);
    const job = this.#byBatchJob.get(batchJob.uid) ?? this.#jobFor(batchJob, batchJob.application);
    this.#byBatchJob.set(batchJob.uid, job);
    const at = job.batchJobs.findIndex(({ uid }) => uid === batchJob.uid);
    job.batchJobs = at < 0 ? [...job.batchJobs, batchJob] : job.batchJobs.with(at, batchJob);
    this.#noteCreation(job, batchJob);
    this.#announce(job);
  }

  #removeBatchJob(batchJob: BatchJob): void {
    if (this.#unclaimed.delete(batchJob.uid)) return;
    this.#setBatchJob({ ...batchJob, end: batchJob.end ?? { outcome: 'cancelled', message: null, at: Date.now() } });
    const forgotten = this.#predatesNamespace(batchJob) ? [batchJob] : pushBounded(this.#departed.batchJobs, batchJob);
    for (const each of forgotten) this.#dropBatchJob(each);
  }

  /** Forgets what an earlier namespace with this name has left, since the new one may have another owner. */
  #namespaceAdded(name: string): void {
    if (!this.#namespaces.has(name)) return;
    const { pods, batchJobs } = this.#departed;
    for (const pod of pods) if (pod.namespace === name) this.#dropPod(pod);
    for (const each of batchJobs) if (each.namespace === name) this.#dropBatchJob(each);
    this.#departed.pods = pods.filter(({ namespace }) => namespace !== name);
    this.#departed.batchJobs = batchJobs.filter(({ namespace }) => namespace !== name);
  }

  /** The watches race, so word of a deletion can come after that of the next namespace. */
  #predatesNamespace({ namespace, createdAt }: Pod | BatchJob): boolean {
    return createdAt < (this.#namespaceNamed(namespace)?.createdAt ?? 0);
  }

  #jobFor(newcomer: Pod | BatchJob, application: string): Job {
    const latest = this.job(jobIdOf(application, newcomer.namespace));
    return latest !== undefined && continues(latest, newcomer) ? latest : this.#open(newcomer.namespace, application);
  }

  #open(namespace: string, application: string): Job {
    const id = jobIdOf(application, namespace);
    const earlier = this.job(id);
    if (earlier !== undefined) this.#unlist(earlier);
    const job: Job = {
      ...{ id, namespace, application, knownSince: earlier?.knownSince ?? this.#now(), submittedAt: Infinity },
      ...{ queue: undefined, pods: new Set(), livePods: 0, idleSince: -Infinity, batchJobs: NO_BATCH_JOBS },
      isClosed: false,
    };
    this.#byApplication.set(application, [...this.jobsOf(application), job]);
    this.#namespaces.set(namespace, (this.#namespaces.get(namespace) ?? 0) + 1);
    this.#inOrder.push(job);
    return job;
  }

  #add(pod: Pod, job: Job): Member {
    const member = { pod, job, isLive: false };
    job.pods.add(pod);
    this.#members.set(pod.uid, member);
    this.#noteCreation(job, pod);
    return member;
  }

  #noteCreation(job: Job, { createdAt }: Pod | BatchJob): void {
    if (createdAt < job.submittedAt) [job.submittedAt, this.#isInOrder] = [createdAt, false];
  }

  #setLive(member: Member, isLive: boolean): void {
    member.job.livePods += Number(isLive) - Number(member.isLive);
    member.isLive = isLive;
  }

  #dropPod(pod: Pod): void {
    const member = this.#members.get(pod.uid);
    if (member === undefined) return;
    this.#setLive(member, false);
    this.#members.delete(pod.uid);
    member.job.pods.delete(pod);
    this.#unlistIfEmpty(member.job);
  }

  #dropBatchJob({ uid }: BatchJob): void {
    const job = this.#byBatchJob.get(uid);
    if (job === undefined) return;
    this.#byBatchJob.delete(uid);
    job.batchJobs = job.batchJobs.filter((each) => each.uid !== uid);
    this.#unlistIfEmpty(job);
  }

  #unlistIfEmpty(job: Job): void {
    if (job.pods.size === 0 && job.batchJobs.length === 0 && this.job(job.id) === job) this.#unlist(job);
    else this.#announce(job);
  }

  #announce(job: Job): void {
    if (this.jobsOf(job.application).includes(job)) this.counts.changed(job);
    this.#changes.emit(job.id);
  }

  #unlist(job: Job): void {
    const others = this.jobsOf(job.application).filter((each) => each !== job);
    if (others.length > 0) this.#byApplication.set(job.application, others);
    else this.#byApplication.delete(job.application);
    const left = (this.#namespaces.get(job.namespace) ?? 1) - 1;
    if (left > 0) this.#namespaces.set(job.namespace, left);
    else this.#namespaces.delete(job.namespace);
    this.counts.remove(job);
    this.#changes.emit(job.id);
    if (++this.#gone > this.#inOrder.length / 2) this.#sweep();
  }

  #sweep(): void {
    this.#inOrder = this.#inOrder.filter((job) => this.jobsOf(job.application).includes(job));
    this.#gone = 0;
  }
}

/** Whether a new pod or Job belongs to the latest job with its id. */
function continues(job: Job, newcomer: Pod | BatchJob): boolean {
  const pod = 'phase' in newcomer ? newcomer : undefined;
  if (isActive(job) || (pod && (pod.managed?.isPlaceholder || batchJobOf(job, pod)))) return true;
  const pods = [...job.pods].filter(({ managed }) => managed?.isPlaceholder !== true);
  // A Job's pods may be seen before it is.
  if (pods.some(({ owner }) => owner?.uid === newcomer.uid)) return true;
  if (pods.length === 0) return job.batchJobs.length === 0;
  const isMadeAgain = pod?.owner === undefined && pods.some(({ name }) => name === newcomer.name);
  if (isMadeAgain) return false;
  const gapMs = job.isClosed || job.batchJobs.length > 0 ? -ROUNDING_MS : LONGEST_GAP_MS;
  return newcomer.createdAt <= job.idleSince + gapMs;
}

/** Returns the oldest, which must now go. They go a tenth at a time, since each removal moves the rest. */
function pushBounded<Item>(items: Item[], item: Item): Item[] {
  return items.push(item) > MOST_DEPARTED ? items.splice(0, MOST_DEPARTED / 10) : [];
}
