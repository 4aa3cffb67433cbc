// Gives the engine and the reference the same steps, and checks everything after each command and each decision.
import type { Configuration } from '../../src/config/index.js';
import { Engine, type Decision, type EngineEvent } from '../../src/engine/index.js';
import { WORLD } from '../../src/engine/model/world.js';
import { Backend } from './backend.js';
import { checkDecisions, checkState } from './checks/agreement.js';
import { checkNothingParked, checkStart } from './checks/limits.js';
import { checkPlan } from './checks/preemption.js';
import { checkTotals } from './checks/totals.js';
import { ReferenceScheduler } from './reference/index.js';
import { asksOf, heirOf } from './reference/model.js';
import { recoverySteps } from './restart.js';
import { Sight } from './sight.js';
import { nameOf, show, Violation, type Step } from './steps.js';

type Command = Exclude<Step, { kind: 'schedule' | 'advance' | 'restart' | 'relabel' | 'confirmReleases' }>;

/** Is shown each new engine before it gets a command. */
export type OnBoot = (engine: Engine, backend: Backend) => void;

const MOST_STEPS_WITHOUT_A_DECISION = 100_000;

export class Rig {
  engine!: Engine;
  reference!: ReferenceScheduler;
  sight!: Sight;
  /** How many times everything was checked: once for each command, round of decisions and moment in time. */
  checked = 0;
  /** Whether evictions are confirmed at once. */
  confirming = true;
  /** When the step in hand is over. */
  endsAt = 0;
  readonly history: Step[] = [];
  readonly backend = new Backend();
  private readonly delayedUntil = new Map<string, number>();
  /** The applications that may have taken a slot while Accepted. */
  private readonly admitted = new Set<string>();

  constructor(
    private configuration: Configuration,
    private readonly note: (act: string) => void,
    private readonly onBoot?: OnBoot,
  ) {
    this.boot(0);
  }

  apply(step: Step): void {
    this.history.push(step);
    if (step.kind === 'advance') this.endsAt += step.durationMs;
    this.perform(step);
  }

  private boot(now: number): void {
    const { configuration, backend, note } = this;
    backend.assumed.clear();
    this.engine = new Engine(configuration, { now, constraints: backend });
    this.onBoot?.(this.engine, backend);
    this.reference = new ReferenceScheduler(configuration, { now, permit: backend.permit, note });
    this.sight = new Sight(this.engine, configuration, backend);
  }

  private perform(step: Step): void {
    if (step.kind === 'schedule') this.schedule(step.rounds);
    else if (step.kind === 'advance') this.advanceTo(this.engine.now + step.durationMs);
    else if (step.kind === 'restart') this.restart();
    else if (step.kind === 'relabel') {
      this.backend.relabel(step.id);
      this.engine.constraintsChanged(step.id);
    } else if (step.kind === 'confirmReleases') this.confirming = step.enabled;
    else this.command(step);
    this.confirmEvictions();
  }

  private command(step: Command): void {
    const isNewAsk = step.kind === 'ask' && !this.sight.task(nameOf(step.ask));
    if (isNewAsk) this.backend.asks.set(nameOf(step.ask), step.ask);
    const [outcome, expected] = [this.send(this.engine, step), this.send(this.reference, step)];
    if (outcome.ok !== expected.ok)
      throw new Violation('same answers', `the engine answers ${step.kind} with ${show(outcome)}`);
    if (outcome.ok) this.remember(step);
    this.check(this.engine.takeDecisions(), this.engine.takeEvents());
  }

  private send(to: Engine | ReferenceScheduler, step: Command): { readonly ok: boolean } {
    switch (step.kind) {
      case 'node':
        return this.sight.node(step.node.id) ? to.resizeNode(step.node.id, step.node.capacity) : to.addNode(step.node);
      case 'drain':
      case 'undrain':
        return to.setDrained(step.id, step.kind === 'drain');
      case 'removeNode':
        return to.removeNode(step.id);
      case 'foreign':
        return to.setForeignUsage(step.usage);
      case 'app':
        return to.submit(step.application);
      case 'removeApp':
        return to.removeApplication(step.id);
      case 'ask':
        return to.ask(step.ask);
      case 'release':
        return step.application === undefined
          ? to.removeForeignUsage(step.key)
          : to.release(step.application, step.key);
      case 'releaseAll':
        return to.release(step.id);
      case 'confirm':
        return to.confirmRelease(step.application, step.key);
      case 'requeue':
        return to.returnToPending(step.application, step.key, step.delayMs);
      case 'config':
        return to.reload(step.configuration);
    }
  }

  private remember(step: Command): void {
    const { applications, foreign } = this.backend;
    this.note(`command ${step.kind}`);
    if (step.kind === 'config') this.configuration = step.configuration;
    if (step.kind === 'requeue') this.delayedUntil.set(nameOf(step), this.engine.now + (step.delayMs ?? 0));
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
    this.schedule();
    while (this.engine.now < end) {
      const wanted = Math.min(end, this.engine.nextDeadline() ?? end);
      if (wanted <= this.engine.now) throw new Violation('time moves', `the deadline at ${wanted} ms never passes`);
      for (let time; (time = this.reference.nextDeadline() ?? end) < wanted;) {
        this.reference.advanceTo(time);
        const acted = !this.reference.schedule(1);
        checkDecisions([], this.reference.takeDecisions());
        if (acted)
          throw new Violation('wakes in time', `the engine sleeps until ${wanted} ms, past work at ${time} ms`);
      }
      this.engine.advanceTo(wanted);
      this.reference.advanceTo(wanted);
      this.check(this.engine.takeDecisions(), this.engine.takeEvents());
      this.confirmEvictions();
      this.schedule();
    }
  }

  private schedule(rounds = Infinity): void {
    for (let round = 0; round < rounds; round++) {
      // Only the engine can say what it counts as a change.
      this.reference.cluster.changedAt = this.engine[WORLD].clock.changedAt;
      const decisions = this.nextDecisions();
      while (!this.reference.schedule(1) && this.reference.cluster.decisions.length === 0);
      const [before, events] = [this.sight, this.engine.takeEvents()];
      this.check(decisions, events, (after) => this.checkChoice(before, after, decisions, events));
      if (decisions.length === 0) return;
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

  private checkChoice(before: Sight, after: Sight, decisions: Decision[], events: EngineEvent[]): void {
    for (const event of events) if (event.kind === 'reserved') this.admitted.add(event.application.id);
    for (const decision of decisions) {
      if (decision.kind === 'start') checkStart(before, after, decision, this.admitted.has(decision.application));
    }
    const victims = events.filter((event) => event.kind === 'preempted');
    const asker = victims[0]?.by;
    if (asker)
      checkPlan(
        after,
        after.task(nameOf(asker))!,
        victims.map((victim) => after.task(`${victim.application.id}/${victim.key}`)!),
      );
    if (decisions.length === 0)
      checkNothingParked(after, (name) => this.engine.now < (this.delayedUntil.get(name) ?? 0));
  }

  /** What can be judged from outside comes first, because it names the harm and not only a difference. */
  private check(decisions: Decision[], events: EngineEvent[], checkMore?: (sight: Sight) => void): void {
    this.checked++;
    const swapping = asksOf(this.reference.cluster.applications, (ask) => ask.swap !== undefined).map(({ spec }) =>
      nameOf(spec),
    );
    const replaced = asksOf(this.reference.cluster.applications, (ask) => heirOf(ask) !== undefined);
    const heirs = new Map(replaced.map((ask) => [nameOf(ask.spec), nameOf(heirOf(ask)!.spec)]));
    this.sight = new Sight(this.engine, this.configuration, this.backend, swapping, heirs);
    checkTotals(this.sight);
    const miscounts = this.engine.audit();
    if (miscounts.length > 0) throw new Violation('audit', miscounts.join('; '));
    checkMore?.(this.sight);
    checkDecisions(decisions, this.reference.takeDecisions());
    checkState(this.sight, this.reference.cluster);
    for (const event of events) if (event.kind === 'allocated') this.admitted.add(event.application.id);
    for (const decision of decisions)
      this.note(`decision ${decision.kind}${'cause' in decision ? ` ${decision.cause}` : ''}`);
  }
}
