import { Button, Group, Stack, Text } from '@mantine/core';
import { Link, useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { isGpuType } from '../../../src/resources/gpus';
import { isModelType } from '../../../src/resources/models';
import { useAnswer, useServer } from '../../api/queries';
import type { Overview, QueueDetail } from '../../api/types';
import { colorAt } from '../../parts/chart';
import { ResourceChoice } from '../../parts/controls';
import { EventsPanel } from '../../parts/events';
import { Columns, Facts, Figure, Page, Panel, WithAside } from '../../parts/layout';
import { QueueLink } from '../../parts/links';
import { LoadPanel } from '../../parts/load';
import { ByModel } from '../../parts/models';
import { Loaded, Notice, Tag } from '../../parts/states';
import { oneOf, useView } from '../../parts/view';
import {
  amountIn,
  count,
  figureOf,
  limitOf,
  listOf,
  numberOf,
  resourcesAndModelsIn,
  spanOf,
  titleOf,
  unitOf,
  type Amounts,
} from '../../parts/words';
import { JobTable, useJobs } from '../jobs/job-table';
import { WaitingByReason } from '../overview/waiting';
import { UsageLegend, UsageMeter, usageOf, UsageTag, verdictOn, type QueueUsage } from './queue-usage';

const JOBS_SHOWN = 10;

export function QueuePage(): ReactNode {
  const { path } = useParams({ from: '/queues/$path' });
  const [{ partition }] = useView();
  const queue = useAnswer<QueueDetail>(['queues', path], { query: { partition }, everyMs: 2000 });
  const { data } = queue;
  const tags = data && (
    <>
      {data.state === 'draining' && <Tag tone="warn">Draining</Tag>}
      {data.isDynamic && <Tag>Dynamic</Tag>}
    </>
  );
  return (
    <Page
      title={path}
      parent={
        <Link to="/queues" search={{ partition }}>
          Queues
        </Link>
      }
      tags={tags}
    >
      <Loaded from={queue} height={320}>
        {(loaded) => <Details queue={loaded} />}
      </Loaded>
    </Page>
  );
}

function Details({ queue }: { readonly queue: QueueDetail }): ReactNode {
  const { path, partition } = queue;
  const [view, change] = useView();
  const overview = useAnswer<Overview>(['overview'], { query: { queue: path, partition }, everyMs: 2000 });
  const ofCluster = Object.fromEntries((useServer().data?.resources ?? []).map((each) => [each, 0]));
  const resources = resourcesAndModelsIn([ofCluster, queue.effectiveMax, queue.guaranteed, queue.pending]);
  // A model has a standing of its own only where the queue sets something for it.
  const configured = queue.parent === null ? {} : { ...queue.max, ...queue.guaranteed };
  const standings = resources
    .filter((each) => !isModelType(each) || each in configured)
    .map((each) => usageOf(queue, each, amountIn(queue.effectiveMax, each)));
  const resource = oneOf(view.resource, resources) ?? resources[0] ?? 'vcore';
  const { guaranteed, max } = usageOf(queue, resource, undefined);
  const verdicts = standings.flatMap((each) => verdictOn(each) ?? []);
  const verdict =
    verdicts.find(({ tone }) => tone === 'bad' || tone === 'warn') ?? verdicts.find(({ tone }) => tone === 'info');
  const isHeldUp = Object.values(queue.pending).some(Boolean);

  return (
    <>
      {queue.state === 'draining' && (
        <Notice tone="warn" title="It takes no new jobs.">
          It is no longer in the configuration, and goes once its jobs have ended.
        </Notice>
      )}
      {verdict && <Notice tone={verdict.tone === 'bad' ? 'warn' : verdict.tone}>{verdict.full}</Notice>}
      <Columns least={15}>
        {standings.map((usage) => (
          <Holding key={usage.resource} of={usage} allocated={queue.allocated} />
        ))}
      </Columns>
      <UsageLegend />
      <WithAside
        aside={
          <>
            {isHeldUp && <WaitingByReason overview={overview} />}
            <Limits queue={queue} />
            <Properties queue={queue} />
          </>
        }
      >
        <LoadPanel
          title="History"
          filter={{ queue: path, partition }}
          actions={
            <ResourceChoice
              resources={resources}
              value={resource}
              onChange={(chosen) => change({ resource: chosen })}
            />
          }
          chartOf={(points) => {
            const values = points.map(({ allocated }) => amountIn(allocated, resource) ?? 0);
            const levels = [['Guaranteed', guaranteed] as const, ['Maximum', max] as const].flatMap(([name, level]) =>
              level ? [[name, level] as const] : [],
            );
            const unit = unitOf(resource, Math.max(...values, max ?? 0, guaranteed ?? 0));
            const step = unit / (isGpuType(resource) ? 100 : 10);
            const format = (value: number): string => figureOf(resource, Math.round(value / step) * step);
            return {
              series: [{ name: `${titleOf(resource)} in use`, color: colorAt(0), values }],
              format,
              unit,
              levels,
            };
          }}
        />
        <LatestJobs path={path} />
        <EventsPanel filter={{ queue: path }} />
      </WithAside>
    </>
  );
}

function Holding({ of, allocated }: { readonly of: QueueUsage; readonly allocated: Amounts }): ReactNode {
  const { resource, used, guaranteed, ceiling, pending } = of;
  return (
    <Figure
      name={isModelType(resource) ? `Of which ${titleOf(resource)}` : titleOf(resource)}
      value={figureOf(resource, used)}
      beside={ceiling === undefined ? 'used' : `of at most ${figureOf(resource, ceiling)}`}
    >
      <UsageMeter of={of} />
      <Group justify="space-between" gap={4} mt={8} mih={24}>
        <Text size="xs" c="dimmed">
          {guaranteed === undefined ? 'No guarantee' : `${figureOf(resource, guaranteed)} guaranteed`}
          {pending > 0 && `, ${figureOf(resource, pending)} pending`}
        </Text>
        <UsageTag of={of} />
      </Group>
      <ByModel
        resource={resource}
        within={[allocated]}
        figureOf={(model) => `${figureOf(model, allocated[model] ?? 0)} in use`}
      />
    </Figure>
  );
}

function LatestJobs({ path }: { readonly path: string }): ReactNode {
  const jobs = useJobs({ queue: path, limit: JOBS_SHOWN });
  const all = (
    <Link to="/jobs" search={{ queue: path }}>
      All its jobs
    </Link>
  );
  return (
    <Panel title="Latest jobs" actions={all}>
      <Loaded from={jobs}>
        {(rows) =>
          rows.length === 0 ? <Text c="dimmed">No job has been in this queue yet.</Text> : <JobTable jobs={rows} />
        }
      </Loaded>
    </Panel>
  );
}

function holdersOf(kind: string, names: readonly string[]): string[] {
  return names.map((name) =>
    name === '*' ? (kind === 'user' ? 'each user' : 'all other groups together') : `${kind} ${name}`,
  );
}

function Limits({ queue }: { readonly queue: QueueDetail }): ReactNode {
  const { path, runningJobs, waitingJobs, maxApplications, limits } = queue;
  return (
    <Panel
      title="Limits"
      actions={
        <Button component={Link} to="/what-if" size="compact-xs" variant="default">
          Try a change
        </Button>
      }
    >
      <Stack gap="sm">
        <Facts
          of={[
            [
              'Running jobs',
              `${numberOf(runningJobs)}${maxApplications === null ? ', with no limit' : ` of at most ${numberOf(maxApplications)}`}`,
            ],
            ['Waiting jobs', numberOf(waitingJobs)],
          ]}
        />
        {limits.length === 0 && <Text c="dimmed">No user or group is limited here.</Text>}
        {limits.map((limit, index) => (
          <div key={index}>
            <Text c="dimmed">
              For {listOf([...holdersOf('user', limit.users), ...holdersOf('group', limit.groups)])}
              {limit.queue !== path && `, in all of ${limit.queue}`}
            </Text>
            <Text>
              At most{' '}
              {[
                limitOf(limit.maxResources),
                limit.maxApplications !== null && count(limit.maxApplications, 'running job'),
              ]
                .filter(Boolean)
                .join(', ')}
            </Text>
          </div>
        ))}
      </Stack>
    </Panel>
  );
}

/** `preemptionDelayMs: 30000` as `Preemption delay: 30s`, so that a new setting needs no wording here. */
function settingOf([key, value]: [string, QueueDetail['settings'][string]]): [string, string] {
  const name = key
    .replace(/Ms$/, '')
    .replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
    .replace(/^./, (letter) => letter.toUpperCase());
  if (typeof value === 'boolean') return [name, value ? 'yes' : 'no'];
  if (value === null || (value === 0 && key.endsWith('Ms'))) return [name, 'none'];
  return [name, typeof value === 'number' && key.endsWith('Ms') ? spanOf(value) : String(value)];
}

function Properties({ queue }: { readonly queue: QueueDetail }): ReactNode {
  const { parent, partition, children, settings, properties } = queue;
  const written = Object.entries(properties).map(([name, value]) => `${name}: ${value}`);
  const below = children.length > 0 && (
    <Stack gap={0}>
      {children.slice(0, JOBS_SHOWN).map((path) => (
        <QueueLink key={path} path={path} partition={partition} />
      ))}
      {children.length > JOBS_SHOWN && (
        <Link to="/queues" search={{ search: `${queue.path}.` }}>
          All {numberOf(children.length)}
        </Link>
      )}
    </Stack>
  );
  return (
    <Panel title="Effective properties">
      <Facts
        of={[
          ['Parent', parent && <QueueLink path={parent} partition={partition} />],
          ['Children', below],
          ...Object.entries(settings).map(settingOf),
        ]}
      />
      {written.length > 0 && (
        <>
          <Text c="dimmed" mt="md" mb={4}>
            As configured, here or above
          </Text>
          <pre className="quoted">{written.join('\n')}</pre>
        </>
      )}
    </Panel>
  );
}
