// The least that claims could be charged, before a node is chosen. It reads the kinds of device, and no device.
import { LruMap } from 'toad-cache';
import { WHOLE_GPU } from '../../../../resources/gpus.js';
import { portionsOf, shareOf } from './capacity.js';
import { judge } from './cel/selector.js';
import { errorIn, leastCountOf, MOST_DEVICES, selectorsOf, type Alternative, type Claim } from './claim.js';
import { GPU_CLASSES } from './device.js';
import type { Inventory } from './inventory.js';
import { Meter, OUT_OF_STEPS } from './meter.js';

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

/** One way to meet a request: with GPUs, counted in thousandths, or with other devices of a class. */
type Way = { readonly amount: number } & (
  | { readonly className: string; readonly productName?: undefined }
  | { readonly className?: undefined; readonly productName: string | undefined }
);

const MOST_STEPS = 1_000_000;
const MOST_ANSWERS = 10_000;
const NOTHING: LeastCost = { gpus: 0, byClass: {}, productNames: undefined, error: undefined };

const answers = new WeakMap<Inventory, LruMap<LeastCost>>();

/** No allocation of the claims costs less, while the inventory's `revision` stays as it is. */
export function leastCost(inventory: Inventory, claims: readonly Claim[]): LeastCost {
  const known = answers.get(inventory) ?? new LruMap<LeastCost>(MOST_ANSWERS);
  answers.set(inventory, known);
  const key = [inventory.revision, ...claims.map((claim) => claim.key)].join();
  const cost = known.get(key) ?? compute(inventory, claims);
  // An error names a claim, and so is not the same for all that have its spec.
  if (cost.error === undefined) known.set(key, cost);
  return cost;
}

function compute(inventory: Inventory, claims: readonly Claim[]): LeastCost {
  const meter = new Meter(MOST_STEPS);
  try {
    const error = errorIn(inventory, claims, meter);
    if (error !== undefined) return { ...NOTHING, error };
    const charged = claims.flatMap(({ requests }) => requests).filter(([first]) => first?.isAdmin === false);
    return sum(
      charged.map((all) => {
        const alternatives = all.filter((one) => leastCountOf(one) <= MOST_DEVICES);
        const ways = alternatives.flatMap((alternative) => waysOf(inventory, alternative, meter));
        return ways.length > 0 ? ways : alternatives.map(presumedWay);
      }),
    );
  } catch (error) {
    if (error === OUT_OF_STEPS) return NOTHING;
    throw error;
  }
}

function waysOf(inventory: Inventory, alternative: Alternative, meter: Meter): Way[] {
  const [selectors, count] = [selectorsOf(inventory, alternative), leastCountOf(alternative)];
  return [...inventory.kinds()].flatMap(({ subject }): Way[] => {
    meter.spend(20);
    if (selectors.some((selector) => judge(selector, subject, meter) === false)) return [];
    const portions = portionsOf(alternative.capacity, subject);
    if (portions === undefined) return [];
    if (!subject.isGpu) return [{ className: alternative.className, amount: count }];
    return [
      { productName: subject.productName, amount: count * (subject.isShareable ? shareOf(portions) : WHOLE_GPU) },
    ];
  });
}

/** No device could serve it yet, but it should still show as demand. */
function presumedWay(alternative: Alternative): Way {
  const { className } = alternative;
  const count = leastCountOf(alternative);
  return GPU_CLASSES.has(className)
    ? { productName: undefined, amount: count * WHOLE_GPU }
    : { className, amount: count };
}

function sum(requests: readonly (readonly Way[])[]): LeastCost {
  /** GPUs are under undefined. */
  const totals = new Map<string | undefined, number>();
  for (const ways of requests) {
    const className = ways[0]?.className;
    // A request that could be charged in either of two resources may cost nothing in each.
    if (ways.some((way) => way.className !== className)) continue;
    const least = ways.reduce((lowest, { amount }) => Math.min(lowest, amount), Infinity);
    totals.set(className, (totals.get(className) ?? 0) + least);
  }
  const names = [...new Set(requests.flat().flatMap((way) => (way.className === undefined ? [way.productName] : [])))];
  return {
    gpus: (totals.get(undefined) ?? 0) / WHOLE_GPU,
    byClass: Object.fromEntries([...totals].filter((entry): entry is [string, number] => entry[0] !== undefined)),
    productNames: names.length > 0 && names.every((name) => name !== undefined) ? names.sort() : undefined,
    error: undefined,
  };
}
