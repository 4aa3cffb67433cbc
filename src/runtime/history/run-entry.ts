// What is known of one run: the back end's facts, and what the engine's events add to them.
import type { EngineEvent } from '../../engine/index.js';
import {
  splitJobId,
  sumOf,
  type AllocationFacts,
  type AllocationUpdate,
  type Preemption,
  type RunEnd,
  type RunFacts,
  type RunUpdate,
  type StateChange,
  type Waits,
} from '../../history/model.js';

export type ApplicationEvent = Extract<EngineEvent, { application: unknown }>;

/** Where entries wait to be written. */
export interface Outbox {
  /** While true, a recount is still to come, which will tell of all that runs at a pace that the buffer can bear. */
  readonly isRestoring: boolean;
  /** Makes room for one more record, or counts it as lost and returns false. */
  admit(): boolean;
  post(entry: RunEntry): void;
}

/** An ask's time in the engine's books. The back end tells of its start and end before or after the engine does. */
interface Hold {
  readonly since: number;
  identity?: string;
  hasEnded?: boolean;
  heldMs?: number;
}

/** The first half of them are kept, and the last. */
const MOST_STATES = 50;

export class RunEntry {
  /** Set it before the engine hears of the run, if until then it waits for other jobs. */
  awaitsOthers = false;
  readonly #outbox: Outbox;
  readonly #facts: RunFacts;
  #placed: ApplicationEvent['application'] | undefined;
  #end: RunEnd | undefined;
  #isPosted = false;
  #dependencyMs = 0;
  #admittedAt: number | undefined;
  #longestWithdrawn: { waits: Waits; ms: number } | undefined;
  readonly #states: StateChange[] = [];
  // These are made when first needed, since most runs of a deep backlog only wait. The last three go by the ask's key.
  #unsent: Map<string, AllocationUpdate> | undefined;
  #waits: Map<string, Waits> | undefined;
  #preemptions: Map<string, Preemption> | undefined;
  #holds: Map<string, Hold> | undefined;

  constructor(outbox: Outbox, facts: RunFacts) {
    this.#outbox = outbox;
    this.#facts = facts;
    this.touch();
  }

  /** Has it written again, changed or not. False if there is no room for that. */
  touch(): boolean {
    if (!this.#isPosted && (this.#isPosted = this.#outbox.admit())) this.#outbox.post(this);
    return this.#isPosted;
  }

  /** Call it when an allocation has started, and again when it has ended. */
  allocation(facts: AllocationFacts): void {
    const { identity, key, attempt, end } = facts;
    if (end === undefined && this.#outbox.isRestoring) return;
    const earlier = this.#unsent?.get(identity);
    if (!this.touch() || (earlier === undefined && !this.#outbox.admit()) || earlier?.end !== undefined) return;
    const waits = earlier?.waits ?? this.#withDependency(this.#waits?.get(key), attempt);
    const preemptedFor = end?.outcome === 'preempted' ? this.#preemptions?.get(key) : undefined;
    this.#waits?.delete(key);
    if (end !== undefined) this.#preemptions?.delete(key);
    const heldMs = this.#heldMsOf(facts);
    (this.#unsent ??= new Map<string, AllocationUpdate>()).set(identity, { ...facts, waits, preemptedFor, heldMs });
  }

  finish(end: RunEnd): void {
    if (this.#end !== undefined) return;
    this.#end = end;
    if (this.awaitsOthers) this.#noteWithdrawn({ dependency: (end.at ?? Date.now()) - this.#facts.submittedAt });
    this.touch();
  }

  /** What one turn heard counts as simultaneous, so that a replay makes its choices among the same jobs. */
  hear(event: ApplicationEvent, turnAt: number): void {
    this.#placed = event.application;
    switch (event.kind) {
      case 'application-submitted':
        if (this.awaitsOthers) this.#dependencyMs = Math.max(0, event.at - this.#facts.submittedAt);
        this.awaitsOthers = false;
        this.#admittedAt ??= turnAt;
        return;
      case 'application-state':
        if (this.#states.push({ state: event.state, at: event.at }) > MOST_STATES)
          this.#states.splice(MOST_STATES / 2, 1);
        this.touch();
        return;
      case 'allocated':
        if (!event.recovered) (this.#holds ??= new Map<string, Hold>()).set(event.key, { since: turnAt });
        if (event.waits !== undefined) (this.#waits ??= new Map<string, Waits>()).set(event.key, event.waits);
        return;
      case 'released':
        this.#noteRelease(event.key, turnAt);
        this.#waits?.delete(event.key);
        return;
      case 'preempted': {
        const { application = null, key = null } = event.by ?? {};
        const isInNamespace = application !== null && this.#facts.tags.namespace !== undefined;
        const preemptor = isInNamespace ? splitJobId(application) : { application };
        (this.#preemptions ??= new Map<string, Preemption>()).set(event.key, { ...preemptor, key });
        return;
      }
      case 'ask-withdrawn':
      case 'ask-timed-out':
        this.#noteWithdrawn(this.#withDependency(event.waits, 1));
        return;
      default:
    }
  }

  /** Takes the next update, with at most so many allocations. It stays posted if more are left. */
  take(most: number): { update: RunUpdate; isAll: boolean } {
    const allocations: AllocationUpdate[] = [];
    for (const [identity, allocation] of this.#unsent ?? []) {
      if (allocations.length >= most) break;
      allocations.push(allocation);
      this.#unsent?.delete(identity);
    }
    const isAll = !this.#unsent?.size;
    if (isAll) [this.#unsent, this.#isPosted] = [undefined, false];
    const [facts, placed] = [this.#facts, this.#placed];
    const update = {
      ...facts,
      partition: placed?.partition ?? 'default',
      queue: placed?.queue ?? facts.queue,
      group: placed?.group ?? facts.groups[0] ?? facts.user,
      states: [...this.#states],
      admittedAt: this.#admittedAt,
      longestWithdrawn: this.#longestWithdrawn?.waits,
      end: isAll ? this.#end : undefined,
      isEnding: this.#end !== undefined,
      allocations,
    };
    return { update, isAll };
  }

  #heldMsOf({ key, identity, end }: AllocationFacts): number | undefined {
    const hold = this.#holds?.get(key);
    if (hold !== undefined && end === undefined) hold.identity ??= identity;
    if (end === undefined || hold?.identity !== identity) return undefined;
    hold.hasEnded = true;
    if (hold.heldMs !== undefined) this.#holds?.delete(key);
    return hold.heldMs;
  }

  #noteRelease(key: string, at: number): void {
    const hold = this.#holds?.get(key);
    if (hold === undefined) return;
    const { identity = '', hasEnded = identity === '' } = hold;
    hold.heldMs = at - hold.since;
    if (hasEnded) this.#holds?.delete(key);
    const unsent = this.#unsent?.get(identity);
    if (unsent?.end !== undefined) this.#unsent?.set(identity, { ...unsent, heldMs: hold.heldMs });
  }

  #withDependency(waits: Waits | undefined, attempt: number): Waits | undefined {
    return attempt === 1 && this.#dependencyMs > 0 ? { ...waits, dependency: this.#dependencyMs } : waits;
  }

  #noteWithdrawn(waits: Waits | undefined): void {
    const ms = sumOf(waits ?? {});
    if (waits === undefined || ms <= (this.#longestWithdrawn?.ms ?? 0)) return;
    this.#longestWithdrawn = { waits, ms };
    this.touch();
  }
}
