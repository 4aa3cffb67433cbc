import { Refusal } from '../../../runtime/callers.js';
import type { Routes } from '../context.js';
import { BAD_CURSOR, pageOf, toPage } from '../paging.js';
import { answers, errorBody } from '../schemas/common.js';
import {
  jobDetail,
  jobParams,
  jobsQuery,
  jobSummary,
  listedJob,
  submission,
  submittedJob,
  task,
  taskParams,
  tasksQuery,
} from '../schemas/jobs.js';
import { whyRoutes } from './why.js';

const schemas = {
  submit: { summary: 'Submit a job', body: submission, response: { 201: submittedJob, default: errorBody } },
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
    response: answers(jobSummary),
  },
};

export const jobRoutes: Routes = (app, services, done) => {
  const { jobs, requests } = services;
  void app.register(whyRoutes, services);

  app.post('/jobs', { schema: schemas.submit }, async ({ caller, body }, reply) => {
    const job = await jobs.submit(caller, body);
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
    if (found === undefined) throw new Refusal('not-found', `Job ${id} has no task ${index}; tasks count from 0`);
    return found;
  });

  app.get('/jobs/:id/wait', { schema: schemas.wait }, ({ caller, params }, reply) =>
    jobs.wait(caller, params.id, requests.hold(reply.raw)),
  );

  app.post('/jobs/:id/cancel', { schema: schemas.cancel }, ({ caller, params }) => jobs.cancel(caller, params.id));
  done();
};
