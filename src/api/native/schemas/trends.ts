import { z } from 'zod';
import { LIMITS } from '../limits.js';
import { sizes, time, wholeNumberText } from './common.js';
import { name } from '../../../jobs/model/fields.js';
import { ownerQuery, preemptor, timeText } from './history.js';

const means = z.record(z.string(), z.number());

export const loadQuery = z.strictObject({
  since: timeText.optional().describe('Default: a day before `until`.'),
  until: timeText.optional().describe('Default: now.'),
  points: wholeNumberText(1, LIMITS.loadPoints).default(200).describe('About how many. Steps are round.'),
  partition: name.optional(),
  ...ownerQuery,
});

export const load = z
  .object({
    since: time,
    until: time,
    stepMs: z.int(),
    points: z.array(
      z.object({
        at: time.describe('Where the step begins. Each figure is its mean.'),
        allocated: means,
        capacity: means.describe('Of the nodes, whatever the user or queue.'),
        waitingJobs: z.number().describe('Submitted, and not started yet.'),
      }),
    ),
  })
  .meta({ id: 'Load' });

export const preemptionsQuery = z.strictObject({
  ...ownerQuery,
  since: timeText.optional().describe('Default: a day ago.'),
  limit: wholeNumberText(1, LIMITS.pageSize).default(20),
});

export const preemption = z
  .object({
    at: time,
    job: z.string(),
    run: z.int(),
    name: z.string().nullable(),
    user: z.string(),
    queue: z.string(),
    tasks: z.int().describe('That it lost in that second.'),
    resources: sizes.describe('Of one of them.'),
    ranMs: z.int(),
    preemptedFor: preemptor,
  })
  .meta({ id: 'Preemption' });
