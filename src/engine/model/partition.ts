import type { PartitionConfig, QueueConfig } from '../../config/model.js';
import { Tally } from '../../resources/tally.js';
import type { Timer } from '../structures/deadlines.js';
import { emptyList, Stack } from '../structures/lists.js';
import type { Ask, Reservation } from './ask.js';
import { GpuKinds } from './gpu-kinds.js';
import type { Node } from './node.js';
import { Queue } from './queue.js';
import type { WholeGang } from './whole-gang.js';
import type { Watched, Watcher, World } from './world.js';

/** One queue tree and the nodes that it shares out. */
export class Partition implements Watched {
  readonly world: World;
  readonly name: string;
  config: PartitionConfig;
  readonly root: Queue;
  /** By path; parents come before their children. */
  readonly queues = new Map<string, Queue>();
  readonly guaranteedQueues = new Set<Queue>();
  readonly nodes = new Map<string, Node>();
  /** How many live applications each user, and each charged group, has. */
  readonly users = new Map<string, number>();
  readonly groups = new Map<string, number>();
  readonly capacity = new Tally();
  readonly gpuKinds = new GpuKinds();
  /** Those that have a drain time. */
  readonly drainingNodes = new Set<Node>();

  /** Counts the changes that may let a refused ask act, such as a release. Until the next, a refusal stands. */
  gains = 0;
  /** Counts the changes to what the nodes could hold if they were empty. */
  layoutChanges = 0;
  /** Counts the changes that may reorder all queues at once, such as one of the cluster's capacity. */
  sharesVersion = 0;
  /** Set by a policy that orders queues by something other than what they hold now. */
  shares: ShareSource | undefined = undefined;

  /** Reservations old enough to be dropped if their ask loses its headroom. */
  readonly oldReservations = new Set<Reservation>();
  /** Reserved nodes that have changed, so that a constraint or a service may now stand in the way of the asks that reserved them. */
  readonly doubtedNodes = new Set<Node>();
  /** From `nextAged` on: the asks that have grown old enough to do more, and that are yet to be filed again. */
  readonly aged = emptyList<Ask>();
  nextAged = 0;
  /** The whole gangs that run short of their size and have members waiting, and those that run beyond it. */
  readonly brokenGangs = new Set<WholeGang>();
  readonly elasticGangs = new Set<WholeGang>();
  readonly changedGangs = new Stack<WholeGang>();
  sweepTimer: Timer | undefined = undefined;

  // Higher layers keep their indexes here. The model does not know their types.
  nodeIndexSlot: unknown = undefined;
  timelineSlot: unknown = undefined;
  pendingSlot: unknown = undefined;
  /** It is told when a node is added. */
  watcher: Watcher | undefined = undefined;
  #priorityCheck: { readonly config: PartitionConfig; readonly isUsed: boolean } | undefined = undefined;
  readonly #policyStates = new Map<unknown, unknown>();

  constructor(world: World, config: PartitionConfig) {
    this.world = world;
    this.name = config.name;
    this.config = config;
    this.root = new Queue(this, undefined, 'root', config.root);
  }

  get hasGuarantees(): boolean {
    return this.guaranteedQueues.size > 0 && this.config.preemption;
  }

  /** Whether any of its leaves may look for victims. */
  get mayPreempt(): boolean {
    if (this.#priorityCheck?.config !== this.config)
      this.#priorityCheck = { config: this.config, isUsed: usesPriority(this.config.root) };
    return this.hasGuarantees || (this.#priorityCheck.isUsed && this.config.preemption);
  }

  /** A policy's own state for this partition, which is made when it is first asked for. */
  stateOf<State>(Policy: new (partition: Partition) => State): State {
    let state = this.#policyStates.get(Policy) as State | undefined;
    if (state === undefined) this.#policyStates.set(Policy, (state = new Policy(this)));
    return state;
  }
}

function usesPriority({ settings, template, children }: QueueConfig): boolean {
  return settings.preemptsByPriority || template.settings.preemptsByPriority || children.some(usesPriority);
}

export interface ShareSource {
  /** Raises `sharesVersion` if time has changed the shares. */
  followTime(): void;
  /** Undefined leaves the queue to be ordered by what it holds. */
  shareOf(queue: Queue): number | undefined;
}
