// What a job that does not wait is doing, or how it ended and what to do next.
import type { ReactNode } from 'react';
import type { JobDetail, RecordedJobDetail } from '../../api/types';
import { Notice, Prose } from '../../parts/states';
import { waitOf } from '../../parts/words';
import { stateName, toneOf, type AnyState } from './job-state';

const ADVICE: Partial<Record<AnyState, string>> = {
  'timed-out': "Submit it with a longer time limit, up to its queue's maximum.",
  preempted: "Work within its queue's guarantee is not preempted for other queues.",
};

export function Progress({ job }: { readonly job: JobDetail | RecordedJobDetail }): ReactNode {
  const { state, startedAt, ranMs, exitCode, message } = job;
  const how = state === 'failed' && exitCode ? ` with exit code ${exitCode}` : '';
  const when = startedAt === null ? 'before it started' : `${state === 'running' ? 'for' : 'after'} ${waitOf(ranMs)}`;
  return (
    <Notice tone={toneOf(state)} title={`${stateName(state)}${how} ${when}.`}>
      {message !== null && <Prose text={message} />} {ADVICE[state]}
    </Notice>
  );
}
