// Builds an engine from a copy. Totals, orders and the pending queue come from the same code that keeps them in any engine.
import { Limit } from '../../resources/limit.js';
import type { Size } from '../../resources/size.js';
import { addNode, recountFailedCards, setForeignUsage } from '../commands/nodes.js';
import { endBackoff } from '../cycle/actions.js';
import { endAtDeadline, timeOut } from '../cycle/allocations.js';
import { countState, endCompleting, endStarting } from '../cycle/application-states.js';
import { becomeOverdue } from '../cycle/eviction.js';
import { enterAllocated, enterPending, enterSwapping, register } from '../cycle/phases.js';
import { sweep } from '../cycle/queue-sweep.js';
import { shrinkFromTheTop } from '../cycle/quota-preemption.js';
import { endClaim, markOld } from '../cycle/reservations.js';
import { Engine } from '../engine.js';
import { countClaim, nodeChanged } from '../ledger/ledger.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import { PlannedStart, timelineOf } from '../ledger/timeline.js';
import { ApplicationRecord } from '../model/application-record.js';
import { Application } from '../model/application.js';
import { Ask, newEntry, type Claim, type Deadline, type Reservation } from '../model/ask.js';
import { joinBudgets, track, UserLimits } from '../model/budget.js';
import type { Clock } from '../model/clock.js';
import { inFlavor } from '../model/flavors.js';
import { Partition } from '../model/partition.js';
import { PlaceholderGang, taskGroupOf } from '../model/placeholders.js';
import { Queue } from '../model/queue.js';
import { requestOf, WholeGang } from '../model/whole-gang.js';
import { World, WORLD } from '../model/world.js';
import { bookRound } from '../pending/attempt-times.js';
import { refile } from '../pending/filing.js';
import { resetSchedulingKey, setSlot } from '../pending/groups.js';
import { pendingOf } from '../pending/pending-queue.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import { Packing } from '../policies/packing/packing.js';
import { Rounds } from '../policies/preemption/rounds.js';
import { RunTimePredictor } from '../policies/run-times/predictor.js';
import { loadJobs } from '../policies/run-times/smart-order.js';
import type { Constraints } from '../public/commands.js';
import type { EngineOptions } from '../public/options.js';
import type { Timer } from '../structures/deadlines.js';
import type { EngineCopy } from './copying.js';
import type {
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

/** Given the same commands, it decides as the original would. `constraints` hears of every allocation anew. */
export function restoreEngine(copy: EngineCopy, constraints?: Constraints): Engine {
  const { frame } = copy;
  if (frame === undefined) throw new Error('the copy lacks its last part');
  const world = new World({
    now: frame.startedAt,
    reservations: frame.reservations,
    deepBacklog: frame.deepBacklog,
    constraints,
  });
  const { clock } = world;
  const timers = new TimerList(clock);
  clock.now = frame.now;
  for (const name of frame.types) world.types.intern(name);
  for (const partition of frame.partitions) restorePartition(world, partition, timers);
  for (const id of frame.nodes) restoreNode(world, entryOf(copy.nodes, id));
  const asks = restoreWorkload(world, copy, timers);
  recountFailedCards(world);
  timers.setAll();

  for (const { config, plan, freshStarts: fresh, doubtedNodes, lastRoundAt } of frame.partitions) {
    const partition = entryOf(world.partitions, config.name);
    partition.doubtedNodes.clear();
    for (const node of doubtedNodes.flatMap((id) => partition.nodes.get(id) ?? [])) partition.doubtedNodes.add(node);
    partition.stateOf(Rounds).lastAt = lastRoundAt;
    for (const start of plan) restoreStart(entryOf(asks, start.ask), start);
    timelineOf(partition).freshStarts = fresh;
  }
  for (const account of copy.accounts.values()) restoreAccount(world, account);
  clock.changedAt = frame.changedAt;
  world.arrivals = frame.arrivals;
  world.rounds = frame.rounds;
  world.events = [];
  return new Engine(frame.configuration, { [WORLD]: world } as EngineOptions);
}

/** A stale start may name nodes that have gone, and groups that its gang no longer has. */
function restoreStart(ask: Ask, { flavor, isAtLimit, at, placements, awaited }: SavedStart): void {
  const { partition, world } = ask.application;
  const request = inFlavor(ask, flavor, () => requestOf(ask));
  const restored = placements.flatMap(({ group, node: id, first, count, size }) => {
    const node = partition.nodes.get(id);
    return node === undefined
      ? []
      : { group: request.groups[group] ?? request.groups[0], node, first, count, size: restoreSize(world, size) };
  });
  const start = new PlannedStart(ask, request, isAtLimit, at, restored);
  start.flavor = flavor;
  for (const application of awaited.flatMap((id) => world.applications.get(id) ?? [])) start.awaited.add(application);
  timelineOf(partition).setStart(ask, start, timelineOf(partition).plan.length);
  refile(ask);
}

function restoreSize({ sizes }: World, saved: SavedSize): Size {
  const size = sizes.intern(saved.resources, saved);
  return saved.held === undefined ? size : size.holding(saved.held);
}

function chargeOf(ask: Ask, { charge }: SavedAsk): Size {
  return charge === undefined ? ask.asked : restoreSize(ask.application.world, charge);
}

function restoreAccount({ partitions }: World, { past, ...saved }: SavedAccount): void {
  const account = past && partitions.get(saved.partition)?.stateOf(FairShare).open(saved, past.halfLifeMs);
  if (past === undefined || account === undefined) return;
  account.at = past.at;
  account.mean = past.mean.slice();
  account.partition.sharesVersion++;
}

function restorePartition(world: World, saved: SavedPartition, timers: TimerList): void {
  const partition = new Partition(world, saved.config);
  world.partitions.set(partition.name, partition);
  for (const queue of saved.queues) restoreQueue(partition, queue, timers);
  partition.stateOf(FairShare).reconfigure([]);
  partition.stateOf(RunTimePredictor).load(saved.runTimes);
  partition.stateOf(Packing).load(saved.packing);
  timers.add(saved.sweepTimer, sweep, partition, (timer) => (partition.sweepTimer = timer));
}

function restoreQueue(partition: Partition, saved: SavedQueue, timers: TimerList): void {
  const { types } = partition.world;
  const { config, draining, overMax } = saved;
  const parent = saved.parent === undefined ? undefined : entryOf(partition.queues, saved.parent);
  const queue = parent === undefined ? partition.root : new Queue(partition, parent, saved.name, saved);
  parent?.children.set(queue.name, queue);
  partition.queues.set(queue.path, queue);
  if (queue.guaranteed.isSet) partition.guaranteedQueues.add(queue);
  queue.config = config;
  queue.isLeaf = saved.isLeaf;
  queue.draining = draining;
  queue.budget.max = new Limit(saved.max, types);
  if (config !== undefined && !draining) queue.limits = new UserLimits(config.limits);
  for (const at of saved.rounds) bookRound(queue, at);
  if (saved.isDue) pendingOf(partition).dueLeaves.add(queue);
  if (overMax === undefined) return;
  timers.add(overMax.timer, shrinkFromTheTop, queue, (timer) => (queue.overMax = { since: overMax.since, timer }));
}

function restoreNode(world: World, saved: SavedNode): void {
  addNode(world, saved);
  for (const usage of saved.foreign) setForeignUsage(world, { ...usage, node: saved.id });
}

function entryOf<Key, Value>(map: ReadonlyMap<Key, Value>, key: Key): Value {
  const value = map.get(key);
  if (value === undefined) throw new Error(`the copy lacks ${String(key)}`);
  return value;
}

function bySequence(a: { readonly sequence: number }, b: { readonly sequence: number }): number {
  return a.sequence - b.sequence;
}

/** Returns the asks by their `sequence`. */
function restoreWorkload(world: World, copy: EngineCopy, timers: TimerList): ReadonlyMap<number, Ask> {
  const applications = [...copy.applications.values()].sort(bySequence);
  const savedAsks = [...copy.asks.values()].sort(bySequence);
  for (const saved of applications) restoreApplication(world, saved, timers);
  loadJobs(
    applications.flatMap(({ id, smart }) =>
      smart ? { application: entryOf(world.applications, id), job: smart } : [],
    ),
  );
  const asks = new Map(savedAsks.map((saved) => [saved.sequence, makeAsk(world, saved)]));
  const askOf = ({ sequence }: SavedAsk): Ask => entryOf(asks, sequence);

  const claims = new Map<number, Claim>();
  // The asks that require one node stand in line for it, in the order in which they reserved it.
  const reserved = savedAsks.flatMap((saved) => (saved.reservation ? { ask: askOf(saved), ...saved.reservation } : []));
  for (const saved of reserved.sort((a, b) => (a.timer?.order ?? 0) - (b.timer?.order ?? 0))) {
    const { claim } = restoreReservation(saved.ask, saved, timers);
    if (claim !== undefined) claims.set(claim.sequence, claim);
  }
  for (const saved of savedAsks)
    if (saved.phase === 'allocated') restoreAllocation(askOf(saved), saved, claims, timers);
  for (const saved of savedAsks) {
    if (saved.phase === 'pending') enterPending(askOf(saved));
    if (saved.replaces === undefined) continue;
    const node = saved.node === undefined ? undefined : entryOf(world.nodes, saved.node);
    enterSwapping(askOf(saved), entryOf(asks, saved.replaces), node, chargeOf(askOf(saved), saved));
  }
  for (const { id, gang } of applications) if (gang) restoreTaskGroups(entryOf(world.applications, id), gang, asks);
  for (const { id, wholeGangs = [] } of applications) {
    for (const saved of wholeGangs) restoreWholeGang(entryOf(world.applications, id), saved, asks);
  }
  for (const saved of savedAsks) if (saved.wholeGang !== undefined) rejoinGang(askOf(saved), saved.wholeGang);
  // A leader is filed by what all its gang's members ask for, and by the latest of their delays.
  for (const saved of savedAsks) if (saved.wholeGang !== undefined) refile(askOf(saved));
  return asks;
}

/** Its members have been restored as single asks, since joining one by one would change what it makes of itself. */
function restoreWholeGang(application: Application, saved: SavedWholeGang, asks: ReadonlyMap<number, Ask>): void {
  const gang = new WholeGang(application, saved.name, saved.size);
  (application.wholeGangs ??= new Map<string, WholeGang>()).set(gang.name, gang);
  gang.topology = saved.topology;
  gang.preferredTopology = saved.preferredTopology;
  gang.isRunning = saved.isRunning;
  gang.hasStopped = saved.hasStopped;
  for (const sequence of saved.pending) gang.pending.add(entryOf(asks, sequence));
  for (const sequence of saved.staying) gang.staying.add(entryOf(asks, sequence));
  gang.claimants = saved.claimants.flatMap((sequence) => asks.get(sequence) ?? []);
  gang.leader = saved.leader === undefined ? undefined : entryOf(asks, saved.leader);
  gang.isUnfiled = saved.isUnfiled;
  if (gang.isUnfiled) application.partition.changedGangs.push(gang);
}

function rejoinGang(member: Ask, name: string): void {
  member.gang = entryOf(member.application.wholeGangs ?? new Map<string, WholeGang>(), name);
  member.gang.members += member.count;
  if (member.phase === 'pending') member.gang.pendingTasks += member.count;
  member.gang.refreshStanding();
}

function restoreApplication(world: World, saved: SavedApplication, timers: TimerList): void {
  const { id, user, group, queue, state } = saved;
  const partition = entryOf(world.partitions, saved.partition);
  const record = new ApplicationRecord(world, id, partition.name, user, saved.groups, saved.submittedAt);
  record.queue = queue;
  record.state = state;
  record.facts = { id, partition: partition.name, user, queue, group };
  world.arrivals = saved.sequence;
  const application = new Application(record, entryOf(partition.queues, queue), saved.hasStatedTime);
  application.group = group;
  application.precedence = saved.precedence;
  application.firstAskedInRound = saved.firstAskedInRound;
  application.starterKey = saved.starterKey;
  application.isPaused = saved.isPaused;
  application.leaf.applications.add(application);
  world.applications.set(id, application);
  track(partition, 'user', user, 1);
  track(partition, 'group', group, 1);
  joinBudgets(application);
  partition.stateOf(FairShare).join(application);
  countState(application, state, 1);
  setSlot(application, 'hasQueueSlot', saved.hasQueueSlot);
  setSlot(application, 'hasUserSlot', saved.hasUserSlot);
  resetSchedulingKey(application);
  const endState = state === 'Starting' ? endStarting : endCompleting;
  timers.addIfAhead(saved.timer, endState, application, (timer) => (record.timer = timer));
  timers.add(saved.backoff, endBackoff, application, (timer) => (application.backoff = timer));
  if (saved.gang !== undefined) restoreGang(application, saved.gang, timers);
}

function restoreGang(application: Application, saved: SavedGang, timers: TimerList): void {
  const gang = new PlaceholderGang(
    saved.total && application.world.sizes.intern(saved.total),
    saved.isHard,
    saved.timeoutMs,
  );
  application.gang = gang;
  for (const { name } of saved.taskGroups) taskGroupOf(application, name);
  timers.add(saved.timer, timeOut, application, (timer) => (gang.timer = timer));
}

/** Restoring its asks has counted each group's placeholders afresh, and freed them all in order of arrival. */
function restoreTaskGroups(application: Application, saved: SavedGang, asks: ReadonlyMap<number, Ask>): void {
  for (const { name, size, counts, free } of saved.taskGroups) {
    const group = Object.assign(taskGroupOf(application, name), counts);
    group.size = size && application.world.sizes.intern(size);
    for (const placeholder of group.free) group.free.delete(placeholder);
    for (const sequence of free) group.free.add(entryOf(asks, sequence));
  }
}

function makeAsk(world: World, saved: SavedAsk): Ask {
  const application = entryOf(world.applications, saved.application);
  const size = world.sizes.intern(saved.resources, { models: saved.gpuModels, memoryBytes: saved.gpuMemoryBytes });
  const ask = new Ask(application, saved, size, saved.sequence);
  ask.count = saved.count ?? 1;
  if (saved.taskGroup !== undefined) ask.taskGroup = taskGroupOf(application, saved.taskGroup);
  ask.attemptedAt = saved.attemptedAt;
  ask.hasRunBefore = saved.hasRunBefore ?? false;
  ask.delayedUntil = saved.delayedUntil;
  register(ask);
  return ask;
}

function restoreReservation(ask: Ask, saved: SavedReservation, timers: TimerList): Reservation {
  const { nodes, clock } = ask.application.world;
  const node = entryOf(nodes, saved.node);
  const entries = { ownNodeEntry: newEntry(ask), otherNodeEntry: newEntry(ask) };
  const reservation: Reservation = { ask, node, since: saved.since, timer: undefined, claim: undefined, ...entries };
  ask.reservation = reservation;
  node.reservations.push(reservation);
  nodeIndexOf(node.partition).reserved.add(node);
  nodeChanged(node, false);
  timers.addIfAhead(saved.timer, markOld, reservation, (timer) => (reservation.timer = timer));
  if (saved.timer !== undefined && saved.timer.at <= clock.now) markOld(reservation);
  if (saved.claim === undefined) return reservation;

  const claim: Claim = {
    reservation,
    sequence: saved.claim.sequence,
    size: restoreSize(ask.application.world, saved.claim.size),
    victims: 0,
    timer: undefined,
  };
  reservation.claim = claim;
  countClaim(claim, 1);
  timers.add(saved.claim.timer, endClaim, claim, (timer) => (claim.timer = timer));
  return reservation;
}

function restoreAllocation(ask: Ask, saved: SavedAsk, claims: ReadonlyMap<number, Claim>, timers: TimerList): void {
  const deadline: Deadline | undefined = (ask.deadline = saved.deadline && { ...saved.deadline, timer: undefined });
  if (deadline !== undefined)
    timers.add(saved.deadline?.timer, endAtDeadline, ask, (timer) => (deadline.timer = timer));
  timers.add(saved.overdueTimer, becomeOverdue, ask, (timer) => (ask.overdueTimer = timer));
  ask.evicting = saved.evicting;
  ask.termination = saved.termination;
  // A victim may outlive the claim that it was preempted for.
  ask.victimOf = saved.victimOf === undefined ? undefined : claims.get(saved.victimOf);
  if (ask.victimOf !== undefined) ask.victimOf.victims++;
  enterAllocated(ask, entryOf(ask.application.world.nodes, saved.node ?? ''), chargeOf(ask, saved), true);
  ask.allocatedAt = saved.allocatedAt ?? ask.allocatedAt;
  ask.startedAt = saved.startedAt ?? ask.allocatedAt;
}

/** Collects timers and sets them in their first order, which is that in which those of one instant fire. */
class TimerList {
  readonly #clock: Clock;
  readonly #entries: { readonly order: number; readonly set: () => void }[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add<Subject>(
    saved: SavedTimer | undefined,
    action: (subject: Subject) => void,
    subject: Subject,
    keep: (timer: Timer) => void,
  ): void {
    if (saved !== undefined)
      this.#entries.push({ order: saved.order, set: () => keep(this.#clock.set(saved.at, action, subject)) });
  }

  /** For a timer that its owner keeps after it has fired. It is never set for the present instant. */
  addIfAhead<Subject>(
    saved: SavedTimer | undefined,
    action: (subject: Subject) => void,
    subject: Subject,
    keep: (timer: Timer) => void,
  ): void {
    this.add(saved, action, subject, (timer) => {
      if (timer.at <= this.#clock.now) timer.cancel();
      keep(timer);
    });
  }

  setAll(): void {
    for (const { set } of this.#entries.sort((a, b) => a.order - b.order)) set();
  }
}
