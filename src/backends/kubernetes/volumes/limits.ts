// How many volumes a CSI driver can attach to a node.
import { MultiMap } from '../filters/collections.js';
import type { Watcher } from '../filters/wakeups.js';
import type { NamedNode } from '../filters/selectors.js';
import { watchClaims } from './checks.js';
import type { Disk } from './drivers.js';
import type { PodVolumes } from './model.js';
import { SETUP, type Storage } from './storage.js';

export function limitRefusal(
  storage: Storage,
  volumes: PodVolumes,
  watcher: Watcher,
  { name }: NamedNode,
): string | undefined {
  const limits = storage.limits.get(name);
  const wanted = limits === undefined ? [] : disksOf(storage, volumes).filter(({ driver }) => limits.has(driver));
  if (limits === undefined || wanted.length === 0) return undefined;
  const used = usedOn(storage, name);
  const lingering = lingeringOn(storage, name, used);
  for (const { driver, id } of wanted) {
    if (used.get(driver).has(id)) continue;
    used.add(driver, id);
    if (used.get(driver).size + lingering.get(driver).size <= (limits.get(driver) ?? Infinity)) continue;
    watchClaims(storage, volumes.claims, watcher);
    for (const disk of volumes.disks) watcher.watch(disk.id);
    watcher.watch(SETUP);
    return 'no more volumes can be attached';
  }
  return undefined;
}

/** The ids of disks, by driver. */
type Disks = MultiMap<string, string>;

function usedOn(storage: Storage, node: string): Disks {
  const used: Disks = new MultiMap();
  for (const volumes of storage.usedOn.get(node)) {
    for (const { driver, id } of disksOf(storage, volumes)) used.add(driver, id);
  }
  return used;
}

/** An attachment can outlast its pod. As in kube-scheduler, it counts even against a pod that wants the same volume. */
function lingeringOn(storage: Storage, node: string, used: Disks): Disks {
  const lingering: Disks = new MultiMap();
  for (const { driver, volume } of storage.attachments.get(node)) {
    const id = storage.volumes.get(volume)?.disk?.id ?? volume;
    if (!used.get(driver).has(id)) lingering.add(driver, id);
  }
  return lingering;
}

function disksOf(storage: Storage, { claims, disks }: PodVolumes): Disk[] {
  return [...disks, ...claims.flatMap(({ key }) => diskBehind(storage, key) ?? [])];
}

/** A claim without a volume stands for the one that its class will make. */
function diskBehind({ claims, volumes, classes }: Storage, key: string): Disk | undefined {
  const claim = claims.get(key);
  const volume = volumes.get(claim?.volumeName ?? '');
  if (claim === undefined || volume !== undefined) return volume?.disk;
  const driver = classes.get(claim.className)?.driver;
  return driver === undefined ? undefined : { driver, id: key };
}
