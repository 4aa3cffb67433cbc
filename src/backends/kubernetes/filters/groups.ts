// The sets of pods that selectors name. Both sides are indexed by label, so that a new pod is not tried against every
// selector, nor a new selector against every pod.
import { isSameMap } from '../cluster/interner.js';
import { MultiMap, NONE, Pool, type Sign } from './collections.js';
import type { Pod } from './model.js';
import { labelOf, meetsAll, NO_LABELS, type Labels, type Requirement } from './selectors.js';
import type { Spread } from './spread.js';
import type { Term } from './terms.js';

export interface PodSelector {
  /** A pod must be in one of these, or in one that the namespace selector matches. */
  readonly namespaces: readonly string[];
  readonly namespaceSelector?: readonly Requirement[];
  readonly labels: readonly Requirement[];
}

/** The pods, placed or not, that match all of some selectors. */
export interface Group {
  readonly id: number;
  readonly selectors: readonly PodSelector[];
  readonly members: Set<Pod>;
  /** The counts that are kept of its placed members. */
  readonly terms: Set<Term>;
  readonly spreads: Set<Spread>;
  /** The namespaces and labels under which it is indexed. */
  readonly indexKeys: readonly string[];
}

const ANY_NAMESPACE = '*';
/** An index is rebuilt when next needed, so this bounds only memory. */
const MOST_INDEXED_KEYS = 32;

class NamespacePods {
  readonly all = new Set<Pod>();
  readonly #byLabel = new Map<string, MultiMap<string | undefined, Pod>>();

  count(pod: Pod, sign: Sign): void {
    if (sign > 0) this.all.add(pod);
    else this.all.delete(pod);
    for (const [key, index] of this.#byLabel) countIn(index, key, pod, sign);
  }

  with({ key, values = [] }: Requirement): ReadonlySet<Pod>[] {
    const index = this.#byLabel.get(key) ?? this.#index(key);
    return values.map((value) => index.get(value));
  }

  #index(key: string): MultiMap<string | undefined, Pod> {
    if (this.#byLabel.size >= MOST_INDEXED_KEYS) this.#byLabel.clear();
    const index = new MultiMap<string | undefined, Pod>();
    for (const pod of this.all) countIn(index, key, pod, 1);
    this.#byLabel.set(key, index);
    return index;
  }
}

function countIn(index: MultiMap<string | undefined, Pod>, key: string, pod: Pod, sign: Sign): void {
  const value = labelOf(pod.labels, key);
  if (value !== undefined) index.count(value, pod, sign);
}

/** Where a group would be indexed, and the pods that would have to be tried for it. */
interface Indexing {
  readonly indexKeys: readonly string[];
  readonly candidates: readonly ReadonlySet<Pod>[];
}

export class Groups {
  readonly #pool = new Pool<Group>((group) => this.#drop(group));
  readonly #byIndexKey = new MultiMap<string, Group>();
  readonly #pods = new Map<string, NamespacePods>();
  readonly #namespaceLabels = new Map<string, Labels>();
  readonly #onRegrouped: (pod: Pod) => void;
  #lastId = 0;

  /** The listener hears of each pod that a group's coming or going affects. */
  constructor(onRegrouped: (pod: Pod) => void) {
    this.#onRegrouped = onRegrouped;
  }

  get size(): number {
    return this.#pool.size + this.#pods.size;
  }

  acquire(selectors: readonly PodSelector[]): Group {
    return this.#pool.acquire(JSON.stringify(selectors), () => this.#make(selectors));
  }

  release(group: Group): void {
    this.#pool.release(group);
  }

  /** The pod must not be counted on a node meanwhile. */
  add(pod: Pod): void {
    const pods = this.#pods.get(pod.namespace) ?? new NamespacePods();
    this.#pods.set(pod.namespace, pods);
    pods.count(pod, 1);
    pod.groups = this.groupsOf(pod);
    for (const group of pod.groups) group.members.add(pod);
  }

  remove(pod: Pod): void {
    const pods = this.#pods.get(pod.namespace);
    pods?.count(pod, -1);
    if (pods?.all.size === 0) this.#pods.delete(pod.namespace);
    for (const group of pod.groups) group.members.delete(pod);
    pod.groups = NONE;
  }

  /** Returns the pods whose groups are now out of date. */
  setNamespace(name: string, labels: Labels | undefined): Pod[] {
    const previous = this.#namespaceLabels.get(name) ?? NO_LABELS;
    if (labels === undefined) this.#namespaceLabels.delete(name);
    else this.#namespaceLabels.set(name, labels);
    if (isSameMap(previous, labels ?? NO_LABELS)) return [];
    return [...(this.#pods.get(name)?.all ?? [])].filter((pod) => idsOf(this.groupsOf(pod)) !== idsOf(pod.groups));
  }

  groupsOf(pod: Pod): readonly Group[] {
    if (this.#byIndexKey.size === 0) return NONE;
    const found: Group[] = [];
    const suffixes = ['', ...Object.entries(pod.labels).map(([key, value]) => suffixFor(key, value))];
    for (const scope of [pod.namespace, ANY_NAMESPACE]) {
      for (const suffix of suffixes) {
        for (const group of this.#byIndexKey.get(scope + suffix)) if (this.#selects(group, pod)) found.push(group);
      }
    }
    return found.length === 0 ? NONE : found.toSorted((a, b) => a.id - b.id);
  }

  #selects({ selectors }: Group, { namespace, labels }: Pod): boolean {
    return selectors.every((selector) => meetsAll(labels, selector.labels) && this.#covers(selector, namespace));
  }

  #covers({ namespaces, namespaceSelector }: PodSelector, namespace: string): boolean {
    if (namespaces.includes(namespace)) return true;
    return (
      namespaceSelector !== undefined && meetsAll(this.#namespaceLabels.get(namespace) ?? NO_LABELS, namespaceSelector)
    );
  }

  #make(selectors: readonly PodSelector[]): Group {
    const { indexKeys, candidates } = this.#cheapestIndexing(selectors[0] as PodSelector);
    const id = ++this.#lastId;
    const group: Group = { id, selectors, indexKeys, members: new Set(), terms: new Set(), spreads: new Set() };
    for (const indexKey of indexKeys) this.#byIndexKey.add(indexKey, group);
    for (const pods of candidates) for (const pod of pods) if (this.#selects(group, pod)) group.members.add(pod);
    for (const pod of group.members) {
      pod.groups = pod.groups.concat(group);
      this.#onRegrouped(pod);
    }
    return group;
  }

  /** Any one `In` narrows the search. The best is the one that the fewest pods and groups share. */
  #cheapestIndexing(selector: PodSelector): Indexing {
    const isOpen = selector.namespaceSelector !== undefined;
    const scopes = isOpen ? [ANY_NAMESPACE] : selector.namespaces;
    const namespaces = (isOpen ? [...this.#pods.keys()] : scopes)
      .filter((name) => this.#covers(selector, name))
      .flatMap((name) => this.#pods.get(name) ?? []);
    const choices = selector.labels
      .filter(({ operator }) => operator === 'In')
      .map((anchor): Indexing => ({
        indexKeys: scopes.flatMap((scope) => anchor.values?.map((value) => scope + suffixFor(anchor.key, value)) ?? []),
        candidates: namespaces.flatMap((pods) => pods.with(anchor)),
      }));
    const costOf = ({ indexKeys, candidates }: Indexing): number =>
      [...candidates, ...indexKeys.map((indexKey) => this.#byIndexKey.get(indexKey))].reduce(
        (sum, { size }) => sum + size,
        0,
      );
    const [cheapest] = choices.sort((a, b) => costOf(a) - costOf(b));
    return cheapest ?? { indexKeys: scopes, candidates: namespaces.map(({ all }) => all) };
  }

  #drop(group: Group): void {
    for (const indexKey of group.indexKeys) this.#byIndexKey.delete(indexKey, group);
    for (const pod of group.members) {
      pod.groups = pod.groups.filter((other) => other !== group);
      this.#onRegrouped(pod);
    }
  }
}

function suffixFor(key: string, value: string): string {
  return ` ${key}=${value}`;
}

export function idsOf(groups: readonly Group[]): string {
  return groups.map(({ id }) => id).join();
}
