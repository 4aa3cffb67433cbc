// Finds the tasks that still hold GPUs although the data directory has forgotten them, because it or its database was
// removed, moved away or replaced by a backup. Nothing on disk tells of them, so their own environment does.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Refusal } from '../../runtime/callers.js';
import { descendsFromSupervisorOf, environmentOf, listPids, userOf } from './supervisor/processes.js';
import { RUN_DIRECTORY } from './supervisor/protocol.js';
import { OWN_UID } from './programs.js';
import type { TaskAttempt } from '../../jobs/records.js';

const MOST_NAMED = 10;

/** The value of ALLOT_GPU_HOLDER. */
export function gpuHolderOf(runId: string, dataDir: string): string {
  return `${runId}@${dataDir}`;
}

/** A task can be adopted only if the database has its attempt, still open, and the supervisor's record of it is there too. */
export function refuseIfTasksAreForgotten(dataDir: string, running: readonly TaskAttempt[]): void {
  if (process.platform !== 'linux') return;
  const recorded = new Set(readdirSync(join(dataDir, RUN_DIRECTORY)).map((name) => name.split('.')[0]));
  const known = new Set(running.map(({ runId }) => runId));
  const isForgotten = (entry: string): boolean => {
    const [, runId = '', directory] = /^ALLOT_GPU_HOLDER=([^@]*)@(.*)$/s.exec(entry) ?? [];
    return directory === dataDir && !(known.has(runId) && recorded.has(runId));
  };
  const pids = listPids().filter((pid) => environmentOf(pid).some(isForgotten) && isOurs(pid));
  if (pids.length === 0) return;
  const named = `${pids.slice(0, MOST_NAMED).join(' ')}${pids.length > MOST_NAMED ? ' and more' : ''}`;
  throw new Refusal(
    'conflict',
    `Tasks of an earlier server on ${dataDir} still hold GPUs, and the directory no longer knows them (processes ${named}). ` +
      'Put its files back, wait for those processes to end, or kill them.',
  );
}

/** Anyone can set a variable, so another user's process counts only if it descends from a supervisor of this user's. */
function isOurs(pid: number): boolean {
  return userOf(pid) === OWN_UID || descendsFromSupervisorOf(OWN_UID, pid);
}
