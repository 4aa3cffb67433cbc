// Tells the history of applications and pods. A pod is an allocation from when it is seen bound until it is over.
import type { AskView } from '../../../engine/index.js';
import {
  jobIdOf,
  type AllocationEnd,
  type AllocationFacts,
  type RunEnd,
  type RunFacts,
  type RunRequest,
  type TaskRequest,
} from '../../../history/model.js';
import type { JobChange } from '../../../jobs/model/changes.js';
import { GPU, resourceOfModel } from '../../../resources/gpus.js';
import { withoutModels } from '../../../resources/models.js';
import type { Resources } from '../../../resources/quantity.js';
import type { Journal, RunEntry } from '../../../runtime/history/index.js';
import { Slice } from '../../../runtime/slices.js';
import { isSameMap } from '../cluster/interner.js';
import { isService, isFinished, withoutUnset, type Managed, type Pod } from '../cluster/model.js';
import { namespaceTags } from '../cluster/namespaces.js';
import { batchJobOf, isActive, type Job } from '../jobs/catalogue.js';
import { endOfPod, requestedTimeLimitOf } from '../jobs/pods.js';
import { endingOf } from '../jobs/views.js';
import type { Application } from './application.js';
import type { SchedulerOptions } from './context.js';
import type { Task } from './task.js';

interface Run {
  readonly entry: RunEntry;
  readonly user: string;
  /** Its Jobs may outlive an application, as when they wait a long time before a retry. */
  application: Application | undefined;
  /** The times of the changes that need no telling any more, and the last list of them that was seen. */
  settledChanges?: Set<number>;
  lastChanges?: readonly JobChange[];
}

export class Recorder {
  readonly #journal: Journal;
  readonly #context: SchedulerOptions;
  readonly #runs = new Map<Job, Run>();
  readonly #allocations = new Map<Task, { readonly run: RunEntry; facts: AllocationFacts }>();
  /** Bound pods whose application has not been submitted, as when their node is not known. */
  readonly #unsubmitted = new Set<Task>();

  constructor(journal: Journal, context: SchedulerOptions) {
    this.#journal = journal;
    this.#context = context;
  }

  /** Call it after each submission to the engine, refused or not. */
  submitted(application: Application): void {
    this.#journal.announce(application.id, this.#runOf(application).entry);
  }

  retired(application: Application): void {
    const { job, failure } = application;
    // One that was never submitted is still recorded, unless its Job's end has been told already.
    const isTold = application.queue !== undefined && !this.#runs.has(job);
    if (isTold) return;
    const run = this.#runOf(application);
    run.application = undefined;
    if (failure !== undefined) {
      const outcome = failure.reason === 'ApplicationRejected' ? 'rejected' : 'timed-out';
      this.#finish(job, { at: Date.now(), outcome, message: failure.message });
    } else if (!isActive(job)) this.#finish(job);
  }

  /** Call it when a Job has changed. Once its Jobs have ended, a job is known to be over without waiting for more pods. */
  jobChanged(job: Job): void {
    for (const { changes } of job.batchJobs) if (job.livePods === 0) this.changed(job, changes);
    const isKnownOver = job.batchJobs.length > 0 || this.#runs.get(job)?.application === undefined;
    if (isKnownOver && !isActive(job)) this.#finish(job);
  }

  changed(job: Job, changes: readonly JobChange[]): void {
    const run = this.#runs.get(job);
    if (run === undefined || run.lastChanges === changes) return;
    run.lastChanges = changes;
    for (const change of changes) {
      if (run.settledChanges?.has(change.at)) continue;
      (run.settledChanges ??= new Set()).add(change.at);
      run.entry.change(change);
    }
  }

  refused({ job }: Application, change: JobChange): void {
    const run = this.#runs.get(job);
    if (run !== undefined) (run.settledChanges ??= new Set()).add(change.at);
  }

  /** Call it whenever a bound pod has been looked at. */
  running(task: Task): void {
    const { pod, application } = task;
    const known = this.#allocations.get(task);
    if (known !== undefined) {
      const resources = this.#chargeOf(task, known.facts.resources);
      const resizedAt = known.facts.resources === resources ? known.facts.resizedAt : Date.now();
      const timeLimitMs = task.grantedMs ?? known.facts.timeLimitMs;
      const isSame = known.facts.resources === resources && known.facts.timeLimitMs === timeLimitMs;
      if (!isSame) known.run.allocation((known.facts = { ...known.facts, resources, resizedAt, timeLimitMs }));
    }
    if (known !== undefined || pod.node === undefined) return;
    const run = application && this.#runs.get(application.job);
    if (run === undefined || run.application !== application) {
      this.#unsubmitted.add(task);
      return;
    }
    this.#unsubmitted.delete(task);
    const own = factsOfPod(pod, pod.node);
    const facts = {
      ...own,
      resources: this.#chargeOf(task, own.resources),
      timeLimitMs: this.#askOf(task)?.timeLimitMs ?? own.timeLimitMs,
      request: requestOf(task),
    };
    this.#allocations.set(task, { run: run.entry, facts });
    run.entry.allocation(facts);
  }

  ended(task: Task): void {
    this.running(task);
    this.#unsubmitted.delete(task);
    const known = this.#allocations.get(task);
    this.#allocations.delete(task);
    if (known !== undefined) {
      const end = endOf(task.pod);
      const evicting = task.isPlaceholder && task.isEvicted ? this.#askOf(task)?.evicting : undefined;
      const outcome = evicting === undefined ? end.outcome : PLACEHOLDER_OUTCOMES[evicting];
      known.run.allocation({ ...known.facts, end: { ...end, outcome } });
    }
    const job = task.application?.job ?? this.#context.catalogue.member(task.pod.uid)?.job;
    if (job !== undefined) this.jobChanged(job);
  }

  /** The history is told what `allot jobs` says, and works out nothing by itself. */
  #finish(job: Job, end?: RunEnd): void {
    const run = this.#runs.get(job);
    // A placeholder that is still being deleted would otherwise end after its run.
    if (run === undefined || (end === undefined && run.application?.gang?.hasPlaceholders)) return;
    run.entry.finish(end ?? endOfRun(job));
    this.#runs.delete(job);
  }

  /** Pods that have finished are in the cluster for a while. Of those that were deleted, nothing is left to tell. */
  async recount(since: number, pace: () => Promise<void>): Promise<void> {
    const slice = new Slice();
    async function each<Item>(items: Iterable<Item>, tell: (item: Item) => void): Promise<void> {
      for (const item of items) {
        tell(item);
        if (slice.isOver) await slice.next();
        await pace();
      }
    }
    await each(this.#unsubmitted, (task) => this.#vouchFor(task));
    await each(this.#runs.values(), ({ entry }) => entry.touch());
    await each(this.#allocations.values(), ({ run, facts }) => run.allocation(facts));

    const runs = new Map(Array.from(this.#runs, ([{ id }, { entry }]) => [id, entry]));
    const finished = new Map<string, { managed: Managed; pods: [Pod, ...Pod[]] }>();
    for (const pod of this.#context.cluster.pods()) {
      const { managed, node, ending } = pod;
      if (managed === undefined || node === undefined || !isFinished(pod) || (ending?.at ?? since) < since) continue;
      const id = jobIdOf(managed.applicationId, pod.namespace);
      if (finished.get(id)?.pods.push(pod) === undefined) finished.set(id, { managed, pods: [pod] });
    }
    await each(finished, ([id, { managed, pods }]) => {
      const run = runs.get(id) ?? this.#recall(pods.sort((a, b) => a.createdAt - b.createdAt)[0], managed);
      for (const pod of pods) run.allocation({ ...this.#withModel(factsOfPod(pod, pod.node ?? '')), end: endOf(pod) });
      const job = this.#context.catalogue.job(id);
      if (runs.has(id)) return;
      const awaitsPod = job?.livePods === 0 && isActive(job) && !this.#runs.has(job);
      if (awaitsPod) this.#runs.set(job, { entry: run, user: managed.user, application: undefined });
      else run.finish(endOfRun(job));
    });
  }

  /** What a recount does not meet is closed for good, and the rest of its life would not be counted. */
  #vouchFor(task: Task): void {
    const { application, pod } = task;
    if (application === undefined || application.state === 'retired' || pod.phase !== 'Running') return;
    this.#runOf(application);
    this.running(task);
  }

  /** With its claims and the model of its GPUs. It is `known` itself unless it differs. */
  #chargeOf(task: Task, known: Resources): Resources {
    // Only then can it differ from what the pod requests.
    if (task.asked?.resources === task.pod.resources && !task.pod.resources[GPU]) return task.pod.resources;
    const charged = this.#askOf(task)?.resources ?? known;
    return isSameMap(charged, known) ? known : charged;
  }

  /** For a pod that ended while no server ran. Its claims have gone, so only its node can tell. */
  #withModel(facts: AllocationFacts): AllocationFacts {
    const resources = withoutModels(facts.resources);
    const gpus = resources[GPU] && this.#context.runtime.read((engine) => engine.node(facts.node))?.devices;
    const [model, ...others] = new Set(gpus ? gpus.map((gpu) => gpu.model) : []);
    if (model === undefined || others.length > 0) return { ...facts, resources };
    return { ...facts, resources: { ...resources, [resourceOfModel(model)]: resources[GPU] ?? 0 } };
  }

  #askOf({ application, pod }: Task): AskView | undefined {
    return application && this.#context.runtime.read((engine) => engine.askOf(application.id, pod.uid));
  }

  #runOf(application: Application): Run {
    const { job, user, originator, stated, queue = stated.queue, groups = stated.groups, isRecovered } = application;
    let run = this.#runs.get(job);
    // Usage stays under the name that the run began with, so another user's pod cannot continue it.
    if (run !== undefined && run.user !== user) this.#finish(job, endOfRun(job));
    if (run?.user !== user) {
      const facts = this.#factsOfRun(originator, stated, queue, isRecovered);
      const submittedAt = job.isClosed || run ? facts.submittedAt : job.submittedAt;
      const entry = this.#journal.open({ ...facts, submittedAt, groups, request: this.#requestOf(application) });
      this.#runs.set(job, (run = { entry, user, application }));
    }
    run.application = application;
    return run;
  }

  #requestOf({ namespace, stated, gang, job, originator }: Application): RunRequest {
    const annotations = this.#context.cluster.namespace(namespace)?.annotations ?? {};
    const { indexes: tasks, throttle, requeue } = batchJobOf(job, originator) ?? {};
    return {
      ...{ queue: stated.queue, tags: namespaceTags(annotations), gang: gang?.spec() },
      ...{ hold: stated.startsHeld || undefined, graceMs: stated.gracePeriodMs, requeue },
      ...(tasks !== undefined && { tasks, throttle, resources: originator.resources }),
    };
  }

  #recall(first: Pod, managed: Managed): RunEntry {
    const { runtime, cluster } = this.#context;
    const { user, groups, queue } = managed;
    const id = jobIdOf(managed.applicationId, first.namespace);
    const tags = {
      namespace: first.namespace,
      ...namespaceTags(cluster.namespace(first.namespace)?.annotations ?? {}),
    };
    const placed = runtime.read((engine) => engine.preview({ id, user, groups, queue, tags }));
    return this.#journal.open(this.#factsOfRun(first, managed, placed.ok ? placed.queue : queue, true));
  }

  #factsOfRun(originator: Pod, managed: Managed, queue: string, continues: boolean): RunFacts {
    const { uid, namespace, name, owner, priority, createdAt } = originator;
    const { applicationId: application, user, groups } = managed;
    const tags = withoutUnset({ namespace, kind: owner?.kind ?? 'Pod' });
    return {
      application,
      origin: uid,
      continues,
      namespaceCreatedAt: this.#context.cluster.namespace(namespace)?.createdAt,
      name: owner?.name ?? name,
      user,
      groups,
      queue,
      tags,
      priority,
      submittedAt: createdAt,
    };
  }
}

const PLACEHOLDER_OUTCOMES = {
  preempted: 'preempted',
  replaced: 'replaced',
  timeout: 'timed-out',
  'time-limit': 'timed-out',
} as const;

function factsOfPod(pod: Pod, node: string): AllocationFacts {
  const { uid, namespace, name, resources, priority, managed, createdAt, placedAt: startedAt = createdAt } = pod;
  return {
    identity: `${createdAt}/${uid}`,
    key: uid,
    attempt: 1,
    name: `${namespace}/${name}`,
    node,
    resources,
    isPlaceholder: managed?.isPlaceholder ?? false,
    priority,
    timeLimitMs: pod.grantedMs ?? managed?.timeLimitMs ?? null,
    askedAt: createdAt,
    startedAt,
  };
}

function requestOf(task: Task): TaskRequest {
  const { pod, application, wholeGang, isPreemptible } = task;
  return {
    timeLimitMs: requestedTimeLimitOf(pod),
    gpuModels: task.asked?.gpuModels,
    gang: wholeGang?.spec,
    preemptible: isPreemptible ? undefined : false,
    mayPreempt: pod.managed?.mayPreempt === false ? false : undefined,
    requiredNode: pod.managed?.requiredNode,
    taskGroup: application?.gang?.groupOf(task),
    originator: pod === application?.originator || undefined,
    endless: isService(pod) || undefined,
  };
}

function endOf(pod: Pod): AllocationEnd {
  const { outcome = 'lost', endedAt, exitCode = null } = endOfPod(pod, 0) ?? {};
  return { at: endedAt ?? Date.now(), outcome, exitCode };
}

function endOfRun(job: Job | undefined): RunEnd {
  return (job && endingOf(job)) ?? { at: Date.now(), outcome: 'cancelled' };
}
