// The waiting pods that a benchmark begins with.
import type { Cluster } from '../../test/kubernetes/support/cluster.js';
import { node } from '../../test/kubernetes/support/objects.js';
import { podOf, ZONE, ZONES, type RuleName } from './mix.js';
import type { Size } from './options.js';

/** Each pod's name, and a node that has room for it. */
export type Placements = readonly (readonly [string, string])[];

export async function fill(
  cluster: Cluster,
  { nodes, pods }: Size,
  rules: readonly RuleName[] = ['none'],
): Promise<Placements> {
  const room = { cpu: '64', memory: '256Gi', pods: `${Math.max(110, Math.ceil(pods / nodes))}` };
  await cluster.createAll(
    Array.from({ length: nodes }, (_, i) => node(`node-${i}`, room, { labels: { [ZONE]: `zone-${i % ZONES}` } })),
  );
  const placements = Array.from({ length: pods }, (_, i) => [`pod-${i}`, `node-${i % nodes}`] as const);
  await cluster.createAll(placements.map((_, i) => podOf(i, rules)));
  return placements;
}

/** Allot reads it as it starts. */
export async function limitRate(cluster: Cluster, perSecond: number): Promise<void> {
  const data = { 'kubernetes.qps': `${perSecond}`, 'kubernetes.burst': `${perSecond}` };
  const metadata = { namespace: 'allot', name: 'yunikorn-configs' };
  await cluster.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data });
}
