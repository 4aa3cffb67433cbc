import { z } from 'zod';
import { BUCKET_NAMES, UtilizationHistogram } from '../../../diagnostics/utilization.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { Routes } from '../context.js';
import { pageByKey, pageOf, pageQuery } from '../paging.js';
import { answers } from '../schemas/common.js';
import { name } from '../../../jobs/model/fields.js';

const nodeIds = z.array(z.string());

const utilization = z
  .object({
    partition: z.string(),
    resource: z.string(),
    buckets: z
      .array(z.object({ id: z.string().describe('From `0-10%` to `90-100%`.'), nodes: nodeIds }))
      .describe('All ten, in order. A node over 100% is in the last.'),
    notComputable: nodeIds.describe('Nodes that use the resource and have none of it.'),
  })
  .meta({ id: 'Utilization' });

export type Utilization = z.output<typeof utilization>;

const schema = {
  summary: 'List, for each resource, the nodes by how much of it they use',
  querystring: z.strictObject({ partition: name.optional(), ...pageQuery }),
  response: answers(pageOf(utilization)),
};

export const utilizationRoutes: Routes = (app, { runtime }, done) => {
  app.get('/utilization', { schema }, async ({ query }) => {
    const histograms = new Map<string, UtilizationHistogram>();
    await forEachInSlices(
      runtime.read((engine) => engine.eachNode(query.partition)),
      (node) => {
        const histogram = histograms.get(node.partition) ?? new UtilizationHistogram();
        histograms.set(node.partition, histogram);
        histogram.add(node);
      },
    );
    const all = [...histograms].flatMap(([partition, { resources }]) =>
      resources.map(({ resource, buckets, notComputable }) => ({
        partition,
        resource,
        buckets: BUCKET_NAMES.map((id, at) => ({ id, nodes: buckets[at] ?? [] })),
        notComputable,
      })),
    );
    return pageByKey(all, query, ({ partition, resource }) => `${partition} ${resource}`);
  });
  done();
};
