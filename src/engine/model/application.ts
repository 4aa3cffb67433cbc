import type { Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import { parseTaskKey } from '../public/task-keys.js';
import type { ApplicationState } from '../public/views.js';
import type { Timer } from '../structures/deadlines.js';
import { emptyList, insertAt, partitionPoint, removeAt } from '../structures/lists.js';
import { PriorityCounts } from '../structures/priority-counts.js';
import { SmallMap } from '../structures/small-map.js';
import type { ApplicationRecord } from './application-record.js';
import type { Ask } from './ask.js';
import { NO_BUDGETS, type Budget } from './budget.js';
import type { Partition } from './partition.js';
import type { PlaceholderGang } from './placeholders.js';
import type { Queue } from './queue.js';
import type { WholeGang } from './whole-gang.js';
import type { Watched, Watcher, World } from './world.js';

/** What a policy charges an application's allocations to, beside its budgets. */
export interface UsageAccount {
  readonly name: string;
  /** Among the users of one leaf, the lower share is served first. */
  readonly share: number;
  charge(size: Size, sign: 1 | -1): void;
  /** The pending queue's own. */
  pendingSlot: unknown;
}

export const NO_ACCOUNTS: readonly UsageAccount[] = emptyList();

/** A live application, in its leaf. */
export class Application implements Watched {
  readonly record: ApplicationRecord;
  readonly id: string;
  readonly world: World;
  readonly partition: Partition;
  readonly leaf: Queue;
  readonly sequence: number;
  /** Its time came from the back end, so it may truly equal another's. Otherwise arrival splits the millisecond. */
  hasStatedTime: boolean;

  /** Pending and allocated ones, each under the key of its first task. */
  readonly asks = new SmallMap<string, Ask>();
  /** The asks that stand for several tasks, by the prefix of their keys and in order of their indexes. */
  arrays: Map<string, Ask[]> | undefined = undefined;
  /** Like every count of pending asks, it counts each task of an array. */
  pendingAsks = 0;
  /** Real asks that are allocated, or are taking a placeholder's place. */
  realAllocations = 0;
  /** Without placeholders. */
  readonly allocated = new Tally();
  /** Of its pending asks. */
  readonly priorities = new PriorityCounts();
  gang: PlaceholderGang | undefined = undefined;
  /** By name. */
  wholeGangs: Map<string, WholeGang> | undefined = undefined;
  /** The ask that made it Starting. Placing that one again, after a failed start, is not a second allocation. */
  starterKey: string | undefined = undefined;

  /** The group that is charged. */
  group: string | undefined = undefined;
  /** After this round of scheduling, the choice of group has been acted on and so outlasts a reload. */
  firstAskedInRound: number | undefined = undefined;
  userBudgets = NO_BUDGETS;
  /** Those of its user and group, then those of its queues from the leaf up. */
  budgets: readonly Budget[];
  /** With fair share in its leaf, that of its user there. */
  account: UsageAccount | undefined = undefined;
  /** That one, and those of its queues that compete by fair share. */
  accounts = NO_ACCOUNTS;
  /** False if no rule could hold it back while it is Accepted. */
  needsAdmission = true;
  /** Whether it counts against the `maxapplications` of its queues. */
  hasQueueSlot = false;
  /** Whether it counts against those of its user and group. */
  hasUserSlot = false;

  /** A policy may set it to reorder a leaf. Lower goes first, where priority and fair share are equal. */
  precedence = 0;
  /** Its pending asks were withdrawn to be asked for again, so it does not complete when it has none. */
  isPaused = false;
  /** Set while the main pass skips it. */
  backoff: Timer | undefined = undefined;
  watcher: Watcher | undefined = undefined;
  /** The pending queue's own. */
  pendingSlot: unknown = undefined;
  /** Where the run times of its tasks were last added up. */
  runSlot: unknown = undefined;

  constructor(record: ApplicationRecord, leaf: Queue, hasStatedTime: boolean) {
    this.record = record;
    this.id = record.id;
    this.world = record.world;
    this.partition = leaf.partition;
    this.leaf = leaf;
    this.sequence = record.world.arrivals++;
    this.hasStatedTime = hasStatedTime;
    this.budgets = leaf.budgets;
  }

  get state(): ApplicationState {
    return this.record.state;
  }

  /** The ask that stands for this task, and how many of its tasks come before it. */
  find(key: string): { readonly ask: Ask; readonly offset: number } | undefined {
    const ask = this.asks.get(key);
    if (ask !== undefined) return { ask, offset: 0 };
    const task = this.arrays === undefined ? undefined : parseTaskKey(key);
    const array = task && this.arrayReaching(task.prefix, task.index);
    if (task === undefined || array === undefined) return undefined;
    const offset = task.index - firstIndexOf(array);
    return offset < 0 ? undefined : { ask: array, offset };
  }

  /** The first array that has this index or a later one. */
  arrayReaching(prefix: string, index: number): Ask | undefined {
    const arrays = this.arrays?.get(prefix) ?? [];
    return arrays[partitionPoint(arrays, index, endsBefore)];
  }

  /** Makes the ask known under the keys of all its tasks. */
  list(ask: Ask): void {
    this.asks.set(ask.key, ask);
    this.world.changed?.add(ask);
    const first = ask.count > 1 ? parseTaskKey(ask.key) : undefined;
    if (first === undefined) return;
    const arrays = (this.arrays ??= new Map<string, Ask[]>()).get(first.prefix) ?? [];
    this.arrays.set(first.prefix, arrays);
    insertAt(arrays, partitionPoint(arrays, first.index, endsBefore), ask);
  }

  unlist(ask: Ask): void {
    this.asks.delete(ask.key);
    const first = ask.count > 1 ? parseTaskKey(ask.key) : undefined;
    const arrays = first && this.arrays?.get(first.prefix);
    if (first !== undefined && arrays !== undefined) removeAt(arrays, partitionPoint(arrays, first.index, endsBefore));
  }

  asksInOrderOfArrival(): Ask[] {
    const asks = [...this.asks.values()];
    return this.arrays === undefined ? asks : asks.sort((a, b) => a.sequence - b.sequence);
  }
}

export function firstIndexOf({ key }: Ask): number {
  return parseTaskKey(key)?.index ?? 0;
}

function endsBefore(array: Ask, index: number): boolean {
  return firstIndexOf(array) + array.count <= index;
}

/** Whether the application counts against this budget's `maxapplications` already. */
export function holdsSlot(application: Application, budget: Budget): boolean {
  return budget.holder === 'queue' ? application.hasQueueSlot : application.hasUserSlot;
}

export function isRunning(state: ApplicationState): boolean {
  return state === 'Running' || state === 'Starting';
}
