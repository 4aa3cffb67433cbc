// What is known of one run: the back end's facts, and what the engine's events add to them.
import type { CurrentWait, EngineEvent } from '../../engine/index.js';
import {
  keyOfChange,
  splitJobId,
  type AllocationFacts,
  type AllocationUpdate,
  type Preemption,
  type RunEnd,
  type RunFacts,
  type RunUpdate,
  type StateChange,
} from '../../history/model.js';
import { sumOf, type RecordedCause, type WaitCount, type Waits } from '../../history/waits.js';
import type { JobChange } from '../../jobs/model/changes.js';
import { WaitTally } from './wait-tally.js';

export type ApplicationEvent = Extract<EngineEvent, { application: unknown }>;

/** Where entries wait to be written. */
export interface Outbox {
  /** While true, a recount is still to come, which will tell of all that runs at a pace that the buffer can bear. */
  readonly isRestoring: boolean;
  /** When this server took up its work, once it has. */
  readonly resumedAt: number | undefined;
  now(): number;
  /** Makes room for one more record, or counts it as lost and returns false. */
  admit(): boolean;
  post(entry: RunEntry): void;
}

export interface WaitSource {
  waitOf(application: string): CurrentWait | undefined;
  /** The entries of the live runs that ran no task when they were last written. They keep it up to date themselves. */
  readonly waiting: Set<RunEntry>;
}

/** The time for which the engine keeps an ask's room. The back end tells of its start and end before or after the engine does. */
interface Tenure {
  readonly since: number;
  identity?: string;
  hasEnded?: boolean;
  heldMs?: number;
}

/** The first half of them are kept, and the last. */
const MOST_STATES = 50;
/** A cancellation can name 100,000 tasks singly. */
const LONGEST_TASK_LIST = 1000;

export class RunEntry {
  readonly #outbox: Outbox;
  readonly #source: WaitSource | undefined;
  #facts: RunFacts;
  /** Set while the engine has it. */
  #application: string | undefined;
  #placed: ApplicationEvent['application'] | undefined;
  #end: RunEnd | undefined;
  #isPosted = false;
  #admittedAt: number | undefined;
  readonly #states: StateChange[] = [];
  readonly #tally: WaitTally;
  /** When it began to count its wait. That of a run that the server found as it started is not known until it has. */
  #countsSince: number | undefined;
  readonly #isRestored: boolean;
  #isHeld: boolean;
  #awaitsOthers = false;
  #toldCause: RecordedCause | undefined;
  /** A change has taken its waiting tasks from the engine, to ask for them anew, and that has yet to be heard. */
  #isAskingAnew = false;
  #longestWithdrawn: { waits: Waits; ms: number } | undefined;
  #withdrawnAt: number | undefined;
  #hasUnsentChanges = false;
  // These are made when first needed, since most runs of a deep backlog only wait. The last three go by the ask's key.
  #changes: Map<string, JobChange> | undefined;
  #unsent: Map<string, AllocationUpdate> | undefined;
  #waits: Map<string, Waits> | undefined;
  #preemptions: Map<string, Preemption> | undefined;
  #tenures: Map<string, Tenure> | undefined;

  constructor(outbox: Outbox, facts: RunFacts, source?: WaitSource) {
    const now = outbox.now();
    this.#outbox = outbox;
    this.#source = source;
    this.#facts = facts;
    this.#isRestored = outbox.resumedAt === undefined;
    this.#countsSince = this.#isRestored ? undefined : now;
    this.#tally = new WaitTally(now);
    this.#isHeld = facts.request?.hold === true;
    this.#noteOwnCause();
    this.#post();
  }

  /** Has it written again in full, changed or not. False if there is no room for that. */
  touch(): boolean {
    this.#hasUnsentChanges = this.#changes !== undefined;
    return this.#post();
  }

  /** Says whether it waits for other jobs to end. */
  setAwaitsOthers(awaitsOthers: boolean): void {
    this.#awaitsOthers = awaitsOthers;
    this.#noteOwnCause();
  }

  /** Tell the changes in order. One that is known already is ignored. `queue` is the full path of its queue afterwards. */
  change(told: JobChange, queue = this.#placed?.queue ?? this.#facts.queue): void {
    const isLong = told.kind === 'cancel' && told.tasks !== undefined && told.tasks.length > LONGEST_TASK_LIST;
    const change = isLong ? { ...told, tasks: told.tasks.slice(0, LONGEST_TASK_LIST).replace(/[^,]*$/, '...') } : told;
    const key = keyOfChange(change);
    if (this.#changes?.has(key)) return;
    (this.#changes ??= new Map<string, JobChange>()).set(key, change);
    if (change.kind === 'hold' || change.kind === 'release') this.#isHeld = change.kind === 'hold';
    this.#isAskingAnew = this.#application !== undefined;
    if (change.kind === 'update' && change.queue !== undefined) {
      // Until it is submitted again, the engine's events still name its old queue.
      [this.#facts, this.#placed, this.#application] = [{ ...this.#facts, queue }, undefined, undefined];
    }
    this.#noteOwnCause();
    this.touch();
  }

  /** Has it written again if it now waits for something else. */
  reviewWait(): void {
    if (!this.#isPosted && this.#tally.waitsInEngine && this.#currentWait()?.cause !== this.#toldCause) this.#post();
  }

  /** Call it when an allocation has started, each time that it is resized, and when it has ended. */
  allocation(facts: AllocationFacts): void {
    const { identity, key, askedAt, startedAt, end } = facts;
    if (end === undefined && this.#outbox.isRestoring) return;
    const earlier = this.#unsent?.get(identity);
    if (!this.#post() || (earlier === undefined && !this.#outbox.admit()) || earlier?.end !== undefined) return;
    const waits = earlier?.waits ?? this.#tally.ofTask(this.#waits?.get(key), askedAt, startedAt);
    const preemptedFor = end?.outcome === 'preempted' ? this.#preemptions?.get(key) : undefined;
    this.#waits?.delete(key);
    if (end !== undefined) this.#preemptions?.delete(key);
    const heldMs = this.#heldMsOf(facts);
    (this.#unsent ??= new Map<string, AllocationUpdate>()).set(identity, { ...facts, waits, preemptedFor, heldMs });
  }

  finish(end: RunEnd): void {
    if (this.#end !== undefined) return;
    this.#end = end;
    this.#source?.waiting.delete(this);
    this.#post();
  }

  /** What one turn heard counts as simultaneous, so that a replay makes its choices among the same jobs. */
  hear(event: ApplicationEvent, turnAt: number): void {
    if (this.#application !== undefined) this.#placed = event.application;
    switch (event.kind) {
      case 'application-submitted':
        [this.#placed, this.#application] = [event.application, event.application.id];
        this.#admittedAt ??= turnAt;
        return;
      case 'application-left':
        this.#application = undefined;
        return;
      case 'application-state':
        if (this.#states.push({ state: event.state, at: event.at }) > MOST_STATES)
          this.#states.splice(MOST_STATES / 2, 1);
        this.#post();
        return;
      case 'blocked':
        this.reviewWait();
        return;
      case 'allocated':
        if (!event.recovered) (this.#tenures ??= new Map<string, Tenure>()).set(event.key, { since: turnAt });
        if (event.waits !== undefined) (this.#waits ??= new Map<string, Waits>()).set(event.key, event.waits);
        this.#tally[event.placeholder ? 'withdrawn' : 'started'](event.waits, this.#now());
        return;
      case 'released':
        this.#noteRelease(event.key, turnAt);
        this.#waits?.delete(event.key);
        if (!event.placeholder) this.#tally.ended(this.#now());
        if (this.#end === undefined && !this.#tally.isRunning) this.#post();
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
        this.#noteWithdrawn(event.waits);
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
      withdrawnAt: this.#withdrawnAt,
      waitCount: this.#countWait(),
      changes: this.#hasUnsentChanges ? [...(this.#changes?.values() ?? [])] : undefined,
      end: isAll ? this.#end : undefined,
      isEnding: this.#end !== undefined,
      allocations,
    };
    this.#hasUnsentChanges = false;
    return { update, isAll };
  }

  #heldMsOf({ key, identity, end }: AllocationFacts): number | undefined {
    const tenure = this.#tenures?.get(key);
    if (tenure !== undefined && end === undefined) tenure.identity ??= identity;
    if (end === undefined || tenure?.identity !== identity) return undefined;
    tenure.hasEnded = true;
    if (tenure.heldMs !== undefined) this.#tenures?.delete(key);
    return tenure.heldMs;
  }

  #noteRelease(key: string, at: number): void {
    const tenure = this.#tenures?.get(key);
    if (tenure === undefined) return;
    const { identity = '', hasEnded = identity === '' } = tenure;
    tenure.heldMs = at - tenure.since;
    if (hasEnded) this.#tenures?.delete(key);
    const unsent = this.#unsent?.get(identity);
    if (unsent?.end !== undefined) this.#unsent?.set(identity, { ...unsent, heldMs: tenure.heldMs });
  }

  #noteWithdrawn(counted: Waits | undefined): void {
    const now = (this.#withdrawnAt = this.#now());
    this.#tally.withdrawn(counted, now);
    if (counted === undefined) return;
    if (this.#isAskingAnew) this.#tally.addDetour(counted, now);
    this.#isAskingAnew = false;
    const ms = sumOf(counted);
    if (ms <= (this.#longestWithdrawn?.ms ?? 0)) return;
    this.#longestWithdrawn = { waits: counted, ms };
    this.#post();
  }

  #noteOwnCause(): void {
    const cause = this.#isHeld ? 'on-hold' : this.#awaitsOthers ? 'dependency' : undefined;
    if (this.#tally.waitFor(cause, this.#now())) this.#post();
  }

  #currentWait(): CurrentWait | undefined {
    return this.#application === undefined ? undefined : this.#source?.waitOf(this.#application);
  }

  #countWait(): WaitCount {
    const now = this.#now();
    const count = this.#tally.count(this.#tally.waitsInEngine ? this.#currentWait() : undefined, now);
    this.#toldCause = count.cause;
    this.#source?.waiting[this.#end === undefined && !this.#tally.isRunning ? 'add' : 'delete'](this);
    return { ...count, since: this.#countsSince ?? now, isRestored: this.#isRestored || undefined };
  }

  /** The time to give the tally, which must not count the time for which the server was still starting. */
  #now(): number {
    const { resumedAt } = this.#outbox;
    if (this.#countsSince === undefined && resumedAt !== undefined) this.#tally.skipTo((this.#countsSince = resumedAt));
    return this.#outbox.now();
  }

  #post(): boolean {
    if (!this.#isPosted && (this.#isPosted = this.#outbox.admit())) this.#outbox.post(this);
    return this.#isPosted;
  }
}
