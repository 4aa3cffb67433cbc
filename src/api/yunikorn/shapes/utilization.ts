import { BUCKET_NAMES, UtilizationHistogram, type ResourceUtilization } from '../../../diagnostics/utilization.js';
import type { PartitionView } from '../../../engine/index.js';
import { amountNamed } from '../../../resources/limit.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { Context } from '../context.js';
import { lazily, omitEmpty, type Fields } from '../http/json.js';
import { found } from '../http/parameters.js';
import { percentage, roundedUp } from './amounts.js';

const IDLE = { type: 'N/A', total: -1, used: -1, usage: 'N/A' };

async function histogramOf({ engine }: Context, partition: string | undefined): Promise<UtilizationHistogram> {
  const histogram = new UtilizationHistogram();
  await forEachInSlices(engine.eachNode(partition), (node) => histogram.add(node));
  return histogram;
}

export async function utilizations(context: Context): Promise<Iterable<Fields>> {
  const all: Fields[] = [];
  for (const { name } of context.engine.configuration.partitions) {
    const { resources } = await histogramOf(context, name);
    all.push({ clusterId: context.clusterId, partition: name, utilizations: lazily(resources, buckets) });
  }
  return all.values();
}

/** Of the nodes of all partitions together. */
export async function overallUtilization(context: Context): Promise<Iterable<unknown>> {
  return lazily((await histogramOf(context, undefined)).resources, buckets);
}

/** Of the resource that the default partition has used the most of; the first by name among equals. */
export async function dominantUtilization(context: Context): Promise<Fields> {
  const { max, allocated } = found('Partition', context.engine.queue('root', 'default'));
  const share = (type: string): number => Number(amountNamed(allocated, type) ?? 0n) / Number(max[type]);
  const [dominant = ''] = Object.keys(max)
    .sort()
    .sort((a, b) => share(b) - share(a));
  return buckets((await histogramOf(context, 'default')).of(dominant));
}

export function clusterUtilization({ engine }: Context): Fields[] {
  return engine.partitions().map((view) => ({
    partition: view.name,
    utilization: view.allocations === 0 ? [IDLE] : totals(view),
  }));
}

function totals({ capacity, allocated }: PartitionView): Fields[] {
  const whole = roundedUp(allocated);
  return Object.keys({ ...capacity, ...allocated }).map((type) => {
    const total = amountNamed(capacity, type) ?? 0n;
    const percent = percentage(type, amountNamed(allocated, type) ?? 0n, total);
    return { type, total, used: amountNamed(whole, type) ?? 0n, usage: percent === undefined ? 'N/A' : `${percent}%` };
  });
}

function buckets({ resource, buckets: nodes, notComputable }: ResourceUtilization): Fields {
  const listed = (ids: readonly string[] = []): Fields => omitEmpty({ numOfNodes: ids.length, nodeNames: ids });
  return omitEmpty({
    type: resource,
    utilization: BUCKET_NAMES.map((bucketName, at) => ({ bucketName, ...listed(nodes[at]) })),
    notComputable: listed(notComputable),
  });
}
