import { Text } from '@mantine/core';
import { Link, useParams } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { GPU } from '../../../src/resources/gpus';
import { toHours } from '../../../src/resources/hours';
import { modelSuffixOf } from '../../../src/resources/models';
import { call } from '../../api/client';
import { useAnswer, useServer } from '../../api/queries';
import type { Explanation, JobDetail, RecordedJobDetail } from '../../api/types';
import { Confirmed } from '../../parts/controls';
import { EventsPanel } from '../../parts/events';
import { Facts, Page, Panel, WithAside } from '../../parts/layout';
import { JobLink, QueueLink, UserLink } from '../../parts/links';
import { Loaded, Notice } from '../../parts/states';
import { useClock } from '../../parts/time';
import { useView } from '../../parts/view';
import {
  count,
  figureOf,
  hoursTitleOf,
  numberOf,
  resourcesIn,
  roundedOf,
  sentenceOf,
  sizeOf,
  spanOf,
  waitOf,
  type Amounts,
} from '../../parts/words';
import { JobState, stateName, taskCount } from './job-state';
import { LogPanel } from './log';
import { TimelinePanel } from './timeline';
import { Progress } from './progress';
import { Obstacles, StartNotice } from './why';

/** After this long, a new job has reached the history. */
const RECORDED_AFTER_MS = 3000;

/** The back end knows a job for a while, and the history for good. Either may be missing. */
function useJob(id: string, run: string | undefined) {
  const hasHistory = useServer().data?.can.readHistory === true;
  const why = useAnswer<Explanation>(['jobs', id, 'why']);
  const isKnown = why.data !== undefined && !why.data.forgotten;
  const detail = useAnswer<JobDetail>(['jobs', id], { enabled: isKnown });
  const job = isKnown ? detail.data : undefined;

  const isRecorded = useClock((now) => Number(job !== undefined && now - job.submittedAt > RECORDED_AFTER_MS)) === 1;
  const needsRecord = hasHistory && (run !== undefined || (isRecorded && why.data?.history === undefined));
  const asked = useAnswer<RecordedJobDetail>(['history', 'jobs', id], { query: { run }, enabled: needsRecord });
  const record = (needsRecord ? asked.data : undefined) ?? why.data?.history;

  const latestSubmittedAt = (job ?? why.data?.history)?.submittedAt ?? 0;
  const isSuperseded = run !== undefined && (record?.endedAt ?? Infinity) < latestSubmittedAt;
  const error = why.error ?? detail.error;
  const known = isSuperseded ? record : isKnown ? job : record;
  return {
    data: known &&
      why.data && { known, record, job: isSuperseded ? undefined : job, why: isSuperseded ? undefined : why.data },
    error,
    refetch: () => Promise.all([why.refetch(), detail.refetch()]),
  };
}

export function JobPage(): ReactNode {
  const { id } = useParams({ from: '/jobs/$id' });
  const [{ run }] = useView();
  const can = useServer().data?.can;
  const loading = useJob(id, run);
  const { known, job } = loading.data ?? {};
  const title = known?.name ?? `Job ${id}`;
  // The command is shown to exactly those who may cancel the job and read its log.
  const isOwn = job !== undefined && job.command !== null;
  const cancel = can?.cancel && isOwn && (job.state === 'waiting' || job.state === 'running') && (
    <Confirmed
      label="Cancel job"
      question={`Cancel ${title}?`}
      consequence="Its running tasks are stopped, and those that wait never start. This cannot be undone."
      act={() => call(['jobs', id, 'cancel'], { method: 'POST' })}
    />
  );

  return (
    <Page
      title={title}
      parent={<Link to="/jobs">Jobs</Link>}
      tags={known && <JobState state={known.state} heldBy={job?.heldBy} />}
      actions={cancel}
    >
      <Loaded from={loading} height={320}>
        {({ known, job, record, why }) => (
          <WithAside aside={<About known={known} job={job} record={record} />}>
            {why ? (
              <Account why={why} known={known} />
            ) : (
              <Notice tone="plain">
                This is an earlier job with the same id as <JobLink id={id}>the latest</JobLink>.
              </Notice>
            )}
            <TimelinePanel job={known} record={record} />
            {can?.readLogs && isOwn && job && <LogPanel job={job} />}
            {job && <EventsPanel filter={{ job: id }} />}
          </WithAside>
        )}
      </Loaded>
    </Page>
  );
}

function Account({ why, known }: { readonly why: Explanation } & Pick<AboutProps, 'known'>): ReactNode {
  if (why.state !== 'waiting' && why.waiting.length === 0) return <Progress job={known} />;
  return (
    <Panel title="Why it waits" about={sentenceOf(why.message)}>
      <Obstacles report={why}>{why.start && <StartNotice start={why.start} />}</Obstacles>
    </Panel>
  );
}

function hoursOf(held: Amounts): ReactNode {
  const models = modelSuffixOf(held, (amount) => roundedOf(toHours(GPU, amount)));
  const lines = resourcesIn([held]).flatMap((resource) =>
    held[resource]
      ? [`${roundedOf(toHours(resource, held[resource]))} ${hoursTitleOf(resource)}${resource === GPU ? models : ''}`]
      : [],
  );
  return lines.length > 0 && lines.map((line) => <div key={line}>{line}</div>);
}

function linksTo(ids: readonly string[] = []): ReactNode {
  const links = ids.map((id) => (
    <div key={id}>
      <JobLink id={id} />
    </div>
  ));
  return links.length > 0 && links;
}

function commandOf(words: readonly string[]): string {
  const [shell, flag, script] = words;
  if (words.length === 3 && /(^|\/)(ba)?sh$/.test(shell ?? '') && flag === '-c') return script ?? '';
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}

interface AboutProps {
  readonly known: JobDetail | RecordedJobDetail;
  readonly job: JobDetail | undefined;
  readonly record: RecordedJobDetail | undefined;
}

function About({ known, job, record }: AboutProps): ReactNode {
  const tasks =
    job &&
    taskCount(job) > 1 &&
    Object.entries(job.tasks).map(([state, count]) => `${numberOf(count)} ${stateName(state).toLowerCase()}`);
  return (
    <Panel title="Details">
      <Facts
        of={[
          ['Id', known.id],
          ['User', <UserLink user={known.user} />],
          ['Queue', known.queue && <QueueLink path={known.queue} partition={record?.partition} />],
          [tasks ? 'Each task' : 'Size', job && sizeOf(job.resources)],
          ['GPU models', job?.gpuModels?.join(', ')],
          ['GPU memory', job?.gpuMemoryBytes ? figureOf('memory', job.gpuMemoryBytes) : null],
          ['Tasks', tasks && tasks.join(', ')],
          ['Indexes', tasks && job.indexes],
          ['Throttle', job?.throttle ? `${count(job.throttle, 'task')} at a time` : null],
          ['Gang', job?.gang ? `${numberOf(job.gang)} tasks start together` : null],
          ['Priority', numberOf(known.priority)],
          ['Time limit', job && (job.timeLimitMs === null ? 'None' : spanOf(job.timeLimitMs))],
          ['Retries', job?.retries ? job.retries : null],
          ['Held by', job?.heldBy && <UserLink user={job.heldBy} />],
          ['After', linksTo(job?.after)],
          ['After any end of', linksTo(job?.afterAny)],
          ['After failure of', linksTo(job?.afterFailure)],
          ['Retry of', job?.retryOf && <JobLink id={job.retryOf} />],
          ['Warning', job?.signal && `${job.signal.name}, ${spanOf(job.signal.beforeMs)} before its time limit`],
          ['Grace period', typeof job?.graceMs === 'number' && waitOf(job.graceMs)],
          ['Waited', waitOf(known.waitedMs)],
          ['Ran', known.startedAt !== null && waitOf(known.ranMs)],
          ['Exit code', known.exitCode],
          ['Used', record && hoursOf(record.used)],
          ['Lost to preemption', record && hoursOf(record.lostToPreemption)],
          ['Directory', job?.cwd && <code>{job.cwd}</code>],
          ['Output', job?.output && <code>{job.output}</code>],
          ['Error output', job?.errorOutput && <code>{job.errorOutput}</code>],
        ]}
      />
      {job?.command && job.command.length > 0 && (
        <>
          <Text c="dimmed" mt="xs" mb={4}>
            Command
          </Text>
          <pre className="quoted">{commandOf(job.command)}</pre>
        </>
      )}
    </Panel>
  );
}
