// Maps from resource type to quantity, which remember where each was written.
import { GPU, isGpuType, resourceOfModel } from '../resources/gpus.js';
import { isModelType } from '../resources/models.js';
import { formatQuantity, parseQuantity, type Amounts } from '../resources/quantity.js';
import { usualNameOf } from '../resources/usual-names.js';
import { quote, shorten } from './findings.js';
import { MAX_RESOURCE_TYPES } from './model.js';
import type { Field } from './yaml/field.js';

const FRACTION = /^\s*(\d*\.\d+|\d+ *m)\s*$/;
const WHOLE_GPUS_ONLY = 'write a whole number of GPUs, as YuniKorn needs; tasks with shares of one add up within it';

export type WrittenAmounts = ReadonlyMap<string, { readonly amount: bigint; readonly field: Field }>;

/** The resource types that one file names. */
export class ResourceTypes {
  readonly #names = new Set<string>();
  #isReported = false;

  /** False once the file has named too many. */
  admit(field: Field): boolean {
    if (this.#names.has(field.key)) return true;
    if (this.#names.size >= MAX_RESOURCE_TYPES) {
      if (!this.#isReported) field.error(`more than ${MAX_RESOURCE_TYPES} resource types in one file`, 'key');
      this.#isReported = true;
      return false;
    }
    this.#names.add(field.key);
    return true;
  }
}

export function readAmounts(entries: ReadonlyMap<string, Field>, types: ResourceTypes): WrittenAmounts {
  const amounts = new Map<string, { amount: bigint; field: Field }>();
  for (const [type, field] of entries) {
    const text = field.text() ?? '';
    if (field.isFaulty || !types.admit(field)) continue;
    const parsed = parseQuantity(type, text);
    if (parsed.ok) amounts.set(type, { amount: parsed.amount, field });
    else {
      const problem = isGpuType(type) && FRACTION.test(text) ? WHOLE_GPUS_ONLY : parsed.problem;
      field.error(`${quote(text)} is not a quantity of ${shorten(type)}: ${problem}`);
    }
  }
  warnOfModels(amounts);
  return amounts;
}

function warnOfModels(amounts: WrittenAmounts): void {
  const gpus = amounts.get(GPU);
  for (const [type, { amount, field }] of amounts) {
    const meant = usualNameOf(type);
    if (!isModelType(meant)) continue;
    if (meant !== type) field.warn(`no GPU counts as ${quote(type)}; write ${shorten(meant)}`, 'key');
    else if (type === resourceOfModel('')) field.warn(`${type} names no model; write one such as ${type}h100`, 'key');
    else if (gpus !== undefined && amount > gpus.amount) {
      field.warn(`${show(type, amount)} is above ${show(GPU, gpus.amount)}, which counts the GPUs of every model`);
    }
  }
}

export function hasPositive(amounts: WrittenAmounts): boolean {
  return [...amounts.values()].some(({ amount }) => amount > 0n);
}

/** As the engine takes them: with no positive entry, they are unset. */
export function toAmounts(amounts: WrittenAmounts): Amounts {
  return toRecord(hasPositive(amounts) ? [...amounts].map(([type, { amount }]) => [type, amount]) : []);
}

export function readMax(field: Field, entries: ReadonlyMap<string, Field>, types: ResourceTypes): WrittenAmounts {
  const amounts = readAmounts(entries, types);
  // An entry that could not be read is no zero.
  if (amounts.size > 0 && amounts.size === entries.size && !hasPositive(amounts)) {
    field.warn('a max with only zeros is ignored and limits nothing; to forbid a type, give another a positive max');
  }
  return amounts;
}

/** Reports each type of which `amounts` has more than `bound`. A type that either side omits is not compared. */
export function checkWithin(amounts: WrittenAmounts, what: string, bound: WrittenAmounts, boundName: string): void {
  for (const type of (amounts.size < bound.size ? amounts : bound).keys()) {
    const [own, most] = [amounts.get(type), bound.get(type)];
    if (own === undefined || most === undefined || own.amount <= most.amount) continue;
    own.field.error(`${what} (${show(type, own.amount)}) is above ${boundName} (${show(type, most.amount)})`);
  }
}

export function show(type: string, amount: bigint): string {
  return `${shorten(type)}=${formatQuantity(type, amount)}`;
}

/** Without a prototype, so that `constructor` and `__proto__` are keys like any other. */
export function toRecord<Value>(entries: Iterable<readonly [string, Value]>): Record<string, Value> {
  const record = Object.create(null) as Record<string, Value>;
  for (const [key, value] of entries) record[key] = value;
  return record;
}

/** An application count. No cluster holds 2^53 of them, so larger ones need not be exact. */
export function toCount(count: bigint): number {
  return Math.min(Number(count), Number.MAX_SAFE_INTEGER);
}
