// The slices that one driver publishes under one name, and the devices that they amount to.
import { amountOf } from './amounts.js';
import { compare } from './cel/values.js';
import { deviceIdOf, traitsOf, type Counter, type Device, type Kind, type Traits } from './device.js';
import type { RawDevice, RawDeviceTaint, RawReach, RawResourceSlice } from './raw.js';

export type SliceSpec = RawResourceSlice['spec'];
type CounterSets = ReadonlyMap<string, ReadonlyMap<string, Counter>>;

export interface PoolContext {
  kindOf(traits: Traits): Kind;
  ruleTaintsOf(device: Device): readonly RawDeviceTaint[];
}

export class Pool {
  readonly id: string;
  readonly driver: string;
  readonly name: string;
  readonly slices = new Map<string, SliceSpec>();
  /** While there is one, nothing is allocated from the pool. */
  problem: 'incomplete' | 'invalid' | undefined = 'incomplete';
  /** As they were when the pool was last whole, since what runs on them goes on running. */
  devices: readonly Device[] = [];

  constructor(driver: string, name: string) {
    this.id = `${driver}/${name}`;
    this.driver = driver;
    this.name = name;
  }

  /** Reads the slices of the highest generation. */
  rebuild(context: PoolContext): void {
    const latest = this.#latest();
    this.problem = latest.length === latest[0]?.[1].pool.resourceSliceCount ? undefined : 'incomplete';
    if (latest.length === 0) this.devices = [];
    if (this.problem !== undefined) return;
    const slices = latest
      .sort(([a], [b]) => compare(a, b))
      .map(([name, spec]) => ({ spec, sets: this.#sets(name, spec) }));
    // Until Kubernetes 1.35 a device's counters were in its own slice, where their names could be those of another's.
    const ofPool = new Map(slices.flatMap(({ sets }) => [...sets]));
    const listed = slices.flatMap(({ spec, sets }) =>
      (spec.devices ?? []).map((raw) => ({ raw, reach: reachOf(spec, raw), draws: this.#draws(raw, sets, ofPool) })),
    );
    const isValid = listed.every((one): one is typeof one & { draws: Device['draws'] } => one.draws !== undefined);
    if (isValid && new Set(listed.map(({ raw }) => raw.name)).size === listed.length)
      this.devices = listed.map(({ raw, reach, draws }) => this.#device(raw, reach, draws, context));
    else this.problem = 'invalid';
  }

  #latest(): [string, SliceSpec][] {
    const all = [...this.slices];
    const highest = all.reduce((most, [, { pool }]) => Math.max(most, pool.generation ?? 0), 0);
    return all.filter(([, { pool }]) => (pool.generation ?? 0) === highest);
  }

  #sets(slice: string, { sharedCounters = [] }: SliceSpec): CounterSets {
    const counter = (id: string, value: string): Counter => ({ id, value: amountOf(value), draws: new Map() });
    return new Map(
      sharedCounters.map(({ name: set, counters }) => [
        set,
        new Map(Object.entries(counters).map(([name, { value }]) => [name, counter(`${slice}/${set}/${name}`, value)])),
      ]),
    );
  }

  /** Undefined if it names a counter that does not exist. */
  #draws(
    { name: device, consumesCounters = [] }: RawDevice,
    own: CounterSets,
    all: CounterSets,
  ): Device['draws'] | undefined {
    const draws = [];
    for (const { counterSet, counters } of consumesCounters) {
      for (const [name, { value }] of Object.entries(counters)) {
        const counter = (own.get(counterSet) ?? all.get(counterSet))?.get(name);
        if (counter === undefined) return undefined;
        const [id, amount] = [`${this.id}/${device}`, amountOf(value)];
        counter.draws.set(id, (counter.draws.get(id) ?? 0n) + amount);
        draws.push({ counter, amount });
      }
    }
    return draws;
  }

  #device(raw: RawDevice, reach: RawReach, draws: Device['draws'], context: PoolContext): Device {
    const { driver, name: pool } = this;
    const traits = traitsOf(driver, raw);
    const device = {
      id: deviceIdOf({ driver, pool, device: raw.name }),
      pool,
      name: raw.name,
      node: reach.nodeName,
      isTainted: false,
      taints: raw.taints ?? [],
      reach,
      kind: context.kindOf(traits),
      draws,
      raw,
      ...traits,
    };
    device.taints = [...device.taints, ...context.ruleTaintsOf(device)].filter(
      ({ effect }) => effect === 'NoSchedule' || effect === 'NoExecute',
    );
    device.isTainted = device.taints.length > 0;
    return device;
  }
}

function reachOf(slice: SliceSpec, device: RawDevice): RawReach {
  return slice.perDeviceNodeSelection === true ? device : slice;
}

/** Each set of nodes that the slice, or a device of it, is for. */
export function reachesOf(slice: SliceSpec): readonly RawReach[] {
  return slice.perDeviceNodeSelection === true ? (slice.devices ?? []) : [slice];
}
