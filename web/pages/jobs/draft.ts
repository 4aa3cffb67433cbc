// The submit form's text, read as `allot submit` reads its flags.
import { Mistyped, readAmount, readNeed, readResources, readSpan } from '../../../src/resources/typed';
import type { JobSpec } from '../../api/types';

const LONGEST_DAYS = 3650;

export type Field =
  | 'command'
  | 'name'
  | 'queue'
  | 'cores'
  | 'memory'
  | 'gpus'
  | 'gpuMemory'
  | 'gpuModel'
  | 'other'
  | 'tasks'
  | 'time'
  | 'priority'
  | 'cwd';
export type Draft = Readonly<Partial<Record<Field, string>>> & { readonly isGang?: boolean };

export interface ReadDraft {
  /** Undefined if there is any problem. */
  readonly request: JobSpec | undefined;
  readonly problems: Partial<Record<Field, string>>;
}

function whole(least: number): (text: string) => number {
  return (text) => {
    if (/^[+-]?\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new Mistyped(least > -Infinity ? `Use a whole number, ${least} or more.` : 'Use a whole number.');
  };
}

export function readDraft(draft: Draft, defaults: Pick<JobSpec, 'cwd' | 'env'>): ReadDraft {
  const problems: ReadDraft['problems'] = {};
  function read<Value>(field: Field, reader: (text: string) => Value): Value | undefined {
    const text = draft[field]?.trim() ?? '';
    try {
      return text === '' ? undefined : reader(text);
    } catch (error) {
      if (!(error instanceof Mistyped)) throw error;
      problems[field] = error.message;
      return undefined;
    }
  }

  const script = read('command', String);
  if (script === undefined) problems.command = 'Say what to run.';
  const cwd = read('cwd', String) ?? defaults.cwd;
  if (!cwd.startsWith('/')) problems.cwd = 'Use a path that begins with /.';
  const named = {
    vcore: read('cores', (text) => readNeed('vcore', text)),
    memory: read('memory', (text) => readNeed('memory', text)),
    'nvidia.com/gpu': read('gpus', (text) => readAmount('nvidia.com/gpu', text)),
  };
  const given = Object.fromEntries(Object.entries(named).flatMap(([type, amount]) => (amount ? [[type, amount]] : [])));
  const gpuMemoryBytes = read('gpuMemory', (text) => readNeed('memory', text)) || undefined;
  const gpuModel = read('gpuModel', String);
  if (gpuModel !== undefined && !named['nvidia.com/gpu'] && gpuMemoryBytes === undefined) {
    problems.gpus ??= `Say how many GPUs of the model ${gpuModel}, such as 1 or 0.25.`;
  }
  const tasks = read('tasks', whole(1));
  const request = {
    command: ['/bin/sh', '-c', script ?? ''],
    cwd,
    env: defaults.env,
    resources: read('other', (text) => readResources(text, given)) ?? given,
    gpuMemoryBytes,
    gpuModels: gpuModel === undefined ? undefined : [gpuModel],
    name: read('name', String),
    queue: read('queue', String),
    priority: read('priority', whole(-Infinity)),
    timeLimitMs: read('time', (text) => readSpan(text, 1, LONGEST_DAYS)),
    ...(draft.isGang ? { gang: tasks } : { array: tasks }),
  };
  return { request: Object.keys(problems).length === 0 ? request : undefined, problems };
}
