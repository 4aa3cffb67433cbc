// Putting the members of a job on nodes, as they are now or as they might be later.
import { compare, minus, type Amounts } from './amounts.js';
import { chargeIn, eachOf, fitsOn, timesOn, type Preference } from './cards.js';
import { domainOf, endsInTime, groupsOf, type Job } from './jobs.js';
import { available, hasClaim, permits, type Ask, type Cluster, type Node, type Placement } from './model.js';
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

export function put(ask: Ask, site: Site): Placement {
  const { node, prefersBusyCards } = site;
  const prefer: Preference = (card) => {
    const lack = eachOf(ask) - available(node)[card]!;
    return lack <= 0n ? 0n : prefersBusyCards ? -1n : lack;
  };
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

export function fillAll(cluster: Cluster, job: Job, sites: readonly Site[]): Placement[] | undefined {
  const placements = groupsOf(cluster, job).flatMap((group) => fill(cluster, group, sites));
  return placements.length === job.members.length ? placements : undefined;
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
  return firstOf(tightestFirst, (domain) => fillAll(cluster, job, domain.map(look)));
}
