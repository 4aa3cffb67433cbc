// The small programs that the server starts besides itself.
import { closeSync, readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { getSystemErrorMap } from 'node:util';
import type { Identity } from '../../runtime/accounts.js';
import { codeOf, messageOf } from '../../runtime/errors.js';

export type { Identity };

export const OWN_UID = process.geteuid?.() ?? -1;

/** They always run compiled, also when this file is loaded from its source. */
export function programPath(name: `supervisor/${'main' | 'launcher-main'}` | `users/${'home' | 'files'}-main`): string {
  return fileURLToPath(new URL(`../../../dist/backends/local/${name}.js`, import.meta.url));
}

/** No more than Node needs to start and to find the system's tools. Nothing in it comes from a job. */
export function cleanEnvironment(): NodeJS.ProcessEnv {
  const { PATH, LD_LIBRARY_PATH } = process.env;
  return { PATH: [PATH, '/usr/bin', '/bin'].filter(Boolean).join(':'), LD_LIBRARY_PATH };
}

/** Linux's value, which Node does not export. */
const O_CLOEXEC = 0o2000000;

/**
 * Closes what the shell that started the server left open, such as `200>lock`, which every child would inherit. Node
 * marks the lowest descriptors close-on-exec, and all that it opens itself. On macOS it passes none on.
 */
export function closeInheritedDescriptors(): void {
  if (process.platform !== 'linux') return;
  for (const fd of readdirSync('/proc/self/fdinfo').map(Number)) if (fd > 2 && survivesExec(fd)) closeSync(fd);
}

function survivesExec(fd: number): boolean {
  try {
    const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8'))?.[1] ?? '0';
    return (parseInt(flags, 8) & O_CLOEXEC) === 0;
  } catch (error) {
    // The descriptor that listed the others is gone by now.
    if (codeOf(error) === 'ENOENT') return false;
    throw error;
  }
}

/** Gives up root for good. The caller has loaded all its code, which the user may have no right to read. */
export function becomeUser({ uid, gid, groups }: Identity): void {
  if (!process.setgroups || !process.setgid || !process.setuid) throw new Error('this system has no users to become');
  closeInheritedDescriptors();
  // Unhandled, this signal opens Node's debugger, and from here on the user may send it.
  process.on('SIGUSR1', () => undefined);
  // Each step needs the privilege that the next one gives up.
  process.setgroups(groups);
  process.setgid(gid);
  process.setuid(uid);
}

/** The system's words for an error, without the call and the path that Node adds. */
export function describeError(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}

/** Unlike `path.resolve`, it leaves `..` to the system, which follows a link first. */
export function pathFrom(directory: string, path: string): string {
  return path.startsWith('/') ? path : `${directory.replace(/\/$/, '')}/${path}`;
}
