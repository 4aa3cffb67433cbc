// What is in use during one search: the cluster's allocations, and the devices that the search has taken so far.
import type { Sign } from '../../filters/collections.js';
import type { Portion } from './capacity.js';
import type { Claim } from './claim.js';
import type { Counter, Device } from './device.js';
import type { Meter } from './meter.js';
import type { Usage } from './usage.js';

interface Use {
  readonly device: Device;
  readonly portions: readonly Portion[];
}

interface Taken {
  /** One for each time that it was taken. */
  readonly claims: Claim[];
  readonly amounts: Map<string, bigint>;
}

export class Tally {
  readonly usage: Usage;
  readonly #meter: Meter;
  readonly #taken = new Map<Device, Taken>();
  readonly #left = new Map<Counter, bigint>();

  constructor(usage: Usage, meter: Meter) {
    this.usage = usage;
    this.#meter = meter;
  }

  devices(): Device[] {
    return [...this.#taken.keys()];
  }

  /** Admin access may have a device that is busy, but not one that its own claim has already. */
  isOpen(device: Device, claim: Claim, isAdmin: boolean): boolean {
    const holders = device.isShareable ? undefined : this.#taken.get(device)?.claims;
    return isAdmin ? holders?.includes(claim) !== true : holders === undefined && !this.usage.isTaken(device);
  }

  admits({ device, portions }: Use, claim: Claim, isAdmin: boolean): boolean {
    this.#meter.spend(2 + 2 * portions.length + device.draws.length);
    if (!this.isOpen(device, claim, isAdmin) || !this.hasRoom(device, portions)) return false;
    return this.#hasDrawn(device) || device.draws.every(({ counter, amount }) => amount <= this.#leftIn(counter));
  }

  hasRoom(device: Device, portions: readonly Portion[]): boolean {
    return portions.every(({ name, amount, of }) => amount + this.#consumed(device, name) <= of);
  }

  take({ device, portions }: Use, claim: Claim): void {
    if (!this.#hasDrawn(device)) this.#draw(device, 1);
    const taken = this.#taken.get(device) ?? { claims: [], amounts: new Map<string, bigint>() };
    this.#taken.set(device, taken);
    taken.claims.push(claim);
    addAll(taken.amounts, portions, 1);
  }

  /** Undoes the latest `take`. */
  giveBack({ device, portions }: Use): void {
    const taken = this.#taken.get(device);
    if (taken === undefined) return;
    taken.claims.pop();
    addAll(taken.amounts, portions, -1);
    if (taken.claims.length === 0) this.#taken.delete(device);
    if (!this.#hasDrawn(device)) this.#draw(device, -1);
  }

  /** Equal for two alike devices just if they can still serve the same requests of this claim and of later ones. */
  stateOf(device: Device, claim: Claim): string {
    if (!device.isShareable)
      return (
        this.#taken
          .get(device)
          ?.claims.map((one) => one === claim)
          .join() ?? ''
      );
    const consumed = Object.keys(device.capacity).map((name) => this.#consumed(device, name));
    return `${this.#hasDrawn(device)} ${consumed.join()}`;
  }

  #consumed(device: Device, name: string): bigint {
    return this.usage.consumed(device.id, name) + (this.#taken.get(device)?.amounts.get(name) ?? 0n);
  }

  /** A device draws on its counters once, however many claims have it. */
  #hasDrawn(device: Device): boolean {
    return device.draws.length === 0 || this.#taken.has(device) || this.usage.isInUse(device.id);
  }

  #draw({ draws }: Device, sign: Sign): void {
    for (const { counter, amount } of draws) this.#left.set(counter, this.#leftIn(counter) - BigInt(sign) * amount);
  }

  #leftIn(counter: Counter): bigint {
    let left = this.#left.get(counter);
    if (left !== undefined) return left;
    left = counter.value;
    for (const [id, amount] of counter.draws) if (this.usage.isInUse(id)) left -= amount;
    this.#left.set(counter, left);
    return left;
  }
}

function addAll(amounts: Map<string, bigint>, portions: readonly Portion[], sign: Sign): void {
  for (const { name, amount } of portions) amounts.set(name, (amounts.get(name) ?? 0n) + BigInt(sign) * amount);
}
