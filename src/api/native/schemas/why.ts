import { z } from 'zod';
import { JOB_STATES } from '../../../jobs/model/states.js';
import { sizes, time, total, totals } from './common.js';
import { recordedJobDetail } from './history.js';
import { jobTimes, startEstimate, timeLimitInEffect } from './jobs.js';

const sentences = z.array(z.string()).readonly();
const MORE_KINDS = 'More kinds may be added.';

const shortage = z
  .object({ resource: z.string(), needed: total, limit: total, used: total, missing: total })
  .describe('`missing` is how much must be freed, or added to `limit`, for one task.');

const holder = z.object({
  job: z.string(),
  name: z.string().nullable(),
  user: z.string(),
  queue: z.string(),
  command: sentences.nullable().describe('Null for a caller who may not see it.'),
  resources: totals,
  endsBy: time.nullable().describe('When its time limit ends it, if it has nothing more to start.'),
});

const nodeCause = z.object({
  cause: z.string().describe(`short, no-card, too-small, wrong-gpus, refused, drained or reserved. ${MORE_KINDS}`),
  count: z.int(),
  resource: z.string().optional(),
  refusal: z.string().optional(),
});

const obstacle = z
  .object({
    kind: z.string().describe(`Such as resource-limit, application-limit, no-node or dependency. ${MORE_KINDS}`),
    permanent: z.boolean().describe('True if no waiting helps.'),
    summary: z.string(),
    message: z.string().describe('The rule and its numbers.'),
    details: sentences,
    remedy: z.string(),
    limit: z.object({ holder: z.enum(['queue', 'user', 'group']), name: z.string(), queue: z.string() }).optional(),
    shortages: z.array(shortage).readonly().optional(),
    jobs: z.object({ running: z.int(), max: z.number() }).optional(),
    holders: z.object({ count: z.int(), largest: z.array(holder).readonly() }).optional(),
    nodes: z.object({ count: z.int(), causes: z.array(nodeCause).readonly() }).optional(),
    node: z.string().optional().describe('For no-node, the nearest miss.'),
    until: time.optional(),
    after: sentences.optional().describe('The jobs that have yet to succeed.'),
  })
  .meta({ id: 'Obstacle' });

const preemption = z.object({
  kind: z.string().describe(`disabled, not-tried, fails, planned or done. ${MORE_KINDS}`),
  message: z.string(),
  at: time.nullable().describe('The next attempt.'),
});

const waitingTasks = z
  .object({
    message: z.string(),
    tasks: z.int(),
    resources: sizes.describe('Of each task.'),
    obstacles: z.array(obstacle).readonly().describe('The decisive one first. None if a task is about to start.'),
    preemption: preemption.nullable(),
  })
  .meta({ id: 'WaitingTasks' });

const report = {
  message: z.string(),
  waiting: z.array(waitingTasks).readonly().describe('One for each kind of waiting task.'),
  jobsAhead: z.int().describe('Waiting jobs of its queue that are served first.'),
  notes: sentences,
};

export const explanation = z
  .object({
    id: z.string(),
    state: z.enum(JOB_STATES),
    queue: z.string(),
    ...jobTimes,
    ...report,
    start: startEstimate.nullable().describe('Null if no task waits.'),
    forgotten: z.literal(true).optional().describe('Only the history still knows the job.'),
    history: recordedJobDetail.optional().describe('Once nothing of it waits.'),
  })
  .meta({ id: 'Explanation' });

export const dryRun = z
  .object({
    queue: z.string(),
    createsQueue: z.boolean(),
    passedOver: sentences.describe('What each placement rule before the one that chose the queue said.'),
    startsNow: z.boolean(),
    tasksStartingNow: z.int(),
    timeLimitMs: timeLimitInEffect,
    ...report,
  })
  .meta({ id: 'DryRun' });
