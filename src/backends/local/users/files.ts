// What the server asks of a user's files. These functions run in a process that has that user's rights and no others.
import { access, constants, open, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { codeOf } from '../../../runtime/errors.js';
import { describeError, pathFrom } from '../programs.js';

const { O_RDONLY, O_NONBLOCK, O_NOCTTY, W_OK, X_OK } = constants;

/** What a job needs in order to start. */
export interface Needs {
  readonly cwd: string;
  /** The job's PATH. */
  readonly searchPath: string;
  readonly programs: readonly string[];
  /** Files that it will append to. */
  readonly files: readonly string[];
  /** Directories in which it will make files. */
  readonly directories: readonly string[];
}

export interface ReadRequest {
  readonly path: string;
  readonly position: number;
  readonly length: number;
}

export type ReadResult =
  /** `file` is the same for two reads only if they were of the same file. */
  | { readonly bytes: Buffer; readonly size: number; readonly file: string }
  | { readonly bytes?: undefined; readonly code: string; readonly cause: string };

/** A sentence about the first thing that is missing. */
export async function findUnmetNeed(needs: Needs): Promise<string | undefined> {
  const { cwd, searchPath, programs, files, directories } = needs;
  const checks = [
    ['The directory', 'entered', [cwd], (path: string) => access(`${path}/.`, X_OK)],
    ['The output file', 'written', files, requireWritableFile],
    ['The output directory', 'written', directories, requireWritableDirectory],
    ['The program', 'run', programs, (name: string) => requireProgram(name, cwd, searchPath)],
  ] as const;
  for (const [what, verb, names, require] of checks) {
    for (const name of names) {
      try {
        await require(name);
      } catch (error) {
        return `${what} ${JSON.stringify(name)} cannot be ${verb}: ${describeError(error)}`;
      }
    }
  }
  return undefined;
}

async function requireWritableDirectory(path: string): Promise<void> {
  await access(`${path}/.`, W_OK | X_OK);
}

async function requireWritableFile(path: string): Promise<void> {
  const stats = await stat(path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  if (stats?.isDirectory()) throw new Error('it names a directory');
  if (stats) return access(path, W_OK);
  return requireWritableDirectory(dirname(path)).catch((error: unknown) => {
    throw codeOf(error) === 'ENOENT' ? new Error('its directory does not exist') : error;
  });
}

/** Searches as execvp does. */
async function requireProgram(name: string, cwd: string, searchPath: string): Promise<void> {
  const isPath = name.includes('/');
  let failure: unknown;
  for (const candidate of isPath ? [name] : searchPath.split(':').map((directory) => `${directory || '.'}/${name}`)) {
    const path = pathFrom(cwd, candidate);
    let isThere = isPath;
    try {
      const stats = await stat(path);
      isThere = true;
      if (!stats.isFile()) throw new Error('it is not a file');
      await access(path, X_OK);
      return;
    } catch (error) {
      if (isThere && codeOf(error) !== 'ENOENT') failure = error;
    }
  }
  if (failure !== undefined || isPath) throw (failure ?? new Error('it was not found')) as Error;
  // sbatch takes a script's bare name, even if it has no directives.
  const isHere = (await stat(pathFrom(cwd, name)).catch(() => undefined))?.isFile();
  throw new Error(
    `it was not found in the job's PATH${isHere ? `; for the one in its directory, write ./${name}` : ''}`,
  );
}

export async function readPart({ path, position, length }: ReadRequest): Promise<ReadResult> {
  try {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    const handle = await open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    try {
      const stats = await handle.stat({ bigint: true });
      if (!stats.isFile()) throw new Error('it is not a regular file');
      const size = Number(stats.size);
      const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, size - position)));
      const { bytesRead } = await handle.read({ buffer, position });
      return { bytes: buffer.subarray(0, bytesRead), size, file: `${stats.dev}:${stats.ino}` };
    } finally {
      await handle.close();
    }
  } catch (error) {
    return { code: codeOf(error), cause: describeError(error) };
  }
}
