// Keeps a whole gang's counts as its members come, go and change phase, and keeps its leader in the pending queue.
import { timelineOf } from '../ledger/timeline.js';
import { byUrgency, type Ask } from '../model/ask.js';
import { WholeGang } from '../model/whole-gang.js';
import { refile, unfile } from '../pending/filing.js';
import type { WholeGangSpec } from '../public/commands.js';
import type { ReleaseCause } from '../public/events.js';

export function joinGang(ask: Ask, spec: WholeGangSpec): void {
  const gangs = (ask.application.wholeGangs ??= new Map<string, WholeGang>());
  const gang = gangs.get(spec.name) ?? new WholeGang(ask.application, spec.name, spec.size);
  gangs.set(spec.name, gang);
  gang.members += ask.count;
  ask.gang = gang;
  redefineGang(gang, spec);
}

export function redefineGang(gang: WholeGang, { size, topology, preferredTopology }: WholeGangSpec): void {
  const hasSameLevels = JSON.stringify(gang.preferredTopology) === JSON.stringify(preferredTopology);
  if (gang.size === size && gang.topology === topology && hasSameLevels) return;
  gang.size = size;
  // Which members are beyond its size has changed, and with it what preemption could take.
  gang.application.leaf.usageChanges++;
  gang.topology = topology;
  gang.preferredTopology = preferredTopology?.slice();
  noteGangChange(gang);
}

export function leaveGang({ count }: Ask, gang: WholeGang): void {
  if ((gang.members -= count) === 0) gang.application.wholeGangs?.delete(gang.name);
}

/** Call it before the member is filed, or after it is unfiled. */
export function notePending(member: Ask, gang: WholeGang, sign: 1 | -1): void {
  gang.pending[sign > 0 ? 'add' : 'delete'](member);
  gang.pendingTasks += sign * member.count;
  noteGangChange(gang);
}

export function noteAllocated(member: Ask, gang: WholeGang): void {
  gang.staying.add(member);
  noteGangChange(gang);
}

/** Call it when an allocated member has gone, or has been told to. */
export function noteLeaving(member: Ask, gang: WholeGang, cause: ReleaseCause): void {
  if (gang.staying.delete(member)) noteGangChange(gang, cause === 'returned' || cause === 'preempted');
}

/** A gang that is broken has lost a member that has yet to do its work, and so is not whole just for having been. */
export function noteGangChange(gang: WholeGang, isBroken = false): void {
  const { application, leader, isRunning: wasRunning } = gang;
  gang.isRunning = gang.needed <= 0 || (wasRunning && !isBroken && gang.staying.size > 0);
  gang.forgetSums();
  gang.refreshStanding();
  if (leader !== undefined) unfile(leader);
  gang.leader = undefined;
  const timeline = timelineOf(application.partition);
  if (timeline.freshStarts > 0 && timeline.plan.some(({ ask }) => ask.gang === gang)) timeline.freshStarts = 0;
  if (gang.isRunning !== wasRunning) {
    gang.hasStopped = wasRunning;
    for (const member of gang.pending) refile(member);
  }
  application.world.clock.noteChange();
  application.world.changed?.add(application);
  if (gang.isUnfiled || (gang.isRunning && gang.claimants.length === 0)) return;
  gang.isUnfiled = true;
  application.partition.changedGangs.push(gang);
}

/** The most urgent of the members that would start, or the first to have come while there are too few. */
export function chooseLeader({ request, pending }: WholeGang): Ask | undefined {
  if (request !== undefined) return request.asks.reduce((a, b) => (byUrgency(a, b) < 0 ? a : b));
  const [first] = pending;
  return first;
}
