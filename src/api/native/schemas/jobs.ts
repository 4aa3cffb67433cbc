import { z } from 'zod';
import { name, queuePath } from '../../../jobs/model/fields.js';
import { WARNING_SIGNALS } from '../../../jobs/model/signals.js';
import { indexList, terminalSize } from '../../../jobs/model/spec.js';
import { JOB_OUTCOMES, JOB_STATES, LIVE_STATES } from '../../../jobs/model/states.js';
import { LIMITS } from '../limits.js';
import { pageQuery } from '../paging.js';
import { sizes, time, wholeNumberText } from './common.js';

const state = z.enum(JOB_STATES, `must be one of ${JOB_STATES.join(', ')}`);
const words = z.array(z.string()).readonly();
const exitCode = z.int().nullable().describe('128 + n for a signal');
const PRIVATE = 'Null for a caller who may not see it.';

export const jobTimes = {
  waitedMs: z.int().describe('The time since its submission in which no task of it ran.'),
  ranMs: z.int().describe('The time in which some task of it ran, over all attempts.'),
};

export const jobSummary = z
  .object({
    id: z.string(),
    name: z.string().nullable(),
    user: z.string(),
    queue: z.string(),
    state,
    priority: z.int(),
    resources: sizes.describe('Of each task.'),
    gpuModels: words.optional().describe('If it takes only GPUs of these models.'),
    gpuMemoryBytes: z.int().optional().describe('If it needs this much on each GPU.'),
    tasks: z.partialRecord(state, z.int()).describe('How many tasks are in each state.'),
    submittedAt: time,
    startedAt: time.nullable(),
    endedAt: time.nullable(),
    ...jobTimes,
    exitCode,
    message: z.string().nullable(),
    heldBy: z.string().nullable().describe('The user who has put it on hold.'),
    reason: z.string().nullable().describe('While tasks wait: the decisive obstacle, in a few words.'),
    command: words.nullable().describe(PRIVATE),
  })
  .meta({ id: 'JobSummary' });

export const startEstimate = z
  .object({
    kind: z.string().describe('expected, unknown or never. More kinds may be added.'),
    at: time.nullable().describe('For expected, the start.'),
    job: z.string().nullable().describe('For unknown, the job without a time limit that it waits behind.'),
    summary: z.string(),
    message: z.string(),
    likely: z
      .object({ at: time, summary: z.string(), message: z.string() })
      .nullable()
      .describe('The start if tasks run as long as similar ones have. Null if past jobs do not tell.'),
    approximate: z.boolean().describe('Whether it comes from a simpler model than the scheduler itself.'),
  })
  .describe("Of the job's next waiting task, if no other job arrives and every task runs to its time limit.")
  .meta({ id: 'StartEstimate' });

export const listedJob = jobSummary
  .extend({ start: startEstimate.nullable().optional().describe('With `start=true`. Null if no task waits.') })
  .meta({ id: 'ListedJob' });

export const timeLimitInEffect = z.int().nullable().describe("After the queue's default and maximum.");

export const submittedJob = jobSummary.extend({ timeLimitMs: timeLimitInEffect }).meta({ id: 'SubmittedJob' });

const stamp = { at: time, by: z.string(), isByAdministrator: z.boolean() };
export const jobChange = z
  .union([
    z.object({ kind: z.enum(['hold', 'release']), ...stamp }),
    z.object({ kind: z.literal('cancel'), tasks: z.string().optional().describe('Absent for all.'), ...stamp }),
    z.object({
      kind: z.literal('update'),
      ...{ name: z.string().optional(), queue: z.string().optional() },
      ...{ priority: z.int().optional(), timeLimitMs: z.int().optional(), ...stamp },
    }),
  ])
  .meta({ id: 'JobChange' });

export const jobDetail = submittedJob
  .extend({
    requestedTimeLimitMs: z.int().nullable().optional().describe('What the job asked for.'),
    gang: z.int().nullable().describe('The number of tasks, if they are a gang.'),
    indexes: z.string().describe('Of its tasks, as in "0-9,12".'),
    throttle: z.int().nullable().describe('The most tasks that may run at once.'),
    after: words,
    afterAny: words,
    afterFailure: words,
    retries: z.int(),
    requeue: z.boolean(),
    retryOf: z.string().nullable().describe('The job that this one runs again.'),
    signal: z.object({ name: z.enum(WARNING_SIGNALS), beforeMs: z.int() }).nullable(),
    graceMs: z.int().nullable(),
    changes: z.array(jobChange).readonly().describe('Holds, releases, updates and cancellations, oldest first.'),
    cwd: z.string().nullable().describe(PRIVATE),
    output: z.string().nullable().describe(PRIVATE),
    errorOutput: z.string().nullable().describe(PRIVATE),
    env: z.record(z.string(), z.string()).nullable().describe("Null for all but the job's own user."),
  })
  .meta({ id: 'Job' });

const attempt = z.object({
  number: z.int(),
  outcome: z.enum(JOB_OUTCOMES).nullable(),
  startedAt: time,
  endedAt: time.nullable(),
  exitCode,
  signal: z.string().nullable(),
  gpus: words.describe('What `CUDA_VISIBLE_DEVICES` held.'),
  devices: z
    .array(z.object({ id: z.string(), share: z.number(), model: z.string().nullable() }))
    .readonly()
    .optional()
    .describe('The same GPUs by UUID, each with the share of it that the attempt held: 1 for all of it.'),
});

export const task = z
  .object({
    index: z.int(),
    state,
    attempts: z.array(attempt).readonly(),
    pod: z.string().optional().describe('On Kubernetes, the name of its latest pod.'),
  })
  .meta({ id: 'Task' });

const taskIndex = wholeNumberText(0, LIMITS.taskIndex);

export const jobParams = z.object({ id: name });
export const taskParams = jobParams.extend({ index: taskIndex });

const states = z
  .preprocess((value) => [value].flat(), z.array(state).max(JOB_STATES.length))
  .optional()
  .describe('Repeat it for several states.');

export const idempotencyHeader = z.looseObject({
  'idempotency-key': name.optional().describe('Sent again with the same key, the request makes no more jobs.'),
});

export const retryQuery = z.strictObject({
  failed: z.stringbool().optional().describe('Only the tasks that did not succeed, under their own indexes.'),
});

export const cancelBody = z
  .strictObject({ tasks: indexList.optional().describe('Only these, as in "3,7-9".') })
  .nullish();

export const jobSelection = z
  .strictObject({
    user: name.optional(),
    queue: queuePath.optional().describe('The queue and those below it.'),
    states: z.array(z.enum(LIVE_STATES)).min(1).max(LIVE_STATES.length).optional(),
  })
  .refine((selection) => Object.keys(selection).length > 0, 'must give at least one of user, queue, states');

export const cancellation = z
  .object({ cancelled: words, notAllowed: z.int().describe('Jobs that matched, but which the caller may not cancel.') })
  .meta({ id: 'Cancellation' });

export const tasksQuery = z.strictObject({ state: states, ...pageQuery });

export const jobsQuery = z.strictObject({
  state: states,
  user: name.optional(),
  queue: queuePath.optional().describe('The queue and those below it.'),
  start: z.stringbool().optional().describe('Estimate when each starts, which may take up to 2 s.'),
  ...pageQuery,
});

export const logQuery = z.strictObject({
  task: taskIndex.optional(),
  attempt: wholeNumberText(1, Number.MAX_SAFE_INTEGER).optional().describe('Default: the latest.'),
  follow: z.stringbool().optional().describe('Wait for the task to start, and go on until it has ended.'),
  offset: wholeNumberText(0, Number.MAX_SAFE_INTEGER).optional().describe('Bytes to leave out, to resume a read.'),
  tail: wholeNumberText(0, Number.MAX_SAFE_INTEGER).optional().describe('Begin this many lines before the end.'),
  stream: z.enum(['output', 'error']).optional().describe('`error` reads the file that `errorOutput` named.'),
});

export const attachQuery = logQuery.pick({ attempt: true, offset: true });

export const taskInput = z.strictObject({
  attempt: z.int().min(1).optional().describe('Default: the latest.'),
  offset: z.int().min(0).optional().describe('Where `data` begins in the input, which makes it safe to send again.'),
  data: z
    .base64()
    .max(LIMITS.inputBytes / 0.75)
    .optional(),
  end: z.boolean().optional().describe('Nothing comes after `data`.'),
  size: terminalSize.optional(),
});

export const inputReceipt = z.object({
  offset: z.int().describe('How much input the task has taken in all. If `data` is not counted, send it again.'),
  isOpen: z.boolean().describe('False once the input has ended, or the task has closed it.'),
});
