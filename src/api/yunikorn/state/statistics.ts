// Statistics that YuniKorn shows and the engine does not keep, such as an application's peak usage. They are gathered
// from events.
import { lineageOf } from '../../../config/names.js';
import type { ApplicationFacts, EngineEvent } from '../../../engine/index.js';
import { fromSteps, type Amount } from '../../../resources/gpus.js';
import type { Resources, Totals } from '../../../resources/quantity.js';
import { ResourceTypes } from '../../../resources/resource-types.js';
import { SizeCatalogue } from '../../../resources/size.js';
import { nearestWhole } from '../../../resources/sum.js';
import { Tally } from '../../../resources/tally.js';
import type { EngineReader } from '../context.js';
import type { Fields } from '../http/json.js';

/** A little more than the engine keeps records of. */
const MOST_FINISHED = 102_000;
const FORGOTTEN_AT_ONCE = 1000;

export interface ApplicationStatistics {
  readonly peak: Totals;
  readonly resourceHistory: Fields;
  readonly reservations: readonly string[];
}

/** Steps times whole seconds, by resource type, of the allocations that have ended. */
interface ResourceSeconds {
  readonly account: 'resourceUsage' | 'preemptedResource' | 'placeholderResource';
  readonly instanceType: string;
  readonly amounts: bigint[];
}

class Holdings {
  readonly held = new Tally();
  /** In steps, by resource type. It is brought up to date only before `held` falls. */
  readonly peak: bigint[] = [];
  hasGrown = false;
  hasRun = false;
  readonly resourceSeconds: ResourceSeconds[] = [];
  reservations: Set<string> | undefined = undefined;

  notePeak(): void {
    if (!this.hasGrown) return;
    this.hasGrown = false;
    for (let type = 0; type < this.held.rounded.length; type++) {
      const amount = this.held.exactly(type);
      if (amount > (this.peak[type] ?? 0n)) this.peak[type] = amount;
    }
  }
}

export class Statistics {
  readonly #engine: EngineReader;
  readonly #types = new ResourceTypes();
  readonly #sizes = new SizeCatalogue(this.#types);
  readonly #live = new Map<string, Holdings>();
  /** Oldest first. An id can be used again, so the key has the time too. */
  readonly #finished = new Map<string, Holdings>();
  readonly #allocatingAccepted = new Map<string, ApplicationFacts>();
  readonly #instanceTypes = new Map<string, string | undefined>();
  readonly #partitionsAddedAt = new Map<string, number>();

  constructor(engine: EngineReader) {
    this.#engine = engine;
  }

  of(id: string, finishedAt: number | undefined): ApplicationStatistics {
    const totals =
      (finishedAt === undefined ? this.#live.get(id) : this.#finished.get(`${finishedAt} ${id}`)) ?? new Holdings();
    totals.notePeak();
    const resourceHistory: Record<string, Fields> = {};
    for (const { account, instanceType, amounts } of totals.resourceSeconds) {
      resourceHistory[account] = { ...resourceHistory[account], [instanceType]: this.#named(amounts, nearestWhole) };
    }
    return {
      peak: this.#named(totals.peak, fromSteps),
      resourceHistory,
      reservations: [...(totals.reservations ?? [])],
    };
  }

  /** By queue path, the Accepted applications at or below it that count as running for a placeholder or reservation. */
  allocatingAccepted(partition: string): Map<string, string[]> {
    const byQueue = new Map<string, string[]>();
    for (const { id, queue = '', partition: own } of this.#allocatingAccepted.values()) {
      for (const path of own === partition ? lineageOf(queue) : []) {
        if (byQueue.get(path)?.push(id) === undefined) byQueue.set(path, [id]);
      }
    }
    return byQueue;
  }

  partitionAddedAt(name: string): number | undefined {
    return this.#partitionsAddedAt.get(name);
  }

  note(event: EngineEvent): void {
    switch (event.kind) {
      case 'allocated':
        this.#hold(event.application, event.resources, 1);
        if (event.placeholder) this.#noteSlot(event.application);
        break;
      case 'released':
        this.#addResourceSeconds(this.#hold(event.application, event.resources, -1), event);
        break;
      case 'ask-resized':
        if (event.node === undefined) return;
        this.#hold(event.application, event.previous, -1);
        this.#hold(event.application, event.resources, 1);
        break;
      case 'reserved':
        (this.#totalsOf(event.application).reservations ??= new Set()).add(event.key);
        this.#noteSlot(event.application);
        break;
      case 'unreserved':
        this.#live.get(event.application.id)?.reservations?.delete(event.key);
        break;
      case 'application-state':
        if (event.state !== 'Running' && event.state !== 'Starting' && event.state !== 'Completing') return;
        this.#totalsOf(event.application).hasRun = true;
        this.#allocatingAccepted.delete(event.application.id);
        break;
      case 'application-left':
        this.#close(event);
        break;
      case 'node-added':
        this.#instanceTypes.set(event.node, this.#engine.node(event.node)?.attributes['si/instance-type']);
        break;
      case 'node-removed':
        this.#instanceTypes.delete(event.node);
        break;
      case 'queue-added':
        if (event.queue === 'root') this.#partitionsAddedAt.set(event.partition, event.at);
        break;
      default:
    }
  }

  #totalsOf({ id }: ApplicationFacts): Holdings {
    let totals = this.#live.get(id);
    if (totals === undefined) this.#live.set(id, (totals = new Holdings()));
    return totals;
  }

  #hold(application: ApplicationFacts, resources: Resources, sign: 1 | -1): Holdings {
    const totals = this.#totalsOf(application);
    if (sign > 0) totals.hasGrown = true;
    else totals.notePeak();
    totals.held.add(this.#sizes.intern(resources), sign);
    return totals;
  }

  #noteSlot(application: ApplicationFacts): void {
    if (!this.#totalsOf(application).hasRun) this.#allocatingAccepted.set(application.id, application);
  }

  #addResourceSeconds(
    { resourceSeconds }: Holdings,
    { cause, placeholder, node, resources, ranMs }: EngineEvent & { kind: 'released' },
  ): void {
    const account = cause === 'preempted' ? 'preemptedResource' : placeholder ? 'placeholderResource' : 'resourceUsage';
    const instanceType = this.#instanceTypes.get(node) ?? 'UNKNOWN';
    let entry = resourceSeconds.find((each) => each.account === account && each.instanceType === instanceType);
    if (entry === undefined) resourceSeconds.push((entry = { account, instanceType, amounts: [] }));
    const size = this.#sizes.intern(resources);
    const seconds = BigInt(Math.floor(ranMs / 1000));
    for (const type of size.types) entry.amounts[type] = (entry.amounts[type] ?? 0n) + BigInt(size.of(type)) * seconds;
  }

  #close({ application: { id }, state, at }: EngineEvent & { kind: 'application-left' }): void {
    const totals = this.#live.get(id);
    this.#live.delete(id);
    this.#allocatingAccepted.delete(id);
    if (totals === undefined || (state !== 'Completed' && state !== 'Failed')) return;
    this.#finished.set(`${at} ${id}`, totals);
    if (this.#finished.size <= MOST_FINISHED) return;
    // A batch at a time: finding the first entry of a Map costs as much as the deletions before it.
    for (const key of this.#finished.keys()) {
      if (this.#finished.size <= MOST_FINISHED - FORGOTTEN_AT_ONCE) break;
      this.#finished.delete(key);
    }
  }

  /** The array has holes for the types that were never used. */
  #named(steps: readonly bigint[], amountOf: (type: string, steps: bigint) => Amount): Totals {
    return Object.fromEntries(
      steps.flatMap((each, type) => {
        const name = this.#types.nameOf(type);
        return [[name, amountOf(name, each)]];
      }),
    );
  }
}
