// The few system calls that a parent of tasks needs and Node does not offer.
import type { ChildProcess } from 'node:child_process';
import { getSystemErrorName } from 'node:util';
import { DataType, define, open } from 'ffi-rs';
import type { TerminalSize } from './protocol.js';

const IS_LINUX = process.platform === 'linux';
const O_CLOEXEC = 0o2000000;
const RLIMIT_LOCKS = 10;
const [P_ALL, WNOHANG, WEXITED] = [0, 1, 4];
const WNOWAIT = IS_LINUX ? 0x1000000 : 0x20;
const TIOCSWINSZ = IS_LINUX ? 0x5414 : 0x80087467;
const SIGINFO_BYTES = 128;
const SIGINFO_PID_OFFSET = IS_LINUX ? 16 : 12;

const { I32: int, I64: long, U8Array: pointer } = DataType;
const takes = (...paramsType: (typeof int | typeof long | typeof pointer)[]) =>
  ({ library: 'libc', retType: int, paramsType, errno: true }) as const;

// An empty path names this program, and so whichever C library it was linked with.
open({ library: 'libc', path: '' });
const libc = define({
  pipe: takes(pointer),
  pipe2: takes(pointer, int),
  grantpt: takes(int),
  unlockpt: takes(int),
  ptsname_r: takes(int, pointer, long),
  ioctl: takes(int, long, pointer),
  getrlimit: takes(int, pointer),
  setrlimit: takes(int, pointer),
  waitid: takes(int, int, pointer, int),
  waitpid: takes(int, pointer, int),
});

/** The soft limit, then the hard one. */
const ownLockLimit = Buffer.alloc(16);
if (IS_LINUX) libc.getrlimit([RLIMIT_LOCKS, ownLockLimit]);

export interface Pipe {
  readonly readFd: number;
  readonly writeFd: number;
}

/**
 * A real pipe. What Node calls a pipe is a socket: a script cannot open it as `/dev/stderr`, and standard output and
 * standard error cannot share one, which would lose their order.
 */
export function makePipe(): Pipe {
  const fds = Buffer.alloc(8);
  // On macOS, Node passes on no descriptor unasked.
  const { value, errnoCode, errnoMessage } = IS_LINUX ? libc.pipe2([fds, O_CLOEXEC]) : libc.pipe([fds]);
  if (value === 0) return { readFd: fds.readInt32LE(0), writeFd: fds.readInt32LE(4) };
  throw Object.assign(new Error(`cannot make a pipe: ${errnoMessage}`), { code: getSystemErrorName(-errnoCode) });
}

/** Returns the path of the slave side of a new pseudo-terminal. */
export function unlockSlave(masterFd: number): string {
  const path = Buffer.alloc(128);
  const calls = [libc.grantpt([masterFd]), libc.unlockpt([masterFd]), libc.ptsname_r([masterFd, path, path.length])];
  const failed = calls.find(({ value }) => value !== 0);
  if (failed) throw new Error(`cannot make a terminal: ${failed.errnoMessage}`);
  return path.toString('utf8', 0, path.indexOf(0));
}

/** The system then sends WINCH to the terminal's foreground processes. */
export function setTerminalSize(masterFd: number, { rows, columns }: TerminalSize): void {
  libc.ioctl([masterFd, TIOCSWINSZ, Buffer.from(Uint16Array.of(rows, columns, 0, 0).buffer)]);
}

/**
 * Gives a tag to the child that `spawn` starts, and so to all its descendants. The tag is the soft limit on file locks,
 * which Linux has not enforced since 2.4.25. Unlike a session, a parent or an environment, it survives all that a
 * daemon does to detach itself, and anyone can read it in /proc.
 */
export function withTag<T>(tag: number, spawn: () => T): T {
  if (!IS_LINUX) return spawn();
  const tagged = Buffer.from(ownLockLimit);
  tagged.writeBigUInt64LE(BigInt(tag));
  libc.setrlimit([RLIMIT_LOCKS, tagged]);
  try {
    return spawn();
  } finally {
    libc.setrlimit([RLIMIT_LOCKS, ownLockLimit]);
  }
}

/** Collects the exit statuses of children in place of Node, which reports death by a real-time signal as exit code 0. */
export class Reaper {
  readonly #children = new Map<number, () => void>();
  #retry: NodeJS.Timeout | undefined;

  constructor() {
    process.on('SIGCHLD', () => this.#reap());
  }

  /** Call it in the same turn as `spawn`. The child is still a zombie in `onDeath`, which has to call `collect`. */
  adopt(child: ChildProcess, pid: number, onDeath: () => void): void {
    // Node waits for a child only as long as this handle is open, and has no public way to close it.
    (child as unknown as { _handle: { close(): void } })._handle.close();
    this.#children.set(pid, onDeath);
  }

  /** The signal is 0 if the child exited by itself. */
  collect(pid: number): { code: number; signal: number } {
    const status = Buffer.alloc(4);
    if (libc.waitpid([pid, status, WNOHANG]).value !== pid) throw new Error(`Process ${pid} has no status to collect`);
    this.#children.delete(pid);
    return { code: (status.readInt32LE() >> 8) & 0xff, signal: status.readInt32LE() & 0x7f };
  }

  #reap(): void {
    clearTimeout(this.#retry);
    while (this.#children.size > 0) {
      const info = Buffer.alloc(SIGINFO_BYTES);
      libc.waitid([P_ALL, 0, info, WEXITED | WNOHANG | WNOWAIT]);
      const pid = info.readInt32LE(SIGINFO_PID_OFFSET);
      if (pid === 0) return;
      const onDeath = this.#children.get(pid);
      if (!onDeath) {
        // This child is Node's, and hides any others until Node has collected it.
        this.#retry = setTimeout(() => this.#reap(), 1);
        return;
      }
      onDeath();
    }
  }
}
