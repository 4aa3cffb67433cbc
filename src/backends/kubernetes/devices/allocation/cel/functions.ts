// Kubernetes' additions to CEL, and the functions that the rewriting puts in place of the library's.
import { Optional } from '@marcbachmann/cel-js';
import { RE2JS } from 're2js';
import { LruMap } from 'toad-cache';
import { ONE, readBillionths } from '../amounts.js';
import { compare, Quantity, Semver } from './values.js';

type Spend = (steps: number) => void;
type Functions = Record<string, (...values: never[]) => unknown>;
type Ordered = { compareTo(other: Ordered): number };
type List = readonly unknown[];

/** By signature. Their arguments are paid for already, so they spend only on work that grows faster than those. */
export function functionsOf(spend: Spend): Functions {
  return { ...QUANTITIES, ...SEMVERS, ...MAPS, ...strings(spend), ...patterns(spend), ...lists(spend) };
}

export function fail(message: string): never {
  throw new Error(message);
}

/** The library checks that both values are of the type. */
function comparisons(type: string): Functions {
  return {
    [`${type}.compareTo(${type}): int`]: (a: Ordered, b: Ordered) => BigInt(a.compareTo(b)),
    [`${type}.isGreaterThan(${type}): bool`]: (a: Ordered, b: Ordered) => a.compareTo(b) > 0,
    [`${type}.isLessThan(${type}): bool`]: (a: Ordered, b: Ordered) => a.compareTo(b) < 0,
  };
}

const isInteger = ({ billionths }: Quantity): boolean => BigInt.asIntN(64, billionths / ONE) * ONE === billionths;
const sign = ({ billionths }: Quantity): bigint => BigInt(compare(billionths, 0n));

const QUANTITIES: Functions = {
  ...comparisons('Quantity'),
  'quantity(string): Quantity': (text: string) => new Quantity(readBillionths(text) ?? fail(`${text} is no quantity`)),
  'isQuantity(string): bool': (text: string) => readBillionths(text) !== undefined,
  'sign(Quantity): int': sign,
  'Quantity.sign(): int': sign,
  'Quantity.add(Quantity): Quantity': (a: Quantity, b: Quantity) => new Quantity(a.billionths + b.billionths),
  'Quantity.sub(Quantity): Quantity': (a: Quantity, b: Quantity) => new Quantity(a.billionths - b.billionths),
  'Quantity.add(int): Quantity': (a: Quantity, b: bigint) => new Quantity(a.billionths + b * ONE),
  'Quantity.sub(int): Quantity': (a: Quantity, b: bigint) => new Quantity(a.billionths - b * ONE),
  'Quantity.isInteger(): bool': isInteger,
  'Quantity.asInteger(): int': (a: Quantity) =>
    isInteger(a) ? a.billionths / ONE : fail('the quantity is no integer'),
  'Quantity.asApproximateFloat(): double': ({ billionths }: Quantity) =>
    Number(billionths / ONE) + Number(billionths % ONE) / Number(ONE),
};

const semver = (text: string, normalize?: boolean): Semver =>
  Semver.read(text, normalize) ?? fail(`${text} is no semantic version`);
const isSemver = (text: string, normalize?: boolean): boolean => Semver.read(text, normalize) !== undefined;

const SEMVERS: Functions = {
  ...comparisons('Semver'),
  'semver(string): Semver': semver,
  'semver(string, bool): Semver': semver,
  'isSemver(string): bool': isSemver,
  'isSemver(string, bool): bool': isSemver,
  'Semver.major(): int': ({ numbers }: Semver) => numbers[0],
  'Semver.minor(): int': ({ numbers }: Semver) => numbers[1],
  'Semver.patch(): int': ({ numbers }: Semver) => numbers[2],
};

const keysOf = (map: object): List =>
  map instanceof Map ? [...(map as Map<unknown, unknown>).keys()] : Object.keys(map);
const has = (map: object, key: string): boolean =>
  map instanceof Map ? map.get(key) !== undefined : Object.hasOwn(map, key);

const MAPS: Functions = {
  '_has(map, string): bool': has,
  '_has(optional, string): bool': (map: Optional<object>, key: string) => map.hasValue() && has(map.value(), key),
  '_members(map): list': keysOf,
  '_members(list): list': (list: List) => list,
  '_keys(map): list': keysOf,
  '_keys(list): list': (list: List) => list.map((_, at) => BigInt(at)),
};

function strings(spend: Spend): Functions {
  const join = (parts: List, separator = ''): string => {
    spend(parts.length * (1 + (separator.length >> 3)));
    return parts.every((part) => typeof part === 'string') ? parts.join(separator) : fail('join takes only strings');
  };
  const replace = (text: string, old: string, replacement: string, most = -1n): string => {
    const parts = old === '' ? ['', ...Array.from(text), ''] : text.split(old);
    const end = most < 0n ? parts.length : Number(most) + 1;
    return [join(parts.slice(0, end), replacement), ...parts.slice(end)].join(old);
  };
  return {
    'list._join(): string': join,
    'list._join(string): string': join,
    'string.replace(string, string): string': replace,
    'string.replace(string, string, int): string': replace,
    'string.charAt(int): string': (text: string, at: bigint) =>
      [...Array.from(text), ''][Number(at)] ?? fail(`index ${at} is out of range`),
  };
}

function patterns(spend: Spend): Functions {
  const compiled = new LruMap<RE2JS>(100);
  const compile = (pattern: string): RE2JS => {
    // Counted repeats are unrolled, up to RE2's 1,000 times, and Unicode classes are built a character at a time.
    const repeats = [...pattern.matchAll(/(\d{1,4}),?\}/g)].reduce((all, [, count]) => all * (Number(count) || 1), 1);
    const wide = pattern.match(/\\[pP]|\\x\{|[\u0100-\uffff]/g)?.length ?? 0;
    spend(1000 + pattern.length * Math.min(repeats, 1000) * 4 + wide * 30_000);
    const expression = RE2JS.compile(pattern);
    compiled.set(pattern, expression);
    return expression;
  };
  const prepare = (pattern: string, text: string, passes = 1): RE2JS => {
    const expression = compiled.get(pattern) ?? compile(pattern);
    spend(Math.ceil((expression.programSize() * text.length * passes) / 8));
    return expression;
  };
  const findAll = (text: string, pattern: string, most = -1n): string[] => {
    const matcher = prepare(pattern, text, most < 0n ? text.length : Number(most)).matcher(text);
    const found: string[] = [];
    while (BigInt(found.length) !== most && matcher.find()) found.push(matcher.group() ?? '');
    return found;
  };
  const matches = (text: string, pattern: string): boolean => prepare(pattern, text).matcher(text).find();
  return {
    'string._matches(string): bool': matches,
    '_matches(string, string): bool': matches,
    'string.find(string): string': (text: string, pattern: string) => findAll(text, pattern, 1n)[0] ?? '',
    'string.findAll(string): list': findAll,
    'string.findAll(string, int): list': findAll,
  };
}

const isNumber = (value: unknown): value is number | bigint => typeof value === 'number' || typeof value === 'bigint';

function order(a: unknown, b: unknown): number {
  const isComparable = isNumber(a) ? isNumber(b) : typeof a === typeof b && typeof a !== 'object';
  return isComparable ? compare(a, b) : fail('the items of the list cannot be compared');
}

function isSame(a: unknown, b: unknown): boolean {
  if (a instanceof Quantity && b instanceof Quantity) return a.compareTo(b) === 0;
  if (a instanceof Semver && b instanceof Semver) return a.compareTo(b) === 0;
  if (typeof a === 'object' && typeof b === 'object') return fail('lists of lists or maps are not supported');
  return isNumber(a) && isNumber(b) ? compare(a, b) === 0 : a === b;
}

function lists(spend: Spend): Functions {
  const includes = (list: List, item: unknown): boolean => {
    spend(list.length);
    return list.some((other) => isSame(other, item));
  };
  const contains = (list: List, items: List): boolean => items.every((item) => includes(list, item));
  const sorted = (list: List): List => {
    spend(list.length * 10);
    return list.toSorted(order);
  };
  const optional = (item: unknown): Optional => (item === undefined ? Optional.none() : Optional.of(item));
  return {
    'list.indexOf(dyn): int': (list: List, item: unknown) => BigInt(list.findIndex((one) => isSame(one, item))),
    'list.lastIndexOf(dyn): int': (list: List, item: unknown) => BigInt(list.findLastIndex((one) => isSame(one, item))),
    'list.isSorted(): bool': (list: List) => list.every((item, at) => at === 0 || order(list[at - 1], item) <= 0),
    'list.min(): dyn': (list: List) => sorted(list)[0] ?? fail('an empty list has no minimum'),
    'list.max(): dyn': (list: List) => sorted(list).at(-1) ?? fail('an empty list has no maximum'),
    'list.sum(): dyn': (list: List) =>
      list.every((item) => typeof item === 'bigint')
        ? list.reduce((sum, item) => sum + item, 0n)
        : list.reduce<number>((sum, item) => sum + (isNumber(item) ? Number(item) : fail('sum takes only numbers')), 0),
    'list.sort(): list': sorted,
    'list.reverse(): list': (list: List) => list.toReversed(),
    'list.distinct(): list': (list: List) => list.filter((item, at) => !includes(list.slice(0, at), item)),
    'list.first(): optional<dyn>': (list: List) => optional(list[0]),
    'list.last(): optional<dyn>': (list: List) => optional(list.at(-1)),
    'dyn.includes(dyn): bool': (value: unknown, item: unknown) =>
      includes(Array.isArray(value) ? value : [value], item),
    'sets_contains(list, list): bool': contains,
    'sets_equivalent(list, list): bool': (a: List, b: List) => contains(a, b) && contains(b, a),
    'sets_intersects(list, list): bool': (a: List, b: List) => b.some((item) => includes(a, item)),
  };
}
