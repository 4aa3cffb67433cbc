// Finds the data directory's supervisor, or starts one.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, renameSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { codeOf } from '../../../runtime/errors.js';
import { cleanEnvironment, programPath } from '../programs.js';
import { PREDECESSOR_SOCKET_NAME, RUN_DIRECTORY, SOCKET_NAME } from './protocol.js';

export async function findSupervisor(dataDir: string): Promise<Socket | undefined> {
  try {
    return await dial(join(dataDir, RUN_DIRECTORY));
  } catch (error) {
    if (!['ENOENT', 'ECONNREFUSED', 'ECONNRESET'].includes(codeOf(error))) throw error;
    return undefined;
  }
}

/** Makes way for a supervisor of this release, which will look after the old one's tasks through it. */
export function setSupervisorAside(dataDir: string): void {
  renameSync(join(dataDir, RUN_DIRECTORY, SOCKET_NAME), join(dataDir, RUN_DIRECTORY, PREDECESSOR_SOCKET_NAME));
}

async function dial(runDirectory: string): Promise<Socket> {
  const directoryFd = openSync(runDirectory, 'r');
  try {
    // A socket's path may have about 100 bytes, and a data directory can be deeper than that.
    const shortPath = process.platform === 'linux' ? `/proc/self/fd/${directoryFd}` : runDirectory;
    const socket = connect(join(shortPath, SOCKET_NAME));
    await once(socket, 'connect');
    return socket;
  } finally {
    closeSync(directoryFd);
  }
}

/**
 * The caller holds the directory's lock. The supervisor listens under a name of its own, so that one started by a server
 * that then died cannot displace a later one.
 */
export async function startSupervisor(dataDir: string): Promise<Socket> {
  const ownPath = join(RUN_DIRECTORY, `${randomBytes(6).toString('hex')}.sock`);
  const logPath = join(dataDir, 'supervisor.log');
  const logFd = openSync(logPath, 'a', 0o600);
  // A small heap keeps the supervisor quick to fork, which it does for every task.
  const child = spawn(process.execPath, ['--max-semi-space-size=1', programPath('supervisor/main'), ownPath], {
    cwd: dataDir,
    env: cleanEnvironment(),
    detached: true,
    stdio: ['pipe', 'pipe', logFd],
  });
  closeSync(logFd);
  const [stdin, stdout] = [child.stdin as Writable, child.stdout as Readable];
  try {
    await new Promise((resolve, reject) => {
      stdout.once('data', resolve);
      child.once('error', reject);
      child.once('exit', () => reject(new Error(`The supervisor of the tasks could not start; see ${logPath}`)));
    });
    renameSync(join(dataDir, ownPath), join(dataDir, RUN_DIRECTORY, SOCKET_NAME));
    const socket = await dial(join(dataDir, RUN_DIRECTORY));
    // Until its greeting arrives, the supervisor may not have seen the connection, and would take itself for abandoned.
    await once(socket, 'readable');
    return socket;
  } finally {
    stdin.destroy();
    stdout.destroy();
    child.unref();
  }
}
