// Topology spread constraints. Those that say `DoNotSchedule` filter, and the others only keep counts for the scores.
import type { RawPod, RawToleration } from './raw.js';
import { addTo, Pool, type Sign } from './collections.js';
import type { Group, Groups, PodSelector } from './groups.js';
import type { Node, Pod } from './model.js';
import type { Wakeups } from './wakeups.js';
import { choiceRefusal, toleratesOwnTaints, type NodeChoice } from './node-rules.js';
import { equality, labelOf, NO_LABELS, requirementsOf } from './selectors.js';
import type { Newcomer } from './terms.js';

/** Which nodes take part. */
interface DomainSpec {
  readonly topologyKey: string;
  readonly isRequired: boolean;
  /** Those of all the pod's constraints that are required, or of all that are not. */
  readonly neededKeys: readonly string[];
  readonly choice?: NodeChoice;
  readonly tolerations?: readonly RawToleration[];
}

export interface SpreadSpec {
  readonly domains: DomainSpec;
  readonly selector: PodSelector;
  readonly maxSkew: number;
  readonly minDomains: number;
}

export function spreadSpecsOf({ metadata, spec }: RawPod, choice: NodeChoice, isRequired: boolean): SpreadSpec[] {
  const { namespace = '', labels: own = NO_LABELS } = metadata ?? {};
  const action = isRequired ? 'DoNotSchedule' : 'ScheduleAnyway';
  const chosen = spec?.topologySpreadConstraints?.filter((each) => each.whenUnsatisfiable === action) ?? [];
  const neededKeys = chosen.map(({ topologyKey }) => topologyKey);
  return chosen.map(({ topologyKey, labelSelector, matchLabelKeys = [], maxSkew, minDomains = 1, ...policies }) => {
    // API servers fold these in from 1.34 on. Doing it twice changes nothing.
    const alike = matchLabelKeys.flatMap((key) => {
      const value = labelOf(own, key);
      return value === undefined ? [] : [equality(key, value)];
    });
    const labels = [...requirementsOf(labelSelector), ...alike];
    const domains = {
      topologyKey,
      isRequired,
      neededKeys,
      choice: policies.nodeAffinityPolicy === 'Ignore' ? undefined : choice,
      tolerations: policies.nodeTaintsPolicy === 'Honor' ? (spec?.tolerations ?? []) : undefined,
    };
    // Here, unlike anywhere else, an empty selector counts no pod.
    const selector = { namespaces: [namespace], labels: labels.length > 0 ? labels : requirementsOf(undefined) };
    return { domains, selector, maxSkew, minDomains };
  });
}

class Domains {
  readonly spec: DomainSpec;
  readonly nodeCounts = new Map<string, number>();

  constructor(spec: DomainSpec) {
    this.spec = spec;
  }

  /** Undefined for a node that takes no part. */
  of(node: Node): string | undefined {
    const { topologyKey, neededKeys, choice, tolerations } = this.spec;
    const takesPart =
      neededKeys.every((key) => labelOf(node.labels, key) !== undefined) &&
      (choice === undefined || choiceRefusal(choice, node) === undefined) &&
      (tolerations === undefined || toleratesOwnTaints(tolerations, node));
    return takesPart ? labelOf(node.labels, topologyKey) : undefined;
  }

  count(node: Node, sign: Sign): void {
    const domain = this.of(node);
    if (domain !== undefined) addTo(this.nodeCounts, domain, sign);
  }
}

export class Spread {
  readonly group: Group;
  readonly domains: Domains;
  readonly #spec: SpreadSpec;
  /** Only the domains that have any pod. */
  readonly #podCounts = new Map<string, number>();
  readonly #domainsByCount = new Map<number, number>();
  #lowestAboveZero: number | undefined = undefined;

  constructor(spec: SpreadSpec, group: Group, domains: Domains) {
    this.#spec = spec;
    this.group = group;
    this.domains = domains;
  }

  count(pod: Pod, node: Node, sign: Sign): void {
    const domain = pod.isTerminating ? undefined : this.domains.of(node);
    if (domain === undefined) return;
    const count = addTo(this.#podCounts, domain, sign);
    if (count - sign > 0) addTo(this.#domainsByCount, count - sign, -1);
    if (count > 0) addTo(this.#domainsByCount, count, 1);
    this.#lowestAboveZero = undefined;
  }

  get maxSkew(): number {
    return this.#spec.maxSkew;
  }

  podsIn(domain: string): number {
    return this.#podCounts.get(domain) ?? 0;
  }

  /** An arrival helps only if it has raised the lowest count. */
  announce(pod: Pod, node: Node, sign: Sign, wakeups: Wakeups): void {
    const domain = pod.isTerminating ? undefined : this.domains.of(node);
    if (domain !== undefined && (sign < 0 || this.#podCounts.get(domain) === this.#lowest())) wakeups.announce(this);
  }

  labelRefusal({ labels }: Node): string | undefined {
    const { topologyKey } = this.domains.spec;
    return labelOf(labels, topologyKey) === undefined ? `no label ${topologyKey} to spread over` : undefined;
  }

  skewRefusal(newcomer: Newcomer, { labels }: Node): string | undefined {
    const count = this.podsIn(labelOf(labels, this.domains.spec.topologyKey) ?? '');
    if (count + Number(newcomer.groups.includes(this.group)) - this.#lowest() <= this.#spec.maxSkew) return undefined;
    newcomer.watch(this);
    newcomer.watch(this.domains);
    return 'topology spread would be too uneven';
  }

  #lowest(): number {
    const domains = this.domains.nodeCounts.size;
    if (domains < this.#spec.minDomains || this.#podCounts.size < domains) return 0;
    return (this.#lowestAboveZero ??= Math.min(...this.#domainsByCount.keys()));
  }
}

export class Spreads {
  readonly #groups: Groups;
  readonly #nodes: ReadonlyMap<string, Node>;
  readonly #domains = new Pool<Domains>();
  readonly #pool = new Pool<Spread>((spread) => {
    spread.group.spreads.delete(spread);
    this.#groups.release(spread.group);
    this.#domains.release(spread.domains);
  });

  constructor(groups: Groups, nodes: ReadonlyMap<string, Node>) {
    this.#groups = groups;
    this.#nodes = nodes;
  }

  get size(): number {
    return this.#pool.size + this.#domains.size;
  }

  acquire(spec: SpreadSpec): Spread {
    return this.#pool.acquire(JSON.stringify(spec), () => {
      const spread = new Spread(spec, this.#groups.acquire([spec.selector]), this.#acquireDomains(spec.domains));
      for (const pod of spread.group.members) if (pod.node !== undefined) spread.count(pod, pod.node, 1);
      spread.group.spreads.add(spread);
      return spread;
    });
  }

  release(spreads: readonly Spread[]): void {
    for (const spread of spreads) this.#pool.release(spread);
  }

  /** Makes a change to a node, while none of its pods is counted. */
  recount(node: Node, change: () => void, wakeups: Wakeups): void {
    const before = Array.from(this.#domains.values(), (domains) => ({ domains, was: domains.of(node) }));
    change();
    for (const { domains, was } of before) {
      if (was === domains.of(node)) continue;
      if (was !== undefined) addTo(domains.nodeCounts, was, -1);
      domains.count(node, 1);
      wakeups.announce(domains);
    }
  }

  #acquireDomains(spec: DomainSpec): Domains {
    // Only a filter needs the number of domains, which takes a walk over the nodes.
    if (!spec.isRequired) return new Domains(spec);
    return this.#domains.acquire(JSON.stringify(spec), () => {
      const domains = new Domains(spec);
      for (const node of this.#nodes.values()) domains.count(node, 1);
      return domains;
    });
  }
}
