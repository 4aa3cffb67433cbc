import { z } from 'zod';
import { RUN_SORTS } from '../../../history/model.js';
import { pageQuery } from '../paging.js';
import { sizes, time } from './common.js';
import { name } from '../../../jobs/model/fields.js';
import { jobTimes } from './jobs.js';
import { amountsHeld, ownerQuery, runState, runStates, timeText } from './history.js';

export const searchQuery = z.strictObject({
  text: name.optional().describe('Words, each of which is part of the id, name, user or queue, in any case.'),
  state: runStates,
  ...ownerQuery,
  since: timeText.optional().describe('Only jobs that had not ended before this time.'),
  until: timeText.optional().describe('Only jobs that were submitted before this time.'),
  sort: z.enum(RUN_SORTS, `must be one of ${RUN_SORTS.join(', ')}`).default('submitted'),
  order: z.enum(['asc', 'desc'], 'must be asc or desc').default('desc'),
  ...pageQuery,
});

export const foundJob = z
  .object({
    id: z.string(),
    run: z.int(),
    name: z.string().nullable(),
    user: z.string(),
    queue: z.string(),
    state: runState.describe('`running` while any of its tasks runs.'),
    priority: z.int(),
    resources: sizes.nullable().describe('Of each task. Null if that is not known.'),
    gpuMemoryBytes: z.int().optional().describe('On each GPU, for a job that has not ended.'),
    tasks: z.int().describe('Of an application that has ended and had no set size, those that started.'),
    submittedAt: time,
    startedAt: time.nullable(),
    endedAt: time.nullable(),
    ...jobTimes,
    heldBy: z.string().nullable(),
    exitCode: z.int().nullable(),
    message: z.string().nullable(),
    reason: z.string().nullable().describe('While tasks wait: the decisive obstacle, in a few words.'),
    used: amountsHeld,
  })
  .meta({ id: 'FoundJob' });
