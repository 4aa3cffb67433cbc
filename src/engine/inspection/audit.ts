// Recounts every total from the live asks, in bigint and with none of the ledger's code, and reports what differs.
import type { Size } from '../../resources/size.js';
import type { Tally } from '../../resources/tally.js';
import { amountIn } from '../../resources/vector.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import type { Block } from '../ledger/node-order.js';
import { timelineOf } from '../ledger/timeline.js';
import { isRunning, type Application } from '../model/application.js';
import type { Ask } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import type { Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { Queue } from '../model/queue.js';
import { leaderOf, waitingGangOf } from '../model/whole-gang.js';
import type { World } from '../model/world.js';
import { classOf } from '../pending/classes.js';
import { workOf } from '../pending/pending-queue.js';
import { accountsOf, keyOf, type Account } from '../policies/fair-share/account.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import type { Discrepancy } from '../public/views.js';

const ASKS_PER_STEP = 500;

type Steps = Generator<Discrepancy[], void>;

class Recount {
  #found: Discrepancy[] = [];
  readonly #world: World;
  readonly #kind: Discrepancy['kind'];
  readonly #version: number;
  readonly #arrivals: number;
  readonly #sums = new Map<Tally, bigint[]>();
  readonly #counts = new Map<object, Map<string, number>>();

  constructor(world: World, kind: Discrepancy['kind'] = 'other') {
    this.#world = world;
    this.#kind = kind;
    this.#version = world.clock.version;
    this.#arrivals = world.arrivals;
  }

  /** False once the engine has moved on, as what was added up before then is no longer comparable. */
  get isCurrent(): boolean {
    return this.#version === this.#world.clock.version && this.#arrivals === this.#world.arrivals;
  }

  take(): Discrepancy[] {
    const found = this.#found;
    this.#found = [];
    return found;
  }

  sum(tally: Tally, size: Size, times = 1): void {
    const sums = this.#sums.get(tally) ?? [];
    this.#sums.set(tally, sums);
    for (const type of size.types) sums[type] = (sums[type] ?? 0n) + BigInt(times) * BigInt(size.of(type));
  }

  count<Owner extends object>(owner: Owner, field: keyof Owner & string, by = 1): void {
    const counts = this.#counts.get(owner) ?? new Map<string, number>();
    this.#counts.set(owner, counts.set(field, (counts.get(field) ?? 0) + by));
  }

  checkSum(what: string, tally: Tally): void {
    const sums = this.#sums.get(tally) ?? [];
    if (sums.length === 0 && tally.residues === undefined && tally.rounded.every((amount) => amount === 0)) return;
    for (let type = 0; type < Math.max(sums.length, tally.rounded.length); type++) {
      const [kept, found] = [tally.exactly(type), sums[type] ?? 0n];
      this.check(kept === found, () => `${what} ${this.#world.types.nameOf(type)} is ${kept}, but adds up to ${found}`);
    }
  }

  checkCounts<Owner extends object>(what: string, owner: Owner, fields: readonly (keyof Owner & string)[]): void {
    for (const field of fields) {
      const value = owner[field];
      const [kept, found] = [
        Array.isArray(value) ? value.length : Number(value),
        this.#counts.get(owner)?.get(field) ?? 0,
      ];
      this.check(kept === found, () => `${what}: ${field} is ${kept}, but counts to ${found}`);
    }
  }

  check(holds: boolean, problem: () => string, kind = this.#kind): void {
    if (!holds) this.#found.push({ kind, message: problem() });
  }
}

export function audit(world: World): string[] {
  const messages: string[] = [];
  for (const found of auditInSteps(world)) for (const { message } of found) messages.push(message);
  return messages;
}

/** `shared` adds up what belongs to queues, users and groups. Each application and node has a recount of its own. */
export function* auditInSteps(world: World): Steps {
  const shared = new Recount(world);
  for (const application of [...world.applications.values()]) {
    if (world.applications.get(application.id) === application) yield* auditApplication(shared, application);
  }
  for (const { node, key } of world.foreignUsage.values())
    shared.check(node.foreignKeys.has(key), () => `foreign usage ${key} is not on ${node.id}`, 'node-total');
  yield shared.take();
  for (const node of [...world.nodes.values()]) if (world.nodes.get(node.id) === node) yield auditNode(node);
  for (const partition of [...world.partitions.values()]) {
    yield auditPartition(partition);
    for (const queue of partition.queues.values()) if (shared.isCurrent) yield* auditQueue(shared, queue);
    for (const account of partition.stateOf(FairShare).accounts.values()) {
      if (!shared.isCurrent) break;
      yield auditAccount(shared, account);
    }
  }
}

function* auditApplication(shared: Recount, application: Application): Steps {
  const { leaf, id, partition, world } = application;
  const own = new Recount(world);
  own.check(
    partition.queues.get(leaf.path) === leaf && leaf.applications.has(application),
    () => `application ${id} is in no queue`,
  );
  own.check(application.hasQueueSlot || !isRunning(application.state), () => `application ${id} runs without a slot`);
  for (const account of accountsOf(application)) {
    const isKept = partition.stateOf(FairShare).accounts.get(keyOf(account)) === account;
    own.check(isKept, () => `application ${id} is charged to a forgotten share of ${account.name}`);
  }
  if (shared.isCurrent) countIntoQueues(shared, application);
  let seen = 0;
  for (const ask of [...application.asks.values()]) {
    if (application.asks.get(ask.key) !== ask) continue;
    checkAsk(own, ask);
    if (own.isCurrent) countIntoApplication(own, ask);
    if (shared.isCurrent) countIntoBudgets(shared, ask);
    if (++seen % ASKS_PER_STEP === 0) yield own.take();
  }
  if (own.isCurrent) checkTotals(own, application);
  yield own.take();
}

function checkTotals(recount: Recount, application: Application): void {
  const { gang, id } = application;
  const what = `application ${id}`;
  recount.checkSum(`${what}: allocated`, application.allocated);
  recount.checkCounts(what, application, ['pendingAsks', 'realAllocations']);
  for (const whole of application.wholeGangs?.values() ?? [])
    recount.checkCounts(`${what}, gang ${whole.name}`, whole, ['members', 'pendingTasks']);
  if (gang === undefined) return;
  recount.checkSum(`${what}: placeholder`, gang.held);
  recount.checkCounts(what, gang, ['heldCount']);
  for (const group of gang.taskGroups.values())
    recount.checkCounts(`${what}, task group ${group.name}`, group, ['placeholders']);
}

function checkAsk(recount: Recount, ask: Ask): void {
  const { application, node, phase, reservation } = ask;
  const { nodes } = application.partition;
  const what = (): string => `ask ${ask.key} of ${application.id}`;
  if (phase === 'pending') {
    const filed = leaderOf(ask);
    const isWatched =
      (classOf(filed)?.set ?? classOf(filed)?.waitsWith) !== undefined ||
      (filed.instant ?? filed.retry) !== undefined ||
      waitingGangOf(ask)?.isUnfiled === true ||
      ((filed.delayedUntil ?? filed.gang?.delayedUntil) !== undefined && application.partition.aged.length > 0) ||
      application.state === 'Resuming';
    recount.check(isWatched, () => `${what()} is pending, but no pass will see it`);
  }
  if (phase === 'allocated' || node !== undefined) {
    const isThere = node !== undefined && nodes.get(node.id) === node && node.allocations.includes(ask);
    recount.check(isThere, () => `${what()} is not on ${node?.id ?? 'any node'}`, 'stray-in-application');
  }
  const { gang, deadline } = ask;
  if (gang !== undefined) {
    const isStaying = phase === 'allocated' && (ask.evicting ?? ask.termination) === undefined;
    const isKnown = application.wholeGangs?.get(gang.name) === gang && gang.staying.has(ask) === isStaying;
    recount.check(isKnown, () => `${what()} is miscounted in gang ${gang.name}`);
  }
  if (deadline !== undefined) {
    const isKnown = phase === 'allocated' && timelineOf(application.partition).has(ask, deadline);
    recount.check(isKnown && (deadline.timer ?? ask.evicting) !== undefined, () => `${what()} has a void time limit`);
  }
  if (reservation !== undefined) {
    const { node: reserved } = reservation;
    recount.check(
      phase === 'pending' && nodes.get(reserved.id) === reserved && reserved.reservations.includes(reservation),
      () => `${what()} holds a void reservation`,
    );
  }
}

function countIntoApplication(recount: Recount, ask: Ask): void {
  const { application, size, phase, isPlaceholder, taskGroup } = ask;
  const gang = isPlaceholder ? application.gang : undefined;
  if (isPlaceholder && taskGroup !== undefined) recount.count(taskGroup, 'placeholders');
  if (ask.gang !== undefined) recount.count(ask.gang, 'members', ask.count);
  if (ask.gang !== undefined && phase === 'pending') recount.count(ask.gang, 'pendingTasks', ask.count);
  if (phase === 'pending') recount.count(application, 'pendingAsks', ask.count);
  else if (!isPlaceholder) recount.count(application, 'realAllocations');
  if (phase !== 'allocated') return;
  recount.sum(gang?.held ?? application.allocated, size);
  if (gang !== undefined) recount.count(gang, 'heldCount');
}

function countIntoQueues(recount: Recount, application: Application): void {
  const { leaf, budgets, state } = application;
  for (const budget of budgets) {
    if (budget.holder === 'queue' ? application.hasQueueSlot : application.hasUserSlot)
      recount.count(budget, 'slotsTaken');
    if (budget.holder !== 'queue') recount.count(budget, 'members');
  }
  for (const account of accountsOf(application)) recount.count(account, 'members');
  if (isRunning(state)) for (const queue of leaf.lineage) recount.count(queue, 'runningApplications');
  if (state === 'Starting') recount.count(leaf, 'startingApplications');
}

function countIntoBudgets(recount: Recount, ask: Ask): void {
  const { application, size, phase } = ask;
  for (const queue of phase === 'pending' ? application.leaf.lineage : []) {
    recount.count(queue, 'pendingAsks', ask.count);
    recount.sum(queue.pending, size, ask.count);
  }
  if (phase === 'allocated') for (const { held } of accountsOf(application)) recount.sum(held, size);
  for (const budget of application.budgets) {
    if (phase === 'allocated') recount.sum(budget.used, size);
    if (phase === 'allocated' && ask.evicting === 'preempted') recount.sum(budget.preempting, size);
    if (ask.termination !== undefined)
      recount.sum(ask.termination === 'overdue' ? budget.overdue : budget.leaving, size);
    if (ask.deadline !== undefined) recount.sum(budget.timeLimited, size);
    if (ask.reservation?.claim === undefined) continue;
    recount.sum(budget.claimed, ask.reservation.claim.size);
    recount.count(budget, 'claims');
  }
}

function auditNode(node: Node): Discrepancy[] {
  const { world } = node.partition;
  const recount = new Recount(world, 'node-total');
  const what = `node ${node.id}`;
  const isLive = (ask: Ask): boolean => world.applications.get(ask.application.id)?.asks.get(ask.key) === ask;
  for (const ask of node.allocations) {
    const belongs = isLive(ask) && ask.node === node;
    recount.check(belongs, () => `${what} holds ${ask.key}, which ${ask.application.id} lacks`, 'stray-on-node');
    recount.sum(node.allocated, ask.size);
    if (ask.termination === 'under-way') recount.count(node, 'leaving');
  }
  for (const reservation of new Set(node.reservations)) {
    const { ask } = reservation;
    if (isLive(ask) && ask.reservation === reservation && reservation.node === node)
      recount.count(node, 'reservations');
  }
  for (const key of node.foreignKeys) {
    const usage = world.foreignUsage.get(key);
    if (usage?.node === node) recount.sum(node.foreign, usage.size);
  }
  recount.checkSum(`${what}: allocated`, node.allocated);
  recount.checkSum(`${what}: foreign`, node.foreign);
  recount.checkCounts(what, node, ['leaving', 'reservations']);
  const isOpen = !node.drained && node.reservations.length === 0;
  recount.check(
    isOpen === node.isOpen &&
      (node.isMisplaced || isOpen === ((node.blockSlot as Block | undefined)?.nodes.includes(node) ?? false)),
    () => `${what} is wrongly in or out of the index`,
  );
  for (const type of world.types.byName) {
    const available = node.capacity.of(type) - node.allocated.of(type) - node.foreign.of(type);
    recount.check(available === amountIn(node.room.free, type), () => `${what}: what is available does not add up`);
  }
  const holders = [...node.allocations, ...[...node.foreignKeys].flatMap((key) => world.foreignUsage.get(key) ?? [])];
  const shares = holders.flatMap(({ size }) => size.gpus?.held ?? []);
  node.room.cards?.list.forEach(({ id }, at) => {
    const held = shares.reduce((sum, share) => sum + (share.id === id ? Math.round(1000 * share.share) : 0), 0);
    recount.check(
      1000 - held === node.room.cards?.free[at],
      () => `${what}: what is free of GPU ${id} does not add up`,
    );
  });
  return recount.take();
}

function auditPartition(partition: Partition): Discrepancy[] {
  const recount = new Recount(partition.world);
  for (const node of partition.nodes.values()) recount.sum(partition.capacity, node.capacity);
  recount.checkSum(`partition ${partition.name}: capacity`, partition.capacity);
  recount.check(
    partition.root.pendingAsks > 0 || nodeIndexOf(partition).searches.size === 0,
    () => `partition ${partition.name} keeps searches for no ask`,
  );
  return recount.take();
}

function* auditQueue(recount: Recount, queue: Queue): Steps {
  const what = `queue ${queue.path}`;
  recount.checkSum(`${what}: pending`, queue.pending);
  recount.checkCounts(what, queue, ['pendingAsks', 'runningApplications', 'startingApplications']);
  recount.check(
    queue.pendingAsks > 0 || workOf(queue).classes.size === 0,
    () => `${what} keeps classes with nothing pending`,
  );
  yield auditBudget(recount, what, queue.budget);
  for (const budget of queue.limits.budgets.values()) {
    if (recount.isCurrent) yield auditBudget(recount, `${budget.holder} ${budget.name} on ${queue.path}`, budget);
  }
}

function auditAccount(recount: Recount, account: Account): Discrepancy[] {
  const what = `the share of ${account.name} in ${account.within}`;
  recount.checkSum(`${what}: allocated`, account.held);
  recount.checkCounts(what, account, ['members']);
  return recount.take();
}

function auditBudget(recount: Recount, what: string, budget: Budget): Discrepancy[] {
  recount.checkSum(`${what}: allocated`, budget.used);
  for (const part of ['preempting', 'leaving', 'overdue'] as const) recount.checkSum(`${what}: ${part}`, budget[part]);
  recount.checkSum(`${what}: with a time limit`, budget.timeLimited);
  recount.checkSum(`${what}: claimed`, budget.claimed);
  recount.checkCounts(what, budget, ['slotsTaken', 'claims', 'members']);
  return recount.take();
}
