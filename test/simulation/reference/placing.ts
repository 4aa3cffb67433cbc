// Putting the members of a job on nodes, as they are now or as they might be later.
import { compare, GPU, minus, type Amounts } from './amounts.js';
import { cardsFor, chargeIn, eachOf, fitsOn, timesOn, typeOf, type Preference } from './cards.js';
import { domainOf, endsInTime, groupsOf, type Job } from './jobs.js';
import { available, hasClaim, permits, stayingIn, type Ask, type Cluster, type Node, type Placement } from './model.js';
import { nodesInOrder, openNodes } from './orders.js';

/** A node as it is supposed to be. Filling it changes the site and not the node. */
export interface Site {
  readonly node: Node;
  room: Amounts;
  /** What the constraints see there. */
  occupants: readonly Ask[];
  /** Otherwise the cards that are nearest to free now are taken first. */
  readonly prefersBusyCards?: boolean;
}

export const siteOf = (node: Node): Site => ({ node, room: available(node), occupants: node.asks });

export const canTake = (cluster: Cluster, ask: Ask, { node, room, occupants }: Site): boolean =>
  fitsOn(ask, node, room) && permits(cluster, ask, node, occupants);

const preferenceOn =
  (ask: Ask, { node, prefersBusyCards }: Site): Preference =>
  (card) => {
    const lack = eachOf(ask) - available(node)[card]!;
    return lack <= 0n ? 0n : prefersBusyCards ? -1n : lack;
  };

export function put(ask: Ask, site: Site, prefer = preferenceOn(ask, site)): Placement {
  const { node } = site;
  const size = chargeIn(ask, node, site.room, prefer)!;
  site.room = minus(site.room, size);
  site.occupants = [...site.occupants, ask];
  return { ask, node, size };
}

/** Gives each site in turn all the members that it takes. Those past the placements returned found no room. */
export function fill(cluster: Cluster, group: readonly Ask[], sites: readonly Site[]): Placement[] {
  const placements: Placement[] = [];
  for (const site of sites) {
    for (let ask; (ask = group[placements.length]) && canTake(cluster, ask, site);) placements.push(put(ask, site));
  }
  return placements;
}

const copyOf = (sites: readonly Site[]): Site[] => sites.map((site) => ({ ...site }));

/** Fills the sites in order. If unlike members do not fit that way, it tries every other. */
export function fillAll(cluster: Cluster, job: Job, sites: readonly Site[]): Placement[] | undefined {
  const [groups, filled] = [groupsOf(cluster, job), copyOf(sites)];
  const placements = groups.flatMap((group) => fill(cluster, group, filled));
  if (placements.length === job.members.length) return placements;
  if (groups.length === 1) return undefined;
  const choicesOf = ([ask]: Ask[]) => sites.filter((site) => canTake(cluster, ask!, site)).length;
  const found = search(
    cluster,
    groups.toSorted((a, b) => choicesOf(a) - choicesOf(b)),
    sites,
    0,
  );
  if (found !== undefined) cluster.note('gang placed by search');
  return found;
}

/** The first way in which the groups fit. Alike members take their sites in order, so the next starts at `from`. */
function search(
  cluster: Cluster,
  groups: readonly Ask[][],
  sites: readonly Site[],
  from: number,
): Placement[] | undefined {
  const [[ask, ...alike] = [], ...others] = groups;
  if (ask === undefined) return groups.length === 0 ? [] : search(cluster, others, sites, 0);
  const fitsAlone = (group: Ask[], index: number) =>
    fill(cluster, group, copyOf(sites.slice(index === 0 ? from : 0))).length === group.length;
  if (!groups.every(fitsAlone)) return undefined;
  return firstOf([...sites.keys()].slice(from), (at) =>
    firstOf(canTake(cluster, ask, sites[at]!) ? cardChoices(ask, sites[at]!) : [], (prefer) => {
      const next = copyOf(sites);
      const placement = put(ask, next[at]!, prefer);
      const rest = search(cluster, [alike, ...others], next, at);
      return rest && [placement, ...rest];
    }),
  );
}

/** One preference for each sort of card that would do: those of one model and size, with as much free. */
function cardChoices(ask: Ask, site: Site): Preference[] {
  const usual = preferenceOn(ask, site);
  const cards = GPU in ask.size ? cardsFor(ask, site.node, site.room, usual) : [];
  const sorts = new Map(cards.map((it) => [typeOf(it), `${it.model} ${it.memoryBytes ?? 0} ${site.room[typeOf(it)]}`]));
  if (sorts.size === 0) return [usual];
  return [...new Set(sorts.values())].map(
    (sort) => (card) => usual(card) + (sorts.get(card) === sort ? 0n : 10n ** 9n),
  );
}

/** In the first of the domains that holds the job, unless it prefers a tighter one. */
export function placeInBest(cluster: Cluster, job: Job, domains: readonly Site[][]): Placement[] | undefined {
  const found = firstOf(domains, (sites) => fillAll(cluster, job, sites));
  const levels = job.gang?.preferredTopology ?? [];
  if (found === undefined || levels.length === 0) return found;
  const largest = groupsOf(cluster, job)[0]![0]!;
  const roomOn = (site: Site) => (canTake(cluster, largest, site) ? timesOn(largest, site.node, site.room) : 0);
  const roomIn = (sites: Site[]) => sites.reduce((sum, site) => sum + roomOn(site), 0);
  const valueOf = ({ attributes }: Node, level?: string) => (level === undefined ? '' : attributes[level]);
  const split = (sites: Site[], level?: string) =>
    [...new Set(sites.map(({ node }) => valueOf(node, level)))]
      .filter((value) => value !== undefined)
      .map((value) => sites.filter(({ node }) => valueOf(node, level) === value));
  const roomiestFirst = (sites: Site[], level: string) => [
    ...new Set([
      ...split(sites, level)
        .sort((a, b) => roomIn(b) - roomIn(a))
        .flat(),
      ...sites,
    ]),
  ];
  const required = domains
    .map((sites) => sites.filter((site) => job.members.some((ask) => canTake(cluster, ask, site))))
    .filter((sites) => sites.length > 0)
    .sort(([a], [b]) => compare(domainOf(job, a!.node)!, domainOf(job, b!.node)!));
  const tighter = firstOf([...levels, undefined].entries(), ([at, level]) =>
    firstOf(
      required
        .flatMap((sites) => split(sites, level))
        .filter(([first]) =>
          stayingIn(job.gang!).every(({ node }) => valueOf(node!, level) === valueOf(first!.node, level)),
        )
        .sort((a, b) => roomIn(a) - roomIn(b)),
      (sites) => fillAll(cluster, job, levels.slice(0, at).reduce(roomiestFirst, sites)),
    ),
  );
  return tighter ?? found;
}

/** In order of name. Within each, the nodes keep their order. */
export function domainsOf({ now }: Cluster, job: Job, all: readonly Node[]): Node[][] {
  const nodes = all.filter((node) => endsInTime(job.leader, node, now));
  if (job.gang?.topology === undefined) return [nodes.filter(({ drained }) => !drained)];
  const domains = nodes.map((node) => domainOf(job, node));
  const names = [...new Set(domains)].filter((name) => name !== undefined).sort(compare);
  return names.map((name) => nodes.filter((_, index) => domains[index] === name));
}

export function firstOf<Item, Found>(items: Iterable<Item>, look: (item: Item) => Found | undefined) {
  for (const item of items) {
    const found = look(item);
    if (found !== undefined) return found;
  }
  return undefined;
}

const isOpenTo = ({ gang }: Job, node: Node): boolean =>
  !node.drained && node.reservations.every((ask) => gang !== undefined && ask.gang === gang);

/** The members on exactly these nodes, if they can start there now. */
export function placeOn(
  cluster: Cluster,
  job: Job,
  wanted: readonly Pick<Placement, 'ask' | 'node'>[],
  look = siteOf,
): Placement[] | undefined {
  const sites = new Map(wanted.map(({ node }) => [node, look(node)]));
  const placements: Placement[] = [];
  const fits = wanted.every(({ ask, node }) => {
    const isUsable =
      cluster.nodes.includes(node) &&
      endsInTime(ask, node, cluster.now) &&
      isOpenTo(job, node) &&
      domainOf(job, node) !== undefined;
    return isUsable && canTake(cluster, ask, sites.get(node)!) && placements.push(put(ask, sites.get(node)!));
  });
  return fits ? placements : undefined;
}

/** Where the job can start now. The `preferred` nodes are tried first, and `look` says how much of each it may use. */
export function placeNow(
  cluster: Cluster,
  job: Job,
  preferred: readonly Node[] = [],
  look = siteOf,
): readonly Placement[] | undefined {
  const claimed =
    job.gang !== undefined && hasClaim(job.leader)
      ? groupsOf(cluster, job)
          .flat()
          .map((ask) => ({ ask, node: ask.reservation!.node }))
      : [];
  const asClaimed = claimed.length > 0 && placeOn(cluster, job, claimed);
  if (asClaimed) return asClaimed;
  const hasRoom = (node: Node) => job.members.some((ask) => fitsOn(ask, node, available(node)));
  const open = nodesInOrder(cluster, openNodes(cluster).filter(hasRoom));
  if (open.length + claimed.length === 0) return undefined;
  const own = claimed.map(({ node }) => node).filter((node) => isOpenTo(job, node));
  const nodes = [...new Set([...own, ...open.filter((node) => preferred.includes(node)), ...open])];
  const roomIn = (domain: Node[]) =>
    domain.reduce((sum, node) => sum + timesOn(groupsOf(cluster, job)[0]![0]!, node, available(node)), 0);
  const tightestFirst = domainsOf(cluster, job, nodes).sort((a, b) => roomIn(a) - roomIn(b));
  return placeInBest(
    cluster,
    job,
    tightestFirst.map((domain) => domain.map(look)),
  );
}
