// Each GPU that a node lists, with what holds it.
import { z } from 'zod';
import type { DeviceView, NodeView } from '../../../engine/index.js';
import { name } from '../../../jobs/model/fields.js';
import type { GpuReport } from '../../../jobs/service.js';
import { fromSteps, GPU, toSteps } from '../../../resources/gpus.js';
import { PLAIN_NAMES, type Names } from '../../../runtime/privacy.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { Routes } from '../context.js';
import { sendPageExactly } from '../exact-json.js';
import { pageByKey, pageOf } from '../paging.js';
import { answers } from '../schemas/common.js';
import { drainedGpus, gpu, gpusQuery } from '../schemas/gpus.js';
import type { Gpu } from '../types.js';

interface Found {
  readonly node: NodeView;
  readonly device: DeviceView;
  /** Its place on the node. */
  readonly at: number;
}

const drainSchema = {
  params: z.object({ id: name, gpu: name.describe('Its number, its id, or the start of its UUID.') }),
  response: answers(drainedGpus),
};

const schemas = {
  list: { summary: 'List GPUs by node', querystring: gpusQuery, response: answers(pageOf(gpu)) },
  drain: { summary: 'Start no more tasks on a GPU', ...drainSchema },
  undrain: { summary: 'Start tasks on a GPU again', ...drainSchema },
};

export const gpuRoutes: Routes = (app, { runtime, jobs, privacy }, done) => {
  app.get('/gpus', { schema: schemas.list }, async ({ caller, query }, reply) => {
    const names = (await privacy?.namesFor(caller)) ?? PLAIN_NAMES;
    const reports = await jobs.gpuReports?.();
    const found: Found[] = [];
    await forEachInSlices(
      runtime.read((engine) => engine.eachNode()),
      (node) => {
        if ((query.node ?? node.id) !== node.id) return;
        for (const [at, device] of node.devices?.entries() ?? []) {
          const { model = device.model, health = device.health } = query;
          if (model === device.model && health === device.health) found.push({ node, device, at });
        }
      },
    );
    const { items, next } = pageByKey(found, query, ({ node, at }) => `${node.id} ${String(at).padStart(6, '0')}`);
    const described = items.map((each) => describe(each, reports?.get(each.device.id), names, runtime));
    await sendPageExactly(reply, gpu, { items: described, next });
  });

  for (const verb of ['drain', 'undrain'] as const) {
    app.post(`/nodes/:id/gpus/:gpu/${verb}`, { schema: schemas[verb] }, async ({ caller, params: { id, gpu } }) => {
      const drained = verb === 'drain';
      return { node: id, ids: await jobs.setGpuDrained(caller, id, gpu, drained), drained };
    });
  }
  done();
};

function describe({ node, device }: Found, report: GpuReport | undefined, names: Names, runtime: Runtime): Gpu {
  const { id, model = null, memoryBytes = null, health, free } = device;
  const holders = device.holders.flatMap(({ application, key, share }) => {
    if (application === undefined) return [];
    const named = names.ofTask({ application, key });
    const [owner] = named ? runtime.read((engine) => [...engine.eachApplication({ id: application })]) : [];
    return { job: null, task: null, ...named, user: owner?.user ?? null, share };
  });
  const { number = null, usedBytes = null, cause = null, outsideUse: measured } = report ?? {};
  const outsideUse = measured
    ? { memoryBytes: measured.memoryBytes, share: null, processes: measured.pids.map(String) }
    : foreignUseOf(node, device, names);
  return { node: node.id, id, number, model, memoryBytes, usedBytes, health, cause, free, holders, outsideUse };
}

function foreignUseOf({ foreignUsage }: NodeView, { holders }: DeviceView, names: Names): Gpu['outsideUse'] {
  const foreign = holders.filter(({ application }) => application === undefined);
  if (foreign.length === 0) return null;
  const steps = foreign.reduce((sum, { share }) => sum + toSteps(GPU, share), 0n);
  const usages = foreignUsage.filter(({ key }) => foreign.some((holder) => holder.key === key));
  const processes = usages.flatMap((usage) => names.ofForeign(usage) ?? []);
  return { memoryBytes: null, share: Number(fromSteps(GPU, steps)), processes };
}
