// Which part of a user's output files an attempt wrote. It is noted beside the attempt's log, for `allot logs`.
import { appendFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { codeOf } from '../../../runtime/errors.js';
import { parseLine } from './channel.js';
import type { FileSizes } from './launcher.js';

/** The sizes of the files as the attempt began and as it ended. Nobody saw the end of a lost attempt. */
export interface Extents {
  readonly start?: FileSizes;
  readonly end?: FileSizes;
}

const pathOf = (logPath: string): string => logPath.replace(/log$/, 'extents');

/** Returns false if it is worth trying again. */
export function noteExtents(logPath: string, extents: Extents): boolean {
  try {
    appendFileSync(pathOf(logPath), `\n${JSON.stringify(extents)}`, { mode: 0o600 });
    return true;
  } catch (error) {
    return codeOf(error) === 'ENOENT';
  }
}

export async function readExtents(logPath: string): Promise<Extents> {
  try {
    return Object.assign({}, ...(await readFile(pathOf(logPath), 'utf8')).split('\n').map(parseLine)) as Extents;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return {};
    throw error;
  }
}
