// Exact arithmetic on sparse amounts, with none of the engine's interning or splitting.
import type { Amounts, Totals } from '../../../src/resources/quantity.js';

export type { Amounts };
export type Total = Record<string, bigint>;

export const GPU = 'nvidia.com/gpu';
/** GPUs are counted in thousandths here, in limits too. */
export const WHOLE = 1000n;
export const isModel = (type: string): boolean => type.startsWith('gpu.allot/');
export const isCard = (type: string): boolean => type.startsWith('card ');

/** It keeps the zeros, which in a limit differ from nothing. */
export function inSteps(amounts: Totals): Amounts {
  const result: Total = {};
  for (const type in amounts) {
    const amount = amounts[type]!;
    result[type] = type === GPU || isModel(type) ? BigInt(Math.round(1000 * Number(amount))) : BigInt(amount);
  }
  return result;
}

export function only(amounts: Amounts, isKept: (type: string) => boolean): Amounts {
  const result: Total = {};
  for (const type in amounts) if (isKept(type)) result[type] = amounts[type]!;
  return result;
}

export const exact = (amounts: Totals): Amounts => positive(inSteps(amounts));

const converted = new WeakMap<object, unknown>();

/** A copy of plain data in which every total and limit is in steps. */
export function allInSteps<T>(data: T): T {
  if (typeof data !== 'object' || data === null) return data;
  if (Array.isArray(data)) return data.map(allInSteps) as T;
  if (Object.getPrototypeOf(data) !== Object.prototype) return data;
  const convert = ([key, value]: [string, unknown]) => [
    key,
    TOTALS.has(key) ? inSteps(value as Totals) : NESTED.has(key) ? allInSteps(value) : value,
  ];
  if (!converted.has(data)) converted.set(data, Object.fromEntries(Object.entries(data).map(convert)));
  return converted.get(data) as T;
}

const TOTALS = new Set(
  'max guaranteed maxResources allocated pending placeholders preempting capacity foreign available'.split(' '),
);
const NESTED = new Set(['partitions', 'root', 'children', 'limits', 'template']);

export function addTo(total: Total, amounts: Amounts): Total {
  for (const type in amounts) {
    const before = total[type];
    total[type] = before === undefined ? amounts[type]! : before + amounts[type]!;
  }
  return total;
}

export const plus = (a: Amounts, b: Amounts): Amounts => addTo({ ...a }, b);

export function minus(a: Amounts, b: Amounts): Amounts {
  const result = { ...a };
  for (const type in b) result[type] = (result[type] ?? 0n) - b[type]!;
  return result;
}

export function sizeOf(items: readonly { readonly size: Amounts }[]): Amounts {
  const total: Total = {};
  for (const item of items) addTo(total, item.size);
  return total;
}

export function less(room: Amounts, items: readonly { readonly size: Amounts }[]): Amounts {
  return items.length === 0 ? room : minus(room, items.length === 1 ? items[0]!.size : sizeOf(items));
}

/** What is left of a limit, in the types that it names. */
export function left(limit: Amounts, used: Amounts): Amounts {
  const result: Total = {};
  for (const type in limit) result[type] = limit[type]! - (used[type] ?? 0n);
  return result;
}

export function tightest(limits: readonly Amounts[]): Amounts {
  const result: Total = {};
  for (const limit of limits) {
    for (const type in limit) if (!(type in result) || limit[type]! < result[type]!) result[type] = limit[type]!;
  }
  return result;
}

export function positive(amounts: Amounts): Amounts {
  const result: Total = {};
  for (const type in amounts) if (amounts[type]! > 0n) result[type] = amounts[type]!;
  return result;
}

/** On a node, a missing type is zero. */
export function fitsRoom(size: Amounts, room: Amounts): boolean {
  for (const type in size) if (size[type]! > (room[type] ?? 0n)) return false;
  return true;
}

/** In a limit, a missing type is unlimited. */
export function fitsLimit(size: Amounts, limit: Amounts): boolean {
  for (const type in size) if (type in limit && size[type]! > limit[type]!) return false;
  return true;
}

/** Type by type, the smaller room. */
export function least(a: Amounts, b: Amounts): Amounts {
  const result: Total = {};
  for (const type in { ...a, ...b })
    result[type] = (a[type] ?? 0n) < (b[type] ?? 0n) ? (a[type] ?? 0n) : (b[type] ?? 0n);
  return result;
}

export function timesIn(room: Amounts, size: Amounts): number {
  let times = Infinity;
  for (const type in size) times = Math.min(times, Number((room[type] ?? 0n) / size[type]!));
  return Math.max(0, times);
}

/** The parts of the size that the room does not cover, added up over its types. */
export function gapTo(size: Amounts, room: Amounts): number {
  let gap = 0;
  for (const type in size) gap += Math.max(0, 1 - Number(room[type] ?? 0n) / Number(size[type]));
  return gap;
}

export function same(a: Amounts, b: Amounts): boolean {
  for (const type in a) if (a[type] !== (b[type] ?? 0n)) return false;
  for (const type in b) if (b[type] !== (a[type] ?? 0n)) return false;
  return true;
}

export const isEmpty = (amounts: Amounts): boolean => Object.keys(amounts).length === 0;

export const sharedTypes = (a: Amounts, b: Amounts): string[] => Object.keys(a).filter((type) => type in b);

export const compare = <T>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : 0);
