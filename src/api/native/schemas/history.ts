import { z } from 'zod';
import { RUN_STATES } from '../../../history/model.js';
import { LIMITS } from '../limits.js';
import { pageQuery } from '../paging.js';
import { amounts, sizes, time, wholeNumberText } from './common.js';
import { jobChange, jobTimes } from './jobs.js';
import { name, queuePath } from '../../../jobs/model/fields.js';

export const runState = z.enum(RUN_STATES, `must be one of ${RUN_STATES.join(', ')}`);
export const runStates = z
  .preprocess((value) => [value].flat(), z.array(runState).max(RUN_STATES.length))
  .optional()
  .describe('Repeat it for several states.');
const exitCode = z.int().nullable();

export const timeText = wholeNumberText(0, LIMITS.latestTime);
export const amountsHeld = amounts.describe(
  'Amounts times milliseconds, by resource type. They may pass 2^53. With shares of a GPU, to the nearest whole.',
);
export const waits = z
  .record(z.string(), z.int())
  .describe(
    'Milliseconds by cause, longest first: queue-limit, user-limit, group-limit, application-limit, node, starting, backoff, gang, held (room kept for another job), dependency, on-hold, throttle, server-down or other. More may be added.',
  );

export const ownerQuery = {
  user: name.optional(),
  queue: queuePath.optional().describe('The queue and those below it.'),
};

export const recordedJob = z
  .object({
    id: z.string(),
    run: z.int().describe('Tells it from other jobs that have had the same id.'),
    name: z.string().nullable(),
    user: z.string(),
    group: z.string().describe('The one that its usage is reported under.'),
    groups: z.array(z.string()).readonly(),
    partition: z.string(),
    queue: z.string(),
    tags: z.record(z.string(), z.string()),
    state: runState.describe('`running` while any of its tasks runs or is stopping.'),
    priority: z.int(),
    submittedAt: time,
    startedAt: time.nullable(),
    endedAt: time.nullable(),
    exitCode,
    message: z.string().nullable(),
    allocations: z.int(),
    ...jobTimes,
    waits,
    longestWaitMs: z.int().describe('Of the task that waited longest at a stretch. Others may have run meanwhile.'),
    longestWaits: waits,
    used: amountsHeld,
    lostToPreemption: amountsHeld,
  })
  .meta({ id: 'RecordedJob' });

export const preemptor = z.object({
  cause: z.string().describe('job, quota or unknown. More may be added.'),
  job: z.string().nullable().describe('Null also for a job that the caller may not see.'),
  user: z.string().nullable(),
  queue: z.string().nullable(),
});

const task = z
  .string()
  .nullable()
  .describe('Its index, or its pod as NAMESPACE/POD. Null if the caller may not see it.');

export const recordedJobDetail = recordedJob
  .extend({
    applicationStates: z.array(z.object({ state: z.string(), at: time })).readonly(),
    changes: z.array(jobChange).readonly().describe('Oldest first.'),
    preemptions: z.int(),
    latestPreemptions: z
      .array(preemptor.extend({ at: time.nullable(), task }))
      .readonly()
      .describe('Up to 10, newest first.'),
  })
  .meta({ id: 'RecordedJobDetail' });

export const recordedAllocation = z
  .object({
    number: z.int(),
    task,
    attempt: z.int(),
    node: z.string(),
    resources: sizes,
    isPlaceholder: z.boolean(),
    priority: z.int(),
    timeLimitMs: z.int().nullable(),
    askedAt: time,
    startedAt: time,
    firstStartedAt: time.describe('Before `startedAt` if it ran at another size until then.'),
    endedAt: time.nullable(),
    outcome: z
      .string()
      .nullable()
      .describe(
        "As a task's, `replaced` for a placeholder, or `resized` if it went on at another size. Null while it runs.",
      ),
    exitCode,
    waits,
    preemptedFor: preemptor.nullable(),
  })
  .meta({ id: 'RecordedAllocation' });

export const historyStatus = z
  .object({
    problem: z.string().nullable().describe('Why records cannot be written now.'),
    waiting: z.int().describe('Records that are not written yet.'),
    lost: z.int().describe('Records that have ever been dropped.'),
    keptSince: time.describe('What ended before this is past the retention, and is removed.'),
  })
  .meta({ id: 'HistoryStatus' });

export const historyQuery = z.strictObject({
  ...ownerQuery,
  state: runStates,
  name: name.optional().describe('Any part of the name, in any case.'),
  since: timeText.optional().describe('Only jobs that had not ended before this time.'),
  until: timeText.optional().describe('Only jobs that were submitted before this time.'),
  ...pageQuery,
});

export const runQuery = z.strictObject({
  run: wholeNumberText(1, Number.MAX_SAFE_INTEGER).optional().describe('Default: the latest with this id.'),
});

export const allocationsQuery = runQuery.extend(pageQuery);
