import { Button, Text } from '@mantine/core';
import { Link, useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { GPU } from '../../../src/resources/gpus';
import { withoutModels } from '../../../src/resources/models';
import { call } from '../../api/client';
import { useAction, useAnswer, useServer } from '../../api/queries';
import type { NodeDetail } from '../../api/types';
import { Confirmed } from '../../parts/controls';
import { EventsPanel } from '../../parts/events';
import { Columns, Facts, Figure, Page, Panel, WithAside } from '../../parts/layout';
import { JobLink, QueueLink } from '../../parts/links';
import { Meter } from '../../parts/meter';
import { ByModel } from '../../parts/models';
import { Rows, type Column } from '../../parts/rows';
import { Loaded, Notice, Problem, Tag } from '../../parts/states';
import { Elapsed } from '../../parts/time';
import {
  amountIn,
  exact,
  figureOf,
  numberOf,
  partOf,
  percentOf,
  resourcesIn,
  sizeOf,
  titleOf,
} from '../../parts/words';
import { Devices, withheldIn } from './devices';

type Tenant = NodeDetail['reservations'][number] & Partial<NodeDetail['tasks'][number]>;

const TENANT_COLUMNS: readonly Column<Tenant>[] = [
  {
    name: 'Job',
    cell: ({ job, task, user, isPlaceholder, isLeaving }) => (
      <>
        {job === null ? <span className="muted">A job that you may not see</span> : <JobLink id={job} />}{' '}
        {isPlaceholder && <Tag>Placeholder</Tag>} {isLeaving && <Tag tone="warn">Leaving</Tag>}
        {task !== null && (
          <small>
            Task {task}, of {user}
          </small>
        )}
      </>
    ),
  },
  { name: 'Queue', spare: 2, cell: ({ queue }) => queue && <QueueLink path={queue} /> },
  { name: 'Size', cell: ({ resources }) => sizeOf(withoutModels(resources)) },
  { name: 'For', width: 92, isNumeric: true, spare: 1, cell: ({ since }) => <Elapsed since={since} /> },
];

export function NodePage(): ReactNode {
  const { id } = useParams({ from: '/nodes/$id' });
  const node = useAnswer<NodeDetail>(['nodes', id]);
  const undrain = useAction(() => call(['nodes', id, 'undrain'], { method: 'POST' }));
  const canDrain = useServer().data?.can.drain && node.data;
  const action = node.data?.drained ? (
    <Button variant="default" loading={undrain.isPending} onClick={() => undrain.mutate()}>
      Undrain
    </Button>
  ) : (
    <Confirmed
      label="Drain"
      question={`Drain ${id}?`}
      consequence="What runs on it goes on, and nothing more starts there until you undrain it."
      act={() => call(['nodes', id, 'drain'], { method: 'POST' })}
    />
  );
  return (
    <Page
      title={id}
      parent={<Link to="/nodes">Nodes</Link>}
      tags={
        <>
          {node.data?.drained && <Tag tone="warn">Drained</Tag>}{' '}
          {node.data?.notReady && <Tag tone="warn">Not ready</Tag>}
        </>
      }
      actions={canDrain && action}
    >
      {undrain.error && <Problem error={undrain.error} />}
      <Loaded from={node} height={320}>
        {(loaded) => <Details node={loaded} />}
      </Loaded>
    </Page>
  );
}

function Details({ node }: { readonly node: NodeDetail }): ReactNode {
  const {
    id,
    partition,
    drained,
    capacity,
    allocated,
    foreign,
    allocations,
    tasks,
    reservations,
    foreignUsage,
    attributes,
  } = node;
  const keyOf = (tenant: Tenant): string =>
    `${tenant.job ?? ''} ${tenant.task ?? [...tasks, ...reservations].indexOf(tenant)}`;
  const partIn = (model: string): string =>
    partOf(model, exact((allocated[model] ?? 0) + (foreign[model] ?? 0)), capacity[model] ?? 0);
  const aside = (
    <>
      <Panel title="Foreign usage">
        {foreignUsage.length === 0 ? (
          <Text c="dimmed">Nothing here was placed by another scheduler.</Text>
        ) : (
          <ul className="feed">
            {foreignUsage.map(({ name, resources }, index) => (
              <li key={index}>
                <div>
                  {name ?? 'A pod that you may not see'}
                  <Text size="xs" c="dimmed">
                    {sizeOf(resources)}
                  </Text>
                </div>
              </li>
            ))}
          </ul>
        )}
      </Panel>
      <Panel title="Attributes">
        <Facts of={[['Partition', partition], ...Object.entries(attributes)]} />
      </Panel>
    </>
  );
  return (
    <>
      {drained && (
        <Notice tone="warn" title="Nothing more starts here.">
          Undrain the node, or on Kubernetes uncordon it, to use it again.
        </Notice>
      )}
      <Columns least={10}>
        {resourcesIn([capacity, allocated]).map((resource) => {
          const [all = 0, used = 0, others = 0] = [capacity, allocated, foreign].map((amounts) =>
            amountIn(amounts, resource),
          );
          const taken = exact(used + others);
          const withheld = resource === GPU ? withheldIn(node) : 0;
          const free = exact(all - taken - withheld);
          return (
            <Figure
              key={resource}
              name={titleOf(resource)}
              value={all > 0 ? percentOf(taken / all) : '–'}
              beside={partOf(resource, taken, all)}
            >
              <Meter parts={{ used, foreign: others }} whole={all} />
              <Text size="xs" c="dimmed" mt={8}>
                {figureOf(resource, Math.abs(free))} {free < 0 ? 'more than it has' : 'free'}
                {others > 0 && `, ${figureOf(resource, others)} in foreign use`}
                {withheld > 0 && `, ${figureOf(resource, withheld)} not given out`}
              </Text>
              <ByModel resource={resource} within={[capacity, allocated]} figureOf={partIn} />
            </Figure>
          );
        })}
      </Columns>
      <WithAside aside={aside}>
        <Devices node={node} />
        <Panel
          title="Allocations"
          about={allocations > tasks.length && `The first ${numberOf(tasks.length)} of ${numberOf(allocations)}.`}
        >
          {tasks.length === 0 ? (
            <Text c="dimmed">Nothing runs here.</Text>
          ) : (
            <Rows name="Allocations" rows={tasks} columns={TENANT_COLUMNS} keyOf={keyOf} rowHeight={52} />
          )}
        </Panel>
        <Panel
          title="Reservations"
          about={reservations.length > 0 && 'Room that is freed here is kept for these tasks.'}
        >
          {reservations.length === 0 ? (
            <Text c="dimmed">No waiting task has reserved this node.</Text>
          ) : (
            <Rows name="Reservations" rows={reservations} columns={TENANT_COLUMNS} keyOf={keyOf} rowHeight={52} />
          )}
        </Panel>
        <EventsPanel filter={{ node: id }} />
      </WithAside>
    </>
  );
}
