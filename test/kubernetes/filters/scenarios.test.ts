// Wake-ups and refusals that need so exact a coincidence that random changes seldom bring them about.
import { expect, test } from 'vitest';
import { SELECTED_NODE } from '../../../src/backends/kubernetes/volumes/model.js';
import { node, pod } from '../support/objects.js';
import { claim, DRIVER, storageClass, user, volume } from './manifests.js';
import { ZONE } from './nodes.js';
import { Rig } from './rig.js';

/** Each call makes a change, and resolves to the placements that follow from it. */
function scenario(...objects) {
  const rig = new Rig();
  for (const object of objects) rig.set(object);
  async function after(change: (rig: Rig) => unknown = () => undefined) {
    change(rig);
    const starts = [];
    for (let start = await rig.step(); start; start = await rig.step()) starts.push(`${start.key} on ${start.node}`);
    return starts;
  }
  return { rig, after };
}

const free = (name: string, host: string, labels = {}) => ({
  ...volume(name, 'local', host),
  metadata: { name, labels },
  status: { phase: 'Available' },
});
const inZone = (name: string, zone: string, spec = {}) => node(name, {}, { labels: { [ZONE]: zone }, spec });
const made = [storageClass('made', DRIVER), claim('p', 'made'), node('a')];

test('a volume serves one placed pod, and the next as soon as that one goes or another volume comes', async () => {
  const names = ['p', 'q', 'r'];
  const waiting = names.flatMap((name) => [claim(name, 'local'), user(name)]);
  const { after } = scenario(storageClass('local'), node('a'), node('b'), free('one', 'a'), ...waiting);
  expect(await after()).toEqual(['p on a']);
  expect(await after((rig) => rig.set(free('two', 'b')))).toEqual(['q on b']);
  expect(await after((rig) => rig.remove(user('p')))).toEqual(['r on a']);
});

test('a volume that a pod gives up serves one on another node', async () => {
  const anywhere = free('one', 'a');
  delete anywhere.spec.nodeAffinity;
  const pods = ['a', 'b'].flatMap((name) => [
    inZone(name, name),
    claim(`in-${name}`, 'local'),
    user(`in-${name}`, undefined, { nodeSelector: { [ZONE]: name } }),
  ]);
  const { after } = scenario(storageClass('local'), anywhere, ...pods);
  expect(await after()).toEqual(['in-a on a']);
  expect(await after((rig) => rig.remove(user('in-a')))).toEqual(['in-b on b']);
});

test("a volume that is not yet bound is kept to its labels' zone", async () => {
  const { after } = scenario(
    storageClass('local'),
    claim('p', 'local'),
    inZone('a', 'x'),
    free('v', 'a', { [ZONE]: 'y' }),
    user('p'),
  );
  expect(await after()).toEqual([]);
  expect(await after((rig) => rig.set(inZone('a', 'y')))).toEqual(['p on a']);
});

test('a pod starts once its driver reports enough capacity', async () => {
  const driver = { kind: 'CSIDriver', metadata: { name: DRIVER }, spec: { storageCapacity: true } };
  const room = { kind: 'CSIStorageCapacity', metadata: { name: 'room' }, storageClassName: 'made', nodeTopology: {} };
  const { after } = scenario(...made, driver, { ...room, capacity: '2G' }, user('p'));
  expect(await after()).toEqual([]);
  expect(await after((rig) => rig.set({ ...room, capacity: '2Gi' }))).toEqual(['p on a']);
});

test('a pod starts once a lingering volume is detached', async () => {
  const limits = {
    kind: 'CSINode',
    metadata: { name: 'a' },
    spec: { drivers: [{ name: DRIVER, allocatable: { count: 1 } }] },
  };
  const spec = { attacher: DRIVER, nodeName: 'a', source: { persistentVolumeName: 'old' } };
  const attachment = { kind: 'VolumeAttachment', metadata: { name: 'old' }, spec };
  const { after } = scenario(...made, limits, volume('old', 'made', 'a'), attachment, user('p'));
  expect(await after()).toEqual([]);
  expect(await after((rig) => rig.remove(attachment))).toEqual(['p on a']);
});

test('pods that spread go on once one terminates, or an empty zone that they cannot use has gone', async () => {
  const labels = { app: 'web' };
  const spread = {
    topologyKey: ZONE,
    maxSkew: 1,
    whenUnsatisfiable: 'DoNotSchedule',
    labelSelector: { matchLabels: labels },
  };
  const pods = ['p', 'q', 'r'].map((name) => pod(name, { labels, spec: { topologySpreadConstraints: [spread] } }));
  const tainted = inZone('b', 'y', { taints: [{ key: 'gpu', effect: 'NoSchedule' }] });
  const { after } = scenario(inZone('a', 'x'), tainted, ...pods);
  expect(await after()).toEqual(['p on a']);
  const metadata = { ...pods[0].metadata, deletionTimestamp: 'now' };
  expect(await after((rig) => rig.set({ ...pods[0], metadata }))).toEqual(['q on a']);
  expect(await after((rig) => rig.remove(tainted))).toEqual(['r on a']);
});

test('a claim is no longer kept to the node that was selected for it, once that has gone', async () => {
  const selected = claim('p', 'made');
  selected.metadata.annotations = { [SELECTED_NODE]: 'b' };
  const { after } = scenario(...made, node('b', {}, { spec: { unschedulable: true } }), selected, user('p'));
  expect(await after()).toEqual([]);
  expect(await after((rig) => rig.remove(node('b')))).toEqual(['p on a']);
});

test.each([
  ['fewer domains than minDomains count as an empty one', [{ topologyKey: ZONE, minDomains: 3 }], 2],
  ["a node without each constraint's key is in no domain", [{ topologyKey: ZONE }, { topologyKey: 'rack' }], 3],
])('in topology spread, %s', async (_, constraints, expected) => {
  const labels = { app: 'web' };
  const common = { maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', labelSelector: { matchLabels: labels } };
  const spec = { topologySpreadConstraints: constraints.map((each) => ({ ...common, ...each })) };
  const nodes = [node('a', {}, { labels: { [ZONE]: 'x', rack: '1' } }), inZone('b', 'y')];
  const { after } = scenario(...nodes, ...['p', 'q', 'r'].map((name) => pod(name, { labels, spec })));
  expect(await after()).toHaveLength(expected);
});

test('a claim gets no volume of another mode, nor of another class even if that names it', async () => {
  const [block, other] = [free('block', 'a'), free('other', 'a')];
  block.spec.volumeMode = 'Block';
  Object.assign(other.spec, { storageClassName: 'other', claimRef: { namespace: 'default', name: 'p' } });
  const { after } = scenario(storageClass('local'), claim('p', 'local'), node('a'), node('b'), block, other, user('p'));
  expect(await after()).toEqual([]);
  expect(await after((rig) => rig.set(free('plain', 'b')))).toEqual(['p on b']);
});

const terms = (count: number) => ({
  requiredDuringSchedulingIgnoredDuringExecution: Array(count).fill({ topologyKey: ZONE, labelSelector: {} }),
});

test.each([
  [{ tolerations: [{ key: 'age', operator: 'Gt', value: '1' }] }, 'the operator Gt'],
  [{ affinity: { podAntiAffinity: terms(65) } }, 'more than 64 affinity, anti-affinity or spread terms'],
])('what Allot cannot evaluate keeps a pod waiting: %#', async (spec, what) => {
  const { rig, after } = scenario(
    node('a'),
    pod('p', { spec }),
    pod('q', { spec: { affinity: { podAntiAffinity: terms(64) } } }),
  );
  expect(await after()).toEqual(['q on a']);
  expect(rig.filters.blockerOf('p')).toBe(`Allot cannot evaluate ${what}`);
});

// The API server of 1.34 drops these fields.
test.each([
  ['UserNamespacesHostNetworkSupport', { hostNetwork: true, hostUsers: false }],
  [
    'RestartAllContainersOnContainerExits',
    { initContainers: [{ name: 'watch', restartPolicyRules: [{ action: 'RestartAllContainers' }] }] },
  ],
])('a pod that needs %s waits for a node that declares it', async (feature, spec) => {
  const declaring = (name: string, declaredFeatures: string[]) => ({
    ...node(name),
    status: { ...node(name).status, declaredFeatures },
  });
  const { after } = scenario(node('a'), declaring('b', ['Another']), pod('p', { spec }));
  expect(await after()).toEqual([]);
  expect(await after((rig) => rig.set(declaring('b', ['Another', feature])))).toEqual(['p on b']);
});
