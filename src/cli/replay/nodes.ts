// Reads `--nodes`: a count of alike nodes, or a CSV file of them.
import { REPLAY_LIMITS, type NodeChange, type NodeState } from '../../replay/workload.js';
import { GPU, modelOfResource, resourceOfModel } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { Failure } from '../failure.js';
import { BadRow, GPU_COLUMNS, readRows, readSource, type Layout, type Row } from './rows.js';

/** A path, or what `100:vcore=1` says. */
export type NodesFlag = string | { readonly count: number; readonly capacity: Resources };

const LAYOUT: Layout = {
  columns: { name: ['node'], count: [], ...GPU_COLUMNS },
  prefixes: ['label'],
  isHeader: (columns) => columns.some((column) => column.startsWith('resource:')),
  wanted: 'a CSV of nodes needs a column such as cpus, memory or gpus',
};

export function alikeNodes(name: string, count: number, state: NodeState): NodeChange[] {
  const digits = String(count).length;
  const idOf = (index: number): string => (count === 1 ? name : `${name}-${String(index + 1).padStart(digits, '0')}`);
  return Array.from({ length: count }, (_, index) => ({ at: -Infinity, id: idOf(index), state }));
}

export async function readNodes(flags: readonly NodesFlag[]): Promise<{ nodes: NodeChange[]; notes: string[] }> {
  const nodes = new Map<string, NodeChange>();
  const notes: string[] = [];
  let groups = 0;
  const add = (name: string | undefined, count: number, state: NodeState): void => {
    if (nodes.size + count > REPLAY_LIMITS.nodes) {
      throw new Failure(`A replay has at most ${REPLAY_LIMITS.nodes.toLocaleString('en')} nodes`);
    }
    for (const node of alikeNodes(name ?? `nodes${++groups}`, count, state)) {
      if (nodes.has(node.id)) throw new BadRow('there is another node of this name', node.id);
      nodes.set(node.id, node);
    }
  };
  for (const flag of flags) {
    if (typeof flag === 'string') notes.push(...readRows(flag, await readSource(flag), LAYOUT, readerFor(flag, add)));
    else
      add(undefined, flag.count, { capacity: withAllGpus(flag.capacity, (cause) => new Failure(`--nodes: ${cause}`)) });
  }
  if (nodes.size === 0) throw new Failure('--nodes names no node');
  return { nodes: [...nodes.values()], notes };
}

/** A node that was skipped would change every figure, so a bad row stops all. */
function readerFor(
  path: string,
  add: (name: string | undefined, count: number, state: NodeState) => void,
): (row: Row) => void {
  return (row) => {
    try {
      row.requireWidth();
      const capacity = withAllGpus(withModel(row), (cause) => new BadRow(cause));
      if (Object.keys(capacity).length === 0) throw new BadRow('the node has no resources', row.text('name'));
      if (/^(grand )?totals?:?$/i.test(row.text('name') ?? '')) throw new BadRow('remove this row of totals');
      const labels = row.prefixed('label').map(([label, column]) => [label, row.text(column)]);
      const attributes = Object.fromEntries(labels.filter(([, value]) => value)) as Record<string, string>;
      const count = row.text('count') === undefined ? 1 : row.wholeNumber('count', 0, REPLAY_LIMITS.nodes);
      if (count === undefined) throw new BadRow('count: Use a whole number.', row.text('count'));
      add(row.text('name'), count, { capacity, attributes, gpuMemoryBytes: row.gpuMemoryBytes() });
    } catch (error) {
      throw error instanceof BadRow ? new Failure(`${path}, ${error.placeAt(row.line)}: ${error.message}`) : error;
    }
  };
}

function withModel(row: Row): Resources {
  const resources = row.resources();
  const { [GPU]: gpus } = resources;
  const [model, other] = (gpus === undefined ? undefined : row.gpuModels()) ?? [];
  if (other !== undefined) throw new BadRow('gpu_model: A node has one model.', row.text('gpu_model'));
  return model === undefined || gpus === undefined ? resources : { ...resources, [resourceOfModel(model)]: gpus };
}

/** The GPUs of the models are among `nvidia.com/gpu`, which may be left out if all have one. */
function withAllGpus(capacity: Resources, refusal: (cause: string) => Error): Resources {
  const amounts = Object.entries(capacity).flatMap(([type, amount]) =>
    modelOfResource(type) === undefined ? [] : amount,
  );
  const ofModels = amounts.reduce((sum, amount) => sum + amount, 0);
  const { [GPU]: gpus = ofModels } = capacity;
  if (![gpus, ...amounts].every(Number.isInteger))
    throw refusal('a node has whole GPUs; only a job can take a share of one');
  if (ofModels > gpus) throw refusal(`the models add up to ${ofModels} GPUs, and the node has ${gpus}`);
  if (ofModels > 0 && gpus > REPLAY_LIMITS.devicesPerNode)
    throw refusal(`a node with a GPU model has at most ${REPLAY_LIMITS.devicesPerNode} GPUs`);
  return gpus > 0 ? { ...capacity, [GPU]: gpus } : capacity;
}
