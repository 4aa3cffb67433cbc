// A naive scheduler to hold the engine against. It shares no code with it, keeps no total, order or index, and looks
// at everything again for each decision. It serves one partition.
import type { Configuration, PartitionConfig } from '../../../src/config/index.js';
import type {
  ApplicationSpec,
  AskSpec,
  Decision,
  DeviceSpec,
  ForeignUsageSpec,
  NodeSpec,
} from '../../../src/engine/index.js';
import type { Resources } from '../../../src/resources/quantity.js';
import { allInSteps, exact, GPU, plus, same, sizeOf } from './amounts.js';
import { capacityOf, chargeAsFound, heldIn, holding, wantOf, type Want } from './cards.js';
import { cardsOn } from './flavors.js';
import { allocate, detach, end, endAll, enter, expectRelease, reviewGang, startGangTimer } from './life-cycle.js';
import { limit, unreserve, vacate } from './life-cycle.js';
import { chooseGroup, groupLimit } from './limits.js';
import { available, isAllocated, isPending, isPinned, isReal, pathOf, refOf, subtree, without } from './model.js';
import type { Application, Ask, Cluster, Node, Permit, WholeGang } from './model.js';
import { cycle } from './passes.js';
import { noticeChanges } from './plan.js';
import { bookSkippedAttempts } from './preemption.js';
import { configure, newQueue, place, refreshDynamicQueues, strandsApplications } from './queues.js';
import { armShrinking, isShrinkable } from './quota.js';
import { halfLifeIn, openPasts, reviewPasts } from './shares.js';
import { advance, nextDeadline, planSweep } from './timers.js';

export interface ReferenceOptions {
  readonly now?: number;
  readonly deepBacklog?: number;
  readonly permit?: Permit;
  readonly note?: (act: string) => void;
}

interface Outcome {
  readonly ok: boolean;
}

const REFUSED = { ok: false };

function onlyPartition({ partitions: [partition, ...more] }: Configuration): PartitionConfig {
  if (partition === undefined || more.length > 0 || partition.placementRules.some(({ name }) => name !== 'provided')) {
    throw new Error('the reference serves one partition, placed by the "provided" rule');
  }
  return allInSteps(partition);
}

/** The asks that an array stands for. */
export function tasksOf({ count, firstIndex = 0, ...spec }: AskSpec): AskSpec[] {
  if (count === undefined) return [spec];
  return Array.from({ length: count }, (_, index) => ({ ...spec, key: `${spec.key}${firstIndex + index}` }));
}

function restate(node: Node): void {
  const capacity = capacityOf(node.stated, node.devices, sizeOf([...node.asks, ...node.foreign]));
  if (!same(node.capacity, capacity)) node.capacity = capacity;
}

export class ReferenceScheduler {
  readonly cluster: Cluster;
  private checksum: string;
  /** When a cycle last found nothing to do, unless a command has come since. Another would find the same. */
  private restedAt: number | undefined;

  constructor(
    configuration: Configuration,
    { now = 0, deepBacklog = 256, permit, note = () => {} }: ReferenceOptions = {},
  ) {
    const [config, root] = [onlyPartition(configuration), newQueue('root', undefined)];
    configure(root, config.root);
    this.checksum = configuration.checksum;
    this.cluster = {
      now,
      startedAt: now,
      config,
      root,
      nodes: [],
      applications: [],
      decisions: [],
      sequence: 0,
      pasts: new Map(),
      changedAt: now,
      plan: [],
      planRestsOn: [],
      deepBacklog,
      isDeep: false,
      lastRoundAt: -Infinity,
      permit,
      note,
    };
  }

  advanceTo(now: number): void {
    this.restedAt = undefined;
    advance(this.cluster, now);
  }

  nextDeadline(): number | undefined {
    const deadline = nextDeadline(this.cluster);
    return deadline === Infinity ? undefined : deadline;
  }

  schedule(maxSteps = Infinity): boolean {
    if (this.restedAt === this.cluster.now) return true;
    this.cluster.nodes.forEach(restate);
    for (const each of this.cluster.applications) if (each.state !== 'New') each.groupIsSettled = true;
    for (let steps = 0; steps < maxSteps; steps++) {
      if (!cycle(this.cluster)) {
        this.restedAt = this.cluster.now;
        return true;
      }
      this.cluster.changedAt = this.cluster.now;
    }
    return false;
  }

  /** How many planned starts rest on facts that have not changed since. */
  freshStarts(): number {
    noticeChanges(this.cluster);
    return this.cluster.plan.filter(({ isFresh }) => isFresh).length;
  }

  /** The engine may make a planned start afresh sooner than it has to, and the reference must then do the same. */
  keepFresh(count: number): void {
    for (const each of this.cluster.plan.slice(count)) each.isFresh = false;
    if (count < this.cluster.plan.length) this.restedAt = undefined;
  }

  /** It may also give a leaf a turn at preemption that it is not owed, as for an ask that has gone since. */
  makeDue(path: string): void {
    for (const queue of subtree(this.cluster.root)) if (queue.path === path) queue.isDue = true;
  }

  takeDecisions(): Decision[] {
    return this.cluster.decisions.splice(0);
  }

  reload(configuration: Configuration): Outcome {
    const { cluster } = this;
    const config = onlyPartition(configuration);
    if (configuration.checksum === this.checksum) return this.done();
    if (strandsApplications(cluster.root, config.root)) return REFUSED;
    bookSkippedAttempts(cluster, subtree(cluster.root));
    const limitedAt = cluster.applications.map(({ queue, group }) =>
      pathOf(queue).filter((each) => groupLimit(each, group)),
    );
    cluster.config = config;
    this.checksum = configuration.checksum;
    configure(cluster.root, config.root);
    refreshDynamicQueues(cluster.root);
    reviewPasts(cluster);
    cluster.applications.forEach((each, index) => {
      const lostLimit = limitedAt[index]!.some((queue) => !groupLimit(queue, each.group));
      if (lostLimit || !each.groupIsSettled) each.group = chooseGroup(each);
      const { backoffAfterAsks, startingTimeoutMs } = each.queue.traits.settings;
      if (backoffAfterAsks === 0) each.backoffEndsAt = undefined;
      if (startingTimeoutMs === 0 && each.state === 'Starting') enter(cluster, each, 'Running');
    });
    armShrinking(cluster, subtree(cluster.root));
    return this.done();
  }

  addNode({ id, capacity, devices, drained = false, drainsAt, attributes = {} }: NodeSpec): Outcome {
    if (this.node(id)) return REFUSED;
    this.cluster.nodes.push({
      id,
      stated: exact(capacity),
      devices,
      capacity: capacityOf(exact(capacity), devices),
      drained,
      drainsAt,
      attributes,
      foreign: [],
      asks: [],
      reservations: [],
    });
    return this.done();
  }

  resizeNode(id: string, capacity: Resources): Outcome {
    return this.on(this.node(id), (node) => restate(Object.assign(node, { stated: exact(capacity) })));
  }

  setDevices(id: string, devices: readonly DeviceSpec[] | undefined): Outcome {
    return this.on(this.node(id), (node) => {
      const describe = (cards = node.devices) =>
        JSON.stringify(cards?.map((it) => [it.id, it.model, it.memoryBytes, it.health ?? 'healthy']));
      if (describe(devices ?? []) === describe(node.devices ?? [])) return restate(node);
      restate(Object.assign(node, { devices }));
      if (devices !== undefined) this.recharge(node);
    });
  }

  /** What holds cards keeps them and takes their present model. What holds none yet gets some. */
  private recharge(node: Node): void {
    const chargeNow = (want: Want) => {
      const held = heldIn(want.size);
      if (held.length === 0) return chargeAsFound(want, node, available(node));
      const areListed = held.every(({ id }) => node.devices!.some((card) => card.id === id));
      return areListed ? { ...holding(node, want.size, held), [GPU]: want.size[GPU]! } : want.size;
    };
    for (const ask of node.asks.toSorted((a, b) => a.arrival - b.arrival)) {
      const size = chargeNow(ask);
      if (same(size, ask.size)) continue;
      ask.size = size;
      if (isAllocated(ask)) armShrinking(this.cluster, pathOf(ask.application.queue));
    }
    for (const [at, usage] of node.foreign.entries()) node.foreign[at] = { ...usage, size: chargeNow(usage) };
  }

  setNodeAttributes(id: string, attributes: Readonly<Record<string, string>>): Outcome {
    return this.on(this.node(id), (node) => (node.attributes = attributes));
  }

  setDrained(id: string, drained: boolean): Outcome {
    return this.on(this.node(id), (node) => {
      node.drained = drained;
      for (const ask of node.reservations) if (drained && !isPinned(ask)) unreserve(ask);
    });
  }

  setDrainTime(id: string, at: number | undefined): Outcome {
    return this.on(this.node(id), (node) => (node.drainsAt = at));
  }

  constraintsChanged(id: string): Outcome {
    return this.on(this.node(id), () => this.keepFresh(0));
  }

  removeNode(id: string): Outcome {
    const { cluster } = this;
    return this.on(this.node(id), (node) => {
      node.reservations.forEach(unreserve);
      for (const { asks } of cluster.applications)
        for (const ask of asks) if (ask.swap?.node === node) vacate(cluster, ask);
      for (const each of cluster.applications) {
        const lost = each.asks.filter((ask) => ask.node === node);
        for (const ask of lost) this.announceStop(ask);
        endAll(cluster, each, lost);
      }
      cluster.nodes = without(cluster.nodes, node);
    });
  }

  setForeignUsage({ key, node: id, resources, goneBy = -Infinity }: ForeignUsageSpec): Outcome {
    return this.on(this.node(id), (node) => {
      this.removeForeignUsage(key);
      const size = chargeAsFound({ size: exact(resources) }, node, available(node));
      node.foreign.push({ key, size, goneBy: goneBy > this.cluster.now ? goneBy : undefined });
    });
  }

  removeForeignUsage(key: string): Outcome {
    const holder = this.cluster.nodes.find(({ foreign }) => foreign.some((each) => each.key === key));
    return this.on(holder, (node) => (node.foreign = node.foreign.filter((each) => each.key !== key)));
  }

  submit(spec: ApplicationSpec): Outcome {
    const { cluster } = this;
    const leaf = this.application(spec.id) ? undefined : place(cluster, spec);
    // A gang can be refused after its queue has been made, or has taken the quota in its tags.
    if (leaf === undefined) this.done();
    return this.on(leaf, (queue) => {
      const groups = spec.groups?.length ? spec.groups : [spec.user];
      const [arrival, submittedAt] = [cluster.sequence++, spec.submittedAt ?? cluster.now];
      const ageAtArrival = cluster.now - submittedAt;
      const application: Application = {
        spec,
        groups,
        queue,
        arrival,
        ageAtArrival,
        submittedAt,
        state: 'New',
        asks: [],
      };
      application.hasStatedTime = spec.submittedAt !== undefined;
      application.group = chooseGroup(application);
      queue.applications.push(application);
      cluster.applications.push(application);
      if (pathOf(queue).some(halfLifeIn) || cluster.pasts.size > 0) openPasts(cluster);
    });
  }

  removeApplication(id: string): Outcome {
    return this.on(this.application(id), (application) => {
      application.asks.forEach((ask) => this.announceStop(ask));
      detach(this.cluster, application);
    });
  }

  /** The reference keeps no record of finished applications, so this is all one to it. */
  completeApplication(id: string): Outcome {
    return this.removeApplication(id);
  }

  ask(spec: AskSpec): Outcome {
    if (spec.count === undefined) return this.askForOne(spec);
    const tasks = tasksOf(spec);
    if (tasks.some(({ application, key }) => this.find(application, key))) return REFUSED;
    this.cluster.note('array');
    return { ok: tasks.every((task) => this.askForOne(task).ok) };
  }

  private askForOne(spec: AskSpec): Outcome {
    const { cluster } = this;
    const [application, node] = [this.application(spec.application), this.node(spec.node)];
    if (application === undefined || (spec.node !== undefined && node === undefined)) return REFUSED;
    const known = this.find(spec.application, spec.key);
    const isClosed = application.state === 'Failing' || (application.state === 'Resuming' && spec.placeholder);
    if (known === undefined && isClosed) return REFUSED;
    const asked = wantOf(spec, cardsOn(cluster.nodes));
    if (asked === undefined) return REFUSED;
    const ask = known ?? this.addAsk(application, spec, asked);
    if (ask.gang !== undefined && ask.gang.name === spec.gang?.name) {
      Object.assign(ask.gang, {
        size: spec.gang.size,
        topology: spec.gang.topology,
        preferredTopology: spec.gang.preferredTopology,
      });
      reviewGang(ask.gang);
    }
    const isResized =
      !same(ask.asked.size, asked.size) || `${ask.models} ${ask.memory}` !== `${asked.models} ${asked.memory}`;
    if (isResized) {
      const own = cluster.nodes.find(({ asks }) => asks.includes(ask));
      const held =
        asked.size[GPU] === ask.asked.size[GPU] && heldIn(ask.size).length > 0 ? heldIn(ask.size) : undefined;
      const size = own ? chargeAsFound(asked, own, plus(available(own), ask.size), held) : asked.size;
      Object.assign(ask, { asked, size, models: asked.models, memory: asked.memory, claim: undefined });
    }
    const isRecovered = node !== undefined && !isAllocated(ask);
    if (isRecovered) {
      vacate(cluster, ask);
      allocate(cluster, ask, node, chargeAsFound(ask, node, available(node), spec.devices), spec);
      if (ask.spec.placeholder) startGangTimer(cluster, application);
    }
    if (isRecovered || (isResized && isAllocated(ask))) armShrinking(cluster, pathOf(application.queue));
    return this.done();
  }

  release(application: string, key?: string): Outcome {
    if (key !== undefined) return this.on(this.find(application, key), (ask) => this.stop(ask));
    return this.on(this.application(application), (each) => {
      const { asks, isPaused } = each;
      each.isPaused = false;
      if (isPaused && asks.length === 0) enter(this.cluster, each, 'Completing');
      for (const ask of asks) this.announceStop(ask);
      endAll(this.cluster, each, asks);
    });
  }

  withdrawPending(id: string): Outcome {
    return this.on(this.application(id), (each) => {
      if (each.asks.some(isPending)) each.isPaused = each.spec.gang === undefined;
      endAll(this.cluster, each, each.asks.filter(isPending));
    });
  }

  setTimeLimit(id: string, timeLimitMs: number, key?: string): Outcome {
    if (key !== undefined && !this.find(id, key)?.node) return REFUSED;
    return this.on(this.application(id), ({ asks }) => {
      for (const ask of asks.filter(
        (it) => isReal(it) && (key ?? it.spec.key) === it.spec.key && it.evicting !== 'time-limit',
      )) {
        ask.spec = { ...ask.spec, timeLimitMs, ignoresTimeMax: true };
        if (ask.termination !== 'overdue') limit(this.cluster, ask, timeLimitMs);
      }
    });
  }

  setPriority(id: string, priority: number): Outcome {
    return this.on(this.application(id), ({ asks }) =>
      asks.filter(isAllocated).map((ask) => (ask.priority = priority)),
    );
  }

  setConstraint(application: string, key: string, constraint: string | undefined): Outcome {
    return this.on(this.find(application, key), (ask) => (ask.spec = { ...ask.spec, constraint }));
  }

  expectRelease(application: string, key: string, goneBy: number): Outcome {
    const ask = this.find(application, key);
    return this.on(ask?.node && ask, (each) => expectRelease(this.cluster, each, goneBy));
  }

  confirmRelease(application: string, key: string): Outcome {
    const ask = this.find(application, key);
    return this.on(ask?.evicting && ask, (each) => end(this.cluster, each));
  }

  returnToPending(application: string, key: string, delayMs = 0): Outcome {
    const ask = this.find(application, key);
    return this.on(ask?.node && ask, (each) => {
      // A placeholder that was told to go, or whose gang is over, is wanted no more.
      end(this.cluster, each, !each.spec.placeholder || (!each.evicting && each.application.state !== 'Completing'));
      each.notBefore = this.cluster.now + delayMs;
    });
  }

  private addAsk(application: Application, spec: AskSpec, asked: Want): Ask {
    const { cluster } = this;
    const [priority, createdAt] = [spec.priority ?? 0, Math.min(spec.createdAt ?? Infinity, cluster.now)];
    const gang = spec.gang && this.gangOf(application, spec.gang.name);
    const ask = {
      spec,
      gang,
      application,
      priority,
      createdAt,
      arrival: cluster.sequence++,
      asked,
      ...asked,
    };
    application.asks.push(ask);
    application.isPaused = false;
    if (createdAt < application.submittedAt)
      Object.assign(application, { submittedAt: createdAt, hasStatedTime: true });
    if (application.state === 'New') enter(cluster, application, 'Accepted');
    if (application.state === 'Completing') enter(cluster, application, 'Running');
    return ask;
  }

  private gangOf(application: Application, name: string): WholeGang {
    const known = application.asks.find(({ gang }) => gang?.name === name)?.gang;
    return (
      known ?? { application, name, size: 0, topology: undefined, isRunning: false, hasStopped: false, claimants: [] }
    );
  }

  private announceStop(ask: Ask): void {
    if (ask.node) this.cluster.decisions.push({ kind: 'stop', ...refOf(ask), node: ask.node.id });
  }

  private stop(ask: Ask): void {
    this.announceStop(ask);
    end(this.cluster, ask);
  }

  private on<T>(subject: T | undefined, act: (subject: T) => unknown): Outcome {
    if (subject === undefined) return REFUSED;
    act(subject);
    return this.done();
  }

  private done(): Outcome {
    this.restedAt = undefined;
    for (const queue of subtree(this.cluster.root)) {
      if (queue.shrinking !== undefined && !isShrinkable(this.cluster, queue)) queue.shrinking = undefined;
    }
    planSweep(this.cluster);
    return { ok: true };
  }

  private node(id: string | undefined): Node | undefined {
    return this.cluster.nodes.find((node) => node.id === id);
  }

  private application(id: string): Application | undefined {
    return this.cluster.applications.find(({ spec }) => spec.id === id);
  }

  private find(application: string, key: string): Ask | undefined {
    return this.application(application)?.asks.find(({ spec }) => spec.key === key);
  }
}
