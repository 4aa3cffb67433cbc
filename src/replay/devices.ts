// A replay is told of a node's GPUs as amounts. The engine needs them as devices, or it could not share them.
import type { DeviceSpec } from '../engine/index.js';
import { GPU, modelOfResource, WHOLE_GPU } from '../resources/gpus.js';
import { withoutModels } from '../resources/models.js';
import type { Resources } from '../resources/quantity.js';
import { REPLAY_LIMITS, type NodeState } from './workload.js';

/**
 * As many of each model as the capacity has. The history keeps only a node's latest devices, so those are taken where
 * they will do, and the rest are numbered from 0.
 */
export function devicesOf({ capacity, devices: known = [], gpuMemoryBytes }: NodeState): DeviceSpec[] | undefined {
  const total = capacity[GPU] ?? 0;
  if (total === 0 || total > REPLAY_LIMITS.devicesPerNode || !Number.isInteger(total)) return undefined;
  const models = Object.entries(capacity).flatMap(([type, amount]) => {
    const model = modelOfResource(type);
    return model === undefined ? [] : Array<string>(Math.min(Math.ceil(amount), total)).fill(model);
  });
  const unused = new Set(known);
  const taken = new Set(known.map(({ id }) => id));
  let number = 0;
  return Array.from({ length: total }, (_, index) => {
    const model = models[index];
    const device = known.find((each) => each.model === model && unused.delete(each));
    while (device === undefined && taken.has(String(number))) number++;
    return device ?? { id: String(number++), model, memoryBytes: gpuMemoryBytes };
  });
}

/** Usage that one task could have: whole GPUs with the other resources, and then the share of one that is left. */
export function asTasks(usage: Resources): [Resources, Resources] {
  const { [GPU]: gpus = 0, ...others } = withoutModels(usage);
  const share = (Math.round(gpus * WHOLE_GPU) % WHOLE_GPU) / WHOLE_GPU;
  return [gpus >= 1 ? { ...others, [GPU]: Math.floor(gpus) } : others, share > 0 ? { [GPU]: share } : {}];
}
