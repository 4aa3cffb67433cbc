import type { History } from '../../../runtime/history/index.js';
import { ifPrompt } from '../../../runtime/history/patience.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { EngineReader } from '../context.js';
import { nanoseconds, type Fields } from '../http/json.js';

const INTERVAL_MS = 60_000;
const MOST_SAMPLES = 1440;

interface Sample {
  taken_at: number;
  applications: number;
  containers: number;
}

/** A day of running applications and allocations, minute by minute, over all partitions. */
export class Samples {
  readonly #runtime: Runtime;
  readonly #timer: NodeJS.Timeout;
  #samples: Sample[] = [];
  #store: History | undefined;
  #isRestored = false;
  #isSaving = false;
  #savedUntil = 0;

  constructor(runtime: Runtime, engine: EngineReader) {
    this.#runtime = runtime;
    this.#timer = setInterval(() => this.#sample(engine), INTERVAL_MS).unref();
  }

  /** Saves the samples, so that they outlast this server. While the store is down, only those in memory are shown. */
  keepIn(store: History): void {
    this.#store = store;
  }

  async applications(): Promise<Fields[]> {
    return (await this.#all()).map(({ taken_at, applications }) => ({
      timestamp: nanoseconds(taken_at),
      totalApplications: String(applications),
    }));
  }

  async containers(): Promise<Fields[]> {
    return (await this.#all()).map(({ taken_at, containers }) => ({
      timestamp: nanoseconds(taken_at),
      totalContainers: String(containers),
    }));
  }

  close(): void {
    clearInterval(this.#timer);
  }

  get #since(): number {
    return this.#runtime.now() - MOST_SAMPLES * INTERVAL_MS;
  }

  /** The store is not read before the first request, which a standby never gets: its leader is still adding to it. */
  async #all(): Promise<Sample[]> {
    if (this.#store !== undefined && !this.#isRestored && this.#runtime.isRunning) {
      const stored = await ifPrompt(this.#store.read('listSamples', { since: this.#since })).catch(() => undefined);
      const firstOwn = this.#samples[0]?.taken_at ?? Infinity;
      this.#samples.unshift(...(stored ?? []).filter(({ taken_at }) => taken_at < firstOwn));
      this.#isRestored ||= stored !== undefined;
    }
    return this.#samples.slice(-MOST_SAMPLES);
  }

  #sample(engine: EngineReader): void {
    // The engine of a standby is empty.
    if (!this.#runtime.isRunning) return;
    const sample = { taken_at: this.#runtime.now(), applications: 0, containers: 0 };
    for (const { runningApplications, allocations } of engine.partitions()) {
      sample.applications += runningApplications;
      sample.containers += allocations;
    }
    const since = this.#since;
    this.#samples = [...this.#samples.filter(({ taken_at }) => taken_at > since), sample];
    if (this.#store !== undefined && !this.#isSaving) void this.#save(this.#store, sample.taken_at);
  }

  /** Samples that fail are sent again with the next one. The history's own status reports the outage. */
  async #save(store: History, until: number): Promise<void> {
    const samples = this.#samples.filter(({ taken_at }) => taken_at > this.#savedUntil);
    this.#isSaving = true;
    await store.write('putSamples', { samples, since: this.#since }).then(
      () => (this.#savedUntil = until),
      () => undefined,
    );
    this.#isSaving = false;
  }
}
