import { z } from 'zod';
import { Refusal } from '../../../runtime/callers.js';
import type { Routes } from '../context.js';
import { ownerOf, readerFor, requireOrder } from '../history/reader.js';
import { LIMITS } from '../limits.js';
import { answers, INTERNAL } from '../schemas/common.js';
import { load, loadQuery, preemption, preemptionsQuery } from '../schemas/trends.js';

const DAY_MS = 86_400_000;
const ROUND_STEPS_MS = [
  ...[1, 5, 10, 30].map((seconds) => seconds * 1000),
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60_000),
  ...[1, 2, 3, 4, 6, 12].map((hours) => hours * 3_600_000),
];

const schemas = {
  load: { ...INTERNAL, summary: 'Say how much was in use over time', querystring: loadQuery, response: answers(load) },
  preemptions: {
    ...INTERNAL,
    summary: 'List the latest preemptions',
    querystring: preemptionsQuery,
    response: answers(z.object({ items: z.array(preemption) })),
  },
};

export const trendRoutes: Routes = (app, services, done) => {
  app.get('/history/load', { schema: schemas.load }, async ({ caller, query }) => {
    const until = Math.min(query.until ?? Infinity, Date.now());
    const { since: wanted = Math.max(0, until - DAY_MS), points, partition } = query;
    requireOrder({ since: wanted, until });
    requireShortPeriod(wanted, until);
    const leastMs = (until - wanted) / points;
    const stepMs = ROUND_STEPS_MS.find((step) => step >= leastMs) ?? Math.ceil(leastMs / DAY_MS) * DAY_MS;
    // Steps stay where they are, so that a chart that is read again does not shimmer.
    const period = { since: wanted - (wanted % stepMs), until, stepMs };
    const { read, namespaces } = await readerFor(services, caller);
    return { ...period, points: await read('findLoad', { ...ownerOf(query), namespaces, partition, ...period }) };
  });

  app.get('/history/preemptions', { schema: schemas.preemptions }, async ({ caller, query }) => {
    const { since = Date.now() - DAY_MS, limit } = query;
    requireShortPeriod(since, Date.now());
    const { read, namespaces } = await readerFor(services, caller);
    return { items: await read('listPreemptions', { ...ownerOf(query), namespaces, since, limit }) };
  });
  done();
};

function requireShortPeriod(since: number, until: number): void {
  if (until - since <= LIMITS.loadPeriodMs) return;
  throw new Refusal('invalid', `since: the period may be ${LIMITS.loadPeriodMs / DAY_MS} days; /usage takes any`);
}
