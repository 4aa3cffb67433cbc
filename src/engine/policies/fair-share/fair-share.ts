// Keeps a partition's accounts: who is charged to which, and which are remembered once nobody is.
import { amountIn, setAmount, type Vector } from '../../../resources/vector.js';
import { NO_ACCOUNTS, type Application } from '../../model/application.js';
import type { Partition, ShareSource } from '../../model/partition.js';
import { deepestExisting, templateFor, type Queue } from '../../model/queue.js';
import type { PastUsage, ShareRestoration } from '../../public/shares.js';
import { OrderedSet } from '../../structures/ordered-set.js';
import { Account, accountsOf, keptAfter, keyOf, startOfTick, tickMsOf, type AccountName } from './account.js';

/** Of users and queues without a live application. Past it, those idle for longest are forgotten. */
export const MOST_IDLE_ACCOUNTS = 100_000;

export class FairShare implements ShareSource {
  readonly accounts = new Map<string, Account>();
  /** Those in use anywhere in the partition. Empty while the policy is off. */
  halfLivesMs: readonly number[] = [];
  readonly #partition: Partition;
  /** Those without members, the longest idle first. */
  readonly #idle = new OrderedSet<Account>();
  /** While `time` stays between these, it changes no share. */
  #steadyFrom = 0;
  #steadyUntil = 0;
  #isLookingAhead = false;

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  get isOn(): boolean {
    return this.halfLivesMs.length > 0;
  }

  /**
   * Shares stand as they did at the engine's last change. So an idle engine needs no timer to keep its verdicts true,
   * and waking it for nothing cannot alter one.
   */
  get time(): number {
    const { clock } = this.#partition.world;
    return this.#isLookingAhead ? clock.now : clock.changedAt;
  }

  /** Goes up whenever shares may have changed by anything but a charge. */
  get version(): number {
    if (this.isOn) this.followTime();
    return this.#partition.sharesVersion;
  }

  /** Reads orders as the next change would find them, if it came now. */
  lookingAhead<Result>(read: () => Result): Result {
    this.#isLookingAhead = true;
    try {
      return read();
    } finally {
      this.#isLookingAhead = false;
    }
  }

  /** That of the queue, or that which it would have if it were made now. Zero is off. */
  halfLifeIn(path: string): number {
    const queue = deepestExisting(this.#partition, path);
    const hasOwn = queue.path === path && (queue.config !== undefined || queue.isLeaf);
    return (hasOwn ? queue : templateFor(queue)).settings.fairShareHalfLifeMs;
  }

  /** Among its siblings. A queue with an application has one just if the policy is on in its parent. */
  shareOf(queue: Queue): number | undefined {
    return this.isOn ? this.accounts.get(queue.path)?.dominantAt(this.time, queue).share : undefined;
  }

  /** Call it before the application asks for anything. */
  join(application: Application): void {
    if (!this.isOn) return;
    const { leaf, record } = application;
    application.account = this.#enter({ kind: 'user', within: leaf.path, name: record.user });
    const accounts = application.account === undefined ? [] : [application.account];
    for (let queue = leaf; queue.parent !== undefined; queue = queue.parent) {
      const account = this.#enter({ kind: 'queue', within: queue.parent.path, name: queue.path });
      if (account !== undefined) accounts.push(account);
    }
    application.accounts = accounts;
  }

  leave(application: Application): void {
    if (application.accounts.length === 0) return;
    for (const account of accountsOf(application)) if (--account.members === 0) this.#rest(account);
    application.accounts = NO_ACCOUNTS;
  }

  /** The account, if the policy is on for it. One that is new has no members, so follow this with `trim`. */
  open(name: AccountName, halfLifeMs = this.halfLifeIn(name.within)): Account | undefined {
    const key = keyOf(name);
    let account = this.accounts.get(key);
    // Its queue may have gone and been made anew.
    if (account !== undefined) this.#adopt(account, halfLifeMs);
    else if (halfLifeMs > 0) {
      this.accounts.set(key, (account = new Account(this.#partition, name, halfLifeMs, this)));
      this.#idle.add(account);
    }
    return halfLifeMs > 0 ? account : undefined;
  }

  trim(): void {
    for (const account of this.#idle) {
      if (this.#idle.size <= MOST_IDLE_ACCOUNTS && !account.isForgotten) return;
      this.#drop(account);
    }
  }

  /** Call it once the queues have their settings, while no ask is filed. */
  reconfigure(applications: readonly Application[]): void {
    const queues = [...this.#partition.queues.values()];
    const inUse = queues.flatMap(({ settings, config }) => [settings, config?.template.settings ?? settings]);
    const halfLives = new Set(inUse.map(({ fairShareHalfLifeMs }) => fairShareHalfLifeMs).filter((ms) => ms > 0));
    if (halfLives.size === 0 && !this.isOn) return;
    this.halfLivesMs = [...halfLives].sort((a, b) => a - b);
    this.#steadyUntil = this.#steadyFrom;
    this.#partition.sharesVersion++;
    this.#partition.shares = this.isOn ? this : undefined;
    for (const account of this.accounts.values()) this.#adopt(account, this.halfLifeIn(account.within));
    for (const application of applications) this.#rejoin(application);
  }

  followTime(): void {
    const { time, halfLivesMs } = this;
    if (time >= this.#steadyFrom && time < this.#steadyUntil) return;
    this.#steadyFrom = Math.max(...halfLivesMs.map((ms) => startOfTick(time, ms)));
    this.#steadyUntil = Math.min(...halfLivesMs.map((ms) => startOfTick(time, ms) + tickMsOf(ms)));
    this.#partition.sharesVersion++;
  }

  #enter(name: AccountName): Account | undefined {
    const account = this.open(name);
    if (account !== undefined && account.members++ === 0) this.#idle.delete(account);
    return account;
  }

  #rest(account: Account): void {
    this.#idle.add(account);
    if (account.isForgotten) this.#drop(account);
    this.trim();
  }

  #drop(account: Account): void {
    this.accounts.delete(keyOf(account));
    this.#idle.delete(account);
    this.#partition.world.changed?.add(account);
  }

  #adopt(account: Account, halfLifeMs: number): void {
    if (halfLifeMs === account.halfLifeMs) return;
    if (halfLifeMs === 0) {
      this.#drop(account);
      return;
    }
    account.settle();
    // An hour's use of everything must not turn into a week's.
    const scale = Math.min(1, account.halfLifeMs / halfLifeMs);
    account.mean = account.mean.map((amount) => amount * scale);
    account.halfLifeMs = halfLifeMs;
  }

  /** The accounts that it had and that remain are left as they are, so a reload does not even round them. */
  #rejoin(application: Application): void {
    const before = accountsOf(application);
    application.account = undefined;
    application.accounts = NO_ACCOUNTS;
    this.join(application);
    for (const account of before) account.members--;
    for (const account of accountsOf(application)) {
      if (before.includes(account)) continue;
      for (const ask of application.asks.values()) if (ask.phase === 'allocated') account.charge(ask.size, 1);
    }
  }
}

/** Adds usage from before the engine began to count, such as that which a history has kept over a restart. */
export function beginRestoration(partition: Partition): ShareRestoration {
  const { world } = partition;
  const fairShare = partition.stateOf(FairShare);
  const until = world.clock.now;
  /** What the engine had counted by then, and that has not yet been matched by usage that is added. */
  const counted = new Map<string, Vector>();
  for (const [key, account] of fairShare.accounts) counted.set(key, account.meanNow());

  function addToAccount(name: AccountName, { halfLifeMs, used }: PastUsage): void {
    const account = fairShare.halfLifeIn(name.within) === halfLifeMs ? fairShare.open(name) : undefined;
    if (account === undefined) return;
    const own = counted.get(keyOf(name)) ?? [];
    const kept = keptAfter(world.clock.now - until, halfLifeMs);
    account.settle();
    for (const [resource, given] of Object.entries(used)) {
      if (!(given > 0 && given < Infinity)) continue;
      const type = world.types.intern(resource);
      const amount = given * world.types.stepsIn(type);
      const known = Math.min(amount, amountIn(own, type));
      setAmount(own, type, amountIn(own, type) - known);
      setAmount(account.mean, type, amountIn(account.mean, type) + (amount - known) * kept);
    }
  }

  function add(usage: PastUsage): void {
    const { queue, user } = usage;
    addToAccount({ kind: 'user', within: queue, name: user }, usage);
    for (let name = queue; name.includes('.');) {
      const within = name.slice(0, name.lastIndexOf('.'));
      addToAccount({ kind: 'queue', within, name }, usage);
      name = within;
    }
    fairShare.trim();
    partition.sharesVersion++;
    world.clock.noteChange();
  }

  return { until, halfLivesMs: fairShare.halfLivesMs, add };
}
