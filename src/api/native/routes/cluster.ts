import { z } from 'zod';
import { isWithin } from '../../../diagnostics/records/filter.js';
import type { NodeView } from '../../../engine/index.js';
import { Refusal } from '../../../runtime/callers.js';
import { seesAll } from '../../../runtime/privacy.js';
import { fullQueuePath } from '../../../runtime/queue-names.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import type { Routes } from '../context.js';
import { sendPageExactly, serializeExactly } from '../exact-json.js';
import { LIMITS } from '../limits.js';
import { pageByKey, pageOf } from '../paging.js';
import { jobCounter, toQueue, toQueueDetail } from '../queue-views.js';
import { node, nodesQuery, queue, queueDetail, queuesQuery } from '../schemas/cluster.js';
import { answers, time, wholeNumberText } from '../schemas/common.js';
import { name, queuePath } from '../../../jobs/model/fields.js';
import type { Queue } from '../types.js';

const drainSchema = {
  params: z.object({ id: name }),
  response: answers(z.object({ id: z.string(), drained: z.boolean(), drainsAt: time.optional() })),
};

const drainQuery = z.strictObject({
  at: wholeNumberText(0, LIMITS.latestTime).optional().describe('Until then, start only what will have ended by then.'),
});

const schemas = {
  queues: { summary: 'List queues, parents first', querystring: queuesQuery, response: answers(pageOf(queue)) },
  queue: {
    summary: 'Read a queue, with all that limits it',
    params: z.object({ path: queuePath }),
    querystring: queuesQuery.pick({ partition: true }),
    response: answers(queueDetail),
  },
  nodes: { summary: 'List nodes by id', querystring: nodesQuery, response: answers(pageOf(node)) },
  drain: { summary: 'Start no more tasks on a node', querystring: drainQuery, ...drainSchema },
  undrain: { summary: 'Start tasks on a node again', ...drainSchema },
};

export const clusterRoutes: Routes = (app, { runtime, jobs, privacy }, done) => {
  app.setSerializerCompiler(serializeExactly);

  app.get('/queues', { schema: schemas.queues }, async ({ query }, reply) => {
    const top = fullQueuePath(query.queue ?? 'root');
    const found = runtime
      .read((engine) => engine.queues())
      .filter((view) => (query.partition ?? view.partition) === view.partition && isWithin(view.path, top));
    const countJobs = runtime.read((engine) => jobCounter(engine, jobs.counts()));
    const queues = found.map((view) => toQueue(view, countJobs));
    await sendPageExactly(reply, queue, pageByKey(queues, query, treeOrder));
  });

  app.get('/queues/:path', { schema: schemas.queue }, async ({ caller, params, query }) => {
    const onlyFor = (await seesAll(privacy, caller)) ? undefined : caller.user;
    return runtime.read((engine) => {
      const path = fullQueuePath(params.path);
      const view = engine.queue(path, query.partition ?? engine.configuration.partitions[0]?.name);
      if (view === undefined) throw new Refusal('not-found', `There is no queue ${JSON.stringify(path)}`);
      return toQueueDetail(engine, view, jobCounter(engine, jobs.counts()), onlyFor);
    });
  });

  app.get('/nodes', { schema: schemas.nodes }, async ({ query }, reply) => {
    const found: NodeView[] = [];
    await forEachInSlices(
      runtime.read((engine) => engine.eachNode(query.partition)),
      (view) => {
        if ((query.drained ?? view.drained) === view.drained) found.push(view);
      },
    );
    await sendPageExactly(
      reply,
      node,
      pageByKey(found, query, (view) => view.id),
    );
  });

  app.post('/nodes/:id/drain', { schema: schemas.drain }, async ({ caller, params: { id }, query: { at } }) => {
    if (at !== undefined && at <= runtime.date()) throw new Refusal('invalid', 'at: must be in the future');
    await jobs.setDrained(caller, id, true, at);
    return { id, drained: at === undefined, drainsAt: at };
  });

  app.post('/nodes/:id/undrain', { schema: schemas.undrain }, async ({ caller, params: { id } }) => {
    await jobs.setDrained(caller, id, false);
    return { id, drained: false };
  });
  done();
};

/** A space sorts before any character of a name, so a queue's children come before its next sibling. */
function treeOrder({ partition, path }: Queue): string {
  return `${partition} ${path.replaceAll('.', ' ')}`;
}
