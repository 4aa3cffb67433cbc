// Puts pods on nodes and takes them off, and tells those whom that may help.
import { chooseVolumes } from '../volumes/matching.js';
import type { Storage } from '../volumes/storage.js';
import { NONE, type Sign } from './collections.js';
import { countExclusives } from './exclusives.js';
import { Node, type Pod } from './model.js';
import type { Wakeups } from './wakeups.js';

export class Occupancy {
  readonly nodes = new Map<string, Node>();
  readonly #storage: Storage;
  readonly #wakeups: Wakeups;
  /** A trial takes a pod off and puts it back. That must wake nobody, or each trial would lead to another. */
  readonly #leaving = new Map<Pod, Node>();

  constructor(storage: Storage, wakeups: Wakeups) {
    this.#storage = storage;
    this.#wakeups = wakeups;
  }

  nodeNamed(name: string): Node {
    const node = this.nodes.get(name) ?? new Node(name);
    this.nodes.set(name, node);
    return node;
  }

  place(pod: Pod, name: string): void {
    if (pod.node?.name === name) return;
    this.lift(pod);
    const left = this.#leaving.get(pod);
    if (left?.name === name) {
      this.#leaving.delete(pod);
      this.#count(pod, left, 1);
      return;
    }
    if (left !== undefined) this.#seeOff(pod, left);
    const node = this.nodeNamed(name);
    if (pod.volumes !== undefined && pod.boundTo === undefined) {
      pod.choices = chooseVolumes(this.#storage, pod.volumes, node) ?? NONE;
    }
    this.#count(pod, node, 1);
    this.#announce(pod, node, 1);
  }

  /** Nobody hears of it before `confirmDepartures`. */
  lift(pod: Pod): void {
    const { node } = pod;
    if (node === undefined) return;
    this.#count(pod, node, -1);
    this.#leaving.set(pod, node);
  }

  confirmDepartures(): void {
    if (this.#leaving.size === 0) return;
    for (const [pod, node] of this.#leaving) this.#seeOff(pod, node);
  }

  /** Makes a change that may alter where and as what the pods count. */
  recount(pods: Iterable<Pod>, change: () => void): void {
    this.confirmDepartures();
    const placed = [...pods].flatMap((pod) => (pod.node === undefined ? [] : [{ pod, node: pod.node }]));
    const countAll = (sign: Sign): void => {
      for (const { pod, node } of placed) {
        this.#count(pod, node, sign);
        this.#announce(pod, node, sign);
      }
    };
    countAll(-1);
    change();
    countAll(1);
  }

  dropIfUnused(node: Node): void {
    if (node.exists || node.pods.size > 0 || [...this.#leaving.values()].includes(node)) return;
    this.nodes.delete(node.name);
  }

  #seeOff(pod: Pod, node: Node): void {
    this.#leaving.delete(pod);
    this.#announce(pod, node, -1);
    pod.choices = NONE;
    if (pod.exclusives.length > 0 || pod.volumes !== undefined) this.#wakeups.announceNode(node.name);
    this.dropIfUnused(node);
  }

  #count(pod: Pod, node: Node, sign: Sign): void {
    pod.node = sign > 0 ? node : undefined;
    if (sign > 0) node.pods.add(pod);
    else node.pods.delete(pod);
    for (const { terms, spreads } of pod.groups) {
      for (const { members } of terms) members.count(node, sign);
      for (const spread of spreads) spread.count(pod, node, sign);
    }
    for (const { repellers } of pod.repels) repellers.count(node, sign);
    for (const { term, weight } of pod.sways)
      (weight > 0 ? term.attraction : term.aversion).count(node, sign * Math.abs(weight));
    countExclusives(pod.exclusives, node, sign);
    if (pod.volumes !== undefined) this.#storage.count(pod.volumes, pod.choices, node.name, sign);
  }

  #announce(pod: Pod, node: Node, sign: Sign): void {
    const wakeups = this.#wakeups;
    for (const { terms, spreads } of pod.groups) {
      for (const { members } of terms) members.announce(node, sign, wakeups);
      for (const spread of spreads) spread.announce(pod, node, sign, wakeups);
    }
    for (const { repellers } of pod.repels) repellers.announce(node, sign, wakeups);
    if (pod.volumes !== undefined) this.#storage.announceMove(pod.volumes, pod.choices, sign);
  }
}
