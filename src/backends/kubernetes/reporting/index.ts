// Tells pods what becomes of them, through their PodScheduled condition and their events.
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import type { Runtime } from '../../../runtime/runtime.js';
import { hasStatus, pause, resourcePath, STRATEGIC_PATCH, type Client } from '../client/index.js';
import type { ConfigMapReference } from '../cluster/config-maps.js';
import type { Node, Pod } from '../cluster/model.js';
import type { ClusterEvent, Reporter, TaskView } from '../scheduling/ports.js';
import { EventWriter } from './events.js';
import type { PendingReasons } from './pending-reasons.js';
import { ReportCounters } from './counters.js';
import type { Verdict } from './verdicts.js';
import { WaitingPods, type Telling } from './waiting-pods.js';

export interface ReporterOptions {
  readonly client: Client;
  readonly runtime: Runtime;
  readonly pendingReasons: PendingReasons;
  readonly logger: Logger;
}

const ROUND_MS = 1000;
const PATCHES_AT_ONCE = 16;
const RETRY_MS = { stale: 1000, failed: 30_000 };
const CONTROLLER = 'allot';
const ONLY_METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';

export class ClusterReporter implements Reporter {
  readonly #options: ReporterOptions;
  readonly #counters: ReportCounters;
  readonly #events: EventWriter;
  readonly #waiting: WaitingPods;
  readonly #closing = new AbortController();
  #isTelling = false;

  constructor(options: ReporterOptions) {
    const { client, runtime, pendingReasons, logger } = options;
    this.#options = options;
    this.#counters = new ReportCounters(runtime.registry, logger);
    this.#events = new EventWriter(client, process.env.POD_NAME ?? hostname(), this.#counters);
    this.#waiting = new WaitingPods(runtime, pendingReasons);
  }

  waiting(task: TaskView): void {
    this.#waiting.note(task, performance.now());
    if (!this.#isTelling) void this.#tellWhileAnyWait();
  }

  stoppedWaiting(task: TaskView): void {
    if (task.node !== undefined && task.pod.node === undefined) this.#waiting.hush(task, performance.now());
    else this.#waiting.remove(task);
  }

  bound(task: TaskView, node: string): void {
    const { pod } = task;
    this.#waiting.remove(task);
    this.#events.noteBind();
    const message = `Successfully assigned ${pod.namespace}/${pod.name} to node ${node}`;
    this.podEvent(pod, { type: 'Normal', reason: 'Scheduled', message });
  }

  ended(task: TaskView): void {
    this.#waiting.remove(task);
  }

  podEvent({ uid, name, namespace, managed }: Pod, event: ClusterEvent): void {
    this.#events.add({ kind: 'Pod', uid, name, namespace }, managed?.schedulerName ?? CONTROLLER, event);
  }

  nodeEvent({ uid, name }: Node, event: ClusterEvent): void {
    this.#events.add({ kind: 'Node', uid, name }, CONTROLLER, event);
  }

  configurationRefused(configMap: ConfigMapReference, cause: string): void {
    const message = `The last good configuration stays in force. ${cause}`;
    const event = { type: 'Warning', reason: 'ConfigurationRefused', message } as const;
    this.#events.add({ kind: 'ConfigMap', ...configMap }, CONTROLLER, event);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#events.close();
  }

  async #tellWhileAnyWait(): Promise<void> {
    const { signal } = this.#closing;
    this.#isTelling = true;
    for (;;) {
      await pause(ROUND_MS, signal);
      if (this.#waiting.size === 0 || signal.aborted) break;
      if (!this.#options.runtime.isRunning) continue;
      const tellings = (await this.#waiting.take(performance.now())).values();
      const tellSome = async (): Promise<void> => {
        for (const telling of tellings) await this.#tell(telling);
      };
      await Promise.all(Array.from({ length: PATCHES_AT_ONCE }, tellSome));
    }
    this.#isTelling = false;
  }

  async #tell({ task, verdict, nominatedNode, needsCondition, needsEvent }: Telling): Promise<void> {
    const { pod } = task;
    if (pod.node !== undefined) return;
    if (needsEvent && verdict.event !== undefined) {
      const message = `${verdict.message} More: allot why ${pod.namespace}/${pod.name}`;
      this.podEvent(pod, { ...verdict.event, message });
    }
    if (!needsCondition) return;
    try {
      await patchCondition(this.#options.client, pod, { ...verdict, nominatedNode }, this.#closing.signal);
      this.#counters.count('condition', 'written');
    } catch (error) {
      const isStale = hasStatus(error, 404, 409);
      if (!isStale) this.#counters.fail('condition', error);
      this.#waiting.retry(task, performance.now() + (isStale ? RETRY_MS.stale : RETRY_MS.failed));
    }
  }
}

/** It names a version of the pod that was not bound, so it can never undo what a bind has written. */
export function patchCondition(
  client: Client,
  { namespace, name, resourceVersion, scheduled }: Pod,
  { reason, message, nominatedNode }: Pick<Verdict, 'reason' | 'message'> & { nominatedNode?: string | undefined },
  signal?: AbortSignal,
): Promise<void> {
  const since = scheduled?.status === 'False' ? {} : { lastTransitionTime: new Date() };
  const condition = { type: 'PodScheduled', status: 'False', reason, message, ...since };
  return client.send({
    method: 'PATCH',
    path: resourcePath('v1', 'pods', namespace, name, 'status'),
    contentType: STRATEGIC_PATCH,
    accept: ONLY_METADATA,
    body: {
      metadata: { resourceVersion },
      status: { conditions: [condition], nominatedNodeName: nominatedNode ?? null },
    },
    urgency: 'condition',
    signal,
  });
}
