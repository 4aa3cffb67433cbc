// Nodes as a page shows them: all at a glance, or one in full.
import { z } from 'zod';
import type { AskView, NodeView } from '../../../engine/index.js';
import { GPU, resourceOfModel } from '../../../resources/gpus.js';
import { amountNamed } from '../../../resources/limit.js';
import { ResourceSum } from '../../../resources/sum.js';
import { Refusal } from '../../../runtime/callers.js';
import { PLAIN_NAMES } from '../../../runtime/privacy.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { Routes } from '../context.js';
import { serializeExactly } from '../exact-json.js';
import { LIMITS } from '../limits.js';
import { nodeDetail, nodeUsage } from '../schemas/cluster.js';
import { answers, INTERNAL } from '../schemas/common.js';
import { name } from '../../../jobs/model/fields.js';
import type { NodeDetail, NodeUsage } from '../types.js';

const schemas = {
  usage: {
    ...INTERNAL,
    summary: 'Say how full every node is, in one light answer',
    querystring: z.strictObject({ partition: name.optional() }),
    response: answers(nodeUsage),
  },
  get: { summary: 'Read a node and what is on it', params: z.object({ id: name }), response: answers(nodeDetail) },
};

export const nodeRoutes: Routes = (app, { runtime, privacy }, done) => {
  app.setSerializerCompiler(serializeExactly);

  app.get('/node-usage', { schema: schemas.usage }, async ({ query }, reply) => {
    const totals = runtime.read((engine) => engine.partitions()).flatMap((each) => [each.capacity, each.allocated]);
    const resources = [...new Set(totals.flatMap((amounts) => Object.keys(amounts)))].sort();
    const written: { id: string; json: string }[] = [];
    await forEachInSlices(
      runtime.read((engine) => engine.eachNode(query.partition)),
      (view) => written.push({ id: view.id, json: JSON.stringify(usageOf(view, resources)) }),
    );
    const nodes = written.sort((a, b) => (a.id < b.id ? -1 : 1)).map(({ json }) => json);
    const body = `{"resources":${JSON.stringify(resources)},"nodes":[${nodes.join(',')}]}`;
    return reply.type('application/json').send(body as never);
  });

  app.get('/nodes/:id', { schema: schemas.get }, async ({ caller, params: { id } }) => {
    const names = (await privacy?.namesFor(caller)) ?? PLAIN_NAMES;
    function tenantOf(ask: AskView): NodeDetail['reservations'][number] {
      const named = names.ofTask(ask);
      const [owner] = named ? runtime.read((engine) => [...engine.eachApplication({ id: ask.application })]) : [];
      return {
        ...{ job: null, task: null, ...named, user: owner?.user ?? null, queue: owner?.queue ?? null },
        ...{ resources: ask.resources, priority: ask.priority, since: ask.allocatedAt ?? ask.createdAt },
      };
    }
    const tasks: NodeDetail['tasks'] = [];
    await forEachInSlices(
      runtime.read((engine) => engine.eachAllocationOn(id)),
      (ask) => {
        if (tasks.length === LIMITS.pageSize) return;
        const { placeholder: isPlaceholder, evicting, devices } = ask;
        tasks.push({ ...tenantOf(ask), isPlaceholder, isLeaving: evicting !== undefined, devices });
      },
    );
    const view = runtime.read((engine) => engine.node(id));
    if (view === undefined) throw new Refusal('not-found', `There is no node ${JSON.stringify(id)}`);
    return {
      ...view,
      tasks,
      reservations: runtime.read((engine) => [...engine.eachReservationOn(id)]).map(tenantOf),
      foreignUsage: view.foreignUsage.map((usage) => ({ ...usage, name: names.ofForeign(usage) ?? null })),
    };
  });
  done();
};

function usageOf(view: NodeView, resources: readonly string[]): NodeUsage['nodes'][number] {
  const [capacity = [], allocated = [], foreign = []] = [view.capacity, view.allocated, view.foreign].map((amounts) =>
    resources.map((type) => Number(amountNamed(amounts, type) ?? 0)),
  );
  const { id, drained, notReady, allocations } = view;
  return {
    id,
    drained,
    notReady,
    reserved: view.reservedFor.length > 0,
    allocations,
    capacity,
    allocated,
    foreign,
    unhealthy: unhealthyOf(view, resources),
  };
}

function unhealthyOf({ devices }: NodeView, resources: readonly string[]): NodeUsage['nodes'][number]['unhealthy'] {
  const unhealthy = devices?.filter(({ health }) => health !== 'healthy') ?? [];
  if (unhealthy.length === 0) return undefined;
  const idle = new ResourceSum();
  for (const { health, model, free } of unhealthy) {
    if (health !== 'failed') idle.add({ [GPU]: free, ...(model !== undefined && { [resourceOfModel(model)]: free }) });
  }
  const totals = idle.toTotals();
  return { gpus: unhealthy.length, idle: resources.map((type) => Number(amountNamed(totals, type) ?? 0)) };
}
