// A typo in a ConfigMap, with no webhook to refuse it, on a real control plane.
import { expect, test } from 'vitest';
import { queuesFile } from './scheduling/manifests.js';
import { eventually, installRbac, startAllot, useCluster, type Allot } from './support/index.js';

const cluster = useCluster();
const configMap = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'allot', name } });

function configure(key: string, vcore: number) {
  const data = { 'queues.yaml': queuesFile([{ name: 'team', resources: { [key]: { vcore } } }]), 'log.level': 'info' };
  return cluster.apply({ ...configMap('yunikorn-configs'), data });
}

async function stateOf({ url }: Allot) {
  const headers = { authorization: `Bearer ${cluster.tokenOf('admin')}` };
  const read = async (path: string) => (await fetch(url + path, { headers })).text();
  const { health } = JSON.parse(await read('/api/v1/overview'));
  return {
    cores: JSON.parse(await read('/ws/v1/partition/default/queue/root.team')).maxResource.vcore / 1000,
    health: health.find(({ name }) => name === 'Configuration').status,
    isHealthy: JSON.parse(await read('/ws/v1/scheduler/healthcheck')).Healthy,
    metric: /^allot_config_last_reload_successful (.*)/m.exec(await read('/ws/v1/metrics'))?.[1],
  };
}

test('a typo is reported at once, and a new pod starts on the last good configuration', async () => {
  const kubeconfig = await installRbac(cluster);
  const accepted = (cores: number) => ({ cores, health: 'ok', isHealthy: true, metric: '1' });
  const refused = { cores: 2, health: 'failing', isHealthy: false, metric: '0' };
  const reaches = (allot: Allot, state: object) => eventually(async () => expect(await stateOf(allot)).toEqual(state));
  const saved = async () => (await cluster.get(configMap('allot-last-good'))).metadata?.resourceVersion;

  await configure('max', 1);
  const first = await startAllot(cluster, { kubeconfig });
  const before = await eventually(saved);
  await configure('max', 2);
  await reaches(first, accepted(2));
  await eventually(async () => expect(await saved()).not.toBe(before));

  await configure('maxx', 3);
  await reaches(first, refused);
  await eventually(async () =>
    expect(await cluster.list('events.k8s.io/v1', 'Event', 'allot')).toContainEqual(
      expect.objectContaining({
        type: 'Warning',
        reason: 'ConfigurationRefused',
        note: expect.stringMatching(/queues\.yaml:\d+:\d+: .*maxx/),
        regarding: expect.objectContaining({ kind: 'ConfigMap', name: 'yunikorn-configs' }),
      }),
    ),
  );
  await first.stop();

  // It has a data directory of its own, as a pod on another node would.
  const second = await startAllot(cluster, { kubeconfig });
  await reaches(second, refused);
  await configure('max', 3);
  await reaches(second, accepted(3));

  // Without its Secret, this resolver would keep the next pod from starting.
  const data = { 'queues.yaml': queuesFile([], { usergroupresolver: { type: 'ldap' } }) };
  await cluster.apply({ ...configMap('yunikorn-configs'), data });
  await reaches(second, { ...refused, cores: 3 });
  await second.stop();
}, 120_000);
