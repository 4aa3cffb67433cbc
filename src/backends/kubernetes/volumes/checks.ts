// The filters that read a pod's claims.
import type { Watcher } from '../filters/wakeups.js';
import { namesNodes, type NamedNode } from '../filters/selectors.js';
import { chooseVolumes, reaches } from './matching.js';
import type { Claim, ClaimUse, PodVolumes, Volume } from './model.js';
import { SETUP, type Storage } from './storage.js';

/** What is wrong with a claim, whatever the node. */
export function claimRefusal(storage: Storage, { claims }: PodVolumes, watcher: Watcher): string | undefined {
  for (const use of claims) {
    const fault = faultOf(storage, use);
    if (fault === undefined) continue;
    watchClaims(storage, [use], watcher);
    return `claim ${use.name} ${fault}`;
  }
  return undefined;
}

export function faultOf(storage: Storage, { key, owner }: ClaimUse): string | undefined {
  const claim = storage.claims.get(key);
  if (claim === undefined) return 'does not exist';
  if (claim.isTerminating) return 'is being deleted';
  if (owner !== undefined && owner !== claim.owner) return 'was not made for this pod';
  if (claim.isLost || (claim.isBound && boundVolumeOf(storage, claim) === undefined)) return 'has no volume';
  if (claim.isBound) return undefined;
  const storageClass = storage.classes.get(claim.className);
  if (claim.volumeName !== undefined || claim.className === '') return 'is not bound yet';
  if (storageClass === undefined) return `needs storage class ${claim.className}, which does not exist`;
  return storageClass.waitsForPod ? undefined : 'is not bound yet';
}

export function boundVolumeOf(storage: Storage, claim: Claim | undefined): Volume | undefined {
  return claim?.isBound === true ? storage.volumes.get(claim.volumeName ?? '') : undefined;
}

export function sharingRefusal(storage: Storage, { claims }: PodVolumes, watcher: Watcher): string | undefined {
  for (const { key, name } of claims) {
    if (!storage.users.has(key) || storage.claims.get(key)?.accessModes.includes('ReadWriteOncePod') !== true) continue;
    watcher.watch(key);
    return `another pod uses the ReadWriteOncePod claim ${name}`;
  }
  return undefined;
}

/** For claims that have no fault. */
export function volumeRefusal(
  storage: Storage,
  volumes: PodVolumes,
  watcher: Watcher,
  node: NamedNode,
): string | undefined {
  const isOutOfReach = volumes.claims.some(({ key }) => {
    const volume = boundVolumeOf(storage, storage.claims.get(key));
    return volume !== undefined && !reaches(volume, node);
  });
  if (!isOutOfReach && chooseVolumes(storage, volumes, node) !== undefined) return undefined;
  watchClaims(storage, volumes.claims, watcher);
  return isOutOfReach ? 'its volume cannot be reached from there' : 'no volume can be found or made there';
}

/** Whether a claim keeps the pod to nodes that it names, as a local disk does. */
export function isTiedToNodes(storage: Storage, { claims }: PodVolumes, watcher: Watcher): boolean {
  const tied = claims.filter(({ key }) => {
    const claim = storage.claims.get(key);
    if (claim?.isBound === true) return namesNodes(boundVolumeOf(storage, claim)?.nodes);
    return claim !== undefined && storage.selectedNodeOf(claim) !== undefined;
  });
  watchClaims(storage, tied, watcher);
  return tied.length > 0;
}

export function watchClaims(storage: Storage, claims: readonly ClaimUse[], watcher: Watcher): void {
  for (const { key } of claims) {
    const claim = storage.claims.get(key);
    watcher.watch(key);
    if (claim === undefined) continue;
    const volume = claim.volumeName ?? storage.choices.get(key)?.choice.volume;
    if (volume !== undefined) watcher.watch(volume);
    if (claim.isBound) continue;
    if (claim.selectedNode !== undefined) watcher.watch(claim.selectedNode);
    watcher.watch(claim.className);
    watcher.watch(SETUP);
  }
}
