// The scheduler's writes to the API server, each carried through to a known outcome.
import type { V1Pod } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { ApiError, hasStatus, messageOf, pause, resourcePath, STRATEGIC_PATCH } from '../client/index.js';
import type { ApiRequest, Client } from '../client/index.js';
import type { Labels, Pod } from '../cluster/model.js';
import { ANNOTATIONS, BINDING_NOTES, CANCELLED_CONDITION, isBranchId } from '../conventions/index.js';
import type { ClaimState, Consumer } from '../devices/claims.js';
import type { ClaimBinding, ClaimWrites } from '../devices/index.js';
import type { RawPod } from '../filters/raw.js';
import { delayAfter } from './delays.js';
import type { Actions, BindFailure, BindOutcome, BindOptions, CreateFailure } from './ports.js';
import type { Stop } from './stop.js';

/** For a server that fails or does not answer. The room is held meanwhile, so not for long. */
const MOST_BIND_ATTEMPTS = 3;
const GONE: BindOutcome = { kind: 'gone' };

const isRefusal = (error: unknown): boolean => hasStatus(error, 400, 403, 404, 409, 422);

export interface WritesOptions {
  readonly client: Client;
  readonly logger: Logger;
  /** Resolves once the pod's claims are bound, and returns nothing if it has none. */
  readonly bindVolumes: (pod: Pod, stop: Stop) => Promise<void> | undefined;
  readonly claims: ClaimWrites;
}

export class Writes implements Actions {
  readonly #options: WritesOptions;

  constructor(options: WritesOptions) {
    this.#options = options;
  }

  bind(pod: Pod, node: string, stop: Stop, options: BindOptions): Promise<BindOutcome> {
    const claims = this.#options.claims.begin(pod.uid, node);
    if (claims === undefined) return this.#bind(pod, node, stop, options);
    if (typeof claims === 'string') return Promise.resolve(failure('binding', node, stop, new Error(claims)));
    return this.#bindWithClaims(claims, pod, node, stop, options).finally(() => claims.end());
  }

  freeClaim(claim: ClaimState, pods: readonly Consumer[], isDue: () => boolean): Promise<void> {
    return this.#options.claims.withdraw(claim, pods, isDue);
  }

  /** The claims are written before a gang's permit is asked for, so a claim that fails costs the gang no pod. */
  async #bindWithClaims(
    claims: ClaimBinding,
    pod: Pod,
    node: string,
    stop: Stop,
    options: BindOptions,
  ): Promise<BindOutcome> {
    const outcome = await claims.reserve(stop.signal).then(
      () => this.#bind(pod, node, stop, options),
      (error: unknown) => failure('binding', node, stop, error),
    );
    if (outcome.kind === 'failed' && pod.node === undefined) await claims.undo();
    return outcome;
  }

  async #bind(pod: Pod, node: string, stop: Stop, { timeLimitMs, permit }: BindOptions): Promise<BindOutcome> {
    try {
      await this.#options.bindVolumes(pod, stop);
    } catch (error) {
      return failure('volumes', node, stop, error);
    }
    let annotations: Labels | undefined;
    if (timeLimitMs !== undefined) annotations = { [BINDING_NOTES.grantedSeconds]: String(timeLimitMs / 1000) };
    const id = pod.managed?.applicationId ?? '';
    if (isBranchId(id)) annotations = { ...annotations, [BINDING_NOTES.application]: id };
    // The queue may be its PodGroup's, which can be edited or deleted before a later leader reads it.
    const { gang, queue } = pod.managed ?? {};
    if (gang?.api === 'volcano' && queue) annotations = { ...annotations, [ANNOTATIONS.queue]: queue };
    if (permit !== undefined) {
      const obstacle = await this.#sendBinding(pod, node, stop, { dryRun: 'All' });
      if (obstacle !== undefined) return obstacle;
      const ofGang = await permit();
      if (ofGang === undefined) return { kind: 'failed', stage: 'binding', node, message: 'its gang was undone' };
      annotations = { ...annotations, ...ofGang };
    }
    return (await this.#sendBinding(pod, node, stop, { annotations })) ?? { kind: 'bound', node };
  }

  /** Resolves to nothing if the API server accepts it. The server copies a binding's annotations to the pod. */
  async #sendBinding(
    pod: Pod,
    node: string,
    stop: Stop,
    { dryRun, annotations }: { readonly dryRun?: 'All'; readonly annotations?: Labels },
  ): Promise<BindOutcome | undefined> {
    const { client } = this.#options;
    const body = {
      apiVersion: 'v1',
      kind: 'Binding',
      metadata: { name: pod.name, uid: pod.uid, annotations },
      target: { kind: 'Node', name: node },
    };
    for (let attempt = 1; ; attempt++) {
      try {
        // Once it is sent, only its answer can say where the pod is, so it is not cut short.
        await client.send({
          method: 'POST',
          path: pathOf(pod, 'binding'),
          query: { dryRun },
          body,
          unlessAborted: stop,
        });
        return undefined;
      } catch (error) {
        const isPassing = error instanceof ApiError && (error.status === 0 || error.mayHaveHappened);
        const isInDoubt = attempt > 1 || hasStatus(error, 404, 409) || (isPassing && error.mayHaveHappened);
        const found = isInDoubt ? await this.#settle(pod) : undefined;
        if (found !== undefined) return found;
        if (!isPassing || attempt === MOST_BIND_ATTEMPTS || stop.aborted) return failure('binding', node, stop, error);
        await pause(delayAfter(attempt), stop.signal);
      }
    }
  }

  /** Reads the pod, for as long as that takes. Resolves to nothing if it is still waiting for a node. */
  async #settle(pod: Pod): Promise<BindOutcome | undefined> {
    const { client } = this.#options;
    for (let failures = 1; !pod.isDeleted && !client.closing.aborted; failures++) {
      if (pod.node !== undefined) return { kind: 'bound', node: pod.node };
      try {
        const { metadata, spec } = await client.request<V1Pod>({ path: pathOf(pod) });
        if (metadata?.uid !== pod.uid) return GONE;
        if (spec?.nodeName) return { kind: 'bound', node: spec.nodeName };
        return metadata.deletionTimestamp === undefined ? undefined : GONE;
      } catch (error) {
        if (hasStatus(error, 404)) return GONE;
        // Room is held until this is known, so the wait stays short.
        await pause(delayAfter(Math.min(failures, 2)), client.closing);
      }
    }
    return GONE;
  }

  async delete(pod: Pod, disruption: string | undefined, signal: AbortSignal, graceMs?: number): Promise<void> {
    if (disruption !== undefined) {
      await this.#mark(pod, conditionOf('DisruptionTarget', 'PreemptionByScheduler', disruption), signal);
    }
    // With 0, the API server would drop the pod without waiting for its kubelet.
    const gracePeriodSeconds = graceMs === undefined ? undefined : Math.max(1, Math.ceil(graceMs / 1000));
    const body = { preconditions: { uid: pod.uid }, gracePeriodSeconds };
    const request: ApiRequest = { method: 'DELETE', path: pathOf(pod), body };
    await this.#sendUntilFinal('delete', pod, request, (error) => hasStatus(error, 404, 409), signal);
  }

  async cancel(pod: Pod, signal: AbortSignal): Promise<void> {
    const message = 'Its task was cancelled';
    const condition = conditionOf(CANCELLED_CONDITION, 'Cancelled', message);
    if (pod.node !== undefined) {
      await this.#mark(pod, condition, signal);
      return this.delete(pod, undefined, signal);
    }
    const request = statusPatch(pod, { phase: 'Failed', reason: 'Cancelled', message, conditions: [condition] });
    await this.#sendUntilFinal('cancel', pod, request, (error) => hasStatus(error, 404), signal);
  }

  /** Call it before deleting a pod. A refusal does not save the pod, whose room may have been promised. */
  async #mark(pod: Pod, condition: object, signal: AbortSignal): Promise<void> {
    await this.#sendUntilFinal('mark', pod, statusPatch(pod, { conditions: [condition] }), isRefusal, signal);
    // A Job takes a pod that answers TERM by exiting with 0 for a success, and never runs its task again. The kubelet
    // reports a pod that is past its deadline as failed, whatever its exit code.
    if (pod.owner?.kind === 'Job' && pod.phase === 'Running') await this.setDeadline(pod, 1, signal);
  }

  async annotate(pod: Pod, annotations: Readonly<Record<string, string | null>>, signal: AbortSignal): Promise<void> {
    const body = { metadata: { uid: pod.uid, annotations } };
    await this.#sendUntilFinal('annotate', pod, { method: 'PATCH', path: pathOf(pod), body }, isRefusal, signal);
  }

  setDeadline(pod: Pod, activeDeadlineSeconds: number, signal: AbortSignal): Promise<boolean> {
    const body = { metadata: { uid: pod.uid }, spec: { activeDeadlineSeconds } };
    return this.#sendUntilFinal('time out', pod, { method: 'PATCH', path: pathOf(pod), body }, isRefusal, signal);
  }

  async fail(pod: Pod, reason: string, message: string, signal: AbortSignal): Promise<void> {
    const request = statusPatch(pod, { phase: 'Failed', reason, message });
    await this.#sendUntilFinal('fail', pod, request, (error) => hasStatus(error, 404), signal);
  }

  async create(namespace: string, pod: RawPod): Promise<CreateFailure | undefined> {
    try {
      await this.#options.client.send({ method: 'POST', path: resourcePath('v1', 'pods', namespace), body: pod });
      return undefined;
    } catch (error) {
      if (hasStatus(error, 409) && error.reason === 'AlreadyExists') return undefined;
      const kind = hasStatus(error, 400, 413, 422) ? 'invalid' : hasStatus(error, 403, 404) ? 'denied' : 'unknown';
      return { kind, message: messageOf(error) };
    }
  }

  /** Resolves to whether it was done. */
  async #sendUntilFinal(
    verb: string,
    pod: Pod,
    request: ApiRequest,
    isFinal: (error: unknown) => boolean,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { client, logger } = this.#options;
    for (let failures = 1; !signal.aborted && !pod.isDeleted; failures++) {
      try {
        await client.send({ ...request, unlessAborted: signal });
        return true;
      } catch (error) {
        if (isFinal(error)) return false;
        if (failures === 2) {
          logger.warn({ pod: `${pod.namespace}/${pod.name}`, cause: messageOf(error) }, `cannot ${verb} a pod yet`);
        }
        await pause(delayAfter(failures), signal);
      }
    }
    return false;
  }
}

function failure(stage: BindFailure['stage'], node: string, stop: Stop, error: unknown): BindOutcome {
  return { kind: 'failed', stage, node, message: stop.aborted ? 'the node was removed' : messageOf(error) };
}

function conditionOf(type: string, reason: string, message: string): object {
  return { type, status: 'True', reason, message, lastTransitionTime: new Date() };
}

function pathOf({ namespace, name }: Pod, subresource?: string): string {
  return resourcePath('v1', 'pods', namespace, name, subresource);
}

/** The UID keeps it from a later pod of the same name. */
function statusPatch(pod: Pod, status: object): ApiRequest {
  const body = { metadata: { uid: pod.uid }, status };
  return { method: 'PATCH', path: pathOf(pod, 'status'), contentType: STRATEGIC_PATCH, body };
}
