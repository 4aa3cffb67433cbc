// Pods of every kind come and go at random, while binds fail and the leader is killed. It runs only with DEVICE_SEEDS.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { follow, resourcePath } from '../../../src/backends/kubernetes/client/index.js';
import { apiVersion, cel, claim, GPU, gpu, gpus, nvidiaClass, OF_GPU, slice } from '../allocation/manifests.js';
import { Dice } from '../filters/dice.js';
import { podIn, queuesFile } from '../scheduling/manifests.js';
import { useSite } from '../scheduling/site.js';
import { startBindWebhook } from '../scheduling/webhook.js';
import { eventually, node } from '../support/index.js';
import { byClaim, byTemplate, claimsIn, devicesOf, expectSoundClaims, oneGpu, template } from './claims.js';

const SEEDS = process.env.DEVICE_SEEDS?.split(' ').map(Number) ?? [];
const GPUS = 'nvidia.com/gpu';
const STEPS = 150;

const partOf = ({ consumedCapacity }) => parseInt(consumedCapacity?.memory ?? '80Gi') / 80;

describe.runIf(SEEDS.length > 0)('with devices in turnover', () => {
  const site = useSite(
    queuesFile([
      { name: 'batch' },
      { name: 'limited', resources: { max: { 'gpu.allot/nvidia-h100': 2 } } },
      { name: 'owed', resources: { guaranteed: { [GPUS]: 6 } }, properties: { 'preemption.delay': '200ms' } },
    ]),
    {
      controllers: ['resource-claim-controller'],
      flags: ['--feature-gates=DRAConsumableCapacity=true,DRAExtendedResource=true'],
    },
  );
  const { cluster } = site;
  let webhook: Awaited<ReturnType<typeof startBindWebhook>>;

  beforeAll(async () => {
    webhook = await startBindWebhook(cluster);
    const shareable = { allowMultipleAllocations: true };
    await cluster.createAll([
      nvidiaClass(GPU, 'gpu', { extendedResourceName: GPUS }),
      template('any', oneGpu()),
      template('pair', oneGpu({ count: 2 })),
      template('t4', oneGpu({ selectors: cel(`${OF_GPU}.productName == 'Tesla T4'`) })),
      template('quarter', oneGpu({ capacity: { requests: { memory: '20Gi' } } })),
      ...[0, 1].map((at) => claim(`shared-${at}`, oneGpu())),
      slice('whole', gpus(4)),
      slice('parts', gpus(2, undefined, undefined, shareable)),
      slice('mixed', [...gpus(2, 'Tesla T4', '16Gi'), gpu('fast')]),
    ]);
  });

  /** Notes each moment at which the API server has more than all of a card allocated. */
  function watchForExcess(): string[] {
    const excesses: string[] = [];
    const claims = follow(cluster.admin, {
      path: resourcePath(apiVersion, 'resourceclaims'),
      keep: (raw) => raw,
      changed() {
        const used = new Map<string, number>();
        for (const one of claims.values()) {
          devicesOf(one).forEach((id, at) => {
            used.set(id, (used.get(id) ?? 0) + partOf(one.status.allocation.devices.results[at]));
          });
        }
        for (const [id, part] of used) if (part > 1) excesses.push(`${part} of ${id}`);
      },
    });
    onTestFinished(() => claims.close());
    return excesses;
  }

  async function expectExactCharges() {
    const results = (await claimsIn(cluster)).flatMap(({ status }) => status?.allocation?.devices?.results ?? []);
    const onPlugin = (await cluster.pods()).filter(
      ({ spec, status }) => spec.nodeName === 'plugin' && status.phase !== 'Succeeded',
    );
    const held = results.reduce((sum, result) => sum + partOf(result), onPlugin.length);
    expect((await site.api('queues/root')).allocated[GPUS] ?? 0).toBe(held);
    expect((await site.api('queues/root.limited')).allocated['gpu.allot/nvidia-h100'] ?? 0).toBeLessThanOrEqual(2);
  }

  async function killLeader() {
    await site.allot.kill('SIGKILL');
    // Its last writes must be in before the wait for its lease is cut short.
    await sleep(1000);
    await cluster.remove({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: 'allot', namespace: 'allot' },
    });
    await site.start();
  }

  test.each(SEEDS)(
    'no card is over-full, every charge is exact, and every pod runs: seed %i',
    { timeout: 400_000 },
    async (seed) => {
      const dice = new Dice(seed);
      const excesses = watchForExcess();
      const labels = { 'nvidia.com/gpu.product': 'NVIDIA-H100' };
      await cluster.createAll(['whole', 'parts', 'mixed'].map((name) => node(name, { cpu: '12' })));
      await cluster.create(node('plugin', { [GPUS]: '2' }, { labels }));
      const refusals = new Dice(-seed);
      webhook.judge = () => !refusals.chance(0.1) || 'not now';
      const wayIn = (queue: string) =>
        dice.pick([
          { requests: { cpu: '1', [GPUS]: '1' } },
          ...['any', 'pair', 't4', 'quarter', 'quarter'].map(byTemplate),
          // The charge for a shared claim may move to a queue that is at its limit.
          ...(queue === 'limited' ? [] : [byClaim('shared-0'), byClaim('shared-1')]),
        ]);

      for (let step = 0; step < STEPS; step++) {
        const [queue, name] = [dice.pick(['batch', 'batch', 'limited', 'owed']), `s${seed}x${step}`];
        const live = (await cluster.pods()).filter(({ status }) => status.phase !== 'Succeeded');
        const running = live.filter(({ status }) => status.phase === 'Running');
        if (step % 50 === 49) {
          await cluster.createAll(
            running.map((_, at) => podIn('batch', `${name}-${at}`, byTemplate('any'))).slice(0, 6),
          );
          await Promise.all(running.map((one) => cluster.remove(one)));
          await sleep(dice.between(0, 150));
          await killLeader();
        } else if (dice.chance(0.1)) {
          const options = { ...wayIn('batch'), annotations: { 'allot/gang': name, 'allot/gang-size': '2' } };
          await cluster.createAll(
            [0, 1].map((rank) => podIn(queue === 'limited' ? 'batch' : queue, `${name}-${rank}`, options)),
          );
        } else if (dice.chance(0.5)) await cluster.create(podIn(queue, name, wayIn(queue)));
        else if (running.length > 0 && dice.chance(0.7))
          await site.kubelet.finish(dice.pick(running)).catch(() => undefined);
        else if (live.length > 0) await cluster.remove(dice.pick(live), dice.between(0, 1));
        if (step % 25 === 20) await Promise.all([expectSoundClaims(cluster), eventually(expectExactCharges)]);
      }

      webhook.judge = () => true;
      await eventually(async () => {
        for (const one of await site.running()) await site.kubelet.finish(one);
        const left = (await cluster.pods()).filter(({ status }) => status.phase !== 'Succeeded');
        // A gang that has lost a member waits for ever.
        const told = left.map(({ metadata, status }) => `${metadata.name}: ${status.conditions?.[0].message}`);
        expect(told.filter((message) => !message.includes('only 1 is ready'))).toEqual([]);
      }, 90_000);
      await Promise.all([expectSoundClaims(cluster), eventually(expectExactCharges)]);
      expect(excesses).toEqual([]);
    },
  );
});
