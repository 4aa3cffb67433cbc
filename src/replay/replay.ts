// Runs a workload through an engine on a virtual clock, which jumps from one event to the next.
import { Engine, type Decision } from '../engine/index.js';
import { DeadlineQueue } from '../engine/structures/deadlines.js';
import { prerequisitesOf } from '../jobs/model/dependencies.js';
import { Admissions } from './admission.js';
import { Cluster } from './cluster.js';
import { Fate } from './fate.js';
import { reportOn } from './figures.js';
import { restorePast } from './history/past-usage.js';
import { ReplayedJob, type Stage } from './replayed-job.js';
import { addResources, Meter } from './meter.js';
import type { Report } from './report.js';
import { openToTrace } from './stand-in.js';
import type { Job, Policy, Workload } from './workload.js';

/** With nothing running or to come, only a timer of the engine can still start a job, and some of those repeat. */
const MOST_IDLE_DEADLINES = 1000;

export interface Outcome {
  readonly report: Report;
  /** In the order of the workload. */
  readonly fates: readonly Fate[];
  /** In the order of their first starts. */
  readonly starts: readonly Fate[];
}

export class Replay {
  readonly #workload: Workload;
  readonly #stage: Stage;
  readonly #cluster: Cluster;
  readonly #live = new Map<string, ReplayedJob>();
  readonly #fates: Fate[] = [];
  readonly #starts: Fate[] = [];
  readonly #fateOf = new Map<string, Fate>();
  /** Those whose last prerequisite has ended. A chain of them can outgrow the stack. */
  readonly #released: ReplayedJob[] = [];
  /** The live jobs that are not left over from before the period, which may run for much longer. */
  #awaited = 0;
  #idleDeadlines = 0;

  constructor(workload: Workload, { configuration, reloads = [] }: Policy) {
    const now = workload.jobs[0]?.arrivesAt ?? 0;
    const opened = workload.isTrace ? openToTrace(configuration) : undefined;
    const engine = new Engine(opened?.configuration ?? configuration, { now });
    restorePast(engine, workload);
    const [meter, timers] = [new Meter(now), new DeadlineQueue()];
    const cluster = new Cluster(engine, meter, workload.nodes);
    const admissions = new Admissions(engine, cluster, opened);
    const started = ({ fate }: ReplayedJob): void => void this.#starts.push(fate);
    this.#workload = workload;
    this.#cluster = cluster;
    this.#stage = { engine, meter, timers, cluster, admissions, started, ended: (job) => this.#noteEnd(job) };
    for (const reload of reloads) timers.set(Math.max(now, reload.at), (next) => this.#reload(next), reload);
  }

  /** From 0 to 1. */
  get progress(): number {
    return (this.#fates.length - this.#live.size) / Math.max(1, this.#workload.jobs.length);
  }

  /** Goes on for about so much real time. True once nothing more can happen. */
  advance(forMs = Infinity): boolean {
    const stopAt = performance.now() + forMs;
    for (let at = this.#nextInstant(); at < Infinity; at = this.#nextInstant()) {
      this.#play(at);
      if (performance.now() >= stopAt) return false;
    }
    return true;
  }

  finish(): Outcome {
    this.advance();
    this.#stage.meter.stop();
    for (const job of this.#live.values()) if (job.awaited === 0) job.giveUp();
    this.#submitReleased();
    this.#hearEvents();
    const { meter, admissions } = this.#stage;
    const report = reportOn(this.#fates, meter, [...this.#workload.notes, ...admissions.notes]);
    return { report, fates: this.#fates, starts: this.#starts };
  }

  get #nextJob(): Job | undefined {
    return this.#workload.jobs[this.#fates.length];
  }

  #nextInstant(): number {
    const { engine, timers } = this.#stage;
    if (this.#nextJob === undefined && this.#awaited === 0) return Infinity;
    const own = Math.min(timers.next, this.#cluster.nextChangeAt, this.#nextJob?.arrivesAt ?? Infinity);
    this.#idleDeadlines = own === Infinity ? this.#idleDeadlines + 1 : 0;
    if (this.#idleDeadlines > MOST_IDLE_DEADLINES) return Infinity;
    return Math.max(engine.now, Math.min(own, engine.nextDeadline() ?? Infinity));
  }

  /** All the ends and arrivals of an instant come before any scheduling. */
  #play(at: number): void {
    const { engine, timers } = this.#stage;
    engine.advanceTo(at);
    // These wait for the ends: a task that ends at the very moment of its limit has finished.
    const ofTimers = engine.takeDecisions();
    this.#cluster.applyChanges();
    while (timers.next <= at) timers.fireNext();
    this.#act(ofTimers);
    for (let job = this.#nextJob; job !== undefined && job.arrivesAt <= at; job = this.#nextJob) this.#arrive(job);
    do {
      this.#submitReleased();
      engine.schedule();
      this.#hearEvents();
    } while (this.#act(engine.takeDecisions()));
  }

  /** True if the engine has been told something new, or may have been. */
  #act(decisions: readonly Decision[]): boolean {
    for (const decision of decisions) this.#live.get(decision.application)?.act(decision);
    return decisions.some(({ kind }) => kind !== 'stop');
  }

  #arrive(job: Job): void {
    const live = new ReplayedJob(job, new Fate(job), this.#stage);
    this.#fates.push(live.fate);
    if (!job.isCarriedOver) this.#awaited++;
    for (const id of prerequisitesOf(job)) if (this.#live.get(id)?.dependents.push(live) !== undefined) live.awaited++;
    this.#live.set(job.application.id, live);
    this.#fateOf.set(job.application.id, live.fate);
    if (live.awaited === 0) this.#released.push(live);
  }

  #submitReleased(): void {
    for (const live of this.#released) {
      const before = live.job.after?.flatMap((id) => this.#fateOf.get(id) ?? []);
      if (before?.some(({ hasRun }) => !hasRun)) live.abandon('it was to follow a job that never ran');
      else if (before?.some(({ isCutShort }) => isCutShort)) live.abandon('it was to follow a job that timed out');
      else live.submit();
    }
    this.#released.length = 0;
  }

  #noteEnd({ job, dependents }: ReplayedJob): void {
    this.#live.delete(job.application.id);
    if (!job.isCarriedOver) this.#awaited--;
    for (const dependent of dependents) if (--dependent.awaited === 0) this.#released.push(dependent);
  }

  /** Usage is taken from the engine's own account, so that a replay also checks it. */
  #hearEvents(): void {
    const { engine, meter } = this.#stage;
    for (const event of engine.takeEvents()) {
      if (event.kind === 'allocated') {
        meter.count('used', event.at, event.resources, 1);
        if (event.waits !== undefined) this.#live.get(event.application.id)?.noteWaits(event.key, event.waits);
      } else if (event.kind === 'released') {
        meter.count('used', event.at, event.resources, -1);
        addResources((this.#fateOf.get(event.application.id) as Fate).used, event.resources, event.ranMs);
        this.#cluster.removeIfLeft(event.node);
      }
    }
  }

  #reload({ configuration }: Policy): void {
    const { engine, admissions } = this.#stage;
    engine.reload(configuration);
    admissions.forgetVerdicts();
    this.#cluster.restoreAfterReload();
  }
}
