// Plays the simulation's steps on the engine alone. Without the reference and its checks, a run is cheap to replay.
import type { Configuration } from '../../src/config/index.js';
import { Engine, type Decision, type EngineEvent } from '../../src/engine/index.js';
import { Backend } from '../simulation/backend.js';
import { recoverySteps } from '../simulation/restart.js';
import { Sight } from '../simulation/sight.js';
import { nameOf, type Step } from '../simulation/steps.js';

export class Driver {
  engine: Engine;
  readonly backend = new Backend();
  readonly history: Step[] = [];
  /** All that the engine has decided and announced. */
  readonly output: (Decision | EngineEvent)[] = [];
  private confirming = true;
  private unconfirmed: Decision[] = [];
  private seen: Sight | undefined;

  constructor(configuration: Configuration, steps: readonly Step[] = []) {
    this.engine = new Engine(configuration, { constraints: this.backend });
    for (const step of steps) this.apply(step);
  }

  get sight(): Sight {
    return (this.seen ??= new Sight(this.engine, this.engine.configuration, this.backend));
  }

  apply(step: Step): void {
    this.history.push(step);
    this.perform(step);
    this.collect();
  }

  private perform(step: Step): unknown {
    const { engine, backend } = this;
    switch (step.kind) {
      case 'schedule':
        return step.rounds === undefined ? this.settle() : engine.schedule(step.rounds);
      case 'advance':
        return this.advanceTo(engine.now + step.durationMs);
      case 'restart':
        return this.restart();
      case 'relabel':
        backend.relabel(step.id);
        return engine.constraintsChanged(step.id);
      case 'confirmReleases':
        return (this.confirming = step.enabled);
      case 'node':
        return engine.resizeNode(step.node.id, step.node.capacity).ok || engine.addNode(step.node);
      case 'drain':
      case 'undrain':
        return engine.setDrained(step.id, step.kind === 'drain');
      case 'removeNode':
        for (const [key, { node }] of backend.foreign) if (node === step.id) backend.foreign.delete(key);
        return engine.removeNode(step.id);
      case 'foreign':
        return engine.setForeignUsage(step.usage).ok && backend.foreign.set(step.usage.key, step.usage);
      case 'app':
        return engine.submit(step.application).ok && backend.applications.set(step.application.id, step.application);
      case 'removeApp':
        return engine.removeApplication(step.id);
      case 'ask':
        if (!backend.asks.has(nameOf(step.ask))) backend.asks.set(nameOf(step.ask), step.ask);
        backend.asked.set(nameOf(step.ask), step.ask.resources);
        return engine.ask(step.ask);
      case 'release':
        if (step.application !== undefined) return engine.release(step.application, step.key);
        return backend.foreign.delete(step.key) && engine.removeForeignUsage(step.key);
      case 'releaseAll':
        return engine.release(step.id);
      case 'confirm':
        return engine.confirmRelease(step.application, step.key);
      case 'requeue':
        return engine.returnToPending(step.application, step.key, step.delayMs);
      case 'config':
        return engine.reload(step.configuration);
      default:
        throw new Error(`${step.kind} occurs only in mixed runs`);
    }
  }

  /** Returns whether it has confirmed an eviction. */
  private collect(): boolean {
    const decisions = this.engine.takeDecisions();
    this.seen = undefined;
    this.output.push(...decisions, ...this.engine.takeEvents());
    this.unconfirmed.push(...decisions.filter(({ kind }) => kind === 'evict'));
    const evicted = this.confirming ? this.unconfirmed.splice(0) : [];
    for (const { application, key } of evicted) this.engine.confirmRelease(application, key);
    if (evicted.length > 0) this.collect();
    return evicted.length > 0;
  }

  private settle(): boolean {
    do this.engine.schedule();
    while (this.collect());
    return true;
  }

  private advanceTo(end: number): boolean {
    while (this.settle() && this.engine.now < end)
      this.engine.advanceTo(Math.min(end, this.engine.nextDeadline() ?? end));
    return true;
  }

  private restart(): boolean {
    const { now, configuration } = this.engine;
    const steps = recoverySteps(this.sight, now);
    this.backend.assumed.clear();
    this.engine = new Engine(configuration, { now, constraints: this.backend });
    for (const step of steps) this.perform(step);
    return true;
  }
}
