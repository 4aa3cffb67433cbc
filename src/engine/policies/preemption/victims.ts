// Which victims are best to lose.
import { byVictimOrder } from '../../ledger/evictable.js';
import type { Ask } from '../../model/ask.js';
import { withWholeGangs } from '../../model/whole-gang.js';

/** Compared place by place. Lower is better. */
export type Cost = readonly number[];

export function compareCosts(a: Cost, b: Cost): number {
  const at = a.findIndex((part, index) => part !== b[index]);
  return at < 0 ? 0 : (a[at] as number) < (b[at] as number) ? -1 : 1;
}

export function harmOf(victims: readonly Ask[]): number {
  const optedOut = victims.some((victim) => !victim.isPreemptible);
  return 2 * Number(optedOut) + Number(victims.some((victim) => victim.isOriginator));
}

/** Of all that would go. By priority, the highest that is lost counts before the work, and that before their number. */
export function costOf(lost: readonly Ask[], isByPriority: boolean): Cost {
  if (!isByPriority) return [harmOf(lost), lost.length];
  const highest = lost.reduce((most, { priority }) => Math.max(most, priority), -Infinity);
  return [harmOf(lost), highest, lost.reduce((sum, victim) => sum + workOf(victim), 0), lost.length];
}

/** For how long it has run, times the largest part of the cluster that it holds. */
function workOf({ application: { partition, world }, size, startedAt }: Ask): number {
  const partOf = (type: number): number =>
    world.types.isModel(type) ? 0 : size.of(type) / (partition.capacity.of(type) || Infinity);
  return (world.clock.now - startedAt) * Math.max(...size.types.map(partOf));
}

/** The cheapest to lose first, for a leaf that preempts by priority. */
export function cheapestFirst(candidates: readonly Ask[]): Ask[] {
  const ofGangs = new Map<unknown, Cost>();
  const costs = new Map<Ask, Cost>();
  for (const candidate of candidates) {
    const unit = candidate.unit;
    const cost = ofGangs.get(unit) ?? costOf(withWholeGangs([candidate]), true);
    ofGangs.set(unit, cost);
    costs.set(candidate, cost);
  }
  return candidates.toSorted((a, b) => compareCosts(costs.get(a) as Cost, costs.get(b) as Cost) || byVictimOrder(a, b));
}
