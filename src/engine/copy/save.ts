import type { Configuration } from '../../config/model.js';
import type { Application } from '../applications/application.js';
import type { Ask } from '../applications/ask.js';
import type { Gang } from '../gangs/gang.js';
import type { WholeGang } from '../gangs/whole-gang.js';
import type { Node } from '../nodes/node.js';
import type { Reservation } from '../nodes/reservation.js';
import type { Partition } from '../partition.js';
import type { Queue } from '../queues/queue.js';
import type { Timer } from '../structures/deadlines.js';
import type { World } from '../world.js';
import { saveAgenda } from './agenda.js';
import type {
  Frame,
  SavedApplication,
  SavedAsk,
  SavedGang,
  SavedNode,
  SavedPartition,
  SavedQueue,
  SavedReservation,
  SavedTimer,
  SavedWholeGang,
} from './saved.js';

export function saveFrame(world: World, configuration: Configuration): Frame {
  const { clock, types, reservations, arrivals, rounds } = world;
  return {
    configuration,
    reservations,
    startedAt: clock.startedAt,
    changedAt: clock.changedAt,
    now: clock.now,
    arrivals,
    rounds,
    sizesMade: world.sizes.made,
    types: Array.from({ length: types.count }, (_, index) => types.nameOf(index)),
    nodes: [...world.nodes.keys()],
    partitions: Array.from(world.partitions.values(), savePartition),
  };
}

function savePartition(partition: Partition): SavedPartition {
  return {
    config: partition.config,
    queues: Array.from(partition.queues.values(), saveQueue),
    holder: partition.planner.holder?.sequence,
    agenda: saveAgenda(partition),
    doubtedNodes: Array.from(partition.doubtedNodes, ({ id }) => id),
    failures: partition.preemptionMemory.saveFailures(partition.world.clock),
    sweepTimer: partition.sweepTimer && saveTimer(partition.sweepTimer),
  };
}

function saveQueue(queue: Queue): SavedQueue {
  const { name, config, isLeaf, draining, properties, settings, budget, overMax } = queue;
  return {
    parent: queue.parent?.path,
    name,
    config,
    isLeaf,
    draining,
    properties,
    settings,
    max: budget.max.amounts,
    guaranteed: queue.guaranteed.amounts,
    maxApplications: budget.maxApplications,
    overMax: overMax && { since: overMax.since, timer: saveTimer(overMax.timer) },
  };
}

export function saveNode({ id, partition, capacity, drained, attributes, foreignKeys }: Node): SavedNode {
  const { foreignUsage } = partition.world;
  const foreign = Array.from(foreignKeys, (key) => {
    const usage = foreignUsage.get(key);
    return { key, resources: usage?.size.resources ?? {}, goneBy: usage?.leaving?.at };
  });
  return { id, partition: partition.name, capacity: capacity.resources, drained, attributes, foreign };
}

export function saveApplication(application: Application): SavedApplication {
  const { record, backoff, gang, wholeGangs } = application;
  return {
    sequence: application.sequence,
    id: application.id,
    partition: record.partition,
    queue: application.leaf.path,
    user: record.user,
    groups: record.groups,
    group: application.group,
    submittedAt: record.submittedAt,
    hasStatedTime: application.hasStatedTime,
    state: record.state,
    firstAskedInRound: application.firstAskedInRound,
    starterKey: application.starterKey,
    hasQueueSlot: application.hasQueueSlot,
    hasUserSlot: application.hasUserSlot,
    timer: record.timer && saveTimer(record.timer),
    backoff: backoff && saveTimer(backoff),
    gang: gang && saveGang(gang),
    wholeGangs: wholeGangs && Array.from(wholeGangs.values(), saveWholeGang),
  };
}

function saveWholeGang(gang: WholeGang): SavedWholeGang {
  const { name, size, topology, isRunning, hasStopped, isUnfiled } = gang;
  return {
    name,
    size,
    topology,
    isRunning,
    hasStopped,
    isUnfiled,
    leader: gang.leader?.sequence,
    pending: sequencesOf(gang.pending),
    staying: sequencesOf(gang.staying),
    claimants: sequencesOf(gang.claimants),
  };
}

function sequencesOf(asks: Iterable<Ask>): number[] {
  return Array.from(asks, ({ sequence }) => sequence);
}

function saveGang({ total, isHard, timeoutMs, timer, taskGroups }: Gang): SavedGang {
  return {
    total: total?.resources,
    isHard,
    timeoutMs,
    timer: timer && saveTimer(timer),
    taskGroups: Array.from(taskGroups.values(), ({ name, size, added, replaced, timedOut, free }) => ({
      name,
      size: size?.resources,
      counts: { added, replaced, timedOut },
      free: sequencesOf(free),
    })),
  };
}

export function saveAsk(ask: Ask): SavedAsk {
  const { key, sequence, phase, createdAt, lease } = ask;
  const saved: { -readonly [Field in keyof SavedAsk]: SavedAsk[Field] } = {
    application: ask.application.id,
    key,
    sequence,
    phase,
    createdAt,
    resources: ask.size.resources,
    sizeId: ask.size.id,
  };
  if (ask.priority !== 0) saved.priority = ask.priority;
  if (ask.requiredNode !== undefined) saved.requiredNode = ask.requiredNode;
  if (ask.constraint !== undefined) saved.constraint = ask.constraint;
  if (ask.taskGroup !== undefined) saved.taskGroup = ask.taskGroup.name;
  if (ask.gang !== undefined) saved.wholeGang = ask.gang.name;
  if (ask.isPlaceholder) saved.placeholder = true;
  if (!ask.isPreemptible) saved.preemptible = false;
  if (!ask.mayPreempt) saved.mayPreempt = false;
  if (ask.isOriginator) saved.originator = true;
  if (ask.ownTimeLimitMs > 0) saved.timeLimitMs = ask.ownTimeLimitMs;
  if (lease !== undefined) saved.lease = { at: lease.endsAt, order: lease.order, limitMs: lease.limitMs };
  if (ask.attemptedAt !== undefined) saved.attemptedAt = ask.attemptedAt;
  if (ask.heldUntil !== undefined) saved.heldUntil = ask.heldUntil;
  if (ask.reservation !== undefined) saved.reservation = saveReservation(ask.reservation);
  if (ask.node !== undefined) saved.node = ask.node.id;
  if (phase === 'allocated') saved.allocatedAt = ask.allocatedAt;
  if (phase === 'swapping') saved.replaces = ask.swapsWith?.sequence;
  if (ask.evicting !== undefined) saved.evicting = ask.evicting;
  if (ask.isEndless) saved.endless = true;
  if (ask.termination !== undefined) saved.termination = ask.termination;
  if (ask.overdueTimer !== undefined) saved.overdueTimer = saveTimer(ask.overdueTimer);
  if (ask.victimOf !== undefined) saved.victimOf = ask.victimOf.sequence;
  return saved;
}

function saveReservation({ node, since, timer, claim }: Reservation): SavedReservation {
  return {
    node: node.id,
    since,
    timer: timer && saveTimer(timer),
    claim: claim && { sequence: claim.sequence, timer: claim.timer && saveTimer(claim.timer) },
  };
}

function saveTimer({ at, order }: Timer): SavedTimer {
  return { at, order };
}
