// The flags that describe a job. A new field of a job's spec needs one entry in FLAGS, and a line in docs/cli.md.
import { constants } from 'node:os';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseArray } from '../jobs/model/indexes.js';
import { JOB_LIMITS as LIMITS } from '../jobs/model/limits.js';
import { WARNING_SIGNALS } from '../jobs/model/signals.js';
import type { JobSpec } from '../jobs/model/spec.js';
import type { TaskVariable } from '../jobs/service.js';
import { GPU, modelNamed } from '../resources/gpus.js';
import { amountOf, asFlag, duration, parseJobIds, parseNonEmpty, parseResources, wholeNumber } from './values.js';

/** The fields of a spec that flags set, and short forms for three of its resources. */
export interface JobFlags extends Partial<
  Omit<JobSpec, 'command' | 'batchScript' | 'umask' | 'input' | 'terminalSize'>
> {
  readonly cpus?: number | undefined;
  readonly memory?: number | undefined;
  readonly gpus?: number | undefined;
}

type Flag<Value> = readonly [flags: string, help: string, parse?: (text: string, earlier?: Value) => Value];

export const parsePriority = wholeNumber(-(2 ** 31), 2 ** 31 - 1);
export const parseTimeLimit = duration(1);

const FLAGS: { readonly [Field in keyof Required<JobFlags>]: Flag<NonNullable<JobFlags[Field]>> } = {
  queue: ['--queue <queue>', 'the queue to ask for', parseNonEmpty],
  name: ['--name <name>', 'a name to know the job by', parseNonEmpty],
  cpus: ['--cpus <cores>', 'cores for each task, such as 2, 0.5 or 500m (default: 1)', amountOf('vcore')],
  memory: ['--memory <amount>', 'memory for each task, such as 512Mi or 4Gi', amountOf('memory')],
  gpus: ['--gpus <count>', 'GPUs for each task, or a share of one, such as 0.25', amountOf(GPU)],
  gpuMemoryBytes: [
    '--gpu-memory <amount>',
    'memory on each GPU, such as 10Gi; without --gpus, the share of one card that has this much',
    parseGpuMemory,
  ],
  gpuModels: ['--gpu-model <model>', 'take only GPUs of this model, such as h100; repeatable', parseGpuModels],
  resources: ['--resource <name=amount>', 'any other resource for each task; repeatable', parseResources],
  priority: ['--priority <number>', 'higher goes first (default: 0)', parsePriority],
  timeLimitMs: ['--time <limit>', 'stop a task that runs longer than this, such as 90s, 2h or 1:30:00', parseTimeLimit],
  array: ['--array <tasks>', 'how many tasks, or their indexes: 0-11, 3,7,10, or 0-99%4 for 4 at a time', parseTasks],
  gang: ['--gang <count>', 'run this many tasks, which start together or not at all', wholeNumber(1, LIMITS.gangTasks)],
  after: ['--after <job>', 'start only once this job has succeeded; repeatable', parseJobIds],
  afterAny: ['--after-any <job>', 'start only once this job has ended, in any way; repeatable', parseJobIds],
  afterFailure: [
    '--after-failure <job>',
    'start only once this job has ended without success; repeatable',
    parseJobIds,
  ],
  hold: ['--hold', 'wait for `allot release`'],
  retries: ['--retries <count>', 'run a task that fails up to this many more times', wholeNumber(0, LIMITS.retries)],
  requeue: ['--no-requeue', 'end a task that is preempted, and do not queue it again'],
  signal: ['--signal <name@time>', 'warn this long before the time limit, and at a preemption: USR1@5m', parseSignal],
  graceMs: ['--grace <time>', 'how long a task has to stop before it is killed', duration(0)],
  output: ['--output <file>', 'write the output to this file; %j is the job and %a the task', parseNonEmpty],
  errorOutput: ['--error <file>', 'the same for standard error (default: with the output)', parseNonEmpty],
  openMode: ['--open-mode <mode>', 'truncate or append to those files (default: truncate)', parseOpenMode],
  env: ['--env <name=value>', 'set a variable, on top of your environment; repeatable', parseVariable],
  cwd: ['--cwd <dir>', 'where the job runs (default: here)', parseNonEmpty],
};

export function addJobFlags(command: Command): Command {
  for (const [field, [flags, help, parse]] of Object.entries(FLAGS)) {
    const option = new Option(flags, help);
    if (parse) option.argParser(parse as (text: string) => unknown);
    command.addOption(field === 'gang' ? option.conflicts('array') : option);
  }
  return command;
}

/** Only those that were typed. */
export function jobFlagsOf(command: Command): JobFlags {
  const typed = Object.entries(FLAGS).flatMap(([field, [flags]]) => {
    const key = new Option(flags).attributeName();
    return command.getOptionValueSource(key) === 'cli' ? [[field, command.getOptionValue(key)]] : [];
  });
  return Object.fromEntries(typed) as JobFlags;
}

function parseGpuMemory(text: string): number {
  const bytes = amountOf('memory')(text);
  if (bytes === 0) throw new InvalidArgumentError('Use an amount above zero, such as 10Gi.');
  return bytes;
}

function parseGpuModels(text: string, earlier: readonly string[] = []): string[] {
  const models = text.split(',').map(modelNamed);
  if (models.includes('')) throw new InvalidArgumentError('Use names such as h100, with commas between several.');
  return [...new Set([...earlier, ...models])];
}

/** A plain number is a count, with or without a throttle. The API would read it as an index if it came as text. */
function parseTasks(text: string): number | string {
  const [, digits, throttle = ''] = /^([+-]?\d+)(%.*)?$/.exec(text.trim()) ?? [];
  if (digits === undefined) return parseIndexList(text);
  const count = wholeNumber(1, LIMITS.tasks)(digits);
  return throttle === '' ? count : parseIndexList(`0-${count - 1}${throttle}`);
}

export function parseIndexList(text: string): string {
  asFlag(() => parseArray(text.trim()));
  return text.trim();
}

export function parseOpenMode(text: string): NonNullable<JobSpec['openMode']> {
  const mode = (['truncate', 'append'] as const).find((each) => text !== '' && each.startsWith(text.toLowerCase()));
  if (mode === undefined) throw new InvalidArgumentError('Use truncate or append.');
  return mode;
}

const DEFAULT_WARNING_MS = 60_000;

function parseSignal(text: string): NonNullable<JobSpec['signal']> {
  return parseWarning(text, duration(0));
}

/** Reads `USR1@5m`. The signal may also be written `SIGUSR1` or `10`, and Slurm's `B:` before it is passed over. */
export function parseWarning(text: string, parseTime: (text: string) => number): NonNullable<JobSpec['signal']> {
  const [, typed = '', before] = /^(?:[BR]{1,2}:)?(?:SIG)?([^@]*)(?:@(.*))?$/is.exec(text.trim()) ?? [];
  const name = WARNING_SIGNALS.find(
    (each) => each === typed.toUpperCase() || constants.signals[`SIG${each}`] === +typed,
  );
  if (name === undefined) throw new InvalidArgumentError(`The signal must be one of ${WARNING_SIGNALS.join(', ')}.`);
  return { name, beforeMs: before === undefined ? DEFAULT_WARNING_MS : parseTime(before) };
}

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
  ALLOT_GPU_SHARE: `${SET_BY_ALLOT} Ask for a share with --gpus 0.25.`,
  CUDA_DEVICE_ORDER: 'Allot sets it to PCI_BUS_ID, so that a task gets the GPUs that were chosen for it.',
  ALLOT_TOKEN: "A job's environment is stored, so a token is never passed on in it.",
};

export function parseVariable(text: string, earlier?: JobFlags['env']): Record<string, string> {
  const split = text.indexOf('=');
  if (split < 1) throw new InvalidArgumentError('Use NAME=VALUE.');
  const name = text.slice(0, split);
  const objection = Object.entries(RESERVED_VARIABLES).find(([reserved]) => reserved === name)?.[1];
  if (objection !== undefined) throw new InvalidArgumentError(objection);
  return { ...earlier, [name]: text.slice(split + 1) };
}
