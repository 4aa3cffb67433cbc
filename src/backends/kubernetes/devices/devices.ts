// The cluster's devices as the filters see them: what the API server has said, and what placed pods are about to take.
import type { DeviceShare, Grant } from '../../../engine/index.js';
import { GPU } from '../../../resources/gpus.js';
import { MultiMap } from '../filters/collections.js';
import type { Node } from '../filters/model.js';
import type { RawPod, RawPodSpec } from '../filters/raw.js';
import { drain, type Wakeups, type Watcher } from '../filters/wakeups.js';
import { deviceIdOf, Inventory, Usage, type RawAllocation, type Touched } from './allocation/index.js';
import { Claims, ClaimState, Consumer, type Plan } from './claims.js';
import { costOf, holdingsIn } from './costs.js';
import { claimUsesOf, CLASS_RESOURCE_PREFIX, extendedClaimName, ExtendedReader, type StoredClaim } from './model.js';
import { chooseDevices, needsOf, type DeviceNeeds } from './needs.js';

/** The topic for any change to a class, or to a device that several nodes reach. */
const EVERY_NODE = {};
/** A new kind of device can alter what any waiting claim costs, so they are all looked at again, but no more often. */
const REVIEW_NEEDS_MS = 100;
const NOTHING_IN_USE = new Usage();

export interface DevicesOptions {
  readonly wakeups: Wakeups;
  readonly nodeNamed: (name: string) => Node | undefined;
  /** What a waiting pod needs may have changed. */
  readonly needsChanged: (consumer: Consumer) => void;
}

export interface DevicesListener {
  nodesChanged(nodes: Touched): void;
  /** Called from a microtask, with those whose state or cost may have changed. */
  changed(claims: readonly ClaimState[], consumers: readonly Consumer[]): void;
}

export class Devices {
  readonly inventory = new Inventory();
  readonly claims = new Claims();
  /** Why the cluster's devices are not known, if they are not. */
  #trouble: string | undefined = undefined;
  readonly #options: DevicesOptions;
  readonly #extended = new ExtendedReader();
  readonly #consumers = new Map<string, Consumer>();
  readonly #waiting = new Set<Consumer>();
  readonly #changedClaims = new Set<ClaimState>();
  readonly #changedConsumers = new Set<Consumer>();
  readonly #followers = new MultiMap<ClaimState, () => void>();
  #listener: DevicesListener | undefined;
  #isFlushDue = false;
  #isReviewDue = false;
  /** Of the inventory, when the waiting pods were last looked at. */
  #reviewedRevision: number | undefined;

  constructor(options: DevicesOptions) {
    this.#options = options;
  }

  get size(): number {
    return this.#consumers.size + this.claims.size;
  }

  /** Whether a pod waits that has claims. */
  get isWanted(): boolean {
    return [...this.#waiting].some(({ uses }) => uses.length > 0);
  }

  listen(listener: DevicesListener): void {
    this.#listener = listener;
  }

  /** Calls back on each change to the claim, until the result is called. */
  follow(claim: ClaimState, listener: () => void): () => void {
    this.#followers.add(claim, listener);
    return () => this.#followers.delete(claim, listener);
  }

  consumer(uid: string): Consumer | undefined {
    return this.#consumers.get(uid);
  }

  setTrouble(trouble: string | undefined): void {
    if (trouble === this.#trouble) return;
    this.#trouble = trouble;
    this.#reviewedRevision = undefined;
    this.inventoryChanged('all');
  }

  /** Call it after each change to the inventory. */
  inventoryChanged(nodes: Touched): void {
    if (nodes === 'all') this.#options.wakeups.announce(EVERY_NODE);
    else for (const node of nodes) this.#options.wakeups.announceNode(node);
    this.#listener?.nodesChanged(nodes);
    if (this.#isReviewDue || this.#reviewedRevision === this.inventory.revision) return;
    this.#isReviewDue = true;
    setTimeout(() => {
      this.#isReviewDue = false;
      this.#reviewedRevision = this.inventory.revision;
      for (const consumer of this.#waiting) if (consumer.uses.length > 0 || namesClass(consumer)) this.#note(consumer);
    }, REVIEW_NEEDS_MS).unref();
  }

  /** A claim's news comes from the watch, or sooner in the answer to a write. What is older than the known is ignored. */
  setClaim(stored: StoredClaim, source: 'watch' | 'answer'): void {
    const claim = this.claims.named(stored.key);
    const lead = Number(stored.resourceVersion) - Number(claim.stored?.resourceVersion ?? -Infinity);
    if (source === 'answer' ? lead <= 0 : claim.isAheadOfWatch && lead < 0) return;
    claim.isAheadOfWatch = source === 'answer';
    if (lead !== 0) this.#replace(claim, stored);
    const owner = this.#consumers.get(stored.owner ?? '');
    if (owner?.extended !== undefined) this.#link(owner);
  }

  removeClaim({ key, uid }: Pick<StoredClaim, 'key' | 'uid'>): void {
    const claim = this.claims.get(key);
    if (claim?.stored?.uid !== uid) return;
    claim.isAheadOfWatch = false;
    this.#replace(claim, undefined);
  }

  /** Undefined for a pod that can need no device. */
  addPod({ metadata = {} }: RawPod, spec: RawPodSpec): Consumer | undefined {
    const extended = this.#extended.read(spec);
    if (extended === undefined && !spec.resourceClaims?.length) return undefined;
    const { uid = '', namespace = '', name = '' } = metadata;
    const consumer = new Consumer(uid, namespace, name, extended);
    this.#consumers.set(uid, consumer);
    return consumer;
  }

  /** Takes any version of an unfinished pod, the first too. */
  setPod(consumer: Consumer, raw: RawPod): void {
    consumer.uses = claimUsesOf(raw);
    consumer.statedExtendedClaim = raw.status?.extendedResourceClaimStatus?.resourceClaimName;
    consumer.isBound = Boolean(raw.spec?.nodeName);
    if (consumer.isBound) this.#waiting.delete(consumer);
    else this.#waiting.add(consumer);
    this.#link(consumer);
  }

  /** Call it when the pod has finished or gone. */
  removePod(consumer: Consumer): void {
    consumer.isOver = true;
    this.#waiting.delete(consumer);
    this.dropIfUnused(consumer);
  }

  /** A pod that is over is kept while it pays for a claim, or its writes are being undone. */
  dropIfUnused(consumer: Consumer): void {
    if (!consumer.isOver || consumer.isBinding || consumer.claims.some(({ payer }) => payer === consumer)) return;
    this.#consumers.delete(consumer.uid);
    this.#setClaimsOf(consumer, []);
  }

  needsOf(consumer: Consumer): DeviceNeeds {
    return needsOf(this.inventory, consumer, this.#trouble);
  }

  refusal(needs: DeviceNeeds, node: Node, mode: 'allocate' | 'vacant', watcher: Watcher): string | undefined {
    if (isForPlugins(needs, node)) return undefined;
    this.#watch(needs, watcher);
    const usage = mode === 'vacant' ? NOTHING_IN_USE : this.claims.usage;
    const choices = chooseDevices(this.inventory, { ...needs, node, usage });
    if (typeof choices === 'string') return choices;
    return choices.length > 0 ? this.#trouble : undefined;
  }

  grant(needs: DeviceNeeds, node: Node, offered: readonly string[]): Grant | null | undefined {
    if (isForPlugins(needs, node)) return undefined;
    const { inventory, claims } = this;
    const choices = chooseDevices(inventory, { ...needs, node, usage: claims.usage, gpus: offered });
    if (typeof choices === 'string') return null;
    const unpaid = needs.claims.filter((claim): claim is ClaimState => claim instanceof ClaimState && !claim.isHeld);
    const cost = costOf([...holdingsIn(inventory, unpaid), ...choices.flatMap(({ holdings }) => holdings)]);
    if (!node.pluginResources.includes(GPU)) return cost.devices.every(({ id }) => offered.includes(id)) ? cost : null;
    const { gpus = 0 } = needs.extended ?? {};
    // Too few are offered only where the node's GPUs are a plain count.
    if (offered.length < gpus) return { devices: [], resources: { ...cost.resources, [GPU]: gpus } };
    return { devices: offered.slice(0, gpus).map((id) => ({ id, share: 1 })), resources: cost.resources };
  }

  assume(uid: string, node: string, gpus: readonly DeviceShare[] | undefined): void {
    const consumer = this.#consumers.get(uid);
    if (consumer === undefined) return;
    if (consumer.node !== undefined) this.claims.lift(consumer);
    consumer.gpus = gpus;
    if (!consumer.isBound && !consumer.isBinding) this.#plan(consumer, node, gpus);
    this.claims.place(consumer, node);
  }

  forget(uid: string, node: string): void {
    const consumer = this.#consumers.get(uid);
    if (consumer?.node === node) this.claims.lift(consumer);
  }

  /** Fixes the devices of a placed pod until `endBinding`. A text says why it cannot have any. */
  beginBinding(consumer: Consumer, node: string): Map<ClaimState, Plan> | string {
    // Trials may have moved its devices about since it was placed, but it can only have the GPUs that it is charged for.
    this.claims.lift(consumer);
    const refusal = this.#plan(consumer, node, consumer.gpus ?? []);
    this.claims.place(consumer, node);
    if (refusal !== undefined) return refusal;
    const plans = new Map<ClaimState, Plan>();
    for (const claim of consumer.claims) {
      claim.plan = claim.allocated;
      if (claim.plan !== undefined) plans.set(claim, claim.plan);
    }
    consumer.isBinding = plans.size > 0;
    return plans;
  }

  endBinding(consumer: Consumer): void {
    consumer.isBinding = false;
    for (const claim of consumer.claims) {
      this.#announceFreed(claim.stored?.allocation ? undefined : claim.plan?.allocation);
      this.claims.recount(claim);
      this.#noteClaim(claim);
    }
    this.dropIfUnused(consumer);
  }

  /** The node that an allocation's devices are local to. */
  homeOf({ nodeSelector, devices }: RawAllocation): string | undefined {
    const named = nodeSelector?.nodeSelectorTerms[0]?.matchFields?.[0]?.values?.[0];
    return named ?? devices?.results?.map((result) => this.inventory.device(deviceIdOf(result))?.node).find(Boolean);
  }

  /** The claim for the pod's extended resources. Only Allot's own can be a waiting pod's. */
  extendedKeyOf({ namespace, name, uid, isBound, statedExtendedClaim }: Consumer): string {
    return `${namespace}/${(isBound ? statedExtendedClaim : undefined) ?? extendedClaimName(name, uid)}`;
  }

  /** Returns why it cannot be done, if it cannot. */
  #plan(consumer: Consumer, nodeName: string, shares: readonly DeviceShare[] | undefined): string | undefined {
    const node = this.#options.nodeNamed(nodeName);
    if (node === undefined) return 'the node has gone';
    const { uses, extended } = consumer;
    if (uses.length === 0 && isForPlugins({ claims: [], extended }, node)) return undefined;
    const claims = consumer.claims.filter(({ key }) => uses.some((use) => use.key === key));
    const gpus = shares?.map(({ id }) => id);
    const choices = chooseDevices(this.inventory, { claims, extended, node, usage: this.claims.usage, gpus });
    if (typeof choices === 'string') return choices;
    for (const choice of choices) {
      const claim = choice.claim ?? this.claims.named(this.extendedKeyOf(consumer));
      claim.plan = choice;
      if (claim.consumers.has(consumer)) continue;
      claim.consumers.add(consumer);
      consumer.claims = [...consumer.claims, claim];
    }
    return undefined;
  }

  #link(consumer: Consumer): void {
    if (this.claims.size + consumer.uses.length === 0 && consumer.statedExtendedClaim === undefined) return;
    const keys = new Set(consumer.uses.flatMap(({ key }) => key ?? []));
    if (consumer.extended !== undefined) {
      const key = this.extendedKeyOf(consumer);
      if (this.claims.get(key) !== undefined || consumer.statedExtendedClaim !== undefined) keys.add(key);
    }
    if (keys.size === consumer.claims.length && consumer.claims.every(({ key }) => keys.has(key))) return;
    this.#setClaimsOf(
      consumer,
      Array.from(keys, (key) => this.claims.named(key)),
    );
  }

  #setClaimsOf(consumer: Consumer, claims: readonly ClaimState[]): void {
    const all = new Set([...consumer.claims, ...claims]);
    consumer.claims = claims;
    for (const claim of all) {
      if (claims.includes(claim)) claim.consumers.add(consumer);
      else {
        claim.consumers.delete(consumer);
        if (claim.payer === consumer) claim.payer = undefined;
      }
      this.claims.recount(claim);
      this.#noteClaim(claim);
    }
  }

  #replace(claim: ClaimState, stored: StoredClaim | undefined): void {
    const before = claim.stored?.allocation;
    claim.stored = stored;
    this.claims.recount(claim);
    if (stored?.allocation === undefined) this.#announceFreed(before);
    this.#noteClaim(claim);
    for (const listener of this.#followers.get(claim)) listener();
  }

  #watch({ claims }: DeviceNeeds, watcher: Watcher): void {
    watcher.watch(EVERY_NODE);
    for (const claim of claims) if (claim instanceof ClaimState) watcher.watch(claim);
  }

  #announceFreed(allocation: RawAllocation | undefined): void {
    const { wakeups } = this.#options;
    for (const result of allocation?.devices?.results ?? []) {
      const node = this.inventory.device(deviceIdOf(result))?.node;
      if (node === undefined) wakeups.announce(EVERY_NODE);
      else wakeups.announceNode(node);
    }
  }

  #noteClaim(claim: ClaimState): void {
    this.#options.wakeups.announce(claim);
    this.#changedClaims.add(claim);
    this.#flushSoon();
  }

  #note(consumer: Consumer): void {
    this.#changedConsumers.add(consumer);
    this.#flushSoon();
  }

  #flushSoon(): void {
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    queueMicrotask(() => {
      this.#isFlushDue = false;
      const claims = drain(this.#changedClaims);
      for (const claim of claims) for (const consumer of claim.consumers) this.#changedConsumers.add(consumer);
      const consumers = drain(this.#changedConsumers);
      for (const each of consumers) if (this.#waiting.has(each)) this.#options.needsChanged(each);
      this.#listener?.changed(claims, consumers);
    });
  }
}

const namesClass = ({ extended }: Consumer): boolean =>
  extended?.names.some((name) => name.startsWith(CLASS_RESOURCE_PREFIX)) === true;

/** Whether the node's device plugins serve all that is needed. */
function isForPlugins(
  { claims, extended }: Pick<DeviceNeeds, 'claims' | 'extended'>,
  { pluginResources }: Node,
): boolean {
  return claims.length === 0 && extended?.names.every((name) => pluginResources.includes(name)) !== false;
}
