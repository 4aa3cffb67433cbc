// The cluster's device classes, and its devices by the nodes that reach them.
import { LruMap } from 'toad-cache';
import { MultiMap, Pool as Shared, type Sign } from '../../filters/collections.js';
import { selectsNode, type NamedNode } from '../../filters/selectors.js';
import { judgeAll } from './cel/selector.js';
import { compare } from './cel/values.js';
import { Kind, type Device, type Traits } from './device.js';
import { Meter } from './meter.js';
import { Pool, reachesOf, type SliceSpec } from './pool.js';
import type { RawConfig, RawDeviceClass, RawDeviceTaintRule, RawReach, RawResourceSlice, RawSelector } from './raw.js';

/** The nodes whose devices may have changed. */
export type Touched = readonly string[] | 'all';

export interface DeviceClass {
  readonly name: string;
  readonly selectors: readonly RawSelector[];
  readonly config: readonly RawConfig[];
  readonly resource: string | undefined;
  readonly createdAt: number;
}

type Rule = RawDeviceTaintRule['spec'];

const CLASS_RESOURCE_PREFIX = 'deviceclass.resource.kubernetes.io/';
/** Stands in an index for all that is not local to one node. No node has this name. */
const ANYWHERE = '';
const MOST_WITHDRAWN = 20_000;

export class Inventory {
  /** Changes whenever `leastCost` might give another answer. That is far less often than slices change. */
  revision = 0;
  readonly #classes = new Map<string, DeviceClass>();
  readonly #rules = new Map<string, Rule>();
  readonly #pools = new Map<string, Pool>();
  readonly #poolsBySlice = new Map<string, Pool>();
  readonly #kinds = new Shared<Kind>(() => this.revision++);
  readonly #byId = new Map<string, Device>();
  readonly #withdrawn = new LruMap<Device>(MOST_WITHDRAWN);
  /** Of whole pools only. */
  readonly #devicesByNode = new MultiMap<string, Device>();
  readonly #slicesByNode = new MultiMap<string, SliceSpec>();

  /** A change of a class may alter any claim's verdict, cost and error. */
  setClass({ metadata = {}, spec = {} }: RawDeviceClass): Touched {
    const { name = '', creationTimestamp = 0 } = metadata;
    this.#classes.set(name, {
      name,
      selectors: spec.selectors ?? [],
      config: spec.config ?? [],
      resource: spec.extendedResourceName,
      createdAt: new Date(creationTimestamp).getTime(),
    });
    return this.#classChanged(name);
  }

  removeClass(name: string): Touched {
    return this.#classes.delete(name) ? this.#classChanged(name) : [];
  }

  setSlice({ metadata, spec }: RawResourceSlice): Touched {
    return this.#replaceSlice(metadata?.name ?? '', spec);
  }

  removeSlice(name: string): Touched {
    return this.#replaceSlice(name, undefined);
  }

  setTaintRule({ metadata: { name = '' } = {}, spec }: RawDeviceTaintRule): Touched {
    const old = this.#rules.get(name);
    this.#rules.set(name, spec);
    return this.#rebuild(this.#poolsUnder(old === undefined ? [spec] : [old, spec]));
  }

  removeTaintRule(name: string): Touched {
    const old = this.#rules.get(name);
    this.#rules.delete(name);
    return old === undefined ? [] : this.#rebuild(this.#poolsUnder([old]));
  }

  /** Those of complete and valid pools: by pool and slice, but with those that need preparing before a bind last. */
  devicesOf(node: NamedNode): readonly Device[] {
    const devices = [...this.#devicesByNode.get(node.name)];
    let [reach, isReached]: [RawReach | undefined, boolean] = [undefined, false];
    for (const device of this.#devicesByNode.get(ANYWHERE)) {
      if (device.reach !== reach) [reach, isReached] = [device.reach, reaches(device.reach, node)];
      if (isReached) devices.push(device);
    }
    const waits = ({ raw }: Device): boolean => (raw.bindingConditions?.length ?? 0) > 0;
    return devices.sort(
      (a, b) => compare(waits(a), waits(b)) || compare(a.driver, b.driver) || compare(a.pool, b.pool),
    );
  }

  /** The classes that select any of the node's devices, with those devices. */
  classesOf(node: NamedNode): (DeviceClass & { readonly devices: readonly Device[] })[] {
    const reached = this.devicesOf(node);
    return [...(reached.length > 0 ? this.#classes.values() : [])].flatMap((one) => {
      const devices = reached.filter((device) => judgeAll(one.selectors, device, new Meter(Infinity)) === true);
      return devices.length > 0 ? { ...one, devices } : [];
    });
  }

  /** A device stays known after its slice has gone, as it does when a driver restarts, since pods go on using it. */
  device(id: string): Device | undefined {
    return this.#byId.get(id) ?? this.#withdrawn.get(id);
  }

  /** A pool of the node's from which nothing can be allocated for now. */
  brokenPoolOf(node: NamedNode): Pool | undefined {
    for (const slice of [...this.#slicesByNode.get(node.name), ...this.#slicesByNode.get(ANYWHERE)]) {
      const pool = this.#pools.get(`${slice.driver}/${slice.pool.name}`);
      if (pool?.problem !== undefined && reachesOf(slice).some((reach) => reaches(reach, node))) return pool;
    }
    return undefined;
  }

  kinds(): Iterable<Kind> {
    return this.#kinds.values();
  }

  deviceClass(name: string): DeviceClass | undefined {
    return this.#classes.get(name);
  }

  /** The class that serves an extended resource, such as `nvidia.com/gpu`. Of several, the newest does. */
  classOfResource(resource: string): string | undefined {
    if (resource.startsWith(CLASS_RESOURCE_PREFIX))
      return this.#classes.get(resource.slice(CLASS_RESOURCE_PREFIX.length))?.name;
    const serving = [...this.#classes.values()].filter((one) => one.resource === resource);
    return serving.sort((a, b) => b.createdAt - a.createdAt || compare(a.name, b.name))[0]?.name;
  }

  #classChanged(name: string): Touched {
    this.revision++;
    const rules = [...this.#rules.values()].filter(({ deviceSelector }) => deviceSelector?.deviceClassName === name);
    if (rules.length > 0) this.#rebuild(this.#poolsUnder(rules));
    return 'all';
  }

  #replaceSlice(name: string, spec: SliceSpec | undefined): Touched {
    const pools = new Set<Pool>();
    const nodes = new Set<string>();
    const count = (pool: Pool, slice: SliceSpec, sign: Sign): void => {
      pools.add(pool);
      for (const { nodeName = ANYWHERE } of reachesOf(slice)) {
        this.#slicesByNode.count(nodeName, slice, sign);
        nodes.add(nodeName);
      }
    };
    const oldPool = this.#poolsBySlice.get(name);
    const old = oldPool?.slices.get(name);
    if (oldPool !== undefined && old !== undefined) count(oldPool, old, -1);
    oldPool?.slices.delete(name);
    this.#poolsBySlice.delete(name);
    if (spec !== undefined) {
      const pool = this.#pools.get(`${spec.driver}/${spec.pool.name}`) ?? new Pool(spec.driver, spec.pool.name);
      this.#pools.set(pool.id, pool);
      this.#poolsBySlice.set(name, pool);
      pool.slices.set(name, spec);
      count(pool, spec, 1);
    }
    return this.#rebuild(pools, nodes);
  }

  #poolsUnder(rules: readonly Rule[]): Pool[] {
    return [...this.#pools.values()].filter((pool) => rules.some((rule) => covers(rule, pool)));
  }

  #rebuild(pools: Iterable<Pool>, nodes = new Set<string>()): Touched {
    const offer = ({ problem, devices }: Pool, sign: Sign): void => {
      if (problem !== undefined) return;
      for (const device of devices) {
        this.#devicesByNode.count(device.node ?? ANYWHERE, device, sign);
        nodes.add(device.node ?? ANYWHERE);
      }
    };
    for (const pool of pools) {
      const old = pool.devices;
      const rules = [...this.#rules.values()].filter((rule) => covers(rule, pool));
      offer(pool, -1);
      pool.rebuild({
        kindOf: (traits) => this.#kindOf(traits),
        ruleTaintsOf: (device) => rules.filter((rule) => this.#selects(rule, device)).map(({ taint }) => taint),
      });
      offer(pool, 1);
      if (pool.slices.size === 0) this.#pools.delete(pool.id);
      if (pool.devices === old) continue;
      for (const device of pool.devices) this.#byId.set(device.id, device);
      for (const device of old) {
        this.#kinds.release(device.kind);
        if (this.#byId.get(device.id) !== device) continue;
        this.#byId.delete(device.id);
        this.#withdrawn.set(device.id, device);
      }
    }
    return nodes.has(ANYWHERE) ? 'all' : [...nodes];
  }

  #kindOf(traits: Traits): Kind {
    const { size } = this.#kinds;
    const kind = this.#kinds.acquire(Kind.keyOf(traits), () => new Kind(traits));
    if (kind.admit(traits) || this.#kinds.size > size) this.revision++;
    return kind;
  }

  #selects({ deviceSelector = {} }: Rule, device: Device): boolean {
    const { device: name = device.name, deviceClassName, selectors = [] } = deviceSelector;
    const ofClass = deviceClassName === undefined ? [] : this.#classes.get(deviceClassName)?.selectors;
    if (name !== device.name || ofClass === undefined) return false;
    // Only an administrator can write a rule, so the limit on each evaluation is enough.
    return judgeAll([...ofClass, ...selectors], device, new Meter(Infinity)) === true;
  }
}

/** A rule with no selector covers nothing, and one with an empty selector everything. */
function covers({ deviceSelector }: Rule, { driver, name }: Pool): boolean {
  return (
    deviceSelector !== undefined &&
    (deviceSelector.driver ?? driver) === driver &&
    (deviceSelector.pool ?? name) === name
  );
}

function reaches({ nodeName, nodeSelector, allNodes }: RawReach, node: NamedNode): boolean {
  if (nodeName !== undefined) return nodeName === node.name;
  return nodeSelector === undefined ? allNodes === true : selectsNode(nodeSelector.nodeSelectorTerms, node);
}
