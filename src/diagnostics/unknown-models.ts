// A limit, or a guarantee, on a model that no GPU has does nothing. The usual cause is a short name, such as `h100`,
// that `allot.gpu.modelNames` does not give to the cards. Only a running server can tell, since it knows its GPUs.
import type { Configuration, QueueConfig } from '../config/model.js';
import type { PartitionView } from '../engine/index.js';
import { GPU, modelOfResource } from '../resources/gpus.js';
import type { Amounts } from '../resources/quantity.js';
import { listSome } from './health.js';

/** One sentence for each partition that has GPUs, and whose queues name a model that none of those has. */
export function unknownModelsIn(configuration: Configuration, partitions: readonly PartitionView[]): string[] {
  return configuration.partitions.flatMap(({ name, root }) => {
    const capacity = partitions.find((partition) => partition.name === name)?.capacity ?? {};
    if (!capacity[GPU]) return [];
    const present = Object.keys(capacity).flatMap((type) => (capacity[type] ? (modelOfResource(type) ?? []) : []));
    const unknown = modelsNamedIn(root, root.name)
      .filter(({ model }) => !present.includes(model))
      .map(({ model, queue }) => `${model} in ${queue}`);
    if (unknown.length === 0) return [];
    const known = present.length > 0 ? `The models here are ${listSome(present.sort())}` : 'No GPU here has a model';
    return `No working GPU counts against the limits or guarantees on ${listSome(unknown)}. ${known}`;
  });
}

function modelsNamedIn(queue: QueueConfig, path: string): { model: string; queue: string }[] {
  const { max, guaranteed, limits, template, isParent, children } = queue;
  const maps: Amounts[] = [max, guaranteed, ...limits.map(({ maxResources }) => maxResources)];
  if (isParent) maps.push(template.max, template.guaranteed);
  const models = new Set(
    maps.flatMap((amounts) => Object.keys(amounts).flatMap((type) => modelOfResource(type) ?? [])),
  );
  return [
    ...Array.from(models, (model) => ({ model, queue: path })),
    ...children.flatMap((child) => modelsNamedIn(child, `${path}.${child.name}`)),
  ];
}
