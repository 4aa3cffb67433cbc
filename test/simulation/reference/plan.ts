// Planned starts: when and where a blocked job will run, and what that leaves to the jobs behind it.
import { compare, fitsLimit, gapTo, isEmpty, least, left, minus, only, plus } from './amounts.js';
import { sizeOf, type Amounts } from './amounts.js';
import { timesOn } from './cards.js';
import { forEachFlavor } from './flavors.js';
import { endsInTime, groupsOf, type Job } from './jobs.js';
import { headroom, type Budget } from './limits.js';
import {
  asksOf,
  available,
  couldBeFreed,
  graceOf,
  hasClaim,
  isBackedOff,
  isFixed,
  isPending,
  isPinned,
  permits,
} from './model.js';
import type { Application, Ask, Cluster, Node, Placement, PlannedStart } from './model.js';
import { canTake, domainsOf, fill, fillAll, firstOf, placeInBest, put, type Site } from './placing.js';

type Starts = readonly PlannedStart[];

/** An open-ended start has no time, and nothing is known to end before it. */
const endsBy = (time: number | undefined) => (ask: Ask) =>
  time !== undefined && (ask.endsAt ?? Infinity) + graceOf(ask) <= time;
const hasTimeLimit = (ask: Ask): boolean => ask.endsAt !== undefined;

const isActiveAt = (time: number | undefined) => (each: PlannedStart) =>
  each.start === undefined || (time !== undefined && each.start <= time && time < each.end);

export const nodesOf = (starts: Starts): Node[] => starts.flatMap((each) => each.placements.map(({ node }) => node));

const using = (node: Node, starts: Starts): Starts =>
  starts.filter(({ placements }) => placements.some((each) => each.node === node));

function spareOnNode(node: Node, time: number | undefined, starts: Starts): Amounts {
  const placed = starts.filter(isActiveAt(time)).flatMap(({ placements }) => placements);
  const freed = sizeOf(node.asks.filter(endsBy(time)));
  return minus(plus(available(node), freed), sizeOf(placed.filter((placement) => placement.node === node)));
}

const sharing = ({ members }: Budget, starts: Starts): Starts =>
  starts.filter(({ leader }) => members.includes(leader.application));

function spareInBudget(budget: Budget, time: number | undefined, starts: Starts): Amounts {
  const planned = sizeOf(sharing(budget, starts).filter(isActiveAt(time)));
  return left(headroom([budget], false), minus(planned, sizeOf(asksOf(budget.members, endsBy(time)))));
}

/** The budgets with a max, but for the cluster. */
const quotasOf = ({ limits }: Job): Budget[] =>
  [...limits.users, ...limits.queues.slice(0, -1)].filter(({ max }) => !isEmpty(max));

const bindingOn = (cluster: Cluster, job: Job, starts: Starts): Starts =>
  starts.filter(({ start }) => start === undefined || cluster.now + job.duration > start);

/** How much of each node the job may take now. */
export function siteBeside(cluster: Cluster, job: Job, starts: Starts): (node: Node) => Site {
  const binding = bindingOn(cluster, job, starts);
  return (node) => {
    const here = using(node, binding);
    const room = here.map(({ start }) => spareOnNode(node, start, starts)).reduce(least, available(node));
    return { node, room, occupants: node.asks };
  };
}

const fitsQuotasBeside = (job: Job, starts: Starts, binding: Starts): boolean =>
  quotasOf(job).every((budget) =>
    sharing(budget, binding).every(({ start }) => fitsLimit(job.demand, spareInBudget(budget, start, starts))),
  );

export function leavesSlots({ application, limits }: Job, starts: Starts): boolean {
  const leaves = (slot: 'hasQueueSlot' | 'hasUserSlot') => (budget: Budget) => {
    const lacksSlot = (each: Application) => each.state === 'Accepted' && !each[slot];
    if (budget.maxApplications === 0 || !lacksSlot(application)) return true;
    const waiting = new Set(sharing(budget, starts).map(({ leader }) => leader.application));
    const free = budget.maxApplications - budget.members.filter((each) => each[slot]).length;
    return free > [...waiting].filter(lacksSlot).length;
  };
  return limits.queues.every(leaves('hasQueueSlot')) && limits.users.every(leaves('hasUserSlot'));
}

export const fitsLimitsBeside = (cluster: Cluster, job: Job, starts: Starts): boolean =>
  starts.length === 0 || (leavesSlots(job, starts) && fitsQuotasBeside(job, starts, bindingOn(cluster, job, starts)));

export const hasQuota = (cluster: Cluster, job: Job, starts: Starts): boolean =>
  forEachFlavor(
    cluster,
    job,
    (it) => fitsLimit(it.demand, headroom(quotasOf(it), false)) && fitsQuotasBeside(it, starts, starts),
  ).includes(true);

/** Whether it may be given a planned start. */
export function qualifies(cluster: Cluster, job: Job): boolean {
  const { gang, leader, application } = job;
  if (isPinned(leader) || hasClaim(leader) || !job.limits.isAdmitted) return false;
  if (!gang && (application.queue.traits.settings.backfill === 'off' || isBackedOff(cluster, application)))
    return false;
  const hasDrainTimes = lastingNodes(cluster).length < cluster.nodes.length;
  return forEachFlavor(
    cluster,
    job,
    (it) => hasQuotaLater(it) && (hasDrainTimes || placeOnEmptyNodes(cluster, it) !== undefined),
  ).includes(true);
}

function hasQuotaLater(job: Job): boolean {
  const { demand } = job;
  return quotasOf(job).every((budget) =>
    fitsLimit(
      minus(demand, sizeOf(asksOf(budget.members, hasTimeLimit))),
      only(headroom([budget], false), (type) => type in demand),
    ),
  );
}

/** A job that needs nodes with a drain time gets a start only if it is sure to end there in time. */
export function canBePlanned(cluster: Cluster, job: Job, kept: Starts): boolean {
  if (lastingNodes(cluster).length === cluster.nodes.length || earliestStart(cluster, job, false, kept, []))
    return true;
  cluster.note('no plan for a drain time');
  return false;
}

const lastingNodes = ({ nodes }: Cluster): Node[] => nodes.filter(({ drainsAt }) => drainsAt === undefined);

const byId = (a: { node: Node }, b: { node: Node }): number => compare(a.node.id, b.node.id);

function siteWithout(node: Node, isGone: (ask: Ask) => boolean): Site {
  const room = plus(available(node), sizeOf(node.asks.filter(isGone)));
  return { node, room, occupants: node.asks.filter((ask) => !isGone(ask)) };
}

const emptied = (node: Node): Site => siteWithout(node, (ask) => !isFixed(ask));

const placeOnEmptyNodes = (cluster: Cluster, job: Job): Placement[] | undefined =>
  firstOf(domainsOf(cluster, job, lastingNodes(cluster)), (nodes) =>
    fillAll(cluster, job, nodes.map(emptied).sort(byId)),
  );

/** The earliest start beside those that are `kept`. If it can, it also keeps clear of the `later` ones. */
export function earliestStart(
  cluster: Cluster,
  job: Job,
  atLimit: boolean,
  kept: Starts,
  later: Starts,
): PlannedStart | undefined {
  return forEachFlavor(cluster, job, (it) =>
    hasQuotaLater(it) ? planStart(cluster, it, atLimit, kept, later) : undefined,
  )
    .flatMap((start, flavor) => (start ? { ...start, flavor } : []))
    .sort((a, b) => compare(a.start ?? Infinity, b.start ?? Infinity))[0];
}

function planStart(
  cluster: Cluster,
  job: Job,
  atLimit: boolean,
  kept: Starts,
  later: Starts,
): PlannedStart | undefined {
  const startAt = (start: number | undefined, placements: readonly Placement[]): PlannedStart => {
    const end = (start ?? Infinity) + job.duration;
    return {
      leader: job.leader,
      size: job.demand,
      atLimit,
      flavor: 0,
      start,
      end,
      placements,
      awaited: [],
      restsOn: factsAbout(job.leader),
      isFresh: true,
    };
  };
  const ends = [
    ...asksOf(cluster.applications, hasTimeLimit).map((ask) => ask.endsAt! + graceOf(ask)),
    ...kept.map((it) => it.end),
  ];
  const times = new Set([cluster.now, ...ends.filter((end) => end > cluster.now && end < Infinity)]);
  for (const time of [...times].sort(compare)) {
    const fits = (budget: Budget) =>
      momentsOf(job, time, sharing(budget, kept)).every((at) => fitsLimit(job.demand, spareInBudget(budget, at, kept)));
    const placements = quotasOf(job).every(fits) ? placeAt(cluster, job, time, kept) : undefined;
    if (placements === undefined) continue;
    return startAt(time, (later.length > 0 && placeAt(cluster, job, time, [...kept, ...later])) || placements);
  }
  const nearest = placeWhereLeastIsLacking(cluster, job) ?? placeOnEmptyNodes(cluster, job);
  if (nearest === undefined) return undefined;
  const openEnded = startAt(undefined, nearest);
  return { ...openEnded, awaited: awaitedBy(openEnded) };
}

/** While a job runs, room shrinks only when another one starts. */
const momentsOf = ({ duration }: Job, time: number, starts: Starts): number[] => [
  time,
  ...starts.map(({ start }) => start ?? time).filter((start) => start > time && start < time + duration),
];

function placeAt(cluster: Cluster, job: Job, time: number, starts: Starts): Placement[] | undefined {
  const groups = groupsOf(cluster, job);
  const largest = groups[0]![0]!;
  const look = (node: Node): Site => {
    const here = using(node, starts);
    const rooms = momentsOf(job, time, here).map((at) => spareOnNode(node, at, here));
    return { ...siteWithout(node, endsBy(time)), room: rooms.reduce(least), prefersBusyCards: true };
  };
  const timesThen = (ask: Ask, node: Node) =>
    permits(cluster, ask, node, []) ? timesOn(ask, node, siteWithout(node, endsBy(time)).room) : 0;
  const roomFor = ([ask]: Ask[], sites: Site[]) => sites.reduce((sum, { node }) => sum + timesThen(ask!, node), 0);
  const idleness = ({ node }: Site) => timesOn(largest, node, available(node)) - gapTo(largest.size, available(node));
  const domains = domainsOf(cluster, job, cluster.nodes)
    .map((nodes) => nodes.map(look))
    .filter((sites) => groups.every((group) => roomFor(group, sites) >= group.length))
    .sort((a, b) => roomFor(groups[0]!, a) - roomFor(groups[0]!, b));
  const busiestFirst = (a: Site, b: Site) => idleness(a) - idleness(b) || byId(a, b);
  return placeInBest(
    cluster,
    job,
    domains.map((sites) => sites.filter(({ node }) => endsInTime(job.leader, node, time)).sort(busiestFirst)),
  );
}

/** For a job that must wait for work without a time limit. */
function placeWhereLeastIsLacking(cluster: Cluster, job: Job): Placement[] | undefined {
  const options = domainsOf(cluster, job, lastingNodes(cluster)).flatMap(
    (nodes) => placeInDomain(cluster, job, nodes) ?? [],
  );
  return options.sort((a, b) => a.lacking - b.lacking)[0]?.placements;
}

function placeInDomain(cluster: Cluster, job: Job, nodes: readonly Node[]) {
  const sites = nodes.map((node) => siteWithout(node, hasTimeLimit)).sort(byId);
  const placements: Placement[] = [];
  let lacking = 0;
  for (const group of groupsOf(cluster, job)) {
    const { size } = group[0]!;
    const placedBefore = placements.length;
    const unplaced = () => group.slice(placements.length - placedBefore);
    const large = sites.filter(({ node }) => couldBeFreed(group[0]!, node, isFixed));
    placements.push(...fill(cluster, group, large));

    const nearest = large.map((site) => ({ site, gap: gapTo(size, site.room) })).sort((a, b) => a.gap - b.gap);
    for (const { site, gap } of nearest) {
      const [member] = unplaced();
      if (member === undefined) break;
      const ending = site.occupants.filter((ask) => site.node.asks.includes(ask) && !isFixed(ask));
      site.room = plus(site.room, sizeOf(ending));
      site.occupants = site.occupants.filter((ask) => !ending.includes(ask));
      if (!canTake(cluster, member, site)) continue;
      placements.push(put(member, site));
      lacking += gap;
    }
    lacking += unplaced().length * Object.keys(size).length;
    const byNearness = nearest.map(({ site }) => site);
    placements.push(...fill(cluster, unplaced(), byNearness));
    if (unplaced().length > 0) return undefined;
  }
  return { placements, lacking };
}

function awaitedBy(openEnded: PlannedStart): Application[] {
  const inTheWayOn = (node: Node) => {
    const spare = spareOnNode(node, undefined, [openEnded]);
    return node.asks.filter((ask) => !hasTimeLimit(ask) && Object.keys(ask.size).some((type) => spare[type]! < 0n));
  };
  const inTheWay = nodesOf([openEnded]).flatMap(inTheWayOn);
  return inTheWay.filter(({ spec }) => spec.originator || spec.placeholder).map(({ application }) => application);
}

/** All that a planned start rests on, as a list of values that are replaced when they change. */
function factsOf(cluster: Cluster): unknown[] {
  const facts: unknown[] = [cluster.config];
  for (const node of cluster.nodes) {
    facts.push(node, node.capacity, node.devices, node.drained, node.drainsAt, node.attributes, ...node.foreign);
    for (const ask of node.asks) facts.push(ask, ask.size, ask.allocation, ask.endsAt, ask.evicting, ask.termination);
    for (const ask of node.reservations) facts.push(ask, hasClaim(ask));
  }
  return facts;
}

function factsAbout(leader: Ask): unknown[] {
  const { gang, application } = leader;
  const members = gang === undefined || gang.isRunning ? [leader] : application.asks.filter((it) => it.gang === gang);
  const gangFacts =
    gang === undefined || gang.isRunning ? [] : [gang.size, gang.topology, gang.preferredTopology?.join()];
  return [...gangFacts, ...members.flatMap(({ asked, spec }) => [asked, spec.constraint])];
}

/** The plan from now on. The first `fresh` of its starts may stand in the next cycle, if they are fresh themselves. */
export function setPlan(cluster: Cluster, plan: Starts, fresh = plan.length): void {
  for (const each of plan.slice(fresh)) each.isFresh = false;
  cluster.plan = plan;
  cluster.planRestsOn = plan.length === 0 ? [] : factsOf(cluster);
}

const differ = (a: readonly unknown[], b: readonly unknown[]): boolean =>
  a.length !== b.length || a.some((fact, index) => fact !== b[index]);

/** A top job loses its start when it stops waiting. That, or a change to the job, makes the later starts stale too. */
export function noticeChanges(cluster: Cluster): void {
  const { plan, planRestsOn } = cluster;
  if (plan.length === 0) return;
  const waits = ({ leader }: PlannedStart) => isPending(leader) && leader.application.asks.includes(leader);
  const changed = plan.findIndex((each) => !waits(each) || differ(each.restsOn, factsAbout(each.leader)));
  const fresh = differ(planRestsOn, factsOf(cluster)) ? 0 : changed < 0 ? plan.length : changed;
  setPlan(cluster, plan.filter(waits), fresh);
}
