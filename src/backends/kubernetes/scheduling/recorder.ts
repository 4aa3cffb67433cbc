// Tells the history of applications and pods. A pod is an allocation from when it is seen bound until it is over.
import type { AskView } from '../../../engine/index.js';
import {
  jobIdOf,
  type AllocationEnd,
  type AllocationFacts,
  type AllocationOutcome,
  type RunFacts,
  type RunRequest,
  type TaskRequest,
} from '../../../history/model.js';
import type { Journal, RunEntry } from '../../../runtime/history/index.js';
import { Slice } from '../../../runtime/slices.js';
import { boundAt, isService, isFinished, withoutUnset, type Managed, type Pod } from '../cluster/model.js';
import { namespaceTags } from '../cluster/namespaces.js';
import type { Application } from './application.js';
import type { SchedulerOptions } from './context.js';
import type { Task } from './task.js';

/** A pod's own times are in whole seconds, so they are used only where Allot heard of the change this much later. */
const LATE_MS = 5000;

export class Recorder {
  readonly #journal: Journal;
  readonly #context: SchedulerOptions;
  readonly #runs = new Map<Application, RunEntry>();
  readonly #allocations = new Map<Task, { readonly run: RunEntry; facts: AllocationFacts }>();
  /** Bound pods whose application has not been submitted, as when their node is not known. */
  readonly #unsubmitted = new Set<Task>();

  constructor(journal: Journal, context: SchedulerOptions) {
    this.#journal = journal;
    this.#context = context;
  }

  /** Call it after each submission to the engine, refused or not. */
  submitted(application: Application): void {
    this.#journal.announce(application.id, this.#runOf(application));
  }

  retired(application: Application): void {
    const { failure } = application;
    const outcome = failure && (failure.reason === 'ApplicationRejected' ? 'rejected' : 'timed-out');
    this.#runOf(application).finish({ outcome, message: failure?.message });
    this.#runs.delete(application);
  }

  /** Call it whenever a bound pod has been looked at. */
  running(task: Task): void {
    const { pod, application } = task;
    const known = this.#allocations.get(task);
    if (known !== undefined && known.facts.resources !== pod.resources) {
      known.run.allocation((known.facts = { ...known.facts, resources: pod.resources }));
    }
    const run = application && this.#runs.get(application);
    if (known !== undefined || pod.node === undefined) return;
    if (run === undefined) {
      this.#unsubmitted.add(task);
      return;
    }
    this.#unsubmitted.delete(task);
    const own = factsOfPod(pod, pod.node, timeOf(boundAt(pod)));
    const facts = { ...own, timeLimitMs: this.#askOf(task)?.timeLimitMs ?? own.timeLimitMs, request: requestOf(task) };
    this.#allocations.set(task, { run, facts });
    run.allocation(facts);
  }

  ended(task: Task): void {
    this.running(task);
    this.#unsubmitted.delete(task);
    const known = this.#allocations.get(task);
    if (known === undefined) return;
    this.#allocations.delete(task);
    const { pod } = task;
    const evicting = this.#askOf(task)?.evicting;
    const end = endOf(pod, timeOf(pod.ending?.at));
    const outcome = evicting !== undefined && task.isEvicted ? EVICTIONS[evicting] : end.outcome;
    known.run.allocation({ ...known.facts, end: { ...end, outcome } });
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
    await each(this.#runs.values(), (run) => run.touch());
    await each(this.#allocations.values(), ({ run, facts }) => run.allocation(facts));

    const runs = new Map(Array.from(this.#runs, ([{ id }, run]) => [id, run]));
    const finished = new Map<string, { managed: Managed; pods: [Pod, ...Pod[]] }>();
    for (const pod of this.#context.cluster.pods()) {
      const { managed, node, ending } = pod;
      if (managed === undefined || node === undefined || !isFinished(pod) || (ending?.at ?? since) < since) continue;
      const id = jobIdOf(managed.applicationId, pod.namespace);
      if (finished.get(id)?.pods.push(pod) === undefined) finished.set(id, { managed, pods: [pod] });
    }
    await each(finished, ([id, { managed, pods }]) => {
      const run = runs.get(id) ?? this.#recall(pods.sort((a, b) => a.createdAt - b.createdAt)[0], managed);
      for (const pod of pods) {
        const facts = factsOfPod(pod, pod.node ?? '', boundAt(pod) ?? pod.createdAt);
        run.allocation({ ...facts, end: endOf(pod, pod.ending?.at ?? facts.startedAt) });
      }
      if (!runs.has(id)) run.finish({});
    });
  }

  /** What a recount does not meet is closed for good, and the rest of its life would not be counted. */
  #vouchFor(task: Task): void {
    const { application, pod } = task;
    if (application === undefined || application.state === 'retired' || pod.phase !== 'Running') return;
    this.#runOf(application);
    this.running(task);
  }

  #askOf({ application, pod }: Task): AskView | undefined {
    return application && this.#context.runtime.read((engine) => engine.askOf(application.id, pod.uid));
  }

  #runOf(application: Application): RunEntry {
    const { originator, stated, queue = stated.queue, groups = stated.groups, isRecovered } = application;
    const run =
      this.#runs.get(application) ??
      this.#journal.open({
        ...this.#factsOfRun(originator, stated, queue, isRecovered),
        groups,
        request: this.#requestOf(application),
      });
    this.#runs.set(application, run);
    return run;
  }

  #requestOf({ namespace, stated, gang }: Application): RunRequest {
    const annotations = this.#context.cluster.namespace(namespace)?.annotations ?? {};
    return { queue: stated.queue, tags: namespaceTags(annotations), gang: gang?.spec() };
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

const EVICTIONS = {
  preempted: 'preempted',
  replaced: 'replaced',
  timeout: 'timed-out',
  'time-limit': 'timed-out',
} as const;

function factsOfPod(pod: Pod, node: string, startedAt: number): AllocationFacts {
  const { uid, namespace, name, resources, priority, managed, createdAt } = pod;
  return {
    identity: `${createdAt}/${uid}`,
    key: uid,
    attempt: 1,
    name: `${namespace}/${name}`,
    node,
    resources,
    isPlaceholder: managed?.isPlaceholder ?? false,
    priority,
    timeLimitMs: managed?.timeLimitMs ?? null,
    askedAt: createdAt,
    startedAt,
  };
}

function requestOf(task: Task): TaskRequest {
  const { pod, application, wholeGang, isPreemptible } = task;
  return {
    timeLimitMs: pod.managed?.timeLimitMs,
    gang: wholeGang?.spec,
    preemptible: isPreemptible ? undefined : false,
    mayPreempt: pod.managed?.mayPreempt === false ? false : undefined,
    requiredNode: pod.managed?.requiredNode,
    taskGroup: application?.gang?.groupOf(task),
    originator: pod === application?.originator || undefined,
    endless: isService(pod) || undefined,
  };
}

function timeOf(stated: number | undefined): number {
  const now = Date.now();
  return stated !== undefined && now - stated > LATE_MS ? stated : now;
}

function endOf(pod: Pod, at: number): AllocationEnd {
  return { at, outcome: outcomeOf(pod), exitCode: pod.ending?.exitCode ?? null };
}

function outcomeOf({ phase, ending, isTerminating }: Pod): AllocationOutcome {
  if (ending?.reason === 'DeadlineExceeded') return 'timed-out';
  if (isTerminating || (phase !== 'Succeeded' && phase !== 'Failed')) return 'cancelled';
  return phase === 'Succeeded' ? 'succeeded' : 'failed';
}
