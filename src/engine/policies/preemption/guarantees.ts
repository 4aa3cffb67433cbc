// Whom an ask may take from: fences, priorities, guarantees and minimum run times.
import { resourceOfModel } from '../../../resources/gpus.js';
import type { Limit } from '../../../resources/limit.js';
import type { Size } from '../../../resources/size.js';
import { amountIn, type Vector } from '../../../resources/vector.js';
import type { Ask } from '../../model/ask.js';
import { suits } from '../../model/cards.js';
import type { Queue } from '../../model/queue.js';
import { lossFrom, requestOf, WholeGang } from '../../model/whole-gang.js';
import { cheapestFirst } from './victims.js';

/** Negative where the queue is over its guarantee. What is being stopped does not count as used. */
export function unusedGuarantee({ budget, guaranteed }: Queue, type: number): number {
  return budget.roomOnceStopped(type, guaranteed);
}

/** What a further job could claim, after those that have preempted already. */
export function unclaimedGuarantee(queue: Queue, type: number): number {
  return unusedGuarantee(queue, type) - queue.budget.claimed.of(type);
}

export function fitsGuarantee(queue: Queue, size: Size): boolean {
  return size.types.every((type) => size.of(type) <= unclaimedGuarantee(queue, type));
}

/** A guarantee of certain models gives no claim to other GPUs, unless it names `nvidia.com/gpu` too. */
function coversGpusOf(guaranteed: Limit, { gpuTypes }: Size): boolean {
  return (
    guaranteed.models.length === 0 || gpuTypes.length === 0 || gpuTypes.some((type) => guaranteed.of(type) < Infinity)
  );
}

function typesWantedBy(ask: Ask): readonly number[] {
  const { demand, application } = ask;
  if (demand.gpus === undefined) return demand.types;
  const { groups } = requestOf(ask);
  const kinds = application.partition.gpuKinds.all.filter((kind) =>
    groups.some(({ size }) => size.gpus && suits(kind, size.gpus)),
  );
  const models = kinds.flatMap(({ model }) => application.world.types.find(resourceOfModel(model)) ?? []);
  return [...new Set([...demand.types, ...models.sort((a, b) => a - b)])];
}

/** What is left of one queue's guarantee, as a trial takes victims. Negative where the queue is over it. */
class Remaining {
  readonly queue: Queue;
  /** By type; Infinity for those that are not guaranteed. */
  readonly #amounts: number[] = [Infinity];

  constructor(queue: Queue) {
    this.queue = queue;
    for (const type of queue.guaranteed.types) {
      while (this.#amounts.length < type) this.#amounts.push(Infinity);
      this.#amounts[type] = unusedGuarantee(queue, type);
    }
  }

  of(type: number): number {
    return type < this.#amounts.length ? (this.#amounts[type] ?? Infinity) : Infinity;
  }

  add(size: Size, sign: 1 | -1): void {
    for (const type of size.types)
      if (type < this.#amounts.length) this.#amounts[type] = this.of(type) + sign * size.of(type);
  }

  /** What a further ask could claim, after those that have preempted already. */
  unclaimed(type: number): number {
    return this.of(type) - this.queue.budget.claimed.of(type);
  }

  holds(size: Size): boolean {
    for (const type of size.types) if (this.unclaimed(type) < size.of(type)) return false;
    return true;
  }
}

/** A leaf that may lose allocations to the ask. */
export interface Donor {
  readonly leaf: Queue;
  /** The highest priority that may be taken there. */
  readonly threshold: number;
  /** The guarantees that bear on it, nearest first. */
  readonly guarantees: readonly Remaining[];
}

/** The rules of one search for victims. */
export interface SearchRules {
  /** Other queues give way to its guarantee, or lower priorities in its own leaf to its priority. */
  readonly from: 'others' | 'own-leaf';
  /** As `allot.preemption: priority` has it. `assumed` is for asking what that would do if every queue had it. */
  readonly byPriority: 'off' | 'on' | 'assumed';
  /** Only the members that gangs have beyond their size. */
  readonly onlySurplus: boolean;
}

/** The guarantees on both sides of one preemption attempt. Taking a victim can be undone. */
export class GuaranteeTrial {
  readonly #ask: Ask;
  readonly #demand: Size;
  /** The types of the demand, and the models of GPU that would serve it, which a donor may be guaranteed. */
  readonly #wanted: readonly number[];
  readonly #rules: SearchRules;
  /** What has been credited of each whole gang: how many members that take all of it along, and which surplus ones. */
  readonly #gangs = new Map<WholeGang, { core: number; readonly surplus: Set<Ask> }>();
  /** The leaf's own guarantee if it has one, and otherwise all those above it. */
  readonly #asking: readonly Remaining[];
  readonly donors = new Map<Queue, Donor>();

  /** Whether it has passed over work for not having run long enough. */
  sawShielded = false;

  constructor(ask: Ask, rules: SearchRules = { from: 'others', byPriority: 'off', onlySurplus: false }) {
    const { leaf } = ask.application;
    const above = rules.from === 'own-leaf' ? [] : leaf.guaranteed.isSet ? [leaf] : leaf.lineage;
    const guaranteed = above.filter((queue) => queue.guaranteed.isSet);
    this.#rules = rules;
    this.#ask = ask;
    this.#demand = ask.demand;
    this.#wanted = typesWantedBy(ask);
    this.#asking = guaranteed.map((queue) => new Remaining(queue));
  }

  get hasGuarantee(): boolean {
    return this.#asking.length > 0 && this.#asking.every(({ queue }) => coversGpusOf(queue.guaranteed, this.#demand));
  }

  get isByPriority(): boolean {
    return this.#rules.byPriority !== 'off';
  }

  /** Whether its answers depend only on what `standingOf` names, so that one attempt can learn from the last. */
  get isPlain(): boolean {
    return (
      !this.isByPriority &&
      !this.#rules.onlySurplus &&
      [...this.donors.keys()].every(({ settings }) => settings.minRuntimeMs === 0)
    );
  }

  /** The candidates, which come in the usual order, in that of these rules. */
  inOrder(candidates: readonly Ask[]): readonly Ask[] {
    return this.isByPriority
      ? cheapestFirst(candidates.filter((each) => this.donors.has(each.application.leaf)))
      : candidates;
  }

  /** The guarantees that the ask does not fit in. */
  get exceeded(): readonly Remaining[] {
    return this.#asking.filter((remaining) => !remaining.holds(this.#demand));
  }

  /** Looks under each ancestor in turn, up to the fence. Only the offsets between the two leaves count. */
  findDonors(): void {
    let threshold = this.#ask.priority;
    if (this.#rules.from === 'own-leaf') {
      this.#consider({ leaf: this.#ask.application.leaf, threshold: threshold - 1, guarantees: [] });
      return;
    }
    // A parent that a reload has made a leaf has both applications and children, and each side can take from the other.
    for (const child of this.#ask.application.leaf.children.values()) this.#descend(child, threshold, this.#asking);
    for (
      let queue = this.#ask.application.leaf;
      queue.parent !== undefined && !this.#isFence(queue);
      queue = queue.parent
    ) {
      const { parent, settings } = queue;
      threshold = (settings.priorityFence ? 0 : threshold) + settings.priorityOffset;
      const shared = this.#asking.filter((remaining) => parent.lineage.includes(remaining.queue));
      this.#consider({ leaf: parent, threshold, guarantees: shared });
      for (const sibling of parent.children.values()) if (sibling !== queue) this.#descend(sibling, threshold, shared);
    }
  }

  /** Victims outside a queue are of no use to an ask that would not fit under its maximum anyway. */
  #isFence(queue: Queue): boolean {
    const size = this.#demand;
    if (queue.settings.preemptionPolicy === 'fence') return true;
    return queue.budgets.some(({ max }) =>
      size.types.some((type) => queue.budget.eventualRoom(type, max) < size.of(type)),
    );
  }

  #descend(queue: Queue, outerThreshold: number, outerGuarantees: readonly Remaining[]): void {
    const { priorityFence, priorityOffset } = queue.settings;
    if (priorityFence && priorityOffset > outerThreshold) return;
    if (this.#demand.types.every((type) => queue.budget.used.of(type) === 0)) return;
    const threshold = priorityFence ? Infinity : outerThreshold - priorityOffset;
    const guarantees = queue.guaranteed.isSet ? [new Remaining(queue), ...outerGuarantees] : outerGuarantees;
    this.#consider({ leaf: queue, threshold, guarantees });
    for (const child of queue.children.values()) this.#descend(child, threshold, guarantees);
  }

  #consider(donor: Donor): void {
    const { leaf } = donor;
    if (leaf.applications.size > 0 && leaf.settings.preemptionPolicy !== 'disabled' && this.hasExcess(donor))
      this.donors.set(leaf, donor);
  }

  /** Whether the donor has no guarantee, or is over one in a type that the ask wants. */
  hasExcess({ guarantees }: Donor): boolean {
    const types = this.#wanted;
    return guarantees.length === 0 || guarantees.some((remaining) => types.some((type) => remaining.of(type) < 0));
  }

  /** The donor of an allocation, if the ask outranks or equals it and wants something that it holds. */
  donorOf(allocation: Ask): Donor | undefined {
    const donor = this.donors.get(allocation.application.leaf);
    if (donor === undefined || allocation.priority > donor.threshold) return undefined;
    const { unit, gang } = allocation;
    if (gang !== undefined && gang === this.#ask.gang) return undefined;
    // An application does not outlive its originator, such as Spark's driver.
    if (allocation.isOriginator && allocation.application === this.#ask.application) return undefined;
    if (unit instanceof WholeGang && unit.priority > donor.threshold) return undefined;
    if (this.#rules.onlySurplus && (gang === undefined || unit === gang)) return undefined;
    if (!allocation.size.sharesTypeWith(this.#demand)) return undefined;
    const { minRuntimeMs } = donor.leaf.settings;
    if (minRuntimeMs === 0) return donor;
    // Shielding a member beyond a gang's size must not cost the whole gang in its place.
    const startedAt = Math.max(allocation.startedAt, unit instanceof WholeGang ? unit.lastGrewAt : -Infinity);
    if (startedAt + minRuntimeMs <= allocation.application.world.clock.now) return donor;
    this.sawShielded = true;
    return undefined;
  }

  mayTake(allocation: Ask): boolean {
    const donor = this.donorOf(allocation);
    return donor !== undefined && this.canSpare(donor, allocation);
  }

  /**
   * Whether the donor would still have its guarantee without this allocation. A leaf's own guarantee protects it
   * even when an ancestor is over its own, or two such leaves could take from each other for ever.
   */
  canSpare({ leaf, guarantees }: Donor, victim: Ask): boolean {
    const taken = victim.gang && this.#gangs.get(victim.gang);
    if (taken !== undefined && taken.core > 0) return true;
    const size = lossFrom(victim);
    const counted = victim.unit === victim ? [] : [...(taken?.surplus ?? [])];
    // A donor that is over its guarantee may then fall below it. It cannot take the room back for the same work, since
    // that would put it over again.
    const { byPriority } = this.#rules;
    const mayOvershoot = byPriority === 'assumed' || (byPriority === 'on' && leaf.settings.preemptsByPriority);
    for (const remaining of guarantees) {
      let isGuaranteed = false;
      for (const type of this.#wanted) {
        if (size.of(type) === 0 || remaining.of(type) === Infinity) continue;
        const loss = counted.reduce((left, member) => left - member.size.of(type), size.of(type));
        if (mayOvershoot ? remaining.of(type) < 0 : remaining.of(type) + loss <= 0) return true;
        isGuaranteed = true;
      }
      if (isGuaranteed && remaining.queue === leaf) return false;
    }
    return guarantees.length === 0;
  }

  /**
   * Names all that `donorOf` and `canSpare` read of the leaf, for victims that together come to at most `margin`.
   * Undefined when it is so near a guarantee that their answers depend on the exact amounts.
   */
  standingOf(leaf: Queue, margin: Readonly<Vector>): string | undefined {
    const donor = this.donors.get(leaf);
    if (donor === undefined) return 'none';
    let standing = `${donor.threshold}`;
    for (const remaining of donor.guarantees) {
      standing += remaining.queue === leaf ? ' own' : ' above';
      for (const type of this.#wanted) {
        const left = remaining.of(type);
        if (left < 0 && left + amountIn(margin, type) > 0) return undefined;
        standing += left < 0 ? '-' : left === Infinity ? '.' : '+';
      }
    }
    return standing;
  }

  /**
   * Moves the victim's size from the donor to the asking leaf, unless it is more than that leaf is still guaranteed. By
   * priority it may be.
   */
  take(donor: Donor, victim: Ask): boolean {
    const { size } = victim;
    this.credit(donor, victim, 1);
    for (const remaining of this.isByPriority ? [] : this.#asking) {
      if (remaining.holds(size)) continue;
      this.credit(donor, victim, -1);
      return false;
    }
    this.#chargeAsker(size, 1);
    return true;
  }

  giveBack(victims: readonly Ask[]): void {
    for (const victim of victims) {
      this.credit(this.donors.get(victim.application.leaf), victim, -1);
      this.#chargeAsker(victim.size, -1);
    }
  }

  credit(donor: Donor | undefined, victim: Ask, sign: 1 | -1): void {
    const { gang, unit } = victim;
    const add = (size: Size, times: 1 | -1): void =>
      donor?.guarantees.forEach((remaining) => remaining.add(size, times));
    if (gang === undefined) {
      add(victim.size, sign);
      return;
    }
    const taken = this.#gangs.get(gang) ?? { core: 0, surplus: new Set<Ask>() };
    this.#gangs.set(gang, taken);
    if (unit === victim) {
      taken.surplus[sign > 0 ? 'add' : 'delete'](victim);
      if (taken.core === 0) add(victim.size, sign);
    } else if ((taken.core += sign) === (sign > 0 ? 1 : 0)) {
      add(gang.held, sign);
      for (const { size } of taken.surplus) add(size, sign > 0 ? -1 : 1);
    }
  }

  #chargeAsker(size: Size, sign: 1 | -1): void {
    for (const remaining of this.isByPriority ? [] : this.#asking) remaining.add(size, sign === 1 ? -1 : 1);
  }
}
