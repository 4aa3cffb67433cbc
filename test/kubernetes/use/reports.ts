import type { V1Pod } from '@kubernetes/client-node';
import { execa } from 'execa';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connect, pause } from '../../../src/backends/kubernetes/client/index.js';
import { EventWriter } from '../../../src/backends/kubernetes/reporting/events.js';
import { ReportCounters } from '../../../src/backends/kubernetes/reporting/counters.js';
import { ClusterReporter, patchCondition } from '../../../src/backends/kubernetes/reporting/index.js';
import { PodReader } from '../../../src/backends/kubernetes/cluster/pods.js';
import { PendingReasons } from '../../../src/backends/kubernetes/reporting/pending-reasons.js';
import { Stop } from '../../../src/backends/kubernetes/scheduling/stop.js';
import { Task } from '../../../src/backends/kubernetes/scheduling/task.js';
import { Writes } from '../../../src/backends/kubernetes/scheduling/writes.js';
import { parseConfiguration } from '../../../src/config/index.js';
import { Runtime } from '../../../src/runtime/runtime.js';
import { gang, group, podIn, YK } from '../scheduling/manifests.js';
import { eventually, node, pod } from '../support/index.js';
import type { Stage } from './stage.js';

export function testReports(stage: Stage) {
  const { cluster } = stage;
  const told = (one: V1Pod, reason: string, text: string) =>
    eventually(async () => {
      const condition = await stage.condition(one);
      expect(condition).toMatchObject({ status: 'False', reason, message: expect.stringContaining(text) });
      return condition?.message ?? '';
    }, 20_000);

  test('only the pods that more nodes would help are Unschedulable, and each is told why it waits', async () => {
    const holder = podIn('root.small', 'secret-1', { namespace: 'blue', requests: { cpu: '2' } });
    await cluster.create(node('a'), holder);
    await stage.bound(holder);
    const overQuota = podIn('root.small', 'over-1', { namespace: 'red' });
    const tooBig = podIn('root.large', 'big-1', { requests: { cpu: '3' } });
    const claim = { name: 'data', persistentVolumeClaim: { claimName: 'absent' } };
    const unclaimed = podIn('root.large', 'claim-1', { spec: { volumes: [claim] } });
    const gated = podIn('root.large', 'gated-1', { spec: { schedulingGates: [{ name: 'example.com/gate' }] } });
    const driver = podIn('root.large', 'gang-1', { annotations: gang([group('workers', 1, { cpu: '3' })]) });
    await cluster.create(overQuota, tooBig, unclaimed, gated, driver);

    expect(await told(overQuota, 'Waiting', 'Waiting in root.small')).not.toContain('secret');
    await told(tooBig, 'Unschedulable', 'To unblock');
    await told(unclaimed, 'Waiting', 'absent');
    await told(driver, 'Waiting', 'room for 0 of its 1 member');
    const [placeholder] = (await cluster.pods()).filter(({ metadata }) => metadata?.name?.startsWith('tg-'));
    await told(placeholder ?? {}, 'Unschedulable', 'Waiting in root.large');
    await eventually(async () => {
      const events = await Promise.all([overQuota, tooBig, unclaimed, gated].map(stage.events));
      expect(events.map((own) => own.map(({ type, reason }) => `${type} ${reason}`))).toEqual([
        ['Normal Informational'],
        ['Normal PodUnschedulable'],
        ['Warning FailedScheduling'],
        ['Normal Scheduling'],
      ]);
    });
    expect(await stage.condition(gated)).toMatchObject({ reason: 'SchedulingGated' });
    const describe = [
      '--kubeconfig',
      cluster.kubeconfigOf('alice', 'red'),
      '--cache-dir',
      cluster.dir,
      'describe',
      'pod',
      'over-1',
    ];
    expect((await execa('kubectl', describe)).stdout).toMatch(/Waiting in root\.small: .* More: allot why red\/over-1/);

    await cluster.create(node('b', { cpu: '16' }));
    await eventually(async () => {
      expect((await stage.events(tooBig)).map(({ note }) => note)).toContain(
        'Successfully assigned default/big-1 to node b',
      );
    });
    expect(await stage.condition(tooBig)).toMatchObject({ status: 'True' });
  });

  test('a quota bounds the pods that ask for nodes, and the mark is taken back when the quota is used up', async () => {
    const spec = { nodeSelector: { pool: 'absent' } };
    const pods = [1, 2, 3].map((index) => podIn('root.small', `wide-${index}`, { spec }));
    await cluster.create(node('a'), ...pods);
    const reasons = async () => (await Promise.all(pods.map(stage.condition))).map((each) => each?.reason).sort();
    await eventually(async () => expect(await reasons()).toEqual(['Unschedulable', 'Unschedulable', 'Waiting']));

    await cluster.create(podIn('root.small', 'filler-1', { requests: { cpu: '2' } }));
    await eventually(async () => expect(await reasons()).toEqual(['Waiting', 'Waiting', 'Waiting']));
  });

  test('a condition that comes after the bind does not undo it', async () => {
    const raw = await cluster.create(pod('late', { spec: { schedulerName: 'other' } }));
    const unbound = new PodReader({ schedulerNames: ['other'], generateUniqueAppId: false }).read(raw);
    await stage.bind(raw, 'a');

    const late = patchCondition(cluster.admin, unbound, { reason: 'Unschedulable', message: 'No room' });
    await expect(late).rejects.toMatchObject({ status: 409 });
    expect(await stage.condition(raw)).toMatchObject({ status: 'True' });
  });

  test('events wait while binds come fast, and then for a turn behind any bind', async () => {
    const client = await connect({ kubeconfig: cluster.kubeconfig });
    onTestFinished(() => client.close());
    const sent = vi.spyOn(client, 'send');
    const [logger, runtime] = [pino({ enabled: false }), new Runtime(parseConfiguration('').configuration, {})];
    const reporter = new ClusterReporter({
      client,
      runtime,
      logger,
      pendingReasons: new PendingReasons(runtime, () => ''),
    });
    const reader = new PodReader({ schedulerNames: [], generateUniqueAppId: false });
    const create = (name: string) => cluster.create(pod(name, { spec: { schedulerName: 'none' } }));
    const [first, second] = [await create('first'), await create('second')];
    client.allowWritesUntil(-Infinity);

    const task = new Task(reader.read(first));
    const burst = setInterval(() => Array.from({ length: 5 }, () => reporter.bound(task, 'a')), 20);
    await pause(700).finally(() => clearInterval(burst));
    expect(sent).not.toHaveBeenCalled();
    await eventually(() => expect(sent).toHaveBeenCalled());

    const writes = new Writes({ client, logger, bindVolumes: () => undefined, claims: { begin: () => undefined } });
    const binding = writes.bind(reader.read(second), 'a', new Stop(), { timeLimitMs: undefined, turn: undefined });
    await eventually(() => expect(sent).toHaveBeenCalledTimes(2));
    // There is one turn to be had.
    client.setRate(1e-4, 1);
    client.allowWritesUntil(Infinity);
    expect(await binding).toEqual({ kind: 'bound', node: 'a' });
    expect(await stage.events(first)).toEqual([]);
    client.setRate(0, 0);
    await eventually(async () => expect(await stage.events(first)).toMatchObject([{ reason: 'Scheduled' }]));
  });

  test("one job's long id does not widen the whole list", async () => {
    await cluster.create(pod('wordy', { namespace: 'red', annotations: { [`${YK}app-id`]: 'x'.repeat(3000) } }));
    await eventually(async () =>
      expect((await stage.cli('alice', ['jobs'])).stdout).toMatch(/^red\/x{40}-[\da-f]{32}-x{20} /m),
    );
  });

  test('events that say the same become one series, and those beyond the bound are counted as dropped', async () => {
    const registry = new Registry();
    const tallies = new ReportCounters(registry, pino({ enabled: false }));
    const name = `${'x'.repeat(199)}.${'y'.repeat(50)}`;
    const regarding = { kind: 'Pod', uid: 'one', name, namespace: 'red' } as const;
    const event = { type: 'Warning', reason: 'Again', message: 'é'.repeat(2000) } as const;
    const writer = new EventWriter(cluster.admin, 'test', tallies);
    for (const count of [3, 6]) {
      for (let repeat = 0; repeat < 3; repeat++) writer.add(regarding, 'allot', event);
      await eventually(async () => {
        const found = await stage.events({ metadata: regarding });
        expect(found).toMatchObject([{ series: { count }, note: `${'é'.repeat(510)}...` }]);
      });
    }

    const closed = await connect({ kubeconfig: cluster.kubeconfig });
    closed.close();
    const flooded = new EventWriter(closed, 'test', tallies);
    for (let index = 0; index < 20_007; index++)
      flooded.add(regarding, 'allot', { type: 'Normal', reason: 'Many', message: `${index}` });
    flooded.add(regarding, 'allot', event);
    expect(await registry.metrics()).toContain('{kind="event",outcome="dropped"} 7\n');
    await Promise.all([writer.close(), flooded.close()]);
  });
}
