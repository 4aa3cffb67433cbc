import { GPU, type Amount } from '../../resources/gpus.js';
import { hourUnitOf, toHours } from '../../resources/hours.js';
import { modelSuffixOf, withoutModels } from '../../resources/models.js';
import type { Totals } from '../../resources/quantity.js';
import { inUsualOrder } from '../../resources/usual-names.js';
import { formatAmounts } from '../terminal/format.js';

const usual = new Intl.NumberFormat('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const small = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 2 });

/** To two decimals, but nothing that was used shows as zero. */
export function formatFigure(value: number): string {
  return value > 0 && value < 0.01 ? small.format(value) : usual.format(value);
}

/** Every pod has one `pods`, which tells a reader nothing. */
export function typesToShow(types: readonly string[]): string[] {
  return inUsualOrder(types).filter((type) => type !== 'pods');
}

/** `vcore=1.50,memory=12.00`, from amounts times milliseconds. */
export function formatHours(held: Totals): string {
  return formatAmounts(withoutPods(held), figureOfHours) || '-';
}

/** `1.50 vcore hours, 12.00 memory GiB-hours, 0.25 nvidia.com/gpu hours (h100)`. */
export function describeHours(held: Totals): string | null {
  const models = modelSuffixOf(held, (amount) => figureOfHours(GPU, amount));
  const parts = typesToShow(Object.keys(withoutModels(held))).map(
    (type) => `${figureOfHours(type, held[type] ?? 0)} ${type} ${hourUnitOf(type)}${type === GPU ? models : ''}`,
  );
  return parts.join(', ') || null;
}

export function figureOfHours(type: string, held: Amount): string {
  return formatFigure(toHours(type, held));
}

export function withoutPods(amounts: Totals): Totals {
  return Object.fromEntries(Object.entries(amounts).filter(([type]) => type !== 'pods'));
}
