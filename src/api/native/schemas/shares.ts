import { z } from 'zod';
import { pageQuery } from '../paging.js';
import { totals } from './common.js';
import { name, queuePath } from '../../../jobs/model/fields.js';

export const sharesQuery = z.strictObject({
  partition: name.optional(),
  queue: queuePath.optional().describe('Those that compete in this queue or below it.'),
  user: name.optional().describe("Only this user's, and no queue's."),
  ...pageQuery,
});

export const share = z
  .object({
    partition: z.string(),
    queue: z.string().describe("Where it competes: a user's leaf, or a queue's parent."),
    kind: z.enum(['user', 'queue']),
    name: z.string().describe("The user's name, or the queue's path."),
    halfLifeMs: z.number(),
    share: z.number().describe('The largest part that it has used of any one resource. Lower is served first.'),
    resource: z.string().nullable().describe('That resource. Null if it has used nothing.'),
    of: z.enum(['cluster', 'guarantee']).describe('What `share` is a part of.'),
    used: z.record(z.string(), z.number()).describe('The mean amounts held, with each moment weighed by its age.'),
    allocated: totals,
  })
  .meta({ id: 'Share' });
