// The cluster's storage as the filters see it: what the API server has said, and what placed pods are about to take.
import { addTo, MultiMap, type Sign } from '../filters/collections.js';
import type { Wakeups } from '../filters/wakeups.js';
import type { Attachment, Capacity, Choice, Claim, Limits, PodVolumes, StorageClass, Volume } from './model.js';
import { ReachIndex } from './reach.js';

/** The topic for any change to a class or driver. The others are the names of claims, volumes, classes, disks and nodes. */
export const SETUP = {};

/** Each `replace` takes an object's previous and present state; either may be absent. */
export class Storage {
  readonly claims = new Map<string, Claim>();
  readonly volumes = new Map<string, Volume>();
  readonly classes = new Map<string, StorageClass>();
  /** The volumes that any claim could get. */
  readonly free = new ReachIndex<Volume>();
  /** By the key of the claim that their `claimRef` names. */
  readonly earmarked = new MultiMap<string, Volume>();
  readonly capacities = new ReachIndex<Capacity>();
  readonly driversWithCapacity = new Set<string>();
  /** By node, and then by driver. */
  readonly limits = new Map<string, ReadonlyMap<string, number>>();
  readonly attachments = new MultiMap<string, Attachment>();
  /** What the pods on each node use. */
  readonly usedOn = new MultiMap<string, PodVolumes>();
  /** By claim: how many pods use it on each node. */
  readonly users = new Map<string, Map<string, number>>();
  /** By claim. Pods that share a claim share its choice. */
  readonly choices = new Map<string, { readonly choice: Choice; holders: number }>();
  readonly chosenVolumes = new Map<string, number>();
  /** Goes up when `free` changes. */
  freeVersion = 0;
  readonly #followers = new MultiMap<string, () => void>();
  readonly #wakeups: Wakeups;
  readonly #hasNode: (name: string) => boolean;

  constructor(wakeups: Wakeups, hasNode: (name: string) => boolean) {
    this.#wakeups = wakeups;
    this.#hasNode = hasNode;
  }

  /** The node that a volume is being made for. One that has gone would keep the claim's pods waiting for ever. */
  selectedNodeOf({ selectedNode }: Claim): string | undefined {
    return selectedNode !== undefined && this.#hasNode(selectedNode) ? selectedNode : undefined;
  }

  /** Calls back on each change to the claim or volume of that name, until the result is called. */
  follow(name: string, listener: () => void): () => void {
    this.#followers.add(name, listener);
    return () => this.#followers.delete(name, listener);
  }

  replaceClaim(previous: Claim | undefined, claim: Claim | undefined): void {
    if (previous !== undefined) this.claims.delete(previous.key);
    if (claim !== undefined) this.claims.set(claim.key, claim);
    this.#claimChanged((claim ?? previous)?.key);
  }

  replaceVolume(previous: Volume | undefined, volume: Volume | undefined): void {
    if (previous !== undefined) this.#countVolume(previous, -1);
    if (volume !== undefined) this.#countVolume(volume, 1);
    for (const each of [previous, volume]) {
      if (each === undefined) continue;
      this.#changed(each.name);
      this.#claimChanged(each.claim?.key);
    }
    if (volume !== undefined && isFree(volume)) this.#wakeups.announce(volume.className);
  }

  replaceClass(previous: StorageClass | undefined, storageClass: StorageClass | undefined): void {
    if (previous !== undefined) this.classes.delete(previous.name);
    if (storageClass !== undefined) this.classes.set(storageClass.name, storageClass);
    this.#wakeups.announce(SETUP);
  }

  replaceCapacity(previous: Capacity | undefined, capacity: Capacity | undefined): void {
    if (previous !== undefined) this.capacities.count(previous, -1);
    if (capacity === undefined) return;
    this.capacities.count(capacity, 1);
    this.#wakeups.announce(capacity.className);
  }

  replaceAttachment(previous: Attachment | undefined, attachment: Attachment | undefined): void {
    if (attachment !== undefined) this.attachments.add(attachment.node, attachment);
    if (previous === undefined) return;
    this.attachments.delete(previous.node, previous);
    if (attachment === undefined) this.#wakeups.announceNode(previous.node);
  }

  /** For the drivers that report their capacity. */
  replaceDriver(previous: string | undefined, driver: string | undefined): void {
    if (previous !== undefined) this.driversWithCapacity.delete(previous);
    if (driver !== undefined) this.driversWithCapacity.add(driver);
    this.#wakeups.announce(SETUP);
  }

  replaceLimits(previous: Limits | undefined, limits: Limits | undefined): void {
    if (previous !== undefined) this.limits.delete(previous.node);
    if (limits !== undefined) this.limits.set(limits.node, limits.byDriver);
    if (previous !== undefined) this.#wakeups.announceNode(previous.node);
  }

  /** Counts a pod onto its node, or off it. */
  count(volumes: PodVolumes, choices: readonly Choice[], node: string, sign: Sign): void {
    this.usedOn.count(node, volumes, sign);
    for (const { key } of volumes.claims) {
      const nodes = this.users.get(key) ?? new Map<string, number>();
      addTo(nodes, node, sign);
      if (nodes.size > 0) this.users.set(key, nodes);
      else this.users.delete(key);
    }
    for (const choice of choices) {
      const held = this.choices.get(choice.claim.key) ?? { choice, holders: 0 };
      held.holders += sign;
      if (held.holders > 0) this.choices.set(choice.claim.key, held);
      else this.choices.delete(choice.claim.key);
      if (choice.volume !== undefined) addTo(this.chosenVolumes, choice.volume, sign);
    }
  }

  announceMove({ claims, disks }: PodVolumes, choices: readonly Choice[], sign: Sign): void {
    for (const { key } of claims) this.#wakeups.announce(key);
    for (const { id } of disks) this.#wakeups.announce(id);
    if (sign > 0) return;
    for (const { claim, volume } of choices) if (volume !== undefined) this.#wakeups.announce(claim.className);
  }

  #countVolume(volume: Volume, sign: Sign): void {
    if (sign > 0) this.volumes.set(volume.name, volume);
    else this.volumes.delete(volume.name);
    if (volume.claim !== undefined) this.earmarked.count(volume.claim.key, volume, sign);
    if (!isFree(volume)) return;
    this.free.count(volume, sign);
    this.freeVersion++;
  }

  #claimChanged(key: string | undefined): void {
    if (key === undefined) return;
    this.#changed(key);
    // The claim may now count towards another driver's limit there, or towards none.
    for (const node of this.users.get(key)?.keys() ?? []) if (this.limits.has(node)) this.#wakeups.announceNode(node);
  }

  #changed(name: string): void {
    this.#wakeups.announce(name);
    for (const listener of this.#followers.get(name)) listener();
  }
}

function isFree({ claim, isAvailable, isTerminating }: Volume): boolean {
  return claim === undefined && isAvailable && !isTerminating;
}
