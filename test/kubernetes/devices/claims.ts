// Pods with claims, and what must be true of a cluster's claims whenever it is at rest.
import type { ResourceV1ResourceClaim } from '@kubernetes/client-node';
import { expect } from 'vitest';
import { apiVersion, exactly } from '../allocation/manifests.js';
import { eventually, type Cluster } from '../support/index.js';

export const FINALIZER = 'resource.kubernetes.io/delete-protection';

export const oneGpu = (more?: object) => ({ requests: [exactly('gpu', more)] });

export function template(name: string, devices: object) {
  const metadata = { name, namespace: 'default' };
  return { apiVersion, kind: 'ResourceClaimTemplate', metadata, spec: { spec: { devices } } };
}

export const byClaim = (name: string) => ({ spec: { resourceClaims: [{ name: 'gpu', resourceClaimName: name }] } });

export const byTemplate = (name: string) => ({
  spec: { resourceClaims: [{ name: 'gpu', resourceClaimTemplateName: name }] },
});

export const claimsIn = (cluster: Cluster) => cluster.list<ResourceV1ResourceClaim>(apiVersion, 'ResourceClaim');

export const devicesOf = ({ status }): string[] =>
  status?.allocation?.devices.results.map(({ pool, device }) => `${pool}/${device}`) ?? [];

/** No whole device is in two claims, and the claims that are allocated are just those of the pods that are bound. */
export function expectSoundClaims(cluster: Cluster): Promise<void> {
  return eventually(async () => {
    const allocated = (await claimsIn(cluster)).filter(({ status }) => status?.allocation);
    const whole = allocated.filter(({ status }) => !status.allocation.devices.results[0].shareID).flatMap(devicesOf);
    expect(whole).toEqual([...new Set(whole)]);
    const reserved = allocated.flatMap(({ status: { allocation, reservedFor = [{ name: 'nobody' }] } }) =>
      reservedFor.map(({ name }) => `${name} on ${allocation.devices.results[0].pool}`),
    );
    const bound = (await cluster.pods())
      .filter(({ spec, status }) => spec?.nodeName && (spec.resourceClaims ?? status?.extendedResourceClaimStatus))
      .filter(({ status }) => status?.phase !== 'Succeeded')
      .map(({ metadata, spec }) => `${metadata?.name} on ${spec?.nodeName}`);
    expect(reserved.sort()).toEqual(bound.sort());
  });
}
