// The limits of queues, users and groups, what is charged to each, and which of them apply to an application.
import type { LimitConfig } from '../../config/model.js';
import { Limit } from '../../resources/limit.js';
import type { ResourceTypes } from '../../resources/resource-types.js';
import type { Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import { emptyList } from '../structures/lists.js';
import type { Application } from './application.js';
import type { Partition } from './partition.js';
import type { Queue } from './queue.js';
import type { Watched, Watcher } from './world.js';

/** What a queue may hold, or a user or group within a queue, and what it does hold. */
export class Budget implements Watched {
  readonly holder: 'queue' | 'user' | 'group';
  readonly name: string;
  /** The queue whose subtree it covers. */
  readonly queue: Queue;
  max: Limit;
  /** Zero is unlimited. */
  maxApplications: number;
  readonly used = new Tally();
  /** Made when first needed: there is a budget for each user in each queue, and few ever see preemption. */
  #preempting: Tally | undefined = undefined;
  #leaving: Tally | undefined = undefined;
  #overdue: Tally | undefined = undefined;
  #claimed: Tally | undefined = undefined;
  #timeLimited: Tally | undefined = undefined;
  claims = 0;
  /** Applications that count against `maxApplications`. */
  slotsTaken = 0;
  /** Live applications that answer to a user's or group's budget; it is forgotten with the last. */
  members = 0;
  watcher: Watcher | undefined = undefined;

  constructor(holder: Budget['holder'], name: string, queue: Queue, max: Limit, maxApplications: number) {
    this.holder = holder;
    this.name = name;
    this.queue = queue;
    this.max = max;
    this.maxApplications = maxApplications;
  }

  /** Tells it apart from every other user's and group's in a text that strings several together. */
  get label(): string {
    return `-${this.holder}${this.name.length}:${this.name}:`;
  }

  /** The part of `used` that is being stopped, for any cause, and is expected to be free soon. */
  get leaving(): Tally {
    return (this.#leaving ??= new Tally());
  }

  /** The part of `used` that was stopped, and is still there after its grace period. */
  get overdue(): Tally {
    return (this.#overdue ??= new Tally());
  }

  /** The part of `used` that has been preempted. It is only shown. */
  get preempting(): Tally {
    return (this.#preempting ??= new Tally());
  }

  /** Asks that have preempted and now wait for their victims to go. */
  get claimed(): Tally {
    return (this.#claimed ??= new Tally());
  }

  /** The part of `used` that has a time limit. */
  get timeLimited(): Tally {
    return (this.#timeLimited ??= new Tally());
  }

  /**
   * What victims free is kept for the asks that preempted them. Otherwise a victim's replacement could take it
   * back, and be preempted again, for ever.
   */
  room(type: number, hasClaim: boolean): number {
    const room = this.max.roomAbove(this.used, type);
    if (this.claims === 0 || hasClaim) return room;
    return Math.min(room, this.eventualRoom(type, this.max));
  }

  /** The room there will be when victims have gone and the asks that preempted them have started. */
  eventualRoom(type: number, under: Limit): number {
    return this.#roomAfterLeaving(type, under, this.claimed, -1);
  }

  /** The room there would be without all that is being stopped, overdue or not. */
  roomOnceStopped(type: number, under: Limit): number {
    return this.#roomAfterLeaving(type, under, this.overdue, 1);
  }

  #roomAfterLeaving(type: number, under: Limit, other: Tally, sign: 1 | -1): number {
    const { used, leaving } = this;
    const limit = under.of(type);
    if (limit === Infinity || limit + used.of(type) + other.of(type) <= Number.MAX_SAFE_INTEGER)
      return limit - used.of(type) + leaving.of(type) + sign * other.of(type);
    // Doubles would round at each step, and an ask that fits exactly could be refused.
    return Number(
      under.exactly(type) - used.exactly(type) + leaving.exactly(type) + BigInt(sign) * other.exactly(type),
    );
  }

  hasRoomFor(size: Size, hasClaim: boolean): boolean {
    if (!this.max.isSet) return true;
    if (this.claims === 0 || hasClaim) return this.max.admits(this.used, size);
    return size.types.every((type) => this.room(type, false) >= size.of(type));
  }

  /** The room there will be once `ended` has been freed, and `planned` has started. */
  roomLater(type: number, ended: Tally, planned: readonly Size[] = NOTHING_PLANNED): number {
    const { max, used, claimed, leaving } = this;
    const taken = planned.reduce((sum, size) => sum + size.of(type), 0);
    const limit = max.of(type);
    if (limit === Infinity || limit + used.of(type) + claimed.of(type) + taken <= Number.MAX_SAFE_INTEGER)
      return this.room(type, false) + ended.of(type) - taken;
    const owed = claimed.exactly(type) - leaving.exactly(type);
    const room = max.exactly(type) - used.exactly(type) - (owed > 0n ? owed : 0n) + ended.exactly(type);
    return Number(planned.reduce((left, size) => left - BigInt(size.of(type)), room));
  }

  /** The maximum of root is the capacity of all nodes. */
  get isCluster(): boolean {
    return this.holder === 'queue' && this.queue.parent === undefined;
  }

  /** Whether it limits resources by a rule, and not just by what the nodes have. */
  get isQuota(): boolean {
    return this.max.isSet && !this.isCluster;
  }

  get hasSlot(): boolean {
    return this.maxApplications === 0 || this.slotsTaken < this.maxApplications;
  }
}

const NOTHING_PLANNED: readonly Size[] = [];
export const NO_BUDGETS: readonly Budget[] = emptyList();

const WILDCARD = '*';

/** The limits of one queue by name, and the budgets of those users and groups who have applications under it. */
export class UserLimits {
  readonly users = new Map<string, LimitConfig>();
  readonly groups = new Map<string, LimitConfig>();
  /** By `user:NAME` or `group:NAME`. */
  readonly budgets = new Map<string, Budget>();
  readonly #groupOrder = new Map<string, number>();
  readonly #maxima = new Map<LimitConfig, Limit>();

  constructor(limits: readonly LimitConfig[]) {
    for (const limit of limits) {
      for (const user of limit.users) this.users.set(user, limit);
      for (const group of limit.groups) {
        this.groups.set(group, limit);
        this.#groupOrder.set(group, this.#groupOrder.size);
      }
    }
  }

  budgetFor({ holder, name, queue, config }: AppliedLimit, types: ResourceTypes): Budget {
    const key = `${holder}:${name}`;
    let budget = this.budgets.get(key);
    if (budget === undefined) {
      const max = this.#maxima.get(config) ?? new Limit(config.maxResources, types);
      this.#maxima.set(config, max);
      this.budgets.set(key, (budget = new Budget(holder, name, queue, max, config.maxApplications)));
    }
    return budget;
  }

  /** The first named group, in the order of the file, that is among the given ones; else the wildcard. */
  groupAmong(groups: readonly string[]): string | undefined {
    const order = (group: string): number => this.#groupOrder.get(group) ?? 0;
    const named = groups.filter((group) => this.groups.has(group)).sort((a, b) => order(a) - order(b));
    return named[0] ?? (this.groups.has(WILDCARD) ? WILDCARD : undefined);
  }
}

export interface AppliedLimit {
  readonly holder: 'user' | 'group';
  readonly name: string;
  readonly queue: Queue;
  readonly config: LimitConfig;
}

/** The one group that is charged: the nearest queue with a matching limit decides. */
export function chooseGroup(leaf: Queue, groups: readonly string[]): string | undefined {
  for (let queue: Queue | undefined = leaf; queue !== undefined; queue = queue.parent) {
    const { limits } = queue;
    const group = limits.groups.size > 0 ? limits.groupAmong(groups) : undefined;
    if (group !== undefined) return group;
  }
  return undefined;
}

export function limitsOn(leaf: Queue, user: string, group: string | undefined): AppliedLimit[] {
  const applied: AppliedLimit[] = [];
  for (let queue: Queue | undefined = leaf; queue !== undefined; queue = queue.parent) {
    const { users, groups } = queue.limits;
    const forUser = users.size > 0 ? (users.get(user) ?? users.get(WILDCARD)) : undefined;
    if (forUser !== undefined) applied.push({ holder: 'user', name: user, queue, config: forUser });
    if (group === undefined) continue;
    const forGroup = groups.get(group);
    if (forGroup !== undefined) applied.push({ holder: 'group', name: group, queue, config: forGroup });
  }
  return applied;
}

/** Makes the application answer to the limits of its user and group. It must hold nothing that is charged. */
export function joinBudgets(application: Application): void {
  const { leaf, record, group, world } = application;
  const applied = limitsOn(leaf, record.user, group);
  if (applied.length === 0) return;
  const budgets = emptyList<Budget>();
  for (const limit of applied) budgets.push(limit.queue.limits.budgetFor(limit, world.types));
  for (const budget of budgets) budget.members++;
  application.userBudgets = budgets.slice();
  application.budgets = budgets.concat(leaf.budgets);
}

/** Changes the group that is charged. The application must have left its budgets. */
export function assignGroup(application: Application): void {
  const { leaf, record, partition } = application;
  const group = chooseGroup(leaf, record.groups);
  if (group === application.group) return;
  track(partition, 'group', application.group, -1);
  track(partition, 'group', group, 1);
  application.group = group;
  partition.world.changed?.add(application);
  record.facts = { ...record.facts, group };
}

export function leaveBudgets(application: Application): void {
  for (const budget of application.userBudgets) {
    if (--budget.members === 0) budget.queue.limits.budgets.delete(`${budget.holder}:${budget.name}`);
  }
  application.userBudgets = NO_BUDGETS;
  application.budgets = application.leaf.budgets;
}

/** Counts the live applications of a user or group, and announces the first and the last. */
export function track(partition: Partition, holder: 'user' | 'group', name: string | undefined, sign: 1 | -1): void {
  if (name === undefined) return;
  const counts = holder === 'user' ? partition.users : partition.groups;
  const count = (counts.get(name) ?? 0) + sign;
  if (count > 0) counts.set(name, count);
  else counts.delete(name);
  if (count > (sign > 0 ? 1 : 0)) return;
  const { clock, events } = partition.world;
  events.push({
    kind: sign > 0 ? 'tracker-added' : 'tracker-removed',
    at: clock.now,
    partition: partition.name,
    holder,
    name,
  });
}
