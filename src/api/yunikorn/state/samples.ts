import type { History } from '../../../runtime/history/index.js';
import { withTimeout } from '../../../runtime/history/timeout.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { EngineReader } from '../context.js';
import { nanoseconds, type Fields } from '../http/json.js';

const INTERVAL_MS = 60_000;
const MOST_SAMPLES = 1440;
/** While nothing runs, samples are saved only this often, so that the history's thread can end. */
const IDLE_SAVE_MS = 3_600_000;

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
  #savedUntil: number;

  constructor(runtime: Runtime, engine: EngineReader) {
    this.#runtime = runtime;
    this.#savedUntil = runtime.now();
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
    void this.#save();
  }

  get #since(): number {
    return this.#runtime.now() - MOST_SAMPLES * INTERVAL_MS;
  }

  /** The store is not read before the first request, which a standby never gets: its leader is still adding to it. */
  async #all(): Promise<Sample[]> {
    if (this.#store !== undefined && !this.#isRestored && this.#runtime.isRunning) {
      const stored = await withTimeout(this.#store.read('listSamples', { since: this.#since })).catch(() => undefined);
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
    const isIdle = sample.applications === 0 && sample.containers === 0;
    if (!isIdle || sample.taken_at - this.#savedUntil >= IDLE_SAVE_MS) void this.#save();
  }

  /** Samples that fail are sent again with the next one. The history's own status reports the outage. */
  async #save(): Promise<void> {
    const samples = this.#samples.filter(({ taken_at }) => taken_at > this.#savedUntil);
    const until = samples.at(-1)?.taken_at;
    if (this.#store === undefined || this.#isSaving || until === undefined) return;
    this.#isSaving = true;
    await this.#store.write('putSamples', { samples, since: this.#since }).then(
      () => (this.#savedUntil = until),
      () => undefined,
    );
    this.#isSaving = false;
  }
}
