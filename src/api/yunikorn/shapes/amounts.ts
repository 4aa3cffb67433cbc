// YuniKorn's amounts are 64-bit integers, so a share of a GPU is rounded: up where it is used or asked for, and down
// where it is room. Sums and percentages are worked out before that.
import { percentOf } from '../../../diagnostics/utilization.js';
import { toSteps, type Amount } from '../../../resources/gpus.js';
import { amountNamed } from '../../../resources/limit.js';
import type { Amounts, Totals } from '../../../resources/quantity.js';

export const roundedUp = (used: Totals): Totals => rounded(used, Math.ceil);
export const roundedDown = (room: Totals): Totals => rounded(room, Math.floor);

function rounded(totals: Totals, round: (amount: number) => number): Totals {
  let whole = totals;
  for (const type in totals) {
    const amount = totals[type];
    if (typeof amount === 'number' && !Number.isInteger(amount)) whole = { ...whole, [type]: round(amount) };
  }
  return whole;
}

/** Undefined for a total of zero. */
export function percentage(type: string, used: Amount, total: bigint): number | undefined {
  return total > 0n ? percentOf(toSteps(type, used), toSteps(type, total)) : undefined;
}

/** For each type that is both used and in the total. */
export function percentages(used: Totals, total: Amounts): Record<string, number> {
  return Object.fromEntries(
    Object.entries(used).flatMap(([type, amount]) => {
      const percent = percentage(type, amount, amountNamed(total, type) ?? 0n);
      return percent === undefined ? [] : [[type, percent]];
    }),
  );
}

/** The whole room left under a max, or that in `above` where it is less. A type that neither names is unbounded. */
export function headroom(max: Amounts, used: Totals, above: Amounts): Amounts {
  const taken = roundedUp(used);
  const rooms = Object.entries(max).map(([type, most]) => {
    const room = most - BigInt(amountNamed(taken, type) ?? 0n);
    const other = amountNamed(above, type) ?? room;
    return [type, other < room ? other : room] as const;
  });
  return { ...above, ...Object.fromEntries(rooms) };
}
