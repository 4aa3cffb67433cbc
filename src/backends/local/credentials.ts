// Where a client finds its server and token. Every command loads this file, so it imports as little as it can.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { identityOfLiving } from './supervisor/processes.js';

export interface Credentials {
  url?: string;
  token?: string;
}

export type CredentialFiles = Readonly<Record<keyof Credentials, string>>;

/** For the server whose data directory this is. */
export const OWN_FILES: CredentialFiles = { url: 'address', token: 'token' };
/** For a server that root runs. The names differ, so that a user can also run a server of their own from there. */
export const SHARED_FILES: CredentialFiles = { url: 'shared-address', token: 'shared-token' };

/** Tells the address of a server that runs from one that a killed server left. */
export const SERVER_PROCESS_FILE = 'run/server';

/** Only root can write there, so whatever listens in it is root's. Users cannot enter root's data directory. */
export const SHARED_SOCKET_DIRECTORY = '/var/run/allot';

export function ownSocketOf(dataDir: string): string {
  return join(dataDir, 'run/api.sock');
}

/** It is named after the server's address, which is all that a user's home says of the server. */
export function sharedSocketOf(url: string): string {
  return join(SHARED_SOCKET_DIRECTORY, `${url.replace(/[^\w.]+/g, '-')}.sock`);
}

export const DIRECTORY_IN_HOME = '.allot';

export function defaultDataDir(): string {
  const named = process.env.ALLOT_HOME;
  return named ? resolve(named) : join(homedir(), DIRECTORY_IN_HOME);
}

/** Those of the directory's own server, unless that is not running and root has added this user to another. */
export function chooseCredentialFiles(dataDir: string): CredentialFiles {
  if (readLine(join(dataDir, SHARED_FILES.token)) === undefined) return OWN_FILES;
  if (readLine(join(dataDir, OWN_FILES.url)) === undefined) return SHARED_FILES;
  const server = readLine(join(dataDir, SERVER_PROCESS_FILE));
  return !server || pidOfOwnServer(dataDir) !== undefined ? OWN_FILES : SHARED_FILES;
}

/** Undefined unless it is running. */
export function pidOfOwnServer(dataDir: string): number | undefined {
  const server = readLine(join(dataDir, SERVER_PROCESS_FILE)) ?? '';
  const pid = Number.parseInt(server);
  return pid > 0 && identityOfLiving(pid) === server ? pid : undefined;
}

/** A server whose directory was deleted still has its lock file open, which Linux shows. */
export function pidOfServerWithoutDirectory(dataDir: string): string | undefined {
  const holdsDeletedLock = (pid: string): boolean => {
    try {
      if (!readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('\0serve\0')) return false;
      const files = readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`));
      return files.includes(`${dataDir}/lock (deleted)`);
    } catch {
      // It has ended, or is another user's.
      return false;
    }
  };
  return process.platform === 'linux' ? readdirSync('/proc').find(holdsDeletedLock) : undefined;
}

export function readCredentials(dataDir: string): Credentials {
  return readCredentialFiles(dataDir, chooseCredentialFiles(dataDir));
}

export function readCredentialFiles(directory: string, files: CredentialFiles): Credentials {
  const url = readLine(join(directory, files.url));
  const token = readLine(join(directory, files.token));
  return { ...(url && { url }), ...(token && { token }) };
}

function readLine(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}
