// Finds devices for all of a pod's requests together, by backtracking. It takes the requests in order, and of each the
// alternatives in order, so the first solution is the one that the claims prefer.
//
// Most of a node's devices are alike, and trying each in turn would take time that is factorial in their number. So once
// a device has led nowhere, none that could stand in for it is tried in its place, and no dead end is entered twice.
import { MOST_DEVICES, type Claim, type Constraint } from './claim.js';
import { attributeKey, type Device } from './device.js';
import type { Meter } from './meter.js';
import type { Candidate, Option } from './options.js';
import type { Tally } from './tally.js';

export interface Need {
  readonly claim: Claim;
  readonly options: readonly Option[];
}

export interface Choice extends Candidate {
  readonly claim: Claim;
  readonly option: Option;
}

export class SelectorFailure extends Error {}

export class Search {
  /** The solution, once `run` has found one. */
  readonly choices: Choice[] = [];
  /** The last constraint that ruled a device out. */
  unmet: Constraint | undefined;
  wasTooLarge = false;
  readonly #needs: readonly Need[];
  readonly #tally: Tally;
  readonly #meter: Meter;
  /** The values that the devices chosen so far have for each constraint's attribute. */
  readonly #values = new Map<Constraint, (string | undefined)[]>();
  readonly #deadEnds = new Set<string>();
  #likenesses: Map<Device, number> | undefined;

  constructor(needs: readonly Need[], tally: Tally, meter: Meter) {
    this.#needs = needs;
    this.#tally = tally;
    this.#meter = meter;
  }

  /** Throws `SelectorFailure`, or `OUT_OF_STEPS`. */
  run(): boolean {
    return this.#hasEnoughDevices() && this.#meet(0);
  }

  /** Counts the requests that each need devices of their own against all the devices that any of them could have. */
  #hasEnoughDevices(): boolean {
    const isExclusive = ({ alternative, candidates, error }: Option): boolean =>
      !alternative.isAdmin && error === undefined && candidates.every(({ device }) => !device.isShareable);
    const needs = this.#needs.filter(({ options }) => options.every(isExclusive));
    if (needs.length < 2) return true;
    const least = needs.reduce((sum, { options }) => sum + Math.min(...options.map(({ count }) => count)), 0);
    const all = needs.flatMap(({ options }) => options.flatMap(({ candidates }) => candidates));
    return new Set(all.map(({ device }) => device)).size >= least;
  }

  /** Meets the request at this index, and all after it. */
  #meet(at: number): boolean {
    const need = this.#needs[at];
    if (need === undefined) return true;
    if (this.#deadEnds.size > 0 && this.#deadEnds.has(this.#position(at, need.claim))) return false;
    const held = this.#heldBy(need.claim);
    for (const option of need.options) {
      if (option.refusal !== undefined) continue;
      if (held + option.count > MOST_DEVICES) this.wasTooLarge = true;
      else if (this.#choose(at, need.claim, option, 0, option.count)) return true;
    }
    if (at > 0) this.#deadEnds.add(this.#position(at, need.claim));
    return false;
  }

  /** Takes `missing` more of the option's candidates, from the index `from` on, and then meets the later requests. */
  #choose(at: number, claim: Claim, option: Option, from: number, missing: number): boolean {
    if (missing === 0) return this.#meet(at + 1);
    this.#meter.spend(3 + (option.candidates.length - from) * option.constraints.length);
    const usable = option.candidates.flatMap((candidate, index) =>
      index >= from && this.#isUsable(candidate, claim, option) ? [{ candidate, index }] : [],
    );
    const tried = new Set<string>();
    for (const [skipped, { candidate, index }] of usable.entries()) {
      if (usable.length - skipped < missing && option.error === undefined) break;
      if (candidate.error !== undefined) throw new SelectorFailure(candidate.error);
      if (tried.size > 0 && tried.has(this.#signature(candidate.device, claim))) continue;
      this.#push({ ...candidate, claim, option });
      if (this.#choose(at, claim, option, index + 1, missing - 1)) return true;
      this.#pop();
      tried.add(this.#signature(candidate.device, claim));
    }
    return false;
  }

  #isUsable(candidate: Candidate, claim: Claim, { alternative, constraints }: Option): boolean {
    if (candidate.error !== undefined) return this.#tally.isOpen(candidate.device, claim, alternative.isAdmin);
    if (!this.#tally.admits(candidate, claim, alternative.isAdmin)) return false;
    const unmet = constraints.find((constraint) => {
      const [value, values = []] = [attributeKey(candidate.device, constraint.attribute), this.#values.get(constraint)];
      if (value === undefined) return true;
      return constraint.kind === 'match' ? value !== (values[0] ?? value) : values.includes(value);
    });
    this.unmet = unmet ?? this.unmet;
    return unmet === undefined;
  }

  #push(choice: Choice): void {
    this.#meter.spend(10);
    this.choices.push(choice);
    this.#tally.take(choice, choice.claim);
    for (const constraint of choice.option.constraints) {
      const values = this.#values.get(constraint) ?? [];
      this.#values.set(constraint, [...values, attributeKey(choice.device, constraint.attribute)]);
    }
  }

  #pop(): void {
    const choice = this.choices.pop();
    if (choice === undefined) return;
    this.#tally.giveBack(choice);
    for (const constraint of choice.option.constraints) this.#values.get(constraint)?.pop();
  }

  #heldBy(claim: Claim): number {
    return this.choices.length - 1 - this.choices.findLastIndex((choice) => choice.claim !== claim);
  }

  /** All that decides whether the requests from this one on can be met. */
  #position(at: number, claim: Claim): string {
    this.#meter.spend(10 + this.choices.length * (1 + claim.constraints.length));
    const devices = this.#tally.devices().map((device) => this.#signature(device, claim));
    const values = claim.constraints.map((constraint) => this.#values.get(constraint)?.toSorted() ?? []);
    return JSON.stringify([at, this.#heldBy(claim), devices.sort(), values]);
  }

  /** Equal for two devices just if either could stand in for the other from here on. */
  #signature(device: Device, claim: Claim): string {
    this.#meter.spend(5);
    this.#likenesses ??= this.#findLikenesses();
    return `${this.#likenesses.get(device) ?? 0} ${this.#tally.stateOf(device, claim)}`;
  }

  /** Gives one number to the devices that no request, constraint or counter could tell apart when the search began. */
  #findLikenesses(): Map<Device, number> {
    const traits = new Map<Device, unknown[]>();
    for (const [at, { candidates, constraints }] of this.#needs.flatMap(({ options }) => options).entries()) {
      this.#meter.spend(candidates.length * (5 + 2 * constraints.length));
      for (const { device, error } of candidates) {
        const own = traits.get(device) ?? this.#ownTraits(device);
        own.push([at, error, constraints.map(({ attribute }) => attributeKey(device, attribute))]);
        traits.set(device, own);
      }
    }
    const numbers = new Map<string, number>();
    return new Map(
      [...traits].map(([device, own]) => {
        const key = JSON.stringify(own);
        numbers.set(key, numbers.get(key) ?? numbers.size);
        return [device, numbers.get(key) ?? 0];
      }),
    );
  }

  #ownTraits({ id, isShareable, capacity, draws }: Device): unknown[] {
    const { usage } = this.#tally;
    const consumed = isShareable ? Object.keys(capacity).map((name) => usage.consumed(id, name)) : [];
    const counters = draws.map(({ counter, amount }) => `${counter.id} ${amount}`);
    return [isShareable && capacity, consumed.join(), counters, usage.isInUse(id)];
  }
}
