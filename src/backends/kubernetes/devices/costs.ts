// What a pod's claims count as in its queue: at the least while it waits, and exactly once it has its devices.
import type { DeviceShare } from '../../../engine/index.js';
import { GPU, WHOLE_GPU } from '../../../resources/gpus.js';
import type { Resources } from '../../../resources/quantity.js';
import { extendedClaim, holdingsOf, leastCost, readClaim } from './allocation/index.js';
import type { Holding, Inventory } from './allocation/index.js';
import type { ClaimState, Consumer } from './claims.js';
import { CLASS_RESOURCE_PREFIX } from './model.js';

export interface Cost {
  readonly devices: readonly DeviceShare[];
  /** Devices other than GPUs, by class. */
  readonly resources: Resources;
}

export interface LeastRequest {
  readonly resources: Resources;
  /** The cards that could serve, if they are known. */
  readonly productNames: readonly string[] | undefined;
}

const stepsOf = (share: number): number => Math.round(share * WHOLE_GPU);

/** For whole amounts. */
export function plus(...parts: readonly Resources[]): Record<string, number> {
  const sums = new Map<string, number>();
  for (const [name, amount] of parts.flatMap((part) => Object.entries(part)))
    sums.set(name, (sums.get(name) ?? 0) + amount);
  return Object.fromEntries(sums);
}

export function costOf(holdings: readonly Holding[]): Cost {
  const steps = new Map<string, number>();
  const byClass = new Map<string, number>();
  for (const { id, isGpu, className, share } of holdings) {
    if (isGpu) steps.set(id, Math.min(WHOLE_GPU, (steps.get(id) ?? 0) + stepsOf(share)));
    else byClass.set(className, (byClass.get(className) ?? 0) + 1);
  }
  const devices = Array.from(steps, ([id, sum]) => ({ id, share: sum / WHOLE_GPU }));
  return { devices, resources: Object.fromEntries(byClass) };
}

export function holdingsIn(inventory: Inventory, claims: readonly ClaimState[]): Holding[] {
  return claims.flatMap(({ allocated }) =>
    allocated ? holdingsOf(inventory, allocated.spec, allocated.allocation) : [],
  );
}

/** A request for `deviceclass.resource.kubernetes.io/CLASS` is a claim by another name, and counts as that claim. */
export function withoutClassRequests(inventory: Inventory, resources: Resources): Resources {
  const isClaim = (name: string): boolean =>
    name.startsWith(CLASS_RESOURCE_PREFIX) && inventory.classOfResource(name) !== undefined;
  if (!Object.keys(resources).some(isClaim)) return resources;
  return Object.fromEntries(Object.entries(resources).filter(([name]) => !isClaim(name)));
}

/** A claim that other pods use too may cost this one nothing. */
export function leastRequestOf(inventory: Inventory, consumer: Consumer, own: Resources): LeastRequest {
  const { uses, extended } = consumer;
  const sole = consumer.claims.filter(
    ({ key, consumers }) => consumers.size === 1 && uses.some((use) => use.key === key),
  );
  const pending = sole.flatMap(({ stored }) => (stored === undefined || stored.allocation ? [] : stored.spec));
  const rest = withoutClassRequests(inventory, own);
  const byClassName = rest !== own && extended && extendedClaim(inventory, extended.pod, (name) => name in rest);
  if (byClassName) pending.push(readClaim('', byClassName.spec));
  if (sole.length + pending.length === 0) return { resources: rest, productNames: undefined };

  const least = leastCost(inventory, pending);
  const allocated = sole.filter(({ stored }) => stored?.allocation !== undefined);
  const held = costOf(holdingsIn(inventory, allocated));
  const resources = plus(rest, least.byClass, held.resources);
  const parts = [rest[GPU] ?? 0, least.gpus, ...held.devices.map(({ share }) => share)];
  const gpus = parts.reduce((sum, part) => sum + stepsOf(part), 0) / WHOLE_GPU;
  // The engine takes whole GPUs, or a share of one.
  if (gpus > 0) resources[GPU] = gpus < 1 ? gpus : Math.floor(gpus);
  const isKnown = gpus === least.gpus && Boolean(least.productNames?.length);
  return { resources, productNames: isKnown ? least.productNames : undefined };
}
