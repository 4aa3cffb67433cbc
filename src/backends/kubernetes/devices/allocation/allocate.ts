import type { NamedNode } from '../../filters/selectors.js';
import { errorIn, MOST_DEVICES, type Claim } from './claim.js';
import type { Device } from './device.js';
import type { Inventory } from './inventory.js';
import { Meter, OUT_OF_STEPS } from './meter.js';
import { optionOf, type Preference, type Setting } from './options.js';
import type { RawAllocation } from './raw.js';
import { allocationOf, holdingsOf, type Holding } from './result.js';
import { Search, SelectorFailure, type Need } from './search.js';
import { Tally } from './tally.js';
import type { Usage } from './usage.js';

export interface Allocated {
  readonly allocation: RawAllocation;
  readonly holdings: readonly Holding[];
}

export type Outcome =
  /** In the order of the claims. */
  | { readonly kind: 'allocated'; readonly claims: readonly Allocated[] }
  /** Of this node, for now. The reason names no node or claim, so that alike refusals can be counted together. */
  | { readonly kind: 'refused'; readonly reason: string }
  /** The claims are at fault: a class is missing, a selector fails, or something in them is unknown. */
  | { readonly kind: 'error'; readonly reason: string };

/**
 * A limit for each node alone would let a costly claim take that much on each of thousands. So a claim has one reserve of
 * steps, and each node that it is tried on adds what an ordinary claim needs there. A claim that has spent its reserve
 * on crowded nodes is still allocated on one where that is easy.
 */
const RESERVE = 1_000_000;
const STEPS_PER_NODE = 1000;
const STEPS_PER_DEVICE = 300;
const meters = new WeakMap<Claim, Meter>();

/** Solves the claims together. It changes neither the inventory nor the usage: add what is to be kept to the usage. */
export function allocate(
  inventory: Inventory,
  claims: readonly Claim[],
  node: NamedNode,
  usage: Usage,
  preference?: Preference,
): Outcome {
  const [first] = claims;
  if (first === undefined) return { kind: 'allocated', claims: [] };
  const devices = inventory.devicesOf(node);
  const meter = meters.get(first) ?? new Meter(RESERVE);
  meters.set(first, meter);
  meter.left = Math.min(RESERVE, meter.left + STEPS_PER_NODE + STEPS_PER_DEVICE * devices.length);
  const ranks =
    preference && new Map(devices.map((device): [Device, number | undefined] => [device, preference(device)]));
  try {
    // The search tells claims and constraints apart by identity, and a pod's two claims may have been read as one.
    const copies = claims.map((one) => ({ ...one, constraints: one.constraints.map((rule) => ({ ...rule })) }));
    return solve(copies, node, { inventory, devices, ranks, tally: new Tally(usage, meter), meter });
  } catch (error) {
    if (error instanceof SelectorFailure) return { kind: 'error', reason: error.message };
    if (error === OUT_OF_STEPS) return refused('the search for devices took too long');
    throw error;
  }
}

function refused(reason: string): Outcome {
  return { kind: 'refused', reason };
}

function solve(claims: readonly Claim[], node: NamedNode, setting: Setting): Outcome {
  const { inventory, tally, meter } = setting;
  const error = errorIn(inventory, claims, meter);
  if (error !== undefined) return { kind: 'error', reason: error };
  const brokenPool = (): string | undefined => {
    const pool = inventory.brokenPoolOf(node);
    return pool && `a pool of ${pool.driver} devices is ${pool.problem ?? ''}`;
  };

  const needs: Need[] = [];
  for (const claim of claims) {
    for (const alternatives of claim.requests) {
      const options = alternatives.map((alternative) => optionOf(claim, alternative, setting));
      for (const option of options.filter(({ alternative }) => alternative.count === 'all')) {
        if (option.error !== undefined) return { kind: 'error', reason: option.error };
        // Nobody can say what all the devices are.
        const reason = brokenPool();
        if (reason !== undefined) return refused(reason);
      }
      const refusals = options.flatMap(({ refusal }) => refusal ?? []);
      if (refusals.length === options.length) {
        const earlier = needs.flatMap((need) => need.options).find((option) => option.error !== undefined)?.error;
        if (earlier !== undefined) return { kind: 'error', reason: earlier };
        const reasons = new Set([...refusals, brokenPool()]);
        return refused([...reasons].filter((reason) => reason !== undefined).join(', and '));
      }
      needs.push({ claim, options });
    }
  }

  const search = new Search(needs, tally, meter);
  if (!search.run()) return refused(failureOf(search));
  const allocated = claims.map((claim) => {
    const choices = search.choices.filter((choice) => choice.claim === claim);
    const allocation = allocationOf(inventory, claim, choices, node.name);
    return { allocation, holdings: holdingsOf(inventory, claim, allocation) };
  });
  return { kind: 'allocated', claims: allocated };
}

function failureOf({ unmet, wasTooLarge }: Search): string {
  if (unmet !== undefined)
    return `too few free devices have ${unmet.kind === 'match' ? 'the same' : 'a different'} ${unmet.attribute}`;
  return wasTooLarge
    ? `a claim would hold more than ${MOST_DEVICES} devices`
    : 'too few devices are free for all the requests together';
}
