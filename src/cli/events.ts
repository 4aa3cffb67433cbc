import type { Command } from 'commander';
import { LIMITS } from '../api/native/limits.js';
import type { EventRecord } from '../api/native/types.js';
import { escapeControls } from '../diagnostics/controls.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { formatTime } from './terminal/format.js';
import { note, printJson, printLines, toJson } from './terminal/output.js';
import { table } from './terminal/table.js';
import { oneOf, parseId, parseJobId, parseNonEmpty, wholeNumber } from './values.js';

export type EventFilter = Readonly<Partial<Record<'job' | 'queue' | 'node' | 'user' | 'level', string>>>;

interface EventsOptions extends EventFilter {
  readonly follow?: boolean;
  readonly limit?: number;
  readonly json?: boolean;
}

const RECENT_EVENTS = 100;
const LEVELS: readonly EventRecord['level'][] = ['debug', 'info', 'warn', 'error'];
const HEADINGS = ['TIME', 'LEVEL', 'JOB', 'TASK', 'MESSAGE'];
/** A stream cannot look ahead to measure its columns. */
const FOLLOW_WIDTHS = [19, 5, 6, 5];

export function addEventsCommand(program: Command): void {
  addClientCommand(program, 'events', 'show what has happened to jobs, queues and nodes, oldest first')
    .option('-f, --follow', 'go on with each new event')
    .option('--job <job>', "only this job's", parseJobId)
    .option('--queue <queue>', 'only those in this queue or below it', parseNonEmpty)
    .option('--node <node>', 'only those on this node', parseId)
    .option('--user <user>', "only this user's", parseNonEmpty)
    .addOption(oneOf('--level <level>', 'only this level and those above it', LEVELS))
    .option(
      '--limit <count>',
      `this many of the newest (default: ${RECENT_EVENTS})`,
      wholeNumber(0, LIMITS.recentEvents),
    )
    .option('--json', 'print a JSON array or, with --follow, an object on each line')
    .action(async ({ job, queue, node, user, level, ...options }: EventsOptions, command: Command) => {
      const [client, filter] = [connect(command), { job, queue, node, user, level }];
      await (options.follow ? follow(client, filter, options) : list(client, filter, options));
    });
}

/** The newest that match, oldest first. */
export async function recentEvents(client: Client, filter: EventFilter, count: number): Promise<EventRecord[]> {
  if (count === 0) return [];
  const { items } = await client.list<EventRecord>({ path: ['events'], query: filter }, { most: count });
  return items.reverse();
}

export function eventLines(records: readonly EventRecord[]): string[] {
  return table([HEADINGS, ...records.map(rowOf)]);
}

async function list(client: Client, filter: EventFilter, { limit, json }: EventsOptions): Promise<void> {
  const found = await recentEvents(client, filter, limit ?? RECENT_EVENTS + 1);
  const hasMore = limit === undefined && found.length > RECENT_EVENTS;
  const records = hasMore ? found.slice(1) : found;
  if (json) printJson(records);
  else printLines(records.length === 0 ? ['No events.'] : eventLines(records));
  if (hasMore) note('Older events are left out; --limit lists more');
}

async function follow(client: Client, filter: EventFilter, { limit, json }: EventsOptions): Promise<void> {
  const { followEvents } = await import('./client/event-stream.js');
  const lineOf = (cells: readonly string[]): string =>
    `${cells.map((cell, column) => escapeControls(cell).padEnd(FOLLOW_WIDTHS[column] ?? 0)).join('  ')}\n`;
  let heading = json ? '' : lineOf(HEADINGS);
  await followEvents(client, { ...filter, recent: limit ?? RECENT_EVENTS }, (record) => {
    const text = heading + (json ? `${toJson(record)}\n` : lineOf(rowOf(record)));
    heading = '';
    return new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
  });
}

function rowOf({ firstAt, lastAt, level, job, task, message, count }: EventRecord): string[] {
  const repeats = count > 1 ? ` (${count} times, last at ${formatTime(lastAt)})` : '';
  return [formatTime(firstAt), level, job ?? '-', task ?? '-', message + repeats];
}
