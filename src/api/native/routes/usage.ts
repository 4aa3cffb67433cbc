import { Readable } from 'node:stream';
import { stringify } from 'lossless-json';
import { rowsIn, type PackedUsage } from '../../../history/queries/usage-parts.js';
import type { UsageRow as StoredRow } from '../../../history/queries/usage.js';
import { HOUR_DECIMALS, toHours } from '../../../resources/hours.js';
import { costOf, type Prices } from '../../../resources/prices.js';
import type { Amounts } from '../../../resources/quantity.js';
import { Refusal } from '../../../runtime/callers.js';
import { Slice } from '../../../runtime/slices.js';
import type { Routes } from '../context.js';
import { ownerOf, readerFor, requireOrder } from '../history/reader.js';
import { encodeCursor } from '../paging.js';
import { answers } from '../schemas/common.js';
import { usageQuery, usageReport } from '../schemas/usage.js';
import type { Usage, UsageRow } from '../types.js';
import { usageCsvInPieces } from '../usage-csv.js';

const USUAL_PERIOD_MS = 30 * 86_400_000;

const schema = { summary: 'Say who used what in a period', querystring: usageQuery, response: answers(usageReport) };

export const usageRoutes: Routes = (app, services, done) => {
  app.get('/usage', { schema }, async ({ caller, query }, reply) => {
    requireOrder(query);
    const { by, step, price, limit, cursor } = query;
    if (query.format === 'csv' && limit !== undefined) throw new Refusal('invalid', 'limit: CSV has no pages');
    // The store cuts the period at the present, which is by then later than here.
    const { until = Number.MAX_SAFE_INTEGER } = query;
    const { since = Math.max(0, Math.min(until, Date.now()) - USUAL_PERIOD_MS) } = query;
    const { read, namespaces } = await readerFor(services, caller);
    const usage = await read('reportPackedUsage', {
      ...ownerOf(query),
      namespaces,
      by,
      since,
      until,
      step,
      limit,
      ...cursor,
    });
    const prices = price && new Map(price);
    if (query.format === 'csv') {
      reply.type('text/csv; charset=utf-8').header('content-disposition', `attachment; filename="usage-by-${by}.csv"`);
      return reply.send(Readable.from(csvOf(by, usage, prices)) as never);
    }
    const nextKey = `${usage.since} ${usage.until} ${(cursor?.skip ?? 0) + (limit ?? 0)}`;
    const next = limit === undefined ? undefined : usage.hasMore ? encodeCursor(nextKey) : null;
    const body = Readable.from(piecesOf({ by, since: usage.since, until: usage.until, next }, usage, prices));
    return reply.type('application/json').send(body as never);
  });
  done();
};

async function* piecesOf(head: Omit<Usage, 'rows'>, { parts }: PackedUsage, prices?: Prices): AsyncIterable<string> {
  yield `${JSON.stringify(head).slice(0, -1)},"rows":[`;
  const slice = new Slice();
  for (const [index, part] of parts.entries()) {
    if (slice.isOver) await slice.next();
    const rows = rowsIn(part).map((row) => stringify(viewOf(row, prices)));
    yield `${index > 0 ? ',' : ''}${rows.join(',')}`;
  }
  yield ']}';
}

async function* csvOf(by: Usage['by'], { parts }: PackedUsage, prices?: Prices): AsyncIterable<string> {
  const [rows, slice] = [[] as UsageRow[], new Slice()];
  for (const part of parts) {
    if (slice.isOver) await slice.next();
    for (const row of rowsIn(part)) rows.push(viewOf(row, prices));
  }
  for (const piece of usageCsvInPieces({ by, rows }, prices !== undefined)) {
    yield piece;
    if (slice.isOver) await slice.next();
  }
}

function viewOf({ since, until, name, ...sums }: StoredRow, prices: Prices | undefined): UsageRow {
  const [hours, lostHours] = [hoursOf(sums.used), hoursOf(sums.lostToPreemption)];
  return { since, until, name, hours, lostHours, ...sums, cost: prices ? rounded(costOf(sums.used, prices)) : null };
}

function hoursOf(amounts: Amounts): Record<string, number> {
  return Object.fromEntries(Object.entries(amounts).map(([type, held]) => [type, rounded(toHours(type, held))]));
}

function rounded(value: number): number {
  return Number(value.toFixed(HOUR_DECIMALS));
}
