import { Counts } from '../../../diagnostics/metrics/counters.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { Context } from '../context.js';
import { nanoseconds, omitEmpty, type Fields } from '../http/json.js';
import { percentages, roundedUp } from './amounts.js';

export function clusters({ engine, runtime, clusterId, version }: Context): Fields[] {
  return engine.configuration.partitions.map(({ name }) => ({
    startTime: nanoseconds(runtime.startedAt),
    rmBuildInformation: [{ buildVersion: version, rmId: clusterId }],
    partition: name,
    clusterName: 'kubernetes',
  }));
}

export async function partitions(context: Context): Promise<Fields[]> {
  const { engine, clusterId, statistics, runtime } = context;
  const states = await applicationsByState(context);
  const configs = new Map(engine.configuration.partitions.map((config) => [config.name, config]));
  return engine.partitions().map(({ name, capacity, allocated, nodes, allocations }) => {
    const applications = Object.fromEntries([...(states.get(name) ?? [])].filter(([, count]) => count > 0));
    const config = configs.get(name);
    return {
      clusterId,
      name,
      capacity: omitEmpty({
        capacity,
        usedCapacity: roundedUp(allocated),
        utilization: percentages(allocated, capacity),
      }),
      nodeSortingPolicy: { type: config?.nodeSort.policy, resourceWeights: config?.nodeSort.weights },
      preemptionEnabled: config?.preemption,
      quotaPreemptionEnabled: config?.quotaPreemption,
      ...omitEmpty({ totalNodes: nodes, totalContainers: allocations }),
      applications: { ...applications, total: Object.values(applications).reduce((sum, count) => sum + count, 0) },
      state: 'Active',
      lastStateTransitionTime: nanoseconds(statistics.partitionAddedAt(name) ?? runtime.startedAt),
    };
  });
}

/** No event tells when a finished application is forgotten, so those are counted afresh. */
async function applicationsByState({ engine, monitor }: Context): Promise<Map<string, Counts>> {
  const states = new Map([...monitor.counters.live].map(([partition, live]) => [partition, new Counts(live)]));
  await forEachInSlices(engine.eachApplication({ finished: true }), ({ partition, state }) => {
    const counts = states.get(partition) ?? new Counts();
    states.set(partition, counts);
    counts.add(state);
  });
  return states;
}
