import { InvalidArgumentError, type Command } from 'commander';
import type { Node } from '../api/native/types.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { parseTime } from './reports/period.js';
import { formatElapsed, formatTime } from './terminal/format.js';
import { printLines } from './terminal/output.js';
import { duration, parseId } from './values.js';

interface DrainOptions {
  readonly at?: number;
  readonly gpu?: string;
}

const RESULTS = { drain: 'is drained. Tasks that run on it go on.', undrain: 'takes tasks again.' };
const LOOKS_LIKE_A_GPU = /^(\d+(:\d+)?$|GPU-|MIG-)/;

export function addDrainCommand(program: Command): void {
  const help = 'until then, start only what will have ended by then: 18:00, 2027-03-01T08:00 (local time) or +2h';
  addNodeCommand(program, 'drain', 'start no more tasks on a node, or on one GPU').option('--at <time>', help, (text) =>
    parseFutureTime(text, Date.now()),
  );
}

export function addUndrainCommand(program: Command): void {
  addNodeCommand(program, 'undrain', 'start tasks on a node, or on one GPU, again');
}

function addNodeCommand(program: Command, name: keyof typeof RESULTS, description: string): Command {
  return addClientCommand(program, name, description)
    .argument('[node]', 'the id of a node (default: the only one)', parseId)
    .option('--gpu <gpu>', 'only this GPU, by its number or its UUID in `allot gpus`', parseId)
    .action(async (typed: string | undefined, options: DrainOptions, command: Command) => {
      const client = connect(command);
      const { node, gpu } = await targetOf(client, typed, options.gpu);
      if (node === undefined) return command.error('error: name a node; `allot nodes` lists them');
      const { at } = options;
      if (gpu === undefined) {
        await client.send({ method: 'POST', path: ['nodes', node, name], query: { at } });
        printLines([`Node ${node} ${at === undefined ? RESULTS[name] : describeDrainTime(at)}`]);
        return;
      }
      if (at !== undefined) command.error('error: --at is for a whole node, and not for one GPU');
      const { ids } = await client.json<{ ids: string[] }>({
        method: 'POST',
        path: ['nodes', node, 'gpus', gpu, name],
      });
      printLines(ids.map((id) => `GPU ${id.startsWith(gpu) ? id : `${gpu} (${id})`} ${RESULTS[name]}`));
    });
}

/** Where there is only one node, a GPU may stand in its place, as in `allot drain 1`. */
async function targetOf(client: Client, node?: string, gpu?: string): Promise<{ node?: string; gpu?: string }> {
  if (node !== undefined && (gpu !== undefined || !LOOKS_LIKE_A_GPU.test(node))) return { node, gpu };
  const only = await onlyNode(client);
  return only === undefined || only === node ? { node, gpu } : { node: only, gpu: gpu ?? node };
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
