// Putting the members of a job on nodes, as they are now or as they might be later.
import { compare, fitsRoom, minus, timesIn, type Amounts } from './amounts.js';
import { domainOf, endsInTime, groupsOf, type Job } from './jobs.js';
import { available, hasClaim, permits, type Ask, type Cluster, type Node, type Placement } from './model.js';
import { nodesInOrder, openNodes } from './orders.js';

/** A node as it is supposed to be. Filling it changes the site and not the node. */
export interface Site {
  readonly node: Node;
  room: Amounts;
  /** What the constraints see there. */
  occupants: readonly Ask[];
}

export const siteOf = (node: Node): Site => ({ node, room: available(node), occupants: node.asks });

export const canTake = (cluster: Cluster, ask: Ask, { node, room, occupants }: Site): boolean =>
  fitsRoom(ask.size, room) && permits(cluster, ask, node, occupants);

export function put(ask: Ask, site: Site): Placement {
  site.room = minus(site.room, ask.size);
  site.occupants = [...site.occupants, ask];
  return { ask, node: site.node, size: ask.size };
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

/** Whether exactly these placements can be made now. */
export function canTakeAll(cluster: Cluster, job: Job, placements: readonly Placement[], look = siteOf): boolean {
  const sites = new Map(placements.map(({ node }) => [node, look(node)]));
  return placements.every(({ ask, node }) => {
    const isUsable =
      cluster.nodes.includes(node) &&
      endsInTime(ask, node, cluster.now) &&
      isOpenTo(job, node) &&
      domainOf(job, node) !== undefined;
    return isUsable && canTake(cluster, ask, sites.get(node)!) && put(ask, sites.get(node)!);
  });
}

/** Where the job can start now. The `preferred` nodes are tried first, and `look` says how much of each it may use. */
export function placeNow(
  cluster: Cluster,
  job: Job,
  preferred: readonly Node[] = [],
  look = siteOf,
): readonly Placement[] | undefined {
  const claimed = job.gang !== undefined && hasClaim(job.leader) ? claimedPlacements(job) : [];
  if (claimed.length > 0 && canTakeAll(cluster, job, claimed)) return claimed;
  const hasRoom = (node: Node) => job.members.some(({ size }) => fitsRoom(size, available(node)));
  const open = nodesInOrder(cluster, openNodes(cluster).filter(hasRoom));
  if (open.length + claimed.length === 0) return undefined;
  const largestFirst = claimed.length > 0 ? groupsOf(cluster, job).flat() : [];
  const own = largestFirst.map(({ reservation }) => reservation!.node).filter((node) => isOpenTo(job, node));
  const nodes = [...new Set([...own, ...open.filter((node) => preferred.includes(node)), ...open])];
  const roomIn = (domain: Node[]) =>
    domain.reduce((sum, node) => sum + timesIn(available(node), groupsOf(cluster, job)[0]![0]!.size), 0);
  const tightestFirst = domainsOf(cluster, job, nodes).sort((a, b) => roomIn(a) - roomIn(b));
  return firstOf(tightestFirst, (domain) => fillAll(cluster, job, domain.map(look)));
}

const claimedPlacements = ({ members }: Job): Placement[] =>
  members.map((ask) => ({ ask, node: ask.reservation!.node, size: ask.size }));
