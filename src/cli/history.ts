import { Option, type Command } from 'commander';
import type { RecordedJob } from '../api/native/types.js';
import { RUN_STATES } from '../history/model.js';
import { formatUtc } from '../resources/duration.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { exactParser, printExactJson } from './client/exact-json.js';
import { formatHours } from './reports/amounts.js';
import { addBackupCommand } from './reports/backup.js';
import { addPeriodOptions, requireOrder, type Period } from './reports/period.js';
import { withWarning } from './reports/warning.js';
import { formatElapsed, shorten } from './terminal/format.js';
import { note, printLines } from './terminal/output.js';
import { table } from './terminal/table.js';
import { parseNonEmpty, someOf, wholeNumber } from './values.js';

interface HistoryOptions extends Period {
  readonly user?: string;
  readonly queue?: string;
  readonly state?: readonly string[];
  readonly name?: string;
  readonly limit?: number;
  readonly all?: boolean;
  readonly json?: boolean;
  readonly csv?: boolean;
}

const RECENT_JOBS = 100;
const HEADINGS = ['ID', 'RUN', 'NAME', 'USER', 'QUEUE', 'STATE', 'SUBMITTED (UTC)', 'WAITED', 'TIME', 'HOURS'];

export function addHistoryCommand(program: Command): void {
  const command = addClientCommand(program, 'history', `list the newest ${RECENT_JOBS} jobs in the history`)
    .option('--user <user>', "only this user's", parseNonEmpty)
    .option('--queue <queue>', 'only those in this queue or below it', parseNonEmpty)
    .addOption(someOf('--state <state>', 'only those in this state', RUN_STATES))
    .option('--name <text>', 'only those with this in their name', parseNonEmpty);
  addPeriodOptions(command, 'only those that had not ended by then', 'only those that were submitted before then')
    .option('--limit <count>', 'only the newest, this many', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .addOption(new Option('--all', 'every one, however old').conflicts('limit'))
    .option('--json', 'print a JSON array')
    .addOption(new Option('--csv', 'print CSV that is safe to open in a spreadsheet').conflicts('json'))
    .action(async (options: HistoryOptions) => {
      requireOrder(options, command);
      const client = connect(command);
      await withWarning(client, () => list(client, options).then(() => options.since));
    });
  addBackupCommand(command);
}

async function list(client: Client, options: HistoryOptions): Promise<void> {
  const { user, queue, state, name, since, until, limit, all, json, csv } = options;
  const { items, next } = await client.list<RecordedJob>(
    { path: ['history', 'jobs'], query: { user, queue, state, name, since, until } },
    { most: all ? Infinity : (limit ?? RECENT_JOBS), parse: json ? await exactParser() : undefined },
  );
  if (json) await printExactJson(items);
  else if (csv) process.stdout.write((await import('./reports/history-csv.js')).historyCsv(items));
  else printLines(items.length === 0 ? ['No jobs.'] : table([HEADINGS, ...items.map(rowOf)]));
  if (next !== null && limit === undefined) note('Older jobs are left out; --all lists them');
}

function rowOf(job: RecordedJob): string[] {
  const { state, exitCode, submittedAt, startedAt } = job;
  return [
    job.id,
    String(job.run),
    shorten(job.name ?? '-', 32),
    job.user,
    job.queue,
    state === 'failed' && exitCode !== null ? `failed (${exitCode})` : state,
    formatUtc(submittedAt),
    formatElapsed(job.waitedMs),
    startedAt === null ? '-' : formatElapsed(job.ranMs),
    formatHours(job.used),
  ];
}
