import type { Timer } from '../structures/deadlines.js';
import { amountNamed } from '../../resources/limit.js';
import type { Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import { emptyVector, setAmount, type Vector } from '../../resources/vector.js';
import type { WaitList } from '../agenda/gate.js';
import type { Ask } from '../applications/ask.js';
import type { Partition } from '../partition.js';
import type { Survey } from '../preemption/survey.js';
import type { NodeSpec } from '../public/commands.js';
import { emptyList } from '../structures/sorted.js';
import type { Block } from './node-order.js';
import type { Reservation } from './reservation.js';

export interface ForeignUsage {
  readonly key: string;
  readonly node: Node;
  readonly size: Size;
  readonly tags: Readonly<Record<string, string>> | undefined;
  readonly priority: number;
  readonly since: number;
  /** Set while it is being stopped and is not overdue. */
  leaving: Timer | undefined;
}

export class Node {
  readonly id: string;
  readonly partition: Partition;
  attributes: Readonly<Record<string, string>>;
  capacity: Size;
  drained: boolean;
  readonly allocated = new Tally();
  readonly foreign = new Tally();
  /** Capacity less all usage. It may be negative. */
  readonly available: Vector = emptyVector();
  /** In no order. */
  readonly allocations = emptyList<Ask>();
  /** How many of them are being stopped, and are not overdue. */
  leaving = 0;
  readonly foreignKeys = new Set<string>();
  /** Saves reading `foreign` at each change. */
  hasForeign = false;
  /** One ordinary reservation, or any number for one whole gang or for required-node asks. */
  readonly reservations = emptyList<Reservation>();
  waiters: WaitList | undefined = undefined;

  /** Its key in the node order; lowest goes first. */
  score = NaN;
  /** Whether the node index offers it to any ask: it is neither drained nor reserved. */
  isOpen = false;
  /** Whether the node order has yet to hear of a change to it. */
  isMisplaced = false;
  /** Where the node order has it. */
  block: Block | undefined = undefined;
  /** Worked out when preemption needs it, and dropped at any change. */
  survey: Survey | undefined = undefined;

  constructor(partition: Partition, spec: NodeSpec, capacity: Size) {
    this.id = spec.id;
    this.partition = partition;
    this.attributes = { ...spec.attributes };
    this.capacity = capacity;
    this.drained = spec.drained ?? false;
    this.recount(capacity);
  }

  /** Recomputes what is available of the types in `changed`. */
  recount(changed: Size): void {
    const { types } = changed;

    for (let at = 0; at < types.length; at++) {
      const type = types[at] as number;
      setAmount(
        this.available,
        type,
        this.capacity.of(type) - this.allocated.of(type) - (this.hasForeign ? this.foreign.of(type) : 0),
      );
    }
    this.survey = undefined;
  }

  /** Its value of a gang's topology attribute. Without a topology, all nodes have the same. */
  domainBy(topology: string | undefined): string | undefined {
    return topology === undefined ? '' : amountNamed(this.attributes, topology);
  }

  /** How many of the size would fit once all allocations had ended but those that stay. */
  timesBeside(size: Size, stays: 'neverEnds' | 'outlastsPlans'): number {
    const staying = this.allocations.filter((allocation) => allocation[stays]);
    const times = size.types.map((type) => {
      const room = this.capacity.of(type) - this.foreign.of(type);
      return staying.reduce((left, other) => left - other.size.of(type), room) / size.of(type);
    });
    return Math.max(0, Math.floor(Math.min(...times)));
  }

  /** Whether the size will fit if nothing more is placed here. */
  couldBeFreedFor(size: Size): boolean {
    if (!this.couldHold(size)) return false;
    return !this.allocations.some(({ neverEnds }) => neverEnds) || this.timesBeside(size, 'neverEnds') > 0;
  }

  /** Whether the size would fit if all that Allot has placed here were gone. */
  couldHold(size: Size): boolean {
    for (const type of size.types) if (this.capacity.of(type) - this.foreign.of(type) < size.of(type)) return false;
    return true;
  }
}
