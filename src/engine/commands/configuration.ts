// Changes to the rules of queues that may have work in them. They are rare, so pending asks are simply filed afresh.
import { allotSettingsIn, type Configuration, type PartitionConfig, type QueueConfig } from '../../config/model.js';
import { Limit, sameAmounts } from '../../resources/limit.js';
import type { Amounts } from '../../resources/quantity.js';
import { endBackoff } from '../cycle/actions.js';
import { clear } from '../cycle/allocations.js';
import { endStarting, signal } from '../cycle/application-states.js';
import { attach, sweepSoon } from '../cycle/queue-sweep.js';
import { armIfOverMax, disarm } from '../cycle/quota-preemption.js';
import { noteLayoutChange, recountUserBudgets } from '../ledger/ledger.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import type { Application } from '../model/application.js';
import { assignGroup, joinBudgets, leaveBudgets, UserLimits } from '../model/budget.js';
import { Partition } from '../model/partition.js';
import { aboutQueue, Queue, RECOVERY_QUEUE, templateFor } from '../model/queue.js';
import { OK, reject, type World } from '../model/world.js';
import { bookHopelessAttempts } from '../pending/attempt-times.js';
import { refileAll, unfile } from '../pending/filing.js';
import { resetSchedulingKey } from '../pending/groups.js';
import { refreshPriority } from '../pending/order.js';
import { workOf } from '../pending/pending-queue.js';
import { FilterMatcher } from '../policies/admission/placement-rules.js';
import type { Quota } from '../policies/admission/tags.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import { SmartOrder } from '../policies/run-times/smart-order.js';
import type { Outcome } from '../public/commands.js';
import { removeNode } from './nodes.js';

/** All or nothing: every objection is raised before anything changes. */
export function load(world: World, configuration: Configuration): Outcome {
  for (const { name, root } of configuration.partitions) {
    const objection = objectionTo(root, world.partitions.get(name)?.root);
    if (objection !== undefined) return reject('reload-refused', objection);
  }
  const names = new Set(configuration.partitions.map(({ name }) => name));
  for (const partition of world.partitions.values()) if (!names.has(partition.name)) tearDown(partition);
  for (const config of configuration.partitions) {
    const partition = world.partitions.get(config.name) ?? new Partition(world, config);
    world.partitions.set(config.name, partition);
    configure(partition, config);
  }
  world.events.push({ kind: 'configuration-loaded', at: world.clock.now, checksum: configuration.checksum });
  return OK;
}

function tearDown(partition: Partition): void {
  const { events, partitions } = partition.world;
  partitions.delete(partition.name);
  for (const queue of [...partition.queues.values()].reverse()) {
    for (const application of queue.applications) {
      clear(application);
      signal(application, 'failed', 'PartitionRemoved');
      signal(application, 'emptied');
    }
    disarm(queue);
    events.push({ kind: 'queue-removed', ...aboutQueue(queue) });
  }
  for (const node of partition.nodes.values()) removeNode(node);
  partition.sweepTimer?.cancel();
}

/** Why the partition cannot take the new configuration now, if it cannot. */
export function objectionTo(config: QueueConfig, queue: Queue | undefined): string | undefined {
  if (queue === undefined) return undefined;
  if (queue.isLeaf && config.isParent && queue.applications.size > 0) {
    return `${queue.path} cannot become a parent while it has applications; wait for them to finish, or remove them`;
  }
  for (const child of config.children) {
    const objection = objectionTo(child, queue.children.get(child.name));
    if (objection !== undefined) return objection;
  }
  return undefined;
}

export function configure(partition: Partition, config: PartitionConfig): void {
  const applications = [...partition.queues.values()].flatMap((queue) => [...queue.applications]);
  const groupLimitsBefore = applications.map(queuesLimitingGroup);
  for (const application of applications) {
    withdraw(application);
    leaveBudgets(application);
  }

  partition.config = config;
  partition.stateOf(FilterMatcher).forget();
  nodeIndexOf(partition).sortBy(config.nodeSort);
  const listed = new Set<Queue>();
  configureQueue(partition.root, config.root, listed);
  for (const queue of partition.queues.values()) {
    if (queue.config === undefined) inheritAllotProperties(queue);
    else if (!listed.has(queue)) drain(queue);
    refreshPriority(queue);
    workOf(queue).markMoved();
    armIfOverMax(queue);
  }
  partition.stateOf(FairShare).reconfigure(applications);
  partition.stateOf(SmartOrder).reviewAll(applications);

  for (const [index, application] of applications.entries()) {
    const { leaf, record, world } = application;
    const stillLimiting = queuesLimitingGroup(application);
    const hasLostLimit = groupLimitsBefore[index]?.some((queue) => !stillLimiting.includes(queue)) === true;
    if (hasLostLimit || (application.firstAskedInRound ?? Infinity) >= world.rounds) assignGroup(application);
    joinBudgets(application);
    recountUserBudgets(application);
    if (leaf.settings.backoffAfterAsks === 0 && application.backoff !== undefined) endBackoff(application);
    if (leaf.settings.startingTimeoutMs === 0 && record.state === 'Starting') endStarting(application);
    restore(application);
  }
  noteLayoutChange(partition);
  // A job may have a longer time limit now, and so no use for the node that it has reserved.
  for (const node of partition.drainingNodes) partition.doubtedNodes.add(node);
}

/** Applies an application's quota tags to its leaf, if that is a dynamic one. */
export function applyQuota(leaf: Queue, { resources, maxApplications }: Quota): void {
  if (leaf.config !== undefined || leaf.path === RECOVERY_QUEUE) return;
  const { budget, partition } = leaf;
  const { max, guaranteed } = resources ?? { max: budget.max.amounts, guaranteed: leaf.guaranteed.amounts };
  const slots = maxApplications ?? budget.maxApplications;
  if (
    slots === budget.maxApplications &&
    sameAmounts(max, budget.max.amounts) &&
    sameAmounts(guaranteed, leaf.guaranteed.amounts)
  )
    return;
  leaf.applications.forEach(withdraw);
  setBounds(leaf, max, guaranteed, true);
  budget.maxApplications = slots;
  workOf(leaf).markMoved();
  leaf.applications.forEach(restore);
  noteLayoutChange(partition);
}

function withdraw(application: Application): void {
  for (const ask of application.asks.values()) {
    bookHopelessAttempts(ask);
    unfile(ask);
  }
}

function restore(application: Application): void {
  resetSchedulingKey(application);
  refileAll(application);
}

function queuesLimitingGroup({ leaf, group }: Application): Queue[] {
  return group === undefined ? [] : leaf.lineage.filter(({ limits }) => limits.groups.has(group));
}

function configureQueue(queue: Queue, config: QueueConfig, listed: Set<Queue>): void {
  const { partition, budget } = queue;
  listed.add(queue);
  queue.config = config;
  setBounds(queue, queue.parent === undefined ? budget.max.amounts : config.max, config.guaranteed, !config.isParent);
  queue.draining = false;
  queue.properties = config.properties;
  queue.settings = config.settings;

  queue.limits = new UserLimits(config.limits);
  budget.maxApplications = config.maxApplications;

  attach(queue);
  for (const child of config.children) {
    configureQueue(queue.children.get(child.name) ?? new Queue(partition, queue, child.name, child), child, listed);
  }
}

function setBounds(queue: Queue, max: Amounts, guaranteed: Amounts, isLeaf: boolean): void {
  const { types, events } = queue.partition.world;
  const changes = {
    ...(sameAmounts(max, queue.budget.max.amounts) ? {} : { max }),
    ...(sameAmounts(guaranteed, queue.guaranteed.amounts) ? {} : { guaranteed }),
    ...(isLeaf === queue.isLeaf ? {} : { isLeaf }),
  };
  queue.budget.max = new Limit(max, types);
  queue.guaranteed = new Limit(guaranteed, types);
  queue.partition.guaranteedQueues[queue.guaranteed.isSet ? 'add' : 'delete'](queue);
  queue.isLeaf = isLeaf;
  const isKnown = queue.partition.queues.get(queue.path) === queue;
  if (isKnown && Object.keys(changes).length > 0)
    events.push({ kind: 'queue-changed', ...aboutQueue(queue), ...changes });
}

/** It keeps its quotas while its applications finish, but user and group limits are only those of the file. */
function drain(queue: Queue): void {
  const { partition } = queue;
  const { events } = partition.world;
  queue.limits = new UserLimits([]);
  if (queue.draining) return;
  queue.draining = true;
  events.push({ kind: 'queue-draining', ...aboutQueue(queue) });
  sweepSoon(queue);
}

/** A dynamic leaf keeps the copy that it made of its template, except that Allot's own properties follow the file. */
function inheritAllotProperties(queue: Queue): void {
  if (!queue.isLeaf || queue.path === RECOVERY_QUEUE) return;
  const template = templateFor(queue);
  const isAllots = ([key]: [string, string]): boolean => key.startsWith('allot.');
  const kept = Object.entries(queue.properties).filter((entry) => !isAllots(entry));
  queue.properties = Object.fromEntries([...kept, ...Object.entries(template.properties).filter(isAllots)]);
  queue.settings = { ...queue.settings, ...allotSettingsIn(template.settings) };
}
