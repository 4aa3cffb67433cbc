import { Button, Group } from '@mantine/core';
import { IconSearch, IconServer2, IconX } from '@tabler/icons-react';
import { useMemo, type ReactNode } from 'react';
import { modelOfResource } from '../../../src/resources/gpus';
import { isModelType } from '../../../src/resources/models';
import { useAnswer } from '../../api/queries';
import type { NodeUsage } from '../../api/types';
import { Choice, ResourceChoice, Search } from '../../parts/controls';
import { Columns, Page, Panel } from '../../parts/layout';
import { NodeLink } from '../../parts/links';
import { Use } from '../../parts/meter';
import { Rows, type Column } from '../../parts/rows';
import { Empty, Loaded, Tag } from '../../parts/states';
import { oneOf, sorted, useSorting, useView } from '../../parts/view';
import { count, exact, nameOf, numberOf, resourcesAndModelsIn, titleOf } from '../../parts/words';
import { freeRoomIn, HeatMap, Histogram, rangeOf, TENTHS, type NodeLoad } from './spread';

type Node = NodeUsage['nodes'][number];

const STATES = [
  ['', 'All'],
  ['reserved', 'Reserved'],
  ['drained', 'Drained'],
] as const;

const usedOf = (node: Node, at: number): number => exact((node.allocated[at] ?? 0) + (node.foreign[at] ?? 0));
/** Below zero for a node that has none of the resource. */
const shareOf = (node: Node, at: number): number => (node.capacity[at] ? usedOf(node, at) / node.capacity[at] : -1);
const tenthOf = (node: Node, at: number): number => Math.min(9, Math.floor(shareOf(node, at) * 10));

function loadsOf(nodes: readonly Node[], at: number): NodeLoad[] {
  return nodes
    .filter(({ capacity }) => capacity[at])
    .map((node) => ({
      id: node.id,
      isDrained: node.drained,
      used: usedOf(node, at),
      withheld: node.unhealthy?.idle[at] ?? 0,
      capacity: node.capacity[at] ?? 0,
      tenth: tenthOf(node, at),
    }));
}

export function NodesPage(): ReactNode {
  const [view] = useView();
  const usage = useAnswer<NodeUsage>(['node-usage'], { everyMs: 4000 });
  const offered = usage.data?.resources.filter((_, at) => usage.data.nodes.some(({ capacity }) => capacity[at]));
  const resources = resourcesAndModelsIn([Object.fromEntries((offered ?? []).map((each) => [each, 0]))]);
  const resource = oneOf(view.resource, resources) ?? resources[0] ?? '';
  return (
    <Page title="Nodes" about={usage.data ? count(usage.data.nodes.length, 'node') : '\u00a0'}>
      <Loaded from={usage} height={320}>
        {(loaded) =>
          loaded.nodes.length === 0 ? (
            <Panel>
              <Empty icon={IconServer2} title="No nodes">
                Nothing can run until one joins. Check that the cluster has nodes and that Allot may list them.
              </Empty>
            </Panel>
          ) : (
            <NodeList usage={loaded} resources={resources} resource={resource} />
          )
        }
      </Loaded>
    </Page>
  );
}

function NodeList({
  usage,
  resources,
  resource,
}: {
  readonly usage: NodeUsage;
  readonly resources: readonly string[];
  readonly resource: string;
}): ReactNode {
  const [view, change] = useView();
  const distinct = resources.filter((each) => !isModelType(each));
  const sorting = useSorting(['name', 'tasks', ...distinct.map((each) => `use:${each}`)], ['name']);
  const at = usage.resources.indexOf(resource);
  const tenth = TENTHS.find((each) => String(each * 10) === view.use);
  const state = oneOf(view.state, ['reserved', 'drained']);
  const search = view.search?.toLowerCase() ?? '';

  const byName = useMemo(() => sorted(usage.nodes, false, ({ id }) => id), [usage]);
  const loadsByType = useMemo(() => usage.resources.map((_, index) => loadsOf(byName, index)), [usage, byName]);
  const loads = loadsByType[at] ?? [];
  const modelsOf = ({ capacity }: Node): string[] =>
    usage.resources.flatMap((each, index) => (capacity[index] ? (modelOfResource(each) ?? []) : []));
  const found = byName.filter(
    (node) =>
      (node.id.toLowerCase().includes(search) || modelsOf(node).some((model) => model.includes(search))) &&
      (tenth === undefined || tenthOf(node, at) === tenth) &&
      (state === undefined || node[state]),
  );
  const sortedAt = usage.resources.indexOf(sorting.key.replace('use:', ''));
  const rows =
    sorting.key === 'name'
      ? sorting.isDescending
        ? found.toReversed()
        : found
      : sorted(found, sorting.isDescending, (node) =>
          sorting.key === 'tasks' ? node.allocations : shareOf(node, sortedAt),
        );

  const columns: Column<Node>[] = [
    {
      name: 'Node',
      sortKey: 'name',
      cell: (node) => (
        <>
          <NodeLink id={node.id} /> {node.drained && <Tag tone="warn">Drained</Tag>}{' '}
          {node.notReady && <Tag tone="warn">Not ready</Tag>} {node.reserved && <Tag tone="info">Reserved</Tag>}{' '}
          {node.unhealthy && <Tag tone="warn">{count(node.unhealthy.gpus, 'GPU')} out</Tag>}
          <small>{modelsOf(node).join(', ')}</small>
        </>
      ),
    },
    ...distinct.map((each, rank): Column<Node> => {
      const index = usage.resources.indexOf(each);
      return {
        name: titleOf(each),
        sortKey: `use:${each}`,
        spare: each === resource ? undefined : rank + 2,
        cell: ({ allocated, foreign, capacity }) => (
          <Use
            resource={each}
            used={allocated[index] ?? 0}
            foreign={foreign[index]}
            of={capacity[index] || undefined}
          />
        ),
      };
    }),
    {
      name: 'Tasks',
      sortKey: 'tasks',
      width: 84,
      isNumeric: true,
      spare: 1,
      cell: ({ allocations }) => numberOf(allocations),
    },
  ];
  const without = usage.nodes.length - loads.length;
  return (
    <>
      <Columns least={19}>
        {resources
          .filter((each) => !isModelType(each) || each === resource)
          .map((each) => {
            const own = loadsByType[usage.resources.indexOf(each)] ?? [];
            return (
              <Panel key={each} title={`Nodes by use of ${nameOf(each)}`} about={freeRoomIn(own, each)}>
                <Histogram
                  loads={own}
                  chosen={each === resource ? tenth : undefined}
                  choose={(chosen) => change({ resource: each, use: chosen === undefined ? '' : String(chosen * 10) })}
                />
              </Panel>
            );
          })}
      </Columns>
      <Panel
        title="Heat map"
        about={`A square for each node${without > 0 ? `, except the ${numberOf(without)} without ${nameOf(resource)}` : ''}. Choose a square to open it, or a bar above to list its nodes.`}
        actions={
          <ResourceChoice
            resources={resources}
            value={resource}
            onChange={(chosen) => change({ resource: chosen, use: '' })}
          />
        }
      >
        <HeatMap loads={loads} chosen={tenth} resource={resource} />
      </Panel>
      <Group gap="xs">
        <Search name="Search nodes" value={view.search} onChange={(text) => change({ search: text })} />
        {tenth !== undefined && (
          <Button
            variant="light"
            rightSection={<IconX size={14} aria-label="Remove this filter" />}
            onClick={() => change({ use: '' })}
          >
            {titleOf(resource)} at {rangeOf(tenth)}
          </Button>
        )}
        <Choice name="State" value={state ?? ''} options={STATES} onChange={(chosen) => change({ state: chosen })} />
      </Group>
      <Panel>
        {rows.length === 0 ? (
          <Empty
            icon={IconSearch}
            title="No node matches"
            action={
              <Button mt="xs" variant="default" onClick={() => change({ search: '', use: '', state: '' })}>
                Clear the filters
              </Button>
            }
          />
        ) : (
          <Rows name="Nodes" rows={rows} columns={columns} keyOf={({ id }) => id} rowHeight={52} sorting={sorting} />
        )}
      </Panel>
    </>
  );
}
