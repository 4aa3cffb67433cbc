// GPUs by device plugin and by claim. The real controller manager makes claims from templates, and frees them.
import { afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { resourcePath } from '../../../src/backends/kubernetes/client/index.js';
import { apiVersion, cel, claim, deviceClass, exactly, GPU, gpu, gpus } from '../allocation/manifests.js';
import { MIG, nvidiaClass, OF_GPU, slice } from '../allocation/manifests.js';
import { gang, group, memberOf, podIn, queuesFile } from '../scheduling/manifests.js';
import { namesOf, useSite } from '../scheduling/site.js';
import { startBindWebhook } from '../scheduling/webhook.js';
import { eventually, hasControlPlane, node, pod } from '../support/index.js';
import { byClaim, byTemplate, claimsIn, devicesOf, expectSoundClaims, FINALIZER, oneGpu, template } from './claims.js';

const GPUS = 'nvidia.com/gpu';
const H100 = 'gpu.allot/h100';
const PRODUCT = 'nvidia.com/gpu.product';
const GATES = ['DRAConsumableCapacity', 'DRADeviceTaints', 'DRAExtendedResource', 'DRADeviceBindingConditions'];
const NAMES = { 'allot.gpu.modelNames': 'nvidia-h100=h100,tesla-t4=t4' };

const site = useSite(
  queuesFile([
    { name: 'batch' },
    { name: 'other' },
    { name: 'limited', resources: { max: { [H100]: 1, nic: 1 } } },
    { name: 'owed', resources: { guaranteed: { [GPUS]: 2 } }, properties: { 'preemption.delay': '100ms' } },
  ]),
  {
    controllers: ['resource-claim-controller'],
    flags: [
      `--feature-gates=${GATES.map((gate) => `${gate}=true`).join()}`,
      '--runtime-config=resource.k8s.io/v1alpha3=true',
    ],
  },
);
const { cluster, expectRunning, expectTold } = site;
let webhook: Awaited<ReturnType<typeof startBindWebhook>>;

const onH100 = { selectors: cel(`${OF_GPU}.productName == 'NVIDIA H100'`) };
const plain = (count = 1, spec = {}) => ({ requests: { cpu: '1', [GPUS]: String(count) }, spec });
const pluginNode = (name: string, count: number, product: string) =>
  node(
    name,
    { cpu: '16', [GPUS]: String(count) },
    { labels: { [PRODUCT]: product, 'nvidia.com/gpu.memory': '81920' } },
  );
const draNode = (name: string, devices: object[]) => cluster.create(slice(name, devices), node(name, { cpu: '16' }));
const gpusIn = (amounts = {}) => Object.fromEntries(Object.entries(amounts).filter(([type]) => /gpu|nic/.test(type)));
const expectCharged = (queue: string, amounts: object) =>
  eventually(async () => expect(gpusIn((await site.api(`queues/root.${queue}`)).allocated)).toEqual(amounts));
const nodeOf = async (one) => (await cluster.get(one)).spec.nodeName;
const expectWaiting = (one, message: RegExp) =>
  eventually(async () => expect((await cluster.get(one)).status.conditions?.[0].message).toMatch(message));
const deleteAll = (plural: string, namespace?: string) =>
  cluster.admin.send({ method: 'DELETE', path: resourcePath(apiVersion, plural, namespace) });

/** As another scheduler or an earlier leader would. */
async function allocate(name: string, pool: string, device: string, pods) {
  const allocation = {
    devices: { results: [{ request: 'gpu', driver: GPU, pool, device }] },
    nodeSelector: { nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [pool] }] }] },
  };
  const reservedFor = pods.map(({ metadata }) => ({ resource: 'pods', name: metadata.name, uid: metadata.uid }));
  await cluster.patch(claim(name, {}), { metadata: { finalizers: [FINALIZER] } });
  await cluster.patch(claim(name, {}), { status: { allocation, reservedFor } }, 'status');
}

beforeAll(async () => {
  if (!hasControlPlane) return;
  webhook = await startBindWebhook(cluster);
  await site.reload(NAMES);
  await cluster.createAll([
    nvidiaClass(GPU, 'gpu'),
    deviceClass('nic', "device.driver == 'nic.example.com'"),
    template('any', oneGpu()),
    template('h100', oneGpu(onH100)),
    template('quarter', oneGpu({ capacity: { requests: { memory: '20Gi' } } })),
    template('nic', { requests: [exactly('nic', { deviceClassName: 'nic' })] }),
  ]);
});

afterEach(async () => {
  if (!hasControlPlane) return;
  webhook.judge = () => true;
  await cluster.clear();
  await deleteAll('resourceslices');
  await eventually(async () => {
    await deleteAll('resourceclaims', 'default');
    expect(await claimsIn(cluster)).toEqual([]);
  });
});

test('a queue that is limited to one H100 gets one, whether its pods select the model, name none or have a claim', async () => {
  await cluster.create(pluginNode('plugin', 4, 'NVIDIA-H100'));
  await draNode('dra', gpus(4));
  const ways = [
    plain(1, { nodeSelector: { [PRODUCT]: 'NVIDIA-H100' } }),
    plain(),
    byTemplate('h100'),
    byTemplate('any'),
  ];
  const pods = ways.flatMap((way, at) => [0, 1].map((copy) => podIn('limited', `way${at}-${copy}`, way)));
  await cluster.createAll(pods);
  // Each runs in its turn, so each way is seen both to get the H100 and to be kept from a second.
  for (let left = pods.length; left > 0; left--) {
    const [running, ...more] = await eventually(async () => {
      const found = await site.running();
      expect(found).not.toEqual([]);
      return found;
    });
    await expectCharged('limited', { [GPUS]: 1, [H100]: 1 });
    const bound = (await cluster.pods()).filter(({ spec }) => spec?.nodeName);
    expect([more, bound.length]).toEqual([[], pods.length - left + 1]);
    await site.kubelet.finish(running);
  }
  await eventually(async () => {
    for (const job of ['way1', 'way3']) {
      const { items } = await site.api(`history/jobs/default%2F${job}/allocations`);
      expect(items.map(({ resources }) => gpusIn(resources))).toEqual(Array(2).fill({ [GPUS]: 1, [H100]: 1 }));
    }
  });
});

test('at that limit a pod takes another model if it can, and none may state the amount of a model itself', async () => {
  await cluster.create(pluginNode('big', 4, 'NVIDIA-H100'));
  await site.bound(await cluster.create(podIn('limited', 'first', plain())));
  const named = podIn('limited', 'named', { ...plain(), annotations: { 'allot/gpu-models': 'NVIDIA H100' } });
  const faker = podIn('limited', 'faker', { requests: { 'gpu.allot/t4': '1', [GPUS]: '1' } });
  await cluster.create(named, faker, podIn('limited', 'plain', plain()), podIn('limited', 'claim', byTemplate('any')));
  await cluster.create(pluginNode('small', 4, 'Tesla-T4'), node('absurd', { [GPUS]: '1000000', pods: '0' }));
  await draNode('mixed', [gpu('fast'), gpu('slow', 'Tesla T4')]);
  await expectRunning('claim', 'first', 'plain');
  await expectCharged('limited', { [GPUS]: 3, [H100]: 1, 'gpu.allot/t4': 2 });
  await expectWaiting(named, /h100/i);
  await expectWaiting(faker, /requests gpu.allot\/t4, which only Allot counts/);

  await cluster.patch(node('big'), { metadata: { labels: { [PRODUCT]: 'Tesla-T4' } } });
  await expectCharged('limited', { [GPUS]: 3, 'gpu.allot/t4': 3 });
});

test('a pod waits with a reason until its claim can be met, and a plain pod needs a class that serves it', async () => {
  await draNode('a', gpus(3));
  const [absent, unmade, classless, plainPod] = [
    podIn('batch', 'absent', byClaim('late')),
    podIn('batch', 'unmade', byTemplate('late')),
    podIn('batch', 'classless', byClaim('classless')),
    podIn('batch', 'plain', plain()),
  ];
  await cluster.create(claim('classless', oneGpu({ deviceClassName: 'late' })), absent, unmade, classless, plainPod);
  await expectTold(absent, 'Waiting', /resource claim late does not exist/);
  await expectTold(unmade, 'Waiting', /has not been made from its template/);
  await expectTold(classless, 'Waiting', /device class late does not exist/);
  await expectWaiting(plainPod, /can only be had by a claim/);
  await site.expectObstacle('absent', 'unmet');

  await cluster.remove(unmade);
  const late = await cluster.create(
    nvidiaClass('late', 'gpu', { extendedResourceName: GPUS }),
    claim('late', oneGpu()),
  );
  onTestFinished(() => cluster.remove(late));
  await expectRunning('absent', 'classless', 'plain');
  expect((await cluster.get(plainPod)).status).toMatchObject({
    extendedResourceClaimStatus: { requestMappings: [{ containerName: 'main', resourceName: GPUS }] },
  });
  await expectSoundClaims(cluster);
  await expectCharged('batch', { [GPUS]: 3, [H100]: 3 });

  // A placeholder gets a claim too, which must be freed before its member can have the card.
  await draNode('b', gpus(1));
  const annotations = { ...gang([group('all', 1, { cpu: '1', [GPUS]: '1' })]), ...memberOf('all') };
  const member = await cluster.create(podIn('other', 'member', { ...plain(), annotations }));
  expect(await site.bound(member)).toBe('b');
  await expectSoundClaims(cluster);
  expect(await site.notes(member, 'PodBindFailure')).toEqual([]);
  await site.kubelet.finish(member);
  await expectSoundClaims(cluster);
});

test('a MIG slice counts as a model of its own', async () => {
  const mig = await cluster.create(nvidiaClass(MIG, 'mig'));
  onTestFinished(() => cluster.remove(mig));
  const attributes = { type: { string: 'mig' }, profile: { string: '1g.10gb' } };
  await draNode('a', gpus(2, undefined, '10Gi', { attributes }));
  await cluster.createAll(['first', 'second'].map((name) => claim(name, oneGpu({ deviceClassName: MIG }))));
  await cluster.createAll(['first', 'second'].map((name) => podIn('limited', name, byClaim(name))));
  await expectCharged('limited', { [GPUS]: 2, 'gpu.allot/nvidia-h100-mig-1g.10gb': 2 });
});

test('four quarters fill a card, and count as one GPU', async () => {
  await draNode('a', gpus(1, undefined, undefined, { allowMultipleAllocations: true }));
  await cluster.createAll([0, 1, 2].map((at) => podIn('limited', `part-${at}`, byTemplate('quarter'))));
  await expectCharged('limited', { [GPUS]: 0.75, [H100]: 0.75 });
  await site.bound(await cluster.create(podIn('batch', 'fourth', byTemplate('quarter'))));
  const fifth = await cluster.create(podIn('batch', 'fifth', byTemplate('quarter')));
  await expectTold(fifth, 'Unschedulable', /GPU/);
  await cluster.remove(podIn('limited', 'part-0'));
  await site.bound(fifth);
  await expectCharged('batch', { [GPUS]: 0.5, [H100]: 0.5 });
  await expectSoundClaims(cluster);
});

test('a shared claim is charged once, and the charge moves on when the pod that pays has ended', async () => {
  await Promise.all([draNode('a', gpus(1)), draNode('b', gpus(1)), cluster.create(claim('shared', oneGpu()))]);
  const first = await cluster.create(podIn('batch', 'first', byClaim('shared')));
  const home = await site.bound(first);
  const others = [0, 1].map((at) => podIn('other', `later-${at}`, byClaim('shared')));
  await cluster.createAll(others);
  expect(await Promise.all(others.map(site.bound))).toEqual([home, home]);
  await Promise.all([expectCharged('batch', { [GPUS]: 1, [H100]: 1 }), expectCharged('other', {})]);
  await site.kubelet.finish(first);
  await Promise.all([expectCharged('batch', {}), expectCharged('other', { [GPUS]: 1, [H100]: 1 })]);
  await expectSoundClaims(cluster);
});

test("another class counts under its own name, beside a device plugin's GPUs, and a tainted device is passed over", async () => {
  const rule = await cluster.create({
    ...{ apiVersion: 'resource.k8s.io/v1alpha3', kind: 'DeviceTaintRule', metadata: { name: 'broken' } },
    spec: { deviceSelector: { device: 'nic-0' }, taint: { key: 'example.com/broken', effect: 'NoSchedule' } },
  });
  onTestFinished(() => cluster.remove(rule));
  const nics = [0, 1, 2].map((at) => ({ name: `nic-${at}` }));
  await cluster.create(slice('a', nics, { driver: 'nic.example.com' }), pluginNode('a', 4, 'Tesla-T4'));
  const [first, second] = ['first', 'second'].map((name) => podIn('limited', name, plain(2, byTemplate('nic').spec)));
  await site.bound(await cluster.create(first));
  await cluster.create(second);
  await site.expectObstacle('second', 'resource-limit');
  await expectCharged('limited', { [GPUS]: 2, 'gpu.allot/t4': 2, nic: 1 });
  expect((await claimsIn(cluster)).flatMap(devicesOf)).toEqual(['a/nic-1']);
});

test('a gang with claims starts whole, and gives back every device when one bind is refused', async () => {
  const annotations = { 'allot/gang': 'train', 'allot/gang-size': '3' };
  const members = [0, 1, 2].map((rank) => podIn('batch', `train-${rank}`, { ...byTemplate('any'), annotations }));
  await draNode('a', gpus(2));
  await cluster.createAll(members);
  await expectTold(members[0], 'Unschedulable', /gang/i);
  expect((await claimsIn(cluster)).flatMap(devicesOf)).toEqual([]);

  webhook.judge = (name) => name !== 'train-2' || 'not this one';
  await draNode('b', gpus(1));
  await site.event(await cluster.get(members[0]), 'GangUndone');
  await eventually(async () => {
    const left = (await claimsIn(cluster)).map(({ metadata, status }) => [metadata.finalizers, status]);
    expect(left).toEqual(Array(3).fill([undefined, {}]));
  });
  expect(await Promise.all(members.map(nodeOf))).toEqual([undefined, undefined, undefined]);
  webhook.judge = () => true;
  await expectRunning('train-0', 'train-1', 'train-2');
  await expectSoundClaims(cluster);
});

test('a bind waits for the conditions of its device, and a device that fails is given back', async () => {
  await draNode('a', gpus(1, undefined, undefined, { bindingConditions: ['Up'], bindingFailureConditions: ['Lost'] }));
  const mine = claim('mine', oneGpu());
  const one = await cluster.create(podIn('batch', 'patient', byClaim('mine')), mine);
  async function report(type: string) {
    await eventually(async () => expect(devicesOf(await cluster.get(mine))).toEqual(['a/gpu-0']));
    expect(await nodeOf(one)).toBeUndefined();
    const conditions = [{ type, status: 'True', reason: type, message: '', lastTransitionTime: new Date() }];
    await cluster.patch(
      mine,
      { status: { devices: [{ driver: GPU, pool: 'a', device: 'gpu-0', conditions }] } },
      'status',
    );
  }
  await report('Lost');
  expect(await site.event(one, 'PodBindFailure')).toContain('device gpu-0 of resource claim mine reports Lost');
  await report('Up');
  await site.bound(one);
});

test('preemption takes the pod that has the device, and no other while its claim has yet to be freed', async () => {
  await draNode('a', [gpu('fast-0'), gpu('fast-1'), gpu('slow', 'Tesla T4')]);
  for (const [name, way] of Object.entries({ older: 'h100', victim: 'h100', newest: 'any' })) {
    await site.bound(await cluster.create(podIn('batch', name, byTemplate(way))));
  }
  // Without its rights, the controller manager cannot free a claim.
  const rights = await cluster.get({
    ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding' },
    metadata: { name: 'system:controller:resource-claim-controller' },
  });
  await cluster.patch(rights, { subjects: [] });
  const restore = () => cluster.patch(rights, { subjects: rights.subjects });
  onTestFinished(async () => void (await restore()));

  await cluster.create(claim('urgent', oneGpu(onH100)));
  const urgent = await cluster.create(podIn('owed', 'urgent', byClaim('urgent')));

  await eventually(async () => expect(namesOf(await cluster.pods())).toEqual(['newest', 'older', 'urgent']));
  await expectCharged('batch', { [GPUS]: 3, [H100]: 2, 'gpu.allot/t4': 1 });
  expect(await nodeOf(urgent)).toBeUndefined();
  await restore();
  await expectRunning('newest', 'older', 'urgent');
  await expectSoundClaims(cluster);
  await expectCharged('batch', { [GPUS]: 2, [H100]: 1, 'gpu.allot/t4': 1 });
});

test('a new leader without the rights schedules other pods, and with them recovers what the claims hold', async () => {
  await draNode('a', gpus(4));
  await draNode('b', gpus(1));
  await cluster.patch(node('b'), { spec: { unschedulable: true } });
  await cluster.createAll(['running', 'foreign', 'halfway', 'stranded'].map((name) => claim(name, oneGpu())));
  await site.bound(await cluster.create(podIn('limited', 'running', byClaim('running'))));
  const role = await cluster.get({
    ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' },
    metadata: { name: 'allot-allot' },
  });
  await site.restart(async () => {
    await cluster.patch(role, { rules: role.rules.filter(({ apiGroups }) => apiGroups[0] !== 'resource.k8s.io') });
    const elsewhere = { schedulerName: 'default-scheduler', nodeName: 'a', ...byClaim('foreign').spec };
    await allocate('foreign', 'a', 'gpu-1', [await cluster.create(pod('foreign', { spec: elsewhere }))]);
    await allocate('halfway', 'a', 'gpu-3', [await cluster.create(podIn('batch', 'halfway', byClaim('halfway')))]);
    await allocate('stranded', 'b', 'gpu-0', [await cluster.create(podIn('batch', 'stranded', byClaim('stranded')))]);
  });
  await site.bound(await cluster.create(podIn('other', 'plain')));
  await expectTold(podIn('batch', 'halfway'), 'Waiting', /may not list deviceclasses, resourceslices, resourceclaims/);
  expect(site.allot.output()).toContain('pods with resource claims will wait');

  await cluster.patch(role, { rules: role.rules });
  await expectRunning('foreign', 'halfway', 'plain', 'running', 'stranded');
  const held = (await claimsIn(cluster)).map((one) => `${one.metadata.name} ${devicesOf(one).join()}`);
  expect(held).toEqual(['foreign a/gpu-1', 'halfway a/gpu-3', 'running a/gpu-0', 'stranded a/gpu-2']);
  await expectCharged('limited', { [GPUS]: 1, [H100]: 1 });
  await expectCharged('batch', { [GPUS]: 2, [H100]: 2 });
  const { foreignUsage } = await site.api('nodes/a');
  expect(foreignUsage).toContainEqual(
    expect.objectContaining({ name: 'default/foreign (claim)', resources: { [GPUS]: 1, [H100]: 1 } }),
  );
});
