import { z } from 'zod';
import { DIAGNOSTIC_LEVELS } from '../../../diagnostics/settings.js';
import { LIMITS } from '../limits.js';
import { pageQuery } from '../paging.js';
import { time, wholeNumberText } from './common.js';
import { name, queuePath } from '../../../jobs/model/fields.js';

const level = z.enum(DIAGNOSTIC_LEVELS, `must be one of ${DIAGNOSTIC_LEVELS.join(', ')}`);
const eventId = wholeNumberText(0, Number.MAX_SAFE_INTEGER);

export const eventRecord = z
  .object({
    id: z.int().describe('Greater for each later record, across restarts too.'),
    level,
    kind: z.string().describe('Such as `blocked` or `allocated`. More kinds may be added.'),
    job: z.string().nullable(),
    task: z.string().nullable().describe("A task's index or, on Kubernetes, a pod's name."),
    queue: z.string().nullable(),
    node: z.string().nullable(),
    user: z.string().nullable(),
    message: z.string(),
    count: z.int(),
    firstAt: time,
    lastAt: time,
  })
  .meta({ id: 'Event' });

const filters = {
  job: name.optional(),
  queue: queuePath.optional().describe('The queue and those below it.'),
  node: name.optional(),
  user: name.optional(),
  level: level.optional().describe('This level and those above it.'),
  after: eventId.optional().describe('Only those with a greater id.'),
};

export const eventsQuery = z.strictObject({
  ...filters,
  order: z.enum(['newest', 'oldest'], 'must be newest or oldest').default('newest').describe('Which come first.'),
  ...pageQuery,
});

export const streamQuery = z.strictObject({
  ...filters,
  recent: wholeNumberText(0, LIMITS.recentEvents).default(0).describe('Without an id, begin this many events back.'),
});

export const streamHeaders = z.looseObject({
  'last-event-id': eventId.optional().describe('Resumes after this id, whatever the query says.'),
});
