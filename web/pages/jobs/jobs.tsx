import { Button, Group, NativeSelect } from '@mantine/core';
import { IconListDetails, IconSearch } from '@tabler/icons-react';
import type { ReactNode } from 'react';
import { useServer } from '../../api/queries';
import type { FoundJob } from '../../api/types';
import { Search, Suggesting } from '../../parts/controls';
import { Page, Panel } from '../../parts/layout';
import { Empty, Loaded, Notice } from '../../parts/states';
import { oneOf, useSorting, useView } from '../../parts/view';
import { useQueuePaths } from '../queues/paths';
import { stateName } from './job-state';
import { JobTable, useJobs } from './job-table';
import { SubmitButton } from './submit-button';

const STATES: readonly FoundJob['state'][] = [
  'waiting',
  'running',
  'succeeded',
  'failed',
  'cancelled',
  'timed-out',
  'preempted',
  'lost',
  'rejected',
];
/** An array that runs can have tasks that wait, so a search for those needs both states. */
const LIVE = { value: 'live', label: 'Not ended' } as const;

export function JobsPage(): ReactNode {
  const server = useServer().data;
  const [{ search, user, queue, ...view }, change] = useView();
  const state = oneOf(view.state, [LIVE.value, ...STATES]);
  const sorting = useSorting(['submitted', 'name', 'user', 'queue', 'waited', 'ran'], ['name', 'user', 'queue']);
  const jobs = useJobs({
    text: search,
    state: state === LIVE.value ? ['waiting', 'running'] : state && [state],
    user,
    queue,
    sort: sorting.key,
    order: sorting.isDescending ? 'desc' : 'asc',
  });
  const queues = useQueuePaths();
  const users = [server?.user ?? '', ...(jobs.data ?? []).map((job) => job.user)];

  const none =
    (search ?? state ?? user ?? queue) ? (
      <Empty
        icon={IconSearch}
        title="No job matches"
        action={
          <Button variant="default" onClick={() => change({ search: '', state: '', user: '', queue: '' })}>
            Clear the filters
          </Button>
        }
      >
        Each word of a search must be part of the id, name, user or queue.
      </Empty>
    ) : (
      <Empty icon={IconListDetails} title="No jobs yet">
        {server?.can.submit ? (
          <>
            Submit one here, or from a terminal with <code>allot submit -- COMMAND</code>.
          </>
        ) : (
          'Pods that Allot schedules appear here, in the namespaces that you may see.'
        )}
      </Empty>
    );

  return (
    <Page title="Jobs" about="Those that wait, run and have ended." actions={<SubmitButton />}>
      <Group gap="xs">
        {jobs.isSearchable && (
          <Search name="Search jobs" value={search} onChange={(text) => change({ search: text })} />
        )}
        <NativeSelect
          aria-label="State"
          flex="1 1 7rem"
          maw="12rem"
          data={[
            { value: '', label: 'Any state' },
            LIVE,
            ...STATES.map((value) => ({ value, label: stateName(value) })),
          ]}
          value={state ?? ''}
          onChange={({ target }) => change({ state: target.value })}
        />
        <Suggesting name="User" value={user} suggestions={users} onChange={(chosen) => change({ user: chosen })} />
        <Suggesting name="Queue" value={queue} suggestions={queues} onChange={(chosen) => change({ queue: chosen })} />
      </Group>
      {!jobs.isSearchable && (
        <Notice tone="plain" title="The history cannot be read.">
          These are the jobs that the server holds now, newest first. Searching and sorting need the history.
        </Notice>
      )}
      <Panel isStale={jobs.isPlaceholderData}>
        <Loaded from={jobs} height={320}>
          {(rows) =>
            rows.length === 0 ? (
              none
            ) : (
              <JobTable jobs={rows} sorting={jobs.isSearchable ? sorting : undefined} loadMore={jobs.loadMore} />
            )
          }
        </Loaded>
      </Panel>
    </Page>
  );
}
