// The files that a job names for its output: their patterns, and reading them back as a log.
import { basename, dirname, join, resolve } from 'node:path';
import type { LogReader, LogSource } from '../../jobs/executor.js';
import { tasksOf } from '../../jobs/model/changes.js';
import type { Launch } from '../../jobs/model/spec.js';
import type { JobRecord, TaskAttempt } from '../../jobs/records.js';
import { Refusal } from '../../runtime/callers.js';
import { LOG_DIRECTORY } from './data-directory.js';
import { pathFrom } from './programs.js';
import { readExtents, type Extents } from './supervisor/extents.js';
import type { OutputFile } from './supervisor/protocol.js';
import { readPart, type Needs, type ReadRequest } from './users/files.js';
import type { UserFiles } from './users/user-files.js';

const PLACEHOLDER = /%(\d*)(.?)/gs;
/** The task's parent opens the file, so these would be its descriptors and not the task's. */
const DESCRIPTOR = /^\/(dev\/(std(in|out|err)$|fd\/)|proc\/(thread-)?self\/)/;
const WIDEST = 10;
const NOTHING = { bytes: Buffer.alloc(0), size: 0 };

/** This and the next are relative to the data directory. */
export function logDirectoryOf(jobId: number | string): string {
  return join(LOG_DIRECTORY, String(jobId));
}

export function logPathOf({ jobId, task, number }: TaskAttempt): string {
  return join(logDirectoryOf(jobId), `${task}.${number}.log`);
}

/**
 * `%x` is the name that the job was submitted with. An administrator can rename a job, and must not choose by that which of
 * its user's files is written and shown.
 */
export function outputFileOf(pattern: string, job: JobRecord, launch: Launch, attempt: TaskAttempt): OutputFile {
  const name = (job.options.name ?? basename(launch.command[0] ?? '')).replaceAll('/', '_');
  const numbers: Partial<Record<string, string>> = { j: job.id, A: job.id, a: String(attempt.task) };
  const words: Partial<Record<string, string>> = { x: name, u: job.user, N: attempt.node, '%': '%' };
  const path = pattern.replace(
    PLACEHOLDER,
    (whole, width: string, letter: string) =>
      numbers[letter]?.padStart(Math.min(Number(width), WIDEST), '0') ?? words[letter] ?? whole,
  );
  // A file that the tasks share is emptied only by the first of them.
  const isOwn = [...pattern.matchAll(PLACEHOLDER)].some(([, , letter]) => letter === 'a');
  const isFirstUse = attempt.number === 1 && (isOwn || attempt.task === tasksOf(job.options).indexes.ranges[0]?.first);
  return {
    path: pathFrom(launch.cwd, path),
    makesDirectory: fixedStartOf(dirname(pattern)) !== undefined,
    truncates: isFirstUse && launch.openMode !== 'append',
  };
}

/** A directory with a placeholder in its name is made when a task starts. Those above it must be there at submission. */
export function outputNeedsOf({ cwd, output, errorOutput }: Launch): Pick<Needs, 'files' | 'directories'> {
  const needs = { files: new Array<string>(), directories: new Array<string>() };
  for (const pattern of [output ?? [], errorOutput ?? []].flat()) {
    const unknown = [...pattern.matchAll(PLACEHOLDER)].find(([, , letter = '']) => !/[jAaxuN%]/.test(letter));
    if (unknown) {
      const known = 'use %j or %A, %a, %x, %u, %N, or %% for a percent sign';
      throw new Refusal('invalid', `${JSON.stringify(unknown[0])} means nothing in an output path; ${known}`);
    }
    if (pattern.endsWith('/') || DESCRIPTOR.test(resolve(cwd, pattern))) {
      const advice = 'name one, or leave it out to have the output in the log';
      throw new Refusal('invalid', `The output path ${JSON.stringify(pattern)} is not a file; ${advice}`);
    }
    const start = fixedStartOf(pattern);
    if (start === undefined) needs.files.push(pathFrom(cwd, pattern.replaceAll('%%', '%')));
    else needs.directories.push(dirname(pathFrom(cwd, `${start}x`)));
  }
  return needs;
}

/** What comes before the first placeholder, if there is one. */
function fixedStartOf(pattern: string): string | undefined {
  const first = [...pattern.matchAll(PLACEHOLDER)].find(([, , letter]) => letter !== '%');
  return first && pattern.slice(0, first.index).replaceAll('%%', '%');
}

/** Reads the attempt's part of the file that its job named, and otherwise the log in the data directory. */
export function openLog(source: LogSource, dataDir: string, files: UserFiles): LogReader {
  const { job, launch, attempt } = source;
  const logPath = join(dataDir, logPathOf(attempt));
  const stream = source.stream === 'error' && launch.errorOutput !== undefined ? 'error' : 'output';
  const pattern = stream === 'error' ? launch.errorOutput : launch.output;
  if (pattern === undefined) return (position, length) => readOwnLog({ path: logPath, position, length });

  const { path } = outputFileOf(pattern, job, launch, attempt);
  let extents: Extents = {};
  const refresh = async (): Promise<void> => {
    if (!extents.end) extents = await readExtents(logPath);
  };
  return async (position, length) => {
    if (!extents.start) await refresh();
    const sizeAtStart = extents.start?.[stream];
    // If the command never started, the log says why.
    if (sizeAtStart === undefined) return readOwnLog({ path: logPath, position, length });
    // A file that ended up shorter was emptied by the task, as `> /dev/stdout` does.
    const start = (extents.end?.[stream] ?? Infinity) < sizeAtStart ? 0 : sizeAtStart;
    const { bytes, size } = await readUsersFile({ path, position: start + position, length }, source, files);
    // This comes after the read, in which the next attempt may have begun to append.
    await refresh();
    const ownSize = Math.max(0, Math.min(size, extents.end?.[stream] ?? size) - start);
    return { bytes: bytes.subarray(0, Math.max(0, ownSize - position)), size: ownSize };
  };
}

/** A log that is not there yet counts as empty. */
async function readOwnLog(request: ReadRequest): ReturnType<LogReader> {
  const read = await readPart(request);
  if (read.bytes) return read;
  if (read.code === 'ENOENT') return NOTHING;
  throw new Refusal('unavailable', `The log cannot be read: ${read.cause}`);
}

/**
 * The path may lead anywhere by now. So the job's user and the one who asks must each be able to open it, and must find
 * the same file there.
 */
async function readUsersFile(request: ReadRequest, source: LogSource, files: UserFiles): ReturnType<LogReader> {
  const { job, attempt, reader = job.account } = source;
  const refuse = (user: string, code: string, cause: string): Refusal =>
    new Refusal(
      code === 'ENOENT' ? 'not-found' : 'forbidden',
      `The output of job ${job.id} is in ${JSON.stringify(request.path)}, which ${user} cannot read: ${cause}`,
    );
  const read = await files.read(reader.identity, request);
  if (!read.bytes) {
    // A task may remove its own output, which is no reason to stop following it.
    if (read.code === 'ENOENT' && attempt.outcome === null) return NOTHING;
    throw refuse(reader.name, read.code, read.cause);
  }
  if (JSON.stringify(reader.identity) === JSON.stringify(job.account.identity)) return read;
  const asUser = await files.read(job.account.identity, { ...request, length: 0 });
  if (!asUser.bytes) throw refuse(job.user, asUser.code, asUser.cause);
  if (asUser.file !== read.file) throw refuse(job.user, '', 'it was replaced during the read');
  return read;
}
