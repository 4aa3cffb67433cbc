// Finds and stops every process that a task started, whatever groups and sessions they have made.
import { createHash } from 'node:crypto';
import { constants } from 'node:os';
import type { Leader } from './launcher.js';
import { environmentOf, findProcess, isBash, readProcess, signal, userOf, type ProcessEntry } from './processes.js';
import type { ProcessScanner, ProcessTable } from './process-scanner.js';
import type { RunOrder } from './protocol.js';

const SHORTEST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 160;
/** How much of its grace period a task that was warned has left for TERM. */
const TERM_SHARE = 0.2;
const LONGEST_TERM_MS = 5000;

export interface TreeOwner {
  /** The id of the order. */
  readonly id: string;
  readonly uid: number;
  readonly graceMs: number;
  /** It gets HUP too, as when a terminal closes. An interactive shell ignores TERM. */
  readonly hasTerminal?: boolean;
}

export function tagOfRun(id: string): number {
  return createHash('sha256').update(id).digest().readUIntBE(0, 6);
}

/**
 * A process belongs to a task if it has the task's tag and user, or shares a session with one that belongs, or is the
 * child of one. Each task starts in a new session, and no stranger can join a session.
 */
export class ProcessTree {
  readonly tag: number;
  readonly #owner: TreeOwner;
  readonly #scanner: ProcessScanner;
  /** Root is stopping a user's task, about which it knows only what a process of that user has said. */
  readonly #isForeign: boolean;
  #sessions = new Set<number>();
  #dead = new Set<number>();
  /** A child of this process that has not been collected, so its pid cannot have passed to a stranger. */
  #child: number | undefined;
  #termAt = Infinity;
  #stragglersTermAt = Infinity;
  #killAt = Infinity;
  #hasHadTerm = false;
  /** Those that were warned of this stop, and may be saving their work. */
  #warned = new Set<number>();
  #pauseMs = SHORTEST_PAUSE_MS;
  #wake: (() => void) | undefined;
  #stopped: Promise<boolean> | undefined;

  constructor(owner: TreeOwner, scanner: ProcessScanner) {
    this.tag = tagOfRun(owner.id);
    this.#owner = owner;
    this.#scanner = scanner;
    this.#isForeign = owner.uid !== process.geteuid?.();
  }

  addSession(session: number): void {
    // A process whose session began outside its container shows 0, as do the others there.
    if (session > 1) this.#sessions.add(session);
  }

  childStarted(pid: number): void {
    this.#child = pid;
    this.addSession(pid);
  }

  childCollected(): void {
    this.#child = undefined;
  }

  /**
   * Sends the signal to the processes that have a handler for it, and resolves to those. It would kill the others, such as
   * the shell that runs a program which can save its work.
   */
  async warn(name: NodeJS.Signals, isStillDue: () => boolean): Promise<number[]> {
    const catches = ({ caught }: ProcessEntry, signal: NodeJS.Signals): boolean =>
      (caught & (1 << (constants.signals[signal] - 1))) !== 0;
    const handlers = this.#find(await this.#scanner.next()).living.filter((entry) => catches(entry, name));
    if (!isStillDue()) return [];
    // With a trap on EXIT, bash catches every fatal signal, even VTALRM, and still dies of one that has no trap of its own.
    const certain = handlers.filter((entry) => !(catches(entry, 'SIGVTALRM') && isBash(entry.pid)));
    const pids = (certain.length > 0 ? certain : handlers).map(({ pid }) => pid);
    for (const pid of pids) signal(pid, name);
    return pids;
  }

  /** The warning, TERM near the end of the grace period, and KILL at its end. If none handles the warning, TERM at once. */
  async warnAndStop(name: NodeJS.Signals): Promise<void> {
    const { graceMs } = this.#owner;
    this.#killAt = Math.min(this.#killAt, performance.now() + graceMs);
    this.#warned = new Set(await this.warn(name, () => !this.#hasHadTerm));
    const untilTermMs = this.#killAt - Math.min(graceMs * TERM_SHARE, LONGEST_TERM_MS) - performance.now();
    await this.stop(this.#warned.size > 0 ? untilTermMs : 0);
  }

  /** For when the first process has ended. The others get the delay, unless one of them is still acting on a warning. */
  stopStragglers(delayMs: number): Promise<boolean> {
    this.#stragglersTermAt = performance.now() + delayMs;
    return this.stop(this.#warned.size > 0 ? Infinity : delayMs);
  }

  /** TERM after the delay, the grace period, then KILL. Resolves when all are gone, to whether any was found. */
  stop(delayMs = 0): Promise<boolean> {
    this.#termAt = Math.min(this.#termAt, performance.now() + delayMs);
    this.#pauseMs = SHORTEST_PAUSE_MS;
    this.#wake?.();
    return (this.#stopped ??= this.#watch());
  }

  /** Most of them are not children of this process, so there is no event to wait for. */
  async #watch(): Promise<boolean> {
    for (let foundAny = false; ;) {
      const table = await this.#scanner.next();
      const { living, mayBeMore } = this.#find(table);
      if (living.length === 0 && !mayBeMore && this.#child === undefined) return foundAny;
      foundAny ||= living.length > 0;
      const now = performance.now();
      if (!living.some(({ pid }) => this.#warned.has(pid)))
        this.#termAt = Math.min(this.#termAt, this.#stragglersTermAt);
      if (!this.#hasHadTerm && now >= this.#termAt) {
        if (this.#owner.hasTerminal) this.#signal(living, 'SIGHUP');
        // A suspended process would not see TERM.
        this.#signal(living, 'SIGTERM', 'SIGCONT');
        this.#hasHadTerm = true;
        this.#killAt = Math.min(this.#killAt, now + this.#owner.graceMs);
      } else if (now >= this.#killAt) this.#signal(living, 'SIGKILL');
      await this.#pause();
    }
  }

  /** Pauses end on multiples of their length, so that the tasks that are stopping ask for the same scan. */
  #pause(): Promise<void> {
    const now = performance.now();
    const untilSignalMs = (this.#hasHadTerm ? this.#killAt : this.#termAt) - now;
    const pauseMs = Math.min(this.#pauseMs - (now % this.#pauseMs), untilSignalMs > 0 ? untilSignalMs : Infinity);
    this.#pauseMs = pauseMs === untilSignalMs ? SHORTEST_PAUSE_MS : Math.min(this.#pauseMs * 2, LONGEST_PAUSE_MS);
    return new Promise((resolve) => {
      this.#wake = resolve;
      setTimeout(resolve, pauseMs);
    });
  }

  #find(table: ProcessTable): { living: ProcessEntry[]; mayBeMore: boolean } {
    try {
      return this.#search(table);
    } catch {
      // Without a free descriptor nothing can be read, which does not show that the processes are gone.
      return { living: [], mayBeMore: true };
    }
  }

  #search(table: ProcessTable): { living: ProcessEntry[]; mayBeMore: boolean } {
    const isOwners = ({ pid }: ProcessEntry): boolean => userOf(pid) === this.#owner.uid;
    const candidates = new Set([...this.#sessions].flatMap((session) => table.inSession(session)));
    const living: ProcessEntry[] = [];
    const dead = new Set<number>();
    for (const entry of table.withTag(this.tag)) {
      // Anyone can copy a tag.
      const user = userOf(entry.pid);
      if (user === this.#owner.uid || user === undefined) candidates.add(entry);
    }
    for (const { pid, birth } of candidates) {
      const entry = readProcess(pid);
      if (entry?.birth !== birth || entry.isZombie) dead.add(pid);
      else if (!this.#isForeign || isOwners(entry)) {
        living.push(entry);
        for (const child of table.childrenOf(pid)) candidates.add(child);
        if (entry.session > 1) for (const peer of table.inSession(entry.session)) candidates.add(peer);
      }
    }
    // A process that has just died may have forked after the scan.
    const mayBeMore = !table.isComplete || [...dead].some((pid) => !this.#dead.has(pid));
    this.#dead = dead;
    // The number of an empty session may be given to a stranger.
    if (!mayBeMore) this.#sessions.clear();
    for (const { session } of living) this.addSession(session);
    if (this.#child !== undefined) this.addSession(this.#child);
    return { living, mayBeMore };
  }

  /** A signal to a group also reaches a process that is being forked. Root cannot use that without reaching other users. */
  #signal(living: readonly ProcessEntry[], ...names: NodeJS.Signals[]): void {
    const targets = new Set(living.map(({ pid, group }) => (this.#isForeign || group <= 1 ? pid : -group)));
    if (this.#child !== undefined) targets.add(-this.#child);
    for (const name of names) for (const target of targets) signal(target, name);
  }
}

/** Stops a task of this boot whose parent is gone. Resolves to whether any of its processes was left. */
export async function stopOrphans(
  order: RunOrder,
  leader: Leader | undefined,
  scanner: ProcessScanner,
): Promise<boolean> {
  const tree = new ProcessTree({ id: order.id, uid: order.user.uid, graceMs: order.launch.graceMs }, scanner);
  if (leader && (await isStillItsSession(leader, order, scanner))) tree.addSession(leader.pid);
  return tree.stop();
}

/** The leader's pid may have passed to a stranger, who must never be signalled. */
async function isStillItsSession(leader: Leader, { marks }: RunOrder, scanner: ProcessScanner): Promise<boolean> {
  const holder = findProcess(leader.pid);
  if (holder) return holder.birth === leader.birth;
  // A session without its leader is the task's remains, or those of a stranger who had the number in between.
  return (await scanner.next()).inSession(leader.pid).some(({ pid }) => {
    const environment = environmentOf(pid);
    return marks.every((mark) => environment.includes(mark));
  });
}
