import { GPU, resourceOfModel, WHOLE_GPU } from '../../resources/gpus.js';
import type { Amounts, Totals } from '../../resources/quantity.js';
import { Tally } from '../../resources/tally.js';
import type { ApplicationRecord } from '../model/application-record.js';
import type { Application } from '../model/application.js';
import { timeLimitOf, type Ask } from '../model/ask.js';
import type { Budget } from '../model/budget.js';
import type { Cards } from '../model/cards.js';
import type { ForeignUsage, Node } from '../model/node.js';
import type { Partition } from '../model/partition.js';
import type { TaskGroup } from '../model/placeholders.js';
import { templateFor, type Queue } from '../model/queue.js';
import { leaderOf } from '../model/whole-gang.js';
import type { World } from '../model/world.js';
import { classOf } from '../pending/classes.js';
import { keysOf } from '../public/task-keys.js';
import type {
  ApplicationFilter,
  ApplicationSummary,
  ApplicationView,
  AskView,
  DeviceView,
  ForeignUsageView,
  NodeView,
  PartitionView,
  QueueView,
  TaskGroupView,
  UsageView,
} from '../public/views.js';

/** `live` is the application that the record belongs to, until it finishes. */
export function summaryOf(record: ApplicationRecord, live?: Application): ApplicationSummary {
  const { types } = record.world;
  const isPending = live !== undefined && live.pendingAsks > 0;
  return {
    id: record.id,
    partition: record.partition,
    queue: record.queue,
    user: record.user,
    groups: record.groups,
    group: live?.group,
    state: record.state,
    stateLog: [...record.stateLog],
    message: record.message,
    submittedAt: record.submittedAt,
    allocated: live?.allocated.toAmounts(types) ?? {},
    placeholders: live?.gang?.held.toAmounts(types) ?? {},
    pending: isPending ? pendingIn(live).toAmounts(types) : {},
    priority: isPending ? live.priorities.highest : undefined,
    backoffUntil: live?.backoff?.at,
    taskGroups: [...(live?.gang?.taskGroups.values() ?? [])].flatMap(viewsOfTaskGroup),
  };
}

function pendingIn({ asks }: Application): Tally {
  const pending = new Tally();
  for (const ask of asks.values()) if (ask.phase === 'pending') pending.addTimes(ask.size, ask.count, 1);
  return pending;
}

function viewsOfTaskGroup({ name, size, added, replaced, timedOut }: TaskGroup): TaskGroupView[] {
  return size === undefined ? [] : [{ name, resources: size.resources, added, replaced, unused: timedOut }];
}

export function viewOfRecord(record: ApplicationRecord): ApplicationView {
  return Object.assign(summaryOf(record), { asks: [] });
}

export function viewOfApplication(application: Application): ApplicationView {
  const asks: AskView[] = [];
  for (const ask of application.asksInOrderOfArrival()) for (const key of keysOf(ask)) asks.push(viewOfAsk(ask, key));
  return Object.assign(summaryOf(application.record, application), { asks });
}

export function viewOfAsk(ask: Ask, key = ask.key): AskView {
  const isAllocated = ask.phase === 'allocated';
  const { gang } = ask;
  return {
    application: ask.application.id,
    key,
    resources: (isAllocated ? ask.size : ask.asked).resources,
    ...(isAllocated && ask.size.gpus?.held && { devices: ask.size.gpus.held }),
    priority: ask.priority,
    createdAt: ask.createdAt,
    placeholder: ask.isPlaceholder,
    taskGroup: ask.taskGroup?.name,
    tags: ask.tags,
    requiredNode: ask.requiredNode,
    originator: ask.isOriginator,
    gang: gang && {
      name: gang.name,
      size: gang.size,
      topology: gang.topology,
      preferredTopology: gang.preferredTopology,
    },
    timeLimitMs: isAllocated ? ask.deadline?.limitMs : timeLimitOf(ask) || undefined,
    node: isAllocated ? ask.node?.id : undefined,
    allocatedAt: isAllocated ? ask.allocatedAt : undefined,
    placeholderCreatedAt: ask.replacedPlaceholderAt,
    lastRefusal: classOf(leaderOf(ask))?.reason,
    isOutstanding: ask.isReportedOutstanding,
    reservedNode: ask.reservation?.node.id,
    ...(ask.hasClaim && { claimedNode: ask.reservation?.node.id }),
    evicting: ask.evicting,
  };
}

export function viewOfPartition({ name, root, nodes, world }: Partition): PartitionView {
  const counts = { nodes: nodes.size, drainedNodes: 0, notReadyNodes: 0, allocations: 0, reservations: 0 };
  for (const node of nodes.values()) {
    if (node.drained || node.isPassable) counts.drainedNodes++;
    if (!node.isReady) counts.notReadyNodes++;
    counts.allocations += node.allocations.length;
    counts.reservations += node.reservations.length;
  }
  const { budget, runningApplications } = root;
  return {
    name,
    capacity: budget.max.amounts,
    allocated: budget.used.toAmounts(world.types),
    ...counts,
    runningApplications,
  };
}

export function viewOfQueue(queue: Queue): QueueView {
  const { budget, partition } = queue;
  const { types } = partition.world;
  return {
    partition: partition.name,
    path: queue.path,
    parent: queue.parent?.path,
    children: Array.from(queue.children.values(), (child) => child.path),
    isLeaf: queue.isLeaf,
    isDynamic: queue.config === undefined,
    state: queue.draining ? 'Draining' : 'Active',
    max: budget.max.amounts,
    guaranteed: queue.guaranteed.amounts,
    allocated: budget.used.toAmounts(types),
    pending: queue.pending.toAmounts(types),
    preempting: budget.preempting.toAmounts(types),
    maxApplications: budget.maxApplications,
    runningApplications: queue.runningApplications,
    priority: queue.pendingAsks > 0 ? queue.priority : undefined,
    properties: queue.properties,
    settings: queue.settings,
    template: templateFor(queue),
  };
}

export function viewOfNode(node: Node): NodeView {
  const { types, foreignUsage } = node.partition.world;
  const amountsOf = (stepsOf: (type: number) => bigint): Totals =>
    Object.fromEntries(
      types.byName
        .map((type) => [types.nameOf(type), types.amountOf(type, stepsOf(type))] as const)
        .filter(([, amount]) => amount !== 0n),
    );
  const foreign = [...node.foreignKeys].flatMap((key) => foreignUsage.get(key) ?? []);
  const { cards } = node.room;
  const withheld = withheldOn(node);
  return {
    id: node.id,
    partition: node.partition.name,
    attributes: node.attributes,
    drained: node.drained || node.isPassable,
    ...(!node.isReady && { notReady: true }),
    drainsAt: node.drainsAt,
    capacity: amountsOf((type) => BigInt(node.capacity.of(type))) as Amounts,
    allocated: node.allocated.toAmounts(types),
    foreign: node.foreign.toAmounts(types),
    foreignUsage: foreign.map(viewOfForeignUsage),
    available: amountsOf(
      (type) =>
        BigInt(node.capacity.of(type)) -
        node.allocated.exactly(type) -
        node.foreign.exactly(type) -
        BigInt(withheld.get(types.nameOf(type)) ?? 0),
    ),
    allocations: node.allocations.length,
    reservedFor: node.reservations.map(({ ask }) => ask.key),
    ...(cards && { devices: viewsOfDevices(cards, node.allocations, foreign) }),
  };
}

/** By resource, the thousandths of a GPU that nothing holds, but that are not given out either. */
function withheldOn({ room: { cards } }: Node): Map<string, number> {
  const withheld = new Map<string, number>();
  cards?.list.forEach(({ model, health }, at) => {
    const idle = health === 'drained' || health === 'busy' ? Math.max(0, cards.free[at] ?? 0) : 0;
    for (const type of idle > 0 ? [GPU, resourceOfModel(model)] : [])
      withheld.set(type, (withheld.get(type) ?? 0) + idle);
  });
  return withheld;
}

function viewsOfDevices(cards: Cards, allocations: readonly Ask[], foreign: readonly ForeignUsage[]): DeviceView[] {
  const holders = cards.list.map(() => new Array<DeviceView['holders'][number]>());
  for (const holder of [...allocations.toSorted((a, b) => a.sequence - b.sequence), ...foreign]) {
    const application = 'application' in holder ? holder.application.id : undefined;
    for (const { id, share } of holder.size.gpus?.held ?? [])
      holders[cards.placeOf(id)]?.push({ application, key: holder.key, share });
  }
  return cards.list.map(({ id, model, memoryBytes, health }, at) => ({
    id,
    model: model || undefined,
    memoryBytes: memoryBytes || undefined,
    health,
    free: Math.max(0, cards.free[at] ?? 0) / WHOLE_GPU,
    holders: holders[at] ?? [],
  }));
}

function viewOfForeignUsage({ key, size, priority, tags, since }: ForeignUsage): ForeignUsageView {
  return { key, resources: size.resources, priority, tags, since };
}

/** One for each user and group that a limit applies to, in each queue that has such a limit. */
export function viewsOfUsage(partition: Partition): UsageView[] {
  return [...partition.queues.values()].flatMap((queue) => Array.from(queue.limits.budgets.values(), viewOfUsage));
}

export function viewOfUsage(budget: Budget): UsageView {
  const { partition, path } = budget.queue;
  return {
    partition: partition.name,
    kind: budget.holder === 'user' ? 'user' : 'group',
    name: budget.name,
    queue: path,
    allocated: budget.used.toAmounts(partition.world.types),
    runningApplications: budget.slotsTaken,
    maxResources: budget.max.amounts,
    maxApplications: budget.maxApplications,
  };
}

// Lists that may be read a little at a time, with commands and scheduling in between. Each notes its members when it is
// first read, makes a view only on reaching it, and passes over those that have gone by then.

export function* eachNode(world: World, partition: string | undefined): Iterable<NodeView> {
  const nodes = partition === undefined ? world.nodes : world.partitions.get(partition)?.nodes;
  for (const node of [...(nodes?.values() ?? [])]) if (world.nodes.get(node.id) === node) yield viewOfNode(node);
}

export function* eachApplication(world: World, filter: ApplicationFilter): Iterable<ApplicationSummary> {
  const { applications, archive, partitions } = world;
  if (filter.finished === true) {
    for (const record of [...archive.records]) {
      if (matches(record, filter) && archive.records.has(record)) yield summaryOf(record);
    }
    return;
  }
  const { id, partition, queue } = filter;
  const leaf =
    partition === undefined || queue === undefined ? undefined : partitions.get(partition)?.queues.get(queue);
  const candidates = id === undefined ? [...(leaf?.applications ?? applications.values())] : [applications.get(id)];
  for (const application of candidates) {
    if (application === undefined || !matches(application.record, filter)) continue;
    if (applications.get(application.id) === application) yield summaryOf(application.record, application);
  }
}

function matches(record: ApplicationRecord, { id, partition, queue, user }: ApplicationFilter): boolean {
  return (
    (id ?? record.id) === record.id &&
    (partition ?? record.partition) === record.partition &&
    (queue ?? record.queue) === record.queue &&
    (user ?? record.user) === record.user
  );
}

export function* eachAskOf(world: World, application: string): Iterable<AskView> {
  const live = world.applications.get(application);
  for (const key of live?.asksInOrderOfArrival().flatMap(keysOf) ?? []) {
    const ask = live?.find(key)?.ask;
    if (ask !== undefined) yield viewOfAsk(ask, key);
  }
}

export function* eachAllocationOn(world: World, id: string): Iterable<AskView> {
  const node = world.nodes.get(id);
  for (const ask of node?.allocations.slice() ?? []) {
    if (ask.node === node && ask.phase === 'allocated') yield viewOfAsk(ask);
  }
}

export function eachReservationOn(world: World, id: string): Iterable<AskView> {
  return world.nodes.get(id)?.reservations.map(({ ask }) => viewOfAsk(ask)) ?? [];
}
