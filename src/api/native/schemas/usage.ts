import { z } from 'zod';
import { USAGE_HEADINGS } from '../../../history/model.js';
import { USAGE_STEPS } from '../../../history/queries/steps.js';
import { isModelType } from '../../../resources/models.js';
import { MOST_PRICES, parsePrice, PRICE_FORM } from '../../../resources/prices.js';
import { usualNameOf } from '../../../resources/usual-names.js';
import { LIMITS } from '../limits.js';
import { BAD_CURSOR, pageQuery } from '../paging.js';
import { time } from './common.js';
import { text } from '../../../jobs/model/fields.js';
import { amountsHeld, ownerQuery, timeText } from './history.js';

const LONGEST_PRICE = 50;

const heading = z.enum(USAGE_HEADINGS, `must be one of ${USAGE_HEADINGS.join(', ')}`);
const hours = z.record(z.string(), z.number());
const wait = z.int().nullable();

const price = text(LIMITS.nameLength + LONGEST_PRICE).transform((entry, context): [string, number] => {
  const [, type, amount = ''] = /^(.+)=([^=]*)$/s.exec(entry) ?? [];
  const parsed = parsePrice(amount);
  const isMisnamed = type !== undefined && isModelType(type) && usualNameOf(type) !== type;
  if (type !== undefined && parsed !== undefined && !isMisnamed) return [type, parsed];
  const message = isMisnamed ? `write ${usualNameOf(type)} for ${type}` : `must be RESOURCE=PRICE, with ${PRICE_FORM}`;
  context.addIssue({ code: 'custom', message });
  return z.NEVER;
});

const prices = z
  .array(price)
  .max(MOST_PRICES, `must be given at most ${MOST_PRICES} times`)
  .refine((entries) => new Map(entries).size === entries.length, 'must name each resource once');

/** It holds the period too, which would otherwise move with the present from page to page. */
const cursor = pageQuery.cursor.transform((key, context) => {
  if (key === undefined) return undefined;
  const [since, until, skip] = /^(\d{1,15}) (\d{1,15}) (\d{1,6})$/.exec(key)?.slice(1).map(Number) ?? [];
  if (since !== undefined && until !== undefined && skip !== undefined) return { since, until, skip };
  context.addIssue({ code: 'custom', message: BAD_CURSOR });
  return z.NEVER;
});

export const usageQuery = z.strictObject({
  by: heading.default('user'),
  since: timeText.optional().describe('Default: 30 days before `until`.'),
  until: timeText.optional().describe('Not included. Default: now.'),
  step: z
    .enum(USAGE_STEPS, `must be one of ${USAGE_STEPS.join(', ')}`)
    .optional()
    .describe('In UTC. A week begins on Monday.'),
  ...ownerQuery,
  limit: pageQuery.limit.unwrap().optional().describe('Rows on a page of JSON. Default: all.'),
  cursor,
  format: z.enum(['json', 'csv'], 'must be json or csv').default('json'),
  price: z
    .preprocess((value) => [value].flat(), prices)
    .optional()
    .describe(
      'RESOURCE=PRICE, for one of its `hours`. Repeat it for several resources. `nvidia.com/gpu` prices the models that have no price of their own.',
    ),
});

export const usageRow = z
  .object({
    since: time,
    until: time,
    name: z.string(),
    hours: hours.describe(
      'By resource type: core-hours for `vcore`, GiB-hours for bytes. To six decimals. Each `gpu.allot/MODEL` is a part of `nvidia.com/gpu`.',
    ),
    lostHours: hours.describe('The part of `hours` that went to allocations which were preempted, then or later.'),
    used: amountsHeld,
    lostToPreemption: amountsHeld,
    preemptions: z.int(),
    starts: z.int().describe('Allocations that started, placeholders aside.'),
    waitMs: z.object({ p50: wait, p95: wait, p99: wait, max: wait }).describe('Of those, to two significant digits.'),
    cost: z.number().nullable().describe('Null without a `price`. A resource that has none costs nothing.'),
  })
  .meta({ id: 'UsageRow' });

export const usageReport = z
  .object({
    by: heading,
    since: time,
    until: time.describe('Never in the future.'),
    rows: z.array(usageRow).describe('By step, then by name.'),
    next: z.string().nullable().optional().describe('Only with `limit`. Null on the last page.'),
  })
  .meta({ id: 'Usage' });
