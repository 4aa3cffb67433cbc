// What the engine is told of a node's devices, whether a device plugin or a DRA driver gives them out.
import { modelOf, type GpuSettings } from '../../../config/gpu-settings.js';
import type { DeviceSpec } from '../../../engine/index.js';
import { GPU, isGpuType, WHOLE_GPU } from '../../../resources/gpus.js';
import { withoutModels } from '../../../resources/models.js';
import type { Resources } from '../../../resources/quantity.js';
import type { Node } from '../cluster/model.js';
import { labelOf, type Labels } from '../filters/selectors.js';
import type { Inventory } from './allocation/index.js';

/** The most that the engine lists for one node. */
const MOST_GPUS = 1024;
/** In MiB. */
const MEMORY_LABEL = 'nvidia.com/gpu.memory';

export interface Equipment {
  readonly capacity: Resources;
  readonly devices: readonly DeviceSpec[] | undefined;
}

export const hasGpuPlugin = (node: Node | undefined): boolean => (node?.capacity[GPU] ?? 0) > 0;

export function equipmentOf(node: Node, inventory: Inventory, settings: GpuSettings): Equipment {
  // A model is counted from the GPUs themselves, so a node cannot state an amount of it.
  const own = withoutModels(node.capacity);
  const added = capacityByClass(node, inventory).filter(([name]) => !own[name]);
  return {
    capacity: added.length === 0 ? own : { ...own, ...Object.fromEntries(added) },
    devices: hasGpuPlugin(node) ? pluginGpusOf(node, settings) : claimableGpusOf(node, inventory, settings),
  };
}

/** The kubelet chooses the card, so the numbers are only for keeping count. */
function pluginGpusOf({ capacity, labels }: Node, settings: GpuSettings): DeviceSpec[] | undefined {
  const length = capacity[GPU] ?? 0;
  if (length > MOST_GPUS) return undefined;
  const model = modelIn(labels, settings);
  const mebibytes = /^[1-9]\d{0,8}$/.exec(labelOf(labels, MEMORY_LABEL) ?? '')?.[0];
  const memoryBytes = mebibytes === undefined ? undefined : Number(mebibytes) * 2 ** 20;
  return Array.from({ length }, (_, index) => ({ id: String(index), model, memoryBytes }));
}

/** A tainted one counts as healthy, since a claim may tolerate its taint. The allocator keeps the others away. */
function claimableGpusOf(node: Node, inventory: Inventory, settings: GpuSettings): DeviceSpec[] | undefined {
  const gpus = inventory.devicesOf(node).filter(({ isGpu }) => isGpu);
  if (gpus.length === 0) return undefined;
  return gpus.slice(0, MOST_GPUS).map(({ id, productName = '', memoryBytes }) => ({
    id,
    model: modelOf(productName, settings) ?? modelIn(node.labels, settings),
    memoryBytes: memoryBytes || undefined,
  }));
}

function modelIn(labels: Labels, settings: GpuSettings): string | undefined {
  return settings.modelLabels.map((key) => modelOf(labelOf(labels, key) ?? '', settings)).find(Boolean);
}

/** Each share of a device counts as one, so a device that can be shared has room for many. */
function capacityByClass(node: Node, inventory: Inventory): [name: string, amount: number][] {
  return inventory.classesOf(node).flatMap(({ name, resource, devices }) => {
    const room = (all: typeof devices): number =>
      all.reduce((sum, each) => sum + (each.isShareable ? WHOLE_GPU : 1), 0);
    const amounts: [string, number][] = [[name, room(devices.filter(({ isGpu }) => !isGpu))]];
    if (resource !== undefined && inventory.classOfResource(resource) === name) amounts.push([resource, room(devices)]);
    return amounts.filter(([type, amount]) => amount > 0 && !isGpuType(type));
  });
}
