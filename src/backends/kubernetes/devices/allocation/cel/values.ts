// The values that a selector sees.
import { amountOf } from '../amounts.js';
import type { RawAttribute, RawCapacity } from '../raw.js';

export class Quantity {
  readonly billionths: bigint;

  constructor(billionths: bigint) {
    this.billionths = billionths;
  }

  compareTo({ billionths }: Quantity): number {
    return compare(this.billionths, billionths);
  }
}

const NUMBER = /^(0|[1-9]\d*)$/;
const VERSION = /^(0|[1-9]\d{0,18})\.(0|[1-9]\d{0,18})\.(0|[1-9]\d{0,18})(?:-([\dA-Za-z.-]+))?(?:\+([\dA-Za-z.-]+))?$/;

export class Semver {
  readonly numbers: readonly bigint[];
  readonly prerelease: readonly string[];

  private constructor(numbers: readonly bigint[], prerelease: readonly string[]) {
    this.numbers = numbers;
    this.prerelease = prerelease;
  }

  /** To normalize is to drop a leading `v` and leading zeros, and to add a missing minor or patch number. */
  static read(text: string, normalize = false): Semver | undefined {
    const match = VERSION.exec(normalize ? normalized(text) : text);
    if (match === null) return undefined;
    const [prerelease = [], build = []] = [match[4]?.split('.'), match[5]?.split('.')];
    if (build.includes('') || prerelease.some((part) => /^\d*$/.test(part) && !NUMBER.test(part))) return undefined;
    return new Semver(match.slice(1, 4).map(BigInt), prerelease);
  }

  compareTo(other: Semver): number {
    const order = compareLists(this.numbers, other.numbers, compare);
    if (order !== 0) return order;
    // A release comes after all its prereleases.
    if (this.prerelease.length === 0 || other.prerelease.length === 0)
      return compare(other.prerelease.length, this.prerelease.length);
    return compareLists(this.prerelease, other.prerelease, comparePrerelease);
  }
}

function normalized(text: string): string {
  const parts = text.replace(/^v/, '').split('.');
  return [...parts, '0', '0']
    .slice(0, Math.max(3, parts.length))
    .map((part, at) => (at < 3 ? part.replace(/^0+(?=\d)/, '') : part))
    .join('.');
}

function comparePrerelease(a: string, b: string): number {
  if (NUMBER.test(a) !== NUMBER.test(b)) return NUMBER.test(a) ? -1 : 1;
  return (NUMBER.test(a) ? compare(a.length, b.length) : 0) || compare(a, b);
}

function compareLists<Item>(a: readonly Item[], b: readonly Item[], order: (a: Item, b: Item) => number): number {
  for (const [at, item] of a.entries()) {
    const other = b[at];
    const result = other === undefined ? 1 : order(item, other);
    if (result !== 0) return result;
  }
  return compare(a.length, b.length);
}

export function compare<Value>(a: Value, b: Value): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** An attribute with no value of a known type. Using it is an error. */
export class Unknown {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/** All that a selector can read of a device. */
export interface Subject {
  readonly driver: string;
  readonly attributes: Readonly<Record<string, RawAttribute>>;
  readonly capacity: Readonly<Record<string, RawCapacity>>;
  readonly isShareable: boolean;
}

/** The variable `device`. */
export function variableOf({ driver, attributes, capacity, isShareable }: Subject): object {
  return {
    driver,
    allowMultipleAllocations: isShareable,
    attributes: byDomain(driver, attributes, valueOf),
    capacity: byDomain(driver, capacity, ({ value }) => new Quantity(amountOf(value))),
  };
}

function valueOf({ int, bool, string, version }: RawAttribute, name: string): unknown {
  if (int !== undefined) return BigInt(int);
  return bool ?? string ?? Semver.read(version ?? '') ?? new Unknown(name);
}

function byDomain<Raw>(
  driver: string,
  table: Readonly<Record<string, Raw>>,
  read: (raw: Raw, name: string) => unknown,
): Map<string, unknown> {
  const domains = new Map<string, Map<string, unknown>>();
  for (const [name, raw] of Object.entries(table)) {
    const slash = name.indexOf('/');
    const domain = slash < 0 ? driver : name.slice(0, slash);
    domains.set(
      domain,
      (domains.get(domain) ?? new Map<string, unknown>()).set(name.slice(slash + 1), read(raw, name)),
    );
  }
  // An unknown domain gives an empty map. The library accepts no subclass of Map.
  const find = domains.get.bind(domains);
  return Object.assign(domains, { get: (domain: string) => find(domain) ?? new Map<string, unknown>() });
}
