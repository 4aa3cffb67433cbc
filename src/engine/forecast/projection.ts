// Runs a copy of an engine forward, as its back end would if nothing more arrived. What still waits when only tasks
// without a known end are left has no start. Those tasks are then ended, an application at a time, to learn whose end
// lets it start, or that none does.
import type { EngineCopy } from '../copy/copying.js';
import { restoreEngine } from '../copy/restore.js';
import type { Engine } from '../engine.js';
import { timelineOf } from '../ledger/timeline.js';
import type { Application } from '../model/application.js';
import { isWaiting, type Ask } from '../model/ask.js';
import { WORLD, type World } from '../model/world.js';
import type { Decision } from '../public/decisions.js';
import type { Timer } from '../structures/deadlines.js';
import { Followers } from './followers.js';
import { FrozenRules, type RuleVerdicts } from './frozen-rules.js';
import { nameOf, type Basis, type Finding, type BackendOptions, type Outlook, type Premises } from './model.js';
import { endOf } from './run-times.js';

const STEPS_AT_A_TIME = 100;
/** Some timers, such as a backoff's, come round for ever. With no time limit running, this long without news is the end. */
const LONGEST_LULL_MS = 86_400_000;
const UNFORESEEN: Outlook = { kind: 'unknown', blocker: undefined };

export interface ProjectionPremises extends Premises {
  /** Default `limits`. */
  readonly basis?: Basis;
  readonly verdicts?: readonly RuleVerdicts[];
}

export class Projection {
  /** One is added for everything that waited. The reader may remove those that it has seen. */
  readonly findings: Finding[] = [];
  readonly #engine: Engine;
  readonly #world: World;
  readonly #options: BackendOptions;
  readonly #basis: Basis;
  readonly #rules: FrozenRules;
  readonly #followers: Followers;
  readonly #open = new Set<string>();
  /** The timers of the allocations that end before any time limit does, and those whose timer has fired. */
  readonly #earlyEnds = new Map<Ask, Timer>();
  readonly #ended: Ask[] = [];
  /** The allocations without a known end, the longest there first. Some may have gone. */
  readonly #unlimited = new Map<Application, Ask[]>();
  readonly #nextUnlimited: Ask[][] = [];
  #unlimitedEnded = 0;
  /** What is said of all that starts, once the time has stopped meaning anything. */
  #unknown: Outlook | undefined = undefined;
  #lastNewsAt: number;

  constructor(
    copy: EngineCopy,
    { basis = 'limits', followers = [], verdicts = [], ...backend }: ProjectionPremises = {},
  ) {
    this.#rules = new FrozenRules(verdicts, copy.frame?.nodes ?? []);
    this.#engine = restoreEngine(copy, this.#rules);
    this.#rules.begin();
    this.#world = this.#engine[WORLD];
    this.#options = backend;
    this.#basis = basis;
    this.#lastNewsAt = this.#engine.now;
    this.#followers = new Followers(this.#engine, followers);
    for (const id of this.#followers.held) this.#open.add(id);
    const leaving: Ask[] = [];
    for (const { id, asks } of this.#world.applications.values()) {
      asks.forEach((ask) => {
        if (isWaiting(ask)) this.#open.add(id);
        if (isWaiting(ask) && backend.asksByKey) for (const ref of ask.refs) this.#open.add(nameOf(ref));
        if (ask.phase === 'allocated') this.#foreseeEnd(ask);
        if (ask.termination !== 'overdue' && (ask.evicting ?? ask.termination) !== undefined) leaving.push(ask);
      });
    }
    for (const ask of leaving) this.#answerAfterGrace(ask);
  }

  get isOver(): boolean {
    return this.#open.size === 0;
  }

  /** Does a little of the work. */
  advance(): void {
    const engine = this.#engine;
    const isSettled = engine.schedule(STEPS_AT_A_TIME);
    engine.takeEvents();
    if (!isSettled || this.#answerDecisions()) return;
    const deadline = engine.nextDeadline();
    const isLimitRunning = [...this.#world.partitions.values()].some((partition) => timelineOf(partition).hasDeadlines);
    const isEndExpected = isLimitRunning || this.#earlyEnds.size > 0;
    if (deadline !== undefined && (isEndExpected || deadline - this.#lastNewsAt <= LONGEST_LULL_MS)) {
      engine.advanceTo(deadline);
      for (const ask of this.#ended.splice(0)) {
        if (ask.evicting === 'preempted') this.#answerEviction(ask);
        else this.#end(ask);
      }
      this.#answerDecisions();
    } else if (!this.#endAnUnlimited() && !this.#relaxRules()) {
      for (const name of this.#open) this.#close(name, { kind: 'never' });
    }
  }

  #answerDecisions(): boolean {
    const decisions = this.#engine.takeDecisions();
    for (const decision of decisions) this.#answer(decision);
    if (decisions.length > 0) this.#lastNewsAt = this.#engine.now;
    return decisions.length > 0;
  }

  #answer(decision: Decision): void {
    const application = this.#world.applications.get(decision.application);
    const ask = application?.asks.get(decision.key);
    if (decision.kind === 'start') {
      const outlook = this.#unknown ?? { kind: 'expected', at: this.#engine.now };
      const isGangForming = ask?.isPlaceholder && application?.state === 'Accepted' && application.pendingAsks > 0;
      if (this.#options.asksByKey) this.#close(nameOf(decision), outlook);
      if (!isGangForming) this.#close(decision.application, outlook);
      if (ask !== undefined) this.#foreseeEnd(ask);
    } else if (decision.kind === 'drop') {
      this.#close(nameOf(decision), UNFORESEEN);
      if (!application?.pendingAsks) this.#close(decision.application, UNFORESEEN);
    } else if (decision.kind === 'evict' && ask?.evicting !== undefined) this.#answerAfterGrace(ask);
  }

  /** By its limits, a task takes its whole grace period to stop. */
  #answerAfterGrace(ask: Ask): void {
    const { clock } = this.#world;
    const goneAt = Math.min(clock.now + ask.graceMs, ask.deadline?.at ?? Infinity, ask.overdueTimer?.at ?? Infinity);
    if (goneAt <= clock.now) {
      this.#answerEviction(ask);
      return;
    }
    ask.overdueTimer?.cancel();
    this.#earlyEnds.get(ask)?.cancel();
    this.#earlyEnds.set(
      ask,
      clock.set(goneAt, (gone) => this.#ended.push(gone), ask),
    );
  }

  #answerEviction(ask: Ask): void {
    const { application, key, evicting } = ask;
    // The members of a gang that has formed are not in the engine yet, and would have taken their places long before.
    if (evicting === 'timeout' && application.state === 'Running' && application.realAllocations === 0) return;
    this.#earlyEnds.get(ask)?.cancel();
    this.#earlyEnds.delete(ask);
    const isRequeued = evicting === 'preempted' && this.#options.requeues && ask.isPreemptible;
    if (isRequeued) this.#engine.returnToPending(application.id, key);
    else if (evicting === undefined) this.#engine.release(application.id, key);
    else this.#engine.confirmRelease(application.id, key);
    this.#noteIfDone(application);
  }

  #noteIfDone({ id, asks }: Application): void {
    if (asks.size > 0) return;
    if (this.#options.completes) this.#engine.removeApplication(id);
    this.#followers.ended(id);
  }

  #foreseeEnd(ask: Ask): void {
    const endsAt = endOf(ask, this.#basis);
    if (endsAt === Infinity) this.#noteUnlimited(ask);
    else if (endsAt < endOf(ask, 'limits')) {
      const { clock } = this.#world;
      const timer = clock.set(Math.max(endsAt, clock.now), (ended) => this.#ended.push(ended), ask);
      this.#earlyEnds.set(ask, timer);
    }
  }

  #end(ask: Ask): void {
    this.#earlyEnds.delete(ask);
    this.#lastNewsAt = this.#engine.now;
    if (this.#engine.release(ask.application.id, ask.key).ok) this.#noteIfDone(ask.application);
  }

  #noteUnlimited(ask: Ask): void {
    let asks = this.#unlimited.get(ask.application);
    if (asks === undefined) {
      this.#unlimited.set(ask.application, (asks = []));
      this.#nextUnlimited.push(asks);
    }
    asks.push(ask);
  }

  #endAnUnlimited(): boolean {
    const asks = this.#nextUnlimited[this.#unlimitedEnded];
    const application = asks?.[0]?.application;
    if (asks === undefined || application === undefined) return false;
    this.#unlimitedEnded++;
    this.#unlimited.delete(application);
    const running = asks.filter(({ phase }) => phase === 'allocated');
    if (running.length === 0) return true;
    this.#unknown = { kind: 'unknown', blocker: application.id };
    for (const ask of running) this.#end(ask);
    return true;
  }

  #relaxRules(): boolean {
    if (!this.#rules.relax()) return false;
    this.#unknown = UNFORESEEN;
    this.#engine.constraintsChanged();
    return true;
  }

  #close(name: string, outlook: Outlook): void {
    if (this.#open.delete(name)) this.findings.push([name, outlook]);
  }
}
