import { Stack, Text } from '@mantine/core';
import { useEffect, useRef, type ReactNode } from 'react';
import type { ReplayReport, WhatIf, WhatIfChange } from '../../api/types';
import { Chart } from '../../parts/chart';
import { Choice } from '../../parts/controls';
import { Columns, Figure, Panel } from '../../parts/layout';
import { Rows, type Column } from '../../parts/rows';
import { Notice, Tag, type Tone } from '../../parts/states';
import { useView } from '../../parts/view';
import {
  amountIn,
  count,
  listOf,
  nameOf,
  numberOf,
  percentOf,
  resourcesIn,
  roundedOf,
  sentenceOf,
  timeOf,
  waitOf,
} from '../../parts/words';

type Result = NonNullable<WhatIf['result']>;

const VERDICTS: Record<WhatIfChange['verdict'], readonly [Tone, string]> = {
  gains: ['good', 'Gains'],
  loses: ['bad', 'Loses'],
  same: ['plain', 'Same'],
};
const NAMED = 3;

const secondsOf = (seconds: number): string => waitOf(seconds * 1000);

function Change({
  before,
  after,
  format,
}: {
  readonly before: number;
  readonly after: number;
  readonly format: (value: number) => string;
}): ReactNode {
  if (format(before) === format(after)) return <span className="muted">{format(after)}</span>;
  return (
    <>
      <span className="muted">{format(before)} → </span>
      <span className="toned" data-tone={after < before ? 'good' : 'bad'}>
        {format(after)}
      </span>
    </>
  );
}

const shift = (
  name: string,
  key: keyof WhatIfChange['before'],
  format: (value: number) => string,
  spare: number,
): Column<WhatIfChange> => ({
  name,
  spare,
  isNumeric: true,
  width: key === 'preemptions' ? 120 : 170,
  cell: ({ before, after }) => <Change before={before[key]} after={after[key]} format={format} />,
});

const COLUMNS: readonly Column<WhatIfChange>[] = [
  {
    name: 'Who',
    cell: ({ name, jobs, jobsSooner, jobsLater, jobsNewlyRun, jobsNoLongerRun }) => {
      const tallies = Object.entries({
        'no longer run': jobsNoLongerRun,
        'newly run': jobsNewlyRun,
        sooner: jobsSooner,
        later: jobsLater,
      });
      return (
        <>
          {name}
          <small>
            {[
              count(jobs, 'job'),
              ...tallies.flatMap(([what, some]) => (some > 0 ? [`${numberOf(some)} ${what}`] : [])),
            ].join(', ')}
          </small>
        </>
      );
    },
  },
  { name: 'Verdict', width: 92, cell: ({ verdict }) => <Tag tone={VERDICTS[verdict][0]}>{VERDICTS[verdict][1]}</Tag> },
  shift('Mean wait', 'meanWaitSeconds', secondsOf, 1),
  shift('95% start within', 'p95WaitSeconds', secondsOf, 2),
  shift('Longest wait', 'maxWaitSeconds', secondsOf, 4),
  shift('Preemptions', 'preemptions', numberOf, 3),
];

function verdictOn({ queues, users }: Result): string {
  const changes = queues.some(({ verdict }) => verdict !== 'same') ? queues : users;
  const sentence = (verdict: WhatIfChange['verdict'], verb: string, order: readonly WhatIfChange[]): string => {
    const names = order.filter((change) => change.verdict === verdict).map(({ name }) => name);
    const named =
      names.length > NAMED + 1 ? [...names.slice(0, NAMED), `${numberOf(names.length - NAMED)} more`] : names;
    return names.length === 0 ? `Nobody ${verb}s.` : `${listOf(named)} ${verb}${names.length === 1 ? 's' : ''}.`;
  };
  if (changes.every(({ verdict }) => verdict === 'same')) return 'Nobody gains or loses.';
  return `${sentence('gains', 'gain', changes.toReversed())} ${sentence('loses', 'lose', changes)}`;
}

function Totals({ present, proposed }: Result): ReactNode {
  const [resource = 'vcore'] = resourcesIn([present.utilization]);
  const figures: readonly (readonly [string, (report: ReplayReport) => number, (value: number) => string, number])[] = [
    ['Mean wait', (report) => report.meanWaitSeconds, secondsOf, -1],
    ['95% start within', (report) => report.p95WaitSeconds, secondsOf, -1],
    [`Use of ${nameOf(resource)}`, (report) => amountIn(report.utilization, resource) ?? 0, percentOf, 1],
    ['Preemptions', (report) => report.preemptions, numberOf, -1],
    ['Jobs that never run', (report) => report.neverRan, numberOf, -1],
  ];
  return (
    <Columns least={10}>
      {figures.map(([name, read, format, better]) => {
        const [before, after] = [read(present), read(proposed)];
        const isSame = format(before) === format(after);
        return (
          <Figure key={name} name={name} value={format(after)}>
            <Text
              size="xs"
              className="toned"
              data-tone={isSame ? 'plain' : (after - before) * better > 0 ? 'good' : 'bad'}
            >
              {isSame ? 'No change' : `${after > before ? 'Up' : 'Down'} from ${format(before)}`}
            </Text>
          </Figure>
        );
      })}
    </Columns>
  );
}

export function Outcome({
  replay,
  result,
  isOutdated,
}: {
  readonly replay: WhatIf;
  readonly result: Result;
  readonly isOutdated: boolean;
}): ReactNode {
  const { present, proposed, queues, users, skipped } = result;
  const [view, change] = useView();
  const by = view.by === 'user' ? 'user' : 'queue';
  const top = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // Do not move the page or the focus while the user is editing.
    if (document.activeElement?.tagName !== 'TEXTAREA') top.current?.scrollIntoView({ block: 'start' });
  }, []);

  const stranded = proposed.neverRan - present.neverRan;
  const notes = [
    ...new Set([...present.notes, ...proposed.notes]),
    ...skipped.map((each) => `${count(each.count, 'job')} left out: ${each.reason}`),
  ];
  const times = [...new Set([...present.timeline, ...proposed.timeline].map(({ at }) => at))].sort((a, b) => a - b);
  const waitingUnder = ({ timeline }: ReplayReport): number[] =>
    times.map((time) => timeline.findLast(({ at }) => at <= time)?.waitingJobs ?? 0);
  return (
    <Stack ref={top} style={{ scrollMarginTop: '4rem' }}>
      <Notice tone={isOutdated ? 'plain' : 'info'} title={verdictOn(result)}>
        From {count(present.jobs + present.neverRan, 'job')} between {timeOf(replay.since)} and {timeOf(replay.until)}.
        {isOutdated && ' You have edited the copy since: run it again.'}
      </Notice>
      {stranded > 0 && (
        <Notice tone="bad" title={`${count(stranded, 'more job')} would never run.`}>
          {proposed.neverRanReasons
            .slice(0, NAMED)
            .map((each) => sentenceOf(`${each.reason} (${count(each.count, 'job')})`))
            .join(' ')}
        </Notice>
      )}
      <Totals {...result} />
      <Panel
        title="Who gains and who loses"
        about="Under the configuration in force, then under your copy."
        actions={
          <Choice
            name="Compare"
            value={by}
            options={[
              ['queue', 'Queues'],
              ['user', 'Users'],
            ]}
            onChange={(chosen) => change({ by: chosen })}
          />
        }
      >
        <Rows
          name="Who gains and who loses"
          rows={by === 'user' ? users : queues}
          columns={COLUMNS}
          keyOf={({ name }) => name}
          rowHeight={52}
        />
      </Panel>
      {times.length > 1 && (
        <Panel title="Jobs waiting">
          <Chart
            name="Jobs waiting over time"
            kind="lines"
            height={200}
            top={5}
            times={times}
            format={roundedOf}
            series={[
              { name: 'In force', color: 'var(--foreign)', values: waitingUnder(present) },
              { name: 'Your copy', color: 'var(--used)', values: waitingUnder(proposed) },
            ]}
          />
        </Panel>
      )}
      {notes.length > 0 && <Text c="dimmed">{notes.map(sentenceOf).join(' ')}</Text>}
    </Stack>
  );
}
