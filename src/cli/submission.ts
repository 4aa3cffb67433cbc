// What `submit` and `run` share: the flags that describe a job, and sending it.
import { isAbsolute, resolve } from 'node:path';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { LIMITS } from '../api/native/limits.js';
import type { JobSpec } from '../api/native/types.js';
import { formatDuration } from '../resources/duration.js';
import type { Resources } from '../resources/quantity.js';
import type { SubmittedJob, TaskVariable } from '../jobs/service.js';
import { isQueueAsAsked } from '../runtime/queue-names.js';
import type { Client } from './client/client.js';
import { note } from './terminal/output.js';
import { amountOf, duration, parseIds, parseNonEmpty, parseResources, wholeNumber } from './values.js';

interface JobOptions {
  readonly queue?: string;
  readonly name?: string;
  readonly cpus?: number;
  readonly memory?: number;
  readonly gpus?: number;
  readonly resource?: Resources;
  readonly priority?: number;
  readonly time?: number;
  readonly array?: number;
  readonly gang?: number;
  readonly after?: string[];
  readonly retries?: number;
  readonly requeue: boolean;
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
}

const RESOURCE_FLAGS = [
  ['cpus', 'vcore'],
  ['memory', 'memory'],
  ['gpus', 'nvidia.com/gpu'],
] as const;

const SET_BY_ALLOT = 'Allot sets it for each task.';
/** What `--env` would set in vain, and why. */
const RESERVED_VARIABLES: Readonly<Record<TaskVariable | 'ALLOT_TOKEN', string>> = {
  ALLOT_JOB_ID: SET_BY_ALLOT,
  ALLOT_TASK_INDEX: SET_BY_ALLOT,
  ALLOT_TASK_COUNT: SET_BY_ALLOT,
  ALLOT_ATTEMPT: SET_BY_ALLOT,
  ALLOT_GANG_RANK: `${SET_BY_ALLOT} Use --gang COUNT.`,
  ALLOT_GANG_SIZE: `${SET_BY_ALLOT} Use --gang COUNT.`,
  PWD: `${SET_BY_ALLOT} Use --cwd.`,
  CUDA_VISIBLE_DEVICES: `${SET_BY_ALLOT} Ask for GPUs with --gpus COUNT.`,
  CUDA_DEVICE_ORDER: 'Allot sets it to PCI_BUS_ID, so that a task gets the GPUs that were chosen for it.',
  ALLOT_TOKEN: "A job's environment is stored, so a token is never passed on in it.",
};

export function addJobOptions(command: Command): Command {
  return command
    .usage('[options] -- COMMAND...')
    .argument('<command...>', 'the program and its arguments; no shell reads them')
    .passThroughOptions()
    .optionsGroup('Job:')
    .option('--queue <queue>', 'the queue to ask for', parseNonEmpty)
    .option('--name <name>', 'a name to know the job by', parseNonEmpty)
    .option('--cpus <cores>', 'cores for each task, such as 2, 0.5 or 500m (default: 1)', amountOf('vcore'))
    .option('--memory <amount>', 'memory for each task, such as 512Mi or 4Gi', amountOf('memory'))
    .option('--gpus <count>', 'GPUs for each task', wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .option('--resource <name=amount>', 'any other resource for each task; repeatable', parseResources)
    .option('--priority <number>', 'higher goes first (default: 0)', wholeNumber(-(2 ** 31), 2 ** 31 - 1))
    .option('--time <limit>', 'stop a task that runs longer than this, such as 90s, 2h or 3d', duration(1))
    .option('--array <count>', 'run this many tasks', wholeNumber(1, LIMITS.tasks))
    .addOption(
      new Option('--gang <count>', 'run this many tasks, which start together or not at all')
        .argParser(wholeNumber(1, LIMITS.gangTasks))
        .conflicts('array'),
    )
    .option('--after <job>', 'start only once this job has succeeded; repeatable', parseIds)
    .option('--retries <count>', 'run a task that fails up to this many more times', wholeNumber(0, LIMITS.retries))
    .option('--no-requeue', 'end a task that is preempted, and do not queue it again')
    .option('--env <name=value>', 'set a variable, on top of your environment; repeatable', parseVariable)
    .option('--cwd <dir>', 'where the job runs (default: here)', parseNonEmpty);
}

export async function submitJob(client: Client, command: Command): Promise<SubmittedJob> {
  const body = describeJob(command);
  const job = await client.json<SubmittedJob>({ method: 'POST', path: ['jobs'], body });
  const asked = body.queue?.toLowerCase();
  if (asked !== undefined && !isQueueAsAsked(job.queue, asked)) {
    note(`The placement rules put job ${job.id} in ${job.queue}, not in ${asked}`);
  }
  noteIfTimeIsCut(body, job);
  return job;
}

export function noteIfTimeIsCut(
  { timeLimitMs: asked }: JobSpec,
  { queue, timeLimitMs: granted }: Pick<SubmittedJob, 'queue' | 'timeLimitMs'>,
): void {
  if (asked === undefined || granted === null || !(granted < asked)) return;
  const [from, to] = [formatDuration(asked), formatDuration(granted)];
  note(`The time limit is cut from ${from} to ${to}, the most that ${queue} allows (allot.time.max)`);
}

export function describeJob(command: Command): JobSpec {
  const options = command.opts<JobOptions>();
  const { queue, name, priority, time, array, gang, after, retries, requeue } = options;
  const cwd = options.cwd !== undefined && isAbsolute(options.cwd) ? options.cwd : resolve(options.cwd ?? '.');
  // The environment is stored, and a token never is.
  const inherited = Object.entries(process.env as Record<string, string>).filter(([key]) => key !== 'ALLOT_TOKEN');
  const env = { ...Object.fromEntries(inherited), ...options.env };
  const resources = resourcesOf(command, options);
  return {
    command: command.args,
    cwd,
    env,
    resources,
    queue,
    name,
    priority,
    timeLimitMs: time,
    array,
    gang,
    after,
    retries,
    requeue,
  };
}

function resourcesOf(command: Command, options: JobOptions): Resources {
  const resources = { ...options.resource };
  for (const [flag, type] of RESOURCE_FLAGS) {
    const amount = options[flag];
    if (amount === undefined) continue;
    if (type in resources) command.error(`error: --${flag} and --resource both set ${type}`);
    if (amount > 0) resources[type] = amount;
  }
  return resources;
}

function parseVariable(text: string, earlier: JobOptions['env']): Record<string, string> {
  const split = text.indexOf('=');
  if (split < 1) throw new InvalidArgumentError('Use NAME=VALUE.');
  const name = text.slice(0, split);
  const objection = Object.entries(RESERVED_VARIABLES).find(([reserved]) => reserved === name)?.[1];
  if (objection !== undefined) throw new InvalidArgumentError(objection);
  return { ...earlier, [name]: text.slice(split + 1) };
}
