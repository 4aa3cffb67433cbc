// Queues: those of the configuration, and the dynamic ones that placement rules create.
import { DEFAULT_QUEUE_SETTINGS, type QueueConfig, type QueueSettings, type QueueTraits } from '../../config/model.js';
import { Limit } from '../../resources/limit.js';
import { Tally } from '../../resources/tally.js';
import type { Timer } from '../structures/deadlines.js';
import { emptyList } from '../structures/lists.js';
import { HIGHEST_PRIORITY, LOWEST_PRIORITY, PriorityCounts } from '../structures/priority-counts.js';
import type { Application } from './application.js';
import type { Ask } from './ask.js';
import { Budget, UserLimits } from './budget.js';
import type { Partition } from './partition.js';

export class Queue {
  readonly partition: Partition;
  readonly parent: Queue | undefined;
  readonly name: string;
  readonly path: string;
  /** This queue, then its ancestors up to root. */
  readonly lineage: readonly Queue[];
  /** The budgets of `lineage`. */
  readonly budgets: readonly Budget[];
  readonly children = new Map<string, Queue>();
  /** A reload can turn a parent into a leaf, which then has applications while its old children drain. */
  readonly applications = new Set<Application>();

  /** Absent for a dynamic queue. */
  config: QueueConfig | undefined = undefined;
  isLeaf = false;
  draining = false;
  properties: QueueTraits['properties'];
  settings: QueueSettings;
  guaranteed: Limit;
  limits = new UserLimits([]);
  readonly budget: Budget;

  readonly pending = new Tally();
  pendingAsks = 0;
  runningApplications = 0;
  /** Its own applications in state Starting. */
  startingApplications = 0;
  /** Of its own applications, in no order. */
  readonly allocations = emptyList<Ask>();
  /** Goes up whenever an allocation is charged to it. */
  charges = 0;
  /** Goes up whenever one is charged or credited, or begins to stop. */
  usageChanges = 0;
  /** Set while it is over its max and will be shrunk. */
  overMax: { readonly since: number; timer: Timer } | undefined = undefined;

  /** Of its own pending asks and of its children. */
  readonly priorities = new PriorityCounts();
  priority = LOWEST_PRIORITY;
  /** The pending queue's own. */
  pendingSlot: unknown = undefined;

  constructor(partition: Partition, parent: Queue | undefined, name: string, traits: QueueTraits) {
    const { types } = partition.world;
    this.partition = partition;
    this.parent = parent;
    this.name = name;
    this.path = parent === undefined ? name : `${parent.path}.${name}`;
    this.lineage = [this, ...(parent?.lineage ?? [])];
    this.properties = traits.properties;
    this.settings = traits.settings;
    this.guaranteed = new Limit(traits.guaranteed, types);
    this.budget = new Budget('queue', this.path, this, new Limit(traits.max, types), traits.maxApplications);
    this.budgets = [this.budget, ...(parent?.budgets ?? [])];
  }

  /** What a priority within this queue counts for among the queue's siblings. */
  lift(priority: number): number {
    if (priority === LOWEST_PRIORITY) return LOWEST_PRIORITY;
    const { priorityFence, priorityOffset } = this.settings;
    return priorityFence
      ? priorityOffset
      : Math.max(LOWEST_PRIORITY, Math.min(HIGHEST_PRIORITY, priority + priorityOffset));
  }

  /** Whether its asks ever look for victims: by priority, or for a guarantee of its own or of an ancestor. */
  get mayPreempt(): boolean {
    return this.settings.preemptsByPriority || this.isUnderGuarantee;
  }

  get isUnderGuarantee(): boolean {
    return this.guaranteed.isSet || this.parent?.isUnderGuarantee === true;
  }
}

export interface QueueEventFields {
  readonly at: number;
  readonly partition: string;
  readonly queue: string;
  readonly isDynamic: boolean;
}

/** What every event about a queue holds. */
export function aboutQueue({ partition, path, config }: Queue): QueueEventFields {
  return { at: partition.world.clock.now, partition: partition.name, queue: path, isDynamic: config === undefined };
}

export const RECOVERY_QUEUE = 'root.@recovery@';

const PLAIN: QueueTraits = {
  max: {},
  guaranteed: {},
  maxApplications: 0,
  properties: {},
  settings: DEFAULT_QUEUE_SETTINGS,
};

export function deepestExisting(partition: Partition, path: string): Queue {
  for (let end = path.length; end > 0; end = path.lastIndexOf('.', end - 1)) {
    const queue = partition.queues.get(path.slice(0, end));
    if (queue !== undefined) return queue;
  }
  return partition.root;
}

/** What a dynamic leaf at or below the queue is made from. */
export function templateFor(queue: Queue): QueueTraits {
  return queue.lineage.find((above) => above.config !== undefined)?.config?.template ?? PLAIN;
}

/** The leaf at this path. If it does not exist it is made, with any missing parents, but not yet part of the tree. */
export function planLeaf(partition: Partition, path: string): Queue {
  let queue = deepestExisting(partition, path);
  if (queue.path === path) return queue;
  const names = path.slice(queue.path.length + 1).split('.');
  const traits = path === RECOVERY_QUEUE ? PLAIN : templateFor(queue);
  for (const [index, name] of names.entries())
    queue = new Queue(partition, queue, name, index < names.length - 1 ? PLAIN : traits);
  queue.isLeaf = true;
  return queue;
}
