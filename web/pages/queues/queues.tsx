import { ActionIcon, Group, Stack } from '@mantine/core';
import { useSet } from '@mantine/hooks';
import { IconChevronDown, IconChevronRight, IconSearch } from '@tabler/icons-react';
import type { ReactNode } from 'react';
import { useServer, useWholeList } from '../../api/queries';
import type { Queue } from '../../api/types';
import { Choice, ResourceChoice, Search } from '../../parts/controls';
import { Page, Panel } from '../../parts/layout';
import { QueueLink } from '../../parts/links';
import { Rows, type Column } from '../../parts/rows';
import { Empty, Loaded, Tag } from '../../parts/states';
import { oneOf, useView } from '../../parts/view';
import { figureOf, nameOf as nounOf, numberOf, resourcesAndModelsIn, resourcesIn } from '../../parts/words';
import { UsageLegend, UsageMeter, usageOf, UsageTag, type QueueUsage } from './queue-usage';

interface Branch {
  readonly queue: Queue;
  readonly usage: QueueUsage;
  readonly depth: number;
}

export function QueuesPage(): ReactNode {
  const [view, change] = useView();
  const partitions = useServer().data?.partitions ?? [];
  const partition = oneOf(view.partition, partitions) ?? partitions[0];
  const queues = useWholeList<Queue>(['queues'], { query: { partition }, everyMs: 2000 });
  const resources = resourcesAndModelsIn(
    queues.data?.flatMap(({ max, guaranteed, pending }) => [max, guaranteed, pending]) ?? [],
  );
  const resource = oneOf(view.resource, resources) ?? resources[0] ?? 'vcore';
  return (
    <Page
      title="Queues"
      about="A queue is sure of its guarantee, and may borrow what others leave idle, up to its maximum."
    >
      <Group gap="xs">
        <Search name="Search queues" value={view.search} onChange={(search) => change({ search })} />
        <Choice
          name="Partition"
          value={partition ?? ''}
          options={partitions.map((each) => [each, each])}
          onChange={(chosen) => change({ partition: chosen })}
        />
        <ResourceChoice resources={resources} value={resource} onChange={(chosen) => change({ resource: chosen })} />
      </Group>
      <Loaded from={queues} height={320}>
        {(all) => <Tree queues={all} resource={resource} search={view.search?.toLowerCase() ?? ''} />}
      </Loaded>
    </Page>
  );
}

/** Parents come before their children. */
function branchesOf(queues: readonly Queue[], resource: string): Branch[] {
  const branches = new Map<string | null, Branch>();
  for (const queue of queues) {
    const above = branches.get(queue.parent);
    branches.set(queue.path, {
      queue,
      usage: usageOf(queue, resource, above?.usage.ceiling),
      depth: (above?.depth ?? -1) + 1,
    });
  }
  return [...branches.values()];
}

function Tree({
  queues,
  resource,
  search,
}: {
  readonly queues: readonly Queue[];
  readonly resource: string;
  readonly search: string;
}): ReactNode {
  const folded = useSet<string>();
  const isTree = search === '';
  const rows = branchesOf(queues, resource).filter(({ queue: { path } }) =>
    isTree ? ![...folded].some((parent) => path.startsWith(`${parent}.`)) : path.toLowerCase().includes(search),
  );

  const nameOf = ({ queue: { path, partition, isLeaf, isDynamic, state }, depth }: Branch): ReactNode => (
    <Group gap={4} wrap="nowrap" pl={isTree ? depth * 16 + (isLeaf ? 28 : 0) : 0}>
      {isTree && !isLeaf && (
        <ActionIcon
          size={24}
          variant="subtle"
          color="gray"
          c="dimmed"
          aria-label={`Queues in ${path}`}
          aria-expanded={!folded.has(path)}
          onClick={() => folded.delete(path) || folded.add(path)}
        >
          {folded.has(path) ? <IconChevronRight size={16} aria-hidden /> : <IconChevronDown size={16} aria-hidden />}
        </ActionIcon>
      )}
      <QueueLink path={path} partition={partition}>
        <span style={{ fontWeight: isLeaf ? 400 : 600 }}>{isTree ? path.split('.').at(-1) : path}</span>
      </QueueLink>
      {state === 'draining' ? <Tag tone="warn">Draining</Tag> : isDynamic && <Tag>Dynamic</Tag>}
    </Group>
  );
  const amount = (name: string, key: 'used' | 'guaranteed' | 'max' | 'pending', spare?: number): Column<Branch> => ({
    name,
    width: 92,
    isNumeric: true,
    spare,
    cell: ({ usage: { [key]: value } }) =>
      value === undefined || (value === 0 && key === 'pending') ? (
        <span className="muted">–</span>
      ) : (
        figureOf(resource, value)
      ),
  });
  const columns: Column<Branch>[] = [
    { name: 'Queue', cell: nameOf },
    { name: 'Use of its maximum', cell: ({ usage }) => <UsageMeter of={usage} /> },
    amount('Used', 'used', 1),
    amount('Guaranteed', 'guaranteed', 3),
    amount('Maximum', 'max', 3),
    amount('Pending', 'pending', 3),
    {
      name: 'Running jobs',
      width: 104,
      isNumeric: true,
      spare: 4,
      cell: ({ queue: { runningJobs, waitingJobs, maxApplications } }) => (
        <>
          {numberOf(runningJobs) + (maxApplications === null ? '' : ` of ${numberOf(maxApplications)}`)}
          {waitingJobs > 0 && <small>{numberOf(waitingJobs)} waiting</small>}
        </>
      ),
    },
    {
      name: 'Status',
      width: 170,
      spare: 2,
      cell: ({ queue, usage }) => {
        // A queue that wants none of this resource may yet be held up in another.
        const [other] = usage.pending > 0 ? [] : resourcesIn([queue.pending]).filter((each) => queue.pending[each]);
        return other === undefined || !queue.isLeaf ? (
          <UsageTag of={usage} />
        ) : (
          <Tag tone="warn">Waits for {nounOf(other)}</Tag>
        );
      },
    },
  ];
  return (
    <Stack gap="sm">
      <UsageLegend />
      <Panel>
        {rows.length === 0 ? (
          <Empty icon={IconSearch} title="No queue matches">
            The search looks at each queue's whole path.
          </Empty>
        ) : (
          <Rows name="Queues" rows={rows} columns={columns} keyOf={({ queue }) => queue.path} />
        )}
      </Panel>
    </Stack>
  );
}
