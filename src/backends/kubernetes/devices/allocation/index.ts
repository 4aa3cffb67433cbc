// Chooses devices for ResourceClaims. Nothing here does I/O.
import type { RawPodSpec } from '../../filters/raw.js';
import type { NamedNode } from '../../filters/selectors.js';
import type {
  RawAllocation,
  RawClaimSpec,
  RawDeviceClass,
  RawDeviceTaintRule,
  RawResourceSlice,
  RawResult,
} from './raw.js';

export type * from './raw.js';

export interface Device {
  /** `driver/pool/name`. */
  readonly id: string;
  readonly driver: string;
  readonly pool: string;
  readonly name: string;
  /** The one node that reaches it, if it is local. */
  readonly node: string | undefined;
  /** A card or a MIG slice of NVIDIA's driver. */
  readonly isGpu: boolean;
  readonly productName: string | undefined;
  readonly memoryBytes: number | undefined;
  /** Only a request that tolerates its taints may have it. */
  readonly isTainted: boolean;
}

/** The nodes whose devices may have changed. */
export type Touched = readonly string[] | 'all';

export declare function deviceIdOf(result: Pick<RawResult, 'driver' | 'pool' | 'device'>): string;

export declare class Inventory {
  /** A change of a class may alter any claim's verdict, cost and error. */
  setClass(raw: RawDeviceClass): Touched;
  removeClass(name: string): Touched;
  setSlice(raw: RawResourceSlice): Touched;
  removeSlice(name: string): Touched;
  setTaintRule(raw: RawDeviceTaintRule): Touched;
  removeTaintRule(name: string): Touched;
  /** Those of complete and valid pools. */
  devicesOf(node: NamedNode): readonly Device[];
  device(id: string): Device | undefined;
  /** The class that serves an extended resource, such as `nvidia.com/gpu`. */
  classOfResource(resource: string): string | undefined;
}

/** What allocations hold. Remove only what was added. It does not depend on the inventory. */
export declare class Usage {
  add(allocation: RawAllocation): void;
  remove(allocation: RawAllocation): void;
}

/** A claim's spec, read once. */
export interface Claim {
  /** For messages only. */
  readonly name: string;
  /** The same for all claims with the same spec. */
  readonly key: string;
}

export declare function readClaim(name: string, spec: RawClaimSpec): Claim;

/** What one result of an allocation takes. A result with admin access takes nothing, and has no holding. */
export interface Holding {
  readonly id: string;
  readonly className: string;
  readonly isGpu: boolean;
  /** From 0.001 to 1. Two holdings may name one device. */
  readonly share: number;
}

/** For a claim that is allocated already, by any scheduler. */
export declare function holdingsOf(inventory: Inventory, claim: Claim, allocation: RawAllocation): Holding[];

/** Lower goes first, and undefined forbids the device. Requests for admin access ignore it. */
export type Preference = (device: Device) => number | undefined;

export interface Allocated {
  readonly allocation: RawAllocation;
  readonly holdings: readonly Holding[];
}

export type Outcome =
  /** In the order of the claims. */
  | { readonly kind: 'allocated'; readonly claims: readonly Allocated[] }
  /** Of this node, for now. The reason names no node or claim, so that alike refusals can be counted together. */
  | { readonly kind: 'refused'; readonly reason: string }
  /** The pod must wait, whatever the node, until a class or a slice changes. */
  | { readonly kind: 'error'; readonly reason: string };

/** Solves the claims together, and changes nothing: add what is to be kept to the usage. */
export declare function allocate(
  inventory: Inventory,
  claims: readonly Claim[],
  node: NamedNode,
  usage: Usage,
  preference?: Preference,
): Outcome;

export interface LeastCost {
  /** With up to three decimals. It may be 1.5, where a claim takes a card and a share of another. */
  readonly gpus: number;
  /** Devices other than GPUs, by class. A share counts as one. */
  readonly byClass: Readonly<Record<string, number>>;
  /** Of the GPUs that could serve. Undefined if they are not all known. */
  readonly productNames: readonly string[] | undefined;
  /** Why the claims can be allocated nowhere, if that is known already. */
  readonly error: string | undefined;
}

/** No allocation of the claims costs less, while the inventory stays as it is. Alike claims are computed once. */
export declare function leastCost(inventory: Inventory, claims: readonly Claim[]): LeastCost;

export interface ExtendedClaim {
  readonly spec: RawClaimSpec;
  /** For the pod's `status.extendedResourceClaimStatus`. */
  readonly requestMappings: readonly { containerName: string; resourceName: string; requestName: string }[];
}

/** The claim for those of a pod's extended resources that a class serves and the node does not. Undefined if none. */
export declare function extendedClaim(
  inventory: Inventory,
  pod: Pick<RawPodSpec, 'containers' | 'initContainers'>,
  nodeHas: (resource: string) => boolean,
): ExtendedClaim | undefined;
