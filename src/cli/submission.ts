// What `submit` and `run` share: making a job's spec from the command line, and sending it.
import { isAbsolute, resolve } from 'node:path';
import type { Command } from 'commander';
import type { JobSpec } from '../jobs/model/spec.js';
import type { SubmittedJob } from '../jobs/service.js';
import { formatDuration } from '../resources/duration.js';
import { GPU } from '../resources/gpus.js';
import { isQueueAsAsked } from '../runtime/queue-names.js';
import type { Client } from './client/client.js';
import { addJobFlags, jobFlagsOf, type JobFlags } from './job-flags.js';
import { applyDirectives } from './sbatch/index.js';
import { hasDirectives, readBatchScript, type BatchScript } from './sbatch/script.js';
import { note } from './terminal/output.js';

type TypedJob = Omit<JobSpec, 'cwd'> & Pick<JobFlags, 'cwd'>;

export function addJobOptions(command: Command, argument = '<command...>'): Command {
  return addJobFlags(
    command
      .usage('[options] -- COMMAND...')
      .argument(argument, 'the program, or a script with #SBATCH lines, and its arguments; no shell reads them')
      .passThroughOptions()
      .optionsGroup('Job:'),
  );
}

/** What the command line says, and no more. */
export function describeJob(command: Command, flags = jobFlagsOf(command)): TypedJob {
  const { cpus, memory, gpus, ...fields } = flags;
  const resources = { ...fields.resources };
  const shortForms = [
    ['--cpus', 'vcore', cpus],
    ['--memory', 'memory', memory],
    ['--gpus', GPU, gpus],
  ] as const;
  for (const [flag, type, amount] of shortForms) {
    if (amount === undefined) continue;
    if (type in resources) command.error(`error: ${flag} and --resource both set ${type}`);
    if (amount > 0) resources[type] = amount;
  }
  if (fields.gpuModels && !resources[GPU] && !fields.gpuMemoryBytes) {
    command.error('error: --gpu-model needs --gpus or --gpu-memory');
  }
  if (fields.gpuMemoryBytes && gpus === 0) command.error('error: --gpu-memory cannot be given with --gpus 0');
  return { ...fields, resources, command: command.args };
}

/** For a job that runs where it was submitted, and so takes its submitter's directory, environment and umask. */
export function describeLocalJob(command: Command): JobSpec {
  const typed = jobFlagsOf(command);
  const script = findScript(command.args, typed.cwd);
  const { flags = typed, environment = process.env, notes = [] } = script ? applyDirectives(script, typed) : {};
  notes.forEach(note);
  const { cwd = '.', env, ...job } = describeJob(command, flags);
  // The environment is stored, and a token never is.
  const inherited = Object.entries(environment as Record<string, string>).filter(([key]) => key !== 'ALLOT_TOKEN');
  return {
    ...job,
    batchScript: script?.text,
    cwd: isAbsolute(cwd) ? cwd : resolve(cwd),
    env: { ...Object.fromEntries(inherited), ...env },
    // Node has no other way to read it, and this process writes no file meanwhile.
    // eslint-disable-next-line @typescript-eslint/no-deprecated
    umask: process.umask(),
  };
}

function findScript([program, argument]: readonly string[], cwd = '.'): BatchScript | undefined {
  if (program === undefined) return undefined;
  if (!/^((\/usr)?\/bin\/)?(ba|z|da)?sh$/.test(program) || argument === undefined)
    return readBatchScript(program, [cwd, '.']);
  if (hasDirectives(argument, [cwd]))
    note(`The #SBATCH lines of ${argument} are not read; leave out ${program} if they should be`);
  return undefined;
}

export async function submitJob(client: Client, body: JobSpec): Promise<SubmittedJob> {
  const job = await client.create<SubmittedJob>({ path: ['jobs'], body });
  noteDifferences(body, job, `job ${job.id}`);
  return job;
}

/** Says where the server has given something other than was asked for. */
export function noteDifferences(
  spec: Pick<JobSpec, 'queue' | 'timeLimitMs' | 'signal'>,
  job: SubmittedJob,
  which: string,
): void {
  const asked = spec.queue?.toLowerCase();
  if (asked !== undefined && !isQueueAsAsked(job.queue, asked)) {
    note(`The placement rules put ${which} in ${job.queue}, not in ${asked}`);
  }
  noteIfTimeIsCut(spec, job);
  if (spec.signal && job.timeLimitMs !== null && spec.signal.beforeMs >= job.timeLimitMs) {
    const [before, limit] = [formatDuration(spec.signal.beforeMs), formatDuration(job.timeLimitMs)];
    note(`${spec.signal.name} is due ${before} before a time limit of ${limit}, so it comes as soon as a task starts`);
  }
}

export function noteIfTimeIsCut(
  { timeLimitMs: asked }: Pick<JobSpec, 'timeLimitMs'>,
  { queue, timeLimitMs: granted }: Pick<SubmittedJob, 'queue' | 'timeLimitMs'>,
): void {
  if (asked === undefined || granted === null || !(granted < asked)) return;
  const [from, to] = [formatDuration(asked), formatDuration(granted)];
  note(`The time limit is cut from ${from} to ${to}, the most that ${queue} allows (allot.time.max)`);
}
