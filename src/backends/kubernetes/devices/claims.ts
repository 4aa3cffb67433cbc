// Which devices are in use: by the claims that the API server has, and by those that placed pods are about to be given.
import type { DeviceShare } from '../../../engine/index.js';
import { NONE } from '../filters/collections.js';
import { Usage, type Claim, type ExtendedClaim, type RawAllocation } from './allocation/index.js';
import { FINALIZER, type ClaimUse, type ExtendedRequests, type StoredClaim } from './model.js';

/** A claim's spec, and the devices that it has or is to get. */
export interface Plan {
  readonly spec: Claim;
  readonly allocation: RawAllocation;
  /** Set if the claim stands for a pod's extended resources, and so must be created first. */
  readonly extended?: ExtendedClaim | undefined;
}

/** A pod that has claims, or requests extended resources. */
export class Consumer {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly extended: ExtendedRequests | undefined;
  uses: readonly ClaimUse[] = NONE;
  /** The claim for its extended resources, as its status names it. */
  statedExtendedClaim: string | undefined = undefined;
  /** Those that it uses, with the one for its extended resources if that exists. */
  claims: readonly ClaimState[] = NONE;
  /** Where the engine has it. */
  node: string | undefined = undefined;
  /** The GPUs that the engine has given it there. */
  gpus: readonly DeviceShare[] | undefined = undefined;
  isBinding = false;
  isBound = false;
  isOver = false;

  constructor(uid: string, namespace: string, name: string, extended: ExtendedRequests | undefined) {
    this.uid = uid;
    this.namespace = namespace;
    this.name = name;
    this.extended = extended;
  }
}

/** All that is known under one claim's name, whether or not the claim exists. */
export class ClaimState {
  /** `namespace/name`. */
  readonly key: string;
  stored: StoredClaim | undefined = undefined;
  /** Whether `stored` is the answer to a write that the watch has not reached. */
  isAheadOfWatch = false;
  /** It lasts while a pod that it was made for is placed and not yet bound. */
  plan: Plan | undefined = undefined;
  readonly consumers = new Set<Consumer>();
  /** The one pod that its devices are charged to. */
  payer: Consumer | undefined = undefined;
  /** What it has in the usage. */
  counted: RawAllocation | undefined = undefined;
  /** Its writes go one after another, and this is the last. */
  writing: Promise<unknown> | undefined = undefined;

  constructor(key: string) {
    this.key = key;
  }

  get name(): string {
    return this.key.slice(this.key.indexOf('/') + 1);
  }

  get allocated(): Plan | undefined {
    const { stored } = this;
    return stored?.allocation === undefined ? this.plan : (stored as Plan);
  }

  /** Whether the engine has placed one of its pods. */
  get isHeld(): boolean {
    return this.has(({ node }) => node !== undefined);
  }

  has(test: (consumer: Consumer) => boolean): boolean {
    for (const consumer of this.consumers) if (test(consumer)) return true;
    return false;
  }

  /** Whether the controller manager would free its devices once the pods with these UIDs had gone. */
  isFreedWithout(isGone: (uid: string) => boolean): boolean {
    const { stored } = this;
    if (stored?.allocation === undefined) return true;
    return stored.finalizers.includes(FINALIZER) && stored.reservedFor.every(({ uid }) => isGone(uid));
  }
}

export class Claims {
  readonly usage = new Usage();
  readonly #states = new Map<string, ClaimState>();
  /** By UID, the running pods that the engine has taken off their nodes in this step, as it does to try victims. */
  readonly #lifted = new Map<string, Consumer>();

  get size(): number {
    return this.#states.size;
  }

  get(key: string): ClaimState | undefined {
    return this.#states.get(key);
  }

  values(): Iterable<ClaimState> {
    return this.#states.values();
  }

  named(key: string): ClaimState {
    const claim = this.#states.get(key) ?? new ClaimState(key);
    this.#states.set(key, claim);
    return claim;
  }

  /** Call it after any change to the claim, or to where its pods are. */
  recount(claim: ClaimState): void {
    const { stored, consumers, counted } = claim;
    const isPlanned = ({ node, isBinding, isBound }: Consumer): boolean =>
      isBinding || (node !== undefined && !isBound);
    if (claim.plan !== undefined && !claim.has(isPlanned)) claim.plan = undefined;
    const allocation = this.#isVacated(claim) ? undefined : claim.allocated?.allocation;
    if (allocation !== counted) {
      if (counted !== undefined) this.usage.remove(counted);
      if (allocation !== undefined) this.usage.add(allocation);
      claim.counted = allocation;
    }
    if (stored === undefined && consumers.size === 0 && this.get(claim.key) === claim) this.#states.delete(claim.key);
  }

  place(consumer: Consumer, node: string): void {
    consumer.node = node;
    this.#lifted.delete(consumer.uid);
    for (const claim of consumer.claims) this.recount(claim);
  }

  lift(consumer: Consumer): void {
    consumer.node = undefined;
    if ((consumer.isBound || consumer.isBinding) && consumer.claims.length > 0)
      this.#lifted.set(consumer.uid, consumer);
    for (const claim of consumer.claims) this.recount(claim);
  }

  /** A trial puts back what it lifts. So these pods have really left, and their claims stay busy until they are freed. */
  confirmDepartures(): void {
    if (this.#lifted.size === 0) return;
    const departed = [...this.#lifted.values()];
    this.#lifted.clear();
    for (const { claims } of departed) for (const claim of claims) this.recount(claim);
  }

  #isVacated(claim: ClaimState): boolean {
    const isLifted = (uid: string): boolean => this.#lifted.has(uid);
    return (
      this.#lifted.size > 0 && !claim.isHeld && claim.has(({ uid }) => isLifted(uid)) && claim.isFreedWithout(isLifted)
    );
  }
}
