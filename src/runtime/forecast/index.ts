// Start estimates. Nothing is done until someone asks, and then one forecast of each kind serves everyone. The exact
// one answers where it is quick enough, and the approximate one everywhere else.
import { once } from 'node:events';
import { wordStart, type StartEstimate, type StartOutlooks } from '../../diagnostics/wording/index.js';
import { hopelessnessIn, isWaitingIn, sizeOf, type BackendOptions, type Subject } from '../../engine/forecast/index.js';
import type { Runtime } from '../runtime.js';
import { forEachInSlices } from '../slices.js';
import { TaskThread } from '../task-thread.js';
import { ApproximateForecast, ExactForecast, presentVersion, type HeldJobs, type Sources } from './forecast.js';

export type { Follower, Subject } from '../../engine/forecast/index.js';
export type { HeldJobs };

export interface ForecasterOptions extends BackendOptions {
  readonly held?: HeldJobs;
  /** How long after an exact forecast has begun a caller still waits for it. */
  readonly timeoutMs?: number;
}

const WORKER_FILE = 'runtime/forecast/worker-main.js';
const TIMEOUT_MS = 1000;
/** About what it takes to copy and restore each node, application and ask. */
const MS_PER_ITEM = 0.05;
const NEVER: StartOutlooks = { byLimits: { kind: 'never' }, likely: undefined, isApproximate: false };

export class Forecaster {
  readonly #sources: Sources;
  readonly #timeoutMs: number;
  #exact: ExactForecast | undefined;
  #approximate: ApproximateForecast | undefined;

  constructor(runtime: Runtime, { held, timeoutMs = TIMEOUT_MS, ...backend }: ForecasterOptions = {}) {
    this.#sources = { runtime, thread: new TaskThread(WORKER_FILE), backend, held };
    this.#timeoutMs = timeoutMs;
  }

  /** For a back end whose jobs have their applications' ids, and may be named to anyone. */
  async startsOf(jobs: readonly { readonly id: string }[]): Promise<Map<string, StartEstimate>> {
    const outlooks = await this.outlooksOf(jobs.map(({ id }) => ({ application: id })));
    const now = this.#sources.runtime.now();
    return new Map(Array.from(outlooks, ([{ application: id }, each]) => [id, wordStart(id, each, { now })]));
  }

  /** Leaves out those that do not wait. */
  async outlooksOf<Item extends Subject>(subjects: readonly Item[]): Promise<Map<Item, StartOutlooks>> {
    const { runtime, held } = this.#sources;
    const found = new Map<Item, StartOutlooks>();
    let open = runtime.read((engine) =>
      subjects.filter((subject) => held?.has(subject.application) === true || isWaitingIn(engine, subject)),
    );
    if (open.length === 0) return found;
    const version = presentVersion(this.#sources);
    const answerFrom = (forecast: ExactForecast | ApproximateForecast | undefined): void => {
      for (const subject of open) {
        const outlooks = forecast?.outlooksOf(subject, version);
        if (outlooks !== undefined) found.set(subject, outlooks);
      }
      open = open.filter((subject) => !found.has(subject));
    };

    answerFrom(this.#exact);
    const givesUpAt = performance.now() + this.#timeoutMs;
    const isQuick = open.length > 0 && runtime.read(sizeOf) * MS_PER_ITEM <= this.#timeoutMs;
    while (isQuick && open.length > 0 && (await this.#progressOfExact(version, givesUpAt))) answerFrom(this.#exact);
    if (open.length === 0) return found;

    // The approximation does not know a back end's constraints, which can rule out every node.
    const isHopeless = runtime.read(hopelessnessIn);
    await forEachInSlices(open, (subject) => isHopeless(subject) && found.set(subject, NEVER));
    open = open.filter((subject) => !found.has(subject));
    // The approximation that is under way, or still valid, may predate some of the jobs. Those need a new one.
    await this.#approximate?.ended;
    answerFrom(this.#approximate);
    if (open.length > 0) {
      if (this.#approximate?.isOver !== false) this.#approximate = new ApproximateForecast(this.#sources);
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
    const leftMs = Math.floor(Math.min(givesUpAt, forecast.beganAt + this.#timeoutMs) - performance.now());
    if (forecast.isOver || leftMs <= 0 || !this.#sources.runtime.isRunning) return false;
    return once(forecast, 'progress', { signal: AbortSignal.timeout(leftMs) }).then(
      () => true,
      () => false,
    );
  }

  #renewExact(version: number): ExactForecast {
    if (this.#exact === undefined || this.#exact.isDueAt(version)) {
      this.#exact = new ExactForecast(this.#sources);
    }
    return this.#exact;
  }
}
