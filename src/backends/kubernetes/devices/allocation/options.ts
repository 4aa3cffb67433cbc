// The devices of one node that each alternative of a claim might have, before any is chosen.
import { isTolerated } from '../../filters/node-rules.js';
import { portionsOf, type Portion } from './capacity.js';
import { judgeAll } from './cel/selector.js';
import { appliesTo, selectorError, selectorsOf, type Alternative, type Claim, type Constraint } from './claim.js';
import type { Device, Kind } from './device.js';
import type { Inventory } from './inventory.js';
import type { Meter } from './meter.js';
import type { Tally } from './tally.js';

/** Lower goes first, and undefined forbids the device. Requests for admin access ignore it. */
export type Preference = (device: Device) => number | undefined;

export interface Candidate {
  readonly device: Device;
  readonly portions: readonly Portion[];
  /** A selector fails on the device. As in kube-scheduler, that matters only if the search gets as far as it. */
  readonly error: string | undefined;
}

export interface Option {
  readonly alternative: Alternative;
  readonly constraints: readonly Constraint[];
  /** Best first. */
  readonly candidates: readonly Candidate[];
  readonly count: number;
  /** The first of its candidates' errors. */
  readonly error: string | undefined;
  /** Why it cannot be met, whatever the other requests get. */
  readonly refusal: string | undefined;
}

export interface Setting {
  readonly inventory: Inventory;
  readonly devices: readonly Device[];
  readonly ranks: ReadonlyMap<Device, number | undefined> | undefined;
  readonly tally: Tally;
  readonly meter: Meter;
}

export function optionOf(claim: Claim, alternative: Alternative, setting: Setting): Option {
  const { inventory, devices, tally, meter } = setting;
  const { className, isAdmin, tolerations } = alternative;
  const ranks = isAdmin ? undefined : setting.ranks;
  const isAll = alternative.count === 'all';
  const selectors = selectorsOf(inventory, alternative);
  const portionsByKind = new Map<Kind, Portion[] | undefined>();
  const candidates: Candidate[] = [];
  /** How many devices have passed each test in turn. */
  const passed = { selected: 0, large: 0, tolerated: 0, free: 0 };
  let error: string | undefined;
  meter.spend(10 + devices.length * 3 + claim.constraints.length);
  for (const device of devices) {
    const verdict = judgeAll(selectors, device, meter);
    if (verdict === false) continue;
    if (verdict !== true) {
      if (!isAll && !tally.isOpen(device, claim, isAdmin)) continue;
      const own = `${selectorError(claim, alternative, verdict.error)} (on a device of ${device.driver})`;
      candidates.push({ device, portions: [], error: own });
      error ??= own;
      continue;
    }
    passed.selected++;
    if (!portionsByKind.has(device.kind)) {
      meter.spend(device.isShareable ? 100 : 1);
      portionsByKind.set(device.kind, portionsOf(alternative.capacity, device));
    }
    const portions = portionsByKind.get(device.kind);
    // `All` leaves out the devices that have too little capacity left.
    if (portions === undefined || (isAll && !tally.hasRoom(device, portions))) continue;
    passed.large++;
    if (!device.taints.every((taint) => isTolerated(taint, tolerations))) continue;
    passed.tolerated++;
    const candidate = { device, portions, error: undefined };
    if (!tally.admits(candidate, claim, isAdmin)) continue;
    passed.free++;
    if (ranks === undefined || ranks.get(device) !== undefined) candidates.push(candidate);
  }
  if (ranks !== undefined) candidates.sort((a, b) => (ranks.get(a.device) ?? 0) - (ranks.get(b.device) ?? 0));

  const count = alternative.count === 'all' ? Math.max(passed.large, 1) : alternative.count;
  const refusal = ((): string | undefined => {
    if (error !== undefined || candidates.length >= count) return undefined;
    const few = (found: number): string => `${found === 0 ? 'no' : 'too few'} ${className} devices`;
    if (passed.selected < count) return `${few(passed.selected)}${alternative.selectors.length > 0 ? ' match' : ''}`;
    if (passed.large < count) return `${few(passed.large)} have the capacity asked for`;
    if (passed.tolerated < count) return `${className} devices have an untolerated taint`;
    if (passed.free < count) return `${few(passed.free)} are free`;
    return `${few(candidates.length)} that are free may be given out`;
  })();
  const constraints = claim.constraints.filter(({ requests }) => appliesTo(requests, alternative));
  return { alternative, constraints, candidates, count, error, refusal };
}
