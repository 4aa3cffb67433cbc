import { z } from 'zod';
import { WhatIfs } from '../../../replay/what-if/index.js';
import type { Routes } from '../context.js';
import { requireHistory, requireOrder } from '../history/reader.js';
import { answers, errorBody, INTERNAL } from '../schemas/common.js';
import { name } from '../../../jobs/model/fields.js';
import {
  checkRequest,
  configurationCheck,
  configurationText,
  pastQuery,
  periodPage,
  periodQuery,
  whatIf,
  whatIfRequest,
} from '../schemas/what-if.js';

const USUAL_PERIOD_MS = 7 * 86_400_000;
const params = z.object({ id: name });

const schemas = {
  configuration: { summary: 'Read the queues.yaml that is in force', response: answers(configurationText) },
  check: { summary: 'Find the errors in a queues.yaml', body: checkRequest, response: answers(configurationCheck) },
  start: {
    summary: 'Begin to replay a period under the configuration in force and under another',
    body: whatIfRequest,
    response: { 202: whatIf, default: errorBody },
  },
  read: { summary: 'Read the progress or the result of a what-if', params, response: answers(whatIf) },
  remove: { summary: 'Stop a what-if and forget it', params, response: { 204: z.undefined(), default: errorBody } },
  period: {
    ...INTERNAL,
    summary: 'Read a page of a recorded period, for `allot replay`',
    querystring: periodQuery,
    response: answers(periodPage),
  },
  past: {
    ...INTERNAL,
    summary: 'Read the usage before a period, for `allot replay`',
    querystring: pastQuery,
    response: answers(periodPage.shape.page),
  },
};

/**
 * A configuration names every team, and a replay tells of every job, so all of these need the right to see everything.
 */
export const whatIfRoutes: Routes = (app, services, done) => {
  const { runtime, privacy } = services;
  const whatIfs = new WhatIfs();
  app.addHook('onRequest', async ({ caller }) => privacy?.requireAccessToAll(caller));
  app.addHook('onClose', () => whatIfs.close());

  app.get('/configuration', { schema: schemas.configuration }, () => runtime.read((engine) => engine.configuration));

  app.post('/configuration/check', { schema: schemas.check }, ({ body }) => whatIfs.check(body.configuration));

  app.post('/what-ifs', { schema: schemas.start }, async ({ caller, body }, reply) => {
    const history = requireHistory(services);
    const until = Math.min(body.until ?? Infinity, Date.now());
    const { configuration, since = Math.max(0, until - USUAL_PERIOD_MS) } = body;
    requireOrder({ since, until });
    const present = runtime.read((engine) => engine.configuration.text);
    return reply.code(202).send(await whatIfs.start(caller.user, { since, until, configuration }, history, present));
  });

  app.get('/what-ifs/:id', { schema: schemas.read }, ({ caller, params }) => whatIfs.read(caller.user, params.id));

  app.delete('/what-ifs/:id', { schema: schemas.remove }, async ({ caller, params }, reply) => {
    whatIfs.remove(caller.user, params.id);
    return reply.code(204).send();
  });

  app.get('/history/period', { schema: schemas.period }, async ({ query }, reply) => {
    requireOrder(query);
    const { page, next } = await requireHistory(services).read('readPeriod', query);
    return reply.type('application/json').send(`{"next":${JSON.stringify(next)},"page":${page}}` as never);
  });

  app.get('/history/period/past', { schema: schemas.past }, ({ query }) =>
    requireHistory(services).read('findDecayedUsage', { ...query, isRecounted: true }),
  );
  done();
};
