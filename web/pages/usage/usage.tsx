import { Button, Group, NativeSelect, Text, TextInput } from '@mantine/core';
import { IconDownload, IconReportAnalytics } from '@tabler/icons-react';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { isModelType } from '../../../src/resources/models';
import { send, type Query } from '../../api/client';
import { useAnswer, useServer } from '../../api/queries';
import type { HistoryStatus, Usage } from '../../api/types';
import { Chart, colorAt, useChartSoon } from '../../parts/chart';
import { Choice, ResourceChoice } from '../../parts/controls';
import { saveAs } from '../../parts/download';
import { Columns, Figure, Page, Panel } from '../../parts/layout';
import { QueueLink, UserLink } from '../../parts/links';
import { Meter } from '../../parts/meter';
import { ByModel } from '../../parts/models';
import { Rows, type Column } from '../../parts/rows';
import { Empty, Loaded, Notice, Problem } from '../../parts/states';
import { useClock } from '../../parts/time';
import { oneOf, sorted, useSorting, useView } from '../../parts/view';
import {
  amountIn,
  capitalized,
  count,
  hoursTitleOf,
  numberOf,
  percentOf,
  resourcesAndModelsIn,
  roundedOf,
  sentenceOf,
  waitOf,
} from '../../parts/words';
import { dateOf, DAY_MS, periodOf, PERIODS } from './period';

type Row = Usage['rows'][number];

const HEADINGS = [
  ['user', 'By user'],
  ['queue', 'By queue'],
  ['group', 'By group'],
] as const;
const NAMED_IN_CHART = 7;
const REFRESH_MS = 5000;

const hoursOf = (row: Row, resource: string): number => amountIn(row.hours, resource) ?? 0;
const sumOf = (rows: readonly Row[], valueOf: (row: Row) => number): number =>
  rows.reduce((sum, row) => sum + valueOf(row), 0);

export function UsagePage(): ReactNode {
  const [view, change] = useView();
  const today = useClock((now) => now - (now % DAY_MS));
  const { name, since, until } = periodOf(view, today);
  const by = oneOf(view.by, ['queue', 'group']) ?? 'user';
  const [from, to] = [dateOf(since), dateOf(until - DAY_MS)];
  const hasHistory = useServer().data?.can.readHistory === true;
  const isSound = since < until && since <= today;
  const query = { by, since, until: until > today ? undefined : until };
  const usage = useAnswer<Usage>(['usage'], { query, everyMs: REFRESH_MS, enabled: hasHistory && isSound });
  const status = useAnswer<HistoryStatus>(['history', 'status'], { everyMs: REFRESH_MS, enabled: hasHistory }).data;
  useChartSoon();
  const download = useMutation({
    mutationFn: async () =>
      saveAs(
        `usage-by-${by}-${from}-to-${to}.csv`,
        await (await send(['usage'], { query: { ...query, format: 'csv' } })).blob(),
      ),
  });

  if (!hasHistory) {
    return (
      <Page title="Usage">
        <Panel>
          <Empty icon={IconReportAnalytics} title="This server keeps no history">
            Usage is counted by the server that schedules.
          </Empty>
        </Panel>
      </Page>
    );
  }
  const csv = (
    <Button
      variant="default"
      leftSection={<IconDownload size={16} aria-hidden />}
      disabled={!isSound || !usage.data?.rows.length}
      loading={download.isPending}
      onClick={() => download.mutate()}
    >
      Download CSV
    </Button>
  );
  return (
    <Page title="Usage" about="What jobs held, for as long as they held it. Days are in UTC." actions={csv}>
      <Group gap="xs">
        <NativeSelect
          aria-label="Period"
          data={PERIODS.map(([value, label]) => ({ value, label }))}
          value={name}
          onChange={({ target: { value } }) =>
            change({ period: value, ...(value === 'dates' ? { from, to } : { from: '', to: '' }) })
          }
        />
        {name === 'dates' && (
          <>
            <TextInput
              type="date"
              aria-label="First day"
              defaultValue={from}
              onChange={({ target }) => change({ from: target.value })}
            />
            <TextInput
              type="date"
              aria-label="Last day"
              defaultValue={to}
              onChange={({ target }) => change({ to: target.value })}
            />
          </>
        )}
        <Choice name="Count by" value={by} options={HEADINGS} onChange={(chosen) => change({ by: chosen })} />
      </Group>
      {download.error && <Problem error={download.error} />}
      {status && (status.problem !== null || status.lost > 0) && (
        <Notice tone="warn" title="These figures may be too low.">
          {status.problem !== null && `The history cannot be written now. ${sentenceOf(status.problem)} `}
          {status.lost > 0 && `It has lost ${count(status.lost, 'record')}.`}
        </Notice>
      )}
      {isSound ? (
        <Loaded from={usage} height={320}>
          {(report) => <Report report={report} query={query} isStale={usage.isPlaceholderData} />}
        </Loaded>
      ) : (
        <Notice tone="warn">The first day must not be after the last day, or after today.</Notice>
      )}
    </Page>
  );
}

function Report({
  report,
  query,
  isStale,
}: {
  readonly report: Usage;
  readonly query: Query;
  readonly isStale: boolean;
}): ReactNode {
  const { by, rows } = report;
  const [view, change] = useView();
  const choices = resourcesAndModelsIn(rows.map(({ hours }) => hours));
  const resource = oneOf(view.resource, choices) ?? choices[0] ?? 'vcore';
  const resources = choices.filter((each) => !isModelType(each));
  const listed = choices.filter((each) => !isModelType(each) || each === resource);
  const sorting = useSorting(
    [`use:${resource}`, 'name', 'starts', 'wait', 'preemptions', ...listed.map((each) => `use:${each}`)],
    ['name'],
  );
  if (rows.length === 0) {
    return (
      <Panel>
        <Empty icon={IconReportAnalytics} title="Nothing ran in this period">
          A job counts here from the moment that it starts. Try a longer period.
        </Empty>
      </Panel>
    );
  }

  const total = sumOf(rows, (row) => hoursOf(row, resource));
  const most = rows.reduce((greatest, row) => Math.max(greatest, hoursOf(row, resource)), 0);
  const valueOf = (row: Row): string | number =>
    ({ name: row.name, starts: row.starts, wait: row.waitMs.p95 ?? -1, preemptions: row.preemptions })[sorting.key] ??
    hoursOf(row, sorting.key.replace('use:', ''));
  const columns: Column<Row>[] = [
    {
      name: capitalized(by),
      sortKey: 'name',
      cell: ({ name }) =>
        by === 'user' ? (
          <UserLink user={name} />
        ) : by === 'queue' ? (
          <QueueLink path={name} />
        ) : (
          name || <span className="muted">No group</span>
        ),
    },
    {
      name: `Share of ${hoursTitleOf(resource)}`,
      spare: 2,
      cell: (row) => (
        <Group gap="xs" wrap="nowrap">
          <div style={{ flex: 1 }}>
            <Meter parts={{ used: hoursOf(row, resource) }} whole={most} />
          </div>
          <Text size="xs" c="dimmed" w={34} ta="right">
            {percentOf(hoursOf(row, resource) / total || 0)}
          </Text>
        </Group>
      ),
    },
    ...listed.map((each, rank): Column<Row> => ({
      name: capitalized(hoursTitleOf(each)),
      sortKey: `use:${each}`,
      width: 60 + 6.5 * hoursTitleOf(each).length,
      isNumeric: true,
      spare: each === resource ? undefined : 3 + rank,
      cell: (row) => roundedOf(hoursOf(row, each)),
    })),
    {
      name: 'Task starts',
      sortKey: 'starts',
      width: 104,
      isNumeric: true,
      spare: 7,
      cell: ({ starts }) => numberOf(starts),
    },
    {
      name: '95% start within',
      sortKey: 'wait',
      width: 132,
      isNumeric: true,
      spare: 3,
      cell: ({ waitMs: { p95 } }) => (p95 === null ? '–' : waitOf(p95)),
    },
    {
      name: 'Preempted',
      sortKey: 'preemptions',
      width: 110,
      isNumeric: true,
      spare: 6,
      cell: ({ preemptions }) => numberOf(preemptions),
    },
  ];
  return (
    <>
      <Columns least={10}>
        {resources.map((each) => {
          const [used, lost] = [
            sumOf(rows, (row) => hoursOf(row, each)),
            sumOf(rows, ({ lostHours }) => amountIn(lostHours, each) ?? 0),
          ];
          return (
            <Figure key={each} name={capitalized(hoursTitleOf(each))} value={roundedOf(used)}>
              <ByModel
                resource={each}
                within={rows.map(({ hours }) => hours)}
                figureOf={(model) => roundedOf(sumOf(rows, (row) => hoursOf(row, model)))}
              />
              <Text size="xs" c="dimmed">
                {lost > 0 ? percentOf(lost / used) : 'None'} lost to preemption
              </Text>
            </Figure>
          );
        })}
      </Columns>
      <Panel
        title={`${capitalized(hoursTitleOf(resource))} over time`}
        isStale={isStale}
        actions={
          <ResourceChoice resources={choices} value={resource} onChange={(chosen) => change({ resource: chosen })} />
        }
      >
        <OverTime report={report} query={query} resource={resource} />
      </Panel>
      <Panel isStale={isStale}>
        <Rows
          name={`Usage by ${by}`}
          rows={sorted(rows, sorting.isDescending, valueOf)}
          columns={columns}
          keyOf={({ name }) => name}
          sorting={sorting}
        />
      </Panel>
    </>
  );
}

function OverTime({
  report,
  query,
  resource,
}: {
  readonly report: Usage;
  readonly query: Query;
  readonly resource: string;
}): ReactNode {
  const days = Math.ceil((report.until - report.since) / DAY_MS);
  const step = days <= 93 ? 'day' : days <= 731 ? 'week' : 'month';
  const stepped = useAnswer<Usage>(['usage'], { query: { ...query, step }, everyMs: REFRESH_MS });
  const named = sorted(report.rows, true, (row) => hoursOf(row, resource))
    .slice(0, NAMED_IN_CHART)
    .map(({ name }) => name);
  return (
    <Loaded from={stepped} height={250}>
      {({ rows }) => {
        const times =
          step === 'day'
            ? Array.from({ length: days }, (_, day) => report.since + day * DAY_MS)
            : [...new Set(rows.map(({ since }) => since))];
        const names = [...named, ...(report.rows.length > named.length ? ['All others'] : [])];
        const series = names.map((name, index) => ({
          name: name || 'No group',
          color: colorAt(index),
          values: times.map(() => 0),
        }));
        for (const row of rows) {
          const [values, at] = [
            series[named.includes(row.name) ? named.indexOf(row.name) : named.length]?.values,
            times.indexOf(row.since),
          ];
          if (values && at >= 0) values[at] = (values[at] ?? 0) + hoursOf(row, resource);
        }
        return (
          <Chart
            name={`${hoursTitleOf(resource)} for each ${step}`}
            kind="stacked-days"
            height={220}
            times={times}
            series={series}
            format={roundedOf}
          />
        );
      }}
    </Loaded>
  );
}
