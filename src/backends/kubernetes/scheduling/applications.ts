// The life of applications: which one a pod belongs to, when the engine hears of it, and when its id is free again.
import type { ApplicationSpec } from '../../../engine/index.js';
import { jobIdOf } from '../../../history/model.js';
import type { Managed, Namespace, Pod } from '../cluster/model.js';
import { quotaTags } from '../cluster/namespaces.js';
import { branchId } from '../conventions/index.js';
import { formGang } from '../gangs/formation.js';
import { Application, type Failure } from './application.js';
import type { Context } from './context.js';
import { distinctionFrom, mayJoin, warningOnBranching, warningsOnJoining } from './joining.js';
import { applicationTags } from './tags.js';
import type { Task } from './task.js';

const LOOK_UP_AGAIN_MS = 30_000;

export class Applications {
  readonly #context: Context;
  readonly #byId = new Map<string, Application>();
  readonly #awaitingNamespace = new Set<Application>();
  /** By queue, the namespace whose annotations last set its quota. Several namespaces may share a queue. */
  readonly #quotaSources = new Map<string, string>();
  readonly #lookups = new Set<Promise<void>>();

  constructor(context: Context) {
    this.#context = context;
  }

  get(id: string): Application | undefined {
    return this.#byId.get(id);
  }

  /** A placeholder begins no application, and so stays without one if no real pod needs it. */
  join(task: Task, stated: Managed, isRecovering: boolean): Application | undefined {
    const { pod } = task;
    const managed = stated.isPlaceholder ? stated : this.#branchIfNeeded(task, stated);
    let application = this.#byId.get(jobIdOf(managed.applicationId, pod.namespace));
    if (application !== undefined && !managed.isPlaceholder && this.#isOverFor(application, task, managed)) {
      this.#context.catalogue.beginJobWith(pod);
      this.#complete(application);
      application = undefined;
    }
    if (application === undefined) {
      if (managed.isPlaceholder) return undefined;
      application = new Application(pod, managed, isRecovering, this.#context.catalogue.setPod(pod));
      this.#byId.set(application.id, application);
    } else if (!isRecovering && !managed.isPlaceholder) {
      for (const event of warningsOnJoining(application, managed)) this.#context.reporter.podEvent(pod, event);
    }
    task.application = application;
    application.tasks.add(task);
    return application;
  }

  /** A pod that may not join the application with its id goes to a branch, which the rules place like any other. */
  #branchIfNeeded(task: Task, managed: Managed): Managed {
    const { pod } = task;
    const holder = this.#byId.get(jobIdOf(managed.applicationId, pod.namespace));
    if (holder !== undefined && mayJoin(holder, task, managed)) return managed;
    const branch = branchId(managed.applicationId, distinctionFrom(holder, managed));
    const isTaken = holder !== undefined && holder.tasks.size > 0;
    if (!isTaken && !this.#byId.has(jobIdOf(branch, pod.namespace))) return managed;
    const warning = isTaken && task.node === undefined ? warningOnBranching(holder, branch) : undefined;
    if (warning !== undefined) this.#context.reporter.podEvent(pod, warning);
    this.#context.cluster.moveToApplication(pod, branch);
    return this.#branchIfNeeded(task, { ...managed, applicationId: branch });
  }

  /**
   * The engine keeps an idle application for a while, with the placeholders that it did not use. A gang that is run
   * again within that time must reserve again.
   */
  #isOverFor(application: Application, task: Task, managed: Managed): boolean {
    const { id, tasks, originator } = application;
    const { pod } = task;
    const isClosed = this.#context.engine.stateOf(id) === undefined || !mayJoin(application, task, managed);
    if (tasks.size === 0 && isClosed) return true;
    if (application.find((each) => !each.isPlaceholder)) return false;
    if (this.#context.catalogue.member(pod.uid)?.job !== application.job) return true;
    if (pod.managed?.taskGroups === undefined) return false;
    // The next pod of a Job that is going well is no new run, but the first of its retry is.
    return !application.hasLastPodSucceeded || pod.owner === undefined || pod.owner.uid !== originator.owner?.uid;
  }

  leave(task: Task): void {
    const { application } = task;
    if (application === undefined) return;
    task.application = undefined;
    application.tasks.delete(task);
    if (!task.isPlaceholder) application.hasLastPodSucceeded = task.pod.phase === 'Succeeded';
    application.gang?.lose(task);
    this.#retireIfOver(application);
  }

  /** Call it when the engine has let an application go. */
  left(id: string): void {
    const application = this.#byId.get(id);
    if (application !== undefined) this.#retireIfOver(application);
  }

  namespaceChanged(namespace: Namespace, previous: Namespace | undefined): void {
    for (const application of this.#applicationsIn(namespace.name)) {
      if (this.#awaitingNamespace.has(application)) this.#resume(application);
      else if (namespace.fault !== previous?.fault) this.#context.touchAll(application.tasks);
      if (application.state === 'admitted') this.#applyQuota(application, namespace);
      const pod = application.find((task) => !task.isPlaceholder)?.pod;
      if (pod !== undefined && namespace.warning !== previous?.warning) this.#warnOfAnnotations(pod, namespace);
    }
    // This reaches the queues whose quota has been removed, and those that have no application just now.
    for (const [queue, source] of this.#quotaSources) {
      if (source === namespace.name) this.#context.engine.setQuota(queue, quotaTags(namespace.annotations));
    }
  }

  namespaceRemoved(name: string): void {
    for (const application of this.#applicationsIn(name)) this.#retireIfOver(application);
  }

  /** Call it when the engine has removed a queue, which it may have made again since. */
  queueRemoved(queue: string): void {
    if (this.#context.engine.queue(queue) === undefined) this.#quotaSources.delete(queue);
  }

  #applicationsIn(name: string): Application[] {
    return [...this.#byId.values()].filter(({ namespace }) => namespace === name);
  }

  /** A namespace without a quota leaves alone the one that another has set. */
  #applyQuota({ queue, isStranded }: Application, { name, annotations }: Namespace): void {
    const tags = quotaTags(annotations);
    if (queue === undefined || isStranded || Object.keys(tags).length === 0) return;
    this.#quotaSources.set(queue, name);
    this.#context.engine.setQuota(queue, tags);
  }

  #warnOfAnnotations(pod: Pod, { warning: message }: Namespace): void {
    if (message === undefined) return;
    this.#context.reporter.podEvent(pod, { type: 'Warning', reason: 'InvalidNamespaceAnnotation', message });
  }

  /** Resolves when every look-up of groups that has begun has had an answer. */
  async lookedUp(): Promise<void> {
    await Promise.all(this.#lookups);
  }

  /** Submits it if need be and if it can be, and says whether the engine has it. */
  admit(application: Application): boolean {
    const { engine } = this.#context;
    const { id, gang } = application;
    if (application.state === 'admitted') {
      const state = engine.stateOf(id);
      if (state === 'Failing' || state === 'Resuming') gang?.timeOut();
      // A gang that has lost all its placeholders looks idle to the engine, which would never time it out again.
      else if (state === 'Completing' && gang?.isReserving === true) engine.removeApplication(id);
      if (application.failure === undefined && engine.stateOf(id) === undefined) application.state = 'new';
    }
    const isDue = application.state === 'new' && application.awaits === undefined && application.failure === undefined;
    if (isDue) this.#submit(application);
    return application.state === 'admitted';
  }

  #submit(application: Application): void {
    const { engine, cluster, groups: resolver } = this.#context;
    const { id, user, stated, originator } = application;
    const namespace = cluster.namespace(application.namespace);
    if (namespace === undefined) {
      // The two watches race, and without its namespace an application would escape the quota.
      application.awaits = `Allot has not seen namespace ${application.namespace} yet`;
      this.#awaitingNamespace.add(application);
      return;
    }
    const groups = resolver === undefined || stated.groups.length > 0 ? stated.groups : application.groups;
    if (groups === undefined) {
      this.#lookUpGroups(application);
      return;
    }
    const specOf = (isForced: boolean): ApplicationSpec => ({
      id,
      user,
      groups,
      queue: stated.queue,
      tags: applicationTags(application, namespace, isForced),
      submittedAt: originator.createdAt,
    });
    const isRunning = hasBoundPod(application);
    const [byRules, byForce] = isRunning ? [engine.preview(specOf(false)), engine.preview(specOf(true))] : [];
    application.isStranded = byRules?.ok === false;
    // Force passes over root.default, for the recovery queue.
    const needsDefault = byRules?.ok === true && byForce?.ok === true && byRules.queue !== byForce.queue;
    if (application.queue === undefined && !application.isStranded) {
      this.#warnOfAnnotations(originator, namespace);
      application.gang = formGang(application, this.#context, (failure) => this.#fail(application, failure));
      if (application.failure !== undefined) return;
    }
    const admission = engine.submit({ ...specOf(isRunning && !needsDefault), gang: application.gang?.spec() });
    if (admission.ok) this.#context.catalogue.setQueue(application.job, (application.queue = admission.queue));
    this.#context.recorder?.submitted(application);
    if (admission.ok) {
      application.state = 'admitted';
      this.#applyQuota(application, namespace);
      application.gang?.fill();
    } else if (isRunning) application.awaits = admission.message;
    else this.#fail(application, { reason: 'ApplicationRejected', message: admission.message });
  }

  #lookUpGroups(application: Application): void {
    const context = this.#context;
    const { user } = application;
    application.awaits ??= `The groups of user ${user} are being looked up`;
    const lookup = context.groups?.groupsOf(user).then((found) => {
      if (lookup !== undefined) this.#lookups.delete(lookup);
      context.run(() => {
        if (application.state === 'retired') return;
        if (found.ok || hasBoundPod(application)) {
          application.groups = found.ok ? found.groups : [];
          this.#resume(application);
        } else if (found.isTemporary) {
          application.awaits = found.message;
          context.touchAll(application.tasks);
          context.later(LOOK_UP_AGAIN_MS, () => this.#lookUpGroups(application));
        } else this.#reject(application, found.message);
      });
    });
    if (lookup !== undefined) this.#lookups.add(lookup);
  }

  #resume(application: Application): void {
    application.awaits = undefined;
    this.#awaitingNamespace.delete(application);
    this.#context.touchAll(application.tasks);
  }

  #reject(application: Application, message: string): void {
    this.#fail(application, { reason: 'ApplicationRejected', message });
  }

  #fail(application: Application, failure: Failure): void {
    const { id, user, queue } = application;
    application.failure = failure;
    application.gang?.disband();
    const message = `Its pods are failed with reason ${failure.reason}: ${failure.message}`;
    this.#context.runtime.notice({ level: 'warn', message, application: { id, user, queue } });
    this.#context.touchAll(application.tasks);
    this.#retireIfOver(application);
  }

  #retireIfOver(application: Application): void {
    if (application.state === 'retired') return;
    const state = this.#context.engine.stateOf(application.id);
    const isIdle = application.tasks.size === 0 && (state === undefined || state === 'New');
    const hasFailed = application.failure !== undefined && (state === undefined || !application.gang?.hasPlaceholders);
    if (isIdle || hasFailed) this.#retire(application);
    else if (application.tasks.size === 0 && this.#hasLostNamespace(application)) this.#complete(application);
  }

  /** The pods of a later namespace with the same name must not join it, and so take on its user and its record. */
  #hasLostNamespace({ namespace, originator }: Application): boolean {
    return (this.#context.cluster.namespace(namespace)?.createdAt ?? Infinity) > originator.createdAt;
  }

  /** Ends an idle application that the engine would keep for a while. */
  #complete(application: Application): void {
    const { engine } = this.#context;
    if (engine.stateOf(application.id) !== undefined) engine.completeApplication(application.id);
    this.#retire(application);
  }

  #retire(application: Application): void {
    const { engine } = this.#context;
    if (engine.stateOf(application.id) !== undefined) engine.removeApplication(application.id);
    application.state = 'retired';
    this.#context.recorder?.retired(application);
    application.job.isClosed = true;
    application.gang?.disband();
    this.#byId.delete(application.id);
    this.#awaitingNamespace.delete(application);
    this.#context.touchAll(application.tasks);
  }
}

/** What runs already cannot be rejected. */
function hasBoundPod(application: Application): boolean {
  return application.find((task) => task.node !== undefined) !== undefined;
}
