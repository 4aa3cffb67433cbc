import { Option, type Command } from 'commander';
import { LIMITS } from '../api/native/limits.js';
import type { JobState, JobSummary, Page, StartEstimate } from '../api/native/types.js';
import { JOB_STATES } from '../jobs/model/states.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { hasEnded } from './client/watch.js';
import {
  formatAmount,
  formatAmounts,
  formatElapsed,
  formatTime,
  quoteWords,
  shorten,
  taskCount,
} from './terminal/format.js';
import { note, printJson, printLines } from './terminal/output.js';
import { table } from './terminal/table.js';
import { parseNonEmpty, someOf, wholeNumber } from './values.js';

interface JobsOptions {
  readonly state?: readonly JobState[];
  readonly user?: string;
  readonly queue?: string;
  readonly limit?: number;
  readonly all?: boolean;
  readonly start?: boolean;
  readonly json?: boolean;
}

type Job = JobSummary & { readonly start?: StartEstimate | null };

const RECENT_JOBS = 100;
const HEADINGS = ['ID', 'NAME', 'USER', 'QUEUE', 'STATE', 'DONE', 'RESOURCES', 'WAITED', 'TIME'];
/** A namespace and a label's value. */
const LONGEST_ID = 127;

export function addJobsCommand(program: Command): void {
  addClientCommand(program, 'jobs', `list the newest ${RECENT_JOBS} jobs, and older ones that have not ended`)
    .addOption(someOf('--state <state>', 'only those in this state', JOB_STATES))
    .option('--user <user>', "only this user's", parseNonEmpty)
    .option('--queue <queue>', 'only those in this queue or below it', parseNonEmpty)
    .option('--limit <count>', 'only the newest, this many', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .addOption(new Option('--all', 'every one, however old').conflicts('limit'))
    .option('--start', 'say when each waiting job is expected to start')
    .option('--json', 'print a JSON array')
    .action(async (options: JobsOptions, command: Command) => {
      const { items, next } = await findJobs(connect(command), options);
      if (options.json) printJson(items);
      else printLines(items.length === 0 ? ['No jobs.'] : tableOf(items));
      if (next !== null && options.limit === undefined) note('Older jobs are left out; --all lists them');
    });
}

async function findJobs(client: Client, options: JobsOptions): Promise<Page<Job>> {
  const { state, user, queue, limit, all } = options;
  const start = options.start ? 'true' : undefined;
  const most = all ? Infinity : (limit ?? RECENT_JOBS);
  const newest = await client.list<Job>({ path: ['jobs'], query: { state, user, queue, start } }, { most });
  const unended = (state ?? JOB_STATES).filter((each) => !hasEnded(each));
  if (newest.next === null || limit !== undefined || unended.length === 0) return newest;
  // A week-long job must not drop out of sight because many short ones came after it.
  const query = { state: unended, user, queue, start, cursor: newest.next };
  const older = await client.list<Job>({ path: ['jobs'], query }, { most: LIMITS.pageSize });
  const isComplete = older.next === null && unended.length === state?.length;
  return { items: [...newest.items, ...older.items], next: isComplete ? null : newest.next };
}

/** The column of reasons is wide, so it is there only while a job has one. */
function tableOf(jobs: readonly Job[]): string[] {
  const hasReasons = jobs.some(({ reason }) => reason);
  const hasStarts = jobs.some(({ start }) => start !== undefined);
  const hasLikely = jobs.some(({ start }) => start?.likely);
  const rows = jobs.map((job) => [
    ...rowOf(job),
    ...(hasLikely ? [startOf(job.start?.likely)] : []),
    ...(hasStarts ? [startOf(job.start)] : []),
    ...(hasReasons ? [shorten(job.reason ?? '-', 64)] : []),
    job.command === null ? '-' : shorten(quoteWords(job.command), 60),
  ]);
  const starts = [...(hasLikely ? ['LIKELY START'] : []), ...(hasStarts ? ['START'] : [])];
  return table([[...HEADINGS, ...starts, ...(hasReasons ? ['REASON'] : []), 'COMMAND'], ...rows]);
}

function startOf(start: Pick<StartEstimate, 'at' | 'summary'> | null | undefined): string {
  if (!start) return '-';
  return start.at !== null ? `${formatTime(start.at)} (${start.summary})` : shorten(start.summary, 64);
}

function rowOf(job: JobSummary): string[] {
  return [
    // On Kubernetes an annotation gives it, and one user's long one must not push everyone's columns out of sight.
    shorten(job.id, LONGEST_ID),
    shorten(job.name ?? '-', 32),
    job.user,
    job.queue,
    stateOf(job),
    `${job.tasks.succeeded ?? 0}/${taskCount(job)}`,
    formatAmounts(job.resources) +
      (job.gpuMemoryBytes ? `,gpu-memory=${formatAmount('memory', job.gpuMemoryBytes)}` : ''),
    formatElapsed(job.waitedMs),
    job.startedAt === null ? '-' : formatElapsed(job.ranMs),
  ];
}

function stateOf({ state, exitCode, heldBy }: JobSummary): string {
  if (heldBy !== null) return `${state} (held)`;
  return state === 'failed' && exitCode !== null ? `failed (${exitCode})` : state;
}
