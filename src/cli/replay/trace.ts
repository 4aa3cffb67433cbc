// What the readers of both kinds of trace share.
import { Tallies } from '../../replay/tallies.js';
import { REPLAY_LIMITS, type Job, type NodeChange, type Workload } from '../../replay/workload.js';
import { Failure } from '../failure.js';
import { BadRow } from './rows.js';

/** Ten years, past which a length is a mistake. */
export const LONGEST_DAYS = 3650;
export const UNKNOWN_USER = 'nobody';

export interface Source extends Omit<Workload, 'nodes'> {
  /** Undefined if the file does not say what its jobs ran on. */
  readonly nodes: readonly NodeChange[] | undefined;
  /** Turns the nodes that the user gives into those that its jobs are written for. */
  readonly adaptNodes?: (nodes: readonly NodeChange[]) => readonly NodeChange[];
}

export class TraceRows {
  readonly #path: string;
  readonly #jobs = new Map<string, Job>();
  readonly #skipped = new Tallies();

  constructor(path: string) {
    this.#path = path;
  }

  find(id: string): Job | undefined {
    return this.#jobs.get(id);
  }

  /** `read` throws a `BadRow` to have the row skipped. */
  add(line: number, read: () => Job): void {
    try {
      const job = read();
      const { id } = job.application;
      if (this.#jobs.has(id)) throw new BadRow('an earlier row has the same job id', id);
      this.#jobs.set(id, job);
    } catch (error) {
      if (!(error instanceof BadRow)) throw error;
      this.#skipped.add(error.message, error.placeAt(line));
    }
    if (this.#jobs.size > REPLAY_LIMITS.jobs) {
      throw new Failure(`${this.#path} has more than ${REPLAY_LIMITS.jobs.toLocaleString('en')} jobs; split it`);
    }
  }

  toSource(nodes: Source['nodes'], notes: readonly string[]): Source {
    const jobs = [...this.#jobs.values()].sort((a, b) => a.arrivesAt - b.arrivesAt);
    return { jobs, nodes, isTrace: true, skipped: this.#skipped.toList(), notes };
  }
}

/** No configuration can name a user, a group or a limit by a bare number. */
export function named(kind: 'user' | 'group' | 'queue', text: string): string {
  return /^\d+$/.test(text) ? `${kind}${text}` : text;
}
