import { addTo, type Sign } from '../../filters/collections.js';
import { amountOf } from './amounts.js';
import { deviceIdOf, type Device } from './device.js';
import type { RawAllocation } from './raw.js';

/** What allocations hold. Remove only what was added. It does not depend on the inventory. */
export class Usage {
  /** These count results, by the device's id. */
  readonly #wholes = new Map<string, number>();
  readonly #shares = new Map<string, number>();
  readonly #consumed = new Map<string, Map<string, bigint>>();

  add(allocation: RawAllocation): void {
    this.#count(allocation, 1);
  }

  remove(allocation: RawAllocation): void {
    this.#count(allocation, -1);
  }

  /** Whether anything holds it, or a share of it. */
  isInUse(id: string): boolean {
    return this.#wholes.has(id) || this.#shares.has(id);
  }

  /** Whether it can serve no other claim. Its driver may have turned sharing on or off since it was allocated. */
  isTaken({ id, isShareable }: Device): boolean {
    return isShareable ? this.#wholes.has(id) : this.isInUse(id);
  }

  consumed(id: string, capacity: string): bigint {
    return this.#consumed.get(id)?.get(capacity) ?? 0n;
  }

  #count({ devices }: RawAllocation, sign: Sign): void {
    for (const result of devices?.results ?? []) {
      const id = deviceIdOf(result);
      if (result.adminAccess === true) continue;
      if (result.shareID === undefined) addTo(this.#wholes, id, sign);
      else if (addTo(this.#shares, id, sign) === 0) this.#consumed.delete(id);
      else {
        const consumed = this.#consumed.get(id) ?? new Map<string, bigint>();
        for (const [name, text] of Object.entries(result.consumedCapacity ?? {}))
          consumed.set(name, (consumed.get(name) ?? 0n) + BigInt(sign) * amountOf(text));
        this.#consumed.set(id, consumed);
      }
    }
  }
}
