// A gang's preferred topology. It decides only where a gang goes, never whether or when.
import type { Node } from '../model/node.js';
import type { Room } from '../model/room.js';
import type { GangRequest } from '../model/whole-gang.js';
import { Fitting } from './fitting.js';
import { mayEverTake } from './puzzle.js';
import type { Placement } from './timeline.js';
import type { Trial } from './trial.js';

/**
 * For a gang that is known to fit on these nodes: its place within one value of the tightest level that holds it, and
 * there in the value with the least room to spare. Undefined if it has no preference, or the search finds nothing.
 */
export function placeNearby(
  request: GangRequest,
  nodes: Iterable<Node>,
  trial: Trial,
  allowanceOf?: (node: Node) => Room | undefined,
): readonly Placement[] | undefined {
  const { preferredTopology: levels, groups, asks } = request;
  if (levels.length === 0) return undefined;
  // For each node that is of any use, how many of the largest members it has room for.
  const rooms = new Map<Node, number>();
  for (const node of nodes) {
    const room = allowanceOf?.(node)?.narrowTo(trial.roomOn(node)) ?? trial.roomOn(node);
    const times = groups.map((group) => (mayEverTake(node, group, 'allocate') ? room.times(group.size) : 0));
    if (times.some((count) => count > 0)) rooms.set(node, times[0] as number);
  }
  const roomIn = (domain: readonly Node[]): number => domain.reduce((sum, node) => sum + (rooms.get(node) ?? 0), 0);
  const byRoom = (domains: Node[][], sign: 1 | -1): Node[][] =>
    domains
      .map((domain) => ({ domain, room: sign * roomIn(domain) }))
      .sort((a, b) => a.room - b.room)
      .map(({ domain }) => domain);
  const running = [...(asks[0]?.gang?.staying ?? [])].flatMap(({ node }) => node ?? []);
  const required = request.divide(rooms.keys());
  const fitting = new Fitting(request);
  for (const [at, level] of [...levels, undefined].entries()) {
    const holdsRunning = ([first]: Node[]): boolean =>
      running.every((node) => node.domainBy(level) === first?.domainBy(level));
    for (let domain of byRoom(required.flatMap((all) => split(all, level)).filter(holdsRunning), 1)) {
      if (roomIn(domain) < groups[0].count) continue;
      // Filling the roomiest racks of a zone first leaves the gang in few of them.
      for (const tighter of levels.slice(0, at)) {
        const unlabelled = domain.filter((node) => node.domainBy(tighter) === undefined);
        domain = [...byRoom(split(domain, tighter), -1).flat(), ...unlabelled];
      }
      const found = fitting.place(domain, trial, allowanceOf);
      if (typeof found !== 'number') return found;
    }
  }
  return undefined;
}

/** Says which nodes the gang could move to and stay in the domains that it has been given, at every level. */
export function withinDomainsOf(request: GangRequest, placements: readonly Placement[]): (node: Node) => boolean {
  const levels = [request.topology, ...request.preferredTopology].map(
    (level) => [level, new Set(placements.map(({ node }) => node.domainBy(level)))] as const,
  );
  return (node) => request.mayUse(node) && levels.every(([level, values]) => values.has(node.domainBy(level)));
}

/** The nodes of each value, in the order given. */
function split(nodes: readonly Node[], level: string | undefined): Node[][] {
  const domains = new Map<string, Node[]>();
  for (const node of nodes) {
    const value = node.domainBy(level);
    if (value !== undefined && domains.get(value)?.push(node) === undefined) domains.set(value, [node]);
  }
  return [...domains.values()];
}
