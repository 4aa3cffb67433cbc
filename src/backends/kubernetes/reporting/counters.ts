import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';
import { hasStatus, messageOf } from '../client/index.js';

type Kind = 'event' | 'condition';

const WARN_EVERY_MS = 10 * 60_000;

/** Counts what becomes of events and conditions. No failure of theirs stops anything, so it must show somewhere. */
export class ReportCounters {
  readonly #counter: Counter<'kind' | 'outcome'>;
  readonly #logger: Logger;
  readonly #warnedAt = { event: -Infinity, condition: -Infinity };

  constructor(registry: Registry, logger: Logger) {
    this.#logger = logger;
    this.#counter = new Counter({
      name: 'allot_kubernetes_reports_total',
      help: 'Events and pod conditions, by whether they were written, failed, or were dropped for want of room.',
      labelNames: ['kind', 'outcome'],
      registers: [registry],
    });
    this.#counter.inc({ kind: 'event', outcome: 'dropped' }, 0);
  }

  count(kind: Kind, outcome: 'written' | 'dropped' | 'failed'): void {
    this.#counter.inc({ kind, outcome });
  }

  fail(kind: Kind, error: unknown): void {
    this.count(kind, 'failed');
    // An outage is reported by the followers, and a namespace that is being deleted takes no new events.
    if (hasStatus(error, 0, 404) || messageOf(error).includes('being terminated')) return;
    if (performance.now() - this.#warnedAt[kind] < WARN_EVERY_MS) return;
    this.#warnedAt[kind] = performance.now();
    this.#logger.warn({ cause: messageOf(error) }, `${kind}s are failing; allot_kubernetes_reports_total counts them`);
  }
}
