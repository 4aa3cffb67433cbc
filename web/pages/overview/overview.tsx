import { Group, Stack, Text } from '@mantine/core';
import { IconAlertTriangle, IconCircleCheck, IconCircleX, IconHandOff, IconHourglassEmpty } from '@tabler/icons-react';
import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { useAnswer, useServer } from '../../api/queries';
import type { FoundJob, Overview, Page as PageOf, Preemption } from '../../api/types';
import { colorAt } from '../../parts/chart';
import { Columns, Figure, Page, Panel } from '../../parts/layout';
import { JobLink } from '../../parts/links';
import { LoadPanel } from '../../parts/load';
import { Meter } from '../../parts/meter';
import { ByModel } from '../../parts/models';
import { Empty, Loaded, Notice, Prose } from '../../parts/states';
import { When } from '../../parts/time';
import {
  amountIn,
  capitalized,
  count,
  describePreemptor,
  figureOf,
  numberOf,
  partOf,
  percentOf,
  resourcesIn,
  sentenceOf,
  spanOf,
  titleOf,
  waitOf,
} from '../../parts/words';
import { SubmitButton } from '../jobs/submit-button';
import { WaitingByReason } from './waiting';

const LISTED = 5;
const CHECKS = {
  ok: ['good', IconCircleCheck, 'Fine'],
  warning: ['warn', IconAlertTriangle, 'Warning'],
  failing: ['bad', IconCircleX, 'Failing'],
} as const;

export function OverviewPage(): ReactNode {
  const overview = useAnswer<Overview>(['overview'], { everyMs: 2000 });
  const hasHistory = useServer().data?.can.readHistory;
  const { data } = overview;
  const about =
    data &&
    `${count(data.nodes, 'node')}${data.drainedNodes > 0 ? `, ${numberOf(data.drainedNodes)} of them drained` : ''}`;
  return (
    <Page title="Overview" about={about ?? '\u00a0'} actions={<SubmitButton />}>
      <Loaded from={overview} height={130}>
        {(now) => <Present now={now} />}
      </Loaded>
      <Columns least={28}>
        <LoadPanel
          title="Use over time"
          chartOf={(points) => ({
            format: percentOf,
            top: 1,
            series: resourcesIn(points.map(({ capacity }) => capacity)).map((resource, index) => ({
              name: titleOf(resource),
              color: colorAt(index),
              values: points.map(({ allocated, capacity }) => {
                const all = amountIn(capacity, resource);
                return all ? (amountIn(allocated, resource) ?? 0) / all : null;
              }),
            })),
          })}
        />
        <WaitingByReason overview={overview} />
      </Columns>
      <Columns least={20}>
        {hasHistory && <LongestWaits />}
        {hasHistory && <Preemptions />}
        <Panel title="Health">
          <Loaded from={overview}>{({ health }) => <Health checks={health} />}</Loaded>
        </Panel>
      </Columns>
    </Page>
  );
}

function Present({ now }: { readonly now: Overview }): ReactNode {
  const uses = new Map(now.resources.map((use) => [use.resource, use]));
  const offered = Object.fromEntries(now.resources.map(({ resource }) => [resource, 0]));
  const partIn = (model: string): string =>
    partOf(model, uses.get(model)?.allocated ?? 0, uses.get(model)?.capacity ?? 0);
  return (
    <>
      {now.health
        .filter(({ status }) => status === 'failing')
        .map(({ name, message, remedy }) => (
          <Notice key={name} tone="bad" title={`${name}: ${sentenceOf(message)}`}>
            {remedy && <Prose text={remedy} />}
          </Notice>
        ))}
      <Columns least={10}>
        {resourcesIn([offered])
          .flatMap((resource) => uses.get(resource) ?? [])
          .map(({ resource, capacity, allocated, pending }) => (
            <Figure
              key={resource}
              name={titleOf(resource)}
              value={capacity > 0 ? percentOf(allocated / capacity) : '–'}
              beside={partOf(resource, allocated, capacity)}
            >
              <Meter parts={{ used: allocated }} whole={capacity} />
              <Text size="xs" c="dimmed" mt={8}>
                {pending > 0 ? `${figureOf(resource, pending)} more asked for` : 'No more asked for'}
              </Text>
              <ByModel resource={resource} within={[offered]} figureOf={partIn} />
            </Figure>
          ))}
        <Figure name="Jobs" value={numberOf(now.runningJobs)} beside={`running, ${numberOf(now.waitingJobs)} waiting`}>
          <Meter
            parts={{ used: now.runningTasks, pending: now.waitingTasks }}
            whole={now.runningTasks + now.waitingTasks}
          />
          <Text size="xs" c="dimmed" mt={8}>
            {count(now.runningTasks, 'task')} running, {numberOf(now.waitingTasks)} waiting
          </Text>
        </Figure>
      </Columns>
    </>
  );
}

function LongestWaits(): ReactNode {
  const view = { state: 'waiting', sort: 'waited' };
  const jobs = useAnswer<PageOf<FoundJob>>(['search', 'jobs'], { query: { ...view, limit: LISTED }, everyMs: 2000 });
  const all = (
    <Link to="/jobs" search={view}>
      All waiting jobs
    </Link>
  );
  return (
    <Panel title="Longest waits" actions={jobs.data?.items.length ? all : undefined}>
      <Loaded from={jobs}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={IconHourglassEmpty} title="No job is waiting" />
          ) : (
            <ul className="feed">
              {items.map(({ id, run, name, user, reason, waitedMs }) => (
                <li key={run}>
                  <div>
                    <JobLink id={id} name={name} /> <span className="muted">of {user}</span>
                    <Text size="xs" c="dimmed">
                      {reason && capitalized(reason)}
                    </Text>
                  </div>
                  <span className="figure">{waitOf(waitedMs)}</span>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Panel>
  );
}

function Preemptions(): ReactNode {
  const recent = useAnswer<{ items: Preemption[] }>(['history', 'preemptions'], {
    query: { limit: LISTED },
    everyMs: 5000,
  });
  return (
    <Panel title="Recent preemptions">
      <Loaded from={recent}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={IconHandOff} title="None in the last day" />
          ) : (
            <ul className="feed">
              {items.map(({ at, job, run, name, user, tasks, ranMs, preemptedFor }, index) => (
                <li key={`${run} ${at} ${index}`}>
                  <div>
                    <JobLink id={job} name={name} run={run} /> <span className="muted">of {user}</span>
                    <Text size="xs" c="dimmed">
                      Lost {count(tasks, 'task')} after {spanOf(ranMs)}, {describePreemptor(preemptedFor)}
                    </Text>
                  </div>
                  <span className="muted">
                    <When at={at} />
                  </span>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Panel>
  );
}

function Health({ checks }: { readonly checks: Overview['health'] }): ReactNode {
  return (
    <Stack gap="sm">
      {checks.map(({ name, status, message, remedy }) => {
        const [tone, Sign, label] = CHECKS[status];
        return (
          <Group key={name} gap="xs" wrap="nowrap" align="flex-start" data-tone={tone}>
            <Sign size={18} className="toned" style={{ flex: 'none', marginTop: 1 }} role="img" aria-label={label} />
            <div>
              <Text fw={500}>{name}</Text>
              <Text size="xs" c="dimmed">
                {sentenceOf(message)}
              </Text>
              {remedy && (
                <Text size="xs">
                  <Prose text={remedy} />
                </Text>
              )}
            </div>
          </Group>
        );
      })}
    </Stack>
  );
}
