// Feeds the mirror to the engine, and turns the engine's decisions into writes. Only the leader starts one.
import type { Decision, EngineEvent } from '../../../engine/index.js';
import { formatResources } from '../../../resources/quantity.js';
import type { Recount } from '../../../runtime/history/index.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import { pause } from '../client/index.js';
import type { BatchJob } from '../cluster/batch-jobs.js';
import { isFinished, isOver, type Pod } from '../cluster/model.js';
import { gangWarning } from '../gangs/events.js';
import { WholeGangs } from '../whole-gangs/index.js';
import { Applications } from './applications.js';
import { Cache } from './cache.js';
import { Charges } from './charges.js';
import { Recorder } from './recorder.js';
import type { Context, SchedulerOptions } from './context.js';
import { Nodes } from './nodes.js';
import type { ApplicationInfo, TaskView } from './ports.js';
import { Protection } from './protection.js';
import { Reconciler } from './reconciler.js';
import { Task } from './task.js';

/** So few are not worth a turn of their own. */
const MOST_TOUCHED_AT_ONCE = 200;
/** The least time between two reviews, since a budget's status changes with each of its pods. */
const REVIEW_PROTECTION_MS = 1000;
const REVIEW_NODES_MS = 100;
const FIRST_PLAN_MS = 1000;
/** Node would fire a longer one at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Scheduler {
  readonly #context: Context;
  readonly #tasks = new Map<string, Task>();
  readonly #nodes: Nodes;
  readonly #charges: Charges;
  readonly #applications: Applications;
  readonly #protection: Protection;
  readonly #wholeGangs: WholeGangs;
  readonly #reconciler: Reconciler;
  readonly #touched = new Set<Task>();
  /** The namespaces whose pods may be protected otherwise than they were. Undefined stands for all. */
  readonly #toReview = new Set<string | undefined>();
  #reviewedAt = -Infinity;
  #isNodeReviewDue = false;
  #nodeReview = Promise.resolve();
  readonly #closing = new AbortController();

  constructor(options: SchedulerOptions) {
    const context: Context = {
      ...options,
      engine: options.runtime.read((engine) => engine),
      recorder: options.journal && new Recorder(options.journal, options),
      hasNode: (name) => this.#nodes.has(name),
      modelLabels: () => this.#nodes.modelLabels,
      run: (change) => this.#run(change),
      touch: (task) => void this.#touched.add(task),
      touchAll: (tasks) => this.#touchAll(tasks),
      later: (delayMs, change) => void setTimeout(() => this.#run(change), Math.min(delayMs, LONGEST_TIMER_MS)).unref(),
    };
    this.#context = context;
    this.#charges = new Charges(context, (uid) => this.#tasks.get(uid));
    this.#nodes = new Nodes(context, this.#charges, () => this.#touchAll(this.#waitingForDevices()));
    this.#applications = new Applications(context);
    this.#protection = new Protection(options.cluster);
    this.#wholeGangs = new WholeGangs(context);
    const cache = new Cache(context, this.#protection);
    this.#reconciler = new Reconciler(context, this.#applications, cache, this.#wholeGangs, this.#charges);
  }

  task(uid: string): TaskView | undefined {
    return this.#tasks.get(uid);
  }

  tasks(): Iterable<TaskView> {
    return this.#tasks.values();
  }

  application(id: string): ApplicationInfo | undefined {
    return this.#applications.get(id);
  }

  /**
   * Restores all that the cluster holds, and only then lets the engine decide. The mirror must have caught up. False if
   * it was closed meanwhile, and so may know only a part.
   */
  async start(): Promise<boolean> {
    const { runtime, cluster, catalogue, recorder } = this.#context;
    let changedMeanwhile: Set<Pod> | undefined = new Set();
    const podChanged = (pod: Pod): void => {
      if (changedMeanwhile === undefined) this.#run(() => this.#see(pod));
      else changedMeanwhile.add(pod);
    };
    const nodeChanged = ({ name }: { name: string }): void => this.#run(() => this.#nodes.reconcile(name, true));
    const batchJobChanged = (batchJob: BatchJob): void => {
      const job = catalogue.jobOfBatchJob(batchJob);
      if (job !== undefined && changedMeanwhile === undefined) this.#run(() => recorder?.jobChanged(job));
    };
    cluster.listen({
      podChanged,
      podRemoved: podChanged,
      batchJobChanged,
      batchJobRemoved: batchJobChanged,
      nodeChanged,
      nodeRemoved: nodeChanged,
      namespaceChanged: (namespace, previous) =>
        this.#run(() => this.#applications.namespaceChanged(namespace, previous)),
      namespaceRemoved: (name) => this.#run(() => this.#applications.namespaceRemoved(name)),
      podGroupChanged: (key) => this.#run(() => this.#wholeGangs.podGroupChanged(key)),
      protectionChanged: (namespace) => this.#reviewProtectionSoon(namespace),
    });
    this.#followDevices();
    runtime.onDecisions((decisions) => this.#act(decisions));
    runtime.onEvents((events) => this.#hear(events));

    const pods = [...cluster.pods()].sort(inOrderOfRecovery);
    await this.#each([...cluster.nodes()], ({ name }) => this.#nodes.reconcile(name, false));
    // Whether an application is forced, and how far its gang has come, depends on all of its pods.
    await this.#each(pods, (pod) => {
      if (!isOver(pod)) this.#reconciler.join(this.#taskOf(pod), true);
    });
    await this.#each(pods, (pod) => this.#see(pod));
    const changed = changedMeanwhile;
    changedMeanwhile = undefined;
    await this.#each(changed, (pod) => this.#see(pod));
    await this.#applications.lookedUp();
    this.#charges.resume();
    await this.#each([...this.#context.filters.devices.claims.values()], (claim) => this.#charges.review(claim));
    this.#toReview.add(undefined);
    await this.#reviewProtection();
    if (this.#closing.signal.aborted) return false;
    this.#run(() => this.#wholeGangs.resume());
    runtime.start();
    // Time limits that were changed while no server ran are decided once the engine has made its plan.
    const withChanges = [...this.#tasks.values()].filter(({ pod }) => pod.changes.length > 0);
    this.#context.later(FIRST_PLAN_MS, () => this.#touchAll(withChanges));
    return true;
  }

  readonly recount: Recount = async (since, pace) => this.#context.recorder?.recount(since, pace);

  close(): void {
    this.#closing.abort();
    this.#context.runtime.stop();
    for (const { bind, ending, answering } of this.#tasks.values()) {
      for (const work of [bind?.stop, ending, answering]) work?.abort('closed');
    }
  }

  #followDevices(): void {
    const { runtime, filters } = this.#context;
    runtime.onSettings(() => this.#run(() => this.#nodes.reviewSettings()));
    filters.devices.listen({
      nodesChanged: (touched) => {
        if (touched === 'all') this.#reviewNodesSoon();
        else this.#run(() => touched.forEach((name) => this.#nodes.reconcile(name, true)));
      },
      changed: (claims, consumers) =>
        this.#run(() => {
          for (const claim of claims) this.#charges.review(claim);
          // A task that has not been looked at yet must keep its turn in the order of recovery.
          const tasks = consumers.flatMap(({ uid }) => this.#tasks.get(uid) ?? []);
          this.#touchAll(tasks.filter(({ isWaiting, listedOn }) => isWaiting || listedOn !== undefined));
        }),
    });
  }

  /** A driver may change hundreds of slices at once that every node reaches. */
  #reviewNodesSoon(): void {
    if (this.#isNodeReviewDue) return;
    this.#isNodeReviewDue = true;
    this.#nodeReview = this.#nodeReview.then(async () => {
      await pause(REVIEW_NODES_MS, this.#closing.signal);
      this.#isNodeReviewDue = false;
      await this.#each([...this.#context.cluster.nodes()], ({ name }) => this.#nodes.reconcile(name, true));
    });
  }

  #waitingForDevices(): Task[] {
    const { devices } = this.#context.filters;
    return [...this.#tasks.values()].filter(({ pod, isWaiting }) => isWaiting && devices.consumer(pod.uid));
  }

  #run(change: () => void): void {
    if (this.#closing.signal.aborted) return;
    this.#context.runtime.use(() => {
      change();
      for (const task of this.#touched) {
        this.#touched.delete(task);
        if (this.#tasks.get(task.pod.uid) !== task) continue;
        const isLive = this.#reconciler.reconcile(task);
        this.#nodes.see(task, isLive);
        if (!isLive) this.#tasks.delete(task.pod.uid);
      }
    });
  }

  #each<Item>(items: Iterable<Item>, change: (item: Item) => void): Promise<void> {
    return forEachInSlices(items, (item) => this.#run(() => change(item)));
  }

  #touchAll(tasks: Iterable<Task>): void {
    const rest: Task[] = [];
    for (const task of tasks) {
      if (task.node !== undefined || this.#touched.size < MOST_TOUCHED_AT_ONCE) this.#touched.add(task);
      else rest.push(task);
    }
    if (rest.length > 0) void this.#each(rest, (task) => this.#touched.add(task));
  }

  #see(pod: Pod): void {
    const task = isOver(pod) ? this.#tasks.get(pod.uid) : this.#taskOf(pod);
    if (task !== undefined) this.#touched.add(task);
    this.#wholeGangs.countSuccess(pod);
    // A placeholder that its node has refused or evicted would keep its name from its successor.
    if (pod.managed?.isPlaceholder === true && isFinished(pod) && !pod.isDeleted && !pod.isTerminating) {
      void this.#context.actions.delete(pod, undefined, this.#closing.signal);
    }
  }

  #taskOf(pod: Pod): Task {
    let task = this.#tasks.get(pod.uid);
    if (task === undefined) this.#tasks.set(pod.uid, (task = new Task(pod)));
    return task;
  }

  /** A decision only says which task to look at: the engine may have been told otherwise since it was made. */
  #act(decisions: readonly Decision[]): void {
    const tasks = decisions.flatMap(({ key }) => this.#tasks.get(key) ?? []);
    if (tasks.length > 0) this.#run(() => tasks.forEach((task) => this.#touched.add(task)));
  }

  #hear(events: readonly EngineEvent[]): void {
    const { reporter } = this.#context;
    for (const event of events) {
      if (event.kind === 'application-left') this.#run(() => this.#applications.left(event.application.id));
      if (event.kind === 'queue-removed') this.#run(() => this.#applications.queueRemoved(event.queue));
      if (event.kind !== 'preempted' && event.kind !== 'placeholder-too-small') continue;
      const task = this.#tasks.get(event.key);
      if (task === undefined) continue;
      if (event.kind === 'placeholder-too-small') {
        const [needed, held] = [formatResources(event.resources), formatResources(event.placeholder)];
        const message = `It needs ${needed}, and its placeholder holds only ${held}, so it is scheduled by itself`;
        reporter.podEvent(task.pod, gangWarning('PlaceholderTooSmall', message));
      } else if (task.isEvicted) {
        const queue = event.by && this.#applications.get(event.by.application)?.queue;
        const cause = event.by === undefined ? 'as its queue is over its max' : `for a pod of ${queue ?? 'a queue'}`;
        const message = `Preempted on node ${event.node}, ${cause}`;
        reporter.podEvent(task.pod, { type: 'Normal', reason: 'Preempted', message });
      }
    }
  }

  #reviewProtectionSoon(namespace: string | undefined): void {
    const delayMs = Math.max(0, this.#reviewedAt + REVIEW_PROTECTION_MS - performance.now());
    if (this.#toReview.size === 0) this.#context.later(delayMs, () => void this.#reviewProtection());
    this.#toReview.add(namespace);
  }

  async #reviewProtection(): Promise<void> {
    const due = new Set(this.#toReview);
    this.#toReview.clear();
    this.#reviewedAt = performance.now();
    const byNamespace = new Map<string, Task[]>();
    await forEachInSlices(this.#tasks.values(), (task) => {
      const { namespace, managed } = task.pod;
      if (managed === undefined || !(due.has(namespace) || due.has(undefined))) return;
      if (byNamespace.get(namespace)?.push(task) === undefined) byNamespace.set(namespace, [task]);
    });
    for (const [namespace, tasks] of byNamespace) {
      const budgets = [...this.#context.cluster.budgetsIn(namespace)];
      await forEachInSlices(budgets, (budget) => this.#protection.spare(budget, tasks));
      await forEachInSlices(tasks, (task) => {
        if (this.#protection.isPreemptible(task) !== task.isPreemptible) this.#run(() => this.#touched.add(task));
      });
    }
  }
}

/** Oldest first, and placeholders after the pods that they stand in for. Within a second, a gang's declaration leads. */
function inOrderOfRecovery(a: Pod, b: Pod): number {
  return (
    Number(a.managed?.isPlaceholder ?? false) - Number(b.managed?.isPlaceholder ?? false) ||
    a.createdAt - b.createdAt ||
    Number(a.managed?.taskGroups === undefined) - Number(b.managed?.taskGroups === undefined)
  );
}
