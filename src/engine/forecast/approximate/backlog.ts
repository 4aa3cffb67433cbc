// Reads one partition of a running engine, a little at a time. The engine goes on meanwhile, so what is read of one
// application may be a moment older than what is read of the next.
import { Size } from '../../../resources/size.js';
import { amountIn, emptyVector, type Vector } from '../../../resources/vector.js';
import type { Application } from '../../model/application.js';
import { isWaiting, ownHoldOf, type Ask } from '../../model/ask.js';
import type { Budget } from '../../model/budget.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { waitingGangOf } from '../../model/whole-gang.js';
import { partitionPoint } from '../../structures/lists.js';
import { nameOf, type Follower, type Premises, type Subject } from '../model.js';
import { endOf, runMsOf, runMsOfFollower } from '../run-times.js';
import { add, fits, Job, type Owner, type Quota } from './job.js';
import { Flow } from './service-order.js';

/** Arrays are cut into about this many jobs in all, so that the number of their tasks costs nothing. */
const MOST_PARTS_OF_ARRAYS = 50_000;
/**
 * The engine keeps only a few nodes for a planned job, and later jobs take what the other nodes free meanwhile. In a
 * pool, letting them take this many times its size comes nearest to that. Reservations let almost nothing pass.
 */
const OVERTAKING = 4;
const ASKS_PER_PAUSE = 100;

/** Where the jobs of one application go. */
interface Origin {
  readonly owner: Owner;
  readonly leaf: Queue;
  readonly flow: Flow;
  readonly priority: number;
  readonly precedence: number;
  readonly submittedAt: number;
}

/** A whole gang, or alike tasks of one application. */
interface Batch {
  readonly isGang: boolean;
  /** Of the whole gang, or of each task. */
  demand: Readonly<Vector>;
  count: number;
  readonly limitMs: number;
  readonly likelyMs: number;
  readonly names: string[] | undefined;
}

export class Backlog {
  readonly now: number;
  /** The capacity of all nodes that take tasks. */
  readonly pool = emptyVector();
  readonly running: Job[] = [];
  /** The latest drain time, if every node has one. */
  closesAt = -Infinity;
  readonly #partition: Partition;
  readonly #premises: Premises;
  readonly #types: readonly number[];
  readonly #tasksPerJob: number;
  readonly #quotas = new Map<Budget, Quota>();
  readonly #quotasByFirstBudget = new Map<Budget | undefined, readonly Quota[]>();
  readonly #flows = new Map<object, Flow>();
  /** Those that wait, in order of arrival. A map by id would cost a fifth of the whole forecast. */
  readonly #owners: Owner[] = [];
  /** For single asks and for followers. */
  readonly #jobsByName = new Map<string, Job | undefined>();
  /** Filled only if there are followers, who need to find them. */
  readonly #origins = new Map<string, Origin>();
  #jobs = 0;

  constructor(partition: Partition, premises: Premises) {
    const { clock, types } = partition.world;
    this.now = clock.now;
    this.#partition = partition;
    this.#premises = premises;
    this.#types = types.byName.map((_, type) => type);
    const held = premises.followers?.reduce((sum, { count }) => sum + count, 0) ?? 0;
    this.#tasksPerJob = Math.ceil((1 + partition.root.pendingAsks + held) / MOST_PARTS_OF_ARRAYS);
  }

  /** It holds the jobs that wait. */
  get root(): Flow {
    return this.#flowOf(this.#partition.root);
  }

  /** The subject's next job. That of one that came too late to be read is undefined. */
  jobOf(subject: Subject): Job | 'never' | undefined {
    const name = nameOf(subject);
    if (this.#jobsByName.has(name)) return this.#jobsByName.get(name) ?? 'never';
    const sequence = this.#partition.world.applications.get(name)?.sequence ?? NaN;
    const owner = this.#owners[partitionPoint(this.#owners, sequence, (each) => each.sequence < sequence)];
    return owner?.sequence === sequence ? (owner.firstWaiting ?? 'never') : undefined;
  }

  /** Yields often. */
  *read(): Generator<void, void> {
    const { nodes, world } = this.#partition;
    for (const { drained, drainsAt = Infinity, room, allocated } of nodes.values()) {
      if (!drained) this.closesAt = Math.max(this.closesAt, drainsAt);
      if (!drained) add(add(this.pool, room.free), allocated.rounded);
      yield;
    }
    for (const application of world.applications.values()) {
      if (application.partition === this.#partition) yield* this.#readApplication(application);
      yield;
    }
    for (const follower of this.#premises.followers ?? []) yield* this.#readFollower(follower);
  }

  *#readApplication(application: Application): Generator<void, void> {
    const { id, sequence, leaf, record, priorities, precedence, asks } = application;
    const owner = ownerOf(id, sequence, this.#quotasOf(application.budgets));
    const flow = this.#flowIn(application);
    const origin = { owner, leaf, flow, priority: priorities.highest, precedence, submittedAt: record.submittedAt };
    if (application.pendingAsks > 0) this.#owners.push(owner);
    if (this.#premises.followers?.length) this.#origins.set(id, origin);
    const batches: Batch[] = [];
    let gangs: Map<object, Batch> | undefined;
    let before: Ask | undefined;
    let asksRead = 0;
    for (const ask of asks.values()) {
      if (++asksRead % ASKS_PER_PAUSE === 0) yield;
      if (ask.phase === 'allocated') this.#addRunning(origin, ask);
      if (!isWaiting(ask)) continue;
      const gang = gangOf(ask);
      let batch = gang === undefined ? batches.at(-1) : gangs?.get(gang);
      const isAlike = ask.size === before?.size && ownHoldOf(ask) === ownHoldOf(before);
      if (batch === undefined || (gang === undefined && (!isAlike || batch.count >= this.#tasksPerJob))) {
        batches.push((batch = this.#batchFor(ask, gang !== undefined)));
        if (gang !== undefined) (gangs ??= new Map()).set(gang, batch);
      }
      before = gang === undefined ? ask : undefined;
      if (gang === undefined) batch.count += ask.count;
      else add(batch.demand as Vector, ask.size.amounts, ask.count);
      if (batch.names !== undefined) for (const ref of ask.refs) batch.names.push(nameOf(ref));
    }
    for (const batch of batches) yield* this.#addWaiting(origin, batch);
  }

  /** With no task in it yet. */
  #batchFor(ask: Ask, isGang: boolean): Batch {
    const [limitMs, likelyMs] = [runMsOf(ask, 'limits'), runMsOf(ask, 'likely')];
    const names = this.#premises.asksByKey ? [] : undefined;
    // A member of a task group needs no room but its placeholder's.
    const demand = isGang || ask.taskGroup?.placeholders ? emptyVector() : ask.size.amounts;
    return { isGang, demand, count: Number(isGang), limitMs, likelyMs, names };
  }

  /** The engine has not placed it yet, so it is taken to share the queue and the limits of a job that it follows. */
  *#readFollower(follower: Follower): Generator<void, void> {
    const { application, after, ask, count } = follower;
    const awaited = after.flatMap((id) => this.#origins.get(id) ?? []);
    const [first] = awaited;
    if (first === undefined || this.#origins.has(application.id)) return;
    for (const { owner } of awaited) owner.isFollowed = true;
    const owner = ownerOf(application.id, -1, first.owner.quotas, awaited);
    const origin = { ...first, owner, priority: ask.priority ?? 0, submittedAt: application.submittedAt ?? this.now };
    this.#origins.set(application.id, origin);
    const { amounts } = Size.of(-1, ask.resources, this.#partition.world.types);
    const isGang = ask.gang !== undefined;
    yield* this.#addWaiting(origin, {
      isGang,
      demand: isGang ? add(emptyVector(), amounts, count) : amounts,
      count: isGang ? 1 : count,
      limitMs: runMsOfFollower(follower, first.leaf, 'limits'),
      likelyMs: runMsOfFollower(follower, first.leaf, 'likely'),
      names: [application.id],
    });
    yield;
  }

  #addRunning({ owner, flow }: Origin, allocation: Ask): void {
    // Its end frees nothing that another task could use.
    if (allocation.node?.drained) return;
    const leftMs = (endsAt: number): number => Math.max(0, endsAt - this.now);
    const [limitMs, likelyMs] = [leftMs(endOf(allocation, 'limits')), leftMs(endOf(allocation, 'likely'))];
    const job = new Job(owner, allocation.size.amounts, limitMs, likelyMs);
    owner.jobs++;
    flow.charge(job);
    this.running.push(job);
  }

  *#addWaiting(origin: Origin, { isGang, demand, count, limitMs, likelyMs, names }: Batch): Generator<void, void> {
    const { owner, leaf } = origin;
    const couldStart = fits(demand, this.pool) && owner.quotas.every(({ max }) => fits(demand, max));
    // A job that never starts never ends either, so its followers wait for ever.
    if (!couldStart) owner.jobs++;
    let first: Job | undefined;
    for (let left = couldStart ? count : 0; left > 0; left -= this.#tasksPerJob) {
      if (first !== undefined) yield;
      const parts = Math.min(left, this.#tasksPerJob);
      const job = new Job(owner, parts > 1 ? add(emptyVector(), demand, parts) : demand, limitMs, likelyMs);
      job.parts = parts;
      job.backfills = leaf.settings.backfill !== 'off';
      job.overtaking = job.backfills || isGang || this.#partition.nodes.size === 1 ? OVERTAKING : 0;
      job.served = origin.precedence;
      // V8 keeps small integers inside the object, so comparing them reads no further memory.
      job.priority = origin.priority | 0;
      job.submittedAt = ((origin.submittedAt - this.now) / 1000) | 0;
      job.sequence = this.#jobs++;
      origin.flow.add(job);
      owner.jobs++;
      first ??= job;
    }
    owner.firstWaiting ??= first;
    if (names !== undefined) for (const name of names) this.#jobsByName.set(name, first);
  }

  /** Without a user or group limit, the first budget is the leaf's, and it decides the others. */
  #quotasOf(budgets: readonly Budget[]): readonly Quota[] {
    const [first] = budgets;
    const known = this.#quotasByFirstBudget.get(first);
    if (known !== undefined && first?.holder === 'queue') return known;
    const quotas = budgets.flatMap((budget) => this.#quotaOf(budget) ?? []);
    if (known?.length === quotas.length && known.every((quota, at) => quota === quotas[at])) return known;
    this.#quotasByFirstBudget.set(first, quotas);
    return quotas;
  }

  /** The pool stands for the root's maximum. */
  #quotaOf(budget: Budget): Quota | undefined {
    const hasMax = budget.max.isSet && budget !== this.#partition.root.budget;
    if (!hasMax && budget.maxApplications === 0) return undefined;
    let quota = this.#quotas.get(budget);
    if (quota === undefined) {
      const max = this.#types.map((type) => (hasMax ? budget.max.of(type) : Infinity));
      this.#quotas.set(budget, (quota = { max, maxApplications: budget.maxApplications || Infinity }));
    }
    return quota;
  }

  /** In a leaf, users take turns under fair share, and applications under the `fair` policy. */
  #flowIn(application: Application): Flow {
    const { leaf, account } = application;
    const { applicationSort, sortByPriority } = leaf.settings;
    const competitor = account ?? (applicationSort === 'fair' ? application : undefined);
    if (competitor === undefined) return this.#flowOf(leaf);
    let flow = this.#flows.get(competitor);
    if (flow === undefined) {
      flow = new Flow(this.#flowOf(leaf), { sortByPriority }, this.pool, pastMs(account?.share, leaf));
      this.#flows.set(competitor, flow);
    }
    return flow;
  }

  #flowOf(queue: Queue): Flow {
    let flow = this.#flows.get(queue);
    if (flow === undefined) {
      const { parent, guaranteed, budgets, settings } = queue;
      const share = this.#partition.shares?.shareOf(queue);
      const limits = share === undefined ? [guaranteed, ...budgets.map(({ max }) => max)] : [guaranteed];
      const weights = this.#types.map(
        (type) => limits.find((limit) => limit.of(type) < Infinity)?.of(type) || amountIn(this.pool, type),
      );
      flow = new Flow(parent && this.#flowOf(parent), settings, weights, pastMs(share, parent));
      this.#flows.set(queue, flow);
    }
    return flow;
  }
}

/** Placeholders count as a gang. One with members to spare counts as an array, since they need not all fit at once. */
function gangOf(ask: Ask): object | undefined {
  if (ask.isPlaceholder) return ask.application;
  const gang = waitingGangOf(ask);
  return gang !== undefined && gang.pendingTasks <= gang.needed ? gang : undefined;
}

function ownerOf(id: string, sequence: number, quotas: readonly Quota[], awaited?: readonly Origin[]): Owner {
  const after = awaited?.map(({ owner }) => owner);
  return { id, sequence, quotas, after, isFollowed: false, jobs: 0, firstWaiting: undefined, running: 0 };
}

/** For how long one who has had nothing must have everything, to catch up with this share. */
function pastMs(share: number | undefined, within: Queue | undefined): number {
  return ((share ?? 0) * (within?.settings.fairShareHalfLifeMs ?? 0)) / Math.LN2;
}
