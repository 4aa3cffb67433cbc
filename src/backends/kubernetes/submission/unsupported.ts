// What works on one machine and has no meaning on Kubernetes, each with the reason that a user is given.
import { parseArray } from '../../../jobs/model/indexes.js';
import type { JobSpec, JobUpdate } from '../../../jobs/model/spec.js';
import { GPU } from '../../../resources/gpus.js';
import { Refusal } from '../../../runtime/callers.js';

export const NO_RETRY =
  'On Kubernetes, a Job that has ended cannot run again: submit it anew, with --retries if tasks should be retried';

const NO_DEPENDENCIES = 'a Job cannot wait for another. Use `allot wait`, or a workflow engine';
const NO_CLIENT = 'nothing attaches to a Job. Use `kubectl run -it`';
const NO_FILES = "a pod's output stays with its kubelet. Use `allot logs`, or write to a volume";
const NO_SHARES =
  'a pod shares a card only by a resource claim with capacity.requests, such as {memory: 10Gi}. Add one to the manifest of a dry run, or ask for whole GPUs';

/** Every field is listed, so that a new one fails to compile until it is either mapped or refused. */
const OF_SPEC: Readonly<Record<keyof JobSpec, readonly [flag: string, reason: string] | undefined>> = {
  ...{ command: undefined, cwd: undefined, env: undefined, resources: undefined, name: undefined, queue: undefined },
  ...{ timeLimitMs: undefined, array: undefined, gang: undefined, retries: undefined, requeue: undefined },
  ...{ hold: undefined, graceMs: undefined, gpuModels: undefined },
  gpuMemoryBytes: ['--gpu-memory', NO_SHARES],
  priority: ['--priority', 'a pod takes its priority from a class. Add priorityClassName to the manifest of a dry run'],
  after: ['--after', NO_DEPENDENCIES],
  afterAny: ['--after-any', NO_DEPENDENCIES],
  afterFailure: ['--after-failure', NO_DEPENDENCIES],
  output: ['--output', NO_FILES],
  errorOutput: ['--error', NO_FILES],
  openMode: ['--open-mode', NO_FILES],
  signal: ['--signal', 'a kubelet sends only TERM, and then KILL. Use --grace for more time between the two'],
  batchScript: ['A script with #SBATCH lines', "the command is a file in the image, so give the script's flags"],
  umask: ['A umask', 'a container has that of its image'],
  input: ['Input', NO_CLIENT],
  terminalSize: ['A terminal', NO_CLIENT],
};

const OF_UPDATE: Readonly<Record<Exclude<keyof JobUpdate, 'timeLimitMs'>, readonly [flag: string, reason: string]>> = {
  priority: ['--priority', "a pod's priority never changes. Submit the job again with another priority class"],
  queue: ['--queue', "a Job's pod template, which names its queue, never changes. Submit the job again"],
  name: ['--name', "a Job's name is its id, and never changes"],
};

export const unsupported = (what: string, reason: string): Refusal =>
  new Refusal('unsupported', `${what} does not work on Kubernetes: ${reason}`);

function refuseAny(given: object, reasons: Readonly<Record<string, readonly [string, string] | undefined>>): void {
  for (const [field, value] of Object.entries(given)) {
    const objection = value === undefined ? undefined : reasons[field];
    if (objection !== undefined) throw unsupported(...objection);
  }
}

export function requireSupportedSpec(spec: Partial<JobSpec>): void {
  refuseAny(spec, OF_SPEC);
  const gpus = spec.resources?.[GPU] ?? 0;
  if (!Number.isInteger(gpus)) throw unsupported(`--gpus ${gpus}`, NO_SHARES);
  const { indexes } = parseArray(spec.array ?? 1);
  if (indexes.ranges.at(-1)?.end === indexes.size) return;
  throw unsupported(`--array ${String(indexes).slice(0, 40)}`, "a Job's indexes run from 0 without gaps, as in 0-99%4");
}

export function requireSupportedUpdate(update: JobUpdate): void {
  refuseAny(update, OF_UPDATE);
}
