import type { Size } from '../../../resources/size.js';
import { Tally } from '../../../resources/tally.js';
import { amountIn, emptyVector, setAmount, type Vector } from '../../../resources/vector.js';
import type { Application, UsageAccount } from '../../model/application.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { noteShareChange } from '../../pending/class-set.js';

export interface AccountName {
  readonly kind: 'user' | 'queue';
  /** The path of the queue in which it competes: a user's leaf, or a queue's parent. */
  readonly within: string;
  /** The user's name, or the queue's path. */
  readonly name: string;
}

/** No queue's path has a space. */
export function keyOf({ kind, within, name }: AccountName): string {
  return kind === 'user' ? `${within} ${name}` : name;
}

/** The usage over time of a user in one leaf, or of a queue. Only a charge changes it, never the time or a reader. */
export class Account implements AccountName, UsageAccount {
  readonly partition: Partition;
  readonly kind: 'user' | 'queue';
  readonly within: string;
  readonly name: string;
  halfLifeMs: number;
  readonly held = new Tally();
  /** What it had held on average by the time `at`, with each moment weighed by its age. */
  mean: Vector = emptyVector();
  at: number;
  /** How many live applications are charged to it. */
  members = 0;
  pendingSlot: unknown = undefined;
  readonly #fairShare: { readonly version: number; readonly time: number };
  #share = NaN;
  #version = -1;

  constructor(
    partition: Partition,
    { kind, within, name }: AccountName,
    halfLifeMs: number,
    fairShare: { readonly version: number; readonly time: number },
  ) {
    this.partition = partition;
    this.#fairShare = fairShare;
    this.kind = kind;
    this.within = within;
    this.name = name;
    this.halfLifeMs = halfLifeMs;
    this.at = partition.world.clock.now;
  }

  /** Of a user. Lower is served first. */
  get share(): number {
    const { version, time } = this.#fairShare;
    if (version !== this.#version) {
      this.#version = version;
      this.#share = this.dominantAt(time).share;
    }
    return this.#share;
  }

  get isForgotten(): boolean {
    const elapsedMs = this.partition.world.clock.now - this.at;
    return this.mean.every((amount) => amount === 0) || keptAfter(elapsedMs, this.halfLifeMs) === 0;
  }

  /**
   * The largest part that it has had of any one resource, and which that is: -1 if it has had none.
   * A model of GPU counts only where it is guaranteed.
   */
  dominantAt(time: number, queue?: Queue): { share: number; type: number } {
    const { mean, held, halfLifeMs } = this;
    const elapsedMs = horizonOf(time, halfLifeMs) - this.at;
    const kept = keptAfter(elapsedMs, halfLifeMs);
    const gained = gainedAfter(elapsedMs, halfLifeMs);
    let share = 0;
    let dominant = -1;
    for (let type = 0; type < mean.length || type < held.rounded.length; type++) {
      const whole =
        guaranteeOf(queue, type) || (this.partition.world.types.isModel(type) ? 0 : this.partition.capacity.of(type));
      const part = whole > 0 ? (amountIn(mean, type) * kept + held.of(type) * gained) / whole : 0;
      if (part <= share) continue;
      share = part;
      dominant = type;
    }
    // Equal pasts that were added up in different steps differ in their last bits, and must still tie.
    return { share: Math.fround(share), type: dominant };
  }

  meanNow(): Vector {
    const mean = this.mean.slice();
    this.#bringForward(mean);
    return mean;
  }

  charge(size: Size, sign: 1 | -1): void {
    this.settle();
    this.held.add(size, sign);
  }

  /** Brings `mean` up to the present. Call it before any change to the account. */
  settle(): void {
    const { clock, changed } = this.partition.world;
    if (clock.now !== this.at) this.#bringForward(this.mean);
    this.at = clock.now;
    this.#version = -1;
    changed?.add(this);
    noteShareChange(this);
  }

  #bringForward(mean: Vector): void {
    const elapsedMs = this.partition.world.clock.now - this.at;
    const kept = keptAfter(elapsedMs, this.halfLifeMs);
    const gained = gainedAfter(elapsedMs, this.halfLifeMs);
    for (let type = 0; type < mean.length || type < this.held.rounded.length; type++) {
      setAmount(mean, type, amountIn(mean, type) * kept + this.held.of(type) * gained);
    }
  }
}

export function accountsOf({ accounts }: Application): Account[] {
  return accounts.filter((account) => account instanceof Account);
}

/** Zero without one. */
export function guaranteeOf(queue: Queue | undefined, type: number): number {
  const guarantee = queue === undefined ? 0 : queue.guaranteed.of(type);
  return guarantee < Infinity ? guarantee : 0;
}

/** Time reorders those who wait at most this often in a half-life, and not at every millisecond. */
const TICKS_PER_HALF_LIFE = 1000;
/** Older usage counts as exactly nothing, so that dropping its account cannot change a decision. */
const HALF_LIVES_REMEMBERED = 32;

export function tickMsOf(halfLifeMs: number): number {
  return Math.ceil(halfLifeMs / TICKS_PER_HALF_LIFE);
}

export function startOfTick(time: number, halfLifeMs: number): number {
  const tickMs = tickMsOf(halfLifeMs);
  return Math.floor(time / tickMs) * tickMs;
}

/**
 * The time for which shares are worked out: the end of the next tick, as if all that runs went on until then. So an
 * allocation counts from its first instant, and a burst takes turns among equals.
 */
function horizonOf(time: number, halfLifeMs: number): number {
  return startOfTick(time, halfLifeMs) + 2 * tickMsOf(halfLifeMs);
}

/** What is left of past usage after that long. */
export function keptAfter(elapsedMs: number, halfLifeMs: number): number {
  return elapsedMs > HALF_LIVES_REMEMBERED * halfLifeMs ? 0 : Math.exp((-Math.LN2 * elapsedMs) / halfLifeMs);
}

/** One less what is kept, without losing the digits of a millisecond in a week. */
function gainedAfter(elapsedMs: number, halfLifeMs: number): number {
  return -Math.expm1((-Math.LN2 * elapsedMs) / halfLifeMs);
}
