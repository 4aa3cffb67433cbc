// Allot's resources under YARN's names. These values are derived on reading, and never stored.
import { YARN_BASICS, type TimelineSettings } from '../../../config/timeline-settings.js';
import { stepsIn, toSteps, WHOLE_GPU } from '../../../resources/gpus.js';
import { isModelType } from '../../../resources/models.js';
import type { Amounts, Totals } from '../../../resources/quantity.js';

export const [MEMORY, VCORES] = ['memory-mb', 'vcores'];
export const GPU = 'yarn.io/gpu';

/** Memory and vcores come first, and are always there. No other is zero. */
export type YarnAmounts = ReadonlyMap<string, bigint>;
type Aliases = TimelineSettings['aliases'];

const NATIVE_PER_YARN = new Map([
  [MEMORY, 2n ** 20n],
  [VCORES, 1000n],
]);

/** Undefined for a type that has no place among YARN's custom ones. A model would count its GPUs a second time. */
export function customNameOf(type: string, aliases: Aliases): string | undefined {
  return aliases.get(type) ?? (YARN_BASICS.includes(type) || isModelType(type) ? undefined : type);
}

/** Rounded up, so that nothing that is held shows as zero. */
export function yarnAmounts(native: Totals, aliases: Aliases): YarnAmounts {
  return rename(native, aliases, (amount, per) => (amount + per - 1n) / per);
}

/** Of amounts times milliseconds. They are rounded once, to the nearest. */
export function yarnSeconds(native: Amounts, aliases: Aliases): YarnAmounts {
  return rename(native, aliases, (sum, per) => (sum + per * 500n) / (per * 1000n));
}

export function customOf(amounts: YarnAmounts): [string, bigint][] {
  return [...amounts].filter(([name]) => !NATIVE_PER_YARN.has(name));
}

/** The form in which a container's info has them. Undefined when there are none. */
export function encodeCustom(amounts: YarnAmounts): Record<string, { value: bigint; units: '' }> | undefined {
  const entries = customOf(amounts).map(([name, value]) => [name, { value, units: '' }] as const);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function rename(native: Totals, aliases: Aliases, divide: (amount: bigint, per: bigint) => bigint): YarnAmounts {
  // Types that share an alias may differ in their steps, so all are added up in thousandths.
  const sums = new Map(Array.from(NATIVE_PER_YARN.keys(), (name) => [name, 0n]));
  for (const [type, amount] of Object.entries(native)) {
    const name = type === 'memory' ? MEMORY : type === 'vcore' ? VCORES : customNameOf(type, aliases);
    if (name !== undefined)
      sums.set(name, (sums.get(name) ?? 0n) + toSteps(type, amount) * BigInt(WHOLE_GPU / stepsIn(type)));
  }
  const rounded = Array.from(
    sums,
    ([name, sum]) => [name, divide(sum, (NATIVE_PER_YARN.get(name) ?? 1n) * BigInt(WHOLE_GPU))] as const,
  );
  return new Map(rounded.filter(([name, amount]) => amount > 0n || NATIVE_PER_YARN.has(name)));
}
