// Finds Allot's own runs and allocations, by YARN's ids or by their own.
import type { OwnedAllocation } from '../../../history/timeline/allocations.js';
import { APPLICATION, ATTEMPT, CONTAINER, parseId, type YarnId } from '../../../history/timeline/ids.js';
import type { HoldingRun, RunQuery } from '../../../history/timeline/runs.js';
import type { Archive } from './archive.js';

export type RunFilter = Omit<RunQuery, 'limit'>;

/** The last submitted first. */
export function eachRun(archive: Archive, filter: RunFilter): AsyncIterable<HoldingRun> {
  return archive.each((from, limit) => archive.readJobs('pageRuns', { ...filter, from, limit }), filter.from);
}

type From = Pick<OwnedAllocation, 'startedAt' | 'run' | 'number'>;

/** The last recorded first. */
export function eachAllocation(archive: Archive, run: number, first?: From): AsyncIterable<OwnedAllocation> {
  const readPage = (from: From | undefined, limit: number) => archive.readJobs('pageAllocations', { run, from, limit });
  return archive.each<OwnedAllocation, From>(readPage, first);
}

/** An application's own id stands for its latest run, and for that run's one attempt. */
export async function findRun(
  archive: Archive,
  id: string,
  type: typeof APPLICATION | typeof ATTEMPT = APPLICATION,
): Promise<HoldingRun | undefined> {
  const own = ownId(archive, id);
  if (own !== undefined && (own.type !== type || (type === ATTEMPT && own.attempt !== 1))) return undefined;
  const run = own?.application ?? (await archive.readJobs('findJob', { id, namespaces: undefined }))?.run.id;
  return run === undefined ? undefined : (await archive.readJobs('pageRuns', { id: run, limit: 1 })).items[0];
}

/** An allocation's key stands for the latest that has had it, within `run` if that is given. */
export async function findAllocation(archive: Archive, id: string, run?: number): Promise<OwnedAllocation | undefined> {
  const own = ownId(archive, id);
  if (own === undefined) {
    if (parseId(id) !== undefined) return undefined;
    return (await archive.readJobs('pageAllocations', { run, key: id, limit: 1 })).items[0];
  }
  if (own.type !== CONTAINER || own.attempt !== 1 || (run ?? own.application) !== own.application) return undefined;
  const wanted = { run: own.application, number: own.container, limit: 1 };
  return (await archive.readJobs('pageAllocations', wanted)).items[0];
}

export function ownId({ cluster }: Archive, text: string): YarnId | undefined {
  const id = parseId(text);
  return id?.cluster === cluster ? id : undefined;
}
