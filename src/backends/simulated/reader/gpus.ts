// GPUs in a scenario: those of a node, and those that a task needs or holds.
import { quote } from '../../../config/findings.js';
import type { Field } from '../../../config/yaml/field.js';
import type { DeviceShare, DeviceSpec } from '../../../engine/index.js';
import { GPU, modelNamed } from '../../../resources/gpus.js';
import type { Resources } from '../../../resources/quantity.js';
import type { Step } from '../steps.js';
import { MAX_GPUS_PER_NODE } from './limits.js';
import { amount, choice, integer, name, optionalName, required } from './values.js';

const HEALTHS = ['healthy', 'drained', 'busy', 'failed'] as const;

function oneOrMore(field: Field): Field[] {
  return field.node.kind === 'list' ? field.list() : field.isSet ? [field] : [];
}

/** They are numbered from 0. A node that only has `nvidia.com/gpu` in its capacity gets that many, of no model. */
export function readDevices(gpus: Field, capacity: Resources): DeviceSpec[] | undefined {
  const counted = capacity[GPU] ?? 0;
  if (gpus.isSet && counted > 0) gpus.error(`give "gpus" or ${GPU} in "capacity", not both`, 'key');
  const plain = Number.isInteger(counted) && counted <= MAX_GPUS_PER_NODE ? counted : 0;
  const cards = gpus.isSet ? oneOrMore(gpus).flatMap(readCards) : new Array<object>(plain).fill({});
  if (cards.length > MAX_GPUS_PER_NODE) gpus.error(`a node may have at most ${MAX_GPUS_PER_NODE} GPUs`, 'key');
  return cards.length === 0 ? undefined : cards.map((card, id) => ({ ...card, id: `${id}` }));
}

function readCards(field: Field): Omit<DeviceSpec, 'id'>[] {
  const { count, model, memory } = field.record(['count', 'model', 'memory']);
  const card = { model: modelNamed(optionalName(model) ?? '') || undefined, memoryBytes: readMemory(memory) };
  return new Array<typeof card>(integer(count, 1, MAX_GPUS_PER_NODE) ?? 1).fill(card);
}

export function readMemory(field: Field): number | undefined {
  return field.isSet ? amount(field, 'memory') : undefined;
}

export function readModels(field: Field): string[] | undefined {
  return field.isSet ? oneOrMore(field).map((model) => modelNamed(name(model))) : undefined;
}

/** The share of each card by its id, as in `{ 0: 1, 1: 0.5 }`. */
export function readShares(field: Field): DeviceShare[] | undefined {
  if (!field.isSet) return undefined;
  return [...field.entries()].map(([id, entry]) => {
    const share = amount(entry, GPU);
    if (!entry.isFaulty && (share === 0 || share > 1))
      entry.error(`a share is from 0.001 to 1, not ${quote(`${share}`)}`);
    return { id, share };
  });
}

export function readHealth(body: Field): Step {
  const { node, id, health } = body.record(['node', 'id', 'health']);
  return { kind: 'gpu', node: name(node), id: name(id), health: choice(required(health), HEALTHS) ?? 'healthy' };
}
