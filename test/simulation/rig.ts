// Gives the engine and the reference the same steps, and checks everything after each command and each decision.
import type { Configuration } from '../../src/config/index.js';
import { freshStarts } from '../../src/engine/forecast/index.js';
import { Engine, type Decision, type EngineEvent } from '../../src/engine/index.js';
import { WORLD } from '../../src/engine/model/world.js';
import { pendingOf } from '../../src/engine/pending/pending-queue.js';
import { Backend } from './backend.js';
import { checkDecisions, checkSamePlan, checkState } from './checks/agreement.js';
import { checkCards } from './checks/cards.js';
import { checkNoNeedlessWait, checkStart } from './checks/limits.js';
import { checkGangs, checkNothingDelayed, checkTimeLimits, planOf } from './checks/planning.js';
import { checkVictims } from './checks/preemption.js';
import { checkTotals } from './checks/totals.js';
import { ReferenceScheduler, tasksOf } from './reference/index.js';
import { asksOf } from './reference/model.js';
import { recoverySteps } from './restart.js';
import { Sight, type Task } from './sight.js';
import { nameOf, show, Violation, type Step } from './steps.js';

type Command = Exclude<Step, { kind: 'schedule' | 'advance' | 'restart' | 'relabel' | 'confirmReleases' }>;

/** Is shown each new engine before it gets a command. */
export type OnBoot = (engine: Engine, backend: Backend) => void;

export interface Setup {
  readonly configuration: Configuration;
  readonly deepBacklog?: number;
  /** The reference has no `smart` order, packing or preemption by priority. A run that uses any is judged by the other rules alone. */
  readonly lacksReference?: boolean;
}

const MOST_STEPS_WITHOUT_A_DECISION = 100_000;

export class Rig {
  engine!: Engine;
  reference: ReferenceScheduler | undefined;
  sight!: Sight;
  /** How many times everything was checked: once for each command, round of decisions and moment in time. */
  checked = 0;
  /** Whether evictions are confirmed at once. */
  confirming = true;
  /** When the step in hand is over. */
  endsAt = 0;
  readonly history: Step[] = [];
  readonly backend = new Backend();
  private configuration: Configuration;
  /** The engine's count of its changes when it was last looked at, and when it was last found to have no needless wait. */
  private seenVersion = -1;
  private restedVersion = -1;
  /** Whether the command in hand may charge for work that runs already. */
  private isForced = false;
  private readonly delayedUntil = new Map<string, number>();
  /** The applications that may have taken a slot while Accepted. */
  private readonly admitted = new Set<string>();

  constructor(
    private readonly setup: Setup,
    private readonly note: (act: string) => void,
    private readonly onBoot?: OnBoot,
  ) {
    this.configuration = setup.configuration;
    this.boot(0);
  }

  apply(step: Step): void {
    this.history.push(step);
    if (step.kind === 'advance') this.endsAt += step.durationMs;
    this.perform(step);
  }

  private boot(now: number): void {
    const { configuration, backend, note } = this;
    const { deepBacklog, lacksReference } = this.setup;
    backend.assumed.clear();
    backend.runs.clear();
    this.seenVersion = this.restedVersion = -1;
    this.engine = new Engine(configuration, { now, deepBacklog, constraints: backend });
    this.onBoot?.(this.engine, backend);
    if (!lacksReference)
      this.reference = new ReferenceScheduler(configuration, { now, deepBacklog, permit: backend.permit, note });
    this.sight = new Sight(this.engine, configuration, backend);
  }

  private perform(step: Step): void {
    if (step.kind === 'schedule') this.schedule(step.rounds);
    else if (step.kind === 'advance') this.advanceTo(this.engine.now + step.durationMs);
    else if (step.kind === 'restart') this.restart();
    else if (step.kind === 'relabel') {
      this.backend.relabel(step.id);
      this.engine.constraintsChanged(step.id);
      this.reference?.constraintsChanged(step.id);
    } else if (step.kind === 'confirmReleases') this.confirming = step.enabled;
    else this.command(step);
    this.confirmEvictions();
  }

  private command(step: Command): void {
    const added = step.kind === 'ask' ? tasksOf(step.ask) : [];
    if (!added.some((ask) => this.sight.task(nameOf(ask))))
      for (const ask of added) this.backend.asks.set(nameOf(ask), ask);
    const isHarmless = step.kind === 'timeLimit' && this.engine.checkTimeLimit(step.id, step.timeLimitMs, step.key).ok;
    const [before, plan] = [this.sight, isHarmless ? planOf(this.engine).slice(0, freshStarts(this.engine)) : []];
    const outcome = this.send(this.engine, step);
    if (this.reference !== undefined && outcome.ok !== this.send(this.reference, step).ok)
      throw new Violation('same answers', `the engine answers ${step.kind} with ${show(outcome)}`);
    if (outcome.ok) this.remember(step);
    this.seenVersion = -1;
    this.isForced = ['ask', 'foreign', 'node'].includes(step.kind);
    this.check(this.engine.takeDecisions(), this.takeEvents(step.kind === 'ask' ? step.ask.startedAt : undefined));
    this.isForced = false;
    if (step.kind !== 'timeLimit') return;
    const isExtended = ({ name, endsAt }: Task) => endsAt > before.task(name)!.endsAt;
    if (plan.every(({ name }) => !name.startsWith(`${step.id}/`)))
      checkNothingDelayed(this.sight, plan, this.sight.tasks.filter(isExtended), before);
  }

  private takeEvents(recoveredStart = Infinity): EngineEvent[] {
    const events = this.engine.takeEvents();
    for (const event of events) {
      if (event.kind !== 'allocated' && event.kind !== 'released') continue;
      const name = `${event.application.id}/${event.key}`;
      if (event.kind === 'released') this.backend.runs.delete(name);
      else this.backend.runs.set(name, { startedAt: Math.min(event.at, event.recovered ? recoveredStart : Infinity) });
    }
    return events;
  }

  private send(to: Engine | ReferenceScheduler, step: Command): { readonly ok: boolean } {
    switch (step.kind) {
      case 'node':
        if (this.sight.node(step.node.id) === undefined) return to.addNode(step.node);
        to.resizeNode(step.node.id, step.node.capacity);
        return to.setDevices(step.node.id, step.node.devices);
      case 'gpu': {
        const { devices } = this.sight.node(step.node) ?? {};
        const changed = devices?.map((card) => (card.id === step.id ? { ...card, health: step.health } : card));
        return to.setDevices(step.node, changed);
      }
      case 'drain':
      case 'undrain':
        return to.setDrained(step.id, step.kind === 'drain');
      case 'attributes':
        return to.setNodeAttributes(step.id, step.attributes);
      case 'drainTime':
        return to.setDrainTime(step.id, step.at);
      case 'withdraw':
        return to.withdrawPending(step.id);
      case 'timeLimit':
        return to.setTimeLimit(step.id, step.timeLimitMs, step.key);
      case 'priority':
        return to.setPriority(step.id, step.priority);
      case 'removeNode':
        return to.removeNode(step.id);
      case 'foreign':
        return to.setForeignUsage(step.usage);
      case 'app':
        return to.submit(step.application);
      case 'removeApp':
        return to.removeApplication(step.id);
      case 'completeApp':
        return to.completeApplication(step.id);
      case 'ask':
        return to.ask(step.ask);
      case 'release':
        return step.application === undefined
          ? to.removeForeignUsage(step.key)
          : to.release(step.application, step.key);
      case 'releaseAll':
        return to.release(step.id);
      case 'constrain':
        return to.setConstraint(step.application, step.key, step.constraint);
      case 'expectRelease':
        return to.expectRelease(step.application, step.key, this.engine.now + step.withinMs);
      case 'confirm':
        return to.confirmRelease(step.application, step.key);
      case 'requeue':
        return to.returnToPending(step.application, step.key, step.delayMs);
      case 'config':
        return to.reload(step.configuration);
    }
  }

  private remember(step: Command): void {
    const { applications, asks, foreign, runs } = this.backend;
    this.note(`command ${step.kind}`);
    if (step.kind === 'ask') for (const ask of tasksOf(step.ask)) this.backend.asked.set(nameOf(ask), ask.resources);
    if (step.kind === 'config') this.configuration = step.configuration;
    if (step.kind === 'requeue') this.delayedUntil.set(nameOf(step), this.engine.now + (step.delayMs ?? 0));
    if (step.kind === 'constrain') asks.set(nameOf(step), { ...asks.get(nameOf(step))!, constraint: step.constraint });
    if (step.kind === 'expectRelease') {
      const { view, spec } = this.sight.task(nameOf(step))!;
      runs.get(nameOf(step))!.goneBy ??=
        this.engine.now + Math.max(step.withinMs, (view.evicting && spec.graceMs) ?? 0);
    }
    if (step.kind === 'foreign') foreign.set(step.usage.key, step.usage);
    if (step.kind === 'release' && step.application === undefined) foreign.delete(step.key);
    if (step.kind === 'removeNode') for (const [key, { node }] of foreign) if (node === step.id) foreign.delete(key);
    if (step.kind === 'app') {
      applications.set(step.application.id, step.application);
      this.admitted.delete(step.application.id);
    }
  }

  private restart(): void {
    const steps = recoverySteps(this.sight, this.engine.now);
    this.note('restart');
    this.backend.foreign.clear();
    this.boot(this.engine.now);
    for (const step of steps) this.perform(step);
  }

  private confirmEvictions(): void {
    for (let task; this.confirming && (task = this.sight.tasks.find(({ view }) => view.evicting));) {
      this.command({ kind: 'confirm', application: task.application.id, key: task.view.key });
    }
  }

  /** The engine is woken only at the times that it asks for, so a deadline that it forgets shows as a difference. */
  private advanceTo(end: number): void {
    const { engine, reference } = this;
    // A command may have set a timer that is due at once, as for a task that is recovered past its time limit.
    if (engine.nextDeadline() === engine.now) this.moveClock(engine.now);
    else this.schedule();
    while (engine.now < end) {
      const wanted = Math.min(end, engine.nextDeadline() ?? end);
      if (wanted <= engine.now) throw new Violation('time moves', `the deadline at ${wanted} ms never passes`);
      for (let time; reference !== undefined && (time = reference.nextDeadline() ?? end) < wanted;) {
        reference.advanceTo(time);
        const acted = !reference.schedule(1);
        checkDecisions([], reference.takeDecisions());
        if (acted)
          throw new Violation('wakes in time', `the engine sleeps until ${wanted} ms, past work at ${time} ms`);
      }
      this.moveClock(wanted);
    }
  }

  private moveClock(now: number): void {
    this.engine.advanceTo(now);
    this.reference?.advanceTo(now);
    this.restedVersion = -1;
    const [before, decisions] = [this.sight, this.engine.takeDecisions()];
    this.check(decisions, this.takeEvents(), () => checkTimeLimits(before, this.sight, decisions, now));
    this.confirmEvictions();
    this.schedule();
  }

  private schedule(rounds = Infinity): void {
    const { reference } = this;
    for (let round = 0; round < rounds; round++) {
      // Only the engine can say what it counts as a change.
      if (reference) reference.cluster.changedAt = this.engine[WORLD].clock.changedAt;
      const decisions = this.nextDecisions();
      while (reference && !reference.schedule(1) && reference.cluster.decisions.length === 0);
      const [before, events] = [this.sight, this.takeEvents()];
      this.check(decisions, events, () => this.checkChoice(before, decisions, events));
      if (decisions.length === 0) return reference && checkSamePlan(planOf(this.engine), reference.cluster);
      this.confirmEvictions();
    }
  }

  private nextDecisions(): Decision[] {
    for (let steps = 0; steps < MOST_STEPS_WITHOUT_A_DECISION; steps++) {
      const [isDone, decisions] = [this.engine.schedule(1), this.engine.takeDecisions()];
      if (isDone || decisions.length > 0) return decisions;
    }
    throw new Violation('scheduling ends', 'the engine goes on without deciding anything');
  }

  private checkChoice(before: Sight, decisions: Decision[], events: EngineEvent[]): void {
    const { sight, engine } = this;
    for (const event of events) if (event.kind === 'reserved') this.admitted.add(event.application.id);
    const starts = decisions.filter(({ kind }) => kind === 'start');
    for (const start of starts) checkStart(before, sight, start, this.admitted.has(start.application));
    checkGangs(before, sight, decisions);
    if (starts.length > 0 && freshStarts(engine) > 0) {
      const started = starts.map((start) => sight.task(nameOf(start))!);
      checkNothingDelayed(sight, planOf(engine).slice(0, freshStarts(engine)), started);
    }
    const victims = events.filter((event) => event.kind === 'preempted');
    if (victims[0]?.by) {
      // The members of a gang reserve their nodes after the victims have been told to go.
      const reserved = events
        .slice(events.indexOf(victims[0]))
        .flatMap((event) => (event.kind === 'reserved' ? event : []));
      const taskOf = ({ application, key }: { application: { id: string }; key: string }) =>
        sight.task(`${application.id}/${key}`)!;
      const askers = new Set([sight.task(nameOf(victims[0].by))!, ...reserved.map(taskOf)]);
      if (
        sight.task(nameOf(victims[0].by))!.application.queue === victims[0].application.queue &&
        !askers.values().next().value!.spec.requiredNode
      )
        this.note('preemption by priority');
      checkVictims(sight, [...askers], victims.map(taskOf));
    }
    if (decisions.length > 0 || this.restedVersion === this.seenVersion) return;
    this.restedVersion = this.seenVersion;
    checkNoNeedlessWait(sight, engine, (name) => engine.now < (this.delayedUntil.get(name) ?? 0));
  }

  /** What can be judged from outside comes first, because it names the harm and not only a difference. */
  private check(decisions: Decision[], events: EngineEvent[], checkMore?: () => void): void {
    const { engine, reference, sight: before } = this;
    this.checked++;
    // A change that the engine neither counts nor announces still shows, as a difference from the reference.
    const isNews = ({ kind }: EngineEvent) => kind !== 'blocked' && kind !== 'preemption-failed';
    if (events.some(isNews) || engine[WORLD].clock.version !== this.seenVersion) this.look();
    if (this.sight !== before) checkCards(before, this.sight, decisions, this.isForced);
    checkMore?.();
    if (reference !== undefined) {
      checkDecisions(decisions, reference.takeDecisions());
      checkState(this.sight, reference.cluster);
      const fresh = freshStarts(engine);
      if (fresh > reference.freshStarts()) throw new Violation('stale plan', `the engine calls ${fresh} starts fresh`);
      reference.keepFresh(fresh);
      for (const { path } of pendingOf(engine[WORLD].partitions.get('default')!).dueLeaves) reference.makeDue(path);
    }
    for (const event of events) if (event.kind === 'allocated') this.admitted.add(event.application.id);
    for (const decision of decisions)
      this.note(`decision ${decision.kind}${'cause' in decision ? ` ${decision.cause}` : ''}`);
  }

  private look(): void {
    const swapping = asksOf(this.reference?.cluster.applications ?? [], (ask) => ask.swap !== undefined);
    const inPlace = swapping.filter(({ swap }) => !swap!.node.asks.some((it) => it.swap === swap));
    const heirs = new Map(inPlace.map(({ spec, swap }) => [nameOf(swap!.placeholder.spec), nameOf(spec)]));
    const names = swapping.map(({ spec }) => nameOf(spec));
    this.sight = new Sight(this.engine, this.configuration, this.backend, names, heirs);
    this.seenVersion = this.engine[WORLD].clock.version;
    checkTotals(this.sight);
    const miscounts = this.engine.audit();
    if (miscounts.length > 0) throw new Violation('audit', miscounts.join('; '));
  }
}
