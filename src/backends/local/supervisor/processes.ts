// What the system says about processes: from /proc on Linux, and from ps elsewhere.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { codeOf } from '../../../runtime/errors.js';

export interface ProcessEntry {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  /** The ps of macOS does not tell sessions, so there it is the group. */
  readonly session: number;
  /** When it started, in a form only good for comparing. Within one boot, no two processes share this and a pid. */
  readonly birth: string;
  /** It has ended, and nobody has collected its status. In a container without an init, nobody ever will. */
  readonly isZombie: boolean;
  /** It catches, ignores or blocks TERM. A zombie shows what it did last. */
  readonly survivesTerm: boolean;
  /** Bit n - 1 is set if it has a handler for signal n. Only Linux tells, so elsewhere all are set. */
  readonly caught: number;
}

export const SUPERVISOR_TITLE = 'allot-supervisor';
/** The title of a supervisor of protocol version 1, which runs on after an upgrade until its tasks have ended. */
const PREDECESSOR_TITLE = 'allot-keeper';

const HAS_PROC = process.platform === 'linux';
const TERM_BIT = 1 << 14;

/** Every command loads this file, and on Linux none needs this module. */
const programs = () => process.getBuiltinModule('node:child_process');

export function currentBootId(): string {
  const id = HAS_PROC
    ? readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')
    : programs().execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid'], { encoding: 'utf8' });
  return id.trim();
}

/** The machine or this process has run out of something, so the same call may work later. */
export function isShortage(error: unknown): boolean {
  return ['EMFILE', 'ENFILE', 'ENOMEM', 'EAGAIN'].includes(codeOf(error));
}

export function listPids(): number[] {
  const names = HAS_PROC ? readdirSync('/proc') : ps('-A', '-o', 'pid=').split('\n');
  return names.map(Number).filter((pid) => pid > 0);
}

/** Undefined if it is gone, or hidden from this user. A shortage throws, since it shows neither. */
export function readProcess(pid: number): ProcessEntry | undefined {
  if (!Number.isInteger(pid)) return undefined;
  return HAS_PROC ? readStat(pid) : readWithPs(pid);
}

export function findProcess(pid: number): ProcessEntry | undefined {
  return unlessShort(() => readProcess(pid));
}

/** Text that starts with the pid, and that no other process will ever have. */
export function identityOfLiving(pid: number): string | undefined {
  const entry = findProcess(pid);
  return entry && !entry.isZombie ? `${pid} ${entry.birth} ${currentBootId()}` : undefined;
}

/** The real user, who stays the same through a set-uid program. */
export function userOf(pid: number): number | undefined {
  const text = HAS_PROC ? /^Uid:\s+(\d+)/m.exec(readProc(pid, 'status'))?.[1] : ps('-o', 'ruid=', '-p', String(pid));
  return text ? Number(text) : undefined;
}

/** Any program can take the name, so it says no more than that user could. */
export function isSupervisorOf(uid: number, pid: number): boolean {
  const title = HAS_PROC ? readProc(pid, 'cmdline').split('\0')[0] : ps('-o', 'command=', '-p', String(pid));
  return (title === SUPERVISOR_TITLE || title === PREDECESSOR_TITLE) && userOf(pid) === uid;
}

export function descendsFromSupervisorOf(uid: number, pid: number): boolean {
  for (let entry = readProcess(pid); entry; entry = readProcess(entry.parent))
    if (isSupervisorOf(uid, entry.pid)) return true;
  return false;
}

/** By its program, since a shell that runs a script takes the script's name. */
export function isBash(pid: number): boolean {
  try {
    return /\/bash( \(deleted\))?$/.test(readlinkSync(`/proc/${pid}/exe`));
  } catch {
    return false;
  }
}

/** What `withTag` gave to the process or to one of its ancestors. */
export function tagOf(pid: number): number | undefined {
  const text = HAS_PROC ? /^Max file locks +(\d+)/m.exec(readProc(pid, 'limits'))?.[1] : undefined;
  return text ? Number(text) : undefined;
}

/** The `NAME=value` entries that it was started with. */
export function environmentOf(pid: number): string[] {
  if (!HAS_PROC) return ps('-Eww', '-o', 'command=', '-p', String(pid)).split(' ');
  return unlessShort(() => readProc(pid, 'environ').split('\0')) ?? [];
}

/** A negative target is a process group. */
export function signal(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch {
    // It has just ended, or is not this user's to signal. The next scan shows which.
  }
}

function unlessShort<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isShortage(error)) return undefined;
    throw error;
  }
}

function readStat(pid: number): ProcessEntry | undefined {
  const stat = readProc(pid, 'stat');
  if (stat === '') return undefined;
  // Fields 3 and up of proc(5). The name before them may hold anything, brackets included.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const hasOtherThreads = Number(fields[17]) > 1;
  return {
    pid,
    parent: Number(fields[1]),
    group: Number(fields[2]),
    session: Number(fields[3]),
    birth: fields[19] ?? '',
    isZombie: (fields[0] === 'Z' || fields[0] === 'X') && !hasOtherThreads,
    survivesTerm: fields.slice(29, 32).some((mask) => (Number(mask) & TERM_BIT) !== 0),
    caught: Number(fields[31]),
  };
}

/** Empty if the process is gone, or hidden from this user. */
function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (isShortage(error)) throw error;
    return '';
  }
}

function readWithPs(pid: number): ProcessEntry | undefined {
  const match = /^(\d+) +(\d+) +(\S+) +(.*)/.exec(ps('-o', 'ppid=,pgid=,stat=,lstart=', '-p', String(pid)));
  if (!match) return undefined;
  const [, parent, group, state = '', birth = ''] = match;
  const ids = { pid, parent: Number(parent), group: Number(group), session: Number(group) };
  return { ...ids, birth, isZombie: state.startsWith('Z'), survivesTerm: true, caught: ~0 };
}

function ps(...args: string[]): string {
  return programs()
    .spawnSync('/bin/ps', args, { encoding: 'utf8', env: { LC_ALL: 'C', TZ: 'UTC' } })
    .stdout.trim();
}
