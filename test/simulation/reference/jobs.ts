// Jobs: a pending ask that is placed by itself, or the members that a whole gang lacks.
import { same, sizeOf, type Amounts } from './amounts.js';
import { canReplace } from './gangs.js';
import { headroom, mayRun, queueBudgets, userBudgets, type Budget } from './limits.js';
import {
  graceOf,
  isDelayed,
  isPending,
  isPinned,
  maxOf,
  pathOf,
  stayingIn,
  timeLimitOf,
  waitingGangOf,
} from './model.js';
import type { Application, Ask, Cluster, Node, WholeGang } from './model.js';
import { applicationsInOrder, asksInOrder } from './orders.js';

/** A job is made for one cycle, during which nothing changes. */
export interface Job {
  readonly application: Application;
  readonly gang: WholeGang | undefined;
  /** In order of arrival. */
  readonly members: readonly Ask[];
  /** The most urgent member, in whose place the job is served. */
  readonly leader: Ask;
  readonly demand: Amounts;
  /** How long backfill may count on it to run. */
  readonly duration: number;
  readonly limits: Limits;
  /** All the jobs of its application, the most urgent first. */
  readonly siblings: readonly Job[];
}

/** What the limits on one application leave it. */
export interface Limits {
  readonly isAdmitted: boolean;
  readonly users: readonly Budget[];
  /** Its leaf first, and the cluster last. */
  readonly queues: readonly Budget[];
  readonly userRoom: Amounts;
  readonly queueRoom: Amounts;
}

function limitsOn(cluster: Cluster, application: Application): Limits {
  const [users, queues] = [userBudgets(application), queueBudgets(cluster, pathOf(application.queue))];
  const [userRoom, queueRoom] = [headroom(users, false), headroom(queues, false)];
  return { isAdmitted: mayRun(cluster, application), users, queues, userRoom, queueRoom };
}

/** Empty while the gang runs, or has too few members. */
export function membersToPlace(gang: WholeGang): Ask[] {
  const needed = gang.size - stayingIn(gang).length;
  const pending = gang.application.asks.filter((ask) => ask.gang === gang && isPending(ask));
  return gang.isRunning || pending.length < needed ? [] : pending.slice(0, needed);
}

export function demandOf(ask: Ask): Amounts {
  const members = ask.gang === undefined ? [] : membersToPlace(ask.gang);
  return members.length === 0 ? ask.size : sizeOf(members);
}

function jobsOf(cluster: Cluster, application: Application): Job[] {
  if (application.state === 'Resuming') return [];
  const jobs: Job[] = [];
  let limits: Limits | undefined;
  for (const leader of asksInOrder(application.asks.filter(isPending))) {
    const gang = waitingGangOf(leader);
    const members = gang === undefined ? [leader] : membersToPlace(gang);
    if (gang !== undefined && asksInOrder(members)[0] !== leader) continue;
    if (canReplace(leader) || members.some((member) => isDelayed(cluster, member))) continue;
    const duration = application.queue.traits.settings.backfill === 'off' ? Infinity : longestLimit(members);
    const demand = gang === undefined ? leader.size : sizeOf(members);
    limits ??= limitsOn(cluster, application);
    jobs.push({ application, gang, members, leader, demand, duration, limits, siblings: jobs });
  }
  return jobs;
}

const longestLimit = (members: readonly Ask[]): number =>
  Math.max(...members.map((ask) => timeLimitOf(ask) + graceOf(ask)));

export function holdOf(ask: Ask): number {
  const members = ask.gang === undefined ? [] : membersToPlace(ask.gang);
  return longestLimit(members.length === 0 ? [ask] : members);
}

/** Whether the ask, or its waiting gang, would be gone by the node's drain time if it started then. */
export const endsInTime = (ask: Ask, { drainsAt }: Node, start: number): boolean =>
  drainsAt === undefined || isPinned(ask) || start + holdOf(ask) <= drainsAt;

/** The jobs of each leaf that has any, with both the leaves and the jobs in order of service. */
export function jobsByLeaf(cluster: Cluster): Job[][] {
  const leaves: Job[][] = [];
  for (const application of applicationsInOrder(cluster, isPending)) {
    const jobs = jobsOf(cluster, application);
    if (leaves.at(-1)?.[0]!.application.queue === application.queue) leaves.at(-1)!.push(...jobs);
    else if (jobs.length > 0) leaves.push([...jobs]);
  }
  return leaves;
}

/** Members of one size and constraint. Those that take the largest part of the cluster come first. */
export function groupsOf(cluster: Cluster, { members }: Job): Ask[][] {
  const groups: Ask[][] = [];
  for (const member of members) {
    const isAlike = ([other]: Ask[]) =>
      same(other!.size, member.size) &&
      other!.models?.join() === member.models?.join() &&
      other!.memory === member.memory &&
      other!.spec.constraint === member.spec.constraint;
    if (!groups.find(isAlike)?.push(member)) groups.push([member]);
  }
  if (groups.length === 1) return groups;
  const capacity = maxOf(cluster, cluster.root);
  const weightOf = ([first]: Ask[]) =>
    Math.max(...Object.entries(first!.size).map(([type, amount]) => Number(amount) / Number(capacity[type] ?? 1n)));
  return groups.sort((a, b) => weightOf(b) - weightOf(a));
}

/** The node's value of the job's topology. Undefined if it has none, or not that of the members that still run. */
export function domainOf({ gang }: Job, node: Node): string | undefined {
  if (node.drained) return undefined;
  if (gang?.topology === undefined) return '';
  const [domain, settled] = [node, stayingIn(gang)[0]?.node].map((each) => each?.attributes[gang.topology!]);
  return settled === undefined || domain === settled ? domain : undefined;
}
