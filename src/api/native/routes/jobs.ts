import { z } from 'zod';
import { batchSpec, jobSpec, jobUpdate } from '../../../jobs/model/spec.js';
import { Refusal } from '../../../runtime/callers.js';
import type { Routes } from '../context.js';
import { BAD_CURSOR, pageOf, toPage } from '../paging.js';
import { answers, errorBody } from '../schemas/common.js';
import {
  cancelBody,
  cancellation,
  idempotencyHeader,
  jobDetail,
  jobParams,
  jobSelection,
  jobsQuery,
  jobSummary,
  listedJob,
  retryQuery,
  submittedJob,
  task,
  taskParams,
  tasksQuery,
} from '../schemas/jobs.js';
import { whyRoutes } from './why.js';

const headers = idempotencyHeader;

const schemas = {
  submit: { summary: 'Submit a job', headers, body: jobSpec, response: { 201: submittedJob, default: errorBody } },
  submitBatch: {
    summary: 'Submit jobs that differ only in their commands, all or none',
    headers,
    body: batchSpec,
    response: { 201: z.object({ items: z.array(submittedJob) }), default: errorBody },
  },
  retry: {
    summary: 'Submit a job that has ended again',
    headers,
    params: jobParams,
    querystring: retryQuery,
    response: { 201: submittedJob, default: errorBody },
  },
  hold: { summary: 'Start no more tasks of a job', params: jobParams, response: answers(jobDetail) },
  release: { summary: 'Lift the hold on a job', params: jobParams, response: answers(jobDetail) },
  update: { summary: 'Change a job', params: jobParams, body: jobUpdate, response: answers(jobDetail) },
  cancelAll: { summary: 'Cancel all jobs that match', body: jobSelection, response: answers(cancellation) },
  list: { summary: 'List jobs, newest first', querystring: jobsQuery, response: answers(pageOf(listedJob)) },
  get: { summary: 'Read a job', params: jobParams, response: answers(jobDetail) },
  tasks: {
    summary: "List a job's tasks and their attempts",
    params: jobParams,
    querystring: tasksQuery,
    response: answers(pageOf(task)),
  },
  task: { summary: 'Read one task', params: taskParams, response: answers(task) },
  wait: { summary: 'Answer once the job has ended', params: jobParams, response: answers(jobSummary) },
  cancel: {
    summary: 'Cancel a job; its tasks may still be stopping',
    params: jobParams,
    body: cancelBody,
    response: answers(jobSummary),
  },
};

export const jobRoutes: Routes = (app, services, done) => {
  const { jobs, requests } = services;
  void app.register(whyRoutes, services);

  app.post('/jobs', { schema: schemas.submit }, async ({ caller, headers, body }, reply) => {
    const job = await jobs.submit(caller, body, headers['idempotency-key']);
    return reply.code(201).header('location', `${app.prefix}/jobs/${job.id}`).send(job);
  });

  app.post('/jobs/batch', { schema: schemas.submitBatch }, async ({ caller, headers, body }, reply) =>
    reply.code(201).send({ items: await jobs.submitBatch(caller, body, headers['idempotency-key']) }),
  );

  app.post('/jobs/:id/retry', { schema: schemas.retry }, async ({ caller, headers, params, query }, reply) => {
    const job = await jobs.retry(caller, params.id, query.failed ?? false, headers['idempotency-key']);
    return reply.code(201).header('location', `${app.prefix}/jobs/${job.id}`).send(job);
  });

  app.get('/jobs', { schema: schemas.list }, async ({ caller, query }) => {
    const { state, user, queue, cursor, limit } = query;
    const found = await jobs.list(caller, { states: state, user, queue, before: cursor, limit: limit + 1 });
    const page = toPage(found, limit, (job) => job.id);
    if (query.start !== true) return page;
    const waiting = page.items.filter(({ tasks }) => tasks.waiting);
    const starts = await jobs.starts?.(caller, waiting);
    return { ...page, items: page.items.map((job) => ({ ...job, start: starts?.get(job.id) ?? null })) };
  });

  app.get('/jobs/:id', { schema: schemas.get }, ({ caller, params }) => jobs.get(caller, params.id));

  app.get('/jobs/:id/tasks', { schema: schemas.tasks }, async ({ caller, params, query: { cursor, limit, state } }) => {
    if (cursor !== undefined && !/^\d{1,9}$/.test(cursor)) throw new Refusal('invalid', `cursor: ${BAD_CURSOR}`);
    const offset = cursor === undefined ? 0 : Number(cursor) + 1;
    const found = await jobs.tasks(caller, params.id, { offset, limit: limit + 1, states: state });
    return toPage(found, limit, ({ index }) => String(index));
  });

  app.get('/jobs/:id/tasks/:index', { schema: schemas.task }, async ({ caller, params: { id, index } }) => {
    const [found] = await jobs.tasks(caller, id, { offset: index, limit: 1 });
    if (found?.index !== index) throw new Refusal('not-found', `Job ${id} has no task ${index}`);
    return found;
  });

  app.get('/jobs/:id/wait', { schema: schemas.wait }, ({ caller, params }, reply) =>
    jobs.wait(caller, params.id, requests.hold(reply.raw)),
  );

  app.post('/jobs/:id/cancel', { schema: schemas.cancel }, ({ caller, params, body }) =>
    jobs.cancel(caller, params.id, body?.tasks),
  );
  app.post('/jobs/cancel', { schema: schemas.cancelAll }, ({ caller, body }) => jobs.cancelAll(caller, body));
  app.post('/jobs/:id/hold', { schema: schemas.hold }, ({ caller, params }) => jobs.hold(caller, params.id));
  app.post('/jobs/:id/release', { schema: schemas.release }, ({ caller, params }) => jobs.release(caller, params.id));
  app.patch('/jobs/:id', { schema: schemas.update }, ({ caller, params, body }) =>
    jobs.update(caller, params.id, body),
  );
  done();
};
