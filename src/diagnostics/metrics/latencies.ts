// How long scheduling takes. The histograms have YuniKorn's names, and like them hold seconds, not milliseconds.
import { Histogram, type Registry } from 'prom-client';
import type { TimedWork } from '../../engine/index.js';

/** One turn of the scheduler. */
export interface Turn {
  /** Spent in the engine. */
  readonly seconds: number;
  readonly allocations: number;
  /** For each kind of work that the turn did. */
  readonly meanSeconds: ReadonlyMap<TimedWork, number>;
}

const BUCKETS = [0.0001, 0.001, 0.01, 0.1, 1, 10, 100, 1000];

/** Registers the histograms, and returns the listener that keeps them. */
export function keepLatencies(registry: Registry): (turn: Turn) => void {
  const histogram = (name: string, help: string, labelNames: string[] = []): Histogram =>
    new Histogram({
      name: `yunikorn_scheduler_${name}_milliseconds`,
      help,
      labelNames,
      buckets: BUCKETS,
      registers: [registry],
    });
  const cycle = histogram('scheduling_cycle', 'Seconds that a turn of the scheduler took, over all partitions.');
  const pass = histogram(
    'scheduling_latency',
    'Seconds that a turn of the scheduler took; partitions are not timed apart.',
  );
  const placement = histogram('trynode_latency', 'Mean seconds for an allocation, in each turn that made any.');
  const sorting = histogram(
    'node_sorting_latency',
    'Mean seconds to put applications or queues in order, in each turn.',
    ['level'],
  );
  for (const level of ['app', 'queue']) sorting.zero({ level });
  const parts: Record<TimedWork, { observe(seconds: number): void }> = {
    'application-order': sorting.labels('app'),
    'queue-order': sorting.labels('queue'),
    'node-search': histogram(
      'trynode_evaluation',
      'Mean seconds to search the nodes for an ask, in each turn that did.',
    ),
    preemption: histogram('trypreemption_latency', 'Mean seconds to look for victims, in each turn that did.'),
  };

  return ({ seconds, allocations, meanSeconds }) => {
    cycle.observe(seconds);
    pass.observe(seconds);
    if (allocations > 0) placement.observe(seconds / allocations);
    for (const [work, mean] of meanSeconds) parts[work].observe(mean);
  };
}
