// Checks what a back end says of GPUs: those of a node, those that a task asks for, and those that it holds.
import {
  GPU,
  isGpuRequest,
  isGpuType,
  modelOfResource,
  resourceOfModel,
  type DeviceShare,
} from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { shareWith, Size, withGpus } from '../../resources/size.js';
import { NO_MODEL, type Cards } from '../model/cards.js';
import type { Partition } from '../model/partition.js';
import { reject } from '../model/world.js';
import type { Request } from '../policies/admission/feasibility.js';
import type { AskSpec, DeviceSpec, GpuNeeds, Rejection } from '../public/commands.js';
import { problemWith, problemWithNewTypes, requestedSize } from './sizes.js';

/** The largest machines have 16 cards, of 7 MIG slices each. */
const MOST_DEVICES = 1024;
const MOST_MODELS = 64;
const LEAST_SHARE = 0.001;
const HEALTHS = [undefined, 'healthy', 'drained', 'busy', 'failed'];

export function problemWithDevices(devices: readonly DeviceSpec[] = []): Rejection | undefined {
  const invalid = devices.find(({ memoryBytes = 0, health }) => !isBytes(memoryBytes) || !HEALTHS.includes(health));
  if (invalid === undefined) return problemWithIds(devices);
  return reject('invalid-resources', `the memory or the health of device ${invalid.id} is not valid`);
}

export function problemWithShares(held: readonly DeviceShare[] = []): Rejection | undefined {
  const invalid = held.find(({ share }) => !(share > 0 && share <= 1 && isGpuRequest(share)));
  if (invalid === undefined) return problemWithIds(held);
  return reject('invalid-resources', `a share of ${invalid.id} is from 0.001 to 1, not ${invalid.share}`);
}

function problemWithIds(devices: readonly { readonly id: string }[]): Rejection | undefined {
  if (devices.length > MOST_DEVICES)
    return reject('invalid-resources', `there are ${devices.length} devices, and the limit is ${MOST_DEVICES}`);
  const ids = new Set<string>();
  const repeated = devices.find(({ id }) => ids.size === ids.add(id).size);
  return repeated && reject('duplicate-id', `device ${repeated.id} is named twice`);
}

function isBytes(amount: number): boolean {
  return Number.isSafeInteger(amount) && amount >= 0;
}

/**
 * What a node has, with its working devices in place of any GPUs that were stated. A failed card counts while work still
 * holds it, since that work would otherwise be counted against a healthy one.
 */
export function capacityWith(stated: Resources, devices: readonly DeviceSpec[] | undefined, cards?: Cards): Resources {
  if (devices === undefined) return stated;
  const capacity = Object.fromEntries(Object.entries(stated).filter(([name]) => !isGpuType(name)));
  for (const { id, model = NO_MODEL, health } of devices) {
    if (health === 'failed' && !cards?.isHeld(id)) continue;
    const types = model === NO_MODEL ? [GPU] : [GPU, resourceOfModel(model)];
    for (const type of types) capacity[type] = (capacity[type] ?? 0) + 1;
  }
  return capacity;
}

/**
 * Asking for `gpu.allot/MODEL` is one more way to name a model. A task that asks for memory needs at least its share
 * of the largest card that there is now.
 */
export function readRequest({ gpuKinds }: Partition, resources: Resources, needs: GpuNeeds = {}): Request | Rejection {
  const { gpuModels = [], gpuMemoryBytes: memoryBytes = 0 } = needs;
  const problem = problemWith(resources);
  if (problem !== undefined) return problem;
  if (!isBytes(memoryBytes)) return reject('invalid-resources', `${memoryBytes} is not an amount of GPU memory`);
  const ofModels = Object.entries(resources).filter(([name, amount]) => amount > 0 && isGpuType(name) && name !== GPU);
  const named = gpuModels.length > 0 ? gpuModels : ofModels.flatMap(([name]) => modelOfResource(name) ?? []);
  if (named.length > MOST_MODELS)
    return reject('invalid-resources', `it names ${named.length} models of GPU, and the limit is ${MOST_MODELS}`);
  const models = named.length > 0 ? [...new Set(named.map((model) => model.toLowerCase()))].sort() : undefined;
  const suitable = gpuKinds.all.filter(({ model }) => models?.includes(model) ?? true);
  const largest = Math.max(...suitable.map((kind) => kind.memoryBytes));
  const forMemory = memoryBytes === 0 ? 0 : largest > 0 ? shareWith(memoryBytes, largest) : LEAST_SHARE;
  const amount = Math.max(resources[GPU] ?? 0, forMemory, ...ofModels.map(([, given]) => given));
  if (amount > 0) return { resources: withGpus(resources, amount, models), traits: { models, memoryBytes } };
  return models === undefined
    ? { resources }
    : reject('invalid-resources', 'it names a model of GPU, but asks for no GPU');
}

export function problemWithGpuAmount(resources: Resources): Rejection | undefined {
  const amount = resources[GPU] ?? 0;
  if (isGpuRequest(amount)) return undefined;
  return reject('invalid-resources', `a task takes whole GPUs or a share of one, and ${amount} is neither`);
}

export function askedSize(partition: Partition, spec: AskSpec): Size | Rejection {
  const { world } = partition;
  let size = requestedSize(world, spec.resources);
  if (!(size instanceof Size)) return size;
  const namesModels = size.gpuTypes.length > (size.gpus === undefined ? 0 : 1);
  if (namesModels || spec.gpuModels !== undefined || spec.gpuMemoryBytes !== undefined) {
    const request = readRequest(partition, spec.resources, spec);
    if ('ok' in request) return request;
    const problem = problemWithNewTypes(world, Object.keys(request.resources));
    if (problem !== undefined) return problem;
    size = world.sizes.intern(request.resources, request.traits);
  }
  // What already runs is charged as it is found.
  if (spec.node !== undefined) return problemWithShares(spec.devices) ?? size;
  return (size.gpus && problemWithGpuAmount(size.resources)) ?? size;
}
