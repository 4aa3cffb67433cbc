// Fair share and predictions of run times go by what ran before a period too, as they do after a restart.
import type { Configuration } from '../../config/index.js';
import { Engine } from '../../engine/index.js';
import { partitionFor } from '../cluster.js';
import type { Workload } from '../workload.js';

export interface PastQuery {
  readonly until: number;
  readonly halfLifeMs: number;
}

/** What to ask the history for, as `Workload.pastUsage`. */
export function pastQueriesOf({ jobs }: Pick<Workload, 'jobs'>, configurations: readonly Configuration[]): PastQuery[] {
  const halfLivesMs = configurations.flatMap((configuration) => {
    const engine = new Engine(configuration);
    return engine.restoreShares(partitionFor(engine))?.halfLivesMs ?? [];
  });
  return Array.from(new Set(halfLivesMs), (halfLifeMs) => ({ until: jobs[0]?.arrivesAt ?? 0, halfLifeMs }));
}

export function restorePast(engine: Engine, { pastUsage = [], pastRuns = [] }: Workload): void {
  engine.restoreRunTimes(pastRuns, partitionFor(engine));
  const restoration = engine.restoreShares(partitionFor(engine));
  for (const usage of pastUsage) restoration?.add(usage);
}
