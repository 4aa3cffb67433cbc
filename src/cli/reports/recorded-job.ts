// What `show` says from the history.
import type { RecordedAllocation, RecordedJobDetail } from '../../api/native/types.js';
import { describeLongestWait, describePreemptor, describeWait } from '../../diagnostics/wording/past.js';
import { sumOf } from '../../history/waits.js';
import { formatAmounts, formatElapsed, formatTime } from '../terminal/format.js';
import { describeHours } from './amounts.js';

export type Facts = Readonly<Record<string, string | number | null>>;

const HEADINGS = ['TASK', 'ATTEMPT', 'STATE', 'EXIT', 'STARTED', 'TIME', 'WAITED', 'NODE', 'RESOURCES'];

/** What only the history knows. */
export function pastFactsOf(job: RecordedJobDetail): Facts {
  const [latest] = job.latestPreemptions;
  const times = job.preemptions > 1 ? `${job.preemptions} times, last ` : '';
  return {
    Waited: describeWait(job),
    'Longest task wait': describeLongestWait(job),
    Used: describeHours(job.used),
    Preempted: latest === undefined ? null : times + describePreemptor(latest),
    'Work lost': describeHours(job.lostToPreemption),
  };
}

export function allFactsOf(job: RecordedJobDetail): Facts {
  return {
    Job: job.id,
    Run: job.run,
    Name: job.name,
    State: job.message === null ? job.state : `${job.state}: ${job.message}`,
    'Exit code': job.exitCode,
    User: job.user,
    Queue: job.queue,
    Priority: job.priority,
    Submitted: formatTime(job.submittedAt),
    Started: job.startedAt && formatTime(job.startedAt),
    Ended: job.endedAt && formatTime(job.endedAt),
    Ran: job.startedAt && formatElapsed(job.ranMs),
    ...pastFactsOf(job),
  };
}

export function allocationRows(allocations: readonly RecordedAllocation[]): string[][] {
  const rows = allocations.map(({ task, attempt, outcome, exitCode, waits, startedAt, endedAt, node, resources }) => [
    task ?? '-',
    String(attempt),
    outcome ?? 'running',
    String(exitCode ?? '-'),
    formatTime(startedAt),
    formatElapsed((endedAt ?? Date.now()) - startedAt),
    formatElapsed(sumOf(waits)),
    node,
    formatAmounts(resources),
  ]);
  return [HEADINGS, ...rows];
}
