// Tells the runtime whether the server can keep what it does. While it cannot, no task is placed, and health says why.
import { accessSync, constants, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { codeOf } from '../../runtime/errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { storageProblemOf } from '../../runtime/storage-failures.js';
import { FileReplacedError } from '../../sql/file-identity.js';
import { LOG_DIRECTORY } from './data-directory.js';
import type { SupervisorClient } from './supervisor/client.js';
import { RUN_DIRECTORY } from './supervisor/protocol.js';
import { OWN_UID } from './programs.js';
import type { Store } from '../../jobs/store/store.js';

const CHECK_INTERVAL_MS = 1000;

/** Returns a function that ends the monitoring. */
export function monitorStorage(
  dataDir: string,
  store: Store,
  supervisor: SupervisorClient,
  runtime: Runtime,
  logger: Logger,
): () => void {
  const report = (): void => {
    const failure = failureOfDirectory(dataDir) ?? store.failure;
    // What only the supervisor meets may concern one job or one user, and must not hold up all the others.
    const cause = failure ?? supervisor.failure;
    const problem = cause === undefined ? null : { ...storageProblemOf(cause), isPartial: failure === undefined };
    if (isDeepStrictEqual(problem, runtime.storageProblem)) return;
    if (problem) logger.error({ dataDir, remedy: problem.remedy }, `${problem.message}; tasks wait until it can`);
    // On a full disk the first line may have been lost, so this one repeats the cause.
    else logger.info({ dataDir, was: runtime.storageProblem?.message }, 'The data directory can be written again');
    runtime.setStorageProblem(problem);
  };
  store.onFailureChange = report;
  // An empty transaction writes nothing, but makes an idle store notice that its files are gone.
  const timer = setInterval(() => void store.flushed().then(report, report), CHECK_INTERVAL_MS).unref();
  return () => {
    store.onFailureChange = undefined;
    clearInterval(timer);
  };
}

/** The supervisor has to make new files, which can fail while the database, whose files are open, can still be written. */
function failureOfDirectory(dataDir: string): unknown {
  for (const name of ['.', RUN_DIRECTORY, LOG_DIRECTORY]) {
    try {
      accessSync(join(dataDir, name), constants.W_OK);
      if (isFull(join(dataDir, name))) return Object.assign(new Error('the disk is full'), { code: 'ENOSPC' });
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') return error;
      // The supervisor makes the directory of the logs again when it needs it.
      if (name !== LOG_DIRECTORY) return new FileReplacedError(name === '.' ? 'it' : name);
    }
  }
  return undefined;
}

/** A file system that does not count its blocks or its inodes gives zero as their total. */
function isFull(path: string): boolean {
  const { blocks, bfree, bavail, files, ffree } = statfsSync(path);
  return (blocks > 0 && (OWN_UID === 0 ? bfree : bavail) === 0) || (files > 0 && ffree === 0);
}
