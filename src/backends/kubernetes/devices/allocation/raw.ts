// The objects of `resource.k8s.io/v1` as they arrive, with the fields that an allocator reads or writes.
import type { RawNodeSelectorTerm } from '../../filters/raw.js';

type Table<Value> = Readonly<Record<string, Value>>;

interface Named {
  readonly metadata?: { readonly name?: string; readonly creationTimestamp?: string | Date };
}

export interface RawNodeSelector {
  readonly nodeSelectorTerms: readonly RawNodeSelectorTerm[];
}

export interface RawSelector {
  readonly cel?: { readonly expression: string };
}

export interface RawConfig {
  readonly requests?: readonly string[];
  readonly opaque?: { readonly driver: string; readonly parameters: unknown };
}

export interface RawDeviceClass extends Named {
  readonly spec?: {
    readonly selectors?: readonly RawSelector[];
    readonly config?: readonly RawConfig[];
    readonly extendedResourceName?: string;
  };
}

export interface RawDeviceTaint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

export interface RawDeviceToleration {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
  readonly tolerationSeconds?: number;
}

export interface RawAttribute {
  readonly int?: number;
  readonly bool?: boolean;
  readonly string?: string;
  readonly version?: string;
}

export interface RawCapacity {
  readonly value: string;
  readonly requestPolicy?: {
    readonly default?: string;
    readonly validValues?: readonly string[];
    readonly validRange?: { readonly min?: string; readonly max?: string; readonly step?: string };
  };
}

export type RawCounters = Table<{ readonly value: string }>;

export interface RawReach {
  readonly nodeName?: string;
  readonly nodeSelector?: RawNodeSelector;
  readonly allNodes?: boolean;
}

export interface RawDevice extends RawReach {
  readonly name: string;
  readonly attributes?: Table<RawAttribute>;
  readonly capacity?: Table<RawCapacity>;
  readonly consumesCounters?: readonly { readonly counterSet: string; readonly counters: RawCounters }[];
  readonly taints?: readonly RawDeviceTaint[];
  readonly allowMultipleAllocations?: boolean;
  readonly bindsToNode?: boolean;
  readonly bindingConditions?: readonly string[];
  readonly bindingFailureConditions?: readonly string[];
}

export interface RawResourceSlice extends Named {
  readonly spec: RawReach & {
    readonly driver: string;
    readonly pool: { readonly name: string; readonly generation?: number; readonly resourceSliceCount: number };
    readonly perDeviceNodeSelection?: boolean;
    readonly devices?: readonly RawDevice[];
    readonly sharedCounters?: readonly { readonly name: string; readonly counters: RawCounters }[];
  };
}

export interface RawDeviceTaintRule extends Named {
  readonly spec: {
    readonly deviceSelector?: {
      readonly driver?: string;
      readonly pool?: string;
      readonly device?: string;
      /** These two were dropped in Kubernetes 1.35. */
      readonly deviceClassName?: string;
      readonly selectors?: readonly RawSelector[];
    };
    readonly taint: RawDeviceTaint;
  };
}

export interface RawExactRequest {
  readonly deviceClassName: string;
  readonly selectors?: readonly RawSelector[];
  readonly allocationMode?: string;
  readonly count?: number;
  readonly adminAccess?: boolean;
  readonly tolerations?: readonly RawDeviceToleration[];
  readonly capacity?: { readonly requests?: Table<string> };
}

export interface RawRequest {
  readonly name: string;
  readonly exactly?: RawExactRequest;
  readonly firstAvailable?: readonly (RawExactRequest & { readonly name: string })[];
}

export interface RawConstraint {
  readonly requests?: readonly string[];
  readonly matchAttribute?: string;
  readonly distinctAttribute?: string;
}

/** A ResourceClaim's `spec`. */
export interface RawClaimSpec {
  readonly devices?: {
    readonly requests?: readonly RawRequest[];
    readonly constraints?: readonly RawConstraint[];
    readonly config?: readonly RawConfig[];
  };
}

export interface RawResult {
  readonly request: string;
  readonly driver: string;
  readonly pool: string;
  readonly device: string;
  readonly adminAccess?: boolean | undefined;
  readonly tolerations?: readonly RawDeviceToleration[] | undefined;
  readonly bindingConditions?: readonly string[] | undefined;
  readonly bindingFailureConditions?: readonly string[] | undefined;
  readonly shareID?: string | undefined;
  readonly consumedCapacity?: Table<string> | undefined;
}

/** A ResourceClaim's `status.allocation`. */
export interface RawAllocation {
  readonly devices?: {
    readonly results?: readonly RawResult[];
    readonly config?: readonly (RawConfig & { readonly source: string })[] | undefined;
  };
  readonly nodeSelector?: RawNodeSelector | undefined;
  /** The writer adds it, if a result has binding conditions. */
  readonly allocationTimestamp?: string;
}
