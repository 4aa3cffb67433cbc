// How long runs have run, for a back end that has forgotten some of their tasks.
import { sql } from 'kysely';
import { jobIdOf, type RecordedRunning } from '../model.js';
import { fetchAll } from '../store/bulk.js';
import type { Store } from '../store/open.js';

export interface RunKey {
  readonly application: string;
  readonly namespace: string;
  /** Tells the run from others with its id. */
  readonly submittedAt: number;
}

const COLUMNS = [
  'application',
  'namespace',
  'started_at',
  'ended_at',
  'ran_ms',
  'running_since',
  'latest_end',
] as const;

/** By job id. Those that never started are left out. */
export async function findRunningTimes(store: Store, runs: readonly RunKey[]): Promise<Map<string, RecordedRunning>> {
  const keys = runs.map(({ application, namespace, submittedAt }) => ({
    application,
    namespace,
    submitted_at: submittedAt,
  }));
  const found = new Map<string, RecordedRunning>();
  for (const row of await fetchAll(store, 'runs', keys, sql`true`, COLUMNS)) {
    const latestEnd = JSON.parse(row.latest_end ?? 'null') as { at: number } | null;
    const until = row.running_since ?? row.ended_at ?? latestEnd?.at;
    if (row.started_at === null || until === undefined) continue;
    found.set(jobIdOf(row.application, row.namespace), { startedAt: row.started_at, ranMs: row.ran_ms, until });
  }
  return found;
}
