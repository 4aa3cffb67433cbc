import type { Command } from 'commander';
import type { JobDetail, RecordedAllocation, RecordedJobDetail, TaskDetail } from '../api/native/types.js';
import { describeChange } from '../diagnostics/wording/changes.js';
import { describeWait } from '../diagnostics/wording/past.js';
import { formatDuration } from '../resources/duration.js';
import { formatQuantity, formatResources } from '../resources/quantity.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { exactParser, printExactJson } from './client/exact-json.js';
import { Absent } from './client/http.js';
import { eventLines, recentEvents } from './events.js';
import { Failure } from './failure.js';
import { allFactsOf, allocationRows, pastFactsOf, type Facts } from './reports/recorded-job.js';
import { formatElapsed, formatTime, quoteWords, shorten } from './terminal/format.js';
import { note, printLines } from './terminal/output.js';
import { table } from './terminal/table.js';
import { parseJobId, wholeNumber } from './values.js';

interface ShowOptions {
  readonly run?: number;
  readonly all?: boolean;
  readonly json?: boolean;
}

const TASKS_SHOWN = 50;
const LONGEST_INDEX_LIST = 200;
const EVENTS_SHOWN = 10;
const HISTORY_TIMEOUT_MS = 5000;
/** `--json` has these at the top, wherever the job was found. */
const SHARED_FIELDS = [
  'id',
  'name',
  'user',
  'queue',
  'state',
  'priority',
  'submittedAt',
  'startedAt',
  'endedAt',
  'exitCode',
  'message',
] as const;
const HEADINGS = ['TASK', 'ATTEMPT', 'STATE', 'EXIT', 'STARTED', 'TIME', 'GPUS'];

export function addShowCommand(program: Command): void {
  addClientCommand(program, 'show', 'show a job, its tasks, their attempts and its latest events')
    .argument('<job>', 'the id of a job', parseJobId)
    .option(
      '--run <number>',
      'the job of this id with that RUN in `allot history`',
      wholeNumber(1, Number.MAX_SAFE_INTEGER),
    )
    .option('--all', `every task, not only the first ${TASKS_SHOWN}`)
    .option('--json', 'print a JSON object, with every task and the environment')
    .action(async (id: string, options: ShowOptions, command: Command) => {
      const client = connect(command);
      if (options.run !== undefined) return showRecorded(client, id, options);
      const job = await client.json<JobDetail>({ path: ['jobs', id] }).catch(ifAbsent);
      if (!(job instanceof Absent)) return showPresent(client, id, job, options);
      await showRecorded(client, id, options).catch((error: unknown) => {
        if (!(error instanceof Failure)) throw error;
        throw error instanceof Absent ? job : new Failure(`${job.message}. ${error.message}`);
      });
    });
}

async function showPresent(client: Client, id: string, job: JobDetail, { all, json }: ShowOptions): Promise<void> {
  const tasks = await client.list<TaskDetail>(
    { path: ['jobs', id, 'tasks'] },
    { most: all || json ? Infinity : TASKS_SHOWN },
  );
  const events = await recentEvents(client, { job: job.id }, EVENTS_SHOWN);
  const history = await recordOf(client, job, json ? await exactParser() : undefined);
  if (json) return printExactJson({ ...job, taskDetails: tasks.items, events, history });
  // The history adds the causes of the wait. Its total may lag behind the job's own.
  const Waited = describeWait({ waitedMs: job.waitedMs, waits: history?.waits ?? {} });
  const facts = { ...factsOf(job), ...(history && pastFactsOf(history)), Waited };
  // The server's clock may differ from this machine's, and these three add up to its time.
  const now = job.submittedAt + job.waitedMs + job.ranMs;
  printLines([...linesOf(facts), '', ...table([HEADINGS, ...tasks.items.flatMap((task) => rowsOf(task, now))])]);
  const changes = job.changes.map((change) => [formatTime(change.at), describeChange(change)]);
  if (changes.length > 0) printLines(['', 'Changes', ...table(changes)]);
  if (events.length > 0) printLines(['', 'Events', ...eventLines(events)]);
  if (tasks.next !== null) note('Later tasks are left out; --all lists them');
}

/** A job that the back end has forgotten. */
async function showRecorded(client: Client, id: string, { run, all, json }: ShowOptions): Promise<void> {
  const path = ['history', 'jobs', id];
  const history = await client.json<RecordedJobDetail>(
    { path, query: { run } },
    json ? await exactParser() : undefined,
  );
  const { items, next } = await client.list<RecordedAllocation>(
    { path: [...path, 'allocations'], query: { run: history.run } },
    { most: all || json ? Infinity : TASKS_SHOWN },
  );
  if (json) {
    const shared = Object.fromEntries(SHARED_FIELDS.map((field) => [field, history[field]]));
    return printExactJson({ ...shared, history, allocations: items });
  }
  printLines([...linesOf(allFactsOf(history)), ...(items.length > 0 ? ['', ...table(allocationRows(items))] : [])]);
  if (next !== null) note('Later tasks are left out; --all lists them');
}

/** A history that is down takes nothing else away from the answer. */
async function recordOf(
  client: Client,
  job: JobDetail,
  parse?: (json: string) => unknown,
): Promise<RecordedJobDetail | null> {
  if (job.startedAt === null && job.endedAt === null) return null;
  try {
    const request = { path: ['history', 'jobs', job.id], timeoutMs: HISTORY_TIMEOUT_MS };
    const record = await client.json<RecordedJobDetail>(request, parse);
    // An earlier job may have had the same id, while this one has yet to be recorded.
    return (record.endedAt ?? Infinity) < job.submittedAt ? null : record;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    if (!(error instanceof Absent)) note(`The causes of its wait, and its usage, are left out. ${error.message}`);
    return null;
  }
}

function ifAbsent(error: unknown): Absent {
  if (error instanceof Absent) return error;
  throw error;
}

function linesOf(facts: Facts): string[] {
  return table(Object.entries(facts).flatMap(([label, value]) => (value === null ? [] : [[label, String(value)]])));
}

function factsOf(job: JobDetail): Facts {
  const counts = Object.entries(job.tasks).map(([state, count]) => `${count} ${state}`);
  return {
    Job: job.id,
    Name: job.name,
    State: job.message === null ? job.state : `${job.state}: ${job.message}`,
    'Held by': job.heldBy,
    Reason: job.reason ? `${job.reason}; \`allot why ${job.id}\` says more` : null,
    'Exit code': job.exitCode,
    User: job.user,
    Queue: job.queue,
    Priority: job.priority,
    Resources: formatResources(job.resources),
    'GPU model': job.gpuModels?.join(' or ') ?? null,
    'GPU memory': job.gpuMemoryBytes ? formatQuantity('memory', job.gpuMemoryBytes) : null,
    Tasks: counts.join(', '),
    Indexes: job.indexes === '0' || job.gang !== null ? null : shorten(job.indexes, LONGEST_INDEX_LIST),
    Throttle: job.throttle && `${job.throttle} at a time`,
    Gang: job.gang && `${job.gang} together`,
    Command: job.command && quoteWords(job.command),
    Directory: job.cwd,
    Output: job.output,
    'Error output': job.errorOutput,
    'Time limit': timeLimitOf(job),
    Signal: job.signal && `${job.signal.name}, ${formatDuration(job.signal.beforeMs)} before the time limit`,
    'Grace period': job.graceMs === null ? null : formatDuration(job.graceMs),
    After: job.after.join(', ') || null,
    'After any end of': job.afterAny.join(', ') || null,
    'After failure of': job.afterFailure.join(', ') || null,
    'Retry of': job.retryOf,
    Retries: job.retries || null,
    Requeue: job.requeue ? null : 'no',
    Submitted: formatTime(job.submittedAt),
    Started: job.startedAt && formatTime(job.startedAt),
    Ended: job.endedAt && formatTime(job.endedAt),
    Ran: job.startedAt && formatElapsed(job.ranMs),
  };
}

function timeLimitOf({ timeLimitMs: granted, requestedTimeLimitMs: asked = granted }: JobDetail): string | null {
  if (granted === null) return null;
  const limit = formatDuration(granted);
  if (asked === granted) return limit;
  return `${limit}, ${asked === null ? 'set by the queue' : `cut by the queue from ${formatDuration(asked)}`}`;
}

/** As in `0,1 (h100)` or `0.25 of GPU 2 (t4)`. */
function describeGpus({ gpus, devices = [] }: Pick<TaskDetail['attempts'][number], 'gpus' | 'devices'>): string {
  const names = gpus.length > 0 ? gpus : devices.map(({ id }) => id);
  const shares = names.map((name, at) =>
    (devices[at]?.share ?? 1) < 1 ? `${devices[at]?.share} of GPU ${name}` : name,
  );
  const models = [...new Set(devices.flatMap(({ model }) => model ?? []))];
  return `${shares.join(',') || '-'}${models.length > 0 ? ` (${models.join(', ')})` : ''}`;
}

function rowsOf({ index, state, attempts }: TaskDetail, now: number): string[][] {
  const rows = attempts.map(({ number, outcome, exitCode, signal, startedAt, endedAt, ...held }) => [
    String(index),
    String(number),
    outcome ?? state,
    `${exitCode ?? '-'}${signal === null ? '' : ` (${signal})`}`,
    formatTime(startedAt),
    formatElapsed((endedAt ?? now) - startedAt),
    describeGpus(held),
  ]);
  // A task that waits for its first or next attempt, or was cancelled while it did, is in no attempt's state.
  const isBetweenAttempts = rows.at(-1)?.[2] !== state;
  return isBetweenAttempts ? [...rows, [String(index), '-', state, '-', '-', '-', '-']] : rows;
}
