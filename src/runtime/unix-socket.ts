// Unix sockets at paths of any length.
import { once } from 'node:events';
import { chmodSync, closeSync, constants, lstatSync, openSync, renameSync, rmSync } from 'node:fs';
import { connect, type Server, type Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';

/** A full backlog fails a client at once, where TCP would try again. */
const BACKLOG = 4096;

export function connectToSocket(path: string): Promise<Socket> {
  return withShortPath(path, async (short) => {
    // Making the data directory read-only with `chmod -R` also shuts clients out of its socket, just when the server
    // needs to tell them of the problem.
    const { uid, mode } = lstatSync(short);
    if (uid === process.geteuid?.() && uid !== 0 && (mode & constants.S_IWUSR) === 0)
      chmodSync(short, mode | constants.S_IWUSR);
    const socket = connect(short);
    await once(socket, 'connect');
    return socket;
  });
}

/**
 * Replaces what a killed server left at `path`. The directory alone decides who may connect. Returns a function that
 * closes the server and removes the file, unless that has become another server's.
 */
export async function listenOnSocket(server: Server, path: string): Promise<() => void> {
  const draft = join(dirname(path), `${process.pid}.new`);
  rmSync(draft, { force: true });
  await withShortPath(draft, (short) => once(server.listen({ path: short, backlog: BACKLOG }), 'listening'));
  chmodSync(draft, 0o666);
  const { ino } = lstatSync(draft);
  renameSync(draft, path);
  return () => {
    const isOwn = lstatSync(path, { throwIfNoEntry: false })?.ino === ino;
    server.close();
    if (isOwn) rmSync(path, { force: true });
  };
}

/** A socket's address may have about 100 bytes, and a data directory can be deeper than that. */
async function withShortPath<Result>(path: string, use: (short: string) => Promise<Result>): Promise<Result> {
  if (process.platform !== 'linux') return use(path);
  const directory = openSync(dirname(path), constants.O_RDONLY | constants.O_DIRECTORY);
  try {
    return await use(`/proc/self/fd/${directory}/${basename(path)}`);
  } finally {
    closeSync(directory);
  }
}
