// What the engine is told that a pod needs or holds, with its claims and the models of its GPUs.
import { modelOf } from '../../../config/gpu-settings.js';
import type { AskSpec } from '../../../engine/index.js';
import { GPU } from '../../../resources/gpus.js';
import { withoutModels } from '../../../resources/models.js';
import type { Resources } from '../../../resources/quantity.js';
import type { Pod } from '../cluster/model.js';
import type { Consumer } from '../devices/claims.js';
import { costOf, holdingsIn, leastRequestOf, plus, withoutClassRequests, type Cost } from '../devices/costs.js';
import { hasGpuPlugin } from '../devices/nodes.js';
import type { Context } from './context.js';

export type Request = Pick<AskSpec, 'resources' | 'gpuModels' | 'devices'>;

export function waitingRequestOf(context: Context, pod: Pod, consumer: Consumer): Request {
  const { devices } = context.filters;
  const { resources, productNames } = leastRequestOf(devices.inventory, consumer, pod.resources);
  if (!resources[GPU]) return { resources };
  const labels = context.modelLabels();
  const choice = context.filters.choiceOf(pod.uid);
  const models = (pod.managed?.gpuModels ?? productNames)?.map((name) => modelOf(name, labels.settings));
  const gpuModels = models?.every((model) => model !== undefined) ? models : choice && labels.modelsOf(choice);
  return { resources, gpuModels: gpuModels && [...new Set(gpuModels)] };
}

/** For a pod on a node. Of its claims, it pays for those that no other pod does. */
export function placedRequestOf(context: Context, pod: Pod, consumer: Consumer, node: string): Request {
  const { inventory } = context.filters.devices;
  const own = withoutClassRequests(inventory, withoutModels(pod.resources));
  if (consumer.claims.length === 0) return { resources: own };
  const paid = consumer.claims.filter(({ payer = consumer }) => payer === consumer);
  const cost = onNode(context, node, costOf(holdingsIn(inventory, paid)));
  // Until the claim for its plain request has been seen, it is taken to hold any GPUs that are free.
  const devices = cost.devices?.length === 0 && own[GPU] ? undefined : cost.devices;
  return { resources: plus(own, cost.resources), devices };
}

/** For a pod outside any queue. Its claims count by themselves, the one for its extended resources too. */
export function foreignResourcesOf(context: Context, pod: Pod, node: string): Resources {
  const consumer = context.filters.devices.consumer(pod.uid);
  if (consumer === undefined) return pod.resources;
  const own = withoutClassRequests(context.filters.devices.inventory, withoutModels(pod.resources));
  const isClaimed = consumer.statedExtendedClaim !== undefined && !hasGpuPlugin(context.cluster.node(node));
  return isClaimed && own[GPU] ? { ...own, [GPU]: 0 } : own;
}

/** The engine knows a device plugin's GPUs only by number, so there another scheduler's claim takes any of them. */
export function onNode({ cluster }: Context, node: string, cost: Cost): Request {
  if (!hasGpuPlugin(cluster.node(node))) return cost;
  const { resources, devices } = cost;
  return { resources: devices.length === 0 ? resources : { ...resources, [GPU]: devices.length } };
}
