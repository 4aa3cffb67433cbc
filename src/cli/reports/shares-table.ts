import type { Share } from '../../api/native/types.js';
import { percentOf, spanOf } from '../../diagnostics/wording/units.js';
import { formatAmount, formatAmounts, shorten } from '../terminal/format.js';
import { table } from '../terminal/table.js';
import { withoutPods } from './amounts.js';

const HEADINGS = ['IN QUEUE', 'WHO', 'SHARE', 'OF', 'MEAN USE', 'HOLDS NOW', 'HALF-LIFE'];
const LONGEST_NAME = 64;
const NONE = 'No shares to show. A user or queue has one once it has run under allot.fairshare.halflife.';

export function shareLines(shares: readonly Share[]): string[] {
  if (shares.length === 0) return [NONE];
  const hasPartitions = new Set(shares.map(({ partition }) => partition)).size > 1;
  const contestOf = ({ partition, queue }: Share): string => (hasPartitions ? `${partition}: ${queue}` : queue);
  const rows = shares
    .map((share) => ({ ...share, queue: contestOf(share) }))
    .sort((a, b) => (a.queue === b.queue ? a.share - b.share : a.queue < b.queue ? -1 : 1))
    .map(cellsOf);
  return ['Within each queue, the lowest share is served first.', '', ...table([HEADINGS, ...rows])];
}

function cellsOf({ queue, name, share, resource, of, used, allocated, halfLifeMs }: Share): string[] {
  const whole = resource === null ? '-' : `${of === 'cluster' ? 'all' : 'guaranteed'} ${resource}`;
  const mean = resource === null ? '-' : formatMean(resource, used[resource] ?? 0);
  const holds = formatAmounts(withoutPods(allocated));
  return [queue, shorten(name, LONGEST_NAME), percentOf(share), whole, mean, holds || '-', spanOf(halfLifeMs)];
}

/** A mean need not be whole, as an amount is. */
function formatMean(type: string, mean: number): string {
  if (type === 'memory') return formatAmount(type, Math.round(mean));
  return (type === 'vcore' ? mean / 1000 : mean).toLocaleString('en-US', { maximumFractionDigits: mean < 1 ? 3 : 2 });
}
