// Volumes are bound by the real volume controller. No CSI driver runs, so the test makes the volumes that one would.
import { beforeAll, expect, test } from 'vitest';
import { SELECTED_NODE } from '../../../src/backends/kubernetes/volumes/model.js';
import { queuesFile } from '../scheduling/manifests.js';
import { useSite } from '../scheduling/site.js';
import { eventually, hasControlPlane, node, pod } from '../support/index.js';
import { claim, DRIVER, storageClass, user, volume } from './manifests.js';
import { ZONE } from './nodes.js';

const site = useSite(queuesFile([]), { controllers: ['persistentvolume-binder', 'ephemeral-volume'] });
const { cluster } = site;
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

const volumeOf = async (name: string) => (await cluster.get(claim(name))).spec.volumeName;
const selectedFor = async (name: string) => (await cluster.get(claim(name))).metadata.annotations?.[SELECTED_NODE];
const untilSelected = (name: string) => eventually(async () => (await selectedFor(name)) ?? expect.unreachable());
const nodeOf = async (one) => (await cluster.get(one)).spec.nodeName;
const untilTold = (one, words: string) =>
  eventually(async () => expect((await cluster.get(one)).status.conditions?.[0].message).toContain(words));

async function provision(name: string, host: string) {
  const { namespace, uid } = (await cluster.get(claim(name))).metadata;
  await cluster.create(volume(`for-${name}`, 'made', host, '2Gi', { claimRef: { namespace, name, uid } }));
}

async function offer(...volumes) {
  await cluster.createAll(volumes);
  for (const one of volumes)
    await eventually(async () => expect((await cluster.get(one)).status.phase).toBe('Available'));
}

beforeAll(async () => {
  if (!hasControlPlane) return;
  await cluster.createAll([
    storageClass('made', DRIVER),
    ...['local', 'scratch', 'solo'].map((name) => storageClass(name)),
  ]);
});

test('each claim gets the smallest local volume that will do, and a pod waits until there is one', async () => {
  await offer(...['1Gi', '3Gi', '9Gi'].map((size) => volume(`b-${size.toLowerCase()}`, 'local', 'b', size)));
  await cluster.create(node('a'), node('b'), ...['first', 'second', 'third'].map((name) => claim(name, 'local')));
  const [first, second, third] = ['first', 'second', 'third'].map((name) => user(name));
  await cluster.create(first, second, third);
  expect([await site.bound(first), await site.bound(second)]).toEqual(['b', 'b']);
  expect([await volumeOf('first'), await volumeOf('second')]).toEqual(['b-3gi', 'b-9gi']);
  await untilTold(third, 'no volume can be found or made there');

  await cluster.create(volume('late', 'local', 'a'));
  expect([await site.bound(third), await volumeOf('third')]).toEqual(['a', 'late']);
  await cluster.remove(third);
  expect(await site.bound(await cluster.create(user('again', 'third')))).toBe('a');
});

test('a pod that waits for its volume already holds its port, repels others and draws its friends', async () => {
  const near = (kind: string) => ({
    affinity: { [kind]: { [REQUIRED]: [{ topologyKey: ZONE, labelSelector: { matchLabels: { app: 'db' } } }] } },
  });
  const withPort = (one) => {
    one.spec.containers[0].ports = [{ containerPort: 80, hostPort: 80 }];
    return one;
  };
  const db = withPort(user('db', 'db', {}, { app: 'db' }));
  await cluster.create(node('a', { cpu: '8' }, { labels: { [ZONE]: 'x' } }), claim('db', 'made'), db);
  expect(await untilSelected('db')).toBe('a');

  const [rival, shy] = [withPort(pod('rival')), pod('shy', { spec: near('podAntiAffinity') })];
  const friend = pod('friend', { spec: near('podAffinity') });
  await cluster.create(rival, shy, friend);
  expect(await site.bound(friend)).toBe('a');
  await untilTold(rival, 'host port 80 is in use');
  await untilTold(shy, 'pod anti-affinity');
  expect(await nodeOf(db)).toBeUndefined();

  await provision('db', 'a');
  expect(await site.bound(db)).toBe('a');
  await cluster.remove(db);
  expect([await site.bound(rival), await site.bound(shy)]).toEqual(['a', 'a']);
});

test('when a provisioner gives up, the pod is placed again', async () => {
  const one = await cluster.create(user('retried'), claim('retried', 'made'), node('a'));
  expect(await untilSelected('retried')).toBe('a');
  await cluster.patch(node('a'), { spec: { unschedulable: true } });
  await cluster.create(node('b'));
  await cluster.patch(claim('retried'), { metadata: { annotations: { [SELECTED_NODE]: null } } });
  expect(await site.event(one, 'PodVolumesBindFailure')).toContain('could not be provisioned for node a');
  expect(await untilSelected('retried')).toBe('b');
  await provision('retried', 'b');
  expect(await site.bound(one)).toBe('b');
});

test('a pod whose node goes while its volume is being made is placed again', async () => {
  const one = await cluster.create(user('moved'), claim('moved', 'made'), node('a'));
  expect(await untilSelected('moved')).toBe('a');
  await cluster.create(node('b'));
  await cluster.remove(node('a'));
  await eventually(async () => expect(await selectedFor('moved')).toBe('b'));
  await provision('moved', 'b');
  expect(await site.bound(one)).toBe('b');
});

test('an ephemeral volume is waited for and bound', async () => {
  await offer(volume('scratch', 'scratch', 'b'));
  const volumes = [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: claim('', 'scratch').spec } } }];
  const one = await cluster.create(pod('worker', { spec: { volumes } }), node('a'), node('b'));
  expect([await site.bound(one), await volumeOf('worker-tmp')]).toEqual(['b', 'scratch']);
});

test('a ReadWriteOncePod claim serves one pod at a time, once it exists', async () => {
  const [first, second] = [user('first', 'solo'), user('second', 'solo')];
  await cluster.create(node('a'), first, second);
  await untilTold(first, 'claim solo does not exist');
  await offer(volume('solo', 'solo', 'a', '2Gi', { accessModes: ['ReadWriteOncePod'] }));
  await cluster.create(claim('solo', 'solo', 'ReadWriteOncePod'));
  await site.bound(first);
  await untilTold(second, 'another pod uses the ReadWriteOncePod claim solo');
  await site.kubelet.finish(first);
  await site.bound(second);
});

test('a restart keeps to the node that was asked for, and a time-out takes the request back', async () => {
  const [kept, slow] = [user('kept'), user('slow')];
  await cluster.create(node('b', { cpu: '2' }), claim('kept', 'made'), kept);
  expect(await untilSelected('kept')).toBe('b');
  await site.restart(() =>
    Promise.all([cluster.create(node('a')), site.configure({ 'service.volumeBindTimeout': '2s' })]),
  );
  await provision('kept', 'b');
  expect(await site.bound(kept)).toBe('b');

  await cluster.create(claim('slow', 'made'));
  const stored = await cluster.create(slow);
  const asked = await untilSelected('slow');
  await cluster.patch(node(asked), { spec: { unschedulable: true } });
  expect(await site.event(stored, 'PodVolumesBindFailure')).toContain('claim slow was not bound within 2 s');
  await eventually(async () => expect(await selectedFor('slow')).toBe(asked === 'a' ? 'b' : 'a'));
});
