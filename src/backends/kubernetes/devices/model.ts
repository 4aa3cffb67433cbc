// What Allot keeps of a ResourceClaim, and of the devices that a pod asks for.
import { createHash } from 'node:crypto';
import { GPU } from '../../../resources/gpus.js';
import type { RawObject } from '../client/index.js';
import { Interner } from '../cluster/interner.js';
import { readQuantity } from '../cluster/quantity.js';
import { Sizes } from '../cluster/sizes.js';
import { NONE } from '../filters/collections.js';
import type { RawPod, RawPodSpec } from '../filters/raw.js';
import { readClaim, type Claim, type RawAllocation, type RawClaimSpec } from './allocation/index.js';

export const DRA_GROUP = 'resource.k8s.io';
export const DRA_API = `${DRA_GROUP}/v1`;
/** The controller manager frees the devices of an unused claim only if the claim has it. */
export const FINALIZER = 'resource.kubernetes.io/delete-protection';
export const EXTENDED_CLAIM_ANNOTATION = 'resource.kubernetes.io/extended-resource-claim';
/** Every class can be asked for as an extended resource, under this prefix. */
export const CLASS_RESOURCE_PREFIX = 'deviceclass.resource.kubernetes.io/';
const EXTENDED_INFIX = '-extended-resources-';

export interface Reservation {
  readonly resource: string;
  readonly name: string;
  readonly uid: string;
}

export interface DeviceStatus {
  readonly driver: string;
  readonly pool: string;
  readonly device: string;
  readonly shareID?: string;
  readonly conditions?: readonly { readonly type: string; readonly status: string; readonly message?: string }[];
}

export interface RawResourceClaim {
  readonly metadata?: RawObject['metadata'] & {
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly ownerReferences?: readonly {
      readonly name: string;
      readonly uid: string;
      readonly controller?: boolean;
    }[];
  };
  readonly spec?: RawClaimSpec;
  readonly status?: {
    readonly allocation?: RawAllocation;
    readonly reservedFor?: readonly Reservation[];
    readonly devices?: readonly DeviceStatus[];
  };
}

export interface StoredClaim {
  /** `namespace/name`. */
  readonly key: string;
  readonly uid: string;
  readonly resourceVersion: string;
  /** The UID of its controller. */
  readonly owner: string | undefined;
  /** Whether Allot made it, for the extended resources of its owner. */
  readonly isOwn: boolean;
  readonly isTerminating: boolean;
  readonly finalizers: readonly string[];
  readonly spec: Claim;
  readonly allocation: RawAllocation | undefined;
  readonly reservedFor: readonly Reservation[];
  readonly devices: readonly DeviceStatus[];
}

export function claimOf({ metadata = {}, spec = {}, status = {} }: RawResourceClaim): StoredClaim {
  const { namespace = '', name = '', uid = '', resourceVersion = '' } = metadata;
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return {
    key: `${namespace}/${name}`,
    uid,
    resourceVersion,
    owner: owner?.uid,
    isOwn: owner !== undefined && name.includes(EXTENDED_INFIX) && name === extendedClaimName(owner.name, owner.uid),
    isTerminating: metadata.deletionTimestamp !== undefined,
    finalizers: metadata.finalizers ?? NONE,
    spec: readClaim(name, spec),
    allocation: status.allocation,
    reservedFor: status.reservedFor ?? NONE,
    devices: status.devices ?? NONE,
  };
}

/** One entry of a pod's `resourceClaims`. */
export interface ClaimUse {
  readonly name: string;
  /** Undefined until the controller manager has made the claim from its template. */
  readonly key: string | undefined;
  readonly isGenerated: boolean;
}

export function claimUsesOf({ metadata, spec, status }: RawPod): readonly ClaimUse[] {
  const keyOf = (name: string | undefined): string | undefined => name && `${metadata?.namespace ?? ''}/${name}`;
  const uses = spec?.resourceClaims?.flatMap(({ name, resourceClaimName }) => {
    if (resourceClaimName !== undefined) return { name, key: keyOf(resourceClaimName), isGenerated: false };
    const made = status?.resourceClaimStatuses?.find((each) => each.name === name);
    // An entry without a claim's name says that none is needed.
    if (made !== undefined && made.resourceClaimName === undefined) return [];
    return { name, key: keyOf(made?.resourceClaimName), isGenerated: true };
  });
  return uses ?? NONE;
}

/** What a pod's containers request of extended resources, which either a device plugin or a class may serve. */
export interface ExtendedRequests {
  readonly names: readonly string[];
  /** Of `nvidia.com/gpu`. */
  readonly gpus: number;
  readonly pod: Pick<RawPodSpec, 'containers' | 'initContainers'>;
}

type Container = RawPodSpec['containers'][number];

const isExtendedResource = (name: string): boolean => name.includes('/');

function requestsExtended({ resources }: Container): boolean {
  for (const name in resources?.requests) if (isExtendedResource(name)) return true;
  return false;
}

/** The extended resources of which there is more than none. */
export function extendedAmong(quantities: Readonly<Record<string, string>> = {}): [name: string, amount: string][] {
  return Object.entries(quantities).filter(([name, text]) => isExtendedResource(name) && Boolean(readQuantity(text)));
}

/** Alike pods share what is read of them. */
export class ExtendedReader {
  readonly #sizes = new Sizes();
  readonly #known = new Interner<ExtendedRequests | null>();

  read(spec: RawPodSpec): ExtendedRequests | undefined {
    const { containers, initContainers = NONE } = spec;
    if (!containers.some(requestsExtended) && !initContainers.some(requestsExtended)) return undefined;
    const parts = [...initContainers, ...containers].map((each) => [
      each.name,
      each.restartPolicy,
      each.resources?.requests,
    ]);
    const key = JSON.stringify([initContainers.length, parts]);
    return this.#known.get(key, () => extendedRequestsOf(spec, this.#sizes) ?? null) ?? undefined;
  }
}

function extendedRequestsOf(spec: RawPodSpec, sizes: Sizes): ExtendedRequests | undefined {
  const cut = ({ name, restartPolicy, resources }: Container): Container => ({
    name,
    restartPolicy,
    resources: { requests: Object.fromEntries(extendedAmong(resources?.requests)) },
  });
  const pod = { containers: spec.containers.map(cut), initContainers: spec.initContainers?.map(cut) };
  const all = [...(pod.initContainers ?? []), ...pod.containers];
  const names = [...new Set(all.flatMap(({ resources }) => Object.keys(resources?.requests ?? {})))];
  return names.length === 0 ? undefined : { names, gpus: sizes.ofPod({ spec: pod } as object)[GPU] ?? 0, pod };
}

/** Always the same for a pod, so that a retry or another leader cannot make the claim twice. */
export function extendedClaimName(pod: string, uid: string): string {
  const stem = pod.slice(0, 200).replace(/[.-]+$/, '');
  return `${stem}${EXTENDED_INFIX}${createHash('sha256').update(uid).digest('hex').slice(0, 8)}`;
}
