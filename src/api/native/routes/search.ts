import { z } from 'zod';
import { jobIdOf } from '../../../history/model.js';
import { sortsByText, type FoundRun, type RunSearch } from '../../../history/queries/search.js';
import { taskCountOf } from '../../../jobs/model/states.js';
import type { JobService, JobSummary } from '../../../jobs/service.js';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import { Slice } from '../../../runtime/slices.js';
import type { Routes } from '../context.js';
import { sendPageExactly } from '../exact-json.js';
import { ownerOf, readerFor, requireOrder } from '../history/reader.js';
import { BAD_CURSOR, pageOf, toPage } from '../paging.js';
import { answers, INTERNAL } from '../schemas/common.js';
import { text } from '../../../jobs/model/fields.js';
import { foundJob, searchQuery } from '../schemas/search.js';
import type { FoundJob } from '../types.js';

const LOOKED_UP_AT_ONCE = 20;
const LONGEST_SORTED_TEXT = 2048;

const schema = {
  ...INTERNAL,
  summary: 'Find live and finished jobs, in any order',
  querystring: searchQuery,
  response: answers(pageOf(foundJob)),
};

export const searchRoutes: Routes = (app, services, done) => {
  app.get('/search/jobs', { schema }, async ({ caller, query }, reply) => {
    requireOrder(query);
    const { state: states, since, until, sort, order, limit } = query;
    const { now = services.runtime.date(), after } = readCursor(query.cursor, sort);
    const { read, namespaces } = await readerFor(services, caller);
    const words = query.text?.split(/\s+/).filter(Boolean) ?? [];
    const filter = { ...ownerOf(query), namespaces, words, states, since, until };
    const found = await read('searchRuns', { ...filter, sort, order, now, after, limit: limit + 1 });
    const { items, next } = toPage(found, limit, ({ place }) => JSON.stringify([now, ...place]));
    await sendPageExactly(reply, foundJob, { items: await withLiveFacts(items, services.jobs, caller), next });
  });
  done();
};

function readCursor(cursor: string | undefined, sort: RunSearch['sort']): Partial<Pick<RunSearch, 'now' | 'after'>> {
  if (cursor === undefined) return {};
  try {
    const shape = z.tuple([z.int(), sortsByText(sort) ? text(LONGEST_SORTED_TEXT) : z.int(), z.int()]);
    const [now, ...after] = shape.parse(JSON.parse(cursor));
    return { now, after };
  } catch {
    throw new Refusal('invalid', `cursor: ${BAD_CURSOR}`);
  }
}

/** Only the back end knows what a job waits for. */
async function withLiveFacts(runs: readonly FoundRun[], jobs: JobService, caller: Caller): Promise<FoundJob[]> {
  async function complete(run: FoundRun): Promise<FoundJob> {
    const id = jobIdOf(run.application, run.tags.namespace);
    return viewOf(id, run, run.outcome === null ? await jobs.get(caller, id).catch(unlessRefused) : undefined);
  }
  const [views, slice] = [[] as FoundJob[], new Slice()];
  for (let at = 0; at < runs.length; at += LOOKED_UP_AT_ONCE) {
    if (slice.isOver) await slice.next();
    views.push(...(await Promise.all(runs.slice(at, at + LOOKED_UP_AT_ONCE).map(complete))));
  }
  return views;
}

/** It may have gone since it was recorded. */
function unlessRefused(error: unknown): undefined {
  if (error instanceof Refusal) return undefined;
  throw error;
}

function viewOf(id: string, run: FoundRun, live: JobSummary | undefined): FoundJob {
  const asked = run.request.resources;
  return {
    ...run,
    id,
    run: run.id,
    // A job that asked for GPU memory has its share only in what it was given.
    resources: live?.resources ?? (asked ? { ...run.resources, ...asked } : run.resources),
    gpuMemoryBytes: live?.gpuMemoryBytes,
    tasks: live ? taskCountOf(live.tasks) : (run.request.tasks ?? run.tasksStarted),
    heldBy: live?.heldBy ?? null,
    reason: live?.reason ?? null,
  };
}
