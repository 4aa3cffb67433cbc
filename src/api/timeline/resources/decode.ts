// Reads a container's resources from its info, whoever wrote that. A bad entry is skipped alone.
import { isLosslessNumber } from 'lossless-json';
import { isYarnUnit, type TimelineSettings, type YarnUnit } from '../../../config/timeline-settings.js';
import { fromJson, isLong, isObject, longOf } from '../../../history/timeline/json.js';
import type { Info } from '../../../history/timeline/model.js';
import { isGpuType } from '../../../resources/gpus.js';
import type { Amounts, Totals } from '../../../resources/quantity.js';
import { CUSTOM_RESOURCES, NATIVE_RESOURCES } from '../keys.js';
import { customNameOf, customOf, MEMORY, VCORES, yarnAmounts, type YarnAmounts } from './native.js';
import { convert } from './units.js';

export interface Decoder extends TimelineSettings {
  /** By YARN's name. */
  readonly known: ReadonlySet<string>;
  readonly onSkip: (type: string, cause: string) => void;
}

type Quantity = readonly [value: bigint, units: YarnUnit];

export function decodeResources(info: Info, decoder: Decoder): YarnAmounts {
  const native = nativeAmountsOf(fromJson(info.get(NATIVE_RESOURCES)));
  const exact = native && yarnAmounts(native, decoder.aliases);
  const basic = (name: string, key: string): [string, bigint] => [
    name,
    exact?.get(name) ?? amountOf(fromJson(info.get(`YARN_CONTAINER_ALLOCATED_${key}`))) ?? 0n,
  ];
  const amounts = new Map([basic(MEMORY, 'MEMORY'), basic(VCORES, 'VCORE')]);
  const entries = exact
    ? customOf(exact).map(([name, value]): [string, Quantity] => [name, [value, '']])
    : customEntriesOf(info, decoder);
  for (const [name, [value, units]] of entries) {
    const converted = convert(value, units, decoder.units.get(name) ?? '');
    const sum = (amounts.get(name) ?? 0n) + (converted ?? 0n);
    if (converted === undefined || !isLong(sum)) decoder.onSkip(name, 'it overflows');
    else if (sum > 0n) amounts.set(name, sum);
  }
  return amounts;
}

function customEntriesOf(info: Info, { aliases, known, onSkip }: Decoder): [string, Quantity][] {
  const custom = fromJson(info.get(CUSTOM_RESOURCES));
  return Object.entries(isObject(custom) ? custom : {}).flatMap(([type, entry]): [string, Quantity][] => {
    const name = customNameOf(type, aliases);
    if (name === undefined) return [];
    const quantity = known.has(name) ? quantityOf(entry) : 'its type is unknown';
    if (typeof quantity !== 'string') return [[name, quantity]];
    onSkip(type, quantity);
    return [];
  });
}

/** Or why it is none. */
function quantityOf(entry: unknown): Quantity | string {
  if (!isObject(entry)) return 'it is not an object';
  const [value, units] = [amountOf(entry.value), entry.units ?? ''];
  if (value === undefined) return 'its value is not an integer from 0 to 2^63 - 1';
  return isYarnUnit(units) ? [value, units] : 'its unit is unknown';
}

export function amountOf(value: unknown): bigint | undefined {
  const long = longOf(value);
  return long !== undefined && long >= 0n ? long : undefined;
}

/** The entries of an object that are amounts. */
export function wholeAmountsOf(value: unknown): Amounts | undefined {
  if (!isObject(value)) return undefined;
  const entries = Object.entries(value).map(([type, amount]) => [type, amountOf(amount)] as const);
  return Object.fromEntries(entries.filter((entry): entry is [string, bigint] => entry[1] !== undefined));
}

/** The same under Allot's own names, where GPUs may have three decimals. */
export function nativeAmountsOf(value: unknown): Totals | undefined {
  if (!isObject(value)) return undefined;
  const shares = Object.entries(value).flatMap(([type, amount]) =>
    isGpuType(type) && isLosslessNumber(amount) && /^\d{1,12}\.\d{1,3}$/.test(amount.value)
      ? [[type, Number(amount.value)] as const]
      : [],
  );
  return { ...wholeAmountsOf(value), ...Object.fromEntries(shares) };
}
