import { amountNamed } from '../../resources/limit.js';
import type { GpuNeed, Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import { setAmount } from '../../resources/vector.js';
import type { NodeSpec } from '../public/commands.js';
import type { Timer } from '../structures/deadlines.js';
import { emptyList } from '../structures/lists.js';
import type { Ask, Reservation } from './ask.js';
import { Cards, takesCountedGpus } from './cards.js';
import type { Partition } from './partition.js';
import { Room, timesIn } from './room.js';
import { outlasts } from './whole-gang.js';
import type { Watched, Watcher } from './world.js';

export interface ForeignUsage {
  readonly key: string;
  readonly node: Node;
  /** With the cards that it holds. */
  size: Size;
  readonly tags: Readonly<Record<string, string>> | undefined;
  readonly priority: number;
  readonly since: number;
  /** Set while it is being stopped and is not overdue. */
  leaving: Timer | undefined;
}

export class Node implements Watched {
  readonly id: string;
  readonly partition: Partition;
  attributes: Readonly<Record<string, string>>;
  /** The capacity and the devices as the back end gave them. */
  stated: Pick<NodeSpec, 'capacity' | 'devices'>;
  capacity: Size;
  /** No ordinary ask is placed on it. */
  drained: boolean;
  /** It is shown as drained, but for now it is the back end's constraints that keep asks off it. */
  isPassable = false;
  /** Only shown. */
  isReady = true;
  /** Nothing starts here that could still run at this time. */
  drainsAt: number | undefined = undefined;
  readonly allocated = new Tally();
  readonly foreign = new Tally();
  /** Capacity less all usage. */
  readonly room = new Room();
  /** In no order. */
  readonly allocations = emptyList<Ask>();
  /** How many of them are being stopped, and are not overdue. */
  leaving = 0;
  readonly foreignKeys = new Set<string>();
  /** Saves reading `foreign` at each change. */
  hasForeign = false;
  /** One ordinary reservation, or any number for one whole gang or for required-node asks. */
  readonly reservations = emptyList<Reservation>();
  watcher: Watcher | undefined = undefined;

  /** Its key in the node order; lowest goes first. */
  score = NaN;
  /** Whether the node index offers it to any ask: it is neither drained nor reserved. */
  isOpen = false;
  /** Whether the node order has yet to hear of a change to it. */
  isMisplaced = false;
  /** The node order's own. */
  blockSlot: unknown = undefined;
  /** Worked out when preemption needs it, and dropped at any change. */
  evictableSlot: unknown = undefined;

  constructor(partition: Partition, spec: NodeSpec, capacity: Size) {
    this.id = spec.id;
    this.partition = partition;
    this.attributes = { ...spec.attributes };
    this.stated = { capacity: spec.capacity, devices: spec.devices };
    this.capacity = capacity;
    this.room.cards = cardsOf(spec.devices);
    this.drained = spec.drained ?? false;
    this.recount(capacity);
  }

  /** Call it with each change to `allocated` or `foreign`. */
  count(size: Size, sign: 1 | -1): void {
    this.recount(size);
    const { cards } = this.room;
    if (cards === undefined || size.gpus?.held === undefined) return;
    cards.add(size.gpus.held, -sign);
    if (cards.hasFailed) this.partition.world.nodesToRecount.add(this);
  }

  /** Recomputes what is available of the types in `changed`. */
  recount(changed: Size): void {
    const { types } = changed;

    for (let at = 0; at < types.length; at++) {
      const type = types[at] as number;
      setAmount(
        this.room.free,
        type,
        this.capacity.of(type) - this.allocated.of(type) - (this.hasForeign ? this.foreign.of(type) : 0),
      );
    }
    this.evictableSlot = undefined;
  }

  /** Its value of a gang's topology attribute. Without a topology, all nodes have the same. */
  domainBy(topology: string | undefined): string | undefined {
    return topology === undefined ? '' : amountNamed(this.attributes, topology);
  }

  /** What will be free once all allocations have ended but those that stay. */
  roomBeside(stays: 'neverEnds' | 'outlastsPlans'): Room {
    const room = this.room.copy();
    for (const allocation of this.allocations) if (!allocation[stays]) room.giveBack(allocation.size);
    return room;
  }

  /** Whether the size will fit if nothing more is placed here. */
  couldBeFreedFor(size: Size, stays: 'neverEnds' | 'outlastsPlans' = 'neverEnds'): boolean {
    if (!this.couldHold(size)) return false;
    return !this.allocations.some((allocation) => allocation[stays]) || this.roomBeside(stays).fits(size);
  }

  /** Whether the back end's constraints let such a task run here. In `vacant` mode, what runs here now is no obstacle. */
  allows(constraint: string | undefined, mode: 'allocate' | 'vacant'): boolean {
    return (
      constraint === undefined || this.partition.world.constraints?.refusal(constraint, this.id, mode) === undefined
    );
  }

  /** Whether a task that starts now and holds its room for that long is gone by the drain time. */
  staysOpenFor(holdMs: number): boolean {
    return this.drainsAt === undefined || this.partition.world.clock.now + holdMs <= this.drainsAt;
  }

  canTake(ask: Ask): boolean {
    return this.room.fits(ask.size) && !outlasts(ask, this) && this.allows(ask.constraint, 'allocate');
  }

  /** Whether the size would fit if all that Allot has placed here were gone. */
  couldHold(size: Size): boolean {
    for (const type of size.types) if (this.capacity.of(type) - this.foreign.of(type) < size.of(type)) return false;
    return this.hasCardsFor(size);
  }

  /** Whether it has enough healthy cards of the right kind, free or not. */
  hasCardsFor({ gpus }: Size): boolean {
    return gpus === undefined || (this.room.cards?.couldHold(gpus) ?? takesCountedGpus(gpus));
  }

  couldEverHold(size: Size): boolean {
    return size.fitsIn(this.capacity.amounts) && (size.gpus === undefined || this.timesOnCardsAtBest(size.gpus) > 0);
  }

  /** How many tasks of the size it could hold if it were empty, and no card were drained or busy. */
  timesAtBest(size: Size): number {
    return Math.min(timesIn(this.capacity.amounts, size), size.gpus ? this.timesOnCardsAtBest(size.gpus) : Infinity);
  }

  timesOnCardsAtBest(need: GpuNeed): number {
    return this.room.cards?.timesAtBest(need) ?? (takesCountedGpus(need) ? Infinity : 0);
  }
}

export function cardsOf(devices: NodeSpec['devices']): Cards | undefined {
  return devices === undefined || devices.length === 0 ? undefined : Cards.of(devices);
}
