// Which pods make up which job. A job is an application, together with those of the same id that came before it.
import { EventEmitter, once } from 'node:events';
import { jobIdOf, splitJobId } from '../../../history/model.js';
import { isFinished, type Namespace, type Pod } from '../cluster/model.js';
import type { Batch } from '../cluster/batch-jobs.js';

export interface Member {
  readonly pod: Pod;
  readonly job: Job;
  /** Set if it was deleted before it had finished. */
  interruption: 'cancelled' | 'preempted' | 'timed-out' | undefined;
  goneAt: number | undefined;
}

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
  readonly members: Set<Member>;
  batches: readonly Batch[];
}

/** Deleted pods and Jobs are remembered, so that a job's end can still be read. This many of each. */
const MOST_DEPARTED = 10_000;
const NO_BATCHES: readonly Batch[] = [];

export const isOlder = (a: Job, b: Job): number =>
  a.submittedAt - b.submittedAt || (a.id < b.id ? -1 : Number(a.id > b.id));

export class Catalogue {
  readonly #now: () => number;
  readonly #namespaceNamed: (name: string) => Namespace | undefined;
  readonly #byApplication = new Map<string, readonly Job[]>();
  readonly #members = new Map<string, Member>();
  readonly #namespaces = new Map<string, number>();
  readonly #departed = { pods: [] as Member[], batches: [] as Batch[] };
  readonly #changes = new EventEmitter().setMaxListeners(0);
  /** Sorted, and rid of those that have gone, when it is next read. */
  #inOrder: Job[] = [];
  #isInOrder = true;
  #gone = 0;

  constructor(now: () => number, namespaceNamed: (name: string) => Namespace | undefined) {
    this.#now = now;
    this.#namespaceNamed = namespaceNamed;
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

  member(uid: string): Member | undefined {
    return this.#members.get(uid);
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

  setPod(pod: Pod, application: string): void {
    let member = this.#members.get(pod.uid);
    if (member !== undefined && member.job.application !== application && !isFinished(pod)) {
      this.#drop(member);
      member = undefined;
    }
    if (member === undefined) {
      const job = this.#jobFor(pod.namespace, application, pod.createdAt);
      member = { pod, job, interruption: undefined, goneAt: undefined };
      job.members.add(member);
      this.#members.set(pod.uid, member);
    }
    if (pod.isTerminating && !isFinished(pod)) member.interruption ??= 'cancelled';
    this.#changes.emit(member.job.id);
  }

  removePod(pod: Pod): void {
    const member = this.#members.get(pod.uid);
    if (member === undefined) return;
    member.goneAt = this.#now();
    if (!isFinished(pod)) member.interruption ??= 'cancelled';
    this.#changes.emit(member.job.id);
    const forgotten = this.#predatesNamespace(pod) ? [member] : pushBounded(this.#departed.pods, member);
    for (const each of forgotten) this.#drop(each);
  }

  setBatch(batch: Batch): void {
    const job = this.#jobFor(batch.namespace, batch.application, batch.createdAt);
    job.batches = [...job.batches.filter(({ uid }) => uid !== batch.uid), batch];
    this.#changes.emit(job.id);
  }

  removeBatch(batch: Batch): void {
    this.setBatch({ ...batch, end: batch.end ?? { outcome: 'cancelled', at: this.#now() } });
    const forgotten = this.#predatesNamespace(batch) ? [batch] : pushBounded(this.#departed.batches, batch);
    for (const each of forgotten) this.#dropBatch(each);
  }

  /** Forgets what an earlier namespace with this name has left, since the new one may have another owner. */
  namespaceAdded(name: string): void {
    if (!this.#namespaces.has(name)) return;
    const { pods, batches } = this.#departed;
    for (const member of pods) if (member.pod.namespace === name) this.#drop(member);
    for (const batch of batches) if (batch.namespace === name) this.#dropBatch(batch);
    this.#departed.pods = pods.filter(({ pod }) => pod.namespace !== name);
    this.#departed.batches = batches.filter(({ namespace }) => namespace !== name);
  }

  /** The watches race, so news of a deletion can come after that of the next namespace. */
  #predatesNamespace({ namespace, createdAt }: Pod | Batch): boolean {
    return createdAt < (this.#namespaceNamed(namespace)?.createdAt ?? 0);
  }

  #jobFor(namespace: string, application: string, createdAt: number): Job {
    const id = jobIdOf(application, namespace);
    let job = this.job(id);
    if (job === undefined) {
      job = {
        id,
        namespace,
        application,
        knownSince: this.#now(),
        submittedAt: Infinity,
        queue: undefined,
        members: new Set(),
        batches: NO_BATCHES,
      };
      this.#byApplication.set(application, [...this.jobsOf(application), job]);
      this.#namespaces.set(namespace, (this.#namespaces.get(namespace) ?? 0) + 1);
      this.#inOrder.push(job);
    }
    if (createdAt < job.submittedAt) [job.submittedAt, this.#isInOrder] = [createdAt, false];
    return job;
  }

  #drop(member: Member): void {
    this.#members.delete(member.pod.uid);
    member.job.members.delete(member);
    this.#dropIfEmpty(member.job);
  }

  #dropBatch({ uid, namespace, application }: Batch): void {
    const job = this.job(jobIdOf(application, namespace));
    if (job === undefined) return;
    job.batches = job.batches.filter((each) => each.uid !== uid);
    this.#dropIfEmpty(job);
  }

  #dropIfEmpty(job: Job): void {
    if (!isEmpty(job)) return;
    const others = this.jobsOf(job.application).filter((each) => each !== job);
    if (others.length > 0) this.#byApplication.set(job.application, others);
    else this.#byApplication.delete(job.application);
    const left = (this.#namespaces.get(job.namespace) ?? 1) - 1;
    if (left > 0) this.#namespaces.set(job.namespace, left);
    else this.#namespaces.delete(job.namespace);
    this.#changes.emit(job.id);
    if (++this.#gone > this.#inOrder.length / 2) this.#sweep();
  }

  #sweep(): void {
    this.#inOrder = this.#inOrder.filter((job) => !isEmpty(job));
    this.#gone = 0;
  }
}

const isEmpty = ({ members, batches }: Job): boolean => members.size === 0 && batches.length === 0;

/** Returns the oldest, which must now go. They go a tenth at a time, since each removal moves the rest. */
function pushBounded<Item>(items: Item[], item: Item): Item[] {
  return items.push(item) > MOST_DEPARTED ? items.splice(0, MOST_DEPARTED / 10) : [];
}
