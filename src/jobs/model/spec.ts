// What a user asks for. The API checks requests against these schemas, and the command line and the store use their types.
import { z } from 'zod';
import { GPU, isGpuRequest, modelOfResource } from '../../resources/gpus.js';
import { name, queuePath, text, wholeNumber, withAtMost } from './fields.js';
import { parseArray, parseIndexes } from './indexes.js';
import { JOB_LIMITS as LIMITS } from './limits.js';
import { WARNING_SIGNALS } from './signals.js';

function bytes(maxBytes: number): z.ZodString {
  return text(maxBytes).refine((value) => Buffer.byteLength(value) <= maxBytes, `must be at most ${maxBytes} bytes`);
}

function problemWith(parse: () => unknown): string | undefined {
  try {
    parse();
    return undefined;
  } catch (error) {
    return (error as RangeError).message;
  }
}

const indexText = z.string().max(LIMITS.indexListLength);
export const indexList = indexText.superRefine((list, context) => {
  const message = problemWith(() => parseIndexes(list));
  if (message !== undefined) context.addIssue({ code: 'custom', message });
});

const array = z
  .union([wholeNumber(1, LIMITS.tasks), indexText], `must be a whole number from 1 to ${LIMITS.tasks}, or indexes`)
  .superRefine((value, context) => {
    const message = problemWith(() => parseArray(value));
    if (message !== undefined) context.addIssue({ code: 'custom', message });
  });

export const command = withAtMost(
  LIMITS.arguments,
  z
    .array(bytes(LIMITS.argumentBytes))
    .min(1, 'must name a program')
    .max(LIMITS.arguments)
    .refine(([program]) => program !== '', 'must name a program')
    .readonly(),
);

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

const amount = wholeNumber(0, Number.MAX_SAFE_INTEGER);

function problemWithAmount(type: string, value: number): string | undefined {
  if (modelOfResource(type) !== undefined)
    return `cannot be asked for; ask for ${GPU}, and name the model in gpuModels`;
  if (type !== GPU) return amount.safeParse(value).error?.issues[0]?.message;
  return value >= 0 && isGpuRequest(value) ? undefined : 'must be a whole number, or a share from 0.001 to 0.999';
}

const resources = z
  .record(name, z.number('must be a number'))
  .meta({ maxProperties: LIMITS.resourceTypes })
  .superRefine((amounts, context) => {
    for (const [type, value] of Object.entries(amounts)) {
      const message = problemWithAmount(type, value);
      if (message !== undefined) context.addIssue({ code: 'custom', path: [type], message });
    }
  });
const gpuModels = z
  .array(name.regex(/[a-z\d]/i, 'must have a letter or a digit'))
  .min(1, 'must not be empty')
  .max(LIMITS.gpuModels)
  .readonly();
const jobIds = withAtMost(LIMITS.dependencies, z.array(name).max(LIMITS.dependencies).readonly());
const outputPath = bytes(LIMITS.pathBytes).min(1, 'must not be empty');
export const terminalSize = z.strictObject({ rows: wholeNumber(1, 65_535), columns: wholeNumber(1, 65_535) });

/** How each task is started. It is large and private, so it is stored apart and read only when a task starts. */
export const launch = z.strictObject({
  command: command.describe('The program and its arguments. No shell reads them.'),
  cwd: bytes(LIMITS.pathBytes).startsWith('/', 'must be an absolute path'),
  env: withAtMost(LIMITS.variables, environment).optional().describe('The whole environment. Default: empty.'),
  batchScript: bytes(LIMITS.scriptBytes)
    .optional()
    .describe("A batch script's text. It is run in place of the command's first word, with Slurm's variables set."),
  output: outputPath
    .optional()
    .describe(
      'A file for the output, from `cwd`. %j or %A is the job, %a the task, %x the name, %u the user and %N the node.',
    ),
  errorOutput: outputPath.optional().describe('The same for standard error, which otherwise goes with the output.'),
  openMode: z
    .enum(['truncate', 'append'])
    .optional()
    .describe('Whether the job first empties those files. Default: `truncate`, but `append` in a batch.'),
  umask: wholeNumber(0, 0o777).optional().describe('Default: 0o022.'),
  input: z
    .enum(['pipe', 'terminal'])
    .optional()
    .describe('For a job of one task, which a client then attaches to. Default: no input.'),
  terminalSize: terminalSize.optional().describe('At the start. Default: 24 by 80.'),
});

/** What is scheduled, and how. Anyone who may see the job may see these. */
export const options = z.strictObject({
  resources: withAtMost(LIMITS.resourceTypes, resources)
    .optional()
    .describe(
      'Of each task, in thousandths for `vcore` and bytes for `memory`. `vcore` defaults to 1000. All are whole numbers, but `nvidia.com/gpu` may be a share of one card, such as 0.25.',
    ),
  gpuModels: withAtMost(LIMITS.gpuModels, gpuModels).optional().describe('Its GPUs must be of one of these models.'),
  gpuMemoryBytes: wholeNumber(1, Number.MAX_SAFE_INTEGER)
    .optional()
    .describe(
      'On each of its GPUs. Unless it asks for whole ones, a task gets the share of one card that has this much.',
    ),
  name: name.optional(),
  queue: queuePath.optional(),
  priority: wholeNumber(-(2 ** 31), 2 ** 31 - 1).optional(),
  timeLimitMs: wholeNumber(1, LIMITS.timeLimitMs)
    .optional()
    .describe('Of each attempt. The queue may give a default, and a maximum that cuts it.'),
  array: array
    .optional()
    .describe('The number of tasks (default 1), or their indexes, as in "0-11", "3,7,10" or "0-99%4" for 4 at a time.'),
  gang: wholeNumber(1, LIMITS.gangTasks)
    .optional()
    .describe('Instead of `array`: this many tasks that start together or not at all.'),
  after: jobIds.optional().describe('Jobs that must succeed first. If one does not, this job is cancelled.'),
  afterAny: jobIds.optional().describe('Jobs that must end first, in any way.'),
  afterFailure: jobIds.optional().describe('Jobs that must end without success first.'),
  retries: wholeNumber(0, LIMITS.retries)
    .optional()
    .describe('How many more times a task that fails, times out or is lost is run. Default 0.'),
  requeue: z.boolean().optional().describe('Whether a preempted task returns to the queue. Default true.'),
  hold: z.boolean().optional().describe('Whether it waits until it is released. Default false.'),
  signal: z
    .strictObject({ name: z.enum(WARNING_SIGNALS), beforeMs: wholeNumber(0, LIMITS.timeLimitMs) })
    .optional()
    .describe('Sent to a task this long before its time limit, and when it is preempted.'),
  graceMs: wholeNumber(0, LIMITS.timeLimitMs)
    .optional()
    .describe("How long a task has to stop before it is killed, up to the queue's allot.grace.max."),
});

const allFields = launch.extend(options.shape);

function checkAcrossFields(
  { array, gang, input, output, errorOutput, resources, gpuModels, gpuMemoryBytes }: Partial<JobSpec>,
  context: z.RefinementCtx,
): void {
  if (array !== undefined && gang !== undefined) {
    const message = 'cannot be given with array; it is itself the number of tasks';
    context.addIssue({ code: 'custom', path: ['gang'], message });
  } else if (input !== undefined && (array ?? gang ?? 1) !== 1) {
    context.addIssue({ code: 'custom', path: ['input'], message: 'is only for a job of one task' });
  } else if (input === 'terminal' && (output ?? errorOutput) !== undefined) {
    context.addIssue({ code: 'custom', path: ['input'], message: "a terminal's output cannot go to a file" });
  }
  if (gpuModels !== undefined && gpuMemoryBytes === undefined && !resources?.[GPU]) {
    context.addIssue({ code: 'custom', path: ['gpuModels'], message: `needs ${GPU} in resources, or gpuMemoryBytes` });
  }
}

export const jobSpec = allFields.superRefine(checkAcrossFields);

/** Jobs that differ only in their commands. */
export const batchSpec = allFields
  .omit({ command: true, input: true, terminalSize: true })
  .extend({ commands: withAtMost(LIMITS.jobsPerBatch, z.array(command).min(1, 'must not be empty').readonly()) })
  .superRefine(checkAcrossFields);

export const jobUpdate = options
  .pick({ name: true, queue: true, priority: true, timeLimitMs: true })
  .refine((update) => Object.keys(update).length > 0, 'must change at least one of name, queue, priority, timeLimitMs');

export type JobSpec = z.output<typeof allFields>;
export type BatchSpec = z.output<typeof batchSpec>;
export type JobUpdate = z.output<typeof jobUpdate>;
export type Launch = z.output<typeof launch>;

/** The options of a spec as they are stored, with what only the server sets. */
export interface JobOptions extends z.output<typeof options> {
  readonly resources: Readonly<Record<string, number>>;
  /** The job that this one runs again. */
  readonly retryOf?: string | undefined;
  /** It runs only these of its tasks. Each still sees the whole array's size, by which it may find its share of the work. */
  readonly onlyTasks?: string | undefined;
  /** The node attribute within one value of which a gang is placed. */
  readonly topology?: string | undefined;
}

const ONE_CORE = 1000;

export function splitSpec(spec: JobSpec): { launch: Launch; options: JobOptions } {
  const fieldsIn = (isLaunch: boolean): object =>
    Object.fromEntries(Object.entries(spec).filter(([field]) => field in launch.shape === isLaunch));
  const amounts = Object.entries({ vcore: ONE_CORE, ...spec.resources }).filter(([, amount]) => amount !== 0);
  return { launch: fieldsIn(true) as Launch, options: { ...fieldsIn(false), resources: Object.fromEntries(amounts) } };
}
