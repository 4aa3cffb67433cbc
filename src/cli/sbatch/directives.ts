// What each of sbatch's options means here. docs/slurm.md has the same table for users.
import { InvalidArgumentError } from 'commander';
import { modelNamed } from '../../resources/gpus.js';
import {
  parseIndexList,
  parseOpenMode,
  parsePriority,
  parseTimeLimit,
  parseVariable,
  parseWarning,
  type JobFlags,
} from '../job-flags.js';
import { parseNonEmpty, wholeNumber } from '../values.js';

/** Flags, and the amounts that become flags only when they are taken together. */
export interface Settings extends JobFlags {
  readonly tasks?: number;
  readonly tasksPerNode?: number;
  readonly cpusPerTask?: number;
  readonly cpusPerGpu?: number;
  readonly gpusPerTask?: number;
  readonly memoryPerCpu?: number;
  readonly memoryPerGpu?: number;
  /** In place of the submitter's environment. */
  readonly environment?: Readonly<Record<string, string>>;
}

export interface Directive {
  /** Default: it needs one. An optional one must be joined to it, as in `--nice=5`. */
  readonly value?: 'none' | 'optional';
  /** Flags that take its place. It is then not read, so that a flag gets a script past a value that would be refused. */
  readonly outrankedBy?: readonly (keyof JobFlags)[];
  /** Throws an `InvalidArgumentError` to refuse it, and calls `note` if it is harmless but has no effect. */
  readonly read: (value: string, note: (text: string) => void) => Settings;
}

const count = wholeNumber(1, 1_000_000);

function refuse(advice: string): never {
  throw new InvalidArgumentError(advice);
}

function ignored(cause: string, value?: Directive['value']): Directive {
  return {
    value,
    read(_text, note) {
      note(`is ignored: ${cause}`);
      return {};
    },
  };
}

const refused = (advice: string): Directive => ({
  value: 'optional',
  read: () => refuse(`Allot has no equivalent. ${advice}`),
});

const each = (names: string, directive: Directive): Record<string, Directive> =>
  Object.fromEntries(names.split(' ').map((name) => [name, directive]));

export const DIRECTIVES: Readonly<Record<string, Directive>> = {
  'job-name': { read: (text) => ({ name: parseNonEmpty(text) }) },
  partition: {
    outrankedBy: ['queue'],
    read: (text) => ({ queue: text.includes(',') ? refuse('Name one queue.') : parseNonEmpty(text) }),
  },
  time: { outrankedBy: ['timeLimitMs'], read: (text) => ({ timeLimitMs: readTime(text) }) },
  array: { outrankedBy: ['array', 'gang'], read: (text) => ({ array: parseIndexList(text) }) },
  dependency: { outrankedBy: ['after', 'afterAny', 'afterFailure'], read: readDependencies },
  nice: { value: 'optional', read: (text) => ({ priority: 0 - parsePriority(text || '100') }) },
  hold: { value: 'none', read: () => ({ hold: true }) },
  requeue: { value: 'none', read: () => ({ requeue: true }) },
  'no-requeue': { value: 'none', read: () => ({ requeue: false }) },
  signal: { outrankedBy: ['signal'], read: readSignal },
  output: { read: (text) => ({ output: parseNonEmpty(text) }) },
  error: { read: (text) => ({ errorOutput: parseNonEmpty(text) }) },
  export: { read: (text) => ({ environment: readExport(text) }) },
  ...each('chdir workdir', { read: (text) => ({ cwd: parseNonEmpty(text) }) }),

  nodes: { read: (text) => (/^1(-\d+)?$/.test(text) ? {} : refuse('A job runs on one node.')) },
  ntasks: { read: (text) => ({ tasks: count(text) }) },
  ...each('ntasks-per-node tasks-per-node', { read: (text) => ({ tasksPerNode: count(text) }) }),
  'cpus-per-task': { outrankedBy: ['cpus'], read: (text) => ({ cpusPerTask: count(text) }) },
  'cpus-per-gpu': { outrankedBy: ['cpus'], read: (text) => ({ cpusPerGpu: count(text) }) },
  mem: { outrankedBy: ['memory'], read: (text) => ({ memory: readMemory(text) }) },
  'mem-per-cpu': { outrankedBy: ['memory'], read: (text) => ({ memoryPerCpu: readMemory(text) }) },
  'mem-per-gpu': { outrankedBy: ['memory'], read: (text) => ({ memoryPerGpu: readMemory(text) }) },
  gres: { read: readResources },
  ...each('gpus gpus-per-node', { outrankedBy: ['gpus'], read: readGpus }),
  'gpus-per-task': {
    outrankedBy: ['gpus'],
    read(text) {
      const { gpus, ...model } = readGpus(text);
      return { gpusPerTask: gpus, ...model };
    },
  },

  ...each('mail-type mail-user', ignored('Allot sends no mail')),
  ...each('account wckey', ignored('usage is charged to the user and the queue')),
  qos: ignored("the queue sets a job's limits"),
  comment: ignored('a job has no comment'),
  'time-min': ignored('a time limit is not shortened to let a job start sooner'),
  'open-mode': { outrankedBy: ['openMode'], read: (text) => ({ openMode: parseOpenMode(text) }) },
  'kill-on-invalid-dep': ignored('a job whose dependency cannot be met is always cancelled'),
  ...each(
    'hint distribution threads-per-core ntasks-per-core mem-bind gpu-bind gres-flags',
    ignored('tasks are not bound to cores'),
  ),
  ...each('parsable quiet verbose', ignored('the id alone is printed', 'none')),
  'get-user-env': ignored("the job gets the submitter's environment", 'optional'),

  ...each('constraint nodelist exclude nodefile clusters', refused('A job runs on the machine of its server.')),
  exclusive: refused('Ask for all the cores with --cpus-per-task.'),
  ...each('begin deadline reservation', refused('Use --hold, and `allot release` when the time has come.')),
  wait: refused('Use `allot run` or `allot wait`.'),
  input: refused('Redirect the input within the script.'),
};

export const SHORT_NAMES: Readonly<Record<string, string>> = {
  ...{ A: 'account', a: 'array', b: 'begin', C: 'constraint', c: 'cpus-per-task', D: 'chdir', d: 'dependency' },
  ...{ e: 'error', F: 'nodefile', G: 'gpus', H: 'hold', i: 'input', J: 'job-name', M: 'clusters', m: 'distribution' },
  ...{ N: 'nodes', n: 'ntasks', o: 'output', p: 'partition', Q: 'quiet', q: 'qos', t: 'time', v: 'verbose' },
  ...{ W: 'wait', w: 'nodelist', x: 'exclude' },
};

/** A bare number is minutes, and zero is no limit. */
function readTime(text: string): number | undefined {
  if (/^(unlimited|infinite|-1|0[-0:]*(?<=0))$/i.test(text)) return undefined;
  if (!/^\d/.test(text)) refuse('Use minutes, HH:MM:SS or D-HH:MM, with no space around the equals sign.');
  return parseTimeLimit(/^\d+$/.test(text) ? `${text}m` : text);
}

/** A bare number is MiB, and every unit is a power of 1024. */
function readMemory(text: string): number {
  const [, amount, unit = 'M'] = /^(\d{1,12})(?:([KMGT])i?B?)?$/i.exec(text) ?? [];
  if (amount === undefined) refuse('Use a whole number of MiB, or one with K, M, G or T, such as 16G.');
  if (Number(amount) === 0) refuse('Name an amount; 0 would be all the memory that there is.');
  return Number(amount) * 1024 ** ('KMGT'.indexOf(unit.toUpperCase()) + 1);
}

/** Reads `2`, `a100:2` or `a100`. */
function readGpus(text: string): Settings & { readonly gpus: number } {
  const match = /^(?:(\d{1,9})|([\w.-]+)(?::(\d{1,9}))?)$/.exec(text) ?? refuse('Use a count, such as 2 or a100:2.');
  const [, plain, type, typed = 1] = match;
  const gpus = Number(plain ?? typed);
  return { gpus, ...(type !== undefined && gpus > 0 && { gpuModels: [modelNamed(type)] }) };
}

function readResources(text: string): Settings {
  const resources = new Map<string, number>();
  const models = new Set<string | undefined>();
  for (const entry of text.toLowerCase() === 'none' ? [] : text.split(',')) {
    const [, name, rest = '1'] = /^(?:gres[:/])?([^:]+)(?::(.*))?$/.exec(entry) ?? [];
    if (name === undefined) refuse('Use NAME:COUNT, such as gpu:2.');
    const asked = name === 'gpu' ? readGpus(rest) : undefined;
    if (asked?.gpus) models.add(asked.gpuModels?.[0]);
    resources.set(name, (resources.get(name) ?? 0) + (asked?.gpus ?? wholeNumber(0, Number.MAX_SAFE_INTEGER)(rest)));
  }
  if (models.size > 1) refuse('Name one type of GPU; a job cannot ask for some of each.');
  const [model] = models;
  const { gpu: gpus, ...others } = Object.fromEntries(resources);
  return { resources: others, ...(gpus !== undefined && { gpus }), ...(model !== undefined && { gpuModels: [model] }) };
}

function readDependencies(text: string): Settings {
  const lists = { afterok: [] as string[], afterany: [] as string[], afternotok: [] as string[] };
  for (const part of text.split(',')) {
    // Slurm takes an id alone for afterany.
    const [, kind = 'afterany', ids] = /^(?:(afterok|afterany|afternotok):)?(\d+(?::\d+)*)$/i.exec(part) ?? [];
    if (ids === undefined) refuse('Use afterok, afterany or afternotok, with ids of whole jobs and commas between.');
    lists[kind.toLowerCase() as keyof typeof lists].push(...ids.split(':'));
  }
  return { after: lists.afterok, afterAny: lists.afterany, afterFailure: lists.afternotok };
}

function readSignal(text: string): Settings {
  const seconds = wholeNumber(0, 65_535);
  return { signal: parseWarning(text, (time) => seconds(time) * 1000) };
}

/** Without ALL, Slurm starts from a login's environment. These are the parts of it that need no login. */
function loginEnvironment(): Record<string, string> {
  return { PATH: '/usr/local/bin:/usr/bin:/bin', ...present(['HOME', 'USER', 'LOGNAME', 'SHELL', 'LANG']) };
}

function present(names: readonly string[]): Record<string, string> {
  return Object.fromEntries(
    Object.entries(process.env as Record<string, string>).filter(([name]) => names.includes(name)),
  );
}

function readExport(text: string): Record<string, string> {
  if (/^NIL$/i.test(text)) return {};
  const entries = text.split(',').filter((entry) => !/^(ALL|NONE)$/i.test(entry));
  const set = entries.filter((entry) => entry.includes('=')).reduce((all, entry) => parseVariable(entry, all), {});
  // With ALL, a variable that the submitter has outranks the one in the directive.
  if (/(^|,)ALL(,|$)/i.test(text)) return { ...set, ...(process.env as Record<string, string>) };
  return { ...loginEnvironment(), ...present(entries), ...set };
}
