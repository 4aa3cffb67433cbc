// The cycle. Each call looks at everything again, and stops at the first thing that it can do.
import { compare, fitsLimit } from './amounts.js';
import {
  carryOut,
  decide,
  decideOnceAdmitted,
  hasOwnGuarantee,
  ignoresPlan,
  isAction,
  placeOrReserve,
  preemptFor,
  startOrReserveAtOnce,
} from './decide.js';
import type { Action } from './decide.js';
import { firstFound, forEachFlavor, inEachFlavor } from './flavors.js';
import { swapPass } from './gangs.js';
import { fitsOwnGuarantee, hasGuarantee, isGuaranteed } from './guarantees.js';
import { demandOf, endsInTime, groupsOf, jobsByLeaf, membersToPlace, type Job } from './jobs.js';
import { start, unreserve } from './life-cycle.js';
import { headroom, mayRun, queueBudgets, userBudgets } from './limits.js';
import { asksOf, couldHold, hasClaim, isBackedOff, isPending, isPinned, pathOf, permits, subtree } from './model.js';
import { RESERVATION_LIFE_MS, RETRY_MS, stayingIn, waitingGangOf } from './model.js';
import type { Ask, Cluster, Placement, PlannedStart } from './model.js';
import { applicationsInOrder, asksInOrder, openNodesWithRoom, outranks } from './orders.js';
import { canTake, firstOf, placeOn, put, siteOf } from './placing.js';
import { fitsLimitsBeside, hasQuota, leavesSlots, noticeChanges, qualifies } from './plan.js';
import { canBePlanned, earliestStart, setPlan, siteBeside } from './plan.js';
import { firstAttemptAt, isWorthHolding, mayPreempt, preemptOnRequiredNode } from './preemption.js';

/** A pass has changed something, has made an attempt that failed, or has found nothing to do. */
type Result = true | 'failed' | false;

/** Goes on past the attempts that fail. Returns whether it has changed anything. */
export function cycle(cluster: Cluster): boolean {
  dropBrokenClaims(cluster);
  noticeChanges(cluster);
  cluster.isDeep = asksOf(cluster.applications, isPending).length > cluster.deepBacklog;
  if (cluster.nodes.length === 0) return false;
  if (reservedPass(cluster) || swapPass(cluster)) return true;
  const leaves = jobsByLeaf(cluster);
  if (cluster.isDeep) for (const jobs of leaves) for (const job of jobs) bookRound(cluster, job);
  if (successorPass(cluster, leaves.flat())) return true;
  for (;;) {
    const result = mainPass(cluster, leaves) || backfillPass(cluster, leaves);
    if (result !== 'failed') return result || preemptionRound(cluster, leaves) || dropStaleReservation(cluster);
  }
}

/** A waiting gang holds nodes only while all the members that it lacks have a claim. */
function dropBrokenClaims(cluster: Cluster): void {
  for (const { gang } of asksOf(cluster.applications, (ask) => ask.gang !== undefined && isReserved(ask))) {
    const { claimants, application, hasStopped } = gang!;
    const members = membersToPlace(gang!);
    if (hasStopped) application.asks.filter((ask) => ask.gang === gang).forEach(unreserve);
    if (claimants.length === 0 || (members.length === claimants.length && members.every(hasClaim))) continue;
    cluster.note('claim of a gang dropped');
    claimants.forEach(unreserve);
    gang!.claimants = [];
  }
  for (const { gang } of asksOf(cluster.applications, (ask) => ask.gang !== undefined)) {
    gang!.hasStopped = false;
    if (!gang!.claimants.some(isReserved)) gang!.claimants = [];
  }
}

function fitsLimits(cluster: Cluster, ask: Ask): boolean {
  // A full cluster does not hold back an ask for a required node.
  const queues = queueBudgets(cluster, pathOf(ask.application.queue).slice(0, isPinned(ask) ? -1 : undefined));
  return fitsLimit(demandOf(ask), headroom([...userBudgets(ask.application), ...queues], hasClaim(ask)));
}

const isReserved = (ask: Ask): boolean => ask.reservation !== undefined;
const isReservedAlone = (ask: Ask): boolean => isReserved(ask) && waitingGangOf(ask) === undefined;

function place(cluster: Cluster, { ask, node, size }: Placement, act: string): true {
  cluster.note(act);
  start(cluster, ask, node, size);
  return true;
}

function reservedPass(cluster: Cluster): boolean {
  if (cluster.nodes.every(({ reservations }) => reservations.length === 0)) return false;
  for (const application of applicationsInOrder(cluster, isReservedAlone)) {
    if (!mayRun(cluster, application)) continue;
    const asks = asksInOrder(application.asks.filter(isReservedAlone));
    const withQuota = <T>(ask: Ask, look: () => T) =>
      firstFound(inEachFlavor(cluster, [ask], () => fitsLimits(cluster, ask) && look()));
    for (const ask of asks) {
      const { node } = ask.reservation!;
      const own = withQuota(
        ask,
        () => endsInTime(ask, node, cluster.now) && canTake(cluster, ask, siteOf(node)) && put(ask, siteOf(node)),
      );
      if (own) return place(cluster, own, 'start on the reserved node');
      if (isPinned(ask) && withQuota(ask, () => true) && preemptOnRequiredNode(cluster, ask, node)) return true;
    }
    for (const ask of asks.filter((each) => !isPinned(each))) {
      const other = withQuota(ask, () => {
        const node = openNodesWithRoom(cluster, ask).find((each) => permits(cluster, ask, each));
        return node && put(ask, siteOf(node));
      });
      if (other) return place(cluster, other, 'start off the reserved node');
    }
  }
  return false;
}

/** The tasks that would make a running gang whole again go first, in order of arrival. */
function successorPass(cluster: Cluster, jobs: readonly Job[]): boolean {
  const isSuccessor = ({ leader, gang: waiting }: Job) => {
    const { gang, application } = leader;
    const staying = gang === undefined ? 0 : stayingIn(gang).length;
    if (gang === undefined || staying === 0 || staying >= gang.size) return false;
    const pending = application.asks.filter((ask) => ask.gang === gang && isPending(ask));
    return waiting !== undefined || pending.slice(0, gang.size - staying).includes(leader);
  };
  for (const job of jobs.filter(isSuccessor).sort((a, b) => a.leader.arrival - b.leader.arrival)) {
    const action = startOrReserveAtOnce(cluster, job);
    if (action === undefined) continue;
    cluster.note(`${action.kind} for a successor`);
    return carryOut(cluster, job, action);
  }
  return false;
}

/** The planned starts that the job was started beside stay fresh, and those after them do not. */
function act(cluster: Cluster, job: Job, action: Action, beside: readonly PlannedStart[]): Result {
  const hasChanged = carryOut(cluster, job, action);
  if (action.kind === 'start' && !ignoresPlan(job)) setPlan(cluster, cluster.plan, beside.length);
  return hasChanged || 'failed';
}

const isTopJob = (starts: readonly PlannedStart[], job: Job): boolean =>
  starts.some(({ leader }) => leader === job.leader);

/** Serves the jobs in order, and gives the first few that are blocked a planned start. */
function mainPass(cluster: Cluster, leaves: readonly Job[][]): Result {
  const jobOf = ({ leader }: PlannedStart) => firstOf(leaves, (jobs) => jobs.find((job) => job.leader === leader));
  const previous = cluster.plan;
  const kept: PlannedStart[] = [];
  let old = previous.filter((each) => jobOf(each) !== undefined && qualifies(cluster, jobOf(each)!));
  const finish = (job: Job, action: Action) => {
    const plan = [...kept, ...old];
    const moved = plan.findIndex((each, index) => each !== previous[index]);
    setPlan(cluster, plan, moved < 0 ? plan.length : Math.max(moved, kept.length));
    return act(cluster, job, action, kept);
  };
  for (;;) {
    const hasPlace = (atLimit: boolean) =>
      kept.filter((each) => each.atLimit === atLimit).length < cluster.root.traits.settings.backfillDepth;
    old = old.filter((each) => hasPlace(each.atLimit) && leavesSlots(jobOf(each)!, kept));
    const [next] = old;
    const job = nextJob(cluster, leaves, next && jobOf(next), kept, hasPlace(false), hasPlace(true));
    if (job === undefined) break;
    const others = old.filter(({ leader }) => leader !== job.leader);
    const verdict = decide(cluster, job, kept);
    if (isAction(verdict)) {
      const careful = verdict.kind === 'start' && others.length > 0 && decide(cluster, job, [...kept, ...others]);
      if (others.length > 0 && verdict.kind === 'start') cluster.note('start ahead of a top job');
      return finish(job, careful && isAction(careful) && careful.kind === 'start' ? careful : verdict);
    }

    const standing = previous[kept.length];
    const stands = standing?.leader === job.leader && standing.isFresh && kept.every((it, at) => it === previous[at]);
    const atLimit = next?.leader === job.leader ? next.atLimit : !hasQuota(cluster, job, kept);
    const planned = stands ? standing : earliestStart(cluster, job, atLimit, kept, others);
    if (planned === undefined) {
      old = others;
      continue;
    }
    const placements = startAsPlanned(cluster, job, planned, kept);
    if (placements !== undefined) {
      cluster.note('start as planned');
      return finish(job, { kind: 'start', placements });
    }
    if (!stands) notePlanned(cluster, planned, kept);
    old = others;
    kept.push(planned);
  }
  setPlan(cluster, kept);
  return false;
}

function notePlanned(
  { note }: Cluster,
  { atLimit, start, placements }: PlannedStart,
  kept: readonly PlannedStart[],
): void {
  if (placements.some(({ node }) => node.drainsAt !== undefined)) note('plan before a drain time');
  note(start === undefined ? 'plan open-ended' : atLimit ? 'plan at a limit' : 'plan for nodes');
  if (kept.some((each) => each.atLimit === atLimit)) note('plan deeper than one');
}

/** Filling nodes in order can miss the way in which unlike members fit, though planning has found it. */
function startAsPlanned(
  cluster: Cluster,
  job: Job,
  planned: PlannedStart,
  kept: readonly PlannedStart[],
): Placement[] | undefined {
  const isConstrained = job.members.length > 1 && job.leader.spec.constraint !== undefined;
  const placements = forEachFlavor(cluster, job, (flavored) => {
    if (groupsOf(cluster, flavored).length === 1 && !isConstrained) return undefined;
    const { userRoom, queueRoom } = job.limits;
    const hasRoom =
      [userRoom, queueRoom].every((room) => fitsLimit(flavored.demand, room)) &&
      fitsLimitsBeside(cluster, flavored, kept);
    return hasRoom ? placeOn(cluster, flavored, planned.placements, siteBeside(cluster, flavored, kept)) : undefined;
  });
  return placements[planned.flavor];
}

/** The next top job of the old plan, unless another job comes before it. */
function nextJob(
  cluster: Cluster,
  leaves: readonly Job[][],
  topJob: Job | undefined,
  kept: readonly PlannedStart[],
  hasPlaceForNodes: boolean,
  hasPlaceForLimits: boolean,
): Job | undefined {
  if (!hasPlaceForNodes && !hasPlaceForLimits) return undefined;
  const contends = (job: Job) =>
    (hasPlaceForNodes && isAction(decide(cluster, job, kept))) ||
    (qualifies(cluster, job) &&
      leavesSlots(job, kept) &&
      (hasPlaceForLimits || hasQuota(cluster, job, kept)) &&
      canBePlanned(cluster, job, kept));
  const contenderOf = (jobs: readonly Job[]) => {
    const job = jobs.find((each) => !isTopJob(kept, each) && contends(each));
    return job !== undefined && (hasPlaceForNodes || !hasQuota(cluster, job, kept)) ? job : undefined;
  };
  const rivalOf = (job: Job) =>
    firstOf(leaves.slice(0, leaves.findIndex((jobs) => jobs.includes(job)) + 1), (jobs) => {
      if (jobs.includes(job)) return contenderOf(jobs.slice(0, jobs.indexOf(job)));
      const rival = contenderOf(jobs);
      return rival !== undefined && outranks(cluster, rival.leader, job.leader) ? rival : undefined;
    });
  if (topJob === undefined) return firstOf(leaves, contenderOf);
  let job = topJob;
  for (let rival; (rival = rivalOf(job));) job = rival;
  return job;
}

function backfillPass(cluster: Cluster, leaves: readonly Job[][]): Result {
  const { plan } = cluster;
  if (plan.length === 0) return false;
  const behind = leaves.map((jobs) => jobs.filter((job) => !isTopJob(plan, job)));
  for (const application of cluster.applications.filter((each) => plan.some(({ awaited }) => awaited.includes(each)))) {
    for (const job of leaves.flat().filter((each) => each.application === application)) {
      const end = plan.findIndex(({ leader, awaited }) => leader === job.leader || awaited.includes(application));
      const ahead = plan.slice(0, end);
      const first = decide(cluster, job, ahead);
      // No backoff begins while there is a plan.
      const verdict = isAction(first) && first.kind === 'back off' ? decideOnceAdmitted(cluster, job, []) : first;
      if (!isAction(verdict) || verdict.kind !== 'start') continue;
      cluster.note('start of an awaited application');
      return act(cluster, job, verdict, ahead);
    }
  }
  // Any other job that took the room would soon be preempted for those that fit in their guarantee.
  const guaranteed = cluster.config.preemption ? behind.map((jobs) => jobs.filter(fitsOwnGuarantee)) : [];
  for (const jobs of [...guaranteed, ...behind]) {
    const mode = jobs[0]?.application.queue.traits.settings.backfill;
    for (const job of mode === 'shortest-first' ? jobs.sort((a, b) => compare(a.duration, b.duration)) : jobs) {
      const verdict = decide(cluster, job, plan);
      if (verdict === 'plan') cluster.note('held back by the plan');
      if (!isAction(verdict)) continue;
      if (verdict.kind === 'start') cluster.note(`backfill ${mode}`);
      return act(cluster, job, verdict, plan);
    }
  }
  return false;
}

/** A leaf gets a turn at preemption as soon as one of its jobs is old enough. */
function bookRound(cluster: Cluster, { leader, application: { queue } }: Job): void {
  const at = Math.ceil(firstAttemptAt(leader) / 1000) * 1000;
  if (at > cluster.now && mayPreempt(cluster, leader) && hasGuarantee(queue) && !queue.dueAt?.includes(at))
    (queue.dueAt ??= []).push(at);
}

/** With a deep backlog, the leaves take turns at preemption, and jobs make no attempts of their own. */
function preemptionRound(cluster: Cluster, leaves: readonly Job[][]): boolean {
  const queues = subtree(cluster.root);
  const isOn = cluster.isDeep && cluster.config.preemption && queues.some(isGuaranteed);
  const begins = isOn && cluster.now >= cluster.lastRoundAt + RETRY_MS && cluster.changedAt >= cluster.lastRoundAt;
  if (begins) cluster.lastRoundAt = cluster.now;
  const queueOf = (jobs: readonly Job[]) => jobs[0]!.application.queue;
  const due = leaves.filter((jobs) => isOn && (begins || queueOf(jobs).isDue) && hasGuarantee(queueOf(jobs)));
  const first = due.findIndex((jobs) => jobs.some((job) => preemptsInRound(cluster, job)));
  for (const queue of queues) queue.isDue = first >= 0 && due.slice(first).map(queueOf).includes(queue);
  if (first >= 0) cluster.note('preemption in a round');
  return first >= 0;
}

function preemptsInRound(cluster: Cluster, job: Job): boolean {
  const { leader, limits, application, gang } = job;
  if (!mayPreempt(cluster, leader) || cluster.now < firstAttemptAt(leader) || !limits.isAdmitted) return false;
  if (gang === undefined && isBackedOff(cluster, application)) return false;
  const [verdict, first] = [placeOrReserve(cluster, job, []), cluster.plan[0]];
  if (verdict === 'user limit') return false;
  const isHeldBack = first !== undefined && first.leader !== leader && isAction(verdict) && verdict.kind === 'start';
  return (!isHeldBack || hasOwnGuarantee(job, first)) && preemptFor(cluster, job);
}

function dropStaleReservation(cluster: Cluster): boolean {
  const stale = asksOf(cluster.applications, isReserved).filter((ask) => {
    const { at, node } = ask.reservation!;
    if (!hasClaim(ask) && !isWorthHolding(cluster, ask, node)) {
      cluster.note('reservation ruled out');
      return true;
    }
    if (cluster.now - at < RESERVATION_LIFE_MS) return false;
    const members = waitingGangOf(ask) ? membersToPlace(ask.gang!) : [];
    const couldUse = inEachFlavor(
      cluster,
      members.length > 0 ? members : [ask],
      () => fitsLimits(cluster, ask) && couldHold(ask, node),
    );
    return !(mayRun(cluster, ask.application) && couldUse.includes(true));
  });
  for (const ask of stale) {
    cluster.note('stale reservation dropped');
    unreserve(ask);
  }
  return stale.length > 0;
}
