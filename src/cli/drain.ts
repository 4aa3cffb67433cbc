import { InvalidArgumentError, type Command } from 'commander';
import type { Node } from '../api/native/types.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { parseTime } from './reports/period.js';
import { formatElapsed, formatTime } from './terminal/format.js';
import { printLines } from './terminal/output.js';
import { duration, parseId } from './values.js';

export function addDrainCommand(program: Command): void {
  addNodeCommand(program, 'drain', 'start no more tasks on a node', 'is drained. Tasks that run on it go on.').option(
    '--at <time>',
    'until then, start only what will have ended by then: 18:00, 2027-03-01T08:00 (local time) or +2h',
    (text) => parseFutureTime(text, Date.now()),
  );
}

export function addUndrainCommand(program: Command): void {
  addNodeCommand(program, 'undrain', 'start tasks on a node again', 'takes tasks again.');
}

function addNodeCommand(program: Command, name: string, description: string, result: string): Command {
  return addClientCommand(program, name, description)
    .argument('[node]', 'the id of a node (default: the only one)', parseId)
    .action(async (node: string | undefined, { at }: { at?: number }, command: Command) => {
      const client = connect(command);
      const id = node ?? (await onlyNode(client)) ?? command.error('error: name a node; `allot nodes` lists them');
      await client.send({ method: 'POST', path: ['nodes', id, name], query: { at } });
      printLines([`Node ${id} ${at === undefined ? result : describeDrainTime(at)}`]);
    });
}

function describeDrainTime(at: number): string {
  const when = `${formatTime(at)}, in ${formatElapsed(at - Date.now())}`;
  return `will be drained at ${when}. Until then it starts only tasks whose time limits end before that.`;
}

async function onlyNode(client: Client): Promise<string | undefined> {
  const { items, next } = await client.list<Pick<Node, 'id'>>({ path: ['nodes'] }, { most: 1 });
  return next === null ? items[0]?.id : undefined;
}

/** In the local time zone, unless it names another. A time of day is the next one. */
export function parseFutureTime(typed: string, now: number): number {
  const text = typed.trim();
  if (/^\+|^[\d.]+[dhms]/.test(text)) return now + duration(1)(text.replace(/^\+/, ''));
  const [, hours, minutes, seconds = 0] = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/.exec(text) ?? [];
  if (hours !== undefined) {
    const next = new Date(now);
    if (next.setHours(Number(hours), Number(minutes), Number(seconds), 0) <= now) next.setDate(next.getDate() + 1);
    return next.getTime();
  }
  const [, rest] = /^\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?(.*)$/i.exec(text) ?? [];
  if (rest === undefined)
    throw new InvalidArgumentError('Use 18:00, 2027-03-01T08:00, or a time from now such as +2h.');
  const asUtc = parseTime(text, now);
  // JavaScript reads a date and time without a zone as local.
  const at = rest === '' ? Date.parse(new Date(asUtc).toISOString().slice(0, -1)) : asUtc;
  if (at <= now) throw new InvalidArgumentError('That time has passed.');
  return at;
}
