import type { Limit } from '../../resources/limit.js';
import type { Size } from '../../resources/size.js';
import { Tally } from '../../resources/tally.js';
import type { WaitList } from '../agenda/gate.js';
import type { Queue } from '../queues/queue.js';
import { emptyList } from '../structures/sorted.js';

/** What a queue may hold, or a user or group within a queue, and what it does hold. */
export class Budget {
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
  #promised: Tally | undefined = undefined;
  #leased: Tally | undefined = undefined;
  promises = 0;
  /** Applications that count against `maxApplications`. */
  slotsTaken = 0;
  /** Live applications that answer to a user's or group's budget; it is forgotten with the last. */
  members = 0;
  roomWaiters: WaitList | undefined = undefined;
  slotWaiters: WaitList | undefined = undefined;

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
  get promised(): Tally {
    return (this.#promised ??= new Tally());
  }

  /** The part of `used` that has a time limit. */
  get leased(): Tally {
    return (this.#leased ??= new Tally());
  }

  /**
   * What victims free is kept for the asks that preempted them. Otherwise a victim's replacement could take it
   * back, and be preempted again, for ever.
   */
  room(type: number, isPromised: boolean): number {
    const room = this.max.roomAbove(this.used, type);
    if (this.promises === 0 || isPromised) return room;
    return room - Math.max(0, this.promised.of(type) - this.leaving.of(type));
  }

  /** The room there will be when victims have gone and the asks that preempted them have started. */
  eventualRoom(type: number, under: Limit): number {
    return under.roomAbove(this.used, type) + this.leaving.of(type) - this.promised.of(type);
  }

  hasRoomFor(size: Size, isPromised: boolean): boolean {
    if (!this.max.isSet) return true;
    if (this.promises === 0 || isPromised) return this.max.admits(this.used, size);
    return size.types.every((type) => this.room(type, false) >= size.of(type));
  }

  /** Whether time limits alone will make room for it. */
  hasRoomInSight(size: Size): boolean {
    return (
      !this.max.isSet || size.types.every((type) => this.room(type, false) + this.leased.of(type) >= size.of(type))
    );
  }

  get hasSlot(): boolean {
    return this.maxApplications === 0 || this.slotsTaken < this.maxApplications;
  }
}

export const NO_BUDGETS: readonly Budget[] = emptyList();
