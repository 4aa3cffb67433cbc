// What an hour of a resource costs, in the units of `hours.ts` and in any one currency.
import { GPU } from './gpus.js';
import { amountIn, toHours } from './hours.js';
import { isModelType } from './models.js';
import type { Totals } from './quantity.js';

export type Prices = ReadonlyMap<string, number>;

export const MOST_PRICES = 64;
export const PRICE_FORM = 'a number such as 2.50, with no currency sign or comma, up to 999999999999';

export function parsePrice(text: string): number | undefined {
  const price = /^(\d{1,12}(\.\d{0,30})?|\.\d{1,30})(e[-+]?\d{1,2})?$/i.test(text) ? Number(text) : NaN;
  return price < 1e12 ? price : undefined;
}

/** Of amounts times milliseconds. A GPU-hour has one price: that of its model, or failing that the one for all GPUs. */
export function costOf(used: Totals, prices: Prices): number {
  const pricedModels = Object.keys(used).filter((type) => isModelType(type) && prices.has(type));
  return Object.keys(used).reduce((cost, type) => {
    const held = type === GPU ? gpuTimeBeyond(used, pricedModels) : amountIn(used, type);
    return cost + toHours(type, held) * (prices.get(type) ?? 0);
  }, 0);
}

/** The types of which `costOf` leaves something out. */
export function unpricedIn(used: Totals, prices: Prices): string[] {
  const hasUnknownModel = gpuTimeBeyond(used, Object.keys(used).filter(isModelType)) > 0;
  return Object.keys(used).filter(
    (type) => !prices.has(type) && (isModelType(type) ? !prices.has(GPU) : type !== GPU || hasUnknownModel),
  );
}

function gpuTimeBeyond(used: Totals, modelTypes: readonly string[]): number {
  const rest = modelTypes.reduce((left, type) => left - amountIn(used, type), amountIn(used, GPU));
  // Each sum was rounded to a millisecond on its own, so with several models the parts may miss the whole by that much.
  return rest < modelTypes.length ? 0 : rest;
}
