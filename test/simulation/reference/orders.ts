// Every order, sorted afresh each time.
import { compare, GPU, isCard, isModel, sizeOf, WHOLE, type Amounts } from './amounts.js';
import { fitsOn } from './cards.js';
import { endsInTime } from './jobs.js';
import { applicationsIn, available, isAllocated, isPending, isReal, maxOf, pathOf, totalIn } from './model.js';
import type { Application, Ask, Cluster, Node, Queue } from './model.js';
import { halfLifeIn, pastShareOfQueue, pastShareOfUser } from './shares.js';

const LOWEST = -(2 ** 31);
const HIGHEST = 2 ** 31 - 1;

/** The applications that have an ask of interest, in the order of a depth-first walk. */
export function* applicationsInOrder(
  cluster: Cluster,
  matters: (ask: Ask) => boolean,
  queue = cluster.root,
): Generator<Application> {
  const hasWork = (application: Application) => application.asks.some(matters);
  yield* sortApplications(cluster, queue, queue.applications.filter(hasWork));
  const children = queue.children.filter((child) => applicationsIn(child).some(hasWork));
  for (const child of sortQueues(cluster, queue, children)) yield* applicationsInOrder(cluster, matters, child);
}

const applicationPriority = ({ asks }: Application): number =>
  asks.reduce((highest, ask) => (isPending(ask) ? Math.max(highest, ask.priority) : highest), LOWEST);

function queuePriority(queue: Queue): number {
  const base = Math.max(LOWEST, ...queue.applications.map(applicationPriority), ...queue.children.map(queuePriority));
  return base === LOWEST ? LOWEST : priorityAbove(base, queue);
}

function priorityAbove(base: number, queue: Queue): number {
  const { priorityFence, priorityOffset } = queue.traits.settings;
  return priorityFence ? priorityOffset : Math.min(HIGHEST, Math.max(LOWEST, base + priorityOffset));
}

/** Between leaves, only priority and past usage let a job go before a top job. */
export function outranks(cluster: Cluster, ask: Ask, other: Ask): boolean {
  const [own, others] = [pathOf(ask.application.queue), pathOf(other.application.queue)];
  const fork = own.find((queue) => others.includes(queue))!;
  const [a, b] = [own.slice(0, own.indexOf(fork)), others.slice(0, others.indexOf(fork))];
  const lead = a.reduce(priorityAbove, ask.priority) - b.reduce(priorityAbove, other.priority);
  const isByPriority = fork.traits.settings.sortByPriority && lead !== 0;
  const hasUsedLess = () =>
    a.length > 0 && b.length > 0 && pastShareOfQueue(cluster, a.at(-1)!) < pastShareOfQueue(cluster, b.at(-1)!);
  const isAhead = isByPriority ? lead > 0 : hasUsedLess();
  if (isAhead) cluster.note(`top job outranked by ${isByPriority ? 'priority' : 'fair share'}`);
  return isAhead;
}

function queueShare(cluster: Cluster, queue: Queue): number {
  if (halfLifeIn(queue.parent!) > 0) return pastShareOfQueue(cluster, queue);
  const bounds = [queue.traits.guaranteed, ...pathOf(queue).map((each) => maxOf(cluster, each))];
  const shares = Object.entries(totalIn(queue, isAllocated)).map(([type, used]) => {
    const denominator = bounds.slice(0, isModel(type) ? -1 : undefined).find((bound) => type in bound)?.[type];
    return denominator === undefined ? 0 : denominator === 0n ? 1 : Number(used) / Number(denominator);
  });
  return Math.max(0, ...shares);
}

function morePending(a: Amounts, b: Amounts): number {
  const type = Object.keys({ ...a, ...b })
    .sort()
    .find((each) => a[each] !== b[each] && !isModel(each));
  return type === undefined ? 0 : compare(b[type] ?? 0n, a[type] ?? 0n);
}

function sortQueues(cluster: Cluster, parent: Queue, queues: Queue[]): Queue[] {
  if (queues.length < 2) return queues;
  return queues
    .map((queue) => ({ queue, priority: queuePriority(queue), share: queueShare(cluster, queue) }))
    .sort((a, b) => {
      const [priority, share] = [b.priority - a.priority, a.share - b.share];
      return (
        (parent.traits.settings.sortByPriority ? priority || share : share || priority) ||
        morePending(totalIn(a.queue, isPending), totalIn(b.queue, isPending)) ||
        compare(a.queue.name, b.queue.name)
      );
    })
    .map(({ queue }) => queue);
}

function applicationShares({ asks, queue }: Application): number[] {
  return Object.entries(sizeOf(asks.filter(isReal)))
    .filter(([type]) => queue.traits.guaranteed[type] || !(isModel(type) || isCard(type)))
    .map(([type, used]) => Number(used) / Number(queue.traits.guaranteed[type] || (type === GPU ? WHOLE : 1n)))
    .sort((a, b) => b - a);
}

function lowerShares(a: number[], b: number[]): number {
  const index = (a.length > b.length ? a : b).findIndex((_, each) => a[each] !== b[each]);
  return index < 0 ? 0 : (a[index] ?? 0) - (b[index] ?? 0);
}

function sortApplications(cluster: Cluster, leaf: Queue, applications: Application[]): Application[] {
  if (applications.length < 2) return applications;
  const { applicationSort, sortByPriority } = leaf.traits.settings;
  const pastShares = new Map(applications.map((each) => [each, pastShareOfUser(cluster, each)]));
  return applications.sort((a, b) => {
    const priority = applicationPriority(b) - applicationPriority(a);
    const past = pastShares.get(a)! - pastShares.get(b)!;
    if (past !== 0) {
      cluster.note('users ordered by fair share');
      return (sortByPriority && priority) || past;
    }
    const [time, arrival] = [a.submittedAt - b.submittedAt, a.arrival - b.arrival];
    if (applicationSort === 'fair') {
      const shares = lowerShares(applicationShares(a), applicationShares(b));
      return (sortByPriority ? priority || shares : shares || priority) || time || arrival;
    }
    if (sortByPriority) return priority || time || arrival;
    // Arrival splits a millisecond before priority does, unless the back end stated the time.
    const instant = (each: Application) => (each.hasStatedTime ? -1 : each.arrival);
    return time || instant(a) - instant(b) || priority || arrival;
  });
}

export const asksInOrder = (asks: readonly Ask[]): Ask[] =>
  asks.toSorted((a, b) => b.priority - a.priority || a.createdAt - b.createdAt || a.arrival - b.arrival);

export const newerFirst = (a: Ask, b: Ask): number => b.createdAt - a.createdAt || b.arrival - a.arrival;

function nodeScore(cluster: Cluster, node: Node): number {
  const { policy, weights } = cluster.config.nodeSort;
  const room = available(node);
  let [sum, totalWeight] = [0, 0];
  for (const [type, weight] of Object.entries(weights)) {
    if (!(type in node.capacity)) continue;
    sum += weight * (1 - Number(room[type]) / Number(node.capacity[type]));
    totalWeight += weight;
  }
  const utilisation = totalWeight === 0 ? 0 : sum / totalWeight;
  return policy === 'fair' ? utilisation : 1 - utilisation;
}

export const nodesInOrder = (cluster: Cluster, nodes: readonly Node[]): Node[] =>
  nodes
    .map((node) => ({ node, score: nodeScore(cluster, node) }))
    .sort((a, b) => a.score - b.score || compare(a.node.id, b.node.id))
    .map(({ node }) => node);

export const openNodes = (cluster: Cluster): Node[] =>
  cluster.nodes.filter((node) => !node.drained && node.reservations.length === 0);

export const openNodesWithRoom = (cluster: Cluster, ask: Ask): Node[] =>
  nodesInOrder(
    cluster,
    openNodes(cluster).filter((node) => fitsOn(ask, node, available(node)) && endsInTime(ask, node, cluster.now)),
  );
