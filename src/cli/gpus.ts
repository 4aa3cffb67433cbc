import type { Command } from 'commander';
import type { Gpu } from '../api/native/types.js';
import { addClientCommand, connect } from './client/connect.js';
import { formatAmount } from './terminal/format.js';
import { note, printJson, printLines } from './terminal/output.js';
import { table } from './terminal/table.js';
import { parseId } from './values.js';

const MOST_NAMED = 4;

/** A column that would say the same of every GPU is left out. */
const COLUMNS: readonly (readonly [heading: string, cell: (gpu: Gpu) => string, isNeeded?: (all: Gpu[]) => boolean])[] =
  [
    ['NODE', ({ node }) => node, (all) => all.some(({ node }) => node !== all[0]?.node)],
    ['GPU', ({ number, id }) => number ?? id],
    ['MODEL', ({ model }) => model ?? '-'],
    ['MEMORY', ({ memoryBytes }) => (memoryBytes === null ? '-' : formatAmount('memory', memoryBytes))],
    ['HEALTH', ({ health }) => health],
    ['FREE', ({ health, free }) => (health === 'healthy' ? String(free) : '-')],
    ['HOLDERS', ({ holders }) => listOf(holders.map(describeHolder)) || '-'],
    ['OUTSIDE USE', ({ outsideUse }) => (outsideUse ? describeOutsideUse(outsideUse) : '-')],
    [
      'UUID',
      ({ number, id }) => (number === id ? '-' : id),
      (all) => all.some(({ number, id }) => (number ?? id) !== id),
    ],
  ];

export function addGpusCommand(program: Command): void {
  addClientCommand(program, 'gpus', 'show each GPU, with its model, its health and what uses it')
    .argument('[node]', 'only those of this node', parseId)
    .option('--json', 'print a JSON array')
    .action(async (node: string | undefined, { json }: { json?: boolean }, command: Command) => {
      const { items } = await connect(command).list<Gpu>({ path: ['gpus'], query: { node } });
      if (json) printJson(items);
      else if (items.length > 0) printLines(linesOf(items));
      else note(node === undefined ? 'No node lists any GPU' : `There is no node ${node} that lists any GPU`);
    });
}

function linesOf(gpus: Gpu[]): string[] {
  const columns = COLUMNS.filter(([, , isNeeded]) => isNeeded?.(gpus) ?? true);
  const rows = gpus.map((gpu) => columns.map(([, cell]) => cell(gpu)));
  const causes = gpus.flatMap(({ number, id, health, cause, outsideUse }) =>
    cause === null || outsideUse ? [] : `GPU ${number ?? id} ${health === 'failed' ? 'has failed:' : 'is'} ${cause}`,
  );
  return [...table([columns.map(([heading]) => heading), ...rows]), ...(causes.length > 0 ? ['', ...causes] : [])];
}

/** As in `12.3 (alice, 0.25)`: task 3 of job 12. On Kubernetes, a task is a pod. */
function describeHolder({ job, task, user, share }: Gpu['holders'][number]): string {
  const name = job === null ? 'another job' : /^\d+$/.test(job) ? `${job}.${task}` : job;
  const facts = [...(user === null ? [] : [user]), ...(share < 1 ? [share] : [])];
  return facts.length > 0 ? `${name} (${facts.join(', ')})` : name;
}

function describeOutsideUse({ memoryBytes, share, processes }: NonNullable<Gpu['outsideUse']>): string {
  const amount = memoryBytes === null ? String(share) : formatAmount('memory', memoryBytes);
  return processes.length > 0 ? `${amount} (${memoryBytes === null ? '' : 'pid '}${listOf(processes)})` : amount;
}

function listOf(items: readonly string[]): string {
  const more = items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : '';
  return `${items.slice(0, MOST_NAMED).join(', ')}${more}`;
}
