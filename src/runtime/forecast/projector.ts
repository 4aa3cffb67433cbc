// Runs a copy of the engine forward for an exact forecast: on the scheduling thread if the copy is small, or else on a
// worker thread.
import {
  EngineCopy,
  Projection,
  type Basis,
  type CopyPart,
  type Finding,
  type Follower,
  type BackendOptions,
  type RuleVerdicts,
} from '../../engine/forecast/index.js';

export interface Input {
  readonly bases?: readonly Basis[];
  readonly part?: CopyPart;
  readonly followers?: readonly Follower[];
  readonly verdicts?: readonly RuleVerdicts[];
}

export interface Progress {
  readonly basis: Basis;
  readonly findings: readonly Finding[];
}

interface Run {
  readonly basis: Basis;
  readonly projection: Projection;
}

/** The scheduling thread reads this many in about two milliseconds. */
const FINDINGS_AT_A_TIME = 2000;

export class Projector {
  readonly #options: BackendOptions;
  readonly #followers: Follower[] = [];
  readonly #verdicts: RuleVerdicts[] = [];
  #copy = new EngineCopy();
  /** Those that are not over. They take turns, so that a job's two starts are found at about the same time. */
  readonly #runs: Run[] = [];

  constructor(backend: BackendOptions) {
    this.#options = backend;
  }

  /** `bases` comes last. */
  deliver({ part, followers = [], verdicts = [], bases }: Input): void {
    if (part !== undefined) this.#copy.add(part);
    this.#followers.push(...followers);
    this.#verdicts.push(...verdicts);
    if (bases === undefined) return;
    const premises = { ...this.#options, followers: this.#followers, verdicts: this.#verdicts };
    for (const basis of bases)
      this.#runs.push({ basis, projection: new Projection(this.#copy, { ...premises, basis }) });
    this.#copy = new EngineCopy();
  }

  /** Returns undefined once every finding has been handed out. */
  work(forMs: number): Progress | undefined {
    const run = this.#runs.shift();
    if (run === undefined) return undefined;
    const { basis, projection } = run;
    const { findings } = projection;
    const endsAt = performance.now() + forMs;
    while (!projection.isOver && findings.length < FINDINGS_AT_A_TIME && performance.now() < endsAt)
      projection.advance();
    const fresh = findings.splice(0, FINDINGS_AT_A_TIME);
    if (!projection.isOver || findings.length > 0) this.#runs.push(run);
    return { basis, findings: fresh };
  }
}
