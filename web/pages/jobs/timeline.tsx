import { Button, Stack, Text } from '@mantine/core';
import type { CSSProperties, ReactNode } from 'react';
import { useGrowingList } from '../../api/queries';
import type { JobDetail, RecordedAllocation, RecordedJobDetail } from '../../api/types';
import { Panel } from '../../parts/layout';
import { NodeLink } from '../../parts/links';
import { FILLS, Legend } from '../../parts/meter';
import { Rows, type Column } from '../../parts/rows';
import { Loaded, type Tone } from '../../parts/states';
import { Elapsed, useClock } from '../../parts/time';
import {
  capitalized,
  count,
  describeChange,
  describeLongestWait,
  describePreemptor,
  describeWait,
  exactTimeOf,
  sizeOf,
  timeOf,
} from '../../parts/words';
import { JobState, stateName, toneOf } from './job-state';

/** The log and the events are below them, and must stay within reach. */
const ALLOCATIONS_AT_ONCE = 16;
const CHANGES_SHOWN = 10;

type Known = JobDetail | RecordedJobDetail;

interface Step {
  readonly name: string;
  readonly at: number;
  readonly tone: Tone;
  readonly note?: string;
}

function stepsOf(
  { submittedAt, startedAt, endedAt, state, message, changes }: Known,
  record: RecordedJobDetail | undefined,
): Step[] {
  const steps: Step[] = [{ name: 'Submitted', at: submittedAt, tone: 'plain' }];
  if (startedAt !== null) steps.push({ name: 'Started', at: startedAt, tone: 'info' });
  for (const { at, ...preemptor } of record?.latestPreemptions.toReversed() ?? []) {
    const note = describePreemptor(preemptor);
    // The members of a gang go together.
    const isRepeat = steps.at(-1)?.note === note && (at ?? 0) - (steps.at(-1)?.at ?? 0) < 60_000;
    if (at !== null && !isRepeat) steps.push({ name: 'Preempted', at, tone: 'warn', note });
  }
  for (const change of changes.slice(-CHANGES_SHOWN)) {
    steps.push({ name: capitalized(describeChange(change)), at: change.at, tone: 'plain' });
  }
  steps.sort((a, b) => a.at - b.at);
  if (endedAt !== null)
    steps.push({ name: stateName(state), at: endedAt, tone: toneOf(state), note: message ?? undefined });
  return steps;
}

export function TimelinePanel({
  job,
  record,
}: {
  readonly job: Known;
  readonly record: RecordedJobDetail | undefined;
}): ReactNode {
  return (
    <Panel title="Timeline">
      <ol className="steps">
        {stepsOf(job, record).map(({ name, at, tone, note }, index) => (
          <li key={index} data-tone={tone}>
            <span>
              <Text span fw={500}>
                {name}
              </Text>{' '}
              <span className="muted">{note}</span>
            </span>
            <span className="muted figure" title={exactTimeOf(at)}>
              {timeOf(at)}
            </span>
          </li>
        ))}
        {job.endedAt === null && (
          <li data-tone={toneOf(job.state)} data-open>
            <Text span fw={500}>
              {stateName(job.state)}
            </Text>
            <span className="muted">now</span>
          </li>
        )}
      </ol>
      {record && <Waits record={record} />}
      {record && record.allocations > 0 && <Allocations record={record} />}
    </Panel>
  );
}

function Waits({ record }: { readonly record: RecordedJobDetail }): ReactNode {
  const longest = describeLongestWait(record);
  return (
    <Text c="dimmed" mt="sm">
      It {record.endedAt === null && 'has '}waited {describeWait(record)}.
      {longest !== null && ` The task that waited longest waited ${longest}.`}
    </Text>
  );
}

function Span({ of, record }: { readonly of: RecordedAllocation; readonly record: RecordedJobDetail }): ReactNode {
  const end = useClock((now) => record.endedAt ?? now);
  const shareOf = (milliseconds: number): string => `${(100 * milliseconds) / Math.max(1, end - record.submittedAt)}%`;
  const part = (from: number, to: number, background: string): CSSProperties => ({
    position: 'absolute',
    insetBlock: 0,
    left: shareOf(from - record.submittedAt),
    width: shareOf(to - from),
    background,
  });
  return (
    <div
      className="meter"
      style={{ overflow: 'hidden' }}
      role="img"
      aria-label={`Asked for ${timeOf(of.askedAt)}, started ${timeOf(of.startedAt)}`}
    >
      <div style={part(of.askedAt, of.firstStartedAt, FILLS.pending)} />
      <div
        className="meter-part"
        style={part(of.startedAt, of.endedAt ?? end, of.isPlaceholder ? FILLS.foreign : FILLS.used)}
      />
    </div>
  );
}

function Allocations({ record }: { readonly record: RecordedJobDetail }): ReactNode {
  const allocations = useGrowingList<RecordedAllocation>(['history', 'jobs', record.id, 'allocations'], {
    query: { run: record.run, limit: ALLOCATIONS_AT_ONCE },
    everyMs: 2000,
  });
  const columns: Column<RecordedAllocation>[] = [
    {
      name: 'Task',
      cell: ({ task, attempt, isPlaceholder, resources }) => (
        <>
          {isPlaceholder ? 'Placeholder' : /^\d+$/.test(task ?? '') ? `Task ${task ?? ''}` : (task ?? 'A task')}
          {attempt > 1 && `, attempt ${attempt}`}
          <small>{sizeOf(resources)}</small>
        </>
      ),
    },
    { name: 'Node', width: 130, spare: 2, cell: ({ node }) => <NodeLink id={node} /> },
    { name: 'From submission on', spare: 1, cell: (allocation) => <Span of={allocation} record={record} /> },
    {
      name: 'Ran',
      width: 84,
      isNumeric: true,
      spare: 3,
      cell: ({ startedAt, endedAt }) => <Elapsed since={startedAt} until={endedAt} />,
    },
    { name: 'State', width: 116, cell: ({ outcome }) => <JobState state={outcome ?? 'running'} /> },
  ];
  return (
    <Loaded from={allocations} height={80}>
      {(rows) => (
        <>
          <Stack mt="md" mb={4}>
            <Legend
              of={[
                ['Waiting', FILLS.pending],
                ['Running', FILLS.used],
              ]}
            />
          </Stack>
          <Rows
            name="Allocations"
            rows={rows}
            columns={columns}
            keyOf={({ number }) => String(number)}
            rowHeight={52}
          />
          {allocations.loadMore && (
            <Button mt="xs" size="compact-sm" variant="default" onClick={allocations.loadMore}>
              Show more of {count(record.allocations, 'allocation')}
            </Button>
          )}
        </>
      )}
    </Loaded>
  );
}
