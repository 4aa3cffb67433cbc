// What each interface says of a node whose GPUs are shared.
import { expect, test } from 'vitest';
import { GPU } from '../../src/resources/gpus.js';
import { allot, temporaryDirectory } from '../cli/harness.js';
import { configurationOf } from '../diagnostics/site.js';
import { openSite, queuesYaml } from '../yunikorn/site.js';
import { as, openApi } from './site.js';

const [H100, T4] = ['gpu.allot/h100', 'gpu.allot/t4'];
const DEVICES = [
  { id: 'a', model: 'h100', memoryBytes: 80 * 2 ** 30 },
  { id: 'b', model: 'h100' },
  { id: 'c', model: 't4' },
  { id: 'd', model: 't4', health: 'failed' as const },
];

/** Three tasks share the card `a`, and a fourth waits for a model that no node has. */
function shareACard(engine, queue: string) {
  engine.addNode({ id: 'n1', capacity: { vcore: 4000 }, devices: DEVICES });
  engine.submit({ id: 'job', user: 'alice', queue, tags: { namespace: 'team' } });
  for (const [key, share] of Object.entries({ x: 0.1, y: 0.2, z: 0.3 })) {
    engine.ask({ application: 'job', key, resources: { [GPU]: share }, node: 'n1', devices: [{ id: 'a', share }] });
  }
  return engine.ask({ application: 'job', key: 'w', resources: { [GPU]: 0.25 }, gpuModels: ['a100'] });
}

test('the native API, the metrics and the tables give shares exactly, and models as parts of the GPUs', async () => {
  const { runtime, send, port } = await openApi();
  runtime.use((engine) => engine.reload(configurationOf([{ name: 'team', resources: { max: { [GPU]: 1 } } }])));
  runtime.start();
  expect(runtime.use((engine) => shareACard(engine, 'root.team')).ok).toBe(true);
  const get = async (path: string) => JSON.parse((await send(`/api/v1${path}`, as('alice'))).body);

  const node = await get('/nodes/n1');
  expect(node).toMatchObject({
    capacity: { [GPU]: 3, [H100]: 2, [T4]: 1 },
    allocated: { [GPU]: 0.6, [H100]: 0.6 },
    available: { [GPU]: 2.4, [H100]: 1.4, [T4]: 1 },
  });
  expect(node.tasks[0]).toMatchObject({ resources: { [GPU]: 0.1, [H100]: 0.1 }, devices: [{ id: 'a', share: 0.1 }] });
  // Who holds a card is not everybody's to see.
  expect((await get('/nodes')).items[0].devices[0]).toEqual({ ...DEVICES[0], health: 'healthy', free: 0.4 });
  expect((await get('/overview')).resources).toContainEqual({
    resource: GPU,
    capacity: 3,
    allocated: 0.6,
    pending: 0.25,
  });

  runtime.use((engine) => engine.setDevices('n1', [{ ...DEVICES[0]!, health: 'drained' }, ...DEVICES.slice(1)]));
  const {
    resources,
    nodes: [{ unhealthy }],
  } = await get('/node-usage');
  expect([resources, unhealthy]).toEqual([[H100, T4, GPU, 'vcore'], { gpus: 2, idle: [0.4, 0, 0.4, 0] }]);

  const metrics = (await send('/metrics', as('alice'))).body.split('\n');
  expect(metrics).toEqual(
    expect.arrayContaining([
      'allot_gpus{health="drained",model="h100",partition="default"} 1',
      'allot_gpus{health="failed",model="h100",partition="default"} 0',
      'allot_gpus{health="failed",model="t4",partition="default"} 1',
      `yunikorn_queue_resource{partition="default",queue="root",resource="${GPU}",state="allocated"} 0.6`,
      'yunikorn_scheduler_gpu_allot_h100_node_usage_total{partition="default",range="(20%,30%]"} 1',
    ]),
  );

  const env = { ALLOT_SERVER: `http://127.0.0.1:${port}`, ALLOT_TOKEN: 'token-of-alice' };
  const cwd = temporaryDirectory();
  const [nodes, queues] = await Promise.all([allot(['nodes'], { cwd, env }), allot(['queues'], { cwd, env })]);
  expect(nodes.stdout).toMatch(
    /nvidia.com\/gpu +\S+ +0.6 +3 +1 drained, 1 failed\n +of which h100 +\S+ +0.6 +2\n +of which t4 +\S+ +0 +1$/,
  );
  expect(queues.stdout).toMatch(
    /nvidia.com\/gpu +\S+ +0.6 +3 +- +0.25\n.* of which a100 .* 0.25\n.* of which h100 +\S+ +0.6 +2 /,
  );
  // The queue's one GPU in all bounds its H100s too.
  expect(queues.stdout).toMatch(/of which h100 +\S+ +0.6 +1 +- +-$/);
});

test("YuniKorn's dialect stays in integers: use is rounded up and room down, after adding", async () => {
  const config = queuesYaml(`{ name: team, resources: { max: { ${GPU}: 2 } } }`);
  const site = await openSite({ config, ownClock: true });
  await site.must((engine) => shareACard(engine, 'root.team'));
  const one = { [GPU]: 1, [H100]: 1 };

  expect(await site.get('/partition/default/node/n1')).toMatchObject({
    allocated: one,
    available: { [GPU]: 2, [H100]: 1, [T4]: 1 },
    utilized: { [GPU]: 20, [H100]: 30 },
    allocations: [{ resource: one }, { resource: one }, { resource: one }],
  });
  expect(await site.get('/partition/default/queue/root.team')).toMatchObject({
    allocatedResource: one,
    pendingResource: { [GPU]: 1 },
    headroom: { [GPU]: 1 },
    absUsedCapacity: { [GPU]: 30 },
  });
  expect((await site.get('/partition/default/usage/user/alice')).queues.resourceUsage).toEqual(one);

  await site.pass(10_000);
  await site.must((engine) => engine.release('job', 'z'));
  expect(await site.get('/partition/default/application/job')).toMatchObject({
    maxUsedResource: one,
    resourceHistory: { resourceUsage: { UNKNOWN: { [GPU]: 3, [H100]: 3 } } },
  });
  for (const path of [
    '/debug/fullstatedump',
    '/ws/v1/events/batch',
    '/ws/v1/clusters/utilization',
    '/ws/v1/partitions',
  ]) {
    const { status, text } = await site.send(path);
    expect([status, text.includes(GPU), /":-?\d+\.\d.*/.exec(text)?.[0]], path).toEqual([200, true, undefined]);
  }
});
