import { isSameMap } from '../cluster/interner.js';
import type { RawNamespace, RawNode, RawPod, RawPodSpec } from './raw.js';
import { isDeepStrictEqual } from 'node:util';
import type {
  AskRef,
  Constraints,
  Dependence,
  DeviceShare,
  Engine,
  Grant,
  Preferences,
} from '../../../engine/index.js';
import { Devices } from '../devices/devices.js';
import { extendedAmong } from '../devices/model.js';
import { podVolumesOf, type Placement } from '../volumes/model.js';
import { Storage } from '../volumes/storage.js';
import { NONE } from './collections.js';
import { Profiles } from './demands.js';
import { exclusivesOf } from './exclusives.js';
import { featuresDeclaredBy } from './features.js';
import { Groups } from './groups.js';
import { Pod, type Node, type Taint } from './model.js';
import { needsOf, swaysOf, termsOf, type Needs } from './needs.js';
import { drain, Wakeups } from './wakeups.js';
import { taintsOf, taintsWith, type Domain, type NodeChoice } from './node-rules.js';
import { Occupancy } from './occupancy.js';
import { preferencesOf } from './scores.js';
import { NO_LABELS, type Labels } from './selectors.js';
import { Spreads } from './spread.js';
import { AffinityTerms } from './terms.js';
import { blockerOf, dependenceOf, lastingRefusal, passingRefusal, wouldNodesHelp } from './verdict.js';

/** Kubernetes' rules for which node may take a pod and which it prefers, resources apart. An ask's key is its pod's UID. */
export class Filters implements Constraints {
  readonly #wakeups = new Wakeups(() => this.#callSoon());
  readonly storage: Storage = new Storage(this.#wakeups, (name) => this.#occupancy.nodes.get(name)?.exists === true);
  readonly devices: Devices = new Devices({
    wakeups: this.#wakeups,
    nodeNamed: (name) => this.#occupancy.nodes.get(name),
    needsChanged: ({ uid }) => this.#reviewDevices(this.#pods.get(uid)),
  });
  readonly #occupancy = new Occupancy(this.storage, this.#wakeups);
  readonly #groups = new Groups((pod) => this.#noteRenamed(pod));
  readonly #terms = new AffinityTerms(this.#groups);
  readonly #spreads = new Spreads(this.#groups, this.#occupancy.nodes);
  readonly #profiles = new Profiles(this.#terms, this.#spreads, this.#wakeups);
  readonly #pods = new Map<string, Pod>();
  readonly #softlyTainted = new Set<Node>();
  /** Those whose name in the engine may be out of date. */
  readonly #renamed = new Set<Pod>();
  readonly #onWakeup: () => void;
  #isCallDue = false;

  /** The listener is called from a microtask. It must call `settle`, and then let the engine schedule. */
  constructor(onWakeup: () => void) {
    this.#onWakeup = onWakeup;
  }

  /** How many records of all kinds it holds, storage apart. */
  get size(): number {
    const parts = [
      this.#pods,
      this.#occupancy.nodes,
      this.#groups,
      this.#terms,
      this.#spreads,
      this.#profiles,
      this.devices,
    ];
    return parts.reduce((sum, { size }) => sum + size, this.#wakeups.topics);
  }

  setNode(raw: RawNode): void {
    const node = this.#occupancy.nodeNamed(raw.metadata?.name ?? '');
    const labels = raw.metadata?.labels ?? NO_LABELS;
    const taints = taintsOf(raw);
    this.#setSoftTaints(node, taintsWith(raw, 'PreferNoSchedule'));
    const pluginResources = extendedAmong(raw.status?.allocatable).map(([name]) => name);
    const features = featuresDeclaredBy(raw);
    if (!isDeepStrictEqual([node.pluginResources, node.features], [pluginResources, features])) {
      node.features = features;
      node.pluginResources = pluginResources;
      this.#wakeups.announceNode(node.name);
    }
    if (node.exists && isSameMap(node.labels, labels) && isDeepStrictEqual(node.taints, taints)) return;
    node.exists = true;
    this.#changeNode(node, labels, taints);
  }

  removeNode(name: string): void {
    const node = this.#occupancy.nodes.get(name);
    if (node === undefined) return;
    this.#changeNode(node, NO_LABELS, NONE);
    this.#setSoftTaints(node, NONE);
    node.exists = false;
    this.#wakeups.announce(name);
    this.#occupancy.dropIfUnused(node);
  }

  setNamespace({ metadata }: RawNamespace): void {
    this.#relabelNamespace(metadata?.name ?? '', metadata?.labels ?? NO_LABELS);
  }

  removeNamespace(name: string): void {
    this.#relabelNamespace(name, undefined);
  }

  /** Takes any version of an unfinished pod. One with a node counts there from now on. */
  setPod(raw: RawPod): void {
    const { metadata = {}, spec = { containers: [] } } = raw;
    const { uid = '', namespace = '', labels = NO_LABELS } = metadata;
    const isTerminating = metadata.deletionTimestamp !== undefined;
    const pod = this.#pods.get(uid) ?? this.#addPod(uid, new Pod(namespace, labels), raw, spec);
    if (isTerminating !== pod.isTerminating || !isSameMap(pod.labels, labels)) {
      this.#regroup(pod, labels, isTerminating);
    }
    pod.labels = labels;
    if (pod.devices !== undefined) this.devices.setPod(pod.devices, raw);
    if (pod.boundTo !== undefined) return;
    if (spec.nodeName !== undefined && spec.nodeName !== '') {
      this.#bind(pod, spec.nodeName);
      return;
    }
    const needs = needsOf(raw, spec, pod, pod.devices && this.devices.needsOf(pod.devices));
    const domain = pod.demands?.needs.choice.domain;
    this.#demand(pod, domain === undefined ? needs : { ...needs, choice: { ...needs.choice, domain } });
  }

  /** Keeps a waiting pod within the domain or, without one, lets it go anywhere again. */
  confine(uid: string, domain: Domain | undefined): void {
    const pod = this.#pods.get(uid);
    const needs = pod?.demands?.needs;
    if (pod === undefined || needs === undefined || isDeepStrictEqual(needs.choice.domain, domain)) return;
    this.#demand(pod, { ...needs, choice: { ...needs.choice, domain } });
  }

  removePod(uid: string): void {
    const pod = this.#pods.get(uid);
    if (pod === undefined) return;
    this.#pods.delete(uid);
    this.#occupancy.lift(pod);
    this.#occupancy.confirmDepartures();
    this.#groups.remove(pod);
    this.#stopJudging(pod);
    this.#terms.release(pod.repels);
    this.#terms.releaseWeighted(pod.sways);
    if (pod.devices !== undefined) this.devices.removePod(pod.devices);
  }

  /** Counts a bound pod again that lives on after the engine has released it. */
  restore(uid: string): void {
    const pod = this.#pods.get(uid);
    if (pod?.boundTo !== undefined) this.#occupancy.place(pod, pod.boundTo);
  }

  /** The ask's `constraint`, which `settle` keeps up to date. A bound pod has none. */
  constraintFor(ask: AskRef): string | undefined {
    const pod = this.#pods.get(ask.key);
    if (pod?.demands === undefined) return undefined;
    pod.ask = { application: ask.application, key: ask.key };
    // The engine keeps the old name of an ask that it knows, and `settle` is what replaces that.
    pod.profile ??= this.#profiles.acquire(pod.demands, pod.groups);
    return pod.profile.name;
  }

  /** Tells the engine what has changed. */
  settle(engine: Engine): void {
    for (const pod of drain(this.#renamed)) {
      const { ask, demands, profile: previous } = pod;
      if (ask === undefined || demands === undefined) continue;
      pod.profile = this.#profiles.acquire(demands, pod.groups);
      engine.setConstraint(ask.application, ask.key, pod.profile.name);
      this.#profiles.release(previous);
    }
    for (const node of this.#wakeups.takeChangedNodes()) engine.constraintsChanged(node);
  }

  refusal(constraint: string, nodeName: string, mode: 'allocate' | 'vacant'): string | undefined {
    const profile = this.#profiles.named(constraint);
    const node = this.#occupancy.nodes.get(nodeName);
    if (profile === undefined) return 'the pod no longer waits';
    if (node?.exists !== true) return 'the node has gone';
    const { devices } = profile.demands.needs;
    return (
      lastingRefusal(profile, node, this.storage) ??
      (mode === 'allocate' ? passingRefusal(profile, node, this.storage) : undefined) ??
      (devices && this.devices.refusal(devices, node, mode, profile))
    );
  }

  grant(constraint: string, nodeName: string, offered: readonly string[]): Grant | null | undefined {
    const devices = this.#profiles.named(constraint)?.demands.needs.devices;
    const node = devices && this.#occupancy.nodes.get(nodeName);
    return devices && node && this.devices.grant(devices, node, offered);
  }

  preferencesOf(constraint: string): Preferences | undefined {
    const profile = this.#profiles.named(constraint);
    return profile && preferencesOf(profile, this.#occupancy.nodes, this.#softlyTainted.size > 0);
  }

  assume({ key }: AskRef, node: string, gpus?: readonly DeviceShare[]): void {
    const pod = this.#pods.get(key);
    if (pod !== undefined && (pod.boundTo ?? node) === node) this.#occupancy.place(pod, node);
    // A pod that has gone may still be charged for its claims.
    if (pod === undefined || pod.devices !== undefined) this.devices.assume(key, node, gpus);
  }

  forget({ key }: AskRef, node: string): void {
    const pod = this.#pods.get(key);
    if (pod?.node?.name === node) this.#occupancy.lift(pod);
    if (pod === undefined || pod.devices !== undefined) this.devices.forget(key, node);
  }

  dependence(constraint: string, node?: string): Dependence {
    const profile = this.#profiles.named(constraint);
    return profile ? dependenceOf(profile, node === undefined ? undefined : this.#occupancy.nodes.get(node)) : 'none';
  }

  takeRelaxed(): readonly string[] {
    this.#occupancy.confirmDepartures();
    this.devices.claims.confirmDepartures();
    return this.#wakeups.takeRelaxed();
  }

  wouldNodesHelp(constraint: string): boolean {
    const profile = this.#profiles.named(constraint);
    return profile !== undefined && wouldNodesHelp(profile, this.storage);
  }

  /** Why no node at all, present or future, can take the waiting pod. */
  blockerOf(uid: string): string | undefined {
    const pod = this.#pods.get(uid);
    return pod?.node === undefined ? pod?.profile && blockerOf(pod.profile, this.storage) : undefined;
  }

  /** The node selector and affinity of a pod that is not bound. */
  choiceOf(uid: string): NodeChoice | undefined {
    return this.#pods.get(uid)?.demands?.needs.choice;
  }

  hasClaims(uid: string): boolean {
    return (this.#pods.get(uid)?.volumes?.claims.length ?? 0) > 0;
  }

  /** What must be bound before a placed pod can be. */
  placementOf(uid: string): Placement | undefined {
    const { node, volumes, choices = NONE } = this.#pods.get(uid) ?? {};
    return node && { node, claims: volumes?.claims ?? NONE, choices };
  }

  /** Reads the parts of a pod's spec that never change. */
  #addPod(uid: string, pod: Pod, raw: RawPod, spec: RawPodSpec): Pod {
    const repels = termsOf(spec, 'podAntiAffinity', pod.namespace);
    if (repels.length > 0) pod.repels = this.#terms.acquireRepelling(repels);
    pod.sways = this.#terms.acquireWeighted(swaysOf(spec, pod.namespace));
    pod.exclusives = exclusivesOf(spec);
    pod.volumes = podVolumesOf(raw);
    pod.devices = this.devices.addPod(raw, spec);
    this.#groups.add(pod);
    this.#pods.set(uid, pod);
    return pod;
  }

  #demand(pod: Pod, needs: Needs): void {
    const previous = pod.demands;
    pod.demands = this.#profiles.acquireDemands(needs);
    this.#profiles.releaseDemands(previous);
    if (pod.demands !== previous) this.#noteRenamed(pod);
  }

  /** The writes for a pod's own bind change its claims, and are no reason to judge it again. */
  #reviewDevices(pod: Pod | undefined): void {
    if (pod?.devices === undefined || pod.demands === undefined || pod.devices.isBinding) return;
    this.#demand(pod, { ...pod.demands.needs, devices: this.devices.needsOf(pod.devices) });
  }

  #bind(pod: Pod, node: string): void {
    if (pod.choices.length > 0) this.#occupancy.recount([pod], () => (pod.choices = NONE));
    pod.boundTo = node;
    this.#stopJudging(pod);
    this.#occupancy.place(pod, node);
  }

  #stopJudging(pod: Pod): void {
    const { profile, demands } = pod;
    pod.ask = pod.profile = pod.demands = undefined;
    this.#profiles.release(profile);
    this.#profiles.releaseDemands(demands);
  }

  #regroup(pod: Pod, labels: Labels, isTerminating: boolean): void {
    this.#occupancy.recount([pod], () => {
      this.#groups.remove(pod);
      pod.labels = labels;
      pod.isTerminating = isTerminating;
      this.#groups.add(pod);
    });
    this.#noteRenamed(pod);
  }

  #relabelNamespace(name: string, labels: Labels | undefined): void {
    for (const pod of this.#groups.setNamespace(name, labels)) this.#regroup(pod, pod.labels, pod.isTerminating);
  }

  #changeNode(node: Node, labels: Labels, taints: readonly Taint[]): void {
    const change = (): void => {
      node.labels = labels;
      node.taints = taints;
    };
    this.#occupancy.recount(node.pods, () => this.#spreads.recount(node, change, this.#wakeups));
    this.#wakeups.announceNode(node.name);
  }

  #setSoftTaints(node: Node, taints: readonly Taint[]): void {
    node.softTaints = taints;
    if (taints.length > 0) this.#softlyTainted.add(node);
    else this.#softlyTainted.delete(node);
  }

  #noteRenamed(pod: Pod): void {
    if (pod.ask === undefined) return;
    this.#renamed.add(pod);
    this.#callSoon();
  }

  #callSoon(): void {
    if (this.#isCallDue) return;
    this.#isCallDue = true;
    queueMicrotask(() => {
      this.#isCallDue = false;
      this.#onWakeup();
    });
  }
}
