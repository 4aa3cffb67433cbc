// A pod may ask for a plain resource, such as `nvidia.com/gpu`, that a device class serves. The scheduler then makes its claim.
import { readQuantity } from '../../cluster/quantity.js';
import type { RawPodSpec } from '../../filters/raw.js';
import type { Inventory } from './inventory.js';
import type { RawClaimSpec } from './raw.js';

export interface ExtendedClaim {
  readonly spec: RawClaimSpec;
  /** For the pod's `status.extendedResourceClaimStatus`. */
  readonly requestMappings: readonly { containerName: string; resourceName: string; requestName: string }[];
}

/** The claim for those of a pod's extended resources that a class serves and the node does not. Undefined if none. */
export function extendedClaim(
  inventory: Inventory,
  { initContainers = [], containers }: Pick<RawPodSpec, 'containers' | 'initContainers'>,
  nodeHas: (resource: string) => boolean,
): ExtendedClaim | undefined {
  const wanted = [...initContainers, ...containers].flatMap(({ name: containerName, resources }, container) => {
    const requests = resources?.requests ?? {};
    return Object.keys(requests)
      .sort()
      .flatMap((resourceName, at) => {
        const deviceClassName = inventory.classOfResource(resourceName);
        const count = Number(readQuantity(requests[resourceName] ?? '0') ?? 0n);
        if (deviceClassName === undefined || count <= 0 || nodeHas(resourceName)) return [];
        const mapping = { containerName, resourceName, requestName: `container-${container}-request-${at}` };
        return [{ mapping, exactly: { deviceClassName, allocationMode: 'ExactCount', count } }];
      });
  });
  if (wanted.length === 0) return undefined;
  return {
    spec: { devices: { requests: wanted.map(({ mapping, exactly }) => ({ name: mapping.requestName, exactly })) } },
    requestMappings: wanted.map(({ mapping }) => mapping),
  };
}
