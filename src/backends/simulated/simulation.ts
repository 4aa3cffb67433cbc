import type { Configuration } from '../../config/index.js';
import { Engine, type AskRef, type AskSpec, type NodeSpec, type Outcome } from '../../engine/index.js';
import type { Claim, Collection, EntryField, Value } from './expectation.js';
import { inquiriesOf } from './inquiries.js';
import { applicationEntry, nodeEntry, queueEntry, type ReleaseCause, type Snapshot } from './snapshot.js';
import { expandName, type Step } from './steps.js';

/** A part of a step that the engine turned down. */
export interface Refusal {
  /** The id or key concerned; empty for a configuration. */
  readonly name: string;
  readonly message: string;
}

/** The engine would never have finished. It is a fault in Allot, not in the steps. */
export class EngineStuckError extends Error {}

/** The real engine on a virtual clock, with a resource manager that does at once whatever it is told. */
export class Simulation {
  readonly engine: Engine;
  private confirming = true;
  private unconfirmed: AskRef[] = [];
  private released = new Map<string, ReleaseCause>();
  private rejected = new Set<string>();
  private configAccepted = true;
  private asksMade = 0;

  constructor(configuration: Configuration) {
    this.engine = new Engine(configuration, { now: 0 });
  }

  /** Only `advance` schedules, so that consecutive steps are all known before any decision. */
  apply(step: Step): Refusal[] {
    const refusals = this.perform(step);
    this.answerDecisions();
    return refusals;
  }

  /** Schedules until nothing changes, then describes the cluster and what happened since the previous snapshot. */
  snapshot(claims: readonly Claim[] = []): Snapshot {
    this.schedule();
    const snapshot: Snapshot = {
      apps: new Map(this.engine.applications().map(applicationEntry)),
      queues: new Map(this.engine.queues().map(queueEntry)),
      nodes: new Map(this.engine.nodes().map(nodeEntry)),
      released: this.released,
      rejected: [...this.rejected].sort(),
      configAccepted: this.configAccepted,
    };
    this.addFindings(snapshot, claims);
    this.released = new Map();
    this.rejected = new Set();
    return snapshot;
  }

  private addFindings(snapshot: Snapshot, claims: readonly Claim[]): void {
    const inquiries: Partial<Record<Collection, Partial<Record<EntryField, (id: string) => Value>>>> = inquiriesOf(
      this.engine,
    );
    for (const claim of claims) {
      if (claim.kind !== 'field') continue;
      const [entry, find] = [snapshot[claim.collection].get(claim.id), inquiries[claim.collection]?.[claim.field]];
      if (entry !== undefined && find !== undefined) Object.assign(entry, { [claim.field]: find(claim.id) });
    }
  }

  private perform(step: Step): Refusal[] {
    const { engine } = this;
    switch (step.kind) {
      case 'node':
        return forEachName(step.node.id, step.count, (id) => this.addOrResize({ ...step.node, id }));
      case 'drain':
      case 'undrain':
        return refusalOf(step.id, engine.setDrained(step.id, step.kind === 'drain'));
      case 'removeNode':
        return refusalOf(step.id, engine.removeNode(step.id));
      case 'gpu':
        return this.setHealth(step);
      case 'foreign':
        return refusalOf(step.usage.key, engine.setForeignUsage(step.usage));
      case 'app':
        return refusalOf(step.application.id, engine.submit(step.application));
      case 'removeApp':
        return refusalOf(step.id, engine.removeApplication(step.id));
      case 'ask': {
        const startedAt = step.ranForMs === undefined ? step.ask.startedAt : engine.now - step.ranForMs;
        if (step.count !== undefined && this.askAsArray(step.ask, step.count)) return [];
        return forEachName(step.ask.key, step.count, (key) => this.ask({ ...step.ask, key, startedAt }));
      }
      case 'release':
        return forEachName(step.key, step.count, (key) =>
          step.application === undefined ? engine.removeForeignUsage(key) : engine.release(step.application, key),
        );
      case 'requeue':
        return refusalOf(step.key, engine.returnToPending(step.application, step.key, step.delayMs));
      case 'config':
        return this.reload(step.configuration);
      case 'confirmReleases':
        this.confirming = step.enabled;
        return [];
      case 'advance':
        this.advanceTo(engine.now + step.durationMs);
        return [];
    }
  }

  private addOrResize(node: NodeSpec): Outcome {
    const added = this.engine.addNode(node);
    if (added.ok || added.code !== 'duplicate-id') return added;
    if (node.attributes !== undefined) this.engine.setNodeAttributes(node.id, node.attributes);
    const resized = this.engine.resizeNode(node.id, node.capacity);
    return resized.ok ? this.engine.setDevices(node.id, node.devices) : resized;
  }

  private setHealth({ node, id, health }: Step & { kind: 'gpu' }): Refusal[] {
    const devices = this.engine.node(node)?.devices;
    if (devices?.some((device) => device.id === id) !== true)
      return [{ name: id, message: `node ${node} has no GPU ${id}` }];
    return refusalOf(
      id,
      this.engine.setDevices(
        node,
        devices.map((device) => (device.id === id ? { ...device, health } : device)),
      ),
    );
  }

  /** The engine refuses an array that has a node or a known key, for instance. Each ask then gets its own answer. */
  private askAsArray(spec: AskSpec, count: number): boolean {
    const { ok } = this.engine.ask({ ...spec, key: `${spec.key}-`, count });
    if (ok) this.asksMade += count;
    return ok;
  }

  private ask(spec: AskSpec): Outcome {
    this.asksMade += 1;
    const outcome = this.engine.ask(spec);
    // YuniKorn drops a placeholder without a task group and lists no rejection; the refusal is still shown as a warning.
    const isListed = spec.placeholder !== true || spec.taskGroup !== undefined;
    if (!outcome.ok && isListed) this.rejected.add(spec.key);
    return outcome;
  }

  private reload(configuration: Configuration | undefined): Refusal[] {
    const refusals =
      configuration === undefined
        ? [{ name: '', message: 'the configuration has errors' }]
        : refusalOf('', this.engine.reload(configuration));
    this.configAccepted = refusals.length === 0;
    return refusals;
  }

  /** Nothing can change between deadlines, so jumping gives what scheduling every second would. */
  private advanceTo(end: number): void {
    this.schedule();
    while (this.engine.now < end) {
      const deadline = this.engine.nextDeadline() ?? end;
      if (deadline <= this.engine.now) throw new EngineStuckError(`its deadline at ${deadline} ms never passes`);
      this.engine.advanceTo(Math.min(deadline, end));
      this.answerDecisions();
      this.schedule();
    }
  }

  /** One step at a time, because an eviction is confirmed before the next decision is made. */
  private schedule(): void {
    // Even if every decision made the engine look at every ask again, it would be done sooner.
    const mostSteps = (this.asksMade + 1000) ** 2;
    for (let steps = 0; steps < mostSteps; steps++) {
      const done = this.engine.schedule(1);
      const confirmed = this.answerDecisions();
      if (done && !confirmed) return;
    }
    throw new EngineStuckError(`it is still scheduling after ${mostSteps} steps`);
  }

  /** Returns whether it confirmed a release, which may give the engine more to do. */
  private answerDecisions(): boolean {
    let confirmed = false;
    this.recordDecisions();
    while (this.confirming && this.unconfirmed.length > 0) {
      // The engine refuses a confirmation that was held back until its allocation was gone, which does no harm.
      for (const { application, key } of this.unconfirmed.splice(0)) this.engine.confirmRelease(application, key);
      confirmed = true;
      this.recordDecisions();
    }
    return confirmed;
  }

  private recordDecisions(): void {
    this.engine.takeEvents();
    for (const decision of this.engine.takeDecisions()) {
      switch (decision.kind) {
        case 'start':
          break;
        case 'evict':
          this.released.set(decision.key, decision.cause);
          this.unconfirmed.push(decision);
          break;
        case 'drop':
          this.released.set(decision.key, 'timeout');
          break;
        case 'stop':
          this.released.set(decision.key, 'stopped');
          break;
      }
    }
  }
}

function refusalOf(name: string, outcome: Outcome): Refusal[] {
  return outcome.ok ? [] : [{ name, message: outcome.message }];
}

function forEachName(name: string, count: number | undefined, act: (name: string) => Outcome): Refusal[] {
  return expandName(name, count).flatMap((each) => refusalOf(each, act(each)));
}
