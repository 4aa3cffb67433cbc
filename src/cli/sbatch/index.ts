// Turns a batch script's directives into the flags that say the same.
import { basename } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { Failure } from '../failure.js';
import type { JobFlags } from '../job-flags.js';
import { shorten } from '../terminal/format.js';
import { DIRECTIVES, SHORT_NAMES, type Directive, type Settings } from './directives.js';
import type { BatchScript, Word } from './script.js';

export interface BatchJob {
  /** The typed flags, over the directives, over sbatch's defaults. */
  readonly flags: JobFlags;
  readonly environment?: Settings['environment'];
  /** What has no effect, or will not work. */
  readonly notes: readonly string[];
}

interface Use {
  readonly directive: Directive;
  readonly value: string;
  /** Its line and its name, to begin a message with. */
  readonly place: string;
}

const LONGEST_QUOTE = 60;
const STRAY_LINES_NAMED = 5;
/** Where Slurm is still installed, these would take Allot's job ids for its own. */
const SLURM_PROGRAMS = {
  srun: 'run the program without it',
  sbatch: 'use `allot submit`',
  scancel: 'use `allot cancel`',
  scontrol: 'a job that fails is run again with --retries',
};

export function applyDirectives(script: BatchScript, typed: JobFlags): BatchJob {
  const notes: string[] = [];
  const settings: Settings = {};
  for (const { directive, value, place } of usesIn(script)) {
    if (directive.outrankedBy?.some((flag) => flag in typed)) continue;
    try {
      Object.assign(
        settings,
        directive.read(value, (text) => notes.push(`${place} ${text}`)),
      );
    } catch (error) {
      throw error instanceof InvalidArgumentError ? new Failure(`${place} is refused. ${error.message}`) : error;
    }
  }
  for (const [index, line] of script.strayLines.slice(0, STRAY_LINES_NAMED).entries()) {
    const more = index + 1 === STRAY_LINES_NAMED ? script.strayLines.length - STRAY_LINES_NAMED : 0;
    const cause = 'a directive must begin its line, and come before the first command';
    notes.push(`${script.name}, line ${line}${more > 0 ? ` and ${more} more` : ''}: ignored, as by sbatch: ${cause}`);
  }
  const lines = script.text.split('\n');
  for (const [program, advice] of Object.entries(SLURM_PROGRAMS)) {
    const call = new RegExp(`^(?!\\s*#)(.*[;&|('"\`])?\\s*(exec |time |then |do )?${program}\\s`);
    const at = lines.findIndex((line) => call.test(line));
    if (at >= 0) notes.push(`${script.name}, line ${at + 1}: Allot has no ${program}; ${advice}`);
  }
  return { flags: combine(script.name, settings, typed), environment: settings.environment, notes };
}

/** Takes `--name=value`, `--name value`, `-n value`, `-nvalue` and the start of a long name, as getopt does. */
function* usesIn({ name: file, words }: BatchScript): Generator<Use> {
  const left = words.toReversed();
  for (let word = left.pop(); word !== undefined; word = left.pop()) {
    const place = `${file}, line ${word.line}: ${shorten(word.text, LONGEST_QUOTE)}`;
    const [, long, joined, short = '', rest] = /^(?:--([^=]+)(?:=(.*))?|-(\w)(.+)?)$/s.exec(word.text) ?? [];
    const directive = DIRECTIVES[(long === undefined ? SHORT_NAMES[short] : fullNameOf(long, place)) ?? ''];
    if (directive === undefined) {
      const isOption = long !== undefined || short !== '';
      throw new Failure(`${place} is refused. ${isOption ? 'Allot has no equivalent.' : 'It is not an option.'}`);
    }
    let value = joined ?? rest;
    if (directive.value === 'none' && value !== undefined) throw new Failure(`${place} takes no value`);
    if (directive.value === undefined) value ??= valueIn(left.pop(), word, place);
    yield { directive, value: value ?? '', place };
  }
}

function fullNameOf(start: string, place: string): string | undefined {
  const names = Object.keys(DIRECTIVES).filter((name) => name.startsWith(start));
  if (names.includes(start)) return start;
  if (names.length > 1) throw new Failure(`${place} is refused. It could be --${names.join(' or --')}.`);
  return names[0];
}

/** sbatch would take the next line's directive for a value that was left out, and so drop that directive. */
function valueIn(next: Word | undefined, option: Word, place: string): string {
  if (next?.line !== option.line) throw new Failure(`${place} needs a value`);
  return next.text;
}

function combine(file: string, settings: Settings, typed: JobFlags): JobFlags {
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- The environment is no flag.
  const { environment, tasksPerNode = 1, tasks = tasksPerNode, ...others } = settings;
  const { cpusPerTask, cpusPerGpu, gpusPerTask, memoryPerCpu, memoryPerGpu, ...set } = others;
  if ([set.memory, memoryPerCpu, memoryPerGpu].filter(Boolean).length > 1) {
    throw new Failure(`${file}: give only one of --mem, --mem-per-cpu and --mem-per-gpu`);
  }
  const own = typed.resources ?? {};
  const gpus = typed.gpus ?? own['nvidia.com/gpu'] ?? set.gpus ?? (gpusPerTask ?? 0) * tasks;
  if (gpus === 0 && (cpusPerGpu ?? memoryPerGpu) !== undefined) {
    throw new Failure(`${file}: --cpus-per-gpu and --mem-per-gpu need GPUs; ask for some with --gpus`);
  }
  // The script runs once, with the cores of all of Slurm's tasks.
  const cpus =
    typed.cpus ?? own.vcore ?? Math.round(1000 * (cpusPerGpu ? cpusPerGpu * gpus : (cpusPerTask ?? 1) * tasks));
  const memory = set.memory ?? Math.ceil(((memoryPerCpu ?? 0) * cpus) / 1000 + (memoryPerGpu ?? 0) * gpus);
  const amounts = { vcore: cpus, ...(memory > 0 && { memory }), ...(gpus > 0 && { 'nvidia.com/gpu': gpus }) };
  const resources = new Map(Object.entries({ ...set.resources, ...amounts }));
  // A short form among the typed flags must not meet its resource from here.
  if ('cpus' in typed) resources.delete('vcore');
  if ('gpus' in typed) resources.delete('nvidia.com/gpu');
  const hasTasks = (typed.array ?? typed.gang ?? set.array) !== undefined;
  const perTask = Math.max(1, Math.floor(Math.ceil(cpus / 1000) / tasks));
  return {
    name: basename(file),
    ...set,
    ...{ memory: undefined, gpus: undefined },
    ...(typed.gpus === 0 && { gpuModels: undefined }),
    output: patternOf(set.output ?? 'slurm-%j.out', hasTasks),
    errorOutput: set.errorOutput && patternOf(set.errorOutput, hasTasks),
    ...typed,
    resources: { ...Object.fromEntries(resources), ...own },
    env: {
      SLURM_NTASKS: String(tasks),
      SLURM_CPUS_PER_TASK: String(perTask),
      SLURM_SUBMIT_DIR: process.cwd(),
      ...typed.env,
    },
  };
}

/** In Slurm each task of an array has a job id of its own, so `%j` alone keeps their files apart. */
function patternOf(pattern: string, hasTasks: boolean): string {
  const needsTask = hasTasks && !/%\d*a/.test(pattern);
  return pattern.replace(/%(\d*)(.)/g, (whole, width: string, letter: string) => {
    if (/j/i.test(letter)) return needsTask ? `%${width}A_%a` : `%${width}j`;
    return { n: '0', t: '0', s: 'batch' }[letter] ?? whole;
  });
}
