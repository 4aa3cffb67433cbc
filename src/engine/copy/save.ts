import type { Configuration } from '../../config/model.js';
import type { Size } from '../../resources/size.js';
import { timelineOf, type PlannedStart } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import type { Ask, Reservation } from '../model/ask.js';
import type { Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { PlaceholderGang } from '../model/placeholders.js';
import type { Queue } from '../model/queue.js';
import type { WholeGang } from '../model/whole-gang.js';
import type { World } from '../model/world.js';
import { pendingOf, workOf } from '../pending/pending-queue.js';
import { keyOf, type Account } from '../policies/fair-share/account.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import { Packing } from '../policies/packing/packing.js';
import { Rounds } from '../policies/preemption/rounds.js';
import { RunTimePredictor } from '../policies/run-times/predictor.js';
import { copyOf, SmartOrder } from '../policies/run-times/smart-order.js';
import type { Timer } from '../structures/deadlines.js';
import type {
  Frame,
  SavedAccount,
  SavedApplication,
  SavedAsk,
  SavedGang,
  SavedNode,
  SavedPartition,
  SavedQueue,
  SavedReservation,
  SavedSize,
  SavedStart,
  SavedTimer,
  SavedWholeGang,
} from './saved.js';

export function saveFrame(world: World, configuration: Configuration): Frame {
  const { clock, types, reservations, arrivals, rounds } = world;
  return {
    configuration,
    reservations,
    deepBacklog: world.deepBacklog,
    startedAt: clock.startedAt,
    changedAt: clock.changedAt,
    now: clock.now,
    arrivals,
    rounds,
    types: Array.from({ length: types.count }, (_, index) => types.nameOf(index)),
    nodes: [...world.nodes.keys()],
    partitions: Array.from(world.partitions.values(), savePartition),
  };
}

function savePartition(partition: Partition): SavedPartition {
  return {
    config: partition.config,
    queues: Array.from(partition.queues.values(), saveQueue),
    plan: timelineOf(partition).plan.map(saveStart),
    freshStarts: timelineOf(partition).freshStarts,
    doubtedNodes: Array.from(partition.doubtedNodes, ({ id }) => id),
    lastRoundAt: partition.stateOf(Rounds).lastAt,
    runTimes: partition.stateOf(RunTimePredictor).save(),
    packing: partition.stateOf(Packing).save(),
    sweepTimer: partition.sweepTimer && saveTimer(partition.sweepTimer),
  };
}

function saveStart({ ask, request, flavor, isAtLimit, at, placements, awaited }: PlannedStart): SavedStart {
  return {
    ask: ask.sequence,
    flavor,
    isAtLimit,
    at,
    placements: placements.map(({ group, node, first, count, size }) => ({
      group: request.groups.indexOf(group),
      node: node.id,
      first,
      count,
      size: saveSize(size),
    })),
    awaited: Array.from(awaited, ({ id }) => id),
  };
}

/** Of whichever account has its name now. What it holds comes from restoring the allocations. */
export function saveAccount(changed: Account): SavedAccount {
  const { kind, within, name, partition } = changed;
  const account = partition.world.partitions.get(partition.name)?.stateOf(FairShare).accounts.get(keyOf(changed));
  const past = account && { halfLifeMs: account.halfLifeMs, at: account.at, mean: account.mean.slice() };
  return { partition: partition.name, kind, within, name, past };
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
    rounds: [...workOf(queue).roundTimers.keys()],
    isDue: pendingOf(queue.partition).dueLeaves.has(queue),
    overMax: overMax && { since: overMax.since, timer: saveTimer(overMax.timer) },
  };
}

export function saveNode({ id, partition, stated, drained, drainsAt, attributes, foreignKeys }: Node): SavedNode {
  const { foreignUsage } = partition.world;
  const foreign = Array.from(foreignKeys, (key) => {
    const usage = foreignUsage.get(key);
    return { key, resources: usage?.size.resources ?? {}, devices: usage?.size.gpus?.held, goneBy: usage?.leaving?.at };
  });
  return { id, partition: partition.name, ...stated, drained, drainsAt, attributes, foreign };
}

export function saveApplication(application: Application): SavedApplication {
  const { record, backoff, gang, wholeGangs } = application;
  const smart = application.partition.stateOf(SmartOrder).jobs.get(application);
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
    precedence: application.precedence,
    smart: smart && copyOf(smart),
    state: record.state,
    firstAskedInRound: application.firstAskedInRound,
    starterKey: application.starterKey,
    isPaused: application.isPaused,
    hasQueueSlot: application.hasQueueSlot,
    hasUserSlot: application.hasUserSlot,
    timer: record.timer && saveTimer(record.timer),
    backoff: backoff && saveTimer(backoff),
    gang: gang && saveGang(gang),
    wholeGangs: wholeGangs && Array.from(wholeGangs.values(), saveWholeGang),
  };
}

function saveWholeGang(gang: WholeGang): SavedWholeGang {
  const { name, size, topology, preferredTopology, isRunning, hasStopped, isUnfiled } = gang;
  return {
    name,
    size,
    topology,
    preferredTopology,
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

function saveGang({ total, isHard, timeoutMs, timer, taskGroups }: PlaceholderGang): SavedGang {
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
  const { sequence, phase, deadline } = ask;
  const { gpus } = ask.asked;
  const saved: { -readonly [Field in keyof SavedAsk]: SavedAsk[Field] } = Object.assign(ask.spec, {
    sequence,
    phase,
    resources: ask.asked.resources,
  });
  if (gpus?.models !== undefined) saved.gpuModels = gpus.models;
  if (gpus?.memoryBytes) saved.gpuMemoryBytes = gpus.memoryBytes;
  if (ask.size !== ask.asked) saved.charge = saveSize(ask.size);
  if (ask.tags !== undefined) saved.tags = undefined;
  if (ask.count > 1) saved.count = ask.count;
  if (ask.taskGroup !== undefined) saved.taskGroup = ask.taskGroup.name;
  if (ask.gang !== undefined) saved.wholeGang = ask.gang.name;
  if (deadline !== undefined) saved.deadline = { ...deadline, timer: deadline.timer && saveTimer(deadline.timer) };
  if (ask.attemptedAt !== undefined) saved.attemptedAt = ask.attemptedAt;
  if (ask.delayedUntil !== undefined) saved.delayedUntil = ask.delayedUntil;
  if (ask.reservation !== undefined) saved.reservation = saveReservation(ask.reservation);
  if (ask.node !== undefined) saved.node = ask.node.id;
  if (phase === 'allocated') saved.allocatedAt = ask.allocatedAt;
  if (phase === 'allocated' && ask.startedAt < ask.allocatedAt) saved.startedAt = ask.startedAt;
  if (ask.hasRunBefore) saved.hasRunBefore = true;
  if (phase === 'swapping') saved.replaces = ask.swapsWith?.sequence;
  if (ask.evicting !== undefined) saved.evicting = ask.evicting;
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
    claim: claim && {
      sequence: claim.sequence,
      size: saveSize(claim.size),
      timer: claim.timer && saveTimer(claim.timer),
    },
  };
}

function saveSize({ resources, gpus }: Size): SavedSize {
  return { resources, models: gpus?.models, memoryBytes: gpus?.memoryBytes, held: gpus?.held };
}

function saveTimer({ at, order }: Timer): SavedTimer {
  return { at, order };
}
