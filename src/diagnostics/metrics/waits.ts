// The metrics of waiting and preemption, which YuniKorn has no names for.
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { ApplicationFacts, EngineEvent, WaitingCount } from '../../engine/index.js';

export interface MetricSources {
  readonly waitingAsks: () => readonly WaitingCount[];
  readonly diagnosticRecords: () => number;
}

const WAIT_BOUNDS_SECONDS = [0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 24 * 3600];
const PREEMPTION_CAUSES = ['ask', 'quota'] as const;

/** Registers the metrics, and returns the listener that keeps them. */
export function keepWaits(registry: Registry, sources: MetricSources): (events: readonly EngineEvent[]) => void {
  const registers = [registry];
  const waits = new Histogram({
    name: 'allot_ask_wait_seconds',
    help: 'How long asks waited for their allocation.',
    labelNames: ['partition', 'queue'],
    buckets: WAIT_BOUNDS_SECONDS,
    registers,
  });
  const preemptions = new Counter({
    name: 'allot_preemptions_total',
    help: "Allocations preempted, by the victim's queue: for an ask, or to meet a lowered quota.",
    labelNames: ['partition', 'queue', 'cause'],
    registers,
  });
  addGauges(registry, sources);

  return (events) => {
    for (const event of events) {
      if (event.kind === 'allocated' && !event.recovered) {
        waits.observe(labelsOf(event.application), event.waitedMs / 1000);
      } else if (event.kind === 'preempted') {
        preemptions.inc({ ...labelsOf(event.application), cause: event.by === undefined ? 'quota' : 'ask' });
      } else if (event.kind === 'application-placed') {
        // Prometheus sees no increase in a counter's first value, so that must be zero.
        for (const cause of PREEMPTION_CAUSES) preemptions.inc({ ...labelsOf(event.application), cause }, 0);
      } else if (event.kind === 'queue-removed') {
        // Dynamic queues come and go without end.
        waits.remove(labelsOf(event));
        for (const cause of PREEMPTION_CAUSES) preemptions.remove({ ...labelsOf(event), cause });
      }
    }
  };
}

function labelsOf(of: Pick<ApplicationFacts, 'partition' | 'queue'>): { partition: string; queue: string } {
  return { partition: of.partition, queue: of.queue ?? '' };
}

/** These are counted when they are scraped. */
function addGauges(registry: Registry, sources: MetricSources): void {
  new Gauge({
    name: 'allot_waiting_asks',
    help: 'Asks that are pending, by what last refused them.',
    labelNames: ['partition', 'queue', 'reason'],
    registers: [registry],
    collect() {
      this.reset();
      for (const { partition, queue, reason, count } of sources.waitingAsks()) {
        this.inc({ partition, queue, reason }, count);
      }
    },
  });
  new Gauge({
    name: 'allot_diagnostic_records',
    help: 'Diagnostic records that are held.',
    registers: [registry],
    collect() {
      this.set(sources.diagnosticRecords());
    },
  });
}
