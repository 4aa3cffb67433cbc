// Carries out what a pass has decided.
import type { Size } from '../../resources/size.js';
import type { Job } from '../checks/check.js';
import { maySwapInPlace } from '../checks/nodes.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { timelineOf, type Placement } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import { about, type Ask, type Reservation } from '../model/ask.js';
import type { Node } from '../model/node.js';
import { waitingGangOf, withWholeGangs, type MemberGroup } from '../model/whole-gang.js';
import { firstTaskOf } from '../pending/arrays.js';
import { noteAttempt } from '../pending/attempt-times.js';
import { classOf, stopTiming, type AskClass } from '../pending/classes.js';
import { refile } from '../pending/filing.js';
import { pendingOf } from '../pending/pending-queue.js';
import { wakeClassesOf } from '../pending/ranks.js';
import { isPacked, Packing } from '../policies/packing/packing.js';
import { attempt, type Preemption } from '../policies/preemption/attempt.js';
import { victimsOnRequiredNode } from '../policies/preemption/for-required-node.js';
import { preferForGang, preferForTask } from '../policies/preferences/preferences.js';
import { allocate } from './allocations.js';
import { evict, preempt } from './eviction.js';
import { enterSwapping, leavePending } from './phases.js';
import { dropOrdinaryReservation, openClaim, reserve, shareClaim } from './reservations.js';

export function act(job: Job): void {
  const { ask, action, purpose } = job;
  if (action === 'back-off') startBackoff(ask.application);
  else if (action === 'reserve') reserveFor(job);
  else if (action === 'preempt' && purpose === 'own-node') preemptOnRequiredNode(ask.reservation as Reservation);
  else if (action === 'preempt') makeAttempt(job);
  else if (purpose === 'swap') swap(job);
  else start(job);
}

function start(job: Job): void {
  const { partition, world } = job.ask.application;
  // Packing decides among nodes that are equally preferred. A gang's member leaves its packed place only for a better one.
  const isAsGood = preferForTask(job);
  if (isPacked(job.ask.application)) partition.stateOf(Packing).place(job, isAsGood);
  preferForGang(job);
  const { ask, size, node, charge, placements, plan, purpose } = job;
  if (placements !== undefined) {
    const tasks = tasksIn(placements, ask);
    stopTiming(ask);
    const { waits } = ask;
    for (const [member, its] of tasks.sort(([a], [b]) => a.sequence - b.sequence)) {
      member.waits = waits;
      allocate(member, its.node, its.size);
    }
    world.work += tasks.length - 1;
  } else if (node !== undefined) {
    if (purpose === 'required-node') dropOrdinaryReservation(node);
    allocate(firstTaskOf(ask), node, charge ?? size);
  }
  // The job has taken nothing that these starts need, so they stand, and a burst of backfill plans only once.
  const timeline = timelineOf(partition);
  while (timeline.freshStarts < plan.length && timeline.plan[timeline.freshStarts] === plan[timeline.freshStarts])
    timeline.freshStarts++;
}

/** Each task of the placements, as an ask of its own, with its placement. */
function tasksIn(placements: readonly Placement[], leader: Ask): [Ask, Placement][] {
  const members = new Map<MemberGroup, Ask[]>();
  for (const { group } of placements) {
    if (members.has(group)) continue;
    const tasks: Ask[] = [];
    for (const ask of group.asks) {
      for (let left = Math.min(ask.count, group.count - tasks.length); left > 0; left--) tasks.push(firstTaskOf(ask));
    }
    members.set(group, tasks);
  }
  leader.gang?.forgetSums();
  return placements.flatMap((placement) => {
    const { group, first, count } = placement;
    return (members.get(group) ?? []).slice(first, first + count).map((ask): [Ask, Placement] => [ask, placement]);
  });
}

function reserveFor({ ask, node: required, nodeSearch }: Job): void {
  const node = required ?? nodeIndexOf(ask.application.partition).bestToReserve(nodeSearch);
  if (node === undefined) throw new Error(`no node to reserve for ${ask.key}, though one was found`);
  dropOrdinaryReservation(node);
  reserve(firstTaskOf(ask), node);
}

/** Whether or not it succeeds, the job waits before its next attempt. */
function makeAttempt(job: Job): void {
  const preemption = attempt(job);
  const ask = job.purpose === 'gang' ? job.ask : firstTaskOf(job.ask);
  noteAttempt(ask, ask.application.world.clock.now);
  if (preemption === undefined) refile(ask);
  else if (job.purpose === 'gang') carryOut(preemption);
  else claimNodes([[ask, preemption.placements[0] as Placement]], preemption.victims);
}

export function carryOut({ ask, placements, victims }: Preemption): void {
  const gang = waitingGangOf(ask);
  const { sequence } = ask;
  const tasks = tasksIn(placements, ask).sort(
    ([a], [b]) => Number(b.sequence === sequence) - Number(a.sequence === sequence),
  );
  if (gang !== undefined) gang.claimants = tasks.map(([member]) => member);
  claimNodes(tasks, gang === undefined ? victims : withWholeGangs(victims));
}

/** The first task's claim counts the victims, and those of a gang's other members last as long as it does. */
function claimNodes(tasks: readonly (readonly [Ask, Placement])[], victims: readonly Ask[]): void {
  const first = tasks[0]?.[0];
  for (const [ask, { node }] of tasks) if (ask.reservation?.node !== node) dropOrdinaryReservation(node);
  for (const victim of victims) preempt(victim, first);
  for (const [ask, { node, group }] of tasks) {
    if (ask === first) openClaim(reserve(ask, node), group.size, victims);
    else shareClaim(reserve(ask, node), group.size);
  }
}

/** If nothing can be evicted, or what is already leaving will do, the ask waits for its node to change. */
function preemptOnRequiredNode(reservation: Reservation): void {
  const { ask, node, ownNodeEntry } = reservation;
  const victims = victimsOnRequiredNode(reservation);
  if (victims === undefined)
    ask.application.world.events.push({ kind: 'preemption-failed', ...about(ask), cause: 'required-node' });
  if (victims === undefined || victims.length === 0) {
    pendingOf(node.partition).block(classOf(ownNodeEntry) as AskClass, { subject: node });
    return;
  }
  for (const victim of victims) preempt(victim, ask);
  openClaim(reservation, ask.size, victims);
}

/** The real ask takes the first placeholder whose node allows it, or else frees the first and goes to another node. */
function swap({ ask, nodeSearch, node: found, charge }: Job): void {
  const { partition, world } = ask.application;
  let first: Ask | undefined;
  for (const free of ask.taskGroup?.free ?? []) {
    if (!ask.size.fitsIn(free.size.amounts)) {
      world.events.push({ kind: 'placeholder-too-small', ...about(ask), placeholder: free.size.resources });
      evict(free, 'timeout');
    } else if (maySwapInPlace(ask, free)) {
      replace(free, ask, undefined, ask.size);
      return;
    } else first ??= free;
  }
  // After a placeholder that was too small, the checks have yet to find a node, and with it the cards.
  const isPlain = ask.size.gpus === undefined || !partition.gpuKinds.isListed;
  const node = found ?? (first && isPlain ? nodeIndexOf(partition).firstFit(nodeSearch) : undefined);
  if (first !== undefined && node !== undefined) replace(first, ask, node, charge ?? ask.size);
}

function replace(free: Ask, ask: Ask, otherNode: Node | undefined, charge: Size): void {
  leavePending(ask);
  enterSwapping(ask, free, otherNode, charge);
  evict(free, 'replaced');
}

function startBackoff(application: Application): void {
  const { clock, changed } = application.world;
  application.backoff = clock.set(clock.now + application.leaf.settings.backoffDelayMs, endBackoff, application);
  clock.noteChange();
  changed?.add(application);
}

export function endBackoff(application: Application): void {
  application.backoff?.cancel();
  application.backoff = undefined;
  application.world.changed?.add(application);
  application.world.clock.noteChange();
  wakeClassesOf(application);
}
