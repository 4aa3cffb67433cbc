import * as nodes from './commands/nodes.js';
import type { Configuration } from '../config/model.js';
import type { Resources } from '../resources/quantity.js';
import {
  ask,
  confirmRelease,
  constrain,
  release,
  releaseAll,
  requeue,
  setPreemptible,
  stopping,
  unknownApplication,
} from './commands/asks.js';
import { load } from './commands/configuration.js';
import { checkTimeLimit, setPriority, setTimeLimit, withdrawPending } from './commands/controls.js';
import { preview, setQuota, submit } from './commands/submit.js';
import { completeApplication, removeApplication } from './cycle/allocations.js';
import { forgetRelaxed } from './cycle/constraints.js';
import { Cycle } from './cycle/step.js';
import { EngineQueries } from './engine-queries.js';
import { findOutstanding } from './inspection/outstanding.js';
import type { Application } from './model/application.js';
import type { Node } from './model/node.js';
import { DEFAULT_PARTITION, OK, reject, World, WORLD } from './model/world.js';
import { beginRestoration } from './policies/fair-share/fair-share.js';
import { SmartOrder } from './policies/run-times/smart-order.js';
import type {
  Admission,
  ApplicationSpec,
  AskRef,
  AskSpec,
  DeviceSpec,
  ForeignUsageSpec,
  GpuNeeds,
  NodeSpec,
  Outcome,
  WholeGangSpec,
} from './public/commands.js';
import type { Decision } from './public/decisions.js';
import type { EngineEvent } from './public/events.js';
import type { Outstanding } from './public/explanation.js';
import type { EngineOptions } from './public/options.js';
import type { PastRun } from './public/run-times.js';
import type { ShareRestoration } from './public/shares.js';

/**
 * Makes every scheduling decision. Commands and the time go in; decisions, events and the next deadline come out.
 * It does no I/O and reads no clock, so the same calls always give the same results.
 */
export class Engine extends EngineQueries {
  readonly #world: World;
  #configuration: Configuration;
  #outstandingAtVersion = -1;

  constructor(configuration: Configuration, options: EngineOptions = {}) {
    const restored = (options as { [WORLD]?: World })[WORLD];
    const world = restored ?? new World(options);
    super(world);
    this.#world = world;
    this.#configuration = configuration;
    if (restored === undefined) load(world, configuration);
  }

  /** @internal */
  get [WORLD](): World {
    return this.#world;
  }

  get now(): number {
    return this.#world.clock.now;
  }

  get configuration(): Configuration {
    return this.#configuration;
  }

  /** Fires the timers that are due by then. Time never goes back. */
  advanceTo(now: number): void {
    if (!Number.isFinite(now)) throw new RangeError(`${now} is not a time`);
    this.#world.clock.advanceTo(now);
  }

  /** When `advanceTo` and `schedule` next have something to do, if no command comes first. */
  nextDeadline(): number | undefined {
    const deadline = this.#world.clock.nextDeadline();
    return deadline === Infinity ? undefined : deadline;
  }

  /** Returns true once nothing is left to do. A step acts on at most one ask. */
  schedule(maxSteps = Infinity): boolean {
    const world = this.#world;
    world.rounds++;
    world.work = 0;
    if (world.nodesToRecount.size > 0) nodes.recountFailedCards(world);
    for (const partition of world.partitions.values()) {
      for (const cycle = partition.stateOf(Cycle); cycle.step();) {
        if (++world.work < maxSteps) continue;
        // It goes to the back, so that a burst in one partition cannot hold up the others.
        if (world.partitions.size > 1) world.partitions.delete(partition.name);
        world.partitions.set(partition.name, partition);
        return false;
      }
    }
    return true;
  }

  takeDecisions(): Decision[] {
    const { decisions } = this.#world;
    this.#world.decisions = [];
    return decisions;
  }

  /** Events pile up until they are taken. */
  takeEvents(): EngineEvent[] {
    const { events } = this.#world;
    this.#world.events = [];
    return events;
  }

  /** The asks that more nodes would let run within their quotas, each reported once. An autoscaler should hear of them. */
  takeOutstandingAsks(): AskRef[] {
    forgetRelaxed(this.#world);
    const { clock, partitions } = this.#world;
    if (this.#outstandingAtVersion === clock.version) return [];
    this.#outstandingAtVersion = clock.version;
    return findOutstanding(partitions.values()).fresh.map(({ ref }) => ref);
  }

  /** The same, but all that are outstanding now, for a back end that takes back what it has told an autoscaler. */
  outstandingAsks(): Outstanding {
    forgetRelaxed(this.#world);
    const { asks, heldBack } = findOutstanding(this.#world.partitions.values());
    return { asks: asks.map(({ ref }) => ref), heldBack };
  }

  /** A configuration that is refused, or whose checksum is that of the present one, changes nothing. */
  reload(configuration: Configuration): Outcome {
    if (configuration.checksum === this.#configuration.checksum) return OK;
    const outcome = load(this.#world, configuration);
    if (outcome.ok) this.#configuration = configuration;
    return outcome;
  }

  /** For telling fair share of usage from before the engine counted it. Undefined where the policy is off. */
  restoreShares(partition = DEFAULT_PARTITION): ShareRestoration | undefined {
    const known = this.#world.partitions.get(partition);
    return known?.shares !== undefined ? beginRestoration(known) : undefined;
  }

  /**
   * Tells it how long jobs ran that ended before it started any, the oldest first. They take the place of those of an
   * earlier call.
   */
  restoreRunTimes(past: readonly PastRun[], partition = DEFAULT_PARTITION): void {
    this.#world.partitions.get(partition)?.stateOf(SmartOrder).restore(past);
  }

  addNode(spec: NodeSpec): Outcome {
    return nodes.addNode(this.#world, spec);
  }

  /** Evicts nothing, so the node may be left holding more than it has. */
  resizeNode(id: string, capacity: Resources): Outcome {
    return this.#withNode(id, (node) => nodes.resizeNode(node, capacity));
  }

  /** Replaces `NodeSpec.devices`. What runs stays, even on a GPU that has failed or is listed no more. */
  setDevices(id: string, devices: readonly DeviceSpec[] | undefined): Outcome {
    return this.#withNode(id, (node) => nodes.setDevices(node, devices));
  }

  /** Replaces `NodeSpec.attributes`. What runs on the node stays. */
  setNodeAttributes(id: string, attributes: Readonly<Record<string, string>>): Outcome {
    return this.#withNode(id, (node) => nodes.setAttributes(node, attributes));
  }

  /** With `isPassable` it is shown as drained, but takes the asks that `Constraints` lets onto it. */
  setDrained(id: string, drained: boolean, isPassable = false): Outcome {
    return this.#withNode(id, (node) => nodes.setDrained(node, drained, isPassable));
  }

  /** Only shown: it is for `Constraints` to keep asks off a node that is not ready. */
  setReady(id: string, isReady: boolean): Outcome {
    return this.#withNode(id, (node) => nodes.setReady(node, isReady));
  }

  /**
   * Nothing starts on the node that could run past that time, by its time limit and grace period, so from then on nothing
   * does. What runs there stays. Undefined takes the time away, which `setDrained` does not.
   */
  setDrainTime(id: string, at: number | undefined): Outcome {
    return this.#withNode(id, (node) => nodes.setDrainTime(node, at));
  }

  /** Its allocations end at once. */
  removeNode(id: string): Outcome {
    return this.#withNode(id, nodes.removeNode);
  }

  /** A known key is resized or moved. */
  setForeignUsage(spec: ForeignUsageSpec): Outcome {
    return nodes.setForeignUsage(this.#world, spec);
  }

  removeForeignUsage(key: string): Outcome {
    return nodes.removeForeignUsage(this.#world, key);
  }

  /** Says that `Constraints` may now allow what it refused on this node or, without one, on any. */
  constraintsChanged(node?: string): Outcome {
    const changed = (known?: Node): Outcome => nodes.constraintsChanged(this.#world, known);
    return node === undefined ? changed() : this.#withNode(node, changed);
  }

  /** Gives a known ask another `constraint`. It keeps its place. */
  setConstraint(application: string, key: string, constraint: string | undefined): Outcome {
    return constrain(this.#world, application, key, constraint);
  }

  /** Where the application would go, and whether one ask of this size could ever run there, or a whole gang of them. Changes nothing. */
  preview(
    spec: ApplicationSpec,
    resources?: Resources,
    gang?: Omit<WholeGangSpec, 'name'>,
    needs?: GpuNeeds,
  ): Admission {
    return preview(this.#world, spec, resources, gang, needs);
  }

  submit(spec: ApplicationSpec): Admission {
    return submit(this.#world, spec);
  }

  /** Gives a dynamic leaf the quota in these application tags. What they leave out goes back to its template's. */
  setQuota(queue: string, tags: Readonly<Record<string, string>>, partition = DEFAULT_PARTITION): Outcome {
    return setQuota(this.#world, partition, queue, tags);
  }

  /** At once, with all that it holds. No record is kept. */
  removeApplication(id: string): Outcome {
    return this.#withApplication(id, (application) => {
      removeApplication(application);
      return OK;
    });
  }

  /** The same for one that is known to be over: it is kept as Completed, without the 30 s of Completing. */
  completeApplication(id: string): Outcome {
    return this.#withApplication(id, (application) => {
      completeApplication(application);
      return OK;
    });
  }

  ask(spec: AskSpec): Outcome {
    return ask(this.#world, spec);
  }

  /** Changes `AskSpec.preemptible`. */
  setPreemptible(application: string, key: string, preemptible: boolean): Outcome {
    return setPreemptible(this.#world, application, key, preemptible);
  }

  /** Ends an allocation or withdraws an ask; without a key, all those of the application. */
  release(application: string, key?: string): Outcome {
    return key === undefined ? this.#withApplication(application, releaseAll) : release(this.#world, application, key);
  }

  /**
   * Withdraws all its pending asks, whose keys may then be used again, and leaves its allocations. Until it asks again or
   * is released, completed or removed, it does not complete: without allocations it is Accepted, and holds no slot.
   */
  withdrawPending(application: string): Outcome {
    return this.#withApplication(application, withdrawPending);
  }

  /** Whether `setTimeLimit` would keep every other job's planned start, and every drain time. Changes nothing. */
  checkTimeLimit(application: string, timeLimitMs: number, key?: string): Outcome {
    return this.#withApplication(application, (known) => checkTimeLimit(known, timeLimitMs, key));
  }

  /**
   * Gives its allocations, or the one with that key, this limit, counted from each one's start and whatever the queue
   * says. A task keeps it if it is requeued. One that is being evicted for its limit is left alone.
   */
  setTimeLimit(application: string, timeLimitMs: number, key?: string): Outcome {
    return this.#withApplication(application, (known) => setTimeLimit(known, timeLimitMs, key));
  }

  /** Of its allocations, as victims and if they are requeued. Pending asks keep theirs. */
  setPriority(application: string, priority: number): Outcome {
    return this.#withApplication(application, (known) => setPriority(known, priority));
  }

  /**
   * Says that an allocation is being stopped, for whatever cause, and should be gone by that time. Until then its room
   * counts as on its way, so nobody is preempted for it. After that, whoever waits for it looks elsewhere.
   */
  expectRelease(application: string, key: string, goneBy: number): Outcome {
    return stopping(this.#world, application, key, goneBy);
  }

  /** Answers an `evict` decision. */
  confirmRelease(application: string, key: string): Outcome {
    return confirmRelease(this.#world, application, key);
  }

  /** Frees an allocation that failed to start or was preempted. Its ask waits again, in its old place, after the delay. */
  returnToPending(application: string, key: string, delayMs = 0): Outcome {
    return requeue(this.#world, application, key, delayMs);
  }

  #withNode(id: string, action: (node: Node) => Outcome): Outcome {
    const node = this.#world.nodes.get(id);
    return node === undefined ? reject('unknown-node', `there is no node ${id}`) : action(node);
  }

  #withApplication(id: string, action: (application: Application) => Outcome): Outcome {
    const application = this.#world.applications.get(id);
    return application === undefined ? unknownApplication(id) : action(application);
  }
}
