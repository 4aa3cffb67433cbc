// The steps that act on the cluster, each read from the value of its one key.
import type { Field } from '../../../config/yaml/field.js';
import { MOST_TOPOLOGY_LEVELS, type AskSpec, type GangSpec } from '../../../engine/index.js';
import type { Step } from '../steps.js';
import { readDevices, readHealth, readMemory, readModels, readShares } from './gpus.js';
import type { Budget } from './limits.js';
import { choice, duration, integer, name, names, optionalName, required, resources, textByKey } from './values.js';

const HOUR_MS = 3_600_000;

export type CommandKind = Exclude<Step['kind'], 'config'>;

export const COMMAND_READERS: Record<CommandKind, (body: Field, budget: Budget) => Step> = {
  node: readNode,
  drain: (body) => ({ kind: 'drain', id: name(body) }),
  undrain: (body) => ({ kind: 'undrain', id: name(body) }),
  removeNode: (body) => ({ kind: 'removeNode', id: name(body) }),
  gpu: readHealth,
  foreign: readForeign,
  app: readApplication,
  removeApp: (body) => ({ kind: 'removeApp', id: name(body) }),
  ask: readAsk,
  release: readRelease,
  requeue: readRequeue,
  confirmReleases: (body) => ({ kind: 'confirmReleases', enabled: body.boolean() ?? true }),
  advance: readAdvance,
};

function readCount(field: Field, what: 'nodes' | 'asks' | 'releases', budget: Budget): number | undefined {
  const count = integer(field, 1);
  budget.spend(what, count ?? 1, field);
  return count;
}

function readNode(body: Field, budget: Budget): Step {
  const { id, capacity, gpus, count, partition, attributes } = body.record([
    'id',
    'capacity',
    'gpus',
    'count',
    'partition',
    'attributes',
  ]);
  const stated = resources(gpus.isSet ? capacity : required(capacity));
  return {
    kind: 'node',
    node: {
      id: name(id),
      capacity: stated,
      devices: readDevices(gpus, stated),
      partition: partition.text(),
      attributes: attributes.isSet ? textByKey(attributes) : undefined,
    },
    count: readCount(count, 'nodes', budget),
  };
}

function readForeign(body: Field): Step {
  const { key, node, resource } = body.record(['key', 'node', 'resource']);
  return { kind: 'foreign', usage: { key: name(key), node: name(node), resources: resources(required(resource)) } };
}

function readApplication(body: Field): Step {
  const fields = body.record(['id', 'queue', 'user', 'groups', 'tags', 'partition', 'gang']);
  const application = {
    id: name(fields.id),
    queue: fields.queue.text(),
    user: fields.user.text() ?? 'nobody',
    groups: fields.groups.isSet ? names(fields.groups) : undefined,
    tags: textByKey(fields.tags),
    partition: fields.partition.text(),
    gang: fields.gang.isSet ? readGang(fields.gang) : undefined,
  };
  return { kind: 'app', application };
}

function readGang(field: Field): GangSpec {
  const { total, style, timeout } = field.record(['total', 'style', 'timeout']);
  return { total: resources(required(total)), style: choice(style, ['soft', 'hard']), timeoutMs: duration(timeout) };
}

function readAsk(body: Field, budget: Budget): Step {
  const fields = body.record([
    'app',
    'key',
    'resource',
    'gpuModel',
    'gpuMemory',
    'gpus',
    'count',
    'priority',
    'taskGroup',
    'placeholder',
    'requiredNode',
    'node',
    'preemptible',
    'mayPreempt',
    'originator',
    'gang',
    'timeLimit',
    'ranFor',
  ]);
  const [key, count] = [name(fields.key), readCount(fields.count, 'asks', budget)];
  for (const field of fields.node.isSet ? [] : [fields.ranFor, fields.gpus])
    if (field.isSet) field.error(`"${field.key}" needs "node", where the task runs`, 'key');
  const ask = {
    application: name(fields.app),
    key,
    resources: resources(fields.gpuMemory.isSet ? fields.resource : required(fields.resource)),
    gpuModels: readModels(fields.gpuModel),
    gpuMemoryBytes: readMemory(fields.gpuMemory),
    devices: readShares(fields.gpus),
    priority: integer(fields.priority, -(2 ** 31), 2 ** 31 - 1),
    taskGroup: optionalName(fields.taskGroup),
    placeholder: fields.placeholder.boolean(),
    requiredNode: optionalName(fields.requiredNode),
    node: optionalName(fields.node),
    preemptible: fields.preemptible.boolean(),
    mayPreempt: fields.mayPreempt.boolean(),
    originator: fields.originator.boolean(),
    gang: readWholeGang(fields.gang, { name: key, size: count ?? 1 }),
    timeLimitMs: readTimeLimit(fields.timeLimit),
  };
  return { kind: 'ask', ask, count, ranForMs: duration(fields.ranFor) };
}

/** `true` makes a gang of this step's asks. A mapping can change that, so that several steps make one gang. */
function readWholeGang(field: Field, implied: NonNullable<AskSpec['gang']>): AskSpec['gang'] {
  if (field.node.kind !== 'mapping') return field.boolean() === true ? implied : undefined;
  const { name, size, topology, preferredTopology } = field.record(['name', 'size', 'topology', 'preferredTopology']);
  const levels = preferredTopology.isSet ? names(preferredTopology) : undefined;
  if (levels !== undefined && levels.length > MOST_TOPOLOGY_LEVELS)
    preferredTopology.error(`name at most ${MOST_TOPOLOGY_LEVELS} levels`);
  return {
    name: optionalName(name) ?? implied.name,
    size: integer(size, 1) ?? implied.size,
    topology: optionalName(topology),
    preferredTopology: levels,
  };
}

function readTimeLimit(field: Field): number | undefined {
  const milliseconds = duration(field);
  if (milliseconds === 0) field.error('a time limit must be above zero; leave it out for none');
  return milliseconds;
}

function readRelease(body: Field, budget: Budget): Step {
  const { app, key, count } = body.record(['app', 'key', 'count']);
  return {
    kind: 'release',
    application: optionalName(app),
    key: name(key),
    count: readCount(count, 'releases', budget),
  };
}

function readRequeue(body: Field): Step {
  const { app, key, delay } = body.record(['app', 'key', 'delay']);
  return { kind: 'requeue', application: name(app), key: name(key), delayMs: duration(delay) };
}

function readAdvance(body: Field, budget: Budget): Step {
  const durationMs = duration(body) ?? 0;
  budget.spend('simulated hours', durationMs / HOUR_MS, body);
  return { kind: 'advance', durationMs };
}
