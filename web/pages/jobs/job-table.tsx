import { useMemo, type ReactNode } from 'react';
import { hasCode } from '../../api/client';
import { useGrowingList, useServer, type GrowingList } from '../../api/queries';
import type { FoundJob, JobSummary } from '../../api/types';
import { JobLink, QueueLink } from '../../parts/links';
import { Rows, type Column, type Sorting } from '../../parts/rows';
import { When } from '../../parts/time';
import { capitalized, count, figureOf, sizeOf, waitOf } from '../../parts/words';
import { JobState, taskCount, type AnyState } from './job-state';

export type JobRow = Omit<FoundJob, 'run' | 'state' | 'used'> & {
  readonly run?: number;
  readonly state: AnyState;
};

interface JobFilter {
  readonly text?: string;
  readonly state?: readonly FoundJob['state'][];
  readonly user?: string;
  readonly queue?: string;
  readonly sort?: string;
  readonly order?: 'asc' | 'desc';
  readonly limit?: number;
}

/** From the history, which has all jobs. Without it, those that the back end holds, newest first. */
export function useJobs(filter: JobFilter): GrowingList<JobRow> & { readonly isSearchable: boolean } {
  const hasHistory = useServer().data?.can.readHistory === true;
  const found = useGrowingList<FoundJob>(['search', 'jobs'], {
    query: { ...filter },
    everyMs: 1500,
    enabled: hasHistory,
  });
  const isSearchable = hasHistory && !hasCode(found.error, 'unavailable');

  const { user, queue, limit } = filter;
  const state = filter.state?.map((each) => (each === 'rejected' ? 'failed' : each));
  const listed = useGrowingList<JobSummary>(['jobs'], { query: { state, user, queue, limit }, enabled: !isSearchable });
  const rows = useMemo(() => listed.data?.map((job) => ({ ...job, tasks: taskCount(job) })), [listed.data]);
  return isSearchable ? { ...found, isSearchable } : { ...listed, data: rows, isSearchable };
}

const COLUMNS: readonly Column<JobRow>[] = [
  {
    name: 'Job',
    sortKey: 'name',
    cell: ({ id, run, name, endedAt, resources, gpuMemoryBytes, tasks }) => (
      <>
        <JobLink id={id} name={name} run={endedAt === null ? undefined : run} />
        <small>
          {[
            name !== null && name !== id && `#${id}`,
            resources && (tasks > 1 ? `${count(tasks, 'task')} of ` : '') + sizeOf(resources),
            gpuMemoryBytes && `${figureOf('memory', gpuMemoryBytes)} of GPU memory`,
          ]
            .filter(Boolean)
            .join(' · ')}
        </small>
      </>
    ),
  },
  {
    name: 'State',
    cell: ({ state, heldBy, reason, message, exitCode }) => (
      <>
        <JobState state={state} heldBy={heldBy} />
        <small>
          {capitalized(reason ?? message ?? (state === 'failed' && exitCode ? `exit code ${exitCode}` : ''))}
        </small>
      </>
    ),
  },
  { name: 'User', sortKey: 'user', width: 112, spare: 2, cell: ({ user }) => user },
  { name: 'Queue', sortKey: 'queue', width: 190, spare: 4, cell: ({ queue }) => queue && <QueueLink path={queue} /> },
  {
    name: 'Waited',
    sortKey: 'waited',
    width: 88,
    isNumeric: true,
    spare: 3,
    cell: ({ waitedMs }) => waitOf(waitedMs),
  },
  {
    name: 'Ran',
    sortKey: 'ran',
    width: 88,
    isNumeric: true,
    spare: 5,
    cell: ({ startedAt, ranMs }) => (startedAt === null ? <span className="muted">–</span> : waitOf(ranMs)),
  },
  {
    name: 'Submitted',
    sortKey: 'submitted',
    width: 128,
    isNumeric: true,
    spare: 1,
    cell: ({ submittedAt }) => <When at={submittedAt} />,
  },
];

export function JobTable({
  jobs,
  ...rest
}: {
  readonly jobs: readonly JobRow[];
  readonly sorting?: Sorting;
  readonly loadMore?: () => void;
}): ReactNode {
  return (
    <Rows
      name="Jobs"
      rows={jobs}
      columns={COLUMNS}
      keyOf={({ id, run }) => `${id} ${run ?? ''}`}
      rowHeight={56}
      {...rest}
    />
  );
}
