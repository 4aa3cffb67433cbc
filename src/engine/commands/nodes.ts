import { GPU, WHOLE_GPU } from '../../resources/gpus.js';
import { Limit } from '../../resources/limit.js';
import type { Amounts, Resources } from '../../resources/quantity.js';
import { Size } from '../../resources/size.js';
import { stop, undoSwap } from '../cycle/allocations.js';
import { noteGangChange } from '../cycle/gangs.js';
import { dropOrdinaryReservation, dropReservation } from '../cycle/reservations.js';
import { chargeAsFound, chargeFor } from '../ledger/charges.js';
import { nodeChanged, noteLayoutChange } from '../ledger/ledger.js';
import { nodeIndexOf } from '../ledger/node-index.js';
import type { Application } from '../model/application.js';
import type { Ask } from '../model/ask.js';
import type { Cards } from '../model/cards.js';
import { cardsOf, Node, type ForeignUsage } from '../model/node.js';
import { DEFAULT_PARTITION, OK, reject, type World } from '../model/world.js';
import { refileAll, unfile } from '../pending/filing.js';
import { pendingOf, watchDrainTimes } from '../pending/pending-queue.js';
import type { DeviceSpec, ForeignUsageSpec, NodeSpec, Outcome, Rejection } from '../public/commands.js';
import { resize } from './asks.js';
import { capacityWith, problemWithDevices, problemWithShares } from './gpus.js';
import { observedSize } from './sizes.js';

export function addNode(world: World, spec: NodeSpec): Outcome {
  const partition = world.partitions.get(spec.partition ?? DEFAULT_PARTITION);
  if (partition === undefined) {
    const message = `there is no partition ${spec.partition ?? DEFAULT_PARTITION}`;
    world.events.push({ kind: 'node-rejected', at: world.clock.now, node: spec.id, message });
    return reject('unknown-partition', message);
  }
  if (world.nodes.has(spec.id)) return reject('duplicate-id', `there is already a node ${spec.id}`);
  const capacity = capacityOf(world, spec);
  if (!(capacity instanceof Size)) return capacity;
  if (!Number.isFinite(spec.drainsAt ?? 0)) return notATime(spec.drainsAt);
  const node = new Node(partition, spec, capacity);
  world.nodes.set(node.id, node);
  partition.nodes.set(node.id, node);

  countCapacity(node, 1);
  setDrainTime(node, spec.drainsAt);
  announce('node-added', node);
  if (node.drained) world.events.push({ kind: 'node-drained', at: world.clock.now, node: node.id });
  return OK;
}

function capacityOf(world: World, { capacity, devices }: Node['stated'], cards?: Cards): Size | Rejection {
  const size = problemWithDevices(devices) ?? observedSize(world, capacityWith(capacity, devices, cards));
  if (!(size instanceof Size) || size.gpuTypes.every((type) => size.of(type) % WHOLE_GPU === 0)) return size;
  return reject('invalid-resources', 'a node has a whole number of GPUs');
}

export function resizeNode(node: Node, capacity: Resources): Outcome {
  return restate(node, { ...node.stated, capacity });
}

export function setDevices(node: Node, devices: readonly DeviceSpec[] | undefined): Outcome {
  return restate(node, { ...node.stated, devices });
}

/** A failed card is a part of capacity only while it is held. */
export function recountFailedCards({ nodesToRecount, nodes }: World): void {
  for (const node of nodesToRecount) if (nodes.get(node.id) === node) restate(node, node.stated);
  nodesToRecount.clear();
}

function restate(node: Node, stated: Node['stated']): Outcome {
  const capacity = capacityOf(node.partition.world, stated, node.room.cards);
  if (!(capacity instanceof Size)) return capacity;
  const before = node.capacity;
  const cards = cardsOf(stated.devices);
  const hasSameCards = JSON.stringify(cards?.list) === JSON.stringify(node.room.cards?.list);
  node.stated = stated;
  node.partition.world.changed?.add(node);
  if (hasSameCards && capacity.equals(before)) return OK;
  countCapacity(node, -1);
  node.capacity = capacity;
  if (!hasSameCards) node.room.cards = cards;
  node.recount(before);
  node.recount(capacity);
  countCapacity(node, 1);
  if (!hasSameCards && cards !== undefined) recharge(node, cards);
  if (!capacity.equals(before)) announce('node-resized', node);
  return OK;
}

/** Counts all that the node holds onto its new cards. A model is often learnt only after work has started on it. */
function recharge(node: Node, cards: Cards): void {
  const foreign = [...node.foreignKeys].flatMap((key) => node.partition.world.foreignUsage.get(key) ?? []);
  const allocations = node.allocations.toSorted((a, b) => a.sequence - b.sequence);
  for (const { size } of [...allocations, ...foreign]) cards.add(size.gpus?.held ?? [], -1);
  const chargeNow = (size: Size, asked = size): Size => {
    const held = size.gpus?.held;
    if (held === undefined) return size.gpus === undefined ? size : chargeAsFound(node, asked, undefined);
    // The model of a card that has gone is known only from the charge.
    if (held.some(({ id }) => cards.placeOf(id) < 0)) return size;
    const charge = chargeFor(node, size, held, { [GPU]: size.resources[GPU] ?? 0 });
    return charge.equals(size) ? size : charge;
  };
  for (const allocation of allocations) {
    const charge = chargeNow(allocation.size, allocation.asked);
    if (charge !== allocation.size) resize(allocation, allocation.asked, () => charge);
  }
  for (const usage of foreign) {
    const charge = chargeNow(usage.size);
    if (charge === usage.size) continue;
    countForeignUsage(usage, -1);
    usage.size = charge;
    countForeignUsage(usage, 1);
  }
}

export function setAttributes(node: Node, attributes: Readonly<Record<string, string>>): Outcome {
  node.attributes = { ...attributes };
  // The members that a gang lacks must join those that run here, in whichever domain the node is now.
  for (const { gang } of node.allocations) if (gang?.topology !== undefined) noteGangChange(gang);
  noteLayoutChange(node.partition);
  nodeChanged(node, true);
  return OK;
}

export function setDrained(node: Node, drained: boolean, isPassable = false): Outcome {
  const { clock, events } = node.partition.world;
  const isNews = drained !== (node.drained || node.isPassable);
  const isClosed = drained && !isPassable;
  node.isPassable = drained && isPassable;
  if (node.drained !== isClosed) {
    node.drained = isClosed;
    if (isClosed) dropOrdinaryReservation(node);
    noteLayoutChange(node.partition);
    nodeChanged(node, !isClosed);
  }
  if (isNews) events.push({ kind: drained ? 'node-drained' : 'node-undrained', at: clock.now, node: node.id });
  return OK;
}

export function setReady(node: Node, isReady: boolean): Outcome {
  node.isReady = isReady;
  return OK;
}

export function setDrainTime(node: Node, at: number | undefined): Outcome {
  if (!Number.isFinite(at ?? 0)) return notATime(at);
  if (node.drainsAt === at) return OK;
  const { partition } = node;
  const { drainingNodes, queues } = partition;
  // With the first drain time and after the last, asks fall into other classes.
  const others = drainingNodes.size - Number(drainingNodes.has(node));
  const applications = others > 0 ? [] : [...queues.values()].flatMap((queue) => [...queue.applications]);
  for (const { asks } of applications) asks.forEach(unfile);
  node.drainsAt = at;
  if (at === undefined) drainingNodes.delete(node);
  else drainingNodes.add(node);
  applications.forEach(refileAll);
  pendingOf(partition).classes.forEach(watchDrainTimes);
  noteLayoutChange(partition);
  nodeChanged(node, true);
  return OK;
}

function notATime(at: number | undefined): Rejection {
  return reject('invalid-request', `the drain time is ${at}, which is not a time`);
}

export function removeNode(node: Node): Outcome {
  const { partition } = node;
  const { world } = partition;
  setDrainTime(node, undefined);
  // Keeps it out of the node index while its allocations go.
  node.drained = true;
  nodeChanged(node, false);
  world.nodes.delete(node.id);
  partition.nodes.delete(node.id);

  for (const { ask } of [...node.reservations]) dropReservation(ask);
  for (const ask of [...node.allocations]) {
    const real = ask.isPlaceholder ? ask.swapsWith : ask;
    if (real?.phase === 'swapping' && (real.node ?? node) === node) undoSwap(real);
  }
  const byApplication = new Map<Application, Ask[]>();
  for (const ask of node.allocations.toSorted((a, b) => a.sequence - b.sequence)) {
    const asks = byApplication.get(ask.application) ?? [];
    byApplication.set(ask.application, asks);
    asks.push(ask);
  }
  for (const [application, asks] of byApplication) stop(application, asks, 'node-removed');
  for (const key of node.foreignKeys) {
    world.foreignUsage.get(key)?.leaving?.cancel();
    world.foreignUsage.delete(key);
  }
  countCapacity(node, -1);
  announce('node-removed', node);
  return OK;
}

function announce(kind: 'node-added' | 'node-resized' | 'node-removed', { partition, id, capacity }: Node): void {
  const { clock, events } = partition.world;
  const total = partition.root.budget.max.amounts;
  events.push({ kind, at: clock.now, partition: partition.name, node: id, capacity: capacity.resources, total });
}

function countCapacity(node: Node, sign: 1 | -1): void {
  const { partition } = node;
  const { types } = partition.world;
  partition.capacity.add(node.capacity, sign);
  partition.gpuKinds.count(node, sign);
  // Nodes have whole GPUs.
  partition.root.budget.max = new Limit(partition.capacity.toAmounts(types) as Amounts, types);
  partition.sharesVersion++;
  nodeIndexOf(partition).countCapacity(node, sign);
  partition.watcher?.notify();
  noteLayoutChange(partition);
  // A node that is about to be resized is still counted among the open ones under its old capacity.
  if (sign > 0 || node.drained) nodeChanged(node, true);
}

export function setForeignUsage(world: World, spec: ForeignUsageSpec): Outcome {
  const node = world.nodes.get(spec.node);
  if (node === undefined) return reject('unknown-node', `there is no node ${spec.node}`);
  const stated = problemWithShares(spec.devices) ?? observedSize(world, spec.resources);
  if (!(stated instanceof Size)) return stated;
  const since = world.foreignUsage.get(spec.key)?.since ?? world.clock.now;
  removeForeignUsage(world, spec.key);
  const { key, tags, priority = 0, goneBy = -Infinity } = spec;
  const size = chargeAsFound(node, stated, spec.devices);
  const usage: ForeignUsage = { key, node, size, tags, priority, since, leaving: undefined };
  if (goneBy > world.clock.now) usage.leaving = world.clock.set(goneBy, stopCountingOn, usage);
  world.foreignUsage.set(spec.key, usage);
  node.foreignKeys.add(spec.key);
  countForeignUsage(usage, 1);
  return OK;
}

export function removeForeignUsage(world: World, key: string): Outcome {
  const usage = world.foreignUsage.get(key);
  if (usage === undefined) return reject('unknown-ask', `there is no foreign usage ${key}`);
  world.foreignUsage.delete(key);
  usage.leaving?.cancel();
  usage.node.foreignKeys.delete(key);
  countForeignUsage(usage, -1);
  return OK;
}

function stopCountingOn(usage: ForeignUsage): void {
  usage.leaving = usage.node.evictableSlot = undefined;
  nodeChanged(usage.node, false);
}

function countForeignUsage({ key, node, size }: ForeignUsage, sign: 1 | -1): void {
  const { clock, events } = node.partition.world;
  node.foreign.add(size, sign);
  node.hasForeign = node.foreignKeys.size > 0;
  node.count(size, sign);
  noteLayoutChange(node.partition);
  nodeChanged(node, sign < 0);
  events.push({
    kind: sign > 0 ? 'foreign-added' : 'foreign-removed',
    at: clock.now,
    node: node.id,
    key,
    resources: size.resources,
  });
}

export function constraintsChanged(world: World, node: Node | undefined): Outcome {
  for (const partition of world.partitions.values()) noteLayoutChange(partition);
  if (node !== undefined) nodeChanged(node, true);
  else {
    for (const partition of world.partitions.values()) nodeIndexOf(partition).forgetSearches();
    for (const { watcher } of world.nodes.values()) watcher?.notify();
  }
  return OK;
}
