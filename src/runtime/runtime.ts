import { Registry } from 'prom-client';
import type { Configuration } from '../config/model.js';
import type { GpuFacts } from '../diagnostics/health.js';
import type { Turn } from '../diagnostics/metrics/latencies.js';
import { Recorder, type Notice } from '../diagnostics/recorder.js';
import { readServiceSettings, type ServiceSettings } from '../diagnostics/settings.js';
import { Engine, type Constraints, type Decision, type EngineEvent } from '../engine/index.js';
import { LONGEST_TIMER_MS, steadyNow } from './clocks.js';
import { WorkTimer } from './work-timer.js';
import { Refusals } from './refusals.js';
import { TURNS_GIVEN_WAY } from './slices.js';
import type { StorageProblem } from './storage-failures.js';

export interface RuntimeOptions {
  readonly constraints?: Constraints;
  /** False turns ordinary reservations off. */
  readonly reservations?: boolean;
  readonly settings?: ServiceSettings;
  /** If false, the engine tracks usage and answers questions but places nothing, since another scheduler does. */
  readonly schedules?: boolean;
  /** For a simulated past. It is the time for as long as it gives one, and must not pass the present. */
  readonly pastTime?: () => number | undefined;
}

/** A turn ends at whichever comes first: the steps bound what listeners get, and the time bounds costly steps. */
const STEPS_PER_TURN = 500;
const TURN_MS = 4;
const STEPS_BETWEEN_CLOCK_READINGS = 25;
/** More records than a server can make in a millisecond, so that a later server's ids are all greater. */
const IDS_PER_MS = 1000;

/** Runs one engine on the real clock: schedules after each change and at each deadline, and hands out the results. */
export class Runtime {
  readonly startedAt: number;
  readonly registry = new Registry();
  readonly recorder: Recorder;
  readonly refusals = new Refusals(this.registry, (message) => this.notice({ level: 'error', message }));
  /** Kept up to date by a back end that checks its GPUs itself. */
  gpuHealth: GpuFacts | undefined;
  readonly #engine: Engine;
  readonly #workTimer = new WorkTimer();
  readonly #schedules: boolean;
  readonly #pastTime: RuntimeOptions['pastTime'];
  readonly #decisionListeners: ((decisions: readonly Decision[]) => void)[] = [];
  readonly #eventListeners: ((events: readonly EngineEvent[], turnAt: number) => void)[] = [];
  readonly #turnListeners: ((turn: Turn) => void)[] = [];
  readonly #settingsListeners: ((settings: ServiceSettings) => void)[] = [];
  #settings: ServiceSettings;
  #storageProblem: StorageProblem | null = null;
  #running = false;
  #isTurnOwed = false;
  #nextTurn: NodeJS.Immediate | undefined;
  #alarm: NodeJS.Timeout | undefined;

  constructor(configuration: Configuration, given: RuntimeOptions = {}) {
    const { settings = readServiceSettings(), schedules = true, pastTime, ...options } = given;
    this.#pastTime = pastTime;
    this.startedAt = this.now();
    this.#schedules = schedules;
    this.#settings = settings;
    this.#engine = new Engine(configuration, { ...options, now: this.startedAt, stopwatch: this.#workTimer });
    const baseId = this.startedAt * IDS_PER_MS;
    this.recorder = new Recorder({ settings: settings.diagnostics, baseId, now: () => this.now() });
  }

  get settings(): ServiceSettings {
    return this.#settings;
  }

  get isRunning(): boolean {
    return this.#running;
  }

  get storageProblem(): StorageProblem | null {
    return this.#storageProblem;
  }

  /** Nothing is placed meanwhile, so no task is preempted for another that could not start. */
  get isHaltedByStorage(): boolean {
    return this.#storageProblem !== null && !this.#storageProblem.isPartial;
  }

  setStorageProblem(problem: StorageProblem | null): void {
    this.#storageProblem = problem;
    if (problem) this.notice({ level: 'error', message: problem.message });
    else this.notice({ level: 'info', message: 'The data directory can be written again' });
  }

  /** Unix milliseconds that never jump, even if the system's clock is set. */
  now(): number {
    return this.#pastTime?.() ?? steadyNow();
  }

  /** By the system's clock, for what is stored. */
  date(): number {
    return this.#pastTime?.() ?? Date.now();
  }

  /** Gives the engine commands at the present time. Scheduling follows in a later turn. */
  use<Result>(action: (engine: Engine) => Result): Result {
    try {
      return this.read(action);
    } finally {
      this.#requestTurn();
    }
  }

  /**
   * For an action that changes nothing. If advancing the clock passes a deadline, the timer that is set for it
   * schedules a turn.
   */
  read<Result>(action: (engine: Engine) => Result): Result {
    this.#engine.advanceTo(this.now());
    return action(this.#engine);
  }

  /** Adds to the diagnostics something that the engine cannot know. */
  notice(notice: Omit<Notice, 'kind' | 'at'>): void {
    this.recorder.record([{ kind: 'notice', at: this.now(), ...notice }]);
    // Event streams check for new records at the end of a turn.
    this.#requestTurn();
  }

  applySettings(settings: ServiceSettings): void {
    this.#settings = settings;
    this.recorder.configure(settings.diagnostics);
    for (const listener of this.#settingsListeners) listener(settings);
  }

  onDecisions(listener: (decisions: readonly Decision[]) => void): void {
    this.#decisionListeners.push(listener);
  }

  /** The recorder has the events by then. */
  onEvents(listener: (events: readonly EngineEvent[], turnAt: number) => void): void {
    this.#eventListeners.push(listener);
  }

  /** Called last in every turn. A listener must call `read`, since `use` would request another turn, without end. */
  onTurn(listener: (turn: Turn) => void): void {
    this.#turnListeners.push(listener);
  }

  /** Called with each later change, not with the present settings. */
  onSettings(listener: (settings: ServiceSettings) => void): void {
    this.#settingsListeners.push(listener);
  }

  /** Nothing is scheduled before this, so that a back end can first restore all that it knows. */
  start(): void {
    this.#running = true;
    this.#requestTurn();
  }

  /** Takes turns until nothing is left to do, for a runtime that has not started. Returns the next deadline. */
  settle(): number | undefined {
    do {
      this.#isTurnOwed = false;
      this.#turn();
    } while (this.#isTurnOwed as boolean);
    return this.#engine.nextDeadline();
  }

  stop(): void {
    this.#running = false;
    clearImmediate(this.#nextTurn);
    clearTimeout(this.#alarm);
    this.#nextTurn = undefined;
  }

  #requestTurn(loopTurnsAway = 1): void {
    this.#isTurnOwed = true;
    if (!this.#running) return;
    this.#nextTurn ??= setImmediate(() => {
      this.#nextTurn = undefined;
      if (loopTurnsAway > 1) this.#requestTurn(loopTurnsAway - 1);
      else this.#turn();
    });
  }

  #turn(): void {
    clearTimeout(this.#alarm);
    const engine = this.#engine;
    const began = performance.now();
    engine.advanceTo(this.now());
    const settled = !this.#schedules || this.isHaltedByStorage || this.#scheduleUntil(began + TURN_MS);
    const seconds = (performance.now() - began) / 1000;
    const deadline = engine.nextDeadline();
    if (!settled) this.#requestTurn(TURNS_GIVEN_WAY);
    else if (deadline !== undefined && this.#running) {
      this.#alarm = setTimeout(() => this.#requestTurn(), Math.min(deadline - this.now(), LONGEST_TIMER_MS));
    }

    const decisions = engine.takeDecisions();
    const events = engine.takeEvents();
    const turnAt = engine.now;
    this.recorder.record(events);
    if (decisions.length > 0) for (const listener of this.#decisionListeners) listener(decisions);
    if (events.length > 0) for (const listener of this.#eventListeners) listener(events, turnAt);
    const allocations = decisions.reduce((count, { kind }) => count + Number(kind === 'start'), 0);
    const turn = { seconds, allocations, meanSeconds: this.#workTimer.takeMeans() };
    for (const listener of this.#turnListeners) listener(turn);
  }

  #scheduleUntil(time: number): boolean {
    for (let steps = 0; steps < STEPS_PER_TURN; steps += STEPS_BETWEEN_CLOCK_READINGS) {
      if (this.#engine.schedule(STEPS_BETWEEN_CLOCK_READINGS)) return true;
      if (performance.now() >= time) break;
    }
    return false;
  }
}
