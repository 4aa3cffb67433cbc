// Tells a task that finished from one that answered the machine's shutdown by exiting with 0. No parent can see that a
// child was sent TERM. But a shutdown sends it to every process, so the sign is that the supervisor gets it at about that time.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Leader, TaskExit } from './launcher.js';
import { findProcess } from './processes.js';

/** How far apart a shutdown may send TERM to two processes. */
const SPREAD_MS = 1000;
/** How long a task may then take to save its work. By default, systemd allows 90 seconds. */
const LONGEST_CLEANUP_MS = 5 * 60_000;
/** A shell that does not handle TERM can still exit with 0 if its child gets TERM first, which is far less likely. */
const SHARE_WITHOUT_HANDLER = 0.05;
/** A shorter wait would catch nothing, and slow an array of tiny tasks on a busy machine. */
const SHORTEST_WAIT_MS = 10;

export class ShutdownWatch {
  readonly #startedAt = performance.now();
  #term: { at: number; survivesTerm: boolean } | undefined;

  /** The handler is looked up now as well, since Python removes its handlers before it exits. */
  parentGotTerm(leader: Leader | undefined): void {
    this.#term = { at: performance.now(), survivesTerm: (leader && findProcess(leader.pid))?.survivesTerm ?? false };
  }

  /** The task may have got TERM first, so this waits for the supervisor's. It waits less after a short task, to keep arrays fast. */
  async endedTask({ survivesTerm, lingeredMs }: TaskExit): Promise<boolean> {
    const exitedAt = performance.now() - lingeredMs;
    const ranMs = exitedAt - this.#startedAt;
    const waitMs = Math.min(SPREAD_MS, ranMs * (survivesTerm ? 1 : SHARE_WITHOUT_HANDLER)) - lingeredMs;
    if (waitMs >= SHORTEST_WAIT_MS) await sleep(waitMs);
    if (!this.#term) return false;
    return exitedAt - this.#term.at < (survivesTerm || this.#term.survivesTerm ? LONGEST_CLEANUP_MS : SPREAD_MS);
  }
}
