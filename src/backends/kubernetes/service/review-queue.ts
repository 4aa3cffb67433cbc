import fastq from 'fastq';
import { Refusal } from '../../../runtime/callers.js';

export interface QueueLimits {
  readonly atOnce: number;
  /** These count what runs and what waits. */
  readonly perClient: number;
  readonly inAll: number;
}

/** Runs a few actions at a time, in order of arrival. No one client can fill it. */
export class ReviewQueue {
  readonly #limits: QueueLimits;
  readonly #queue: fastq.queueAsPromised<() => Promise<unknown>, unknown>;
  readonly #counts = new Map<string, number>();
  #size = 0;

  constructor(limits: QueueLimits) {
    this.#limits = limits;
    this.#queue = fastq.promise((action) => action(), limits.atOnce);
  }

  async run<Result>(client: string, action: () => Promise<Result>): Promise<Result> {
    const { perClient, inAll } = this.#limits;
    if (this.#size >= inAll || (this.#counts.get(client) ?? 0) >= perClient) {
      throw new Refusal('too-many-requests', 'Too many tokens and rights are waiting to be checked; try again shortly');
    }
    this.#count(client, 1);
    try {
      return (await this.#queue.push(action)) as Result;
    } finally {
      this.#count(client, -1);
    }
  }

  #count(client: string, change: number): void {
    const count = (this.#counts.get(client) ?? 0) + change;
    if (count === 0) this.#counts.delete(client);
    else this.#counts.set(client, count);
    this.#size += change;
  }
}
