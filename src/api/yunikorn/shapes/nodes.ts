import type { ForeignUsageView, NodeView } from '../../../engine/index.js';
import type { Context } from '../context.js';
import { lazily, nanoseconds, omitEmpty, type Fields } from '../http/json.js';
import { percentages, roundedDown, roundedUp } from './amounts.js';
import { allocation } from './asks.js';

export function nodes(context: Context, partition: string): Iterable<unknown> {
  return lazily(context.engine.eachNode(partition), (view) => node(context, view));
}

export function node(context: Context, view: NodeView): Fields {
  const { engine, clusterId } = context;
  const { id, attributes, capacity, allocated, reservedFor } = view;
  return {
    nodeID: id,
    schedulable: !view.drained,
    isReserved: reservedFor.length > 0,
    ...omitEmpty({
      hostName: attributes['si/hostname'],
      rackName: attributes['si/rackname'],
      attributes: { ...attributes, 'si/node-partition': `[${clusterId}]${view.partition}` },
      capacity,
      allocated: roundedUp(allocated),
      occupied: roundedUp(view.foreign),
      available: roundedDown(view.available),
      utilized: percentages(allocated, capacity),
      allocations: lazily(engine.eachAllocationOn(id), (ask) => allocation(context, ask)),
      foreignAllocations: view.foreignUsage.map((usage) => foreignAllocation(usage, id)),
      reservations: reservedFor,
    }),
  };
}

function foreignAllocation({ key, tags, since, resources, priority }: ForeignUsageView, nodeId: string): Fields {
  return {
    allocationKey: key,
    ...omitEmpty({
      allocationTags: tags,
      allocationTime: nanoseconds(since),
      resource: roundedUp(resources),
      priority: String(priority),
      nodeId,
      // YuniKorn tags a foreign pod as `default`, or as `static` if the node itself runs it.
      preemptable: tags?.foreign === 'default',
    }),
  };
}
