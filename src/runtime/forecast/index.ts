// Start estimates. Nothing is done until someone asks, and then one forecast of each kind serves everyone. The exact
// one answers where it is quick enough, and the approximate one everywhere else.
import { once } from 'node:events';
import { wordStart, type StartEstimate, type StartOutlooks } from '../../diagnostics/wording/index.js';
import { hopelessnessIn, isWaitingIn, sizeOf, type BackendOptions, type Subject } from '../../engine/forecast/index.js';
import type { Runtime } from '../runtime.js';
import { forEachInSlices } from '../slices.js';
import { TaskThread } from '../task-thread.js';
import { ApproximateForecast, ExactForecast, presentVersion, type HeldJobs, type Setting } from './forecast.js';

export type { Follower, Subject } from '../../engine/forecast/index.js';
export type { HeldJobs };

export interface ForecasterOptions extends BackendOptions {
  readonly held?: HeldJobs;
  /** How long after an exact forecast has begun a caller still waits for it. */
  readonly patienceMs?: number;
}

const WORKER_FILE = 'runtime/forecast/worker-main.js';
const PATIENCE_MS = 1000;
/** About what it takes to copy and restore each node, application and ask. */
const MS_PER_ITEM = 0.05;
const NEVER: StartOutlooks = { byLimits: { kind: 'never' }, likely: undefined, isApproximate: false };

export class Forecaster {
  readonly #setting: Setting;
  readonly #patienceMs: number;
  #exact: ExactForecast | undefined;
  #approximate: ApproximateForecast | undefined;

  constructor(runtime: Runtime, { held, patienceMs = PATIENCE_MS, ...backend }: ForecasterOptions = {}) {
    this.#setting = { runtime, thread: new TaskThread(WORKER_FILE), backend, held };
    this.#patienceMs = patienceMs;
  }

  /** For a back end whose jobs have their applications' ids, and may be named to anyone. */
  async startsOf(jobs: readonly { readonly id: string }[]): Promise<Map<string, StartEstimate>> {
    const outlooks = await this.outlooksOf(jobs.map(({ id }) => ({ application: id })));
    const now = this.#setting.runtime.now();
    return new Map(Array.from(outlooks, ([{ application: id }, each]) => [id, wordStart(id, each, { now })]));
  }

  /** Leaves out those that do not wait. */
  async outlooksOf<Item extends Subject>(subjects: readonly Item[]): Promise<Map<Item, StartOutlooks>> {
    const { runtime, held } = this.#setting;
    const found = new Map<Item, StartOutlooks>();
    let open = runtime.read((engine) =>
      subjects.filter((subject) => held?.has(subject.application) === true || isWaitingIn(engine, subject)),
    );
    if (open.length === 0) return found;
    const version = presentVersion(this.#setting);
    const answerFrom = (forecast: ExactForecast | ApproximateForecast | undefined): void => {
      for (const subject of open) {
        const outlooks = forecast?.outlooksOf(subject, version);
        if (outlooks !== undefined) found.set(subject, outlooks);
      }
      open = open.filter((subject) => !found.has(subject));
    };

    answerFrom(this.#exact);
    const givesUpAt = performance.now() + this.#patienceMs;
    const isQuick = open.length > 0 && runtime.read(sizeOf) * MS_PER_ITEM <= this.#patienceMs;
    while (isQuick && open.length > 0 && (await this.#progressOfExact(version, givesUpAt))) answerFrom(this.#exact);
    if (open.length === 0) return found;

    // The approximation does not know a back end's constraints, which can rule out every node.
    const isHopeless = runtime.read(hopelessnessIn);
    await forEachInSlices(open, (subject) => isHopeless(subject) && found.set(subject, NEVER));
    open = open.filter((subject) => !found.has(subject));
    // One that is under way, or still stands, may have come too early for some.
    await this.#approximate?.ended;
    answerFrom(this.#approximate);
    if (open.length > 0) {
      if (this.#approximate?.isOver !== false) this.#approximate = new ApproximateForecast(this.#setting);
      const approximate = this.#approximate;
      await approximate.ended;
      answerFrom(approximate);
    }
    // Only now, so that copying the engine does not delay this answer. It is for whoever asks next.
    this.#renewExact(version);
    return found;
  }

  /** Says whether there is more to read. */
  async #progressOfExact(version: number, givesUpAt: number): Promise<boolean> {
    const forecast = this.#renewExact(version);
    const leftMs = Math.floor(Math.min(givesUpAt, forecast.beganAt + this.#patienceMs) - performance.now());
    if (forecast.isOver || leftMs <= 0 || !this.#setting.runtime.isRunning) return false;
    return once(forecast, 'progress', { signal: AbortSignal.timeout(leftMs) }).then(
      () => true,
      () => false,
    );
  }

  #renewExact(version: number): ExactForecast {
    if (this.#exact === undefined || this.#exact.isDueAt(version)) {
      this.#exact = new ExactForecast(this.#setting);
    }
    return this.#exact;
  }
}
