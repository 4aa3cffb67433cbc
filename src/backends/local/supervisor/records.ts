// One small file for each attempt, from before it starts until the server has stored its result. Its modification time
// says when the attempt was last known to be alive: setting that needs no room on the disk.
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../../../runtime/errors.js';
import { parseLine } from './channel.js';
import type { Leader } from './launcher.js';
import { RUN_DIRECTORY, type RunResult } from './protocol.js';

/** Each line of the file adds to those before it, so that a line cut short by a crash spoils nothing. */
export interface RunRecord {
  /** A supervisor of version 1 did not write this. */
  readonly startedAt?: number;
  readonly leader?: Leader;
  readonly result?: RunResult;
}

const SUFFIX = '.attempt';

const pathOf = (id: string): string => join(RUN_DIRECTORY, id + SUFFIX);

export function writeRecord(id: string, record: RunRecord, { flush } = { flush: false }): void {
  appendFileSync(pathOf(id), `\n${JSON.stringify(record)}`, { mode: 0o600, flush });
}

export function touchRecord(id: string, aliveAt: number): void {
  utimesSync(pathOf(id), aliveAt / 1000, aliveAt / 1000);
}

/** The last sign of life in an attempt's record or its log, or 0. */
export function lastKnownAlive(id: string, logPath: string): number {
  const times = [pathOf(id), logPath].map((path) => {
    try {
      return statSync(path).mtimeMs;
    } catch {
      return 0;
    }
  });
  return Math.min(Math.round(Math.max(...times)), Date.now());
}

/** Throws if it cannot tell whether there is one. */
export function readRecord(id: string): RunRecord | undefined {
  try {
    const lines = readFileSync(pathOf(id), 'utf8').split('\n');
    return Object.assign({}, ...lines.map(parseLine)) as RunRecord;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(codeOf(error))) return undefined;
    throw error;
  }
}

/** One that stays is removed when the next server connects. */
export function removeRecord(id: string): void {
  try {
    rmSync(pathOf(id), { force: true });
  } catch (error) {
    console.error(error);
  }
}

export function recordedIds(): string[] {
  try {
    return readdirSync(RUN_DIRECTORY).flatMap((name) => (name.endsWith(SUFFIX) ? [name.slice(0, -SUFFIX.length)] : []));
  } catch (error) {
    console.error(error);
    return [];
  }
}
