import { Refusal } from '../../../runtime/callers.js';
import type { Routes } from '../context.js';
import { sendPageExactly, serializeExactly } from '../exact-json.js';
import { ownerOf, readerFor, requireHistory, requireOrder } from '../history/reader.js';
import { allocationOf, detailOf, summaryOf } from '../history/views.js';
import { BAD_CURSOR, pageOf, toPage } from '../paging.js';
import { answers } from '../schemas/common.js';
import {
  allocationsQuery,
  historyQuery,
  historyStatus,
  recordedAllocation,
  recordedJob,
  recordedJobDetail,
  runQuery,
} from '../schemas/history.js';
import { jobParams } from '../schemas/jobs.js';

const schemas = {
  status: { summary: 'Say whether the history is being written', response: answers(historyStatus) },
  list: {
    summary: 'List the jobs in the history, newest first',
    querystring: historyQuery,
    response: answers(pageOf(recordedJob)),
  },
  get: {
    summary: 'Read a job from the history',
    params: jobParams,
    querystring: runQuery,
    response: answers(recordedJobDetail),
  },
  allocations: {
    summary: "List a job's allocations from the history",
    params: jobParams,
    querystring: allocationsQuery,
    response: answers(pageOf(recordedAllocation)),
  },
};

export const historyRoutes: Routes = (app, services, done) => {
  app.setSerializerCompiler(serializeExactly);

  app.get('/history/status', { schema: schemas.status }, () => {
    const { status, lostEver, keptSince } = requireHistory(services);
    return { ...status, lost: lostEver, keptSince };
  });

  app.get('/history/jobs', { schema: schemas.list }, async ({ caller, query }, reply) => {
    const { name, since, until, cursor, limit } = query;
    requireOrder(query);
    const [submittedAt, id] = numbersIn(cursor, /^-?\d{1,15} \d{1,15}$/);
    const after = submittedAt === undefined || id === undefined ? undefined : { submittedAt, id };
    const { read, namespaces } = await readerFor(services, caller);
    const filter = { ...ownerOf(query), namespaces, states: query.state, name, since, until };
    const found = await read('listRuns', { ...filter, after, limit: limit + 1 });
    const page = toPage(found.map(summaryOf), limit, (job) => `${job.submittedAt} ${job.run}`);
    await sendPageExactly(reply, recordedJob, page);
  });

  app.get('/history/jobs/:id', { schema: schemas.get }, async ({ caller, params: { id }, query: { run } }) => {
    const { read, namespaces } = await readerFor(services, caller);
    return detailOf((await read('findJob', { id, run, namespaces })) ?? refuse(id, run));
  });

  app.get('/history/jobs/:id/allocations', { schema: schemas.allocations }, async (request, reply) => {
    const [{ id }, { run, cursor, limit }] = [request.params, request.query];
    const [after = 0] = numbersIn(cursor, /^\d{1,15}$/);
    const { read, namespaces } = await readerFor(services, request.caller);
    const found =
      (await read('listJobAllocations', { id, run, namespaces, after, limit: limit + 1 })) ?? refuse(id, run);
    const page = toPage(found.map(allocationOf), limit, ({ number }) => String(number));
    await sendPageExactly(reply, recordedAllocation, page);
  });
  done();
};

function numbersIn(cursor: string | undefined, form: RegExp): number[] {
  if (cursor !== undefined && !form.test(cursor)) throw new Refusal('invalid', `cursor: ${BAD_CURSOR}`);
  return cursor?.split(' ').map(Number) ?? [];
}

function refuse(id: string, run: number | undefined): never {
  const which = run === undefined ? '' : `run ${run} of `;
  throw new Refusal('not-found', `The history has no ${which}job ${JSON.stringify(id)} that you may see`);
}
