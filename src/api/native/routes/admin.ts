import { z } from 'zod';
import { Refusal, requireOwner } from '../../../runtime/callers.js';
import type { Routes } from '../context.js';
import { pageByKey, pageOf } from '../paging.js';
import { user, usersQuery } from '../schemas/cluster.js';
import { answers, errorBody } from '../schemas/common.js';
import { name } from '../../../jobs/model/fields.js';

const params = z.object({ user: name });

const schemas = {
  list: { summary: 'List users by name', querystring: usersQuery, response: answers(pageOf(user)) },
  add: { summary: "Make or replace a user's token, in their own home", params, response: answers(user) },
  remove: { summary: "Revoke a user's token", params, response: { 204: z.undefined(), default: errorBody } },
  stop: {
    summary: 'Stop the server, and leave its jobs running',
    description: "The answer ends when the server's process does.",
    response: answers(z.object({})),
  },
};

/** What only the server's owner may do. */
export const adminRoutes: Routes = (app, { users, requests, stop }, done) => {
  app.get('/users', { schema: schemas.list }, async ({ caller, query }) => {
    const found = (await users.list(caller)).filter((account) => account.user.startsWith(query.prefix ?? ''));
    return pageByKey(found, query, (account) => account.user);
  });

  app.put('/users/:user', { schema: schemas.add }, async ({ caller, params }) => {
    const account = await users.add(caller, params.user);
    requests.breakOffReadsOf(account.user);
    return account;
  });

  app.delete('/users/:user', { schema: schemas.remove }, async ({ caller, params }, reply) => {
    await users.remove(caller, params.user);
    requests.breakOffReadsOf(params.user);
    return reply.code(204).send();
  });

  app.post('/server/stop', { schema: schemas.stop }, ({ caller }, reply) => {
    if (stop instanceof Refusal) throw stop;
    requireOwner(caller, 'stop it');
    // With no length and no chunks, a body lasts until its connection closes, which the process's exit does.
    reply.hijack();
    requests.forget(reply.raw);
    reply.raw.removeHeader('transfer-encoding');
    reply.raw.writeHead(200, { 'content-type': 'application/json', connection: 'close' }).write('{}', () => stop());
  });
  done();
};
