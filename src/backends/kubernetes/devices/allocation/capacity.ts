// What a request takes of a device's capacities.
import { WHOLE_GPU } from '../../../../resources/gpus.js';
import { amountOf } from './amounts.js';
import type { Subject } from './cel/values.js';
import type { RawCapacity } from './raw.js';

export interface Portion {
  readonly name: string;
  readonly amount: bigint;
  /** All that the device has. */
  readonly of: bigint;
}

/** Undefined if the device could not serve the request even when idle. Empty if the device cannot be shared. */
export function portionsOf(asked: ReadonlyMap<string, bigint>, device: Subject): Portion[] | undefined {
  if (!device.isShareable && asked.size === 0) return [];
  for (const name of asked.keys()) if (!Object.hasOwn(device.capacity, name)) return undefined;
  const portions: Portion[] = [];
  for (const [name, capacity] of Object.entries(device.capacity)) {
    const [amount, of] = [rounded(asked.get(name), capacity), amountOf(capacity.value)];
    if (amount === undefined || amount > of) return undefined;
    portions.push({ name, amount, of });
  }
  return device.isShareable ? portions : [];
}

function rounded(asked: bigint | undefined, { value, requestPolicy = {} }: RawCapacity): bigint | undefined {
  const { validValues = [], validRange } = requestPolicy;
  if (asked === undefined) return amountOf(requestPolicy.default ?? value);
  if (validValues.length > 0) return validValues.map(amountOf).find((valid) => valid >= asked);
  if (validRange === undefined) return asked < 0n ? undefined : asked;
  const [min, step] = [amountOf(validRange.min ?? '0'), amountOf(validRange.step ?? '0') || 1n];
  const amount = asked <= min ? min : min + ((asked - min + step - 1n) / step) * step;
  return validRange.max === undefined || amount <= amountOf(validRange.max) ? amount : undefined;
}

/**
 * In thousandths, from 1 to 1,000. One capacity measures all the shares of a device, and they are rounded down, so that
 * those that fit on it never add up to more than the whole.
 */
export function shareOf(portions: readonly Portion[]): number {
  const named = (wanted: string): Portion | undefined => portions.find(({ name }) => name.split('/').at(-1) === wanted);
  const measure = named('shares') ?? named('memory') ?? portions[0];
  if (measure === undefined || measure.of <= 0n) return 1;
  return Math.max(1, Math.min(WHOLE_GPU, Number((measure.amount * BigInt(WHOLE_GPU)) / measure.of)));
}
