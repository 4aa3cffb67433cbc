// The two kinds of forecast, from reading the engine to the last outlook. Neither holds the scheduling thread for long.
import { EventEmitter } from 'node:events';
import type { StartOutlooks } from '../../diagnostics/wording/index.js';
import {
  approximateStarts,
  basesOf,
  copyInParts,
  nameOf,
  sizeOf,
  surveyRules,
  versionOf,
  type Approximation,
  type Basis,
  type Follower,
  type BackendOptions,
  type Outlook,
  type RuleVerdicts,
  type Subject,
} from '../../engine/forecast/index.js';
import type { Runtime } from '../runtime.js';
import { forEachInSlices, runInSlices, Slice } from '../slices.js';
import type { TaskThread } from '../task-thread.js';
import type * as Tasks from './worker-main.js';
import { Projector, type Input, type Progress } from './projector.js';

/** The jobs that a back end keeps from the engine until others have ended. */
export interface HeldJobs {
  /** Goes up when they change. */
  version(): number;
  has(id: string): boolean;
  /** It is read a little at a time. */
  each(): Iterable<Follower>;
}

export interface Sources {
  readonly runtime: Runtime;
  readonly thread: TaskThread<typeof Tasks>;
  readonly backend: BackendOptions;
  readonly held: HeldJobs | undefined;
}

interface ProjectorHandle {
  deliver(input: Input): Promise<void>;
  work(): Promise<Progress | undefined>;
}

/** Restoring a copy of this size takes a few milliseconds, and starting a thread a hundred. */
const LARGEST_WITHOUT_THREAD = 1000;
/** How long a copy is run forward at most. */
const BUDGET_MS = 20_000;
/**
 * On a busy cluster no forecast is ever up to date. A large one is therefore reused for this many times as long as it
 * took to make.
 */
const VALIDITY_FACTOR = 5;
const FOLLOWERS_AT_A_TIME = 250;
const RULES_AT_A_TIME = 100;

/** Emits `progress` whenever there is more to read. */
abstract class Forecast extends EventEmitter<{ progress: [] }> {
  readonly beganAt = performance.now();
  readonly ended: Promise<void>;
  protected readonly sources: Sources;
  protected readonly bases: readonly Basis[];
  /** Of the engine and the held jobs together. It has every change up to this one. */
  protected readonly version: number;
  protected size: number;
  #endedAt: number | undefined;

  constructor(sources: Sources) {
    super();
    this.setMaxListeners(0);
    this.sources = sources;
    this.bases = sources.runtime.read(basesOf);
    this.version = presentVersion(sources);
    this.size = sources.runtime.read(sizeOf);
    this.ended = this.#readFollowers()
      .then((followers) => this.make(followers))
      .catch((error: unknown) => {
        sources.runtime.notice({ level: 'error', message: `Start times could not be estimated: ${String(error)}` });
      })
      .finally(() => {
        this.#endedAt = performance.now();
        this.emit('progress');
      });
  }

  get isOver(): boolean {
    return this.#endedAt !== undefined;
  }

  protected get isLarge(): boolean {
    return this.size > LARGEST_WITHOUT_THREAD;
  }

  /** Whether it may answer someone who asked when the engine and the held jobs had this version. */
  protected isValidAt(version: number): boolean {
    const endedAt = this.#endedAt ?? performance.now();
    const isFresh = performance.now() - endedAt < VALIDITY_FACTOR * (endedAt - this.beganAt);
    return this.version >= version || (this.isLarge && isFresh);
  }

  abstract outlooksOf(subject: Subject, version: number): StartOutlooks | undefined;

  protected abstract make(followers: readonly Follower[]): Promise<void>;

  async #readFollowers(): Promise<Follower[]> {
    const followers: Follower[] = [];
    await forEachInSlices(this.sources.held?.each() ?? [], (follower) => {
      followers.push(follower);
      this.size += 1 + follower.count;
    });
    return followers;
  }
}

/** Reads the running engine, and works on the scheduling thread. */
export class ApproximateForecast extends Forecast {
  #outlookOf: Approximation | undefined;

  outlooksOf(subject: Subject, version: number): StartOutlooks | undefined {
    const [byLimits, likely] = this.bases.map((basis) => this.#outlookOf?.(subject, basis));
    return byLimits && this.isValidAt(version) ? { byLimits, likely, isApproximate: true } : undefined;
  }

  protected async make(followers: readonly Follower[]): Promise<void> {
    const { runtime, backend } = this.sources;
    const work = runtime.read((engine) => approximateStarts(engine, this.bases, { ...backend, followers }));
    this.#outlookOf = await runInSlices(work);
  }
}

/** Copies the engine and runs the copy forward, so it reaches the front of the backlog first. */
export class ExactForecast extends Forecast {
  readonly #outlooks: Record<Basis, Map<string, Outlook>> = { limits: new Map(), likely: new Map() };
  #isComplete = false;

  /**
   * Whether to make a new forecast for a caller whom this one could not answer. If this one ran out of time, so would
   * the next, so that waits until this one is stale.
   */
  isDueAt(version: number): boolean {
    return this.isOver && this.version < version && (this.#isComplete || !this.isValidAt(version));
  }

  outlooksOf(subject: Subject, version: number): StartOutlooks | undefined {
    const [byLimits, likely] = this.bases.map((basis) => this.#outlooks[basis].get(nameOf(subject)));
    if (byLimits === undefined || (likely === undefined && this.bases.length > 1)) return undefined;
    // A time that has passed is no use, unless nothing has happened since: the start is then overdue.
    const isPast = byLimits.kind === 'expected' && byLimits.at < this.sources.runtime.now() && this.version < version;
    return this.isValidAt(version) && !isPast ? { byLimits, likely, isApproximate: false } : undefined;
  }

  protected async make(followers: readonly Follower[]): Promise<void> {
    const { runtime, thread, backend } = this.sources;
    if (this.isLarge) await thread.run('reset', backend);
    const handle = this.isLarge ? onThread(thread) : onThisThread(backend);
    for (let at = 0; at < followers.length; at += FOLLOWERS_AT_A_TIME) {
      await handle.deliver({ followers: followers.slice(at, at + FOLLOWERS_AT_A_TIME) });
    }
    await this.#copyTo(handle);

    const givesUpAt = performance.now() + BUDGET_MS;
    while (runtime.isRunning && performance.now() < givesUpAt) {
      const progress = await handle.work();
      this.#isComplete = progress === undefined;
      if (progress === undefined) break;
      for (const [name, outlook] of progress.findings) this.#outlooks[progress.basis].set(name, outlook);
      this.emit('progress');
    }
    if (this.isLarge) await thread.run('reset', backend);
  }

  async #copyTo(handle: ProjectorHandle): Promise<void> {
    const { runtime } = this.sources;
    const engine = runtime.read((present) => present);
    const constraints = new Set<string>();
    let nodes: readonly string[] = [];
    for (const part of copyInParts(engine)) {
      if (!runtime.isRunning) return;
      for (const { constraint, phase } of part.asks)
        if (constraint && phase !== 'allocated') constraints.add(constraint);
      nodes = part.frame?.nodes ?? nodes;
      await handle.deliver({ part });
      // An idle engine's clock stands still.
      engine.advanceTo(runtime.now());
    }

    const verdicts: RuleVerdicts[] = [];
    await forEachInSlices(surveyRules(engine, constraints, nodes), (found) => found && verdicts.push(found));
    while (verdicts.length > 0) await handle.deliver({ verdicts: verdicts.splice(0, RULES_AT_A_TIME) });
    await handle.deliver({ bases: this.bases });
  }
}

export function presentVersion({ runtime, held }: Sources): number {
  return runtime.read(versionOf) + (held?.version() ?? 0);
}

function onThread(thread: TaskThread<typeof Tasks>): ProjectorHandle {
  return { deliver: (input) => thread.run('deliver', input), work: () => thread.run('work', 50) };
}

function onThisThread(backend: BackendOptions): ProjectorHandle {
  const projector = new Projector(backend);
  const slice = new Slice();
  return {
    async deliver(input) {
      projector.deliver(input);
      await slice.next();
    },
    async work() {
      await slice.next();
      return projector.work(4);
    },
  };
}
