// Makes the data directory, checks that nobody else can tamper with it, and keeps other servers out.
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { codeOf, messageOf } from '../../runtime/errors.js';
import { Refusal } from '../../runtime/callers.js';
import { openSqlite } from '../../sql/sqlite.js';
import { RUN_DIRECTORY } from './supervisor/protocol.js';
import { OWN_UID } from './programs.js';

export const LOG_DIRECTORY = 'logs';
export const LOCK_FILE = 'lock';

const GROUP_WRITE = 0o020;
const OTHERS_WRITE = 0o002;
const STICKY = 0o1000;

/** Returns its real path. */
export function prepareDataDirectory(given: string): string {
  try {
    if (OWN_UID === 0) requireOnlyRootCanRedirect(resolve(given));
    ensurePrivateDirectory(resolve(given));
    // Again, as a part that was missing may have been made by someone else just now.
    if (OWN_UID === 0) requireOnlyRootCanRedirect(resolve(given));
    const path = realpathSync(resolve(given));
    for (const name of [RUN_DIRECTORY, LOG_DIRECTORY]) {
      ensurePrivateDirectory(join(path, name));
      chmodSync(join(path, name), 0o700);
    }
    return path;
  } catch (error) {
    throw new Refusal('invalid', `Cannot use ${given} as the data directory: ${messageOf(error)}`);
  }
}

function ensurePrivateDirectory(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const { uid, mode } = statSync(path);
  if (uid !== OWN_UID) throw new Error(`${path} belongs to another user (uid ${uid})`);
  // A plain mkdir gives the group this right on many desktops, so for an ordinary user it is taken away, not refused.
  if (mode & (OWN_UID === 0 ? GROUP_WRITE | OTHERS_WRITE : OTHERS_WRITE))
    throw new Error(`other users can write to ${path}`);
  if (mode & GROUP_WRITE) chmodSync(path, mode & ~GROUP_WRITE);
}

/** Whoever can change a directory or link on the way to a path can make root open any file they like. */
function requireOnlyRootCanRedirect(path: string): void {
  const parent = dirname(path);
  if (parent !== path) requireOnlyRootCanRedirect(parent);
  const entry = lstatSync(path, { throwIfNoEntry: false });
  if (!entry) return;
  if (entry.uid !== 0) throw new Error(`${path} belongs to another user (uid ${entry.uid})`);
  if (entry.isSymbolicLink()) {
    // This throws on a loop of links, which would otherwise be followed for ever.
    statSync(path);
    requireOnlyRootCanRedirect(resolve(realpathSync(parent), readlinkSync(path)));
  } else if (entry.mode & (GROUP_WRITE | OTHERS_WRITE) && !(entry.mode & STICKY)) {
    throw new Error(`other users can write to ${path}`);
  }
}

/** Never opens a file that exists: closing any descriptor of a file drops the locks that this process holds on it. */
export function ensurePrivateFile(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
    const entry = lstatSync(path);
    if (!entry.isFile() || entry.uid !== OWN_UID)
      throw new Refusal('invalid', `${path} is not a plain file of the server's user`);
    chmodSync(path, 0o600);
  }
}

/**
 * Returns a function that unlocks it; the system does so too when the process dies. Node has no file locks, so this
 * borrows SQLite's. It is on a file of its own, which leaves the database open to a backup.
 */
export function lockDataDirectory(dataDir: string): () => void {
  const path = join(dataDir, LOCK_FILE);
  ensurePrivateFile(path);
  const holder = openSqlite(path);
  try {
    holder.exec('pragma journal_mode = memory; begin exclusive');
  } catch (error) {
    holder.close();
    if (codeOf(error) !== 'SQLITE_BUSY') throw error;
    const advice = 'Stop it with "allot stop", or give this one another --data-dir.';
    throw new Refusal('conflict', `Another server is already running on ${dataDir}. ${advice}`);
  }
  return () => void holder.close();
}

/** SQLite takes a missing or empty file for a new database. Ids would begin again, and overwrite the logs of old jobs. */
export function prepareDatabaseFile(path: string, logs: string): void {
  if (!statSync(path, { throwIfNoEntry: false })?.size && existsSync(logs) && readdirSync(logs).length > 0) {
    const advice = `Restore it from a backup or, to begin anew, move ${logs} away`;
    throw new Refusal('conflict', `${path} is missing or empty, though jobs have run here. ${advice}.`);
  }
  // SQLite gives its side files the mode of this one.
  ensurePrivateFile(path);
}
