import { Group } from '@mantine/core';
import { IconScale, IconSearch, IconUsers } from '@tabler/icons-react';
import type { ReactNode } from 'react';
import { withoutModels } from '../../../src/resources/models';
import { useWholeList } from '../../api/queries';
import type { Quota, Share } from '../../api/types';
import { Choice, Search } from '../../parts/controls';
import { Page, Panel } from '../../parts/layout';
import { QueueLink, UserLink } from '../../parts/links';
import { Meter, Use } from '../../parts/meter';
import { Rows, type Column } from '../../parts/rows';
import { Empty, Loaded, Tag } from '../../parts/states';
import { oneOf, sorted, useSorting, useView } from '../../parts/view';
import {
  amountIn,
  capitalized,
  nameOf,
  numberOf,
  percentOf,
  resourcesAndModelsIn,
  sizeOf,
  spanOf,
  titleOf,
} from '../../parts/words';

const TABS = [
  ['user', 'Users'],
  ['group', 'Groups'],
  ['share', 'Fair share'],
] as const;
/** The order under fair share often depends on a difference of less than one per cent. */
const FINE_PERCENT = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 3 });

export function UsersPage(): ReactNode {
  const [view, change] = useView();
  const tab = oneOf(view.show, ['group', 'share']) ?? 'user';
  const search = view.search?.toLowerCase() ?? '';
  const matches = ({ name, queue }: { readonly name: string; readonly queue: string }): boolean =>
    `${name} ${queue}`.toLowerCase().includes(search);
  const about =
    tab === 'share'
      ? 'Of those who compete in a queue, whoever has used least lately is served first.'
      : 'What each holds now, against the limits that apply.';
  return (
    <Page title="Users and groups" about={about}>
      <Group gap="xs">
        <Search name="Search names and queues" value={view.search} onChange={(text) => change({ search: text })} />
        <Choice name="Show" value={tab} options={TABS} onChange={(show) => change({ show, sort: '', order: '' })} />
      </Group>
      <Panel>
        {tab === 'share' ? <Shares matches={matches} /> : <Quotas key={tab} kind={tab} matches={matches} />}
      </Panel>
    </Page>
  );
}

const noMatch = <Empty icon={IconSearch} title="Nobody matches" />;

/** The share of its tightest limit, or below zero if it has none. */
function pressureOf({ allocated, maxResources, runningApplications, maxApplications }: Quota): number {
  const shares = Object.entries(maxResources).map(
    ([resource, most]) => (amountIn(allocated, resource) ?? 0) / most || 0,
  );
  return Math.max(-1, ...shares, maxApplications ? runningApplications / maxApplications : -1);
}

function Quotas({
  kind,
  matches,
}: {
  readonly kind: Quota['kind'];
  readonly matches: (quota: Quota) => boolean;
}): ReactNode {
  const quotas = useWholeList<Quota>(['quotas'], { query: { kind }, everyMs: 2000 });
  // A model gets a column only where some limit names it.
  const resources = resourcesAndModelsIn(
    quotas.data?.flatMap(({ allocated, maxResources }) => [withoutModels(allocated), maxResources]) ?? [],
  );
  const sorting = useSorting(['limit', 'name', 'jobs', ...resources.map((each) => `use:${each}`)], ['name']);
  const valueOf = (quota: Quota): string | number =>
    sorting.key === 'name'
      ? quota.name
      : sorting.key === 'limit'
        ? pressureOf(quota)
        : sorting.key === 'jobs'
          ? quota.runningApplications
          : (amountIn(quota.allocated, sorting.key.replace('use:', '')) ?? 0);

  const columns: Column<Quota>[] = [
    {
      name: capitalized(kind),
      sortKey: 'name',
      cell: ({ name, queue }) => (
        <>
          {kind === 'user' ? <UserLink user={name} queue={queue} /> : name === '*' ? 'All other groups' : name}
          <small>{queue === 'root' ? 'In all queues' : `In ${queue}`}</small>
        </>
      ),
    },
    ...resources.map((resource, rank): Column<Quota> => ({
      name: titleOf(resource),
      sortKey: `use:${resource}`,
      spare: rank === 0 ? undefined : rank + 2,
      cell: ({ allocated, maxResources }) => (
        <Use
          resource={resource}
          used={amountIn(allocated, resource) ?? 0}
          of={amountIn(maxResources, resource)}
          isLimit
        />
      ),
    })),
    {
      name: 'Running jobs',
      sortKey: 'jobs',
      width: 130,
      spare: 2,
      cell: ({ runningApplications, maxApplications }) => (
        <Use resource="jobs" used={runningApplications} of={maxApplications ?? undefined} isLimit />
      ),
    },
    {
      name: 'Limit',
      sortKey: 'limit',
      width: 130,
      spare: 1,
      cell: (quota) => {
        const pressure = pressureOf(quota);
        if (pressure >= 1) return <Tag tone="warn">{pressure > 1 ? 'Over the limit' : 'At the limit'}</Tag>;
        return <span className="muted">{pressure < 0 ? 'None' : `${percentOf(pressure)} used`}</span>;
      },
    },
  ];
  return (
    <Loaded from={quotas} height={320}>
      {(all) => {
        if (all.length === 0) {
          return (
            <Empty icon={IconUsers} title={kind === 'user' ? 'Nobody has a job now' : 'No group is counted now'}>
              {kind === 'user'
                ? 'Users appear here while they have jobs. The Usage page has what they ran before.'
                : 'A group appears here while a limit in queues.yaml names it and one of its members has a job.'}
            </Empty>
          );
        }
        const rows = sorted(all.filter(matches), sorting.isDescending, valueOf);
        return rows.length === 0 ? (
          noMatch
        ) : (
          <Rows
            name={`${capitalized(kind)}s`}
            rows={rows}
            columns={columns}
            keyOf={({ partition, name, queue }) => `${partition} ${queue} ${name}`}
            rowHeight={52}
            sorting={sorting}
          />
        );
      }}
    </Loaded>
  );
}

interface RankedShare extends Share {
  /** From 1, among those with the same `queue`. */
  readonly place: number;
  readonly rivals: number;
  readonly greatest: number;
}

function ranked(shares: readonly Share[]): RankedShare[] {
  const contests = new Map<string, Share[]>();
  for (const share of shares) {
    const key = `${share.partition} ${share.queue}`;
    const rivals = contests.get(key) ?? [];
    contests.set(key, rivals);
    rivals.push(share);
  }
  return [...contests.values()].flatMap((rivals) =>
    sorted(rivals, false, ({ share }) => share).map((share, index, all) => ({
      ...share,
      place: index + 1,
      rivals: all.length,
      greatest: all.at(-1)?.share ?? 0,
    })),
  );
}

const SHARE_COLUMNS: readonly Column<RankedShare>[] = [
  {
    name: 'Who',
    cell: ({ kind, name, queue, partition }) => (
      <>
        {kind === 'user' ? <UserLink user={name} queue={queue} /> : <QueueLink path={name} partition={partition} />}
        <small>In {queue}</small>
      </>
    ),
  },
  {
    name: 'Turn',
    width: 110,
    spare: 1,
    cell: ({ place, rivals }) =>
      place === 1 && rivals > 1 ? (
        <Tag tone="good">First of {numberOf(rivals)}</Tag>
      ) : (
        `${numberOf(place)} of ${numberOf(rivals)}`
      ),
  },
  {
    name: 'Recent use',
    cell: ({ share, resource, of, greatest }) => (
      <>
        <small style={{ color: 'inherit', marginBottom: 3 }}>
          {FINE_PERCENT.format(share)} of {of === 'cluster' ? 'all' : 'its guaranteed'}{' '}
          {resource === null ? 'resources' : nameOf(resource)}
        </small>
        <Meter parts={{ used: share }} whole={greatest} />
      </>
    ),
  },
  { name: 'Holds now', spare: 2, cell: ({ allocated }) => sizeOf(allocated) || <span className="muted">Nothing</span> },
  { name: 'Half-life', width: 90, isNumeric: true, spare: 3, cell: ({ halfLifeMs }) => spanOf(halfLifeMs) },
];

function Shares({ matches }: { readonly matches: (share: Share) => boolean }): ReactNode {
  const shares = useWholeList<Share>(['shares'], { everyMs: 5000 });
  return (
    <Loaded from={shares} height={320}>
      {(all) => {
        if (all.length === 0) {
          return (
            <Empty icon={IconScale} title="Fair share is off, or nothing has run under it">
              To make past use count, set <code>allot.fairshare.halflife</code> on a queue, to a time such as 7d.
            </Empty>
          );
        }
        const rows = ranked(all).filter(matches);
        return rows.length === 0 ? (
          noMatch
        ) : (
          <Rows
            name="Fair share"
            rows={rows}
            columns={SHARE_COLUMNS}
            keyOf={({ partition, queue, name }) => `${partition} ${queue} ${name}`}
            rowHeight={52}
          />
        );
      }}
    </Loaded>
  );
}
