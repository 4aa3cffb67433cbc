// Writes a placed pod's devices to its claims before the pod is bound, and takes them back if it is not.
import { isDeepStrictEqual } from 'node:util';
import { onAbort } from '../client/aborts.js';
import { hasStatus, messageOf, pause, resourcePath } from '../client/index.js';
import type { ApiRequest, Client } from '../client/index.js';
import type { RawPod } from '../filters/raw.js';
import { delayAfter } from '../scheduling/delays.js';
import { deviceIdOf, type ExtendedClaim, type RawAllocation, type RawResult } from './allocation/index.js';
import type { ClaimState, Consumer, Plan } from './claims.js';
import type { Devices } from './devices.js';
import { claimOf, DRA_API, EXTENDED_CLAIM_ANNOTATION, FINALIZER } from './model.js';
import type { RawResourceClaim, StoredClaim } from './model.js';

/** A write is refused if the claim has changed meanwhile. It is then tried on the newer version. */
const MOST_CONFLICTS = 10;

/** The claims of one pod, from when it is placed until its bind has an outcome. */
export interface ClaimBinding {
  /** Resolves once each claim is allocated and reserved for the pod, and its devices are ready. */
  reserve(signal: AbortSignal): Promise<void>;
  /** Call it only if the pod is known not to be bound. It never rejects. */
  undo(): Promise<void>;
  end(): void;
}

export interface ClaimWritesOptions {
  readonly client: Client;
  readonly devices: Devices;
  /** How long a driver may take to meet the binding conditions of its devices. */
  readonly timeoutMs: number;
}

export class ClaimWrites {
  readonly #client: Client;
  readonly #devices: Devices;
  readonly #timeoutMs: number;

  constructor({ client, devices, timeoutMs }: ClaimWritesOptions) {
    this.#client = client;
    this.#devices = devices;
    this.#timeoutMs = timeoutMs;
  }

  /** Undefined if the pod needs no claim on that node. A text says why it cannot be bound there. */
  begin(uid: string, node: string): ClaimBinding | string | undefined {
    const consumer = this.#devices.consumer(uid);
    if (consumer === undefined) return undefined;
    const plans = this.#devices.beginBinding(consumer, node);
    if (typeof plans === 'string') return plans;
    if (plans.size === 0) return undefined;
    const claims = [...plans.keys()];
    return {
      reserve: async (signal) => {
        for (const [claim, plan] of plans) {
          await inTurn(claim, () => this.#reserve(claim, plan, consumer, signal)).catch((error: unknown) => {
            throw new Error(`resource claim ${claim.name}: ${messageOf(error)}`, { cause: error });
          });
        }
        await this.#untilReady(claims, signal);
      },
      undo: async () => {
        await Promise.all(claims.map((claim) => this.withdraw(claim, [consumer])));
      },
      end: () => this.#devices.endBinding(consumer),
    };
  }

  /**
   * Takes pods that do not run out of the claim or, given none, its owner. It frees the devices unless others have them,
   * and deletes a claim that Allot made for one of those pods. It tries for as long as that takes, since a write whose
   * answer was lost could otherwise still give away devices that count as free.
   */
  async withdraw(claim: ClaimState, consumers: readonly Consumer[], isDue = (): boolean => true): Promise<void> {
    const { closing, logger } = this.#client;
    await inTurn(claim, async () => {
      for (let failures = 1; !closing.aborted && isDue(); failures++) {
        const known = claim.stored;
        try {
          await this.#withdraw(claim, consumers);
          return;
        } catch (error) {
          if (hasStatus(error, 404)) {
            // The watch may never tell of a claim that came and went while it was interrupted.
            if (known !== undefined) this.#devices.removeClaim(known);
            return;
          }
          const isFinal = hasStatus(error, 400, 403, 422);
          if (isFinal || failures === 2) {
            logger?.warn({ claim: claim.key, cause: messageOf(error) }, 'cannot free a resource claim');
          }
          if (isFinal) return;
          if (!hasStatus(error, 409) || failures > MOST_CONFLICTS)
            await pause(delayAfter(Math.min(failures, 2)), closing);
        }
      }
    });
  }

  async #reserve(claim: ClaimState, plan: Plan, consumer: Consumer, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { extended } = plan;
    let stored = extended === undefined ? claim.stored : await this.#create(claim, extended, consumer);
    for (let conflicts = 0; ; conflicts++) {
      if (stored === undefined || stored.isTerminating) throw new Error('it has been deleted');
      if (stored.spec.key !== plan.spec.key && extended === undefined) throw new Error('it has been replaced');
      if (!isDeepStrictEqual(takenBy(stored.allocation ?? plan.allocation), takenBy(plan.allocation))) {
        throw new Error('it has been given other devices meanwhile');
      }
      try {
        await this.#allocate(stored, plan.allocation, consumer);
        break;
      } catch (error) {
        if (!hasStatus(error, 409) || conflicts === MOST_CONFLICTS) throw error;
        stored = await this.#send({ path: pathOf(claim) });
      }
    }
    if (extended === undefined) return;
    const { requestMappings } = extended;
    const { status } = await this.#setExtendedStatus(consumer, { resourceClaimName: claim.name, requestMappings });
    // The kubelet would start the pod without its devices.
    if (!status?.extendedResourceClaimStatus) throw new Error('the cluster has the feature DRAExtendedResource off');
  }

  /** The status is written even if it looks right already, since only that proves that what is known is not stale. */
  async #allocate(known: StoredClaim, planned: RawAllocation, { name, uid }: Consumer): Promise<void> {
    const needsFinalizer = known.allocation === undefined && !known.finalizers.includes(FINALIZER);
    const stored = needsFinalizer ? await this.#setFinalizers(known, [...known.finalizers, FINALIZER]) : known;
    const isReserved = stored.reservedFor.some((each) => each.uid === uid);
    const reservedFor = isReserved ? stored.reservedFor : [...stored.reservedFor, { resource: 'pods', name, uid }];
    const hasConditions = resultsOf(planned).some(({ bindingConditions }) => bindingConditions?.length);
    const allocationTimestamp = hasConditions ? new Date().toISOString() : undefined;
    const allocation = stored.allocation === undefined ? { ...planned, allocationTimestamp } : undefined;
    await this.#setStatus(stored, { allocation, reservedFor });
  }

  async #withdraw(claim: ClaimState, consumers: readonly Consumer[]): Promise<void> {
    const owner = consumers.find((each) => each.extended && this.#devices.extendedKeyOf(each) === claim.key);
    if (owner !== undefined && !owner.isOver) {
      await this.#setExtendedStatus(owner, null).catch((error: unknown) => {
        if (!hasStatus(error, 404, 422)) throw error;
      });
    }
    let stored = await this.#send({ path: pathOf(claim) });
    const leaving = consumers.length > 0 ? consumers.map(({ uid }) => uid) : [stored.owner];
    const reservedFor = stored.reservedFor.filter(({ uid }) => !leaving.includes(uid));
    // An allocation without the finalizer was made by hand, and is nobody else's to clear.
    const isFreed = reservedFor.length === 0 && stored.finalizers.includes(FINALIZER);
    if (isFreed && stored.allocation !== undefined) {
      stored = await this.#setStatus(stored, { allocation: null, reservedFor: null, devices: null });
    } else if (reservedFor.length < stored.reservedFor.length) stored = await this.#setStatus(stored, { reservedFor });
    // This changes its version too, so that no write that is still on its way can take effect.
    if (isFreed)
      await this.#setFinalizers(
        stored,
        stored.finalizers.filter((name) => name !== FINALIZER),
      );
    if (!stored.isOwn || !leaving.includes(stored.owner)) return;
    await this.#client.send({ method: 'DELETE', path: pathOf(claim), body: { preconditions: { uid: stored.uid } } });
  }

  #create(claim: ClaimState, { spec }: ExtendedClaim, { namespace, name, uid }: Consumer): Promise<StoredClaim> {
    const metadata = {
      name: claim.name,
      annotations: { [EXTENDED_CLAIM_ANNOTATION]: 'true' },
      finalizers: [FINALIZER],
      ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name, uid, controller: true }],
    };
    const body = { apiVersion: DRA_API, kind: 'ResourceClaim', metadata, spec };
    return this.#send({ method: 'POST', path: resourcePath(DRA_API, 'resourceclaims', namespace), body });
  }

  #setExtendedStatus({ namespace, name, uid }: Consumer, extendedResourceClaimStatus: object | null): Promise<RawPod> {
    const body = { metadata: { uid }, status: { extendedResourceClaimStatus } };
    return this.#client.request({ method: 'PATCH', path: resourcePath('v1', 'pods', namespace, name, 'status'), body });
  }

  #setFinalizers(stored: StoredClaim, finalizers: readonly string[]): Promise<StoredClaim> {
    const body = { metadata: { resourceVersion: stored.resourceVersion, finalizers } };
    return this.#send({ method: 'PATCH', path: pathOf(stored), body });
  }

  #setStatus(stored: StoredClaim, status: object): Promise<StoredClaim> {
    const body = { metadata: { resourceVersion: stored.resourceVersion }, status };
    return this.#send({ method: 'PATCH', path: pathOf(stored, 'status'), body });
  }

  /** The answer counts at once, so that the devices are never free between the plan and the watch's news. */
  async #send(request: ApiRequest): Promise<StoredClaim> {
    const stored = claimOf(await this.#client.request<RawResourceClaim>(request));
    // The watch may have told of its deletion already.
    const isKnown = request.method === 'POST' || this.#devices.claims.get(stored.key)?.stored?.uid === stored.uid;
    if (isKnown) this.#devices.setClaim(stored, 'answer');
    return stored;
  }

  async #untilReady(claims: readonly ClaimState[], signal: AbortSignal): Promise<void> {
    const deadline = performance.now() + this.#timeoutMs;
    for (let late = claims.find(isUnready); late !== undefined; late = claims.find(isUnready)) {
      signal.throwIfAborted();
      if (performance.now() >= deadline) {
        throw new Error(`the devices of resource claim ${late.name} were not ready within ${this.#timeoutMs / 1000} s`);
      }
      const change = new AbortController();
      const wake = (): void => change.abort();
      const stops = [onAbort(signal, wake), ...claims.map((claim) => this.#devices.follow(claim, wake))];
      await pause(Math.min(deadline - performance.now(), 2 ** 31 - 1), change.signal);
      for (const stop of stops) stop();
    }
  }
}

function inTurn(claim: ClaimState, write: () => Promise<void>): Promise<void> {
  const done = (claim.writing ?? Promise.resolve()).then(write);
  claim.writing = done.catch(() => undefined);
  return done;
}

function pathOf({ key }: { readonly key: string }, subresource?: string): string {
  const [namespace, name] = key.split('/');
  return resourcePath(DRA_API, 'resourceclaims', namespace, name, subresource);
}

const resultsOf = ({ devices }: RawAllocation): readonly RawResult[] => devices?.results ?? [];

const takenBy = (allocation: RawAllocation): string[] =>
  resultsOf(allocation).map((result) => `${result.request} ${deviceIdOf(result)} ${result.shareID ?? ''}`);

/** Whether a driver has yet to meet a device's binding conditions. Throws if it never will. */
function isUnready({ name, stored }: ClaimState): boolean {
  if (stored?.allocation === undefined) throw new Error(`resource claim ${name} has lost its devices`);
  const unready = resultsOf(stored.allocation).filter((result) => {
    const { bindingConditions = [], bindingFailureConditions = [] } = result;
    const status = stored.devices.find(
      (each) => deviceIdOf(each) === deviceIdOf(result) && each.shareID === result.shareID,
    );
    const met = status?.conditions?.filter((each) => each.status === 'True') ?? [];
    const failure = met.find(({ type }) => bindingFailureConditions.includes(type));
    if (failure !== undefined)
      throw new Error(`device ${result.device} of resource claim ${name} reports ${failure.type}`);
    return bindingConditions.some((wanted) => met.every(({ type }) => type !== wanted));
  });
  return unready.length > 0;
}
