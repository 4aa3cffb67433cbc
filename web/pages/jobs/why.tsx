// The server words every reason. This lays them out, for a job that waits and for one that is only tried.
import { Group, Stack, Text, Title } from '@mantine/core';
import { IconBulb, IconClock } from '@tabler/icons-react';
import type { ReactNode } from 'react';
import type { Explanation } from '../../api/types';
import { JobLink, NodeLink, QueueLink } from '../../parts/links';
import { FILLS, Legend, Meter } from '../../parts/meter';
import { Notice, Prose, Tag } from '../../parts/states';
import { capitalized, figureOf, partOf, sentenceOf, timeOf, titleOf } from '../../parts/words';

type Report = Pick<Explanation, 'waiting' | 'notes'>;
type Obstacle = Report['waiting'][number]['obstacles'][number];

/** The message without the time, which the headline gives. */
function withoutSummary({ summary, message }: { readonly summary: string; readonly message: string }): string {
  return sentenceOf(message.split(`${summary}, `)[1] ?? message);
}

export function StartNotice({ start }: { readonly start: NonNullable<Explanation['start']> }): ReactNode {
  const { kind, at, job, summary, likely } = start;
  const headline = kind === 'expected' ? summary : kind === 'never' ? 'never' : 'not known';
  return (
    <div className="notice" data-tone={kind === 'never' ? 'bad' : at !== null || likely ? 'info' : 'plain'}>
      <IconClock size={18} aria-hidden />
      <div>
        {likely && likely.summary !== summary && (
          <>
            <Text fw={600}>
              Likely start: {likely.summary} ({timeOf(likely.at)})
            </Text>
            <Text mb="xs">{withoutSummary(likely)}</Text>
          </>
        )}
        <Text fw={600}>
          Expected start: {headline}
          {at !== null && ` (${timeOf(at)})`}
        </Text>
        <Text>
          {withoutSummary(start)} {job !== null && <JobLink id={job}>Open job {job}</JobLink>}
        </Text>
      </div>
    </div>
  );
}

export function Obstacles({ report, children }: { readonly report: Report; readonly children?: ReactNode }): ReactNode {
  return (
    <Stack gap="sm">
      {children}
      {report.waiting.map(({ message, obstacles, preemption }, index) => (
        <Stack key={index} gap="sm">
          <Text>{sentenceOf(message)}</Text>
          {obstacles.map((obstacle, rank) => (
            <InTheWay
              key={rank}
              obstacle={obstacle}
              isDecisive={rank === 0 && obstacles.length > 1}
              isSecondary={rank > 0}
            />
          ))}
          {preemption && (
            <Text c="dimmed">
              <Prose text={preemption.message} />
            </Text>
          )}
        </Stack>
      ))}
      {report.notes.length > 0 && <Text c="dimmed">{report.notes.map(sentenceOf).join(' ')}</Text>}
    </Stack>
  );
}

/** Makes a link of the first `job ID` in a line that is about one of these jobs. */
function Linked({ text, jobs }: { readonly text: string; readonly jobs: readonly string[] }): ReactNode {
  const id = jobs.find((each) => text.startsWith(`job ${each} `));
  if (id === undefined) return capitalized(text);
  return (
    <>
      <JobLink id={id} />
      {text.slice(`job ${id}`.length)}
    </>
  );
}

interface InTheWayProps {
  readonly obstacle: Obstacle;
  readonly isDecisive: boolean;
  readonly isSecondary: boolean;
}

function InTheWay({ obstacle, isDecisive, isSecondary }: InTheWayProps): ReactNode {
  const { message, permanent, details, remedy, shortages = [], holders, after = [], limit, node } = obstacle;
  const jobs = [...(holders?.largest.map(({ job }) => job) ?? []), ...after];
  return (
    <Stack className="obstacle" gap="xs">
      <Group justify="space-between" gap="xs" align="flex-start">
        <Title order={3} flex="1 1 14rem">
          {capitalized(message)}
        </Title>
        {permanent ? <Tag tone="bad">Can never run as asked</Tag> : isDecisive && <Tag tone="warn">Decisive</Tag>}
      </Group>
      {shortages.map(({ resource, used, needed, limit: most, missing }) => (
        <Stack key={resource} gap={6}>
          <Meter parts={{ used, pending: needed }} whole={Math.max(most, used + needed)} mark={most} />
          <Legend
            of={[
              [`${titleOf(resource)}: ${partOf(resource, used, most)} in use`, FILLS.used],
              [`${figureOf(resource, needed)} needed, ${figureOf(resource, missing)} short`, FILLS.pending],
              [limit ? 'Limit' : 'Capacity', 'mark'],
            ]}
          />
        </Stack>
      ))}
      {details.length > 0 && (
        <ul className="details">
          {' '}
          {details.map((text, index) => (
            <li key={index}>
              {' '}
              <Linked text={text} jobs={jobs} />{' '}
            </li>
          ))}{' '}
        </ul>
      )}
      <Notice tone={isSecondary ? 'plain' : 'info'} icon={IconBulb} title="To unblock:">
        {' '}
        <Prose text={remedy} /> {limit && <QueueLink path={limit.queue}>Open {limit.queue}</QueueLink>}{' '}
        {node !== undefined && <NodeLink id={node}>Open {node}</NodeLink>}
      </Notice>
    </Stack>
  );
}
