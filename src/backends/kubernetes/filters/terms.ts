// Pod affinity and anti-affinity.
import type { RawPodAffinityTerm } from './raw.js';
import { addTo, NONE, Pool, type Sign } from './collections.js';
import type { Group, Groups, PodSelector } from './groups.js';
import type { Node } from './model.js';
import type { Wakeups, Watcher } from './wakeups.js';
import { labelOf, requirementsOf } from './selectors.js';

export interface TermSpec {
  readonly selector: PodSelector;
  readonly topologyKey: string;
}

/** The weight of an anti-affinity is negative. */
export interface WeightedTermSpec extends TermSpec {
  readonly weight: number;
}

/** The API server has already folded `matchLabelKeys` and `mismatchLabelKeys` into the selector. */
export function termSpecOf(term: RawPodAffinityTerm, ownNamespace: string): TermSpec {
  const { namespaces = [], namespaceSelector, labelSelector, topologyKey } = term;
  const selector = {
    namespaces: namespaces.length === 0 && namespaceSelector === undefined ? [ownNamespace] : namespaces,
    namespaceSelector: namespaceSelector && requirementsOf(namespaceSelector),
    labels: requirementsOf(labelSelector),
  };
  return { selector, topologyKey };
}

/** How many of some pods, or how much of their weight, is in each domain of a topology key. */
export class Presence {
  /** Topics: a domain has got its first pod, or lost its last. */
  readonly entered = {};
  readonly vacated = {};
  readonly #key: string;
  readonly #counts = new Map<string, number>();

  constructor(topologyKey: string) {
    this.#key = topologyKey;
  }

  get isEmpty(): boolean {
    return this.#counts.size === 0;
  }

  count({ labels }: Node, amount: number): void {
    const domain = labelOf(labels, this.#key);
    if (domain !== undefined) addTo(this.#counts, domain, amount);
  }

  /** Undefined for a node that is in no domain. */
  around({ labels }: Node): number | undefined {
    const domain = labelOf(labels, this.#key);
    return domain === undefined ? undefined : (this.#counts.get(domain) ?? 0);
  }

  announce(node: Node, sign: Sign, wakeups: Wakeups): void {
    const count = this.around(node);
    if (sign > 0 && count === 1) wakeups.announce(this.entered);
    if (sign < 0 && count === 0) wakeups.announce(this.vacated);
  }
}

export interface Term {
  readonly group: Group;
  readonly members: Presence;
  /** The pods that have this term as an anti-affinity. */
  readonly repellers: Presence;
  /** The weights of the pods that would have its members near, and of those that would rather not. Both are positive. */
  readonly attraction: Presence;
  readonly aversion: Presence;
  /** Above zero while some pod, placed or not, has it with a weight. */
  weighers: number;
}

export interface WeightedTerm {
  readonly term: Term;
  readonly weight: number;
}

export class AffinityTerms {
  readonly #groups: Groups;
  readonly #pool = new Pool<Term>((term) => {
    term.group.terms.delete(term);
    this.#groups.release(term.group);
  });

  constructor(groups: Groups) {
    this.#groups = groups;
  }

  get size(): number {
    return this.#pool.size;
  }

  /** Any one anti-affinity term blocks, so each has its own group. */
  acquireRepelling(specs: readonly TermSpec[]): Term[] {
    return specs.map(({ selector, topologyKey }) => this.#acquire([selector], topologyKey));
  }

  /** Only a pod that matches all of the affinity terms counts for any of them. */
  acquireAttracting(specs: readonly TermSpec[]): Term[] {
    const selectors = specs.map(({ selector }) => selector);
    return specs.map(({ topologyKey }) => this.#acquire(selectors, topologyKey));
  }

  acquireWeighted(specs: readonly WeightedTermSpec[]): readonly WeightedTerm[] {
    if (specs.length === 0) return NONE;
    return specs.map(({ selector, topologyKey, weight }) => {
      const term = this.#acquire([selector], topologyKey);
      term.weighers++;
      return { term, weight };
    });
  }

  releaseWeighted(terms: readonly WeightedTerm[]): void {
    for (const { term } of terms) {
      term.weighers--;
      this.#pool.release(term);
    }
  }

  release(terms: readonly Term[]): void {
    for (const term of terms) this.#pool.release(term);
  }

  #acquire(selectors: readonly PodSelector[], topologyKey: string): Term {
    return this.#pool.acquire(JSON.stringify([selectors, topologyKey]), () => {
      const group = this.#groups.acquire(selectors);
      const empty = (): Presence => new Presence(topologyKey);
      const term = { group, members: empty(), repellers: empty(), attraction: empty(), aversion: empty(), weighers: 0 };
      for (const { node } of group.members) if (node !== undefined) term.members.count(node, 1);
      group.terms.add(term);
      return term;
    });
  }
}

/** A pod to be placed. */
export interface Newcomer extends Watcher {
  readonly groups: readonly Group[];
}

export function affinityRefusal(terms: readonly Term[], newcomer: Newcomer, node: Node): string | undefined {
  const refusal = 'pod affinity is not met';
  let unmet: Term | undefined;
  for (const term of terms) {
    const count = term.members.around(node);
    if (count === undefined) return refusal;
    if (count === 0) unmet ??= term;
  }
  if (unmet === undefined) return undefined;
  if (newcomer.groups.includes(unmet.group)) {
    // It may be the first of pods that all seek each other.
    const occupied = terms.find(({ members }) => !members.isEmpty);
    if (occupied === undefined) return undefined;
    newcomer.watch(occupied.members.vacated);
  }
  newcomer.watch(unmet.members.entered);
  return refusal;
}

export function antiAffinityRefusal(terms: readonly Term[], newcomer: Newcomer, node: Node): string | undefined {
  for (const { members } of terms) if (isInTheWay(members, newcomer, node)) return 'pod anti-affinity';
  for (const group of newcomer.groups) {
    for (const { repellers } of group.terms) {
      if (isInTheWay(repellers, newcomer, node)) return "another pod's anti-affinity";
    }
  }
  return undefined;
}

function isInTheWay(presence: Presence, watcher: Watcher, node: Node): boolean {
  if ((presence.around(node) ?? 0) === 0) return false;
  watcher.watch(presence.vacated);
  return true;
}
