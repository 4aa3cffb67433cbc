// The made-up cluster: its nodes, and the queues that share them.
import type { DeviceSpec, Engine } from '../../engine/index.js';
import type { Nodes } from '../../jobs/executor.js';
import { gpusNamed } from '../../jobs/gpus.js';
import { GPU } from '../../resources/gpus.js';
import { Refusal } from '../../runtime/callers.js';
import type { Runtime } from '../../runtime/runtime.js';

export const GIB = 2 ** 30;

export interface DemoSize {
  readonly nodes: number;
  /** About this many are submitted in the week. */
  readonly jobs: number;
  /** More that are submitted at its end, for a deep backlog. */
  readonly backlog: number;
}

export const USUAL_SIZE: DemoSize = { nodes: 48, jobs: 7500, backlog: 0 };

const NODES_PER_RACK = 8;
const NODE = { vcore: 96_000, memory: 1024 * GIB };
const GPUS_PER_NODE = 8;
const [H100, A100, L40S] = [
  { model: 'h100', memoryBytes: 80 * GIB },
  { model: 'a100', memoryBytes: 80 * GIB },
  { model: 'l40s', memoryBytes: 48 * GIB },
];
/** The cards of each rack, over and over. */
const RACKS = [H100, A100, H100, L40S, H100, A100];
/** At their own lengths, this many jobs in a week keep a node busy. */
const JOBS_PER_NODE = 312.5;
const MONITORING = { vcore: 500, memory: 2 * GIB };

/** Jobs last longer where fewer of them must keep more nodes busy. */
export function stretchOf({ nodes, jobs }: DemoSize): number {
  return Math.min(Math.max((nodes * JOBS_PER_NODE) / jobs, 0.05), 16);
}

const nodeId = (index: number, nodes: number): string => `gpu-${String(index + 1).padStart(String(nodes).length, '0')}`;

function cardOf(node: string): Pick<DeviceSpec, 'model' | 'memoryBytes'> | undefined {
  return RACKS[rackOf(node) % RACKS.length];
}

/** From 0. */
function rackOf(node: string): number {
  return Math.floor((Number(node.slice('gpu-'.length)) - 1) / NODES_PER_RACK);
}

export function addNodes(engine: Engine, nodes: number): void {
  for (let index = 0; index < nodes; index++) {
    const id = nodeId(index, nodes);
    const devices = Array.from({ length: GPUS_PER_NODE }, (_, number) => ({ id: String(number), ...cardOf(id) }));
    engine.addNode({ id, capacity: NODE, devices, attributes: { rack: `rack-${rackOf(id) + 1}` } });
    engine.setForeignUsage({ key: `monitoring/agent-${id}`, node: id, resources: MONITORING });
  }
}

export function nodesOf(runtime: Runtime): Nodes {
  const noSuchNode = (node: string): Promise<never> =>
    Promise.reject(new Refusal('not-found', `There is no node ${JSON.stringify(node)}`));
  return {
    partition: undefined,
    setDrained(node, drained, at) {
      const { ok } = runtime.use(
        (engine) => (engine.setDrainTime(node, at), engine.setDrained(node, drained && at === undefined)),
      );
      return ok ? Promise.resolve() : noSuchNode(node);
    },
    setGpuDrained(node, gpu, drained) {
      const present = runtime.read((engine) => engine.node(node))?.devices;
      if (present === undefined) return noSuchNode(node);
      const numbered = present.map(({ id }) => ({ id, number: id }));
      const ids = gpusNamed(gpu, numbered, node).map(({ id }) => id);
      const devices = present.map(({ id, model, memoryBytes, health }): DeviceSpec => {
        return { id, model, memoryBytes, health: ids.includes(id) ? (drained ? 'drained' : 'healthy') : health };
      });
      runtime.use((engine) => engine.setDevices(node, devices));
      return Promise.resolve(ids);
    },
    describeGpus: (node, devices) => ({
      gpus: devices.map(({ id }) => id),
      devices: devices.map(({ id, share }) => ({ id, share, model: cardOf(node)?.model ?? null })),
    }),
  };
}

/** So that the pages have a warning to show. */
export function drainForRepair(engine: Engine, nodes: number): void {
  engine.setDrained(nodeId(Math.floor(nodes / 3), nodes), true);
}

export function queuesOf(size: DemoSize): string {
  const gpus = (share: number): number => Math.ceil(share * size.nodes) * GPUS_PER_NODE;
  const withCores = (share: number): string =>
    `{ ${GPU}: ${gpus(share)}, vcore: ${gpus(share) * 8}, memory: ${gpus(share) * 96}Gi }`;
  const cores = (share: number): number => Math.ceil(share * size.nodes) * 96;
  const time = (hours: number): string => `${Math.ceil(hours * Math.max(1, stretchOf(size)))}h`;
  const scale = Math.ceil(size.nodes / USUAL_SIZE.nodes);
  return `# The queues of a simulated cluster with ${gpus(1)} GPUs.
partitions:
  - name: default
    placementrules:
      - name: provided
      - name: fixed
        value: root.interactive
    nodesortpolicy:
      type: binpacking
      resourceweights: { ${GPU}: 4, vcore: 1 }
    queues:
      - name: root
        submitacl: '*'
        properties:
          allot.backfill: in-order
          allot.packing: gpu
          allot.priority.max: '5'
          allot.time.default: ${time(4)}
          allot.time.max: ${time(48)}
        queues:
          - name: research
            resources:
              guaranteed: ${withCores(0.625)}
            queues:
              # Training runs on whole nodes, whose tasks start together in one rack.
              - name: language
                resources:
                  guaranteed: ${withCores(0.375)}
                  max: { ${GPU}: ${gpus(0.625)} }
              # Many small experiments. Those who have used least lately go first.
              - name: vision
                resources:
                  guaranteed: ${withCores(0.125)}
                  max: { ${GPU}: ${gpus(0.375)} }
                properties:
                  allot.fairshare.halflife: 1d
                limits:
                  - limit: each researcher
                    users: ['*']
                    maxresources: { ${GPU}: ${gpus(0.09)} }
          - name: production
            queues:
              # It takes its guarantee back from whoever has borrowed it.
              - name: inference
                resources:
                  guaranteed: ${withCores(0.125)}
                  max: { ${GPU}: ${gpus(0.25)} }
              - name: etl
                resources:
                  guaranteed: { vcore: ${cores(0.125)}, memory: ${cores(0.125) * 4}Gi }
                  max: { vcore: ${cores(0.25)}, ${GPU}: 0 }
                limits:
                  - limit: the analytics team
                    groups: [analytics]
                    maxresources: { vcore: ${cores(0.125)} }
          - name: interactive
            resources:
              guaranteed: ${withCores(0.06)}
              max: { ${GPU}: ${gpus(0.125)} }
            properties:
              allot.time.max: ${time(8)}
            limits:
              - limit: each user
                users: ['*']
                maxapplications: ${4 * scale}
                maxresources: { ${GPU}: ${8 * scale} }
          # It has no guarantee, so it runs on what is idle and is preempted first.
          - name: scavenger
            properties:
              priority.offset: '-10'
`;
}
