// The records that wait to be spooled, which takes a moment unless the disk fails. The news of one run or allocation is merged, and so counts once.
import type { Batch, ConfigurationChange, NodeChange, RunUpdate } from '../../history/model.js';
import type { Outbox, RunEntry } from './run-entry.js';

export class RecordBuffer implements Outbox {
  isRestoring = true;
  size = 0;
  /** How many have been dropped. */
  lost = 0;
  capacity: number;
  readonly now: () => number;
  resumedAt: number | undefined;
  readonly #onNews: () => void;
  readonly #runs = new Set<RunEntry>();
  readonly #nodes: NodeChange[] = [];
  readonly #configurations: ConfigurationChange[] = [];

  constructor(capacity: number, now: () => number, onNews: () => void) {
    this.now = now;
    this.capacity = capacity;
    this.#onNews = onNews;
  }

  /** Says that this server has taken up its work, so that the time from now on is no outage. */
  resume(): void {
    this.resumedAt ??= this.now();
  }

  admit(): boolean {
    const hasRoom = this.size < this.capacity;
    if (hasRoom) this.size++;
    else this.lost++;
    this.#onNews();
    return hasRoom;
  }

  post(entry: RunEntry): void {
    this.#runs.add(entry);
  }

  addNode(change: NodeChange): void {
    if (this.admit()) this.#nodes.push(change);
  }

  addConfiguration(change: ConfigurationChange): void {
    if (this.admit()) this.#configurations.push(change);
  }

  /** About `most` records. Those of one run keep their order, and so do the runs. */
  take(most: number): Batch {
    const configurations = this.#configurations.splice(0, 1);
    const nodes = this.#nodes.splice(0, most);
    const runs: RunUpdate[] = [];
    let taken = configurations.length + nodes.length;
    for (const entry of this.#runs) {
      if (taken >= most) break;
      const { update, isAll } = entry.take(most - taken);
      runs.push(update);
      taken += update.allocations.length + Number(isAll);
      if (isAll) this.#runs.delete(entry);
    }
    this.size -= taken;
    return { runs, nodes, configurations };
  }
}
