// Why a database failed, in words that any caller may read. Its own can name hosts, roles, files and stored values.
import { codeOf, messageOf } from './errors.js';

/** Why a server cannot keep what it does. It names no path, since health may be read without a token. */
export interface StorageProblem {
  readonly message: string;
  readonly remedy: string;
  /** Only some tasks are known to be held up, so others are still placed. */
  readonly isPartial?: boolean;
}

const DAMAGED = /^(SQLITE_(CORRUPT|NOTADB)|XX00[12]$)/;
const REPLACED = /^FILE_REPLACED$/;

/** SQLite's result codes, PostgreSQL's SQLSTATEs and the system's codes. The first that matches counts. */
const CAUSES: readonly (readonly [code: RegExp, cause: string])[] = [
  [/^(SQLITE_FULL|53100|ENOSPC|EDQUOT)$/, 'the disk is full'],
  [DAMAGED, 'it is damaged; restore it from a backup'],
  [REPLACED, 'its file has been removed or replaced; put it back, or restart the server'],
  [/^(SQLITE_(BUSY|LOCKED)|55P03$)/, 'another program has locked it'],
  [/^(SQLITE_READONLY|(25006|EROFS)$)/, 'it is read-only'],
  [/^(SQLITE_IOERR|(58030|EIO)$)/, 'the disk is full or failing'],
  [/^(28...|42501|EACCES|EPERM)$/, 'access to it is denied'],
  [/^NO_SSE4_1$/, 'the processor lacks SSE4.1, which SQLite needs'],
  [/^E[MN]FILE$/, 'too many files are open'],
  [/^3D000$/, 'it does not exist'],
  [
    /^(08...|57P0.|53300|ECONN\w+|EPIPE|ENOENT|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT)$/,
    'it cannot be reached',
  ],
  // The PostgreSQL driver gives no code to a connection that breaks or times out, so its words stand in for one.
  [
    /^(Connection terminated|timeout (expired|exceeded)|Client has encountered a connection error)/,
    'it cannot be reached',
  ],
];

export function isSqliteError(error: unknown): boolean {
  return codeOf(error).startsWith('SQLITE_');
}

export function isDiskFull(error: unknown): boolean {
  return ['ENOSPC', 'EDQUOT'].includes(codeOf(error));
}

export function isDamage(error: unknown): boolean {
  return DAMAGED.test(codeOf(error));
}

export function storageProblemOf(error: unknown): StorageProblem {
  const problem = (cause: string, remedy: string): StorageProblem => ({
    message: `The server cannot write to its data directory: ${cause}`,
    remedy,
  });
  if (REPLACED.test(codeOf(error)))
    return problem(
      messageOf(error),
      'Move it back, or restart the server. If allot.db is now a backup, remove allot.db-wal before the restart',
    );
  if (isDamage(error)) return problem('its database is damaged', 'Stop the server, and restore allot.db from a backup');
  return problem(causeOfFailure(error), 'Make room on its disk, or make it writable. Waiting tasks then start');
}

export function causeOfFailure(error: unknown): string {
  const name = codeOf(error) || messageOf(error);
  return CAUSES.find(([code]) => code.test(name))?.[1] ?? "the server's log says why";
}
