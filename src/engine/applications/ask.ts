import type { Size } from '../../resources/size.js';
import type { Bundle, Ticket } from '../agenda/lane.js';
import { NO_TIME } from '../agenda/waiting-time.js';
import type { TaskGroup } from '../gangs/gang.js';
import type { WholeGang } from '../gangs/whole-gang.js';
import type { Node } from '../nodes/node.js';
import type { Claim, Reservation } from '../nodes/reservation.js';
import type { AskRef, AskSpec } from '../public/commands.js';
import type { EvictionCause } from '../public/decisions.js';
import type { WaitTimes } from '../public/reasons.js';
import type { Alarm, Instant, Timer } from '../structures/deadlines.js';
import type { Lease } from '../time/leases.js';
import type { Application } from './application.js';

/**
 * A request for one allocation, and then the allocation itself. While pending it is its own ticket for the normal or
 * the swap pass, and its own alarm: under a deep backlog, each further object would be a further cache miss.
 */
export class Ask implements Ticket, Alarm {
  readonly application: Application;
  readonly key: string;
  size: Size;
  readonly priority: number;
  readonly createdAt: number;
  readonly sequence: number;
  readonly requiredNode: string | undefined;
  constraint: string | undefined;
  readonly isPlaceholder: boolean;
  isPreemptible: boolean;
  readonly mayPreempt: boolean;
  readonly isOriginator: boolean;
  readonly isEndless: boolean;
  readonly tags: Readonly<Record<string, string>> | undefined;
  /** Zero is none. */
  readonly ownTimeLimitMs: number;
  taskGroup: TaskGroup | undefined = undefined;
  gang: WholeGang | undefined = undefined;

  /** `swapping` is a real ask that waits for its placeholder to go. `none` is between phases, or gone. */
  phase: 'none' | 'pending' | 'swapping' | 'allocated' = 'none';

  bundle: Bundle | undefined = undefined;
  heapIndex = 0;
  previous: Ticket | undefined = undefined;
  next: Ticket | undefined = undefined;
  /** While pending: the next time at which its age lets it do more, unless that is a `retry`. */
  instant: Instant | undefined = undefined;
  /** Its next search for victims, after one that failed. */
  retry: Timer | undefined = undefined;
  reservation: Reservation | undefined = undefined;
  /** When it last looked for victims. */
  attemptedAt: number | undefined = undefined;
  /** After a failed start, it is not served before this time. */
  heldUntil: number | undefined = undefined;
  isReportedOutstanding = false;
  /** Its wait up to the time at which its lane's was `laneWaited`. */
  waits: WaitTimes | undefined = undefined;
  laneWaited = NO_TIME;

  /** The node that is charged for it. */
  node: Node | undefined = undefined;
  indexOnNode = 0;
  allocatedAt = 0;
  lease: Lease | undefined = undefined;
  /** When the placeholder whose place it took was created. */
  replacedPlaceholderAt: number | undefined = undefined;
  evicting: EvictionCause | undefined = undefined;
  /** Set while it is being stopped, by the engine or by anyone else. Overdue is when it should have gone by now. */
  termination: 'under-way' | 'overdue' | undefined = undefined;
  overdueTimer: Timer | undefined = undefined;
  /** The claim that it is being preempted for. */
  victimOf: Claim | undefined = undefined;
  /** During a swap, the placeholder and the real ask point at each other. */
  swapsWith: Ask | undefined = undefined;

  constructor(application: Application, spec: AskSpec, size: Size) {
    const { world } = application;
    this.application = application;
    this.key = spec.key;
    this.size = size;
    this.priority = spec.priority ?? 0;
    this.createdAt = Math.min(spec.createdAt ?? Infinity, world.clock.now);
    this.sequence = world.arrivals++;
    this.requiredNode = spec.requiredNode;
    this.constraint = spec.constraint;
    this.isPlaceholder = spec.placeholder ?? false;
    this.isPreemptible = spec.preemptible ?? true;
    this.mayPreempt = spec.mayPreempt ?? true;
    this.isOriginator = spec.originator ?? false;
    this.isEndless = spec.endless ?? false;
    this.tags = spec.tags;
    this.ownTimeLimitMs = spec.timeLimitMs ?? 0;
  }

  get ask(): this {
    return this;
  }

  /** A whole backlog can come of age in one instant. Refiling it is left to `schedule`, which can take it in steps. */
  ring(): void {
    this.application.partition.ripe.push(this);
  }

  get ref(): AskRef {
    return { application: this.application.id, key: this.key };
  }

  /** What must fit under its limits for it to start: its own size, or that of the gang that it waits with. */
  get demand(): Size {
    return this.gang === undefined ? this.size : (this.gang.party?.total ?? this.size);
  }

  /** Whether waiting for this allocation to end would be in vain. */
  get neverEnds(): boolean {
    return this.termination === undefined ? this.isEndless && this.lease === undefined : this.termination === 'overdue';
  }

  /** A plan also takes what requires a node for that node's daemon. A reservation does not, as in YuniKorn. */
  get outlastsPlans(): boolean {
    return this.neverEnds || (this.requiredNode !== undefined && (this.lease ?? this.termination) === undefined);
  }

  /** Whether it has preempted, and so may use the room that its victims free. */
  get isPromised(): boolean {
    return this.reservation?.claim !== undefined;
  }
}

/** The order of asks within an application. */
export function byUrgency(a: Ask, b: Ask): number {
  return b.priority - a.priority || a.createdAt - b.createdAt || a.sequence - b.sequence;
}

export function newestFirst(a: Ask, b: Ask): number {
  return b.createdAt - a.createdAt || b.sequence - a.sequence;
}
