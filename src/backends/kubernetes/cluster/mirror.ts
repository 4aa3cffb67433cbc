// The cluster as far as scheduling needs it, kept up to date on every replica.
import { isDeepStrictEqual } from 'node:util';
import type { V1Namespace, V1Node, V1Pod, V1PodDisruptionBudget, V1PriorityClass } from '@kubernetes/client-node';
import type { Resources } from '../../../resources/quantity.js';
import { follow, resourcePath, type Client, type Follower } from '../client/index.js';
import { ANNOTATIONS } from '../conventions/index.js';
import type { RawJob, RawNode } from '../filters/raw.js';
import { meetsAll, requirementsOf } from '../filters/selectors.js';
import { readBatchJob, type BatchJob, type BatchJobOptions } from './batch-jobs.js';
import { Changes } from './changes.js';
import { isSameMap } from './interner.js';
import { isFinished, withoutUnset } from './model.js';
import type {
  ClusterListener,
  ClusterView,
  DisruptionBudget,
  Labels,
  Namespace,
  Node,
  Pod,
  PodGroup,
  PriorityClass,
} from './model.js';
import { readAnnotations } from './namespaces.js';
import { PodGroups } from './pod-groups.js';
import { PodReader, type PodReaderOptions } from './pods.js';
import { withinRange } from './quantity.js';

/** The API server has stored a resize by then, or refused it. */
const RESIZE_TIMEOUT_MS = 15_000;

/** Keeps other parts of the same objects, and hears of each version before the listeners do. */
export interface RawListener {
  setPod(raw: V1Pod): void;
  removePod(uid: string): void;
  setNode(raw: V1Node): void;
  removeNode(name: string): void;
  setNamespace(raw: V1Namespace): void;
  removeNamespace(name: string): void;
}

/** Of any Job, since one whose template names no application can still be held. */
interface KeptJob {
  readonly uid: string;
  readonly batchJob: BatchJob | undefined;
}

export class Mirror implements ClusterView {
  readonly podGroups: PodGroups;
  readonly #client: Client;
  readonly #filters: RawListener;
  readonly #reader: PodReader;
  readonly #listeners: ClusterListener[] = [];
  readonly #pods: Follower<Pod>;
  readonly #jobs: Follower<KeptJob>;
  readonly #changes = new Changes((pod) => this.#listeners.forEach((listener) => listener.podChanged?.(pod)));
  readonly #nodes: Follower<Node>;
  readonly #namespaces: Follower<Namespace>;
  readonly #priorityClasses: Follower<PriorityClass>;
  readonly #budgets = new Map<string, Set<DisruptionBudget>>();
  readonly #followers: readonly Follower<unknown>[];

  /** It follows the cluster until the client is closed. */
  constructor(client: Client, filters: RawListener, options: PodReaderOptions & BatchJobOptions) {
    this.#client = client;
    this.#filters = filters;
    this.#reader = new PodReader(options);
    this.podGroups = new PodGroups(client, (managed) => this.#reader.intern(managed), {
      groupChanged: (key) => this.#listeners.forEach((listener) => listener.podGroupChanged?.(key)),
      membersChanged: (key) => this.#listeners.forEach((listener) => listener.podGroupMembersChanged?.(key)),
      podChanged: (pod) => this.#listeners.forEach((listener) => listener.podChanged?.(pod)),
    });
    this.#followers = [
      (this.#namespaces = this.#followNamespaces()),
      (this.#priorityClasses = this.#followPriorityClasses()),
      (this.#nodes = this.#followNodes()),
      (this.#pods = this.#followPods()),
      (this.#jobs = this.#followJobs(options)),
      this.#followBudgets(),
    ];
  }

  /** Rejects if the API server refuses a list. */
  async synced(): Promise<void> {
    await Promise.all(this.#followers.map(({ synced }) => synced));
  }

  /** Resolves once all that was written before this time on `performance.now()` has been seen. */
  async caughtUp(since: number): Promise<void> {
    await Promise.all(this.#followers.map((follower) => follower.caughtUp(since)));
    await this.podGroups.caughtUp(since);
  }

  listen(listener: ClusterListener): void {
    this.#listeners.push(listener);
  }

  /** From now on, a user name counts only on a pod that was created since that time, or is among those kept. */
  vouchForUsers(since: number, kept: ReadonlySet<Pod>): void {
    this.#reader.vouchedSince = since;
    for (const pod of this.pods()) {
      if (pod.managed && pod.createdAt < since && !kept.has(pod)) pod.managed = this.#reader.disown(pod.managed);
    }
  }

  moveToApplication(pod: Pod, applicationId: string): void {
    pod.managed &&= this.#reader.inApplication(pod.managed, applicationId);
    for (const listener of this.#listeners) listener.podMoved?.(pod);
  }

  /** Charges a resize that admission has allowed at once, so that its room is not given out twice. */
  expectResize(pod: Pod, size: Resources): void {
    const tell = (): void => this.#listeners.forEach((listener) => listener.podChanged?.(pod));
    const takeBack = this.#reader.expectResize(pod, size);
    tell();
    setTimeout(() => {
      takeBack();
      if (!pod.isDeleted) tell();
    }, RESIZE_TIMEOUT_MS).unref();
  }

  pod(namespace: string, name: string): Pod | undefined {
    return this.#pods.get(`${namespace}/${name}`);
  }

  pods(): Iterable<Pod> {
    return this.#pods.values();
  }

  batchJobs(): BatchJob[] {
    return [...this.#jobs.values()].flatMap(({ batchJob }) => batchJob ?? []);
  }

  node(name: string): Node | undefined {
    return this.#nodes.get(name);
  }

  nodes(): Iterable<Node> {
    return this.#nodes.values();
  }

  namespace(name: string): Namespace | undefined {
    return this.#namespaces.get(name);
  }

  namespaces(): Iterable<Namespace> {
    return this.#namespaces.values();
  }

  priorityClass(name: string): PriorityClass | undefined {
    return this.#priorityClasses.get(name);
  }

  budgetsIn(namespace: string): Iterable<DisruptionBudget> {
    return this.#budgets.get(namespace) ?? [];
  }

  podGroup(key: string): PodGroup | string {
    return this.podGroups.get(key);
  }

  #followPods(): Follower<Pod> {
    let hasChanged = false;
    return follow<V1Pod, Pod>(this.#client, {
      path: resourcePath('v1', 'pods'),
      keep: (raw, previous) => {
        hasChanged = previous === undefined || this.#reader.update(previous, raw);
        const pod = previous ?? this.#reader.read(raw);
        if (pod.managed !== undefined && this.#changes.setPod(pod, raw.metadata?.annotations)) hasChanged = true;
        this.podGroups.setPod(pod);
        if (isFinished(pod)) this.#filters.removePod(pod.uid);
        else this.#filters.setPod(raw);
        return pod;
      },
      changed: (pod) => {
        if (hasChanged) for (const listener of this.#listeners) listener.podChanged?.(pod);
      },
      removed: (pod, last) => {
        if (last !== undefined) this.#reader.update(pod, last);
        this.#reader.markDeleted(pod);
        this.#changes.removePod(pod);
        this.podGroups.removePod(pod);
        this.#filters.removePod(pod.uid);
        for (const listener of this.#listeners) listener.podRemoved?.(pod);
      },
    });
  }

  #followJobs(options: BatchJobOptions): Follower<KeptJob> {
    const read = (raw: RawJob): KeptJob => {
      const { uid = '', namespace = '', annotations } = raw.metadata ?? {};
      return { uid, batchJob: readBatchJob(raw, this.#changes.setJob(uid, namespace, annotations), options) };
    };
    return follow<RawJob, KeptJob>(this.#client, {
      path: resourcePath('batch/v1', 'jobs'),
      keep: read,
      changed: ({ batchJob }) => {
        if (batchJob) for (const listener of this.#listeners) listener.batchJobChanged?.(batchJob);
      },
      removed: ({ uid, batchJob }) => {
        this.#changes.removeJob(uid);
        if (batchJob) for (const listener of this.#listeners) listener.batchJobRemoved?.(batchJob);
      },
    });
  }

  #followNodes(): Follower<Node> {
    return follow<V1Node, Node>(this.#client, {
      path: resourcePath('v1', 'nodes'),
      keep: (raw, previous) => {
        this.#filters.setNode(raw);
        const { metadata: { uid = '', name = '', labels = {} } = {} }: RawNode = raw;
        const capacity = withinRange(this.#reader.sizes.ofNode(raw.status?.allocatable));
        const isCordoned = raw.spec?.unschedulable === true;
        const isReady = !raw.status?.conditions?.some(({ type, status }) => type === 'Ready' && status !== 'True');
        const isSame =
          previous?.isCordoned === isCordoned &&
          previous.isReady === isReady &&
          isSameMap(previous.capacity, capacity) &&
          isSameMap(previous.labels, labels);
        return isSame ? previous : { uid, name, capacity, isCordoned, isReady, labels };
      },
      changed: (node, previous) => {
        if (node !== previous) for (const listener of this.#listeners) listener.nodeChanged?.(node);
      },
      removed: (node) => {
        for (const listener of this.#listeners) listener.nodeRemoved?.(node);
        this.#filters.removeNode(node.name);
      },
    });
  }

  #followNamespaces(): Follower<Namespace> {
    return follow<V1Namespace, Namespace>(this.#client, {
      path: resourcePath('v1', 'namespaces'),
      keep: (raw, previous) => {
        this.#filters.setNamespace(raw);
        const { metadata } = raw;
        const [name, annotations] = [metadata?.name ?? '', metadata?.annotations ?? {}];
        const createdAt = new Date(metadata?.creationTimestamp ?? 0).getTime();
        return { name, createdAt, ...readAnnotations(annotations, previous?.annotations) };
      },
      changed: (namespace, previous) => {
        if (isDeepStrictEqual(namespace, previous)) return;
        for (const listener of this.#listeners) listener.namespaceChanged?.(namespace, previous);
      },
      removed: ({ name }) => {
        this.#filters.removeNamespace(name);
        for (const listener of this.#listeners) listener.namespaceRemoved?.(name);
      },
    });
  }

  #followPriorityClasses(): Follower<PriorityClass> {
    return follow<V1PriorityClass, PriorityClass>(this.#client, {
      path: resourcePath('scheduling.k8s.io/v1', 'priorityclasses'),
      keep: ({ metadata }) => ({ annotations: pick(metadata?.annotations, [ANNOTATIONS.allowPreemption]) }),
      changed: () => this.#protectionChanged(undefined),
      removed: () => this.#protectionChanged(undefined),
    });
  }

  #followBudgets(): Follower<DisruptionBudget> {
    const replace = (namespace: string, old: DisruptionBudget | undefined, budget?: DisruptionBudget): void => {
      const budgets = this.#budgets.get(namespace) ?? new Set();
      if (old !== undefined) budgets.delete(old);
      if (budget !== undefined) budgets.add(budget);
      if (budgets.size > 0) this.#budgets.set(namespace, budgets);
      else this.#budgets.delete(namespace);
      this.#protectionChanged(namespace);
    };
    return follow<V1PodDisruptionBudget, DisruptionBudget>(this.#client, {
      path: resourcePath('policy/v1', 'poddisruptionbudgets'),
      keep: ({ metadata, spec, status }) => {
        const requirements = requirementsOf(spec?.selector);
        // A status that is older than the spec says nothing of it.
        const isStale = (status?.observedGeneration ?? Infinity) < (metadata?.generation ?? 0);
        const allowed = isStale ? 0 : (status?.disruptionsAllowed ?? 0);
        return { namespace: metadata?.namespace ?? '', allowed, selects: (labels) => meetsAll(labels, requirements) };
      },
      changed: (budget, previous) => replace(budget.namespace, previous, budget),
      removed: (budget) => replace(budget.namespace, budget),
    });
  }

  #protectionChanged(namespace: string | undefined): void {
    for (const listener of this.#listeners) listener.protectionChanged?.(namespace);
  }
}

function pick(annotations: Labels | undefined, keys: readonly string[]): Labels {
  return withoutUnset(Object.fromEntries(keys.map((key) => [key, annotations?.[key]])));
}
