import type { Command } from 'commander';
import type { Queue } from '../api/native/types.js';
import { GPU } from '../resources/gpus.js';
import { isModelType } from '../resources/models.js';
import { inUsualOrder } from '../resources/usual-names.js';
import { addClientCommand, connect } from './client/connect.js';
import { listExactly, printExactJson } from './client/exact-json.js';
import { formatAmount, labelOf, usageBar } from './terminal/format.js';
import { printLines } from './terminal/output.js';
import { table } from './terminal/table.js';

const HEADINGS = ['QUEUE', 'JOBS', 'RESOURCE', 'USAGE', 'USED', 'MAX', 'GUARANTEED', 'WAITING'];

interface Branch {
  readonly queue: Queue;
  readonly children: Branch[];
}

export function addQueuesCommand(program: Command): void {
  addClientCommand(program, 'queues', 'show the tree of queues, with what each uses and may use')
    .option('--json', 'print a JSON array, parents before children')
    .action(async (options: { json?: boolean }, command: Command) => {
      const queues = await listExactly<Queue>(connect(command), 'queues');
      if (options.json) return printExactJson(queues);
      const roots = toTrees(queues);
      const rows = roots.flatMap((root) => {
        const label = roots.length > 1 ? `${root.queue.partition}: ` : '';
        return rowsOf(root, { first: label, later: '' }, new Map());
      });
      printLines(table([HEADINGS, ...rows]));
    });
}

function toTrees(queues: readonly Queue[]): Branch[] {
  const roots: Branch[] = [];
  const branches = new Map<string, Branch>();
  for (const queue of queues) {
    const branch = { queue, children: [] };
    branches.set(`${queue.partition} ${queue.path}`, branch);
    (branches.get(`${queue.partition} ${queue.parent ?? ''}`)?.children ?? roots).push(branch);
  }
  return roots;
}

/** A row for each resource that matters to the queue, measured against the tightest max at or above it. */
function rowsOf(
  { queue, children }: Branch,
  indent: { first: string; later: string },
  above: Map<string, bigint>,
): string[][] {
  const ceilings = new Map(above);
  for (const [type, max] of Object.entries(queue.max)) {
    if (max <= (above.get(type) ?? max)) ceilings.set(type, max);
  }
  const name = `${indent.first}${queue.path.split('.').at(-1) ?? ''}${queue.state === 'draining' ? ' (draining)' : ''}`;
  const running = `${queue.runningJobs}${queue.maxApplications === null ? '' : `/${queue.maxApplications}`}`;
  const jobs = queue.waitingJobs > 0 ? `${running}, ${queue.waitingJobs} waiting` : running;
  const own = typesOf(queue, ceilings).map((type, line) => [
    ...(line === 0 ? [name, jobs] : [indent.later + (children.length > 0 ? '│' : ''), '']),
    ...usageCells(queue, type, ceilingOf(type, ceilings)),
  ]);
  const below = children.flatMap((child) => {
    const [first, later] = child === children.at(-1) ? ['└─ ', '   '] : ['├─ ', '│  '];
    return rowsOf(child, { first: indent.later + first, later: indent.later + later }, ceilings);
  });
  return [...own, ...below];
}

/** Where there is only one model, its row would repeat that of the GPUs, unless the queue sets something for it. */
function typesOf({ parent, max, guaranteed, allocated, pending }: Queue, ceilings: Map<string, bigint>): string[] {
  const configured = parent === null ? {} : { ...max, ...guaranteed };
  const hasModels = [...ceilings.keys()].filter(isModelType).length > 1;
  const types = Object.keys({ ...max, ...guaranteed, ...allocated, ...pending }).filter(
    (type) => !isModelType(type) || hasModels || Object.hasOwn(configured, type),
  );
  return inUsualOrder(['vcore', ...types, ...(types.some(isModelType) ? [GPU] : [])]);
}

/** A limit on all GPUs bounds each model too. */
function ceilingOf(type: string, ceilings: Map<string, bigint>): bigint {
  const own = ceilings.get(type) ?? 0n;
  const ofAll = isModelType(type) ? (ceilings.get(GPU) ?? own) : own;
  return ofAll < own ? ofAll : own;
}

function usageCells({ allocated, guaranteed, pending }: Queue, type: string, ceiling: bigint): string[] {
  const [used = 0n, ...others] = [allocated, guaranteed, pending].map((amounts) =>
    new Map(Object.entries(amounts)).get(type),
  );
  const cells = [used, ceiling, ...others].map((amount) => (amount === undefined ? '-' : formatAmount(type, amount)));
  return [labelOf(type), usageBar(used, ceiling), ...cells];
}
