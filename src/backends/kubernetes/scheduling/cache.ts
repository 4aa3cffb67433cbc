// Keeps the engine's record of each pod up to date: as an ask, as an allocation, or as usage outside any queue.
import { isDeepStrictEqual } from 'node:util';
import type { AskView, Outcome } from '../../../engine/index.js';
import { GPU, isGpuType, modelOfResource } from '../../../resources/gpus.js';
import { boundAt, isService, type Pod } from '../cluster/model.js';
import { mostOf, withinRange } from '../cluster/quantity.js';
import { requestedTimeLimitOf } from '../jobs/pods.js';
import type { Application } from './application.js';
import type { Context } from './context.js';
import type { Protection } from './protection.js';
import { foreignResourcesOf, placedRequestOf, waitingRequestOf, type Request } from './requests.js';
import { askTags, foreignTags } from './tags.js';
import type { Task } from './task.js';
import { maxGraceOf } from './time-limits.js';

/** How long after its grace period a pod may take to go, before nothing waits for it any more. */
const LATENESS_MS = 10_000;
/** Its owner chooses a pod's grace period, and must not be able to hold off another queue's guarantee with it. */
const LONGEST_GRACE_MS = 3_600_000;

export class Cache {
  readonly #context: Context;
  readonly #protection: Protection;

  constructor(context: Context, protection: Protection) {
    this.#context = context;
    this.#protection = protection;
  }

  askOf({ application, pod }: Task): AskView | undefined {
    return application?.state === 'admitted' ? this.#context.engine.askOf(application.id, pod.uid) : undefined;
  }

  /** Makes or updates its ask. With a node, it is charged there whatever the engine had in mind. */
  ask(task: Task, application: Application, node: string | undefined): Outcome {
    const { engine, filters } = this.#context;
    const { uid: key, managed, priority, createdAt } = task.pod;
    const request = this.#requestOf(task, node);
    const { resources, gpuModels, devices } = request;
    const preemptible = this.#protection.isPreemptible(task);
    const timeLimitMs = requestedTimeLimitOf(task.pod);
    // The engine does not change a waiting ask's limit. A new ask keeps its place, which goes by `createdAt`.
    if (node === undefined && timeLimitMs !== task.askedTimeLimitMs) this.#release(task);
    task.askedTimeLimitMs = timeLimitMs;
    const known = this.askOf(task);
    if (known !== undefined && preemptible !== task.isPreemptible) {
      engine.setPreemptible(application.id, key, preemptible);
    }
    task.isPreemptible = preemptible;
    const isInPlace = known !== undefined && (node === undefined || known.node === node);
    const gang = task.wholeGang?.spec;
    if (isInPlace && isUpToDate(known, task.asked, request) && task.askedGang === gang) return { ok: true };
    if (!isInPlace && known?.node !== undefined) engine.returnToPending(application.id, key);

    // The engine would refuse it too, but would take that for a fault of the back end's and report itself unhealthy.
    const message = faultIn(request);
    if (message !== undefined) return { ok: false, code: 'invalid-resources', message };
    this.#removeForeign(task);
    task.asked = request;
    task.askedGang = gang;
    return engine.ask({
      application: application.id,
      key,
      resources,
      gpuModels,
      devices,
      node,
      priority,
      createdAt,
      gang,
      timeLimitMs,
      graceMs: Math.min(managed?.gracePeriodMs ?? 0, maxGraceOf(this.#context, task)),
      grantedTimeLimitMs: task.grantedMs,
      // By the node's clock, which may be ahead.
      startedAt:
        node === undefined ? undefined : Math.min(task.pod.startedAt ?? boundAt(task.pod) ?? Infinity, engine.now),
      preemptible,
      mayPreempt: managed?.mayPreempt,
      requiredNode: managed?.requiredNode,
      placeholder: task.isPlaceholder,
      taskGroup: application.gang?.groupOf(task),
      originator: task.pod === application.originator,
      endless: isService(task.pod),
      constraint: filters.constraintFor({ application: application.id, key }),
      tags: askTags(task.pod),
    });
  }

  #requestOf(task: Task, node: string | undefined): Request {
    const { pod, asked } = task;
    const consumer = this.#context.filters.devices.consumer(pod.uid);
    if (consumer === undefined) return { resources: pod.resources };
    if (node !== undefined) {
      const placed = placedRequestOf(this.#context, pod, consumer, node);
      return placed.resources[GPU] ? { ...placed, gpuModels: asked?.gpuModels } : placed;
    }
    // The engine has just chosen its devices, for what it asked before.
    if (consumer.node !== undefined && asked !== undefined) return asked;
    return waitingRequestOf(this.#context, pod, consumer);
  }

  /** Call it for an allocation whose pod is terminating, or that the engine has evicted. */
  expectRelease(task: Task, { application, key }: AskView): void {
    this.#context.engine.expectRelease(application, key, this.#goneBy(task.pod));
  }

  #goneBy({ graceEndsAt, managed }: Pod): number {
    const { now } = this.#context.engine;
    return Math.min(graceEndsAt ?? now + (managed?.gracePeriodMs ?? 0), now + LONGEST_GRACE_MS) + LATENESS_MS;
  }

  /** Charges the node alone. This is also what becomes of a managed pod while no queue can take it. */
  countAsForeign(task: Task, node: string): void {
    const { engine, filters } = this.#context;
    const { pod } = task;
    this.#release(task);
    if (task.foreign === pod.resources && task.listedOn === node && !pod.isTerminating) return;
    task.foreign = pod.resources;
    const { uid: key, priority } = pod;
    const resources = foreignResourcesOf(this.#context, pod, node);
    const goneBy = pod.isTerminating ? this.#goneBy(pod) : undefined;
    const usage = { key, node, resources, priority, goneBy, tags: foreignTags(pod) };
    if (!engine.setForeignUsage(usage).ok) engine.setForeignUsage({ ...usage, resources: withinRange(resources) });
    if (pod.managed !== undefined) filters.restore(pod.uid);
  }

  /** For another scheduler's waiting pod. That scheduler has evicted pods for the room, or is attaching volumes there. */
  keepNominatedRoom(task: Task): void {
    const node = task.foreignNomination;
    if (node !== undefined && this.#context.hasNode(node)) this.countAsForeign(task, node);
    else this.#removeForeign(task);
  }

  forget(task: Task): void {
    this.#release(task);
    this.#removeForeign(task);
  }

  #release(task: Task): void {
    const { engine } = this.#context;
    const known = this.askOf(task);
    if (known === undefined) return;
    if (known.evicting === undefined) engine.release(known.application, known.key);
    else engine.confirmRelease(known.application, known.key);
  }

  #removeForeign(task: Task): void {
    if (task.foreign !== undefined) this.#context.engine.removeForeignUsage(task.pod.uid);
    task.foreign = undefined;
  }
}

function isUpToDate(known: AskView, asked: Request | undefined, { resources, gpuModels, devices }: Request): boolean {
  if (devices === undefined) {
    const isSame = asked?.resources === resources || isDeepStrictEqual(asked?.resources, resources);
    return isSame && asked?.devices === undefined && isDeepStrictEqual(asked?.gpuModels, gpuModels);
  }
  const types = Object.keys({ ...resources, ...known.resources }).filter((type) => !isGpuType(type));
  const isSame = types.every((type) => (resources[type] ?? 0) === (known.resources[type] ?? 0));
  return isSame && isDeepStrictEqual(known.devices ?? [], devices);
}

function faultIn({ resources }: Request): string | undefined {
  for (const type in resources) {
    if (modelOfResource(type) !== undefined) {
      return `It requests ${type}, which only Allot counts. Request ${GPU}, and name the model in a node selector`;
    }
    if ((resources[type] ?? 0) > mostOf(type)) {
      return `Its request for ${type} is above the limit of ${type === GPU ? mostOf(type) : '2^53 - 1'}`;
    }
  }
  return undefined;
}
