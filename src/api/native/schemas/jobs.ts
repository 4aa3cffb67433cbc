import { z } from 'zod';
import { JOB_OUTCOMES, JOB_STATES } from '../../../jobs/model/states.js';
import { LIMITS } from '../limits.js';
import { pageQuery } from '../paging.js';
import { name, queuePath, text, time, wholeNumber, wholeNumberText, withAtMost } from './common.js';

const ONE_CORE = 1000;

function bytes(maxBytes: number): z.ZodString {
  return text(maxBytes).refine((value) => Buffer.byteLength(value) <= maxBytes, `must be at most ${maxBytes} bytes`);
}

const command = z
  .array(bytes(LIMITS.argumentBytes))
  .min(1, 'must name a program')
  .max(LIMITS.arguments)
  .refine(([program]) => program !== '', 'must name a program');

const environment = z
  .record(
    text(LIMITS.argumentBytes).regex(/^[^=]+$/, 'a name must not be empty or contain "="'),
    text(LIMITS.argumentBytes),
  )
  .meta({ maxProperties: LIMITS.variables })
  .superRefine((variables, context) => {
    for (const [key, value] of Object.entries(variables)) {
      if (Buffer.byteLength(`${key}=${value}`) <= LIMITS.argumentBytes) continue;
      const message = `must be at most ${LIMITS.argumentBytes} bytes with its name`;
      context.addIssue({ code: 'custom', path: [key], message });
    }
  });

const resources = z.record(name, wholeNumber(0, Number.MAX_SAFE_INTEGER)).meta({ maxProperties: LIMITS.resourceTypes });

export const submission = z
  .strictObject({
    command: withAtMost(LIMITS.arguments, command).describe('The program and its arguments. No shell reads them.'),
    cwd: bytes(LIMITS.pathBytes).startsWith('/', 'must be an absolute path'),
    env: withAtMost(LIMITS.variables, environment).optional().describe('The whole environment. Default: empty.'),
    resources: withAtMost(LIMITS.resourceTypes, resources)
      .optional()
      .describe('Of each task, in thousandths for `vcore` and bytes for `memory`. `vcore` defaults to 1000.'),
    name: name.optional(),
    queue: queuePath.optional(),
    priority: wholeNumber(-(2 ** 31), 2 ** 31 - 1).optional(),
    timeLimitMs: wholeNumber(1, LIMITS.timeLimitMs).optional(),
    array: wholeNumber(1, LIMITS.tasks).optional().describe('The number of tasks. Default 1.'),
    gang: wholeNumber(1, LIMITS.gangTasks)
      .optional()
      .describe('Instead of `array`: this many tasks that start together or not at all.'),
    after: withAtMost(LIMITS.dependencies, z.array(name).max(LIMITS.dependencies))
      .optional()
      .describe('Jobs that must succeed first.'),
    retries: wholeNumber(0, LIMITS.retries).optional(),
    requeue: z.boolean().optional().describe('Whether a preempted task returns to the queue. Default true.'),
  })
  .refine(({ array, gang }) => array === undefined || gang === undefined, {
    path: ['gang'],
    error: 'cannot be given with array; it is itself the number of tasks',
  })
  .transform((body) => ({ ...body, env: body.env ?? {}, resources: { vcore: ONE_CORE, ...body.resources } }));

const state = z.enum(JOB_STATES, `must be one of ${JOB_STATES.join(', ')}`);
const words = z.array(z.string()).readonly();
const exitCode = z.int().nullable().describe('128 + n for a signal');
const PRIVATE = 'Null for a caller who may not see it.';

export const jobSummary = z
  .object({
    id: z.string(),
    name: z.string().nullable(),
    user: z.string(),
    queue: z.string(),
    state,
    priority: z.int(),
    resources: z.record(z.string(), z.int()).describe('Of each task.'),
    tasks: z.partialRecord(state, z.int()).describe('How many tasks are in each state.'),
    submittedAt: time,
    startedAt: time.nullable(),
    endedAt: time.nullable(),
    exitCode,
    message: z.string().nullable(),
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

export const jobDetail = submittedJob
  .extend({
    requestedTimeLimitMs: z.int().nullable().optional().describe('What the job asked for.'),
    gang: z.int().nullable().describe('The number of tasks, if they are a gang.'),
    after: words,
    retries: z.int(),
    requeue: z.boolean(),
    cwd: z.string().nullable().describe(PRIVATE),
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
  gpus: words,
});

export const task = z
  .object({
    index: z.int(),
    state,
    attempts: z.array(attempt).readonly(),
    pod: z.string().optional().describe('On Kubernetes, the name of its latest pod.'),
  })
  .meta({ id: 'Task' });

const taskIndex = wholeNumberText(0, LIMITS.tasks - 1);

export const jobParams = z.object({ id: name });
export const taskParams = jobParams.extend({ index: taskIndex });

const states = z
  .preprocess((value) => [value].flat(), z.array(state).max(JOB_STATES.length))
  .optional()
  .describe('Repeat it for several states.');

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
});
