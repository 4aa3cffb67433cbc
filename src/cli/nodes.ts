import type { Command } from 'commander';
import type { Utilization } from '../api/native/routes/utilization.js';
import type { Node } from '../api/native/types.js';
import { GPU, modelOfResource } from '../resources/gpus.js';
import { inUsualOrder } from '../resources/usual-names.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { listExactly, printExactJson } from './client/exact-json.js';
import { formatAmount, formatTime, labelOf, usageBar } from './terminal/format.js';
import { printJson, printLines } from './terminal/output.js';
import { table } from './terminal/table.js';

const HEADINGS = ['NODE', 'STATE', 'TASKS', 'RESOURCE', 'USAGE', 'USED', 'CAPACITY', ''];
const HISTOGRAM_HEADINGS = ['PARTITION', 'RESOURCE', 'USAGE', 'NODES'];
const LONGEST_BAR = 40;

export function addNodesCommand(program: Command): void {
  addClientCommand(program, 'nodes', 'show the machines, with what each has and uses')
    .option('--utilization', 'draw how many machines are how full, for each resource')
    .option('--json', 'print a JSON array')
    .action(async (options: { json?: boolean; utilization?: boolean }, command: Command) => {
      if (options.utilization) return showUtilization(connect(command), options.json);
      const nodes = await listExactly<Node>(connect(command), 'nodes');
      if (options.json) return printExactJson(nodes);
      printLines(table([HEADINGS, ...nodes.flatMap(rowsOf)]));
    });
}

function stateOf({ drained, notReady, drainsAt }: Node): string {
  if (notReady) return drained ? 'not ready, drained' : 'not ready';
  if (drained) return 'drained';
  // The exact reader has made a bigint of it.
  const at = drainsAt && Number(String(drainsAt));
  return at === undefined ? 'ready' : `${at > Date.now() ? 'drains at' : 'drained since'} ${formatTime(at)}`;
}

function rowsOf(node: Node): string[][] {
  const capacity = new Map(Object.entries(node.capacity));
  const allocated = new Map(Object.entries(node.allocated));
  const types = ['vcore', ...(node.devices?.length ? [GPU] : [])];
  return inUsualOrder([...types, ...capacity.keys(), ...allocated.keys()]).map((type, line) => {
    const [used, total] = [allocated.get(type) ?? 0n, capacity.get(type) ?? 0n];
    const about = line === 0 ? [node.id, stateOf(node), String(node.allocations)] : ['', '', ''];
    const figures = [usageBar(used, total), formatAmount(type, used), formatAmount(type, total)];
    return [...about, labelOf(type), ...figures, type === GPU ? unhealthyIn(node) : ''];
  });
}

/** `1 failed, 2 drained`: the GPUs that are not given out, whatever the figures say is free. */
function unhealthyIn({ devices = [] }: Node): string {
  const states = devices.map(({ health }) => health).filter((health) => health !== 'healthy');
  return Array.from(new Set(states), (state) => `${states.filter((each) => each === state).length} ${state}`).join(
    ', ',
  );
}

async function showUtilization(client: Client, asJson = false): Promise<void> {
  const { items } = await client.list<Utilization>({ path: ['utilization'] });
  if (asJson) printJson(items);
  else printLines(histograms(items));
}

function histograms(items: readonly Utilization[]): string[] {
  const partitions = [...new Set(items.map(({ partition }) => partition))];
  const resources = inUsualOrder(items.map(({ resource }) => resource));
  const place = ({ partition, resource }: Utilization): number =>
    partitions.indexOf(partition) * resources.length + resources.indexOf(resource);
  const rows = [HISTOGRAM_HEADINGS, ...items.toSorted((a, b) => place(a) - place(b)).flatMap(histogramOf)];
  return table(partitions.length > 1 ? rows : rows.map((row) => row.slice(1)));
}

function histogramOf({ partition, resource, buckets, notComputable }: Utilization): string[][] {
  const bars = notComputable.length > 0 ? [...buckets, { id: 'not computable', nodes: notComputable }] : buckets;
  const model = modelOfResource(resource);
  const most = Math.max(...bars.map(({ nodes }) => nodes.length));
  return bars.map(({ id, nodes: { length } }, line) => {
    const about = line === 0 ? [partition, model === undefined ? resource : `${GPU} (${model})`] : ['', ''];
    return [...about, id, String(length), '█'.repeat(Math.ceil((length / most) * LONGEST_BAR))];
  });
}
