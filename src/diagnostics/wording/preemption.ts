import type { PreemptionOutlook } from '../../engine/index.js';
import { enoughFor } from './limits.js';
import { describePreemptionFailure } from './reasons.js';
import { describeShortages, timeUntil, type WordingContext } from './context.js';
import { wordBy, type Table } from './table.js';
import { count } from './units.js';

function when(at: number, context: WordingContext): string {
  return at > context.now ? `in ${timeUntil(at, context)}` : 'now';
}

function causeOf(outlook: PreemptionOutlook & { kind: 'fails' }): string {
  if (outlook.byPriority === 'larger-victims') {
    const rule =
      'a victim must fit in what is left of the guarantee that is claimed, and leave its own queue its guarantee';
    return `${rule}, and the work in the way is too large for that; with allot.preemption: priority on both queues it would be preempted`;
  }
  const hint = outlook.byPriority
    ? '; with allot.preemption: priority it would preempt lower priorities in its own queue'
    : '';
  return `${usualCauseOf(outlook)}${hint}`;
}

function usualCauseOf({ cause, guarantee }: PreemptionOutlook & { kind: 'fails' }): string {
  if (guarantee === undefined) return describePreemptionFailure(cause);
  const { queue, shortages } = guarantee;
  const needs = `that would take raising ${enoughFor(shortages)} in its resources.guaranteed`;
  return `${queue} may preempt only up to its guarantee (${describeShortages(shortages)}); ${needs}`;
}

const OUTLOOKS: Table<PreemptionOutlook, string, WordingContext> = {
  disabled: ({ by }) =>
    by === 'partition'
      ? 'preemption is turned off for this partition (preemption.enabled)'
      : 'preemption does not help: this job is marked never to preempt',
  'not-tried': ({ obstacle }) => {
    if (obstacle === 'resource-limit') return 'preemption does not help: it never makes room under this limit';
    if (obstacle === 'application-limit') return 'preemption does not help: it never ends a job to let another in';
    return 'preemption is not tried until the job may be served';
  },
  fails: (outlook, context) => {
    const retry = outlook.at === undefined ? '' : `; it is next tried ${when(outlook.at, context)}`;
    return `preemption does not help: ${causeOf(outlook)}${retry}`;
  },
  planned: ({ at, node, victims }, context) =>
    victims === 0
      ? `preemption is tried ${when(at, context)}, and can claim room on ${node} without stopping anything more`
      : `preemption is tried ${when(at, context)}, and as things stand stops ${count(victims, 'task')} to make room on ${node}`,
  done: ({ node }) => `preemption has claimed room for it on ${node}`,
};

export function describeOutlook(outlook: PreemptionOutlook, context: WordingContext): string {
  return wordBy(OUTLOOKS, outlook, context);
}
