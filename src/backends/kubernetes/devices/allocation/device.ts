import { amountOf, ONE } from './amounts.js';
import type { Subject } from './cel/values.js';
import type { RawAttribute, RawDevice, RawDeviceTaint, RawReach, RawResult } from './raw.js';

const GPU_DRIVER = 'gpu.nvidia.com';
/** For when no slice says what a class's devices are. */
export const GPU_CLASSES: ReadonlySet<string> = new Set(['gpu.nvidia.com', 'mig.nvidia.com']);

/** What a device and all of its kind have in common. */
export interface Traits extends Subject {
  /** A card or a MIG slice of NVIDIA's driver. */
  readonly isGpu: boolean;
  /** That of a MIG slice includes its profile, so that it does not count as a whole card of its model. */
  readonly productName: string | undefined;
  readonly memoryBytes: number | undefined;
}

export interface Device extends Traits {
  /** `driver/pool/name`. */
  readonly id: string;
  readonly pool: string;
  readonly name: string;
  /** The one node that reaches it, if it is local. */
  readonly node: string | undefined;
  /** Only a request that tolerates its taints may have it. */
  readonly isTainted: boolean;
  /** Those that keep requests away, from its slice and from rules. */
  readonly taints: readonly RawDeviceTaint[];
  readonly reach: RawReach;
  readonly kind: Kind;
  /** What it takes from the counters that it shares with other partitions, while it is allocated. */
  readonly draws: readonly { readonly counter: Counter; readonly amount: bigint }[];
  readonly raw: RawDevice;
}

export interface Counter {
  readonly id: string;
  readonly value: bigint;
  /** By the device's id. */
  readonly draws: Map<string, bigint>;
}

export function deviceIdOf({ driver, pool, device }: Pick<RawResult, 'driver' | 'pool' | 'device'>): string {
  return `${driver}/${pool}/${device}`;
}

/** A name with no domain belongs to the driver's. */
function lookUp<Value>(table: Readonly<Record<string, Value>>, driver: string, fullName: string): Value | undefined {
  const name = fullName.startsWith(`${driver}/`) ? fullName.slice(driver.length + 1) : fullName;
  return Object.hasOwn(table, fullName) ? table[fullName] : Object.hasOwn(table, name) ? table[name] : undefined;
}

/** Equal for two attributes just if their types and values are. Undefined if the device has none of a known type. */
export function attributeKey({ attributes, driver }: Subject, fullName: string): string | undefined {
  return keyOf(lookUp(attributes, driver, fullName));
}

function keyOf({ int, bool, string, version }: RawAttribute = {}): string | undefined {
  return version === undefined ? (string === undefined ? (int ?? bool)?.toString() : `"${string}`) : `v${version}`;
}

export function traitsOf(driver: string, { attributes = {}, capacity = {}, ...raw }: RawDevice): Traits {
  const type = lookUp(attributes, driver, `${driver}/type`)?.string;
  const card = lookUp(attributes, driver, `${driver}/productName`)?.string;
  const profile = type === 'mig' ? lookUp(attributes, driver, `${driver}/profile`)?.string : undefined;
  const memory = lookUp(capacity, driver, `${driver}/memory`)?.value;
  return {
    driver,
    attributes,
    capacity,
    isShareable: raw.allowMultipleAllocations === true,
    isGpu: driver === GPU_DRIVER && (type === 'gpu' || type === 'mig'),
    productName: card && profile ? `${card} MIG ${profile}` : card,
    memoryBytes: memory === undefined ? undefined : Math.min(Number(amountOf(memory) / ONE), Number.MAX_SAFE_INTEGER),
  };
}

/**
 * Devices of one driver, type, product and capacity. A cluster has few kinds, however many devices it has. An attribute
 * that differs among them, such as a UUID, has no value in the kind's subject. So where a selector says yes or no of
 * the subject, it says the same of each device.
 */
export class Kind {
  subject: Traits;

  constructor(first: Traits) {
    this.subject = first;
  }

  static keyOf({ driver, attributes, capacity, isShareable, productName }: Traits): string {
    const type = lookUp(attributes, driver, `${driver}/type`);
    return JSON.stringify([driver, type, productName, Object.keys(attributes), capacity, isShareable]);
  }

  /** Returns whether the subject has changed. */
  admit({ attributes }: Traits): boolean {
    const { subject } = this;
    for (const [name, known] of Object.entries(subject.attributes)) {
      const key = keyOf(known);
      if (key === undefined || key === keyOf(attributes[name])) continue;
      this.subject = { ...this.subject, attributes: { ...this.subject.attributes, [name]: {} } };
    }
    return this.subject !== subject;
  }
}
