// Scores nodes by what a pod prefers. Each of four criteria rates the candidates from 0 to 100, relative to each other,
// and has the weight that kube-scheduler gives it by default. The rounding is kube-scheduler's too, as it decides ties.
import type { Preferences } from '../../../engine/index.js';
import type { Profile } from './demands.js';
import type { Node } from './model.js';
import { isTolerated } from './node-rules.js';
import type { RawPreferredNodeTerm, RawToleration } from './raw.js';
import { selectsNode } from './selectors.js';
import type { Spread } from './spread.js';
import type { Presence } from './terms.js';

const FULL_MARKS = 100;

interface Criterion {
  readonly weight: number;
  /** True only if no node could be rated higher. */
  isIdeal(node: Node): boolean;
  rate(nodes: readonly Node[]): number[];
}

export function preferencesOf(
  profile: Profile,
  nodes: ReadonlyMap<string, Node>,
  hasSoftTaints: boolean,
): Preferences | undefined {
  const { needs, preferredPods, preferredSpreads } = profile.demands;
  const pulls = pullsOn(profile);
  const criteria: Criterion[] = [];
  if (hasSoftTaints) criteria.push(softTaints(needs.tolerations));
  if (needs.preferredNodes.length > 0) criteria.push(nodeAffinity(needs.preferredNodes));
  if (pulls.length > 0) criteria.push(podAffinity(pulls));
  if (preferredSpreads.length > 0) criteria.push(topologySpread(preferredSpreads));
  if (criteria.length === 0) return undefined;
  return {
    areOwn: needs.preferredNodes.length + preferredPods.length + preferredSpreads.length > 0,
    isIdeal(name) {
      const node = nodes.get(name);
      return node !== undefined && criteria.every((criterion) => criterion.isIdeal(node));
    },
    scoresOf(names) {
      const candidates = names.map((name) => nodes.get(name) as Node);
      const ratings = criteria.map((criterion) => criterion.rate(candidates));
      return names.map((_, at) => sum(criteria, ({ weight }, which) => weight * (ratings[which]?.[at] ?? 0)));
    },
  };
}

function softTaints(tolerations: readonly RawToleration[]): Criterion {
  const countOn = (node: Node): number => sum(node.softTaints, (taint) => Number(!isTolerated(taint, tolerations)));
  return {
    weight: 3,
    isIdeal: (node) => countOn(node) === 0,
    rate: (nodes) => sharesOfHighest(nodes.map(countOn)).map((share) => FULL_MARKS - share),
  };
}

function nodeAffinity(terms: readonly RawPreferredNodeTerm[]): Criterion {
  const weightOn = (node: Node): number =>
    sum(terms, ({ preference, weight }) => (selectsNode([preference], node) ? weight : 0));
  const all = sum(terms, ({ weight }) => weight);
  return {
    weight: 2,
    isIdeal: (node) => weightOn(node) === all,
    rate: (nodes) => sharesOfHighest(nodes.map(weightOn)),
  };
}

/** Each unit of the presence in a node's domain adds the weight to that node. */
interface Pull {
  readonly presence: Presence;
  readonly weight: number;
}

/** The pod's own terms, and those of other pods that select it. */
function pullsOn({ demands, groups }: Profile): Pull[] {
  const pulls = demands.preferredPods.map(({ term, weight }) => ({ presence: term.members, weight }));
  for (const { terms } of groups) {
    for (const { weighers, attraction, aversion } of terms) {
      if (weighers > 0) pulls.push({ presence: attraction, weight: 1 }, { presence: aversion, weight: -1 });
    }
  }
  return pulls;
}

function podAffinity(all: readonly Pull[]): Criterion {
  const pulls = all.filter(({ presence }) => !presence.isEmpty);
  const pullTo = (node: Node): number => sum(pulls, ({ presence, weight }) => weight * (presence.around(node) ?? 0));
  const onlyRepels = pulls.every(({ weight }) => weight < 0);
  return {
    weight: 2,
    isIdeal: (node) => onlyRepels && pullTo(node) === 0,
    rate(nodes) {
      const totals = nodes.map(pullTo);
      const [lowest, highest] = [Math.min(...totals), Math.max(...totals)];
      return totals.map((total) =>
        highest === lowest ? 0 : Math.floor(FULL_MARKS * ((total - lowest) / (highest - lowest))),
      );
    },
  };
}

/** A node that lacks the label of any constraint is in no domain of any, and gets nothing. */
function topologySpread(spreads: readonly Spread[]): Criterion {
  return {
    weight: 2,
    isIdeal: (node) =>
      spreads.every((spread) => {
        const domain = spread.domains.of(node);
        return domain !== undefined && spread.podsIn(domain) === 0;
      }),
    rate(nodes) {
      const crowding: (number | undefined)[] = nodes.map(() => 0);
      for (const spread of spreads) {
        const domains = nodes.map((node) => spread.domains.of(node));
        // A pod weighs more where the domains are many, since each of them then has few.
        const perPod = Math.log(new Set(domains.filter((domain) => domain !== undefined)).size + 2);
        domains.forEach((domain, at) => {
          const sofar = crowding[at];
          crowding[at] =
            domain === undefined || sofar === undefined
              ? undefined
              : sofar + (spread.podsIn(domain) * perPod + (spread.maxSkew - 1));
        });
      }
      const known = crowding.filter((each) => each !== undefined).map(Math.round);
      const [lowest, highest] = [Math.min(...known), Math.max(...known)];
      return crowding.map((each) => {
        if (each === undefined) return 0;
        return highest === 0 ? FULL_MARKS : Math.floor((FULL_MARKS * (highest + lowest - Math.round(each))) / highest);
      });
    },
  };
}

function sharesOfHighest(values: readonly number[]): number[] {
  const highest = Math.max(1, ...values);
  return values.map((value) => Math.floor((FULL_MARKS * value) / highest));
}

function sum<Item>(items: readonly Item[], amountOf: (item: Item, at: number) => number): number {
  return items.reduce((total, item, at) => total + amountOf(item, at), 0);
}
