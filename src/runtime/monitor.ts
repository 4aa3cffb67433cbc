// Keeps a runtime's health and metrics. Every API reports from this one source, each in its own shape.
import { Auditor, type Audit } from '../diagnostics/audit.js';
import type { HealthFacts } from '../diagnostics/health.js';
import { Counters } from '../diagnostics/metrics/counters.js';
import { metricsText } from '../diagnostics/metrics/exposition.js';
import { keepLatencies } from '../diagnostics/metrics/latencies.js';
import { keepWaits } from '../diagnostics/metrics/waits.js';
import { unknownModelsIn } from '../diagnostics/unknown-models.js';
import { LONGEST_TIMER_MS } from './clocks.js';
import type { Runtime } from './runtime.js';
import { runInSlices } from './slices.js';

export class Monitor {
  readonly counters = new Counters();
  readonly #runtime: Runtime;
  readonly #auditor: Auditor;
  /** The last audit that has finished, or else the first. */
  #latest: Promise<Audit>;
  #isAuditing = false;
  #intervalMs = 0;
  #timer: NodeJS.Timeout | undefined;

  /** Make it before the runtime starts, so that it misses no event. */
  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#auditor = runtime.read((engine) => new Auditor(engine));
    runtime.onEvents((events) => {
      for (const event of events) {
        this.counters.count(event);
        this.#auditor.note(event);
      }
    });
    runtime.onEvents(
      keepWaits(runtime.registry, {
        waitingAsks: () => runtime.read((engine) => engine.waitingByReason()),
        diagnosticRecords: () => runtime.recorder.size,
      }),
    );
    runtime.onTurn(keepLatencies(runtime.registry));
    this.#latest = this.#audit();
    this.#auditEvery(runtime.settings.healthCheckIntervalMs);
    runtime.onSettings(({ healthCheckIntervalMs }) => this.#auditEvery(healthCheckIntervalMs));
  }

  async health(history: HealthFacts['history']): Promise<HealthFacts> {
    const runtime = this.#runtime;
    return {
      audit: await this.#latest,
      isAuditOn: this.#intervalMs > 0,
      isConfigurationRefused: runtime.refusals.hasAny,
      partitions: runtime.read((engine) => engine.partitions()),
      storageProblem: runtime.storageProblem,
      gpus: runtime.gpuHealth,
      unknownModels: runtime.read((engine) => unknownModelsIn(engine.configuration, engine.partitions())),
      history,
    };
  }

  /** The answer to a scrape, in pieces. */
  async metrics(): Promise<Iterable<string>> {
    const registered = await this.#runtime.registry.metrics();
    return runInSlices(this.#runtime.read((engine) => metricsText(engine, this.counters, registered)));
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #auditEvery(intervalMs: number): void {
    if (intervalMs === this.#intervalMs) return;
    this.close();
    this.#intervalMs = intervalMs;
    if (intervalMs > 0) {
      this.#timer = setInterval(() => this.#refresh(), Math.min(intervalMs, LONGEST_TIMER_MS)).unref();
    }
  }

  #refresh(): void {
    if (this.#isAuditing) return;
    const audit = this.#audit();
    // An audit that throws is reported to whoever asks for the health, and does not end the process.
    const publish = (): void => void (this.#latest = audit);
    audit.then(publish, publish);
  }

  #audit(): Promise<Audit> {
    this.#isAuditing = true;
    return runInSlices(this.#auditor.audit(this.#runtime.now())).finally(() => (this.#isAuditing = false));
  }
}
