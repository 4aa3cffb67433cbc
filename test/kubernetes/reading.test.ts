// How the text of pods and namespaces becomes amounts, gangs and tags.
import type { V1Pod } from '@kubernetes/client-node';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PodReader } from '../../src/backends/kubernetes/cluster/pods.js';
import { readQuantity } from '../../src/backends/kubernetes/cluster/quantity.js';
import { Sizes } from '../../src/backends/kubernetes/cluster/sizes.js';
import { readGangPolicy, readTaskGroups } from '../../src/backends/kubernetes/gangs/declaration.js';
import { placeholderName } from '../../src/backends/kubernetes/gangs/placeholder.js';
import { namespaceTags } from '../../src/backends/kubernetes/cluster/namespaces.js';
import { group, YK } from './scheduling/manifests.js';

test.each([
  ['107374182400m', 0, 107_374_183n],
  ['0.1Gi', 0, 107_374_183n],
  ['1.5', 3, 1500n],
  ['1n', 3, 1n],
  ['.5k', 0, 500n],
  ['12e6', 0, 12_000_000n],
  ['1E', 0, 10n ** 18n],
  ['8Ei', 0, 2n ** 63n],
  ['-1Ki', 0, -1024n],
  ...['', 'Gi', '1K', '1 Gi', '1e', '0x10', '1e1000'].map((text) => [text, 0, undefined] as const),
])('the quantity %j with %i decimals is %s', (text, decimals, amount) => {
  expect(readQuantity(text, decimals)).toBe(amount);
});

const cpu = (cores: number) => ({ requests: { cpu: String(cores) } });
const container = (cores: number) => ({ name: 'main', resources: cpu(cores) });
const sidecar = (cores: number) => ({ ...container(cores), restartPolicy: 'Always' });
const resizing = (allocated: number, actual: number, more = {}) => ({
  containerStatuses: [{ name: 'main', allocatedResources: cpu(allocated).requests, resources: cpu(actual) }],
  ...more,
});
const resizingWhole = (allocated: number, actual: number) => ({
  allocatedResources: cpu(allocated).requests,
  resources: cpu(actual),
});
const infeasible = { conditions: [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }] };

test.each([
  ['containers add up', { containers: [container(1), container(2)] }, {}, 3],
  ['init containers take turns', { initContainers: [container(4), container(3)] }, {}, 4],
  ['a sidecar runs beside the containers', { initContainers: [sidecar(2)] }, {}, 3],
  ['and beside later init containers only', { initContainers: [sidecar(1), container(5), sidecar(2)] }, {}, 6],
  ["the pod's own request replaces the sum", { resources: cpu(7), overhead: { cpu: '250m' } }, {}, 7.25],
  ['a resize holds what is allocated', {}, resizing(3, 2), 3],
  ['or what is in force', {}, resizing(2, 4), 4],
  ['an infeasible one counts for nothing', { containers: [container(64)] }, resizing(3, 2, infeasible), 3],
  // The API server of 1.34 drops a pod's own `status.resources` and `status.allocatedResources`.
  ['a pod that shrinks as a whole holds what is in force', { resources: cpu(2) }, resizingWhole(2, 5), 5],
  ['one that grows holds what it wants', { resources: cpu(6) }, resizingWhole(2, 2), 6],
  ['unless that is infeasible', { resources: cpu(64) }, { ...resizingWhole(3, 2), ...infeasible }, 3],
  ["a pod's totals count only if it has a request of its own", {}, resizingWhole(3, 3), 1],
  [
    'older clusters say infeasible otherwise',
    { containers: [container(64)] },
    resizing(2, 4, { resize: 'Infeasible' }),
    4,
  ],
])("a pod's size: %s", (_, spec, status, cores) => {
  const pod = { spec: { containers: [container(1)], ...spec }, status } as V1Pod;
  expect(new Sizes().ofPod(pod)).toEqual({ vcore: cores * 1000, pods: 1 });
});

test('each type has its own peak, and only cpu is counted in thousandths', () => {
  const initContainers = [{ name: 'load', resources: { requests: { memory: '2Gi', cpu: '1' } } }];
  const containers = [{ name: 'main', resources: { requests: { memory: '1Gi', cpu: '2', 'nvidia.com/gpu': '2' } } }];
  const size = { vcore: 2000, memory: 2 ** 31, 'nvidia.com/gpu': 2, pods: 1 };
  expect(new Sizes().ofPod({ spec: { initContainers, containers } })).toEqual(size);
});

test('task groups ignore case and unknown fields, take numbers, and skip a group without members', () => {
  const head = { Name: 'head', MINMEMBER: 1, minresource: { cpu: 0.5, memory: 1024 }, colour: 'red', labels: null };
  const groups = [head, group('idle', 0), group('work', 3, { vcore: '2000' })];
  expect(readTaskGroups(JSON.stringify(groups))).toMatchObject({
    groups: [{ name: 'head' }, { name: 'work', members: 3 }],
    total: { vcore: 6500, memory: 1024, pods: 4 },
  });
});

test.each([
  ['not JSON', '[{'],
  ['not a JSON array', {}],
  ['group 2, name', [group('a', 1), null]],
  ['group 1, minMember', [group('a', '2')]],
  ['group 1, minMember', [group('a', -1)]],
  ['group 1, minResource', [{ name: 'a', minMember: 1 }]],
  ['same name', [group('a', 1), group('a', 2)]],
  ['"pods"', [group('a', 1, { pods: 1 })]],
  ['both "cpu" and "vcore"', [group('a', 1, { cpu: 1, vcore: 1 })]],
  ['the memory of group a is "1 GB", which is not a quantity', [group('a', 1, { memory: '1 GB' })]],
  ['128 MiB', [{ ...group('a', 10_000), padding: 'x'.repeat(20_000) }]],
])('task groups are refused: %s', (cause, groups) => {
  expect(readTaskGroups(typeof groups === 'string' ? groups : JSON.stringify(groups))).toContain(cause);
});

test.each([
  [undefined, false, 900, []],
  ['placeholderTimeoutInSeconds=60  gangSchedulingStyle=Hard\n', true, 60, []],
  ['placeholderTimeoutInSeconds=0 gangSchedulingStyle=hard', false, 900, ['gangSchedulingStyle=hard']],
  ['gangSchedulingStyle=Hard,a=1', false, 900, ['gangSchedulingStyle=Hard,a=1']],
  [
    'junk placeholderTimeoutInSeconds=1m other=1 gangSchedulingStyle=Hard',
    true,
    900,
    ['junk', 'placeholderTimeoutInSeconds=1m', 'other=1'],
  ],
])('the gang parameters %j', (text, isHard, seconds, skipped) => {
  expect(readGangPolicy(text)).toMatchObject({ isHard, timeoutMs: seconds * 1000, skipped });
});

test("a placeholder's name is valid and its own, whatever the application and the group are called", () => {
  const text = fc.string({ unit: 'binary', maxLength: 80, size: 'max' });
  const property = fc.property(text, text, fc.nat(), (application, name, index) => {
    const made = placeholderName(application, name, index);
    expect(made).toMatch(/^[a-z][a-z\d-]{0,61}[a-z\d]$/);
    expect([
      placeholderName(`${application}_`, name, index),
      placeholderName(application, name, index + 1),
    ]).not.toContain(made);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  [
    { quota: '{"cpu":"1.5","nvidia.com/gpu":"0"}', 'max.cpu': '9' },
    { vcore: { value: 1500 }, 'nvidia.com/gpu': { value: 0 } },
  ],
  [{ 'max.memory': '1Ki' }, { memory: { value: 1024 } }],
  ...['{"cpu":4}', '{"cpu":"1","memory":"-1"}', '{"memory":"8Ei"}', '["1"]', 'cpu=1'].map(
    (quota) => [{ quota, 'max.cpu': '9' }, undefined] as const,
  ),
])('the quota of a namespace with %j', (written, resources) => {
  const annotations = Object.fromEntries(Object.entries(written).map(([key, text]) => [`${YK}namespace.${key}`, text]));
  expect(namespaceTags(annotations)['namespace.resourcequota']).toBe(resources && JSON.stringify({ resources }));
});

test("a static pod's mirror is foreign, whatever scheduler it names", () => {
  const reader = new PodReader({ schedulerNames: ['allot'], generateUniqueAppId: false });
  const spec = { schedulerName: 'allot', nodeName: 'a', containers: [] };
  const isManaged = (annotations: Record<string, string>) =>
    reader.read({ metadata: { annotations }, spec }).managed !== undefined;
  expect([isManaged({}), isManaged({ 'kubernetes.io/config.mirror': 'digest' })]).toEqual([true, false]);
});
