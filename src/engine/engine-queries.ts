import { DEFAULT_QUEUE_SETTINGS, type Configuration } from '../config/model.js';
import { dryRun } from './explain/dry-run.js';
import { briefInquiry, explain, mainObstacles } from './explain/explanation.js';
import { waitingByReason } from './explain/obstacles.js';
import { currentWaitOf } from './pending/classes.js';
import { audit, auditInSteps } from './inspection/audit.js';
import {
  eachAllocationOn,
  eachApplication,
  eachAskOf,
  eachNode,
  eachReservationOn,
  viewOfApplication,
  viewOfAsk,
  viewOfNode,
  viewOfPartition,
  viewOfQueue,
  viewOfRecord,
  viewOfUsage,
  viewsOfUsage,
} from './inspection/views.js';
import { timeLimitUnder } from './model/ask.js';
import type { Partition } from './model/partition.js';
import { deepestExisting, planLeaf } from './model/queue.js';
import { DEFAULT_PARTITION, type World } from './model/world.js';
import { mayAdminister } from './policies/admission/placement-rules.js';
import { eachShare } from './policies/fair-share/views.js';
import type { DryRun, Explanation, Inquire, TrialApplication, TrialAsk, WaitingCount } from './public/explanation.js';
import type { CurrentWait, WaitObstacle } from './public/reasons.js';
import type { ShareView } from './public/shares.js';
import type {
  ApplicationFilter,
  ApplicationState,
  ApplicationSummary,
  ApplicationView,
  AskView,
  Discrepancy,
  NodeView,
  PartitionView,
  QueueView,
  UsageView,
} from './public/views.js';

/** The half of `Engine` that answers questions. Nothing here changes a decision. */
export abstract class EngineQueries {
  readonly #world: World;

  /** @internal */
  constructor(world: World) {
    this.#world = world;
  }

  abstract get configuration(): Configuration;

  /** Whether an `adminacl` at or above the queue names them. A queue that has gone answers to its ancestors. */
  isQueueAdmin(queue: string, user: string, groups: readonly string[], partition = DEFAULT_PARTITION): boolean {
    const known = this.#world.partitions.get(partition);
    return known !== undefined && mayAdminister(deepestExisting(known, queue.toLowerCase()), { user, groups });
  }

  /** The limit that an ask with this one of its own would start with in the leaf, which need not exist yet. */
  timeLimitIn(queue: string, timeLimitMs = 0, partition = DEFAULT_PARTITION): number | undefined {
    const known = this.#world.partitions.get(partition);
    return (
      (known ? timeLimitUnder(planLeaf(known, queue.toLowerCase()).settings, timeLimitMs) : timeLimitMs) || undefined
    );
  }

  /** The `allot.priority.max` of a leaf, which need not exist yet. */
  maxPriorityIn(queue: string, partition = DEFAULT_PARTITION): number {
    const known = this.#world.partitions.get(partition);
    return known ? planLeaf(known, queue.toLowerCase()).settings.maxPriority : 0;
  }

  /** The `allot.grace.max` of a leaf, which need not exist yet. */
  maxGraceIn(queue: string, partition = DEFAULT_PARTITION): number {
    const known = this.#world.partitions.get(partition);
    return (known ? planLeaf(known, queue.toLowerCase()).settings : DEFAULT_QUEUE_SETTINGS).maxGraceMs;
  }

  /** The live application with this id, or else the latest that finished or was rejected. */
  application(id: string): ApplicationView | undefined {
    const live = this.#world.applications.get(id);
    if (live !== undefined) return viewOfApplication(live);
    const record = this.#world.archive.latest(id);
    return record === undefined ? undefined : viewOfRecord(record);
  }

  /** Undefined unless the application is live. */
  stateOf(id: string): ApplicationState | undefined {
    return this.#world.applications.get(id)?.state;
  }

  askOf(application: string, key: string): AskView | undefined {
    const found = this.#world.applications.get(application)?.find(key);
    return found && viewOfAsk(found.ask, key);
  }

  /** One for each id. */
  applications(): ApplicationView[] {
    const { applications, archive } = this.#world;
    const ids = new Set([...applications.keys(), ...Array.from(archive.records, (record) => record.id)]);
    return [...ids].flatMap((id) => this.application(id) ?? []);
  }

  /** In the order of the configuration. */
  partitions(): PartitionView[] {
    return this.#partitionsInOrder().map(viewOfPartition);
  }

  queue(path: string, partition = DEFAULT_PARTITION): QueueView | undefined {
    const queue = this.#world.partitions.get(partition)?.queues.get(path.toLowerCase());
    return queue === undefined ? undefined : viewOfQueue(queue);
  }

  /** Parents come before their children. */
  queues(): QueueView[] {
    return this.#partitionsInOrder().flatMap((partition) => Array.from(partition.queues.values(), viewOfQueue));
  }

  node(id: string): NodeView | undefined {
    const node = this.#world.nodes.get(id);
    return node === undefined ? undefined : viewOfNode(node);
  }

  nodes(): NodeView[] {
    return Array.from(this.#world.nodes.values(), viewOfNode);
  }

  /**
   * Like the other `each` lists, it may be read a little at a time while the engine goes on. A view is made when it is
   * reached; what has gone by then is left out, and so is what came after the first read.
   */
  eachNode(partition?: string): Iterable<NodeView> {
    return eachNode(this.#world, partition);
  }

  /** Every type that has been named so far. */
  resourceTypes(): string[] {
    const { types } = this.#world;
    return types.byName.map((index) => types.nameOf(index));
  }

  eachAllocationOn(node: string): Iterable<AskView> {
    return eachAllocationOn(this.#world, node);
  }

  /** The pending asks that have reserved it. */
  eachReservationOn(node: string): Iterable<AskView> {
    return eachReservationOn(this.#world, node);
  }

  eachApplication(filter: ApplicationFilter = {}): Iterable<ApplicationSummary> {
    return eachApplication(this.#world, filter);
  }

  /** Pending and allocated ones, in order of arrival. */
  eachAskOf(application: string): Iterable<AskView> {
    return eachAskOf(this.#world, application);
  }

  /** What each user and group holds against each limit that applies to them, or to this one application. */
  usage(application?: string): UsageView[] {
    if (application === undefined) return this.#partitionsInOrder().flatMap(viewsOfUsage);
    return this.#world.applications.get(application)?.userBudgets.map(viewOfUsage) ?? [];
  }

  /** With fair share, what each user and queue has used, in no particular order. */
  eachShare(): Iterable<ShareView> {
    return eachShare(this.#world);
  }

  /** What each kind of waiting ask of the application waits for; with a key, that ask alone. Changes nothing. */
  why(application: string, key?: string): Explanation | undefined {
    return explain(this.#world, application, key);
  }

  /** The decisive obstacle of each application, without its holders. Much cheaper than `why` for each. */
  mainObstacles(applications: readonly string[]): Map<string, WaitObstacle> {
    return mainObstacles(this.#world, applications);
  }

  /** What the application's first waiting ask has waited for so far, as of the last check. It checks nothing itself. */
  currentWait(application: string): CurrentWait | undefined {
    return currentWaitOf(this.#world.applications.get(application)?.asks.values() ?? []);
  }

  /** For asking about many asks at little cost. It is good only until the engine next changes. */
  inquire(): Inquire {
    return briefInquiry(this.#world);
  }

  /** Where such an application would go, and what its asks would wait for. Changes nothing. */
  dryRun(spec: TrialApplication, ask: TrialAsk): DryRun {
    return dryRun(this.#world, spec, ask);
  }

  /** How many asks are pending in each leaf, by what last refused them. */
  waitingByReason(): WaitingCount[] {
    return waitingByReason(this.#world);
  }

  /** Recounts everything, and describes each total that differs. Empty when all is well. */
  audit(): string[] {
    return audit(this.#world);
  }

  /**
   * The same in short steps, each of which yields what it found. The engine may go on between them; a total that spans
   * steps, such as a queue's, is then left unchecked. Those of nodes and of small applications always are checked.
   */
  auditInSteps(): Iterable<readonly Discrepancy[]> {
    return auditInSteps(this.#world);
  }

  #partitionsInOrder(): Partition[] {
    return this.configuration.partitions.flatMap(({ name }) => this.#world.partitions.get(name) ?? []);
  }
}
