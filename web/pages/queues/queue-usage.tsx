// Where a queue stands between its guarantee and its maximum, for one resource.
import type { ReactNode } from 'react';
import type { Queue } from '../../api/types';
import { FILLS, Legend, Meter } from '../../parts/meter';
import { Tag, type Tone } from '../../parts/states';
import { amountIn, amountOf, figureOf, nameOf } from '../../parts/words';

export interface QueueUsage {
  readonly resource: string;
  readonly used: number;
  readonly pending: number;
  readonly guaranteed: number | undefined;
  readonly max: number | undefined;
  /** The tightest maximum, its own or one above it. The root's is the cluster. */
  readonly ceiling: number | undefined;
  readonly borrowed: number;
  readonly isRoot: boolean;
  readonly isLeaf: boolean;
}

export function usageOf(queue: Queue, resource: string, ceilingAbove: number | undefined): QueueUsage {
  const used = amountIn(queue.allocated, resource) ?? 0;
  const guaranteed = amountIn(queue.guaranteed, resource);
  const max = amountIn(queue.max, resource);
  return {
    resource,
    used,
    pending: amountIn(queue.pending, resource) ?? 0,
    guaranteed,
    max,
    ceiling: max === undefined ? ceilingAbove : Math.min(max, ceilingAbove ?? max),
    borrowed: Math.max(0, used - (guaranteed ?? used)),
    isRoot: queue.parent === null,
    isLeaf: queue.isLeaf,
  };
}

export function UsageMeter({ of }: { readonly of: QueueUsage }): ReactNode {
  const { used, borrowed, pending, guaranteed, ceiling } = of;
  const whole = Math.max(ceiling ?? Math.max(used + pending, guaranteed ?? 0), used);
  return <Meter parts={{ used: used - borrowed, borrowed, pending }} whole={whole} mark={guaranteed} />;
}

export function UsageLegend(): ReactNode {
  return (
    <Legend
      of={[
        ['Used', FILLS.used],
        ['Borrowed beyond the guarantee', FILLS.borrowed],
        ['Pending', FILLS.pending],
        ['Guarantee', 'mark'],
        ['Room up to the maximum', 'var(--track)'],
      ]}
    />
  );
}

export interface Verdict {
  readonly tone: Tone;
  readonly brief: string;
  readonly full: string;
}

/** The one thing about it that an operator should know, if there is any. */
export function verdictOn({
  resource,
  used,
  pending,
  guaranteed = 0,
  max,
  borrowed,
  isRoot,
  isLeaf,
}: QueueUsage): Verdict | undefined {
  const amount = (each: number): string => amountOf(resource, each);
  if (pending > 0 && max !== undefined && used >= max) {
    const cure = isRoot ? 'Add nodes' : 'Raise resources.max';
    return {
      tone: 'warn',
      brief: isRoot ? 'Cluster full' : 'At its maximum',
      full: `It uses all the ${nameOf(resource)} that it may, and asks for ${amount(pending)} more. ${cure}, or wait for jobs to end.`,
    };
  }
  if (pending > 0 && used < guaranteed) {
    const owed = Math.min(pending, guaranteed - used);
    return {
      tone: 'bad',
      brief: `Owed ${figureOf(resource, owed)}`,
      full: `It waits for ${amount(owed)} within its guarantee. A waiting job's page says whether preemption will get that back.`,
    };
  }
  if (pending > 0 && guaranteed === 0 && !isRoot && isLeaf) {
    return {
      tone: 'plain',
      brief: 'No guarantee',
      full: `It asks for ${amount(pending)}, and with no guarantee it waits for what others leave idle.`,
    };
  }
  if (borrowed > 0) {
    return {
      tone: 'info',
      brief: `Borrowing ${figureOf(resource, borrowed)}`,
      full: `It holds ${amount(borrowed)} beyond its guarantee. A queue that is below its own may take that back, where preemption is on.`,
    };
  }
  if (used < guaranteed) {
    return {
      tone: 'plain',
      brief: `${figureOf(resource, guaranteed - used)} to lend`,
      full: `It leaves ${amount(guaranteed - used)} of its guarantee for other queues to borrow.`,
    };
  }
  return undefined;
}

export function UsageTag({ of }: { readonly of: QueueUsage }): ReactNode {
  const verdict = verdictOn(of);
  return (
    verdict && (
      <span title={verdict.full}>
        <Tag tone={verdict.tone}>{verdict.brief}</Tag>
      </span>
    )
  );
}
