// The workloads that docs/performance.md describes.
import type { Configuration, Resources } from '../../src/index.js';
import { Random } from '../../test/simulation/generator/random.js';
import { configurationWith, GiB, GPU, NODE, PLAIN_ASK, times, type Cluster } from './cluster.js';

export interface Workload {
  readonly configuration: Configuration;
  /** Too short to warm the compiler, so it is run once before it is timed. */
  readonly needsWarmUp: boolean;
  /** Not timed. */
  prepare(cluster: Cluster, advanceTo: (now: number) => void): void;
  run(cluster: Cluster): void;
  /** How many allocations `run` must make, where that follows from the workload alone. */
  readonly allocations: number | undefined;
}

function twoLeaves(asksEach: number, scale: number, needsWarmUp: boolean): Workload {
  return {
    configuration: configurationWith([{ name: 'a' }, { name: 'b' }]),
    needsWarmUp,
    allocations: 2 * asksEach * scale,
    prepare: (cluster) => cluster.addNodes(5000 * scale),
    run(cluster) {
      for (const leaf of ['a', 'b']) cluster.submit(`app-${leaf}`, `root.${leaf}`, 'user', asksEach * scale, PLAIN_ASK);
      cluster.settle();
    },
  };
}

function singles(scale: number): Workload {
  return {
    configuration: configurationWith([{ name: 'a' }]),
    needsWarmUp: true,
    allocations: 5000 * scale,
    prepare: (cluster) => cluster.addNodes(1000 * scale),
    run(cluster) {
      for (let index = 0; index < 5000 * scale; index++) cluster.submit(`app-${index}`, 'root.a', 'user', 1, PLAIN_ASK);
      cluster.settle();
    },
  };
}

function tenantQueues(scale: number, nodeSort: string, properties = {}): Configuration {
  const quota = (cores: number): object => ({
    vcore: `${Math.round(cores * scale)}`,
    memory: `${Math.round(4 * cores * scale)}Gi`,
  });
  const leaves = times(10, (index) => ({
    name: `leaf-${index}`,
    properties: { 'application.sort.policy': 'fair' },
    resources: { guaranteed: quota(1600) },
  }));
  const parents = times(10, (index) => ({
    name: `parent-${index}`,
    resources: { guaranteed: quota(16_000), max: quota(64_000) },
    limits: [{ limit: 'each user', users: ['*'], maxresources: quota(4000) }],
    queues: leaves,
  }));
  return configurationWith(parents, nodeSort, properties);
}

function tenantAsk(index: number): Resources {
  return { vcore: 1000 * (1 + (index % 4)), memory: (2 + 2 * (index % 7)) * GiB };
}

function tenantQueue(index: number): string {
  return `root.parent-${index % 10}.leaf-${Math.floor(index / 10) % 10}`;
}

function submitTenants(cluster: Cluster, count: number): void {
  for (let index = 0; index < count; index++) {
    cluster.submit(`app-${index}`, tenantQueue(index), `user-${index % 499}`, 10, tenantAsk(index));
  }
  cluster.settle();
}

function tenants(scale: number, nodeSort: string): Workload {
  return {
    configuration: tenantQueues(scale, nodeSort),
    needsWarmUp: false,
    allocations: 50_000 * scale,
    prepare: (cluster) => cluster.addNodes(5000 * scale),
    run: (cluster) => submitTenants(cluster, 5000 * scale),
  };
}

const MODELS = ['a100', 'h100', 'l4'];
const GPUS_ASKED = [1, 0.5, 0.25, 1, 0.5, 2, 0.1, 0, 0.75];

/** Every eleventh application that wants GPUs names a model. */
function gpuTenants(scale: number): Workload {
  return {
    ...tenants(scale, 'fair'),
    configuration: tenantQueues(scale, 'fair', { 'allot.packing': 'gpu' }),
    prepare: (cluster) => cluster.addGpuNodes(5000 * scale, MODELS),
    run(cluster) {
      for (let index = 0; index < 5000 * scale; index++) {
        const gpus = GPUS_ASKED[index % GPUS_ASKED.length] ?? 0;
        const resources = { ...tenantAsk(index), [GPU]: gpus };
        const models = gpus > 0 && index % 11 === 0 ? MODELS.slice(0, 1) : undefined;
        cluster.submit(`app-${index}`, tenantQueue(index), `user-${index % 499}`, 10, resources, models);
      }
      cluster.settle();
    },
  };
}

/** No two jobs are alike, so hardly two nodes are. */
function variedGpus(scale: number, packing: string): Workload {
  return {
    configuration: configurationWith([{ name: 'a' }], 'fair', { 'allot.packing': packing }),
    needsWarmUp: false,
    allocations: undefined,
    prepare: (cluster) => cluster.addGpuNodes(5000 * scale, MODELS),
    run(cluster) {
      const random = new Random(1);
      for (let index = 0; index < 30_000 * scale; index++) {
        const gpus = random.chance(0.5) ? random.between(50, 950) / 1000 : random.pick([0, 1, 1, 1, 1, 2, 4]);
        const resources = { vcore: random.between(500, 12_000), memory: 2 ** 20 * random.between(512, 49_152) };
        cluster.submit(`app-${index}`, 'root.a', 'user', 1, { ...resources, [GPU]: gpus });
      }
      cluster.settle();
    },
  };
}

function backlog(scale: number): Workload {
  return {
    configuration: configurationWith([{ name: 'a' }]),
    needsWarmUp: true,
    allocations: 20_000 * scale,
    prepare(cluster, advanceTo) {
      cluster.addNodes(1000 * scale, { ...NODE, [GPU]: 8 });
      cluster.submit('running', 'root.a', 'user', 1000 * scale, { vcore: 8000, memory: 32 * GiB, [GPU]: 7 });
      cluster.settle();
      for (let index = 0; index < 50 * scale; index++) {
        cluster.submit(`blocked-${index}`, 'root.a', 'user', 10, { vcore: 4000, memory: 16 * GiB, [GPU]: 2 });
      }
      for (let second = 0; second <= 10; second++) {
        advanceTo(1000 * second);
        cluster.settle();
      }
    },
    run(cluster) {
      cluster.submit('later', 'root.a', 'user', 20_000 * scale, PLAIN_ASK);
      cluster.settle();
    },
  };
}

function churn(scale: number): Workload {
  return {
    configuration: tenantQueues(scale, 'fair'),
    needsWarmUp: false,
    allocations: undefined,
    prepare(cluster) {
      cluster.addNodes(1000 * scale);
      submitTenants(cluster, 10_000 * scale);
    },
    run(cluster) {
      const { scheduler, started } = cluster;
      for (let round = 0; round < 50_000 * scale; round++) {
        const oldest = started[round];
        if (oldest === undefined) throw new Error('nothing is left to release');
        const { application, key } = oldest;
        scheduler.release(application, key);
        scheduler.ask({
          application,
          key: `again-${round}`,
          resources: tenantAsk(Number(application.slice('app-'.length))),
        });
        cluster.settle();
      }
    },
  };
}

const ALL_POLICIES = { 'allot.backfill': 'in-order', 'allot.time.max': '7d', 'allot.fairshare.halflife': '7d' };

/** Every third is a whole gang. */
function submitPlannedTenant(cluster: Cluster, index: number): void {
  cluster.submitPlanned(`app-${index}`, tenantQueue(index), `user-${index % 499}`, 10, {
    resources: tenantAsk(index),
    timeLimitMs: (1 + (index % 11)) * 3_600_000,
    gang: index % 3 === 0 ? { name: 'all', size: 10 } : undefined,
  });
}

function planned(scale: number): Workload {
  return {
    ...tenants(scale, 'fair'),
    configuration: tenantQueues(scale, 'fair', ALL_POLICIES),
    run(cluster) {
      for (let index = 0; index < 5000 * scale; index++) submitPlannedTenant(cluster, index);
      cluster.settle();
    },
  };
}

export const WORKLOADS: ReadonlyMap<string, (scale: number) => Workload> = new Map([
  ['small', (scale: number) => twoLeaves(5000, scale, true)],
  ['flat', (scale: number) => twoLeaves(25_000, scale, false)],
  ['singles', singles],
  ['tenants', (scale: number) => tenants(scale, 'fair')],
  ['packed', (scale: number) => tenants(scale, 'binpacking')],
  ['backlog', backlog],
  ['churn', churn],
  ['planned', planned],
  ['tenants-gpu', gpuTenants],
  ['varied-gpu', (scale: number) => variedGpus(scale, 'gpu')],
  ['varied-gpu-off', (scale: number) => variedGpus(scale, 'off')],
]);
